//! How the values of Parquet columns become fields.

use batchwell::ErrorKind::{Config, Data};
use batchwell::table::{Column, ColumnKind, Vocabulary, scalar, vector};
use batchwell::{Field, OnError, Ragged};

use crate::support::*;

#[test]
fn each_group_has_its_own_type() {
    let fields =
        "required boolean flag; required int32 price (DECIMAL(9,2)); required int32 day (DATE);
        required int64 at (TIMESTAMP(MICROS,true)); required int32 big (INTEGER(32,false));";
    let leaves = [
        ints([1, 0]),
        ints([1250, -300]),
        ints([19_000, -1]),
        ints([1_700_000_000_000_001, 0]),
        ints([-1, 7]),
    ];
    let (_folder, table) = open("a.parquet", file(fields, leaves));
    assert!(matches!(
        table.column("AT").unwrap().kind,
        ColumnKind::Time { per_second: 1_000_000, .. }
    ));
    let stream = table.select((
        vector::<f32>("dense", ["price".into(), "flag".into()]),
        vector::<i64>("ids", ["at".into(), "day".into(), "big".into()]),
        scalar::<u8>("label", "flag"),
    ));
    let batch = builder(stream.unwrap(), 2).build().unwrap().epoch(0).next().unwrap().unwrap();
    assert_eq!(values::<f32, _>(&batch, "dense"), [12.5, 1.0, -3.0, 0.0]);
    assert_eq!(
        values::<i64, _>(&batch, "ids"),
        [1_700_000_000_000_001, 19_000, u32::MAX.into(), 0, -1, 7]
    );
    assert_eq!(values::<u8, _>(&batch, "label"), [1, 0]);
    assert_error(
        scalars::<f32>(&table, "cost"),
        Config,
        &["a.parquet", "\"cost\"", "price", "big"],
    );
}

#[test]
fn integers_stay_exact_or_fail() {
    let large = [i64::MAX, (1 << 53) + 1, i64::MIN];
    let fields = "required int64 id; required int64 wide (INTEGER(64,false)); required double x;";
    let leaves = [ints(large), ints([1, -1, 2]), floats([2.0, 1e300, 0.5])];
    let (_folder, table) = open("a.parquet", file(fields, leaves));
    assert_eq!(scalars::<i64>(&table, "id").unwrap(), large);
    assert_eq!(scalars::<u64>(&table, "wide").unwrap(), [1, u64::MAX, 2]);
    assert_error(
        scalars::<i32>(&table, "id"),
        Data,
        &["row 0", "9223372036854775807 does not fit i32"],
    );
    assert_error(scalars::<i64>(&table, "wide"), Data, &["row 1", "does not fit i64"]);
    assert_error(scalars::<f32>(&table, "x"), Data, &["row 1", "1e300 does not fit f32"]);
    assert_error(scalars::<i64>(&table, "x"), Data, &["row 1", "does not fit i64"]);
}

#[test]
fn a_null_is_named_filled_or_skipped() {
    let groups = [[ints([1, 2]).levels(&[1, 1], &[])], [ints([3, 5]).levels(&[1, 0, 1], &[])]];
    let (_folder, table) =
        open("a.parquet", file_with(pages(9, false), "optional int64 age;", groups));
    assert_error(scalars::<f32>(&table, "age"), Data, &["a.parquet", "row 3,", "\"age\"", "null"]);
    let age = || Column::new("age");
    assert_eq!(scalars::<f32>(&table, age().fill_null(-0.5)).unwrap(), [1.0, 2.0, 3.0, -0.5, 5.0]);
    assert_eq!(scalars::<i64>(&table, age().fill_null(i64::MAX)).unwrap()[3], i64::MAX);
    let loader =
        builder(table.select(scalar::<i64>("x", "age")).unwrap(), 2).on_error(OnError::Skip);
    assert_eq!(gather::<i64, _>(loader.build().unwrap().epoch(0), "x").unwrap(), [1, 2, 3, 5]);
}

#[test]
fn a_fill_value_that_does_not_fit_is_refused_before_a_null_is_met() {
    let (_folder, table) = open("a.parquet", file("required int64 age;", [ints([1])]));
    let group = scalar::<u8>("x", Column::new("age").fill_null(-1));
    assert_error(table.select(group), Config, &["\"age\"", "fill value", "u8"]);
}

#[test]
fn strings_become_ids_alike_in_parquet_and_csv() {
    let leaves = [strings(["oslo", "bern", "oslo", "rome"]), ints([7, -3, 7, 7])];
    let (_parquet, parquet) =
        open("a.parquet", file("required binary city (STRING); required int32 shop;", leaves));
    let (_csv, csv) = open("a.csv", "city,shop\noslo,7\nbern,-3\noslo,7\nrome,7\n");
    let hash = |word: &str| (xxhash_rust::xxh3::xxh3_64(word.as_bytes()) % 1000) as i64;
    for table in [&parquet, &csv] {
        let hashed =
            vectors::<i64>(table, ["city", "shop"].map(|name| Column::new(name).hashed(1000)));
        assert_eq!(hashed.unwrap()[..4], ["oslo", "7", "bern", "-3"].map(hash));
        assert_eq!(table.vocabulary("city", 1).unwrap().words(), ["bern", "oslo", "rome"]);
        assert_eq!(table.vocabulary("shop", 1).unwrap().words(), ["-3", "7"]);
        let saved = serde_json::to_string(&parquet.vocabulary("city", 2).unwrap()).unwrap();
        let common: Vocabulary = serde_json::from_str(&saved).unwrap();
        assert_eq!(
            scalars::<i64>(table, Column::new("city").vocabulary(&common)).unwrap(),
            [0, 1, 0, 1]
        );
    }
    assert_error(scalars::<f32>(&parquet, "city"), Config, &["\"city\"", "hash"]);
    assert_error(scalars::<i64>(&parquet, Column::new("city").hashed(0)), Config, &["0 buckets"]);
}

const LIST: &str = "optional group v (LIST) { repeated group list { optional double element; } }";

#[test]
fn lists_of_one_length_are_vectors() {
    let leaf = floats([1.0, 2.0, 3.0]).levels(&[3, 3, 0, 2, 3], &[0, 1, 0, 0, 1]);
    let (_folder, table) = open("a.parquet", file(LIST, [leaf]));
    let filled = vectors::<f32>(&table, [Column::new("v").fill_null(9)]);
    assert_eq!(filled.unwrap(), [1.0, 2.0, 9.0, 9.0, 9.0, 3.0]);
    assert_error(vectors::<f32>(&table, ["v"]), Data, &["row 1", "null"]);
    assert_error(scalars::<f32>(&table, "v"), Config, &["\"v\"", "lists"]);
}

#[test]
fn lists_of_many_lengths_are_ragged() {
    let leaf = floats([1.0, 2.0, 3.0, 4.0]).levels(&[3, 1, 3, 3, 3, 0], &[0, 0, 0, 1, 1, 0]);
    let (_folder, table) = open("a.parquet", file(LIST, [leaf]));
    let (field, filled) =
        (|max| Ragged::<u8, _>::new("x", [max]), || Column::new("v").fill_null(0));
    assert_eq!(lists(&table, field(3), filled()).unwrap(), [&[1][..], &[], &[2, 3, 4], &[]]);
    assert_eq!(lists(&table, field(2).truncate(true), filled()).unwrap()[2], [2, 3]);
    assert_error(lists(&table, field(2), filled()), Data, &["row 2"]);
    assert_error(lists(&table, field(3), "v"), Data, &["row 3", "null"]);
    assert_error(vectors::<f32>(&table, ["v"]), Data, &["row 1", "ragged"]);
}

#[test]
fn even_lists_of_lists_are_laid_end_to_end() {
    let fields = "repeated group grid { repeated int32 cells; } required int32 id;";
    let (_folder, table) = open(
        "a.parquet",
        file(fields, [ints([1, 2, 3, 4]).levels(&[2; 4], &[0, 2, 1, 2]), ints([5])]),
    );
    assert_eq!(vectors::<f32>(&table, ["grid"]).unwrap(), [1.0, 2.0, 3.0, 4.0]);
    assert_eq!(scalars::<i64>(&table, "id").unwrap(), [5]);
}

#[test]
fn sparks_vectors_are_spelled_out() {
    let fields =
        "optional group features { required int32 type (INTEGER(8,true)); optional int32 size;
        optional group indices (LIST) { repeated group list { required int32 element; } }
        optional group values (LIST) { repeated group list { required double element; } } }";
    // Sparse, dense, null, and sparse with no entries.
    let leaves = [
        ints([0, 1, 0]).levels(&[1, 1, 0, 1], &[]),
        ints([3, 3]).levels(&[2, 1, 0, 2], &[]),
        ints([0, 2]).levels(&[3, 3, 1, 0, 2], &[0, 1, 0, 0, 0]),
        floats([7.0, 8.0, 1.0, 2.0, 3.0]).levels(&[3, 3, 3, 3, 3, 0, 2], &[0, 1, 0, 1, 1, 0, 0]),
    ];
    let (_folder, table) = open("a.parquet", file(fields, leaves));
    let dense = vectors::<i8>(&table, [Column::new("features").fill_null(-1)]);
    assert_eq!(dense.unwrap(), [7, 0, 8, 1, 2, 3, -1, -1, -1, 0, 0, 0]);
}

#[test]
fn binary_columns_reach_a_fill() {
    let fields = "optional group image { optional binary bytes; optional binary path (STRING); } required int64 label;";
    let leaves = [
        strings([&b"\xFF\x00\x01"[..], b""]).levels(&[2, 0, 2], &[]),
        strings(["a.png"]).levels(&[2, 0, 1], &[]),
        ints([4, 5, 6]),
    ];
    let (_folder, table) = open("a.parquet", file(fields, leaves));
    let stream = table.map(
        ["image.bytes", "label"],
        Field::<i64, _>::new("x", [2]),
        |record, mut out, _| {
            (out[0], out[1]) =
                (record.bytes(0)?.iter().map(|&byte| i64::from(byte)).sum(), record.get(1)?);
            Ok(())
        },
    );
    let loader = builder(stream.unwrap(), 8).on_error(OnError::Skip).build().unwrap();
    assert_eq!(gather::<i64, _>(loader.epoch(0), "x").unwrap(), [256, 4, 0, 6]);
    assert_mentions(&loader.bad_samples()[0], &["a.parquet", "row 1", "image.bytes", "null"]);
}
