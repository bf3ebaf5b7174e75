//! Decoded columns, whatever file they came from.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::strings::{Strings, span};
use crate::Result;
use crate::memory::{Reservation, free};

/// Keeps the values at some rising places, unless the vector is not in use.
fn keep<T: Copy>(values: &mut Vec<T>, places: &[u32]) {
    if !values.is_empty() {
        places.iter().enumerate().for_each(|(to, &from)| values[to] = values[from as usize]);
        values.truncate(places.len());
    }
}

/// Which vector of a [`Cells`] holds the values, and what they mean.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Storage {
    #[default]
    Floats,
    /// Floats that were rounded already, as they go to an `f32` field.
    Singles,
    Ints,
    /// Scaled by this power of ten. Integers past `i64` are here too.
    Decimals(u32),
    Strings,
    /// Strings that may spell numbers, with this decimal mark.
    Written(u8),
}

/// Some rows of one column. Every value has a slot, a null too.
#[derive(Default)]
pub(super) struct Cells {
    pub storage: Storage,
    pub floats: Vec<f64>,
    pub singles: Vec<f32>,
    pub ints: Vec<i64>,
    pub decimals: Vec<i128>,
    pub strings: Strings,
    /// For each slot, or empty if none is null.
    pub null_slots: Vec<bool>,
    /// For a list column, where each row's slots end, and whether the list itself is null.
    pub list_ends: Vec<usize>,
    pub null_lists: Vec<bool>,
    /// For lists of lists, a hash of each row's inner lengths, or [`UNEVEN`].
    pub shapes: Vec<u64>,
}

/// The shape of a row whose inner lists differ in length.
pub(super) const UNEVEN: u64 = 0;

/// A shape that is not [`UNEVEN`], from the length at each depth.
pub(super) fn shape_of(lengths: impl IntoIterator<Item = usize>) -> u64 {
    crate::order::fingerprint(lengths.into_iter().map(|length| length as u64)) | 1
}

impl Cells {
    pub fn reset(&mut self, storage: Storage) {
        self.storage = storage;
        self.floats.clear();
        self.singles.clear();
        self.ints.clear();
        self.decimals.clear();
        self.strings.clear();
        self.null_slots.clear();
        self.list_ends.clear();
        self.null_lists.clear();
        self.shapes.clear();
    }

    /// Keeps these rows, which are in rising order.
    fn keep(&mut self, rows: &[u32]) {
        let mut in_lists = Vec::new();
        let slots = if self.null_lists.is_empty() {
            rows
        } else {
            let ends = rows.iter().map(|&row| {
                in_lists.extend(span(&self.list_ends, row as usize).map(|slot| slot as u32));
                in_lists.len()
            });
            self.list_ends = ends.collect();
            &in_lists
        };
        keep(&mut self.floats, slots);
        keep(&mut self.singles, slots);
        keep(&mut self.ints, slots);
        keep(&mut self.decimals, slots);
        self.strings.keep(slots);
        keep(&mut self.null_slots, slots);
        keep(&mut self.null_lists, rows);
        keep(&mut self.shapes, rows);
    }

    /// Has `read` fill the cells, and rounds floats while they are in the cache. That halves what
    /// passes between threads. `doubles` is where they are decoded first.
    pub fn read_as_singles<R>(
        &mut self,
        doubles: &mut Vec<f64>,
        read: impl FnOnce(&mut Self) -> R,
    ) -> R {
        self.floats = std::mem::take(doubles);
        let result = read(self);
        if self.storage == Storage::Floats {
            // An infinity may be an overflow, which takes the stored value to tell.
            if !round(&self.floats, &mut self.singles) {
                return result;
            }
            self.storage = Storage::Singles;
        }
        *doubles = std::mem::take(&mut self.floats);
        result
    }

    /// All that the cells have allocated.
    pub fn allocated_bytes(&self) -> u64 {
        fn of<T>(values: &Vec<T>) -> usize {
            values.capacity() * size_of::<T>()
        }
        let numbers = of(&self.floats) + of(&self.singles) + of(&self.ints) + of(&self.decimals);
        let marks =
            of(&self.null_slots) + of(&self.list_ends) + of(&self.null_lists) + of(&self.shapes);
        (size_of::<Self>() + numbers + marks + self.strings.allocated_bytes()) as u64
    }

    /// For cells that are kept for long.
    pub fn shrink_to_fit(&mut self) {
        self.floats.shrink_to_fit();
        self.singles.shrink_to_fit();
        self.ints.shrink_to_fit();
        self.decimals.shrink_to_fit();
        self.strings.shrink_to_fit();
        self.null_slots.shrink_to_fit();
        self.list_ends.shrink_to_fit();
        self.null_lists.shrink_to_fit();
    }

    /// The memory of the values, counted alike on every machine.
    pub fn held_bytes(&self) -> u64 {
        let words = self.floats.len() + self.ints.len() + 2 * self.decimals.len();
        (8 * words + self.strings.held_bytes()) as u64
    }

    #[inline]
    pub fn is_null(&self, slot: usize) -> bool {
        self.null_slots.get(slot) == Some(&true)
    }

    /// Whether any of some rows of a flat column is NaN.
    pub fn has_nan(&self, first: usize, rows: usize) -> bool {
        let any = |found, is_nan| found | is_nan;
        match self.storage {
            Storage::Floats => {
                self.floats.iter().skip(first).take(rows).map(|v| v.is_nan()).fold(false, any)
            }
            Storage::Singles => {
                self.singles.iter().skip(first).take(rows).map(|v| v.is_nan()).fold(false, any)
            }
            _ => false,
        }
    }

    /// An empty field is how CSV says that a category is missing.
    #[inline]
    pub fn is_blank(&self, slot: usize) -> bool {
        matches!(self.storage, Storage::Written(_))
            && self.strings.get(slot).trim_ascii().is_empty()
    }

    /// A row's slots; none if it is a null list.
    #[inline]
    pub fn slots(&self, row: usize) -> Option<Range<usize>> {
        match self.null_lists.get(row) {
            None => Some(row..row + 1),
            Some(null) => (!null).then(|| span(&self.list_ends, row)),
        }
    }
}

impl Drop for Cells {
    fn drop(&mut self) {
        free(std::mem::take(&mut self.floats));
        free(std::mem::take(&mut self.singles));
        free(std::mem::take(&mut self.ints));
        free(std::mem::take(&mut self.decimals));
    }
}

/// False if any comes out infinite.
#[multiversion::multiversion(targets("x86_64+avx2"))]
fn round(doubles: &[f64], singles: &mut Vec<f32>) -> bool {
    singles.extend(doubles.iter().map(|&value| value as f32));
    singles.iter().fold(0, |found, value| found | u32::from(value.is_infinite())) == 0
}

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
        // Larger cells return their own pages.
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

    pub fn place(&self, row: usize) -> Place {
        let number = self.number_of(row);
        self.lines.get(row).map_or(Place::Row(number, self.counted_from), |&line| Place::Line(line))
    }

    /// Keeps only the rows in `kept`, and the first so many columns.
    pub fn drop_unkept_rows(&mut self, columns: usize) -> Result<()> {
        let columns = if self.kept.is_empty() { 0 } else { columns };
        let (chosen, others) = self.columns.split_at_mut(columns);
        chosen.iter_mut().for_each(|cells| cells.keep(&self.kept));
        others.iter_mut().for_each(|cells| cells.reset(Storage::default()));
        keep(&mut self.lines, &self.kept);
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
pub(super) enum Place {
    /// Counted from the start, or from some byte.
    Row(u64, Option<u64>),
    Line(u64),
}

impl Place {
    pub fn plus(self, rows: usize) -> Self {
        match self {
            Self::Row(row, from) => Self::Row(row + rows as u64, from),
            Self::Line(line) => Self::Line(line + rows as u64),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Row(row, None) => write!(f, "row {row}"),
            Self::Row(row, Some(byte)) => write!(f, "row {row} after byte {byte}"),
            Self::Line(line) => write!(f, "line {line}"),
        }
    }
}

/// Why a record of text could not be split into columns, or a filter could not judge a row. A whole
/// file may be so, so it is small.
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
