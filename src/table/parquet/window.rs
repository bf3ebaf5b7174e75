//! The bytes that were last read from a column chunk.

use bytes::Bytes;

use super::header::PageHeader;
use crate::BoxError;
use crate::memory::ByteBuffer;
use crate::storage::File;

const MAX_PAGE_BYTES: u64 = 1 << 30;
const MAX_HEADER_BYTES: u64 = 16 << 20;
/// Nearly every page header is shorter than this.
pub(super) const HEADER_GUESS: u64 = 512;

pub(super) struct ByteWindow {
    file: File,
    /// Where the chunk ends.
    pub end: u64,
    start: u64,
    bytes: Bytes,
}

impl ByteWindow {
    pub fn new(file: &File, end: u64) -> Self {
        Self { file: file.clone(), end, start: 0, bytes: Bytes::new() }
    }

    /// `len` bytes at `offset`, or as many as the chunk has. If they must be read, `ahead` more are.
    pub fn get(&mut self, offset: u64, len: u64, ahead: u64) -> Result<Bytes, BoxError> {
        let len = len.min(self.end - offset);
        if offset < self.start || offset + len > self.start + self.bytes.len() as u64 {
            self.bytes = Bytes::new();
            let mut buffer = ByteBuffer::with_len((len + ahead).min(self.end - offset) as usize)?;
            self.file.read_exact_at(&mut buffer, offset)?;
            self.start = offset;
            self.bytes = Bytes::from_owner(buffer);
        }
        Ok(self.bytes.slice((offset - self.start) as usize..(offset - self.start + len) as usize))
    }

    /// Keeps only what follows `offset`. A stored page is needed only until it is decompressed, so
    /// all columns can take turns with one buffer, which then stays in the cache.
    pub fn release_before(&mut self, offset: u64) {
        let rest = self.bytes.get((offset - self.start) as usize..).unwrap_or_default();
        if rest.len() <= HEADER_GUESS as usize {
            self.bytes = Bytes::copy_from_slice(rest);
            self.start = offset;
        }
    }

    pub fn header_at(&mut self, offset: u64) -> Result<PageHeader, BoxError> {
        let mut guess = HEADER_GUESS;
        let header = loop {
            match PageHeader::parse(&self.get(offset, guess, 0)?) {
                Some(header) => break header,
                None if guess < MAX_HEADER_BYTES.min(self.end - offset) => guess *= 32,
                None => return Err(format!("the page header at byte {offset} is damaged").into()),
            }
        };
        let PageHeader { plain_bytes, stored_bytes, values, .. } = header;
        let most_values =
            if header.is_dictionary { plain_bytes.saturating_mul(8) } else { i32::MAX as u64 };
        if header.total_bytes() > self.end - offset
            || plain_bytes.max(stored_bytes) > MAX_PAGE_BYTES
            || values > most_values
        {
            return Err(format!(
                "the page at byte {offset} is damaged, or over the limit of {MAX_PAGE_BYTES} bytes: it claims {values} values in {plain_bytes} bytes, stored as {stored_bytes}"
            )
            .into());
        }
        Ok(header)
    }
}
