//! Sound files in class folders, as augmented filter banks in batches of about equal duration.
//!
//!     cargo run --release --features audio --example speech [FOLDER]

use std::f32::consts::TAU;
use std::path::{Path, PathBuf};

use batchwell::audio::{AudioFolder, Crop, Features, Transform};
use batchwell::{BoxError, Buckets, Loader, Rng};

fn main() -> Result<(), BoxError> {
    let made = tempfile::tempdir()?;
    let source = match std::env::args_os().nth(1) {
        Some(folder) => folder.into(),
        None => make_tones(made.path())?,
    };

    let transform = Transform::new()
        .max_seconds(4.0)
        .crop(Crop::Random)
        .gain(-6.0..=6.0)
        .noise(10.0..=30.0)
        .features(Features::Fbank)
        .spec_augment();
    let folder = AudioFolder::open(source)?;
    let loader = Loader::builder(folder.transform(transform))
        .batch_size(64)
        .buckets(Buckets::new().batch_seconds(20.0))
        .shuffle(true)
        .build()?;

    let mut clips = 0;
    for batch in loader.epoch(0) {
        let batch = batch?;
        let frames: i64 = batch.field("length")?.slice()?.iter().sum();
        let shape = batch.field("features")?.shape().to_vec();
        println!("clips × frames × mels {shape:?}: {:.1} seconds", frames as f32 / 100.0);
        clips += batch.len();
    }
    println!("{clips} clips of the classes {:?}", folder.classes());
    Ok(())
}

/// Writes 8 kHz WAV files of up to six seconds.
fn make_tones(root: &Path) -> Result<PathBuf, BoxError> {
    // One channel of 16 bits. The lengths are left open, as a program that writes into a pipe does.
    const HEADER: &[u8] = b"RIFF\xFF\xFF\xFF\xFFWAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1F\0\0\x80\x3E\0\0\x02\0\x10\0data\xFF\xFF\xFF\xFF";
    let mut rng = Rng::new(0);
    for (class, hertz) in [("high", 880.0), ("low", 220.0)] {
        std::fs::create_dir(root.join(class))?;
        for number in 0..20 {
            let sample = |n: u32| ((TAU * hertz * n as f32 / 8000.0).sin() * 9000.0) as i16;
            let tone = (0..rng.range(4_000..48_000)).flat_map(|n| sample(n).to_le_bytes());
            let file: Vec<u8> = HEADER.iter().copied().chain(tone).collect();
            std::fs::write(root.join(format!("{class}/{number}.wav")), file)?;
        }
    }
    Ok(root.into())
}
