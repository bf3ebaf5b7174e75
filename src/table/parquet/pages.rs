//! The pages of one column chunk, from any of them on.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use parquet::basic::{CompressionCodec, Type as Physical};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::data_type::ByteArray;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::schema::types::ColumnDescPtr;

use super::chunk_ahead::ChunkAhead;
use super::decompress::{CODECS, decompress};
use super::group::OpenGroup;
use super::header::PageHeader;
use super::page_map::{PageMap, PageStart};
use super::window::{ByteWindow, HEADER_GUESS};
use crate::memory::Reservation;
use crate::system::foreign::callback;
use crate::system::lock;
use crate::{BoxError, Error};

pub(super) struct Pages {
    window: ByteWindow,
    leaf: ColumnDescPtr,
    codec: CompressionCodec,
    /// For the values of the dictionary, which the decoder keeps.
    dictionary_reservation: Reservation,
    /// Where the dictionary is, until a page has needed it. Most pages after a seek do not.
    dictionary: Option<u64>,
    next: u64,
    /// Only for a remote file.
    ahead: Option<Arc<Mutex<ChunkAhead>>>,
    /// A remote flat column notes the pages that it passes, so that opening it again needs no walk.
    map: Option<Arc<Mutex<PageMap>>>,
    /// Set when a page does without the dictionary that an earlier one needed, so that the reader is
    /// replaced. Only for a flat column, since no other can be opened in the middle for little.
    pub dictionary_is_dead: Arc<AtomicBool>,
}

impl Pages {
    /// Starts at the page that holds `row`, and also returns that page's first row.
    pub fn starting_at(group: &OpenGroup, leaf: usize, row: u64) -> Result<(Self, u64), BoxError> {
        let range = group.chunk_range(leaf)?;
        let found = if row > 0 { lock(&*group.map_up_to(leaf, row)?).holding(row) } else { None };
        let start = found.map_or(PageStart { offset: range.start, row: 0 }, |(_, page)| page);
        let ahead = group.ahead.get(&leaf).cloned();
        let notes_pages = ahead.is_some() && group.leaf(leaf).max_rep_level() == 0;
        let codec = group.chunk(leaf).codec;
        let pages = Self {
            window: ByteWindow::new(&group.file, range.end),
            leaf: group.leaf(leaf),
            codec: *CODECS
                .get(codec as usize)
                .ok_or_else(|| format!("its compression {codec} is unknown"))?,
            dictionary_reservation: Reservation::default(),
            dictionary: Some(range.start),
            next: start.offset,
            ahead,
            map: notes_pages.then(|| group.page_map(leaf)).transpose()?,
            dictionary_is_dead: Arc::default(),
        };
        Ok((pages, start.row))
    }

    /// For a reader that reserves the dictionary itself.
    pub fn stop_counting_dictionary(&mut self) {
        self.dictionary_reservation = Reservation::default();
    }

    /// The next data page's header.
    pub fn peek(&mut self) -> Result<Option<PageHeader>, BoxError> {
        while self.next < self.window.end {
            let header = self.window.header_at(self.next)?;
            self.map.iter().for_each(|map| lock(map).add(self.next, &header));
            if header.is_data {
                return Ok(Some(header));
            }
            self.next += header.total_bytes();
        }
        Ok(None)
    }

    pub fn next_page(&mut self) -> Result<Option<Page>, BoxError> {
        let Some(header) = self.peek()? else { return Ok(None) };
        if let Some(offset) = self.dictionary.take_if(|_| header.needs_dictionary) {
            let header = Some(self.window.header_at(offset)?).filter(|header| header.is_dictionary);
            return self.decode(offset, header.ok_or("a page needs a dictionary that is missing")?);
        }
        let is_flat = self.leaf.max_rep_level() == 0;
        let is_dead = is_flat && self.dictionary.is_none() && !header.needs_dictionary;
        self.dictionary_is_dead.store(is_dead, Ordering::Relaxed);
        let offset = self.next;
        self.next += header.total_bytes();
        self.fetch_from(offset, header.total_bytes());
        let page = self.decode(offset, header);
        // The decoder that replaces this one may start with the same page.
        if !is_dead {
            self.fetch_from(self.next, header.total_bytes());
        }
        page
    }

    fn fetch_from(&self, offset: u64, page_bytes: u64) {
        self.ahead.iter().for_each(|ahead| lock(ahead).move_to(offset, page_bytes + HEADER_GUESS));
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
        let bytes = self.window.get(offset, header.total_bytes(), HEADER_GUESS)?;
        if header.is_dictionary {
            let decoded = match self.leaf.physical_type() {
                Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY => {
                    header.values * size_of::<ByteArray>() as u64
                }
                _ => header.plain_bytes,
            };
            self.dictionary_reservation.resize(decoded)?;
        }
        let page = decompress(bytes, header.plain_bytes as usize, &self.leaf, self.codec)?;
        self.window.release_before(offset + header.total_bytes());
        Ok(Some(page.map_err(|cause| format!("the page at byte {offset} is damaged: {cause}"))?))
    }
}

/// Carries our error, with its kind, through the column reader.
fn external(cause: BoxError) -> ParquetError {
    ParquetError::External(Box::new(Error::at("reading a page", cause)))
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        callback(|| self.next_page()).map_err(external)
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        let describe = |header: PageHeader| PageMetadata {
            num_rows: None,
            num_levels: Some(header.values as usize),
            is_dict: false,
        };
        Ok(callback(|| self.peek()).map_err(external)?.map(describe))
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.next +=
            callback(|| self.peek()).map_err(external)?.map_or(0, |header| header.total_bytes());
        Ok(())
    }
}

impl Iterator for Pages {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
