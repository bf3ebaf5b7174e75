//! Cuts row groups into ranges of rows, which ranks share out and a shuffle visits in any order.
//!
//! A range is about one block, and never less than a page: every page that it touches must be
//! decoded whole.

use std::ops::Range;

use super::ParquetFiles;
use super::file::{GroupSummary, OpenFile};
use crate::BoxError;

// Shuffled orders and stored checkpoints depend on these sizes, so they may never change.
/// A larger row group is worth walking one column's page headers, to cut where its pages end.
const LARGE_GROUP_ROWS: u64 = 1 << 20;

pub(super) struct Partition {
    pub file: usize,
    pub group: usize,
    /// The rows of the file before the group, and the range within the group.
    pub rows_before: u64,
    pub rows: Range<u64>,
}

/// Cuts one file, given the stored columns that are read.
pub(super) fn cut(
    table: &ParquetFiles,
    file: usize,
    columns: &[usize],
    block_rows: u64,
    partitions: &mut Vec<Partition>,
) -> Result<(), BoxError> {
    let (has_lists, mut rows_before) =
        (columns.iter().any(|&column| table.columns[column].is_list), 0);
    for (group, &GroupSummary { rows, page_rows, has_page_index }) in
        table.groups[file].iter().enumerate()
    {
        let mut starts = Vec::new();
        if rows > LARGE_GROUP_ROWS {
            let pages = page_starts(table, &*table.file(file)?, group, columns, rows)?;
            let mut next = 0;
            // A little short of a block is close enough; pages rarely add up to one exactly.
            starts.extend(pages.into_iter().filter(|&start| {
                start < rows && start >= next && {
                    next = start + block_rows * 3 / 4 + 1;
                    true
                }
            }));
        } else {
            let count = rows.div_ceil(block_rows.max(2 * page_rows));
            starts.extend((0..count).map(|number| number * rows / count));
        }
        // Without an index, the rows in a list's pages are known only by decoding them all.
        if has_lists && !has_page_index {
            starts.truncate(1);
        }
        let ends = starts.iter().skip(1).chain([&rows]);
        partitions.extend(starts.iter().zip(ends).map(|(&start, &end)| Partition {
            file,
            group,
            rows_before,
            rows: start..end,
        }));
        rows_before += rows;
    }
    Ok(())
}

/// The first row of each page of the largest column that is read.
fn page_starts(
    table: &ParquetFiles,
    file: &OpenFile,
    group: usize,
    columns: &[usize],
    rows: u64,
) -> Result<Vec<u64>, BoxError> {
    let leaves = columns
        .iter()
        .map(|&column| file.leaves_of(&table.columns[column].name, column))
        .collect::<Result<Vec<_>, _>>()?;
    let largest = leaves
        .into_iter()
        .flatten()
        .max_by_key(|&leaf| file.chunk(group, leaf).uncompressed_size())
        .unwrap_or(0);
    file.with_pages(group, largest, rows, |pages, counted| match counted {
        Some(counted) if counted < rows => {
            Err(format!("it is damaged: row group {group} claims {rows} rows, but has {counted}")
                .into())
        }
        _ => Ok([0].into_iter().chain(pages.iter().map(|&(_, first_row)| first_row)).collect()),
    })?
}
