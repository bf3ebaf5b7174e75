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
pub(crate) mod thread_state;
#[cfg(time_locks)]
pub(crate) mod timed_locks;

pub use atomic_file::AtomicFile;
pub use byte_size::ByteSize;
pub use cancel::CancelHandle;
pub use machine::ResidentMemory;
pub(crate) use machine::*;
#[cfg(time_locks)]
pub(crate) use timed_locks::lock;

/// Locks a mutex whose contents stay valid when a holder panics.
#[cfg(not(time_locks))]
pub(crate) fn lock<T: ?Sized>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
