//! Plans batches over a dataset: shuffle first, shard last.

use bumpalo::Bump;

use super::batch_plan::Positions;
use super::{BatchPlan, Dealing, Planner, Progress};
use crate::order::{BucketTable, EpochOrder};
use crate::{ReadContext, Result, RowKind};

pub(super) struct DatasetPlanner {
    dealing: Dealing,
    order: EpochOrder,
    len: u64,
    /// How far the next epoch starts after this one, and where this one does.
    stride: u64,
    epoch_start: Option<u64>,
    buckets: Option<BucketTable>,
    shuffle_batches: bool,
    /// Holds what an epoch's tables are worked out from. It is reset for each epoch.
    epoch_arena: Bump,
    /// Where `next` stands, and where `look_ahead` does.
    /// Whether the pass stops before the epoch does.
    is_part: bool,
    planned: DealingState,
    looked_ahead: DealingState,
}

/// How far into an epoch the dealing is.
#[derive(Clone, Copy, Default)]
struct DealingState {
    /// The world's next position, or its next batch under buckets.
    next: u64,
    /// This rank's remaining rows, or batches under buckets.
    left: u64,
}

impl DatasetPlanner {
    pub fn new(
        dealing: Dealing,
        order: EpochOrder,
        len: usize,
        stride: usize,
        buckets: Option<BucketTable>,
        shuffle_batches: bool,
    ) -> Self {
        Self {
            dealing,
            order,
            len: len as u64,
            stride: stride as u64,
            epoch_start: None,
            buckets,
            shuffle_batches,
            epoch_arena: Bump::new(),
            is_part: false,
            planned: DealingState::default(),
            looked_ahead: DealingState::default(),
        }
    }

    /// Plans the batch that follows `state`, and returns the state after it.
    fn deal(&self, state: DealingState, plan: &mut BatchPlan) -> DealingState {
        plan.is_batch = state.left > 0;
        plan.key = state.next.saturating_add(self.dealing.shard.rank() as u64);
        let after = match &self.buckets {
            _ if !plan.is_batch => state,
            None => self.deal_rows(state, plan),
            Some(buckets) => self.deal_bucket(buckets, state, plan),
        };
        self.order.resolve(&mut plan.indices);
        after
    }

    /// Ranks take positions by turns, so the world has always used an unbroken front of the order.
    /// That is what lets another batch size or world size take over.
    fn deal_rows(
        &self,
        DealingState { next, left }: DealingState,
        plan: &mut BatchPlan,
    ) -> DealingState {
        let Dealing { shard, batch_size, .. } = self.dealing;
        let (world, rows) = (shard.world_size() as u64, left.min(batch_size as u64));
        let formula = self.order.formula().cloned();
        let positions =
            Positions { rows: rows as usize, first: plan.key, step: world, len: self.len, formula };
        if positions.formula.is_some() {
            plan.unlisted = Some(positions);
        } else {
            positions.list(self.order.order(), plan);
        }
        // At an epoch's end, other ranks may have had a full batch. A part of an epoch is followed by the next part.
        let taken = if self.is_part { rows } else { batch_size as u64 };
        DealingState { next: next.saturating_add(taken * world).min(self.len), left: left - rows }
    }

    fn deal_bucket(
        &self,
        buckets: &BucketTable,
        state: DealingState,
        plan: &mut BatchPlan,
    ) -> DealingState {
        let batch = plan.key as usize;
        plan.indices.extend_from_slice(buckets.positions(batch % buckets.batches()));
        plan.keys.extend(plan.indices.iter().map(|&position| position as u64));
        let kind = if batch < buckets.batches() { RowKind::Sample } else { RowKind::Padding };
        plan.kinds.resize(plan.indices.len(), kind);
        DealingState {
            next: state.next + self.dealing.shard.world_size() as u64,
            left: state.left - 1,
        }
    }
}

impl Planner for DatasetPlanner {
    fn begin(&mut self, epoch: u64, from: &Progress, _: &ReadContext<'_>) -> Result<()> {
        let Dealing { seed, drop_last, shard, uneven, .. } = self.dealing;
        self.epoch_arena.reset();
        let following = self.epoch_start.map(|start| start.wrapping_add(self.stride));
        self.epoch_start = from.epoch_start.or(following);
        let round_len = self.order.len() as u64;
        let (round, skipped) =
            self.epoch_start.map_or((epoch, 0), |start| (start / round_len, start % round_len));
        self.order.begin(round, skipped as usize, &self.epoch_arena)?;
        let next = from.position;
        self.is_part =
            from.rows.is_some_and(|rows| rows < self.dealing.rows(self.len.saturating_sub(next)));
        let left = match &mut self.buckets {
            None => from.rows.unwrap_or_else(|| self.dealing.rows(self.len.saturating_sub(next))),
            Some(buckets) => {
                buckets.form(
                    &self.order,
                    self.shuffle_batches.then_some((seed, epoch)),
                    drop_last,
                    &self.epoch_arena,
                );
                shard.share((buckets.batches() as u64).saturating_sub(next), uneven)
            }
        };
        self.planned = DealingState { next, left };
        self.looked_ahead = self.planned;
        Ok(())
    }

    fn next(&mut self, plan: &mut BatchPlan, _: &ReadContext<'_>) -> Result<()> {
        self.planned = self.deal(self.planned, plan);
        if self.buckets.is_some() || self.order.is_custom() {
            plan.stand_ins = Some(self.order.stand_ins(plan.key));
        }
        plan.progress.position = self.planned.next;
        plan.progress.epoch_start = self.epoch_start;
        plan.ends_epoch = self.planned.left == 0;
        Ok(())
    }

    fn end(&mut self) {
        self.epoch_start = None;
    }

    fn look_ahead(&mut self) -> Option<Vec<usize>> {
        let mut plan = BatchPlan::default();
        self.looked_ahead = self.deal(self.looked_ahead, &mut plan);
        if let Some(positions) = plan.unlisted.take() {
            positions.list(self.order.order(), &mut plan);
        }
        plan.is_batch.then_some(plan.indices)
    }
}
