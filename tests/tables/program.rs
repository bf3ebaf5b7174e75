//! The program's table flags.

use crate::files::program::export;
use crate::support::*;

#[test]
fn the_features_are_the_numeric_columns_but_the_label() {
    let folder = Folder::new();
    let path = folder.write("a.csv", ",x,name,kind,y\n0,1.5,ann,dog,NA\n1,2,bo,cat,4\n");
    let all = export(&path, &["--label", "kind", "--fill-null", "-1"]);
    assert_eq!(all.field::<f32>("features"), [1.5, -1.0, 2.0, 4.0]);
    assert_eq!(all.field::<i64>("label"), [1, 0]);
    assert_mentions(all.messages, &["left out, as not numeric: \"name\""]);
    let chosen = export(&path, &["--columns", "Y,y", "--label", "x", "--on-error", "skip"]);
    assert_eq!(chosen.field::<f32>("features"), [4.0, 4.0]);
    assert_eq!((chosen.field::<f32>("label"), chosen.field::<i64>("index")), (vec![2.0], vec![1]));
    export(&path, &[]).assert_fails(1, &["a.csv", "line 2", "\"y\""]);
    export(&path, &["--label", "z"]).assert_fails(2, &["\"z\"", "kind"]);
}

#[test]
fn a_fill_value_for_features_need_not_suit_the_label() {
    let folder = Folder::new();
    let path = folder.write("a.csv", "x,y\nNA,1\n2,0\n");
    assert_eq!(
        export(path, &["--label", "y", "--fill-null", "0.5"]).field::<f32>("features"),
        [0.5, 2.0]
    );
}

#[test]
fn a_streamed_table_numbers_its_rows_across_files() {
    let (parquet, csv) = (Folder::new(), Folder::new());
    for n in 0..3 {
        parquet.write(&format!("{n}.parquet"), numbered(2 * n..2 * n + 2, pages(9, false)));
        csv.write(&format!("{n}.csv"), format!("id,half\n{},0\n{},0\n", 2 * n, 2 * n + 1));
    }
    for folder in [parquet, csv] {
        let out = export(folder.root(), &["--label", "id", "--shuffle", "--shuffle-window", "4"]);
        assert_eq!(out.field::<i64>("label"), out.field::<i64>("index"));
        assert_eq!(sorted(out.field::<i64>("label")), up_to(6));
    }
}

#[test]
fn classes_that_are_spelled_alike_are_refused() {
    let folder = Folder::new();
    let out = export(folder.write("a.csv", "x,pet\n1,cat\n2,Cat.\n3,dog\n"), &["--label", "pet"]);
    out.assert_fails(2, &["\"Cat.\" and \"cat\""]);
}

#[test]
fn an_empty_label_is_no_class() {
    let folder = Folder::new();
    let path = folder.write("a.csv", "x,pet\n1,cat\n2,\n3,None\n");
    export(&path, &["--label", "pet", "--fill-null", "0"])
        .assert_fails(1, &["line 3", "\"pet\"", "missing"]);
    assert_eq!(
        export(&path, &["--label", "pet", "--on-error", "skip"]).field::<i64>("label"),
        [1, 0]
    );
}

#[test]
fn a_header_alone_has_no_rows() {
    let folder = Folder::new();
    export(folder.write("a.csv", "x,y\n"), &[]).assert_fails(1, &["a.csv", "no rows"]);
}

#[test]
fn pictures_in_a_column_are_decoded() {
    let picture = |level| crate::files::grey_png(1, level);
    let fields = "required group image { required binary bytes; } required int64 label;";
    let folder = Folder::new();
    let path = folder
        .write("a.parquet", file(fields, [strings([picture(9), picture(200)]), ints([4, 5])]));
    let (out, flags) = (folder.root().join("out"), ["--size", "1", "--dtype", "u8", "--out"]);
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_batchwell"));
    assert!(
        command.arg("export").arg(path).args(flags).arg(&out).output().unwrap().status.success()
    );
    assert!(std::fs::read(out.join("image.npy")).unwrap().ends_with(&[9, 9, 9, 200, 200, 200]));
    assert!(
        std::fs::read(out.join("label.npy")).unwrap().ends_with(bytemuck::cast_slice(&[4i64, 5]))
    );
}

#[test]
fn check_counts_the_rows_of_a_damaged_page_and_numbers_them_in_the_whole_table() {
    let (folder, mut damaged) = (Folder::new(), numbered(50..100, pages(50, true)));
    damaged[4..24].fill(0xFF);
    folder.write("0.parquet", numbered(0..50, pages(50, true)));
    folder.write("1.parquet", damaged);
    folder.write("2.parquet", numbered(100..130, pages(50, true)));
    let mut check = std::process::Command::new(crate::files::program::PROGRAM);
    let output = check.arg("check").arg(folder.root()).arg("--json").output().unwrap();
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!([&report["samples"], &report["good"], &report["bad"][0]["sample"]], [130, 80, 50]);
    assert_eq!((output.status.code(), report["bad"].as_array().unwrap().len()), (Some(1), 1));
}
