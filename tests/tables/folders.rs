//! Tables of many files.

use batchwell::ErrorKind::{Config, Data, Io};
use batchwell::table::{Column, Table};

use crate::support::*;

fn part(ids: std::ops::Range<i64>) -> Vec<u8> {
    numbered(ids, pages(100, false))
}

#[test]
fn a_folder_is_read_as_spark_writes_it() {
    let folder = Folder::new();
    folder.write("year=2023/city=New%20York/part-0.snappy.parquet", "");
    folder.write("year=2023/city=New%20York/part-1.snappy.parquet", part(0..0));
    folder.write("year=2023/city=New%20York/part-2.snappy.parquet", part(0..2));
    folder.write("year=2024/city=Oslo/part-0.snappy.parquet", part(2..3));
    folder.write("year=__HIVE_DEFAULT_PARTITION__/city=Oslo/part-0.snappy.parquet", part(3..4));
    for litter in [
        "_SUCCESS",
        "._SUCCESS.crc",
        "year=2024/city=Oslo/.part-0.snappy.parquet.crc",
        "_temporary/0/part-9.parquet",
    ] {
        folder.write(litter, "litter");
    }
    let table = Table::open(folder.root()).unwrap();
    assert_eq!(table.rows(), Some(4));
    let cities = table.vocabulary("city", 1).unwrap();
    assert_eq!(cities.words(), ["New York", "Oslo"]);
    let columns =
        ["id".into(), Column::new("year").fill_null(0), Column::new("city").vocabulary(&cities)];
    assert_eq!(
        vectors::<i64>(&table, columns).unwrap(),
        [0, 2023, 0, 1, 2023, 0, 2, 2024, 1, 3, 0, 1]
    );
    assert_eq!(
        scalars::<i64>(&table, Column::new("year").fill_null(0)).unwrap(),
        [2023, 2023, 2024, 0]
    );
    let glob = Table::open(folder.root().join("year=202?/**/*.parquet")).unwrap();
    assert_eq!(scalars::<i64>(&glob, "id").unwrap(), [0, 1, 2]);
}

#[test]
fn folder_names_may_hold_fractions_and_dates() {
    let folder = Folder::new();
    folder.write("rate=0.5/day=1970-01-03/a.parquet", part(0..1));
    folder.write("rate=2.0/day=1970-02-01/a.parquet", part(1..2));
    let table = Table::open(folder.root()).unwrap();
    assert_eq!(vectors::<f32>(&table, ["rate", "day"]).unwrap(), [0.5, 2.0, 2.0, 31.0]);
    assert_eq!(table.vocabulary("day", 1).unwrap().words(), ["1970-01-03", "1970-02-01"]);
}

#[test]
fn files_without_an_extension_are_found() {
    let folder = Folder::new();
    (0..40).for_each(|n| drop(folder.write(&format!("{n:06}_0"), part(3 * n..3 * n + 3))));
    folder.write("_SUCCESS", "");
    assert_eq!(scalars::<i64>(&Table::open(folder.root()).unwrap(), "id").unwrap(), up_to(120));
}

#[test]
fn a_list_of_files_beside_parquet_parts_is_not_taken_for_the_table() {
    let folder = Folder::new();
    folder.write("classes.csv", "id,name\n7,cat\n");
    (0..2).for_each(|n| drop(folder.write(&format!("part-{n}.parquet"), part(n..n + 1))));
    assert_eq!(scalars::<i64>(&Table::open(folder.root()).unwrap(), "id").unwrap(), [0, 1]);
}

#[test]
fn columns_may_move_but_a_file_that_differs_is_named() {
    let folder = Folder::new();
    folder.write("a.parquet", part(0..1));
    folder.write(
        "b.parquet",
        file("required double half; required int32 id;", [floats([0.5]), ints([1])]),
    );
    let table = Table::open(folder.root()).unwrap();
    assert_eq!(vectors::<f32>(&table, ["id", "half"]).unwrap(), [0.0, 0.0, 1.0, 0.5]);
    folder.write("c.parquet", file("required int64 id;", [ints([2])]));
    let read = |column| Table::open(folder.root()).and_then(|table| scalars::<f32>(&table, column));
    assert_eq!(read("id").unwrap(), [0.0, 1.0, 2.0]);
    assert_error(read("half"), Data, &["c.parquet", "a.parquet", "lacks", "half"]);
    folder.write(
        "c.parquet",
        file("required binary id (STRING); required double half;", [strings(["2"]), floats([1.0])]),
    );
    assert_error(read("id"), Data, &["c.parquet", "\"id\" (Text)"]);
}

#[test]
fn csv_files_may_each_be_saved_their_own_way() {
    let folder = Folder::new();
    folder.write("a.csv", "id,x\n0,0.5\n");
    folder.write("b.csv", "");
    folder.write("c.csv.gz", gzip("X;ID\n1,5;1\n"));
    folder.write("d.csv", "id,x\n");
    let table = Table::open(folder.root()).unwrap();
    assert_eq!(vectors::<f32>(&table, ["id", "x"]).unwrap(), [0.0, 0.5, 1.0, 1.5]);
    folder.write("e.csv", "id,y\n2,2\n");
    assert_eq!(scalars::<i64>(&Table::open(folder.root()).unwrap(), "id").unwrap(), [0, 1, 2]);
    assert_error(
        scalars::<f32>(&Table::open(folder.root()).unwrap(), "x"),
        Data,
        &["e.csv", "a.csv"],
    );
}

#[test]
fn a_source_without_tables_says_so() {
    let folder = Folder::new();
    assert_error(Table::open(folder.root()), Data, &["found no Parquet or CSV"]);
    assert_error(Table::open(folder.root().join("gone.csv")), Io, &["gone.csv"]);
    assert_error(Table::open(folder.write("empty.parquet", "")), Data, &["empty.parquet", "empty"]);
    let records = folder.write("rows.jsonl", "{\"a\":1,\"b\":2}\n{\"a\":3,\"b\":4}\n");
    assert_error(Table::open(records), Data, &["rows.jsonl", "is JSONL"]);
    assert_error(Table::open(""), Config, &["empty"]);
}

#[test]
fn a_delta_table_is_refused_unless_its_files_are_named() {
    let folder = Folder::new();
    folder.write("part-0.parquet", numbered(0..3, pages(100, false)));
    folder.write("_delta_log/00000000000000000000.json", "{}");
    assert_error(Table::open(folder.root()), batchwell::ErrorKind::Data, &["Delta Lake"]);
    assert_error(
        Table::open(folder.root().join("*.parquet")),
        batchwell::ErrorKind::Data,
        &["Delta Lake"],
    );
    assert_eq!(Table::open(folder.root().join("part-0.parquet")).unwrap().rows(), Some(3));
}

#[test]
fn parts_are_found_however_they_are_named() {
    let folder = Folder::new();
    for (id, name) in (0..).zip(["000000_0", "a.parquet", "b.parquet.gzip", "other/c.data"]) {
        folder.write(name, numbered(id..id + 1, pages(9, true)));
    }
    folder.write("README", "Notes on the table.");
    let ids =
        |source| scalars::<i64>(&Table::open(folder.root().join(source)).unwrap(), "id").unwrap();
    assert_eq!(ids(""), [0, 1, 2]);
    assert_eq!(ids("*"), [0, 1, 2]);
    assert_eq!(ids("other/*.data"), [3]);
    folder.write("000001_0", [0; 99]);
    assert_error(Table::open(folder.root()), batchwell::ErrorKind::Data, &["000001_0"]);
}

#[test]
fn a_password_with_a_slash_is_not_shown() {
    for password in ["hun/ter2", "h@un/ter2"] {
        let error =
            Table::open(format!("nothing://ann:{password}@bucket/a.csv")).unwrap_err().to_string();
        assert!(error.contains("nothing://bucket/a.csv") && !error.contains("ter2"), "{error}");
    }
}
