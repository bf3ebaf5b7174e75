//! Which of a folder's files are the data.

use serde_json::json;

use crate::support::*;

fn numbers(values: &[i64]) -> Vec<u8> {
    parquet("required int64 x;", [ints(values.iter().copied())])
}

#[test]
fn splits_as_files_must_be_chosen() {
    let folder = folder();
    folder.write("repo/data/train-00000-of-00001.parquet", numbers(&[1, 2]));
    folder.write("repo/data/validation-00000-of-00001.parquet", numbers(&[5]));
    folder.write("repo/data/pretrain-00000-of-00001.parquet", numbers(&[9]));
    folder
        .export("repo")
        .assert_fails(2, &["several splits", "--split train", "'repo/data/train-*'"]);
    assert_eq!(folder.export("repo/{data/train-*,data/validation-*}").features(), [1.0, 2.0, 5.0]);
    assert_eq!(folder.export("repo --split train").without_notes().features(), [1.0, 2.0]);
    assert_eq!(folder.export("repo --split pretrain").features(), [9.0]);
    assert_eq!(
        folder.export("repo --split val").noting(&["\"validation\" for \"val\""]).features(),
        [5.0]
    );
    folder.export("repo --split test").assert_fails(2, &["\"test\"", "data/validation-00000"]);

    folder.write("texts/train.jsonl", lines(json!([{"text": "red"}])));
    folder.write("texts/test.jsonl", lines(json!([{"text": "blue"}])));
    folder.export(&format!("texts {TEXT}")).assert_fails(2, &["test.jsonl"]);
    assert_eq!(folder.export(&format!("texts --split test {TEXT}")).ids(), [4]);
}

#[test]
fn splits_as_folders_keep_the_classes_of_training() {
    let folder = folder();
    for (path, level) in [("train/ant", 1), ("train/train", 2), ("test/train", 3)] {
        folder.write(&format!("data/{path}/a.png"), picture(level));
    }
    folder.export(&format!("data {PIXEL}")).assert_fails(2, &["would be classes", "--split"]);
    let train = folder.export(&format!("data --split train {PIXEL}")).without_notes();
    assert_eq!((train.levels(), train.labels()), (vec![1, 2], vec![0, 1]));
    let test =
        folder.export(&format!("data --split test {PIXEL}")).noting(&["as in the training split"]);
    assert_eq!((test.levels(), test.labels()), (vec![3], vec![1]));
    assert!(!test.messages.contains("no field `label`"), "{}", test.messages);
}

#[test]
fn a_folder_of_images_in_each_split_is_no_class() {
    let folder = folder();
    for split in ["train", "val"] {
        folder.write(&format!("data/{split}/images/a.png"), picture(1));
    }
    folder.export(&format!("data/val {PIXEL}")).noting(&["no field `label`"]);
    let valid = batchwell::image::ImageFolder::open(folder.root().join("data/val")).unwrap();
    assert_eq!(valid.labels().collect::<Vec<_>>(), [-1]);
}

#[test]
fn descriptions_beside_the_data_are_left_out() {
    let folder = folder();
    for name in ["LICENSE.txt", "README.dataset.txt", "license-mit.txt", "state.txt"] {
        folder.write(&format!("books/{name}"), "blue\n");
    }
    assert_eq!(folder.export(&format!("books {TEXT}")).noting(&["LICENSE.txt"]).ids(), [4]);
    assert_eq!(folder.export(&format!("books/LICENSE.txt {TEXT}")).without_notes().ids(), [4]);

    folder.write("json/a.jsonl", lines(json!([{"text": "red"}])));
    folder.write("json/dataset_info.json", "{\n \"text\": \"blue\"\n}");
    folder.write("json/about.json", "{\n \"rows\": 1\n}");
    folder.write("json/a_stats.json", "{\"text\": \"blue\"}");
    assert_eq!(
        folder.export(&format!("json {TEXT}")).noting(&["about.json", "a_stats"]).ids(),
        [2]
    );

    folder.write("sheets/license_plates.csv", "x\n1\n");
    folder.write("sheets/sample_submission.csv", "x\n7\n");
    assert_eq!(folder.export("sheets").features(), [1.0]);
}

#[test]
fn img2dataset_gives_its_pictures() {
    let folder = folder();
    for number in 0..2 {
        let (name, level) = (format!("{number}.png"), picture(number + 5));
        folder.write(&format!("shards/0000{number}.tar"), shard(&[(&name, &level)]));
        folder.write(&format!("files/0000{number}/{name}"), level);
        for root in ["shards", "files"] {
            folder.write(&format!("{root}/0000{number}.parquet"), numbers(&[4]));
            folder.write(&format!("{root}/0000{number}_stats.json"), "{}");
        }
    }
    // The download of this one has only begun.
    folder.write("shards/00002.parquet", numbers(&[4]));
    folder.write("files/00001/2.png", picture(7));
    assert_eq!(
        folder.export(&format!("shards {PIXEL}")).noting(&["took the tar shards"]).levels(),
        [5, 6]
    );
    assert_eq!(folder.export("shards --columns x").features(), [4.0; 3]);
    folder.export(&format!("files {PIXEL}")).without_labels();
}

#[test]
fn a_git_lfs_pointer_is_named() {
    let folder = folder();
    let pointer = format!(
        "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 12345\n",
        "0".repeat(64)
    );
    for (name, flags) in [
        ("a.parquet", ""),
        ("a.txt", TEXT),
        ("a.csv", ""),
        ("a.tar", ""),
        ("a.png", ""),
        ("a.npy", ""),
    ] {
        let inside = format!("{name}.d/{name}");
        folder.write(&inside, &pointer);
        for source in [inside, format!("{name}.d")] {
            folder.export(&format!("{source} {flags}")).assert_fails(1, &[name, "git lfs pull"]);
        }
    }
}

#[test]
fn lake_tables_are_refused_from_any_level() {
    for (mark, name) in [
        ("_delta_log/0.json", "Delta Lake"),
        ("metadata/00001-a.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
    ] {
        let folder = folder();
        folder.write(&format!("lake/table/{mark}"), "{}");
        folder.write("lake/table/data/day=1/0.parquet", numbers(&[3]));
        for source in ["lake", "lake/table", "lake/table/data", "lake/table/data/day=1"] {
            folder.export(source).assert_fails(1, &[name, "name each"]);
        }
        folder.export("lake/table/data/day=1/*.parquet").assert_fails(1, &[name]);
        assert_eq!(folder.export("lake/table/data/day=1/0.parquet").features(), [3.0]);
    }
}

#[test]
fn check_tells_what_it_chose_and_every_report_has_the_notes() {
    let folder = folder();
    folder.write("a.csv", "Unnamed: 0,b,a,name,y\n7,1,2,x,0\n");
    assert_mentions(
        folder.run("check a.csv --label y").1,
        &["format csv\nfiles 1: a.csv\ncolumns b, a\nlabel y\n"],
    );
    let chosen = json!({"format": "csv", "files": 1, "first_files": ["a.csv"], "columns": ["b", "a"], "label": "y"});
    assert_eq!(folder.json("check a.csv --label y")["source"], chosen);
    folder.write("flat/a.png", picture(1));
    for command in [
        "run",
        "check",
        "export --out o",
        "preview --out p.png",
        "pack --out s",
        "sweep --threads 2 --seconds 0.01",
    ] {
        let notes = &folder.json(&format!("{command} flat --cache-side 8"))["notes"];
        assert_eq!(
            *notes,
            json!(["the pictures are in no class folders, so there is no field `label`"]),
            "{command}"
        );
    }
}

#[cfg(unix)]
#[test]
fn a_name_cannot_forge_a_line() {
    let folder = folder();
    folder.write("p/a\nforged\u{2028}\x1b[2J.png", "broken");
    folder.write("p/b\nforged.png", picture(1));
    folder.write("t.csv", "\"x\nforged\",y\n1,2\n");
    for line in ["check p --size 1", "run p --size 1 --batch-size 1 --on-error skip", "check t.csv"]
    {
        let printed = folder.run(line).1;
        assert_mentions(&printed, &["\\nforged"]);
        assert!(
            !printed.contains("\nforged") && !printed.contains(['\u{2028}', '\x1b']),
            "{printed}"
        );
    }
}

#[test]
fn more_launchers_are_known_and_none_gets_a_note() {
    let flags = ["--samples", "4", "--size", "1", "--distributed"];
    let as_second = || {
        let mut program = std::process::Command::new(program::PROGRAM);
        program.env("PMI_RANK", "1").env("PMI_SIZE", "2");
        program
    };
    let ran = as_second().args(["run", "--json"]).args(flags).output().unwrap();
    let report: serde_json::Value = serde_json::from_slice(&ran.stdout).unwrap();
    assert!(report["epochs"][0]["samples"] == 2 && ran.stderr.is_empty(), "{ran:?}");
    program::export_with(&mut as_second(), "synthetic", &flags).assert_fails(2, &["{rank}"]);
    assert_eq!(
        program::export("synthetic", &flags).noting(&["no launcher"]).labels(),
        [0, 1, 2, 3]
    );
}
