//! The few numbers that we need from a file's footer.
//!
//! The `parquet` crate can only parse a footer whole, into about 400 bytes for each column chunk.
//! Here a footer is walked once, to note where each row group's entry lies. Reading a row group
//! later parses that entry alone, so neither time nor memory depends on the other groups.

use std::ops::Range;

use super::thrift::{Kind, Thrift};
use crate::BoxError;
use crate::memory::ByteBuffer;
use crate::storage::File;

const MAX_METADATA_BYTES: u64 = 256 << 20;
const DICTIONARY_PAGE: u64 = 2;
pub(super) const DICTIONARY_ENCODINGS: [u64; 2] = [2, 8];
/// A remote footer comes with its length in one request, if it is within this and a small part of its file.
const GUESSED_FOOTER_BYTES: u64 = 256 << 10;
pub(super) const DAMAGED: &str = "its footer is damaged";

/// One leaf column of one row group.
#[derive(Clone, Copy, Default)]
pub(super) struct Chunk {
    pub codec: u64,
    pub values: u64,
    pub stored_bytes: u64,
    pub plain_bytes: u64,
    pub data_offset: u64,
    pub dictionary_offset: Option<u64>,
    /// 0 if the footer does not tell.
    pub data_pages: u64,
    /// How many of them, from the first on, use the dictionary.
    pub dictionary_pages: u64,
    /// The length of all its strings, once they are out of any dictionary.
    pub string_bytes: Option<u64>,
    pub page_index_offset: Option<u64>,
    pub page_index_bytes: Option<u64>,
}

impl Chunk {
    pub fn start(&self) -> u64 {
        self.dictionary_offset.filter(|&offset| offset as i64 > 0).unwrap_or(self.data_offset)
    }

    /// What the `parquet` crate's reader of it holds, apart from pages.
    pub fn decoder_bytes(&self) -> u64 {
        if self.dictionary_offset.is_some() { 6 << 10 } else { 2 << 10 }
    }

    fn parse(thrift: &mut Thrift<'_>) -> Option<Self> {
        let (mut chunk, mut has_details) = (Self::default(), false);
        thrift.fields(|thrift, id, kind| {
            match id {
                3 if kind.is_struct() => {
                    chunk.read_details(thrift)?;
                    has_details = true;
                }
                4 => chunk.page_index_offset = Some(thrift.integer(kind)?),
                5 => chunk.page_index_bytes = Some(thrift.integer(kind)?),
                _ => thrift.skip(kind)?,
            }
            Some(())
        })?;
        has_details.then_some(chunk)
    }

    fn read_details(&mut self, thrift: &mut Thrift<'_>) -> Option<()> {
        thrift.fields(|thrift, id, kind| {
            match id {
                4 => self.codec = thrift.integer(kind)?,
                5 => self.values = thrift.integer(kind)?,
                6 => self.plain_bytes = thrift.integer(kind)?,
                7 => self.stored_bytes = thrift.integer(kind)?,
                9 => self.data_offset = thrift.integer(kind)?,
                11 => self.dictionary_offset = Some(thrift.integer(kind)?),
                13 => thrift.structs(kind, |thrift| self.count_pages(thrift))?,
                16 if kind.is_struct() => thrift.fields(|thrift, id, kind| match id {
                    1 => thrift.integer(kind).map(|bytes| self.string_bytes = Some(bytes)),
                    _ => thrift.skip(kind),
                })?,
                _ => thrift.skip(kind)?,
            }
            Some(())
        })
    }

    /// Reads how many pages there are of one type and encoding.
    fn count_pages(&mut self, thrift: &mut Thrift<'_>) -> Option<()> {
        let (mut page_type, mut encoding, mut count) = (0, 0, 0);
        thrift.fields(|thrift, id, kind| {
            match id {
                1 => page_type = thrift.integer(kind)?,
                2 => encoding = thrift.integer(kind)?,
                3 => count = thrift.integer(kind)? as i32,
                _ => thrift.skip(kind)?,
            }
            Some(())
        })?;
        if page_type != DICTIONARY_PAGE {
            self.data_pages += count.max(0) as u64;
            if DICTIONARY_ENCODINGS.contains(&encoding) {
                self.dictionary_pages += count.max(0) as u64;
            }
        }
        Some(())
    }
}

/// Parses the row group at the front of `thrift`. It returns the rows, and replaces `chunks`.
pub(super) fn parse_group(
    thrift: &mut Thrift<'_>,
    leaves: usize,
    chunks: &mut Vec<Chunk>,
) -> Option<u64> {
    let mut rows = None;
    chunks.clear();
    thrift.fields(|thrift, id, kind| match id {
        1 => thrift.structs(kind, |thrift| {
            chunks.push(Chunk::parse(thrift).filter(|_| chunks.len() < leaves)?);
            Some(())
        }),
        3 => thrift.integer(kind).map(|count| rows = Some(count)),
        _ => thrift.skip(kind),
    })?;
    rows.filter(|_| chunks.len() == leaves)
}

/// A footer's bytes.
pub(super) struct Footer {
    /// Where they start in the file.
    pub offset: u64,
    pub bytes: ByteBuffer,
}

impl Footer {
    pub fn read(file: &File) -> Result<Self, BoxError> {
        let end = file.len().saturating_sub(8);
        let guess = GUESSED_FOOTER_BYTES.min(end / 32);
        let _tail = file.fetch_ahead(end - guess..file.len());
        let len = match read_metadata(file, end..file.len())?[..] {
            [a, b, c, d, b'P', b'A', b'R', b'1'] => u64::from(u32::from_le_bytes([a, b, c, d])),
            [.., b'P', b'A', b'R', b'E'] => return Err("encrypted Parquet is not supported".into()),
            _ => {
                let message =
                    "it does not end as Parquet does: it is cut off, or is not a Parquet file";
                return Err(message.into());
            }
        };
        let offset = end.checked_sub(len);
        let offset = offset
            .ok_or_else(|| format!("it is damaged: its footer claims {len} bytes of {end}"))?;
        Ok(Self { offset, bytes: read_metadata(file, offset..end)? })
    }

    /// What a writer has left under a key.
    pub fn note(&self, wanted: &[u8]) -> Option<&[u8]> {
        let mut found = None;
        // Most files have none, and a footer may be long.
        memchr::memmem::rfind(&self.bytes, wanted)?;
        Thrift(&self.bytes).fields(|thrift, id, kind| match id {
            5 => find_note(thrift, kind, wanted, &mut found),
            _ => thrift.skip(kind),
        });
        found
    }

    /// The bytes that describe the columns.
    pub fn schema_bytes(&self) -> Option<&[u8]> {
        let mut found = None;
        // Nothing after the schema is needed, so the walk is broken off there.
        Thrift(&self.bytes).fields(|thrift, id, kind| {
            let start = thrift.0;
            thrift.skip(kind)?;
            found = (id == 2).then(|| &start[..start.len() - thrift.0.len()]);
            found.is_none().then_some(())
        });
        found
    }

    /// Shows `visit` each row group: where its entry is in the footer, its rows and its chunks.
    /// It returns the note that pandas leaves, if there is one.
    pub fn for_each_group(
        &self,
        leaves: usize,
        mut visit: impl FnMut(Range<usize>, u64, &[Chunk]),
    ) -> Option<Option<&[u8]>> {
        let mut pandas = None;
        let (mut chunks, mut has_list) = (Vec::with_capacity(leaves), false);
        let place = |thrift: &Thrift<'_>| self.bytes.len() - thrift.0.len();
        Thrift(&self.bytes).fields(|thrift, id, kind: Kind| {
            if id == 5 {
                return find_note(thrift, kind, b"pandas", &mut pandas);
            } else if id != 4 {
                return thrift.skip(kind);
            }
            has_list = true;
            thrift.structs(kind, |thrift| {
                let start = place(thrift);
                let rows = parse_group(thrift, leaves, &mut chunks)?;
                visit(start..place(thrift), rows, &chunks);
                Some(())
            })
        })?;
        has_list.then_some(pandas)
    }
}

/// Reads a list of keys and values, and leaves the last value of the `wanted` key in `found`.
fn find_note<'a>(
    thrift: &mut Thrift<'a>,
    kind: Kind,
    wanted: &[u8],
    found: &mut Option<&'a [u8]>,
) -> Option<()> {
    thrift.structs(kind, |thrift| {
        let (mut key, mut value) = (&[][..], &[][..]);
        thrift.fields(|thrift, id, kind| match id {
            1 => thrift.binary(kind).map(|bytes| key = bytes),
            2 => thrift.binary(kind).map(|bytes| value = bytes),
            _ => thrift.skip(kind),
        })?;
        *found = Some(value).filter(|_| key == wanted).or(*found);
        Some(())
    })
}

pub(super) fn read_metadata(file: &File, range: Range<u64>) -> Result<ByteBuffer, BoxError> {
    let len = range.end.saturating_sub(range.start);
    file.check_range(range.start, len)?;
    if len > MAX_METADATA_BYTES {
        return Err(format!(
            "its metadata has {len} bytes, over the limit of {MAX_METADATA_BYTES}"
        )
        .into());
    }
    let mut bytes = ByteBuffer::with_len(len as usize)?;
    file.read_exact_at(&mut bytes, range.start)?;
    Ok(bytes)
}
