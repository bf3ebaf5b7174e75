//! The same fields from every container, and what goes with them.

use std::sync::Arc;

use arrow_array::{BinaryArray, Float64Array, StringArray};
use batchwell::fields::{Image, Label, Numbers, Text, Value};
use batchwell::image::Transform;
use batchwell::open::{Access, Spec, from_spec};
use batchwell::{ErrorKind, Filter, OnError};
use serde_json::json;

use super::*;
use crate::files::parquet::{file as parquet, floats, strings};
use crate::layouts::{KINDS, SAMPLES, TEXTS, arrow, csv, each, jsonl, mask, photo, shard_of};

/// Each source, and its keys for the two pictures, the text, the class and the number.
const SOURCES: [(&str, [&str; 5]); 8] = [
    ("beside", ["png", "target.png", "txt", "json.kind", "json.score"]),
    ("described", ["file", "target", "text", "kind", "score"]),
    ("all.tar", ["png", "target.png", "txt", "json.kind", "json.score"]),
    ("all.parquet", ["input", "target", "text", "kind", "score"]),
    ("all.arrow", ["input", "target", "text", "kind", "score"]),
    ("all.jsonl", ["input", "target", "text", "kind", "score"]),
    ("all.jsonl.gz", ["input", "target", "text", "kind", "score"]),
    ("all.csv", ["input", "target", "text", "kind", "score"]),
];

/// The same samples in each of [`SOURCES`]. Sample `damaged` has a second picture that is none.
fn sources(damaged: Option<usize>) -> Folder {
    let folder = folder();
    let target = |n| if damaged == Some(n) { b"no picture".to_vec() } else { mask(n) };
    let members = |n: usize| {
        let about = json!({"kind": KINDS[n], "score": n as f64 / 2.0}).to_string();
        let all = [
            ("png", photo(n)),
            ("target.png", target(n)),
            ("txt", format!("{}\n", TEXTS[n]).into()),
            ("json", about.into()),
        ];
        all.map(|(extension, bytes)| (format!("{n}.{extension}"), bytes)).to_vec()
    };
    for (name, bytes) in each(members).concat() {
        folder.write(&format!("beside/{name}"), bytes);
    }
    for n in 0..SAMPLES {
        folder.write(&format!("described/{n}.png"), photo(n));
    }
    let row = |n: usize, key: &str, input: String, target: String| json!({key: input, "target": target, "text": TEXTS[n], "kind": KINDS[n], "score": n as f64 / 2.0});
    folder.write(
        "described/metadata.jsonl",
        jsonl(|n| row(n, "file_name", format!("{n}.png"), format!("../beside/{n}.target.png"))),
    );
    let listed =
        jsonl(|n| row(n, "input", format!("beside/{n}.png"), format!("beside/{n}.target.png")));
    folder.write("all.jsonl.gz", gzip(&listed));
    folder.write("all.jsonl", listed);
    let line = |n: usize| {
        format!("beside/{n}.png,beside/{n}.target.png,{},{},{}", TEXTS[n], KINDS[n], n as f64 / 2.0)
    };
    folder.write("all.csv", csv("input,target,text,kind,score", line));
    folder.write("all.tar", shard_of(members));
    let scores = each(|n| n as f64 / 2.0);
    let leaves = [
        strings(each(photo)),
        strings(each(target)),
        strings(TEXTS),
        strings(KINDS),
        floats(scores.clone()),
    ];
    let columns = "required binary input; required binary target; required binary text (UTF8); required binary kind (UTF8); required double score;";
    folder.write("all.parquet", parquet(columns, leaves));
    let columns = arrow(vec![
        ("input", Arc::new(BinaryArray::from_iter_values(each(photo)))),
        ("target", Arc::new(BinaryArray::from_iter_values(each(target)))),
        ("text", Arc::new(StringArray::from(TEXTS.to_vec()))),
        ("kind", Arc::new(StringArray::from(KINDS.to_vec()))),
        ("score", Arc::new(Float64Array::from(scores))),
    ]);
    folder.write("all.arrow", columns);
    folder
}

fn job(
    folder: &Folder,
    [input, target, text, kind, score]: [&str; 5],
    steps: &Transform,
) -> Options {
    let picture = |key| Image::new(key).transform(steps.clone()).dtype(DType::U8);
    fields()
        .field("input", picture(input))
        .field("caption", Text::new(text, folder.root().join(".tokenizer.json")).pad_to(3))
        .field("target", picture(target))
        .field("words", Value::new(text))
        .field("kind", Label::new(kind))
        .field("score", Numbers::new(score))
}

#[test]
fn every_container_gives_the_same_rows() {
    let (folder, steps) = (sources(None), Transform::new().resize(3, 3));
    let expected = rows(&folder, "beside", &job(&folder, SOURCES[0].1, &steps));
    assert!(expected[0].keys().eq([
        "caption",
        "caption_attention_mask",
        "input",
        "kind",
        "score",
        "target",
        "words"
    ]));
    assert_eq!(column(&expected, "words"), json!(TEXTS));
    assert_eq!(column(&expected, "kind"), json!([0, 1, 0, 2, 1, 0]));
    assert_eq!(column(&expected, "score"), json!([0.0, 0.5, 1.0, 1.5, 2.0, 2.5]));
    assert_eq!(
        [&expected[1]["caption"], &expected[1]["caption_attention_mask"]],
        [&json!([3, 4, 0]), &json!([1, 1, 0])]
    );
    assert_ne!(expected[0]["input"], expected[0]["target"]);
    for (path, keys) in SOURCES {
        for access in [Access::Suitable, Access::Stream, Access::Dataset] {
            let mut options = job(&folder, keys, &steps);
            options.access = access;
            assert_eq!(rows(&folder, path, &options), expected, "{path} as {access:?}");
        }
    }
}

#[test]
fn threads_a_spec_and_a_resume_change_no_byte() {
    let (folder, steps) =
        (sources(None), Transform::new().random_resized_crop(3, 3).horizontal_flip(0.5));
    for (path, keys) in SOURCES {
        let opened = try_open(&folder, path, &job(&folder, keys, &steps)).unwrap();
        let shuffled = |opened: Opened| Loader::builder(opened).batch_size(2).shuffle(true).seed(3);
        let expected = epoch_of(shuffled(opened.clone()).threads(0));
        let spec = Spec::from_json(&opened.spec().to_json().unwrap()).unwrap();
        let again = from_spec(&spec, &Options::default()).unwrap();
        assert_eq!(epoch_of(shuffled(again.clone()).threads(3)), expected, "{path}");
        let checkpoint =
            shuffled(opened).build().unwrap().epoch(0).next().unwrap().unwrap().checkpoint();
        let rest = shuffled(again).build().unwrap().resume(&checkpoint).unwrap();
        assert_eq!(
            rest.flat_map(|batch| rows_in(&batch.unwrap())).collect::<Vec<_>>(),
            expected[2..],
            "{path}"
        );
    }
}

#[test]
fn a_bad_value_drops_its_whole_record() {
    let (folder, steps) = (sources(Some(2)), Transform::new().resize(3, 3));
    for (path, keys) in SOURCES {
        let loading = || builder(&folder, path, &job(&folder, keys, &steps));
        let rows = epoch_of(loading().on_error(OnError::Skip));
        assert_eq!(column(&rows, "score"), json!([0.0, 0.5, 1.5, 2.0, 2.5]), "{path}");
        assert_eq!(column(&rows, "words"), json!([0, 1, 3, 4, 5].map(|n| TEXTS[n])), "{path}");
        let failed = loading().build().unwrap().epoch(0).next().unwrap();
        assert_error(failed, ErrorKind::Data, &["the field \"target\""]);
    }
}

#[test]
fn a_record_that_lacks_a_key_is_a_bad_sample() {
    let (folder, steps) = (sources(None), Transform::new().resize(3, 3));
    std::fs::remove_file(folder.root().join("beside/0.txt")).unwrap();
    for list in ["all.jsonl", "described/metadata.jsonl"] {
        let text = std::fs::read_to_string(folder.root().join(list)).unwrap();
        folder.write(list, text.replacen("\"text\"", "\"other\"", 1));
    }
    for (path, keys) in [SOURCES[0], SOURCES[1], SOURCES[5]] {
        let rows =
            epoch_of(builder(&folder, path, &job(&folder, keys, &steps)).on_error(OnError::Skip));
        assert_eq!(column(&rows, "words"), json!(TEXTS[1..]), "{path}");
    }
}

#[test]
fn a_key_that_no_record_has_is_refused_with_those_that_exist() {
    let folder = sources(None);
    for (path, keys) in SOURCES {
        let opened = try_open(&folder, path, &fields().field("words", Value::new("caption")));
        assert_error(opened, ErrorKind::Config, &["caption", keys[2]]);
    }
}

#[test]
fn a_key_may_be_left_out_only_if_one_suits() {
    let folder = sources(None);
    for path in ["all.tar", "all.parquet", "all.jsonl"] {
        assert_error(
            try_open(&folder, path, &fields().field("image", Image::default())),
            ErrorKind::Config,
            &["give its key", "target"],
        );
    }
    let by_name = fields()
        .field("target", Image::default())
        .field("kind", Value::default())
        .field("only", Numbers::default());
    let rows = rows(&folder, "all.parquet", &by_name);
    assert_eq!((column(&rows, "kind"), &rows[1]["only"]), (json!(KINDS), &json!(0.5)));
}

#[test]
fn each_sample_has_its_key_however_it_is_reached() {
    let folder = sources(None);
    let records = each(|n| json!({"score": n as f64 / 2.0}));
    folder.write("array.json", json!(records).to_string());
    for path in ["all.parquet", "all.arrow", "all.jsonl", "all.jsonl.gz", "all.csv", "array.json"] {
        for access in [Access::Suitable, Access::Stream] {
            let mut options =
                fields().field("key", Value::new("__key__")).field("score", Numbers::new("score"));
            (options.access, options.filter) = (access, Some(Filter::new("score != 0.5").unwrap()));
            let rows = epoch_of(builder(&folder, path, &options).shuffle(true));
            assert_eq!(rows.len(), 5);
            for row in rows {
                assert_eq!(row["key"], format!("{path}:{}", 2.0 * row["score"].as_f64().unwrap()));
            }
        }
    }
    let key = fields()
        .field("image", Image::new("png"))
        .field("other", Image::new("target.png"))
        .field("key", Value::new("__key__"));
    assert_eq!(rows(&folder, "beside", &key)[1]["key"], "1.png");
    assert_eq!(rows(&folder, "all.tar", &key)[1]["key"], "1");
}

#[test]
fn rows_keep_their_keys_when_a_long_text_file_is_resumed() {
    let (folder, padding) = (folder(), "x".repeat(500));
    folder.write(
        "long.csv",
        format!("n,padding\n{}", (0..9000).map(|n| format!("{n},{padding}\n")).collect::<String>()),
    );
    folder.write(
        "long.jsonl",
        (0..9000).map(|n| format!("{}\n", json!({"n": n, "padding": padding}))).collect::<String>(),
    );
    for path in ["long.csv", "long.jsonl"] {
        let mut options = fields().field("key", Value::new("__key__")).field("n", Value::new("n"));
        options.access = Access::Stream;
        let loader = builder(&folder, path, &options)
            .batch_size(1000)
            .shuffle(true)
            .shuffle_window(500)
            .build()
            .unwrap();
        let checkpoint = loader.epoch(0).nth(6).unwrap().unwrap().checkpoint();
        let rest: Vec<_> = loader
            .resume(&checkpoint)
            .unwrap()
            .flat_map(|batch| rows_in(&batch.unwrap()))
            .collect();
        assert_eq!(rest.len(), 2000);
        assert!(rest.iter().all(|row| row["key"] == format!("{path}:{}", row["n"])));
    }
}

#[test]
fn options_of_one_output_and_twin_names_are_refused() {
    let (folder, text) = (sources(None), || Value::new("text"));
    let mut sized = fields().field("text", text());
    sized.size = Some(8);
    assert_error(try_open(&folder, "all.csv", &sized), ErrorKind::Config, &["`size`", "`fields`"]);
    let ids = Text::new("text", folder.root().join(".tokenizer.json"));
    for twins in [
        fields().field("a", text()).field("a", text()),
        fields().field("a", ids).field("a_attention_mask", text()),
    ] {
        assert_error(
            try_open(&folder, "all.csv", &twins),
            ErrorKind::Config,
            &["two fields are named"],
        );
    }
}
