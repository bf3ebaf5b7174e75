//! How much of its limit a store has used. The numbers are in a file, whose lock a writer must hold.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use super::private::private_file;

/// Each entry is written under this name first. Since that is done under the ledger's lock, a
/// killed process leaves at most one such file, and the next entry takes its place.
pub(super) const INCOMING: &str = "incoming";
const FILE_NAME: &str = "used";
/// A process that is stopped while it holds the lock must not stop the others. They wait this
/// long, and then add nothing until it is free.
const LOCK_PATIENCE: Duration = Duration::from_secs(5);
const DISK_BLOCK: u64 = 4096;
/// How the names of the folders start that hold the entries of caches.
pub(super) const CACHE_SHELF: &str = "cache-";

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub all: u64,
    /// Only for an entry of a cache.
    pub caches: Option<u64>,
}

#[derive(Clone, Copy, Default)]
struct Used {
    all: u64,
    caches: u64,
}

/// What a file of this length takes, or a folder.
pub(super) fn size_on_disk(len: u64) -> u64 {
    len.max(1).next_multiple_of(DISK_BLOCK)
}

/// What one process remembers.
#[derive(Default)]
pub(super) struct LedgerState {
    has_recounted: bool,
    lock_is_stuck: bool,
}

pub(super) struct Ledger<'a> {
    file: File,
    folder: &'a Path,
    state: &'a mut LedgerState,
}

impl<'a> Ledger<'a> {
    pub fn open_file(folder: &Path) -> io::Result<File> {
        private_file().open(folder.join(FILE_NAME))
    }

    /// The system frees the lock if the process dies.
    pub fn lock(folder: &'a Path, state: &'a mut LedgerState) -> io::Result<Self> {
        let (file, since) = (Self::open_file(folder)?, Instant::now());
        while let Err(error) = file.try_lock() {
            state.lock_is_stuck |= since.elapsed() > LOCK_PATIENCE;
            if state.lock_is_stuck || !matches!(error, TryLockError::WouldBlock) {
                return Err(error.into());
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        state.lock_is_stuck = false;
        Ok(Self { file, folder, state })
    }

    /// Runs `write`, which takes `added` bytes and frees `replaced`, if that keeps the limits, and
    /// tells whether it did.
    pub fn spend(
        &mut self,
        added: u64,
        replaced: u64,
        limits: Limits,
        write: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<bool> {
        let changed = |bytes: u64| bytes.saturating_sub(replaced).saturating_add(added);
        let after = |used: Used| Used {
            all: changed(used.all),
            caches: if limits.caches.is_some() { changed(used.caches) } else { used.caches },
        };
        let fits = |used: Used| {
            after(used).all <= limits.all && after(used).caches <= limits.caches.unwrap_or(u64::MAX)
        };
        let used = match self.read() {
            Some(used) if fits(used) || self.state.has_recounted => used,
            // Entries may have been deleted, or counted by a process that was then killed.
            _ => self.recount()?,
        };
        if !fits(used) && added > replaced {
            return Ok(false);
        }
        // Before the entry, so that a kill in between errs on the safe side.
        self.write(after(used))?;
        write().map(|()| true).or_else(|failure| self.write(used).and(Err(failure)))
    }

    fn read(&mut self) -> Option<Used> {
        let mut text = String::new();
        (&self.file).take(64).read_to_string(&mut text).ok()?;
        let (all, caches) = text.strip_suffix('\n')?.split_once(' ')?;
        Some(Used { all: all.parse().ok()?, caches: caches.parse().ok()? })
    }

    /// Always of one length, so that a full disk can still take it.
    fn write(&mut self, Used { all, caches }: Used) -> io::Result<()> {
        self.file.rewind()?;
        self.file.write_all(format!("{all:020} {caches:020}\n").as_bytes())
    }

    fn recount(&mut self) -> io::Result<Used> {
        self.state.has_recounted = true;
        let _may_not_exist = fs::remove_file(self.folder.join(INCOMING));
        self.file.set_len(0)?;
        let mut used = Used { all: size_on_disk(0), caches: 0 };
        for shelf in fs::read_dir(self.folder)? {
            let shelf = shelf?;
            let entries = fs::read_dir(shelf.path()).into_iter().flatten().flatten();
            let sizes = entries.flat_map(|entry| entry.metadata()).map(|m| size_on_disk(m.len()));
            let bytes = size_on_disk(0) + sizes.sum::<u64>();
            used.all += bytes;
            if shelf.file_name().to_string_lossy().starts_with(CACHE_SHELF) {
                used.caches += bytes;
            }
        }
        self.write(used).map(|()| used)
    }
}

impl Drop for Ledger<'_> {
    fn drop(&mut self) {
        // Closing would not do: the child of a `fork` in another thread may have the file open too.
        let _freed_on_close_anyway = self.file.unlock();
    }
}
