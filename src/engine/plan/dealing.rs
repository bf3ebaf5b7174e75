//! How the rows of an epoch are shared among ranks and batches.

use crate::{Shard, Uneven};

/// How rows are dealt into batches and among ranks.
#[derive(Clone, Copy)]
pub(crate) struct Dealing {
    pub seed: u64,
    pub batch_size: usize,
    pub drop_last: bool,
    pub shard: Shard,
    pub uneven: Uneven,
}

impl Dealing {
    /// This rank's rows, out of `total` for the whole world.
    pub fn rows(&self, total: u64) -> u64 {
        let share = self.shard.share(total, self.uneven);
        share - if self.drop_last { share % self.batch_size as u64 } else { 0 }
    }
}
