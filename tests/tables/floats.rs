//! Floats on their way to `f32`, which have a shortcut of their own.

use ::parquet::basic::{Compression, Encoding};
use ::parquet::file::properties::{WriterPropertiesBuilder, WriterVersion};
use batchwell::table::{Column, scalar};
use batchwell::{ErrorKind, Shard, Uneven};

use crate::support::*;

/// Enough for several blocks, and for ranges that start inside a page.
const ROWS: usize = 150_000;

fn ways_of_writing() -> [WriterPropertiesBuilder; 5] {
    let plain = || pages(7000, false).set_dictionary_enabled(false);
    [
        plain(),
        plain().set_writer_version(WriterVersion::PARQUET_2_0).set_compression(Compression::SNAPPY),
        plain().set_encoding(Encoding::BYTE_STREAM_SPLIT),
        // The dictionary fills, and the later pages are plain.
        pages(7000, true).set_dictionary_page_size_limit(100_000),
        pages(7000, false).set_dictionary_page_size_limit(10 << 20),
    ]
}

#[test]
fn every_way_of_writing_gives_the_same_floats_on_every_rank() {
    let value = |row: usize| row as f64 / 3.0;
    for (field, null_row) in
        [("required double", None), ("optional float", None), ("optional double", Some(90_001))]
    {
        let is_present = |row: &usize| Some(*row) != null_row;
        let expected: Vec<f32> =
            (0..ROWS).map(|row| if is_present(&row) { value(row) as f32 } else { -1.0 }).collect();
        for properties in ways_of_writing() {
            let levels: Vec<i16> = (0..ROWS).map(|row| is_present(&row).into()).collect();
            let leaf = floats((0..ROWS).filter(is_present).map(value));
            let leaf = if field.starts_with("optional") { leaf.levels(&levels, &[]) } else { leaf };
            let (_folder, table) =
                open("a.parquet", file_with(properties, &format!("{field} x;"), [[leaf]]));
            let of_rank = |rank| {
                let stream =
                    table.select(scalar::<f32>("x", Column::new("x").fill_null(-1))).unwrap();
                let loader = builder(stream, 4096).shard(Shard::new(rank, 2).unwrap());
                gather::<f32, _>(loader.uneven(Uneven::Exact).build().unwrap().epoch(0), "x")
                    .unwrap()
            };
            assert!([of_rank(0), of_rank(1)].concat() == expected, "{field}");
        }
    }
}

#[test]
fn an_infinity_is_kept_but_an_overflow_is_named() {
    let read = |odd: f64| {
        let properties = pages(10, false).set_dictionary_enabled(false);
        let leaf = floats((0..30).map(|row| if row == 25 { odd } else { 1.0 }));
        scalars::<f32>(
            &open("a.parquet", file_with(properties, "required double x;", [[leaf]])).1,
            "x",
        )
    };
    assert_eq!(read(f64::NEG_INFINITY).unwrap()[24..27], [1.0, f32::NEG_INFINITY, 1.0]);
    assert_error(read(1e300), ErrorKind::Data, &["row 25", "\"x\""]);
}

#[test]
fn a_dictionary_of_few_values_gives_its_repeats_and_its_packed_runs() {
    let values: [fn(usize) -> f64; 3] = [
        |_| 0.1,
        |row| (row / 50 % 300) as f64 / 3.0,
        |row| (row * row % 7 * (row / 90 % 2)) as f64,
    ];
    for value in values {
        let leaf = floats((0..20_000).map(value));
        let (_folder, table) =
            open("a.parquet", file_with(pages(7000, true), "required double x;", [[leaf]]));
        let expected: Vec<f32> = (0..20_000).map(|row| value(row) as f32).collect();
        assert_eq!(scalars::<f32>(&table, "x").unwrap(), expected);
    }
}

#[test]
fn numbers_in_csv_are_the_doubles_rounded_however_they_are_written() {
    let (mut rng, mut text) = (batchwell::Rng::new(3), "x,word,y\n".to_owned());
    for row in 0..20_000 {
        let value = rng.range(-1.0..1.0f64) * 10f64.powi(rng.range(-9..12));
        let written = match row % 7 {
            0 => format!("{value:e}"),
            1 => format!("{value:.3}"),
            2 => format!("{value:.0}"),
            3 if row > 9000 => ["", "NA", " 1.5", "true", "+2", ".5"][row % 6].to_owned(),
            _ => value.to_string(),
        };
        text += &format!(
            "{written},a,{}\n",
            if row == 19_000 { "inf".to_owned() } else { value.to_string() }
        );
    }
    let (_folder, table) = open("a.csv", text);
    let columns =
        || [Column::new("x").fill_null(-1.0), Column::new("word").hashed(5), Column::new("y")];
    let doubles = vectors::<f64>(&table, columns()).unwrap();
    assert_eq!(doubles.len(), 60_000);
    assert!(
        vectors::<f32>(&table, columns())
            .unwrap()
            .into_iter()
            .eq(doubles.into_iter().map(|own| own as f32))
    );
}
