//! The fill step: one worker, one range of rows.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::job::{Activity, Job};
use super::plan::{BatchPlan, Pick};
use super::share::Part;
use super::worker::Worker;
use super::{OnError, Slot};
use crate::batch::Region;
use crate::error::catch;
use crate::memory::Arena;
use crate::order::{Purpose, derive_key};
use crate::source::AnyState;
use crate::system::{interrupt, lock};
use crate::{BoxError, Context, Error, ErrorKind, Result, Rng};

const SUBSTITUTE_ATTEMPTS: u64 = 32;

pub(super) struct Failure {
    pub row: usize,
    pub error: Error,
    pub outcome: Outcome,
}

pub(super) enum Outcome {
    Fatal,
    Skipped,
    Replaced(Pick),
}

pub(super) fn fill(part: &mut Part<Slot>, worker: &mut Worker) {
    let (slot, rows): (&Slot, _) = (part, part.rows());
    let (job, plan) = (slot.job(), &slot.plan);
    if job.interrupt.is_requested() {
        return;
    }
    // SAFETY: these rows belong to this part alone, which is borrowed mutably for as long as the
    // region lives. Views are made only from a whole slot, and none exists while a part does.
    let mut region = unsafe { slot.buffers[0].region_unchecked(rows.clone()) };
    region.clear();

    let (input, activity) = (&job.pipeline.input, &job.activity[worker.index]);
    activity.batch.store(plan.number, Relaxed);
    activity.announce(rows.start, plan.id(plan.pick(rows.start)));
    job.filling(plan, &rows, || {
        let picks = plan.picks(rows.clone());
        let in_bulk = catch(|| {
            Ok(input.sources() == 1 && input.filler(0).fill_rows(picks, region.reborrow()))
        });
        // After a panic too, since filling singly may tell which sample caused it.
        if !matches!(in_bulk, Ok(true)) {
            fill_singly(slot, job, rows.clone(), region, worker);
        }
        if let Err(panic) = in_bulk
            && slot.first_fatal_row.load(Relaxed) >= rows.end
        {
            let first = input.name_row(plan, plan.pick(rows.start));
            let error = Error::at(format_args!("filling {} rows from {first}", rows.len()), panic);
            report(slot, Failure { row: rows.start, error, outcome: Outcome::Fatal });
        }
    });
    activity.batch.store(0, Relaxed);

    let time = job.shared.counters.book(worker);
    if rows.len() == 1 {
        job.shared.counters.time_sample(time, plan.id(plan.pick(rows.start)));
    }
    job.shared.time_rows(rows.len(), time);
}

/// Fills a row again, now that its batch has room for it.
pub(super) fn refill(slot: &mut Slot, job: &Job, row: usize, worker: &Worker) {
    let mut buffers = std::mem::take(&mut slot.buffers);
    let activity = &job.activity[worker.index];
    activity.batch.store(slot.plan.number, Relaxed);
    interrupt::watching(&job.interrupt, || {
        fill_singly(slot, job, row..row + 1, buffers[0].region().row(row), worker);
    });
    activity.batch.store(0, Relaxed);
    slot.buffers = buffers;
}

fn fill_singly(
    slot: &Slot,
    job: &Job,
    rows: Range<usize>,
    mut region: Region<'_>,
    worker: &Worker,
) {
    let plan = &slot.plan;
    let arena = match job.arenas.lend() {
        Ok(arena) => arena,
        Err(cause) => {
            let error = error_in(job, plan, plan.pick(rows.start), cause.into());
            return report(slot, Failure { row: rows.start, error, outcome: Outcome::Fatal });
        }
    };
    let activity = &job.activity[worker.index];
    let mut filler = RowFiller { job, plan, activity, worker, arena, state: None };
    for row in rows.clone() {
        if job.interrupt.is_requested() || row > slot.first_fatal_row.load(Relaxed) {
            break;
        }
        // Handling a failure runs foreign code too: the error's `Display`, the state's `Drop`.
        let handled = catch(|| Ok(filler.fill_or_recover(row, region.row(row - rows.start))));
        let failure = handled.unwrap_or_else(|panic| {
            let error = error_in(job, plan, plan.pick(row), panic);
            Some(Failure { row, error, outcome: Outcome::Fatal })
        });
        if let Some(failure) = failure {
            report(slot, failure);
        }
    }
    filler.put_state_back();
}

#[cold]
fn report(slot: &Slot, failure: Failure) {
    if let Outcome::Fatal = failure.outcome {
        slot.first_fatal_row.fetch_min(failure.row, Relaxed);
    }
    lock(&slot.reported).push(failure);
}

#[cold]
fn error_in(job: &Job, plan: &BatchPlan, pick: Pick, cause: BoxError) -> Error {
    Error::in_sample(plan.origin_index(pick), job.pipeline.input.name_row(plan, pick), cause)
}

struct RowFiller<'a> {
    job: &'a Job,
    plan: &'a BatchPlan,
    activity: &'a Activity,
    worker: &'a Worker,
    arena: Arena<'a>,
    /// The state in use, and which source it belongs to.
    state: Option<(usize, AnyState)>,
}

impl RowFiller<'_> {
    #[inline]
    fn fill_or_recover(&mut self, row: usize, mut out: Region<'_>) -> Option<Failure> {
        let error = self.fill(row, self.plan.pick(row), out.reborrow()).err()?;
        let (error, outcome) = match self.job.pipeline.on_error {
            _ if out.is_outgrown() => return None,
            OnError::Skip if error.kind() == ErrorKind::Data => {
                out.clear();
                (error, Outcome::Skipped)
            }
            OnError::Replace if error.kind() == ErrorKind::Data => self.replace(row, out, error)?,
            _ => (error, Outcome::Fatal),
        };
        Some(Failure { row, error, outcome })
    }

    /// None if a substitute needs more room, so that the row will be filled again.
    #[cold]
    fn replace(
        &mut self,
        row: usize,
        mut out: Region<'_>,
        error: Error,
    ) -> Option<(Error, Outcome)> {
        let input = &self.job.pipeline.input;
        let key = Purpose::Substitute.key(input.seed(), self.plan.epoch);
        let mut rng = Rng::new(derive_key(key, self.plan.keys[row]));
        for attempt in 0..SUBSTITUTE_ATTEMPTS {
            let pick = input.substitute(self.plan, row, attempt, &mut rng);
            match self.fill(row, pick, out.reborrow()) {
                _ if out.is_outgrown() => return None,
                Ok(()) => return Some((error, Outcome::Replaced(pick))),
                Err(other) if other.kind() == ErrorKind::Data => {}
                Err(fatal) => return Some((fatal, Outcome::Fatal)),
            }
        }
        let place = format_args!("{SUBSTITUTE_ATTEMPTS} substitutes were bad too");
        Some((Error::in_sample(error.sample().unwrap_or(0), place, error.into()), Outcome::Fatal))
    }

    #[inline]
    fn fill(&mut self, row: usize, pick: Pick, mut out: Region<'_>) -> Result<()> {
        let (input, epoch) = (&self.job.pipeline.input, self.plan.epoch);
        let block = self.plan.block(pick);
        let source = block.map_or(0, |block| block.source);
        self.activity.announce(row, self.plan.id(pick));
        let mut state = match self.state.take_if(|(current, _)| *current == source) {
            Some((_, state)) => state,
            None => self.fetch_state(source)?,
        };
        out.clear();
        let clock = &self.worker.clock;
        let rng = Rng::new(derive_key(self.plan.sample_key, self.plan.keys[row]));
        let mut cx = Context::new(&self.arena, rng, epoch, clock);
        let filled =
            catch(|| input.filler(source).fill(block, pick.index, out, &mut state, &mut cx));
        clock.switch(None);
        let filled = self.arena.reset().map_err(BoxError::from).and(filled);
        let filled = filled.map_err(|cause| error_in(self.job, self.plan, pick, cause));
        // A panic may have left the state half changed.
        if filled.as_ref().err().is_none_or(|error| error.kind() != ErrorKind::Panic) {
            self.state = Some((source, state));
        }
        filled
    }

    fn fetch_state(&mut self, source: usize) -> Result<AnyState> {
        self.put_state_back();
        let pipeline = &self.job.pipeline;
        let kept = lock(&self.job.shared.states[self.worker.index])[source].take();
        kept.map_or_else(|| catch(|| pipeline.input.filler(source).state()), Ok).map_err(|cause| {
            let error = Error::at("making a worker's state", cause);
            // It is no fault of the sample, so it must not be skipped.
            if error.kind() == ErrorKind::Data { Error::config(error) } else { error }
        })
    }

    fn put_state_back(&mut self) {
        if let Some((source, state)) = self.state.take() {
            let displaced = lock(&self.job.shared.states[self.worker.index])[source].replace(state);
            drop(displaced);
        }
    }
}
