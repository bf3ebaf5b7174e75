//! How long some files are, for the memory plan.

use super::Files;
use crate::source::Hints;

#[derive(Clone, Copy, Default)]
pub(crate) struct Lengths {
    pub total: u64,
    pub largest: u64,
}

impl Lengths {
    /// None if the files are remote, where each length costs a request, or if one is compressed or
    /// cannot be read.
    pub fn of(files: &Files) -> Option<Self> {
        let mut lengths = Self::default();
        for number in 0..files.len() {
            let name = files.name(number);
            if name.ends_with(".tgz") || !name.ends_with(super::kinds::without_compression(&name)) {
                return None;
            }
            let len = files.local_path(number)?.metadata().ok()?.len();
            lengths.total = lengths.total.saturating_add(len);
            lengths.largest = lengths.largest.max(len);
        }
        Some(lengths)
    }
}

impl Hints {
    /// Bounds the sizes by the lengths of plain local files, each byte of which takes about `factor`
    /// bytes in a block. A block comes from at most `block_text` bytes of one file.
    pub fn bound_by(&mut self, lengths: Option<Lengths>, factor: f64, block_text: u64) {
        if let Some(lengths) = lengths.filter(|_| !self.is_compressed) {
            self.total_bytes = Some((lengths.total as f64 * factor) as u64);
            self.largest_block_bytes =
                Some((lengths.largest.min(block_text) as f64 * factor) as u64);
        }
    }
}
