//! The locks of the code that the model checker runs. Its test swaps this module for its own.

pub use std::sync::atomic::AtomicUsize;
pub use std::sync::{Condvar, Mutex, MutexGuard};

pub(crate) use crate::system::lock;

/// Runs one of the pool's rayon jobs, and tells whether there was one. A worker that waits calls
/// this, since the work that it waits for may need every thread, as `rayon::broadcast` does.
pub fn run_a_rayon_job() -> bool {
    rayon::yield_now() == Some(rayon::Yield::Executed)
}
