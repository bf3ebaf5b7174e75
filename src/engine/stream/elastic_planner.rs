//! Plans batches in the elastic order, over one stream or several mixed by weight.

use std::sync::Arc;

use super::Readers;
use super::dealer::{Dealer, growth_for_next, weight_behind};
use super::elastic::{RankPlace, StreamPlace};
use super::laps::Laps;
use crate::engine::plan::{BatchPlan, Planner};
use crate::engine::{Dealing, Progress};
use crate::order::{Purpose, Weights, derive_key};
use crate::{ReadContext, Result};

/// Multiples of the golden ratio spread more evenly than any random draws, so a mix keeps to its
/// weights in every batch and on every rank.
const GOLDEN_STEP: u64 = 0x9E37_79B9_7F4A_7C15;

pub(in crate::engine) struct ElasticPlanner {
    dealing: Dealing,
    dealers: Vec<Dealer>,
    weights: Option<Weights>,
    steps: Option<u64>,
    has_buckets: bool,
    place: RankPlace,
    /// Whether the dealers stand at `place`, as they do from one epoch to the next.
    is_under_way: bool,
    /// The streams that a draw has found to have run out.
    run_out: Vec<bool>,
    /// If the epoch ends when all streams are through their first round: that round, and those that are not.
    first_round: Option<u64>,
    unfinished: Vec<usize>,
}

impl ElasticPlanner {
    pub fn new(dealing: Dealing, streams: &[Arc<Readers>], weights: Option<Weights>) -> Self {
        let laps = || Laps::Plain { epoch: 0, repeat: None };
        let order = &streams[0].layout.order;
        Self {
            dealing,
            dealers: streams.iter().map(|readers| Dealer::new(readers, dealing, laps())).collect(),
            weights,
            steps: order.steps,
            has_buckets: order.buckets.is_some(),
            place: RankPlace::default(),
            is_under_way: false,
            run_out: vec![false; streams.len()],
            first_round: None,
            unfinished: Vec::new(),
        }
    }

    /// Sets the dealers to what is left of an epoch at `place`.
    fn follow_routes(&mut self, epoch: u64, cx: &ReadContext<'_>) -> Result<()> {
        let order = &self.dealers[0].layout().order;
        let (first, last) = order.rounds_of(epoch).into_inner();
        self.first_round = order.ends_when_all_are_through.then_some(first);
        self.place.marks.resize_with(self.dealers.len(), StreamPlace::default);
        for (dealer, mark) in self.dealers.iter_mut().zip(&self.place.marks) {
            let mut route = mark.route();
            route.start_at(first);
            dealer.follow(route, last)?;
        }
        self.unfinished.clear();
        let weights =
            self.weights.iter().filter(|_| self.first_round.is_some()).flat_map(Weights::iter);
        for (number, _) in weights.enumerate().filter(|&(_, weight)| weight > 0) {
            if self.dealers[number].has_rows_of(first, cx)? {
                self.unfinished.push(number);
            }
        }
        Ok(())
    }

    fn are_all_through(&self) -> bool {
        self.first_round.is_some() && self.unfinished.is_empty()
    }

    fn pass_over(&mut self, batches: u64, cx: &ReadContext<'_>) -> Result<()> {
        if self.weights.is_none() && !self.has_buckets {
            return self.dealers[0]
                .pass_over(batches.saturating_mul(self.dealing.batch_size as u64), cx);
        }
        let mut plan = BatchPlan::default();
        for _ in 0..batches {
            cx.interrupt.check()?;
            plan.clear();
            if !self.deal_batch(&mut plan, cx)? {
                break;
            }
        }
        Ok(())
    }

    /// Tells whether more batches may follow. One of buckets comes from a single stream.
    fn deal_batch(&mut self, plan: &mut BatchPlan, cx: &ReadContext<'_>) -> Result<bool> {
        let rows = self.dealing.batch_size;
        if self.has_buckets {
            return self.with_a_dealer(|dealer| dealer.deal_bucket(plan, cx), cx);
        } else if self.weights.is_none() {
            return self.dealers[0].deal(rows, plan, cx);
        }
        for _ in 0..rows {
            if !self.with_a_dealer(|dealer| dealer.deal(1, plan, cx), cx)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Draws a stream, and tells whether the epoch may go on.
    fn with_a_dealer(
        &mut self,
        mut deal: impl FnMut(&mut Dealer) -> Result<bool>,
        cx: &ReadContext<'_>,
    ) -> Result<bool> {
        let Some(weights) = &self.weights else { return deal(&mut self.dealers[0]) };
        if self.are_all_through() {
            return Ok(false);
        }
        let origin = Purpose::Mix.key(self.dealing.seed, self.dealing.shard.rank() as u64);
        let mut point = origin.wrapping_add(self.place.draws.wrapping_mul(GOLDEN_STEP));
        self.place.draws = self.place.draws.wrapping_add(1);
        let mut chosen = weights.at(point);
        if deal(&mut self.dealers[chosen])? {
            if let Some(round) = self.first_round
                && !self.dealers[chosen].has_rows_of(round, cx)?
            {
                self.unfinished.retain(|&number| number != chosen);
            }
            return Ok(!self.are_all_through());
        }
        // Only in a run that release 0.2.0 began does a stream run out. Others then take its place.
        self.run_out.fill(false);
        loop {
            self.run_out[chosen] = true;
            point = derive_key(point, chosen as u64);
            let Some(other) = weights.at_without(point, &self.run_out) else { return Ok(false) };
            chosen = other;
            if deal(&mut self.dealers[chosen])? {
                return Ok(true);
            }
        }
    }
}

impl Planner for ElasticPlanner {
    fn begin(&mut self, epoch: u64, from: &Progress, cx: &ReadContext<'_>) -> Result<()> {
        if !self.is_under_way {
            self.place.clone_from(&from.place);
        }
        if !self.is_under_way || self.steps.is_none() {
            self.follow_routes(epoch, cx)?;
        }
        self.is_under_way = true;
        let RankPlace { epoch: known, batches, ends_epoch, .. } = self.place;
        let behind = match self.steps {
            _ if known >= epoch => from.position.saturating_sub(batches),
            None => {
                self.place.draws = 0;
                from.position
            }
            Some(steps) => {
                let rest = if ends_epoch { 0 } else { steps.saturating_sub(batches) };
                let between = (epoch - known - 1).saturating_mul(steps);
                rest.saturating_add(between).saturating_add(from.position)
            }
        };
        self.place.epoch = epoch;
        self.place.batches = from.position;
        self.pass_over(behind, cx)
    }

    fn next(&mut self, plan: &mut BatchPlan, cx: &ReadContext<'_>) -> Result<()> {
        let Dealing { batch_size, drop_last, shard, .. } = self.dealing;
        let steps = self.steps.unwrap_or(u64::MAX);
        let is_whole = self.place.batches < steps && self.deal_batch(plan, cx)?;
        if drop_last && !self.has_buckets && plan.rows() < batch_size {
            plan.clear();
        }
        plan.key = derive_key(self.place.batches, shard.rank() as u64);
        plan.is_batch = plan.rows() > 0;
        self.place.batches += u64::from(plan.is_batch);
        plan.ends_epoch = !is_whole || self.place.batches >= steps;

        self.place.ends_epoch = plan.ends_epoch;
        self.place
            .marks
            .iter_mut()
            .zip(&self.dealers)
            .for_each(|(mark, dealer)| *mark = dealer.mark());
        plan.progress.position = self.place.batches;
        plan.progress.place.clone_from(&self.place);
        if is_whole {
            self.dealers.iter_mut().for_each(|dealer| dealer.work_ahead(cx));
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
        self.is_under_way = false;
        self.dealers.iter_mut().for_each(Dealer::close);
    }
}
