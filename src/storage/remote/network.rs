//! The threads that all requests run on, and waiting for them from a plain thread.

use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use once_cell::sync::OnceCell;
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;
use tokio::task::AbortHandle;

use super::failure::{Attempt, Failure};
use crate::Ahead;
use crate::memory::{self, MOST_WIDENING, Recycler};
use crate::sync::Condvar;
use crate::system::fork::{PerProcess, Process};
use crate::system::{default_threads, interrupt, lock, open_file_limit};

/// The requests that are in flight before a thread waits for them, until a link is seen to need more.
pub(super) const REQUESTS_AHEAD: usize = 64;
const BACKGROUND_THREADS: usize = 16;
const LEAST_DISK_THREADS: usize = 4;
/// One network thread can fetch enough for this many of the loader's workers.
const WORKERS_FOR_EACH_THREAD: usize = 8;
/// How often a waiting thread looks whether its work was cancelled.
const POLL: Duration = Duration::from_millis(25);

/// None of it survives a `fork`.
pub(super) struct Network {
    pub runtime: Runtime,
    /// Limits the requests that no thread waits for yet. On a widened link each takes fewer permits, so more run.
    turns_ahead: Semaphore,
    /// Each request takes a socket, and the process may open only so many.
    most_widening: u64,
    pub disk_turns: Semaphore,
    background_turns: Semaphore,
}

pub(super) fn network() -> Attempt<&'static Network> {
    static NETWORK: PerProcess<OnceCell<Network>> = PerProcess::new();
    NETWORK.get().get_or_try_init(|| {
        let (workers, turns) = (default_threads(), MOST_WIDENING as usize);
        let sockets = open_file_limit().map_or(2 * REQUESTS_AHEAD, |files| files / 4);
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(workers.min(4).max(workers / WORKERS_FOR_EACH_THREAD))
            .thread_name("batchwell-io")
            .enable_all()
            .build()
            .map_err(|cause| Failure::permanent(format_args!("cannot start threads: {cause}")))?;
        Ok(Network {
            runtime,
            turns_ahead: Semaphore::new(REQUESTS_AHEAD * turns),
            most_widening: (sockets / REQUESTS_AHEAD).clamp(1, turns) as u64,
            disk_turns: Semaphore::new(workers.max(LEAST_DISK_THREADS)),
            background_turns: Semaphore::new(BACKGROUND_THREADS * turns),
        })
    })
}

impl Network {
    /// Waits until fewer than `widening` times `usual` requests are in flight.
    pub async fn turn_ahead(&'static self, usual: usize, widening: u64) -> impl Send + use<> {
        let share = REQUESTS_AHEAD.div_ceil(usual) as u32 * self.share(widening);
        self.turns_ahead.acquire_many(share).await
    }

    fn share(&self, widening: u64) -> u32 {
        MOST_WIDENING.div_ceil(widening.min(self.most_widening)) as u32
    }
}

/// Work in flight, for which any number of threads may wait. Dropping it cancels it.
pub(super) struct Pending<T> {
    answer: Arc<(Mutex<Option<Attempt<T>>>, Condvar)>,
    task: AbortHandle,
    process: Process,
}

impl<T: Send + 'static> Pending<T> {
    pub fn start(work: impl Future<Output = Attempt<T>> + Send + 'static) -> Attempt<Self> {
        let answer = Arc::new((Mutex::new(None), Condvar::new()));
        let shared = Arc::clone(&answer);
        let task = network()?.runtime.spawn(async move {
            let outcome = AssertUnwindSafe(work).catch_unwind().await;
            *lock(&shared.0) = Some(outcome.unwrap_or_else(|_| Err(panicked())));
            shared.1.notify_all();
        });
        Ok(Self { answer, task: task.abort_handle(), process: Process::current() })
    }

    /// The outer error is that this thread's work was cancelled or timed out.
    pub fn wait(&self) -> io::Result<Attempt<T>>
    where
        T: Clone,
    {
        let (since, mut answer) = (Instant::now(), lock(&self.answer.0));
        loop {
            if let Some(answer) = &*answer {
                return Ok(answer.clone());
            }
            interrupt::check(since.elapsed()).map_err(io::Error::other)?;
            let waited = self.answer.1.wait_timeout(answer, POLL);
            answer = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        if self.process.is_current() {
            self.task.abort();
        }
    }
}

pub(super) fn panicked() -> Failure {
    Failure::permanent("the storage client panicked")
}

/// Runs `work` on a thread that may wait, and keeps what it fetches. It is for fetching that must
/// first read where to fetch, and is expected to take `bytes`.
#[cfg_attr(not(feature = "parquet"), allow(dead_code))]
pub(in crate::storage) fn in_background(
    bytes: u64,
    work: impl FnOnce() -> Ahead + Send + 'static,
) -> Ahead {
    let (interrupt, recycler) = (interrupt::current(), Recycler::current());
    let widening = recycler.for_fetches().widening();
    let work = move || interrupt::watching(&interrupt, || memory::charging(&recycler, work));
    let pending = Pending::start(async move {
        let network = network()?;
        let _turn = network.background_turns.acquire_many(network.share(widening)).await;
        tokio::task::spawn_blocking(work).await.map_err(|_| panicked())
    });
    Ahead::new(pending, bytes)
}
