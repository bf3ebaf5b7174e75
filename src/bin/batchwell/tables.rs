//! Tables as a source.

use std::path::Path;

use batchwell::Stream;
use batchwell::table::{Column, ColumnKind, CsvOptions, Table, scalar, vector};

use crate::args::{Format, Load};
use crate::open::{Needs, Opened};
use crate::{Outcome, bad_usage, pictures};

/// A table up to this size is loaded whole, which gives a full shuffle and any world size on resume.
const SMALL_BYTES: u64 = 32 << 20;

pub fn table(source: &Path, format: Format, load: &Load) -> Outcome<Table> {
    let (mut options, flags) = (CsvOptions::default(), &load.tables);
    (options.separator, options.decimal_mark, options.header_line) =
        (flags.separator, flags.decimal_mark, flags.header_line);
    Ok(if format == Format::Parquet {
        Table::parquet(source)?
    } else {
        Table::csv(source, &options)?
    })
}

fn column(name: &str, load: &Load) -> Column {
    load.tables.fill_null.into_iter().fold(Column::new(name), Column::fill_null)
}

/// A label of strings becomes the number of its class.
pub fn label_column(table: &Table, name: &str, load: &Load) -> Outcome<(Column, Vec<String>)> {
    if !matches!(table.column(name)?.kind, ColumnKind::Text | ColumnKind::Binary) {
        return Ok((column(name, load), Vec::new()));
    }
    let classes = table.vocabulary(name, 1)?;
    Ok((column(name, load).vocabulary(&classes), classes.words().to_vec()))
}

pub fn open(source: &Path, format: Format, load: &Load, needs: Needs) -> Outcome<Opened> {
    let table = table(source, format, load)?;
    if load.texts.column.is_some()
        || (load.tables.columns.is_empty() && table.column("image.bytes").is_ok())
    {
        return pictures::open(source, format, load, needs);
    }
    let label = load.tables.label.as_ref().map(|name| table.column(name)).transpose()?;
    let mut names: Vec<&str> = load.tables.columns.iter().map(String::as_str).collect();
    if names.is_empty() {
        // pandas saves its index as a column, which is no feature.
        let is_index = |name: &str| name.is_empty() || name.starts_with("__index_level_");
        let numeric = table.columns().iter().filter(|column| {
            column.is_numeric() && Some(*column) != label && !is_index(&column.name)
        });
        names.extend(numeric.map(|column| &*column.name));
    }
    if names.is_empty() {
        let columns: Vec<_> = table.columns().iter().take(100).map(ToString::to_string).collect();
        return Err(bad_usage(format_args!(
            "{}: no column is numeric; there are {}",
            table.files().describe(0),
            columns.join(", ")
        )));
    }
    let (mut groups, mut classes) = (
        vec![vector::<f32>("features", names.iter().map(|name| column(name, load))).into_dyn()],
        Vec::new(),
    );
    if let Some(info) = label {
        let label;
        (label, classes) = label_column(&table, &info.name, load)?;
        let is_float = matches!(info.kind, ColumnKind::Float | ColumnKind::Decimal);
        groups.push(if is_float {
            scalar::<f32>("label", label).into_dyn()
        } else {
            scalar::<i64>("label", label).into_dyn()
        });
    }
    let opened = match load.loader.shuffle_window.is_none() && is_small(&table, names.len()) {
        true => Opened::dataset(table.select(groups)?.load()?),
        false => Opened::stream(load, needs, || Ok(table.select(groups.clone())?))?,
    };
    Ok(opened.with_classes(&classes))
}

pub fn is_small(table: &Table, columns: usize) -> bool {
    let files = table.files();
    // Compressed text is often a tenth of its size.
    let size = |number| {
        Some(
            files.open(number).ok()?.len()
                * if files.name(number).ends_with("sv") { 1 } else { 10 },
        )
    };
    let stored = (0..files.len()).try_fold(0, |total, number| {
        Some(total + size(number)?).filter(|&total| total <= SMALL_BYTES)
    });
    stored.is_some()
        && table.rows().is_none_or(|rows| rows.saturating_mul(4 * columns as u64) <= SMALL_BYTES)
}
