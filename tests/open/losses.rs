//! Nothing is made up, dropped or overwritten.

use serde_json::json;

use crate::files::parquet::{self, ints, strings};
use crate::support::*;

#[test]
fn a_gap_is_never_a_label() {
    let folder = folder();
    for table in ["x,y\n1,1\n,1\n3,\n", "x,y\n1,0.5\n,1\n3,\n", "x,y\n1,ant\n,bee\n3,\n"] {
        folder.write("a.csv", table);
        folder.export("a.csv --label y --fill-null 0").assert_fails(1, &["line 4"]);
        assert_eq!(
            folder.export("a.csv --label y --fill-null 0 --on-error skip").features(),
            [1.0, 0.0]
        );
    }
    folder.write(
        "a.parquet",
        parquet::file(
            "required int64 x; required binary y (UTF8);",
            [ints([1, 2]), strings(["ant", ""])],
        ),
    );
    assert_eq!(folder.export("a.parquet --label y --on-error skip").labels(), [0]);
}

#[test]
fn a_line_of_separators_that_would_be_a_sample_must_be_explained() {
    let folder = folder();
    folder.write("a.csv", "x,y\n1,2\n,\n3,4\n");
    let features = |flags: &str| folder.export(&format!("a.csv {flags}")).features();
    folder.export("a.csv --fill-null 0").assert_fails(2, &["a.csv", "line 3", "--keep-empty-rows"]);
    assert_eq!(features("--fill-null 0 --keep-empty-rows true"), [1.0, 2.0, 0.0, 0.0, 3.0, 4.0]);
    assert_eq!(features("--fill-null 0 --keep-empty-rows false"), [1.0, 2.0, 3.0, 4.0]);
    assert_eq!(features(""), [1.0, 2.0, 3.0, 4.0]);
    assert_eq!(features("--fill-null 0 --label y"), [1.0, 3.0]);
    // Spreadsheets save the blank rows below a table so.
    folder.write("a.csv", "x,y\n1,2\n\n3,4\n,\n,\n");
    assert_eq!(features("--fill-null 0"), [1.0, 2.0, 3.0, 4.0]);
    // Far into a stream it is no damage that could be skipped.
    folder.write("a.csv", format!("x,y\n{},\n3,4\n", "1,2\n".repeat(40_000)));
    let skipping = folder.export("a.csv --fill-null 0 --elastic --on-error skip");
    skipping.assert_fails(2, &["line 40002"]);
}

#[test]
fn a_whole_number_is_one_id_however_it_is_written() {
    let folder = folder();
    folder.write("a.csv", "item\n7\n7.0\n70\n");
    let ids = folder.export("a.csv --id-columns item --hash-ids 1000000").field::<i64>("ids");
    assert!(ids[0] == ids[1] && ids[0] != ids[2], "{ids:?}");
}

#[test]
fn a_column_that_starts_empty_is_a_feature_if_numbers_follow() {
    let folder = folder();
    folder.write("a.csv", format!("a,late,word,never\n{}2,5.5,red,\n", "1,,,\n".repeat(9000)));
    assert!(folder.export("a.csv --fill-null 0").features().ends_with(&[1.0, 0.0, 2.0, 5.5]));
}

#[test]
fn parts_that_are_missing_at_either_end_are_counted() {
    let folder = folder();
    folder.write("set/part-00001-of-00004.csv", "x\n1\n");
    folder.write("set/part-00002-of-00004.csv", "x\n2\n");
    let export = folder.export("set");
    assert_eq!(export.features(), [1.0, 2.0]);
    assert_mentions(export.messages, &["4 parts, of which 2 are there"]);
}

#[test]
fn every_part_arrives_once_or_is_named() {
    let cases: [(&str, &[u8], &str); 3] = [
        ("part-1.csv.lz4", b"\x04\x22", "not read"),
        ("part-0.csv.gz", &gzip("x\n1\n"), "twice"),
        ("part-1.jsonl", b"{\"x\": 2}\n", "not in the format"),
    ];
    for (name, contents, cause) in cases {
        let folder = folder();
        folder.write("set/part-0.csv", "x\n1\n");
        folder.write("set/part-0.csv.lz4", "what it was unpacked from");
        assert_eq!(folder.export("set").features(), [1.0]);
        folder.write(&format!("set/{name}"), contents);
        let export = folder.export("set");
        assert_ne!(export.status, Some(0));
        assert_mentions(export.messages, &[name, cause]);
    }
}

#[test]
fn a_metadata_file_wins_over_folders_and_each_of_its_rows_arrives() {
    let folder = folder();
    folder.write("set/one/a.png", picture(1));
    folder.write("set/two/b.png", picture(2));
    let row = |name, label, text| json!({"file_name": name, "label": label, "text": text});
    let rows =
        [row("two/b.png", 3, "blue"), row("one/a.png", 5, "red"), row("one/a.png", 5, "green")];
    folder.write("set/METADATA.jsonl", lines(json!(rows)));
    assert_eq!(folder.export(&format!("set {PIXEL}")).labels(), [5, 3]);
    assert_eq!(folder.export(&format!("set {PIXEL} --label folder")).labels(), [0, 1]);
    let captioned = folder.export(&format!("set {PIXEL} {TEXT}"));
    assert_eq!((captioned.levels(), captioned.ids()), (vec![1, 1, 2], vec![2, 3, 4]));
    folder.write("set/METADATA.jsonl", lines(json!([rows[0], row("lost.png", 1, "red")])));
    folder.export(&format!("set {PIXEL}")).assert_fails(1, &["METADATA.jsonl", "lost.png"]);
}

#[test]
fn a_flag_that_would_change_what_is_learnt_is_not_ignored() {
    let folder = folder();
    folder.write("a.csv", "x\n1\n");
    folder.write("flat/a.png", picture(1));
    for line in [
        "a.csv --transform train",
        "a.csv --features fbank",
        "a.csv --pack",
        "flat --label kind",
        "flat --columns x",
    ] {
        folder.export(line).assert_fails(2, &["would have no effect"]);
    }
}

#[test]
fn no_command_overwrites_what_it_reads() {
    let folder = folder();
    let inputs = [
        ("data.npy", npy(&[2], &[1u8, 2])),
        ("y/label.npy", npy(&[2], &[3u8, 4])),
        ("p/c/a.png", picture(1)),
    ];
    inputs.iter().for_each(|(name, bytes)| drop(folder.write(name, bytes)));
    for line in [
        "export data.npy --out .",
        "export data.npy --labels y/label.npy --out y/../y",
        "run data.npy --checkpoint ./data.npy",
        "preview p --out p/c/a.png",
        "sweep p --threads 1 --seconds 0.01 --out p/c/a.png",
    ] {
        let (status, messages) = folder.run(line);
        assert!(
            status == Some(2) && messages.contains("would be overwritten"),
            "{line}: {messages}"
        );
    }
    inputs.iter().for_each(|(name, bytes)| {
        assert_eq!(std::fs::read(folder.root().join(name)).unwrap(), *bytes)
    });
    assert_eq!(folder.run("export y/label.npy --out y").0, Some(0));
}

#[test]
fn no_message_holds_a_password_whichever_flag_has_the_url() {
    let folder = folder();
    folder.write("a.jsonl", lines(json!([{"text": "red"}])));
    folder.write("p/a.png", picture(1));
    // No scheme of this name is known, so no request is made.
    let url = "none://ann:hunter2@127.0.0.1/missing.json?sig=hunter2";
    for flags in [
        "a.jsonl --tokenizer",
        &format!("a.jsonl {TEXT} --chat-template"),
        "p --annotations",
        "p --masks",
        "p --classes-from",
        "p --resume",
    ] {
        let (status, messages) = folder.run(&format!("run {flags} {url}"));
        assert!(
            status != Some(0) && messages.contains("missing.json") && !messages.contains("hunter2"),
            "{messages}"
        );
    }
}

#[test]
fn pictures_of_a_stream_are_not_loaded_whole_with_one_epoch_of_random_changes() {
    let (folder, flags) = (crate::layouts::all(), format!("img2dataset --size 4 {TEXT} --bucket"));
    assert!(folder.export(&flags).has("image"));
    folder.export(&format!("{flags} --transform train")).assert_fails(2, &["same random changes"]);
    assert!(folder.export(&format!("{flags} --transform train --elastic")).has("image"));
}
