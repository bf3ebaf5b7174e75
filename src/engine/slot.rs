//! A slot, and the plan and finish steps of the batch in it.

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use super::fill::{self, Failure, Outcome};
use super::job::Job;
use super::plan::BatchPlan;
use super::scheduler::{PlanOutcome, Work};
use super::share::Part;
use super::slot_layout::{SlotLayout, slot_bytes};
use super::worker::Worker;
use crate::batch::{Buffer, Cuts};
use crate::error::catch;
use crate::memory::{Reservation, release_scattered};
use crate::message::option;
use crate::order::{Purpose, derive_key};
use crate::sync::run_a_rayon_job;
use crate::system::interrupt;
use crate::{BoxError, Context, Error, Result, Rng, RowKind, Stage};

/// Rows that take less than this together are filled by one worker.
const GRAIN_NANOSECONDS: u64 = 50_000;

type EditFn = dyn Fn(&mut Buffer, &mut Context<'_>) -> Result<(), BoxError> + Send + Sync;
type MapFn = dyn Fn(&Buffer, &mut Buffer, &mut Context<'_>) -> Result<(), BoxError> + Send + Sync;

/// A user's step on a whole batch.
#[derive(Clone)]
pub(crate) enum Step {
    Edit(Arc<EditFn>),
    /// Writes the next buffer of the slot.
    Map(Arc<MapFn>),
}

/// The memory of one batch, and all that is known about it.
pub(crate) struct Slot {
    pub plan: BatchPlan,
    /// What `fill` writes, then the output of each [`Step::Map`]. An index into this is called a stage.
    pub(super) buffers: Vec<Buffer>,
    /// Set while a pass has the slot.
    pub(super) job: Option<Arc<Job>>,
    /// The rows that failed, as workers report them while they fill.
    pub(super) reported: Mutex<Vec<Failure>>,
    /// Rows after this one need not be filled, since the batch is lost anyway.
    pub(super) first_fatal_row: AtomicUsize,
    /// The bad samples that were skipped or replaced, in order.
    pub failures: Vec<Error>,
    pub(super) error: Option<Error>,
    pub(super) cuts: Cuts,
    layout: Arc<SlotLayout>,
    reservation: Reservation,
}

impl Slot {
    pub(super) fn new(layout: &Arc<SlotLayout>, reservation: Reservation) -> Result<Self> {
        let schemas = &layout.schemas;
        let buffers = schemas
            .iter()
            .enumerate()
            .map(|(stage, schema)| Buffer::new(schema, layout.hook_of(stage)));
        Ok(Self {
            buffers: buffers.collect::<Result<_>>()?,
            plan: BatchPlan::new(schemas[0].capacity),
            job: None,
            reported: Mutex::default(),
            first_fatal_row: usize::MAX.into(),
            failures: Vec::new(),
            error: None,
            cuts: Cuts::default(),
            layout: Arc::clone(layout),
            reservation,
        })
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
        self.job = None;
        self.error = None;
        self.first_fatal_row = usize::MAX.into();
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
                Outcome::Fatal => return Err(error),
                Outcome::Skipped => gaps.push(row),
                Outcome::Replaced(pick) => self.plan.substitute(row, pick),
            }
            self.failures.extend((!is_padding).then_some(error));
        }
        self.buffers[0].remove_rows(&gaps);
        self.plan.remove_rows(&gaps);
        Ok(())
    }

    /// The memory that the slot has reserved.
    pub(super) fn bytes(&self) -> u64 {
        self.reservation.bytes()
    }

    /// Whether it has grown for a batch that was far longer than its last.
    pub(super) fn is_oversized(&self) -> bool {
        self.bytes() > self.layout.bytes && self.buffers.iter().any(Buffer::is_oversized)
    }

    /// Under a token budget, a slot reserves only the pages that such a batch can reach. This reserves the
    /// rest if the batch is over it: lengths that the user gave may be too small, and a step may lengthen rows.
    fn charge_for_long_rows(&mut self) -> Result<()> {
        let is_over =
            |(tokens, _)| self.buffers.iter().any(|buffer| buffer.is_over_token_budget(tokens));
        if self.layout.token_budget.is_some_and(is_over) {
            let charged =
                self.reservation.grow_to(slot_bytes(self.buffers.iter().map(Buffer::schema), None));
            charged.map_err(|cause| Error::at("a batch is over the token budget", cause))?;
        }
        Ok(())
    }

    /// Moves a stage's rows to a buffer that has room for the longest.
    fn grow(&mut self, stage: usize) -> Result<()> {
        let schema = Arc::new(self.buffers[stage].schema_for_longest_rows()?);
        let budget = self.layout.token_budget;
        self.reservation.grow_by(slot_bytes([&*schema].into_iter(), budget))?;
        let mut larger = Buffer::new(&schema, self.layout.hook_of(stage))?;
        larger.take_rows_of(&mut self.buffers[stage]);
        self.buffers[stage] = larger;
        self.reservation.resize(slot_bytes(self.buffers.iter().map(Buffer::schema), budget))
    }

    fn refill_outgrown_rows(&mut self, job: &Job, worker: &Worker) -> Result<()> {
        while self.buffers[0].region().is_outgrown() {
            let mut region = self.buffers[0].region();
            let rows: Vec<_> =
                (0..region.len()).filter(|&row| region.row(row).is_outgrown()).collect();
            let longest = self.buffers[0].longest_of(&rows);
            self.grow(0).map_err(|cause| {
                let name = job.pipeline.input.name_row(&self.plan, self.plan.pick(longest));
                let advice = format!(
                    "{} cuts text, and {} sound",
                    option("max_length"),
                    option("max_seconds")
                );
                Error::at(
                    format_args!("making room for {name}, which is kept whole ({advice})"),
                    cause,
                )
            })?;
            for &row in &rows {
                self.buffers[0].region().row(row).clear();
            }
            rows.into_iter().for_each(|row| fill::refill(self, job, row, worker));
            job.interrupt.check()?;
        }
        Ok(())
    }

    fn run_steps(&mut self, job: &Job, worker: &Worker) -> Result<()> {
        let (epoch, mut stage, mut number) = (self.plan.epoch, 0, 0);
        let mut arena = job.arenas.lend()?;
        while let Some(step) = job.pipeline.steps.get(number) {
            let key =
                derive_key(Purpose::Batch.key(job.pipeline.input.seed(), epoch), self.plan.key);
            let rng = Rng::new(derive_key(key, number as u64));
            let cx = &mut Context::new(&arena, rng, epoch, &worker.clock);
            cx.stage(Stage::Transform);
            let (done, rest) = self.buffers.split_at_mut(stage + 1);
            let result = catch(|| match step {
                Step::Edit(edit) => edit(&mut done[stage], cx),
                Step::Map(map) => {
                    rest[0].begin(done[stage].rows());
                    rest[0].region().clear();
                    map(&done[stage], &mut rest[0], cx)
                }
            });
            let result = arena.reset().map_err(BoxError::from).and(result);
            let in_step =
                |cause| Error::at(format_args!("batch step {number} in epoch {epoch}"), cause);
            let is_map = matches!(step, Step::Map(_));
            if is_map && self.layout.grows && self.buffers[stage + 1].region().is_outgrown() {
                self.grow(stage + 1).map_err(|cause| in_step(cause.into()))?;
                continue;
            }
            result.map_err(in_step)?;
            if is_map {
                stage += 1;
                self.buffers[stage].pad();
            }
            number += 1;
        }
        Ok(())
    }

    fn finish_batch(&mut self, job: &Job, worker: &Worker) -> Result<()> {
        if self.layout.grows {
            self.refill_outgrown_rows(job, worker)?;
        }
        self.cuts = self.buffers[0].cuts();
        self.apply_failures()?;
        self.buffers[0].pad();
        if !job.pipeline.steps.is_empty() {
            interrupt::watching(&job.interrupt, || self.run_steps(job, worker))?;
        }
        self.charge_for_long_rows()
    }
}

impl Work for Slot {
    type Worker = Worker;
    type Reads = Arc<Job>;

    fn plan(&mut self, worker: &mut Worker) -> PlanOutcome {
        let job = self.job.as_deref().expect("a pass sets the job before it submits a slot");
        let planned = catch(|| Ok(job.plan(&mut self.plan, worker)));
        let planned = planned.map_err(|panic| Error::at("planning a batch", panic)).flatten();
        job.shared.counters.book(worker);
        let outcome = planned.unwrap_or_else(|error| {
            self.error = Some(error);
            PlanOutcome::default()
        });
        self.buffers[0].begin(outcome.rows);
        outcome
    }

    fn prepare(&mut self) {
        let job = self.job.as_deref().expect("a pass sets the job before it submits a slot");
        job.pipeline.input.list_rows(&mut self.plan);
        self.buffers[0].make_resident();
    }

    fn grain(&self) -> usize {
        let job = self.job();
        if job.interrupt.is_requested() {
            usize::MAX
        } else {
            job.shared.rows_in(GRAIN_NANOSECONDS)
        }
    }

    fn fill(part: &mut Part<Self>, worker: &mut Worker) {
        fill::fill(part, worker);
    }

    fn finish(&mut self, worker: &mut Worker) {
        let Some(job) = self.job.take() else { return };
        if job.interrupt.is_requested() {
            // Its rows may not all be filled.
            self.error = Some(Error::cancelled());
        } else if self.error.is_none() && self.plan.is_batch {
            let finished = catch(|| Ok(self.finish_batch(&job, worker)));
            let finished = finished.map_err(|panic| Error::at("finishing a batch", panic));
            self.error = finished.flatten().err();
            self.plan.resolve_origins(job.pipeline.packed);
            if !job.pipeline.steps.is_empty() || self.buffers[0].schema().has_ragged() {
                job.shared.counters.book(worker);
            }
        }
        self.plan.blocks.clear();
        // If the pass was abandoned, this is the last owner of the user's source.
        let _already_printed = catch(|| {
            drop(job);
            Ok(())
        });
    }

    fn is_short_of_memory(job: &Arc<Job>) -> bool {
        job.is_short_of_memory()
    }

    fn read(job: &Arc<Job>, worker: &mut Worker) -> bool {
        let has_read = job.read_ahead(worker);
        release_scattered();
        if has_read {
            job.shared.counters.book(worker);
        }
        has_read
    }

    fn help(worker: &mut Worker) -> bool {
        let has_helped = run_a_rayon_job();
        if has_helped {
            // The worker that asked books this time, since only it knows the loader and the stage.
            worker.free_since = Instant::now();
        }
        has_helped
    }

    fn woke(worker: &mut Worker) {
        release_scattered();
        worker.free_since = Instant::now();
    }
}
