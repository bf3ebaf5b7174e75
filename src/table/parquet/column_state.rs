//! Reads one column, which may have several leaves, from any row on.

use std::cell::Cell;
use std::ops::Range;

use super::column::{LeafReader, Levels, densify};
use super::group::OpenGroup;
use super::nested;
use super::plain::PlainFloats;
use crate::BoxError;
use crate::memory::Reservation;
use crate::table::cells::Cells;

thread_local! {
    /// Where a column of floats is decoded before it is rounded: one block's values at most.
    static DOUBLES: Cell<Vec<f64>> = const { Cell::new(Vec::new()) };
}

/// Kept from one partition to the next, so that reading in order decodes no page twice.
#[derive(Default)]
pub(super) struct ColumnState {
    /// The file and the group that `leaves` read.
    group: (usize, usize),
    leaves: Vec<LeafReader>,
    /// In place of `leaves`, while it works.
    plain: Option<Box<PlainFloats>>,
    /// What stops `plain` once is likely to be in the rest of the group too.
    has_plain_failed: bool,
    levels: Levels,
    vector_parts: Option<Box<[Cells; 4]>>,
    /// For all of the above.
    reservation: Reservation,
    /// For what the last read has added to its cells, until their piece is charged for them.
    pub cells_reservation: Reservation,
}

impl ColumnState {
    /// Like [`read`](Self::read), for a column that gives one value to an `f32` field.
    pub fn read_singles(
        &mut self,
        group: &OpenGroup,
        column: usize,
        rows: Range<u64>,
        cells: &mut Cells,
    ) -> Result<(), BoxError> {
        self.enter(group);
        let leaf = group.leaves_of(column).start;
        if !self.has_plain_failed && !self.can_go_on(rows.start) && PlainFloats::suits(group, leaf)
        {
            self.leaves.clear();
            let mut plain = match self.plain.take().filter(|plain| plain.row == rows.start) {
                Some(plain) => plain,
                None => Box::new(PlainFloats::open(group, leaf, rows.start)?),
            };
            self.has_plain_failed = !plain.read(rows.clone(), cells)?;
            if !self.has_plain_failed {
                self.plain = Some(plain);
                return Ok(());
            }
        }
        let mut doubles = DOUBLES.take();
        let result =
            cells.read_as_singles(&mut doubles, |cells| self.read(group, column, rows, cells));
        DOUBLES.set(doubles);
        result
    }

    /// Like [`read`](Self::read), but gives each row as a text of JSON.
    pub fn read_json(
        &mut self,
        group: &OpenGroup,
        column: usize,
        rows: Range<u64>,
        cells: &mut Cells,
    ) -> Result<(), BoxError> {
        let (leaves, count, mut values) =
            (group.leaves_of(column), (rows.end - rows.start) as usize, Cells::default());
        if leaves.len() != 1 {
            return Err("a vector cannot be read as JSON".into());
        }
        self.read(group, column, rows, &mut values)?;
        nested::write_rows(group.descriptor(), leaves.start, count, &self.levels, &values, cells)?;
        Ok(self.cells_reservation.grow_by(cells.allocated_bytes())?)
    }

    fn enter(&mut self, group: &OpenGroup) {
        if self.group != group.group.id {
            self.close();
            self.group = group.group.id;
        }
    }

    fn can_go_on(&self, row: u64) -> bool {
        self.leaves.first().is_some_and(|leaf| leaf.row == row && !leaf.holds_dead_dictionary())
    }

    /// Reads some rows of one of the table's columns.
    pub fn read(
        &mut self,
        group: &OpenGroup,
        column: usize,
        rows: Range<u64>,
        cells: &mut Cells,
    ) -> Result<(), BoxError> {
        let count = (rows.end - rows.start) as usize;
        self.enter(group);
        if !self.can_go_on(rows.start) {
            self.leaves.clear();
            for leaf in group.leaves_of(column) {
                self.leaves.reserve_exact(1);
                self.leaves.push(LeafReader::open(group, leaf, rows.start)?);
            }
        }
        let mut parts_bytes = 0;
        if let [leaf] = &mut self.leaves[..] {
            leaf.read(count, cells, &mut self.levels, &mut self.cells_reservation)?;
        } else {
            let parts = self.vector_parts.get_or_insert_default();
            for (leaf, cells) in self.leaves.iter_mut().zip(parts.iter_mut()) {
                leaf.read(count, cells, &mut self.levels, &mut self.cells_reservation)?;
            }
            densify(parts, count, cells, &mut self.cells_reservation)?;
            parts_bytes = parts.iter().map(Cells::allocated_bytes).sum();
        }
        let decoders: u64 =
            group.leaves_of(column).map(|leaf| group.chunk(leaf).decoder_bytes()).sum();
        Ok(self.reservation.grow_to(decoders + self.levels.allocated_bytes() + parts_bytes)?)
    }

    /// Lets go of the pages, once the last row of a group is read.
    pub fn close(&mut self) {
        self.leaves.clear();
        self.plain = None;
        self.has_plain_failed = false;
    }
}
