//! What a builder collects.

use crate::batch::BufferHook;
use crate::engine::{Dealing, ErrorBudget, Step};
use crate::source::SourceKind;
use crate::{Buckets, CancelHandle, FieldSpec, OnError, Order, Pool};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The rules by which the settings become an order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum OrderRules {
    /// Those of the releases up to 0.2.0, whose checkpoints name none.
    #[default]
    #[serde(rename = "0.2")]
    Earlier,
    #[serde(rename = "0.3")]
    Current,
}

impl OrderRules {
    pub fn are_earlier(&self) -> bool {
        *self == Self::Earlier
    }
}

#[derive(Clone)]
pub(super) struct Settings {
    pub rules: OrderRules,
    pub source: SourceKind,
    /// The source's fields, then those of each step that changes the layout.
    pub stages: Vec<Vec<FieldSpec>>,
    pub steps: Vec<Step>,
    pub dealing: Dealing,
    pub order: Option<Order>,
    pub shuffle_window: Option<usize>,
    pub buckets: Option<Buckets>,
    pub batches_per_epoch: Option<u64>,
    pub elastic: Option<bool>,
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
