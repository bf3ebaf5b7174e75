//! Starts to fetch a dataset's samples before their turn, whatever the number of threads.
//!
//! The rows of a pass are numbered from 0, through all its batches and epochs. The source's code, which
//! starts a fetch or drops it, runs outside the lock.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use crate::error::catch;
use crate::memory::Recycler;
use crate::source::ErasedDataset;
use crate::sync::{Condvar, MutexGuard, lock};
use crate::system::interrupt;
use crate::{Ahead, Error};

/// How many samples are fetched at once, unless a fast network raises it: see [`SampleFetches::rows_ahead`].
const ROWS_AHEAD: usize = 256;
/// A worker may be far into a large batch, so the rows after its own are fetched too.
const ROWS_AFTER_WORKER: usize = 16;

pub(super) struct SampleFetches {
    dataset: Arc<dyn ErasedDataset>,
    recycler: Arc<Recycler>,
    queue: Mutex<Queue>,
    has_started: Condvar,
}

#[derive(Default)]
struct Queue {
    /// From the oldest row that no worker has taken.
    rows: VecDeque<Row>,
    /// The number in the pass of `rows[0]`.
    first: u64,
    /// No row before this one is waiting.
    frontier: u64,
    /// The fetches that have been started and not let go of, and their memory.
    started: usize,
    started_bytes: u64,
    /// Workers that wait for a row that another is starting.
    waiters: usize,
}

type Guard<'a> = MutexGuard<'a, Queue>;

enum Row {
    /// With the sample's index.
    Waiting(usize),
    Starting,
    Started(Ahead),
    Taken,
}

impl SampleFetches {
    /// `recycler` is the pass's own.
    pub fn new(dataset: &Arc<dyn ErasedDataset>, recycler: &Recycler) -> Self {
        let recycler = Arc::clone(recycler.for_fetches());
        Self {
            dataset: Arc::clone(dataset),
            recycler,
            queue: Mutex::default(),
            has_started: Condvar::new(),
        }
    }

    pub fn clear(&self) {
        let old = std::mem::take(&mut *lock(&self.queue));
        drop(old);
    }

    /// The most samples that are fetched from the front of the queue. The planner queues this many
    /// beyond the batches that it has planned.
    pub fn rows_ahead(&self) -> u64 {
        ROWS_AHEAD as u64 * self.recycler.widening()
    }

    /// How many rows the pass has queued so far.
    pub fn rows_enqueued(&self) -> u64 {
        let queue = lock(&self.queue);
        queue.first + queue.rows.len() as u64
    }

    /// Adds the samples of the next rows.
    pub fn enqueue(&self, indices: &[usize]) {
        let mut queue = lock(&self.queue);
        queue.rows.extend(indices.iter().map(|&index| Row::Waiting(index)));
        self.start_oldest(queue);
    }

    /// Runs `fill` for these rows, and then lets go of what was fetched for them.
    pub fn while_filling(&self, rows: Range<u64>, fill: impl FnOnce()) {
        let mut queue = lock(&self.queue);
        for row in rows.start..rows.end + ROWS_AFTER_WORKER as u64 {
            if queue.started_bytes < self.recycler.allowance() {
                queue = self.start(queue, row);
            }
        }
        // Otherwise a row could be fetched once for its fill, and then again.
        while rows.clone().any(|row| matches!(queue.entry(row), Some(Row::Starting))) {
            queue.waiters += 1;
            queue = self.has_started.wait(queue).unwrap_or_else(PoisonError::into_inner);
            queue.waiters -= 1;
        }
        let held: Vec<_> = rows.clone().filter_map(|row| queue.take(row)).collect();
        drop(queue);
        fill();
        let (count, bytes) =
            (held.len(), held.iter().map(|own| own.bytes).fold(0, u64::saturating_add));
        held.into_iter().for_each(|ahead| reporting_panics(|| drop(ahead)));
        let mut queue = lock(&self.queue);
        queue.started -= count;
        queue.started_bytes = queue.started_bytes.saturating_sub(bytes);
        self.start_oldest(queue);
    }

    fn start_oldest<'a>(&'a self, mut queue: Guard<'a>) {
        while let row = queue.frontier.max(queue.first)
            && row < queue.first + queue.rows.len() as u64
            && (queue.started as u64) < self.rows_ahead()
            && queue.started_bytes < self.recycler.allowance() / 2
        {
            queue.frontier = row + 1;
            queue = self.start(queue, row);
        }
    }

    fn start<'a>(&'a self, mut queue: Guard<'a>, row: u64) -> Guard<'a> {
        let Some(entry) = queue.entry(row) else { return queue };
        let Row::Waiting(index) = *entry else { return queue };
        *entry = Row::Starting;
        queue.started += 1;
        drop(queue);
        let ahead = reporting_panics(|| self.dataset.fetch_ahead(index));
        let mut queue = lock(&self.queue);
        queue.started_bytes = queue.started_bytes.saturating_add(ahead.bytes);
        *queue.entry(row).expect("a row is not taken while it is starting") = Row::Started(ahead);
        if queue.waiters > 0 {
            self.has_started.notify_all();
        }
        queue
    }
}

impl Queue {
    fn entry(&mut self, row: u64) -> Option<&mut Row> {
        self.rows.get_mut(row.checked_sub(self.first)? as usize)
    }

    /// What was fetched for a row, for the worker that fills it. It still counts as started.
    fn take(&mut self, row: u64) -> Option<Ahead> {
        let before = std::mem::replace(self.entry(row)?, Row::Taken);
        while self.rows.pop_front_if(|row| matches!(row, Row::Taken)).is_some() {
            self.first += 1;
        }
        let Row::Started(ahead) = before else { return None };
        Some(ahead)
    }
}

/// Fetching ahead runs the user's code for no batch in particular, so a panic is reported to the whole pass.
pub(super) fn reporting_panics<T: Default>(work: impl FnOnce() -> T) -> T {
    catch(|| Ok(work())).unwrap_or_else(|panic| {
        interrupt::current().report_stray_panic(Error::at("fetching ahead", panic));
        T::default()
    })
}
