//! Memory that only makes work faster. It is granted while there is plenty, until that work ends.

use std::sync::{Arc, Weak};

use super::budget::Budget;
use super::recycler::Recycler;

pub(crate) struct Lease {
    budget: Arc<Budget>,
    bytes: u64,
    granted_for: Weak<Recycler>,
}

impl Lease {
    /// From the current thread's budget.
    pub fn of(bytes: u64) -> Option<Self> {
        let recycler = Recycler::current();
        let budget = recycler.account().budget();
        let has_plenty = budget.used().saturating_add(bytes) <= budget.limit() / 4 * 3;
        (has_plenty && !recycler.is_frugal() && budget.take_if_free(bytes)).then(|| Self {
            budget: Arc::clone(budget),
            bytes,
            granted_for: Arc::downgrade(&recycler),
        })
    }

    /// False once the work that it was granted for has ended. Later work has a budget of its own.
    pub fn is_current(&self) -> bool {
        self.granted_for.strong_count() > 0
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.budget.give_back(self.bytes);
    }
}
