//! Cuts row groups into ranges of rows, which ranks share out and a shuffle visits in any order.
//!
//! A range is about one block, and never less than a page: every page that it touches must be
//! decoded whole.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::ParquetFiles;
use super::fetch::map_side_by_side;
use super::group::{OpenGroup, RowGroup};
use super::summary::GroupSummary;
use crate::memory::Reservation;
use crate::system::lock;
use crate::{BoxError, Error, Result};

// Shuffled orders and stored checkpoints depend on these sizes, so they may never change.
/// A larger row group is worth walking one column's page headers, to cut where its pages end.
const LARGE_GROUP_ROWS: u64 = 1 << 20;

/// A shuffle comes back to a row group for each of its ranges. Up to this much of their page maps is
/// kept, so that it need not walk their pages again.
const KEPT_GROUP_BYTES: u64 = 32 << 20;

pub(super) struct Partition {
    pub file: usize,
    pub group: usize,
    /// The rows of the file before the group, and the range within the group.
    pub rows_before: u64,
    pub rows: Range<u64>,
    /// Whether what is learnt of the group is worth keeping for its other ranges.
    pub keeps_group: bool,
}

#[derive(Default)]
pub(super) struct Partitions {
    pub list: Vec<Partition>,
    /// The groups that cutting has opened, and that are to be kept.
    pub opened: HashMap<(usize, usize), Arc<RowGroup>>,
    kept_group_bytes: u64,
    /// For the list, and for all the groups that may come to be kept.
    pub reservation: Reservation,
}

impl Partitions {
    /// Cuts a table, given the stored columns that are read.
    pub fn cut(table: &ParquetFiles, columns: &[usize], block_rows: u64) -> Result<Self> {
        let mut partitions = Self::default();
        for file in 0..table.files.len() {
            partitions
                .cut_file(table, file, columns, block_rows)
                .map_err(|cause| Error::at(table.files.describe(file), cause))?;
        }
        Ok(partitions)
    }

    fn cut_file(
        &mut self,
        table: &ParquetFiles,
        file: usize,
        columns: &[usize],
        block_rows: u64,
    ) -> Result<(), BoxError> {
        let has_lists = columns.iter().any(|&column| table.merged.columns[column].is_list);
        let mut rows_before = 0;
        for (group, summary) in table.groups(file).iter().enumerate() {
            let GroupSummary { rows, page_rows, has_page_index, .. } = *summary;
            let opened = (rows > LARGE_GROUP_ROWS)
                .then(|| table.open_group((file, group), None))
                .transpose()?;
            let mut starts = match &opened {
                Some(opened) => starts_at_pages(opened, columns, rows, block_rows)?,
                None => {
                    let count = rows.div_ceil(block_rows.max(2 * page_rows));
                    (0..count).map(|number| number * rows / count).collect()
                }
            };
            // Without an index, the rows in a list's pages are known only by decoding them all.
            if has_lists && !has_page_index {
                starts.truncate(1);
            }

            let bytes =
                RowGroup::bytes(table.stored.columns.len(), columns.len(), rows / page_rows.max(1));
            let keeps_group =
                starts.len() > 1 && self.kept_group_bytes.saturating_add(bytes) <= KEPT_GROUP_BYTES;
            if keeps_group {
                self.kept_group_bytes += bytes;
                self.opened.extend(opened.map(|opened| ((file, group), opened.group)));
            }
            let list_bytes = (self.list.len() + starts.len()) * size_of::<Partition>();
            self.reservation.grow_to(self.kept_group_bytes + list_bytes as u64)?;
            let ends = starts.iter().skip(1).chain([&rows]);
            let ranges = starts.iter().zip(ends).map(|(&start, &end)| start..end);
            self.list.extend(ranges.map(|rows| Partition {
                file,
                group,
                rows_before,
                rows,
                keeps_group,
            }));
            rows_before += rows;
        }
        Ok(())
    }
}

/// Where ranges start, if each starts with a page of the largest column that is read.
fn starts_at_pages(
    group: &OpenGroup,
    columns: &[usize],
    rows: u64,
    block_rows: u64,
) -> Result<Vec<u64>, BoxError> {
    let leaves = columns.iter().flat_map(|&column| group.leaves_of(column));
    let largest = leaves.max_by_key(|&leaf| group.chunk(leaf).plain_bytes as i64).unwrap_or(0);
    map_side_by_side(group, &[largest], rows)?;
    let map = group.map_up_to(largest, rows)?;
    let map = lock(&map);
    if let Some(counted) = map.counted_rows().filter(|&counted| counted < rows) {
        let number = group.group.id.1;
        let message =
            format!("it is damaged: row group {number} claims {rows} rows, but has {counted}");
        return Err(message.into());
    }
    let mut starts = vec![0];
    for page in &map.pages {
        // A little short of a block is close enough; pages rarely add up to one exactly.
        if page.row < rows && page.row > starts[starts.len() - 1] + block_rows * 3 / 4 {
            starts.push(page.row);
        }
    }
    Ok(starts)
}
