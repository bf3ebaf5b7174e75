//! Keeps the pieces of a remote file that a reader will come to next.
//!
//! A read finds any piece that someone holds, so this only has to hold the right ones. For a local
//! file it does nothing.
#![cfg_attr(not(feature = "_remote"), allow(dead_code))]

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::File;
use crate::Ahead;
use crate::memory::Recycler;

/// The most that one request asks for.
pub(crate) const PIECE_BYTES: u64 = 2 << 20;
/// At 50 ms a request, this keeps up with 300 MB a second.
pub(crate) const USUAL_AHEAD_BYTES: u64 = 16 << 20;
/// The most that a reader keeps of pieces that others have fetched. Another reader may be far ahead in the
/// same file, and its pieces must not pile up here.
const MOST_ADOPTED_BYTES: u64 = 16 << 20;

/// How far one reader may be ahead, on the link that this thread's pass has found.
pub(crate) fn most_ahead_bytes() -> u64 {
    let fetches = Arc::clone(Recycler::current().for_fetches());
    (USUAL_AHEAD_BYTES * fetches.widening()).min(fetches.allowance() / 3).max(USUAL_AHEAD_BYTES)
}

/// When to fetch a piece that is not on its way yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Urgency {
    /// A thread is about to wait for it.
    Now,
    /// In its turn, and only if the memory for fetching ahead has room.
    Ahead,
    /// Only a piece that is in memory or on its way is taken.
    Never,
}

pub(crate) struct ReadAhead {
    file: File,
    /// Without gaps.
    held: VecDeque<(Range<u64>, Ahead)>,
}

impl File {
    pub(crate) fn read_ahead(&self) -> ReadAhead {
        ReadAhead { file: self.clone(), held: VecDeque::new() }
    }
}

impl ReadAhead {
    /// Lets go of what lies before `wanted`, and fetches it in pieces of `piece_bytes`. They may
    /// reach past it, but not past `limit`. What others have fetched up to there is kept too.
    pub fn keep(&mut self, wanted: Range<u64>, limit: u64, piece_bytes: u64, urgency: Urgency) {
        while self.held.pop_front_if(|(range, _)| range.end <= wanted.start).is_some() {}
        // After a jump back, the old pieces must live until they have been found again.
        let has_gap = self.held.front().is_some_and(|(range, _)| range.start > wanted.start);
        let _old = has_gap.then(|| std::mem::take(&mut self.held));
        let mut end = self.held.back().map_or(wanted.start, |(range, _)| range.end);
        while end < limit {
            let urgency = if end < wanted.end { urgency } else { Urgency::Never };
            if urgency == Urgency::Never && end - wanted.start > MOST_ADOPTED_BYTES {
                return;
            }
            let range = end..limit.min(end.saturating_add(piece_bytes));
            let Some(piece) = self.file.hold(range, urgency) else { return };
            end = piece.0.end;
            self.held.push_back(piece);
        }
    }
}

/// Runs `work` on a thread that may wait, and keeps what it fetches, which should be about `bytes`.
#[cfg(feature = "parquet")]
pub(crate) fn in_background(bytes: u64, work: impl FnOnce() -> Ahead + Send + 'static) -> Ahead {
    #[cfg(feature = "_remote")]
    return super::remote::in_background(bytes, work);
    #[cfg(not(feature = "_remote"))]
    return Ahead::new(work(), bytes);
}
