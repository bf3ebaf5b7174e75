//! The tags of a TIFF's first picture. EXIF has the same form.

use std::ops::Range;

/// The tag that says what the colours are.
pub(super) const PHOTOMETRIC: u64 = 262;

#[derive(Clone, Copy)]
pub(in crate::image) struct Directory<'a> {
    file: &'a [u8],
    /// The length of a count or an offset: 4, or 8 in BigTIFF.
    word: usize,
    first_entry: usize,
    entries: usize,
}

/// Where a tag's values are, and what they are.
struct Values {
    kind: u64,
    size: usize,
    place: Range<usize>,
}

impl<'a> Directory<'a> {
    /// None if it is damaged.
    pub fn first(file: &'a [u8]) -> Option<Self> {
        let word = match file {
            [b'I', b'I', 43, 0, ..] | [b'M', b'M', 0, 43, ..] => 8,
            [b'I', b'I', ..] | [b'M', b'M', ..] => 4,
            _ => return None,
        };
        let bare = Self { file, word, first_entry: 0, entries: 0 };
        let (start, count_len) = (bare.offset_at(word, word)?, if word == 8 { 8 } else { 2 });
        let entries = bare.offset_at(start, count_len)?.min(usize::from(u16::MAX));
        Some(Self { first_entry: start + count_len, entries, ..bare })
    }

    pub fn is_big_endian(&self) -> bool {
        self.file[0] == b'M'
    }

    fn read(&self, bytes: &[u8]) -> u64 {
        let shift_in = |number, &byte| number << 8 | u64::from(byte);
        match self.is_big_endian() {
            true => bytes.iter().fold(0, shift_in),
            false => bytes.iter().rev().fold(0, shift_in),
        }
    }

    fn offset_at(&self, at: usize, len: usize) -> Option<usize> {
        self.read(self.file.get(at..)?.get(..len)?).try_into().ok()
    }

    fn values(&self, tag: u64) -> Option<Values> {
        let mut entries = (0..self.entries).map(|n| self.first_entry + n * (4 + 2 * self.word));
        let entry = entries.find(|&entry| self.offset_at(entry, 2) == Some(tag as usize))?;
        let kind = self.offset_at(entry + 2, 2)? as u64;
        let size = match kind {
            1 | 2 | 6 | 7 => 1,
            3 | 8 => 2,
            4 | 9 | 11 | 13 => 4,
            5 | 10 | 12 | 16..=18 => 8,
            _ => return None,
        };
        let (len, inline) =
            (self.offset_at(entry + 4, self.word)?.checked_mul(size)?, entry + 4 + self.word);
        let start = if len <= self.word { inline } else { self.offset_at(inline, self.word)? };
        let end = start.checked_add(len).filter(|&end| end <= self.file.len())?;
        Some(Values { kind, size, place: start..end })
    }

    /// Where a tag's values are in the file.
    pub fn place(&self, tag: u64) -> Option<Range<usize>> {
        Some(self.values(tag)?.place)
    }

    pub fn bytes(&self, tag: u64) -> Option<&'a [u8]> {
        Some(&self.file[self.place(tag)?])
    }

    /// A tag's values, if they are integers of any type.
    pub fn numbers(self, tag: u64) -> impl Iterator<Item = u64> + use<'a> {
        let integers = self
            .values(tag)
            .filter(|values| matches!(values.kind, 1 | 3 | 4 | 6 | 8 | 9 | 16 | 17));
        let each = move |values: Values| {
            self.file[values.place].chunks(values.size).map(move |bytes| self.read(bytes))
        };
        integers.into_iter().flat_map(each)
    }

    pub fn number(&self, tag: u64) -> Option<u64> {
        self.numbers(tag).next()
    }
}
