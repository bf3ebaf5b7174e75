//! Locks that add up how long each is held. They stand in for the plain ones under `--cfg time_locks`, with which
//! `benches/compare/locks.py` builds the program.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::panic::Location;
use std::sync::{LockResult, Mutex, PoisonError, WaitTimeoutResult};
use std::time::{Duration, Instant};

/// By the mutex's address and the file that locks it: the time, and how often.
static HELD: Mutex<BTreeMap<(usize, &str), (Duration, u64)>> = Mutex::new(BTreeMap::new());

/// Prints a line for each lock.
pub fn report() {
    for ((address, file), (time, count)) in std::mem::take(&mut *HELD.lock().unwrap()) {
        eprintln!("lock {address} {file} {} {count}", time.as_secs_f64());
    }
}

thread_local! {
    /// All the time that this thread has spent in [`uncounted`].
    static UNCOUNTED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// Runs work that keeps no other thread waiting, though a lock is held. Locks that it takes itself do count.
pub fn uncounted<T>(work: impl FnOnce() -> T) -> T {
    let (start, result) = (Instant::now(), work());
    UNCOUNTED.set(UNCOUNTED.get() + start.elapsed());
    result
}

struct Watch {
    uncounted_before: Duration,
    name: (usize, &'static str),
    since: Instant,
    held: Duration,
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut all = HELD.lock().unwrap();
        let (time, count) = all.entry(self.name).or_default();
        (*time, *count) = (*time + self.held, *count + 1);
    }
}

/// The fields are dropped in order, so the time is booked once the lock is free.
pub struct MutexGuard<'a, T: ?Sized> {
    inner: Option<std::sync::MutexGuard<'a, T>>,
    watch: Watch,
}

impl<T: ?Sized> Drop for MutexGuard<'_, T> {
    fn drop(&mut self) {
        self.watch.held += self
            .watch
            .since
            .elapsed()
            .saturating_sub(UNCOUNTED.get() - self.watch.uncounted_before);
    }
}

impl<T: ?Sized> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.inner.as_ref().unwrap()
    }
}

impl<T: ?Sized> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.inner.as_mut().unwrap()
    }
}

#[track_caller]
pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    let name = (std::ptr::from_ref(mutex).addr(), Location::caller().file());
    let inner = Some(mutex.lock().unwrap_or_else(PoisonError::into_inner));
    MutexGuard {
        inner,
        watch: Watch {
            uncounted_before: UNCOUNTED.get(),
            name,
            since: Instant::now(),
            held: Duration::ZERO,
        },
    }
}

/// The time of a wait does not count.
pub struct Condvar(std::sync::Condvar);

type Waited<'a, T> = LockResult<(MutexGuard<'a, T>, WaitTimeoutResult)>;

impl Condvar {
    pub fn new() -> Self {
        Self(std::sync::Condvar::new())
    }

    pub fn notify_one(&self) {
        self.0.notify_one();
    }

    pub fn notify_all(&self) {
        self.0.notify_all();
    }

    pub fn wait<'a, T>(&self, guard: MutexGuard<'a, T>) -> LockResult<MutexGuard<'a, T>> {
        Ok(self.wait_timeout(guard, Duration::MAX).unwrap_or_else(PoisonError::into_inner).0)
    }

    pub fn wait_timeout<'a, T>(&self, guard: MutexGuard<'a, T>, time: Duration) -> Waited<'a, T> {
        Self::pausing(guard, |inner| self.0.wait_timeout(inner, time))
    }

    pub fn wait_timeout_while<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        time: Duration,
        waits: impl FnMut(&mut T) -> bool,
    ) -> Waited<'a, T> {
        Self::pausing(guard, |inner| self.0.wait_timeout_while(inner, time, waits))
    }

    fn pausing<'a, T>(
        mut guard: MutexGuard<'a, T>,
        wait: impl FnOnce(
            std::sync::MutexGuard<'a, T>,
        ) -> LockResult<(std::sync::MutexGuard<'a, T>, WaitTimeoutResult)>,
    ) -> Waited<'a, T> {
        guard.watch.held += guard.watch.since.elapsed();
        let (inner, result) =
            wait(guard.inner.take().unwrap()).unwrap_or_else(PoisonError::into_inner);
        (guard.inner, guard.watch.since) = (Some(inner), Instant::now());
        Ok((guard, result))
    }
}
