//! The fast implementation's working memory, which comes to hold a cache of some megabytes.
//!
//! There is a *seat* for each CPU, and not for each thread. The memory plan has room for the first. The
//! others are used while the limit allows, and otherwise threads take turns.

use std::sync::{Arc, Mutex, MutexGuard, Weak};

use super::sizes::CACHE_BYTES;
use super::stages::Scratch;
use crate::memory::{Lease, Reclaim};
use crate::system::fork::PerProcess;
use crate::system::lock;

#[derive(Default)]
pub(super) struct Seats(PerProcess<Box<[Arc<Seat>]>>);

/// On a cache line of its own, so that threads which have one each do not meet.
#[derive(Default)]
#[repr(align(128))]
struct Seat(Mutex<Contents>);

#[derive(Default)]
pub(super) struct Contents {
    pub scratch: Option<Scratch>,
    lease: Option<Lease>,
}

/// Empties a seat when its memory is needed. No thread asks for memory while it has a seat.
struct Eviction(Weak<Seat>);

impl Reclaim for Eviction {
    fn reclaim(&self, _: &dyn Fn() -> bool) {
        self.0.upgrade().inspect(|seat| *lock(&seat.0) = Contents::default());
    }
}

impl Seats {
    pub fn take(&self) -> MutexGuard<'_, Contents> {
        let seats =
            self.0.get_or_init(|| (0..crate::system::cpus()).map(|_| Arc::default()).collect());
        let own = rayon::current_thread_index().unwrap_or(0) % seats.len();
        let is_usable = |number: usize, contents: &mut Contents| {
            if number > 0 && !contents.lease.as_ref().is_some_and(Lease::is_current) {
                let eviction = || Arc::new(Eviction(Arc::downgrade(&seats[number]))) as _;
                contents.lease = Lease::of(CACHE_BYTES, eviction);
                contents.scratch.take_if(|_| contents.lease.is_none());
            }
            number == 0 || contents.lease.is_some()
        };
        let if_free = |number: usize| {
            let mut contents = seats[number].0.try_lock().ok()?;
            is_usable(number, &mut contents).then_some(contents)
        };
        (own..seats.len()).chain(0..own).find_map(if_free).unwrap_or_else(|| {
            let mut contents = lock(&seats[own].0);
            if is_usable(own, &mut contents) {
                return contents;
            }
            drop(contents);
            lock(&seats[0].0)
        })
    }
}
