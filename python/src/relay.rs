//! Has the engine drive helpers, which run a dataset that is written in Python.
//!
//! Each worker owns the socket of one helper. The engine's sample *n* is job *n*: its `fill` sends the
//! job to the worker's helper and waits for the reply. So an idle helper takes the oldest job, and the
//! engine hands the replies out in order, within its prefetch and its timeout.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use batchwell::ndarray::Ix0;
use batchwell::{Error, ErrorKind, Field, Loader, Pass};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::OrRaise;
use crate::waiting::{DroppedDetached, lock, next_batch};

/// The length of the dataset of jobs: more than any run posts.
const JOBS: usize = usize::MAX >> 16;

#[derive(Default)]
struct Mailbox {
    jobs: Mutex<Jobs>,
    posted: Condvar,
    replies: Mutex<HashMap<usize, Vec<u8>>>,
}

#[derive(Default)]
struct Jobs {
    waiting: HashMap<usize, Vec<u8>>,
    count: usize,
    is_closed: bool,
}

impl Mailbox {
    fn await_job(&self, number: usize) -> batchwell::Result<Vec<u8>> {
        let is_to_come = |jobs: &mut Jobs| jobs.count <= number && !jobs.is_closed;
        let jobs = self.posted.wait_while(lock(&self.jobs), is_to_come);
        let job = jobs.unwrap_or_else(PoisonError::into_inner).waiting.remove(&number);
        job.ok_or_else(|| Error::new(ErrorKind::Cancelled, "the helpers were stopped"))
    }
}

/// A message is its length in eight bytes, and then itself.
fn exchange(helper: &mut UnixStream, job: &[u8]) -> io::Result<Vec<u8>> {
    helper.write_all(&[&(job.len() as u64).to_le_bytes(), job].concat())?;
    let mut len = [0; 8];
    helper.read_exact(&mut len)?;
    let mut reply = vec![0; u64::from_le_bytes(len) as usize];
    helper.read_exact(&mut reply)?;
    Ok(reply)
}

#[allow(unsafe_code)]
fn duplicate(socket: RawFd) -> io::Result<UnixStream> {
    // SAFETY: the package passes the descriptors of sockets that it holds open during the call.
    let socket = unsafe { BorrowedFd::borrow_raw(socket) };
    socket.try_clone_to_owned().map(Into::into)
}

#[pyclass(frozen, module = "batchwell._native")]
pub struct Relay {
    mailbox: Arc<Mailbox>,
    pass: DroppedDetached<Mutex<Pass<Field<u8, Ix0>>>>,
    process: u32,
}

#[pymethods]
impl Relay {
    #[new]
    fn new(py: Python<'_>, sockets: Vec<RawFd>, depth: usize, timeout: f64) -> PyResult<Self> {
        let threads = sockets.len();
        let idle = Mutex::new(sockets.into_iter().map(duplicate).collect::<io::Result<Vec<_>>>()?);
        let mailbox = Arc::new(Mailbox::default());
        let for_workers = Arc::clone(&mailbox);
        let jobs = batchwell::from_fn_with(
            JOBS,
            Field::<u8, _>::new("done", []),
            move || Ok(lock(&idle).pop().ok_or("there is no helper left")?),
            move |number, mut done, helper, _| {
                let reply = exchange(helper, &for_workers.await_job(number)?)
                    .map_err(|cause| Error::new(ErrorKind::Io, cause))?;
                lock(&for_workers.replies).insert(number, reply);
                done.fill(1);
                Ok(())
            },
        );
        let mut builder = Loader::builder(jobs).batch_size(1).threads(threads).prefetch(depth);
        if timeout > 0.0 {
            builder =
                builder.timeout(Duration::try_from_secs_f64(timeout).unwrap_or(Duration::MAX));
        }
        let pass = py.detach(|| builder.build().map(|loader| loader.epoch(0))).or_raise(py)?;
        let pass = DroppedDetached::new(Mutex::new(pass));
        Ok(Self { mailbox, pass, process: std::process::id() })
    }

    fn post(&self, job: &[u8]) {
        let mut jobs = lock(&self.mailbox.jobs);
        let number = jobs.count;
        jobs.waiting.insert(number, job.to_vec());
        jobs.count += 1;
        self.mailbox.posted.notify_all();
    }

    fn has_reply(&self) -> bool {
        !lock(&self.mailbox.replies).is_empty()
    }

    /// The reply to the oldest job. `check` is called while it waits, and may raise.
    fn take<'py>(&self, py: Python<'py>, check: Py<PyAny>) -> PyResult<Bound<'py, PyBytes>> {
        let refuse = PyRuntimeError::new_err;
        let mut pass = self.pass.try_lock().map_err(|_| refuse("two threads advance one pass"))?;
        let done = next_batch(py, &mut pass, Some(&check))?;
        let reply = done.and_then(|done| lock(&self.mailbox.replies).remove(&done.indices()[0]));
        Ok(PyBytes::new(py, &reply.ok_or_else(|| refuse("the helpers were stopped"))?))
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        // The child of a fork has no workers to wake, and one of them may have held the lock.
        if self.process == std::process::id() {
            lock(&self.mailbox.jobs).is_closed = true;
            self.mailbox.posted.notify_all();
        }
    }
}
