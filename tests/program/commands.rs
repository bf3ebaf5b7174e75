//! What each command prints and writes.

use batchwell::array::npy_header;
use batchwell::{DType, f16};
use serde_json::json;

use crate::sandbox::Sandbox;

#[test]
fn run_reports_each_epoch() {
    let sandbox = Sandbox::new();
    let report =
        sandbox.json("run --samples 10 --size 8 --batch-size 4 --epoch 3 --epochs 2 --threads 3");
    assert_eq!(report["threads"], 3);
    assert!(["planned_bytes", "peak_rss_bytes"].iter().all(|key| report[key].as_u64() > Some(0)));
    assert_eq!(report["epochs"].as_array().unwrap().len(), 2);
    for (number, epoch) in (3..).zip(report["epochs"].as_array().unwrap()) {
        let counts =
            ["epoch", "samples", "batches", "skipped"].map(|key| epoch[key].as_u64().unwrap());
        assert_eq!(counts, [number, 10, 3, 0]);
        assert!(
            ["seconds", "samples_per_second", "rss_bytes"]
                .iter()
                .all(|key| epoch[key].as_f64() > Some(0.0))
        );
    }
    let (printed, messages) = sandbox.expect(0, "run photos --size 8 --batch-size 4 --drop-last");
    assert!(printed.contains("epoch 0: 8 samples") && messages.is_empty(), "{printed}{messages}");
}

#[test]
fn export_writes_what_a_model_gets() {
    let sandbox = Sandbox::new();
    sandbox.expect(0, "export photos --size 6 --batch-size 4 --shuffle --out f32");
    assert_eq!(sandbox.names("f32"), ["image.npy", "index.npy", "label.npy", "valid.npy"]);
    let (images, indices) = (sandbox.array::<f32>("f32/image"), sandbox.values::<i64>("f32/index"));
    assert!(images.shape() == [10, 3, 6, 6] && !indices.is_sorted());
    for (row, &index) in indices.iter().enumerate() {
        let red = (20.0 * index as f32 / 255.0 - 0.485) / 0.229;
        assert!((images[[row, 0, 2, 3]] - red).abs() < 1e-5);
    }
    assert_eq!(
        sandbox.values::<i64>("f32/label"),
        indices.iter().map(|n| n / 5).collect::<Vec<_>>()
    );
    assert_eq!(sandbox.values::<u8>("f32/valid"), [1; 10]);
    sandbox.expect(
        0,
        "export photos --size 6 --shuffle --dtype f16 --cache 1MB --cache-side 8 --out f16",
    );
    assert_eq!(sandbox.array::<f16>("f16/image"), images.mapv(f16::from_f32));
    sandbox.expect(0, "export photos --size 6 --shuffle --dtype bf16 --out bf16");
    assert_eq!(
        sandbox.array::<f32>("bf16/image"),
        images.mapv(|v| batchwell::bf16::from_f32(v).to_f32())
    );
    sandbox.expect(0, "export photos --size 4 --dtype u8 --transform fit --out u8");
    let fitted = sandbox.array::<u8>("u8/image");
    assert_eq!([0, 1, 2, 3].map(|y| fitted[[0, 2, y, 0]]), [0, 200, 200, 0]);
}

#[test]
fn classes_can_come_from_another_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("val/bee/1.png", std::fs::read(sandbox.path("photos/bee/5.png")).unwrap());
    sandbox.expect(0, "export val --size 4 --classes-from photos --out out");
    assert_eq!(sandbox.values::<i64>("out/label"), [1]);
    assert!(sandbox.expect(1, "run photos --classes-from val").1.contains("\"ant\" is unknown"));
}

#[test]
fn arrays_with_labels() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "x.npy",
        [npy_header(DType::U8, &[3, 1, 2]).unwrap(), vec![1, 2, 3, 4, 5, 6]].concat(),
    );
    sandbox.write("y-idx1-ubyte", [0, 0, 8, 1, 0, 0, 0, 3, 7, 8, 9]);
    sandbox.expect(0, "export x.npy --labels y-idx1-ubyte --batch-size 2 --out out");
    assert_eq!(sandbox.values::<u8>("out/data"), [1, 2, 3, 4, 5, 6]);
    assert_eq!(sandbox.values::<u8>("out/label"), [7, 8, 9]);
    assert_eq!(sandbox.json("preview x.npy --out sheet.png")["samples"], 3);
}

#[test]
fn bad_pictures_fail_or_are_reported() {
    let sandbox = Sandbox::new();
    assert!(sandbox.expect(0, "check photos --size 4").0.contains("class 1 \"bee\": 5"));
    sandbox.write("photos/ant/2.png", "");
    sandbox.write("photos/bee/7.png", "<html>");
    let (printed, _) = sandbox.expect(1, "check photos --size 4");
    for words in ["image", "2.png", "empty", "7.png", "not a JPEG", "10 samples: 8 good, 2 bad"] {
        assert!(printed.contains(words), "{printed}");
    }
    let report: serde_json::Value =
        sandbox.expect(1, "check photos --size 4 --json").0.parse().unwrap();
    assert_eq!(
        (&report["bad"][1]["sample"], &report["classes"][0]["samples"]),
        (&json!(7), &json!(4))
    );
    assert!(sandbox.expect(1, "export photos --size 4 --out out").1.contains("2.png"));
    assert_eq!(sandbox.names("out"), [""; 0]);
    for (policy, samples) in [("skip", 8), ("replace", 10)] {
        let report = sandbox.json(&format!("run photos --size 4 --on-error {policy}"));
        assert_eq!(report["epochs"][0]["samples"], samples);
        assert_eq!(report["epochs"][0]["skipped"], 2);
    }
}

#[test]
fn preview_draws_a_sheet() {
    let sandbox = Sandbox::new();
    sandbox.expect(0, "preview photos --size 8 --batch-size 4 --out sheet-{rank}.png");
    let bytes = std::io::Cursor::new(std::fs::read(sandbox.path("sheet-0.png")).unwrap());
    let (mut reader, mut sheet) = (png::Decoder::new(bytes).read_info().unwrap(), [0; 28 * 28 * 3]);
    assert_eq!(reader.next_frame(&mut sheet).unwrap().width, 28);
    let at = |x: usize, y: usize| &sheet[3 * (28 * y + x)..][..3];
    assert_eq!([at(0, 0), at(20, 8), at(20, 20)], [[255; 3], [20, 100, 200], [60, 100, 200]]);
}

#[test]
fn sweep_measures_each_thread_count() {
    let sandbox = Sandbox::new();
    let report = sandbox.json("sweep --size 8 --threads 2 --seconds 0.02 --out plot.svg");
    let points = report["points"].as_array().unwrap();
    assert_eq!(points.iter().map(|point| &point["threads"]).collect::<Vec<_>>(), [1, 2]);
    assert!(points.iter().any(|point| point["threads"] == report["recommended_threads"]));
    let plot = std::fs::read_to_string(sandbox.path("plot.svg")).unwrap();
    assert!(plot.contains("</svg>") && !plot.contains("NaN"));
    sandbox.expect(1, "sweep absent --seconds 0.02");
    sandbox.expect(2, "sweep --batch-size 0 --seconds 0.02");
}

#[test]
fn packed_shards_export_as_their_folder_does() {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.json("pack photos --shard-samples 4 --out shards"),
        json!({"samples": 10, "shards": 3, "skipped": 0, "notes": []})
    );
    for source in ["photos", "shards"] {
        sandbox.expect(0, &format!("export {source} --size 4 --out {source}-out"));
    }
    let samples = |folder: &str| {
        let (images, labels) = (
            sandbox.values::<f32>(&format!("{folder}/image")),
            sandbox.values::<i64>(&format!("{folder}/label")),
        );
        images
            .chunks(48)
            .map(|image| bytemuck::cast_slice::<_, u32>(image).to_vec())
            .zip(labels)
            .collect::<Vec<_>>()
    };
    let (mut direct, mut packed) = (samples("photos-out"), samples("shards-out"));
    assert!(!packed.is_sorted_by_key(|(_, label)| *label), "the classes should be mixed");
    direct.sort();
    packed.sort();
    assert_eq!(direct, packed);
    sandbox.expect(2, "pack photos --out shards");
    assert!(sandbox.expect(1, "pack photos --max-pixels 199 --out small").1.contains("limit"));
}

#[test]
fn check_reads_past_a_damaged_file_and_ignores_ranks() {
    let sandbox = Sandbox::new();
    sandbox.expect(0, "pack photos --shard-samples 4 --out shards");
    let second = std::fs::read(sandbox.path("shards/shard-000001.tar")).unwrap();
    sandbox.write("shards/shard-000001.tar", &second[..700]);
    let (printed, _) = sandbox.expect(1, "check shards --world-size 3 --rank 2");
    assert!(printed.contains("shard-000001.tar") && printed.contains("6 good, 1 bad"), "{printed}");
}

#[test]
fn export_keeps_the_rows_that_a_checkpoint_counts_as_done() {
    let sandbox = Sandbox::new();
    let export = "export photos --size 2 --batch-size 4 --checkpoint place.json --out arrays";
    sandbox.expect(0, &format!("{export} --batches 1"));
    assert!(
        sandbox.expect(2, &format!("{export} --resume place.json")).1.contains("another --out")
    );
    assert_eq!(sandbox.values::<i64>("arrays/index"), [0, 1, 2, 3]);
    sandbox.write("a.csv", "x\n1\n");
    assert!(sandbox.expect(0, "export a.csv --out arrays").1.contains("label.npy is not part"));
}

#[test]
fn flags_reach_their_source_or_are_pointed_out() {
    let sandbox = Sandbox::new();
    sandbox.write("list.csv", "path~label\nphotos/ant/0.png~4\n");
    assert_eq!(sandbox.expect(0, "check list.csv --column path --separator ~ --size 2").1, "");
    let (_, messages) = sandbox.expect(0, "run --samples 1 --size 2 --dtype u8");
    assert_eq!(messages, "batchwell: --dtype has no effect on this source\n");
}

#[test]
fn a_sweep_tries_every_thread_count_under_a_tight_limit_and_a_pack_needs_a_picture() {
    let sandbox = Sandbox::new();
    let report =
        sandbox.json("sweep photos --size 2 --prefetch 1 --seconds 0.01 --memory-limit 9MB");
    assert_eq!(report["points"].as_array().unwrap().len(), 7);
    sandbox.write("bad/0.png", "not a picture");
    assert!(sandbox.expect(1, "pack bad --on-error skip --out shards").1.contains("every picture"));
    assert_eq!(sandbox.names("shards"), [""; 0]);
}
