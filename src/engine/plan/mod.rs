//! The plan step: which rows make the next batch.

mod batch_plan;
mod dataset;
mod dealing;
mod input;
mod pass_planner;
mod progress;

pub(super) use batch_plan::{BatchPlan, Pick, SampleId};
pub use batch_plan::{Origin, RowKind};
pub(crate) use dealing::Dealing;
pub(crate) use input::Input;
pub(super) use pass_planner::PassPlanner;
pub(crate) use progress::{BatchTurns, Progress};

use crate::{ReadContext, Result};

/// Picks the rows of an epoch's batches, one batch after another, for a dataset or for streams.
pub(super) trait Planner: Send {
    fn begin(&mut self, epoch: u64, from: &Progress, cx: &ReadContext<'_>) -> Result<()>;
    /// Fills in a cleared plan.
    fn next(&mut self, plan: &mut BatchPlan, cx: &ReadContext<'_>) -> Result<()>;
    /// A dataset's samples, for fetching them early: each call gives those of one more batch of the epoch.
    /// It starts where `begin` did, and moves independently of `next`.
    fn look_ahead(&mut self) -> Option<Vec<usize>> {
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
