//! Reads one column, which may have several leaves, from any row on.

use std::ops::Range;

use super::column::{LeafReader, Levels, densify};
use super::file::OpenFile;
use crate::BoxError;
use crate::table::cells::Cells;

/// Kept from one partition to the next, so that reading in order decodes no page twice.
#[derive(Default)]
pub(super) struct ColumnState {
    /// The file and the group that `leaves` read.
    group: (usize, usize),
    leaves: Vec<LeafReader>,
    levels: Levels,
    vector_parts: [Cells; 4],
    read_ahead: u64,
}

impl ColumnState {
    pub fn new(read_ahead: u64) -> Self {
        Self { read_ahead, ..Self::default() }
    }

    /// `group` is the number of the file, and that of a row group in it.
    pub fn read(
        &mut self,
        file: &OpenFile,
        group: (usize, usize),
        leaves: Range<usize>,
        rows: Range<u64>,
        cells: &mut Cells,
    ) -> Result<(), BoxError> {
        let count = (rows.end - rows.start) as usize;
        let can_go_on = |leaf: &LeafReader| leaf.row == rows.start && !leaf.holds_dead_dictionary();
        if self.group != group || !self.leaves.first().is_some_and(can_go_on) {
            self.leaves.clear();
            let leaves = leaves
                .map(|leaf| LeafReader::open(file, group.1, leaf, rows.start, self.read_ahead));
            (self.leaves, self.group) = (leaves.collect::<Result<_, _>>()?, group);
        }
        if let [leaf] = &mut self.leaves[..] {
            return leaf.read(count, cells, &mut self.levels);
        }
        for (leaf, cells) in self.leaves.iter_mut().zip(&mut self.vector_parts) {
            leaf.read(count, cells, &mut self.levels)?;
        }
        densify(&self.vector_parts, count, cells)
    }
}
