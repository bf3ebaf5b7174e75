//! One row of a table, for a `fill` of one's own.

use super::cells::{Cells, Piece, Storage};
use super::convert::{describe, with_word, write_slots};
use super::number::with_type;
use super::select::Column;
use crate::{BoxError, Element, Error};

/// One row of the columns that [`Table::map`](super::Table::map) was given, by their position there.
///
/// Asking for a value fails if there is no such column, or the value is null or of another kind.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub(super) piece: &'a Piece,
    pub(super) row: usize,
    pub(super) columns: &'a [Column],
}

impl<'a> Record<'a> {
    fn with<R>(
        &self,
        column: usize,
        read: impl FnOnce(&'a Cells, usize, &Column) -> Result<R, String>,
    ) -> Result<R, BoxError> {
        let count = self.columns.len();
        let rules = self.columns.get(column).ok_or_else(|| {
            Error::config(format_args!("there is no column {column} among the {count} chosen"))
        })?;
        let cells = &self.piece.columns[column];
        let result = match cells.slots(self.row).filter(|slots| slots.len() == 1) {
            Some(slots) => read(cells, slots.start, rules),
            None => Err("it holds a list, not one value".to_owned()),
        };
        result.map_err(|cause| describe(self.piece, self.row, rules, &cause).into())
    }

    /// The row's line or number in its file, for messages.
    pub fn place(&self) -> impl std::fmt::Display + use<> {
        self.piece.place(self.row)
    }

    /// Whether the value is null. It is never in a CSV file, where an empty field may be a text.
    pub fn is_null(&self, column: usize) -> bool {
        let is_null = |cells: &Cells| {
            cells.slots(self.row).is_none_or(|slots| slots.len() == 1 && cells.is_null(slots.start))
        };
        self.piece.columns.get(column).is_some_and(is_null)
    }

    /// The value as a number, by the column's rules.
    pub fn get<T: Element>(&self, column: usize) -> Result<T, BoxError> {
        let mut value = T::default();
        let out = bytemuck::bytes_of_mut(&mut value);
        self.with(column, |cells, slot, rules| {
            with_type!(T::DTYPE, write_slots(cells, slot..slot + 1, rules, out))
        })?;
        Ok(value)
    }

    /// The bytes of a binary or string column.
    pub fn bytes(&self, column: usize) -> Result<&'a [u8], BoxError> {
        self.with(column, bytes_at)
    }

    /// The text of a string column.
    pub fn text(&self, column: usize) -> Result<&'a str, BoxError> {
        self.with(column, |cells, slot, rules| {
            std::str::from_utf8(bytes_at(cells, slot, rules)?)
                .map_err(|cause| format!("the text is not UTF-8: {cause}"))
        })
    }

    /// Shows the text of each category in a column, lists included, and passes over nulls.
    pub(super) fn for_each_word(
        &self,
        column: usize,
        mut visit: impl FnMut(&[u8]),
    ) -> Result<(), BoxError> {
        let cells = &self.piece.columns[column];
        let mut slots = cells
            .slots(self.row)
            .unwrap_or_default()
            .filter(|&slot| !cells.is_null(slot) && !cells.is_blank(slot));
        let visited = slots.try_for_each(|slot| with_word(cells, slot, &mut visit));
        visited
            .map_err(|cause| describe(self.piece, self.row, &self.columns[column], &cause).into())
    }
}

fn bytes_at<'a>(cells: &'a Cells, slot: usize, _: &Column) -> Result<&'a [u8], String> {
    match cells.storage {
        _ if cells.is_null(slot) => Err("the value is missing (null)".to_owned()),
        Storage::Strings | Storage::Written(_) => Ok(cells.strings.get(slot)),
        _ => Err("it holds numbers, not strings".to_owned()),
    }
}

debug_by_name!(Record<'_>);
