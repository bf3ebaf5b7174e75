//! Bad files and bad settings get errors that name the cause.

use batchwell::ErrorKind;
use batchwell::audio::{Crop, Features, Transform};

use crate::sounds::*;
use crate::support::*;

#[track_caller]
fn assert_bad(file: &[u8], transform: Transform, cause: &str) {
    assert_error(load(file, transform), ErrorKind::Data, &["clip.wav", cause]);
}

#[test]
fn a_file_that_is_cut_off_anywhere_is_bad_whatever_the_crop() {
    let sound = noise(5 * FLAC_BLOCK);
    for file in [wav(RATE, &sound), flac(&sound)] {
        let whole_blocks = flac(&sound[..3 * FLAC_BLOCK]).len();
        for len in (12..file.len()).step_by(331).chain([whole_blocks, file.len() - 1]) {
            assert_bad(&file[..len], Transform::new(), "cut off");
            assert_bad(&file[..len], Transform::new().max_seconds(0.01), "cut off");
        }
    }
}

#[test]
fn each_bad_file_is_told_by_its_cause() {
    let sound = noise(5000);
    let mut flipped = flac(&sound);
    flipped[3000] ^= 1;
    let cases = [
        (Vec::new(), "the file is empty"),
        (b"<html>Not found</html>".to_vec(), "it is not WAV, FLAC, MP3, m4a or Ogg"),
        (b"NIST_1A\n   1024\n".to_vec(), "NIST SPHERE"),
        (b"\0\0\0\x20ftypM4A ".to_vec(), "cut off"),
        (wav(RATE, &[]), "it has no samples"),
        (wav(1, &sound), "sample rate of 1 Hz"),
        (wav_of(2, 8, 1, RATE, &[0; 100]), "coding 0x0002"),
        (wav_of(3, 32, 1, RATE, &f32::NAN.to_le_bytes()), "not a finite number"),
        (flipped, "damaged"),
        (wav(RATE, &sound).repeat(2), "several files were joined"),
        (flac_claiming(1 << 35, &sound), "its header claims 2147483 seconds"),
        (flac_claiming(2048, &sound), "goes on past the end"),
    ];
    for (file, cause) in cases {
        assert_bad(&file, Transform::new(), cause);
    }
    let banks = Transform::new().features(Features::Fbank);
    assert_bad(&wav(RATE, &noise(399)), banks, "shorter than one frame");
}

#[test]
fn no_changed_byte_causes_a_panic() {
    let (sound, mut rng) = (noise(3000), batchwell::Rng::new(1));
    for file in [wav(RATE, &sound), flac(&sound)] {
        for _ in 0..150 {
            let mut file = file.clone();
            file[rng.range(0..60_usize)] = rng.range(0..256_u32) as u8;
            if let Err(error) = load(&file, Transform::new().max_seconds(0.1).crop(Crop::Center)) {
                assert_eq!(error.kind(), ErrorKind::Data, "{error}");
            }
        }
    }
}

#[test]
fn bad_settings_are_refused_before_any_file_is_read() {
    let new = Transform::new;
    let cases = [
        (new().sample_rate(0), "sample rate of 0"),
        (new().max_seconds(f64::NAN), "NaN seconds"),
        (new().max_seconds(-1.0), "-1 seconds"),
        (new().max_seconds(1e12), "at most 1000000000 samples"),
        (new().features(Features::Fbank).max_seconds(0.01), "at least one sample or frame"),
        (new().features(Features::Fbank).mels(0), "0 mels"),
        (new().features(Features::Whisper).sample_rate(8000), "16000 Hz"),
        (new().features(Features::Whisper).max_seconds(31.0), "at most 30 seconds"),
        (new().spec_augment(), "SpecAugment needs features"),
        (new().gain(0.0..=f64::INFINITY), "the gain from 0 to inf"),
    ];
    for (transform, cause) in cases {
        assert_error(transform.fields(), ErrorKind::Config, &[cause]);
    }
}

#[test]
fn the_program_names_each_bad_file_and_can_leave_them_out() {
    let folder = Folder::new();
    let mut late_damage = flac(&noise(100_000));
    late_damage[150_000] ^= 1;
    folder.write("words/no/good.wav", wav(RATE, &[7]));
    folder.write("words/yes/short.wav", &wav(RATE, &noise(100))[..100]);
    folder.export("words").assert_fails(1, &["short.wav", "cut off"]);
    assert_eq!(folder.export("words --on-error skip").labels(), [0]);

    folder.write("words/yes/late.flac", late_damage);
    let (status, printed) = folder.run("check words --max-seconds 1");
    assert_eq!(status, Some(1));
    assert_mentions(printed, &["short.wav", "late.flac"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_long_recording_takes_the_memory_of_its_crop() {
    let folder = Folder::new();
    let header = wav(48_000, &[]);
    let path = folder.write("long/a.wav", [&header[..40], &[0xFF; 4]].concat());
    // Five hours of silence, which take no room on the disk.
    std::fs::File::options().write(true).open(path).unwrap().set_len(44 + 1_728_000_000).unwrap();
    let report = folder.json("run long --crop random --max-seconds 10 --threads 2");
    assert!(report["peak_rss_bytes"].as_u64().unwrap() < 100_000_000, "{report}");
    assert_eq!(report["epochs"][0]["samples"], 1);
}
