//! Whether a stored value passes a clause of a filter.

use super::cells::{Cells, Storage};
use super::convert::number_at;
use crate::Result;
use crate::record::filter::{Clause, Stored};
use crate::record::is_missing;
use crate::record::number::Number;

/// Whether a row of a flat column passes.
#[inline]
pub(super) fn passes(clause: &Clause, cells: &Cells, row: usize) -> Result<bool, String> {
    let number = |number| match number {
        Some(Number::Int(value)) => Stored::Int(value),
        Some(Number::Float(value)) => Stored::Float(value),
        None => Stored::Null,
    };
    clause.passes(match cells.storage {
        _ if cells.is_null(row) => Stored::Null,
        Storage::Floats => Stored::Float(cells.floats[row]),
        Storage::Ints => Stored::Int(cells.ints[row].into()),
        Storage::Strings => Stored::Text(cells.strings.get(row)),
        Storage::Written(_) => match cells.strings.get(row).trim_ascii() {
            // A whole number is tried first, since a long id would be rounded as a float.
            _ if clause.wants_number()
                && let Ok(found) =
                    number_at(cells, row, false).or_else(|_| number_at(cells, row, true)) =>
            {
                number(found)
            }
            text if text.is_empty() || (clause.is_about_nulls() && is_missing(text)) => {
                Stored::Null
            }
            text => Stored::Text(text),
        },
        _ => number(number_at(cells, row, true)?),
    })
}
