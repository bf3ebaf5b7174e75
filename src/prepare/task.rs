//! Computes one value for each of many files, partitions or samples, on a short-lived pool.
//!
//! The calling thread does none of the work. It watches the cancel handle and the timeout, so that
//! it can return even if the work never does.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use super::settings::continue_in;
use super::{Preparation, PreparationProgress};
use crate::context::StageClock;
use crate::error::catch;
use crate::memory::{self, ArenaGauge, Arenas, Reclaim, Recycler};
use crate::system::interrupt::{self, Interrupt};
use crate::system::lock;
use crate::{BoxError, Context, Error, ErrorKind, Result, Rng, system};

const POLL: Duration = Duration::from_millis(20);
/// How long a stopped task is waited for, so that it usually leaves no thread behind.
const GRACE: Duration = Duration::from_millis(400);
const WAITING_THREADS: usize = 24;
const IDLE: usize = usize::MAX;

pub(crate) struct Task {
    /// What progress reports call it.
    name: &'static str,
    len: usize,
    preparation: Preparation,
    interrupt: Arc<Interrupt>,
    recycler: Arc<Recycler>,
    arenas: Arenas,
    threads: Box<[ThreadProgress]>,
}

/// On a cache line of its own, so that threads do not slow each other.
#[repr(align(128))]
struct ThreadProgress {
    current: AtomicUsize,
    done: AtomicU64,
    /// Counts progress within one item, such as a block of a long partition.
    steps: AtomicU64,
}

/// What the work on one item may use.
pub(crate) struct TaskContext<'a> {
    task: &'a Task,
    progress: &'a ThreadProgress,
}

impl Task {
    /// A task of `len` items that keep a CPU busy.
    pub fn new(name: &'static str, len: usize) -> Arc<Self> {
        let threads = Preparation::current().threads.unwrap_or_else(system::default_threads);
        Self::with_threads(name, len, threads.min(system::cpus()))
    }

    /// A task of `len` items that mostly wait for a remote store.
    pub fn that_waits(name: &'static str, len: usize) -> Arc<Self> {
        Self::with_threads(name, len, WAITING_THREADS)
    }

    pub fn with_threads(name: &'static str, len: usize, threads: usize) -> Arc<Self> {
        let (threads, recycler) = (threads.clamp(1, len.max(1)), Recycler::current().with_reuse());
        let idle = || ThreadProgress { current: IDLE.into(), done: 0.into(), steps: 0.into() };
        Arc::new(Self {
            name,
            len,
            preparation: Preparation::current(),
            interrupt: Arc::default(),
            arenas: Arenas::new(recycler.account().budget(), threads, 0, &ArenaGauge::default()),
            recycler,
            threads: (0..threads).map(|_| idle()).collect(),
        })
    }

    /// The value of each item. `describe` names an item that is stuck.
    #[cfg_attr(not(any(feature = "parquet", feature = "text")), allow(dead_code))]
    pub fn map<T: Send + 'static>(
        self: Arc<Self>,
        describe: impl Fn(usize) -> String,
        work: impl Fn(usize, &TaskContext<'_>) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Vec<T>> {
        self.map_with(describe, || Ok(()), move |(), index, cx| work(index, cx))
    }

    /// Like [`map`](Self::map), with a state for each run of items. Once this has returned values,
    /// the closures have been dropped.
    pub fn map_with<T: Send + 'static, S>(
        self: Arc<Self>,
        describe: impl Fn(usize) -> String,
        state: impl Fn() -> Result<S> + Send + Sync + 'static,
        work: impl Fn(&mut S, usize, &TaskContext<'_>) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Vec<T>> {
        let (task, (sender, answer)) = (Arc::clone(&self), mpsc::channel());
        let spawned =
            std::thread::Builder::new().spawn(move || sender.send(task.compute(state, work)));
        spawned.map_err(|cause| Error::at("cannot start threads", cause))?;
        self.watch(&answer, describe)
    }

    /// Like [`map`](Self::map), for work that must have ended when this returns, even if stuck.
    #[cfg(feature = "image")]
    pub fn map_to_the_end<T: Send>(
        &self,
        describe: impl Fn(usize) -> String,
        work: impl Fn(usize, &TaskContext<'_>) -> Result<T> + Send + Sync,
    ) -> Result<Vec<T>> {
        let (sender, answer) = mpsc::channel();
        let compute = move || sender.send(self.compute(|| Ok(()), |(), index, cx| work(index, cx)));
        std::thread::scope(|scope| {
            let spawned = std::thread::Builder::new().spawn_scoped(scope, compute);
            spawned.map_err(|cause| Error::at("cannot start threads", cause))?;
            self.watch(&answer, describe)
        })
    }

    /// The error is that of the earliest item that fails, whichever thread got there first.
    fn compute<T: Send, S>(
        &self,
        state: impl Fn() -> Result<S> + Sync,
        work: impl Fn(&mut S, usize, &TaskContext<'_>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.len());
        let pool = pool.stack_size(system::STACK_BYTES).build();
        let pool = pool.map_err(|cause| Error::at("cannot start threads", cause))?;
        let mut values: Vec<Option<T>> = (0..self.len).map(|_| None).collect();
        let compute_run =
            |first: usize, values: &mut [Option<T>], is_unwanted: &dyn Fn() -> bool| {
                let progress = &self.threads[rayon::current_thread_index().unwrap_or(0)];
                let mut state = state()?;
                for (value, index) in
                    values.iter_mut().zip(first..).filter(|(value, _)| value.is_none())
                {
                    if is_unwanted() {
                        break;
                    }
                    self.interrupt.check()?;
                    progress.current.store(index, Relaxed);
                    let computed = work(&mut state, index, &TaskContext { task: self, progress });
                    progress.current.store(IDLE, Relaxed);
                    *value = Some(computed?);
                    progress.done.fetch_add(1, Relaxed);
                }
                Ok(())
            };

        let run = self.len.div_ceil(8 * self.threads.len()).max(1);
        let runs = Mutex::new((0..).step_by(run).zip(values.chunks_mut(run)));
        let (failures, first_failure) = (Mutex::new(Vec::new()), AtomicUsize::new(usize::MAX));
        // Not a job for each run: a sample that waits for memory runs the pool's jobs meanwhile, and
        // another sample on top of it would wait for it in turn.
        pool.broadcast(|_| {
            while let Some((first, values)) = { lock(&runs).next() } {
                let is_unwanted = || first_failure.load(Relaxed) < first;
                if !is_unwanted()
                    && let Err(error) = self.in_scope(|| compute_run(first, values, &is_unwanted))
                {
                    first_failure.fetch_min(first, Relaxed);
                    lock(&failures).push((first, error));
                }
            }
        });
        let earliest = lock(&failures).drain(..).min_by_key(|(first, _)| *first);
        let outcome = match earliest {
            None => Ok(()),
            // What is left may fit if it is done one item at a time.
            Some((_, error)) if error.kind() == ErrorKind::Memory && self.threads.len() > 1 => {
                self.arenas.set_room(0);
                pool.install(|| self.in_scope(|| compute_run(0, &mut values, &|| false)))
            }
            Some((_, error)) => Err(error),
        };
        self.recycler.reclaim(&|| false);
        outcome.map(|()| values.into_iter().map(|value| value.expect("no item failed")).collect())
    }

    fn in_scope(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let charged = || memory::charging(&self.recycler, work);
        let watched = || interrupt::watching(&self.interrupt, charged);
        let outcome = catch(|| Ok(continue_in(&self.preparation, watched)));
        outcome.map_err(|panic| Error::at(self.name, panic)).flatten()
    }

    fn watch<T>(
        &self,
        answer: &Receiver<Result<T>>,
        describe: impl Fn(usize) -> String,
    ) -> Result<T> {
        let (mut last_steps, mut last_progress) = (0, Instant::now());
        let error = loop {
            if interrupt::is_requested() {
                break Error::cancelled();
            }
            let received = answer.recv_timeout(POLL);
            let done = self.threads.iter().map(|thread| thread.done.load(Relaxed)).sum();
            if let Some(report) = &self.preparation.on_progress {
                report(&PreparationProgress { task: self.name, done, total: self.len as u64 });
            }
            match received {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::new(
                        ErrorKind::Panic,
                        format_args!("{} panicked", self.name),
                    ));
                }
            }
            let steps =
                done + self.threads.iter().map(|thread| thread.steps.load(Relaxed)).sum::<u64>();
            if steps != last_steps {
                last_steps = steps;
                last_progress = Instant::now();
            } else if let Some(timeout) = self.preparation.timeout
                && last_progress.elapsed() > timeout
            {
                let current = self.threads.iter().map(|thread| thread.current.load(Relaxed));
                let stuck = current.filter(|&index| index != IDLE).min();
                let stuck = stuck.map_or_else(|| "making a worker's state".to_owned(), &describe);
                let message = format_args!(
                    "no progress in {} within {timeout:?}: {stuck} is stuck",
                    self.name
                );
                break Error::new(ErrorKind::Timeout, message);
            }
        };
        self.interrupt.stop();
        let _no_longer_wanted = answer.recv_timeout(GRACE);
        Err(error)
    }
}

impl TaskContext<'_> {
    /// Notes progress within a long item, and fails if the task has been stopped.
    pub fn step(&self) -> Result<()> {
        self.progress.steps.fetch_add(1, Relaxed);
        self.task.interrupt.check()
    }

    /// Runs `work` with what a pass would lend to sample `index`. Large samples take turns.
    pub fn sample<T>(
        &self,
        index: usize,
        name: impl FnOnce() -> String,
        work: impl FnOnce(&mut Context<'_>) -> Result<T, BoxError>,
    ) -> Result<T> {
        let run = || {
            let mut arena = self.task.arenas.lend()?;
            let (rng, clock) = (Rng::new(index as u64), &StageClock::default());
            let result = catch(|| work(&mut Context::new(&arena, rng, 0, clock)));
            arena.reset()?;
            result
        };
        run().map_err(|cause| Error::in_sample(index, name(), cause))
    }

    /// Like [`sample`](Self::sample), but bad data gives none. It fails again in its batch, where
    /// the error policy applies.
    pub fn try_sample<T>(
        &self,
        index: usize,
        name: impl FnOnce() -> String,
        work: impl FnOnce(&mut Context<'_>) -> Result<T, BoxError>,
    ) -> Result<Option<T>> {
        match self.sample(index, name, work) {
            Err(error) if error.kind() == ErrorKind::Data => Ok(None),
            other => other.map(Some),
        }
    }
}
