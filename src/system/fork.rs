//! State that must not cross a `fork`.
//!
//! A child process has none of its parent's other threads, and any lock that they held stays held.
//! So whatever involves threads or locks is made anew in the child, and the parent's is left alone.
#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use once_cell::race::OnceBox;

static FORKS: AtomicU64 = AtomicU64::new(0);

/// Tells a process from its ancestors, without the cost of asking the system.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Process(u64);

impl Process {
    pub fn current() -> Self {
        count_forks();
        Self(FORKS.load(Relaxed))
    }

    #[inline]
    pub fn is_current(self) -> bool {
        self.0 == FORKS.load(Relaxed)
    }
}

#[cfg(unix)]
fn count_forks() {
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::{Acquire, Release};

    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
    }
    // Not a `Once`, which a fork could leave locked. Registering twice does no harm.
    static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
    if !IS_REGISTERED.load(Acquire) {
        // SAFETY: the handler only adds to an atomic, which is allowed right after a fork.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        IS_REGISTERED.store(true, Release);
    }
}

#[cfg(not(unix))]
fn count_forks() {}

/// One value for each process. Those of other processes are never used, nor dropped.
pub(crate) struct PerProcess<T>(OnceBox<Entry<T>>);

struct Entry<T> {
    process: Process,
    value: ManuallyDrop<Option<T>>,
    in_child: PerProcess<T>,
}

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self(OnceBox::new())
    }

    /// This process's value. Threads that race here may each make one, and all but one are dropped.
    pub fn get_or_try_init<E>(&self, make: impl Fn() -> Result<T, E>) -> Result<&T, E> {
        let entry = self.0.get_or_try_init(|| {
            let process = Process::current();
            let value = ManuallyDrop::new(Some(make()?));
            Ok(Box::new(Entry { process, value, in_child: Self::new() }))
        })?;
        match &*entry.value {
            Some(value) if entry.process.is_current() => Ok(value),
            _ => entry.in_child.get_or_try_init(make),
        }
    }

    pub fn get_or_init(&self, make: impl Fn() -> T) -> &T {
        let Ok(value) = self.get_or_try_init(|| Ok::<_, std::convert::Infallible>(make()));
        value
    }

    pub fn get(&self) -> &T
    where
        T: Default,
    {
        self.get_or_init(T::default)
    }
}

impl<T> Default for PerProcess<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Drop for Entry<T> {
    fn drop(&mut self) {
        if self.process.is_current() {
            drop(self.value.take());
        }
    }
}
