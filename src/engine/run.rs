//! The trainer's side of a pass.
//!
//! The oldest batch never waits for memory that only younger work can release. If it is refused,
//! the run throws all younger work away and starts again from that batch, doing one thing at a time.
//! The batches are the same, since a pass can resume exactly. Only a refusal then is reported.

use std::sync::Arc;

use super::prefetcher::{GiveUp, Pace, Prefetcher};
use super::{BatchTurns, Engine, OnError, Progress, Slot, Start, Whole};
use crate::{Error, ErrorKind, Result};

/// After this many retries in one epoch, the rest of it stays frugal.
const MOST_RETRIES: u32 = 4;

pub(crate) struct Run {
    engine: Arc<Engine>,
    /// None after a failed retry.
    prefetcher: Option<Prefetcher>,
    /// Where a retry would start: after the last batch that was handed out.
    resume_from: Start,
    pace: Pace,
    retries: u32,
    /// How full the error budget is.
    error_level: f64,
}

impl Run {
    pub fn start(engine: &Arc<Engine>, start: Start) -> Result<Self> {
        let pace = Pace::Halved(0);
        engine.slots.begin_pass();
        engine.shared.counters.begin_pass();
        let mut run = Self {
            engine: Arc::clone(engine),
            prefetcher: None,
            resume_from: start.clone(),
            pace,
            retries: 0,
            error_level: 0.0,
        };
        run.prefetcher = Some(Prefetcher::start(engine, start, pace)?);
        Ok(run)
    }

    /// Whether it was started before a `fork` that made this process.
    pub fn is_from_parent_process(&self) -> bool {
        !self.engine.process.is_current()
    }

    /// The next slot. It holds a batch, or ends an epoch, or both. Nothing may be asked for after
    /// an error, unless the wait was given up, or after the last epoch's end.
    pub fn next(&mut self, give_up: GiveUp<'_>) -> Result<Whole<Slot>> {
        if self.is_from_parent_process() {
            return Err(Error::config(
                "this pass was live when the process forked, and its threads stayed in the parent; \
                 start a new pass in the child, from `Pass::checkpoint` if it should go on from here",
            ));
        }
        loop {
            if self.engine.blueprint.cancel.is_cancelled() {
                return Err(Error::cancelled());
            }
            match self.deliver(give_up) {
                Err(error) if self.can_retry(&error) => self.retry()?,
                delivered => return delivered,
            }
        }
    }

    fn deliver(&mut self, give_up: GiveUp<'_>) -> Result<Whole<Slot>> {
        let prefetcher = self.prefetcher.as_mut().expect("a run ends at its first error");
        let (mut slot, waited) = prefetcher.next(give_up)?;
        let error = slot.error.take();
        let will_retry = error.as_ref().is_some_and(|error| self.can_retry(error));
        // A batch that is made again would have its bad samples counted twice.
        let failures = if will_retry { &[] } else { &slot.failures[..] };

        let blueprint = &self.engine.blueprint;
        let rows = (slot.plan.is_batch && error.is_none()).then(|| slot.output().rows());
        let replaced = blueprint.pipeline.on_error == OnError::Replace;
        let planned_rows = rows.unwrap_or(0) + if replaced { 0 } else { failures.len() };
        let spent = blueprint.error_budget.spend(&mut self.error_level, planned_rows, failures);
        let counters = &self.engine.shared.counters;
        let batch = rows.filter(|_| spent.is_ok()).map(|rows| (rows, slot.cuts));
        counters.deliver(batch, waited, failures, replaced);
        if let Some(error) = error.or(spent.err()) {
            self.engine.slots.give_back(slot);
            return Err(error);
        }
        self.move_past(&slot);
        Ok(slot)
    }

    fn move_past(&mut self, slot: &Slot) {
        if let Start::Listed(listed) = &mut self.resume_from {
            listed.move_on();
        }
        if let Start::Epochs(epochs, progress) = &mut self.resume_from {
            let input = &self.engine.blueprint.pipeline.input;
            let rows = progress.rows.map(|rows| rows.saturating_sub(input.batch_size() as u64));
            let between = progress.turns.between;
            progress.clone_from(&slot.plan.progress);
            (progress.rows, progress.turns) = (rows, BatchTurns { before_next: between, between });
            if slot.plan.ends_epoch {
                epochs.start = epochs.start.saturating_add(1);
                let epoch_start =
                    progress.epoch_start.and_then(|start| input.start_after(start, 1));
                let place = std::mem::take(&mut progress.place);
                *progress = Progress { epoch_start, place, ..Progress::default() };
            }
        }
        if slot.plan.ends_epoch {
            self.error_level = 0.0;
            self.retries = 0;
        }
        let pace =
            if self.retries < MOST_RETRIES { Pace::Halved(self.retries) } else { Pace::Frugal };
        if pace != self.pace
            && let Some(prefetcher) = &mut self.prefetcher
        {
            self.pace = pace;
            prefetcher.set_pace(pace);
        }
    }

    fn can_retry(&self, error: &Error) -> bool {
        error.kind() == ErrorKind::Memory
            && self.pace != Pace::Frugal
            && self.engine.blueprint.pipeline.input.is_reproducible()
    }

    #[cold]
    fn retry(&mut self) -> Result<()> {
        if let Some(prefetcher) = self.prefetcher.take() {
            prefetcher.make_way_for_retry();
        }
        self.pace = Pace::Frugal;
        self.retries += 1;
        self.prefetcher =
            Some(Prefetcher::start(&self.engine, self.resume_from.clone(), self.pace)?);
        Ok(())
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if self.is_from_parent_process() {
            // Closing it would wait for threads that this process does not have.
            return std::mem::forget((self.prefetcher.take(), Arc::clone(&self.engine)));
        }
        self.prefetcher = None;
        self.engine.slots.end_pass();
        self.engine.shared.counters.end_pass();
    }
}
