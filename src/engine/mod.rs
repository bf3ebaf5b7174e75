//! Threads, slots and statistics. It knows no file format. `docs/architecture.md` explains why the
//! protocol can neither race nor deadlock.

mod batch_work;
mod budget;
mod counters;
mod job;
mod plan;
mod pool;
mod rows;
mod run;
mod scheduler;
mod share;
mod stats;
mod stock;
mod worker;

/// The model checker's test swaps these for its own.
mod sync {
    pub use std::sync::atomic::AtomicUsize;
    pub use std::sync::{Condvar, Mutex, MutexGuard};
}

pub(crate) use batch_work::{Slot, Step};
pub(crate) use budget::Budget;
pub use budget::OnError;
pub(crate) use counters::Counters;
pub(crate) use job::{Pipeline, Start};
pub(crate) use plan::{Cursor, Dealing, Planning, Progress, StreamLayout};
pub use plan::{Origin, RowKind};
pub use pool::Pool;
pub(crate) use run::{Engine, Run};
pub(crate) use share::Whole;
pub use stats::{SlowSample, Stats};
pub(crate) use stock::Stock;
pub(crate) use worker::DEFAULT_ARENA_BYTES;
