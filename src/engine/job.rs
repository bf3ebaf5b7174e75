//! What workers share: a loader's pipeline, and one pass over it.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use super::plan::{Plan, Planner, SampleId};
use super::{Counters, OnError, Planning, Progress, Step};
use crate::order::Purpose;
use crate::source::AnyState;
use crate::util::lock;
use crate::{ReadContext, Result, SourceInfo};

/// Everything that decides what a batch holds.
pub(crate) struct Pipeline {
    pub planning: Planning,
    pub steps: Vec<Step>,
    pub on_error: OnError,
    pub scratch_bytes: usize,
    pub packed: bool,
    pub counters: Counters,
    /// Each worker's state for each source. It is taken out while in use, so a stuck worker holds
    /// no lock.
    pub(super) states: Box<[Mutex<Vec<Option<AnyState>>>]>,
    /// A running estimate, in 1/16 nanoseconds; 0 until a row has been timed.
    pub(super) row_time: AtomicU64,
}

impl Pipeline {
    /// `threads` workers have a place each, and callers that fill for themselves share one more.
    pub fn new(
        planning: Planning,
        info: &SourceInfo,
        steps: Vec<Step>,
        on_error: OnError,
        threads: usize,
    ) -> Self {
        let states = || Mutex::new((0..planning.sources()).map(|_| None).collect());
        Self {
            states: (0..=threads).map(|_| states()).collect(),
            counters: Counters::new(threads + 1),
            scratch_bytes: usize::try_from(info.scratch_bytes).unwrap_or(usize::MAX),
            packed: info.packed,
            row_time: 0.into(),
            planning,
            steps,
            on_error,
        }
    }

    /// How many rows take about `nanoseconds`.
    pub(super) fn rows_in(&self, nanoseconds: u64) -> usize {
        (16 * nanoseconds).checked_div(self.row_time.load(Relaxed)).unwrap_or(0) as usize
    }
}

/// Where a pass begins.
#[expect(clippy::large_enum_variant, reason = "a box would allocate for each pass")]
pub(crate) enum Start {
    Epochs(Range<u64>, Progress),
    /// One batch of these samples.
    Chosen(Vec<usize>),
}

pub(super) struct Job {
    pub pipeline: Arc<Pipeline>,
    pub cancelled: Arc<AtomicBool>,
    /// What each worker is filling, for a timeout's message.
    pub activity: Box<[Activity]>,
    itinerary: Mutex<Itinerary>,
}

#[derive(Default)]
#[repr(align(128))]
pub(super) struct Activity {
    /// The batch's number within the pass, counted from 1; 0 when idle.
    pub batch: AtomicU64,
    pub row: AtomicUsize,
    pub partition: AtomicUsize,
    pub index: AtomicUsize,
}

struct Itinerary {
    planner: Box<dyn Planner>,
    start: Start,
    begun: bool,
    batches: u64,
}

impl Job {
    pub fn new(pipeline: &Arc<Pipeline>) -> Self {
        let (planner, start) = (pipeline.planning.planner(), Start::Chosen(Vec::new()));
        Self {
            pipeline: Arc::clone(pipeline),
            cancelled: Arc::default(),
            activity: pipeline.states.iter().map(|_| Activity::default()).collect(),
            itinerary: Mutex::new(Itinerary { planner, start, begun: false, batches: 0 }),
        }
    }

    pub fn begin(&self, start: Start) {
        self.cancelled.store(false, Relaxed);
        let mut itinerary = lock(&self.itinerary);
        (itinerary.start, itinerary.begun, itinerary.batches) = (start, false, 0);
    }

    /// Closes what the pass had open, and keeps its memory for the next one.
    pub fn end(&self) {
        lock(&self.itinerary).planner.end();
    }

    /// Plans the next batch, and tells whether anything comes after it.
    pub fn plan(&self, plan: &mut Plan, cx: &ReadContext<'_>) -> Result<bool> {
        let mut itinerary = lock(&self.itinerary);
        let Itinerary { planner, start, begun, batches } = &mut *itinerary;
        *batches += 1;
        plan.number = *batches;
        let seed = self.pipeline.planning.seed();
        let (epochs, progress) = match start {
            Start::Epochs(epochs, progress) => (epochs, progress),
            Start::Chosen(indices) => {
                plan.choose(indices);
                plan.sample_key = Purpose::Sample.key(seed, 0);
                return Ok(false);
            }
        };
        (plan.epoch, plan.sample_key) = (epochs.start, Purpose::Sample.key(seed, epochs.start));
        if !std::mem::replace(begun, true) {
            planner.begin(epochs.start, &std::mem::take(progress), cx)?;
        }
        planner.next(plan, cx)?;
        if plan.ends_epoch {
            (epochs.start, *begun) = (epochs.start.saturating_add(1), false);
        }
        // The range of the highest epoch is empty from the start.
        Ok(!plan.ends_epoch || !epochs.is_empty())
    }

    /// Says what the oldest unfinished work is. Only a hint, as the workers may be moving on.
    pub fn describe_delay(&self, batch: u64) -> String {
        let busy = self.activity.iter().filter(|activity| activity.batch.load(Relaxed) == batch);
        let Some(first) = busy.min_by_key(|activity| activity.row.load(Relaxed)) else {
            return match self.itinerary.try_lock() {
                Ok(_) => "the workers are in a batch step, or busy with other batches".to_owned(),
                Err(_) => self.pipeline.planning.describe_planning(),
            };
        };
        let (partition, index) = (first.partition.load(Relaxed), first.index.load(Relaxed));
        format!("{} is stuck", self.pipeline.planning.name(SampleId { partition, index }))
    }
}
