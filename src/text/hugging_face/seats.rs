//! Bounds how many threads are in the fast implementation at once, since each comes to have a cache of some megabytes.
//!
//! There is a *seat* for each CPU, and not for each thread. The memory plan has room for the first. The
//! others are used while the limit allows, and otherwise threads take turns.

use std::sync::{Mutex, PoisonError};

use super::sizes::CACHE_BYTES;
use crate::memory::{Lease, Recycler};
use crate::system::fork::PerProcess;

/// The crate cannot give a cache back when memory runs short, so all of them together get only this share of the limit.
const SHARE_OF_LIMIT: u64 = 16;

#[derive(Default)]
pub(super) struct Seats<T>(PerProcess<Box<[Seat<T>]>>);

/// On a cache line of its own, so that threads which have one each do not meet.
#[derive(Default)]
#[repr(align(128))]
struct Seat<T>(Mutex<SeatState<T>>);

#[derive(Default)]
struct SeatState<T> {
    scratch: T,
    lease: Option<Lease>,
}

impl<T> Seat<T> {
    fn wait(&self) -> std::sync::MutexGuard<'_, SeatState<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T: Default + Send + 'static> Seats<T> {
    /// Runs `work` with a seat's scratch memory.
    #[inline]
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let seats =
            self.0.get_or_init(|| (0..crate::system::cpus()).map(|_| Seat::default()).collect());
        let own = rayon::current_thread_index().unwrap_or(0) % seats.len();
        let is_usable = |number: usize, contents: &mut SeatState<T>| {
            if number > 0 && !contents.lease.as_ref().is_some_and(Lease::is_current) {
                let room = Recycler::current().account().budget().limit() / SHARE_OF_LIMIT;
                contents.lease =
                    (number as u64 * CACHE_BYTES <= room).then(|| Lease::of(CACHE_BYTES)).flatten();
                if contents.lease.is_none() {
                    contents.scratch = T::default();
                }
            }
            number == 0 || contents.lease.is_some()
        };
        let if_free = |number: usize| {
            let mut contents = seats[number].0.try_lock().ok()?;
            is_usable(number, &mut contents).then_some(contents)
        };
        let mut seat = (own..seats.len()).chain(0..own).find_map(if_free).unwrap_or_else(|| {
            let mut contents = seats[own].wait();
            if is_usable(own, &mut contents) {
                return contents;
            }
            drop(contents);
            seats[0].wait()
        });
        work(&mut seat.scratch)
    }
}
