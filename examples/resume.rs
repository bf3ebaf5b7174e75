//! A run that survives being stopped. Press Ctrl-C, run it again, and it goes on where it was.
//!
//!     cargo run --release --example resume [CHECKPOINT]

use std::path::PathBuf;
use std::time::Duration;

use batchwell::{BoxError, Checkpoint, ErrorKind, Field, Loader, Shard, from_fn};

fn main() -> Result<(), BoxError> {
    let path = std::env::args_os()
        .nth(1)
        .map_or_else(|| std::env::temp_dir().join("batchwell-resume.json"), PathBuf::from);
    let numbers = from_fn(1000, Field::<u64, _>::new("number", []), |index, mut number, _| {
        number.fill(index as u64);
        Ok(())
    });
    // Under torchrun, mpirun or srun this is one rank of several; otherwise it is the only one.
    let shard = Shard::from_env()?;
    let loader =
        Loader::builder(numbers).batch_size(10).shuffle(true).seed(7).shard(shard).build()?;
    let cancel = loader.cancel_handle();
    ctrlc::set_handler(move || cancel.cancel())?;

    let mut epochs = loader.epochs(0..3);
    if path.exists() {
        println!("resuming from {}", path.display());
        epochs = epochs.resume(&Checkpoint::load(&path)?)?;
    }
    for mut epoch in epochs {
        while let Some(batch) = epoch.next() {
            let batch = match batch {
                Err(error) if error.kind() == ErrorKind::Cancelled => {
                    // One rank's checkpoint restores them all.
                    if shard.rank() == 0 {
                        epoch.checkpoint().save(&path)?;
                        println!("stopped; the place is in {}", path.display());
                    }
                    return Ok(());
                }
                other => other?,
            };
            // The training step. Save `batch.checkpoint()` whenever you save the model.
            std::thread::sleep(Duration::from_millis(10));
            println!("epoch {}: {}", batch.epoch(), batch.views());
        }
    }
    if shard.rank() == 0 && path.exists() {
        std::fs::remove_file(&path)?;
    }
    Ok(())
}
