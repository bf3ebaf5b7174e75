//! Maps the pages of a remote file's chunks with few waits.
//!
//! Each header tells where the next one is, so a plain walk waits once for every page. Here all the
//! columns walk in step. And since pages are often of one size, each step also fetches the places
//! where further headers would then be.

use std::ops::Range;

use super::fetch_joined;
use crate::BoxError;
use crate::system::lock;
use crate::table::parquet::group::OpenGroup;
use crate::table::parquet::page_map::PageStart;
use crate::table::parquet::window::{ByteWindow, HEADER_GUESS};

const MOST_GUESSES: u64 = 64;

struct Walker {
    leaf: usize,
    /// The bytes and the rows of the last data page, and how far the bytes were from the one before.
    page_bytes: u64,
    page_rows: u64,
    drift: u64,
    guesses: u64,
}

/// Maps these chunks up to `row`, if the file is remote.
pub(in crate::table::parquet) fn map_side_by_side(
    group: &OpenGroup,
    leaves: &[usize],
    row: u64,
) -> Result<(), BoxError> {
    if !group.file.is_remote() || row == 0 {
        return Ok(());
    }
    let (mut indexed, mut walkers) = (Vec::new(), Vec::new());
    for &leaf in leaves {
        let walker = Walker { leaf, page_bytes: 0, page_rows: 0, drift: 0, guesses: 0 };
        match group.page_index_range(leaf) {
            _ if walker.next(group, row)?.is_none() => {}
            Some(range) => indexed.push((leaf, range)),
            None => walkers.push(walker),
        }
    }
    let _indexes =
        fetch_joined(&group.file, indexed.iter().map(|(_, range)| range.clone()).collect());
    for (leaf, _) in indexed {
        group.map_up_to(leaf, row)?;
    }
    loop {
        let mut places = Vec::new();
        for walker in &walkers {
            places.extend(
                walker.next(group, row)?.into_iter().flat_map(|next| walker.places(next, row)),
            );
        }
        if places.is_empty() {
            return Ok(());
        }
        let _headers = fetch_joined(&group.file, places);
        walkers.iter_mut().try_for_each(|walker| walker.step(group, row))?;
    }
}

impl Walker {
    fn next(&self, group: &OpenGroup, row: u64) -> Result<Option<PageStart>, BoxError> {
        Ok(lock(&*group.page_map(self.leaf)?).next_toward(row).filter(|next| next.row < row))
    }

    /// Where the next header is, and where those after it may be.
    fn places(&self, next: PageStart, row: u64) -> impl Iterator<Item = Range<u64>> {
        let pages_left = (row - next.row - 1).checked_div(self.page_rows).unwrap_or(0);
        (0..=self.guesses.min(pages_left)).map(move |number| {
            let offset = next.offset + number * self.page_bytes;
            let slack = (number * (self.drift + 8)).min(self.page_bytes / 64 + 8 * number);
            offset.saturating_sub(slack)..offset + slack + HEADER_GUESS
        })
    }

    /// Reads the next header, and as many more as have been fetched.
    fn step(&mut self, group: &OpenGroup, row: u64) -> Result<(), BoxError> {
        let (map, end) = (group.page_map(self.leaf)?, group.chunk_range(self.leaf)?.end);
        let is_fetched =
            |offset: u64| group.file.is_fetched(offset..end.min(offset + HEADER_GUESS));
        let (mut window, mut steps) = (ByteWindow::new(&group.file, end), 0u64);
        while let Some(next) =
            self.next(group, row)?.filter(|next| steps == 0 || is_fetched(next.offset))
        {
            let header = window.header_at(next.offset)?;
            lock(&map).add(next.offset, &header);
            if header.is_data {
                self.drift = header.total_bytes().abs_diff(self.page_bytes);
                (self.page_bytes, self.page_rows) = (header.total_bytes(), header.values);
            }
            steps += 1;
        }
        // Guesses cost little while they come true.
        self.guesses = (4 * steps).saturating_sub(3).min(MOST_GUESSES);
        Ok(())
    }
}
