//! From a column chunk's values and levels to cells.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{ByteArray, DataType, Int96};
use parquet::errors::ParquetError;
use parquet::schema::types::ColumnDescPtr;

use super::group::OpenGroup;
use super::pages::Pages;
use super::schema::{is_unsigned, kind_of};
use crate::BoxError;
use crate::memory::Reservation;
use crate::system::foreign;
use crate::table::ColumnKind;
use crate::table::cells::{Cells, Storage, UNEVEN, shape_of};

const MAX_BLOCK_VALUES: usize = 1 << 28;
/// Rows before a block's start are decoded and dropped this many at a time.
const DISCARDED_AT_ONCE: u64 = 1024;

pub(super) struct LeafReader {
    reader: ColumnReader,
    leaf: ColumnDescPtr,
    /// The row of its group that comes next.
    pub row: u64,
    dictionary_is_dead: Arc<AtomicBool>,
}

/// Buffers for the levels that say which values are null and where rows begin.
#[derive(Default)]
pub(super) struct Levels {
    /// Empty if every value is there.
    pub definitions: Vec<i16>,
    pub repetitions: Vec<i16>,
}

impl Levels {
    pub fn allocated_bytes(&self) -> u64 {
        2 * (self.definitions.capacity() + self.repetitions.capacity()) as u64
    }
}

impl LeafReader {
    pub fn open(group: &OpenGroup, leaf: usize, row: u64) -> Result<Self, BoxError> {
        let (pages, first_row) = Pages::starting_at(group, leaf, row)?;
        let (leaf, dictionary_is_dead) = (group.leaf(leaf), Arc::clone(&pages.dictionary_is_dead));
        let mut reader = Self {
            reader: get_column_reader(leaf.clone(), Box::new(pages)),
            leaf,
            row: first_row,
            dictionary_is_dead,
        };
        let mut scratch = <(Cells, Levels)>::default();
        while reader.row < row {
            reader.read(
                (row - reader.row).min(DISCARDED_AT_ONCE) as usize,
                &mut scratch.0,
                &mut scratch.1,
                &mut Reservation::default(),
            )?;
        }
        Ok(reader)
    }

    /// A writer whose dictionary fills goes on without it. Only a new reader gives that memory back.
    pub fn holds_dead_dictionary(&self) -> bool {
        self.dictionary_is_dead.load(Ordering::Relaxed)
    }

    /// `reservation` grows by what strings take, since only their pages can tell that.
    pub fn read(
        &mut self,
        rows: usize,
        cells: &mut Cells,
        levels: &mut Levels,
        reservation: &mut Reservation,
    ) -> Result<(), BoxError> {
        let (kind, unsigned) = (kind_of(&self.leaf), is_unsigned(&self.leaf));
        let scale = self.leaf.type_scale().max(0) as u32;
        cells.reset(match (kind, &self.reader) {
            (ColumnKind::Float, _) => Storage::Floats,
            (ColumnKind::Text | ColumnKind::Binary, _) => Storage::Strings,
            (ColumnKind::Decimal, _) => Storage::Decimals(scale),
            (_, ColumnReader::Int96ColumnReader(_)) => Storage::Decimals(0),
            (_, ColumnReader::Int64ColumnReader(_)) if unsigned => Storage::Decimals(0),
            _ => Storage::Ints,
        });
        let (mut block, is_wide) =
            (Block { leaf: &self.leaf, rows, levels }, cells.storage != Storage::Ints);
        match &mut self.reader {
            ColumnReader::DoubleColumnReader(reader) => {
                block.read_into(reader, &mut cells.floats)?
            }
            ColumnReader::FloatColumnReader(reader) => {
                cells.floats.extend(block.read(reader)?.map(f64::from))
            }
            ColumnReader::BoolColumnReader(reader) => {
                cells.ints.extend(block.read(reader)?.map(i64::from))
            }
            ColumnReader::Int32ColumnReader(reader) if is_wide => {
                cells.decimals.extend(block.read(reader)?.map(i128::from))
            }
            ColumnReader::Int32ColumnReader(reader) if unsigned => {
                cells.ints.extend(block.read(reader)?.map(|v| i64::from(v as u32)))
            }
            ColumnReader::Int32ColumnReader(reader) => {
                cells.ints.extend(block.read(reader)?.map(i64::from))
            }
            ColumnReader::Int64ColumnReader(reader) if unsigned => {
                cells.decimals.extend(block.read(reader)?.map(|v| i128::from(v as u64)))
            }
            ColumnReader::Int64ColumnReader(reader) if is_wide => {
                cells.decimals.extend(block.read(reader)?.map(i128::from))
            }
            ColumnReader::Int64ColumnReader(reader) => block.read_into(reader, &mut cells.ints)?,
            ColumnReader::Int96ColumnReader(reader) => {
                cells.decimals.extend(block.read(reader)?.map(nanoseconds))
            }
            ColumnReader::ByteArrayColumnReader(reader) => {
                push_bytes(block.read(reader)?.as_slice(), cells, reservation)?
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => push_bytes(
                &block.read(reader)?.map(Into::into).collect::<Vec<_>>(),
                cells,
                reservation,
            )?,
        }
        block.mark_nulls_and_lists(cells);
        self.row += rows as u64;
        Ok(())
    }
}

/// One read of some rows of a leaf.
struct Block<'a> {
    leaf: &'a ColumnDescPtr,
    rows: usize,
    levels: &'a mut Levels,
}

impl Block<'_> {
    fn read<T: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
    ) -> Result<std::vec::IntoIter<T::T>, BoxError> {
        let mut values = Vec::with_capacity(self.rows);
        self.read_into(reader, &mut values).map(|()| values.into_iter())
    }

    /// Reads the values, with a placeholder in the slot of each null.
    fn read_into<T: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        values: &mut Vec<T::T>,
    ) -> Result<(), BoxError> {
        let Levels { definitions, repetitions } = self.levels;
        definitions.clear();
        repetitions.clear();
        let read = || reader.read_records(self.rows, Some(definitions), Some(repetitions), values);
        let (rows, count, levels) = foreign::decoding(read)?.map_err(|cause| match cause {
            ParquetError::External(ours) if ours.is::<crate::Error>() => ours,
            other => format!("its data is damaged: {other}").into(),
        })?;
        if rows != self.rows {
            return Err("its data is damaged: it has fewer rows than its row group".into());
        }
        if count == levels {
            // All are present, which needs no levels to say.
            definitions.clear();
            return Ok(());
        }
        let (present, has_slot) =
            (self.leaf.max_def_level(), self.leaf.repeated_ancestor_def_level());
        let slots = || definitions.iter().filter(|&&level| level >= has_slot);
        let (mut from, mut to) = (count, slots().count());
        values.resize(to, T::T::default());
        for &level in slots().rev() {
            to -= 1;
            if level == present {
                from -= 1;
                values.swap(from, to);
            }
        }
        Ok(())
    }

    fn mark_nulls_and_lists(&self, cells: &mut Cells) {
        let Levels { definitions, repetitions } = &*self.levels;
        let (present, has_slot) =
            (self.leaf.max_def_level(), self.leaf.repeated_ancestor_def_level());
        cells.null_slots.extend(
            definitions.iter().filter(|&&level| level >= has_slot).map(|&level| level < present),
        );
        let mut slots = 0;
        for (index, &repetition) in repetitions.iter().enumerate() {
            let level = definitions.get(index).copied().unwrap_or(present);
            if repetition == 0 || index == 0 {
                // One level below a slot's is an empty list, and anything lower is a null one.
                cells.null_lists.push(level + 1 < has_slot);
                cells.list_ends.push(slots);
            }
            slots += usize::from(level >= has_slot);
            cells.list_ends[cells.null_lists.len() - 1] = slots;
        }
        let depth = self.leaf.max_rep_level();
        if depth > 1 {
            let mut start = 0;
            for row in repetitions.chunk_by(|_, &next| next != 0) {
                let own = definitions.get(start..start + row.len()).unwrap_or_default();
                let is_full = own.iter().all(|&level| level >= has_slot);
                cells.shapes.push(if is_full { nested_shape(row, depth) } else { UNEVEN });
                start += row.len();
            }
        }
    }
}

/// A value's repetition level is the depth of the list that it goes on with, so a lower one starts
/// a new list at each depth below. In even lists, those starts come at equal steps.
fn nested_shape(repetitions: &[i16], depth: i16) -> u64 {
    let step_at = |depth: i16| {
        let step = 1 + repetitions[1..].iter().take_while(|&&level| level >= depth).count();
        let is_even = repetitions.len().is_multiple_of(step)
            && repetitions
                .iter()
                .enumerate()
                .all(|(at, &level)| (level < depth) == at.is_multiple_of(step));
        is_even.then_some(step)
    };
    (2..=depth).map(step_at).collect::<Option<Vec<_>>>().map_or(UNEVEN, shape_of)
}

fn nanoseconds(stamp: Int96) -> i128 {
    const JULIAN_1970: i128 = 2_440_588;
    let &[low, high, day] = stamp.data() else { return 0 };
    (i128::from(day as i32) - JULIAN_1970) * 86_400_000_000_000
        + i128::from((u64::from(high) << 32 | u64::from(low)) as i64)
}

fn push_bytes(
    values: &[ByteArray],
    cells: &mut Cells,
    reservation: &mut Reservation,
) -> Result<(), BoxError> {
    let placeholder = ByteArray::default();
    // A placeholder panics when asked for its bytes.
    let all = values.iter().map(|value| if *value == placeholder { &[] } else { value.data() });
    if cells.storage == Storage::Strings {
        let bytes: usize = all.clone().map(<[u8]>::len).sum();
        reservation.grow_by(bytes as u64)?;
        cells.strings.reserve(values.len(), bytes);
    }
    for bytes in all {
        match cells.storage {
            Storage::Floats => cells
                .floats
                .push(bytes.try_into().map_or(0.0, |pair| half::f16::from_le_bytes(pair).into())),
            Storage::Decimals(_) => {
                let sign = if bytes.first().is_some_and(|&byte| byte >= 0x80) { -1i128 } else { 0 };
                let value = bytes.iter().try_fold(sign, |value, &byte| {
                    value.checked_mul(256)?.checked_add(byte.into())
                });
                cells.decimals.push(value.ok_or("a decimal has more than 38 digits")?);
            }
            _ => cells.strings.push(bytes),
        }
    }
    Ok(())
}

/// Spells out Spark's ML vectors, dense and sparse, from their type, size, indices and values.
pub(super) fn densify(
    [kinds, sizes, indices, values]: &[Cells; 4],
    rows: usize,
    out: &mut Cells,
    reservation: &mut Reservation,
) -> Result<(), BoxError> {
    const DAMAGED: &str = "a sparse vector is damaged, or too large to spell out";
    out.reset(Storage::Floats);
    for row in 0..rows {
        let (stored, start) =
            (&values.floats[values.slots(row).unwrap_or_default()], out.floats.len());
        if kinds.is_null(row) || kinds.ints[row] == 1 {
            out.floats.extend_from_slice(stored);
        } else {
            let places = &indices.ints[indices.slots(row).unwrap_or_default()];
            let size = usize::try_from(sizes.ints[row])
                .ok()
                .filter(|size| start + size <= MAX_BLOCK_VALUES && places.len() == stored.len())
                .ok_or(DAMAGED)?;
            reservation.grow_by(8 * size as u64)?;
            out.floats.try_reserve(size).map_err(|_| DAMAGED)?;
            out.floats.resize(start + size, 0.0);
            for (&place, &value) in places.iter().zip(stored) {
                *out.floats[start..].get_mut(place as usize).ok_or(DAMAGED)? = value;
            }
        }
        out.null_lists.push(kinds.is_null(row));
        out.list_ends.push(out.floats.len());
    }
    Ok(())
}
