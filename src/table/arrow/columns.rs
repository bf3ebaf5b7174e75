//! From Arrow's tree of types to a flat list of columns, and from its arrays to cells.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, downcast_dictionary_array, types};
use arrow_schema::{DataType, Schema, TimeUnit};

use crate::table::cells::{Cells, Storage, UNEVEN, shape_of};
use crate::table::{ColumnInfo, ColumnKind};

#[derive(Clone)]
pub(super) struct StoredColumn {
    pub info: ColumnInfo,
    /// Its top-level field, then its child in each struct on the way down.
    pub path: Vec<usize>,
    pub storage: Storage,
}

/// Only a table in memory comes `with_dictionaries`, which hold the words of pandas' categories.
pub(super) fn flatten(schema: &Schema, with_dictionaries: bool) -> Vec<StoredColumn> {
    let mut columns = Vec::new();
    for (number, field) in schema.fields().iter().enumerate() {
        let node = match field.data_type() {
            DataType::Dictionary(_, words) if with_dictionaries => words,
            other => other,
        };
        visit(node, field.name().clone(), vec![number], 0, &mut columns);
    }
    columns
}

fn visit(
    node: &DataType,
    name: String,
    path: Vec<usize>,
    depth: usize,
    columns: &mut Vec<StoredColumn>,
) {
    match node {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            visit(item.data_type(), name, path, depth + 1, columns);
        }
        DataType::Struct(children) => {
            for (number, child) in children.iter().enumerate() {
                let (name, path) =
                    (format!("{name}.{}", child.name()), [&path[..], &[number]].concat());
                visit(child.data_type(), name, path, depth, columns);
            }
        }
        leaf => {
            let (kind, storage) = kind_of(leaf);
            let is_single = matches!(leaf, DataType::Float16 | DataType::Float32);
            let info = ColumnInfo { is_single, ..ColumnInfo::new(name, kind, depth) };
            columns.push(StoredColumn { info, path, storage });
        }
    }
}

pub(super) fn kind_of(leaf: &DataType) -> (ColumnKind, Storage) {
    use DataType::*;
    match leaf {
        Null => (ColumnKind::Null, Storage::Ints),
        Boolean => (ColumnKind::Boolean, Storage::Ints),
        Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 => {
            (ColumnKind::Integer, Storage::Ints)
        }
        UInt64 => (ColumnKind::Integer, Storage::Decimals(0)),
        Float16 | Float32 | Float64 => (ColumnKind::Float, Storage::Floats),
        Decimal128(_, scale @ 0..) => (ColumnKind::Decimal, Storage::Decimals(*scale as u32)),
        Date32 => (ColumnKind::Date, Storage::Ints),
        Timestamp(unit, _) => {
            let per_second = match unit {
                TimeUnit::Second => 1,
                TimeUnit::Millisecond => 1_000,
                TimeUnit::Microsecond => 1_000_000,
                TimeUnit::Nanosecond => 1_000_000_000,
            };
            (ColumnKind::Time { per_second }, Storage::Ints)
        }
        Utf8 | LargeUtf8 | Utf8View => (ColumnKind::Text, Storage::Strings),
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => {
            (ColumnKind::Binary, Storage::Strings)
        }
        _ => (ColumnKind::Unsupported, Storage::Ints),
    }
}

/// If an array holds lists: the items of all, and the range of one list's among them.
#[inline]
pub(super) fn items_of(array: &dyn Array, at: usize) -> Option<(&dyn Array, Range<usize>)> {
    Some(match array.data_type() {
        DataType::List(_) => {
            let (list, ends) = (array.as_list::<i32>(), array.as_list::<i32>().value_offsets());
            (list.values(), ends[at] as usize..ends[at + 1] as usize)
        }
        DataType::LargeList(_) => {
            let (list, ends) = (array.as_list::<i64>(), array.as_list::<i64>().value_offsets());
            (list.values(), ends[at] as usize..ends[at + 1] as usize)
        }
        DataType::FixedSizeList(_, len) => {
            let len = *len as usize;
            (array.as_fixed_size_list().values(), at * len..(at + 1) * len)
        }
        _ => return None,
    })
}

/// Appends rows of one column to its cells.
pub(super) struct Appender<'a> {
    cells: &'a mut Cells,
    /// The table's, since this file may give a column of null lists no type.
    info: &'a ColumnInfo,
    slots: usize,
    /// The length of this row's first list at each depth, and whether all the others agree.
    lengths: Vec<usize>,
    is_even: bool,
    is_null_list: bool,
}

impl<'a> Appender<'a> {
    pub fn new(info: &'a ColumnInfo, storage: Storage, cells: &'a mut Cells) -> Self {
        cells.reset(storage);
        Self { cells, info, slots: 0, lengths: Vec::new(), is_even: true, is_null_list: false }
    }

    /// `children` is the column's path below `array`.
    pub fn push_row(&mut self, array: &dyn Array, children: &[usize], row: usize) {
        self.lengths.clear();
        self.is_even = true;
        self.is_null_list = false;
        self.push(array, children, row, 0);
        if !self.cells.null_slots.is_empty() {
            self.cells.null_slots.resize(self.slots, false);
        }
        if self.info.is_list {
            self.cells.null_lists.push(self.is_null_list);
            self.cells.list_ends.push(self.slots);
        }
        if self.info.is_nested {
            let shape = if self.is_even { shape_of(self.lengths.iter().copied()) } else { UNEVEN };
            self.cells.shapes.push(shape);
        }
    }

    fn push(&mut self, array: &dyn Array, children: &[usize], at: usize, depth: usize) {
        if array.is_null(at) || array.data_type().is_null() {
            self.is_even &= !array.data_type().is_nested();
            self.is_null_list = self.info.is_list && depth == 0;
            if !self.is_null_list {
                self.push_null();
            }
            return;
        }
        let (items, range) = match array.data_type() {
            DataType::Struct(_) => {
                return self.push(array.as_struct().column(children[0]), &children[1..], at, depth);
            }
            DataType::Dictionary(..) => {
                return downcast_dictionary_array! {
                    array => self.push(array.values(), children, array.key(at).unwrap_or(0), depth),
                    _ => unreachable!("it is a dictionary"),
                };
            }
            _ if let Some(list) = items_of(array, at) => list,
            _ => return self.push_value(array, at),
        };
        match self.lengths.get(depth) {
            Some(&first) => self.is_even &= first == range.len(),
            None if self.info.is_nested => self.lengths.push(range.len()),
            None => {}
        }
        range.for_each(|item| self.push(items, children, item, depth + 1));
    }

    fn push_null(&mut self) {
        let cells = &mut *self.cells;
        match cells.storage {
            Storage::Floats => cells.floats.push(0.0),
            Storage::Decimals(_) => cells.decimals.push(0),
            Storage::Strings => cells.strings.push(&[]),
            _ => cells.ints.push(0),
        }
        cells.null_slots.resize(self.slots, false);
        cells.null_slots.push(true);
        self.slots += 1;
    }

    fn push_value(&mut self, array: &dyn Array, at: usize) {
        use DataType::*;
        macro_rules! value {
            ($type:ident) => {
                array.as_primitive::<types::$type>().value(at).into()
            };
        }
        let Cells { floats, ints, decimals, strings, .. } = &mut *self.cells;
        match array.data_type() {
            Boolean => ints.push(array.as_boolean().value(at).into()),
            Int8 => ints.push(value!(Int8Type)),
            Int16 => ints.push(value!(Int16Type)),
            Int32 => ints.push(value!(Int32Type)),
            Int64 => ints.push(value!(Int64Type)),
            UInt8 => ints.push(value!(UInt8Type)),
            UInt16 => ints.push(value!(UInt16Type)),
            UInt32 => ints.push(value!(UInt32Type)),
            UInt64 => decimals.push(value!(UInt64Type)),
            Float16 => floats.push(value!(Float16Type)),
            Float32 => floats.push(value!(Float32Type)),
            Float64 => floats.push(value!(Float64Type)),
            Decimal128(..) => decimals.push(value!(Decimal128Type)),
            Date32 => ints.push(value!(Date32Type)),
            Timestamp(TimeUnit::Second, _) => ints.push(value!(TimestampSecondType)),
            Timestamp(TimeUnit::Millisecond, _) => ints.push(value!(TimestampMillisecondType)),
            Timestamp(TimeUnit::Microsecond, _) => ints.push(value!(TimestampMicrosecondType)),
            Timestamp(TimeUnit::Nanosecond, _) => ints.push(value!(TimestampNanosecondType)),
            Utf8 => strings.push(array.as_string::<i32>().value(at).as_bytes()),
            LargeUtf8 => strings.push(array.as_string::<i64>().value(at).as_bytes()),
            Utf8View => strings.push(array.as_string_view().value(at).as_bytes()),
            Binary => strings.push(array.as_binary::<i32>().value(at)),
            LargeBinary => strings.push(array.as_binary::<i64>().value(at)),
            BinaryView => strings.push(array.as_binary_view().value(at)),
            FixedSizeBinary(_) => strings.push(array.as_fixed_size_binary().value(at)),
            other => unreachable!("a column of {other} is refused before it is read"),
        }
        self.slots += 1;
    }
}
