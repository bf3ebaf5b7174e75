//! Keeps a remote chunk's next pages coming.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::storage::{File, PIECE_BYTES, ReadAhead, Urgency, most_ahead_bytes};

/// A request for less costs more than its bytes do. Only a wide table's are smaller.
const LEAST_PIECE_BYTES: u64 = 512 << 10;

/// The bytes that some rows of one chunk need.
pub(super) struct Need {
    pub leaf: usize,
    pub dictionary: Option<Range<u64>>,
    pub pages: Range<u64>,
    pub chunk_end: u64,
    /// How far to be ahead of the decoder.
    pub depth: u64,
}

/// Keeps one chunk's next pages coming. It outlives the chunk's decoder, which may be replaced.
pub(super) struct ChunkAhead {
    ahead: ReadAhead,
    offset: u64,
    /// Nothing past this is known to be wanted.
    limit: u64,
    chunk_end: u64,
    depth: u64,
    piece_bytes: u64,
}

impl ChunkAhead {
    pub fn for_each_leaf(file: &File, needs: &[Need]) -> HashMap<usize, Arc<Mutex<Self>>> {
        let least_piece =
            LEAST_PIECE_BYTES.min(2 * most_ahead_bytes() / needs.len().max(1) as u64).max(32 << 10);
        let start = |need: &Need| {
            let piece_bytes = (need.depth / 2).clamp(least_piece, PIECE_BYTES);
            let mut own = Self {
                ahead: file.read_ahead(),
                offset: 0,
                limit: need.pages.end,
                chunk_end: need.chunk_end,
                depth: need.depth,
                piece_bytes,
            };
            own.move_to(need.pages.start, 0);
            (need.leaf, Arc::new(Mutex::new(own)))
        };
        needs.iter().map(start).collect()
    }

    /// The reader has gone on into the next range of rows, so it will likely read the whole chunk.
    pub fn read_on(&mut self) {
        if std::mem::replace(&mut self.limit, self.chunk_end) < self.chunk_end {
            self.move_to(self.offset, 0);
        }
    }

    /// Lets go of what lies before `offset`, and fetches at least `bytes` from there.
    pub fn move_to(&mut self, offset: u64, bytes: u64) {
        self.offset = offset;
        let wanted = offset..offset.saturating_add(self.depth.max(bytes));
        self.ahead.keep(wanted, self.limit, self.piece_bytes, Urgency::Ahead);
        // The pass may have fetched further, since it knows whether the reader will go on.
        self.ahead.keep(offset..offset, self.chunk_end, self.piece_bytes, Urgency::Never);
    }
}
