//! A slot, and the plan and finish steps of the batch in it.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use super::job::Job;
use super::plan::Plan;
use super::rows::{self, Failure};
use super::scheduler::{Planned, Work};
use super::share::Part;
use super::stock::Receipt;
use super::worker::Worker;
use crate::batch::{Buffer, BufferHook, Schema};
use crate::error::catch;
use crate::order::{Purpose, derive_key};
use crate::{BoxError, Context, Error, ReadContext, Result, Rng, RowKind, Stage};

/// Rows that take less than this together are filled by one worker.
const GRAIN_NANOSECONDS: u64 = 50_000;

type EditFn = dyn Fn(&mut Buffer, &mut Context<'_>) -> Result<(), BoxError> + Send + Sync;
type MapFn = dyn Fn(&Buffer, &mut Buffer, &mut Context<'_>) -> Result<(), BoxError> + Send + Sync;

/// A user's step on a whole batch.
pub(crate) enum Step {
    Edit(Box<EditFn>),
    /// Writes the next buffer of the slot.
    Map(Box<MapFn>),
}

/// The memory of one batch, and all that is known about it.
pub(crate) struct Slot {
    pub plan: Plan,
    pub(super) buffers: Vec<Buffer>,
    /// Set while a pass has the slot.
    pub(super) job: Option<Arc<Job>>,
    pub(super) reported: Mutex<Vec<Failure>>,
    /// Rows after this one need not be filled, since the batch is lost anyway.
    pub(super) first_fatal_row: AtomicUsize,
    /// The bad samples that were skipped or replaced, in order.
    pub failures: Vec<Error>,
    pub(super) error: Option<Error>,
    _receipt: Receipt,
}

impl Slot {
    pub(super) fn new(
        schemas: &[Arc<Schema>],
        hook: Option<&BufferHook>,
        receipt: Receipt,
    ) -> Result<Self> {
        // Only the last buffer reaches the trainer, so only it is worth pinning.
        let hook = |stage: usize| hook.filter(|_| stage + 1 == schemas.len());
        let buffers =
            schemas.iter().enumerate().map(|(stage, schema)| Buffer::new(schema, hook(stage)));
        Ok(Self {
            buffers: buffers.collect::<Result<_>>()?,
            plan: Plan::new(schemas[0].capacity),
            job: None,
            reported: Mutex::default(),
            first_fatal_row: usize::MAX.into(),
            failures: Vec::new(),
            error: None,
            _receipt: receipt,
        })
    }

    pub fn bytes(schemas: &[Arc<Schema>]) -> u64 {
        let plan = (schemas[0].capacity as u64).saturating_mul(Plan::ROW_BYTES);
        schemas.iter().fold(plan, |total, schema| total.saturating_add(schema.bytes as u64))
    }

    pub fn output(&self) -> &Buffer {
        &self.buffers[self.buffers.len() - 1]
    }

    pub fn output_mut(&mut self) -> &mut Buffer {
        self.buffers.last_mut().expect("a slot has a buffer")
    }

    /// Forgets the batch, and lets go of its pass.
    pub(super) fn release(&mut self) {
        self.plan.clear();
        self.failures.clear();
        self.reported.get_mut().unwrap_or_else(PoisonError::into_inner).clear();
        (self.job, self.error, self.first_fatal_row) = (None, None, usize::MAX.into());
    }

    pub(super) fn job(&self) -> &Job {
        self.job.as_ref().expect("workers see only slots that belong to a pass")
    }

    fn apply_failures(&mut self) -> Result<()> {
        let reported = self.reported.get_mut().unwrap_or_else(PoisonError::into_inner);
        if reported.is_empty() {
            return Ok(());
        }
        reported.sort_unstable_by_key(|failure| failure.row);
        let mut gaps = Vec::new();
        for Failure { row, error, outcome } in reported.drain(..) {
            // A padding row repeats a sample that is reported in its own place.
            let is_padding = self.plan.kinds[row] == RowKind::Padding;
            match outcome {
                rows::Outcome::Fatal => return Err(error),
                rows::Outcome::Skipped => gaps.push(row),
                rows::Outcome::Replaced(pick) => self.plan.substitute(row, pick),
            }
            self.failures.extend((!is_padding).then_some(error));
        }
        self.buffers[0].remove_rows(&gaps);
        self.plan.remove_rows(&gaps);
        Ok(())
    }

    fn run_steps(&mut self, job: &Job, worker: &mut Worker) -> Result<()> {
        let (epoch, mut stage) = (self.plan.epoch, 0);
        for (number, step) in job.pipeline.steps.iter().enumerate() {
            let key =
                derive_key(Purpose::Batch.key(job.pipeline.planning.seed(), epoch), self.plan.key);
            let rng = Rng::new(derive_key(key, number as u64));
            let cx =
                &mut Context { arena: &worker.scratch.arena, rng, epoch, clock: &worker.clock };
            cx.stage(Stage::Transform);
            let (done, rest) = self.buffers.split_at_mut(stage + 1);
            let result = catch(|| match step {
                Step::Edit(edit) => edit(&mut done[stage], cx),
                Step::Map(map) => {
                    let output = &mut rest[0];
                    output.begin(done[stage].rows());
                    output.region().clear();
                    map(&done[stage], output, cx)?;
                    output.pad();
                    stage += 1;
                    Ok(())
                }
            });
            worker.scratch.reset();
            result.map_err(|cause| {
                Error::at(format_args!("batch step {number} in epoch {epoch}"), cause)
            })?;
        }
        Ok(())
    }
}

impl Work for Slot {
    type Worker = Worker;

    fn plan(&mut self, worker: &mut Worker) -> Planned {
        let job = self.job.as_deref().expect("a pass sets the job before it submits a slot");
        let helpers =
            worker.helpers.as_ref().map(|(count, wake)| (*count, &**wake as &dyn Fn(usize)));
        let cancelled = worker.cancelled.as_ref().unwrap_or(&job.cancelled);
        crate::interrupt::watch(Some(cancelled));
        let cx = ReadContext { cancelled, helpers, clock: &worker.clock };
        let planned =
            catch(|| Ok(job.plan(&mut self.plan, &cx).map_err(|error| self.error = Some(error))));
        job.pipeline.counters.book(worker);
        let more = planned.map_err(|panic| self.error = Some(Error::at("planning a batch", panic)));
        let (rows, more) = more.flatten().map_or((0, false), |more| (self.plan.rows(), more));
        self.buffers[0].begin(rows);
        Planned { rows, more }
    }

    fn grain(&self) -> usize {
        match self.job().cancelled.load(Relaxed) {
            true => usize::MAX,
            false => self.job().pipeline.rows_in(GRAIN_NANOSECONDS),
        }
    }

    fn fill(part: &mut Part<Self>, worker: &mut Worker) {
        rows::fill(part, worker);
    }

    fn finish(&mut self, worker: &mut Worker) {
        let Some(job) = self.job.take() else { return };
        // Nobody will look at a cancelled batch, whose rows may not all be filled.
        if self.error.is_none() && self.plan.is_batch && !job.cancelled.load(Relaxed) {
            let is_trivial =
                job.pipeline.steps.is_empty() && !self.buffers[0].schema().has_ragged();
            let finished = catch(|| {
                Ok(self.apply_failures().and_then(|()| {
                    self.buffers[0].pad();
                    self.run_steps(&job, worker)
                }))
            });
            let finished = finished.map_err(|panic| Error::at("finishing a batch", panic));
            self.error = finished.flatten().err();
            self.plan.resolve_origins(job.pipeline.packed);
            if !is_trivial {
                job.pipeline.counters.book(worker);
            }
        }
        self.plan.blocks.clear();
    }

    fn help(worker: &mut Worker) -> bool {
        let has_helped = rayon::yield_now() == Some(rayon::Yield::Executed);
        if has_helped {
            // The worker that asked books this time, since only it knows the loader and the stage.
            worker.free_since = Instant::now();
        }
        has_helped
    }

    fn woke(worker: &mut Worker, unused: bool) {
        if unused {
            worker.scratch.shrink();
        }
        worker.free_since = Instant::now();
    }
}
