//! Text in the columns of tables.

use batchwell::ErrorKind::{Config, Data};
use batchwell::table::Table;
use batchwell::text::{TextKeys, Texts};
use batchwell::{DynLayout, IntoSource, Result, Source};

use crate::files::parquet::{file, ints, strings};
use crate::support::*;

fn both_ways(table: &Table, keys: &TextKeys) -> [Result<Source<DynLayout>>; 2] {
    let loaded =
        Texts::from_table(table, keys.clone()).and_then(|texts| characters().dataset(texts));
    [
        loaded.map(IntoSource::into_source),
        characters().table(table, keys.clone()).map(IntoSource::into_source),
    ]
}

#[test]
fn csv_and_parquet_give_the_same_texts_and_labels() {
    let folder = Folder::new();
    // Impala and old versions of Spark do not mark strings as text.
    let parquet = |mark| {
        let fields = format!(
            "required binary q {mark}; required binary a {mark}; required binary mood {mark}; required int32 stars;"
        );
        file(
            &fields,
            [
                strings(["None", "a,\n\"b\""]),
                strings(["1", ""]),
                strings(["sad", "glad"]),
                ints([5, 2]),
            ],
        )
    };
    let paths = [
        folder.write("a.csv", "q,a,mood,stars\nNone,1,sad,5\n\"a,\n\"\"b\"\"\",,glad,2\n"),
        folder.write("a.parquet", parquet("(STRING)")),
        folder.write("b.parquet", parquet("")),
    ];
    for table in paths.map(|path| Table::open(path).unwrap()) {
        for (label, labels) in [("mood", [[1], [0]]), ("stars", [[5], [2]])] {
            for source in both_ways(&table, &TextKeys::new("q").pair("a").label(label)) {
                let loader = builder(source.unwrap()).build().unwrap();
                assert_eq!(spelled(loader.epoch(0)).unwrap(), ["None1", "a,\n\"b\""]);
                assert_eq!(rows(loader.epoch(0), "label").unwrap(), labels);
            }
        }
    }
}

#[test]
fn a_null_text_names_its_file_and_row() {
    let folder = Folder::new();
    let part = |levels: &[i16]| {
        file("optional binary text (STRING);", [strings(["a"]).levels(levels, &[])])
    };
    folder.write("a.parquet", part(&[1]));
    folder.write("b.parquet", part(&[1, 0]));
    for source in both_ways(&Table::open(folder.root()).unwrap(), &TextKeys::new("text")) {
        assert_error(field(source.unwrap(), "input_ids"), Data, &["b.parquet", "row 1", "null"]);
    }
}

#[test]
fn a_column_of_numbers_is_no_text() {
    let folder = Folder::new();
    let table =
        Table::open(folder.write("a.parquet", file("required int32 id;", [ints([1])]))).unwrap();
    for source in both_ways(&table, &TextKeys::new("id")) {
        assert_error(source, Config, &["a.parquet", "\"id\"", "text"]);
    }
}
