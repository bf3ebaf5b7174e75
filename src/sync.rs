//! The locks of the code that the model checker runs. Its test swaps this module for its own.

pub use std::sync::Mutex;
pub use std::sync::atomic::AtomicUsize;
#[cfg(not(time_locks))]
pub use std::sync::{Condvar, MutexGuard};

pub(crate) use crate::system::lock;
#[cfg(time_locks)]
pub use crate::system::timed_locks::{Condvar, MutexGuard};

/// Runs one of the pool's rayon jobs, and tells whether there was one. A worker that waits calls
/// this, since the work that it waits for may need every thread, as `rayon::broadcast` does.
pub fn run_a_rayon_job() -> bool {
    rayon::yield_now() == Some(rayon::Yield::Executed)
}
