//! Hugging Face's repositories.

use crate::support::*;

const README: &str = "---
license: mit
configs:
- config_name: metres
  default: true
  data_files:
  - split: train
    path: [first.csv, 'more/test-*']
  - split: validation
    path: second.csv
- config_name: feet
  data_dir: feet
  sep: '|'
---
# Depths
";

fn repository() -> Folder {
    let folder = folder();
    folder.write("repo/README.md", README);
    for (name, value) in [
        ("first", 1),
        ("more/test-00000-of-00002", 2),
        ("more/test-00001-of-00002", 3),
        ("second", 4),
    ] {
        folder.write(&format!("repo/{name}.csv"), format!("x\n{value}\n"));
    }
    folder.write("repo/feet/train.csv", "x|y\n5|6\n");
    folder.write("repo/feet/test.csv", "x|y\n7|8\n");
    folder
}

#[test]
fn the_readme_gives_the_files_of_each_config_and_split_whatever_their_names() {
    let folder = repository();
    assert_eq!(folder.export_twice("repo --split train").features(), [1.0, 2.0, 3.0]);
    assert_eq!(folder.export_twice("repo --split val").features(), [4.0]);
    assert_eq!(folder.export_twice("repo --config feet --split test").features(), [7.0, 8.0]);
    folder.export("repo").assert_fails(2, &["several splits", "train", "validation"]);
    folder.export("repo --split test").assert_fails(2, &["no split \"test\"", "validation"]);
    folder.export("repo --config yards").assert_fails(2, &["metres", "feet"]);
    folder.export("repo/first.csv --config feet").assert_fails(2, &["no configs"]);
    folder.write("repo/README.md", README.replace("  default: true\n", ""));
    folder
        .export("repo --split train")
        .assert_fails(2, &["none is the default", "--config metres"]);
}

#[test]
fn a_missing_file_or_part_is_named() {
    let folder = repository();
    folder.remove("repo/more/test-00001-of-00002.csv");
    folder.export("repo --split train").assert_fails(1, &["more/test-00001-of-00002", "missing"]);
    folder.remove("repo/second.csv");
    folder.export("repo --split validation").assert_fails(1, &["second.csv", "missing"]);
    folder.write("repo/README.md", README.replace("[first", "[[first"));
    folder.export("repo --split train").assert_fails(1, &["README.md", "broken"]);
}

#[test]
fn declared_pictures_have_their_class_folders() {
    let folder = folder();
    folder.write("repo/README.md", "---\nconfigs:\n- config_name: default\n  data_files:\n  - {split: train, path: 'a/**'}\n  - {split: test, path: 'b/**'}\n---\n");
    for name in ["a/ant/1", "a/bee/1", "b/bee/1"] {
        folder.write(&format!("repo/{name}.png"), picture(0));
    }
    assert_eq!(folder.export_twice(&format!("repo --split train {PIXEL}")).labels(), [0, 1]);
    assert_eq!(folder.export_twice(&format!("repo --split test {PIXEL}")).labels(), [1]);
}

#[test]
fn one_metadata_file_may_serve_all_splits_and_name_its_column_for_the_medium() {
    let folder = folder();
    folder.write("repo/Metadata.CSV", "image_file_name,label\ntrain/1.png,5\ntest/1.png,3\n");
    folder.write("repo/train/1.png", picture(1));
    folder.write("repo/test/1.png", picture(2));
    let test = folder.export_twice(&format!("repo --split test {PIXEL}"));
    assert_eq!((test.levels(), test.labels()), (vec![2], vec![3]));
}

#[test]
fn the_first_row_is_kept_if_the_readme_names_the_columns() {
    let folder = folder();
    let config = "- config_name: default\n  data_files: rows.csv\n  column_names: [a, b]";
    folder.write("set/README.md", format!("---\nconfigs:\n{config}\n---\n"));
    folder.write("set/rows.csv", "1,2\n3,4\n");
    assert_eq!(folder.export("set").features(), [1.0, 2.0, 3.0, 4.0]);
}
