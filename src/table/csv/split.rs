//! Splits a run of whole records into the chosen columns.

use std::sync::Arc;

use super::dialect::Dialect;
use super::syntax::{Quoted, Record, count_lines, is_newline};
use crate::table::cells::{Breakage, Cells, Piece, Storage};
use crate::table::strings::SHORT_BYTES;

/// Numbers the rows' lines from the text's first, and returns how many lines it ends.
pub(super) fn split(text: &[u8], dialect: &Dialect, columns: &[usize], piece: &mut Piece) -> u64 {
    piece.columns.resize_with(columns.len(), Cells::default);
    piece.columns.iter_mut().for_each(|cells| cells.reset(Storage::Written(dialect.decimal_mark)));
    let mut fields = Arc::into_inner(std::mem::take(&mut piece.fields)).unwrap_or_default();
    fields.clear();
    // A row takes at least a line, and a byte for each column.
    let share = text.len() / dialect.columns.len().max(1);
    let most_rows = share.min(count_lines(text, dialect.newline) as usize) + 1;
    fields.reserve(most_rows * columns.len(), share * columns.len() + SHORT_BYTES);
    piece.lines.clear();
    piece.broken.clear();
    piece.rows = 0;
    let (mut counted, mut lines) = (0, 0);
    dialect.syntax.for_each_record(text, |record| {
        let (start, written) = (record.place.start, &text[record.place.clone()]);
        // In a file of one column, `""` is how a missing value differs from a blank line.
        if record.is_blank_from(0) && !(dialect.columns.len() == 1 && written.starts_with(b"\"")) {
            return;
        }
        let before = &text[std::mem::replace(&mut counted, start)..start];
        lines += count_lines(before, dialect.newline);
        piece.lines.push(lines + 1);
        piece.broken.extend(breakage(record, written, dialect).map(|cause| (piece.rows, cause)));
        for &column in columns {
            let (rest, len) = record.rest_from(column);
            fields.push_front_of(rest, len);
        }
        piece.rows += 1;
    });
    piece.fields = Arc::new(fields);
    for (column, cells) in piece.columns.iter_mut().enumerate() {
        cells.strings.borrow_column(&piece.fields, column, columns.len());
    }
    lines + count_lines(&text[counted..], dialect.newline)
}

fn breakage(record: &Record<'_>, written: &[u8], dialect: &Dialect) -> Option<Breakage> {
    let small = |number: usize| u32::try_from(number).unwrap_or(u32::MAX);
    let joins_lines = |quoted: Quoted| match quoted.is_stray {
        true => written[quoted.span].iter().any(is_newline),
        false => dialect.is_quoting_guessed && dialect.syntax.swallows_rows(written, &quoted),
    };
    if dialect.syntax.quoted_fields(written).any(joins_lines) {
        Some(Breakage::StrayQuote)
    } else if record.len() < dialect.named || !record.is_blank_from(dialect.columns.len()) {
        Some(Breakage::Fields { found: small(record.len()), expected: small(dialect.named) })
    } else if written.trim_ascii_end().len() > dialect.max_record_bytes {
        Some(Breakage::TooLong { limit: small(dialect.max_record_bytes) })
    } else {
        None
    }
}
