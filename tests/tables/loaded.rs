//! Tables that are loaded whole.

use batchwell::ErrorKind::Config;
use batchwell::table::{Table, Windows, scalar, vector};
use batchwell::{Dataset, Stream};

use crate::support::*;

#[test]
fn a_loaded_table_is_reached_by_index_and_fully_shuffled() {
    let groups = [0..300, 300..1000].map(|ids| [ints(ids)]);
    let parquet = file_with(pages(100, false), "required int64 id;", groups);
    let csv: String = (0..1000).map(|id| format!("{id}\n")).collect();
    for (_folder, table) in [open("a.parquet", parquet), open("a.csv", format!("id\n{csv}"))] {
        let rows = table.select(scalar::<i64>("id", "id")).unwrap().load().unwrap();
        assert_eq!(rows.len(), 1000);
        let loader = builder(rows, 100).shuffle(true).build().unwrap();
        assert_eq!(
            values::<i64, _>(&loader.batch_of(&[999, 0, 300]).unwrap(), "id"),
            [999, 0, 300]
        );
        let ids: Vec<i64> = gather(loader.epoch(0), "id").unwrap();
        assert!(ids[..100].iter().any(|&id| id >= 900));
        assert_eq!(sorted(ids), up_to(1000));
    }
}

#[test]
fn windows_never_cross_two_series() {
    let text = "shop,sold\na,1\nb,11\na,2\nb,12\nc,21\na,3\nb,13\na,4\na,5\n";
    let (_folder, table) = open("a.csv", text);
    let cut = |shape| {
        let group = |name| vector::<i64>(name, ["sold".into()]);
        let loader = builder(table.windows(group("past"), group("future"), shape)?, 2).build()?;
        Ok([gather::<i64, _>(loader.epoch(0), "past")?, gather(loader.epoch(0), "future")?])
    };
    let by_shop = || Windows::new(2, 1).series("shop");
    assert_eq!(cut(by_shop()).unwrap(), [&[1, 2, 2, 3, 3, 4, 11, 12][..], &[3, 4, 5, 13]]);
    assert_eq!(cut(by_shop().stride(2)).unwrap()[1], [3, 5, 13]);
    assert_eq!(cut(Windows::new(7, 2)).unwrap()[1], [4, 5]);
    assert_error(cut(Windows::new(5, 1).series("shop")), Config, &["no series has the 6 rows"]);
}

fn windows_of_x(table: &Table, shape: Windows) -> batchwell::Result<impl Dataset + use<>> {
    let group = |name| vector::<i64>(name, ["x".into()]);
    table.windows(group("past"), group("future"), shape)
}

#[test]
fn windows_that_share_rows_are_not_split_at_random() {
    let (_folder, table) = open("a.csv", format!("x\n{}", "1\n".repeat(12)));
    let halve = |shape| {
        batchwell::split(windows_of_x(&table, shape)?, 0.5, 0).map(|(training, _)| training.len())
    };
    assert_error(halve(Windows::new(2, 1)), Config, &["windows overlap"]);
    assert_eq!(halve(Windows::new(2, 1).stride(3)).unwrap(), 2);
    assert_eq!(halve(Windows::new(2, 1).allow_random_split()).unwrap(), 5);
}

#[test]
fn a_series_does_not_close_up_over_a_row_of_nulls() {
    let (_folder, table) = open("a.csv", "x,y\n1,1\n2,2\n,\n4,4\n");
    let count = windows_of_x(&table, Windows::new(1, 1)).map(|windows| windows.len());
    assert_error(count, Config, &["line 4", "keep_empty_rows"]);
}
