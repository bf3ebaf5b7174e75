//! How much memory a loader will use, and the prefetch depth that follows from it.

use std::fmt;

use crate::{ByteSize, Error, ErrorKind, Result};

/// The default prefetch is the square root of this over a batch's bytes, within [`DEFAULT_DEPTH`].
/// Tiny batches need depth to hide the cost of waking threads, and huge ones cannot afford it.
const DEPTH_SCALE: u64 = 320_000_000;
const DEFAULT_DEPTH: (u64, u64) = (2, 64);

/// The memory that a loader needs with one live pass, known before the first batch. It prints as
/// one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryPlan {
    /// The size of one batch buffer.
    pub batch_bytes: u64,
    /// Batches that are filled ahead.
    pub prefetch: usize,
    /// Batches that the trainer holds.
    pub held_batches: usize,
    /// The arenas of all threads. An outsized sample gets more, for a while.
    pub scratch_bytes: u64,
    /// What the source holds: its data or index, and any cache.
    pub source_bytes: u64,
    /// The order's tables, or a stream's blocks, shuffle window and open partitions.
    pub pass_bytes: u64,
    /// Mapped files. They are not in the total, since the system can drop their pages.
    pub mapped_bytes: u64,
    /// The limit that the total was checked against.
    pub limit_bytes: u64,
}

impl MemoryPlan {
    /// Everything but mapped files.
    pub fn total_bytes(&self) -> u64 {
        self.batch_bytes.saturating_mul(self.buffers() as u64).saturating_add(self.other_bytes())
    }

    pub(super) fn buffers(&self) -> usize {
        self.prefetch.saturating_add(self.held_batches)
    }

    fn other_bytes(&self) -> u64 {
        self.scratch_bytes.saturating_add(self.source_bytes).saturating_add(self.pass_bytes)
    }

    pub(super) fn most_buffers(&self) -> usize {
        usize::try_from((self.limit_bytes - self.other_bytes()) / self.batch_bytes)
            .unwrap_or(usize::MAX)
    }

    /// The plan for the user's prefetch, or else for the deepest default that fits.
    pub(super) fn choose(
        prefetch: Option<usize>,
        batch_bytes: u64,
        plan: impl Fn(usize) -> Self,
    ) -> Result<Self> {
        let deepest =
            (DEPTH_SCALE / batch_bytes).isqrt().clamp(DEFAULT_DEPTH.0, DEFAULT_DEPTH.1) as usize;
        let depths = prefetch.map_or(1..=deepest, |depth| depth..=depth);
        let fitting =
            depths.clone().rev().map(&plan).find(|plan| plan.total_bytes() <= plan.limit_bytes);
        fitting.ok_or_else(|| plan(*depths.start()).refusal())
    }

    fn refusal(&self) -> Error {
        let advice = [
            (self.total_bytes() - self.other_bytes(), "the batch size, prefetch or held batches"),
            (self.scratch_bytes, "the thread count"),
            (self.source_bytes, "the cache or the data held in memory"),
            (self.pass_bytes, "the shuffle window or the epoch's length"),
        ];
        let (_, largest) = advice.into_iter().max_by_key(|&(bytes, _)| bytes).unwrap_or(advice[0]);
        let limit = ByteSize(self.limit_bytes);
        let message = format_args!(
            "the loader needs {self}, but the memory limit is {limit}; lower {largest}"
        );
        Error::new(ErrorKind::Memory, message)
    }
}

impl fmt::Display for MemoryPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (total, batch) = (ByteSize(self.total_bytes()), ByteSize(self.batch_bytes));
        write!(
            f,
            "{total} ({} prefetched and {} held batches of {batch}",
            self.prefetch, self.held_batches
        )?;
        let parts = [
            (self.scratch_bytes, "of scratch"),
            (self.source_bytes, "in the source"),
            (self.pass_bytes, "of tables and windows"),
        ];
        for (bytes, name) in parts.into_iter().filter(|&(bytes, _)| bytes > 0) {
            write!(f, ", {} {name}", ByteSize(bytes))?;
        }
        if self.mapped_bytes > 0 {
            write!(f, "; {} of mapped files apart", ByteSize(self.mapped_bytes))?;
        }
        f.write_str(")")
    }
}
