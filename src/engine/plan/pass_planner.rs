//! Plans the batches of a whole pass: epoch after epoch, or those that the caller has listed.

use super::{BatchPlan, BatchTurns, Planner};
use crate::engine::Start;
use crate::engine::fetches::SampleFetches;
use crate::order::Purpose;
use crate::{ReadContext, Result};

pub(in crate::engine) struct PassPlanner {
    /// Plans the batches within an epoch.
    pub of_input: Box<dyn Planner>,
    /// What is left of the pass. It moves on as batches are planned.
    start: Start,
    has_begun_epoch: bool,
    /// What the pass has planned so far. Rows are counted only if the dataset fetches ahead.
    batches: u64,
    rows: u64,
    /// Which of the next batches are this pass's, for planning and for fetching ahead.
    turns: BatchTurns,
    look_ahead_turns: BatchTurns,
}

impl PassPlanner {
    pub fn new(of_input: Box<dyn Planner>) -> Self {
        Self {
            of_input,
            start: Start::Chosen(Vec::new()),
            has_begun_epoch: false,
            batches: 0,
            rows: 0,
            turns: BatchTurns::default(),
            look_ahead_turns: BatchTurns::default(),
        }
    }

    pub fn begin(&mut self, start: Start) {
        self.start = start;
        self.has_begun_epoch = false;
        self.batches = 0;
        self.rows = 0;
    }

    /// Plans the next batch, and tells whether anything comes after it.
    pub fn plan(&mut self, plan: &mut BatchPlan, seed: u64, cx: &ReadContext<'_>) -> Result<bool> {
        self.batches += 1;
        plan.number = self.batches;
        let (epochs, progress) = match &mut self.start {
            Start::Epochs(epochs, progress) => (epochs, progress),
            Start::Chosen(indices) => {
                plan.choose(indices);
                plan.sample_key = Purpose::Sample.key(seed, 0);
                return Ok(false);
            }
            Start::Listed(listed) => return Ok(listed.plan(plan, seed)),
        };
        plan.epoch = epochs.start;
        plan.sample_key = Purpose::Sample.key(seed, epochs.start);
        if !self.has_begun_epoch {
            self.has_begun_epoch = true;
            (self.turns, self.look_ahead_turns) = (progress.turns, progress.turns);
            self.of_input.begin(epochs.start, &std::mem::take(progress), cx)?;
        }
        // Batches that other passes make are planned and dropped.
        loop {
            self.of_input.next(plan, cx)?;
            if self.turns.take() {
                break;
            }
            let ends_epoch = plan.ends_epoch;
            plan.clear();
            if ends_epoch {
                plan.ends_epoch = true;
                break;
            }
        }
        if plan.ends_epoch {
            epochs.start = epochs.start.saturating_add(1);
            self.has_begun_epoch = false;
        }
        // `ends_epoch` is asked first, since the range of a pass over epoch `u64::MAX` is empty all along.
        Ok(!plan.ends_epoch || !epochs.is_empty())
    }

    /// Numbers the rows of the batch just planned, and queues their samples and those that follow.
    pub fn enqueue_fetches(&mut self, plan: &mut BatchPlan, fetches: &SampleFetches) {
        plan.rows_before = self.rows;
        self.rows += plan.rows() as u64;
        if let Start::Chosen(indices) = &self.start {
            return fetches.enqueue(indices);
        }
        if let Start::Listed(listed) = &self.start {
            let mut first_row = plan.rows_before;
            for indices in &listed.batches[listed.done - 1..] {
                if first_row >= self.rows + fetches.rows_ahead() {
                    break;
                } else if first_row >= fetches.rows_enqueued() {
                    fetches.enqueue(indices);
                }
                first_row += indices.len() as u64;
            }
            return;
        }
        while fetches.rows_enqueued() < self.rows + fetches.rows_ahead()
            && let Some(indices) = self.of_input.look_ahead()
        {
            if self.look_ahead_turns.take() {
                fetches.enqueue(&indices);
            }
        }
    }
}
