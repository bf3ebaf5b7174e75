//! The formats hold no more of the heap than they need, at any thread count.
#![cfg(all(feature = "parquet", feature = "text"))]

mod files;
mod process;

use std::fmt::Write;

use batchwell::Loader;
use batchwell::table::{Column, Table, vector};
use batchwell::text::{Encoder, HuggingFace, Texts};
use files::{Folder, parquet};
use process::Usage;

/// The most that the heap grows by while `batches` are taken.
fn growth<T>(batches: impl Iterator<Item = batchwell::Result<T>>) -> usize {
    let before = Usage::now().heap_bytes;
    let heaps = batches.map(|batch| batch.map(|_| Usage::now().heap_bytes).unwrap());
    heaps.max().unwrap().saturating_sub(before)
}

/// Uncompressed pages are read in place, so a small one must not sit in a large buffer.
fn a_column_holds_its_dictionary_and_a_page() {
    const COLUMNS: usize = 16;
    const DICTIONARY_BYTES: usize = 800_000;
    let names = || (0..COLUMNS).map(|number| format!("x{number}"));
    let fields: String = names().map(|name| format!("required double {name};")).collect();
    let leaves = names().map(|_| parquet::floats((0..DICTIONARY_BYTES / 8).map(|n| n as f64)));
    let folder = Folder::new();
    let file = parquet::file_with(parquet::pages(5000, false), &fields, [leaves]);
    let table = Table::open(folder.write("a.parquet", file)).unwrap();
    let rows = table.select(vector::<f64>("x", names().map(Column::new))).unwrap();
    let loader = Loader::builder(rows).batch_size(1000).threads(0).build().unwrap();
    let dictionaries = growth(loader.epoch(0)) as f64 / (COLUMNS * DICTIONARY_BYTES) as f64;
    assert!((1.0..1.5).contains(&dictionaries), "{dictionaries}");
}

fn a_tokenizer_keeps_one_cache_for_each_cpu() {
    const CACHE_BYTES: usize = 2 << 20;
    let json = serde_json::json!({
        "version": "1.0",
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
                  "max_input_chars_per_word": 100, "vocab": {"[UNK]": 0, "[PAD]": 1}},
    });
    let texts = Texts::from_fn(100_000, |index, text, _| Ok(write!(text, "sample {index}")?));
    let encoder = Encoder::new(HuggingFace::from_json(&json.to_string()).unwrap()).pad_id(1);
    let builder = Loader::builder(encoder.dataset(texts).unwrap()).batch_size(100);
    let (cpus, threads) = (num_cpus::get(), 8 * num_cpus::get());
    let grown = growth(builder.threads(threads).build().unwrap().epoch(0));
    assert!(grown <= (cpus + 1) * CACHE_BYTES, "{grown} bytes on {cpus} CPUs");
}

#[test]
fn formats_hold_little() {
    a_column_holds_its_dictionary_and_a_page();
    a_tokenizer_keeps_one_cache_for_each_cpu();
}
