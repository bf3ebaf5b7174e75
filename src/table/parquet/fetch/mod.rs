//! Which bytes of a remote file to fetch before the decoder comes to them.
//!
//! A range of rows starts with its *front*: all of its small chunks and the first stretch of each
//! large one, in as few requests as can be. Each column then stays ahead of its own decoder.

mod walk;

use std::ops::Range;

pub(super) use self::walk::map_side_by_side;
use super::chunk_ahead::Need;
use super::group::OpenGroup;
use super::window::HEADER_GUESS;
use crate::storage::File;
use crate::storage::most_ahead_bytes;
use crate::system::lock;
use crate::{Ahead, BoxError};

/// Ranges are joined across a gap of up to this.
const MOST_GAP_BYTES: u64 = 4 << 10;

/// Starts to fetch these ranges, joined where they are neighbours.
pub(super) fn fetch_joined(file: &File, mut ranges: Vec<Range<u64>>) -> Ahead {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, joined| {
        let is_near = next.start <= joined.end.saturating_add(MOST_GAP_BYTES);
        joined.end = if is_near { joined.end.max(next.end) } else { joined.end };
        is_near
    });
    ranges.into_iter().map(|range| file.fetch_ahead(range)).collect()
}

/// What `rows` of a group of `group_rows` need. For a part of a group, it may have to read where
/// the pages are.
pub(super) fn needs(
    group: &OpenGroup,
    leaves: &[usize],
    rows: Range<u64>,
    group_rows: u64,
) -> Result<Vec<Need>, BoxError> {
    let stored = |&leaf: &usize| group.chunk(leaf).stored_bytes as f64;
    let all_stored = leaves.iter().map(stored).sum::<f64>().max(1.0);
    let furthest = if rows.end < group_rows { rows.end } else { rows.start };
    map_side_by_side(group, leaves, furthest)?;
    let need = |&leaf: &usize| {
        let (chunk, range) = (group.chunk(leaf), group.chunk_range(leaf)?);
        let first_page = chunk.data_offset.clamp(range.start, range.end);
        let (mut number, mut pages) = (0, first_page..range.end);
        if furthest > 0 {
            let map = group.map_up_to(leaf, furthest)?;
            let map = lock(&map);
            if let Some((own, page)) = map.holding(rows.start).filter(|_| rows.start > 0) {
                (number, pages.start) = (own as u64, page.offset);
            }
            if rows.end < group_rows {
                pages.end = range.end.min(map.end_before(rows.end) + HEADER_GUESS);
            }
        }
        let uses_dictionary = chunk.data_pages == 0 || number < chunk.dictionary_pages.max(1);
        let page_bytes = chunk.stored_bytes.checked_div(chunk.data_pages).unwrap_or(0);
        let share = (most_ahead_bytes() as f64 * stored(&leaf) / all_stored) as u64;
        let dictionary =
            Some(range.start..first_page).filter(|own| uses_dictionary && !own.is_empty());
        Ok(Need {
            leaf,
            dictionary,
            pages,
            chunk_end: range.end,
            depth: share.max(page_bytes).saturating_add(HEADER_GUESS),
        })
    };
    leaves.iter().map(need).collect()
}

/// The ranges that the first block needs, and what can come in the same requests.
pub(super) fn front(needs: &[Need]) -> impl Iterator<Item = Range<u64>> {
    needs.iter().flat_map(|Need { dictionary, pages, depth, .. }| {
        let first = pages.start..pages.end.min(pages.start.saturating_add(*depth));
        dictionary.iter().cloned().chain([first])
    })
}
