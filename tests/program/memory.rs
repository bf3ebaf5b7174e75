//! What the process really holds, on the system's allocator and on many threads.
#![cfg(target_os = "linux")]

use std::process::Command;

use serde_json::{Value, json};

use crate::files::Folder;
use crate::files::program::PROGRAM;

const MB: u64 = 1_000_000;

fn report(folder: &Folder, line: &str) -> Value {
    let mut program = Command::new(PROGRAM);
    let output = program.current_dir(folder.root()).args(line.split(' ')).arg("--json").output();
    let output = output.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Its texts cannot be cut into pieces, and it allocates for each character.
fn with_tokenizer() -> Folder {
    let (folder, model) = (Folder::new(), json!({"type": "BPE", "vocab": {"a": 0}, "merges": []}));
    let splitter = json!({"type": "FixedLength", "length": 1});
    let tokenizer = json!({"version": "1.0", "pre_tokenizer": splitter, "model": model});
    folder.write("tokenizer.json", tokenizer.to_string());
    folder
}

#[test]
fn what_a_tokenizer_frees_does_not_pile_up_on_every_thread() {
    let folder = with_tokenizer();
    folder.write("a.jsonl", format!("{}\n", json!({"text": "a".repeat(30_000)})).repeat(48));
    let job = "run a.jsonl --tokenizer tokenizer.json --pad-id 0 --batch-size 2 --prefetch 24";
    let report = report(&folder, &format!("{job} --threads 48 --memory-limit 80MB"));
    let (peak, idle) = (&report["peak_rss_bytes"], own_bytes(&folder));
    assert!(peak.as_u64().unwrap() < idle + (80 + 40) * MB, "{peak} beside {idle}");
}

/// An unoptimised program is large.
fn own_bytes(folder: &Folder) -> u64 {
    report(folder, "run synthetic --size 1 --samples 1")["peak_rss_bytes"].as_u64().unwrap()
}

#[test]
fn a_crowded_picture_leaves_the_buffers_as_they_were() {
    let (folder, mut picture) = (Folder::new(), Vec::new());
    let mut writer = png::Encoder::new(&mut picture, 9, 9).write_header().unwrap();
    writer.write_image_data(&[0; 81]).and_then(|()| writer.finish()).unwrap();
    let (mut images, mut annotations) = (Vec::new(), Vec::new());
    for id in 0..24 {
        folder.write(&format!("pictures/{id}.png"), &picture);
        images.push(json!({"id": id, "file_name": format!("{id}.png"), "width": 9, "height": 9}));
        let object = json!({"image_id": id, "category_id": 1, "bbox": [0, 0, 1, 1],
                            "segmentation": [[0, 0, 1, 0, 0, 1]]});
        annotations.extend(vec![object; if id == 9 { 200 } else { 1 }]);
    }
    let categories = json!([{"id": 1, "name": "dot"}]);
    let coco = json!({"images": images, "annotations": annotations, "categories": categories});
    folder.write("coco.json", coco.to_string());
    let job = "run pictures --annotations coco.json --instance-masks --size 200 --batch-size 4";
    let report = report(&folder, &format!("{job} --shuffle --threads 2 --epochs 8"));
    // One buffer with that picture's masks takes 32 MB.
    let last = report["epochs"][7]["rss_bytes"].as_u64().unwrap();
    assert!(last < own_bytes(&folder) + 90 * MB, "{report}");
}
