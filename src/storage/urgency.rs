//! How much of a remote file is asked for at a time, and when.
#![cfg_attr(not(feature = "_remote"), allow(dead_code))]

/// The most that one request asks for.
pub(crate) const PIECE_BYTES: u64 = 2 << 20;

/// When to fetch a piece that is not on its way yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Urgency {
    /// A thread is about to wait for it.
    Now,
    /// In its turn, and only if the memory for fetching ahead has room.
    Ahead,
    Never,
}

/// At 50 ms a request, this keeps up with 300 MB a second.
pub(crate) const MOST_AHEAD_BYTES: u64 = 16 << 20;
