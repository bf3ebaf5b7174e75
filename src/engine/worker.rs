//! What a thread keeps between tasks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Slot;
use super::scheduler::Scheduler;
use crate::context::StageClock;

pub(crate) struct Worker {
    pub(super) index: usize,
    pub(super) clock: StageClock,
    /// None if this is a caller that fills for itself.
    pub(super) scheduler: Option<Arc<Scheduler<Slot>>>,
    /// When the last task or sleep ended. One reading of the clock serves two tasks.
    pub(super) free_since: Instant,
}

impl Worker {
    pub(super) fn new(index: usize, scheduler: Option<Arc<Scheduler<Slot>>>) -> Self {
        Self { index, clock: StageClock::default(), scheduler, free_since: Instant::now() }
    }

    /// The time since the last call or sleep.
    pub(super) fn lap(&mut self) -> Duration {
        let now = Instant::now();
        now - std::mem::replace(&mut self.free_since, now)
    }
}
