//! For work before the first pass that runs on the caller's own thread.
// Each format uses only some of this.
#![cfg_attr(not(feature = "cli"), allow(dead_code))]

use std::time::{Duration, Instant};

use super::settings::too_much_to_load;
use super::{Preparation, PreparationProgress, check_loadable};
use crate::memory::Reservation;
use crate::system::interrupt;
use crate::{Error, Result};

/// The clock is read once in this many steps.
const STEPS_BETWEEN_CHECKS: u32 = 256;
const REPORT_EVERY: Duration = Duration::from_millis(20);
/// Loaded data is reserved this much at a time.
const LOADING_STEP: u64 = 256 << 10;

/// Reports the progress of a long loop, and ends it if it is cancelled.
pub(crate) struct Progress {
    task: &'static str,
    total: u64,
    preparation: Preparation,
    steps: u32,
    last_report: Option<Instant>,
}

impl Progress {
    pub fn new(task: &'static str, total: usize) -> Self {
        let preparation = Preparation::current();
        Self { task, total: total as u64, preparation, steps: 0, last_report: None }
    }

    /// Call this for each line or row.
    #[inline]
    pub fn step(&mut self, done: usize) -> Result<()> {
        let is_due = self.steps.is_multiple_of(STEPS_BETWEEN_CHECKS);
        self.steps = self.steps.wrapping_add(1);
        if is_due { self.report_and_check(done as u64) } else { Ok(()) }
    }

    fn report_and_check(&mut self, done: u64) -> Result<()> {
        if let Some(report) = &self.preparation.on_progress
            && self.last_report.is_none_or(|last| last.elapsed() > REPORT_EVERY)
        {
            self.last_report = Some(Instant::now());
            report(&PreparationProgress { task: self.task, done, total: self.total });
        }
        if interrupt::is_requested() { Err(Error::cancelled()) } else { Ok(()) }
    }
}

/// The reservation of data that is loaded whole, as it grows.
pub(crate) struct Loading {
    reservation: Reservation,
    /// What to do instead, if it does not fit.
    advice: &'static str,
}

impl Loading {
    pub fn new(advice: &'static str) -> Self {
        Self { reservation: Reservation::default(), advice }
    }

    #[inline]
    pub fn grow_to(&mut self, bytes: u64) -> Result<()> {
        if bytes <= self.reservation.bytes() {
            return Ok(());
        }
        check_loadable(bytes, self.advice)?;
        let grown = self.reservation.resize(bytes.saturating_add(bytes.min(LOADING_STEP)));
        grown.map_err(|_| too_much_to_load(self.advice))
    }
}
