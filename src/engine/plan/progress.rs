//! How far into an epoch a pass is.

use crate::engine::{Cursor, RankPlace};

#[derive(Debug, Default)]
pub(crate) struct Progress {
    /// How much of the epoch is done. It is the same on every rank, and counts:
    ///
    /// - for a dataset, the samples of all ranks together, or their batches under buckets;
    /// - for a stream, one rank's rows, or its batches in the elastic order.
    pub position: u64,
    /// Where this rank can take a stream up without replaying it.
    pub cursor: Option<Cursor>,
    /// A pass that starts here stops after this many rows, if not at the epoch's end.
    pub rows: Option<u64>,
    /// If a dataset's epochs are shorter than its order: the positions that all earlier epochs have used.
    pub epoch_start: Option<u64>,
    /// In the elastic order, the last known place that is not after this one.
    pub place: RankPlace,
    /// A pass that starts here makes only these of the epoch's batches.
    pub turns: BatchTurns,
}

/// Lets several loaders make one epoch by turns: each makes every nth batch, and passes over the others.
/// The default passes over none.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct BatchTurns {
    /// How many batches are passed over before this pass's next one, and then between two of its own.
    pub before_next: u64,
    pub between: u64,
}

impl BatchTurns {
    /// Moves on by one batch, and tells whether that is the pass's own.
    pub fn take(&mut self) -> bool {
        let later = self.before_next.checked_sub(1);
        self.before_next = later.unwrap_or(self.between);
        later.is_none()
    }
}

impl Clone for Progress {
    fn clone(&self) -> Self {
        Self { place: self.place.clone(), ..*self }
    }

    fn clone_from(&mut self, other: &Self) {
        let mut place = std::mem::take(&mut self.place);
        place.clone_from(&other.place);
        *self = Self { place, ..*other };
    }
}

impl Progress {
    /// The position of a batch that belongs to no epoch.
    pub const NOWHERE: u64 = u64::MAX;
}
