//! Decides which samples may use scratch memory now, and which wait for their turn.
//!
//! A sample waits only while another is running, and a running sample waits for nothing here. When
//! all are waiting, the one that holds the most goes on alone, or is refused at the limit. So this
//! cannot deadlock, and a job runs if one sample at a time fits.
//!
//! Between two runs of samples, a thread *parks* its arena in a bay of its own, and takes it out again
//! without the shared lock. It counts as running there. Whoever must wait empties all the bays first, and
//! nothing is parked while anyone waits.
//!
//! This file uses nothing of the crate but `budget` and `sync`, so that the model checker can run
//! it as it is.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use super::budget::{Budget, Reclaim};
use crate::sync::{AtomicUsize, Condvar, Mutex, MutexGuard, lock, run_a_rayon_job};

/// How often a waiting sample looks whether its pass was cancelled.
const POLL: Duration = Duration::from_millis(20);

/// A `fill` may wait here while it holds a lock of its own, which the running samples wait for. So
/// after this many polls in which no sample has ended, it takes memory if any is free, and in the
/// end it is refused.
const POLLS_BEFORE_JUMPING_THE_QUEUE: u32 = 150;
const POLLS_BEFORE_GIVING_UP: u32 = 3000;

/// What samples may hold side by side. A sample that is alone is bound only by the limit.
#[derive(Clone, Copy)]
pub struct Rules {
    /// The most that all arenas hold together.
    pub room: u64,
    /// An arena that holds more than this is large.
    pub large_bytes: u64,
    /// How many arenas may be large at once, when all together would hold more than `modest_bytes`.
    pub most_large: usize,
    pub modest_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Cancelled,
    OverLimit,
}

/// An arena's memory, which the gate can free while the arena is idle.
pub trait Shrink: Send {
    fn shrink(&mut self);
}

pub struct Gate<T> {
    budget: Arc<Budget>,
    state: Mutex<State<T>>,
    changed: Condvar,
    bays: Box<[Bay<T>]>,
    /// The samples that cannot go on at once.
    waiting: AtomicUsize,
}

/// On a cache line of its own, so that threads do not meet.
#[repr(align(128))]
struct Bay<T>(Mutex<Option<(T, u64)>>);

/// Counts a sample as waiting for as long as it lives.
struct Waiting<'a>(&'a AtomicUsize);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

struct State<T> {
    rules: Rules,
    /// Arenas that no sample is using, each with the bytes that it holds. The last is the warmest.
    idle: Vec<(T, u64)>,
    running: usize,
    /// What each sample holds that has begun and waits for more.
    growing: Vec<u64>,
    /// Those, and the samples that wait to begin.
    sleepers: usize,
    held: u64,
    large: usize,
    /// Counts the times that an arena has come back.
    returns: u64,
}

type Guard<'a, T> = MutexGuard<'a, State<T>>;

impl<T: Shrink> Gate<T> {
    /// There must be an arena for each thread that may enter.
    pub fn new(budget: &Arc<Budget>, rules: Rules, arenas: impl Iterator<Item = T>) -> Self {
        let idle: Vec<_> = arenas.map(|arena| (arena, 0)).collect();
        let growing = Vec::with_capacity(idle.len());
        let bays = idle.iter().map(|_| Bay(Mutex::new(None))).collect();
        let state =
            State { rules, idle, running: 0, growing, sleepers: 0, held: 0, large: 0, returns: 0 };
        Self {
            budget: Arc::clone(budget),
            state: Mutex::new(state),
            changed: Condvar::new(),
            bays,
            waiting: AtomicUsize::new(0),
        }
    }

    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    pub fn set_room(&self, room: u64) {
        lock(&self.state).rules.room = room;
    }

    /// Lends an arena, and tells what it holds. That is `expected` or more, unless no other sample
    /// is running. None if the pass was cancelled.
    pub fn enter(
        &self,
        thread: usize,
        expected: u64,
        is_cancelled: impl Fn() -> bool,
    ) -> Option<(T, u64)> {
        // Its own, or else that of a thread that rests, so that few arenas are ever used.
        let (later, own_first) = self.bays.split_at(thread % self.bays.len());
        let if_enough = |bay: &Bay<T>| lock(&bay.0).take_if(|(_, held)| *held >= expected);
        if self.waiting.load(SeqCst) == 0
            && let Some(arena) = own_first.iter().chain(later).find_map(if_enough)
        {
            return Some(arena);
        }
        let mut state = lock(&self.state);
        let _waiting = self.begin_waiting(&mut state);
        loop {
            // Samples that have begun go first, or small ones could keep a large one waiting.
            if state.growing.is_empty()
                && let Some(arena) = self.pick(&mut state, expected)
            {
                state.running += 1;
                return Some(arena);
            } else if is_cancelled() {
                return None;
            }
            state = self.wait(state);
        }
    }

    fn begin_waiting(&self, state: &mut State<T>) -> Waiting<'_> {
        self.waiting.fetch_add(1, SeqCst);
        self.empty_bays(state);
        Waiting(&self.waiting)
    }

    fn empty_bays(&self, state: &mut State<T>) {
        let returns = state.returns;
        self.bays
            .iter()
            .filter_map(|bay| lock(&bay.0).take())
            .for_each(|arena| state.take_back(arena));
        if state.returns != returns && state.sleepers > 0 {
            self.changed.notify_all();
        }
    }

    fn pick(&self, state: &mut State<T>, expected: u64) -> Option<(T, u64)> {
        if let Some(at) = state.idle.iter().rposition(|&(_, held)| held >= expected) {
            return Some(state.idle.remove(at));
        }
        let at = state.largest_idle()?;
        if self.grant(state, state.idle[at].1, expected) {
            return Some((state.idle.remove(at).0, expected));
        }
        (state.running == 0).then(|| state.idle.remove(at))
    }

    /// Raises what a running sample holds from `held` to `wanted`, waiting for others if need be.
    pub fn grow(
        &self,
        held: u64,
        wanted: u64,
        is_cancelled: impl Fn() -> bool,
    ) -> Result<(), Refusal> {
        let mut state = lock(&self.state);
        if self.grant(&mut state, held, wanted) {
            return Ok(());
        }
        let waiting = self.begin_waiting(&mut state);
        state.running -= 1;
        state.growing.push(held);
        self.changed.notify_all();
        let mut still_polls = 0;
        let granted = loop {
            if self.grant(&mut state, held, wanted) {
                break Ok(true);
            } else if self.shrink_one_for(&mut state, held, wanted) {
                continue;
            } else if state.running == 0 && state.growing.iter().all(|&other| other <= held) {
                break Ok(false);
            } else if is_cancelled() {
                break Err(Refusal::Cancelled);
            } else if still_polls > POLLS_BEFORE_GIVING_UP {
                break Ok(false);
            } else if still_polls > POLLS_BEFORE_JUMPING_THE_QUEUE
                && state.rules.room > 0
                && self.budget.take_if_free(wanted - held)
            {
                state.book(held, wanted);
                break Ok(true);
            }
            let returns = state.returns;
            state = self.wait(state);
            still_polls = if state.returns == returns { still_polls + 1 } else { 0 };
        };
        let own = state.growing.iter().position(|&other| other == held);
        state.growing.swap_remove(own.expect("the sample listed itself above"));
        state.running += 1;
        drop(waiting);
        self.unlock(state);
        if granted? {
            return Ok(());
        }
        // Alone now. The budget may call `reclaim`, so the lock must not be held.
        if !self.budget.take(wanted - held) {
            return Err(Refusal::OverLimit);
        }
        lock(&self.state).book(held, wanted);
        Ok(())
    }

    /// Changes what a running sample holds, if that needs no wait. Less is always granted.
    pub fn settle(&self, held: u64, now: u64) -> bool {
        let mut state = lock(&self.state);
        if now <= held {
            self.budget.give_back(held - now);
        } else if state.held + (now - held) > state.rules.room
            || !self.budget.take_if_free(now - held)
        {
            return false;
        }
        state.book(held, now);
        self.unlock(state);
        true
    }

    pub fn leave(&self, thread: usize, arena: T, held: u64) {
        let mut bay = lock(&self.bays[thread % self.bays.len()].0);
        // Under the bay's lock: one who begins to wait after this will find the arena.
        if bay.is_none() && self.waiting.load(SeqCst) == 0 {
            *bay = Some((arena, held));
            return;
        }
        drop(bay);
        let mut state = lock(&self.state);
        state.take_back((arena, held));
        self.unlock(state);
    }

    /// Frees the idle arenas that hold more than `bytes`.
    pub fn shrink_idle_over(&self, bytes: u64) {
        let mut state = lock(&self.state);
        self.empty_bays(&mut state);
        for at in 0..state.idle.len() {
            if state.idle[at].1 > bytes {
                self.shrink(&mut state, at);
            }
        }
        self.unlock(state);
    }

    fn grant(&self, state: &mut State<T>, held: u64, wanted: u64) -> bool {
        let is_granted = !state.has_too_many_large(held, wanted)
            && state.held.saturating_add(wanted - held) <= state.rules.room
            && self.budget.take_if_free(wanted - held);
        if is_granted {
            state.book(held, wanted);
        }
        is_granted
    }

    /// Frees the largest idle arena, if that could help.
    fn shrink_one_for(&self, state: &mut State<T>, held: u64, wanted: u64) -> bool {
        let least =
            if state.has_too_many_large(held, wanted) { state.rules.large_bytes } else { 0 };
        let Some(at) = state.largest_idle().filter(|&at| state.idle[at].1 > least) else {
            return false;
        };
        self.shrink(state, at);
        true
    }

    fn shrink(&self, state: &mut State<T>, at: usize) {
        state.idle[at].0.shrink();
        let held = std::mem::take(&mut state.idle[at].1);
        self.budget.give_back(held);
        state.book(held, 0);
    }

    fn wait<'a>(&'a self, mut state: Guard<'a, T>) -> Guard<'a, T> {
        state.sleepers += 1;
        let waited = self.changed.wait_timeout(state, POLL);
        let (mut state, waited) = waited.unwrap_or_else(PoisonError::into_inner);
        state.sleepers -= 1;
        if !waited.timed_out() {
            return state;
        }
        drop(state);
        run_a_rayon_job();
        lock(&self.state)
    }

    fn unlock(&self, state: Guard<'_, T>) {
        let has_sleepers = state.sleepers > 0;
        drop(state);
        if has_sleepers {
            self.changed.notify_all();
        }
    }
}

impl<T> State<T> {
    fn take_back(&mut self, arena: (T, u64)) {
        self.running -= 1;
        self.returns += 1;
        self.idle.push(arena);
    }

    fn largest_idle(&self) -> Option<usize> {
        (0..self.idle.len()).max_by_key(|&at| self.idle[at].1)
    }

    fn has_too_many_large(&self, held: u64, wanted: u64) -> bool {
        let becomes_large = held <= self.rules.large_bytes && wanted > self.rules.large_bytes;
        let is_modest = self.held.saturating_add(wanted - held) <= self.rules.modest_bytes;
        becomes_large && !is_modest && self.large >= self.rules.most_large
    }

    fn book(&mut self, before: u64, after: u64) {
        let is_large = |bytes| usize::from(bytes > self.rules.large_bytes);
        self.large = self.large + is_large(after) - is_large(before);
        self.held = self.held + after - before;
    }
}

impl<T: Shrink> Reclaim for Gate<T> {
    fn reclaim(&self, _: &dyn Fn() -> bool) {
        self.shrink_idle_over(0);
    }
}

impl<T> Drop for Gate<T> {
    fn drop(&mut self) {
        self.budget.give_back(lock(&self.state).held);
    }
}
