//! Labels, numbers, ids and values as they are stored.

use batchwell::fields::{Audio, Ids, Label, Numbers, Value};
use batchwell::{Content, ErrorKind, OnError};
use serde_json::json;

use super::*;
use crate::files::parquet::{file as parquet, floats, ints, strings};
use crate::layouts::sound;

#[test]
fn values_come_as_they_are_stored() {
    let folder = folder();
    let long = "é".repeat(5000);
    folder.write("all.jsonl", lines(json!([
        {"text": "", "whole": 9_007_199_254_740_993_i64, "mixed": 1, "truth": true, "list": [1, 2], "tree": {"b": [1], "a": null}},
        {"text": long, "whole": -1, "mixed": 0.1, "truth": false, "list": [], "tree": ["x"]},
    ])));
    let all = ["text", "whole", "mixed", "truth", "list", "tree"]
        .into_iter()
        .fold(fields(), |all, key| all.field(key, Value::new(key)));
    let contents: Vec<_> = try_open(&folder, "all.jsonl", &all)
        .unwrap()
        .source()
        .fields()
        .iter()
        .map(|own| own.content())
        .collect();
    assert_eq!(
        contents,
        [
            Content::Text,
            Content::Numbers,
            Content::Numbers,
            Content::Truths,
            Content::Numbers,
            Content::Json
        ]
    );
    let found = rows(&folder, "all.jsonl", &all);
    assert_eq!(column(&found, "text"), json!(["", long]));
    assert_eq!(column(&found, "whole"), json!([9_007_199_254_740_993_i64, -1]));
    assert_eq!(
        [column(&found, "mixed"), column(&found, "list")],
        [json!([1.0, 0.1]), json!([[1, 2], [0, 0]])]
    );
    assert_eq!(found[1]["tree"], r#"["x"]"#);

    folder.write("codes.csv", "code,count\n007,1\n120,2\n");
    let codes = rows(
        &folder,
        "codes.csv",
        &fields().field("code", Value::default()).field("count", Value::default()),
    );
    assert_eq!(json!(codes[0]), json!({"code": "007", "count": 1}));

    folder.write(
        "blobs.parquet",
        parquet("required binary blob;", [strings([&[0xFF, 0][..], &[0xFE]])]),
    );
    assert_eq!(
        column(&rows(&folder, "blobs.parquet", &fields().field("blob", Value::default())), "blob"),
        json!([[255, 0], [254]])
    );
}

#[test]
fn numbers_are_the_same_by_columns_and_by_records() {
    let folder = folder();
    let leaves = [floats([0.0, 3.0, f64::NAN]), ints([7, 8, 9]), strings(["hat", "cup", "pen"])];
    folder.write(
        "t.parquet",
        parquet(
            "required double price; required int64 count; required binary item (UTF8);",
            leaves,
        ),
    );
    folder.write("t.csv", "price,count,item\n0,7,hat\n3.0,8.0,cup\nNA,9,pen\n");
    folder.write("t.jsonl", lines(json!([{"price": 0, "count": 7, "item": "hat"}, {"price": 3.0, "count": 8, "item": "cup"}, {"price": null, "count": 9, "item": "pen"}])));
    let numbers = fields()
        .field(
            "dense",
            Numbers::of(["price", "count"]).fill_null(1.0).standardize(&[1.0, 7.0], &[2.0, 0.0]),
        )
        .field("log", Numbers::new("count").log1p().dtype(DType::F64))
        .field("item", Ids::new("item").vocabulary(["cup", "hat"]))
        .field("hashed", Ids::of(["item", "count"]).hashed(1000));
    let expected = rows(&folder, "t.parquet", &numbers);
    assert_eq!(column(&expected, "dense"), json!([[-0.5, 0.0], [1.0, 1.0], [0.0, 2.0]]));
    assert_eq!(column(&expected, "item"), json!([1, 0, 2]));
    assert!((expected[0]["log"].as_f64().unwrap() - 8f64.ln()).abs() < 1e-12);
    for path in ["t.parquet", "t.csv", "t.jsonl"] {
        assert_eq!(rows(&folder, path, &numbers), expected, "{path}");
        let mut by_records =
            rows(&folder, path, &numbers.clone().field("key", Value::new("__key__")));
        by_records.iter_mut().for_each(|row| drop(row.remove("key")));
        assert_eq!(by_records, expected, "{path}");
    }
    assert_error(
        try_open(&folder, "t.csv", &fields().field("item", Ids::new("item"))),
        ErrorKind::Config,
        &["holds words"],
    );
}

#[test]
fn histories_are_ragged() {
    let folder = folder();
    folder.write(
        "seen.jsonl",
        lines(json!([{"seen": [5]}, {"seen": Vec::from_iter(0..40)}, {"seen": null}])),
    );
    let seen = |ids: Ids| builder(&folder, "seen.jsonl", &fields().field("seen", ids));
    let latest = epoch_of(seen(Ids::new("seen").last(3).fill_null(0.0).pad_left(true)));
    assert_eq!(column(&latest, "seen"), json!([[-1, -1, 5], [37, 38, 39], [-1, -1, -1]]));
    let whole = epoch_of(seen(Ids::new("seen")).on_error(OnError::Skip));
    assert_eq!((whole.len(), &whole[1]["seen"]), (2, &json!(Vec::from_iter(0..40))));
}

#[test]
fn every_label_is_numbered_as_in_the_training_split() {
    let folder = folder();
    folder.write("data/train.csv", "color,size,note\nblue,big,a\nred,small,b\n");
    folder.write("data/test.csv", "color,size,note\nred,small,c\n");
    let mut options = fields()
        .field("color", Label::new("color"))
        .field("note", Value::new("note"))
        .field("size", Label::new("size"));
    options.split = Some("test".into());
    let opened = try_open(&folder, "data", &options).unwrap();
    assert_eq!(
        (opened.classes_of("color"), opened.classes_of("size")),
        (opened.classes(), &["big".into(), "small".into()][..])
    );
    assert_eq!(
        json!(epoch_of(Loader::builder(opened))),
        json!([{"color": 1, "note": "c", "size": 1}])
    );
}

#[test]
fn two_clips_have_their_own_lengths() {
    let folder = folder();
    for n in 0..2 {
        folder.write(&format!("clips/{n}.noisy.wav"), sound(n));
        folder.write(&format!("clips/{n}.clean.wav"), sound(n + 2));
    }
    let options =
        fields().field("audio", Audio::new("noisy.wav")).field("clean", Audio::new("clean.wav"));
    let rows = rows(&folder, "clips", &options);
    assert_eq!(
        [column(&rows, "length"), column(&rows, "clean_length")],
        [json!([1600, 1760]), json!([1920, 2080])]
    );
}
