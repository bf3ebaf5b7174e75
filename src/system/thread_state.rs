//! Whether a thread is running, as another thread sees it.

use std::io::Read;
use std::path::{Path, PathBuf};

/// Linux's file about one thread. Other systems have none.
pub(crate) struct ThreadState(PathBuf);

impl ThreadState {
    pub fn of_this_thread() -> Option<Self> {
        let folder = std::fs::read_link("/proc/thread-self").ok()?;
        Some(Self(Path::new("/proc").join(folder).join("stat")))
    }

    /// Whether it has a CPU or is in line for one. False if that cannot be told.
    pub fn is_runnable(&self) -> bool {
        // The line starts `id (name) state`, and a name has 15 bytes at most.
        let mut start = [0; 32];
        let read = std::fs::File::open(&self.0).and_then(|mut file| file.read_exact(&mut start));
        let after_name = start.iter().rposition(|&byte| byte == b')');
        read.is_ok() && after_name.is_some_and(|at| start.get(at + 2) == Some(&b'R'))
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::ThreadState;

    #[test]
    fn a_thread_that_waits_is_not_runnable() {
        let own = ThreadState::of_this_thread().unwrap();
        assert!(own.is_runnable());
        let until_it_is_joining = move || {
            while own.is_runnable() {
                std::thread::yield_now();
            }
        };
        std::thread::spawn(until_it_is_joining).join().unwrap();
    }
}
