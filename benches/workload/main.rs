//! Times one loader on one workload, and prints a line of JSON. `benches/compare` runs this.
//!
//!     cargo bench --features cli --bench workload -- WORKLOAD LOADER THREADS EPOCHS [PATH [TOKENIZER]]

mod bare;
#[cfg(feature = "examples-burn")]
mod burn_peer;
#[path = "../support/mod.rs"]
mod support;

use std::time::Instant;

use batchwell::image::{ImageFolder, Transform};
use batchwell::ndarray::{Array1, Array2};
use batchwell::table::{Column, Table, vector};
use batchwell::text::{Encoder, HuggingFace, TextFiles};
use batchwell::{BoxError, Layout, Loader, LoaderBuilder, ResidentMemory, Rng, from_array, zip};

const SYNTHETIC_SAMPLES: usize = 32 * 1024;
const TINY_ROWS: usize = 1_000_000;

/// Runs the given epoch, and returns its samples.
type Epoch = Box<dyn FnMut(u64) -> usize>;

fn main() -> Result<(), BoxError> {
    let arguments = support::arguments();
    let [workload, loader, threads, epochs, paths @ ..] = &arguments[..] else {
        eprintln!(
            "benches/compare runs this; by hand, give WORKLOAD LOADER THREADS EPOCHS [PATH [TOKENIZER]]"
        );
        return Ok(());
    };
    let mut run = prepare(workload, loader, threads.parse()?, paths)?;
    let measure = |epoch| {
        let start = Instant::now();
        let (samples, seconds) = (run(epoch), start.elapsed().as_secs_f64());
        serde_json::json!({"samples": samples, "seconds": seconds, "bytes": ResidentMemory::measure().unwrap_or_default().now})
    };
    let epochs: Vec<_> = (0..epochs.parse()?).map(measure).collect();
    println!(
        "{}",
        serde_json::json!({"epochs": epochs, "peak_bytes": ResidentMemory::measure().unwrap_or_default().peak})
    );
    Ok(())
}

fn ours<L: Layout>(
    builder: LoaderBuilder<L>,
    batch_size: usize,
    threads: usize,
) -> Result<Epoch, BoxError> {
    let loader = builder.batch_size(batch_size).threads(threads).build()?;
    Ok(Box::new(move |epoch| support::load_epoch(&loader, epoch)))
}

fn tiny_rows() -> (Array2<f32>, Array1<i64>) {
    let mut rows = Array2::zeros((TINY_ROWS, 64));
    Rng::new(0).fill(rows.as_slice_mut().unwrap());
    (rows, (0..TINY_ROWS as i64).map(|row| row % 10).collect())
}

fn prepare(
    workload: &str,
    loader: &str,
    threads: usize,
    paths: &[String],
) -> Result<Epoch, BoxError> {
    let path = |number: usize| paths.get(number).ok_or("this workload needs a path");
    let (name, variant) = loader.split_once('-').unwrap_or((loader, ""));
    match (workload, name) {
        ("synthetic", "batchwell") => ours(
            Loader::builder(support::synthetic(SYNTHETIC_SAMPLES)).shuffle(true),
            1024,
            threads,
        ),
        ("tiny", "batchwell") => {
            let (rows, labels) = tiny_rows();
            ours(
                Loader::builder(zip((from_array("x", rows), from_array("y", labels)))?)
                    .shuffle(true),
                256,
                threads,
            )
        }
        ("images" | "photos" | "large", "batchwell") => {
            let photos = ImageFolder::open(path(0)?)?
                .transform(Transform::train(224).reduced_decode(variant == "reduced"));
            let photos = match variant {
                "cache" => photos.cache(4 << 30),
                "cache256" => photos.cache(4 << 30).shrink_to(256),
                _ => photos,
            };
            ours(Loader::builder(photos).shuffle(true), 32, threads)
        }
        ("parquet" | "csv", "batchwell") => {
            let table = Table::open(path(0)?)?;
            let rows = table.select(vector::<f32>(
                "features",
                table.columns().iter().map(|column| Column::new(&column.name)),
            ))?;
            ours(Loader::builder(rows).shuffle(variant == "shuffled"), 8192, threads)
        }
        ("text", "batchwell") => {
            let tokens = Encoder::new(HuggingFace::from_file(path(1)?)?)
                .dataset(TextFiles::lines(path(0)?)?.index()?)?;
            ours(
                Loader::builder(if variant == "cache" { tokens.cache(1 << 30)? } else { tokens })
                    .shuffle(true),
                256,
                threads,
            )
        }
        ("synthetic", "bare") => Ok(bare::synthetic(threads)),
        ("tiny", "bare") => Ok(bare::tiny(threads)),
        ("images", "bare") => bare::images(path(0)?, threads),
        ("parquet", "bare") => bare::parquet(path(0)?, threads),
        #[cfg(feature = "examples-burn")]
        (_, "burn") => burn_peer::prepare(workload, variant, threads, paths),
        _ => Err(format!("this build has no loader {loader} for {workload}").into()),
    }
}
