//! Columns that are not in the files but in the names of their folders, as in `year=2024/`.

use crate::storage::Files;
use crate::table::cells::{Cells, Storage};
use crate::table::number::parse_date;
use crate::table::{ColumnInfo, ColumnKind};

/// The `key=value` folders of a path. Spark writes a null as Hive does.
fn folder_values(name: &str) -> impl Iterator<Item = (String, Option<String>)> {
    let decoded =
        |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let pairs = name
        .rsplit_once('/')
        .into_iter()
        .flat_map(|(folders, _)| folders.split('/'))
        .filter_map(|folder| folder.split_once('='));
    pairs.map(move |(key, value)| {
        (decoded(key), (value != "__HIVE_DEFAULT_PARTITION__").then(|| decoded(value)))
    })
}

pub(super) fn folder_keys(path: &str) -> Vec<String> {
    folder_values(path).map(|(key, _)| key).collect()
}

fn folder_value(path: &str, key: &str) -> Option<String> {
    folder_values(path).find(|(own, _)| own == key).and_then(|(_, value)| value)
}

/// The column for a key, of the narrowest kind that holds its value in every path.
pub(super) fn folder_column(files: &Files, name: String) -> ColumnInfo {
    let values = || (0..files.len()).filter_map(|number| folder_value(&files.name(number), &name));
    let kind = if values().all(|value| value.parse::<i64>().is_ok()) {
        ColumnKind::Integer
    } else if values().all(|value| value.contains('.') && value.parse::<f64>().is_ok()) {
        ColumnKind::Float
    } else if values().all(|value| parse_date(value.as_bytes()).is_some()) {
        ColumnKind::Date
    } else {
        ColumnKind::Text
    };
    ColumnInfo::new(name, kind, 0)
}

/// The cells of a column that a `key=value` folder in `path` gives.
pub(super) fn repeat_folder_value(
    path: &str,
    column: &ColumnInfo,
    count: usize,
    cells: &mut Cells,
) {
    let value = folder_value(path, &column.name);
    cells.reset(match column.kind {
        ColumnKind::Integer => Storage::Ints,
        ColumnKind::Text => Storage::Strings,
        _ => Storage::Written(b'.'),
    });
    cells.null_slots.resize(if value.is_none() { count } else { 0 }, true);
    let value = value.unwrap_or_default();
    match cells.storage {
        Storage::Ints => cells.ints.resize(count, value.parse().unwrap_or(0)),
        _ => (0..count).for_each(|_| cells.strings.push(value.as_bytes())),
    }
}
