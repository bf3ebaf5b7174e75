//! Moves slots from a pass to the workers and back.
//!
//! One mutex guards all the state, and no foreign code runs under it. This file uses nothing of
//! the crate but `share` and `sync`, so that the model checker can run it as it is.

use std::collections::VecDeque;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use crossbeam_deque::{Steal, Stealer, Worker};

use super::share::{Part, Whole};
use super::sync::{Condvar, Mutex, MutexGuard};

/// How often an idle worker looks for rayon jobs while others are busy.
const NAP: Duration = Duration::from_millis(50);

/// Rows of which this many are not worth splitting cannot be waiting for anything.
const QUICK_GRAIN: usize = 8;

/// The three steps of a batch. None of them may unwind.
pub trait Work: Sized + Send + Sync {
    /// What a thread keeps between tasks.
    type Worker;

    fn plan(&mut self, worker: &mut Self::Worker) -> Planned;
    /// The most rows that are not worth splitting.
    fn grain(&self) -> usize;
    fn fill(part: &mut Part<Self>, worker: &mut Self::Worker);
    fn finish(&mut self, worker: &mut Self::Worker);
    /// Runs a job from outside the protocol, if there is one.
    fn help(worker: &mut Self::Worker) -> bool;
    /// Called after sleeping; `unused` if no pass was open for a whole nap.
    fn woke(worker: &mut Self::Worker, unused: bool);
}

pub struct Planned {
    pub rows: usize,
    /// Whether the pass has anything after this.
    pub more: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PassId(usize);

/// A slot's pass, and its number within that pass.
#[derive(Clone, Copy)]
struct Ticket(PassId, u64);

pub struct Task<W>(Ticket, Part<W>);

struct Pass<W> {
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

struct State<W> {
    passes: Vec<Pass<W>>,
    to_plan: VecDeque<PassId>,
    /// Planned batches that no worker has begun, oldest first.
    to_fill: VecDeque<Task<W>>,
    planners: usize,
    /// These count up whenever there may be something new to steal, or to help with.
    splits: u64,
    calls_for_help: u64,
    /// Judged by the last rows that were planned or split.
    rows_are_quick: bool,
    napping: usize,
    asleep: usize,
    shutdown: bool,
    exited: Vec<bool>,
}

pub struct Scheduler<W> {
    state: Mutex<State<W>>,
    work: Condvar,
    exits: Condvar,
    stealers: Box<[Stealer<Task<W>>]>,
    cpus: usize,
}

type Guard<'a, W> = MutexGuard<'a, State<W>>;

impl<W: Work> Scheduler<W> {
    /// Also returns each worker's deque, for [`Self::work`].
    pub fn new(threads: usize, cpus: usize) -> (Self, Vec<Worker<Task<W>>>) {
        let deques: Vec<_> = (0..threads).map(|_| Worker::new_lifo()).collect();
        let state = Mutex::new(State {
            passes: Vec::new(),
            to_plan: VecDeque::with_capacity(8),
            to_fill: VecDeque::new(),
            planners: 0,
            splits: 0,
            calls_for_help: 0,
            rows_are_quick: false,
            napping: 0,
            asleep: 0,
            shutdown: false,
            exited: vec![false; threads],
        });
        let stealers = deques.iter().map(Worker::stealer).collect();
        (Self { state, work: Condvar::new(), exits: Condvar::new(), stealers, cpus }, deques)
    }

    fn lock(&self) -> Guard<'_, W> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Opens a pass that will have at most `slots` slots in flight.
    pub fn open(&self, slots: usize) -> PassId {
        let mut state = self.lock();
        let free = state.passes.iter().position(|pass| pass.status == Status::Free);
        let index = free.unwrap_or_else(|| {
            state.passes.push(Pass::new());
            state.passes.len() - 1
        });
        let pass = &mut state.passes[index];
        (pass.status, pass.taken, pass.scheduled, pass.ended) = (Status::Open, 0, false, false);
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

    /// Closes a pass and puts its slots in `slots`. False if workers kept some past `grace`; those
    /// are dropped if they ever come back.
    pub fn close(&self, id: PassId, grace: Duration, slots: &mut Vec<Whole<W>>) -> bool {
        let mut state = self.lock();
        state.to_plan.retain(|&queued| queued != id);
        for _ in 0..state.to_fill.len() {
            match state.to_fill.pop_front() {
                Some(Task(Ticket(pass, _), part)) if pass == id => {
                    slots.extend(part.complete());
                    state.passes[id.0].with_workers -= 1;
                }
                other => state.to_fill.extend(other),
            }
        }
        let pass = &mut state.passes[id.0];
        (pass.ended, pass.wanted) = (true, Some(usize::MAX));
        state = Self::wait_for_pass(state, id, grace, |pass| pass.with_workers == 0);
        let pass = &mut state.passes[id.0];
        slots.extend(pass.empty.drain(..).chain(pass.planned.drain(..).flatten()));
        let clean = pass.with_workers == 0;
        pass.status = if clean { Status::Free } else { Status::Abandoned };
        // Sleepers take one more nap, after which they let oversized arenas go.
        self.wake(state, 0);
        clean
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
        state.calls_for_help += 1;
        self.wake_exactly(state, count);
    }

    /// Stops the workers, and tells which of them left their loops within `grace`.
    pub fn shut_down(&self, grace: Duration) -> Vec<bool> {
        let mut state = self.lock();
        state.shutdown = true;
        self.work.notify_all();
        let waited =
            self.exits.wait_timeout_while(state, grace, |state| state.exited.contains(&false));
        waited.unwrap_or_else(PoisonError::into_inner).0.exited.clone()
    }

    /// Wakes up to `count` workers. For quick rows, more than there are CPUs would only take the
    /// lock from each other. If one turns out to be slow, the rest look for work after their naps.
    fn wake(&self, state: Guard<'_, W>, count: usize) {
        let filling = self.stealers.len() - state.napping - state.asleep - state.planners;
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

    /// A worker's whole life.
    pub fn work(&self, index: usize, deque: &Worker<Task<W>>, worker: &mut W::Worker) {
        // The first steal on a thread allocates; let it happen now.
        let _ = self.stealers[index].steal();
        let (mut splits_seen, mut calls_seen) = (0, 0);
        let mut state = self.lock();
        while !state.shutdown {
            // Planning comes first, as it is serial, but it can wait long for storage. So the last
            // free worker first fills what is already planned. Nor does planning run far ahead,
            // which would hold more of a stream's blocks, and let them drop out of the cache.
            let may_plan = (state.planners + 1 < self.stealers.len()
                && state.to_fill.len() <= self.stealers.len())
                || (state.splits == splits_seen && state.to_fill.is_empty());
            if may_plan && let Some(id) = state.to_plan.pop_front() {
                self.plan(state, id, worker);
            } else if state.splits != splits_seen {
                let splits = state.splits;
                drop(state);
                match self.steal(index) {
                    Some(task) => self.fill(task, deque, worker),
                    None => splits_seen = splits,
                }
            } else if let Some(task) = state.to_fill.pop_front() {
                drop(state);
                self.fill(task, deque, worker);
            } else if state.calls_for_help != calls_seen {
                let calls = state.calls_for_help;
                drop(state);
                if !W::help(worker) {
                    calls_seen = calls;
                }
            } else {
                self.rest(state, worker);
            }
            state = self.lock();
        }
        state.exited[index] = true;
        self.exits.notify_all();
    }

    /// Naps while any worker is busy, because its `fill` may be waiting for every rayon thread to
    /// run a job. Sleeps without a timer once all are idle.
    fn rest(&self, mut state: Guard<'_, W>, worker: &mut W::Worker) {
        state.napping += 1;
        let (mut state, nap) =
            self.work.wait_timeout(state, NAP).unwrap_or_else(PoisonError::into_inner);
        state.napping -= 1;
        let unused = nap.timed_out() && state.passes.iter().all(|pass| pass.status != Status::Open);
        drop(state);
        W::woke(worker, unused);
        if !nap.timed_out() || W::help(worker) {
            return;
        }
        let mut state = self.lock();
        if !state.shutdown
            && state.to_plan.is_empty()
            && state.passes.iter().all(|pass| pass.with_workers == 0)
        {
            state.asleep += 1;
            state = self.work.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.asleep -= 1;
            drop(state);
            W::woke(worker, false);
        }
    }

    fn plan(&self, mut state: Guard<'_, W>, id: PassId, worker: &mut W::Worker) {
        state.planners += 1;
        let pass = &mut state.passes[id.0];
        let mut slot = pass.empty.pop_front().expect("a pass is scheduled only with an empty slot");
        let ticket = Ticket(id, pass.taken + pass.planned.len() as u64);
        pass.planned.push_back(None);
        pass.with_workers += 1;
        drop(state);

        let Planned { rows, more } = slot.plan(worker);
        let rows_are_quick = rows > 0 && slot.grain() >= QUICK_GRAIN;

        let mut state = self.lock();
        (state.planners, state.rows_are_quick) = (state.planners - 1, rows_are_quick);
        let pass = &mut state.passes[id.0];
        let closed = pass.ended;
        (pass.scheduled, pass.ended) = (false, closed || !more);
        let scheduled = usize::from(state.schedule(id));
        if rows > 0 && !closed {
            state.to_fill.push_back(Task(ticket, slot.share(rows)));
            // This worker is free again, and takes one of the waiting tasks itself.
            let waiting = state.to_plan.len() + state.to_fill.len();
            self.wake(state, (waiting - 1).min(1 + scheduled));
        } else {
            self.wake(state, scheduled);
            self.finish(ticket, slot, worker);
        }
    }

    fn steal(&self, thief: usize) -> Option<Task<W>> {
        let (before, after) = self.stealers.split_at(thief);
        after.iter().chain(before).filter(|stealer| !stealer.is_empty()).find_map(|stealer| {
            std::iter::repeat_with(|| stealer.steal())
                .find(|steal| !steal.is_retry())
                .and_then(Steal::success)
        })
    }

    /// Fills a task and everything split from it that nobody steals. Halving keeps the deque under
    /// 64 entries, past which it would allocate.
    fn fill(&self, task: Task<W>, deque: &Worker<Task<W>>, worker: &mut W::Worker) {
        let mut next = Some(task);
        while let Some(Task(ticket, mut part)) = next {
            let (grain, mut pushed) = (part.grain(), 0);
            while part.rows().len() > grain
                && let Some(back) = part.split_after(part.rows().len() / 2)
            {
                deque.push(Task(ticket, back));
                pushed += 1;
            }
            if pushed > 0 {
                let mut state = self.lock();
                (state.splits, state.rows_are_quick) = (state.splits + 1, grain >= QUICK_GRAIN);
                self.wake(state, pushed);
            }
            W::fill(&mut part, worker);
            if let Some(slot) = part.complete() {
                self.finish(ticket, slot, worker);
            }
            next = deque.pop();
        }
    }

    fn finish(&self, Ticket(id, number): Ticket, mut slot: Whole<W>, worker: &mut W::Worker) {
        slot.finish(worker);
        let mut state = self.lock();
        let pass = &mut state.passes[id.0];
        pass.with_workers -= 1;
        if pass.status == Status::Abandoned {
            if pass.with_workers == 0 {
                pass.status = Status::Free;
            }
            // Dropping a slot can run the user's code, so unlock first.
            return drop(state);
        }
        pass.planned[(number - pass.taken) as usize] = Some(slot);
        if pass.wanted.is_some_and(|wanted| pass.has_ready(wanted) || pass.is_idle()) {
            let consumer = Arc::clone(&pass.consumer);
            drop(state);
            consumer.notify_one();
        }
    }
}

impl<W> State<W> {
    /// Queues the pass for planning if it needs that, and tells whether it did.
    fn schedule(&mut self, id: PassId) -> bool {
        let pass = &mut self.passes[id.0];
        let needed = !pass.scheduled && !pass.ended && !pass.empty.is_empty();
        if needed {
            pass.scheduled = true;
            self.to_plan.push_back(id);
        }
        needed
    }
}

impl<W> Pass<W> {
    fn new() -> Self {
        Self {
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

    fn is_idle(&self) -> bool {
        self.with_workers == 0 && (self.ended || self.empty.is_empty())
    }

    /// Whether the first `count` slots are finished, or at least one is and no more are coming.
    fn has_ready(&self, count: usize) -> bool {
        let count = if self.is_idle() { 1 } else { count };
        self.planned.len() >= count && self.planned.iter().take(count).all(Option::is_some)
    }
}
