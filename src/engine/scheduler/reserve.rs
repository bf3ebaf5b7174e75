//! Keeps the workers beyond the CPUs in reserve, until the others are seen to wait.
//!
//! More threads than CPUs hide waiting, as for a slow disk. On work that only computes, they would
//! push each other out of the caches, and each would hold scratch memory. So only the first few workers
//! are *on duty*. The next one is the *lookout*: it watches them, and changes their number.

use std::sync::PoisonError;
use std::time::Duration;

use super::{Guard, Scheduler, Work};

/// Tells whether the worker of this index is running or wants to, as opposed to waiting.
pub type IsRunnable = Box<dyn Fn(usize) -> bool + Send + Sync>;

/// How often the lookout looks: after a change, and once nothing has changed for a while.
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(16);
/// How often the rest of the reserve looks for rayon jobs that need every thread.
const LONG_NAP: Duration = Duration::from_millis(250);

const WORKERS_FOR_EACH_LOOK: usize = 16;
/// Looks in a row that must agree. Too many workers cost little, so those go back more slowly.
const LOOKS_BEFORE_MORE: usize = 6;
const LOOKS_BEFORE_FEWER: usize = 8;

/// How many workers are on duty, and what the lookout has seen of them.
pub(super) struct Duty {
    pub workers: usize,
    least: usize,
    most: usize,
    looks: usize,
    looks_with_free_cpus: usize,
    looks_with_a_crowd: usize,
    pause: Duration,
}

impl Duty {
    pub fn new(least: usize, most: usize) -> Self {
        Self {
            workers: least.min(most),
            least: least.min(most),
            most,
            looks: 0,
            looks_with_free_cpus: 0,
            looks_with_a_crowd: 0,
            pause: SHORTEST_PAUSE,
        }
    }

    /// Takes in that about `runnable` of those on duty could run, and `idle` had no work. The others were waiting.
    /// Tells whether their number has changed.
    fn judge(&mut self, runnable: usize, idle: usize) -> bool {
        let streak = |looks: usize, goes_on: bool| if goes_on { looks + 1 } else { 0 };
        let cpus_are_free = runnable < self.least && idle == 0;
        let is_crowded = runnable > 2 * self.least
            || (runnable >= self.least && runnable + idle + 1 >= self.workers);
        self.looks_with_free_cpus = streak(self.looks_with_free_cpus, cpus_are_free);
        self.looks_with_a_crowd = streak(self.looks_with_a_crowd, is_crowded);
        self.looks += 1;
        self.pause =
            if cpus_are_free { SHORTEST_PAUSE } else { (2 * self.pause).min(LONGEST_PAUSE) };
        let wanted = if self.looks_with_free_cpus >= LOOKS_BEFORE_MORE {
            // If all of them wait, doubling would take several rounds.
            self.workers * if runnable == 0 { 4 } else { 2 }
        } else if self.looks_with_a_crowd >= LOOKS_BEFORE_FEWER {
            self.workers / 2
        } else {
            return false;
        };
        (self.looks_with_free_cpus, self.looks_with_a_crowd) = (0, 0);
        let wanted = wanted.clamp(self.least, self.most);
        std::mem::replace(&mut self.workers, wanted) != wanted
    }
}

impl<W: Work> Scheduler<W> {
    /// The workers that take tasks now.
    pub fn on_duty(&self) -> usize {
        self.lock().duty.workers
    }

    /// What a worker that is not on duty does, in place of a task.
    pub(super) fn stand_by(&self, index: usize, mut state: Guard<'_, W>, worker: &mut W::Worker) {
        let is_lookout = index == state.duty.workers;
        let (pause, reads) = (state.duty.pause, state.news.reads);
        // It may just have left duty, and others may have counted on it for what is waiting.
        if state.napping > 0 && !(state.to_plan.is_empty() && state.to_fill.is_empty()) {
            self.work.notify_one();
        }
        state.standing_by += 1;
        let waited = self.reserve.wait_timeout(state, if is_lookout { pause } else { LONG_NAP });
        let (mut state, nap) = waited.unwrap_or_else(PoisonError::into_inner);
        state.standing_by -= 1;
        let (on_duty, looks, is_wanted) = (state.duty.workers, state.duty.looks, state.is_in_use());
        drop(state);
        W::woke(worker);
        if !nap.timed_out() {
            return;
        } else if index == on_duty && is_wanted {
            self.look(on_duty, looks);
        }
        // The lookout wakes so often that it would come to do the others' work.
        let may_help = index != on_duty || looks.is_multiple_of(16) || !is_wanted;
        if !(may_help && W::help(worker)) {
            self.sleep_if_all_are_idle(reads, worker);
        }
    }

    fn look(&self, on_duty: usize, looks: usize) {
        let seen = on_duty.min(WORKERS_FOR_EACH_LOOK);
        let indices = (0..seen).map(|number| (looks * seen + number) % on_duty);
        let runnable = indices.filter(|&index| (self.is_runnable)(index)).count() * on_duty / seen;
        let mut state = self.lock();
        let idle = state.napping;
        if state.duty.workers == on_duty && state.duty.judge(runnable, idle) {
            drop(state);
            self.reserve.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Duty;

    /// The workers on duty in the end, on two CPUs, if `runnable` tells how many of them do not wait.
    fn settled(duty: &mut Duty, runnable: fn(usize) -> usize, idle: usize) -> usize {
        (0..100).for_each(|_| _ = duty.judge(runnable(duty.workers), idle));
        duty.workers
    }

    #[test]
    fn as_many_are_on_duty_as_keep_the_cpus_busy() {
        let duty = &mut Duty::new(2, 100);
        assert_eq!(settled(duty, |all| all, 0), 2);
        assert_eq!(settled(duty, |_| 0, 1), 2);
        assert_eq!(settled(duty, |all| all / 10, 0), 32);
        assert_eq!(settled(duty, |all| all, 0), 2);
        assert_eq!(settled(duty, |_| 0, 0), 100);
    }
}
