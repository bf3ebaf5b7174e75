//! Where a dataset keeps what it has decoded: in this process, or in the store on disk.
//!
//! A cache fills and then keeps what it has: under shuffling, eviction would only trade one miss for
//! another.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use once_cell::race::OnceBox;

use super::{CacheRoom, Key, Record, Records, Value};
use crate::DiskStore;
use crate::disk_store::Key as StoreKey;
use crate::storage::Files;

/// What the allocator and the entry add to a sample's own bytes.
const OVERHEAD: u64 = 96;

/// Clones share it.
#[derive(Clone)]
pub(crate) enum Cache<T> {
    Nowhere,
    Memory(Arc<MemoryCache<T>>),
    /// `kind` says what is made from a file, with every option.
    Store {
        store: DiskStore,
        limit: u64,
        kind: Arc<str>,
    },
}

/// The store, with a claim on the entries of this kind that are made of these files.
pub(crate) fn claimed(store: &DiskStore, kind: &str, files: &Files) -> DiskStore {
    let claim = |store: DiskStore, place: String| store.claiming(kind, &place);
    files.common_places().into_iter().fold(store.unclaimed(), claim)
}

impl<T> Cache<T> {
    /// In a store, it claims the entries of the files under `key`.
    pub fn new(room: Option<&CacheRoom>, records: &dyn Records, key: &Key, kind: &str) -> Self {
        let Some(&CacheRoom { bytes, ref store }) = room else { return Self::Nowhere };
        let Some((store, files)) = store.as_ref().zip(records.files(key)) else {
            let entries = (0..records.len()).map(|_| OnceBox::new()).collect();
            return Self::Memory(Arc::new(MemoryCache { entries, budget: bytes, used: 0.into() }));
        };
        Self::Store { store: claimed(store, kind, files), limit: bytes, kind: kind.into() }
    }

    #[inline]
    pub fn in_memory(&self, record: Record<'_>) -> Option<&T> {
        self.memory()?.entries[record.index?].get()
    }

    pub fn memory(&self) -> Option<&MemoryCache<T>> {
        match self {
            Self::Memory(cache) => Some(cache),
            _ => None,
        }
    }

    /// Where the entry of the file under `key` would be. `part` says from which part of the file it is made.
    pub fn place_in_store(
        &self,
        record: Record<'_>,
        key: &Key,
        part: impl Display,
    ) -> Option<(&DiskStore, StoreKey)> {
        let Self::Store { store, limit, kind } = self else { return None };
        let Value::File(files, number) = record.get(key).ok()? else { return None };
        Some((store, files.identity(number)?.key(kind, part).cached(*limit)))
    }

    /// Whether it has that entry, as far as can be told without waiting for a remote store.
    pub fn holds(&self, record: Record<'_>, key: &Key, part: impl Display) -> bool {
        let is_known =
            matches!(record.get(key), Ok(Value::File(files, number)) if files.is_looked_up(number));
        let is_stored = || {
            self.place_in_store(record, key, part)
                .is_some_and(|(store, key)| store.entry(key).is_some())
        };
        self.in_memory(record).is_some() || (is_known && is_stored())
    }
}

pub(crate) struct MemoryCache<T> {
    entries: Box<[OnceBox<T>]>,
    budget: u64,
    used: AtomicU64,
}

impl<T> MemoryCache<T> {
    /// The most memory that it can come to hold, if no entry has more than `bytes`.
    pub fn most_bytes(&self, bytes: u64) -> u64 {
        let all = (self.entries.len() as u64).saturating_mul(bytes.saturating_add(OVERHEAD));
        all.min(self.budget).saturating_add(size_of_val(&*self.entries) as u64)
    }

    pub fn used_bytes(&self) -> u64 {
        self.used.load(Relaxed)
    }

    pub fn has_room_for(&self, bytes: u64) -> bool {
        self.used_bytes().saturating_add(bytes + OVERHEAD) <= self.budget
    }

    /// Makes and keeps an entry of `bytes`, if there is room.
    pub fn offer(&self, index: usize, bytes: u64, make: impl FnOnce() -> T) {
        let cost = bytes + OVERHEAD;
        let reserved = self.used.fetch_update(Relaxed, Relaxed, |used| {
            Some(used + cost).filter(|&sum| sum <= self.budget)
        });
        if reserved.is_ok() && self.entries[index].set(Box::new(make())).is_err() {
            // Another pass stored it first.
            self.used.fetch_sub(cost, Relaxed);
        }
    }
}
