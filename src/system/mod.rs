//! The process and the machine: their limits, forks, signals to stop, files and caches.

pub(crate) mod atomic_file;
mod byte_size;
mod cancel;
#[cfg(any(feature = "audio", feature = "image", feature = "parquet"))]
pub(crate) mod foreign;
pub(crate) mod fork;
pub(crate) mod interrupt;
mod machine;
pub(crate) mod positional;
pub(crate) mod prefetch;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use atomic_file::AtomicFile;
pub use byte_size::ByteSize;
pub use cancel::CancelHandle;
pub use machine::ResidentMemory;
pub(crate) use machine::*;

/// Locks a mutex whose contents stay valid when a holder panics.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
