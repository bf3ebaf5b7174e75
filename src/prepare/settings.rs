//! The limits under which work before the first pass runs.

use std::sync::Arc;
use std::time::Duration;

use crate::memory::{self, Account, Budget, Recycler};
use crate::message::option;
use crate::system::interrupt::{self, Interrupt};
use crate::{ByteSize, CancelHandle, DiskStore, Error, ErrorKind, Result, system};

scoped_tls::scoped_thread_local!(static CURRENT: Preparation);

type OnProgress = dyn Fn(&PreparationProgress) + Send + Sync;

/// Limits for the work that comes before a loader exists: opening files, counting a stream,
/// indexing texts, packing tokens and loading data whole.
///
/// Without one, that work may use every CPU and the machine's memory, and cannot be stopped.
/// [`build`](crate::LoaderBuilder::build) applies the loader's own settings to what it does itself.
///
/// ```
/// use batchwell::{CancelHandle, ErrorKind, Field, Preparation, Stream, from_iter};
///
/// let endless = from_iter(1, Field::<u8, _>::new("x", []), |_| Ok(0u64..), |_, _, _| Ok(()));
/// let cancel = CancelHandle::new();
/// let preparation = Preparation::new().cancel_handle(&cancel).on_progress(move |progress| {
///     println!("{}: {} of {}", progress.task, progress.done, progress.total);
///     cancel.cancel();
/// });
/// let counted = preparation.run(|| endless.counted());
/// assert_eq!(counted.unwrap_err().kind(), ErrorKind::Cancelled);
/// ```
#[derive(Clone, Default)]
#[must_use = "call `run` to use it"]
pub struct Preparation {
    pub(crate) memory_limit: Option<u64>,
    pub(crate) threads: Option<usize>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) cancel: CancelHandle,
    pub(crate) disk_store: Option<DiskStore>,
    pub(super) on_progress: Option<Arc<OnProgress>>,
}

/// How far one piece of work before the first pass has come.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PreparationProgress {
    /// What is being done, such as `counting partitions`.
    pub task: &'static str,
    /// How many of its files, partitions or samples are done.
    pub done: u64,
    /// How many there are.
    pub total: u64,
}

impl Preparation {
    /// No limits yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The most memory that the work, and the sources that it makes, may take together.
    pub fn memory_limit(mut self, bytes: u64) -> Self {
        self.memory_limit = Some(bytes);
        self
    }

    /// The most threads that compute at once.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// Fails the work, naming what is stuck, when it has made no progress for this long. Only a
    /// local disk that never answers the calling thread cannot be timed out.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Fails the work once this handle is cancelled.
    pub fn cancel_handle(mut self, handle: &CancelHandle) -> Self {
        self.cancel = handle.clone();
        self
    }

    /// Has the remote sources that the work opens keep their bytes in `store`, for as long as they live.
    /// `open` keeps its cache and its JPEG index there too.
    pub fn disk_store(mut self, store: &DiskStore) -> Self {
        self.disk_store = Some(store.clone());
        self
    }

    /// Calls `report` on the calling thread many times a second, and when a piece of work is done.
    pub fn on_progress(
        mut self,
        report: impl Fn(&PreparationProgress) + Send + Sync + 'static,
    ) -> Self {
        self.on_progress = Some(Arc::new(report));
        self
    }

    /// Runs `work` on this thread. The limits hold for all that it calls in this crate, apart from
    /// passes, which have their loader's.
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        let budget = Budget::new(self.memory_limit.unwrap_or_else(system::default_memory_limit));
        let recycler = Recycler::new(Account::new(&budget, "use smaller files"));
        let interrupt = Interrupt::for_caller(&self.cancel, self.timeout);
        CURRENT.set(self, || interrupt::watching(&interrupt, || memory::charging(&recycler, work)))
    }

    /// The one whose `run` this thread is in.
    pub(crate) fn current() -> Self {
        if CURRENT.is_set() { CURRENT.with(Self::clone) } else { Self::default() }
    }
}

fn own_limit() -> Option<u64> {
    if CURRENT.is_set() { CURRENT.with(|current| current.memory_limit) } else { None }
}

/// Refuses to hold data of this size. Without a limit of the user's, half of the machine's memory
/// is left for training.
pub(crate) fn check_loadable(bytes: u64, advice: &str) -> Result<()> {
    let limit = own_limit().unwrap_or(system::default_memory_limit() / 2);
    if bytes <= limit { Ok(()) } else { Err(too_much_to_load(advice)) }
}

pub(super) fn too_much_to_load(advice: &str) -> Error {
    let too_much = match own_limit() {
        Some(limit) => {
            format!(
                "more than the memory limit of {} ({})",
                ByteSize(limit),
                option("memory_limit")
            )
        }
        None => format!("over half of the {} of memory", ByteSize(system::default_memory_limit())),
    };
    Error::new(ErrorKind::Memory, format_args!("loading it whole would take {too_much}; {advice}"))
}

/// Runs `work` on a helper thread as if it were inside the `run` of `preparation`.
pub(super) fn continue_in<T>(preparation: &Preparation, work: impl FnOnce() -> T) -> T {
    CURRENT.set(preparation, work)
}

debug_by_name!(Preparation);
