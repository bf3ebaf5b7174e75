//! What a stream tells the loader about itself.

use std::sync::Arc;

use super::{Slicing, SourceInfo};

/// What a stream tells the loader. Start from the default and set fields.
///
/// Checkpoints of a shuffled pass record `block_rows`, `open_partitions` and the window, and are
/// refused once those change.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StreamInfo {
    /// What a dataset would tell.
    pub source: SourceInfo,
    /// The rows of a typical block.
    pub block_rows: usize,
    /// The memory of a typical block.
    pub block_bytes: u64,
    /// The memory of an open partition.
    pub reader_bytes: u64,
    /// How many partitions a shuffled pass reads by turns, from 1 to 8.
    pub open_partitions: usize,
    /// The shuffle window in rows, unless the user sets one.
    pub shuffle_window: usize,
    /// Whether opening a partition again gives the same rows. If not, resume is refused.
    pub reproducible: bool,
    pub(crate) hints: Hints,
}

impl StreamInfo {
    /// What to reserve for a block of `rows` rows that has been read, and that `weighs` so much by
    /// the stream's own word.
    pub(crate) fn bytes_to_charge(&self, weighs: Option<u64>, rows: usize) -> u64 {
        if self.hints.charges_itself {
            return 0;
        }
        weighs.unwrap_or_else(|| self.typical_row_bytes().saturating_mul(rows as u64))
    }

    pub(crate) fn typical_row_bytes(&self) -> u64 {
        self.block_bytes.div_ceil(self.block_rows.max(1) as u64)
    }
}

impl Default for StreamInfo {
    fn default() -> Self {
        Self {
            source: SourceInfo::default(),
            block_rows: 256,
            block_bytes: 0,
            reader_bytes: 0,
            open_partitions: 8,
            shuffle_window: 16_384,
            reproducible: true,
            hints: Hints::default(),
        }
    }
}

/// What the built-in streams know besides. `window_bytes`, `fills_every_window` and `slicing` are part of the order.
/// The others only shape the memory plan and how far readers run ahead.
#[derive(Clone, Debug, Default)]
pub(crate) struct Hints {
    /// The default window of the elastic order, for a stream that weighs its blocks.
    pub window_bytes: Option<u64>,
    /// A window of so many rows never ends early, since metadata tells what it takes.
    pub fills_every_window: bool,
    /// The stream's lengths were found by reading it.
    pub was_counted: bool,
    /// The blocks and readers reserve their own memory, before they allocate it.
    pub charges_itself: bool,
    /// Metadata told the sizes below. Otherwise they are judged by the first rows.
    pub sizes_are_known: bool,
    /// The memory of all the blocks together.
    pub total_bytes: Option<u64>,
    /// What they are sure to take, even where their sizes are judged by the first rows.
    pub least_total_bytes: u64,
    /// The same for the largest read, with its block.
    pub least_for_a_read: u64,
    /// Every row takes what the first does.
    pub rows_are_alike: bool,
    pub rows: Option<RowSizes>,
    pub largest_block_bytes: Option<u64>,
    /// The partition that a refusal should name.
    pub heaviest_partition: Option<usize>,
    /// What a read takes only while it runs, besides its block.
    pub bytes_for_each_read: u64,
    /// One thread alone can decompress a partition, and that is what takes the time.
    pub is_compressed: bool,
    /// For each partition, whether it is cheapest to read on into it from the one before.
    pub continues_previous: Option<Arc<[bool]>>,
    pub slicing: Option<Slicing>,
}

/// How the memory of a row varies from partition to partition.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RowSizes {
    pub mean: f64,
    /// The variance of the bytes of n rows is n times this. Rows come a partition at a time.
    pub variance: f64,
    pub heaviest: f64,
}

impl Hints {
    /// For files that are read from front to back.
    pub fn of_files(is_compressed: bool) -> Self {
        Self { charges_itself: true, is_compressed, ..Self::default() }
    }
}
