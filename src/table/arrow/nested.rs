//! The values of one leaf with the lists and structs around them, as JSON.
//!
//! The leaf `calls.name` gives `[{"name": "a"}, {"name": null}]` for a row with two calls.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, downcast_dictionary_array};
use arrow_schema::DataType;
use serde_json::{Value, json};

use super::columns::{Appender, items_of, kind_of};
use crate::BoxError;
use crate::table::cells::{Cells, Storage};
use crate::table::record::value_at;
use crate::table::{ColumnInfo, ColumnKind};

/// Fills `out` with a text for each of the rows. `children` is the leaf's path below `array`.
pub(super) fn write_rows(
    array: &dyn Array,
    children: &[usize],
    rows: Range<usize>,
    out: &mut Cells,
) -> Result<(), BoxError> {
    let mut scratch = Cells::default();
    out.reset(Storage::Strings);
    for row in rows {
        out.strings.push(value(array, children, row, &mut scratch)?.to_string().as_bytes());
    }
    Ok(())
}

fn value(
    array: &dyn Array,
    children: &[usize],
    at: usize,
    scratch: &mut Cells,
) -> Result<Value, String> {
    if array.is_null(at) || array.data_type().is_null() {
        return Ok(Value::Null);
    } else if let Some((items, range)) = items_of(array, at) {
        return range.map(|item| value(items, children, item, scratch)).collect();
    }
    match array.data_type() {
        DataType::Struct(fields) => {
            let inner = value(array.as_struct().column(children[0]), &children[1..], at, scratch)?;
            Ok(json!({fields[children[0]].name(): inner}))
        }
        DataType::Dictionary(..) => downcast_dictionary_array! {
            array => value(array.values(), children, array.key(at).unwrap_or(0), scratch),
            _ => unreachable!("it is a dictionary"),
        },
        leaf => {
            match kind_of(leaf) {
                (ColumnKind::Unsupported, _) => {
                    Err(format!("a value of {leaf} cannot be read as JSON"))
                }
                (ColumnKind::Boolean, _) => Ok(array.as_boolean().value(at).into()),
                (kind, storage) => {
                    Appender::new(&ColumnInfo::new(String::new(), kind, 0), storage, scratch)
                        .push_row(array, &[], at);
                    value_at(scratch, 0)
                }
            }
        }
    }
}
