//! Real files of many writers give the values that pyarrow reads.

use std::path::PathBuf;

use batchwell::table::{Column, ColumnInfo, ColumnKind, Table};
use batchwell::{Element, ErrorKind, Ragged, Result};
use serde_json::Value;

use crate::support::*;

const NULL: u8 = 77;
const BUCKETS: u64 = 1 << 62;

fn files_in(folders: &[&str], extension: &str) -> Vec<PathBuf> {
    let entries = folders.iter().flat_map(|folder| std::fs::read_dir(real_data(folder)).unwrap());
    let paths = entries.map(|entry| entry.unwrap().path());
    sorted(paths.filter(|path| path.extension().is_some_and(|own| own == extension)).collect())
}

/// Describes the first difference, if there is one.
fn compare<T: Element + From<u8> + std::fmt::Debug>(
    table: &Table,
    (info, column): (&ColumnInfo, Column),
    expected: &[Value],
    parse: impl Fn(&str) -> T,
    same: impl Fn(T, T) -> bool,
) -> Result<Option<String>> {
    let one = |value: &Value| value.as_str().map_or(NULL.into(), &parse);
    let row = |value: &Value| match value {
        Value::Array(list) => list.iter().map(one).collect(),
        _ if info.is_list => Vec::new(),
        value => vec![one(value)],
    };
    let column = column.fill_null(NULL);
    let ours: Vec<Vec<T>> = match info.is_list {
        true => lists(table, Ragged::new("x", [64]), column)?,
        false => scalars(table, column)?.into_iter().map(|value| vec![value]).collect(),
    };
    assert_eq!(ours.len(), expected.len(), "{info}");
    let differ = |(_, (ours, theirs)): &(usize, (Vec<T>, Vec<T>))| {
        ours.len() != theirs.len() || ours.iter().zip(theirs).any(|(&a, &b)| !same(a, b))
    };
    let difference = ours.into_iter().zip(expected.iter().map(row)).enumerate().find(differ);
    Ok(difference.map(|(row, (ours, theirs))| format!("row {row} is {ours:?}, not {theirs:?}")))
}

fn hash_of_hex(hex: &str) -> u64 {
    let byte = |at: usize| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
    xxhash_rust::xxh3::xxh3_64(&(0..hex.len()).step_by(2).map(byte).collect::<Vec<_>>()) % BUCKETS
}

/// The lengths of nested lists, if they are even and hold no null. Their values go to `numbers`.
fn shape_of(value: &Value, numbers: &mut Vec<f64>) -> Option<Vec<usize>> {
    let Some(list) = value.as_array() else {
        numbers.push(value.as_str()?.parse().ok()?);
        return Some(Vec::new());
    };
    let mut shapes: Vec<_> =
        list.iter().map(|inner| shape_of(inner, numbers)).collect::<Option<_>>()?;
    shapes.dedup();
    (shapes.len() == 1).then(|| [&[list.len()], &shapes[0][..]].concat())
}

fn check_column(table: &Table, info: &ColumnInfo, theirs: &Value) -> Result<Option<String>> {
    let (column, expected) = (Column::new(&info.name), theirs["values"].as_array().unwrap());
    assert!(info.name.starts_with(theirs["name"].as_str().unwrap()), "{info}");
    if theirs["depth"].as_u64() > Some(1) {
        let (ours, mut numbers) = (vectors::<f64>(table, [column]), Vec::new());
        match (info.kind, shape_of(&theirs["values"], &mut numbers)) {
            (ColumnKind::Unsupported, _) => {
                drop(assert_error(ours, ErrorKind::Config, &[&info.name]))
            }
            (_, Some(_)) => assert_eq!(ours?, numbers, "{info}"),
            (_, None) => assert_mentions(ours.unwrap_err(), &[&info.name]),
        }
        return Ok(None);
    }
    // pyarrow rounds a decimal's digits once, and we divide.
    let slack = if info.kind == ColumnKind::Decimal { f64::EPSILON } else { 0.0 };
    let same_float = |a: f64, b: f64| {
        a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan() || (a - b).abs() < slack * b.abs()
    };
    match theirs["kind"].as_str().unwrap() {
        "float" => compare(table, (info, column), expected, |v| v.parse().unwrap(), same_float),
        "uint" => {
            compare::<u64>(table, (info, column), expected, |v| v.parse().unwrap(), |a, b| a == b)
        }
        "int" => {
            compare::<i64>(table, (info, column), expected, |v| v.parse().unwrap(), |a, b| a == b)
        }
        _ => {
            let error = vectors::<f32>(table, [column.clone().fill_null(0)]).unwrap_err();
            assert_mentions(error, &[&info.name]);
            compare(table, (info, column.hashed(BUCKETS)), expected, hash_of_hex, |a, b| a == b)
        }
    }
}

/// Each difference or refusal, with the name of its file.
fn problems(paths: Vec<PathBuf>) -> Vec<(String, String)> {
    let (mut problems, theirs) = (Vec::new(), reference("table_values.py", &paths));
    assert_eq!(theirs.len(), paths.len());
    for (path, theirs) in paths.iter().zip(theirs) {
        let (table, columns) = (Table::open(path).unwrap(), theirs["columns"].as_array().unwrap());
        assert_eq!(table.columns().len(), columns.len(), "{path:?}");
        assert!(table.rows().is_none_or(|rows| rows == theirs["rows"]), "{path:?}");
        for (info, theirs) in table.columns().iter().zip(columns) {
            let problem =
                check_column(&table, info, theirs).unwrap_or_else(|e| Some(e.to_string()));
            let name = path.file_stem().unwrap().to_string_lossy();
            problems.extend(problem.map(|problem| (name.into(), format!("{info}: {problem}"))));
        }
    }
    problems
}

#[test]
#[ignore = "needs BATCHWELL_DATA, and BATCHWELL_PYTHON with pyarrow"]
fn parquet_values_are_pyarrows() {
    let paths = files_in(&["parquet/apache", "parquet/tables"], "parquet");
    assert!(paths.len() > 50);
    let mut problems = problems(paths);
    problems.retain(|(file, problem)| match &**file {
        // The year 9999 in nanoseconds, which pyarrow lets wrap around.
        "int96_from_spark" => !problem.contains("does not fit i64"),
        "column_chunk_key_value_metadata" => !problem.contains("no rows"),
        _ => true,
    });
    assert!(problems.is_empty(), "{problems:#?}");
}

#[test]
#[ignore = "needs BATCHWELL_DATA, and BATCHWELL_PYTHON with pyarrow"]
fn csv_values_are_pyarrows() {
    let paths = files_in(&["tables"], "csv");
    assert!(paths.len() >= 5);
    let problems = problems(paths);
    assert!(problems.is_empty(), "{problems:#?}");
}
