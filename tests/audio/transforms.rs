//! Augmentation, features, the cache and batches by duration.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use batchwell::audio::{AudioFolder, Clips, Crop, Features, Transform};
use batchwell::{Buckets, DiskStore, Loader};

use crate::files::*;
use crate::sounds::*;

/// Clip `n` lasts `n + 1` tenths of a second, and is in a class of its own.
fn clips_of_many_lengths() -> Folder {
    let folder = Folder::new();
    for number in 0..20 {
        folder.write(&format!("{number:02}/a.flac"), flac(&noise(1600 * (number + 1))));
    }
    folder
}

fn epoch(clips: &Clips, field: &str, threads: usize, number: u64) -> Vec<f32> {
    let loader = Loader::builder(clips.clone()).batch_size(3).threads(threads).build().unwrap();
    let batches = loader.epoch(number).map(Result::unwrap);
    batches.flat_map(|batch| batch.field(field).unwrap().slice().unwrap().to_vec()).collect()
}

#[test]
fn gain_and_noise_are_as_strong_as_asked() {
    let sound = tone(440.0, RATE, 32_000);
    let (file, clean) = (wav(RATE, &sound), as_floats(&sound));
    let decibels = |own: f64| 10.0 * (own / power(clean.iter().copied())).log10();
    let louder = samples(&file, Transform::new().gain(6.0..=6.0));
    assert!((decibels(power(louder.into_iter())) - 6.0).abs() < 0.001);
    let noisy = samples(&file, Transform::new().noise(20.0..=20.0));
    let added = power(noisy.iter().zip(&clean).map(|(noisy, clean)| noisy - clean));
    assert!((decibels(added) + 20.0).abs() < 0.2);
}

#[test]
fn random_steps_follow_the_epoch_and_not_the_threads() {
    let folder = clips_of_many_lengths();
    let short = || Transform::new().max_seconds(0.5).features(Features::Fbank);
    let transforms = [
        short().crop(Crop::Random),
        short().gain(-6.0..=6.0),
        short().noise(5.0..=20.0),
        short().spec_augment(),
    ];
    for transform in transforms {
        let clips = AudioFolder::open(folder.root()).unwrap().transform(transform);
        assert!(epoch(&clips, "features", 1, 0) == epoch(&clips, "features", 3, 0));
        assert!(epoch(&clips, "features", 1, 0) != epoch(&clips, "features", 1, 1));
    }
}

#[test]
fn a_tone_is_loudest_in_its_own_mel() {
    let file = wav(RATE, &tone(1000.0, RATE, 16_000));
    let loudest = |mels: Vec<f32>| (0..80).max_by(|&a, &b| mels[a].total_cmp(&mels[b])).unwrap();

    // Slaney's scale has 1 kHz at 15, and 8 kHz at 45.25, which 81 steps divide.
    let (whisper, frames) = load(&file, Transform::new().features(Features::Whisper)).unwrap();
    assert_eq!((whisper.len(), frames), (80 * 3000, 100));
    assert_eq!(loudest(whisper[50..].iter().step_by(3000).copied().collect()), 26);
    // Whisper's padding lies eight decades below the peak, and a decade is a quarter.
    let peak = whisper.iter().copied().fold(f32::MIN, f32::max);
    assert!((peak - whisper[2999] - 2.0).abs() < 1e-5);

    // Kaldi's has 20 Hz at 31.7, 1 kHz at 1000, and 8 kHz at 2840.
    let (banks, frames) = load(&file, Transform::new().features(Features::Fbank)).unwrap();
    assert_eq!((banks.len(), frames), (98 * 80, 98));
    assert_eq!(loudest(banks[50 * 80..][..80].to_vec()), 27);
}

#[test]
fn masks_hide_whole_bands_and_stretches_of_the_clip_alone() {
    let file = wav(RATE, &noise(48_000));
    let whisper = || Transform::new().features(Features::Whisper);
    let plain = samples(&file, whisper());
    let changed = |transform| -> Vec<_> {
        let masked = samples(&file, transform);
        (0..plain.len()).filter(|&at| masked[at] != plain[at]).collect()
    };
    let bands = changed(whisper().frequency_masks(2, 10));
    assert!(bands.iter().all(|at| at % 3000 < 300));
    assert!(bands.len() % 300 == 0 && (1..=20).contains(&(bands.len() / 300)));
    let stretch = changed(whisper().time_masks(1, 1000));
    assert!(stretch.iter().all(|at| at % 3000 < 300));
    assert!(stretch.len() % 80 == 0 && (1..=60).contains(&(stretch.len() / 80)));
}

#[test]
fn a_cache_gives_the_same_batches_without_the_files() {
    let folder = clips_of_many_lengths();
    let transform = Transform::new().sample_rate(8000).noise(5.0..=20.0);
    let plain = AudioFolder::open(folder.root()).unwrap().transform(transform);
    let (cached, expected) = (plain.clone().cache(1 << 24), epoch(&plain, "audio", 2, 1));
    epoch(&cached, "audio", 2, 0);
    drop(folder);
    assert!(epoch(&cached, "audio", 2, 1) == expected);
}

#[test]
fn the_store_is_never_stale_and_does_not_freeze_a_random_crop() {
    let (folder, home) = (clips_of_many_lengths(), Folder::new());
    let store = DiskStore::open(home.root(), 1 << 28).unwrap();
    let assert_same = |transform: Transform| {
        let plain = AudioFolder::open(folder.root()).unwrap().transform(transform);
        let stored = plain.clone().cache_in(&store, 1 << 28);
        for number in 0..2 {
            assert!(epoch(&stored, "audio", 2, number) == epoch(&plain, "audio", 2, number));
        }
    };
    assert_same(Transform::new());
    assert_same(Transform::new().sample_rate(8000));
    assert_same(Transform::new().max_seconds(0.5).crop(Crop::Center));
    assert_same(Transform::new().max_seconds(0.5).crop(Crop::Random));
    folder.write("00/a.flac", flac(&noise(777)));
    assert_same(Transform::new());
}

#[test]
fn batches_keep_to_their_seconds_and_each_clip_is_decoded_once() {
    let (folder, decoded) = (clips_of_many_lengths(), Arc::new(AtomicUsize::new(0)));
    let counter = decoded.clone();
    let transform = Transform::new().then(move |_, _| {
        counter.fetch_add(1, Ordering::Relaxed);
        Ok(())
    });
    let clips = AudioFolder::open(folder.root()).unwrap().transform(transform.max_seconds(2.0));
    let builder = Loader::builder(clips).batch_size(16).shuffle(true);
    let loader = builder.buckets(Buckets::new().window(20).batch_seconds(4.0)).build().unwrap();
    let (mut labels, mut most_rows) = (Vec::<i64>::new(), 0);
    for batch in loader.epoch(0).map(Result::unwrap) {
        assert!(batch.field("audio").unwrap().slice::<f32>().unwrap().len() <= 64_000);
        labels.extend(batch.field("label").unwrap().slice::<i64>().unwrap());
        most_rows = most_rows.max(batch.len());
    }
    assert_eq!(sorted(labels), up_to(20));
    assert!(most_rows > 2);
    assert_eq!(decoded.load(Ordering::Relaxed), 20);
}
