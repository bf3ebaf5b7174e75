//! Folders, manifests, shards and Parquet, through the program.

use serde_json::json;

use crate::files::program::Export;
use crate::sounds::*;
use crate::support::*;

impl Export {
    /// The samples of all clips, without their padding.
    #[track_caller]
    fn clips(&self) -> Vec<Vec<i16>> {
        let (samples, lengths) = (self.field::<f32>("audio"), self.field::<i64>("length"));
        let rows = samples.chunks(samples.len() / lengths.len()).zip(lengths);
        let whole = |sample: &f32| (sample * 32_768.0) as i16;
        rows.map(|(row, len)| row[..len as usize].iter().map(whole).collect()).collect()
    }
}

fn two_clips() -> Folder {
    let folder = folder();
    folder.write("clips/no/a.wav", wav(RATE, &[1, 2, 3]));
    folder.write("clips/yes/b.FLAC", flac(&[4; 20]));
    folder
}

#[track_caller]
fn assert_has_both(export: &Export) {
    assert_eq!(export.clips(), [vec![1, 2, 3], vec![4; 20]]);
}

#[test]
fn class_folders_give_clips_and_labels() {
    let folder = two_clips();
    folder.write("clips/yes/._b.FLAC", "left by macOS");
    let export = folder.export("clips");
    assert_has_both(&export);
    assert_eq!(export.labels(), [0, 1]);
}

#[test]
fn each_form_gives_the_same_clips_and_transcripts() {
    let folder = two_clips();
    let (a, b) = (wav(RATE, &[1, 2, 3]), flac(&[4; 20]));
    let nemo = json!([{"audio_filepath": "clips/no/a.wav", "text": "red green"},
                      {"audio_filepath": "clips/yes/b.FLAC", "text": "blue"}]);
    folder.write("nemo.jsonl", lines(nemo));
    folder
        .write("voice.tsv", "path\tsentence\nclips/no/a.wav\tred green\nclips/yes/b.FLAC\tblue\n");
    let excel = "\u{FEFF}file,text\r\nclips/no/a.wav,\"red green\"\r\nclips/yes/b.FLAC,blue\r\n";
    folder.write("excel.csv", excel);
    let members = [("a.wav", &a[..]), ("a.txt", b"red green"), ("b.flac", &b), ("b.txt", b"blue")];
    folder.write("shard.tar", shard(&members));
    let schema = "required group audio { required binary bytes; required binary path (UTF8); } \
                  required binary text (UTF8);";
    let leaves = [strings([&a, &b]), strings(["a.wav", "b.flac"]), strings(["red green", "blue"])];
    folder.write("hub.parquet", parquet(schema, leaves));

    folder.write("clips/no/1.trans.txt", "a red green\r\n");
    folder.write("clips/yes/2.trans.txt", "b blue\nc red\n");
    folder.export(&format!("clips {TEXT}")).assert_fails(1, &["2.trans.txt", "\"yes/c\""]);
    folder.write("clips/yes/2.trans.txt", "b blue\n");
    assert_has_both(&folder.export(&format!("nemo.jsonl {TEXT} --format audio")));
    assert_has_both(&folder.export(&format!("voice.tsv {TEXT}")));
    folder.export(&format!("nemo.jsonl {TEXT}")).noting(&["is not loaded"]);

    for source in ["clips", "nemo.jsonl", "voice.tsv", "excel.csv", "shard.tar", "hub.parquet"] {
        let export = folder.export(&format!("{source} {TEXT} --features none"));
        assert_has_both(&export);
        let (ids, mask) = (export.ids(), export.field::<i64>("attention_mask"));
        let second = ids.len() / 2;
        assert_eq!([ids[0], ids[1], ids[second]], [2, 3, 4], "{source}");
        assert_eq!(mask.iter().sum::<i64>(), 3);
        assert_has_both(&folder.export(source));
    }
}

#[test]
fn a_manifest_cuts_clips_from_a_recording() {
    let (folder, sound) = (folder(), noise(48_000));
    folder.write("talk.flac", flac(&sound));
    folder.write("cuts.csv", "path,offset,duration,label\ntalk.flac,1.5,0.25,7\ntalk.flac,2,,3\n");
    let export = folder.export("cuts.csv");
    assert!(export.clips() == [&sound[24_000..28_000], &sound[32_000..]]);
    assert_eq!(export.labels(), [7, 3]);

    let with_row = |row: &str| {
        folder.write("bad.csv", format!("path,offset,duration\ntalk.flac,0,1\ntalk.flac,{row}\n"));
        folder.export("bad.csv")
    };
    with_row("4,1").assert_fails(1, &["talk.flac", "from 4 seconds", "the file lasts"]);
    with_row("2,5").assert_fails(1, &["talk.flac", "the file lasts"]);
    with_row("-1,1").assert_fails(1, &["bad.csv", "not a number of seconds"]);
    with_row("0:01,1").assert_fails(1, &["bad.csv", "0:01", "not a number of seconds"]);

    folder.write("other.csv", "path,start\ntalk.flac,1\n");
    folder.export("other.csv").assert_fails(2, &["\"start\" but no end"]);
}

#[test]
fn a_start_and_an_end_choose_the_clip_in_every_form() {
    let (folder, sound) = (folder(), noise(48_000));
    folder.write("set/talk.flac", flac(&sound));
    let wanted = [&sound[16_000..24_000], &sound[32_000..40_000]];
    for table in [
        "file_name,start,end\ntalk.flac,1,1.5\ntalk.flac,2,2.5\n",
        "file_name,start_time,duration\ntalk.flac,1,0.5\ntalk.flac,2,0.5\n",
        "file_name,offset,duration\ntalk.flac,1,0.5\ntalk.flac,2,0.5\n",
        "file_name,Start Time,End Time\ntalk.flac,1,1.5\ntalk.flac,2,2.5\n",
        "file_name,tStart,tEnd\ntalk.flac,1,1.5\ntalk.flac,2,2.5\n",
        "file_name,onset,offset\ntalk.flac,1,1.5\ntalk.flac,2,2.5\n",
        "file_name,start_ms,end_ms\ntalk.flac,1000,1500\ntalk.flac,2000,2500\n",
        // As SpeechBrain counts them.
        "file_name,duration,start,stop\ntalk.flac,0.5,16000,24000\ntalk.flac,0.5,32000,40000\n",
    ] {
        folder.write("set/metadata.csv", table);
        for source in ["set", "set/metadata.csv"] {
            assert!(folder.export(source).clips() == wanted, "{source}: {table}");
        }
    }
    // This file is the clip already.
    folder.write("set/metadata.csv", "file_name,start,end\ntalk.flac,70,73\n");
    assert!(folder.export("set").clips() == [&sound[..]]);
    folder.write("set/metadata.csv", "file_name,start,stop\ntalk.flac,16000,24000\n");
    folder.export("set").assert_fails(1, &["the file lasts"]);
    folder.write("set/metadata.csv", "file_name,start_sample,end_sample\ntalk.flac,16000,24000\n");
    folder.export("set").assert_fails(2, &["\"start_sample\" seems to place each clip"]);
}

#[test]
fn a_long_clip_is_kept_whole_unless_asked() {
    let (folder, sound) = (folder(), noise(31 * 16_000));
    folder.write("set/a.wav", wav(RATE, &[1, 2, 3]));
    folder.write("set/b.wav", wav(RATE, &sound));
    // The store is shared by whole clips and cut ones.
    let export = |flags: &str| folder.export(&format!("set --cache 9MB --cache-dir store {flags}"));
    for _ in 0..2 {
        assert!(export("--max-seconds 30").clips()[1] == sound[..30 * 16_000]);
        assert!(export("").clips() == [&[1, 2, 3], &sound[..]]);
    }
    folder
        .export("set --features whisper")
        .assert_fails(1, &["b.wav", "31.00 seconds", "--max-seconds"]);
}

#[test]
fn a_clip_is_not_cut_from_under_its_transcript() {
    let folder = folder();
    folder.write("a.wav", wav(RATE, &noise(32_000)));
    folder.write("list.csv", "path,text\na.wav,red green blue\n");
    let export = |flags: &str| folder.export(&format!("list.csv {TEXT} --features none {flags}"));
    export("--max-seconds 1").assert_fails(1, &["a.wav", "its transcript cannot be cut with it"]);
    export("--max-length 2").assert_fails(1, &["a.wav"]);
    assert_eq!(export("--max-seconds 1 --crop start").field::<i64>("length"), [16_000]);
}

#[test]
fn the_program_batches_by_duration() {
    let folder = folder();
    for number in 0..12 {
        folder.write(&format!("clips/{number}.wav"), wav(RATE, &noise(8000 << (number % 2))));
    }
    let report = folder.json("run clips --max-seconds 1 --bucket --batch-seconds 3");
    // Six halves of a second make one batch, and six seconds make two.
    assert_eq!(report["epochs"][0]["batches"], 3, "{report}");
}

#[test]
fn preview_draws_a_higher_tone_higher_up() {
    let folder = folder();
    for flags in ["", "--features whisper", "--features fbank"] {
        let brightest_row = |hertz| {
            folder.write("tone/a.wav", wav(RATE, &tone(hertz, RATE, 32_000)));
            let (status, printed) = folder.run(&format!("preview tone --out sheet.png {flags}"));
            assert_eq!(status, Some(0), "{printed}");
            let sheet = folder.sheet("sheet.png");
            std::fs::remove_file(folder.root().join("sheet.png")).unwrap();
            let light = |y| sheet.get_pixel(40, y).0.map(u32::from).iter().sum::<u32>();
            (8..72).max_by_key(|&y| light(y)).unwrap()
        };
        assert!(brightest_row(4000.0) + 10 < brightest_row(1000.0), "{flags}");
    }
}

#[test]
fn speech_commands_has_the_splits_of_its_lists() {
    let folder = folder();
    for (name, level) in
        [("_background_noise_/hum", 9), ("no/a", 1), ("yes/a", 2), ("yes/b", 3), ("yes/c", 4)]
    {
        folder.write(&format!("set/{name}.wav"), wav(RATE, &[level]));
    }
    folder.write("set/validation_list.txt", "yes/b.wav\n");
    folder.write("set/testing_list.txt", "yes/c.wav\n");
    folder.export("set").assert_fails(2, &["_list.txt", "--split"]);
    for (split, clips, labels) in
        [("train", &[[1], [2]][..], &[0, 1][..]), ("val", &[[3]], &[1]), ("test", &[[4]], &[1])]
    {
        let export = folder.export(&format!("set --split {split}"));
        assert!(export.clips() == clips && export.labels() == labels, "{split}");
    }
}
