//! Speech. In the one recording, each sample is its own number, so a clip tells where it was cut.

use serde_json::json;

use crate::files::program::Export;
use crate::sounds::{wav, wav_of};
use crate::support::*;

fn with_talk(path: &str) -> Folder {
    let folder = folder();
    folder.write(path, wav(16_000, &(0..16_000).collect::<Vec<_>>()));
    folder
}

/// Each clip's first sample, and its length.
fn clips(export: &Export) -> Vec<(i64, i64)> {
    let (sound, lengths) = (export.field::<f32>("audio"), export.field::<i64>("length"));
    sound
        .chunks(sound.len() / lengths.len())
        .map(|own| (32_768.0 * own[0]) as i64)
        .zip(lengths)
        .collect()
}

fn kaldi() -> Folder {
    let folder = with_talk("recipe/downloads/talk.wav");
    for split in ["train", "dev", "train/split2/1"] {
        let write =
            |name: &str, text: &str| folder.write(&format!("recipe/data/{split}/{name}"), text);
        write("wav.scp", "talk downloads/talk.wav\n");
        write(
            "segments",
            if split == "dev" { "c talk 0 0.125\n" } else { "b talk 0.25 0.5\na\ttalk 0.75 -1\n" },
        );
        write("text", "a red\nb green  blue\nc red\n");
        write("utt2spk", "a zoe\nb ann\nc zoe\n");
    }
    folder
}

#[test]
fn kaldis_segments_have_their_texts_and_speakers() {
    let folder = kaldi();
    for source in ["recipe --split train", "recipe/data/train", "recipe/data/train/wav.scp"] {
        let export = folder.export_twice(&format!("{source} {TEXT} --label speaker"));
        assert_eq!(clips(&export), [(4000, 4000), (12_000, 4000)]);
        assert_eq!((export.ids(), export.labels()), (vec![3, 4, 2, 0], vec![0, 1]));
    }
    assert_eq!(folder.export("recipe/data --split validation --label speaker").labels(), [1]);
    assert_eq!(clips(&folder.export("recipe/data/train --where speaker=zoe")), [(12_000, 4000)]);
    folder.export("recipe").assert_fails(2, &["several splits"]);
}

#[test]
fn recordings_without_details_do_not_show_that_segments_are_missing() {
    let folder = with_talk("talk.wav");
    let recordings: String = (0..300).map(|id| format!("r{id} talk.wav\n")).collect();
    folder.write("data/wav.scp", recordings);
    folder.write("data/utt2spk", "r299 zoe\n");
    assert_eq!(clips(&folder.export("data")).len(), 300);
}

#[test]
fn a_command_is_never_run_and_a_missing_file_is_named() {
    let folder = kaldi();
    let fails = |phrases: &[&str]| {
        folder.export(&format!("recipe/data/dev {TEXT}")).assert_fails(1, phrases)
    };
    folder.write("recipe/data/dev/wav.scp", "talk touch ran |\n");
    fails(&["wav.scp", "is a command, and none is ever run"]);
    assert!(!folder.root().join("ran").exists());
    folder.write("recipe/data/dev/wav.scp", "other downloads/talk.wav\n");
    fails(&["segments: line 1", "no recording \"talk\""]);
    folder.remove("recipe/data/dev/segments");
    fails(&["dev/segments", "missing"]);
    folder.remove("recipe/data/dev/wav.scp");
    fails(&["dev/wav.scp", "missing"]);
}

fn cut(start: f64, channel: u8, supervisions: serde_json::Value) -> serde_json::Value {
    let recording = json!({"id": "talk", "sources": [{"type": "file", "channels": [0, 1], "source": "talk.wav"}], "sampling_rate": 16_000});
    json!({"id": "a", "start": start, "duration": 0.25, "channel": channel, "supervisions": supervisions, "recording": recording, "type": "MonoCut"})
}

#[test]
fn lhotses_cuts_have_their_channel_and_the_texts_of_their_supervisions() {
    let folder = folder();
    let frames: Vec<_> =
        (0..16_000i16).flat_map(|own| [own, -own]).flat_map(i16::to_le_bytes).collect();
    folder.write("set/talk.wav", wav_of(1, 16, 2, 16_000, &frames));
    let said = |start: f64, text: &str| json!({"start": start, "duration": 0.1, "text": text, "speaker": "ann"});
    let cuts = json!([
        cut(0.25, 0, json!([said(0.1, "blue"), said(0.0, "red")])),
        cut(0.5, 1, json!([said(0.0, "green")]))
    ]);
    folder.write("set/manifests/cuts_train.jsonl.gz", gzip(lines(cuts)));
    folder.write(
        "set/manifests/cuts_dev.jsonl.gz",
        gzip(lines(json!([cut(0.0, 0, json!([said(0.2, "red")]))]))),
    );
    folder.write(
        "set/manifests/recordings_train.jsonl",
        lines(json!([cut(0.0, 0, json!([]))["recording"]])),
    );
    for source in
        ["set --split train", "set/manifests --split train", "set/manifests/cuts_train.jsonl.gz"]
    {
        let export = folder.export_twice(&format!("{source} {TEXT}"));
        assert_eq!(
            (clips(&export), export.ids()),
            (vec![(4000, 4000), (-8000, 4000)], vec![2, 4, 3, 0])
        );
    }
    assert_eq!(clips(&folder.export("set --split dev")), [(0, 4000)]);
    folder
        .export(&format!("set --split dev {TEXT}"))
        .assert_fails(1, &["line 1", "only a part of a supervision"]);

    let plain = cut(0.0, 0, json!([])).to_string();
    for (from, to, cause) in [
        ("MonoCut", "MixedCut", "MixedCut"),
        ("\"file\"", "\"command\"", "none is ever run"),
        ("\"sources\"", r#""transforms":[{"name":"Speed"}],"sources""#, "Speed"),
    ] {
        folder.write("odd.jsonl", plain.replace(from, to));
        folder.export("odd.jsonl").assert_fails(1, &["odd.jsonl: line 1", cause]);
    }
}

#[test]
fn the_manifests_of_nemo_and_speechbrain_are_found_beside_their_sound() {
    let stretch = json!({"file": "{data_root}/train/talk.wav", "start": 4000, "stop": 12_000});
    let manifests = [
        ("train_manifest.json", lines(json!([{"audio_filepath": "train/talk.wav", "offset": 0.25, "duration": 0.5, "text": "red"}]))),
        ("save/train.json", format!("{:#}", json!({"a": {"wav": stretch, "length": 0.5, "words": "red", "spk_id": 7}}))),
        ("save/train.csv", "ID,duration,wav,start,stop,spk_id,wrd\na,0.5,$data_root/train/talk.wav,4000,12000,7,red\n".to_owned()),
    ];
    for (name, text) in manifests {
        let folder = with_talk("set/train/talk.wav");
        folder.write(&format!("set/{name}"), text);
        let export = folder.export_twice(&format!("set --split train {TEXT}"));
        assert_eq!((clips(&export), export.ids()), (vec![(4000, 8000)], vec![2]), "{name}");
        assert_eq!(clips(&folder.export(&format!("set/{name}"))), [(4000, 8000)], "{name}");
    }
}

#[test]
fn common_voice_has_its_clips_and_its_bare_quotation_marks() {
    let folder = with_talk("cv/en/clips/a.wav");
    let table = |sentence: &str| {
        format!(
            "client_id\tpath\tsentence\tup_votes\n1f\ta.wav\t{sentence}\t2\n1f\ta.wav\tblue\"\t2\n"
        )
    };
    for (name, sentence) in
        [("train", "\"red"), ("dev", "green green"), ("validated", "blue"), ("invalidated", "blue")]
    {
        folder.write(&format!("cv/en/{name}.tsv"), table(sentence));
    }
    folder.write("cv/en/clip_durations.tsv", "clip\tduration[ms]\na.wav\t1000\n");
    assert_eq!(folder.export_twice(&format!("cv --split train {TEXT}")).ids(), [1, 2, 4, 1]);
    assert_eq!(folder.export(&format!("cv/en --split validation {TEXT}")).ids(), [3, 3, 4, 1]);
    assert_eq!(clips(&folder.export("cv/en/dev.tsv")), [(0, 16_000); 2]);
    folder.remove("cv/en/clips");
    folder.export("cv --split train").assert_fails(1, &["en/clips", "missing"]);
}

#[test]
fn speech_commands_needs_both_its_lists() {
    let folder = folder();
    for name in ["no/a", "yes/a", "yes/b", "yes/c", "_background_noise_/a"] {
        folder.write(&format!("set/v0.02/{name}.wav"), wav(16_000, &[0; 9]));
    }
    folder.write("set/v0.02/validation_list.txt", "yes/b.wav\n");
    folder.write("set/v0.02/testing_list.txt", "yes/c.wav\n");
    assert_eq!(folder.export_twice("set --split train").labels(), [0, 1]);
    assert_eq!(folder.export_twice("set --split test").labels(), [1]);
    folder.remove("set/v0.02/testing_list.txt");
    folder.export("set --split train").assert_fails(1, &["testing_list.txt", "missing"]);
}

#[test]
fn a_wav_file_from_a_pipe_is_read_to_its_end() {
    for (riff, data) in [
        (u32::MAX, 0u32),
        (0x8000_0024, 0x8000_0000),
        (0x7FFF_0024, 0x7FFF_0000),
        (0x7FFF_F020, 0x7FFF_EFFC),
    ] {
        let (folder, mut bytes) = (folder(), wav(16_000, &[7; 100]));
        let at = bytes.windows(4).position(|own| own == b"data").unwrap() + 4;
        bytes[4..8].copy_from_slice(&riff.to_le_bytes());
        bytes[at..at + 4].copy_from_slice(&data.to_le_bytes());
        folder.write("a.wav", bytes);
        assert_eq!(clips(&folder.export("a.wav")), [(7, 100)]);
    }
}

#[test]
fn speechbrains_list_of_speakers_counts_samples_and_may_be_from_another_machine() {
    let folder = with_talk("set/wav/ann/talk.wav");
    folder.write(
        "set/train.csv",
        "ID,duration,wav,start,stop,spk_id\na,1.0,/home/ann/wav/ann/talk.wav,4000,12000,7\n",
    );
    assert_eq!(clips(&folder.export_twice("set --split train")), [(4000, 8000)]);
}

#[test]
fn a_damaged_manifest_is_not_passed_over() {
    let clip = json!({"audio_filepath": "a/talk.wav", "offset": 0.25, "duration": 0.5});
    let folder = with_talk("set/a/talk.wav");
    folder.write("set/manifest.json", json!([clip]).to_string());
    assert_eq!(clips(&folder.export("set")), [(4000, 8000)]);
    folder.write("set/manifest.json", format!("# clips\n{clip}\n"));
    folder.export("set").assert_fails(1, &["manifest.json"]);
    folder.write(
        "cuts.jsonl",
        cut(0.0, 0, json!([])).to_string().replace("\"start\":0.0", "\"start\":NaN"),
    );
    folder.export("cuts.jsonl").assert_fails(1, &["line 1", "start"]);
}

#[test]
fn an_empty_list_would_put_test_clips_into_training() {
    let folder = with_talk("set/yes/a.wav");
    folder.write("set/validation_list.txt", "yes/a.wav\n");
    folder.write("set/testing_list.txt", "");
    folder.export("set --split train").assert_fails(1, &["testing_list.txt", "empty"]);
}

#[test]
fn clips_are_placed_under_other_names_and_in_later_records() {
    let folder = with_talk("talk.wav");
    folder.write("a.csv", "path,clip_start,clip_end\ntalk.wav,0.25,0.5\n");
    assert_eq!(clips(&folder.export("a.csv")), [(4000, 4000)]);
    let records = json!([{"path": "talk.wav"}, {"path": "talk.wav", "start": 0.5, "end": 0.75}]);
    folder.write("b.jsonl", lines(records));
    assert_eq!(clips(&folder.export("b.jsonl")), [(0, 16_000), (8000, 4000)]);
}

#[test]
fn a_recording_that_ends_within_its_clip_is_not_taken_for_the_clip() {
    let folder = with_talk("talk.wav");
    folder.write("short.csv", "path,start,end\ntalk.wav,0.5,2.4\n");
    folder.export("short.csv").assert_fails(1, &["the file lasts"]);
    folder.write("cut.csv", "path,start,end\ntalk.wav,40,41.9\n");
    assert_eq!(clips(&folder.export("cut.csv")), [(0, 16_000)]);
}

#[test]
fn a_test_manifest_is_not_taken_for_a_folder_that_has_training_sound() {
    let folder = with_talk("set/train/talk.wav");
    folder.write("set/test/talk.wav", wav(16_000, &[7; 100]));
    folder.write("set/test_manifest.json", lines(json!([{"audio_filepath": "test/talk.wav"}])));
    folder.export("set").assert_fails(2, &["folder for training", "--split"]);
    assert_eq!(clips(&folder.export("set --split test")), [(7, 100)]);
}
