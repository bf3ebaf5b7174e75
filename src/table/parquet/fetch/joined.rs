//! Fetches neighbouring ranges in one request.

use std::ops::Range;

use crate::Ahead;
use crate::storage::File;

/// Ranges are joined across a gap of up to this.
const MOST_GAP_BYTES: u64 = 4 << 10;

/// Starts to fetch these ranges, joined where they are neighbours.
pub(in crate::table::parquet) fn fetch_joined(file: &File, mut ranges: Vec<Range<u64>>) -> Ahead {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, joined| {
        let is_near = next.start <= joined.end.saturating_add(MOST_GAP_BYTES);
        joined.end = if is_near { joined.end.max(next.end) } else { joined.end };
        is_near
    });
    ranges.into_iter().map(|range| file.fetch_ahead(range)).collect()
}
