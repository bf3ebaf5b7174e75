//! Real recordings, against the libraries that users would otherwise call.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use batchwell::ErrorKind;
use batchwell::audio::{Crop, Features, Transform};
use serde_json::Value;

use crate::files::*;
use crate::sounds::*;

const SPEECH_AT_16_KHZ: [&str; 2] = ["2412-153948-0000.flac", "libri-1088-134315-0000.wav"];

fn speech(name: &str) -> PathBuf {
    real_data("audio/speech").join(name)
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    sorted(
        entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect(),
    )
}

fn ask(task: &str, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Vec<Value> {
    let arguments = arguments.into_iter().map(|argument| argument.as_ref().to_owned());
    reference("sounds.py", std::iter::once(task.into()).chain(arguments))
}

fn floats(values: &Value) -> Vec<f32> {
    values.as_array().unwrap().iter().map(|value| value.as_f64().unwrap() as f32).collect()
}

/// Each file's samples by libsndfile, and the transform that leaves its rate alone.
fn by_libsndfile(paths: &[PathBuf]) -> Vec<(Vec<f32>, Transform)> {
    let own_rate =
        |sound: &Value| Transform::new().sample_rate(sound["rate"].as_u64().unwrap() as u32);
    let sounds = ask("samples", paths);
    assert_eq!(sounds.len(), paths.len());
    sounds
        .iter()
        .map(|sound| (floats(&sound["samples"]), own_rate(sound).max_seconds(600.0)))
        .collect()
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    extensions.iter().any(|own| path.extension() == Some(own.as_ref()))
}

/// The real files, and one of them in each form that libsndfile writes.
fn all_files(written: &Folder, extensions: &[&str]) -> Vec<PathBuf> {
    ask("write", [speech(SPEECH_AT_16_KHZ[0]), written.root().into()]);
    let paths = files_in(&real_data("audio")).into_iter().chain(files_in(written.root()));
    paths.filter(|path| has_extension(path, extensions)).collect()
}

const LOSSY: &[&str] =
    if cfg!(feature = "opus") { &["mp3", "ogg", "opus"] } else { &["mp3", "ogg"] };

#[test]
#[ignore = "needs real data and Python"]
fn wav_and_flac_equal_libsndfile_exactly() {
    let written = Folder::new();
    let paths = all_files(&written, &["wav", "flac"]);
    assert!(paths.len() > 610);
    for (path, (theirs, transform)) in paths.iter().zip(by_libsndfile(&paths)) {
        assert!(load_file(path, transform).unwrap().0 == theirs, "{path:?}");
    }
}

#[test]
#[ignore = "needs real data and Python"]
fn lossy_files_agree_with_libsndfile_whole_and_cropped_and_are_bad_when_cut_off() {
    let written = Folder::new();
    let paths = all_files(&written, LOSSY);
    assert!(paths.len() >= 6);
    for (path, (theirs, transform)) in paths.iter().zip(by_libsndfile(&paths)) {
        let file = std::fs::read(path).unwrap();
        let ours = samples(&file, transform.clone());
        let difference = largest_difference(&ours, &theirs);
        let middle = samples(&file, transform.clone().max_seconds(0.25).crop(Crop::Center));
        let part = &ours[(ours.len() - middle.len()) / 2..][..middle.len()];
        let after_seek = largest_difference(&middle, part);
        println!("{path:?}: {difference:e}, and {after_seek:e} after a seek");
        // For this file libsndfile has libopus decode at 8 kHz, with another filter than ours.
        assert!(difference < 1e-4 || path.ends_with("formats/stereo.opus"), "{path:?}");
        assert!(after_seek <= if has_extension(path, &["opus"]) { 1e-3 } else { 0.0 }, "{path:?}");
        if has_extension(path, &["mp3"]) && !file[file.len() - 128..].starts_with(b"TAG") {
            let footer = [&b"APETAGEX\xD0\x07\0\0\x28\0\0\0"[..], &[0; 16]].concat();
            let tagged = [&file[..], b"any item", &footer].concat();
            assert!(samples(&tagged, transform.clone()) == ours, "{path:?}");
        }
        let cut = load(&file[..file.len() * 2 / 3], transform.max_seconds(0.1));
        assert_error(cut, ErrorKind::Data, &["cut off"]);
    }
}

#[cfg(not(feature = "opus"))]
#[test]
#[ignore = "needs real data"]
fn opus_asks_for_its_feature() {
    let error = load_file(&real_data("audio/formats/stereo.opus"), Transform::new()).unwrap_err();
    assert_mentions(error, &["`opus` feature"]);
}

#[test]
#[ignore = "needs real data and Python"]
fn features_agree_with_transformers_and_kaldi() {
    let paths = SPEECH_AT_16_KHZ.map(speech);
    let cases = [
        ("whisper", Features::Whisper, 80, 0.001),
        ("whisper", Features::Whisper, 128, 0.001),
        ("fbank", Features::Fbank, 80, 0.01),
        ("fbank", Features::Fbank, 23, 0.01),
    ];
    for (task, features, mels, most) in cases {
        let answers = ask(task, [mels.to_string().into()].iter().chain(&paths));
        assert_eq!(answers.len(), paths.len());
        for (path, theirs) in paths.iter().zip(answers) {
            let (ours, length) =
                load_file(path, Transform::new().features(features).mels(mels)).unwrap();
            let difference = largest_difference(&ours, &floats(&theirs["features"]));
            println!("{task}, {mels} mels, {path:?}: {difference:e}");
            assert!(difference < most);
            assert_eq!(length, theirs["frames"]);
        }
    }
}

#[test]
#[ignore = "needs real data and Python"]
fn resampled_speech_agrees_with_soxr() {
    let folder = Folder::new();
    let cases = [
        ("jfk.flac", 16_000),
        ("LJ002-0020.wav", 16_000),
        ("LJ002-0020.wav", 48_000),
        ("common_voice_en_651325.mp3", 16_000),
        (SPEECH_AT_16_KHZ[0], 8_000),
        (SPEECH_AT_16_KHZ[1], 44_100),
    ];
    for (name, rate) in cases {
        let (ours, _) = load_file(&speech(name), Transform::new().sample_rate(rate)).unwrap();
        let ours = folder.write("ours", bytemuck::cast_slice(&ours));
        let answer = &ask("soxr", [speech(name), rate.to_string().into(), ours])[0];
        println!("{name} at {rate}: {answer}");
        assert!(answer["decibels"].as_f64().unwrap() < -40.0);
        assert_eq!(answer["shift"], 0);
    }
}

#[test]
#[ignore = "needs real data and Python, and downloads openai/whisper-tiny"]
fn whisper_hears_the_same_words_in_our_features() {
    let (folder, path) = (Folder::new(), speech("jfk.flac"));
    let (ours, _) = load_file(&path, Transform::new().features(Features::Whisper)).unwrap();
    let transcripts = ask("transcribe", [path, folder.write("ours", bytemuck::cast_slice(&ours))]);
    assert_mentions(&transcripts[0], &["ask not what your country can do for you"]);
    assert_eq!(transcripts[0], transcripts[1]);
}
