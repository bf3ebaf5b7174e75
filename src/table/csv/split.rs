//! Splits a run of whole records into the chosen columns.

use std::sync::Arc;

use super::dialect::Dialect;
use super::simd::parse_f32;
use super::syntax::{CsvRecord, Quoted, count_lines, is_newline};
use crate::record::number::Number;
use crate::table::cells::{Cells, Storage};
use crate::table::number::parse;
use crate::table::piece::{Breakage, Piece};
use crate::table::scan::ChosenColumn;
use crate::table::strings::SHORT_BYTES;

/// What a run of records holds besides its rows. Lines count from the run's first.
#[derive(Clone, Copy, Default)]
pub(super) struct Lines {
    /// How many lines it ends.
    pub count: u64,
    pub first_skipped: Option<EmptyRow>,
}

/// A line of nothing but separators.
#[derive(Clone, Copy)]
pub(super) struct EmptyRow {
    pub rows_before: u64,
    pub line: u64,
}

/// Numbers the rows' lines from the text's first.
///
/// Columns that go to an `f32` field are read as numbers at once. If one holds anything else, all are kept
/// as text, since only the field's rules can tell what that means, or why it is bad.
pub(super) fn split(
    text: &[u8],
    dialect: &Dialect,
    columns: &[ChosenColumn],
    piece: &mut Piece,
) -> Lines {
    split_as_chosen(text, dialect, columns, piece).unwrap_or_else(|| {
        let as_text: Vec<_> =
            columns.iter().map(|column| ChosenColumn::at(column.position)).collect();
        split_as_chosen(text, dialect, &as_text, piece).expect("any field is text")
    })
}

fn split_as_chosen(
    text: &[u8],
    dialect: &Dialect,
    columns: &[ChosenColumn],
    piece: &mut Piece,
) -> Option<Lines> {
    // A row takes at least a line, and a byte for each column.
    let (share, all_lines) =
        (text.len() / dialect.columns.len().max(1), count_lines(text, dialect.newline));
    let most_rows = share.min(all_lines as usize) + 1;
    piece.columns.resize_with(columns.len(), Cells::default);
    for (column, cells) in columns.iter().zip(&mut piece.columns) {
        cells.reset(if column.as_f32 {
            Storage::Singles
        } else {
            Storage::Written(dialect.decimal_mark)
        });
        cells.singles.reserve_exact(if column.as_f32 { most_rows } else { 0 });
    }
    let texts = columns.iter().filter(|column| !column.as_f32).count();
    let mut fields = Arc::into_inner(std::mem::take(&mut piece.fields)).unwrap_or_default();
    fields.clear();
    fields.reserve(most_rows * texts, share * texts + SHORT_BYTES);
    piece.lines.clear();
    piece.broken.clear();
    piece.rows = 0;
    let (mut counted, mut lines, mut are_numbers) = (0, 0, true);
    let mut first_skipped = None;
    dialect.syntax.for_each_record(text, |record| {
        let (start, written) = (record.place.start, &text[record.place.clone()]);
        if !are_numbers {
            return;
        }
        if record.is_blank_from(0) && !is_row_of_nulls(record, written, dialect) {
            if first_skipped.is_none() && record.len() >= dialect.named.max(2) {
                let line = lines + count_lines(&text[counted..start], dialect.newline) + 1;
                first_skipped = Some(EmptyRow { rows_before: piece.rows as u64, line });
            }
            return;
        }
        lines += count_lines(&text[counted..start], dialect.newline);
        piece.lines.push(lines + 1);
        // Without quotes, only a record's last byte can end a line.
        counted = start + if record.is_unquoted { written.len() - 1 } else { 0 };
        piece.broken.extend(breakage(record, written, dialect).map(|cause| (piece.rows, cause)));
        for (column, cells) in columns.iter().zip(&mut piece.columns) {
            let (rest, len) = record.rest_from(column.position);
            if !column.as_f32 {
                fields.push_front_of(rest, len);
            } else if let Some(value) = parse_f32(rest, len, dialect.decimal_mark) {
                cells.singles.push(value);
            } else {
                are_numbers &= push_otherwise(&rest[..len], dialect.decimal_mark, cells);
            }
        }
        piece.rows += 1;
    });
    piece.fields = Arc::new(fields);
    let (numbers, others): (Vec<_>, Vec<_>) =
        piece.columns.iter_mut().partition(|cells| cells.storage == Storage::Singles);
    for cells in numbers.into_iter().filter(|cells| !cells.null_slots.is_empty()) {
        cells.null_slots.resize(piece.rows, false);
    }
    for (column, cells) in others.into_iter().enumerate() {
        cells.strings.borrow_column(&piece.fields, column, texts);
    }
    are_numbers.then_some(Lines { count: all_lines, first_skipped })
}

/// For a record without any value.
fn is_row_of_nulls(record: &CsvRecord<'_>, written: &[u8], dialect: &Dialect) -> bool {
    match dialect.columns.len() {
        // `""` is how a missing value differs from a blank line.
        1 => written.starts_with(b"\""),
        _ => dialect.keeps_empty_rows && record.len() > 1,
    }
}

/// Adds a field that [`parse_f32`] has declined. False unless it is missing, or a finite `f32`.
#[inline(never)]
fn push_otherwise(field: &[u8], decimal_mark: u8, cells: &mut Cells) -> bool {
    let value = match parse(field, decimal_mark, true) {
        Ok(Some(Number::Float(value))) => value as f32,
        Ok(Some(Number::Int(value @ (0 | 1)))) => value as f32,
        Ok(None) => {
            cells.null_slots.resize(cells.singles.len(), false);
            cells.null_slots.push(true);
            0.0
        }
        _ => return false,
    };
    cells.singles.push(value);
    value.is_finite()
}

fn breakage(record: &CsvRecord<'_>, written: &[u8], dialect: &Dialect) -> Option<Breakage> {
    let small = |number: usize| u32::try_from(number).unwrap_or(u32::MAX);
    let joins_lines = |quoted: Quoted| match quoted.is_stray {
        true => written[quoted.span].iter().any(is_newline),
        false => dialect.is_quoting_guessed && dialect.syntax.swallows_rows(written, &quoted),
    };
    if !record.is_unquoted && dialect.syntax.quoted_fields(written).any(joins_lines) {
        Some(Breakage::StrayQuote)
    } else if record.len() < dialect.named || !record.is_blank_from(dialect.columns.len()) {
        Some(Breakage::Fields { found: small(record.len()), expected: small(dialect.named) })
    } else if written.trim_ascii_end().len() > dialect.max_record_bytes {
        Some(Breakage::TooLong { limit: small(dialect.max_record_bytes) })
    } else {
        None
    }
}
