//! Starts to fetch a dataset's samples before their turn, whatever the number of threads.
//!
//! The rows of a pass are numbered from 0, through all its batches and epochs.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::error::catch;
use crate::memory::Recycler;
use crate::source::ErasedDataset;
use crate::system::{interrupt, lock};
use crate::{Ahead, Error};

/// The most samples that are fetched from the front of the queue. The planner tells this many
/// beyond the batches that it has planned.
pub(super) const ROWS_AHEAD: usize = 256;
/// A worker may be far into a large batch, so the rows after its own are fetched too.
const ROWS_AFTER_WORKER: usize = 16;

pub(super) struct SampleFetches {
    dataset: Arc<dyn ErasedDataset>,
    recycler: Arc<Recycler>,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    /// From the oldest row that is not filled yet.
    rows: VecDeque<Row>,
    first: u64,
    /// No row before this one is waiting.
    frontier: u64,
    started: usize,
    started_bytes: u64,
}

enum Row {
    /// With the sample's index.
    Waiting(usize),
    Started(Ahead),
    Filled,
}

impl SampleFetches {
    /// `recycler` is the pass's own.
    pub fn new(dataset: &Arc<dyn ErasedDataset>, recycler: &Recycler) -> Self {
        let recycler = Arc::clone(recycler.for_fetches());
        Self { dataset: Arc::clone(dataset), recycler, queue: Mutex::default() }
    }

    pub fn clear(&self) {
        let old = std::mem::take(&mut *lock(&self.queue));
        drop(old);
    }

    /// How many rows it has been told.
    pub fn told(&self) -> u64 {
        let queue = lock(&self.queue);
        queue.first + queue.rows.len() as u64
    }

    /// Adds the samples of the next rows.
    pub fn tell(&self, indices: &[usize]) {
        let mut queue = lock(&self.queue);
        queue.rows.extend(indices.iter().map(|&index| Row::Waiting(index)));
        self.start_oldest(&mut queue);
    }

    /// Runs `fill` for these rows, and then lets go of what was fetched for them.
    pub fn while_filling(&self, rows: Range<u64>, fill: impl FnOnce()) {
        {
            let mut queue = lock(&self.queue);
            for row in rows.start..rows.end + ROWS_AFTER_WORKER as u64 {
                if queue.started_bytes < self.recycler.allowance() {
                    self.start(&mut queue, row);
                }
            }
        }
        fill();
        reporting_panics(|| {
            let mut queue = lock(&self.queue);
            rows.for_each(|row| drop(queue.finish(row)));
            self.start_oldest(&mut queue);
        });
    }

    fn start_oldest(&self, queue: &mut Queue) {
        queue.frontier = queue.frontier.max(queue.first);
        while queue.frontier < queue.first + queue.rows.len() as u64
            && queue.started < ROWS_AHEAD
            && queue.started_bytes < self.recycler.allowance() / 2
        {
            self.start(queue, queue.frontier);
            queue.frontier += 1;
        }
    }

    fn start(&self, queue: &mut Queue, row: u64) {
        let Some(place) = queue.place(row) else { return };
        let Row::Waiting(index) = *place else { return };
        let ahead = reporting_panics(|| self.dataset.fetch_ahead(index));
        let bytes = ahead.bytes;
        *place = Row::Started(ahead);
        queue.started += 1;
        queue.started_bytes = queue.started_bytes.saturating_add(bytes);
    }
}

impl Queue {
    fn place(&mut self, row: u64) -> Option<&mut Row> {
        self.rows.get_mut(row.checked_sub(self.first)? as usize)
    }

    fn finish(&mut self, row: u64) -> Option<Ahead> {
        let before = std::mem::replace(self.place(row)?, Row::Filled);
        while self.rows.pop_front_if(|row| matches!(row, Row::Filled)).is_some() {
            self.first += 1;
        }
        let Row::Started(ahead) = before else { return None };
        self.started -= 1;
        self.started_bytes = self.started_bytes.saturating_sub(ahead.bytes);
        Some(ahead)
    }
}

/// Fetching ahead runs the user's code, on behalf of no batch in particular.
pub(super) fn reporting_panics<T: Default>(work: impl FnOnce() -> T) -> T {
    catch(|| Ok(work())).unwrap_or_else(|panic| {
        interrupt::current().report_stray_panic(Error::at("fetching ahead", panic));
        T::default()
    })
}
