//! The orders and checkpoints that release 0.1.0 gives for folders of uneven files. If one of these
//! tests fails, fix the code: users hold checkpoints that depend on every block and window.
#![cfg(feature = "cli")]

mod files;

use std::path::Path;

use batchwell::table::{Column, Table, vector};
use batchwell::tar::{ShardWriter, Shards};
use batchwell::text::{Encoder, TextFiles, TextKeys, Tokenizer};
use batchwell::{
    Batch, BoxError, Checkpoint, Context, DynLayout, ErrorKind, Field, IntoSource, Loader,
    LoaderBuilder, Result, Row, Shard, Source, Uneven, mix_streams, ndarray::Ix0,
};
use files::{Folder, parquet};
use serde_json::{Value, json};
use xxhash_rust::xxh3::Xxh3;

/// A tiny first file, an empty one, and a few that are far larger than the rest.
const FILE_ROWS: [usize; 12] = [3, 40, 900, 0, 17, 260, 5, 2200, 64, 1, 700, 130];

type Builder = LoaderBuilder<DynLayout>;

/// A hash of each batch's origins, bytes and checkpoint, with that checkpoint.
fn digests(batches: impl Iterator<Item = Result<Batch<DynLayout>>>) -> Vec<(u64, Checkpoint)> {
    let digest = |batch: Batch<DynLayout>| {
        let mut hash = Xxh3::new();
        for origin in batch.origins() {
            let row = format!("{:?} {} {:?}", origin.partition, origin.index, origin.kind);
            hash.update(row.as_bytes());
        }
        batch.fields().for_each(|field| hash.update(field.bytes()));
        hash.update(files::as_first_released(&batch.checkpoint()).as_bytes());
        (hash.digest(), batch.checkpoint())
    };
    batches.map(Result::unwrap).map(digest).collect()
}

/// The stored line holds a hash of all of epoch 1, and the checkpoint from two thirds into it.
fn assert_stored(name: &str, builder: Builder) {
    let loader = builder.batch_size(50).seed(11).threads(3).build().unwrap();
    let mut lines =
        include_str!("stored/orders.jsonl").lines().map(|line| line.parse::<Value>().unwrap());
    let stored = lines.find(|line| line["name"] == name).expect(name);
    let checkpoint = serde_json::from_value(stored["checkpoint"].clone()).unwrap();
    let resumed = digests(loader.resume(&checkpoint).unwrap());
    // The loader is now in the order of that run.
    let batches = digests(loader.epoch(1));
    let done = 2 * batches.len() / 3;
    let hashes: Vec<u8> = batches.iter().flat_map(|(hash, _)| hash.to_le_bytes()).collect();
    let hash = format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&hashes));
    let now = json!({"name": name, "batches": batches.len(), "hash": hash,
                     "checkpoint": files::as_first_released(&batches[done].1)});
    assert_eq!(now, stored);
    assert!(
        resumed.iter().map(|own| own.0).eq(batches[done + 1..].iter().map(|own| own.0)),
        "{name}"
    );
}

fn rank_of(source: &Source<DynLayout>, rank: usize, world_size: usize) -> Builder {
    let shard = Shard::new(rank, world_size).unwrap();
    Loader::builder(source.clone()).shuffle(true).shard(shard).uneven(Uneven::Exact)
}

/// For rows so small that only a chosen window holds less than all of them.
fn assert_small_rows_stored(name: &str, source: &Source<DynLayout>) {
    let check = |case: &str, builder| assert_stored(&format!("{name}, {case}"), builder);
    for rank in 0..3 {
        check(&format!("rank {rank} of 3"), rank_of(source, rank, 3));
        check(&format!("rank {rank} of 3, window"), rank_of(source, rank, 3).shuffle_window(300));
    }
    check("in order", rank_of(source, 1, 2).shuffle(false));
    check("more ranks than files", rank_of(source, 4, 13).shuffle_window(100));
    let repeating = rank_of(source, 2, 3).uneven(Uneven::Pad).batches_per_epoch(130);
    check("several laps", repeating.shuffle_window(300));
    let mixed = mix_streams([(source.clone(), 1.0), (source.clone(), 3.0)]).unwrap();
    check("mixed", rank_of(&mixed, 1, 2).shuffle_window(300).batches_per_epoch(60));
}

/// Lowers the limit until it is refused. Every limit that runs must give the same batches.
fn assert_same_at_any_limit(source: &Source<DynLayout>) {
    let builder = || rank_of(source, 0, 1).shuffle_window(200).batch_size(50).threads(5);
    let roomy = builder().build().unwrap();
    let (expected, peak) = (digests(roomy.epoch(1)), roomy.stats().budget_peak_bytes);
    let mut limit = peak;
    let refusal = loop {
        let run = builder().memory_limit(limit).build();
        let digest = |batch: Result<_>| batch.map(|batch| digests([Ok(batch)].into_iter()));
        let found: Result<Vec<_>> = run.and_then(|loader| loader.epoch(1).map(digest).collect());
        match found {
            Ok(found) => assert_eq!(found.concat(), expected),
            Err(error) => break error,
        }
        limit = limit * 4 / 5;
    };
    assert!(limit < peak, "{refusal}");
    files::assert_error::<()>(Err(refusal), ErrorKind::Memory, &["`shuffle_window`"]);
}

/// How long the rows of a folder's files are.
#[derive(Clone, Copy)]
struct RowBytes {
    first_file: usize,
    others: usize,
}

const SMALL: RowBytes = RowBytes { first_file: 20, others: 20 };

/// Checks small rows; rows so large that an epoch has several default windows; and large rows after
/// small ones, where windows end early.
fn assert_format_stored(
    name: &str,
    large: usize,
    write: impl Fn(&Path, usize, usize),
    open: impl Fn(&Path) -> Source<DynLayout>,
) {
    let folder_of = |bytes: RowBytes| {
        let folder = Folder::new();
        for (number, rows) in FILE_ROWS.into_iter().enumerate() {
            let row_bytes = if number == 0 { bytes.first_file } else { bytes.others };
            write(&folder.root().join(format!("{number:02}")), rows, row_bytes);
        }
        folder
    };
    assert_small_rows_stored(name, &open(folder_of(SMALL).root()));
    for (case, first_file) in [("large rows", large), ("late large rows", SMALL.first_file)] {
        let folder = folder_of(RowBytes { first_file, others: large });
        let source = open(folder.root());
        assert_stored(&format!("{name}, {case}"), rank_of(&source, 0, 1));
        assert_same_at_any_limit(&source);
        for rank in 0..2 {
            let builder = rank_of(&source, rank, 2).shuffle_window(1500);
            assert_stored(&format!("{name}, {case}, rank {rank} of 2, window"), builder);
        }
    }
}

type Drawn = Field<u64, Ix0>;

/// Shows both which row this is and its random draws.
fn draw(length: usize, mut out: Row<'_, Drawn>, cx: &mut Context<'_>) -> Result<(), BoxError> {
    out.fill(cx.rng().random::<u64>() ^ length as u64);
    Ok(())
}

fn notes_of(folder: &Path) -> Source<DynLayout> {
    let table = Table::open(folder).unwrap();
    let notes = table.map(["note"], Drawn::new("x", []), |record, out, cx| {
        draw(record.bytes(0)?.len(), out, cx)
    });
    notes.unwrap().into_source().into_dyn()
}

fn assert_table_stored(name: &str, write: impl Fn(&Path, usize, usize)) {
    assert_format_stored(name, 24_000, &write, notes_of);
    let folder = Folder::new();
    for (number, rows) in FILE_ROWS.into_iter().enumerate() {
        write(&folder.root().join(format!("{number:02}")), rows, 1);
    }
    let ids = Table::open(folder.root()).unwrap().select(vector::<i64>("id", [Column::new("id")]));
    assert_small_rows_stored(&format!("{name} numbers"), &ids.unwrap().into_source().into_dyn());
}

#[test]
fn parquet_folders() {
    assert_table_stored("parquet", |path, rows, row_bytes| {
        let ids: Vec<i64> = (0..rows as i64).collect();
        let leaves = |ids: &[i64]| {
            let notes = ids.iter().map(|id| vec![b'x'; row_bytes + *id as usize % 3]);
            [parquet::ints(ids.iter().copied()), parquet::strings(notes)]
        };
        let properties = parquet::pages(100, false).set_created_by("tests".to_owned());
        let fields = "required int64 id; required binary note (UTF8);";
        let file = parquet::file_with(properties, fields, ids.chunks(800).map(leaves));
        std::fs::write(path.with_extension("parquet"), file).unwrap();
    });
}

#[test]
fn csv_folders() {
    assert_table_stored("csv", |path, rows, row_bytes| {
        let line = |id: usize| format!("{id},{}\n", "x".repeat(row_bytes + id % 3));
        let text: String =
            std::iter::once("id,note\n".to_owned()).chain((0..rows).map(line)).collect();
        std::fs::write(path.with_extension("csv"), text).unwrap();
    });
}

#[test]
fn tar_folders() {
    let write = |path: &Path, rows: usize, row_bytes: usize| {
        let mut shard = ShardWriter::create(path.with_extension("tar")).unwrap();
        for key in 0..rows {
            shard.add(&key.to_string(), &[("bin", &vec![1; row_bytes + key % 3])]).unwrap();
        }
        shard.finish().unwrap();
    };
    assert_format_stored("tar", 48_000, write, |folder| {
        let samples = Shards::open(folder)
            .unwrap()
            .map(Drawn::new("x", []), |sample, out, cx| draw(sample.get("bin")?.len(), out, cx));
        samples.into_source().into_dyn()
    });
}

/// One token, which is the text's length.
struct Length;

impl Tokenizer for Length {
    fn encode(&self, text: &str, ids: &mut Vec<u32>) -> Result<(), BoxError> {
        ids.push(text.len() as u32);
        Ok(())
    }
}

#[test]
fn jsonl_folders() {
    let write = |path: &Path, rows: usize, row_bytes: usize| {
        let line = |id: usize| format!("{{\"text\": \"{}\"}}\n", "x".repeat(row_bytes + id % 7));
        let text: String = (0..rows).map(line).collect();
        // A compressed file has no positions to seek to.
        match rows {
            260 => std::fs::write(path.with_extension("jsonl.zst"), files::zstd(text)).unwrap(),
            _ => std::fs::write(path.with_extension("jsonl"), text).unwrap(),
        }
    };
    assert_format_stored("jsonl", 14_000, write, |folder| {
        let files = TextFiles::jsonl(folder, TextKeys::new("text")).unwrap();
        Encoder::new(Length).pad_id(0).stream(files).unwrap().into_source().into_dyn()
    });
}
