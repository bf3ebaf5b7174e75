//! One attempt at a pass: it hands empty slots in, and takes finished ones out in order.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::job::Job;
use super::pool::Workers;
use super::scheduler::{PassId, Work};
use super::worker::Worker;
use super::{Engine, Slot, Start, Whole};
use crate::error::catch;
use crate::system::lock;
use crate::{Error, ErrorKind, Result};

/// How long dropping a pass waits for the samples that are being filled.
const GRACE: Duration = Duration::from_millis(400);
/// The same for a pass that starts again, and needs the memory that those samples hold.
const GRACE_BEFORE_RETRY: Duration = Duration::from_secs(30);
/// How often a waiting trainer looks at the cancel flag and the timeout.
const POLL: Duration = Duration::from_millis(20);
/// Batches that take less than this change hands several at a time, as waking a thread costs more.
const QUICK_NANOSECONDS: u64 = 100_000;
/// What a pass may hold beyond its plan before it stops working ahead, as the plan is not exact.
const SLACK_BYTES: u64 = 1 << 20;

/// Asked while the trainer waits. On true, the wait ends with a cancellation.
pub(super) type GiveUp<'a> = &'a mut dyn FnMut() -> bool;

/// How much a pass does at once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    /// The memory plan's prefetch and allowances, halved this many times: once for each retry in the epoch.
    Halved(u32),
    /// One batch and one large sample at a time, with nothing read ahead or kept.
    Frugal,
}

/// What one pass leaves for the next, so that starting it allocates nothing.
pub(super) struct Reusable {
    job: Arc<Job>,
    slots: Vec<Whole<Slot>>,
}

pub(super) struct Prefetcher {
    engine: Arc<Engine>,
    job: Arc<Job>,
    /// Slots on their way to the scheduler or back.
    slots: Vec<Whole<Slot>>,
    /// None if the caller fills.
    workers: Option<(Arc<Workers>, PassId)>,
    /// The deepest prefetch that this pass may have, and the one that it has now.
    most_depth: usize,
    depth: usize,
    /// If slots can grow, the depth that suits their size so far.
    depth_for_size: usize,
    in_flight: usize,
    /// The slots that have been handed out.
    taken: u64,
    will_retry: bool,
}

impl Prefetcher {
    pub fn start(engine: &Arc<Engine>, start: Start, pace: Pace) -> Result<Self> {
        let prefetch = engine.blueprint.allowances.prefetch;
        let most_depth = if let Start::Chosen(_) = start { 0 } else { prefetch };
        let workers = engine.blueprint.pool.workers()?;
        // A frugal pass must not inherit anything that an earlier one grew.
        let spare = lock(&engine.spare).take();
        let Reusable { job, slots } = match spare.filter(|_| pace != Pace::Frugal) {
            Some(spare) => spare,
            None => Reusable {
                job: Arc::new(Job::new(engine)?),
                slots: Vec::with_capacity(prefetch + 1),
            },
        };
        job.begin(start);
        let workers = workers.map(|workers| {
            let reads = job.reads_streams().then(|| Arc::clone(&job));
            let id = workers.scheduler.open(most_depth + 1, reads);
            (workers, id)
        });
        let mut prefetcher = Self {
            engine: Arc::clone(engine),
            job,
            slots,
            workers,
            most_depth,
            depth: 0,
            depth_for_size: engine.blueprint.allowances.prefetch_by_size.map_or(usize::MAX, |_| 2),
            in_flight: 0,
            taken: 0,
            will_retry: false,
        };
        prefetcher.set_pace(pace);
        prefetcher.top_up(prefetcher.depth(), prefetcher.depth());
        Ok(prefetcher)
    }

    pub fn set_pace(&mut self, pace: Pace) {
        let allowances = &self.engine.blueprint.allowances;
        let share = |whole: u64| match pace {
            Pace::Halved(times) => whole >> times,
            Pace::Frugal => 0,
        };
        self.depth = share(self.most_depth as u64) as usize;
        self.job.reads_alone.store(pace == Pace::Frugal, Relaxed);
        self.job.arenas.set_room(share(allowances.scratch_room));
        self.job.most_allowance.store(share(allowances.most_for_pass), Relaxed);
        self.job.recycler.set_allowance(share(allowances.pass.saturating_add(SLACK_BYTES)));
        let fetches = self.job.recycler.for_fetches();
        fetches.set_widening_allowance(share(allowances.fetch), share(allowances.most_for_fetch));
    }

    /// Ends this attempt, and frees all that it holds.
    pub fn make_way_for_retry(mut self) {
        self.will_retry = true;
    }

    /// The next slot, and how long the caller waited for it. A wait that is given up changes nothing.
    pub fn next(&mut self, give_up: GiveUp<'_>) -> Result<(Whole<Slot>, Duration)> {
        let (mut slot, waited) =
            if self.workers.is_some() { self.receive(give_up)? } else { self.fill_here()? };
        self.taken += 1;
        if let Some(panic) = self.job.interrupt.take_stray_panic() {
            slot.error.get_or_insert(panic);
        }
        Ok((slot, waited))
    }

    fn receive(&mut self, give_up: GiveUp<'_>) -> Result<(Whole<Slot>, Duration)> {
        let (batch_size, depth) = (self.job.pipeline.input.batch_size(), self.depth());
        let is_quick = depth >= 8 && self.job.shared.rows_in(QUICK_NANOSECONDS) >= batch_size;
        let low_water = if is_quick { depth / 2 } else { depth };
        if self.in_flight <= low_water {
            // If the trainer has dropped its last batch, that buffer can start on the next at once.
            self.top_up(depth.max(1), depth + 1);
            if self.in_flight == 0 {
                self.slots.push(self.engine.slots.make()?);
                self.submit();
            }
        }
        let received = self.wait(if is_quick { depth / 2 } else { 1 }, give_up)?;
        self.in_flight -= 1;
        if let Some(default) = self.engine.blueprint.allowances.prefetch_by_size {
            // It rises slowly, since one small batch says little about the next.
            self.depth_for_size = default.depth(received.0.bytes()).min(self.depth_for_size + 1);
        }
        if self.in_flight < low_water {
            self.top_up(self.depth(), self.depth());
        }
        Ok(received)
    }

    fn depth(&self) -> usize {
        self.depth.min(self.depth_for_size)
    }

    /// Brings the slots in flight to `wanted`, as the memory limit allows, or to `most` if there
    /// are free ones.
    fn top_up(&mut self, wanted: usize, most: usize) {
        if self.workers.is_none() {
            return;
        }
        let store = &self.engine.slots;
        store.take_free(most.saturating_sub(self.in_flight), &mut self.slots);
        // A failure here is met again, and reported, once a slot is really needed.
        while self.in_flight + self.slots.len() < wanted
            && store.has_room()
            && let Ok(slot) = store.make()
        {
            self.slots.push(slot);
        }
        self.submit();
    }

    fn submit(&mut self) {
        if let Some((workers, id)) = &self.workers
            && !self.slots.is_empty()
        {
            self.slots.iter_mut().for_each(|slot| slot.job = Some(Arc::clone(&self.job)));
            self.in_flight += self.slots.len();
            workers.scheduler.submit(*id, &mut self.slots);
        }
    }

    fn wait(&self, wanted: usize, give_up: GiveUp<'_>) -> Result<(Whole<Slot>, Duration)> {
        let Some((workers, id)) = &self.workers else { unreachable!("see `next`") };
        let (scheduler, blueprint) = (&workers.scheduler, &self.engine.blueprint);
        if let Some(slot) = scheduler.take(*id, 1, Duration::ZERO) {
            return Ok((slot, Duration::ZERO));
        }
        let since = Instant::now();
        let mut slot =
            (wanted > 1).then(|| scheduler.take(*id, wanted, Duration::from_millis(1))).flatten();
        loop {
            if let Some(slot) = slot {
                return Ok((slot, since.elapsed()));
            } else if blueprint.cancel.is_cancelled() {
                return Err(Error::cancelled());
            } else if let Some(timeout) = blueprint.timeout.filter(|&most| since.elapsed() > most) {
                let delay = self.job.describe_delay(self.taken + 1);
                let message = format_args!("no batch within {timeout:?}: {delay}");
                return Err(Error::new(ErrorKind::Timeout, message));
            }
            // The pass was made elsewhere, and is now advanced from a `fill` on its own pool.
            let has_worked =
                workers.is_current_thread() && scheduler.work_for(*id, &mut self.caller());
            slot = scheduler.take(*id, 1, if has_worked { Duration::ZERO } else { POLL });
            if slot.is_none() && give_up() {
                return Err(Error::cancelled());
            }
        }
    }

    /// Makes the calling thread a worker. Nobody else is then watching the cancel handle.
    fn caller(&self) -> Worker {
        self.job.interrupt.obey_handle();
        Worker::new(self.engine.blueprint.pool.threads(), None)
    }

    fn fill_here(&mut self) -> Result<(Whole<Slot>, Duration)> {
        let worker = &mut self.caller();
        let since = worker.free_since;
        self.engine.slots.take_free(1, &mut self.slots);
        let mut slot = self.slots.pop().map_or_else(|| self.engine.slots.make(), Ok)?;
        slot.job = Some(Arc::clone(&self.job));
        let rows = slot.plan(worker).rows;
        if rows > 0 {
            slot.prepare();
            let mut rest = Some(slot.share(rows));
            slot = loop {
                let mut part = rest.take().expect("the last part returns the slot");
                // In pieces, so that a cancellation is seen and slow samples are timed singly.
                rest = part.split_after(part.grain().max(1));
                Slot::fill(&mut part, worker);
                if let Some(slot) = part.complete() {
                    break slot;
                }
            };
        }
        slot.finish(worker);
        Ok((slot, since.elapsed()))
    }
}

impl Drop for Prefetcher {
    fn drop(&mut self) {
        self.job.interrupt.stop();
        let mut is_clean = true;
        if let Some((workers, id)) = &self.workers {
            let patience = self.engine.blueprint.timeout.unwrap_or(GRACE_BEFORE_RETRY);
            let grace = if self.will_retry { patience.min(GRACE_BEFORE_RETRY) } else { GRACE };
            is_clean = workers.scheduler.close(*id, grace, &mut self.slots);
            workers.has_lost_a_thread.fetch_or(!is_clean, Relaxed);
        }
        self.slots.drain(..).for_each(|slot| self.engine.slots.give_back(slot));
        // Closing partitions runs the user's code, and this thread may be unwinding already.
        let end = || {
            self.job.end();
            Ok(())
        };
        if is_clean && catch(end).is_ok() && !self.will_retry {
            let spare =
                Reusable { job: Arc::clone(&self.job), slots: std::mem::take(&mut self.slots) };
            let displaced = lock(&self.engine.spare).replace(spare);
            drop(displaced);
        }
    }
}
