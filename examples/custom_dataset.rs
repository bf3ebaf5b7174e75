//! A dataset of one's own: noisy tones, each labelled with its pitch.
//!
//!     cargo run --release --example custom_dataset

use batchwell::ndarray::{Ix0, Ix1};
use batchwell::{BoxError, Context, Dataset, Field, Loader, Row};

const LENGTH: usize = 1024;

struct Tones {
    count: usize,
}

impl Dataset for Tones {
    type Layout = (Field<f32, Ix1>, Field<i64, Ix0>);
    /// Each worker's own: this is where a decoder or a file handle would live.
    type State = ();

    fn len(&self) -> usize {
        self.count
    }

    fn layout(&self) -> Self::Layout {
        (Field::new("wave", [LENGTH]), Field::new("pitch", []))
    }

    fn state(&self) -> Result<(), BoxError> {
        Ok(())
    }

    fn fill(
        &self,
        index: usize,
        (mut wave, mut pitch): Row<'_, Self::Layout>,
        _: &mut (),
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        // Scratch memory comes from the arena, which is reset after each sample.
        let noise = cx.arena().alloc_slice_fill_copy(LENGTH, 0.0);
        cx.rng().fill(noise);
        let cycles = 1 + index % 12;
        for (time, (level, noise)) in wave.iter_mut().zip(noise).enumerate() {
            *level = (std::f32::consts::TAU * (cycles * time) as f32 / LENGTH as f32).sin()
                + 0.2 * (*noise - 0.5);
        }
        pitch.fill(cycles as i64);
        Ok(())
    }
}

fn main() -> Result<(), BoxError> {
    let loader = Loader::builder(Tones { count: 10_000 }).batch_size(256).shuffle(true).build()?;
    for epoch in loader.epochs(0..2) {
        let (number, mut energy) = (epoch.epoch(), 0.0);
        for batch in epoch {
            let batch = batch?;
            let (waves, _pitches) = batch.views();
            energy += waves.iter().map(|level| f64::from(level * level)).sum::<f64>();
        }
        println!("epoch {number}: mean power {:.4}", energy / (10_000 * LENGTH) as f64);
    }
    println!("{}", loader.stats());
    Ok(())
}
