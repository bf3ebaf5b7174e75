//! Some decoded rows of a table, and where each is in its file.

use std::fmt;
use std::sync::Arc;

use super::cells::{Cells, Storage, keep_at};
use super::strings::Strings;
use crate::Result;
use crate::memory::Reservation;

/// Some consecutive rows of the chosen columns.
#[derive(Default)]
pub(super) struct Piece {
    pub columns: Vec<Cells>,
    /// The fields of a text file, row after row, which the columns borrow. Buffers for each column would be
    /// too small to return to the system, and stay with whichever thread had made them.
    pub fields: Arc<Strings>,
    pub rows: usize,
    /// The first row's number in its file, from 0.
    pub first_row: u64,
    pub partition: usize,
    /// Each row's line, if the file has lines and they are known.
    pub lines: Vec<u64>,
    /// The byte from which `first_row` counts, if the rows before that are unknown.
    pub counted_from: Option<u64>,
    /// After a filter, each row's number from `first_row`.
    pub kept: Vec<u32>,
    /// Rows that could not be split into columns, in order, and why.
    pub broken: Vec<(usize, Breakage)>,
    pub reservation: Reservation,
}

impl Drop for Piece {
    fn drop(&mut self) {
        // Large buffers go back to the system when they are freed, but small ones stay with the allocator.
        if self.reservation.bytes() < self.columns.len() as u64 * (64 << 10) {
            self.reservation.note_scattered();
        }
    }
}

impl Piece {
    /// A row's number in its file, if the file was read from its start.
    pub fn number_of(&self, row: usize) -> u64 {
        self.first_row + self.kept.get(row).map_or(row as u64, |&kept| kept.into())
    }

    /// Readies it for rows of a file that has no lines. In a mix, it may have held those of a CSV file.
    pub fn begin(&mut self, first_row: u64, rows: u64, columns: usize) {
        (self.first_row, self.rows) = (first_row, rows as usize);
        self.lines.clear();
        self.broken.clear();
        self.columns.resize_with(columns, Cells::default);
    }

    pub fn place(&self, row: usize) -> RowLocation {
        let number = self.number_of(row);
        self.lines
            .get(row)
            .map_or(RowLocation::Row(number, self.counted_from), |&line| RowLocation::Line(line))
    }

    /// Keeps only the rows in `kept`. Columns from number `columns` on served only the filter, and are emptied.
    pub fn drop_unkept_rows(&mut self, columns: usize) -> Result<()> {
        let columns = if self.kept.is_empty() { 0 } else { columns };
        let (chosen, others) = self.columns.split_at_mut(columns);
        chosen.iter_mut().for_each(|cells| cells.keep(&self.kept));
        others.iter_mut().for_each(|cells| cells.reset(Storage::default()));
        keep_at(&mut self.lines, &self.kept);
        self.broken.retain_mut(|(row, _)| {
            self.kept.binary_search(&(*row as u32)).map(|at| *row = at).is_ok()
        });
        self.rows = self.kept.len();
        self.settle()
    }

    /// Brings the reservation in line with what the piece has allocated.
    pub fn settle(&mut self) -> Result<()> {
        let lists = 8 * self.lines.capacity()
            + 4 * self.kept.capacity()
            + size_of::<(usize, Breakage)>() * self.broken.capacity()
            + self.fields.allocated_bytes();
        let cells: u64 = self.columns.iter().map(Cells::allocated_bytes).sum();
        self.reservation.resize(cells + lists as u64)
    }

    pub fn shrink_to_fit(&mut self) -> Result<()> {
        self.columns.iter_mut().for_each(Cells::shrink_to_fit);
        // After a filter, no column borrows them any more.
        if Arc::get_mut(&mut self.fields).is_some() {
            self.fields = Arc::default();
        }
        self.lines.shrink_to_fit();
        self.kept.shrink_to_fit();
        self.settle()
    }
}

/// Where a row is in its file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RowLocation {
    /// Counted from the start, or from some byte.
    Row(u64, Option<u64>),
    Line(u64),
}

impl RowLocation {
    pub fn plus(self, rows: usize) -> Self {
        match self {
            Self::Row(row, from) => Self::Row(row + rows as u64, from),
            Self::Line(line) => Self::Line(line + rows as u64),
        }
    }
}

impl fmt::Display for RowLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Row(row, None) => write!(f, "row {row}"),
            Self::Row(row, Some(byte)) => write!(f, "row {row} after byte {byte}"),
            Self::Line(line) => write!(f, "line {line}"),
        }
    }
}

/// Why a CSV record could not be split into columns, or a filter could not judge a row. Every row of a
/// file may be broken, so this holds numbers, and the message is made only when it is shown.
#[derive(Clone)]
pub(super) enum Breakage {
    StrayQuote,
    Fields { found: u32, expected: u32 },
    TooLong { limit: u32 },
    Unjudged(Box<str>),
}

impl fmt::Display for Breakage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::StrayQuote => f.write_str(
                "a stray quote joins it to the next lines; if no field is quoted, turn quoting off",
            ),
            Self::Fields { found, expected } => {
                write!(f, "it has {found} fields, but the header has {expected}")
            }
            Self::Unjudged(cause) => f.write_str(cause),
            Self::TooLong { limit } => {
                write!(f, "the record is longer than the limit of {limit} bytes")
            }
        }
    }
}
