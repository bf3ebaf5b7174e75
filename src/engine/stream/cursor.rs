//! The place from which a stream can be read again.

/// Checkpoint format 1 has room for this many.
pub(super) const MAX_LANES: usize = 8;

/// Where one rank stands in a stream, between two windows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cursor {
    /// The rows of the epoch before this point.
    pub rows: u64,
    /// How often the stream has started again in this epoch, and at which row it last did.
    pub lap: u64,
    pub lap_start: u64,
    /// The first segment that no lane has had yet.
    pub next_segment: usize,
    /// The lane that gives the next block.
    pub turn: usize,
    pub lanes: [Option<Lane>; MAX_LANES],
}

/// A segment that is being read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Lane {
    pub segment: usize,
    /// Counted from the start of the partition.
    pub next_row: u64,
    /// The stream's own position at that row, if it can open there.
    pub position: Option<u64>,
}

/// Several ranks read a partition, and each keeps every so many rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Turns {
    pub of: u64,
    pub own: u64,
}

impl Turns {
    pub const ALL: Self = Self { of: 1, own: 0 };
}
