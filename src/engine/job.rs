//! The workers' side of one pass.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use super::fetches::{SampleFetches, reporting_panics};
use super::plan::{BatchPlan, BatchTurns, Planner, SampleId};
use super::scheduler::{PlanOutcome, Scheduler};
use super::state::Shared;
use super::stream::Readers;
use super::worker::Worker;
use super::{Engine, Pipeline, Progress, Slot};
use crate::context::Helpers;
use crate::error::catch;
use crate::memory::{self, Account, Arenas, Recycler, Reservation};
use crate::order::Purpose;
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
    itinerary: Mutex<Itinerary>,
    _tables: Reservation,
}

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

struct Itinerary {
    planner: Box<dyn Planner>,
    start: Start,
    has_begun_epoch: bool,
    batches: u64,
    rows: u64,
    /// Which of the next batches are this pass's, for planning and for fetching ahead.
    turns: BatchTurns,
    foretold_turns: BatchTurns,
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
            itinerary: Mutex::new(Itinerary {
                planner: input.planner(&readers),
                start: Start::Chosen(Vec::new()),
                has_begun_epoch: false,
                batches: 0,
                rows: 0,
                turns: BatchTurns::default(),
                foretold_turns: BatchTurns::default(),
            }),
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
        let mut itinerary = lock(&self.itinerary);
        itinerary.start = start;
        itinerary.has_begun_epoch = false;
        itinerary.batches = 0;
        itinerary.rows = 0;
    }

    /// Closes what the pass had open. What it keeps for the next pass gives way to any other need.
    pub(super) fn end(&self) {
        lock(&self.itinerary).planner.end();
        reporting_panics(|| self.fetches.iter().for_each(SampleFetches::clear));
        self.arenas.trim();
    }

    pub(super) fn reads_streams(&self) -> bool {
        !self.readers.is_empty()
    }

    pub(super) fn plan(&self, plan: &mut BatchPlan, worker: &Worker) -> Result<PlanOutcome> {
        let mut itinerary = lock(&self.itinerary);
        let has_more = self.reading(worker, |cx| {
            let has_more = itinerary.plan(plan, self.pipeline.input.seed(), cx)?;
            self.fetches.iter().for_each(|fetches| itinerary.tell_upcoming(plan, fetches));
            Ok::<_, Error>(has_more)
        })?;
        if self.reads_streams() {
            self.upcoming_bytes.store(itinerary.planner.growth_for_next(), Relaxed);
            // Otherwise reading and filling could never overlap, however much memory is free.
            let twice_the_need = itinerary.planner.weight_behind(plan).saturating_mul(2);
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
        } else if self.itinerary.try_lock().is_ok() {
            "the workers are in a batch step, or busy with other batches".to_owned()
        } else if self.reads_streams() {
            let awaited = self.readers.iter().find_map(|readers| readers.awaited());
            format!("reading {} is stuck", awaited.as_deref().unwrap_or("the stream"))
        } else {
            "the epoch's order is still being worked out".to_owned()
        }
    }
}

impl Itinerary {
    /// Plans the next batch, and tells whether anything comes after it.
    fn plan(&mut self, plan: &mut BatchPlan, seed: u64, cx: &ReadContext<'_>) -> Result<bool> {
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
            (self.turns, self.foretold_turns) = (progress.turns, progress.turns);
            self.planner.begin(epochs.start, &std::mem::take(progress), cx)?;
        }
        loop {
            self.planner.next(plan, cx)?;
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
        // The range of the highest epoch is empty from the start.
        Ok(!plan.ends_epoch || !epochs.is_empty())
    }

    /// Numbers the rows of the batch just planned, and tells their samples and those that follow.
    fn tell_upcoming(&mut self, plan: &mut BatchPlan, fetches: &SampleFetches) {
        plan.rows_before = self.rows;
        self.rows += plan.rows() as u64;
        if let Start::Chosen(indices) = &self.start {
            return fetches.tell(indices);
        }
        if let Start::Listed(listed) = &self.start {
            let mut first_row = plan.rows_before;
            for indices in &listed.batches[listed.done - 1..] {
                if first_row >= self.rows + fetches.rows_ahead() {
                    break;
                } else if first_row >= fetches.told() {
                    fetches.tell(indices);
                }
                first_row += indices.len() as u64;
            }
            return;
        }
        while fetches.told() < self.rows + fetches.rows_ahead()
            && let Some(indices) = self.planner.foretell()
        {
            if self.foretold_turns.take() {
                fetches.tell(&indices);
            }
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
