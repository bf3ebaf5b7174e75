//! What a builder collects.

use super::CancelHandle;
use crate::batch::BufferHook;
use crate::engine::{Dealing, ErrorBudget, Step};
use crate::source::SourceKind;
use crate::{Buckets, FieldSpec, OnError, Order, Pool};
use std::time::Duration;

pub(super) struct Settings {
    pub source: SourceKind,
    /// The source's fields, then those of each step that changes the layout.
    pub stages: Vec<Vec<FieldSpec>>,
    pub steps: Vec<Step>,
    pub dealing: Dealing,
    pub order: Option<Order>,
    pub shuffle_window: Option<usize>,
    pub buckets: Option<Buckets>,
    pub batches_per_epoch: Option<u64>,
    pub elastic: bool,
    pub threads: Option<usize>,
    pub pool: Option<Pool>,
    pub prefetch: Option<usize>,
    pub held_batches: usize,
    pub memory_limit: Option<u64>,
    pub on_error: OnError,
    pub error_budget: ErrorBudget,
    pub timeout: Option<Duration>,
    pub cancel: Option<CancelHandle>,
    pub hook: Option<BufferHook>,
}
