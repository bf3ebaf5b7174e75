//! Moves slots from a pass to the workers and back.
//!
//! One mutex guards the state of passes and batches, and no foreign code runs under it. Workers split
//! and steal rows without it, unless one must be woken. This module uses nothing of
//! the crate but `share` and `sync`, so that the model checker can run it as it is.

mod reserve;
mod work_loop;

use std::collections::VecDeque;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use crossbeam_deque::{Stealer, Worker};

use self::reserve::{Duty, IsRunnable};
use super::share::{Part, Whole};
use crate::sync::{AtomicUsize, Condvar, Mutex, MutexGuard, lock};

/// The steps of a batch. None of them may unwind.
pub trait Work: Sized + Send + Sync {
    /// What a thread keeps between tasks.
    type Worker;
    /// What a pass over streams reads with, apart from any one batch.
    type Reads: Clone + Send;

    /// Only one worker plans a pass at a time.
    fn plan(&mut self, worker: &mut Self::Worker) -> PlanOutcome;
    /// The rest of planning, which may run for several batches at once.
    fn prepare(&mut self);
    /// The most rows that are not worth splitting.
    fn grain(&self) -> usize;
    fn fill(part: &mut Part<Self>, worker: &mut Self::Worker);
    fn finish(&mut self, worker: &mut Self::Worker);
    /// Whether planning should wait for the batches in flight to free their blocks. This alone is
    /// called under the lock, and must be quick.
    fn is_short_of_memory(reads: &Self::Reads) -> bool;
    /// Reads one block ahead, and tells whether it did.
    fn read(reads: &Self::Reads, worker: &mut Self::Worker) -> bool;
    /// Runs a job from outside the protocol, if there is one.
    fn help(worker: &mut Self::Worker) -> bool;
    /// Called after sleeping.
    fn woke(worker: &mut Self::Worker);
}

#[derive(Default)]
pub struct PlanOutcome {
    pub rows: usize,
    /// Whether the pass has anything after this batch.
    pub has_more: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PassId(usize);

/// A slot's pass, and its number within that pass.
#[derive(Clone, Copy)]
struct Ticket {
    pass: PassId,
    number: u64,
}

/// Some rows to fill.
pub struct Task<W> {
    ticket: Ticket,
    part: Part<W>,
}

/// A planned batch that no worker has begun.
struct Unfilled<W> {
    ticket: Ticket,
    slot: Whole<W>,
    rows: usize,
}

struct Pass<W: Work> {
    reads: Option<W::Reads>,
    /// The workers that are reading ahead for it.
    reading: usize,
    /// Slots that wait to be planned.
    empty: VecDeque<Whole<W>>,
    /// Planned slots in order; `None` while workers have one.
    planned: VecDeque<Option<Whole<W>>>,
    /// The number of the first of `planned`.
    taken: u64,
    with_workers: usize,
    /// In `to_plan`, or being planned. Only one worker plans a pass at a time.
    scheduled: bool,
    ended: bool,
    status: Status,
    /// How many finished slots the sleeping consumer wants before it is woken.
    wanted: Option<usize>,
    consumer: Arc<Condvar>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Free,
    Open,
    /// Closed while a worker still had one of its slots.
    Abandoned,
}

struct State<W: Work> {
    passes: Vec<Pass<W>>,
    to_plan: VecDeque<PassId>,
    /// Oldest first.
    to_fill: VecDeque<Unfilled<W>>,
    /// Workers that are planning or reading, and so may be waiting for storage.
    may_be_waiting: usize,
    news: News,
    /// Judged by the last rows that were planned or split.
    rows_are_quick: bool,
    napping: usize,
    asleep: usize,
    duty: Duty,
    standing_by: usize,
    shutdown: bool,
    exited: Vec<bool>,
}

/// These count up whenever there may be something new to read or to help with. A worker
/// that looks and finds nothing notes the count, and does not look again until it has changed.
#[derive(Clone, Copy, Default)]
struct News {
    reads: u64,
    calls_for_help: u64,
}

pub struct Scheduler<W: Work> {
    state: Mutex<State<W>>,
    work: Condvar,
    reserve: Condvar,
    exits: Condvar,
    is_runnable: IsRunnable,
    stealers: Box<[Stealer<Task<W>>]>,
    /// Like [`News`], for something to steal.
    splits: AtomicUsize,
    /// The workers that nap or sleep, or are about to.
    resting: AtomicUsize,
    /// The length of `to_plan`, for workers that do not hold the lock.
    awaiting_plans: AtomicUsize,
    cpus: usize,
}

type Guard<'a, W> = MutexGuard<'a, State<W>>;

impl<W: Work> Scheduler<W> {
    /// Also returns each worker's deque, for [`Self::work`]. Without `is_runnable`, no worker is kept in reserve.
    pub fn new(
        threads: usize,
        cpus: usize,
        is_runnable: Option<IsRunnable>,
    ) -> (Self, Vec<Worker<Task<W>>>) {
        let deques: Vec<_> = (0..threads).map(|_| Worker::new_lifo()).collect();
        let state = Mutex::new(State {
            passes: Vec::new(),
            to_plan: VecDeque::with_capacity(8),
            to_fill: VecDeque::new(),
            may_be_waiting: 0,
            news: News::default(),
            rows_are_quick: false,
            napping: 0,
            asleep: 0,
            duty: Duty::new(if is_runnable.is_some() { cpus } else { threads }, threads),
            standing_by: 0,
            shutdown: false,
            exited: vec![false; threads],
        });
        let stealers = deques.iter().map(Worker::stealer).collect();
        let scheduler = Self {
            state,
            work: Condvar::new(),
            reserve: Condvar::new(),
            exits: Condvar::new(),
            is_runnable: is_runnable.unwrap_or_else(|| Box::new(|_| false)),
            stealers,
            splits: AtomicUsize::new(0),
            resting: AtomicUsize::new(0),
            awaiting_plans: AtomicUsize::new(0),
            cpus,
        };
        (scheduler, deques)
    }

    fn lock(&self) -> Guard<'_, W> {
        lock(&self.state)
    }

    pub fn threads(&self) -> usize {
        self.stealers.len()
    }

    /// Opens a pass that will have at most `slots` slots in flight.
    pub fn open(&self, slots: usize, reads: Option<W::Reads>) -> PassId {
        let mut state = self.lock();
        let free = state.passes.iter().position(|pass| pass.status == Status::Free);
        let index = free.unwrap_or_else(|| {
            state.passes.push(Pass::new());
            state.passes.len() - 1
        });
        let pass = &mut state.passes[index];
        pass.status = Status::Open;
        pass.reads = reads;
        pass.taken = 0;
        pass.scheduled = false;
        pass.ended = false;
        pass.empty.reserve(slots);
        pass.planned.reserve(slots);
        let all = state.passes.iter().map(|pass| pass.planned.capacity()).sum::<usize>();
        let queued = state.to_fill.len();
        state.to_fill.reserve(all - queued);
        PassId(index)
    }

    pub fn submit(&self, id: PassId, slots: &mut Vec<Whole<W>>) {
        let mut state = self.lock();
        state.passes[id.0].empty.extend(slots.drain(..));
        let scheduled = state.schedule(id);
        self.wake(state, usize::from(scheduled));
    }

    /// The pass's next slot, if it is finished within `patience`. The caller is woken early only
    /// once `wanted` slots are finished or all work is done, which saves switches on tiny batches.
    pub fn take(&self, id: PassId, wanted: usize, patience: Duration) -> Option<Whole<W>> {
        let mut state = self.lock();
        if !patience.is_zero() && !state.passes[id.0].has_ready(1) {
            state.passes[id.0].wanted = Some(wanted);
            state = Self::wait_for_pass(state, id, patience, |pass| pass.has_ready(wanted));
        }
        let pass = &mut state.passes[id.0];
        let slot = pass.planned.front_mut()?.take()?;
        pass.planned.pop_front();
        pass.taken += 1;
        Some(slot)
    }

    /// Plans or fills one waiting batch of the pass on the calling thread, and tells whether there
    /// was one. A worker that needs a batch from its own pool must not wait for another to start it.
    pub fn work_for(&self, id: PassId, worker: &mut W::Worker) -> bool {
        let mut state = self.lock();
        let unfilled = state.to_fill.iter().position(|batch| batch.ticket.pass == id);
        if let Some(batch) = unfilled.and_then(|at| state.to_fill.remove(at)) {
            drop(state);
            let Task { ticket, mut part } = batch.into_task();
            W::fill(&mut part, worker);
            self.finish(ticket, part.complete().expect("the part has every row"), worker);
        } else if let Some(at) = state.to_plan.iter().position(|&queued| queued == id) {
            state.to_plan.remove(at);
            self.plan(state, id, worker);
        } else {
            return false;
        }
        true
    }

    /// Closes a pass and puts its slots in `slots`. False if workers were still busy with it after
    /// `grace`; the slots that they have are dropped if they ever come back.
    pub fn close(&self, id: PassId, grace: Duration, slots: &mut Vec<Whole<W>>) -> bool {
        let mut state = self.lock();
        state.to_plan.retain(|&queued| queued != id);
        self.awaiting_plans.store(state.to_plan.len(), SeqCst);
        for _ in 0..state.to_fill.len() {
            match state.to_fill.pop_front() {
                Some(batch) if batch.ticket.pass == id => {
                    slots.push(batch.slot);
                    state.passes[id.0].with_workers -= 1;
                }
                other => state.to_fill.extend(other),
            }
        }
        let pass = &mut state.passes[id.0];
        let reads = pass.reads.take();
        pass.ended = true;
        pass.wanted = Some(usize::MAX);
        state = Self::wait_for_pass(state, id, grace, Pass::has_no_workers);
        let pass = &mut state.passes[id.0];
        slots.extend(pass.empty.drain(..).chain(pass.planned.drain(..).flatten()));
        let is_clean = pass.has_no_workers();
        pass.status = if is_clean { Status::Free } else { Status::Abandoned };
        drop(state);
        drop(reads);
        is_clean
    }

    fn wait_for_pass(
        state: Guard<'_, W>,
        id: PassId,
        patience: Duration,
        done: impl Fn(&Pass<W>) -> bool,
    ) -> Guard<'_, W> {
        let signal = Arc::clone(&state.passes[id.0].consumer);
        let waited = signal.wait_timeout_while(state, patience, |state| !done(&state.passes[id.0]));
        let mut state = waited.unwrap_or_else(PoisonError::into_inner).0;
        state.passes[id.0].wanted = None;
        state
    }

    /// Has `count` idle workers call [`Work::help`] now, and the others after their naps.
    pub fn call_for_help(&self, count: usize) {
        let mut state = self.lock();
        state.news.calls_for_help += 1;
        self.wake_exactly(state, count);
    }

    /// The same for [`Work::read`].
    pub fn call_for_reads(&self, count: usize) {
        let mut state = self.lock();
        state.news.reads += 1;
        self.wake_exactly(state, count);
    }

    /// Stops the workers, and tells which of them left their loops within `grace`.
    pub fn shut_down(&self, grace: Duration) -> Vec<bool> {
        let mut state = self.lock();
        state.shutdown = true;
        self.reserve.notify_all();
        self.work.notify_all();
        let waited =
            self.exits.wait_timeout_while(state, grace, |state| state.exited.contains(&false));
        waited.unwrap_or_else(PoisonError::into_inner).0.exited.clone()
    }

    /// Wakes up to `count` workers. For quick rows, more than there are CPUs would only take the
    /// lock from each other. If one turns out to be slow, the rest look for work after their naps.
    fn wake(&self, state: Guard<'_, W>, count: usize) {
        self.awaiting_plans.store(state.to_plan.len(), SeqCst);
        let idle = state.napping + state.asleep + state.standing_by;
        let filling = self.threads().saturating_sub(idle + state.may_be_waiting);
        let useful = if state.rows_are_quick { self.cpus.saturating_sub(filling) } else { count };
        self.wake_exactly(state, count.min(useful));
    }

    /// Wakes `count` napping workers, and all that sleep: see [`Self::rest`].
    fn wake_exactly(&self, state: Guard<'_, W>, count: usize) {
        let (napping, asleep) = (state.napping, state.asleep);
        drop(state);
        if asleep > 0 || (napping > 1 && count >= napping) {
            self.work.notify_all();
        } else {
            (0..count.min(napping)).for_each(|_| self.work.notify_one());
        }
    }
}

impl<W: Work> State<W> {
    /// Whether any pass has work for the workers, or they have some of its.
    fn is_in_use(&self) -> bool {
        !self.to_plan.is_empty() || !self.passes.iter().all(Pass::has_no_workers)
    }

    /// Queues the pass for planning if it needs that, and tells whether it did.
    fn schedule(&mut self, id: PassId) -> bool {
        let pass = &mut self.passes[id.0];
        // With no batch in flight, there is nothing to wait for: the next one is needed.
        let waits_for_memory =
            || pass.with_workers > 0 && pass.reads.as_ref().is_some_and(W::is_short_of_memory);
        let needed =
            !pass.scheduled && !pass.ended && !pass.empty.is_empty() && !waits_for_memory();
        if needed {
            pass.scheduled = true;
            self.to_plan.push_back(id);
        }
        needed
    }
}

impl<W: Work> Pass<W> {
    fn new() -> Self {
        Self {
            reads: None,
            reading: 0,
            empty: VecDeque::new(),
            planned: VecDeque::new(),
            taken: 0,
            with_workers: 0,
            scheduled: false,
            ended: false,
            status: Status::Free,
            wanted: None,
            consumer: Arc::new(Condvar::new()),
        }
    }

    fn has_no_workers(&self) -> bool {
        self.with_workers == 0 && self.reading == 0
    }

    fn is_idle(&self) -> bool {
        self.with_workers == 0 && (self.ended || self.empty.is_empty())
    }

    /// Whether the first `count` slots are finished, or at least one is and no more are coming.
    fn has_ready(&self, count: usize) -> bool {
        let count = if self.is_idle() { 1 } else { count };
        self.planned.len() >= count && self.planned.iter().take(count).all(Option::is_some)
    }
}
