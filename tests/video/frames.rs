//! Each frame is the one that `ffmpeg` gives at that position, however it is reached.

use std::path::Path;

use batchwell::fields::{Start, Stride, Video};
use batchwell::image::Transform;
use batchwell::open::Options;
use batchwell::{DType, Rng};

use crate::support::*;

/// The size, and the pixels of each frame.
fn reference(path: &Path) -> ((usize, usize), Vec<Vec<u8>>) {
    let all = ffmpeg(
        "-i IN -an -fps_mode passthrough -pix_fmt rgb24 -c:v ppm -f image2pipe -",
        [path, path],
        Vec::new(),
    );
    let lines: Vec<_> = all
        .splitn(4, |&byte| byte == b'\n')
        .take(3)
        .map(|own| str::from_utf8(own).unwrap())
        .collect();
    let (width, height) = lines[1]
        .split_once(' ')
        .map(|(width, height)| (width.parse().unwrap(), height.parse().unwrap()))
        .unwrap();
    let header = lines.concat().len() + 3;
    (
        (width, height),
        all.chunks(header + 3 * width * height).map(|own| own[header..].to_vec()).collect(),
    )
}

/// It reads all frames at once, and then clips from so many places, which must have the very same bytes.
fn assert_like_ffmpeg(path: &Path, clips: usize) {
    let (name, (size, expected)) = (path.display(), reference(path));
    let load = |first: usize, frames: usize, stride: usize| {
        let clip = of_size(
            Video::default()
                .start(Start::Frame(first))
                .frames(frames)
                .stride(Stride::Frames(stride)),
            size,
        );
        let loader = builder(path, &Options::default().field("clip", clip))
            .unwrap()
            .batch_size(1)
            .prefetch(0)
            .build()
            .unwrap();
        loader
            .batch_of(&[0])
            .unwrap_or_else(|error| panic!("{name} from {first} by {stride}: {error}"))
    };
    let (count, len) = (expected.len(), expected[0].len());
    let whole = load(0, count + 1, 1);
    assert_eq!(marks(&whole).iter().position(|&own| own == 1), Some(count), "{name}");
    let frames: Vec<_> = whole.field("clip").unwrap().bytes().chunks(len).collect();
    for (number, (own, expected)) in frames.iter().zip(&expected).enumerate() {
        let difference = mean_difference(own, expected);
        assert!(difference < 3.0, "{name}, frame {number}: {difference}");
    }
    let (mut firsts, mut rng) = (Vec::from_iter(0..count), Rng::new(1));
    rng.shuffle(&mut firsts);
    for &first in firsts.iter().take(clips) {
        let (length, stride) = (rng.range(1..4usize), rng.range(1..12usize));
        for (step, own) in
            load(first, length, stride).field("clip").unwrap().bytes().chunks(len).enumerate()
        {
            assert!(
                own == frames[(first + step * stride).min(count - 1)],
                "{name} from {first} by {stride}, step {step}"
            );
        }
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn every_codec_and_container_gives_the_frames_of_ffmpeg() {
    let folder = Folder::new();
    for (name, encoding) in [
        ("plain.mp4", H264),
        ("plain.mov", H264),
        ("plain.mkv", H264),
        ("plain.avi", H264),
        ("live.mkv", "-c:v libx264 -g 20 -live 1"),
        ("piped.avi", "-c:v mpeg4 -seekable 0"),
        ("open.mp4", "-c:v libx264 -g 20 -x264-params open-gop=1:b-adapt=0:scenecut=0"),
        ("open.mkv", "-c:v libx264 -g 20 -x264-params open-gop=1:b-adapt=0:scenecut=0"),
        ("refreshed.mp4", "-c:v libx264 -g 10 -x264-params intra-refresh=1"),
        ("negative.mp4", "-c:v libx264 -g 20 -movflags negative_cts_offsets"),
        ("fragments.mp4", "-c:v libx264 -g 20 -movflags frag_keyframe+empty_moov"),
        ("dash.mp4", "-c:v libx264 -g 20 -movflags frag_keyframe+default_base_moof"),
        ("444.mp4", "-c:v libx264 -g 20 -pix_fmt yuv444p"),
        ("422.mkv", "-c:v libx264 -g 20 -pix_fmt yuv422p10le"),
        ("rgb.mkv", "-c:v libx264rgb -g 20 -pix_fmt rgb24"),
        ("full.mp4", "-c:v libx264 -g 20 -pix_fmt yuvj420p"),
        ("709.mp4", "-c:v libx264 -g 20 -colorspace bt709"),
        ("2020.webm", "-c:v libvpx-vp9 -g 20 -colorspace bt2020nc -color_range pc"),
        ("hevc.mp4", "-c:v libx265 -g 20 -x265-params log-level=0:b-adapt=0"),
        ("layers.mp4", "-c:v libx265 -g 20 -x265-params log-level=0:b-adapt=0:temporal-layers=1"),
        ("grey.mkv", "-c:v libx265 -g 20 -x265-params log-level=0 -pix_fmt gray -color_range pc"),
        ("vp8.webm", "-c:v libvpx -g 20"),
        ("vp9.mp4", "-c:v libvpx-vp9 -g 20"),
        ("av1.mp4", "-c:v libaom-av1 -g 20 -cpu-used 8"),
        ("av1.mkv", "-c:v libaom-av1 -g 20 -cpu-used 8"),
        ("mpeg4.mp4", "-c:v mpeg4 -g 12 -bf 2 -q:v 3"),
        ("mpeg4.avi", "-c:v mpeg4 -g 12 -bf 2 -q:v 3"),
        ("xvid.avi", "-c:v libxvid -g 12 -bf 2 -q:v 3"),
    ] {
        assert_like_ffmpeg(&folder.video(name, 0..50, encoding), 50);
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn copies_that_are_cut_or_turned_give_the_frames_of_ffmpeg() {
    let folder = Folder::new();
    let plain = folder.video("plain.mp4", 0..50, H264);
    let open = folder.video(
        "open.mkv",
        0..50,
        "-c:v libx264 -g 20 -x264-params open-gop=1:b-adapt=0:scenecut=0",
    );
    let cut = folder.copy(&plain, "cut.mp4", ["-ss 0.7", ""]);
    assert_eq!(shown(&cut, Video::default().frames(2).start(Start::Frame(0))), [7, 8]);
    for path in [
        cut,
        folder.copy(&plain, "late.mp4", ["", "-output_ts_offset 2"]),
        folder.copy(&open, "leading.mkv", ["", "-ss 1.5"]),
    ] {
        assert_like_ffmpeg(&path, 50);
    }
    let bytes = std::fs::read(&plain).unwrap();
    let matrix = bytes.windows(4).position(|own| own == b"tkhd").unwrap() + 44;
    for [a, b, c, d] in [[0, 1, -1, 0], [-1, 0, 0, -1], [0, -1, 1, 0], [-1, 0, 0, 1], [0, 1, 1, 0]]
    {
        let mut turned = bytes.clone();
        turned[matrix..matrix + 20].copy_from_slice(
            [a, b, 0, c, d].map(|own: i32| (own << 16).to_be_bytes()).as_flattened(),
        );
        assert_like_ffmpeg(&folder.write("turned.mp4", turned), 2);
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_decoder_that_is_used_again_remembers_nothing() {
    let folder = Folder::new();
    for first in [0, 100] {
        folder.video(
            &format!("{first}.mp4"),
            first..first + 30,
            "-c:v libaom-av1 -g 7 -cpu-used 8",
        );
    }
    let wanted = [29, 100, 28, 0, 129, 6, 7, 106, 29, 3];
    let rows = wanted.map(|own| format!("{}.mp4,{}\n", own / 100 * 100, (own % 100) as f64 / 10.0));
    let list = folder.write("list.csv", format!("video,timestamp\n{}", rows.concat()));
    let loader = builder(&list, &with(Video::default().time_key("timestamp")))
        .unwrap()
        .threads(1)
        .build()
        .unwrap();
    assert_eq!(numbers(&loader.epoch(0).next().unwrap().unwrap()), wanted);
}

#[test]
#[ignore = "needs FFmpeg and BATCHWELL_DATA"]
fn real_videos_give_the_frames_of_ffmpeg() {
    let paths = ["real", "codecs", "edge"]
        .iter()
        .flat_map(|folder| real_data("video").join(folder).read_dir().unwrap());
    let paths: Vec<_> = paths
        .map(|entry| entry.unwrap().path())
        .filter(|path| !path.to_string_lossy().contains("cut-off"))
        .collect();
    assert_eq!(paths.len(), 36);
    // Unoptimised, these would take minutes.
    let is_large = |path: &Path| {
        ["bottle", "bigbuck", "flower", "friday", "book", "bikes", "13013.", "av1_"]
            .iter()
            .any(|own| path.to_string_lossy().contains(own))
    };
    for path in paths.iter().filter(|path| !cfg!(debug_assertions) || !is_large(path)) {
        assert_like_ffmpeg(path, if cfg!(debug_assertions) { 6 } else { 200 });
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_crop_from_planes_is_close_to_one_from_colours() {
    let folder = Folder::new();
    let (video, picture) = (folder.root().join("a.mp4"), folder.root().join("a.png"));
    ffmpeg(
        "-f lavfi -i mandelbrot=s=322x242 -frames:v 1 -vf gblur=sigma=2 -pix_fmt yuv420p OUT",
        [&video, &video],
        Vec::new(),
    );
    ffmpeg("-i IN OUT", [&video, &picture], Vec::new());
    // The first is scaled as planes, and the second only after.
    for side in [31, 200] {
        let transform = Transform::new().random_resized_crop(side, side).horizontal_flip(0.5);
        let of_video = Options::default().field(
            "clip",
            Video::default().frames(1).transform(transform.clone()).dtype(DType::U8),
        );
        let of_picture = Options::default().field(
            "clip",
            batchwell::fields::Image::default().transform(transform).dtype(DType::U8),
        );
        let [one, other] = [(&video, of_video), (&picture, of_picture)]
            .map(|(path, options)| builder(path, &options).unwrap().batch_size(1).build().unwrap());
        for epoch in 0..12 {
            let [one, other] = [&one, &other].map(|own| {
                own.epoch(epoch).next().unwrap().unwrap().field("clip").unwrap().bytes().to_vec()
            });
            assert!(
                mean_difference(&one, &other) < 2.0,
                "{side} {epoch}: {}",
                mean_difference(&one, &other)
            );
        }
    }
}
