//! The plan step: which rows make the next batch.

mod batch_plan;
mod dataset;
mod input;

pub(super) use batch_plan::{BatchPlan, Pick, SampleId};
pub use batch_plan::{Origin, RowKind};
pub(crate) use input::{Dealing, Input};

use super::{Cursor, Place};
use crate::{ReadContext, Result};

/// How far into an epoch a pass is.
#[derive(Debug, Default)]
pub(crate) struct Progress {
    /// Positions of the whole world's order for a dataset, its batches under buckets, and one
    /// rank's rows for a stream, or its batches in the elastic order. It is the same on every rank.
    pub position: u64,
    /// Where this rank can take a stream up without replaying it.
    pub cursor: Option<Cursor>,
    /// A pass that starts here stops after this many rows, if not at the epoch's end.
    pub rows: Option<u64>,
    /// In the elastic order, the last known place that is not after this one.
    pub place: Place,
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

pub(super) trait Planner: Send {
    fn begin(&mut self, epoch: u64, from: &Progress, cx: &ReadContext<'_>) -> Result<()>;
    /// Fills in a cleared plan.
    fn next(&mut self, plan: &mut BatchPlan, cx: &ReadContext<'_>) -> Result<()>;
    /// A dataset's samples in the next batch of the epoch that this has not told yet. It counts
    /// from where the epoch began, apart from `next`.
    fn foretell(&mut self) -> Option<Vec<usize>> {
        None
    }
    /// About how much memory planning the next batch will take.
    fn growth_for_next(&self) -> u64 {
        0
    }
    /// The memory of the window or the blocks that `plan` draws on, if the stream tells it.
    fn weight_behind(&self, _plan: &BatchPlan) -> u64 {
        0
    }
    fn end(&mut self) {}
}
