//! The trainer's side of a pass: it hands empty slots in, and takes finished ones out in order.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::job::Job;
use super::pool::Crew;
use super::scheduler::{PassId, Work};
use super::worker::Worker;
use super::{Budget, OnError, Pipeline, Pool, Slot, Start, Stats, Stock, Whole};
use crate::util::lock;
use crate::{Error, ErrorKind, Result};

/// How long dropping a pass waits for the samples that are being filled.
const GRACE: Duration = Duration::from_millis(400);
/// How often a waiting trainer looks at the cancel flag and the timeout.
const POLL: Duration = Duration::from_millis(20);
/// Batches that take less than this change hands several at a time, as waking a thread costs more.
const QUICK_NANOSECONDS: u64 = 100_000;

/// All that a loader's passes share.
pub(crate) struct Engine {
    pub pipeline: Arc<Pipeline>,
    pub stock: Arc<Stock>,
    pub pool: Pool,
    pub prefetch: usize,
    pub timeout: Option<Duration>,
    pub budget: Budget,
    pub cancelled: Arc<AtomicBool>,
    /// What the last pass left for the next: its planner, epoch arena and blocks.
    pub spare: Mutex<Option<Kit>>,
}

pub(crate) struct Kit {
    job: Arc<Job>,
    slots: Vec<Whole<Slot>>,
    /// Present once a pass has filled on its caller's thread.
    worker: Option<Worker>,
}

impl Engine {
    pub fn stats(&self) -> Stats {
        let mut stats = self.pipeline.counters.snapshot(|id| self.pipeline.planning.name(id));
        (stats.threads, stats.buffer_bytes) = (self.pool.threads(), self.stock.bytes());
        stats
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.stock.close();
    }
}

pub(crate) struct Run {
    pub engine: Arc<Engine>,
    /// Always there until the run is dropped.
    kit: Option<Kit>,
    /// None if the caller fills.
    crew: Option<(Arc<Crew>, PassId)>,
    depth: usize,
    in_flight: usize,
    taken: u64,
    budget_level: f64,
}

impl Run {
    pub fn start(engine: &Arc<Engine>, start: Start) -> Result<Self> {
        let depth = if let Start::Chosen(_) = start { 0 } else { engine.prefetch };
        let crew = engine.pool.crew()?.map(|crew| {
            let id = crew.scheduler.open(depth + 1);
            (crew, id)
        });
        let kit = lock(&engine.spare).take().unwrap_or_else(|| Kit {
            job: Arc::new(Job::new(&engine.pipeline)),
            slots: Vec::with_capacity(engine.prefetch + 1),
            worker: None,
        });
        kit.job.begin(start);
        engine.stock.begin_pass();
        engine.pipeline.counters.begin_pass();
        let (engine, kit) = (Arc::clone(engine), Some(kit));
        let mut run = Self { engine, kit, crew, depth, in_flight: 0, taken: 0, budget_level: 0.0 };
        run.top_up(depth, depth)?;
        Ok(run)
    }

    /// The next slot. It holds a batch, or ends an epoch, or both. Nothing may be asked for after
    /// an error or after the last epoch's end.
    pub fn next(&mut self) -> Result<Whole<Slot>> {
        if self.engine.cancelled.load(Relaxed) {
            return Err(Error::cancelled());
        }
        let (mut slot, waited) =
            if self.crew.is_some() { self.receive()? } else { self.fill_here()? };
        self.taken += 1;
        let Engine { pipeline, budget, stock, .. } = &*self.engine;
        let rows = (slot.plan.is_batch && slot.error.is_none()).then(|| slot.output().rows());
        let replaced = pipeline.on_error == OnError::Replace;
        let planned_rows = rows.unwrap_or(0) + if replaced { 0 } else { slot.failures.len() };
        let spent = budget.spend(&mut self.budget_level, planned_rows, &slot.failures);
        pipeline.counters.deliver(rows.filter(|_| spent.is_ok()), waited, &slot.failures, replaced);
        if let Some(error) = slot.error.take().or(spent.err()) {
            stock.give_back(slot);
            return Err(error);
        }
        if slot.plan.ends_epoch {
            self.budget_level = 0.0;
        }
        Ok(slot)
    }

    fn kit(&mut self) -> &mut Kit {
        self.kit.as_mut().expect("only `drop` takes the kit")
    }

    fn receive(&mut self) -> Result<(Whole<Slot>, Duration)> {
        let pipeline = &self.engine.pipeline;
        let is_quick = self.depth >= 8
            && pipeline.rows_in(QUICK_NANOSECONDS) >= pipeline.planning.batch_size();
        let low_water = if is_quick { self.depth / 2 } else { self.depth };
        if self.in_flight <= low_water {
            // If the trainer has dropped its last batch, that buffer can start on the next at once.
            self.top_up(self.depth.max(1), self.depth + 1)?;
            if self.in_flight == 0 {
                let slot = self.engine.stock.make()?;
                self.kit().slots.push(slot);
                self.submit();
            }
        }
        let received = self.wait(if is_quick { self.depth / 2 } else { 1 })?;
        self.in_flight -= 1;
        if self.in_flight < low_water {
            // The batch in hand must not be lost; the next call meets any failure again.
            let _deferred = self.top_up(self.depth, self.depth);
        }
        Ok(received)
    }

    /// Brings the slots in flight to `wanted`, as the memory limit allows, or to `most` if there
    /// are free ones.
    fn top_up(&mut self, wanted: usize, most: usize) -> Result<()> {
        let (Some(kit), Some(_), stock) = (&mut self.kit, &self.crew, &self.engine.stock) else {
            return Ok(());
        };
        stock.take_free(most.saturating_sub(self.in_flight), &mut kit.slots);
        let mut made = Ok(());
        while made.is_ok() && self.in_flight + kit.slots.len() < wanted && stock.has_room() {
            made = stock.make().map(|slot| kit.slots.push(slot));
        }
        self.submit();
        if self.in_flight > 0 { Ok(()) } else { made }
    }

    fn submit(&mut self) {
        if let (Some(kit), Some((crew, id))) = (&mut self.kit, &self.crew)
            && !kit.slots.is_empty()
        {
            kit.slots.iter_mut().for_each(|slot| slot.job = Some(Arc::clone(&kit.job)));
            self.in_flight += kit.slots.len();
            crew.scheduler.submit(*id, &mut kit.slots);
        }
    }

    fn wait(&self, wanted: usize) -> Result<(Whole<Slot>, Duration)> {
        let (Some(kit), Some((crew, id))) = (&self.kit, &self.crew) else {
            unreachable!("see `next`")
        };
        if let Some(slot) = crew.scheduler.take(*id, 1, Duration::ZERO) {
            return Ok((slot, Duration::ZERO));
        }
        let since = Instant::now();
        let mut slot = (wanted > 1)
            .then(|| crew.scheduler.take(*id, wanted, Duration::from_millis(1)))
            .flatten();
        loop {
            if let Some(slot) = slot {
                return Ok((slot, since.elapsed()));
            } else if self.engine.cancelled.load(Relaxed) {
                return Err(Error::cancelled());
            } else if let Some(timeout) =
                self.engine.timeout.filter(|&limit| since.elapsed() > limit)
            {
                let delay = kit.job.describe_delay(self.taken + 1);
                return Err(Error::new(
                    ErrorKind::Timeout,
                    format_args!("no batch within {timeout:?}: {delay}"),
                ));
            }
            slot = crew.scheduler.take(*id, 1, POLL);
        }
    }

    fn fill_here(&mut self) -> Result<(Whole<Slot>, Duration)> {
        let (engine, since) = (Arc::clone(&self.engine), Instant::now());
        let kit = self.kit();
        engine.stock.take_free(1, &mut kit.slots);
        let mut slot = kit.slots.pop().map_or_else(|| engine.stock.make(), Ok)?;
        slot.job = Some(Arc::clone(&kit.job));
        let worker = kit.worker.get_or_insert_with(|| Worker {
            cancelled: Some(Arc::clone(&engine.cancelled)),
            ..Worker::new(engine.pool.threads(), None)
        });
        Slot::woke(worker, false);
        let rows = slot.plan(worker).rows;
        if rows > 0 {
            let mut rest = Some(slot.share(rows));
            slot = loop {
                let mut part = rest.take().expect("the last part returns the slot");
                // In pieces, so that a cancellation is seen and slow samples are timed singly.
                rest = part.split_after(part.grain().max(1));
                kit.job.cancelled.fetch_or(engine.cancelled.load(Relaxed), Relaxed);
                Slot::fill(&mut part, worker);
                if let Some(slot) = part.complete() {
                    break slot;
                }
            };
        }
        slot.finish(worker);
        crate::interrupt::watch(None);
        if kit.job.cancelled.load(Relaxed) {
            slot.error = Some(Error::cancelled());
        }
        Ok((slot, since.elapsed()))
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let Some(mut kit) = self.kit.take() else { return };
        kit.job.cancelled.store(true, Relaxed);
        let mut clean = true;
        if let Some((crew, id)) = &self.crew {
            clean = crew.scheduler.close(*id, GRACE, &mut kit.slots);
            crew.has_lost_a_thread.fetch_or(!clean, Relaxed);
        }
        kit.slots.drain(..).for_each(|slot| self.engine.stock.give_back(slot));
        self.engine.stock.end_pass();
        self.engine.pipeline.counters.end_pass();
        if clean {
            kit.job.end();
            let displaced = lock(&self.engine.spare).replace(kit);
            drop(displaced);
        }
    }
}
