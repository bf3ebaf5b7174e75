//! What a worker does, and in which order of urgency.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use crossbeam_deque::{Steal, Worker};

use super::{Guard, News, PassId, Scheduler, Status, Task, Ticket, Unfilled, Whole, Work};

/// How often an idle worker looks for rayon jobs while others are busy.
const NAP: Duration = Duration::from_millis(50);

/// If this many rows are not worth splitting, they are too cheap to be waiting on I/O, so more
/// threads than CPUs would not help.
const QUICK_GRAIN: usize = 8;

impl<W: Work> Scheduler<W> {
    /// A worker's whole life.
    pub fn work(&self, index: usize, deque: &Worker<Task<W>>, worker: &mut W::Worker) {
        // The first steal on a thread allocates; let it happen now.
        let _ = self.stealers[index].steal();
        let (mut seen, mut seen_splits) = (News::default(), 0);
        let mut state = self.lock();
        while !state.shutdown {
            // Planning and reading come first, as they are serial, but they can wait long for
            // storage. So the last free worker first fills what is already planned.
            let (news, may_steal) = (state.news, self.splits.load(SeqCst) != seen_splits);
            let is_last_free = state.may_be_waiting + 1 >= state.duty.workers;
            let has_nothing_to_fill = !may_steal && state.to_fill.is_empty();
            // Planning far ahead would hold more blocks, and let them drop out of the cache.
            let may_look_ahead =
                has_nothing_to_fill || (!is_last_free && state.to_fill.len() <= state.duty.workers);
            if index >= state.duty.workers {
                self.stand_by(index, state, worker);
            } else if may_look_ahead && let Some(id) = state.to_plan.pop_front() {
                self.plan(state, id, worker);
            } else if may_look_ahead && news.reads != seen.reads && !may_steal {
                if !self.read(state, worker) {
                    seen.reads = news.reads;
                }
            } else if may_steal {
                drop(state);
                seen_splits = self.fill_stolen(index, deque, worker).unwrap_or(seen_splits);
            } else if let Some(batch) = state.to_fill.pop_front() {
                drop(state);
                self.fill(batch.into_task(), deque, worker);
            } else if news.calls_for_help != seen.calls_for_help {
                drop(state);
                if !W::help(worker) {
                    seen.calls_for_help = news.calls_for_help;
                }
            } else {
                // A worker that splits counts that first, and then looks for resting ones. So one of the two sees the other.
                self.resting.fetch_add(1, SeqCst);
                if self.splits.load(SeqCst) == seen_splits {
                    self.rest(state, worker);
                } else {
                    drop(state);
                }
                self.resting.fetch_sub(1, SeqCst);
            }
            state = self.lock();
        }
        state.exited[index] = true;
        self.exits.notify_all();
    }

    /// Naps while any worker is busy, because its `fill` may be waiting for every rayon thread to
    /// run a job. Sleeps without a timer once all are idle.
    fn rest(&self, mut state: Guard<'_, W>, worker: &mut W::Worker) {
        let reads_before = state.news.reads;
        state.napping += 1;
        let (mut state, nap) =
            self.work.wait_timeout(state, NAP).unwrap_or_else(PoisonError::into_inner);
        state.napping -= 1;
        drop(state);
        W::woke(worker);
        if nap.timed_out() && !W::help(worker) {
            self.sleep_if_all_are_idle(reads_before, worker);
        }
    }

    pub(super) fn sleep_if_all_are_idle(&self, reads_before: u64, worker: &mut W::Worker) {
        let mut state = self.lock();
        if !state.shutdown && !state.is_in_use() && state.news.reads == reads_before {
            state.asleep += 1;
            state = self.work.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.asleep -= 1;
            drop(state);
            W::woke(worker);
        }
    }

    pub(super) fn plan(&self, mut state: Guard<'_, W>, id: PassId, worker: &mut W::Worker) {
        self.awaiting_plans.store(state.to_plan.len(), SeqCst);
        state.may_be_waiting += 1;
        let pass = &mut state.passes[id.0];
        let mut slot = pass.empty.pop_front().expect("a pass is scheduled only with an empty slot");
        let ticket = Ticket { pass: id, number: pass.taken + pass.planned.len() as u64 };
        pass.planned.push_back(None);
        pass.with_workers += 1;
        drop(state);

        let outcome = slot.plan(worker);
        let rows_are_quick = outcome.rows > 0 && slot.grain() >= QUICK_GRAIN;

        let mut state = self.lock();
        state.may_be_waiting -= 1;
        state.rows_are_quick = rows_are_quick;
        let pass = &mut state.passes[id.0];
        let was_closed = pass.ended;
        pass.scheduled = false;
        pass.ended |= !outcome.has_more;
        let scheduled = usize::from(state.schedule(id));
        if outcome.rows > 0 && !was_closed {
            state.to_fill.push_back(Unfilled { ticket, slot, rows: outcome.rows });
            // This worker is free again, and takes one of the waiting tasks itself.
            let waiting = state.to_plan.len() + state.to_fill.len();
            self.wake(state, (waiting - 1).min(1 + scheduled));
        } else {
            self.wake(state, scheduled);
            self.finish(ticket, slot, worker);
        }
    }

    /// Reads one block ahead for each pass that wants one, and tells whether any did.
    fn read<'a>(&'a self, mut state: Guard<'a, W>, worker: &mut W::Worker) -> bool {
        let mut has_read = false;
        for index in 0..state.passes.len() {
            let Some(reads) = state.passes[index].reads.clone() else { continue };
            state.passes[index].reading += 1;
            state.may_be_waiting += 1;
            // Others may have counted on this worker for what is waiting.
            let waiting = state.to_plan.len() + state.to_fill.len();
            self.wake(state, waiting.min(1));
            has_read |= W::read(&reads, worker);
            drop_quietly(reads);
            state = self.lock();
            state.may_be_waiting -= 1;
            let pass = &mut state.passes[index];
            pass.reading -= 1;
            if pass.status == Status::Abandoned && pass.has_no_workers() {
                pass.status = Status::Free;
            } else if pass.ended && pass.wanted.is_some() {
                pass.consumer.notify_one();
            }
        }
        has_read
    }

    /// Steals and fills until a pass wants planning, or until nothing is left. It then returns the splits so far.
    fn fill_stolen(
        &self,
        thief: usize,
        deque: &Worker<Task<W>>,
        worker: &mut W::Worker,
    ) -> Option<usize> {
        loop {
            let splits = self.splits.load(SeqCst);
            let Some(task) = self.steal(thief) else { return Some(splits) };
            self.fill(task, deque, worker);
            if self.awaiting_plans.load(SeqCst) > 0 {
                return None;
            }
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
        while let Some(Task { ticket, mut part }) = next {
            let (grain, mut pushed) = (part.grain(), 0);
            while part.rows().len() > grain
                && let Some(back) = part.split_after(part.rows().len() / 2)
            {
                deque.push(Task { ticket, part: back });
                pushed += 1;
            }
            if pushed > 0 {
                self.splits.fetch_add(1, SeqCst);
                if self.resting.load(SeqCst) > 0 {
                    let mut state = self.lock();
                    state.rows_are_quick = grain >= QUICK_GRAIN;
                    self.wake(state, pushed);
                }
            }
            W::fill(&mut part, worker);
            if let Some(slot) = part.complete() {
                self.finish(ticket, slot, worker);
            }
            next = deque.pop();
        }
    }

    pub(super) fn finish(&self, ticket: Ticket, mut slot: Whole<W>, worker: &mut W::Worker) {
        slot.finish(worker);
        let mut state = self.lock();
        let pass = &mut state.passes[ticket.pass.0];
        pass.with_workers -= 1;
        if pass.status == Status::Abandoned {
            if pass.has_no_workers() {
                pass.status = Status::Free;
            }
            drop(state);
            return drop_quietly(slot);
        }
        pass.planned[(ticket.number - pass.taken) as usize] = Some(slot);
        let is_awaited = pass.wanted.is_some_and(|wanted| pass.has_ready(wanted) || pass.is_idle());
        let consumer = is_awaited.then(|| Arc::clone(&pass.consumer));
        // The batch has let go of its blocks, which planning may have been waiting for.
        if state.schedule(ticket.pass) {
            self.wake(state, 1);
        } else {
            drop(state);
        }
        if let Some(consumer) = consumer {
            consumer.notify_one();
        }
    }
}

impl<W: Work> Unfilled<W> {
    pub(super) fn into_task(mut self) -> Task<W> {
        self.slot.prepare();
        Task { ticket: self.ticket, part: self.slot.share(self.rows) }
    }
}

/// Drops what an abandoned pass has left, which can run the user's code. Unwinding would abort the
/// process, and nobody is left to tell.
fn drop_quietly<T>(value: T) {
    let _already_printed = catch_unwind(AssertUnwindSafe(|| drop(value)));
}
