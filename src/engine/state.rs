//! What the passes of one loader share, in one process.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::counters::Counters;
use super::prefetcher::Reusable;
use super::{Blueprint, SlotStore, Stats};
use crate::memory::{ArenaGauge, Budget};
use crate::source::AnyState;
use crate::system::fork::Process;

pub(crate) struct Engine {
    pub blueprint: Blueprint,
    pub slots: Arc<SlotStore>,
    pub(super) shared: Arc<Shared>,
    /// What the last pass left for the next.
    pub(super) spare: Mutex<Option<Reusable>>,
    pub(super) process: Process,
}

/// The part of an engine that workers hold too.
pub(super) struct Shared {
    pub budget: Arc<Budget>,
    pub counters: Counters,
    pub arena_bytes: ArenaGauge,
    /// Each worker's state for each source. It is taken out while in use, so a stuck worker holds
    /// no lock. Callers that fill for themselves share the last entry.
    pub states: Box<[Mutex<Vec<Option<AnyState>>>]>,
    /// A running estimate of the time that a row takes, in 1/16 nanoseconds; 0 until a row has been timed.
    row_time: AtomicU64,
}

impl Engine {
    pub fn new(blueprint: &Blueprint) -> Arc<Self> {
        let Blueprint { pipeline, slot_layout, pool, allowances, .. } = blueprint;
        let budget = Budget::new(allowances.limit);
        let fits = budget.take(allowances.fixed);
        debug_assert!(fits, "`build` has checked the plan against the limit");
        let states = || Mutex::new((0..pipeline.input.sources()).map(|_| None).collect());
        Arc::new(Self {
            slots: SlotStore::new(slot_layout, &budget, allowances),
            shared: Arc::new(Shared {
                budget,
                counters: Counters::new(pool.threads() + 1),
                arena_bytes: ArenaGauge::default(),
                states: (0..=pool.threads()).map(|_| states()).collect(),
                row_time: 0.into(),
            }),
            blueprint: blueprint.clone(),
            spare: Mutex::default(),
            process: Process::current(),
        })
    }

    pub fn stats(&self) -> Stats {
        let Shared { budget, counters, arena_bytes, .. } = &*self.shared;
        Stats {
            threads: self.blueprint.pool.threads(),
            threads_on_duty: self.blueprint.pool.threads_on_duty(),
            buffer_bytes: self.slots.bytes(),
            arena_bytes: arena_bytes.load(Relaxed),
            budget_bytes: budget.used(),
            budget_peak_bytes: budget.peak(),
            ..counters.snapshot(|id| self.blueprint.pipeline.input.name(id))
        }
    }

    pub fn bad_samples(&self) -> Vec<crate::Error> {
        self.shared.counters.bad_samples()
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.slots.close();
        #[cfg(time_locks)]
        crate::system::timed_locks::report();
    }
}

impl Shared {
    /// How many rows take about `nanoseconds`.
    pub fn rows_in(&self, nanoseconds: u64) -> usize {
        (16 * nanoseconds).checked_div(self.row_time.load(Relaxed)).unwrap_or(0) as usize
    }

    pub fn time_rows(&self, rows: usize, time: std::time::Duration) {
        let known = self.row_time.load(Relaxed);
        let measured = 16 * time.as_nanos() as u64 / rows as u64;
        // Written only on a real change, so that the cache line is shared and not fought over.
        if measured.abs_diff(known) > known / 2 {
            self.row_time.store(measured.midpoint(known).max(1), Relaxed);
        }
    }
}
