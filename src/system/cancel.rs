//! Stopping a loader from another thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Stops a loader's passes from any thread, or from a signal handler. Clones are the same handle.
#[derive(Clone, Debug, Default)]
pub struct CancelHandle(pub(crate) Arc<AtomicBool>);

impl CancelHandle {
    /// A handle for [`LoaderBuilder::cancel_handle`](crate::LoaderBuilder::cancel_handle).
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes every pass, now and later, end with an error of kind
    /// [`Cancelled`](crate::ErrorKind::Cancelled), even one that is waiting for a batch.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) was called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Lets new passes run again.
    pub fn reset(&self) {
        self.0.store(false, Ordering::Relaxed);
    }
}
