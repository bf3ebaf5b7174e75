//! How large a table's rows and pages are.
//!
//! There are two measures. The one that cuts blocks and windows looks at the first row group alone,
//! and is part of every shuffled order. The one for the memory plan uses every footer.

use super::ParquetFiles;
use super::chunk_sizes::{bounded, decoded_bytes};
use super::column_state::ColumnState;
use super::footer::Chunk;
use super::group::OpenGroup;
use super::partitions::Partition;
use crate::source::{Hints, RowSizes};
use crate::table::ColumnInfo;
use crate::table::cells::Cells;
use crate::{BoxError, Error, ErrorKind};

// Shuffled orders and stored checkpoints depend on these sizes, so they may never change.
const VALUE_BYTES: u64 = 10;
const SAMPLED_ROWS: u64 = 16;

/// A decoded row, judged by the first row group.
pub(super) struct FirstRows {
    pub bytes: u64,
    /// How many times more that is than the footer tells, for each column whose rows differ in size.
    /// Strings from a dictionary, and sparse vectors, can be far larger than they are stored.
    inflation: Vec<f64>,
}

impl FirstRows {
    pub fn of(
        table: &ParquetFiles,
        group: &OpenGroup,
        rows: u64,
        columns: &[usize],
    ) -> Result<Self, BoxError> {
        let variable = &table.stored.variable_columns;
        let mut first = Self { bytes: 1, inflation: vec![1.0; variable.len()] };
        for &column in columns {
            let info = &table.merged.columns[column];
            let chunks: Vec<_> = group.leaves_of(column).map(|leaf| *group.chunk(leaf)).collect();
            let stored_row = |chunk: &Chunk| {
                let strings = if info.is_string() { bounded(chunk.plain_bytes, 48) } else { 0 };
                (VALUE_BYTES * bounded(chunk.values, 44) + strings) / rows
            };
            let mut row_bytes: u64 = chunks.iter().map(stored_row).sum();
            if info.is_string() || chunks.len() > 1 {
                let sampled = sample(group, column, info, rows.min(SAMPLED_ROWS))?;
                row_bytes = row_bytes.max(sampled);
                let ratio =
                    (sampled * rows) as f64 / decoded_bytes(info, &chunks, rows).max(1) as f64;
                // A few rows can be well above the mean by chance.
                if let Ok(at) = variable.binary_search(&column)
                    && ratio > 4.0
                    && chunks.iter().all(|chunk| chunk.string_bytes.is_none())
                {
                    first.inflation[at] = ratio;
                }
            }
            first.bytes += row_bytes.min(1 << 32);
        }
        Ok(first)
    }
}

/// The mean of a column's first rows, or 0 if they are damaged. That is reported at their place in
/// the order.
fn sample(group: &OpenGroup, column: usize, info: &ColumnInfo, rows: u64) -> Result<u64, Error> {
    let mut cells = Cells::default();
    let read = ColumnState::default().read(group, column, 0..rows, &mut cells);
    match read.map_err(|cause| Error::at(format_args!("column {:?}", info.name), cause)) {
        Ok(()) => Ok(cells.held_bytes() / rows),
        Err(error) if error.kind() == ErrorKind::Data => Ok(0),
        Err(error) => Err(error),
    }
}

/// What the footers tell of the blocks. `converted_row` is what a row takes once it is converted;
/// none if blocks keep their decoded columns.
pub(super) fn hints(
    table: &ParquetFiles,
    columns: &[usize],
    first: &FirstRows,
    partitions: &[Partition],
    block_rows: u64,
    converted_row: Option<u64>,
) -> Hints {
    let variable = &table.stored.variable_columns;
    let chosen: Vec<_> =
        columns.iter().filter_map(|column| variable.binary_search(column).ok()).collect();
    let decoded_row = |part: &Partition| {
        let own = &table.groups(part.file)[part.group].row_bytes;
        let varying: f64 = chosen.iter().map(|&at| f64::from(own[at]) * first.inflation[at]).sum();
        varying + 8.0 * (columns.len() - chosen.len()) as f64
    };
    let len = |part: &Partition| (part.rows.end - part.rows.start) as f64;
    let held_row =
        |part: &Partition| converted_row.map_or_else(|| decoded_row(part), |bytes| bytes as f64);
    let largest_block = |row: &dyn Fn(&Partition) -> f64| {
        partitions
            .iter()
            .map(|part| len(part).min(block_rows as f64) * row(part))
            .fold(0.0, f64::max) as u64
    };

    let rows: f64 = partitions.iter().map(len).sum();
    let total: f64 = partitions.iter().map(|part| len(part) * held_row(part)).sum();
    let mean = total / rows;
    let squares: f64 =
        partitions.iter().map(|part| (len(part) * (held_row(part) - mean)).powi(2)).sum();
    // Of equals, the first.
    let heaviest =
        partitions.iter().map(held_row).enumerate().rev().max_by(|a, b| a.1.total_cmp(&b.1));
    let (heaviest_partition, heaviest) = heaviest.unwrap_or_default();
    Hints {
        charges_itself: true,
        sizes_are_known: true,
        total_bytes: Some(total as u64),
        least_total_bytes: total as u64,
        rows: Some(RowSizes { mean, variance: squares / rows, heaviest }),
        largest_block_bytes: Some(largest_block(&held_row)),
        heaviest_partition: Some(heaviest_partition),
        // The cells that are converted, or the pages that strings are copied from.
        bytes_for_each_read: largest_block(&decoded_row),
        continues_previous: Some(partitions.iter().map(|part| part.rows.start > 0).collect()),
        ..Hints::default()
    }
}
