//! Lets work deep inside a source notice that its result is no longer wanted.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::system::lock;
use crate::{CancelHandle, Error, ErrorKind, Result};

scoped_tls::scoped_thread_local!(static WATCHED: Arc<Interrupt>);

/// The stop signal of one pass, or of one piece of work before the first pass.
#[derive(Default)]
pub(crate) struct Interrupt {
    is_stopped: AtomicBool,
    handle: CancelHandle,
    /// Usually the thread that waits for the result watches the handle, and then calls `stop`.
    /// This is set if that thread does the work itself.
    obeys_handle: AtomicBool,
    /// The longest that one wait may take, if no other thread is there to time it.
    patience: Option<Duration>,
    has_stray_panic: AtomicBool,
    stray_panic: Mutex<Option<Error>>,
}

impl Interrupt {
    pub fn new(handle: &CancelHandle) -> Arc<Self> {
        Arc::new(Self { handle: handle.clone(), ..Self::default() })
    }

    /// For work that the thread which wants it does itself.
    pub fn for_caller(handle: &CancelHandle, patience: Option<Duration>) -> Arc<Self> {
        Arc::new(Self {
            handle: handle.clone(),
            obeys_handle: true.into(),
            patience,
            ..Self::default()
        })
    }

    pub fn stop(&self) {
        self.is_stopped.store(true, Relaxed);
    }

    /// Readies it for another pass.
    pub fn reset(&self) {
        self.is_stopped.store(false, Relaxed);
        self.obeys_handle.store(false, Relaxed);
        self.take_stray_panic();
    }

    pub fn obey_handle(&self) {
        self.obeys_handle.store(true, Relaxed);
    }

    /// Once true, it stays so even if the handle is reset, since some work has been left undone.
    #[inline]
    pub fn is_requested(&self) -> bool {
        if self.obeys_handle.load(Relaxed) && self.handle.is_cancelled() {
            self.stop();
        }
        self.is_stopped.load(Relaxed)
    }

    pub fn check(&self) -> Result<()> {
        if self.is_requested() { Err(Error::cancelled()) } else { Ok(()) }
    }

    /// Keeps a panic that belongs to no batch, such as one in a block's `Drop`.
    pub fn report_stray_panic(&self, error: Error) {
        lock(&self.stray_panic).get_or_insert(error);
        self.has_stray_panic.store(true, Relaxed);
    }

    #[inline]
    pub fn take_stray_panic(&self) -> Option<Error> {
        if !self.has_stray_panic.load(Relaxed) {
            return None;
        }
        self.has_stray_panic.store(false, Relaxed);
        lock(&self.stray_panic).take()
    }
}

/// Runs `work`, during which this thread's waits give up on `interrupt`.
#[inline]
pub(crate) fn watching<T>(interrupt: &Arc<Interrupt>, work: impl FnOnce() -> T) -> T {
    WATCHED.set(interrupt, work)
}

/// The interrupt that this thread is [`watching`], or else one that never comes.
pub(crate) fn current() -> Arc<Interrupt> {
    if WATCHED.is_set() { WATCHED.with(Arc::clone) } else { Arc::default() }
}

pub(crate) fn is_requested() -> bool {
    WATCHED.is_set() && WATCHED.with(|interrupt| interrupt.is_requested())
}

/// Fails if this thread's work is no longer wanted, or has `waited` too long for one thing.
pub(crate) fn check(waited: Duration) -> Result<()> {
    let interrupt = current();
    match interrupt.patience.filter(|&patience| waited > patience) {
        Some(patience) => {
            Err(Error::new(ErrorKind::Timeout, format_args!("no answer within {patience:?}")))
        }
        None => interrupt.check(),
    }
}
