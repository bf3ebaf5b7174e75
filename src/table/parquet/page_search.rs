//! Finds a row's page: from the chunk's page index, or else by walking the headers.
//!
//! No lock is held during a read, so that a thread never waits for another's request.

use super::footer::{Chunk, read_metadata};
use super::group::OpenGroup;
use super::page_map::{PageMap, PageStart};
use super::window::ByteWindow;
use crate::BoxError;
use crate::system::lock;
use parquet::file::page_index::index_reader::decode_offset_index;
use std::ops::Range;
use std::sync::{Arc, Mutex};

impl OpenGroup {
    /// A map in which [`PageMap::holding`] finds `row`. Past the last row, it has every page.
    pub fn map_up_to(&self, leaf: usize, row: u64) -> Result<Arc<Mutex<PageMap>>, BoxError> {
        let map = self.page_map(leaf)?;
        let next = || lock(&map).next_toward(row).filter(|next| next.row < row);
        if next().is_none() {
            return Ok(map);
        }
        if let Some(pages) = self.page_index(leaf)? {
            self.check_last_page(leaf, &pages)?;
            lock(&map).complete_with(pages);
        }
        let mut window = ByteWindow::new(&self.file, self.chunk_range(leaf)?.end);
        while let Some(start) = next() {
            let header = window.header_at(start.offset)?;
            lock(&map).add(start.offset, &header);
        }
        Ok(map)
    }

    /// An index that miscounts any page is off at its end too, where a flat column's own count tells.
    fn check_last_page(&self, leaf: usize, pages: &[PageStart]) -> Result<(), BoxError> {
        let (Some(last), values) = (pages.last(), self.chunk(leaf).values) else { return Ok(()) };
        // For a remote file, the header would cost a round trip for each column.
        let is_sound = match self.leaf(leaf).max_rep_level() == 0 && !self.file.is_remote() {
            true => {
                let mut window = ByteWindow::new(&self.file, self.chunk_range(leaf)?.end);
                last.row.checked_add(window.header_at(last.offset)?.values) == Some(values)
            }
            false => last.row <= values,
        };
        if is_sound {
            Ok(())
        } else {
            Err("its page index is damaged: it miscounts the rows".into())
        }
    }

    pub fn page_index_range(&self, leaf: usize) -> Option<Range<u64>> {
        let Chunk { page_index_offset, page_index_bytes, .. } = *self.chunk(leaf);
        Some(page_index_offset?..page_index_offset?.saturating_add(page_index_bytes?))
    }

    fn page_index(&self, leaf: usize) -> Result<Option<Vec<PageStart>>, BoxError> {
        let Some(range) = self.page_index_range(leaf) else { return Ok(None) };
        let bytes = read_metadata(&self.file, range)?;
        let index = crate::system::foreign::decoding(|| decode_offset_index(&bytes))?;
        let index = index.map_err(|cause| format!("its page index is damaged: {cause}"))?;
        let pages = index.page_locations().iter();
        let pages: Vec<_> = pages
            .map(|page| PageStart { offset: page.offset as u64, row: page.first_row_index as u64 })
            .collect();
        let chunk = self.chunk_range(leaf)?;
        if !pages.iter().all(|page| chunk.contains(&page.offset))
            || !pages.is_sorted_by(|a, b| a.row <= b.row && a.offset < b.offset)
            || pages.first().is_some_and(|first| first.row != 0)
        {
            return Err("its page index is damaged".into());
        }
        Ok(Some(pages))
    }
}
