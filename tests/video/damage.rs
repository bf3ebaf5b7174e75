//! A cut-off or damaged file is a bad sample.

use batchwell::fields::{Start, Video};
use batchwell::image::Transform;
use batchwell::open::Options;
use batchwell::{ErrorKind, Rng};

use crate::files::program::export;
use crate::support::*;

const FORMS: [(&str, &str); 6] = [
    ("a.mp4", "-c:v libx264 -g 10 -movflags faststart"),
    ("b.mp4", "-c:v mpeg4 -bf 2"),
    ("c.mp4", "-c:v libx265 -g 10 -x265-params log-level=0 -movflags frag_keyframe+empty_moov"),
    ("d.mkv", H264),
    ("e.webm", "-c:v libvpx-vp9 -g 10"),
    ("f.avi", "-c:v mpeg4 -bf 2"),
];

#[test]
#[ignore = "needs FFmpeg"]
fn a_file_that_is_cut_off_is_bad_wherever_the_clip_lies() {
    let folder = Folder::new();
    for (name, encoding) in FORMS {
        let bytes = std::fs::read(folder.video(name, 0..30, encoding)).unwrap();
        let path = folder.write(name, &bytes[..bytes.len() * 4 / 5]);
        assert_error(
            first_batch(&path, &with(Video::default().frames(1).start(Start::Frame(0)))),
            ErrorKind::Data,
            &[name, "cut off"],
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn each_bad_file_is_told_by_its_cause() {
    let folder = Folder::new();
    let (sound, bare) = (folder.root().join("sound.mp4"), folder.video("bare.h264", 0..30, H264));
    ffmpeg("-f lavfi -i sine=d=0.1 OUT", [&sound, &sound], Vec::new());
    for (path, cause) in [
        (folder.write("empty.mp4", ""), "the file is empty"),
        (folder.write("page.mp4", "<html>Not found</html>"), "not an MP4"),
        (folder.write("list.mp4", "#EXTM3U\n#EXTINF:1,\nbare.h264\n"), "not an MP4"),
        (sound, "no video"),
        (folder.video("jpeg.avi", 0..2, "-c:v mjpeg -pix_fmt yuvj420p"), "\"mjpeg\""),
        (folder.video("prores.mov", 0..2, "-c:v prores -pix_fmt yuv422p10le"), "\"apcn\""),
        (folder.copy(&bare, "copied.mp4", ["-r 10", ""]), "not in the order"),
    ] {
        assert_error(
            first_batch(&path, &with(Video::default())),
            ErrorKind::Data,
            &[path.file_name().unwrap().to_str().unwrap(), cause],
        );
    }
    let small = Options::default()
        .field("clip", Video::default().transform(Transform::eval(8).max_pixels(1000)));
    for name in ["large.mp4", "large.mkv"] {
        assert_error(
            first_batch(&folder.video(name, 0..2, H264), &small),
            ErrorKind::Data,
            &["64×32", "limit"],
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_damaged_frame_spoils_only_the_clips_that_need_it_with_a_cache_or_without() {
    let folder = Folder::new();
    let mut bytes = std::fs::read(folder.video(
        "a.mp4",
        0..100,
        "-c:v libx264 -g 20 -sc_threshold 0 -qp 5 -movflags faststart",
    ))
    .unwrap();
    let middle = bytes.len() * 11 / 20;
    bytes[middle..middle + 400].fill(0xFF);
    let path = folder.write("a.mp4", bytes);
    let outcomes = |cache| {
        let outcome = |first| {
            let mut options = with(Video::default().frames(20).start(Start::Frame(first)));
            options.cache = cache;
            first_batch(&path, &options)
                .map(|own| numbers(&own) == Vec::from_iter(first..first + 20))
                .map_err(|error| error.to_string().contains("damaged"))
        };
        [0, 20, 40, 60, 80].map(outcome)
    };
    assert_eq!(outcomes(None), [Ok(true), Ok(true), Err(true), Ok(true), Ok(true)]);
    assert_eq!(outcomes(Some(1 << 30)), outcomes(None));
    assert_eq!(export(&path, &["--start", "0"]).status, Some(0));
    let checked = std::process::Command::new(crate::files::program::PROGRAM)
        .arg("check")
        .arg(&path)
        .args(["--start", "0"])
        .output()
        .unwrap();
    assert_eq!(checked.status.code(), Some(1));
}

#[test]
#[ignore = "needs FFmpeg"]
fn no_changed_byte_gives_a_panic_or_a_hang() {
    let (folder, mut rng) = (Folder::new(), Rng::new(3));
    let rounds = std::env::var("BATCHWELL_FUZZ_ROUNDS").map_or(300, |own| own.parse().unwrap());
    let options = Options::default().field(
        "clip",
        Video::default().frames(3).start(Start::Random).transform(Transform::train(4)),
    );
    for (name, encoding) in FORMS {
        let path = folder.video(name, 0..24, encoding);
        let (sound, mut failures) = (std::fs::read(&path).unwrap(), 0);
        for round in 0..rounds {
            let mut bytes = sound.clone();
            for _ in 0..rng.range(1..5) {
                let (at, words) = (
                    rng.range(0..bytes.len() - 4),
                    [[0; 4], [0xFF; 4], [0x7F, 0xFF, 0xFF, 0xFF], [0, 0, 0, 1]],
                );
                match words.get(rng.range(0..8usize)) {
                    Some(word) => bytes[at..at + 4].copy_from_slice(word),
                    None => bytes[at] ^= 1 << rng.range(0..8u32),
                }
            }
            std::fs::write(&path, bytes).unwrap();
            let loader = builder(&path, &options)
                .and_then(|own| own.threads(0).batch_size(1).memory_limit(1 << 30).build());
            if let Err(error) = loader.and_then(|own| own.epoch(round).next().unwrap().map(drop)) {
                assert_ne!(error.kind(), ErrorKind::Panic, "{name}, round {round}: {error}");
                failures += 1;
            }
        }
        assert!((1..rounds).contains(&failures), "{name}: {failures}");
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_stretch_of_zeros_does_not_drop_frames_in_silence() {
    let folder = Folder::new();
    for (name, encoding) in &FORMS[3..] {
        let mut bytes = std::fs::read(folder.video(name, 0..200, encoding)).unwrap();
        let len = bytes.len();
        bytes[len / 2..len * 3 / 4].fill(0);
        let first = with(Video::default().frames(1).start(Start::Frame(0)));
        assert_error(
            first_batch(&folder.write(name, bytes), &first),
            ErrorKind::Data,
            &[name, "damaged at byte"],
        );
    }
}
