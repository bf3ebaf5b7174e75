//! Lets a long wait deep inside a source notice that its pass was dropped.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

thread_local! {
    static WATCHED: RefCell<Option<Arc<AtomicBool>>> = const { RefCell::new(None) };
}

/// Makes `flag` the one that this thread's waits look at, or with `None` makes them look at none.
#[inline]
pub(crate) fn watch(flag: Option<&Arc<AtomicBool>>) {
    WATCHED.with_borrow_mut(|watched| {
        if watched.as_ref().map(Arc::as_ptr) != flag.map(Arc::as_ptr) {
            *watched = flag.cloned();
        }
    });
}

#[cfg(feature = "remote")]
pub(crate) fn is_requested() -> bool {
    let is_set = |flag: &Arc<AtomicBool>| flag.load(std::sync::atomic::Ordering::Relaxed);
    WATCHED.with_borrow(|watched| watched.as_ref().is_some_and(is_set))
}
