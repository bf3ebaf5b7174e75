//! Specs: they run again, they are refused clearly, and they hold no secret.

use batchwell::open::{Options, Spec, from_spec};
use batchwell::{ErrorKind, Filter};
use serde_json::{Value, json};

use crate::goldens::{GOLDENS, SHUFFLED, cases, exported};
use crate::layouts;
use crate::support::*;

#[test]
fn the_spec_of_every_golden_gives_its_bytes_and_resumes_its_checkpoint() {
    let (folder, goldens) = (layouts::all(), std::fs::read_to_string(GOLDENS).unwrap());
    let goldens = goldens.lines().map(|line| line.parse::<Value>().unwrap());
    let (mut runs, mut failures) = (0, Vec::new());
    for (golden, (line, source, loader)) in
        goldens.zip(cases()).filter(|(golden, _)| golden["refusal"].is_null())
    {
        let spec = &folder.json(&format!("check {source} {loader}"))["spec"];
        folder.write(".spec", spec.to_string());
        folder.write(".place", golden["checkpoint"].to_string());
        for (key, resume) in [("batches", ""), ("resumed", "--resume .place")] {
            let (_, printed, batches) =
                exported(&folder, &format!("--spec .spec {loader} {SHUFFLED} {resume}"));
            if Value::from(batches) != golden[key] {
                failures.push(format!("{line}: {key} of {spec}\n{printed}"));
            }
        }
        runs += 1;
    }
    assert!(runs > 90 && failures.is_empty(), "{runs} runs\n{}", failures.join("\n"));
}

#[test]
fn check_prints_a_spec_that_runs_from_any_folder_and_takes_other_settings() {
    let (data, elsewhere) = (layouts::all(), folder());
    let (_, printed) = data.run("check pets --size 4");
    elsewhere
        .write("pets.json", printed.lines().find_map(|line| line.strip_prefix("spec ")).unwrap());
    let image = |flags| {
        elsewhere.json(&format!("check --spec pets.json {flags}"))["fields"][0]["shape"].clone()
    };
    assert_eq!((image(""), image("--size 2")), (json!([3, 4, 4]), json!([3, 2, 2])));
    assert_eq!(elsewhere.run("preview --spec pets.json --out sheet.png").0, Some(0));
    for (line, phrase) in [
        ("check --spec pets.json --label kind", "--label has no place in this spec"),
        ("preview --spec pets.json --out pets.json", "would be overwritten"),
        ("check pets --spec pets.json", "cannot be used with"),
    ] {
        let (status, printed) = elsewhere.run(line);
        assert_eq!(status, Some(2), "{printed}");
        assert_mentions(printed, &[phrase]);
    }
}

#[test]
fn a_spec_keeps_its_classes_when_the_folder_changes() {
    let folder = layouts::all();
    folder.write(".spec", folder.json("check pets --size 4")["spec"].to_string());
    std::fs::remove_dir_all(folder.root().join("pets/cat")).unwrap();
    assert_eq!(folder.export("--spec=.spec").labels(), [1, 1, 2]);
    folder.write("pets/ant/0.png", layouts::photo(0));
    folder.export("--spec=.spec").assert_fails(1, &["ant", "unknown"]);
}

#[test]
fn a_wrong_spec_is_refused_with_its_place_and_the_nearest_name() {
    let spec = |outputs: Value| json!({"version": 1, "container": {"folder": {"files": {"path": "."}}}, "outputs": [outputs]});
    for (wrong, phrases) in [
        (spec(json!({"image": {"sise": 4}})), &["outputs[0].image", "did you mean `size`?"][..]),
        (spec(json!({"imgae": {}})), &["outputs[0]", "did you mean `image`?"]),
        (
            spec(json!({"image": {"transform": "trian"}})),
            &["outputs[0].image.transform", "did you mean `train`?"],
        ),
        (spec(json!({"image": {"size": "4"}})), &["outputs[0].image.size", "\"4\""]),
        (
            spec(json!({"image": {"steps": [{"resise": {}}]}})),
            &["outputs[0].image.steps[0]", "did you mean `resize`?"],
        ),
        (json!({"version": 2}), &["\"version\" is 2"]),
        (json!({"version": 1}), &["container"]),
    ] {
        assert_error(Spec::from_json(&wrong.to_string()), ErrorKind::Config, phrases);
    }
    assert_error(Spec::from_json("{\n\"version\""), ErrorKind::Config, &["no JSON", "line 2"]);
}

#[test]
fn a_spec_is_read_as_editors_save_it() {
    let folder = layouts::all();
    let spec =
        format!("{:#}", folder.json("check table.csv --label y")["spec"]).replace('\n', "\r\n");
    for saved in [format!("\u{feff}{spec}").into(), utf16(&spec, u16::to_le_bytes)] {
        folder.write(".spec", saved);
        assert_eq!(folder.export("--spec=.spec").labels(), [0, 1, 0, 1, 0, 1]);
    }
}

#[test]
fn a_filter_is_kept_and_added_to_but_a_closure_has_no_spec() {
    let (folder, mut options) = (layouts::all(), Options::default());
    options.filter = Some(Filter::new("y >= 2").unwrap());
    let path = folder.root().join("table.parquet");
    let spec =
        Spec::from_json(&batchwell::open(&path, &options).unwrap().spec().to_json().unwrap())
            .unwrap();
    options.filter = Some(Filter::new("y < 5").unwrap());
    assert_eq!(from_spec(&spec, &options).unwrap().source().samples(), Some(3));

    let mut options = Options::default();
    options.steps = Some(batchwell::image::Transform::new().resize(2, 2).then(|_, _| Ok(())));
    let opened = batchwell::open(folder.root().join("pets"), &options).unwrap();
    assert_error(opened.spec().to_json(), ErrorKind::Config, &["closure"]);
}

#[test]
fn a_spec_that_reads_nothing_or_reads_idly_is_refused() {
    let folder = layouts::all();
    folder.write("lake/_delta_log/0.json", "{}");
    folder.write("lake/0.parquet", std::fs::read(folder.root().join("table.parquet")).unwrap());
    let table = |path| json!({"table": {"format": "parquet", "files": {"path": path, "extensions": ["parquet"]}}});
    let pets = json!({"folder": {"files": {"path": "pets", "extensions": ["png"]}}});
    let (image, numbers) = (json!([{"image": {}}]), json!([{"numbers": {"keys": ["y"]}}]));
    for (container, outputs, reading, phrase) in [
        (table("table.parquet"), json!([]), json!({}), "no outputs"),
        (table("lake"), numbers, json!({}), "Delta Lake"),
        (pets.clone(), image.clone(), json!({"pack_seed": 1}), "`pack_seed` needs `pack`"),
        (pets, image, json!({"access": "stream"}), "a folder is no stream"),
    ] {
        let spec =
            json!({"version": 1, "container": container, "outputs": outputs, "reading": reading});
        folder.write(".spec", spec.to_string());
        let (status, printed) = folder.run("check --spec .spec");
        assert_ne!(status, Some(0));
        assert_mentions(printed, &[phrase]);
    }
}

#[test]
fn a_key_that_would_do_nothing_is_refused() {
    let folder = layouts::all();
    let pets = |more: Value| json!({"folder": {"files": {"path": "pets", "extensions": ["PNG"], "except": more}}});
    let manifest = json!({"table": {"format": "jsonl", "files": {"path": "manifest.jsonl"}}});
    let hub = json!({"table": {"format": "parquet", "files": {"path": "hub"}}});
    let resize = json!([{"resize": {"height": 2, "width": 2}}]);
    for (container, output, phrase) in [
        (pets(json!(["cat"])), json!({"image": {}}), "\"cat\", which is not there"),
        (pets(json!([])), json!({"image": {"steps": resize, "size": 4}}), "outputs[0]: `steps`"),
        (pets(json!([])), json!({"image": {"max_size": 4}}), "`varying`"),
        (pets(json!([])), json!({"image": {"targets": {"mask_key": "file"}}}), "needs `mask_fill`"),
        (
            manifest.clone(),
            json!({"audio": {"key": "audio_filepath", "start_key": "ofset"}}),
            "no \"ofset\"",
        ),
        (manifest, json!({"text": {"end_token": "red"}}), "needs `pack`"),
        (hub, json!({"numbers": {"keys": ["label"]}}), "several splits"),
    ] {
        folder.write(
            ".spec",
            json!({"version": 1, "container": container, "outputs": [output]}).to_string(),
        );
        let (status, printed) = folder.run("check --spec .spec");
        assert_ne!(status, Some(0));
        assert_mentions(printed, &[phrase]);
    }
    folder.write(
        ".spec",
        json!({"version": 1, "container": pets(json!(["cat/"])), "outputs": [{"image": {}}]})
            .to_string(),
    );
    assert_eq!(folder.json("check --spec .spec")["samples"], 3);
}

#[test]
fn a_spec_keeps_the_split_that_lists_gave() {
    let folder = folder();
    for (name, level) in [("a", 10), ("b", 20), ("c", 30)] {
        folder.write(&format!("voc/JPEGImages/{name}.png"), picture(level));
    }
    folder.write("voc/ImageSets/Main/train.txt", "a\nc\n");
    folder.write("voc/ImageSets/Main/val.txt", "b\n");
    folder.write(
        ".spec",
        folder.json(&format!("check voc/JPEGImages --split val {PIXEL}"))["spec"].to_string(),
    );
    assert_eq!(folder.export("--spec=.spec").levels(), [20]);
}
