//! What `build` has decided. None of it changes afterwards, so it may cross a `fork`.

use std::sync::Arc;
use std::time::Duration;

use super::{DefaultPrefetch, ErrorBudget, Input, OnError, Pool, SlotLayout, Step};
use crate::CancelHandle;

/// Everything that decides what a batch holds.
pub(crate) struct Pipeline {
    pub input: Input,
    pub steps: Vec<Step>,
    pub on_error: OnError,
    /// Whether each row is packed from several samples.
    pub packed: bool,
}

#[derive(Clone)]
pub(crate) struct Blueprint {
    pub pipeline: Arc<Pipeline>,
    pub slot_layout: Arc<SlotLayout>,
    pub pool: Pool,
    pub allowances: Allowances,
    pub timeout: Option<Duration>,
    pub error_budget: ErrorBudget,
    pub cancel: CancelHandle,
}

/// The memory plan, as the engine keeps to it. Sizes are in bytes.
#[derive(Clone, Copy)]
pub(crate) struct Allowances {
    pub limit: u64,
    /// Taken for as long as the loader lives: the source's own data, and each thread's base arena.
    pub fixed: u64,
    /// The arena that an ordinary sample needs.
    pub sample_scratch: u64,
    /// What samples may use side by side, beyond their base arenas.
    pub scratch_room: u64,
    /// A pass's tables, or its blocks and readers. It reads ahead only within this.
    pub pass: u64,
    /// What `pass` may grow to, if a stream was judged by rows that were far smaller than the rest.
    pub most_for_pass: u64,
    /// What a pass may also fetch ahead from a remote store: usually, and at most, over a fast but distant link.
    pub fetch: u64,
    pub most_for_fetch: u64,
    pub prefetch: usize,
    /// If the user has left the prefetch open, and slots that grow should be fewer.
    pub prefetch_by_size: Option<DefaultPrefetch>,
    /// How many slots are kept between passes, and how many prefetching may bring into being.
    pub planned_slots: usize,
    pub most_slots: usize,
}
