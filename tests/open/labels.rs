//! Labels of every sort, in every source.

use serde_json::json;

use crate::support::*;

const LIST: &str = "required group y (LIST) { repeated group list { required int64 element; } }";

#[test]
fn float_labels_stay_floats() {
    let folder = folder();
    folder.write("a.png", picture(1));
    folder.write("ages.csv", "path,y\na.png,31.5\na.png,4.0\n");
    folder.write("commas.csv", "path;y\na.png;31,5\na.png;4\n");
    let fields = "required group image { required binary bytes; } required binary text (UTF8); required double y;";
    let leaves = [strings([picture(1), picture(2)]), strings(["red", "blue"]), floats([31.5, 4.0])];
    folder.write("a.parquet", parquet(fields, leaves));
    folder.write("a.csv", "text,y\nred,31.5\nblue,4\n");
    folder.write("a.jsonl", lines(json!([{"text": "red", "y": 31.5}, {"text": "blue", "y": 4}])));
    for source in ["ages.csv --column path", "commas.csv --column path", "a.parquet"] {
        assert_eq!(
            folder.export(&format!("{source} --label y {PIXEL}")).float_labels(),
            [31.5, 4.0],
            "{source}"
        );
    }
    for source in ["a.csv", "a.jsonl", "a.parquet"] {
        for way in ["", "--shuffle-window 9", "--cache 1MB --bucket"] {
            let mut labels =
                folder.export(&format!("{source} --label y {TEXT} {way}")).float_labels();
            labels.sort_by(f32::total_cmp);
            assert_eq!(labels, [4.0, 31.5], "{source} {way}");
        }
    }
}

#[test]
fn whole_floats_stay_whole_and_quoted_numbers_are_names() {
    let folder = folder();
    folder.write("whole.jsonl", lines(json!([{"text": "red", "y": 2.0}, {"text": "red", "y": 7}])));
    assert_eq!(folder.export(&format!("whole.jsonl --label y {TEXT}")).labels(), [2, 7]);
    folder.write(
        "quoted.jsonl",
        lines(json!([{"text": "red", "y": "2.5"}, {"text": "red", "y": "0.4"}])),
    );
    let quoted = format!("quoted.jsonl --label y {TEXT}");
    folder.export(&quoted).assert_fails(2, &["names of classes", "--label-type float"]);
    assert_eq!(folder.export(&format!("{quoted} --label-type class")).labels(), [1, 0]);
    assert_eq!(folder.export(&format!("{quoted} --label-type float")).float_labels(), [2.5, 0.4]);
    folder.write(
        "late.jsonl",
        "{\"text\": \"red\", \"y\": 1}\n".repeat(10_000) + "{\"text\": \"red\", \"y\": 0.5}",
    );
    folder
        .export(&format!("late.jsonl --label y {TEXT}"))
        .assert_fails(1, &["line 10001", "--label-type float"]);
}

#[test]
fn several_labels_have_one_place_for_each_class() {
    let folder = folder();
    folder.write("a.png", picture(1));
    let tags = |values: [&str; 3], flags: &str| {
        let rows: String = values.iter().map(|value| format!("a.png,1,\"{value}\"\n")).collect();
        folder.write("tags.csv", format!("path,x,y\n{rows}"));
        [format!("--column path {PIXEL}"), String::new()]
            .map(|way| folder.export(&format!("tags.csv --label y {way} {flags}")))
    };
    let hot = [1.0, 0.0, 1.0, 1.0, 0.0, 1.0];
    for values in [
        ["road", "road;water", "water"],
        ["a b", "a b|c", "c"],
        ["['a']", "['a', 'b']", "['b']"],
        ["[0]", "[0, 1]", "[1]"],
    ] {
        tags(values, "")
            .iter()
            .for_each(|export| assert_eq!(export.float_labels(), hot, "{values:?}"));
    }
    tags(["pop", "pop rock", "rock"], "")
        .iter()
        .for_each(|export| export.assert_fails(2, &["\"pop rock\" may be"]));
    let animals = ["lion", "sea lion", "seal"];
    tags(animals, "").iter().for_each(|export| assert_eq!(export.labels(), [0, 1, 2]));
    let asked = tags(["a", "a b", "a"], "--label-type multi");
    asked
        .iter()
        .for_each(|export| assert_eq!(export.float_labels(), [1.0, 0.0, 1.0, 1.0, 1.0, 0.0]));
    tags(["a", "a b", "b"], "--label-type class")
        .iter()
        .for_each(|export| assert_eq!(export.labels(), [0, 1, 2]));

    folder.write("hot.csv", "x,text,road,water\n0.5,red,1,0\n0.7,red,1,1\n");
    let columns = folder.export("hot.csv --label road,water");
    assert_eq!((columns.features(), columns.float_labels()), (vec![0.5, 0.7], hot[..4].to_vec()));
    assert_eq!(
        folder.export(&format!("hot.csv --label road,water {TEXT}")).float_labels(),
        hot[..4]
    );
    let leaves = [ints([5, 6]), ints([1, 0, 1, 1]).levels(&[1; 4], &[0, 1, 0, 1])];
    folder.write("hot.parquet", parquet(&format!("required int64 x; {LIST}"), leaves));
    assert_eq!(folder.export("hot.parquet --label y").float_labels(), hot[..4]);
    folder.write("ids.jsonl", lines(json!([{"text": "red", "y": [0, 2]}])));
    folder.export(&format!("ids.jsonl --label y {TEXT}")).assert_fails(2, &["--label-type multi"]);
    assert_eq!(
        folder.export(&format!("ids.jsonl --label y --label-type multi {TEXT}")).float_labels(),
        [1.0, 0.0, 1.0]
    );
}

#[test]
fn a_metadata_file_labels_the_pictures_beside_it() {
    let folder = folder();
    for root in ["j", "c/images"] {
        for (name, level) in [("a", 1), ("b", 2), ("c", 3)] {
            folder.write(&format!("{root}/{name}.png"), picture(level));
        }
    }
    let rows = json!([{"file_name": "b.png", "label": 7, "age": 0.5}, {"file_name": "./a.png", "label": 4, "age": 2}]);
    folder.write("j/metadata.jsonl", lines(rows));
    let export = folder.export(&format!("j {PIXEL}")).noting(&["left out 1 pictures", "c.png"]);
    assert_eq!((export.levels(), export.labels()), (vec![1, 2], vec![4, 7]));
    assert_eq!(folder.export(&format!("j --label age {PIXEL}")).float_labels(), [2.0, 0.5]);
    assert_eq!(folder.export(&format!("j/metadata.jsonl {PIXEL}")).levels(), [2, 1]);

    folder.write(
        "c/metadata.csv",
        "file_name,text\nimages\\a.png,red\nimages/b.png,blue\nimages/c.png,red\n",
    );
    folder.export(&format!("c {PIXEL}")).without_labels();
    assert_eq!(
        folder.export(&format!("c --label text {PIXEL}")).without_notes().labels(),
        [1, 0, 1]
    );
    assert_eq!(
        folder.export(&format!("c/metadata.csv --column file_name {PIXEL}")).levels(),
        [1, 2, 3]
    );
}

#[test]
fn shards_have_labels_in_json_members_or_folders() {
    let (folder, one, two) = (folder(), picture(1), picture(2));
    folder.write("pair.tar", shard(&[("a.left.png", &one), ("a.right.png", &two)]));
    assert_eq!(
        folder.export(&format!("pair.tar --column right.png {PIXEL}")).without_labels().levels(),
        [2]
    );
    let json = br#"{"label": 3, "about": {"score": 0.5}}"#;
    folder.write("json.tar", shard(&[("a.png", &one), ("a.json", json), ("a.txt", b"ant\n")]));
    assert_eq!(
        folder.export(&format!("json.tar --label label {PIXEL}")).without_notes().labels(),
        [3]
    );
    assert_eq!(
        folder.export(&format!("json.tar --label json.about.score {PIXEL}")).float_labels(),
        [0.5]
    );
    assert_eq!(
        folder.export(&format!("json.tar --label txt --classes bee,ant {PIXEL}")).labels(),
        [1]
    );
    folder.export(&format!("json.tar --label kind {PIXEL}")).assert_fails(1, &["no key \"kind\""]);
    folder.write("folders.tar", shard(&[("bee/a.png", &one), ("ant/b.png", &two)]));
    assert_eq!(
        folder.export(&format!("folders.tar {PIXEL}")).noting(&["--label folder"]).labels(),
        [1, 0]
    );
}

#[test]
fn any_source_takes_the_classes_of_its_training_set() {
    let folder = folder();
    for (split, kinds) in
        [("train", &["ant", "bee", "cat"][..]), ("val", &["ant", "cat"]), ("odd", &["dog"])]
    {
        let rows: String =
            kinds.iter().map(|kind| format!("1,red,{split}/{kind}/a.png,{kind}\n")).collect();
        folder.write(&format!("{split}.csv"), format!("x,text,path,kind\n{rows}"));
        folder.write(
            &format!("{split}.jsonl"),
            lines(kinds.iter().map(|kind| json!({"text": "red", "kind": kind})).collect()),
        );
        let leaves = [strings(kinds.iter().map(|_| picture(1))), strings(kinds)];
        folder.write(
            &format!("{split}.parquet"),
            parquet("required binary jpg; required binary kind (UTF8);", leaves),
        );
        for kind in kinds {
            folder.write(&format!("{split}/{kind}/a.png"), picture(1));
            folder.write(&format!("{split}.arrays/{kind}/a.npy"), npy(&[1], &[1u8]));
            folder.write(&format!("{split}.arrays/{kind}/b.txt"), "");
        }
        assert_eq!(folder.run(&format!("pack {split} --out {split}.shards")).0, Some(0));
    }
    folder.write("names.txt", "ant\r\nbee\r\ncat\r\n");
    for (suffix, flags) in [
        (".csv", "--label kind"),
        (".csv", &format!("--label kind {TEXT}")),
        (".csv", "--label kind --column path --size 1"),
        (".jsonl", &format!("--label kind {TEXT}")),
        (".parquet", "--label kind --size 1"),
        (".shards", "--size 1"),
        ("", "--size 1"),
    ] {
        assert_eq!(
            folder.export(&format!("val{suffix} {flags}")).labels(),
            [0, 2],
            "{suffix} {flags}"
        );
        for training in
            [&format!("train{suffix}"), "train", "names.txt", "train.shards/classes.json"]
        {
            let line = format!("{suffix} {flags} --classes-from {training}");
            assert_eq!(folder.export(&format!("val{line}")).labels(), [0, 2], "{line}");
            folder.export(&format!("odd{line}")).assert_fails(1, &["\"dog\" is unknown"]);
        }
    }
    assert_eq!(folder.export("val.arrays --classes-from train.arrays").labels(), [0, 2]);
}

#[test]
fn names_that_nearly_agree_are_refused_unless_they_are_listed() {
    let folder = folder();
    folder.write("case.csv", "x,y\n1,Ant\n1,ant\n");
    folder.export("case.csv --label y").assert_fails(2, &["\"Ant\" and \"ant\" would be two"]);
    assert_eq!(folder.export("case.csv --label y --classes ant,Ant").labels(), [1, 0]);
    for class in ["caf\u{e9}", "cafe\u{301}"] {
        folder.write(&format!("p/{class}/a.png"), picture(1));
    }
    folder.export("p --size 1").assert_fails(2, &["Unicode form"]);
}

#[test]
fn a_column_that_is_called_folder_does_not_take_the_place_of_the_folders() {
    let folder = folder();
    folder.write("pets/cat/a.png", picture(1));
    folder.write("pets/dog/b.png", picture(2));
    folder.write(
        "pets/metadata.csv",
        "file_name,text,folder\ncat/a.png,red,dog\ndog/b.png,blue,cat\n",
    );
    assert_eq!(folder.export(&format!("pets {TEXT}")).labels(), [0, 1]);
    assert_eq!(folder.export(&format!("pets {TEXT} --label folder")).labels(), [1, 0]);
}

#[test]
fn a_cls_member_may_hold_a_name() {
    let (folder, png) = (folder(), picture(1));
    folder.write(
        "a.tar",
        shard(&[("0.png", &png), ("0.cls", b"dog"), ("1.png", &png), ("1.cls", b"cat")]),
    );
    assert_eq!(folder.export("a.tar --label cls").labels(), [1, 0]);
}

#[test]
fn ids_are_looked_up_for_the_rows_that_pass_the_filter() {
    let folder = folder();
    folder.write("set/train/7.png", picture(10));
    folder.write("set/test/8.png", picture(20));
    folder.write("set/all.csv", "id,part,label\n7,a,0\n8,b,1\n");
    assert_eq!(
        folder.export(&format!("set/all.csv --column id --where part=b {PIXEL}")).levels(),
        [20]
    );
}

#[test]
fn a_numeric_column_named_label_is_no_feature() {
    let folder = folder();
    folder.write("set.csv", "x,label\n1,7\n2,3\n");
    let export = folder.export("set.csv");
    assert_eq!((export.features(), export.labels()), (vec![1.0, 2.0], vec![7, 3]));
    assert_eq!(folder.export("set.csv --columns x,label").features(), [1.0, 7.0, 2.0, 3.0]);
    assert_eq!(folder.export("set.csv --classes 3,7").labels(), [1, 0]);
}

#[test]
fn na_in_a_csv_file_is_a_missing_label_unless_it_is_listed() {
    let folder = folder();
    folder.write("set.csv", "x,sex\n1,male\n2,NA\n3,female\n");
    folder.export("set.csv --label sex").assert_fails(1, &["NA", "line 3"]);
    assert_eq!(folder.export("set.csv --label sex --where sex!=null").labels(), [1, 0]);
    assert_eq!(folder.export("set.csv --label sex --classes female,male,NA").labels(), [1, 2, 0]);
}
