//! The workers' side of one pass.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use super::fetches::{SampleFetches, reporting_panics};
use super::plan::{BatchPlan, PassPlanner, SampleId};
use super::scheduler::{PlanOutcome, Scheduler};
use super::state::Shared;
use super::stream::Readers;
use super::worker::Worker;
use super::{Engine, Pipeline, Progress, Slot};
use crate::context::Helpers;
use crate::error::catch;
use crate::memory::{self, Account, Arenas, Recycler, Reservation};
use crate::system::interrupt::{self, Interrupt};
use crate::system::lock;
use crate::{Error, ReadContext, Result};

/// Where a pass begins.
#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a box would allocate for each pass")]
pub(crate) enum Start {
    Epochs(Range<u64>, Progress),
    /// One batch of these samples.
    Chosen(Vec<usize>),
    Listed(super::Listed),
}

/// All that the workers need for one pass. Each slot in flight points to it. It is no rayon job.
pub(crate) struct Job {
    pub(super) pipeline: Arc<Pipeline>,
    pub(super) shared: Arc<Shared>,
    pub(super) interrupt: Arc<Interrupt>,
    pub(super) arenas: Arenas,
    /// The account of the pass's blocks, readers and tables.
    pub(super) recycler: Arc<Recycler>,
    /// What each worker is filling, for a timeout's message.
    pub(super) activity: Box<[Activity]>,
    /// For a dataset that fetches ahead.
    fetches: Option<SampleFetches>,
    /// One for each stream.
    readers: Vec<Arc<Readers>>,
    /// What must be read before the next batch can be planned.
    upcoming_bytes: AtomicU64,
    /// How far the allowance may be raised if the blocks turn out heavier than the plan expected.
    pub(super) most_allowance: AtomicU64,
    /// Whether one thread does all of a read, which then takes no more memory than it would alone.
    pub(super) reads_alone: AtomicBool,
    planner: Mutex<PassPlanner>,
    /// The memory of the order's tables.
    _tables: Reservation,
}

/// The sample that one worker is filling. On a cache line of its own, so that workers do not slow each other.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Activity {
    /// The batch's number within the pass, counted from 1; 0 when idle.
    pub batch: AtomicU64,
    row: AtomicUsize,
    partition: AtomicUsize,
    index: AtomicUsize,
}

impl Activity {
    #[inline]
    pub fn announce(&self, row: usize, id: SampleId) {
        self.row.store(row, Relaxed);
        self.partition.store(id.partition, Relaxed);
        self.index.store(id.index, Relaxed);
    }
}

impl Job {
    pub(super) fn new(engine: &Engine) -> Result<Self> {
        let (blueprint, shared) = (&engine.blueprint, &engine.shared);
        let (input, threads) = (&blueprint.pipeline.input, blueprint.pool.threads());
        let recycler = Recycler::new(Account::new(&shared.budget, input.memory_advice()));
        let tables = Reservation::on(recycler.account(), input.table_bytes());
        let tables = tables.map_err(|cause| Error::at("starting a pass", cause))?;
        let readers = input.readers(threads, &recycler);
        let scratch = blueprint.allowances.sample_scratch;
        Ok(Self {
            pipeline: Arc::clone(&blueprint.pipeline),
            shared: Arc::clone(shared),
            interrupt: Interrupt::new(&blueprint.cancel),
            arenas: Arenas::new(&shared.budget, threads + 1, scratch, &shared.arena_bytes),
            activity: shared.states.iter().map(|_| Activity::default()).collect(),
            upcoming_bytes: 0.into(),
            most_allowance: 0.into(),
            reads_alone: false.into(),
            planner: Mutex::new(PassPlanner::new(input.planner(&readers))),
            fetches: input
                .dataset()
                .filter(|_| blueprint.allowances.fetch > 0)
                .map(|dataset| SampleFetches::new(dataset, &recycler)),
            recycler,
            readers,
            _tables: tables,
        })
    }

    pub(super) fn begin(&self, start: Start) {
        self.interrupt.reset();
        lock(&self.planner).begin(start);
    }

    /// Closes what the pass had open. The buffers that stay for the next pass are freed if the budget needs them.
    pub(super) fn end(&self) {
        lock(&self.planner).of_input.end();
        reporting_panics(|| self.fetches.iter().for_each(SampleFetches::clear));
        self.arenas.trim();
    }

    pub(super) fn reads_streams(&self) -> bool {
        !self.readers.is_empty()
    }

    pub(super) fn plan(&self, plan: &mut BatchPlan, worker: &Worker) -> Result<PlanOutcome> {
        let mut planner = lock(&self.planner);
        let has_more = self.reading(worker, |cx| {
            let has_more = planner.plan(plan, self.pipeline.input.seed(), cx)?;
            self.fetches.iter().for_each(|fetches| planner.enqueue_fetches(plan, fetches));
            Ok::<_, Error>(has_more)
        })?;
        if self.reads_streams() {
            self.upcoming_bytes.store(planner.of_input.growth_for_next(), Relaxed);
            // Room for the window in use and for the next. With less, reading and filling could never overlap.
            let twice_the_need = planner.of_input.weight_behind(plan).saturating_mul(2);
            let allowance = twice_the_need.min(self.most_allowance.load(Relaxed));
            if allowance > self.recycler.allowance() {
                self.recycler.set_allowance(allowance);
            }
        }
        Ok(PlanOutcome { rows: plan.rows(), has_more })
    }

    /// Runs `fill` for some rows of a batch, with their samples and the next ones on their way.
    #[inline]
    pub(super) fn filling(&self, plan: &BatchPlan, rows: &Range<usize>, fill: impl FnOnce()) {
        interrupt::watching(&self.interrupt, || match &self.fetches {
            None => fill(),
            Some(fetches) => {
                let rows = plan.rows_before + rows.start as u64..plan.rows_before + rows.end as u64;
                memory::charging(&self.recycler, || fetches.while_filling(rows, fill));
            }
        })
    }

    /// Whether planning another batch would take the pass past its plan.
    pub(super) fn is_short_of_memory(&self) -> bool {
        !self.recycler.has_room_for(self.upcoming_bytes.load(Relaxed))
    }

    /// Reads one block before it is needed, and tells whether it did.
    pub(super) fn read_ahead(&self, worker: &Worker) -> bool {
        let read = |cx: &ReadContext<'_>| self.readers.iter().any(|readers| readers.read_ahead(cx));
        // A failed read is kept for its turn. Only dropping a reader can still panic here.
        catch(|| Ok(self.reading(worker, read))).unwrap_or_else(|panic| {
            self.interrupt.report_stray_panic(Error::at("closing a partition", panic));
            true
        })
    }

    /// Runs `work` with a context for reading, under this pass's interrupt and on its account.
    fn reading<T>(&self, worker: &Worker, work: impl FnOnce(&ReadContext<'_>) -> T) -> T {
        let scheduler = worker.scheduler.as_deref().filter(|_| !self.reads_alone.load(Relaxed));
        let others = scheduler.map(|scheduler| OtherWorkers { scheduler, job: self });
        let helpers = others.as_ref().map(|others| others as &dyn Helpers);
        let cx = ReadContext { interrupt: &self.interrupt, helpers, clock: &worker.clock };
        interrupt::watching(&self.interrupt, || memory::charging(&self.recycler, || work(&cx)))
    }

    /// Says what the oldest unfinished work is. Only a hint, as the workers may be moving on.
    pub(super) fn describe_delay(&self, batch: u64) -> String {
        let busy = self.activity.iter().filter(|activity| activity.batch.load(Relaxed) == batch);
        if let Some(first) = busy.min_by_key(|activity| activity.row.load(Relaxed)) {
            let (partition, index) = (first.partition.load(Relaxed), first.index.load(Relaxed));
            format!("{} is stuck", self.pipeline.input.name(SampleId { partition, index }))
        } else if self.planner.try_lock().is_ok() {
            "the workers are in a batch step, or busy with other batches".to_owned()
        } else if self.reads_streams() {
            let awaited = self.readers.iter().find_map(|readers| readers.awaited());
            format!("reading {} is stuck", awaited.as_deref().unwrap_or("the stream"))
        } else {
            "the epoch's order is still being worked out".to_owned()
        }
    }
}

struct OtherWorkers<'a> {
    scheduler: &'a Scheduler<Slot>,
    job: &'a Job,
}

impl Helpers for OtherWorkers<'_> {
    fn count(&self) -> usize {
        self.scheduler.threads() - 1
    }

    fn call_for_help(&self, count: usize) {
        self.scheduler.call_for_help(count);
        self.job.readers.iter().for_each(|readers| readers.call_for_help());
    }

    fn call_for_reads(&self, count: usize) {
        self.scheduler.call_for_reads(count);
    }
}
