//! Videos in folders, lists, shards and tables, and through the program.

use std::process::Command;

use batchwell::ErrorKind;
use batchwell::fields::{Start, Stride, Video};
use batchwell::open::{Options, Spec, from_spec};

use crate::files::program::{PROGRAM, export, export_with};
use crate::support::*;

/// `set/a/0.mp4`, `set/b/1.webm` and `set/b/2.avi`, whose frames count from 0, 100 and 200.
pub fn three(folder: &Folder) -> Vec<(&'static str, Vec<u8>)> {
    let all = [
        ("a/0.mp4", H264),
        ("b/1.webm", "-c:v libvpx -g 10"),
        ("b/2.avi", "-c:v mpeg4 -bf 2 -q:v 3"),
    ];
    let make = |((name, encoding), first): (_, usize)| {
        (
            name,
            std::fs::read(folder.video(&format!("set/{name}"), first..first + 30, encoding))
                .unwrap(),
        )
    };
    all.into_iter().zip([0, 100, 200]).map(make).collect()
}

#[test]
#[ignore = "needs FFmpeg"]
fn every_container_gives_the_same_clips_by_fields_by_guessing_and_by_its_spec() {
    let folder = Folder::new();
    let videos = three(&folder);
    let mut shard = tar::Builder::new(Vec::new());
    for (name, bytes) in &videos {
        let mut header = tar::Header::new_ustar();
        header.set_size(bytes.len() as u64);
        shard.append_data(&mut header, format!("{}.mp4", &name[2..3]), &bytes[..]).unwrap();
    }
    let paths = || videos.iter().map(|(name, _)| format!("set/{name}"));
    for source in [
        folder.root().join("set"),
        folder.write("list.csv", format!("video\n{}\n", paths().collect::<Vec<_>>().join("\n"))),
        folder.write(
            "list.jsonl",
            paths().map(|path| format!("{{\"path\": \"{path}\"}}\n")).collect::<String>(),
        ),
        folder.write("shard.tar", shard.into_inner().unwrap()),
        folder.write(
            "table.parquet",
            parquet::file(
                "required binary film;",
                [parquet::strings(videos.iter().map(|own| own.1.clone()))],
            ),
        ),
    ] {
        let options = with(Video::default().frames(2).stride(Stride::Frames(9)));
        assert_eq!(
            numbers(&first_batch(&source, &options).unwrap()),
            [10, 19, 110, 119, 210, 219],
            "{source:?}"
        );
        let spec =
            Spec::from_json(&batchwell::open(&source, &options).unwrap().spec().to_json().unwrap())
                .unwrap();
        let again = batchwell::Loader::builder(from_spec(&spec, &Options::default()).unwrap())
            .batch_size(3)
            .build()
            .unwrap();
        assert_eq!(numbers(&again.epoch(0).next().unwrap().unwrap()), [10, 19, 110, 119, 210, 219]);

        let guessed = export(&source, &["--size", "8", "--dtype", "u8"]);
        assert_eq!(
            (guessed.field::<u8>("video").len(), guessed.field::<u8>("video_is_pad")),
            (3 * 16 * 3 * 64, vec![0; 48])
        );
    }
    assert_eq!(
        export(folder.root().join("set"), &["--size", "2", "--frames", "2", "--stride", "spread"])
            .field::<i64>("label"),
        [0, 1, 1]
    );
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_row_may_mean_a_part_of_its_video() {
    let folder = Folder::new();
    three(&folder);
    let spread = || Video::default().frames(2).stride(Stride::Spread);
    // The last was cut from a longer one already.
    let list = folder.write(
        "list.csv",
        "video,start,end\nset/a/0.mp4,0.5,1.5\nset/b/1.webm,2,3\nset/b/2.avi,417,420\n",
    );
    assert_eq!(shown(&list, spread()), [5, 14, 120, 129, 200, 229]);
    for rows in [
        "video,Begin,duration\nset/a/0.mp4,0.5,1\n",
        "video,startTime,endTime\nset/a/0.mp4,0.5,1.5\n",
        "video,clip_start,clip_end\nset/a/0.mp4,0.5,1.5\n",
    ] {
        assert_eq!(shown(&folder.write("list.csv", rows), spread()), [5, 14]);
    }
    // Neither of these pairs places a clip.
    let alike = "video,id,video_id,a.text,b.text\nset/a/0.mp4,1,2,x,y\n";
    assert_eq!(shown(&folder.write("list.csv", alike), spread()), [0, 29]);
    let some =
        "{\"video\": \"set/a/0.mp4\"}\n{\"video\": \"set/a/0.mp4\", \"start\": 2, \"end\": 2.5}\n";
    assert_eq!(shown(&folder.write("list.jsonl", some), spread()), [0, 29, 20, 24]);
    for rows in [
        "file_name,start,end\n0.mp4,0,0.1\n0.mp4,2,2.1\n",
        "file_name,start,end,label\n0.mp4,0,0.1,x\n0.mp4,2,2.1,y\n",
    ] {
        folder.write("set/a/metadata.csv", rows);
        let guessed = export(folder.root().join("set/a"), &["--frames", "2", "--size", "2"]);
        assert_eq!(guessed.field::<u8>("video_is_pad"), [0, 1, 0, 1]);
    }
    // The first count frames, and the second are of a video that was longer.
    for times in ["5,20", "1,6"] {
        let list = folder.write("list.csv", format!("video,start,end\nset/a/0.mp4,{times}\n"));
        assert_error(
            first_batch(&list, &with(spread())),
            ErrorKind::Data,
            &["0.mp4", "lasts 3.00 seconds"],
        );
    }
    let list = folder.write("list.csv", "video,action_start,action_end\nset/a/0.mp4,1,2\n");
    assert_error(first_batch(&list, &with(spread())), ErrorKind::Config, &["action_start"]);
    let list = folder.write("list.csv", "video,start_frame,end_frame\nset/a/0.mp4,5,6\n");
    assert_error(
        first_batch(&list, &with(spread())),
        ErrorKind::Config,
        &["start_frame", "seconds"],
    );
}

#[test]
#[ignore = "needs FFmpeg"]
fn rows_that_are_frames_have_their_neighbours() {
    let folder = Folder::new();
    three(&folder);
    let list = folder.write("list.csv", "video,timestamp,run\nset/a/0.mp4,0.1,x\nset/a/0.mp4,2.5,x\nset/b/1.webm,0.3,x\nset/b/1.webm,0.42,y\n");
    assert_eq!(shown(&list, Video::default().time_key("timestamp")), [1, 25, 103, 104]);
    let mut options = with(Video::default().offsets([-1, 1]));
    options.group = Some("run".into());
    let batch = first_batch(&list, &options).unwrap();
    assert_eq!(
        (numbers(&batch), marks(&batch)),
        (vec![1, 25, 1, 103, 25, 103, 104, 104], vec![1, 0, 0, 0, 0, 1, 1, 1])
    );
    let strict = with(Video::default().time_key("timestamp").tolerance(0.01));
    assert_error(first_batch(&list, &strict), ErrorKind::Data, &["1.webm", "0.4200", "tolerance"]);
}

#[test]
#[ignore = "needs FFmpeg"]
fn threads_and_a_resume_change_no_byte() {
    let folder = Folder::new();
    three(&folder);
    let clip = Video::default()
        .frames(3)
        .start(Start::Random)
        .transform(batchwell::image::Transform::train(8));
    let loader = |threads| {
        builder(&folder.root().join("set"), &Options::default().field("clip", clip.clone()))
            .unwrap()
            .threads(threads)
            .batch_size(1)
            .shuffle(true)
            .build()
            .unwrap()
    };
    let bytes = |batch: batchwell::Result<batchwell::Batch<_>>| {
        batch.unwrap().field("clip").unwrap().bytes().to_vec()
    };
    let expected: Vec<_> = loader(0).epoch(3).map(bytes).collect();
    assert!(loader(7).epoch(3).map(bytes).eq(expected.clone()));
    let mut pass = loader(2).epoch(3);
    pass.next();
    assert!(loader(1).resume(&pass.checkpoint()).unwrap().map(bytes).eq(expected[1..].to_vec()));
}

#[test]
#[ignore = "needs FFmpeg"]
fn preview_draws_every_frame() {
    let folder = Folder::new();
    three(&folder);
    let output = Command::new(PROGRAM)
        .current_dir(folder.root())
        .args("preview set --frames 4 --size 16 --out sheet.png".split(' '))
        .output()
        .unwrap();
    assert_mentions(String::from_utf8_lossy(&output.stdout), &["drew 12 pictures"]);
}

#[test]
fn without_ffmpeg_opening_says_where_it_looked_and_what_to_install() {
    let folder = Folder::new();
    let mut program = Command::new(PROGRAM);
    let export = export_with(
        program.env("BATCHWELL_FFMPEG", folder.root().join("nowhere")),
        folder.write("a.mp4", "?"),
        &["--on-error", "skip"],
    );
    export.assert_fails(2, &["nowhere (BATCHWELL_FFMPEG)", "pip install av", "apt install ffmpeg"]);
}
