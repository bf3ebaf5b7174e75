//! Which column is what.

use ::parquet::file::metadata::KeyValue;
use ::parquet::file::properties::WriterProperties;

use crate::files::parquet::file_with;
use crate::support::*;

const NESTED: &str =
    "required group m (LIST) { repeated group list { required group element (LIST) {
    repeated group list { required int64 element; } } } }";

#[test]
fn pictures_and_labels_are_found_under_other_names() {
    let folder = folder();
    let fields =
        "required group img { required binary bytes; required binary path (UTF8); } required int64";
    let leaves = || [strings([picture(1), picture(2)]), strings(["a", "b"]), ints([7, 9])];
    folder.write("a.parquet", parquet(&format!("{fields} labels;"), leaves()));
    let export = folder
        .export(&format!("a.parquet {PIXEL}"))
        .noting(&["\"img.bytes\" for the pictures", "\"labels\" for the label"]);
    assert_eq!((export.levels(), export.labels()), (vec![1, 2], vec![7, 9]));
    folder.write("b.parquet", parquet(&format!("{fields} width;"), leaves()));
    folder.export(&format!("b.parquet {PIXEL}")).without_labels();
    folder.write(
        "sound.parquet",
        parquet(&format!("{fields} x;"), [strings(["RIFF"]), strings(["a"]), ints([7])]),
    );
    assert_eq!(folder.export("sound.parquet").noting(&["not numeric"]).features(), [7.0]);
}

#[test]
fn a_column_may_be_all_null_in_one_part() {
    for (empty, full) in [(0, 1), (1, 0)] {
        let (folder, mut expected) = (folder(), [2.5; 2]);
        expected[empty] = 0.0;
        let nothing = ints([]).levels(&[0], &[]);
        folder.write(
            &format!("parts/{empty}.parquet"),
            parquet("optional int32 x (UNKNOWN);", [nothing]),
        );
        folder.write(
            &format!("parts/{full}.parquet"),
            parquet("required double x;", [floats([2.5])]),
        );
        folder.write(&format!("sheets/{empty}.csv"), "x,y\n,1\n");
        folder.write(&format!("sheets/{full}.csv"), "x,y\n2.5,0\n");
        assert_eq!(folder.export("parts --fill-null 0").features(), expected);
        assert_eq!(folder.export("sheets --label y --fill-null 0").features(), expected);
        folder.export("parts").assert_fails(1, &[&format!("{empty}.parquet"), "null"]);
    }
    let folder = folder();
    let leaves = [floats([1.0]), ints([]).levels(&[0], &[])];
    folder.write("a.parquet", parquet("required double x; optional int32 note (UNKNOWN);", leaves));
    assert_eq!(folder.export("a.parquet").noting(&["\"note\" (Null)"]).features(), [1.0]);
}

#[test]
fn only_the_columns_that_are_read_must_match() {
    let folder = folder();
    folder.write(
        "p/0.parquet",
        parquet("required int64 x; required int64 y;", [ints([1]), ints([0])]),
    );
    let fields = "required binary y (UTF8); required double x; required int64 z;";
    folder.write("p/1.parquet", parquet(fields, [strings(["a"]), floats([2.5]), ints([0])]));
    folder.write("c/0.csv", "x,y\n1,0\n");
    folder.write("c/1.csv", "z,x\n0,2.5\n");
    for source in ["p", "c"] {
        assert_eq!(folder.export(&format!("{source} --columns x")).features(), [1.0, 2.5]);
        folder.export(&format!("{source} --columns x,y")).assert_fails(1, &["/1.", "\"y\""]);
        folder.export(source).assert_fails(1, &["/1.", "--columns"]);
    }
}

#[test]
fn a_pandas_index_is_no_feature_in_all_parts_or_in_some() {
    let folder = folder();
    folder.write("c/0.csv", "x\n0.5\n");
    folder.write("c/1.csv", "Unnamed: 0.1,Unnamed: 0,x\n0,90,0.75\n");
    assert_eq!(folder.export("c").features(), [0.5, 0.75]);
    assert_eq!(folder.export("c/1.csv").noting(&["index"]).features(), [0.75]);

    let note = KeyValue::new("pandas".into(), r#"{"index_columns": ["row"]}"#.to_owned());
    let properties = WriterProperties::builder().set_key_value_metadata(Some(vec![note]));
    folder.write("p/0.parquet", parquet("required double x;", [floats([0.5])]));
    folder.write(
        "p/1.parquet",
        file_with(
            properties,
            "required double x; required int64 row;",
            [[floats([0.75]), ints([90])]],
        ),
    );
    folder.write(
        "p/2.parquet",
        parquet("required double x; required int64 __index_level_0__;", [floats([1.0]), ints([3])]),
    );
    assert_eq!(folder.export("p").noting(&["\"row\""]).features(), [0.5, 0.75, 1.0]);
    assert_eq!(folder.export("p/1.parquet --columns row").features(), [90.0]);
}

#[test]
fn nan_is_filled_or_noted() {
    let folder = folder();
    // Enough rows and columns for each of the fast ways to convert.
    let column = || floats((0..130).map(|row| if row == 70 { f64::NAN } else { 1.0 }));
    let fields: String = (0..9).map(|number| format!("required double x{number};")).collect();
    folder.write("a.parquet", parquet(&fields, (0..9).map(|_| column())));
    let expected: Vec<_> = (0..130 * 9).map(|at| if at / 9 == 70 { -1.0 } else { 1.0 }).collect();
    assert_eq!(folder.export("a.parquet --fill-null -1").features(), expected);
    assert_mentions(folder.run("check a.parquet").1, &["9 values are NaN"]);
}

#[test]
fn lists_of_lists_are_read_flat_if_they_are_even() {
    let folder = folder();
    let write = |name, repetitions: &[i16]| {
        let values =
            ints(1..=repetitions.len() as i64).levels(&vec![2; repetitions.len()], repetitions);
        folder.write(name, parquet(NESTED, [values]));
    };
    write("even.parquet", &[0, 2, 1, 2, 0, 2, 1, 2]);
    assert_eq!(folder.export("even.parquet").features(), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]);
    write("within.parquet", &[0, 1, 2, 2]);
    folder.export("within.parquet").assert_fails(1, &["row 0", "inner lists differ"]);
    write("between.parquet", &[0, 2, 1, 2, 0, 2, 2, 2]);
    folder.export("between.parquet").assert_fails(1, &["row 1", "inner lists differ"]);
}

/// Arrow 10 wrote each page's values where the second version of a page has its rows.
#[test]
fn a_page_that_miscounts_its_rows_does_not_shift_a_list() {
    const ROWS: i64 = 600;
    let properties = crate::files::parquet::pages(20, false)
        .set_writer_version(::parquet::file::properties::WriterVersion::PARQUET_2_0)
        .set_dictionary_enabled(false);
    let lists = ints((0..ROWS).flat_map(|row| [row; 2]))
        .levels(&[1; 2 * ROWS as usize], &[0, 1].repeat(ROWS as usize));
    let mut file =
        file_with(properties, "repeated int64 x; required int64 y;", [[lists, ints(0..ROWS)]]);
    // In Thrift's compact form: 40 values, no nulls and 20 rows.
    let places: Vec<_> = memchr::memmem::find_iter(&file, &[0x15, 80, 0x15, 0, 0x15, 40]).collect();
    assert_eq!(places.len(), 30);
    places.into_iter().for_each(|at| file[at + 5] = 80);
    let folder = folder();
    folder.write("a.parquet", file);
    let export = folder.export("a.parquet --label y --shuffle-window 100 --rank 3 --world-size 4");
    let expected: Vec<_> = export.labels().iter().flat_map(|&row| [row as f32; 2]).collect();
    assert_eq!((export.labels().len(), export.features()), (150, expected));
}

#[test]
fn id_columns_stay_exact_or_are_hashed() {
    let folder = folder();
    folder.write("a.csv", "price,item,city,y\n0.5,16777217,Oslo,1\n1.5,3,,0\n");
    let fields = "required double price; required int64 item; optional binary city (UTF8); required int64 y;";
    let city = strings(["Oslo"]).levels(&[1, 0], &[]);
    let leaves = [floats([0.5, 1.5]), ints([16_777_217, 3]), city, ints([1, 0])];
    folder.write("a.parquet", parquet(fields, leaves));
    let hashed = |text: &str| (twox_hash::XxHash3_64::oneshot(text.as_bytes()) % 1000) as i64;
    for source in ["a.csv", "a.parquet", "a.parquet --elastic"] {
        let export = |flags: &str| folder.export(&format!("{source} --label y {flags}"));
        let exact = export("--id-columns item");
        assert_eq!(exact.field::<i64>("ids"), [16_777_217, 3]);
        assert_eq!((exact.features(), exact.labels()), (vec![0.5, 1.5], vec![1, 0]));

        let both = export("--id-columns city,item --hash-ids 1000 --fill-null -1").without_notes();
        assert_eq!(both.field::<i64>("ids"), [hashed("Oslo"), hashed("16777217"), -1, hashed("3")]);

        export("--id-columns city --fill-null 0")
            .assert_fails(2, &["\"city\" holds text", "--hash-ids"]);
        export("--id-columns city --hash-ids 9").assert_fails(1, &["city", "null"]);
        export("--id-columns price").assert_fails(1, &["price", "0.5"]);
        export("--hash-ids 9").assert_fails(2, &["--hash-ids would have no effect"]);
        export("--columns price,y").noting(&["\"y\" is the label"]);
    }
    folder.write("b.csv", "user,item\nann,7\n");
    let fields = &folder.json("check b.csv --id-columns user,item --hash-ids 9")["fields"];
    assert_eq!((fields[0]["name"].as_str(), fields.as_array().unwrap().len()), (Some("ids"), 1));
}
