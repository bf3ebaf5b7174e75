//! A shortcut for the commonest column in training data: floats without nulls, on their way to `f32`. They are
//! rounded straight from the page or the dictionary, where the `parquet` crate would copy them twice.

use bytes::Bytes;
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::Page;

use super::group::OpenGroup;
use super::indices::Indices;
use super::pages::Pages;
use super::thrift::varint;
use crate::BoxError;
use crate::memory::ByteBuffer;
use crate::table::cells::{Cells, Storage};

pub(super) struct PlainFloats {
    pages: Pages,
    /// 4 or 8.
    stored_bytes: usize,
    is_optional: bool,
    /// As `f32`s, for as long as pages use it.
    dictionary: ByteBuffer,
    /// What is left of the current page, and how many values that is, and the whole page has.
    values: Values,
    left: usize,
    in_page: usize,
    /// The row of its group that comes next.
    pub row: u64,
}

enum Values {
    /// With the bytes of each.
    Plain(Bytes, usize),
    Indexed(Indices),
}

impl Values {
    const NONE: Self = Self::Plain(Bytes::new(), 4);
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
            is_optional: leaf.max_def_level() == 1,
            dictionary: ByteBuffer::default(),
            values: Values::NONE,
            left: 0,
            in_page: 0,
            row,
        })
    }

    /// Reads `rows`, which must not start before [`Self::row`]. False if there are nulls, infinities, another
    /// encoding or damage. Those are left to the crate, and this is then of no more use.
    pub fn read(
        &mut self,
        rows: std::ops::Range<u64>,
        cells: &mut Cells,
    ) -> Result<bool, BoxError> {
        cells.reset(Storage::Singles);
        cells.singles.reserve_exact((rows.end - rows.start) as usize);
        while self.row < rows.end {
            if self.left == 0 && !self.next_page()? {
                return Ok(false);
            }
            let out = Some(&mut cells.singles).filter(|_| self.row >= rows.start);
            let until = if out.is_some() { rows.end } else { rows.start };
            let count = ((until - self.row) as usize).min(self.left);
            let is_read = match &mut self.values {
                Values::Indexed(indices) => {
                    indices.look_up(count, self.dictionary.as_chunks().0, out).is_some()
                }
                Values::Plain(values, each) => {
                    let stored = values.split_to(count * *each);
                    out.is_none_or(|out| append(&stored, *each, out))
                }
            };
            if !is_read {
                return Ok(false);
            }
            (self.row, self.left) = (self.row + count as u64, self.left - count);
        }
        self.round_the_rest()?;
        Ok(true)
    }

    /// Rounds what is left of a page of doubles while it is in the cache. That frees the buffer, which the next
    /// column then reuses while it is still in the cache too.
    fn round_the_rest(&mut self) -> Result<(), BoxError> {
        if self.left == 0 {
            self.values = Values::NONE;
        } else if let Values::Plain(doubles, 8) = &self.values {
            // Of one size for all pages, so that it can be reused.
            let mut singles = ByteBuffer::with_len(4 * self.in_page)?;
            singles.truncate(4 * self.left);
            if round(doubles, &mut singles) {
                self.values = Values::Plain(Bytes::from_owner(singles), 4);
            }
        }
        Ok(())
    }

    fn next_page(&mut self) -> Result<bool, BoxError> {
        self.values = Values::NONE;
        let mut page = self.pages.next_page()?;
        if let Some(dictionary) = page.take_if(|own| own.is_dictionary_page()) {
            if !self.take_dictionary(dictionary)? {
                return Ok(false);
            }
            page = self.pages.next_page()?;
        }
        let Some(page) = page else { return Ok(false) };
        (self.left, self.in_page) = (page.num_values() as usize, page.num_values() as usize);
        let values = match page.encoding() {
            Encoding::PLAIN => {
                // A writer whose dictionary fills goes on without it.
                self.dictionary = ByteBuffer::default();
                let len = self.left * self.stored_bytes;
                let stored = self.after_levels(page).filter(|stored| stored.len() >= len);
                stored.map(|stored| Values::Plain(stored.slice(..len), self.stored_bytes))
            }
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                self.after_levels(page).and_then(Indices::new).map(Values::Indexed)
            }
            _ => None,
        };
        Ok(values.map(|values| self.values = values).is_some())
    }

    fn take_dictionary(&mut self, page: Page) -> Result<bool, BoxError> {
        self.pages.stop_counting_dictionary();
        let count = page.num_values() as usize;
        let is_plain = matches!(page.encoding(), Encoding::PLAIN | Encoding::PLAIN_DICTIONARY);
        let Some(stored) = page.buffer().get(..count * self.stored_bytes).filter(|_| is_plain)
        else {
            return Ok(false);
        };
        self.dictionary = ByteBuffer::with_len(4 * count)?;
        if self.stored_bytes == 4 {
            self.dictionary.copy_from_slice(stored);
        }
        Ok(self.stored_bytes == 4 || round(stored, &mut self.dictionary))
    }

    /// The bytes of a data page's values. None if one is null.
    fn after_levels(&self, page: Page) -> Option<Bytes> {
        let count = page.num_values() as usize;
        let (bytes, levels_bytes) = match page {
            Page::DataPage { buf, .. } if !self.is_optional => (buf, 0),
            Page::DataPage { buf, def_level_encoding: Encoding::RLE, .. } => {
                let len = u32::from_le_bytes(*buf.first_chunk()?) as usize;
                are_all_present(buf.get(4..4 + len)?, count).then_some((buf, 4 + len))?
            }
            Page::DataPageV2 {
                buf,
                num_nulls: 0,
                def_levels_byte_len,
                rep_levels_byte_len,
                ..
            } => (buf, def_levels_byte_len as usize + rep_levels_byte_len as usize),
            _ => return None,
        };
        (levels_bytes <= bytes.len()).then(|| bytes.slice(levels_bytes..))
    }
}

/// Whether the definition levels are one run of `count` ones: twice the count as a varint, and a 1.
fn are_all_present(levels: &[u8], count: usize) -> bool {
    let mut length = levels.strip_suffix(&[1]).unwrap_or_default();
    length.len() <= 5 && varint(&mut length) == Some(2 * count as u64) && length.is_empty()
}

/// Appends values of `value_bytes` each as `f32`s. False if a double comes out infinite, since only the stored
/// value tells whether that is an overflow.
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

/// Rounds little-endian doubles to `f32`s. False if one comes out infinite.
#[multiversion::multiversion(targets("x86_64+avx2"))]
fn round(doubles: &[u8], singles: &mut [u8]) -> bool {
    let pairs = singles.as_chunks_mut().0.iter_mut().zip(doubles.as_chunks().0);
    pairs.fold(0, |found, (single, &double)| {
        let value = f64::from_le_bytes(double) as f32;
        *single = value.to_le_bytes();
        found | u32::from(value.is_infinite())
    }) == 0
}
