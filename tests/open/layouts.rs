//! One small dataset of each layout that docs/opening.md lists. Sample `n` has `n` in each value, in some form.

use std::io::Write;
use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, Int64Array, RecordBatch, StringArray, StructArray};
use serde_json::{Value, json};

use crate::support::*;

pub const SAMPLES: usize = 6;
pub const KINDS: [&str; SAMPLES] = ["cat", "dog", "cat", "eel", "dog", "cat"];
pub const TEXTS: [&str; SAMPLES] =
    ["red", "green blue", "blue red red", "green", "blue blue", "red green blue"];

pub fn each<T>(make: impl Fn(usize) -> T) -> Vec<T> {
    (0..SAMPLES).map(make).collect()
}

fn png(width: u32, height: u32, level: impl Fn(u32) -> u8) -> Vec<u8> {
    let (mut bytes, levels) = (Vec::new(), (0..width * height).map(level).collect::<Vec<_>>());
    let encoder = png::Encoder::new(&mut bytes, width, height);
    encoder.write_header().unwrap().write_image_data(&levels).unwrap();
    bytes
}

pub fn photo(n: usize) -> Vec<u8> {
    png(12 + n as u32, 10, |at| (at * 7 + 40 * n as u32) as u8)
}

pub fn mask(n: usize) -> Vec<u8> {
    png(12 + n as u32, 10, |at| ((at / 5 + n as u32) % 3) as u8)
}

/// A tenth of a second or more, at 16 kHz.
pub fn sound(n: usize) -> Vec<u8> {
    let mut rng = batchwell::Rng::new(n as u64);
    let samples: Vec<_> = (0..1600 + 160 * n).map(|_| rng.range(-9999..9999_i32) as i16).collect();
    let head = b"RIFF\xFF\xFF\xFF\xFFWAVEfmt \x10\0\0\0\x01\0\x01\0\x80\x3E\0\0\0\x7D\0\0\x02\0\x10\0data\xFF\xFF\xFF\xFF";
    [&head[..], bytemuck::cast_slice(&samples)].concat()
}

pub fn chat(n: usize) -> Value {
    json!([{"role": "user", "content": TEXTS[n]}, {"role": "assistant", "content": TEXTS[5 - n]}])
}

pub fn ids(n: usize) -> Vec<i64> {
    (0..=n as i64).map(|id| 2 + id % 3).collect()
}

pub fn jsonl(record: impl Fn(usize) -> Value) -> String {
    lines(each(record).into())
}

pub fn csv(header: &str, row: impl Fn(usize) -> String) -> String {
    format!("{header}\n{}\n", each(row).join("\n"))
}

pub fn shard_of(members: impl Fn(usize) -> Vec<(String, Vec<u8>)>) -> Vec<u8> {
    let members = each(members).concat();
    shard(&members.iter().map(|(name, bytes)| (&**name, &**bytes)).collect::<Vec<_>>())
}

pub fn arrow(columns: Vec<(&str, ArrayRef)>) -> Vec<u8> {
    let rows = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = arrow_ipc::writer::StreamWriter::try_new(Vec::new(), &rows.schema()).unwrap();
    writer.write(&rows).unwrap();
    writer.into_inner().unwrap()
}

pub fn all() -> Folder {
    let folder = folder();
    let template = "{% for m in messages %}{{ m.role }} : {{ m.content }} ; {% endfor %}";
    folder.write(".template.jinja", template);
    for write in [pictures, targets, shards, sounds, tables, texts, arrays] {
        write(&folder);
    }
    folder
}

fn pictures(folder: &Folder) {
    for (n, kind) in KINDS.into_iter().enumerate() {
        let classed = ["pets", "split/train", "described"].map(|root| format!("{root}/{kind}"));
        let flat = [
            "flat",
            "lone/images",
            "listed/photos",
            "listed/ids/train",
            "csv_rows",
            "parquet_rows",
        ];
        for place in classed.iter().map(String::as_str).chain(flat) {
            folder.write(&format!("{place}/{n}.png"), photo(n));
        }
        folder.write(&format!("split/val/{}/{n}.png", ["dog", "eel"][n % 2]), photo(5 - n));
    }
    folder.write("lone/annotations/about.json", "{}");
    folder.write("pets/README.md", "Pets");
    let row = |n: usize, text: &str| {
        json!({"file_name": format!("{}/{n}.png", KINDS[n]), "label": n % 2, "kind": KINDS[5 - n],
               "text": text, "tags": &KINDS[n..], "score": n as f64 / 4.0})
    };
    let second_caption = format!("{}\n", row(2, "green green"));
    folder.write("described/metadata.jsonl", jsonl(|n| row(n, TEXTS[n])) + &second_caption);
    folder.write("described/cat/unlisted.png", photo(0));
    folder.write(
        "csv_rows/metadata.csv",
        csv("file_name,label", |n| format!("{n}.png,{}", KINDS[n])),
    );
    let leaves = [strings(each(|n| format!("{n}.png"))), ints([3, 1, 0, 3, 1, 0])];
    let fields = "required binary file_name (UTF8); required int64 label;";
    folder.write("parquet_rows/metadata.parquet", parquet(fields, leaves));
    let listed = |n: usize| format!("photos/{}.png,{},{}", 5 - n, KINDS[n], TEXTS[n]);
    folder.write("listed/train.csv", csv("path,kind,text", listed));
    folder.write("listed/ids/train.csv", csv("id,kind", |n| format!("{n},{}", KINDS[n])));

    let fields = "required group image { required binary bytes; } required int64 label; required binary text (UTF8);";
    for split in ["train", "test"] {
        let leaves = [strings(each(photo)), ints([0, 1, 0, 2, 1, 0]), strings(TEXTS)];
        folder.write(&format!("hub/data/{split}-00000-of-00001.parquet"), parquet(fields, leaves));
    }
    let leaves = [strings(each(photo)), strings(each(mask))];
    folder.write("two.parquet", parquet("required binary photo; required binary sketch;", leaves));
    let bytes: ArrayRef = Arc::new(BinaryArray::from_iter_values(each(photo)));
    let saved = arrow(vec![
        ("image", Arc::new(StructArray::try_from(vec![("bytes", bytes)]).unwrap())),
        ("label", Arc::new(Int64Array::from_iter_values(0..6))),
        ("x", Arc::new(Int64Array::from_iter_values(10..16))),
        ("text", Arc::new(StringArray::from_iter_values(TEXTS))),
    ]);
    folder.write("saved/train/data-00000-of-00001.arrow", &saved);
    folder.write("saved/test/data-00000-of-00001.arrow", &saved);
    folder.write("saved/dataset_dict.json", r#"{"splits": ["train", "test"]}"#);
}

fn targets(folder: &Folder) {
    for n in 0..SAMPLES {
        folder.write(&format!("scenes/images/{n}.png"), photo(n));
        folder.write(&format!("scenes/masks/{n}.png"), mask(n));
        folder
            .write(&format!("scenes/labels/{n}.txt"), format!("{} 0.5 0.5 0.{} 0.4", n % 2, n + 2));
    }
    let images = each(|n| json!({"id": 10 + n, "file_name": format!("{n}.png")}));
    let annotations = each(|n| {
        json!({"image_id": 10 + n / 2, "category_id": 1 + n % 2, "bbox": [n, 1, 4, 5],
               "segmentation": [[n, 1, n + 4, 1, n, 6]]})
    });
    let categories = json!([{"id": 1, "name": "ant"}, {"id": 2, "name": "bee"}]);
    let coco = json!({"images": images[..5], "annotations": annotations, "categories": categories});
    folder.write("scenes/coco.json", coco.to_string());
}

fn shards(folder: &Folder) {
    let member = |n: usize, extension: &str, bytes: Vec<u8>| (format!("{n}.{extension}"), bytes);
    let about = |n: usize| json!({"kind": KINDS[n], "score": n, "caption": TEXTS[5 - n]});
    let described = |n: usize| {
        vec![
            member(n, "png", photo(n)),
            member(n, "txt", TEXTS[n].into()),
            member(n, "json", about(n).to_string().into()),
        ]
    };
    let classed =
        |n| vec![member(n, "png", photo(n)), member(n, "cls", (n % 3).to_string().into())];
    folder.write("classed/0.tar", shard_of(classed));
    folder.write("packed/0.tar", shard_of(classed));
    folder.write("packed/classes.json", r#"["ant", "bee", "cat"]"#);
    folder.write("by_folder.tar", shard_of(|n| vec![(format!("{}/{n}.png", KINDS[n]), photo(n))]));
    folder.write("img2dataset/00000.tar", shard_of(described));
    folder.write("img2dataset/00000.parquet", parquet("required int64 width;", [ints(0..6)]));
    folder.write("img2dataset/00000_stats.json", "{}");
    let spoken = |n| vec![member(n, "wav", sound(n)), member(n, "txt", TEXTS[n].into())];
    folder.write("speech.tar", shard_of(spoken));
}

fn sounds(folder: &Folder) {
    for n in 0..SAMPLES {
        folder.write(&format!("words/{}/{n}.wav", ["yes", "no"][n % 2]), sound(n));
        folder.write(&format!("libri/7/1/7-1-{n}.wav"), sound(n));
    }
    folder.write("libri/7/1/7-1.trans.txt", each(|n| format!("7-1-{n} {}\n", TEXTS[n])).concat());
    let clip = |n: usize| {
        json!({"audio_filepath": format!("words/{}/{n}.wav", ["yes", "no"][n % 2]),
               "offset": n as f64 / 100.0, "duration": 0.05, "text": TEXTS[n]})
    };
    folder.write("manifest.jsonl", jsonl(clip));
    let fields = "required group audio { required binary bytes; } required binary sentence (UTF8);";
    folder.write("speech.parquet", parquet(fields, [strings(each(sound)), strings(TEXTS)]));
}

fn tables(folder: &Folder) {
    let row = |n: usize| format!("{n},{}.5,{},{},{}", n * 2, n % 2, KINDS[n], TEXTS[n]);
    folder.write("table.csv", csv(",a,y,kind,text", row));
    folder.write("gaps/0.csv", csv("a,b", |n| format!("{n},{}", ["", "7"][n % 2])));
    folder.write("gaps/1.csv", csv("c,b,a", |n| format!("1,2,{n}")));
    let fields = "required double a; required int64 item; required binary city (UTF8); required int64 y; \
                  required binary text (UTF8);";
    let leaves = [
        floats(each(|n| n as f64 / 2.0)),
        ints(20..26),
        strings(KINDS),
        ints(0..6),
        strings(TEXTS),
    ];
    let table = parquet(fields, leaves);
    folder.write("table.parquet", &table);
    folder.write("lake/part-0.parquet", &table);
    folder.write("lake/_delta_log/00000000000000000000.json", "{}");
}

fn texts(folder: &Folder) {
    folder.write("lines/a.txt", TEXTS.join("\n"));
    folder.write("lines/LICENSE.txt", "All yours");
    let record = |n: usize| json!({"text": TEXTS[n], "other": TEXTS[5 - n], "kind": KINDS[n], "stars": n, "score": 0.5 * n as f64});
    folder.write("texts.jsonl", jsonl(record));
    folder.write("texts.jsonl.gz", gzip(jsonl(record)));
    folder.write("texts.json", Value::from(each(record)).to_string());
    folder
        .write("unsure.csv", csv("text,y", |n| format!("{},{}", TEXTS[n], ["1", "", "0"][n % 3])));
    folder.write("chats.jsonl", jsonl(|n| json!({"messages": chat(n), "system": "green"})));
    folder.write(
        "prompts.csv",
        csv("prompt,completion", |n| format!("{},{}", TEXTS[n], TEXTS[5 - n])),
    );
    folder
        .write("ids.jsonl", jsonl(|n| json!({"input_ids": ids(n), "labels": ids(n), "label": n})));
    let tokens: Vec<u16> = (0..40).collect();
    let mut header = [0u32; 256];
    header[..3].copy_from_slice(&[20_240_520, 1, 40]);
    let marked = [bytemuck::cast_slice::<_, u8>(&header), bytemuck::cast_slice(&tokens)].concat();
    folder.write("llm/fineweb_000.bin", marked);
    folder.write("flat.bin", bytemuck::cast_slice(&tokens));
    folder.write("tokens.npy", npy(&[40], &tokens));
}

fn arrays(folder: &Folder) {
    let (x, y) = (npy(&[6, 2], &(0..12).collect::<Vec<i32>>()), npy(&[6], &[1u8, 0, 1, 2, 0, 1]));
    folder.write("x.npy", &x);
    folder.write("y.npy", &y);
    folder.write("images-idx3-ubyte", [0, 0, 8, 2, 0, 0, 0, 6, 0, 0, 0, 1, 9, 8, 7, 6, 5, 4]);
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in [("x.npy", x), ("y.npy", y)] {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(&bytes).unwrap();
    }
    folder.write("data.npz", archive.finish().unwrap().into_inner());
    for (n, kind) in KINDS.into_iter().enumerate() {
        folder.write(&format!("samples/{kind}/{n}.npy"), npy(&[2], &[n as f32, 1.0]));
        folder.write(&format!("bare_samples/{n}.npy"), npy(&[2], &[n as f32, 1.0]));
    }
}
