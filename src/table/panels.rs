//! The converted rows of a block, stored in panels of about one cache line a row.
//!
//! Each panel is written by one thread, so a wide table can go from pages to rows while its values
//! are still in that thread's cache. A shuffle touches no more lines than with whole rows.

use std::ops::Range;
use std::sync::Mutex;

use super::cells::Piece;
use super::convert::{Placement, convert};
use super::memory::RowMemory;
use super::scan::ColumnGroup;
use crate::prefetch::{ROWS_AHEAD, prefetch};
use crate::util::lock;
use crate::{BoxError, ReadContext, Stage};

const PANEL_BYTES: usize = 64;
/// The rows that one thread converts at a time.
const TASK_ROWS: usize = 2048;

#[derive(Default)]
pub(super) struct Panels(Vec<Panel>);

struct Panel {
    placements: Vec<Placement>,
    /// Which bytes of a whole row it holds.
    bytes: Range<usize>,
}

/// Why rows are bad: the row, the panel, and the cause. It is kept until the row is filled.
type Faults = Vec<(usize, usize, String)>;

#[derive(Default)]
pub(super) struct Rows {
    /// Panel after panel.
    memory: RowMemory,
    len: usize,
    faults: Faults,
}

impl Rows {
    #[inline]
    pub fn fault(&self, row: usize) -> Option<&str> {
        let first = self.faults.get(self.faults.partition_point(|fault| fault.0 < row))?;
        (first.0 == row).then_some(&*first.2)
    }
}

impl Panel {
    /// Converts `rows` of a piece whose first row is row `before` of the block.
    fn convert(
        &self,
        piece: &Piece,
        before: usize,
        rows: Range<usize>,
        out: &mut [u8],
        faults: &Mutex<Faults>,
    ) {
        let found = convert(piece, rows, &self.placements, self.bytes.len(), out);
        if !found.is_empty() {
            lock(faults).extend(
                found.into_iter().map(|(row, cause)| (before + row, self.bytes.start, cause)),
            );
        }
    }
}

impl Panels {
    pub fn row_bytes(&self) -> usize {
        self.0.last().map_or(0, |last| last.bytes.end)
    }

    pub fn are_several(&self) -> bool {
        self.0.len() > 1
    }

    /// Adds a column at the end of the row, and sets its offset.
    pub fn push(&mut self, placement: Placement) {
        let (start, bytes) = (self.row_bytes(), placement.width * placement.dtype.size());
        let open = self.0.pop_if(|last| last.bytes.len() < PANEL_BYTES);
        let mut panel = open.unwrap_or(Panel { placements: Vec::new(), bytes: start..start });
        panel.placements.push(Placement { offset: panel.bytes.len(), ..placement });
        panel.bytes.end += bytes;
        self.0.push(panel);
    }

    /// Makes room for `len` rows, and has `write` fill each panel's memory.
    fn rewrite(
        &self,
        len: usize,
        rows: &mut Rows,
        write: impl FnOnce(Vec<(&Panel, &mut [u8])>, &Mutex<Faults>) -> Result<(), BoxError>,
    ) -> Result<(), BoxError> {
        rows.memory.reserve(len * self.row_bytes())?;
        let (mut rest, faults) = (&mut rows.memory[..], Mutex::<Faults>::default());
        write(
            self.0
                .iter()
                .filter_map(|panel| Some((panel, rest.split_off_mut(..len * panel.bytes.len())?)))
                .collect(),
            &faults,
        )?;
        (rows.len, rows.faults) = (len, std::mem::take(&mut *lock(&faults)));
        rows.faults.sort_unstable();
        Ok(())
    }

    /// Converts pieces that hold all the columns.
    pub fn convert(
        &self,
        pieces: &[Piece],
        rows: &mut Rows,
        cx: &ReadContext<'_>,
    ) -> Result<(), BoxError> {
        cx.stage(Stage::Decode);
        self.rewrite(pieces.iter().map(|piece| piece.rows).sum(), rows, |mut panels, faults| {
            let (mut tasks, mut before) = (Vec::new(), 0);
            for piece in pieces {
                for range in (0..piece.rows)
                    .step_by(TASK_ROWS)
                    .map(|first| first..piece.rows.min(first + TASK_ROWS))
                {
                    for (panel, rest) in &mut panels {
                        tasks.extend(
                            rest.split_off_mut(..range.len() * panel.bytes.len())
                                .map(|out| (*panel, piece, before, range.clone(), out)),
                        );
                    }
                }
                before += piece.rows;
            }
            cx.for_each(tasks, |(panel, piece, before, range, out)| {
                panel.convert(piece, before, range, out, faults);
                Ok(())
            })
        })
    }

    /// Converts `len` rows as `read` decodes them, with one group of columns for each panel.
    pub fn receive(
        &self,
        len: usize,
        rows: &mut Rows,
        read: impl FnOnce(Vec<ColumnGroup<'_>>) -> Result<(), BoxError>,
    ) -> Result<(), BoxError> {
        self.rewrite(len, rows, |panels, faults| {
            let groups = panels.into_iter().map(|(panel, out)| {
                let (width, mut before) = (panel.bytes.len(), 0);
                let sink = Box::new(move |piece: &Piece| {
                    panel.convert(
                        piece,
                        before,
                        0..piece.rows,
                        &mut out[before * width..][..piece.rows * width],
                        faults,
                    );
                    before += piece.rows;
                });
                ColumnGroup { columns: panel.placements.len(), sink }
            });
            read(groups.collect())
        })
    }

    /// Copies the same bytes of each of some rows to the front of `out`.
    #[inline]
    pub fn gather(&self, picks: &[(&Rows, usize)], wanted: &Range<usize>, out: &mut [u8]) {
        let first = self.0.partition_point(|panel| panel.bytes.end <= wanted.start);
        for Panel { bytes, .. } in
            self.0[first..].iter().take_while(|panel| panel.bytes.start < wanted.end)
        {
            let (start, end) = (bytes.start.max(wanted.start), bytes.end.min(wanted.end));
            let stored = |at: usize| {
                let &(rows, row) = picks.get(at)?;
                Some(
                    &rows.memory
                        [rows.len * bytes.start + row * bytes.len() + start - bytes.start..]
                        [..end - start],
                )
            };
            (0..ROWS_AHEAD).filter_map(stored).for_each(prefetch);
            for (at, out) in out.chunks_exact_mut(wanted.len()).take(picks.len()).enumerate() {
                stored(at + ROWS_AHEAD).into_iter().for_each(prefetch);
                let (from, to) = (
                    stored(at).unwrap_or_default(),
                    &mut out[start - wanted.start..end - wanted.start],
                );
                // A copy of a known length needs no call.
                match (<&[u8; PANEL_BYTES]>::try_from(from), to.first_chunk_mut()) {
                    (Ok(line), Some(to)) => *to = *line,
                    _ => to.copy_from_slice(from),
                }
            }
        }
    }
}
