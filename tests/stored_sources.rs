//! Stored checkpoints of every built-in source resume with the same rows. If one of these fails,
//! fix the code.
#![cfg(feature = "cli")]

mod files;

use batchwell::array::{ArrayFile, FileDataset, npy_header};
use batchwell::image::{ImageFolder, Transform};
use batchwell::table::{Column, Table, vector};
use batchwell::tar::{ShardWriter, Shards};
use batchwell::text::{Encoder, Packing, TextFiles, TextKeys, TokenFile, Tokenizer};
use batchwell::{
    BoxError, Buckets, Checkpoint, DType, Field, IntoSource, Layout, Loader, LoaderBuilder, Shard,
    Stream, Uneven, from_iter,
};
use files::{Folder, parquet};
use serde_json::{Value, json};

/// Rank 1 of 2, in shuffled batches of four.
fn builder<M, S: IntoSource<M>>(source: S) -> LoaderBuilder<S::Layout> {
    let builder = Loader::builder(source).batch_size(4).shuffle(true).seed(7).threads(2);
    builder.shard(Shard::new(1, 2).unwrap()).uneven(Uneven::Exact)
}

/// The stored line holds the checkpoint after `batches` of epoch 1, and the next batch's origins.
#[track_caller]
fn assert_stored<L: Layout>(name: &str, builder: LoaderBuilder<L>, batches: usize) {
    let loader = builder.build().unwrap();
    let checkpoint = loader.epoch(1).nth(batches - 1).unwrap().unwrap().checkpoint();
    let next = loader.resume(&checkpoint).unwrap().next().unwrap().unwrap();
    let next: Vec<_> = next.origins().take(4).map(|row| (row.partition, row.index)).collect();
    let now = json!({"checkpoint": checkpoint, "name": name, "next": next});
    let mut lines =
        include_str!("stored/sources.jsonl").lines().map(|line| line.parse::<Value>().unwrap());
    let stored =
        lines.find(|line| line["name"] == name).unwrap_or_else(|| panic!("none for {now}"));
    let old: Checkpoint = serde_json::from_value(stored["checkpoint"].clone()).unwrap();
    assert_eq!(old.to_json(), files::as_first_released(&checkpoint));
    assert!(loader.resume(&old).is_ok());
    assert_eq!(stored["next"], now["next"]);
}

/// With the default window, and far into the epoch with a small one.
#[track_caller]
fn assert_stream_stored<S: Stream>(name: &str, make: impl Fn() -> S, batch_size: usize) {
    assert_stored(name, builder(make()), 1);
    let small = builder(make()).batch_size(batch_size).shuffle_window(batch_size);
    assert_stored(&format!("{name}, small window"), small, 5);
}

struct Utf8Bytes;

impl Tokenizer for Utf8Bytes {
    fn encode(&self, text: &str, ids: &mut Vec<u32>) -> Result<(), BoxError> {
        ids.extend(text.bytes().map(u32::from));
        Ok(())
    }
}

fn encoder() -> Encoder {
    Encoder::new(Utf8Bytes).pad_id(0).max_length(32)
}

#[test]
fn parquet_tables() {
    let (folder, fields) = (Folder::new(), "required int64 id; required binary word (UTF8);");
    let write = |name: &str, groups: &[i64]| {
        let properties = parquet::pages(5000, false).set_created_by("tests".to_owned());
        let leaves = |&rows: &i64| {
            let words = (0..rows).map(|id| ["short", "somewhat longer"][id as usize % 2]);
            [parquet::ints((0..rows).map(|id| id % 4)), parquet::strings(words)]
        };
        Table::open(
            folder.write(name, parquet::file_with(properties, fields, groups.iter().map(leaves))),
        )
        .unwrap()
    };
    let (large, small) =
        (write("large.parquet", &[1_100_000]), write("small.parquet", &[150_000, 900]));
    let ids = |table: &Table| table.select(vector::<i64>("id", [Column::new("id")])).unwrap();
    assert_stream_stored("parquet, one large group", || ids(&large), 40_000);
    assert_stream_stored(
        "parquet, words",
        || encoder().table(&small, TextKeys::new("word")).unwrap(),
        3000,
    );
    assert_stored("parquet, loaded", builder(ids(&small).load().unwrap()), 3);
}

#[test]
fn csv_tables() {
    let (folder, note) = (Folder::new(), "x".repeat(500));
    let rows: String = (0..20_000).map(|id| format!("{id},{note}\n")).collect();
    let table = Table::open(folder.write("a.csv", format!("id,note\n{rows}"))).unwrap();
    let ids = || table.select(vector::<i64>("id", [Column::new("id")])).unwrap();
    assert_stream_stored("csv", ids, 1000);
    assert_stored("csv, counted", builder(ids().counted().unwrap()), 1);
}

#[test]
fn texts() {
    let folder = Folder::new();
    let line = |n: usize| format!("{{\"text\": \"{}\"}}\n", "ab ".repeat(1 + n % 9));
    let plain = folder.write("a.jsonl", (0..20_000).map(line).collect::<String>());
    let packed = folder.write("a.jsonl.gz", files::gzip(std::fs::read(&plain).unwrap()));
    let open = |path| TextFiles::jsonl(path, TextKeys::new("text")).unwrap();
    assert_stream_stored("text stream", || encoder().stream(open(&plain)).unwrap(), 1000);
    let dataset = |path| encoder().dataset(open(path).index().unwrap()).unwrap();
    assert_stored("text", builder(dataset(&plain)), 3);
    assert_stored("text", builder(dataset(&packed)), 3);
    assert_stored("text, buckets", builder(dataset(&plain)).buckets(Buckets::new()), 3);
    let rows = encoder().pack(open(&plain).index().unwrap(), Packing::best_fit().shuffle_seed(1));
    assert_stored("text, packed", builder(rows.unwrap()), 3);
}

#[test]
fn shards_and_iterators() {
    let folder = Folder::new();
    for (number, bytes) in [30, 20_000, 30].into_iter().enumerate() {
        let mut shard = ShardWriter::create(folder.root().join(format!("{number}.tar"))).unwrap();
        (0..700).for_each(|key| shard.add(&key.to_string(), &[("bin", &vec![1; bytes])]).unwrap());
        shard.finish().unwrap();
    }
    let flag = || Field::<u8, _>::new("x", []);
    let shards = || Shards::open(folder.root()).unwrap().map(flag(), |_, _, _| Ok(()));
    assert_stream_stored("tar", shards, 100);
    assert_stream_stored(
        "iterators",
        || from_iter(5, flag(), |_| Ok(0..900), |_, _, _| Ok(())),
        200,
    );
}

#[test]
fn pictures_arrays_and_token_files() {
    let (folder, mut picture) = (Folder::new(), Vec::new());
    png::Encoder::new(&mut picture, 1, 1).write_header().unwrap().write_image_data(&[9]).unwrap();
    (0..40).for_each(|n| drop(folder.write(&format!("photos/{}/{n}.png", n % 3), &picture)));
    let photos = ImageFolder::open(folder.root().join("photos")).unwrap();
    assert_stored("pictures", builder(photos.transform(Transform::train(2))), 3);
    let bytes: Vec<u8> = (0..200).collect();
    let array = [npy_header(DType::U8, &[50, 4]).unwrap(), bytes.clone()].concat();
    let array = ArrayFile::open(folder.write("a.npy", array)).unwrap();
    assert_stored("array", builder(FileDataset::new([("x", array)]).unwrap()), 3);
    let tokens = TokenFile::open(folder.write("a.bin", bytes), DType::U16, 3, 2).unwrap();
    assert_stored("token file", builder(tokens), 3);
}
