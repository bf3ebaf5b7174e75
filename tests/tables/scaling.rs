//! Statistics, standardising, and lists for models.

use batchwell::ErrorKind::{Config, Data};
use batchwell::table::{Column, ColumnStatistics, Table, columns, vector};
use batchwell::{Field, Ragged};

use crate::support::*;

#[track_caller]
fn assert_close(ours: &[f64], expected: &[f64]) {
    assert!(
        ours.len() == expected.len()
            && ours.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6),
        "{ours:?}"
    );
}

#[test]
fn statistics_are_found_across_files_saved_and_used_again() {
    let folder = Folder::new();
    // The squares of `far` would lose its deviation.
    folder.write("train/a.csv", "far,visits,same\n1000000001,0,7\n,3,7\n");
    folder.write("train/b.csv", "far,visits,same\n1000000003,,7\n1000000005,15,7\n");
    let columns = ["far".into(), Column::new("visits").fill_null(0).log1p(), "same".into()];
    let measured = Table::open(folder.root().join("train")).unwrap().statistics(columns).unwrap();
    let ColumnStatistics { count, missing, mean, deviation, min, max, .. } = measured[0];
    assert_close(
        &[count as f64, missing as f64, mean, deviation, min, max],
        &[3.0, 1.0, 1e9 + 3.0, (8f64 / 3.0).sqrt(), 1e9 + 1.0, 1e9 + 5.0],
    );
    assert_close(&[measured[1].mean, measured[1].max], &[64f64.ln() / 4.0, 16f64.ln()]);

    let saved: Vec<ColumnStatistics> =
        serde_json::from_str(&serde_json::to_string(&measured).unwrap()).unwrap();
    let (_folder, valid) = open("valid.csv", "far,visits,same\n1000000005,,8\n,3,7\n");
    let rows = vectors::<f64>(&valid, saved.iter().map(ColumnStatistics::standardized)).unwrap();
    let spread = 2.75f64.sqrt();
    assert_close(&rows, &[1.5f64.sqrt(), -1.5 / spread, 1.0, 0.0, 0.5 / spread, 0.0]);
}

#[test]
fn parquet_is_scaled_before_it_is_rounded() {
    let leaves = [floats([1e9 + 1.0, 1e9 + 3.0]), floats([0.0, -1.0]), strings(["a", "b"])];
    let (_folder, table) = open(
        "a.parquet",
        file("required double x; required double y; required binary name (STRING);", leaves),
    );
    assert_eq!(
        scalars::<f32>(&table, table.statistics(["x"]).unwrap()[0].standardized()).unwrap(),
        [-1.0, 1.0]
    );
    assert_error(
        scalars::<f32>(&table, Column::new("y").log1p()),
        Data,
        &["row 1", "-1 has no log1p"],
    );
    assert_error(table.statistics(["name"]), Config, &["\"name\" has no numbers"]);
}

#[test]
fn lists_give_their_last_values_and_reach_a_record() {
    let levels = |leaf: Leaf| leaf.levels(&[1, 1, 1, 1], &[0, 1, 1, 0]);
    let leaves = [levels(ints(1..=4)), levels(strings(["a", "b", "c", "d"]))];
    let (_folder, table) =
        open("a.parquet", file("repeated int32 seen; repeated binary tags (STRING);", leaves));
    let last = Column::new("seen").last(2);
    assert_eq!(
        lists::<i32>(&table, Ragged::new("x", [2]), last.clone()).unwrap(),
        [vec![2, 3], vec![4]]
    );
    assert_eq!(vectors::<i32>(&table, [last.clone().fill_null(-1)]).unwrap(), [2, 3, -1, 4]);
    assert_error(vectors::<i32>(&table, [last]), Data, &["row 1", "fill value"]);

    let sums = table.map(["seen", "tags"], Field::<i64, _>::new("x", []), |record, mut out, _| {
        let tags = record.texts(1)?.collect::<Result<String, _>>()?;
        out.fill(record.list::<i64>(0)?.sum::<Result<i64, _>>()? * 10 + i64::from(tags == "abc"));
        Ok(())
    });
    assert_eq!(
        gather::<i64, _>(builder(sums.unwrap(), 2).build().unwrap().epoch(0), "x").unwrap(),
        [61, 40]
    );
}

#[test]
fn a_vector_takes_names_in_every_form() {
    let (_folder, table) = open("a.csv", "a,b\n1,2\n");
    let names = vec!["a".to_owned(), "b".to_owned()];
    for group in [
        vector::<f32>("x", columns(["a", "b"])),
        vector("x", ["a".into(), "b".into()]),
        vector("x", ["a".into(), Column::new("b")]),
        vector("x", columns(&names)),
        vector("x", names.iter().map(Into::into)),
    ] {
        let loader = builder(table.select(group).unwrap(), 1).build().unwrap();
        assert_eq!(gather::<f32, _>(loader.epoch(0), "x").unwrap(), [1.0, 2.0]);
    }
}
