//! Rows that are left out by their stored values.

use ::parquet::file::properties::WriterProperties;
use batchwell::ErrorKind::{Checkpoint, Config, Data};
use batchwell::table::{Table, scalar};
use batchwell::{Dataset, Filter, OnError, Ragged, Result, Stream};

use crate::support::*;

fn kept(table: &Table, conditions: &[&str]) -> Result<Vec<i64>> {
    let filtered = conditions
        .iter()
        .try_fold(table.clone(), |table, condition| table.filter(Filter::new(condition)?));
    scalars(&filtered?, "id")
}

#[test]
fn parquet_and_csv_keep_the_same_rows() {
    let csv = "id,score,lang,day,ok,big\n0,0.5,en,1970-01-01,true,9007199254740993\n1,,de,1970-01-02,false,9007199254740992\n\
               2,10,,1970-01-03,true,0\n3,2,en gb,1970-01-04,false,0\n";
    let fields = "required int64 id; optional double score; optional binary lang (STRING); required int32 day (DATE);
                  required boolean ok; required int64 big;";
    let leaves = [
        ints(0..4),
        floats([0.5, 10.0, 2.0]).levels(&[1, 0, 1, 1], &[]),
        strings(["en", "de", "en gb"]).levels(&[1, 1, 0, 1], &[]),
        ints(0..4),
        ints([1, 0, 1, 0]),
        ints([(1 << 53) + 1, 1 << 53, 0, 0]),
    ];
    for (_folder, table) in [open("a.csv", csv), open("a.parquet", file(fields, leaves))] {
        for (conditions, ids) in [
            (&["score >= 2"][..], &[2, 3][..]),
            (&["score<2"], &[0]),
            (&["score != 2"], &[0, 2]),
            (&["score = null"], &[1]),
            (&["lang = en"], &[0]),
            (&["lang != 'en'"], &[1, 3]),
            (&["LANG == \"en gb\""], &[3]),
            (&["lang > de", "score <= 0.5"], &[0]),
            (&["day > 1970-01-02"], &[2, 3]),
            (&["ok = true"], &[0, 2]),
            (&["big = 9007199254740993"], &[0]),
        ] {
            assert_eq!(kept(&table, conditions).unwrap(), ids, "{conditions:?}");
        }
        let closures = Filter::text("lang", |lang| lang.starts_with("en"))
            .and(Filter::number("score", |score| score > 1.0));
        assert_eq!(scalars::<i64>(&table.filter(closures).unwrap(), "id").unwrap(), [3]);
        assert_error(kept(&table, &["scor > 1"]), Config, &["no column \"scor\""]);
    }
}

#[test]
fn a_condition_that_makes_no_sense_is_refused() {
    for condition in [
        "",
        "x",
        "x =",
        "= 1",
        "x => 1",
        "x <> 1",
        "x > 1 and y < 2",
        "x < null",
        "hash(x) = 0.5",
        "hash(x) < 2",
    ] {
        assert_error(Filter::new(condition), Config, &["the condition"]);
    }
    let fields = "required int64 id; repeated int32 list; required int64 at (TIMESTAMP_MILLIS);";
    let (_folder, table) = open(
        "a.parquet",
        file(fields, [ints(0..2), ints([1, 2]).levels(&[1, 1], &[0, 0]), ints([0, 90_000_000])]),
    );
    assert_error(kept(&table, &["id = one"]), Config, &["a.parquet", "\"id\"", "\"one\""]);
    assert_error(kept(&table, &["list = 1"]), Config, &["holds lists"]);
    assert_error(kept(&table, &["id > 5"]), Data, &["no row passes"]);
    assert_eq!(kept(&table, &["at >= 1970-01-02T01:00:00"]).unwrap(), [1]);
}

#[test]
fn a_row_that_cannot_be_judged_is_bad_and_keeps_its_place() {
    let (_folder, table) = open("a.csv", "id,score\n0,1\n1,9\n2,high\n3,9,9\n4,9\n");
    let rows = table
        .filter(Filter::new("score > 5").unwrap())
        .unwrap()
        .select(scalar::<i64>("x", "id"))
        .unwrap();
    let loader = builder(rows, 9).on_error(OnError::Skip).build().unwrap();
    assert_eq!(gather::<i64, _>(loader.epoch(0), "x").unwrap(), [1, 4]);
    assert_mentions(&loader.bad_samples()[0], &["line 4", "needs a number in \"score\"", "high"]);
    assert_mentions(&loader.bad_samples()[1], &["line 5", "3 fields"]);

    let leaves = [ints(0..4), floats([1.0, 1.0, 1.0]).levels(&[1, 1, 1, 0], &[])];
    let (_folder, table) = open("a.parquet", file("required int64 id; optional double x;", leaves));
    assert_error(
        scalars::<f32>(&table.filter(Filter::new("id > 1").unwrap()).unwrap(), "x"),
        Data,
        &["row 3, column \"x\""],
    );
}

#[test]
fn lists_and_strings_stay_with_their_rows() {
    let fields = "required int64 id; repeated int32 list; required binary name (STRING);";
    let leaves = [
        ints(0..4),
        ints(1..=5).levels(&[1, 1, 0, 1, 1, 1], &[0, 1, 0, 0, 0, 1]),
        strings(["a", "bb", "", "dddd"]),
    ];
    let (_folder, table) = open("a.parquet", file(fields, leaves));
    let table = table.filter(Filter::number("id", |id| id % 2.0 == 1.0)).unwrap();
    assert_eq!(lists::<i32>(&table, Ragged::new("x", [4]), "list").unwrap(), [vec![], vec![4, 5]]);
    assert_eq!(table.vocabulary("name", 1).unwrap().words(), ["bb", "dddd"]);
}

#[test]
fn statistics_and_folders_rule_out_what_cannot_pass() {
    let group = |first: i64| {
        let ids = first..first + 100;
        [
            ints(ids.clone()),
            floats(ids.clone().map(|id| -id as f64)),
            strings(ids.clone().map(|id| format!("{id:04}"))),
            ints(ids.map(|id| id * 4_000_000)),
        ]
    };
    let fields = "required int64 id; required float x; required binary name (STRING); required int32 u (UINT_32);";
    let folder = Folder::new();
    for year in 0..2 {
        let groups = (0..5).map(|number| group(500 * year + 100 * number));
        folder.write(
            &format!("year={year}/a.parquet"),
            file_with(WriterProperties::builder(), fields, groups),
        );
    }
    let table = Table::open(folder.root()).unwrap();
    for (condition, groups, ids) in [
        ("id < 100", 1, 0..100),
        ("id <= 100", 2, 0..101),
        ("id = 499", 1, 499..500),
        ("id > 898.5", 2, 899..1000),
        ("x >= -150", 2, 0..151),
        ("name >= '0950'", 1, 950..1000),
        ("u >= 2800000000", 3, 700..1000),
        ("year = 1", 5, 500..1000),
        ("id != 0", 10, 1..1000),
    ] {
        let rows = table
            .filter(Filter::new(condition).unwrap())
            .unwrap()
            .select(scalar::<i64>("x", "id"))
            .unwrap();
        assert_eq!(rows.partitions(), groups, "{condition}");
        assert_eq!(kept(&table, &[condition]).unwrap(), Vec::from_iter(ids), "{condition}");
    }
}

#[test]
fn blocks_without_a_row_that_passes_are_passed_over() {
    let (_folder, table) = open("a.parquet", numbered(0..400_000, pages(5000, false)));
    let table = table.filter(Filter::number("id", |id| id % 150_000.0 < 2.0)).unwrap();
    assert_eq!(
        scalars::<f32>(&table, "half").unwrap(),
        [0.0, 0.5, 75_000.0, 75_000.5, 150_000.0, 150_000.5]
    );
}

#[test]
fn a_split_by_key_is_the_same_in_every_format_and_loses_nothing() {
    let csv: String = (0..2000).map(|id| format!("{id},{}\n", id % 500)).collect();
    let leaves = [ints(0..2000), ints((0..2000).map(|id| id % 500))];
    let (train, valid) = Filter::split("user", 0.2).unwrap();
    let tables = [
        open("a.csv", format!("id,user\n{csv}")),
        open("floats.csv", format!("id,user\n{}", csv.replace('\n', ".0\n"))),
        open("a.parquet", file("required int64 id; required int32 user;", leaves)),
    ];
    for (_folder, table) in &tables {
        let [train, valid] = [&train, &valid]
            .map(|side| scalars::<i64>(&table.filter(side.clone()).unwrap(), "id").unwrap());
        assert_eq!((valid.len(), &valid[..5]), (372, &[0, 1, 3, 4, 5][..]));
        assert!(valid.iter().all(|id| valid.contains(&(id % 500))));
        assert_eq!(kept(table, &["hash(user) < 0.2"]).unwrap(), valid);
        assert_eq!(sorted([train, valid].concat()), up_to(2000));
    }
}

#[test]
fn a_filtered_table_has_full_batches_resumes_and_loads() {
    let (_folder, table) = open("a.parquet", numbered(0..300_000, pages(5000, true)));
    let rows = |condition| {
        table
            .filter(Filter::new(condition).unwrap())
            .unwrap()
            .select(scalar::<i64>("x", "id"))
            .unwrap()
    };
    let loader = |condition| {
        builder(rows(condition), 1000).shuffle(true).shuffle_window(9000).build().unwrap()
    };
    let batches: Vec<_> = loader("hash(id) < 0.1").epoch(0).map(Result::unwrap).collect();
    assert!(batches[..batches.len() - 1].iter().all(|batch| batch.len() == 1000));
    let (all, place) = (
        batches.iter().flat_map(|batch| values::<i64, _>(batch, "x")).collect::<Vec<_>>(),
        batches[16].checkpoint(),
    );
    assert_eq!(
        gather::<i64, _>(loader("hash(id) < 0.1").resume(&place).unwrap(), "x").unwrap(),
        all[17_000..]
    );
    assert_error(loader("hash(id) < 0.2").resume(&place), Checkpoint, &["fingerprint"]);
    assert_eq!(rows("hash(id) < 0.1").load().unwrap().len(), all.len());
}
