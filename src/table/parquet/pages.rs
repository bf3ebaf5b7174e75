//! The pages of one column chunk, from any of them on.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::{Bytes, BytesMut};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::file::OpenFile;
use super::header::PageHeader;
use crate::storage::File;
use crate::{BoxError, Error};

const MAX_PAGE_BYTES: u64 = 1 << 30;
const MAX_HEADER_BYTES: u64 = 16 << 20;
const HEADER_GUESS: u64 = 512;

const SPARE_BYTES: usize = 2 << 20;

thread_local! {
    /// A stored page is needed only until it is decompressed, so all columns can share a buffer,
    /// which then stays in the cache.
    static SPARE: std::cell::Cell<Bytes> = const { std::cell::Cell::new(Bytes::new()) };
}

fn keep_spare(buffer: Bytes) {
    if (1..=SPARE_BYTES).contains(&buffer.len()) {
        // A thread that is ending has no use for it.
        let _ = SPARE.try_with(|spare| spare.set(buffer));
    }
}

/// A page that is stored uncompressed keeps its buffer, which must then not be a dictionary's.
fn shed_spare_over(capacity: usize) {
    let spare = SPARE.take().try_into_mut().ok().filter(|spare| spare.capacity() <= capacity);
    SPARE.set(spare.unwrap_or_default().freeze());
}

/// The bytes that were last read from a column chunk.
pub(super) struct ByteWindow {
    file: File,
    end: u64,
    start: u64,
    bytes: Bytes,
    /// The buffer of the last page that was stored uncompressed, which the decoder reads in place.
    lent: Bytes,
}

impl ByteWindow {
    pub fn new(file: &File, end: u64) -> Self {
        Self { file: file.clone(), end, start: 0, bytes: Bytes::new(), lent: Bytes::new() }
    }

    /// `len` bytes at `offset`, or as many as the chunk has. If they must be read, `ahead` more are.
    fn get(&mut self, offset: u64, len: u64, ahead: u64) -> Result<Bytes, BoxError> {
        let len = len.min(self.end - offset);
        if offset < self.start || offset + len > self.start + self.bytes.len() as u64 {
            let size = (len + ahead).min(self.end - offset) as usize;
            let spare = if size > HEADER_GUESS as usize && ahead <= HEADER_GUESS {
                SPARE.take()
            } else {
                std::mem::take(&mut self.bytes)
            };
            let reusable = spare
                .try_into_mut()
                .ok()
                .filter(|old| (size..=(2 * size).max(SPARE_BYTES)).contains(&old.capacity()));
            let mut buffer = reusable.unwrap_or_else(|| BytesMut::zeroed(size));
            buffer.resize(size, 0);
            self.file.read_exact_at(&mut buffer, offset)?;
            (self.start, self.bytes) = (offset, buffer.freeze());
        }
        Ok(self.bytes.slice((offset - self.start) as usize..(offset - self.start + len) as usize))
    }

    /// Keeps only what follows `offset`, and leaves the buffer to this thread's next page.
    fn release_before(&mut self, offset: u64) {
        let rest = self.bytes.get((offset - self.start) as usize..).unwrap_or_default();
        if rest.len() <= HEADER_GUESS as usize {
            let rest = Bytes::copy_from_slice(rest);
            let used = std::mem::replace(&mut self.bytes, rest);
            // The decoder lets go of the page before as it takes this one.
            let spare =
                if used.is_unique() { used } else { std::mem::replace(&mut self.lent, used) };
            keep_spare(spare);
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
            || values.max(header.rows.unwrap_or(0)) > most_values
        {
            return Err(format!(
                "the page at byte {offset} is damaged, or over the limit of {MAX_PAGE_BYTES} bytes: it claims {values} values in {plain_bytes} bytes, stored as {stored_bytes}"
            )
            .into());
        }
        Ok(header)
    }
}

impl Drop for ByteWindow {
    fn drop(&mut self) {
        keep_spare(std::mem::take(&mut self.lent));
    }
}

pub(super) struct Pages {
    window: ByteWindow,
    chunk: ColumnChunkMetaData,
    /// Where the dictionary is, until a page has needed it. Most pages after a seek do not.
    dictionary: Option<u64>,
    /// Where the first data page that was read is.
    first: Option<u64>,
    next: u64,
    /// It reads ahead as far as it has come, up to this many bytes.
    read_ahead: u64,
    /// Set when a page does without the dictionary that an earlier one needed, so that the reader is
    /// replaced. Only for a flat column, since no other can be opened in the middle for little.
    pub dictionary_is_dead: Arc<AtomicBool>,
}

impl Pages {
    /// Starts at the page that holds `row`, and also returns that page's first row.
    pub fn starting_at(
        file: &OpenFile,
        group: usize,
        leaf: usize,
        row: u64,
        read_ahead: u64,
    ) -> Result<(Self, u64), BoxError> {
        let range = file.chunk_range(group, leaf)?;
        let last_before = |pages: &[(u64, u64)], _| {
            pages[..pages.partition_point(|page| page.1 <= row)].last().copied()
        };
        let found = if row > 0 { file.with_pages(group, leaf, row, last_before)? } else { None };
        let (next, first_row) = found.unwrap_or((range.start, 0));
        let (window, chunk) =
            (ByteWindow::new(&file.file, range.end), file.chunk(group, leaf).clone());
        Ok((
            Self {
                window,
                chunk,
                dictionary: Some(range.start),
                first: None,
                next,
                read_ahead,
                dictionary_is_dead: Arc::default(),
            },
            first_row,
        ))
    }

    /// The next data page's header.
    fn peek(&mut self) -> Result<Option<PageHeader>, BoxError> {
        while self.next < self.window.end {
            match self.window.header_at(self.next)? {
                header if header.is_data => return Ok(Some(header)),
                header => self.next += header.total_bytes(),
            }
        }
        Ok(None)
    }

    fn next_page(&mut self) -> Result<Option<Page>, BoxError> {
        let Some(header) = self.peek()? else { return Ok(None) };
        if let Some(offset) = self.dictionary.take_if(|_| header.needs_dictionary) {
            let header = Some(self.window.header_at(offset)?).filter(|header| header.is_dictionary);
            return self.decode(offset, header.ok_or("a page needs a dictionary that is missing")?);
        }
        let is_flat = self.chunk.column_descr().max_rep_level() == 0;
        let is_dead = is_flat && self.dictionary.is_none() && !header.needs_dictionary;
        self.dictionary_is_dead.store(is_dead, Ordering::Relaxed);
        let offset = self.next;
        self.next += header.total_bytes();
        self.first.get_or_insert(offset);
        self.decode(offset, header)
    }

    fn decode(&mut self, offset: u64, header: PageHeader) -> Result<Option<Page>, BoxError> {
        // No codec of a sound page does better than this, but for long runs of one byte in zstd and
        // brotli. Past it, make sure first that the memory can be had, since the crate would abort.
        if header.plain_bytes > (64 << 20).max(64 * header.stored_bytes)
            && Vec::<u8>::new().try_reserve_exact(2 * header.plain_bytes as usize).is_err()
        {
            return Err(format!(
                "the page at byte {offset} claims {} bytes, for which there is no memory",
                header.plain_bytes
            )
            .into());
        }
        let goes_on = !self.dictionary_is_dead.load(Ordering::Relaxed);
        let passed = self.first.filter(|_| goes_on).map_or(0, |first| offset.saturating_sub(first));
        // In whole pages, so that the buffer is used up and can be let go.
        let pages = passed.min(self.read_ahead) / header.total_bytes();
        let ahead = pages * header.total_bytes() + HEADER_GUESS;
        if header.stored_bytes == header.plain_bytes {
            shed_spare_over(2 * (header.total_bytes() + ahead) as usize);
        }
        let bytes = self.window.get(offset, header.total_bytes(), ahead)?;
        let one_page = self
            .chunk
            .clone()
            .into_builder()
            .set_dictionary_page_offset(None)
            .set_data_page_offset(0);
        let one_page = one_page.set_total_compressed_size(bytes.len() as i64).build()?;
        let page = SerializedPageReader::new(Arc::new(bytes), &one_page, 0, None)
            .and_then(|mut reader| reader.get_next_page());
        self.window.release_before(offset + header.total_bytes());
        page.map_err(|cause| format!("the page at byte {offset} is damaged: {cause}").into())
    }
}

/// Carries our error, with its kind, through the column reader.
fn external(cause: BoxError) -> ParquetError {
    ParquetError::External(Box::new(Error::at("reading a page", cause)))
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        self.next_page().map_err(external)
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        let describe = |header: PageHeader| PageMetadata {
            num_rows: header.rows.map(|rows| rows as usize),
            num_levels: Some(header.values as usize),
            is_dict: false,
        };
        Ok(self.peek().map_err(external)?.map(describe))
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.next += self.peek().map_err(external)?.map_or(0, |header| header.total_bytes());
        Ok(())
    }
}

impl Iterator for Pages {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
