//! Turns signals into an orderly stop.

use std::time::{Duration, Instant};

use batchwell::CancelHandle;

use crate::outcome::{INTERRUPTED, Outcome};

/// From now on, Ctrl-C, a hang-up or a scheduler's SIGTERM cancels the handle. Until now nothing has
/// been written, so the default of ending at once was right.
pub fn cancel_on_signal(cancel: CancelHandle) -> Outcome {
    let mut first = None;
    let handler = move || {
        cancel.cancel();
        // Launchers send two at once. A later one means that the orderly stop is stuck.
        if first.get_or_insert_with(Instant::now).elapsed() > Duration::from_secs(1) {
            std::process::exit(INTERRUPTED.into());
        }
    };
    Ok(keeping_ignored_hang_up(|| ctrlc::set_handler(handler))?)
}

/// `nohup` has the process ignore SIGHUP, and `ctrlc` would handle it all the same.
#[cfg(unix)]
#[allow(unsafe_code)]
fn keeping_ignored_hang_up<T>(set_handlers: impl FnOnce() -> T) -> T {
    // SAFETY: all zeros is a valid `sigaction`. With no new action, the call only writes the old one.
    let was_ignored = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    };
    let result = set_handlers();
    if was_ignored {
        // SAFETY: ignoring a signal runs no code.
        unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
    }
    result
}

#[cfg(not(unix))]
fn keeping_ignored_hang_up<T>(set_handlers: impl FnOnce() -> T) -> T {
    set_handlers()
}
