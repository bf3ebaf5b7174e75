//! Where the pages of a chunk start.

use std::ops::Range;

use super::header::PageHeader;

#[derive(Clone, Copy)]
pub(super) struct PageStart {
    pub offset: u64,
    pub row: u64,
}

/// The data pages of a chunk, as far as they have been needed.
pub(super) struct PageMap {
    pub pages: Vec<PageStart>,
    /// What follows them; none if they are from the index, or cannot be followed further.
    frontier: Option<PageStart>,
    end: u64,
    is_flat: bool,
}

impl PageMap {
    pub fn new(chunk: Range<u64>, is_flat: bool) -> Self {
        let frontier = Some(PageStart { offset: chunk.start, row: 0 });
        Self { pages: Vec::new(), frontier, end: chunk.end, is_flat }
    }

    /// The header to read next, unless the map has the page that holds `row`.
    pub fn next_toward(&self, row: u64) -> Option<PageStart> {
        self.frontier.filter(|start| start.offset < self.end && start.row <= row)
    }

    /// Takes the header at `offset`, if that is the one which comes next.
    pub fn add(&mut self, offset: u64, header: &PageHeader) {
        let Some(start) = self.frontier.filter(|start| start.offset == offset) else { return };
        let rows = if header.is_data { self.is_flat.then_some(header.values) } else { Some(0) };
        self.pages.extend(header.is_data.then_some(start));
        let offset = offset + header.total_bytes();
        self.frontier = rows.map(|rows| PageStart { offset, row: start.row + rows });
    }

    /// Takes all the pages at once, from the page index.
    pub fn complete_with(&mut self, pages: Vec<PageStart>) {
        self.pages = pages;
        self.frontier = None;
    }

    /// The rows that were counted, if the walk has reached the end.
    pub fn counted_rows(&self) -> Option<u64> {
        self.frontier.filter(|start| start.offset >= self.end).map(|end| end.row)
    }

    /// The page that holds `row`, and its number.
    pub fn holding(&self, row: u64) -> Option<(usize, PageStart)> {
        // A reader that stopped at the end of a page has not seen the next header yet.
        if let Some(next) = self.next_toward(row).filter(|next| next.row == row) {
            return Some((self.pages.len(), next));
        }
        let number = self.pages.partition_point(|page| page.row <= row).checked_sub(1)?;
        Some((number, self.pages[number]))
    }

    /// Where the pages end that hold the rows before `row`.
    pub fn end_before(&self, row: u64) -> u64 {
        let later = self.pages.get(self.pages.partition_point(|page| page.row < row));
        later
            .or(self.frontier.as_ref().filter(|next| next.row >= row))
            .map_or(self.end, |page| page.offset)
    }
}
