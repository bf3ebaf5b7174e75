//! A table's numbers as the field `features`, and its categories as `ids`.

use std::ops::ControlFlow;

use super::Opened;
use super::job::Job;
use super::labels::{self, TableLabel};
use crate::error::require;
use crate::label::LabelRule;
use crate::table::{
    ColumnInfo, ColumnKind, Group, Table, Vocabulary, computed, is_missing, scalar, vector,
};
use crate::util::listing;
use crate::{DynLayout, Error, Result, Stream};

// Stored checkpoints depend on this size, so it may never change.
/// A table up to this size is loaded whole, which gives a full shuffle and any world size on resume.
const SMALL_BYTES: u64 = 32 << 20;

pub(super) fn open(mut job: Job<'_>, table: &Table) -> Result<Opened> {
    job.uses("columns fill-null");
    let options = job.options;
    let label_keys = options.label_keys(|name| table.column(name).is_ok());
    let mut names = options.columns.clone();
    if names.is_empty() {
        names = match &options.training_features {
            Some(names) => of_training(table, names)?,
            None => numeric_columns(&mut job, table, &label_keys)?,
        };
        job.found_features.clone_from(&names);
    }
    let mut groups = Vec::new();
    if !names.is_empty() {
        let features = names.iter().map(|name| labels::column(name, options.fill_null));
        groups.push(vector::<f32>("features", features).into_dyn());
    }
    if !options.id_columns.is_empty() {
        groups.push(id_group(&mut job, table)?);
        names.extend_from_slice(&options.id_columns);
    }
    if let Some(label) = label_keys.iter().find(|label| names.contains(label)) {
        job.note(format_args!("{label:?} is the label, and is among the inputs too"));
    }
    if !label_keys.is_empty() {
        groups.push(label_group(&mut job, table, &label_keys)?);
    }
    let is_by_index = !options.prefers_stream();
    let may_load = is_by_index && !table.is_mapped() && is_small(table, names.len());
    job.choice.columns = names;
    if is_by_index && table.is_mapped() {
        return job.dataset(table.select(groups)?.by_row());
    } else if may_load {
        match table.select(groups.clone())?.load() {
            Ok(loaded) => return job.dataset(loaded),
            Err(error) if !options.find_all_damage => return Err(error),
            Err(_) => {}
        }
    }
    job.stream(table.select(groups)?)
}

fn of_training(table: &Table, names: &[String]) -> Result<Vec<String>> {
    let own = |name: &String| {
        let advice = "the training split has a feature that this one lacks; choose those of both with --columns";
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
        |text: &str| crate::filter::Stored::spelt(&text.trim().replace(',', ".")).is_some();
    let mut unknown: Vec<_> =
        columns.iter().copied().filter(|own| table.starts_blank(own)).enumerate().collect();
    let (names, mut numeric, mut rows) =
        (unknown.iter().map(|(_, own)| &own.name).collect::<Vec<_>>(), Vec::new(), 0);
    // Damage is reported later, in its place.
    let _as_far_as_it_goes = table.unfiltered().for_each_record(names, |record| {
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
        "{}: the columns {} are empty in the first {rows} rows, so they may or may not be features; list those with --columns",
        table.files().describe(0),
        listing(unknown.iter().map(|(_, own)| &own.name))
    );
    Ok(numeric)
}

fn numeric_columns(job: &mut Job<'_>, table: &Table, label_keys: &[String]) -> Result<Vec<String>> {
    let id_columns = &job.options.id_columns;
    let taken = label_keys.iter().chain(id_columns).map(|name| table.column(name));
    let taken = taken.collect::<Result<Vec<_>>>()?;
    let candidates = table.columns().iter().filter(|column| !taken.contains(column));
    let (indexes, candidates): (Vec<_>, Vec<_>) =
        candidates.partition(|column| table.is_index(column));
    // Lists of lists are mostly boxes or the like, and count only where there is nothing else.
    let has_flat = candidates.iter().any(|column| column.is_numeric() && !column.is_nested);
    let mut late = numeric_after_gaps(table, &candidates)?;
    late.retain(|_| job.takes_new_way());
    let is_feature = |column: &&ColumnInfo| {
        (column.is_numeric() && !(has_flat && column.is_nested)) || late.contains(column)
    };
    let (numeric, others): (Vec<_>, Vec<_>) = candidates.into_iter().partition(is_feature);
    let is_split = |column: &&&ColumnInfo| column.name.eq_ignore_ascii_case("split");
    let is_unasked =
        !job.options.mentions("split") && !job.options.is_for_classes && !job.options.is_as_in_0_2;
    if let Some(ColumnInfo { name, .. }) = numeric.iter().find(is_split).filter(|_| is_unasked) {
        return Err(Error::config(format_args!(
            "{}: its column {name:?} may number the splits; take one with --where '{name} = 0', or list the features with --columns",
            table.files().describe(0)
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
        job.note(format_args!("left out, as the index of the rows: {}", listing(named)));
    }
    if !others.is_empty() {
        job.note(format_args!("left out, as not numeric: {}", shown(others.into_iter(), 20)));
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
            "{file}: no column is numeric; there are {columns}; text needs --tokenizer, categories --id-columns, and paths of pictures --column"
        )),
    }
}

fn id_group(job: &mut Job<'_>, table: &Table) -> Result<Group<DynLayout>> {
    job.uses("id-columns hash-ids");
    let options = job.options;
    let mut ids = Vec::new();
    for name in &options.id_columns {
        let column = labels::column(name, options.fill_null);
        let is_text = table.column(name)?.kind == ColumnKind::Text;
        // In a CSV file, a column of numbers with many gaps looks like text.
        let is_text = is_text && (table.is_typed() || !starts_with_numbers(table, name));
        require!(
            options.hash_ids.is_some() || !is_text,
            "{}: the column {name:?} holds text; --hash-ids N turns that into ids below N",
            table.files().describe(0)
        );
        ids.push(match options.hash_ids {
            Some(count) => column.hashed(count),
            None => column,
        });
    }
    Ok(vector::<i64>("ids", ids).into_dyn())
}

/// Whether the first values of a column are all gaps or have no letters.
fn starts_with_numbers(table: &Table, name: &str) -> bool {
    let is_word =
        |text: &[u8]| !is_missing(text.trim_ascii()) && text.iter().any(u8::is_ascii_alphabetic);
    !table.first_values(name, is_word).contains(&true)
}

fn label_group(job: &mut Job<'_>, table: &Table, keys: &[String]) -> Result<Group<DynLayout>> {
    let rule = labels::of_table(job, table, keys, true)?;
    let label = TableLabel::new(keys, rule, job.options.fill_null);
    let (info, first) = (table.column(&keys[0])?, label.columns[0].clone());
    let has_own_names = job.reference.is_none() && !info.is_numeric();
    let spells_values = !info.is_numeric() && table.is_typed();
    Ok(match &label.rule {
        LabelRule::Whole => scalar::<i64>("label", first).into_dyn(),
        LabelRule::Number if !spells_values => scalar::<f32>("label", first).into_dyn(),
        LabelRule::Numbers(_) if keys.len() > 1 || info.is_list => {
            vector::<f32>("label", label.columns).into_dyn()
        }
        // A vocabulary would give a name that it lacks an id of its own, but its own table has none.
        LabelRule::Name(classes) if has_own_names && !job.has_empty_labels => {
            scalar::<i64>("label", first.vocabulary(&Vocabulary::new(classes.names()))).into_dyn()
        }
        rule => computed(rule.field(), label.columns.clone(), move |record, out| {
            label.write(record, 0, out)
        }),
    })
}

pub(super) fn is_small(table: &Table, columns: usize) -> bool {
    let files = table.files();
    let numbers: Vec<_> = (0..files.len()).collect();
    // Compressed text is often a tenth of its size.
    let size = |(number, len): (usize, std::io::Result<u64>)| {
        Some(len.ok()? * if files.name(number).ends_with("sv") { 1 } else { 10 })
    };
    let mut sizes = files.lens(&numbers).enumerate().map(size);
    let stored =
        sizes.try_fold(0, |total, size| Some(total + size?).filter(|&total| total <= SMALL_BYTES));
    stored.is_some()
        && table
            .unfiltered()
            .rows()
            .is_none_or(|rows| rows.saturating_mul(4 * columns as u64) <= SMALL_BYTES)
}
