//! A shortcut for the commonest column in training data: plain floats without nulls, on their way
//! to `f32`. They are rounded straight from the page, where the `parquet` crate would copy them twice.

use bytes::Bytes;
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::Page;

use super::group::OpenGroup;
use super::pages::Pages;
use crate::BoxError;
use crate::memory::ByteBuffer;
use crate::table::cells::{Cells, Storage};

pub(super) struct PlainFloats {
    pages: Pages,
    /// 4 or 8, in the file and in `values`.
    stored_bytes: usize,
    value_bytes: usize,
    is_optional: bool,
    /// What is left of the current page.
    values: Bytes,
    /// How many the whole page has. Buffers of that one size can be reused.
    page_values: usize,
    /// The row of its group that comes next.
    pub row: u64,
}

/// Why the shortcut cannot go on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Obstacle {
    /// The page uses a dictionary. Later ones may not.
    Dictionary,
    /// There are nulls, infinities or another encoding, which the rest of the group is likely to have too.
    Other,
}

impl PlainFloats {
    pub fn suits(group: &OpenGroup, leaf: usize) -> bool {
        let leaf = group.leaf(leaf);
        let is_float = matches!(leaf.physical_type(), Physical::FLOAT | Physical::DOUBLE);
        is_float && leaf.max_rep_level() == 0 && leaf.max_def_level() <= 1
    }

    /// Starts at the page that holds `row`.
    pub fn open(group: &OpenGroup, leaf: usize, row: u64) -> Result<Self, BoxError> {
        let (pages, row) = Pages::starting_at(group, leaf, row)?;
        let leaf = group.leaf(leaf);
        Ok(Self {
            pages,
            stored_bytes: if leaf.physical_type() == Physical::FLOAT { 4 } else { 8 },
            value_bytes: 4,
            is_optional: leaf.max_def_level() == 1,
            values: Bytes::new(),
            page_values: 0,
            row,
        })
    }

    /// Reads `rows`, which must not start before [`Self::row`]. After an obstacle, it is of no more use.
    pub fn read(
        &mut self,
        rows: std::ops::Range<u64>,
        cells: &mut Cells,
    ) -> Result<Option<Obstacle>, BoxError> {
        cells.reset(Storage::Singles);
        cells.singles.reserve_exact((rows.end - rows.start) as usize);
        while self.row < rows.end {
            if self.values.is_empty()
                && let Some(obstacle) = self.next_page()?
            {
                return Ok(Some(obstacle));
            }
            let is_wanted = self.row >= rows.start;
            let until = if is_wanted { rows.end } else { rows.start };
            let count = ((until - self.row) as usize).min(self.values.len() / self.value_bytes);
            let stored = self.values.split_to(count * self.value_bytes);
            self.row += count as u64;
            if is_wanted && !append(&stored, self.value_bytes, &mut cells.singles) {
                return Ok(Some(Obstacle::Other));
            }
        }
        self.round_the_rest()?;
        Ok(None)
    }

    /// Does that while the page is in the cache, and frees its buffer for the next column, which finds it there too.
    fn round_the_rest(&mut self) -> Result<(), BoxError> {
        if self.value_bytes == 8 && !self.values.is_empty() {
            let mut singles = ByteBuffer::with_len(self.page_values * 4)?;
            singles.truncate(self.values.len() / 2);
            if round(&self.values, &mut singles) {
                (self.values, self.value_bytes) = (Bytes::from_owner(singles), 4);
            }
        }
        Ok(())
    }

    /// Anything unusual is left to the crate, which also knows how to word damage.
    fn next_page(&mut self) -> Result<Option<Obstacle>, BoxError> {
        self.values = Bytes::new();
        if self.pages.peek()?.is_some_and(|header| header.needs_dictionary) {
            return Ok(Some(Obstacle::Dictionary));
        }
        let values = self.pages.next_page()?.and_then(|page| self.values_of(page));
        Ok(values.map_or(Some(Obstacle::Other), |values| {
            (self.page_values, self.value_bytes) =
                (values.len() / self.stored_bytes, self.stored_bytes);
            self.values = values;
            None
        }))
    }

    fn values_of(&self, page: Page) -> Option<Bytes> {
        let count = page.num_values() as usize;
        let (bytes, levels_bytes) = match page {
            Page::DataPage { buf, encoding: Encoding::PLAIN, .. } if !self.is_optional => (buf, 0),
            Page::DataPage {
                buf,
                encoding: Encoding::PLAIN,
                def_level_encoding: Encoding::RLE,
                ..
            } => {
                let len = u32::from_le_bytes(*buf.first_chunk()?) as usize;
                are_all_present(buf.get(4..4 + len)?, count).then_some((buf, 4 + len))?
            }
            Page::DataPageV2 {
                buf,
                encoding: Encoding::PLAIN,
                num_nulls: 0,
                def_levels_byte_len,
                rep_levels_byte_len,
                ..
            } => (buf, def_levels_byte_len as usize + rep_levels_byte_len as usize),
            _ => return None,
        };
        let end = levels_bytes + count * self.stored_bytes;
        (end <= bytes.len()).then(|| bytes.slice(levels_bytes..end))
    }
}

/// Whether the definition levels are one run of `count` ones: twice the count as a varint, and a 1.
fn are_all_present(levels: &[u8], count: usize) -> bool {
    let [length @ .., 1] = levels else { return false };
    let is_one_varint = length
        .iter()
        .position(|byte| byte & 0x80 == 0)
        .is_some_and(|last| last + 1 == length.len());
    let value =
        || length.iter().rev().fold(0u64, |value, byte| value << 7 | u64::from(byte & 0x7F));
    is_one_varint && length.len() <= 5 && value() == 2 * count as u64
}

/// False if a double comes out infinite. That may be an overflow, which takes the stored value to tell.
#[multiversion::multiversion(targets("x86_64+avx2"))]
fn append(stored: &[u8], value_bytes: usize, singles: &mut Vec<f32>) -> bool {
    let start = singles.len();
    if value_bytes == 4 {
        singles.extend(stored.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)));
        return true;
    }
    singles.extend(stored.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes) as f32));
    singles[start..].iter().fold(0, |found, value| found | u32::from(value.is_infinite())) == 0
}

/// Likewise.
#[multiversion::multiversion(targets("x86_64+avx2"))]
fn round(doubles: &[u8], singles: &mut [u8]) -> bool {
    let pairs = singles.as_chunks_mut().0.iter_mut().zip(doubles.as_chunks().0);
    pairs.fold(0, |found, (single, &double)| {
        let value = f64::from_le_bytes(double) as f32;
        *single = value.to_le_bytes();
        found | u32::from(value.is_infinite())
    }) == 0
}
