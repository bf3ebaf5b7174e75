//! Memory that only makes work faster. It is granted while there is plenty, and taken back on need.

use std::sync::{Arc, Weak};

use super::budget::{Budget, Reclaim};
use super::recycler::Recycler;

pub(crate) struct Lease {
    budget: Arc<Budget>,
    bytes: u64,
    granted_for: Weak<Recycler>,
    _keeper: Arc<dyn Reclaim>,
}

impl Lease {
    /// From the current thread's budget. `keeper` must drop the lease when it is called.
    pub fn of(bytes: u64, keeper: impl FnOnce() -> Arc<dyn Reclaim>) -> Option<Self> {
        let recycler = Recycler::current();
        let budget = recycler.account().budget();
        let has_plenty = budget.used().saturating_add(bytes) <= budget.limit() / 4 * 3;
        (has_plenty && !recycler.is_frugal() && budget.take_if_free(bytes)).then(|| {
            let keeper = keeper();
            budget.add_keeper(Arc::downgrade(&keeper));
            let (budget, granted_for) = (Arc::clone(budget), Arc::downgrade(&recycler));
            Self { budget, bytes, granted_for, _keeper: keeper }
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
