//! Where a dataset keeps what it has decoded: in this process, or in the store on disk.
//!
//! A cache fills and then keeps what it has: under shuffling, eviction would only trade one miss for
//! another.
// Each format uses only some of this.
#![cfg_attr(not(feature = "image"), allow(dead_code))]

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use once_cell::race::OnceBox;

use crate::DiskStore;
use crate::disk_store::Key;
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

impl<T> Cache<T> {
    pub fn in_memory(samples: usize, budget: u64) -> Self {
        let entries = (0..samples).map(|_| OnceBox::new()).collect();
        Self::Memory(Arc::new(MemoryCache { entries, budget, used: 0.into() }))
    }

    /// It claims the entries of these files.
    pub fn in_store(store: &DiskStore, limit: u64, files: &Files, kind: &str) -> Self {
        let claim = |store: DiskStore, place: String| store.claiming(kind, &place);
        let store = files.common_places().into_iter().fold(store.unclaimed(), claim);
        Self::Store { store, limit, kind: kind.into() }
    }

    /// One of the same size for another kind of entry, which shares nothing in memory with this one.
    pub fn for_other_kind(&self, files: &Files, kind: &str) -> Self {
        match self {
            Self::Nowhere => Self::Nowhere,
            Self::Memory(cache) => Self::in_memory(cache.entries.len(), cache.budget),
            Self::Store { store, limit, .. } => Self::in_store(store, *limit, files, kind),
        }
    }

    pub fn memory(&self) -> Option<&MemoryCache<T>> {
        match self {
            Self::Memory(cache) => Some(cache),
            _ => None,
        }
    }

    /// Where a file's entry would be. `part` says from which part of the file it is made.
    pub fn place_in_store(
        &self,
        files: &Files,
        index: usize,
        part: impl std::fmt::Display,
    ) -> Option<(&DiskStore, Key)> {
        let Self::Store { store, limit, kind } = self else { return None };
        Some((store, files.identity(index)?.key(kind, part).cached(*limit)))
    }

    /// Whether it has a file's entry, as far as can be told without waiting for a remote store.
    pub fn holds<'a>(
        &self,
        files: &Files,
        index: usize,
        place: impl FnOnce() -> Option<(&'a DiskStore, Key)>,
    ) -> bool {
        match self.memory() {
            Some(cache) => cache.get(index).is_some(),
            None => {
                files.is_looked_up(index)
                    && place().is_some_and(|(store, key)| store.entry(key).is_some())
            }
        }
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

    pub fn get(&self, index: usize) -> Option<&T> {
        self.entries[index].get()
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
