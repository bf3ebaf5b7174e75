//! Loads arbitrary bytes as the kind of file that `BATCHWELL_FUZZ` names: `picture`, `tar`, `array`,
//! `csv` or `parquet`. Any error is fine; a panic, a hang or a huge allocation is not.
#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use batchwell::array::{ArrayFile, FileDataset};
use batchwell::image::{ImageFolder, Transform};
use batchwell::table::{Column, CsvOptions, Table, vector};
use batchwell::tar::Shards;
use batchwell::{Field, IntoSource, Layout, Loader, OnError, Result};

static KIND: LazyLock<String> = LazyLock::new(|| std::env::var("BATCHWELL_FUZZ").unwrap());
static FILE: LazyLock<tempfile::NamedTempFile> =
    LazyLock::new(|| tempfile::NamedTempFile::new().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    std::fs::write(FILE.path(), bytes).unwrap();
    let _bad_data_is_expected = load(FILE.path(), bytes.len() as u64);
});

fn load(path: &Path, seed: u64) -> Result<()> {
    match &**KIND {
        "picture" => {
            let transform =
                Transform::train(8).max_pixels(1 << 18).reduced_decode(seed.is_multiple_of(2));
            drain(ImageFolder::open(path)?.transform(transform), seed)
        }
        "tar" => {
            drain(Shards::open(path)?.map(Field::<u8, _>::new("x", []), |_, _, _| Ok(())), seed)
        }
        "array" => drain(FileDataset::new([("x", ArrayFile::open(path)?)])?, seed),
        kind => {
            let table = if kind == "csv" {
                Table::csv(path, &CsvOptions::default())?
            } else {
                Table::parquet(path)?
            };
            let numeric = table.columns().iter().filter(|column| column.is_numeric());
            drain(
                table
                    .select(vector::<f32>("x", numeric.map(|column| Column::new(&column.name))))?,
                seed,
            )
        }
    }
}

fn drain<M, L: Layout>(source: impl IntoSource<M, Layout = L>, seed: u64) -> Result<()> {
    let builder =
        Loader::builder(source).threads(0).batch_size(4).seed(seed).on_error(OnError::Skip);
    builder.memory_limit(1 << 28).build()?.epoch(0).take(64).try_for_each(|batch| batch.map(drop))
}
