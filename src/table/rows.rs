//! The converted rows of a block, each in one piece, so that a shuffle can copy it whole.

use std::ops::Range;
use std::sync::Mutex;

use super::convert::{Placement, TILE_ROWS, convert};
use super::faults::Faults;
use super::piece::Piece;
use crate::memory::ByteBuffer;
use crate::system::lock;
use crate::system::prefetch::{ROWS_AHEAD, prefetch};
use crate::{BoxError, ReadContext, Stage};

/// One thread converts about this much at a time.
const TASK_BYTES: usize = 128 << 10;

/// Where each chosen column goes in a row.
#[derive(Default)]
pub(super) struct RowFormat {
    placements: Vec<Placement>,
    pub row_bytes: usize,
}

#[derive(Default)]
pub(super) struct Rows {
    memory: ByteBuffer,
    pub faults: Faults,
}

impl RowFormat {
    /// Adds a column at the end of the row, and sets its offset.
    pub fn push(&mut self, placement: Placement) {
        let offset = self.row_bytes;
        self.row_bytes += placement.width * placement.dtype.size();
        self.placements.push(Placement { offset, ..placement });
    }

    pub fn convert(
        &self,
        pieces: &[Piece],
        Rows { memory, faults }: &mut Rows,
        cx: &ReadContext<'_>,
    ) -> Result<(), BoxError> {
        let Self { placements, row_bytes } = self;
        *faults = Faults::default();
        *memory = ByteBuffer::default();
        let Some(task_rows) = TASK_BYTES.checked_div(*row_bytes) else { return Ok(()) };
        let task_rows = task_rows.max(1).next_multiple_of(TILE_ROWS);
        cx.stage(Stage::Decode);
        *memory = ByteBuffer::with_len(pieces.iter().map(|piece| piece.rows * row_bytes).sum())?;
        let (mut tasks, mut rest, mut before) = (Vec::new(), &mut memory[..], 0);
        for piece in pieces {
            for first in (0..piece.rows).step_by(task_rows) {
                let rows = first..piece.rows.min(first + task_rows);
                let out = rest.split_off_mut(..rows.len() * row_bytes);
                tasks.extend(out.map(|out| (piece, before, rows, out)));
            }
            before += piece.rows;
        }
        let all = Mutex::new(&mut *faults);
        cx.for_each(tasks, |(piece, before, rows, out)| {
            let found = convert(piece, rows, placements, *row_bytes, out);
            if !found.is_empty() {
                lock(&all).add(piece, before, found)?;
            }
            Ok(())
        })?;
        faults.sort();
        Ok(())
    }

    /// The same for a piece of one row, on this thread.
    pub fn convert_one(&self, piece: &Piece, rows: &mut Rows) -> Result<(), BoxError> {
        rows.faults = Faults::default();
        rows.memory.set_len(self.row_bytes)?;
        if self.row_bytes > 0 {
            let found = convert(piece, 0..1, &self.placements, self.row_bytes, &mut rows.memory);
            rows.faults.add(piece, 0, found)?;
        }
        Ok(())
    }

    /// Copies the same bytes of each of some rows to the front of `out`.
    #[inline]
    pub fn gather(&self, picks: &[(&Rows, usize)], wanted: &Range<usize>, out: &mut [u8]) {
        let stored = |at: usize| {
            let &(rows, row) = picks.get(at)?;
            Some(&rows.memory[row * self.row_bytes..][wanted.clone()])
        };
        // Without a shuffle, whole rows follow one another, and are copied at once.
        if let [(rows, first), ..] = *picks
            && wanted.len() == self.row_bytes
            && picks
                .iter()
                .zip(first..)
                .all(|(pick, row)| pick.1 == row && std::ptr::eq(pick.0, rows))
        {
            let bytes = picks.len() * self.row_bytes;
            return out[..bytes].copy_from_slice(&rows.memory[first * self.row_bytes..][..bytes]);
        }
        (0..ROWS_AHEAD).filter_map(stored).for_each(prefetch);
        for (at, out) in out.chunks_exact_mut(wanted.len()).take(picks.len()).enumerate() {
            stored(at + ROWS_AHEAD).into_iter().for_each(prefetch);
            out.copy_from_slice(stored(at).unwrap_or_default());
        }
    }
}
