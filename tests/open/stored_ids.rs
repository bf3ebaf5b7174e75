//! What is stored beside token ids arrives with them.

use serde_json::json;

use crate::files::parquet::{self, ints};
use crate::support::*;

#[test]
fn lists_come_with_their_ids_and_lose_only_their_padding() {
    let folder = folder();
    let rows = json!([
        {"input_ids": [5, 6, 7], "attention_mask": [1, 1, 1], "labels": [-100, 6, 7], "token_type_ids": [0, 0, 1], "label": 4},
        {"input_ids": [0, 8, 9], "attention_mask": [0, 1, 1], "labels": [-100, 8, 9], "token_type_ids": [0, 0, 1], "label": 2},
    ]);
    folder.write("a.jsonl", lines(rows));
    for flags in ["", "--elastic", "--cache 9MB", "--bucket"] {
        let export = folder.export(&format!("a.jsonl {flags}"));
        let sorted_rows =
            |name| sorted(export.field::<i64>(name).chunks(3).map(<[_]>::to_vec).collect());
        assert_eq!(sorted_rows("labels"), [[-100, 6, 7], [8, 9, -100]]);
        assert_eq!(sorted_rows("token_type_ids"), [[0, 0, 1], [0, 1, 0]]);
        assert_eq!(sorted(export.labels()), [2, 4]);
    }
    assert_eq!(folder.export("a.jsonl --max-length 2").field::<i64>("labels"), [-100, 6, 8, 9]);
}

#[test]
fn a_decoders_labels_keep_their_own_length() {
    let folder = folder();
    let list = |name| {
        format!(
            "required group {name} (LIST) {{ repeated group list {{ required int64 element; }} }}"
        )
    };
    let leaf = |values: Vec<i64>| {
        let starts: Vec<_> = (0..values.len()).map(|at| i16::from(at > 0)).collect();
        ints(values).levels(&vec![1; starts.len()], &starts)
    };
    let leaves = [leaf(vec![5, 0]), leaf(vec![1, 0]), leaf((1..=300).collect())];
    folder.write(
        "a.parquet",
        parquet::file(&["input_ids", "attention_mask", "labels"].map(list).concat(), leaves),
    );
    let export = folder.export("a.parquet");
    assert_eq!((export.ids(), export.field::<i64>("labels")), (vec![5], (1..=300).collect()));
    folder
        .export("a.parquet --pack --max-length 9")
        .assert_fails(1, &["\"labels\"", "cannot be packed"]);
}

#[test]
fn packing_learns_only_what_the_stored_lists_allow() {
    let folder = folder();
    folder.write("labels.jsonl", lines(json!([{"input_ids": [5, 6, 7], "labels": [5, -100, 7]}, {"input_ids": [8, 9], "labels": [8, 9]}])));
    folder.write("mask.jsonl", lines(json!([{"input_ids": [5, 6, 7], "completion_mask": [0, 0, 1]}, {"input_ids": [8, 9], "completion_mask": [1, 1]}])));
    for source in ["labels.jsonl", "mask.jsonl", "labels.jsonl --elastic"] {
        let export = folder.export(&format!("{source} --pack --max-length 6"));
        assert_eq!(export.ids(), [5, 6, 7, 8, 9, 0]);
        assert_eq!(export.field::<i64>("labels"), [-100, -100, 7, -100, 9, -100]);
    }
}

#[test]
fn nothing_beside_the_ids_is_dropped_in_silence() {
    let folder = folder();
    let export = |rows, flags: &str| {
        folder.write("a.jsonl", lines(rows));
        folder.export(&format!("a.jsonl {flags}"))
    };
    for name in ["labels", "attention_mask"] {
        export(json!([{"input_ids": [5]}, {"input_ids": [6], name: [1]}]), "")
            .assert_fails(1, &["line 2", name]);
    }
    export(json!([{"input_ids": [5, 6], "attention_mask": [1, 2]}]), "")
        .assert_fails(1, &["several texts"]);
    export(json!([{"input_ids": [5], "start_positions": 0}]), "")
        .assert_fails(2, &["start_positions"]);
    let both = json!([{"text": "red", "input_ids": [5, 6], "labels": [-100, 6]}]);
    export(both.clone(), TEXT).assert_fails(2, &["--column input_ids", "--column text"]);
    assert_eq!(
        export(both, &format!("{TEXT} --column input_ids")).field::<i64>("labels"),
        [-100, 6]
    );
}

#[test]
fn answers_that_are_marked_as_bad_are_not_learnt_unasked() {
    let folder = folder();
    let answer = |text, is_good| json!({"prompt": "red", "completion": text, "label": is_good});
    folder.write("a.jsonl", lines(json!([answer("green", false), answer("blue", true)])));
    folder.write(".chat.jinja", "{% for m in messages %}{{ m.content }} {% endfor %}");
    let line = format!("a.jsonl {TEXT} --chat-template .chat.jinja");
    folder.export(&line).assert_fails(2, &["--where 'label = true'"]);
    assert_eq!(folder.export(&format!("{line} --where label=true")).ids(), [2, 4]);
}

#[test]
fn stored_labels_are_cut_at_the_same_end_as_their_ids() {
    let folder = folder();
    folder.write("ids.jsonl", r#"{"input_ids": [1, 2, 3, 4], "labels": [-100, -100, 3, 4]}"#);
    let mut spec = folder.json("check ids.jsonl --max-length 2")["spec"].take();
    spec["outputs"][0]["text"]["truncate_left"] = true.into();
    folder.write("spec.json", spec.to_string());
    let export = folder.export("--spec=spec.json");
    assert_eq!((export.ids(), export.field::<i64>("labels")), (vec![3, 4], vec![3, 4]));
}
