//! Tables of many floats, which are converted eight columns at a time.

use batchwell::OnError;
use batchwell::table::{Column, scalar, vector};

use crate::support::*;

const ROWS: usize = 5000;
const COLUMNS: usize = 37;

fn value(row: usize, column: usize) -> f64 {
    match (row, column) {
        (70, 3) => f64::INFINITY,
        (130 | 4999, 20 | 36) => 1e300,
        _ => (row * 64 + column) as f64 + 0.5,
    }
}

/// The dictionaries fill after a few pages, and the columns go on without them.
fn as_parquet() -> Vec<u8> {
    let fields: String = (0..COLUMNS).map(|column| format!("required double c{column};")).collect();
    let leaves = (0..COLUMNS).map(|column| floats((0..ROWS).map(|row| value(row, column))));
    let properties = pages(300, false).set_dictionary_page_size_limit(5000);
    file_with(
        properties,
        &format!("{fields} required int64 id;"),
        [leaves.chain([ints(0..ROWS as i64)])],
    )
}

fn as_csv() -> Vec<u8> {
    let header: String = (0..COLUMNS).map(|column| format!("c{column},")).collect();
    let line = |row| {
        (0..COLUMNS).map(|column| format!("{:?},", value(row, column))).collect::<String>()
            + &format!("{row}\n")
    };
    format!("{header}id\n{}", (0..ROWS).map(line).collect::<String>()).into_bytes()
}

#[test]
fn every_value_reaches_its_place_and_an_overflow_is_named() {
    for (name, contents) in [("a.parquet", as_parquet()), ("a.csv", as_csv())] {
        let (_folder, table) = open(name, contents);
        let columns = |range: std::ops::Range<usize>| range.map(|n| Column::new(format!("c{n}")));
        for (shuffle, threads) in [(false, 0), (true, 3)] {
            let fields = (
                vector::<f32>("a", columns(0..21)),
                scalar::<i64>("id", "id"),
                vector::<f32>("b", columns(21..COLUMNS)),
            );
            let settings = builder(table.select(fields).unwrap(), 100).on_error(OnError::Skip);
            let (loader, mut seen) =
                (settings.shuffle(shuffle).threads(threads).build().unwrap(), Vec::<i64>::new());
            for batch in loader.epoch(0).map(Result::unwrap) {
                let (a, ids, b) = batch.views();
                for (at, &id) in ids.iter().enumerate() {
                    let row: Vec<f32> = a.row(at).iter().chain(b.row(at)).copied().collect();
                    assert_eq!(
                        row,
                        (0..COLUMNS).map(|n| value(id as usize, n) as f32).collect::<Vec<_>>()
                    );
                }
                seen.extend(ids);
            }
            let good: Vec<i64> = (0..ROWS as i64).filter(|id| ![130, 4999].contains(id)).collect();
            assert!(sorted(seen) == good, "{name}");
            assert_eq!(loader.bad_samples().len(), 2);
            assert_mentions(&loader.bad_samples()[0], &[name, "\"c20\"", "does not fit f32"]);
        }
    }
}
