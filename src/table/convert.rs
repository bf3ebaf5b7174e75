//! From decoded columns to the bytes of a row.

use std::io::Write;
use std::ops::Range;

use wide::f32x4;

use super::cells::{Cells, Storage, UNEVEN};
use super::column::{Column, Ids};
use super::faults::Fault;
use super::number::parse;
use super::piece::Piece;
use crate::DType;
use crate::message::{option, option_as};
use crate::record::number::{Number, Target, with_type};
use crate::system::prefetch::prefetch;

/// Rows are transposed this many at a time, so that their bytes stay in the first cache.
pub(super) const TILE_ROWS: usize = 64;

const GROUP_COLUMNS: usize = 4;

/// One chosen column, and where it goes.
pub(super) struct Placement {
    pub rules: Column,
    /// Its place among the decoded columns.
    pub source: usize,
    pub dtype: DType,
    /// Where it starts in its row's bytes, and how many values it has.
    pub offset: usize,
    pub width: usize,
}

/// Writes `rows` of a piece as rows of `row_bytes` each. Returns the first fault of each bad row.
pub(super) fn convert(
    piece: &Piece,
    rows: Range<usize>,
    placements: &[Placement],
    row_bytes: usize,
    out: &mut [u8],
) -> Vec<Fault> {
    let (mut faults, mut in_tile) = (Vec::new(), Vec::new());
    let mut broken = &piece.broken[piece.broken.partition_point(|(row, _)| *row < rows.start)..];
    let texts =
        piece.columns.iter().filter(|cells| matches!(cells.storage, Storage::Written(_))).count();
    let mut tiles = out.chunks_mut(TILE_ROWS * row_bytes).peekable();
    for first in rows.step_by(TILE_ROWS) {
        let Some(tile) = tiles.next() else { break };
        // Columns are written a few at a time, and the first would wait for every row's memory.
        let mut next_tile =
            tiles.peek().map_or(&[][..], |next| next).chunks(TILE_ROWS * size_of::<f32>());
        while let [(row, cause), later @ ..] = broken
            && *row < first + TILE_ROWS
        {
            in_tile.push((*row, format!(": {cause}")));
            broken = later;
        }
        piece.fields.warm(first * texts..(first + TILE_ROWS) * texts);
        let mut rest = placements;
        while let Some(placement) = rest.first() {
            if let Some(group) = float_group(piece, first, rest) {
                transpose_floats(group, placement.offset, row_bytes, tile);
                next_tile.by_ref().take(GROUP_COLUMNS).for_each(prefetch);
                rest = &rest[GROUP_COLUMNS..];
            } else {
                with_type!(
                    placement.dtype,
                    convert_tile(piece, first, placement, row_bytes, tile, &mut in_tile)
                );
                next_tile.next().into_iter().for_each(prefetch);
                rest = &rest[1..];
            }
        }
        in_tile.sort_by_key(|(row, _)| *row);
        in_tile.dedup_by_key(|(row, _)| *row);
        faults.append(&mut in_tile);
    }
    faults
}

type FloatGroup<'a> = [&'a [f32; TILE_ROWS]; GROUP_COLUMNS];

/// A whole tile of the next columns, if all are plain floats on their way to `f32`, as the columns
/// of a wide table mostly are. Placements follow one another in a row.
fn float_group<'a>(
    piece: &'a Piece,
    first: usize,
    placements: &[Placement],
) -> Option<FloatGroup<'a>> {
    let mut group = [&[0.0; TILE_ROWS]; GROUP_COLUMNS];
    for (values, placement) in group.iter_mut().zip(placements.get(..GROUP_COLUMNS)?) {
        let cells = &piece.columns[placement.source];
        let fits = cells.storage == Storage::Singles && is_plain(cells, first, &placement.rules);
        *values = cells.singles.get(first..).filter(|_| fits)?.first_chunk()?;
        // The processor cannot follow so many columns by itself.
        cells.singles[first + TILE_ROWS..]
            .first_chunk::<TILE_ROWS>()
            .inspect(|next| prefetch(*next));
    }
    Some(group)
}

/// Whether the tile from row `first` on has one value in each row, to be taken as it is.
fn is_plain(cells: &Cells, first: usize, rules: &Column) -> bool {
    cells.null_slots.is_empty()
        && cells.null_lists.is_empty()
        && rules.ids.is_none()
        && !rules.is_rescaled()
        && !(rules.fills_nan && cells.has_nan(first, TILE_ROWS))
}

#[inline]
fn transpose_floats(group: FloatGroup<'_>, offset: usize, row_bytes: usize, tile: &mut [u8]) {
    let mut rows = tile.chunks_exact_mut(row_bytes);
    for step in 0..TILE_ROWS / 4 {
        let columns = group.map(|column| f32x4::from(column.as_chunks::<4>().0[step]));
        for (values, row) in f32x4::transpose(columns).iter().zip(&mut rows) {
            row[offset..][..size_of::<f32x4>()].copy_from_slice(bytemuck::bytes_of(values));
        }
    }
}

fn convert_tile<T: Target>(
    piece: &Piece,
    first: usize,
    placement: &Placement,
    row_bytes: usize,
    tile: &mut [u8],
    faults: &mut Vec<Fault>,
) {
    let (cells, Placement { rules, offset, width, .. }) =
        (&piece.columns[placement.source], placement);
    let is_plain = is_plain(cells, first, rules);
    let is_done = match cells.storage {
        Storage::Floats if is_plain => {
            scatter(&cells.floats[first..], T::from_float, *offset, row_bytes, tile)
        }
        Storage::Singles if is_plain => {
            let convert = |value: f32| T::from_float(value.into());
            scatter(&cells.singles[first..], convert, *offset, row_bytes, tile)
        }
        Storage::Ints if is_plain => scatter(
            &cells.ints[first..],
            |value| T::from_int(value.into()),
            *offset,
            row_bytes,
            tile,
        ),
        #[cfg(feature = "csv")]
        Storage::Written(b'.') if is_plain && T::DTYPE.is_float() => {
            let slots: [usize; TILE_ROWS] = std::array::from_fn(|row| first + row);
            let finite = |slot| {
                fast_float2::parse(cells.strings.get(slot))
                    .ok()
                    .filter(|value: &f64| value.is_finite())
            };
            scatter(&slots, |slot| T::from_float(finite(slot)?), *offset, row_bytes, tile)
        }
        _ => false,
    };
    for (row, bytes) in
        (first..).zip(tile.chunks_mut(row_bytes)).take(if is_done { 0 } else { TILE_ROWS })
    {
        let out = &mut bytes[*offset..][..width * size_of::<T>()];
        let written = match cells.slots(row) {
            Some(_) if !has_shape(cells, row, rules) => Err(
                "its inner lists differ in length, from one another or from those of the first row"
                    .to_owned(),
            ),
            Some(slots) if slots.len() == *width => write_slots::<T>(cells, slots, rules, out),
            Some(slots) if rules.last == Some(*width) => {
                let slots = rules.taken(slots);
                let (front, rest) = out.split_at_mut((width - slots.len()) * size_of::<T>());
                let filled = if front.is_empty() { Ok(()) } else { write_fill::<T>(rules, front) };
                filled.and_then(|()| write_slots::<T>(cells, slots, rules, rest))
            }
            Some(slots) => Err(format!(
                "the list has {} values, not {width}; lists of different lengths need a ragged field (for token ids, {})",
                slots.len(),
                option_as("column", "NAME")
            )),
            None => write_fill::<T>(rules, out),
        };
        if let Err(cause) = written {
            faults.push((row, in_column(rules, &cause)));
        }
    }
}

fn write_fill<T: Target>(rules: &Column, out: &mut [u8]) -> Result<(), String> {
    let fill = fill_value::<T>(rules)?;
    out.chunks_mut(size_of::<T>()).for_each(|out| out.copy_from_slice(bytemuck::bytes_of(&fill)));
    Ok(())
}

fn has_shape(cells: &Cells, row: usize, rules: &Column) -> bool {
    cells
        .shapes
        .get(row)
        .is_none_or(|&own| own != UNEVEN && rules.shape.is_none_or(|first| first == own))
}

/// The common case: true if every value fitted. It converts first, in a loop that vectorises.
#[inline]
fn scatter<V: Copy, T: Target>(
    values: &[V],
    convert: impl Fn(V) -> Option<T>,
    offset: usize,
    row_bytes: usize,
    tile: &mut [u8],
) -> bool {
    let (rows, mut converted, mut all_fit) =
        (tile.chunks_exact_mut(row_bytes), [T::default(); TILE_ROWS], true);
    for (out, &value) in converted.iter_mut().zip(&values[..rows.len()]) {
        let value = convert(value);
        (*out, all_fit) = (value.unwrap_or_default(), all_fit & value.is_some());
    }
    for (row, value) in rows.zip(&converted) {
        row[offset..offset + size_of::<T>()].copy_from_slice(bytemuck::bytes_of(value));
    }
    all_fit
}

pub(super) fn describe(piece: &Piece, row: usize, rules: &Column, cause: &str) -> String {
    format!("{}{}", piece.place(row), in_column(rules, cause))
}

fn in_column(rules: &Column, cause: &str) -> String {
    format!(", column {:?}: {cause}", rules.name)
}

/// Converts as many of the slots as fit `out`.
#[inline]
pub(super) fn write_slots<T: Target>(
    cells: &Cells,
    slots: Range<usize>,
    rules: &Column,
    out: &mut [u8],
) -> Result<(), String> {
    for (slot, out) in slots.zip(out.chunks_exact_mut(size_of::<T>())) {
        let number = match &rules.ids {
            _ if cells.is_null(slot) => None,
            _ if rules.fills_nan && cells.has_nan(slot, 1) => None,
            None => number_at(cells, slot, T::DTYPE.is_float())?,
            Some(_) if cells.is_blank(slot) => None,
            Some(Ids::Hashed(buckets)) => Some(Number::Int(
                with_word(cells, slot, |word| {
                    twox_hash::XxHash3_64::oneshot(as_id(cells, word)) % buckets
                })?
                .into(),
            )),
            Some(ids @ (Ids::Listed(vocabulary) | Ids::Classes(vocabulary))) => {
                let id = |word: &[u8]| match vocabulary.id(word) {
                    id if id == vocabulary.unknown_id() => vocabulary.id(as_id(cells, word)),
                    id => id,
                };
                let id = with_word(cells, slot, id)?;
                if matches!(ids, Ids::Classes(_)) && id == vocabulary.unknown_id() {
                    return Err(format!(
                        "the class is unknown; the classes are {}",
                        crate::message::listing(vocabulary.words())
                    ));
                }
                Some(Number::Int(id as i128))
            }
        };
        out.copy_from_slice(bytemuck::bytes_of(
            &number.map_or_else(|| fill_value::<T>(rules), |number| rules.rescale(number)?.to())?,
        ));
    }
    Ok(())
}

pub(super) fn check_fill<T: Target>(rules: &Column) -> Result<(), String> {
    fill_value::<T>(rules).map(drop)
}

fn fill_value<T: Target>(rules: &Column) -> Result<T, String> {
    let fill = rules.fill.ok_or_else(|| {
        format!(
            "the value is missing (null); leave such rows out with {}, or for a feature, choose a fill value \
                 for nulls with {} or `Column::fill_null`",
            option("where"), option("fill_null")
        )
    })?;
    rules.rescale(fill).and_then(Number::to).map_err(|cause| format!("the fill value {cause}"))
}

#[inline]
pub(super) fn number_at(
    cells: &Cells,
    slot: usize,
    is_float_wanted: bool,
) -> Result<Option<Number>, String> {
    match cells.storage {
        Storage::Floats => Ok(Some(Number::Float(cells.floats[slot]))),
        Storage::Singles => Ok(Some(Number::Float(cells.singles[slot].into()))),
        Storage::Ints => Ok(Some(Number::Int(cells.ints[slot].into()))),
        Storage::Decimals(scale) => Ok(Some(Number::from_decimal(cells.decimals[slot], scale))),
        Storage::Written(decimal_mark) => {
            parse(cells.strings.get(slot), decimal_mark, is_float_wanted)
        }
        Storage::Strings => Err("it holds strings, not numbers".to_owned()),
    }
}

/// In a CSV file, 7.0 is the id 7.
#[inline]
pub(super) fn as_id<'a>(cells: &Cells, word: &'a [u8]) -> &'a [u8] {
    if matches!(cells.storage, Storage::Written(_)) {
        crate::record::without_point_zero(word)
    } else {
        word
    }
}

/// Shows a category's text, which is the same for an integer whichever format stored it.
pub(super) fn with_word<R>(
    cells: &Cells,
    slot: usize,
    visit: impl FnOnce(&[u8]) -> R,
) -> Result<R, String> {
    match cells.storage {
        Storage::Strings => Ok(visit(cells.strings.get(slot))),
        Storage::Written(_) => match cells.strings.get(slot).trim_ascii() {
            word if std::str::from_utf8(word).is_ok() => Ok(visit(word)),
            _ => Err("the text is not UTF-8; save the file as UTF-8".to_owned()),
        },
        _ => {
            let value = match number_at(cells, slot, false)? {
                Some(Number::Int(value)) => value,
                // pandas stores integers as floats if some are missing.
                Some(Number::Float(value)) if value.fract() == 0.0 && value.abs() < 9e15 => {
                    value as i128
                }
                _ => return Err("only strings and integers can become ids".to_owned()),
            };
            let mut digits = std::io::Cursor::new([0; 40]);
            write!(digits, "{value}").map_err(|cause| cause.to_string())?;
            Ok(visit(&digits.get_ref()[..digits.position() as usize]))
        }
    }
}
