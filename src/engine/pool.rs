//! The threads that fill batches.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use once_cell::sync::OnceCell;

use super::Slot;
use super::scheduler::Scheduler;
use super::worker::Worker;
use crate::error::require;
use crate::system::fork::PerProcess;
use crate::system::lock;
use crate::system::thread_state::ThreadState;
use crate::{Error, ErrorKind, Result};

const MAX_THREADS: usize = 4096;

/// Worker threads that several loaders can share. Clones are the same pool, and dropping the last
/// owner joins the threads. After a `fork`, the child starts threads of its own.
///
/// ```
/// use batchwell::{Loader, Pool, from_array, ndarray::Array1};
///
/// let (pool, data) = (Pool::new(4)?, from_array("x", Array1::<f32>::zeros(100)));
/// let train = Loader::builder(data.clone()).shuffle(true).pool(&pool).build()?;
/// let valid = Loader::builder(data).pool(&pool).build()?;
/// # Ok::<(), batchwell::Error>(())
/// ```
#[derive(Clone)]
pub struct Pool {
    threads: usize,
    workers: Arc<PerProcess<Mutex<Option<Arc<Workers>>>>>,
}

impl Pool {
    /// Starts `threads` workers. With 0, batches are filled on the thread that asks for them.
    ///
    /// # Errors
    /// If there are more than 4096, or the system refuses a thread.
    pub fn new(threads: usize) -> Result<Self> {
        require!(
            threads <= MAX_THREADS,
            "{threads} threads are too many; the most is {MAX_THREADS}"
        );
        let pool = Self { threads, workers: Arc::default() };
        pool.workers()?;
        Ok(pool)
    }

    /// The number of workers.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// The workers that take work now. The others stand by.
    pub(super) fn threads_on_duty(&self) -> usize {
        lock(self.workers.get())
            .as_ref()
            .map_or(self.threads, |workers| workers.scheduler.on_duty())
    }

    /// The workers for a new pass, or none if the caller must do the work.
    pub(super) fn workers(&self) -> Result<Option<Arc<Workers>>> {
        if self.threads == 0 {
            return Ok(None);
        }
        let mut current = lock(self.workers.get());
        let workers = match &*current {
            Some(workers) if !workers.has_lost_a_thread.load(Ordering::Relaxed) => workers,
            _ => current.insert(Arc::new(Workers::start(self.threads)?)),
        };
        // A worker that waited for its own pool could wait for ever.
        Ok((!workers.is_current_thread()).then(|| Arc::clone(workers)))
    }
}

impl std::fmt::Debug for Pool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Pool").field("threads", &self.threads).finish()
    }
}

/// One rayon pool whose threads run the scheduler. Later passes get a new one if a thread is stuck in a sample.
pub(super) struct Workers {
    pub scheduler: Arc<Scheduler<Slot>>,
    pub has_lost_a_thread: AtomicBool,
    rayon: Option<rayon::ThreadPool>,
    handles: Vec<JoinHandle<()>>,
}

impl Workers {
    fn start(threads: usize) -> Result<Self> {
        let states: Arc<[OnceCell<ThreadState>]> = (0..threads).map(|_| OnceCell::new()).collect();
        let watched = Arc::clone(&states);
        let is_runnable =
            move |index: usize| watched[index].get().is_some_and(ThreadState::is_runnable);
        let is_runnable = ThreadState::of_this_thread().map(|_| Box::new(is_runnable) as _);
        let (scheduler, deques) = Scheduler::new(threads, crate::system::cpus(), is_runnable);
        let scheduler = Arc::new(scheduler);
        let deques: Vec<_> = deques.into_iter().map(Mutex::new).collect();
        let (shared, mut handles) = (Arc::clone(&scheduler), Vec::new());
        let (started, starts) = std::sync::mpsc::channel();
        let rayon = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            // The work loop runs here and not as a rayon job. A thread that waits in a `join` inside `fill`
            // could pick such a job up, and would then never return to that `fill`.
            .start_handler(move |index| {
                let mut worker = Worker::new(index, Some(Arc::clone(&shared)));
                let _set_only_here =
                    ThreadState::of_this_thread().map(|own| states[index].set(own));
                // rayon allocates on a thread's first look for jobs; let it happen now.
                rayon::yield_now();
                let _builder_gave_up = started.send(());
                shared.work(index, &lock(&deques[index]), &mut worker);
            })
            .spawn_handler(|thread| {
                let name = format!("batchwell-{}", thread.index());
                let builder =
                    std::thread::Builder::new().name(name).stack_size(crate::system::STACK_BYTES);
                builder.spawn(|| thread.run()).map(|handle| handles.push(handle))
            })
            .build();
        match rayon {
            Ok(rayon) => {
                starts.iter().take(threads).for_each(drop);
                Ok(Self { scheduler, has_lost_a_thread: false.into(), rayon: Some(rayon), handles })
            }
            Err(cause) => {
                scheduler.shut_down(Duration::ZERO);
                Err(Error::new(
                    ErrorKind::Io,
                    format_args!("cannot start {threads} threads: {cause}"),
                ))
            }
        }
    }

    pub fn is_current_thread(&self) -> bool {
        self.rayon.as_ref().is_some_and(|rayon| rayon.current_thread_index().is_some())
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        let some_cannot_exit = *self.has_lost_a_thread.get_mut() || self.is_current_thread();
        let grace = Duration::from_millis(if some_cannot_exit { 50 } else { 10_000 });
        let exited = self.scheduler.shut_down(grace);
        self.rayon = None;
        for (handle, _) in self.handles.drain(..).zip(exited).filter(|&(_, exited)| exited) {
            let _already_reported = handle.join();
        }
    }
}
