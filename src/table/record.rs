//! One row of a table, for a `fill` of one's own.

use std::borrow::Cow;

use serde_json::Value;

use crate::record::Value as Stored;

use super::cells::{Cells, Storage};
use super::column::Column;
use super::convert::{as_id, describe, number_at, with_word, write_slots};
use super::piece::Piece;
use crate::record::number::{Number, with_type};
use crate::{BoxError, Element, Error};

/// One row of the columns that [`Table::map`](super::Table::map) was given, by their position there.
///
/// Asking for a value fails if there is no such column, or the value is null or of another kind.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub(super) piece: &'a Piece,
    /// The piece's columns, from the first of this record on.
    pub(super) cells: &'a [Cells],
    pub(super) row: usize,
    pub(super) columns: &'a [Column],
}

impl<'a> Record<'a> {
    fn column(&self, column: usize) -> Result<(&'a Cells, &'a Column), Error> {
        let count = self.columns.len();
        let rules = self.columns.get(column).ok_or_else(|| {
            Error::config(format_args!("there is no column {column} among the {count} chosen"))
        })?;
        Ok((&self.cells[column], rules))
    }

    fn with<R>(
        &self,
        column: usize,
        read: impl FnOnce(&'a Cells, usize, &Column) -> Result<R, String>,
    ) -> Result<R, BoxError> {
        let (cells, rules) = self.column(column)?;
        let result = match cells.slots(self.row).filter(|slots| slots.len() == 1) {
            Some(slots) => read(cells, slots.start, rules),
            None => Err("it holds a list, not one value".to_owned()),
        };
        result.map_err(|cause| describe(self.piece, self.row, rules, &cause).into())
    }

    fn with_each<R, F>(
        &self,
        column: usize,
        read: F,
    ) -> Result<impl ExactSizeIterator<Item = Result<R, BoxError>> + use<'a, R, F>, BoxError>
    where
        F: Fn(&'a Cells, usize, &Column) -> Result<R, String>,
    {
        let ((cells, rules), Self { piece, row, .. }) = (self.column(column)?, *self);
        let fail = move |cause: &str| BoxError::from(describe(piece, row, rules, cause));
        let slots = cells.slots(row).or(rules.fill.map(|_| 0..0));
        let slots = rules.taken(slots.ok_or_else(|| fail("the list is missing (null)"))?);
        Ok(slots.map(move |slot| read(cells, slot, rules).map_err(|cause| fail(&cause))))
    }

    /// The row's line or number in its file, for messages.
    pub fn place(&self) -> impl std::fmt::Display + use<> {
        self.piece.place(self.row)
    }

    /// Whether the value is null. In a CSV file this is always false, since an empty field may be an empty text.
    pub fn is_null(&self, column: usize) -> bool {
        let is_null = |cells: &Cells| {
            cells.slots(self.row).is_none_or(|slots| slots.len() == 1 && cells.is_null(slots.start))
        };
        self.cells.get(column).is_some_and(is_null)
    }

    /// The value as a number, by the column's rules.
    pub fn get<T: Element>(&self, column: usize) -> Result<T, BoxError> {
        self.with(column, element_at)
    }

    /// The numbers of a list, each by the column's rules. A null list is an empty one if nulls are filled.
    pub fn list<T: Element>(
        &self,
        column: usize,
    ) -> Result<impl ExactSizeIterator<Item = Result<T, BoxError>> + use<'a, T>, BoxError> {
        self.with_each(column, element_at::<T>)
    }

    /// The same for a list of strings.
    pub fn texts(
        &self,
        column: usize,
    ) -> Result<impl ExactSizeIterator<Item = Result<&'a str, BoxError>> + use<'a>, BoxError> {
        self.with_each(column, text_at)
    }

    /// The bytes of a binary or string column.
    pub fn bytes(&self, column: usize) -> Result<&'a [u8], BoxError> {
        self.with(column, bytes_at)
    }

    /// The text of a string column.
    pub fn text(&self, column: usize) -> Result<&'a str, BoxError> {
        self.with(column, text_at)
    }

    /// Shows the text of each category in the first column, lists included, and passes over nulls.
    pub(super) fn for_each_word(&self, mut visit: impl FnMut(&[u8])) -> Result<(), BoxError> {
        let cells = &self.cells[0];
        let slots = cells.slots(self.row).unwrap_or_default();
        slots
            .filter(|&slot| !cells.is_null(slot) && !cells.is_blank(slot))
            .try_for_each(|slot| with_word(cells, slot, |word| visit(as_id(cells, word))))
            .map_err(|cause| describe(self.piece, self.row, &self.columns[0], &cause).into())
    }

    /// A column as JSON would hold it. That of a CSV file is a string, with a point for a decimal mark.
    pub(super) fn value(&self, column: usize) -> Result<Value, BoxError> {
        let cells = &self.cells[column];
        let value = match cells.slots(self.row) {
            None => Ok(Value::Null),
            Some(slots) if cells.null_lists.is_empty() => value_at(cells, slots.start),
            Some(slots) => slots.map(|slot| value_at(cells, slot)).collect(),
        };
        value.map_err(|cause| describe(self.piece, self.row, &self.columns[column], &cause).into())
    }
}

impl Record<'_> {
    /// Like [`Self::value`], but text is read as the number that it spells, and a NaN outside a list stays NaN.
    pub(super) fn numbers(&self, column: usize) -> Result<Stored<'static>, BoxError> {
        let cells = &self.cells[column];
        let number =
            |slot| if cells.is_null(slot) { Ok(None) } else { number_at(cells, slot, false) };
        let as_json = |number| match number {
            Some(Number::Int(whole)) => {
                serde_json::Number::from_i128(whole).map_or((whole as f64).into(), Value::Number)
            }
            Some(Number::Float(number)) => number.into(),
            None => Value::Null,
        };
        let found = match cells.slots(self.row) {
            None => Ok(Stored::Null),
            Some(slots) if cells.null_lists.is_empty() => match number(slots.start) {
                Ok(Some(Number::Float(number))) => Ok(Stored::Float(number)),
                // A CSV file may spell a list.
                Err(_) => return Ok(Stored::Json(Cow::Owned(self.value(column)?))),
                Ok(other) => Ok(Stored::Json(Cow::Owned(as_json(other)))),
            },
            Some(slots) => {
                let list = slots.map(|slot| number(slot).map(as_json)).collect::<Result<_, _>>();
                list.map(|list| Stored::Json(Cow::Owned(list)))
            }
        };
        found.map_err(|cause| describe(self.piece, self.row, &self.columns[column], &cause).into())
    }
}

pub(super) fn value_at(cells: &Cells, slot: usize) -> Result<Value, String> {
    let text = || {
        with_word(cells, slot, |word| crate::storage::encoding::decode(word).map(str::to_owned))?
    };
    Ok(match cells.storage {
        _ if cells.is_null(slot) => Value::Null,
        Storage::Written(b',') if number_at(cells, slot, true).is_ok() => {
            text()?.replace(',', ".").into()
        }
        Storage::Strings | Storage::Written(_) => text()?.into(),
        _ => match number_at(cells, slot, true)? {
            Some(Number::Int(number)) => {
                i64::try_from(number).map_or((number as f64).into(), Value::from)
            }
            Some(Number::Float(number)) => number.into(),
            None => Value::Null,
        },
    })
}

#[inline]
fn element_at<T: Element>(cells: &Cells, slot: usize, rules: &Column) -> Result<T, String> {
    let mut value = T::default();
    let out = bytemuck::bytes_of_mut(&mut value);
    with_type!(T::DTYPE, write_slots(cells, slot..slot + 1, rules, out))?;
    Ok(value)
}

fn text_at<'a>(cells: &'a Cells, slot: usize, rules: &Column) -> Result<&'a str, String> {
    std::str::from_utf8(bytes_at(cells, slot, rules)?)
        .map_err(|cause| format!("the text is not UTF-8: {cause}"))
}

fn bytes_at<'a>(cells: &'a Cells, slot: usize, _: &Column) -> Result<&'a [u8], String> {
    match cells.storage {
        _ if cells.is_null(slot) => Err("the value is missing (null)".to_owned()),
        Storage::Strings | Storage::Written(_) => Ok(cells.strings.get(slot)),
        _ => Err("it holds numbers, not strings".to_owned()),
    }
}

debug_by_name!(Record<'_>);
