//! Which frames make a clip.

use std::collections::BTreeSet;

use batchwell::fields::{Start, Stride, Video};
use batchwell::image::Transform;
use batchwell::open::Options;
use batchwell::{DType, ErrorKind};

use crate::support::*;

fn clip(frames: usize) -> Video {
    Video::default().frames(frames)
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_clip_has_the_frames_that_were_asked_for() {
    let folder = Folder::new();
    let path = &folder.video("a.mp4", 0..50, H264);
    assert_eq!(shown(path, clip(4)), [23, 24, 25, 26]);
    assert_eq!(shown(path, clip(3).stride(Stride::Frames(7)).start(Start::Frame(5))), [5, 12, 19]);
    assert_eq!(shown(path, clip(4).stride(Stride::Spread)), [0, 16, 33, 49]);
    assert_eq!(shown(path, clip(4).fps(4.0).start(Start::Frame(0))), [0, 2, 5, 7]);
    assert_eq!(shown(path, clip(4).fps(20.0).start(Start::Frame(48))), [48, 48, 49, 49]);

    let short = first_batch(path, &with(clip(4).stride(Stride::Frames(20)))).unwrap();
    assert_eq!((numbers(&short), marks(&short)), (vec![0, 20, 40, 49], vec![0, 0, 0, 1]));
    assert_eq!(first_batch(path, &with(clip(4).mask(false))).unwrap().fields().count(), 1);
    assert_error(
        first_batch(path, &with(clip(1).start(Start::Frame(50)))),
        ErrorKind::Data,
        &["a.mp4", "50 frames"],
    );
    for (bad, cause) in [
        (clip(0), "1 to 65536"),
        (clip(1).stride(Stride::Frames(0)), "at least 1"),
        (clip(1).fps(2.0).stride(Stride::Spread), "not both"),
        (clip(1).offsets([0]), "offsets"),
    ] {
        assert_error(first_batch(path, &with(bad)), ErrorKind::Config, &[cause]);
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_rate_goes_by_the_frames_own_times() {
    let folder = Folder::new();
    let path = folder.video(
        "a.mkv",
        0..30,
        "-c:v libx264 -vf select=lt(n\\,10)+not(mod(n\\,5)) -fps_mode passthrough",
    );
    assert_eq!(shown(&path, clip(7).fps(5.0).start(Start::Frame(6))), [6, 8, 10, 10, 10, 15, 15]);
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_random_start_reaches_every_place_that_fits() {
    let folder = Folder::new();
    let path = folder.video("a.mp4", 0..10, H264);
    let loader = builder(&path, &with(clip(3).stride(Stride::Frames(3)).start(Start::Random)))
        .unwrap()
        .build()
        .unwrap();
    let seen: BTreeSet<_> =
        (0..40).map(|epoch| numbers(&loader.epoch(epoch).next().unwrap().unwrap())).collect();
    assert_eq!(seen, (0..4).map(|first| vec![first, first + 3, first + 6]).collect());
}

#[test]
#[ignore = "needs FFmpeg"]
fn all_frames_of_a_clip_get_one_draw_of_the_transform() {
    let folder = Folder::new();
    let path = folder.video("a.mp4", 5..6, "-c:v libx264 -qp 0 -vf loop=7:1");
    let transform = Transform::train(8).color_jitter(0.5, 0.5, 0.5, 0.1);
    let loader = builder(
        &path,
        &Options::default().field("clip", clip(8).transform(transform).dtype(DType::U8)),
    )
    .unwrap()
    .build()
    .unwrap();
    let frames_in = |epoch| {
        loader
            .epoch(epoch)
            .next()
            .unwrap()
            .unwrap()
            .field("clip")
            .unwrap()
            .bytes()
            .chunks(192)
            .map(<[u8]>::to_vec)
            .collect::<BTreeSet<_>>()
    };
    assert!(frames_in(0).len() == 1 && frames_in(1).len() == 1 && frames_in(0) != frames_in(1));
}
