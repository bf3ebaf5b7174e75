//! The part of a budget that one kind of work has taken.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::budget::Budget;
use crate::message::option;
use crate::{ByteSize, Error, ErrorKind, Result};

pub(crate) struct Account {
    budget: Arc<Budget>,
    used: AtomicU64,
    /// What a user can change, besides the limit, if this work does not fit.
    advice: Arc<str>,
}

impl Account {
    pub fn new(budget: &Arc<Budget>, advice: impl Into<Arc<str>>) -> Arc<Self> {
        Arc::new(Self { budget: Arc::clone(budget), used: 0.into(), advice: advice.into() })
    }

    /// A new one on the same budget, with the same advice.
    pub fn sibling(&self) -> Arc<Self> {
        Self::new(&self.budget, Arc::clone(&self.advice))
    }

    pub fn budget(&self) -> &Arc<Budget> {
        &self.budget
    }

    pub fn used(&self) -> u64 {
        self.used.load(Relaxed)
    }

    pub(super) fn take(&self, bytes: u64) -> Result<()> {
        if !self.budget.take(bytes) {
            return Err(refusal(&self.budget, bytes, &self.advice));
        }
        self.used.fetch_add(bytes, Relaxed);
        Ok(())
    }

    pub(super) fn give_back(&self, bytes: u64) {
        self.used.fetch_sub(bytes, Relaxed);
        self.budget.give_back(bytes);
    }
}

/// The error for `bytes` that do not fit. Callers put the file's name in front.
#[cold]
pub(super) fn refusal(budget: &Budget, bytes: u64, advice: &str) -> Error {
    let [bytes, used, limit] = [bytes, budget.used(), budget.limit()].map(ByteSize);
    Error::new(
        ErrorKind::Memory,
        format_args!(
            "it needs {bytes} more while {used} are in use, but the memory limit is {limit}; \
             {advice}, or raise the limit ({})",
            option("memory_limit")
        ),
    )
}
