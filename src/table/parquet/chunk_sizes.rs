//! What a chunk takes in memory, by its footer alone.

use super::footer::Chunk;
use crate::table::{ColumnInfo, ColumnKind};

/// A column of no type in the first file may have any in the others.
fn may_hold_strings(column: &ColumnInfo) -> bool {
    column.is_string() || column.kind == ColumnKind::Null
}

pub(super) fn has_variable_size(column: &ColumnInfo) -> bool {
    column.is_list || may_hold_strings(column)
}

/// A damaged footer may hold any number, which must not overflow a sum.
pub(super) fn bounded(number: u64, bits: u32) -> u64 {
    (number as i64).clamp(0, 1 << bits) as u64
}

/// What one column of a row group takes as cells.
pub(super) fn decoded_bytes(column: &ColumnInfo, chunks: &[Chunk], rows: u64) -> u64 {
    let of_chunk = |chunk: &Chunk| {
        let strings = chunk.string_bytes.unwrap_or(chunk.plain_bytes);
        8 * bounded(chunk.values, 44)
            + if may_hold_strings(column) { bounded(strings, 48) } else { 0 }
    };
    let list_ends = if column.is_list { 9 * bounded(rows, 44) } else { 0 };
    chunks.iter().map(of_chunk).sum::<u64>() + list_ends
}

/// What a chunk holds while it is read: its dictionary, one page, and its decoder.
pub(super) fn open_page_bytes(chunk: &Chunk, rows: u64) -> u64 {
    let plain = bounded(chunk.plain_bytes, 40);
    let stored_dictionary = chunk.data_offset.saturating_sub(chunk.start()).min(chunk.stored_bytes);
    let dictionary =
        (plain as f64 * stored_dictionary as f64 / chunk.stored_bytes.max(1) as f64) as u64;
    let pages = if chunk.data_pages > 0 {
        chunk.data_pages
    } else {
        rows.div_ceil(1 << 17).max(plain >> 26).max(1)
    };
    // Pages of dictionary indices are small, so the others may be well above the mean.
    let pages = if dictionary > 0 { pages.div_ceil(2) } else { pages };
    dictionary + plain.saturating_sub(dictionary) / pages + chunk.decoder_bytes()
}
