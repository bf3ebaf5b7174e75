//! Decoded columns, whatever file they came from.

use std::ops::Range;

use super::strings::{Strings, span};
use crate::memory::free;

/// Keeps the values at these rising indices. An empty vector is one that is not in use, and stays empty.
pub(super) fn keep_at<T: Copy>(values: &mut Vec<T>, places: &[u32]) {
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
    pub fn keep(&mut self, rows: &[u32]) {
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
        keep_at(&mut self.floats, slots);
        keep_at(&mut self.singles, slots);
        keep_at(&mut self.ints, slots);
        keep_at(&mut self.decimals, slots);
        self.strings.keep(slots);
        keep_at(&mut self.null_slots, slots);
        keep_at(&mut self.null_lists, rows);
        keep_at(&mut self.shapes, rows);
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

/// Appends the values as `f32`s. False if any comes out infinite.
#[multiversion::multiversion(targets("x86_64+avx2"))]
fn round(doubles: &[f64], singles: &mut Vec<f32>) -> bool {
    singles.extend(doubles.iter().map(|&value| value as f32));
    singles.iter().fold(0, |found, value| found | u32::from(value.is_infinite())) == 0
}
