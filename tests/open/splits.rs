//! No split is merged with another, and all splits number their classes and order their features alike.

use batchwell::image::{ImageFolder, Transform};
use batchwell::table::Table;
use batchwell::{ErrorKind, Loader};
use serde_json::json;

use crate::support::*;

/// A table for each path, whose one row is its number in the list.
fn tables(paths: &[&str]) -> Folder {
    let folder = folder();
    for (number, path) in paths.iter().enumerate() {
        folder.write(&format!("set/{path}"), format!("x\n{number}\n"));
    }
    folder
}

#[test]
fn no_name_matches_two_splits() {
    let cases: [(&[&str], &str, &[f32]); 7] = [
        (&["train_test_split/train.csv", "train_test_split/test.csv"], "test", &[1.0]),
        (&["train.csv", "val.csv", "train_val.csv", "trainval.csv"], "train", &[0.0]),
        (&["train.csv", "val.csv", "train_val.csv"], "train_val", &[2.0]),
        (&["train/test_01.csv", "test/a.csv"], "test", &[1.0]),
        (&["eval/train.csv", "eval/test.csv"], "test", &[1.0]),
        (&["test/train.csv", "test/test.csv"], "test", &[1.0]),
        (&["TrainData.csv", "TestData.csv"], "train", &[0.0]),
    ];
    for (paths, split, wanted) in cases {
        assert_eq!(
            tables(paths).export(&format!("set --split {split}")).features(),
            wanted,
            "{paths:?}"
        );
    }
    tables(&["train/test_01.csv", "val/a.csv"])
        .export("set --split test")
        .assert_fails(2, &["no file or folder"]);
    tables(&["dev.csv", "eval.csv"])
        .export("set --split val")
        .assert_fails(2, &["\"dev\", \"eval\""]);
}

#[test]
fn several_splits_are_read_together_only_if_they_are_spelt_out() {
    for paths in [
        &["train.csv", "test.csv"][..],
        &["a/train-0.csv", "a/dev-0.csv"],
        &["part-0.csv", "test.csv"],
        &["train/0.csv", "val/0.csv"],
    ] {
        let folder = tables(paths);
        folder.export("set").assert_fails(2, &["several splits", "--split"]);
        folder.export("set/**/*.csv").assert_fails(2, &["several splits"]);
        assert_error(
            Table::open(folder.root().join("set")),
            ErrorKind::Config,
            &["several splits"],
        );
        assert_eq!(
            sorted(folder.export(&format!("set/{{{}}}", paths.join(","))).field::<u32>("features")),
            [0, 1f32.to_bits()]
        );
    }
    // A word is no split.
    let articles =
        tables(&["blood_test.csv", "bullet_train.csv", "cats.csv", "dogs.csv", "owls.csv"]);
    assert_eq!(articles.export("set").features().len(), 5);
}

#[test]
fn a_column_of_splits_must_be_filtered() {
    let folder = folder();
    folder.write("a.csv", "x,split\n1,train\n2,train\n9,test\n");
    folder.export("a.csv").assert_fails(2, &["\"split\" has several splits", "--where"]);
    assert_eq!(folder.export("a.csv --where split=train").features(), [1.0, 2.0]);
    assert_eq!(folder.export("a.csv --where split!=null").features(), [1.0, 2.0, 9.0]);
}

#[test]
fn configs_and_versions_are_not_merged() {
    for paths in [
        ["en/train.csv", "de/train.csv"],
        ["train_sft-0.csv", "train_gen-0.csv"],
        ["fold1/train/a.csv", "fold2/train/a.csv"],
    ] {
        tables(&paths)
            .export("set --split train")
            .assert_fails(2, &["several configs or versions"]);
    }
    let folder = tables(&["short/a.csv", "long/a.csv"]);
    let readme = |more| {
        format!(
            "---\nconfigs:\n- config_name: short\n  data_files: short/*\n- config_name: long\n  data_dir: long\n{more}---\nText"
        )
    };
    folder.write("set/README.md", readme(""));
    folder.export("set").assert_fails(2, &["\"short\", \"long\"", "--config short"]);
    folder.write("set/README.md", readme("  default: true\n"));
    assert_eq!(folder.export("set").features(), [1.0]);
}

#[test]
fn official_lists_are_followed() {
    let folder = folder();
    for (name, level) in [("a", 1), ("b", 2), ("c", 3)] {
        folder.write(&format!("voc/JPEGImages/{name}.png"), picture(level));
        folder.write(&format!("voc/SegmentationClass/{name}.png"), picture(level));
        folder.write(&format!("food/images/pie{level}/{name}.png"), picture(level));
    }
    for (list, names) in [
        ("Main/train", "a\r\nc\r\n"),
        ("Main/val", "b\n"),
        ("Segmentation/train", "b\n"),
        ("Main/test", "z\n"),
    ] {
        folder.write(&format!("voc/ImageSets/{list}.txt"), names);
    }
    for source in ["voc --format images", "voc/JPEGImages"] {
        let export = |flags: &str| folder.export(&format!("{source} {PIXEL} {flags}"));
        export("").assert_fails(2, &["ImageSets", "--split"]);
        assert_eq!(export("--split train").levels(), [1, 3]);
        assert_eq!(export("--split validation").levels(), [2]);
        assert_eq!(export("--split train --masks voc/SegmentationClass").levels(), [2]);
        export("--split test").assert_fails(1, &["test.txt", "\"z\""]);
    }
    assert_eq!(folder.export(&format!("voc/JPEGImages/* {PIXEL}")).levels(), [1, 2, 3]);
    folder.write("food/meta/train.txt", "pie1/a\npie2/b\n");
    folder.write("food/meta/test.txt", "pie3/c\n");
    assert_eq!(folder.export(&format!("food --split test {PIXEL}")).labels(), [2]);
}

#[test]
fn a_split_that_is_opened_by_its_own_name_is_numbered_as_in_training() {
    let folder = folder();
    for path in ["train/ant", "train/bee", "train/cat", "val/cat", "test/cat", "test/dog"] {
        folder.write(&format!("{path}/a.png"), picture(1));
    }
    assert_eq!(folder.export("val --size 1").labels(), [2]);
    assert_eq!(folder.export("val/*/*.png --size 1").labels(), [2]);
    folder.export("test --size 1").assert_fails(2, &["\"dog\"", "--classes ant,bee,cat,dog"]);
    assert_eq!(folder.export("test --size 1 --classes ant,bee,cat,dog").labels(), [2, 3]);

    let open = |name| ImageFolder::open(folder.root().join(name)).unwrap();
    let build =
        |pictures: ImageFolder| Loader::builder(pictures.transform(Transform::eval(1))).build();
    assert!(open("val").labels().eq([2]));
    assert_error(build(open("test")), ErrorKind::Config, &["\"dog\""]);
    assert_error(build(open("")), ErrorKind::Config, &["would be classes"]);
    assert!(build(open("test").with_classes(&["cat", "dog"]).unwrap()).is_ok());

    let row = |kind| json!({"text": "red", "kind": kind});
    folder.write("t/train-0-of-1.jsonl", lines(json!([row("ant"), row("bee")])));
    folder.write("t/test-0-of-2.jsonl", lines(json!([row("bee")])));
    assert_eq!(folder.export(&format!("t/test-0-of-2.jsonl --label kind {TEXT}")).labels(), [1]);
}

#[test]
fn features_are_those_of_the_training_split_in_its_order() {
    let folder = folder();
    folder.write("set/train.csv", "a,b,y\n1,2,0.5\n");
    folder.write("set/val.csv", "id,y,b,a\n7,1,2,1\n");
    folder.write("set/test.csv", "b,y\n2,1\n");
    for source in ["set --split val", "set/val.csv"] {
        let export = folder.export(&format!("{source} --label y"));
        assert_eq!((export.features(), export.float_labels()), (vec![1.0, 2.0], vec![1.0]));
    }
    folder.export("set/test.csv --label y").assert_fails(2, &["no column \"a\"", "--columns"]);
    folder.write("set/test.csv", "b,a\n2,1\n");
    assert_eq!(folder.export("set/test.csv").features(), [1.0, 2.0]);
}

#[test]
fn splits_are_known_by_their_rarer_names() {
    for paths in [
        ["KDDTrain+.csv", "KDDTest+.csv"],
        ["train.csv", "testa.csv"],
        ["training/a.csv", "evaluation/a.csv"],
        ["trn.csv", "holdout.csv"],
        ["split=train/a.csv", "split=test/a.csv"],
    ] {
        let folder = tables(&paths);
        folder.export("set").assert_fails(2, &["several splits"]);
        assert_eq!(folder.export("set --split train").features(), [0.0], "{paths:?}");
    }
    tables(&["train.csv", "testb.csv"]).export("set --split testa").assert_fails(2, &["testa"]);
    let folder = folder();
    folder.write("phase.csv", "x,phase\n1,train\n2,test\n");
    folder.export("phase.csv").assert_fails(2, &["--where 'phase = train'"]);
    folder.write("numbered.csv", "x,split\n1,0\n2,1\n");
    folder.export("numbered.csv").assert_fails(2, &["--where 'split = 0'"]);
    assert_eq!(folder.export("numbered.csv --columns x --where split=1").features(), [2.0]);
}

#[test]
fn a_training_split_is_found_under_another_name() {
    for (train, test) in [
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("train_256", "val_large"),
        ("train", "public_test"),
        ("trainval", "test"),
    ] {
        let folder = folder();
        for path in [format!("{train}/a"), format!("{train}/b"), format!("{test}/b")] {
            folder.write(&format!("{path}/0.png"), picture(1));
        }
        assert_eq!(folder.export(&format!("{test} {PIXEL}")).labels(), [1], "{test}");
        assert!(ImageFolder::open(folder.root().join(test)).unwrap().labels().eq([1]), "{test}");
    }
    for (train, test) in [
        ("train/train.csv", "test/test.csv"),
        ("train_v2.csv", "test.csv"),
        ("train.csv", "dev_matched.csv"),
    ] {
        let folder = folder();
        folder.write(train, "p,q,y\n1,2,a\n1,2,b\n");
        folder.write(test, "q,p,y\n4,3,b\n");
        let export = folder.export(&format!("{test} --label y"));
        assert_eq!((export.features(), export.labels()), (vec![3.0, 4.0], vec![1]), "{test}");
    }
    let folder = folder();
    for path in ["train_logs/first", "train_logs/second", "test_photos/a", "test_photos/b"] {
        folder.write(&format!("{path}/0.png"), picture(1));
    }
    assert_eq!(folder.export(&format!("test_photos {PIXEL}")).without_notes().labels(), [0, 1]);
}

#[test]
fn lists_beside_the_pictures_are_followed() {
    let lists = [
        [("train.txt", "./images/a/1.png\r\n"), ("test.txt", "/data/set/images/b/2.png 1\n")],
        [("images.txt", "1 a/1.png\n2 b/2.png\n"), ("train_test_split.txt", "1 1\n2 0\n")],
    ];
    for lists in lists {
        let folder = folder();
        folder.write("set/images/a/1.png", picture(1));
        folder.write("set/images/b/2.png", picture(2));
        for (name, lines) in lists {
            folder.write(&format!("set/{name}"), lines);
        }
        for source in ["set", "set/images"] {
            folder.export(&format!("{source} {PIXEL}")).assert_fails(2, &["--split"]);
            let test = folder.export(&format!("{source} --split test {PIXEL}"));
            assert_eq!((test.levels(), test.labels()), (vec![2], vec![1]), "{source} {lists:?}");
        }
    }
}

#[test]
fn folders_are_classes_unless_they_hold_masks_or_folds() {
    let export = |paths: [&str; 2]| {
        let folder = folder();
        for path in paths {
            folder.write(&format!("set/{path}.png"), picture(1));
        }
        folder.export(&format!("set {PIXEL}"))
    };
    for paths in [["invalid/0", "valid/0"], ["masks/0", "no_masks/0"]] {
        assert_eq!(export(paths).labels(), [0, 1]);
    }
    for paths in [["a/0", "a/0_mask"], ["original/0", "segmented/0"]] {
        export(paths).assert_fails(2, &["the mask of", "--masks"]);
    }
    assert_eq!(export(["a/images/0", "a/masks/0"]).field::<i64>("mask"), [1]);
    export(["fold1/0", "fold2/0"]).assert_fails(2, &["would be classes"]);
}

#[test]
fn a_part_that_is_missing_or_in_an_archive_is_named() {
    let folder = tables(&["data-00000-of-00003.csv", "data-00002-of-00003.csv"]);
    folder.export("set").assert_fails(1, &["part 1 is missing"]);
    assert_eq!(folder.export("set/*.csv").features(), [0.0, 1.0]);
    tables(&["part-0.csv", "part-1.zip"]).export("set").assert_fails(1, &["part-1.zip", "unpack"]);
    assert_eq!(tables(&["part-0.csv", "part-0.zip"]).export("set").features(), [0.0]);
}

#[test]
fn a_checkpoint_does_not_replace_the_training_split() {
    let folder = tables(&["train.csv", "test.csv"]);
    let (status, messages) = folder.run("run set/test.csv --checkpoint set/train.csv");
    assert!(status == Some(2) && messages.contains("would be overwritten"), "{messages}");
    assert_eq!(folder.export("set/train.csv").features(), [0.0]);
}

#[test]
fn taking_a_split_by_name_does_not_hide_a_column_of_splits() {
    let folder = folder();
    folder.write("set/train.csv", "x,split\n1,train\n2,test\n");
    folder.export("set --split train").assert_fails(2, &["several splits"]);
    assert_eq!(folder.export("set --split train --where split=train").features(), [1.0]);
}

#[test]
fn names_are_refused_beside_a_training_split_of_numbers() {
    let folder = folder();
    folder.write("set/train.csv", "x,y\n1,2\n2,10\n");
    folder.write("set/val.csv", "x,y\n1,unknown\n2,other\n3,2\n");
    folder.export("set --split val --label y").assert_fails(2, &["labels are numbers", "unknown"]);
}

#[test]
fn roboflows_columns_of_classes_come_in_the_order_of_training() {
    let folder = folder();
    for (split, header) in [("train", "cat,dog"), ("valid", "dog,cat"), ("test", "dog,owl")] {
        folder.write(&format!("set/{split}/a.png"), picture(1));
        folder
            .write(&format!("set/{split}/_classes.csv"), format!("filename,{header}\na.png,1,0\n"));
    }
    assert_eq!(folder.export(&format!("set --split valid {PIXEL}")).float_labels(), [0.0, 1.0]);
    folder.export(&format!("set --split test {PIXEL}")).assert_fails(2, &["owl", "training split"]);
}
