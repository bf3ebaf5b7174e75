//! Waiting without the GIL, and so that Ctrl-C is heard.

use std::ops::{Deref, DerefMut};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use batchwell::{Batch, CancelHandle, Layout, Pass};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::errors::OrRaise;

const BETWEEN_CHECKS: Duration = Duration::from_millis(50);
const STACK_BYTES: usize = 8 << 20;

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs work that comes before the first batch on a thread of its own. A signal's exception is
/// raised at once, even if the work is stuck and cannot obey its cancellation.
pub fn prepare<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce(&CancelHandle) -> batchwell::Result<T> + Send + 'static,
) -> PyResult<T> {
    let cancel = CancelHandle::new();
    let (sender, mut receiver) = mpsc::channel();
    let for_work = cancel.clone();
    let thread = std::thread::Builder::new().name("batchwell-open".into()).stack_size(STACK_BYTES);
    let thread = thread.spawn(move || drop(sender.send(work(&for_work))))?;
    loop {
        let waiting = &mut receiver;
        match py.detach(move || waiting.recv_timeout(BETWEEN_CHECKS)) {
            Ok(result) => {
                // So that a fork that follows does not meet a thread that is just ending.
                drop(py.detach(|| thread.join()));
                return result.or_raise(py);
            }
            Err(RecvTimeoutError::Timeout) => {
                py.check_signals().inspect_err(|_| cancel.cancel())?
            }
            Err(RecvTimeoutError::Disconnected) => {
                return Err(PyRuntimeError::new_err("batchwell panicked; the message is above"));
            }
        }
    }
}

/// The pass's next batch. While it waits, an exception from a signal or from `check` is raised.
pub fn next_batch<L: Layout>(
    py: Python<'_>,
    pass: &mut Pass<L>,
    check: Option<&Py<PyAny>>,
) -> PyResult<Option<Batch<L>>> {
    let look_around = |py: Python<'_>| {
        py.check_signals()?;
        check.map_or(Ok(()), |check| check.call0(py).map(drop))
    };
    let mut raised = None;
    let next = py.detach(|| {
        pass.next_unless(|| {
            raised = Python::try_attach(look_around).and_then(Result::err);
            raised.is_some()
        })
    });
    match raised {
        Some(exception) => Err(exception),
        None => next.transpose().or_raise(py),
    }
}

/// A value whose drop may wait for threads, and so happens without the GIL.
pub struct DroppedDetached<T: Send>(Option<T>);

impl<T: Send> DroppedDetached<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T: Send> Deref for DroppedDetached<T> {
    type Target = T;
    fn deref(&self) -> &T {
        self.0.as_ref().expect("only `drop` takes the value")
    }
}

impl<T: Send> DerefMut for DroppedDetached<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect("only `drop` takes the value")
    }
}

impl<T: Send> Drop for DroppedDetached<T> {
    fn drop(&mut self) {
        let value = self.0.take();
        Python::try_attach(|py| py.detach(|| drop(value)));
    }
}
