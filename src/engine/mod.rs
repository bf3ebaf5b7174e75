//! Threads, slots and statistics. It knows no file format. The `README.md` beside this file explains why the
//! protocol can neither race nor deadlock.
//!
//! | Word | Meaning |
//! |---|---|
//! | [`Input`] | A dataset or some streams, and how their rows are dealt |
//! | [`Pipeline`] | The input and the steps: all that decides what a batch holds |
//! | [`Blueprint`] | A pipeline and the settings for running it. It never changes |
//! | [`Engine`] | One process's budget, slots and counters for a blueprint |
//! | [`Run`] | The trainer's side of a pass. It starts again if memory runs short |
//! | `Prefetcher` | One attempt of a run. It keeps slots in flight |
//! | `Job` | The workers' side of that attempt |
//! | [`Slot`] | The memory of one batch. It is planned, filled, finished, used and reused |
//! | `BatchPlan` | Which rows make one batch |
//! | `Scheduler` | Moves slots between passes and the workers of one pool |

mod blueprint;
mod counters;
mod error_budget;
mod fetches;
mod fill;
mod job;
mod listed;
mod plan;
mod pool;
mod prefetcher;
mod run;
mod scheduler;
mod share;
mod slot;
mod slot_layout;
mod slot_store;
mod state;
mod stats;
mod stream;
mod worker;

pub(crate) use blueprint::{Allowances, Blueprint, Pipeline};
pub(crate) use error_budget::ErrorBudget;
pub use error_budget::OnError;
pub(crate) use job::Start;
pub(crate) use listed::Listed;
pub(crate) use plan::{BatchTurns, Dealing, Input, Progress};
pub use plan::{Origin, RowKind};
pub use pool::Pool;
pub(crate) use run::Run;
pub(crate) use share::Whole;
pub(crate) use slot::{Slot, Step};
pub(crate) use slot_layout::{DefaultPrefetch, SlotLayout};
pub(crate) use slot_store::SlotStore;
pub(crate) use state::Engine;
pub use stats::{SlowSample, Stats};
pub(crate) use stream::{
    Cursor, Footprint, Lane, Leg, RankPlace, ResumeHistory, Route, Span, StreamLayout, StreamOrder,
    StreamPlace, Turns, take_over,
};
