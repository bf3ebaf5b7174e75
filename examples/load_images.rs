//! Loads a folder of photos as a training run would, and shows speed and memory for each epoch.
//!
//!     cargo run --release --example load_images [FOLDER]

#[path = "support/pictures.rs"]
mod pictures;

use std::path::PathBuf;
use std::time::Instant;

use batchwell::image::{ImageFolder, Transform};
use batchwell::{BoxError, ByteSize, ErrorKind, Loader, ResidentMemory};
use indicatif::ProgressBar;

fn main() -> Result<(), BoxError> {
    let (given, made) = (std::env::args_os().nth(1).map(PathBuf::from), tempfile::tempdir()?);
    if given.is_none() {
        println!("no folder was given, so making 500 pictures");
        pictures::make_pictures(made.path(), 500)?;
    }

    let photos = ImageFolder::open(given.as_deref().unwrap_or(made.path()))?
        .transform(Transform::train(224));
    let loader = Loader::builder(photos).batch_size(32).shuffle(true).seed(7).build()?;
    println!("planned memory: {}", loader.memory_plan());
    let cancel = loader.cancel_handle();
    ctrlc::set_handler(move || cancel.cancel())?;

    for epoch in loader.epochs(0..5) {
        let (number, start) = (epoch.epoch(), Instant::now());
        let bar = ProgressBar::new(loader.samples_per_epoch().unwrap_or(0));
        for batch in epoch {
            let batch = match batch {
                Err(error) if error.kind() == ErrorKind::Cancelled => return Ok(()),
                other => other?,
            };
            // A training step would go here.
            let (images, _labels) = batch.views();
            bar.inc(images.dim().0 as u64);
        }
        let rate = bar.position() as f64 / start.elapsed().as_secs_f64();
        bar.finish_and_clear();
        let resident = ByteSize(ResidentMemory::measure().unwrap_or_default().now);
        println!("epoch {number}: {rate:.0} pictures a second, {resident} resident");
    }
    println!("{}", loader.stats().verdict());
    Ok(())
}
