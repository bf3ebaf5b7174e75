//! The fill step: one worker, one range of rows.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;

use super::job::{Activity, Job};
use super::plan::{Pick, Plan};
use super::share::Part;
use super::worker::Worker;
use super::{OnError, Slot};
use crate::batch::Region;
use crate::error::catch;
use crate::order::{Purpose, derive_key};
use crate::source::AnyState;
use crate::util::lock;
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
    if job.cancelled.load(Relaxed) {
        return;
    }
    crate::interrupt::watch(Some(worker.cancelled.as_ref().unwrap_or(&job.cancelled)));
    // SAFETY: these rows belong to this part alone, which is borrowed mutably for as long as the
    // region lives. Views are made only from a whole slot, and none exists while a part does.
    let mut region = unsafe { slot.buffers[0].region_unchecked(rows.clone()) };
    region.clear();

    let (pipeline, activity) = (&job.pipeline, &job.activity[worker.index]);
    let mut filler = RowFiller { job, plan, activity, worker, state: None };
    activity.batch.store(plan.number, Relaxed);
    filler.announce(rows.start, plan.pick(rows.start));
    let in_bulk = catch(|| {
        let planning = &pipeline.planning;
        Ok(planning.sources() == 1
            && planning.filler(0).fill_rows(plan.picks(rows.clone()), region.reborrow()))
    });
    // After a panic too, since filling singly may tell which sample caused it.
    if !matches!(in_bulk, Ok(true)) {
        filler.worker.scratch.reserve(pipeline.scratch_bytes);
        for row in rows.clone() {
            if job.cancelled.load(Relaxed) || row > slot.first_fatal_row.load(Relaxed) {
                break;
            }
            // Handling a failure runs foreign code too: the error's `Display`, the state's `Drop`.
            let handled = catch(|| Ok(filler.fill_or_recover(row, region.row(row - rows.start))));
            if let Some(failure) = handled.unwrap_or_else(|panic| {
                let error = filler.error_in(plan.pick(row), panic);
                Some(Failure { row, error, outcome: Outcome::Fatal })
            }) {
                if let Outcome::Fatal = failure.outcome {
                    slot.first_fatal_row.fetch_min(row, Relaxed);
                }
                lock(&slot.reported).push(failure);
            }
        }
        filler.put_state_back();
    }
    if let Err(panic) = in_bulk
        && slot.first_fatal_row.load(Relaxed) >= rows.end
    {
        let first = pipeline.planning.name(plan.id(plan.pick(rows.start)));
        let error = Error::at(format_args!("filling {} rows from {first}", rows.len()), panic);
        lock(&slot.reported).push(Failure { row: rows.start, error, outcome: Outcome::Fatal });
    }
    activity.batch.store(0, Relaxed);

    let time = pipeline.counters.book(worker);
    if rows.len() == 1 {
        pipeline.counters.time_sample(time, plan.id(plan.pick(rows.start)));
    }
    // Written only on a real change, so that the cache line is shared and not fought over.
    let (known, measured) =
        (pipeline.row_time.load(Relaxed), 16 * time.as_nanos() as u64 / rows.len() as u64);
    if measured.abs_diff(known) > known / 2 {
        pipeline.row_time.store(measured.midpoint(known).max(1), Relaxed);
    }
}

struct RowFiller<'a> {
    job: &'a Job,
    plan: &'a Plan,
    activity: &'a Activity,
    worker: &'a mut Worker,
    /// The state in use, and which source it belongs to.
    state: Option<(usize, AnyState)>,
}

impl RowFiller<'_> {
    #[inline]
    fn fill_or_recover(&mut self, row: usize, mut out: Region<'_>) -> Option<Failure> {
        let error = self.fill(row, self.plan.pick(row), out.reborrow()).err()?;
        let (error, outcome) = match self.job.pipeline.on_error {
            OnError::Skip if error.kind() == ErrorKind::Data => (error, Outcome::Skipped),
            OnError::Replace if error.kind() == ErrorKind::Data => self.replace(row, out, error),
            _ => (error, Outcome::Fatal),
        };
        Some(Failure { row, error, outcome })
    }

    #[cold]
    fn replace(&mut self, row: usize, mut out: Region<'_>, error: Error) -> (Error, Outcome) {
        let planning = &self.job.pipeline.planning;
        let key = Purpose::Substitute.key(planning.seed(), self.plan.epoch);
        let mut rng = Rng::new(derive_key(key, self.plan.keys[row]));
        for attempt in 0..SUBSTITUTE_ATTEMPTS {
            let pick = planning.substitute(self.plan, row, attempt, &mut rng);
            match self.fill(row, pick, out.reborrow()) {
                Ok(()) => return (error, Outcome::Replaced(pick)),
                Err(other) if other.kind() == ErrorKind::Data => {}
                Err(fatal) => return (fatal, Outcome::Fatal),
            }
        }
        let place = format_args!("{SUBSTITUTE_ATTEMPTS} substitutes were bad too");
        (Error::in_sample(error.sample().unwrap_or(0), place, error.into()), Outcome::Fatal)
    }

    #[inline]
    fn announce(&self, row: usize, pick: Pick) {
        let id = self.plan.id(pick);
        self.activity.row.store(row, Relaxed);
        self.activity.partition.store(id.partition, Relaxed);
        self.activity.index.store(id.index, Relaxed);
    }

    #[inline]
    fn fill(&mut self, row: usize, pick: Pick, mut out: Region<'_>) -> Result<()> {
        let (planning, epoch) = (&self.job.pipeline.planning, self.plan.epoch);
        let block = self.plan.block(pick);
        let source = block.map_or(0, |block| block.source);
        self.announce(row, pick);
        let mut state = match self.state.take_if(|(current, _)| *current == source) {
            Some((_, state)) => state,
            None => self.fetch_state(source)?,
        };
        out.clear();
        let Worker { scratch, clock, .. } = &mut *self.worker;
        let rng = Rng::new(derive_key(self.plan.sample_key, self.plan.keys[row]));
        let mut cx = Context { arena: &scratch.arena, rng, epoch, clock };
        let filled =
            catch(|| planning.filler(source).fill(block, pick.index, out, &mut state, &mut cx));
        clock.switch(None);
        scratch.reset();
        let filled = filled.map_err(|cause| self.error_in(pick, cause));
        // A panic may have left the state half changed.
        if filled.as_ref().err().is_none_or(|error| error.kind() != ErrorKind::Panic) {
            self.state = Some((source, state));
        }
        filled
    }

    #[cold]
    fn error_in(&self, pick: Pick, cause: BoxError) -> Error {
        let name = self.job.pipeline.planning.name(self.plan.id(pick));
        Error::in_sample(self.plan.origin_index(pick), name, cause)
    }

    fn fetch_state(&mut self, source: usize) -> Result<AnyState> {
        self.put_state_back();
        let pipeline = &self.job.pipeline;
        let kept = lock(&pipeline.states[self.worker.index])[source].take();
        kept.map_or_else(|| catch(|| pipeline.planning.filler(source).state()), Ok).map_err(
            |cause| {
                let error = Error::at("making a worker's state", cause);
                // It is no fault of the sample, so it must not be skipped.
                if error.kind() == ErrorKind::Data { Error::config(error) } else { error }
            },
        )
    }

    fn put_state_back(&mut self) {
        if let Some((source, state)) = self.state.take() {
            let displaced =
                lock(&self.job.pipeline.states[self.worker.index])[source].replace(state);
            drop(displaced);
        }
    }
}
