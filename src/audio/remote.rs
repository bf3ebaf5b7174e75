//! Fetches about as much of a long remote recording as is read.

use std::ops::Range;

use crate::storage::{File, PIECE_BYTES, ReadAhead, Urgency, most_ahead_bytes};

/// What is fetched after a jump: enough for a header, or for a packet that a search looks at.
const GLANCE_BYTES: u64 = 32 << 10;

/// Keeps pieces of the file fetched. It reads nothing itself: reads of the file find those pieces in memory.
pub(super) struct RemoteFetches {
    len: u64,
    /// Headers are read again for each demuxer, so the two ends are kept.
    front: ReadAhead,
    back: ReadAhead,
    current: ReadAhead,
    /// What has been read since the last jump.
    run: Range<u64>,
    expected: Range<u64>,
}

impl RemoteFetches {
    pub fn new(file: &File) -> Self {
        let [front, back, current] = std::array::from_fn(|_| file.read_ahead());
        Self { len: file.len(), front, back, current, run: 0..0, expected: 0..0 }
    }

    /// Says that about `bytes` more will be read on from here, so that they come in few requests.
    pub fn expect(&mut self, bytes: u64) {
        self.expected = self.run.end..self.run.end.saturating_add(bytes).min(self.len);
    }

    pub fn before_reading(&mut self, wanted: Range<u64>) {
        let (len, tail) = (self.len, self.len.saturating_sub(GLANCE_BYTES));
        if wanted.start < GLANCE_BYTES {
            self.front.keep(0..1, len, GLANCE_BYTES, Urgency::Now);
        } else if wanted.start >= tail {
            return self.back.keep(tail..len, len, GLANCE_BYTES, Urgency::Now);
        }
        let goes_on = (self.run.start..self.run.end + GLANCE_BYTES).contains(&wanted.start);
        self.run = if goes_on { self.run.start } else { wanted.start }..wanted.end;
        if self.expected.start < wanted.end && wanted.end <= self.expected.end {
            let ahead = wanted.start..wanted.start + most_ahead_bytes();
            self.current.keep(wanted, self.expected.end, PIECE_BYTES, Urgency::Now);
            self.current.keep(ahead, self.expected.end, PIECE_BYTES, Urgency::Ahead);
        } else {
            let piece_bytes =
                ((self.run.end - self.run.start) / 4).clamp(GLANCE_BYTES, PIECE_BYTES);
            self.current.keep(wanted, len, piece_bytes, Urgency::Now);
        }
    }
}
