//! Plans batches over one stream, or over several mixed by weight, where each epoch starts anew.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::dealer::{Dealer, growth_for_next, weight_behind};
use super::laps::Laps;
use super::{Cursor, Readers};
use crate::engine::plan::{BatchPlan, Planner};
use crate::engine::{Dealing, Progress};
use crate::order::{Purpose, Weights, derive_key};
use crate::{Error, ReadContext, Result, Rng, RowKind};

pub(in crate::engine) struct StreamPlanner {
    dealing: Dealing,
    dealers: Vec<Dealer>,
    weights: Option<Weights>,
    /// The rows of an epoch, if the user fixed its steps.
    limit: Option<u64>,
    position: u64,
    /// Where this pass stops, if it is only a part of the epoch.
    part_end: Option<u64>,
    /// Draws which stream gives each row of a mix.
    chooser: Rng,
    exhausted: bool,
}

impl StreamPlanner {
    pub fn new(dealing: Dealing, streams: &[Arc<Readers>], weights: Option<Weights>) -> Self {
        let steps = streams[0].layout.order.steps;
        // In a mix, a small stream is meant to come round again. Alone, it only fills up the steps.
        let repeat =
            steps.map(|_| if weights.is_some() { RowKind::Sample } else { RowKind::Padding });
        let dealers = streams.iter().map(|readers| {
            let repeat = repeat.filter(|_| readers.layout.info.reproducible);
            Dealer::new(readers, dealing, Laps::Plain { epoch: 0, repeat })
        });
        let limit = steps.map(|steps| steps.saturating_mul(dealing.batch_size as u64));
        Self {
            dealing,
            dealers: dealers.collect(),
            weights,
            limit,
            position: 0,
            part_end: None,
            chooser: Rng::new(0),
            exhausted: false,
        }
    }

    /// Adds up to `rows` rows, and tells whether the streams had that many.
    fn deal(&mut self, rows: usize, plan: &mut BatchPlan, cx: &ReadContext<'_>) -> Result<bool> {
        let Some(weights) = &self.weights else { return self.dealers[0].deal(rows, plan, cx) };
        for _ in 0..rows {
            if !self.dealers[weights.draw(&mut self.chooser)].deal(1, plan, cx)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Planner for StreamPlanner {
    fn begin(&mut self, epoch: u64, from: &Progress, cx: &ReadContext<'_>) -> Result<()> {
        let Dealing { seed, shard, .. } = self.dealing;
        self.position = from.position;
        self.exhausted = false;
        self.part_end = from.rows.map(|rows| from.position + rows);
        let Some(weights) = &self.weights else {
            let cursor =
                from.cursor.filter(|cursor| cursor.rows <= from.position).unwrap_or_default();
            return self.dealers[0].seek(epoch, cursor, from.position, cx).map(drop);
        };
        self.chooser = Rng::new(derive_key(Purpose::Mix.key(seed, epoch), shard.rank() as u64));
        let mut taken = vec![0; self.dealers.len()];
        for row in 0..from.position {
            taken[weights.draw(&mut self.chooser)] += 1;
            if row.is_multiple_of(1 << 20) && cx.is_cancelled() {
                return Err(Error::cancelled());
            }
        }
        for (dealer, taken) in self.dealers.iter_mut().zip(taken) {
            self.exhausted |= !dealer.seek(epoch, Cursor::default(), taken, cx)?;
        }
        Ok(())
    }

    fn next(&mut self, plan: &mut BatchPlan, cx: &ReadContext<'_>) -> Result<()> {
        let Dealing { batch_size, drop_last, shard, .. } = self.dealing;
        let left = if self.exhausted {
            0
        } else {
            self.part_end.or(self.limit).unwrap_or(u64::MAX).saturating_sub(self.position)
        };
        let rows = left.min(batch_size as u64);
        self.exhausted = !self.deal(rows as usize, plan, cx)? || rows == left;
        if drop_last && plan.rows() < batch_size && self.part_end.is_none() {
            plan.clear();
        }
        plan.key = derive_key(self.position, shard.rank() as u64);
        // A whole batch even if this one is short, since other ranks may have had a full one.
        self.position = self.position.saturating_add(batch_size as u64);
        let cursor = self.weights.is_none().then(|| self.dealers[0].resume_point());
        plan.progress = Progress { position: self.position, cursor, ..Progress::default() };
        plan.is_batch = plan.rows() > 0;
        plan.ends_epoch = self.exhausted;
        if !self.exhausted {
            self.dealers.iter_mut().for_each(|dealer| dealer.work_ahead(cx));
        } else if self.limit.is_some() && self.part_end.is_none() && rows > 0 {
            for dealer in &mut self.dealers {
                if !dealer.layout().was_cut_short.load(Relaxed)
                    && dealer.layout().info.reproducible
                    && dealer.has_unseen_rows(cx)
                {
                    dealer.layout().was_cut_short.store(true, Relaxed);
                }
            }
        }
        Ok(())
    }

    fn growth_for_next(&self) -> u64 {
        growth_for_next(&self.dealers, self.dealing.batch_size)
    }

    fn weight_behind(&self, plan: &BatchPlan) -> u64 {
        weight_behind(&self.dealers, plan)
    }

    fn end(&mut self) {
        self.dealers.iter_mut().for_each(Dealer::close);
    }
}
