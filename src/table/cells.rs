//! Decoded columns, whatever file they came from.
// Each format uses only some of this.
#![cfg_attr(not(all(feature = "csv", feature = "parquet")), allow(dead_code))]

use std::fmt;
use std::ops::Range;

thread_local! {
    static DOUBLES: std::cell::Cell<Vec<f64>> = const { std::cell::Cell::new(Vec::new()) };
}

/// Strings in one buffer.
#[derive(Default)]
pub(super) struct Strings {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Strings {
    #[inline]
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.ends.push(self.bytes.len());
    }

    /// The same as pushing `&bytes[..len]`, but a short copy of a known length needs no call.
    #[inline]
    pub fn push_front_of(&mut self, bytes: &[u8], len: usize) {
        let Some(front) = bytes.first_chunk::<32>().filter(|front| len <= front.len()) else {
            return self.push(&bytes[..len]);
        };
        let end = self.bytes.len() + len;
        self.bytes.extend_from_slice(front);
        self.bytes.truncate(end);
        self.ends.push(end);
    }

    #[inline]
    pub fn get(&self, slot: usize) -> &[u8] {
        &self.bytes[span(&self.ends, slot)]
    }
}

#[inline]
fn span(ends: &[usize], index: usize) -> Range<usize> {
    index.checked_sub(1).map_or(0, |before| ends[before])..ends[index]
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
}

impl Cells {
    pub fn reset(&mut self, storage: Storage) {
        self.storage = storage;
        self.floats.clear();
        self.singles.clear();
        self.ints.clear();
        self.decimals.clear();
        self.strings.bytes.clear();
        self.strings.ends.clear();
        self.null_slots.clear();
        self.list_ends.clear();
        self.null_lists.clear();
    }

    /// Has `read` fill the cells, and rounds floats while they are in the cache. That halves what
    /// passes between threads.
    pub fn read_as_singles<R>(&mut self, read: impl FnOnce(&mut Self) -> R) -> R {
        self.floats = DOUBLES.take();
        let result = read(self);
        if self.storage == Storage::Floats {
            // An infinity may be an overflow, which takes the stored value to tell.
            if !round(&self.floats, &mut self.singles) {
                return result;
            }
            self.storage = Storage::Singles;
        }
        DOUBLES.set(std::mem::take(&mut self.floats));
        result
    }

    /// The memory of the values, counted alike on every machine.
    pub fn held_bytes(&self) -> u64 {
        let words =
            self.floats.len() + self.ints.len() + 2 * self.decimals.len() + self.strings.ends.len();
        (8 * words + self.strings.bytes.len()) as u64
    }

    #[inline]
    pub fn is_null(&self, slot: usize) -> bool {
        self.null_slots.get(slot) == Some(&true)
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
    pub rows: usize,
    /// The first row's number in its file, from 0.
    pub first_row: u64,
    /// Each row's line, if the file has lines and they are known.
    pub lines: Vec<u64>,
    /// Rows that could not be split into columns, in order, and why.
    pub broken: Vec<(usize, String)>,
}

impl Piece {
    pub fn place(&self, row: usize) -> impl fmt::Display + use<> {
        let place = self
            .lines
            .get(row)
            .map_or(("row", self.first_row + row as u64), |&line| ("line", line));
        fmt::from_fn(move |f| write!(f, "{} {}", place.0, place.1))
    }
}
