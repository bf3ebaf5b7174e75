//! Ends a helper process when its trainer has gone, even while a sample holds the GIL.
#![allow(unsafe_code)]

use std::os::fd::RawFd;
use std::os::unix::process::parent_id;

use pyo3::prelude::*;

const BETWEEN_CHECKS_MS: i32 = 100;

/// Starts a thread that ends this process when `sentinel` closes or its parent changes.
///
/// `sentinel` is a pipe that closes with the trainer, unless the trainer's other children hold it open.
/// Watching the parent alone would not do either, since the parent may be a fork server.
#[pyfunction]
pub fn exit_with_parent(sentinel: RawFd) -> PyResult<()> {
    let parent = parent_id();
    std::thread::Builder::new().name("batchwell-lifeline".into()).spawn(move || {
        let mut pipe = libc::pollfd { fd: sentinel, events: libc::POLLIN, revents: 0 };
        // SAFETY: the pointer is to one `pollfd` that outlives the call.
        while unsafe { libc::poll(&mut pipe, 1, BETWEEN_CHECKS_MS) } <= 0 && parent_id() == parent {
        }
        // SAFETY: it has no conditions. Unlike `exit`, it runs no handler that could wait for a lock.
        unsafe { libc::_exit(1) }
    })?;
    Ok(())
}
