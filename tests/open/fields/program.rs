//! The program takes fields in a spec, and shows each.

use serde_json::json;

use super::*;
use crate::layouts::{self, KINDS, TEXTS};

fn with_spec() -> Folder {
    let folder = layouts::all();
    let resize = |side| json!([{"resize": {"height": side, "width": side}}]);
    let spec = json!({
        "version": 1,
        "container": {"table": {"format": "csv", "files": {"path": "listed/train.csv"}}},
        "outputs": [
            {"image": {"name": "large", "key": "path", "steps": resize(10)}},
            {"image": {"name": "small", "key": "path", "steps": resize(4), "views": 2}},
            {"label": {"name": "kind", "keys": ["kind"], "type": "name", "classes": ["cat", "dog", "eel"]}},
            {"value": {"name": "words", "key": "text", "type": "text"}},
            {"text": {"name": "ids", "key": "text", "tokenizer": ".tokenizer.json", "pad_left": true, "no_mask": true}},
        ],
    });
    folder.write("job.json", spec.to_string());
    folder
}

#[test]
fn check_lists_every_field_and_counts_its_classes() {
    let (status, printed) = with_spec().run("check --spec job.json");
    assert_eq!(status, Some(0), "{printed}");
    assert_mentions(
        printed,
        &[
            "field small: f32 [2, 3, 4, 4]",
            "field words: text",
            "class 0 of kind \"cat\": 3",
            "6 good",
        ],
    );
}

#[test]
fn preview_draws_every_picture_and_prints_the_rest() {
    let folder = with_spec();
    let shown = folder.json("preview --spec job.json --out sheet.png --batch-size 2");
    assert_eq!(
        shown["values"],
        json!({"kind": [0, 1], "words": TEXTS[..2], "ids": [[0, 2], [3, 4]]})
    );
    // One row of two large pictures, above two rows of two small ones.
    assert_eq!(folder.sheet("sheet.png").dimensions(), (32, 18 + 20));
}

#[test]
fn export_writes_strings_as_lines_and_keeps_padding_on_its_side() {
    let folder = with_spec();
    let (status, printed) = folder.run("export --spec job.json --out arrays --batch-size 2");
    assert_eq!(status, Some(0), "{printed}");
    assert_eq!(
        std::fs::read_to_string(folder.root().join("arrays/words.jsonl")).unwrap(),
        lines(json!(TEXTS))
    );
    let ids = std::fs::read(folder.root().join("arrays/ids.npy")).unwrap();
    let first: Vec<i64> = ids[ids.len() - 8 * 3 * KINDS.len()..][..8 * 6]
        .chunks(8)
        .map(bytemuck::pod_read_unaligned)
        .collect();
    assert_eq!(first, [0, 0, 2, 0, 3, 4]);
}

#[test]
fn a_tokenizer_is_found_by_its_name_in_the_hub_s_cache() {
    let folder = layouts::all();
    folder.write("cache/models--lab--tiny/refs/main", "abc\n");
    folder.write(
        "cache/models--lab--tiny/snapshots/abc/tokenizer.json",
        std::fs::read(folder.root().join(".tokenizer.json")).unwrap(),
    );
    let check = |name: &str| {
        let mut program = std::process::Command::new(env!("CARGO_BIN_EXE_batchwell"));
        program.current_dir(folder.root()).env("HF_HUB_CACHE", "cache").env("HF_HUB_OFFLINE", "1");
        let output =
            program.args(["check", "listed/train.csv", "--tokenizer", name]).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    assert_mentions(check("lab/tiny"), &["\"tokenizer\":\"lab/tiny\"", "6 good"]);
    assert_mentions(check("lab/other"), &["no file \"lab/other\"", "hf download lab/other"]);
}
