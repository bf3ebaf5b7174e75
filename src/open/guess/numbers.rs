//! A table's numbers as the field `features`, and its categories as `ids`.

use std::ops::ControlFlow;

use super::guesser::Guesser;
use super::labels;
use crate::error::require;
use crate::message::{listing, option, option_as};
use crate::open::input::Rows;
use crate::open::spec::{NumbersSpec, OutputSpec};
use crate::record::is_missing;
use crate::table::{ColumnInfo, ColumnKind, Table};
use crate::values::LabelRule;
use crate::{Error, Result};

pub(super) fn numbers(guesser: &mut Guesser<'_>, table: &Table) -> Result<()> {
    let mut label_keys = labels::asked_or_stated_keys(guesser, &Rows::Table(table.clone()));
    if label_keys.is_empty() {
        label_keys.extend(label_among_features(guesser, table));
    }
    let mut features = std::mem::take(&mut guesser.unused.columns);
    let fill_null = guesser.unused.fill_null.take();
    if features.is_empty() {
        features = match guesser.purpose.training_features.clone() {
            Some(names) => of_training(table, &names)?,
            None => numeric_columns(guesser, table, &label_keys)?,
        };
        guesser.found.features.clone_from(&features);
    }
    let ids = std::mem::take(&mut guesser.unused.id_columns);
    if let Some(label) =
        label_keys.iter().find(|label| features.contains(label) || ids.contains(label))
    {
        guesser.note(format_args!("{label:?} is the label, and is among the inputs too"));
    }
    if !features.is_empty() {
        guesser.outputs.push(OutputSpec::Numbers(NumbersSpec {
            keys: features,
            fill_null,
            ..NumbersSpec::default()
        }));
    }
    if !ids.is_empty() {
        let hash_ids = guesser.unused.hash_ids.take();
        ids.iter()
            .filter(|_| hash_ids.is_none())
            .try_for_each(|name| refuse_text_as_ids(table, name))?;
        guesser.outputs.push(OutputSpec::Ids(NumbersSpec {
            keys: ids,
            fill_null,
            hash_ids,
            ..NumbersSpec::default()
        }));
    }
    if let Some(first) = label_keys.first() {
        labels::of_table(guesser, table, &label_keys, true)?;
        let has_own_names = guesser.reference().is_none()
            && !table.column(first)?.is_numeric()
            && !guesser.has_empty_labels;
        let in_columns = has_own_names && matches!(guesser.found.rule, Some(LabelRule::Name(_)));
        guesser.label.iter_mut().for_each(|label| label.in_columns = in_columns);
    }
    Ok(())
}

/// A numeric column `label`, if it would otherwise be one of the features, where a model could read its answer.
fn label_among_features(guesser: &mut Guesser<'_>, table: &Table) -> Option<String> {
    let (options, label) = (guesser.options, table.column_if_any("label")?);
    let is_other_input =
        |own: &ColumnInfo| own != label && own.is_numeric() && !table.is_index(own);
    let is_feature = label.is_numeric()
        && options.columns.is_empty()
        && !options.id_columns.contains(&label.name)
        && (table.columns().iter().any(is_other_input) || !options.id_columns.is_empty());
    (is_feature && guesser.departs_from_0_2()).then(|| label.name.clone())
}

fn refuse_text_as_ids(table: &Table, name: &str) -> Result<()> {
    // In a CSV file, a column of numbers with many gaps looks like text.
    let is_word =
        |text: &[u8]| !is_missing(text.trim_ascii()) && text.iter().any(u8::is_ascii_alphabetic);
    let is_text = table.column(name)?.kind == ColumnKind::Text
        && (table.is_typed() || Rows::Table(table.clone()).starts_with_file(name, is_word));
    require!(
        !is_text,
        "{}: the column {name:?} holds text; {} turns that into ids below N",
        table.files().describe(0),
        option_as("hash_ids", "N")
    );
    Ok(())
}

fn of_training(table: &Table, names: &[String]) -> Result<Vec<String>> {
    let own = |name: &String| {
        let advice = format!(
            "the training split has a feature that this one lacks; choose those of both with {}",
            option("columns")
        );
        Ok(table.column(name).map_err(|cause| Error::at(advice, cause))?.name.clone())
    };
    names.iter().map(own).collect()
}

/// The columns of a CSV file that start with nothing but gaps, and go on with a number.
fn numeric_after_gaps<'a>(
    table: &Table,
    columns: &[&'a ColumnInfo],
) -> Result<Vec<&'a ColumnInfo>> {
    const ROWS_LOOKED_AT: usize = 2_000_000;
    let is_number =
        |text: &str| crate::record::filter::Stored::spelt(&text.trim().replace(',', ".")).is_some();
    let mut unknown: Vec<_> =
        columns.iter().copied().filter(|own| table.starts_blank(own)).enumerate().collect();
    let (names, mut numeric, mut rows) =
        (unknown.iter().map(|(_, own)| &own.name).collect::<Vec<_>>(), Vec::new(), 0);
    // Damage is reported later, in its place.
    let _as_far_as_it_goes = table.for_each_record(names, |record| {
        let Ok(record) = record else { return Ok(ControlFlow::Continue(())) };
        unknown.retain(|&(at, column)| {
            let is_gap = record.bytes(at).is_ok_and(|text| is_missing(text.trim_ascii()));
            numeric.extend((!is_gap && record.text(at).is_ok_and(is_number)).then_some(column));
            is_gap
        });
        rows += 1;
        Ok(if unknown.is_empty() || rows == ROWS_LOOKED_AT {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        })
    });
    require!(
        rows < ROWS_LOOKED_AT || unknown.is_empty(),
        "{}: the columns {} are empty in the first {rows} rows, so they may or may not be features; list those with {}",
        table.files().describe(0),
        listing(unknown.iter().map(|(_, own)| &own.name)),
        option("columns")
    );
    Ok(numeric)
}

fn numeric_columns(
    guesser: &mut Guesser<'_>,
    table: &Table,
    label_keys: &[String],
) -> Result<Vec<String>> {
    let id_columns = &guesser.options.id_columns;
    let taken = label_keys.iter().chain(id_columns).map(|name| table.column(name));
    let taken = taken.collect::<Result<Vec<_>>>()?;
    let candidates = table.columns().iter().filter(|column| !taken.contains(column));
    let (indexes, candidates): (Vec<_>, Vec<_>) =
        candidates.partition(|column| table.is_index(column));
    // Lists of lists are mostly boxes or the like, and count only where there is nothing else.
    let has_flat = candidates.iter().any(|column| column.is_numeric() && !column.is_nested);
    let mut late = numeric_after_gaps(table, &candidates)?;
    late.retain(|_| guesser.departs_from_0_2());
    let is_feature = |column: &&ColumnInfo| {
        (column.is_numeric() && !(has_flat && column.is_nested)) || late.contains(column)
    };
    let (numeric, others): (Vec<_>, Vec<_>) = candidates.into_iter().partition(is_feature);
    let is_split = |column: &&&ColumnInfo| column.name.eq_ignore_ascii_case("split");
    let is_unasked = !guesser.options.mentions("split") && guesser.is_strict();
    if let Some(ColumnInfo { name, .. }) = numeric.iter().find(is_split).filter(|_| is_unasked) {
        return Err(Error::config(format_args!(
            "{}: its column {name:?} may number the splits; take one with {}, or list the features with {}",
            table.files().describe(0),
            option_as("where", format_args!("{name} = 0")),
            option("columns")
        )));
    }
    if numeric.is_empty() && id_columns.is_empty() {
        return Err(no_numbers(table));
    }
    let named: Vec<_> = indexes
        .iter()
        .map(|column| &column.name)
        .filter(|name| !name.is_empty() && !name.starts_with("__"))
        .collect();
    if !named.is_empty() {
        guesser.note(format_args!("left out, as the index of the rows: {}", listing(named)));
    }
    if !others.is_empty() {
        guesser.note(format_args!("left out, as not numeric: {}", shown(others.into_iter(), 20)));
    }
    Ok(numeric.iter().map(|column| column.name.clone()).collect())
}

fn shown<'a>(columns: impl ExactSizeIterator<Item = &'a ColumnInfo>, most: usize) -> String {
    let more = if columns.len() > most { ", …" } else { "" };
    columns.take(most).map(ToString::to_string).collect::<Vec<_>>().join(", ") + more
}

fn no_numbers(table: &Table) -> Error {
    let (mut has_rows, first) = (false, table.columns().iter().take(1).map(|column| &column.name));
    let scanned = table.for_each_record(first, |_| {
        has_rows = true;
        Ok(ControlFlow::Break(()))
    });
    let (file, columns) = (table.files().describe(0), shown(table.columns().iter(), 100));
    match scanned {
        Ok(()) if !has_rows => Error::data(format_args!("{file}: the table has no rows")),
        _ => Error::config(format_args!(
            "{file}: no column is numeric; there are {columns}; text needs {}, categories {}, and paths of pictures {}",
            option("tokenizer"),
            option("id_columns"),
            option("column")
        )),
    }
}
