//! How much of its limit a store has used. The numbers are in a file, whose lock a writer must hold.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Key;
use super::claims::LiveClaims;
use super::eviction::Evictor;
use super::grant::{self, Grant};
use super::private::private_file;
use super::shelves::{for_each_entry, size_on_disk, top_level};

/// What a killed process of release 0.2.0 may have left of an entry.
const INCOMING: &str = "incoming";
/// A grant has this share of the room that is free, up to a size, beyond the entry that it is for.
const GRANTED_SHARE: u64 = 64;
const MOST_GRANTED_BYTES: u64 = 128 << 20;
const FILE_NAME: &str = "used";
/// A process that is stopped while it holds the lock must not stop the others. They wait this
/// long, and then add nothing until it is free.
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Default)]
struct Used {
    all: u64,
    caches: u64,
}

/// What one process remembers.
#[derive(Default)]
pub(super) struct LedgerState {
    has_recounted: bool,
    lock_is_stuck: bool,
    /// For the limit of the whole store, and for that of caches.
    evictors: [Evictor; 2],
    /// For other entries and for those of caches, each with the bytes that are left of it.
    grants: [Option<(Arc<Grant>, u64)>; 2],
}

impl LedgerState {
    /// Takes room for an entry from what was granted earlier.
    pub fn take_granted(&mut self, bytes: u64, key: Key) -> Option<Arc<Grant>> {
        let (grant, left) = self.grants[usize::from(key.cache_limit.is_some())].as_mut()?;
        *left = left.checked_sub(bytes)?;
        Some(Arc::clone(grant))
    }
}

pub(super) struct Ledger<'a> {
    file: File,
    folder: &'a Path,
    limit: u64,
    state: &'a mut LedgerState,
}

impl<'a> Ledger<'a> {
    pub fn open_file(folder: &Path) -> io::Result<File> {
        private_file().open(folder.join(FILE_NAME))
    }

    /// The system frees the lock if the process dies.
    pub fn lock(folder: &'a Path, limit: u64, state: &'a mut LedgerState) -> io::Result<Self> {
        let (file, since) = (Self::open_file(folder)?, Instant::now());
        while let Err(error) = file.try_lock() {
            state.lock_is_stuck |= since.elapsed() > LOCK_PATIENCE;
            if state.lock_is_stuck || !matches!(error, TryLockError::WouldBlock) {
                return Err(error.into());
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        state.lock_is_stuck = false;
        Ok(Self { file, folder, limit, state })
    }

    /// Room for an entry of `added` bytes, and some more for the next. `remove` frees `replaced` bytes.
    pub fn grant(
        &mut self,
        added: u64,
        replaced: u64,
        key: Key,
        remove: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<Option<Arc<Grant>>> {
        let (folder, is_for_cache) = (self.folder, key.cache_limit.is_some());
        self.give_back_grant(is_for_cache)?;
        let free = self.read().map_or(0, |used| {
            let in_cache =
                key.cache_limit.map_or(u64::MAX, |most| most.saturating_sub(used.caches));
            in_cache.min(self.limit.saturating_sub(used.all)).saturating_sub(added)
        });
        let extra =
            Some((free / GRANTED_SHARE).min(MOST_GRANTED_BYTES)).filter(|&extra| extra >= added);
        let (extra, mut grant) = (extra.unwrap_or(0), None);
        self.spend(added + extra, replaced, key, || {
            grant = Some(Arc::new(Grant::new(folder, added + extra, is_for_cache)?));
            remove()
        })?;
        self.state.grants[usize::from(is_for_cache)] =
            grant.clone().filter(|_| extra > 0).map(|own| (own, extra));
        Ok(grant)
    }

    /// Ends this process's grant, if it has one.
    fn give_back_grant(&mut self, is_of_cache: bool) -> io::Result<()> {
        let Some((_, bytes)) = self.state.grants[usize::from(is_of_cache)].take() else {
            return Ok(());
        };
        let Some(Used { all, caches }) = self.read() else { return Ok(()) };
        let caches = caches.saturating_sub(if is_of_cache { bytes } else { 0 });
        self.write(Used { all: all.saturating_sub(bytes), caches })
    }

    /// Runs `write`, which takes `added` bytes for an entry and frees `replaced`, if that keeps the
    /// limits, and tells whether it did.
    pub fn spend(
        &mut self,
        added: u64,
        replaced: u64,
        key: Key,
        write: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<bool> {
        let (limit, cache_limit) = (self.limit, key.cache_limit);
        let changed = |bytes: u64| bytes.saturating_sub(replaced).saturating_add(added);
        let after = |used: Used| Used {
            all: changed(used.all),
            caches: if cache_limit.is_some() { changed(used.caches) } else { used.caches },
        };
        let fits = |used: Used| {
            after(used).all <= limit && after(used).caches <= cache_limit.unwrap_or(u64::MAX)
        };
        let mut used = match self.read() {
            Some(used) if fits(used) || self.state.has_recounted => used,
            // Entries may have been deleted, or counted by a process that was then killed.
            _ => self.recount()?,
        };
        while !fits(used) && added > replaced {
            if !self.make_room(after(used), key) {
                return Ok(false);
            }
            used = self.recount()?;
        }
        // Before the entry, so that a kill in between errs on the safe side.
        self.write(after(used))?;
        write().map(|()| true).or_else(|failure| self.write(used).and(Err(failure)))
    }

    /// Frees what `wanted` is over one of the limits by, and tells whether it could. Only an entry that
    /// is claimed itself may take the place of others.
    fn make_room(&mut self, wanted: Used, key: Key) -> bool {
        let (only_caches, bytes, limit) = match key.cache_limit {
            Some(limit) if wanted.caches > limit => (true, wanted.caches, limit),
            _ => (false, wanted.all, self.limit),
        };
        let (live, evictor) =
            (LiveClaims::find(self.folder), &mut self.state.evictors[usize::from(only_caches)]);
        live.covers(&key.covering)
            && evictor.free(self.folder, &live, only_caches, bytes - limit, limit)
    }

    fn read(&mut self) -> Option<Used> {
        let mut text = String::new();
        self.file.rewind().ok()?;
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
        self.state.grants = Default::default();
        let mut used = Used { all: size_on_disk(0), caches: 0 };
        let mut count = |len: u64, is_of_cache: bool| {
            used.all += size_on_disk(len);
            used.caches += if is_of_cache { size_on_disk(len) } else { 0 };
        };
        // These first, since an entry may be finished and its grant ended meanwhile.
        grant::live(self.folder).for_each(|(bytes, is_of_cache)| count(bytes, is_of_cache));
        top_level(self.folder).for_each(|(_, is_of_cache)| count(0, is_of_cache));
        for_each_entry(self.folder, |entry, is_of_cache| {
            count(entry.metadata().map_or(0, |own| own.len()), is_of_cache)
        });
        self.write(used).map(|()| used)
    }
}

impl Drop for Ledger<'_> {
    fn drop(&mut self) {
        // Closing would not do: the child of a `fork` in another thread may have the file open too.
        let _freed_on_close_anyway = self.file.unlock();
    }
}
