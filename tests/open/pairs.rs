//! Every container with every output. Each container holds the same records, in its own way.

use std::sync::Arc;

use arrow_array::types::Int64Type;
use arrow_array::{BinaryArray, Float64Array, Int64Array, ListArray, StringArray};
use serde_json::{Value, json};

use crate::goldens::exported;
use crate::layouts::{
    self, KINDS, TEXTS, arrow, chat, csv, each, ids, jsonl, mask, photo, shard_of, sound,
};
use crate::support::*;

type Make = fn(usize) -> Vec<u8>;

/// Each key that holds a file, its extension, and record `n`'s contents.
const FILES: [(&str, &str, Make); 4] = [
    ("image", "png", photo),
    ("mask", "png", mask),
    ("audio", "wav", sound),
    ("array", "npy", |n| npy(&[2], &[n as f32, 1.0])),
];

fn values(n: usize) -> Value {
    json!({"text": TEXTS[n], "other": TEXTS[5 - n], "messages": chat(n), "ids": ids(n), "kind": KINDS[n],
           "x": n as f64 / 2.0, "item": 20 + n})
}

/// The same with the path of each file.
fn row(n: usize) -> Value {
    let mut row = values(n);
    FILES.iter().for_each(|(key, extension, _)| row[key] = format!("{key}/{n}.{extension}").into());
    row
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

fn csv_row(n: usize) -> String {
    let quoted = |value| format!("\"{}\"", as_text(value).replace('"', "\"\""));
    row(n).as_object().unwrap().values().map(quoted).collect::<Vec<_>>().join(",")
}

fn as_parquet() -> Vec<u8> {
    let fields = "required binary image; required binary mask; required binary audio; required binary array; \
                  required binary text (UTF8); required binary other (UTF8); required binary messages (UTF8); \
                  required group ids (LIST) { repeated group list { required int64 element; } } \
                  required binary kind (UTF8); required double x; required int64 item;";
    let (flat, repeats) = (
        each(ids).concat(),
        each(|n| (0..=n).map(|at| i16::from(at > 0)).collect::<Vec<_>>()).concat(),
    );
    let others = [
        strings(TEXTS),
        strings(each(|n| TEXTS[5 - n])),
        strings(each(|n| chat(n).to_string())),
        ints(flat.clone()).levels(&vec![1; flat.len()], &repeats),
        strings(KINDS),
        floats(each(|n| n as f64 / 2.0)),
        ints(20..26),
    ];
    parquet(fields, FILES.iter().map(|&(.., make)| strings(each(make))).chain(others))
}

fn as_arrow() -> Vec<u8> {
    let lists = each(|n| Some(ids(n).into_iter().map(Some)));
    let mut columns: Vec<(_, arrow_array::ArrayRef)> = vec![
        ("text", Arc::new(StringArray::from_iter_values(TEXTS))),
        ("other", Arc::new(StringArray::from_iter_values(each(|n| TEXTS[5 - n])))),
        ("messages", Arc::new(StringArray::from_iter_values(each(|n| chat(n).to_string())))),
        ("ids", Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(lists))),
        ("kind", Arc::new(StringArray::from_iter_values(KINDS))),
        ("x", Arc::new(Float64Array::from(each(|n| n as f64 / 2.0)))),
        ("item", Arc::new(Int64Array::from_iter_values(20..26))),
    ];
    columns.extend(
        FILES.map(|(key, _, make)| (key, Arc::new(BinaryArray::from_iter_values(each(make))) as _)),
    );
    arrow(columns)
}

fn as_shard() -> Vec<u8> {
    shard_of(|n| {
        let files = FILES.map(|(key, _, make)| (format!("{n}.{key}"), make(n)));
        let values = values(n);
        let others = values
            .as_object()
            .unwrap()
            .iter()
            .map(|(key, value)| (format!("{n}.{key}"), as_text(value).into()));
        files.into_iter().chain(others).collect()
    })
}

fn containers(folder: &Folder) -> Vec<Value> {
    for (key, extension, make) in FILES {
        each(|n| folder.write(&format!("all/{key}/{n}.{extension}"), make(n)));
    }
    let header: Vec<_> = row(0).as_object().unwrap().keys().cloned().collect();
    let tables = [
        ("jsonl", "all/rows.jsonl", jsonl(row).into()),
        ("jsonl", "all/rows.jsonl.gz", gzip(jsonl(row))),
        ("jsonl", "all/rows.json", Value::from(each(row)).to_string().into()),
        ("csv", "all/rows.csv", csv(&header.join(","), csv_row).into()),
        ("parquet", "all/rows.parquet", as_parquet()),
        ("arrow", "all/rows.arrow", as_arrow()),
    ];
    let tables = tables.map(|(format, path, bytes)| json!({"table": {"format": format, "files": {"path": folder.write(path, bytes)}}}));
    let shards = json!({"shards": {"files": {"path": folder.write("all.tar", as_shard())}}});
    let files = json!({"folder": {"files": {"path": "all", "only": ["image/"]}, "metadata": ["rows.jsonl"], "path_key": "image"}});
    [&tables[..], &[shards, files]].concat()
}

/// Each output, and flags under which guessing gives the same fields of the same values, kept in another layout.
fn outputs() -> Vec<(Value, &'static str)> {
    let text = |more: Value| {
        let mut text = json!({"tokenizer": ".tokenizer.json"});
        text.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        json!([{"text": text}])
    };
    let label = |key, kind, classes: &[&str]| json!({"label": {"keys": [key], "type": kind, "classes": classes}});
    let (x, kind) =
        (json!({"numbers": {"keys": ["x"]}}), label("kind", "name", &["cat", "dog", "eel"]));
    let (image, caption) = (json!({"image": {"key": "image", "size": 4}}), &text(json!({}))[0]);
    vec![
        (json!([image]), "flat --size 4"),
        (
            json!([image, caption, kind]),
            "all/rows.csv --column image --size 4 TEXT --caption text --label kind",
        ),
        (
            json!([{"image": {"key": "image", "size": 8, "targets": {"mask_key": "mask", "mask_fill": 255}}}]),
            "scenes/images --size 8 --masks scenes/masks",
        ),
        (json!([{"audio": {"key": "audio"}}]), "all/audio"),
        (
            json!([{"audio": {"key": "audio", "features": "fbank", "mels": 8}}]),
            "all/audio --features fbank --mels 8",
        ),
        (json!([{"array": {"key": "array"}}]), "bare_samples"),
        (text(json!({})), "lines TEXT"),
        (text(json!({"pair_key": "other"})), "texts.jsonl TEXT --pair-column other"),
        (
            text(json!({"key": "messages", "chat_template": ".template.jinja"})),
            "all/rows.jsonl TEXT --column messages --chat-template .template.jinja",
        ),
        (
            text(json!({"pack": "best-fit", "max_length": 4})),
            "texts.jsonl TEXT --pack --max-length 4",
        ),
        (json!([{"text": {"key": "ids", "holds_ids": true}}]), "all/rows.jsonl --column ids"),
        (json!([x, kind]), "all/rows.parquet --columns x --label kind"),
        (json!([x, label("item", "whole", &[])]), "all/rows.parquet --columns x --label item"),
        (json!([x, label("x", "number", &[])]), "all/rows.parquet --columns x --label x"),
        (json!([x, {"ids": {"keys": ["item"]}}]), "all/rows.parquet --columns x --id-columns item"),
        (
            json!([x, {"ids": {"keys": ["kind"], "hash_ids": 99}}]),
            "all/rows.parquet --columns x --id-columns kind --hash-ids 99",
        ),
    ]
}

#[test]
fn every_container_works_with_every_output() {
    let folder = layouts::all();
    let (containers, mut failures) = (containers(&folder), Vec::new());
    let fields = |flags: &str| {
        let (status, printed, mut fields) = exported(&folder, flags);
        // A stream numbers its rows in its own way.
        fields.remove("index");
        if status == Some(0) { Ok(fields) } else { Err(printed) }
    };
    for (outputs, guessed) in outputs() {
        let expected = fields(&guessed.replace("TEXT", TEXT)).unwrap();
        for container in &containers {
            let spec = json!({"version": 1, "container": container, "outputs": outputs});
            folder.write(".spec", spec.to_string());
            let found = fields("--spec .spec");
            if found.as_ref() != Ok(&expected) {
                failures.push(format!("{spec}\n  gave {found:?}"));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
