//! The running totals behind the statistics.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::plan::SampleId;
use super::worker::Worker;
use super::{SlowSample, Stats};
use crate::Error;
use crate::system::lock;

const SLOWEST_KEPT: usize = 8;
const BAD_SAMPLES_KEPT: usize = 1000;

pub(super) struct Counters {
    workers: Box<[WorkerCounters]>,
    /// A sample must take more nanoseconds than this to be among the slowest.
    slow_threshold: AtomicU64,
    slowest: Mutex<Vec<(Duration, SampleId)>>,
    trainer: Mutex<Trainer>,
}

/// On cache lines of its own, so that workers do not slow each other.
#[derive(Default)]
#[repr(align(128))]
struct WorkerCounters {
    busy: AtomicU64,
    stages: [AtomicU64; 3],
}

#[derive(Default)]
struct Trainer {
    totals: Stats,
    live_passes: usize,
    live_since: Option<Instant>,
    bad_samples: Vec<Error>,
}

impl Counters {
    pub fn new(workers: usize) -> Self {
        Self {
            workers: (0..workers).map(|_| WorkerCounters::default()).collect(),
            slow_threshold: 0.into(),
            slowest: Mutex::new(Vec::with_capacity(SLOWEST_KEPT + 1)),
            trainer: Mutex::default(),
        }
    }

    /// Books the worker's time since its last task, and returns it.
    pub(super) fn book(&self, worker: &mut Worker) -> Duration {
        let (counters, time) = (&self.workers[worker.index], worker.lap());
        let busy = (time + worker.clock.help.take()).saturating_sub(worker.clock.idle.take());
        counters.busy.fetch_add(busy.as_nanos() as u64, Relaxed);
        worker.clock.switch(None);
        for (total, time) in counters.stages.iter().zip(worker.clock.take()) {
            if !time.is_zero() {
                total.fetch_add(time.as_nanos() as u64, Relaxed);
            }
        }
        time
    }

    pub(super) fn time_sample(&self, time: Duration, sample: SampleId) {
        if time.as_nanos() as u64 <= self.slow_threshold.load(Relaxed) {
            return;
        }
        let mut slowest = lock(&self.slowest);
        match slowest.iter_mut().find(|(_, known)| *known == sample) {
            Some((known, _)) => *known = time.max(*known),
            None => slowest.push((time, sample)),
        }
        slowest.sort_unstable_by_key(|&(time, _)| std::cmp::Reverse(time));
        slowest.truncate(SLOWEST_KEPT);
        if let Some((time, _)) = slowest.get(SLOWEST_KEPT - 1) {
            self.slow_threshold.store(time.as_nanos() as u64, Relaxed);
        }
    }

    pub(super) fn deliver(
        &self,
        batch: Option<(usize, crate::batch::Cuts)>,
        waited: Duration,
        failures: &[Error],
        replaced: bool,
    ) {
        let mut trainer = lock(&self.trainer);
        let room = BAD_SAMPLES_KEPT - trainer.bad_samples.len();
        trainer.bad_samples.extend(failures.iter().take(room).cloned());
        let totals = &mut trainer.totals;
        if let Some((rows, cuts)) = batch {
            totals.batches += 1;
            totals.samples += rows as u64;
            totals.truncated += cuts.rows;
            totals.lost_items += cuts.lost_items;
            totals.kept_items += cuts.kept_items;
        }
        totals.waited += waited;
        *if replaced { &mut totals.replaced } else { &mut totals.skipped } += failures.len() as u64;
    }

    pub(super) fn begin_pass(&self) {
        let mut trainer = lock(&self.trainer);
        trainer.live_passes += 1;
        trainer.live_since.get_or_insert_with(Instant::now);
    }

    pub(super) fn end_pass(&self) {
        let mut trainer = lock(&self.trainer);
        trainer.live_passes -= 1;
        if trainer.live_passes == 0
            && let Some(since) = trainer.live_since.take()
        {
            trainer.totals.elapsed += since.elapsed();
        }
    }

    pub fn bad_samples(&self) -> Vec<Error> {
        lock(&self.trainer).bad_samples.clone()
    }

    pub(super) fn snapshot(&self, name: impl Fn(SampleId) -> String) -> Stats {
        let trainer = lock(&self.trainer);
        let mut stats = trainer.totals.clone();
        stats.elapsed += trainer.live_since.map_or(Duration::ZERO, |since| since.elapsed());
        drop(trainer);
        for worker in &self.workers {
            stats.busy += Duration::from_nanos(worker.busy.load(Relaxed));
            let totals = [&mut stats.read, &mut stats.decode, &mut stats.transform];
            for (total, stage) in totals.into_iter().zip(&worker.stages) {
                *total += Duration::from_nanos(stage.load(Relaxed));
            }
        }
        let slowest = lock(&self.slowest).clone();
        stats.slowest =
            slowest.into_iter().map(|(time, id)| SlowSample { name: name(id), time }).collect();
        stats
    }
}
