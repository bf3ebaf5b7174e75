//! What is kept of videos between samples: indexes that are slow to make, and on request, frames.
//!
//! Short indexes, long indexes and frames each have a quota. Nothing is evicted: once a quota is used up, no more is added.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use once_cell::race::OnceBox;

use super::index::{Index, PacketAccess};
use super::input::VideoFile;
use crate::disk_store::{Identity, Key as StoreKey};
use crate::memory::Arena;
use crate::system::fork::PerProcess;
use crate::system::lock;
use crate::{DiskStore, Result};

/// The room for the indexes of short videos is small, so that a pass over many stays flat.
const SHORT_INDEX_BYTES: u64 = 2 << 20;
const LONG_INDEX_BYTES: u64 = 32 << 20;
/// An MP4 file with fewer frames is indexed in less time than one of them takes to decode.
const LONG_FRAMES: usize = 2000;
/// What the allocator adds to a frame, and the map to an index.
const OVERHEAD: u64 = 64;

pub(super) struct CachedVideo {
    pub index: Index,
    /// Empty unless frames are kept in memory.
    frames: Box<[OnceBox<Box<[u8]>>]>,
}

/// The bytes that are in use of one quota.
#[derive(Default)]
struct Quota(AtomicU64);

impl Quota {
    /// Adds `bytes`, unless the sum would pass `size`.
    fn take(&self, bytes: u64, size: u64) -> bool {
        self.0
            .fetch_update(Relaxed, Relaxed, |used| Some(used + bytes).filter(|&sum| sum <= size))
            .is_ok()
    }
}

#[derive(Default)]
struct Entries {
    /// By a hash of each file's name, or for a video that is no file of its own, by its record's number.
    videos: Mutex<HashMap<u128, Arc<CachedVideo>>>,
    short: Quota,
    long: Quota,
    frames: Quota,
}

pub(super) enum FrameStorage {
    Nowhere,
    Memory {
        bytes: u64,
    },
    /// `kind` says what is made from a file, with every option.
    Store {
        store: DiskStore,
        limit: u64,
        kind: Arc<str>,
    },
}

pub(super) struct Cache {
    kept: PerProcess<Entries>,
    frames: FrameStorage,
}

impl Cache {
    pub fn new(frames: FrameStorage) -> Self {
        Self { kept: PerProcess::new(), frames }
    }

    /// The most memory that it can come to hold for so many videos.
    pub fn most_bytes(&self, videos: usize) -> u64 {
        let frames = if let FrameStorage::Memory { bytes } = self.frames { bytes } else { 0 };
        frames.saturating_add((SHORT_INDEX_BYTES + LONG_INDEX_BYTES).min(videos as u64 * (4 << 20)))
    }

    pub fn get(&self, name: u128) -> Option<Arc<CachedVideo>> {
        lock(&self.kept.get().videos).get(&name).cloned()
    }

    /// Keeps an index under its video's name, if there is a name and the index is worth its memory.
    pub fn offer(
        &self,
        name: Option<u128>,
        index: Index,
        input: &VideoFile<'_>,
    ) -> Arc<CachedVideo> {
        let (kept, count, bytes) =
            (self.kept.get(), index.frames.len(), index.held_bytes() + 2 * OVERHEAD);
        let mut cached = CachedVideo { index, frames: Box::default() };
        let Some(name) = name else { return Arc::new(cached) };
        let mut videos = lock(&kept.videos);
        if let Some(of_other_thread) = videos.get(&name) {
            return Arc::clone(of_other_thread);
        }
        let is_slow_to_index = input.is_remote()
            || cached.index.storage != PacketAccess::InPlace
            || cached.index.is_ordered_by_decoding;
        // Room for one frame is left over, or the index would use up the quota of frames for nothing.
        let least = 2 * cached.index.stream.pixels();
        let is_kept = match self.frames {
            FrameStorage::Memory { bytes: size }
                if kept.frames.take(bytes + 8 * count as u64, size.saturating_sub(least)) =>
            {
                cached.frames = (0..count).map(|_| OnceBox::new()).collect();
                true
            }
            _ if count >= LONG_FRAMES => kept.long.take(bytes, LONG_INDEX_BYTES),
            _ => is_slow_to_index && kept.short.take(bytes, SHORT_INDEX_BYTES),
        };
        let cached = Arc::new(cached);
        videos.extend(is_kept.then(|| (name, Arc::clone(&cached))));
        cached
    }

    /// Where one video's frames are kept, if anywhere.
    pub fn frame_cache<'a>(
        &'a self,
        cached: &'a CachedVideo,
        identity: impl FnOnce() -> Option<Identity>,
    ) -> Option<FrameCache<'a>> {
        match &self.frames {
            &FrameStorage::Memory { bytes } if !cached.frames.is_empty() => {
                Some(FrameCache::Memory {
                    frames: &cached.frames,
                    used: &self.kept.get().frames.0,
                    size: bytes,
                })
            }
            FrameStorage::Store { store, limit, kind } => {
                Some(FrameCache::Store { store, limit: *limit, kind, identity: identity()? })
            }
            _ => None,
        }
    }
}

/// The cached frames of one video.
pub(super) enum FrameCache<'a> {
    Memory { frames: &'a [OnceBox<Box<[u8]>>], used: &'a AtomicU64, size: u64 },
    Store { store: &'a DiskStore, limit: u64, kind: &'a str, identity: Identity },
}

impl FrameCache<'_> {
    fn key(identity: &Identity, kind: &str, limit: u64, frame: usize) -> StoreKey {
        identity.key(kind, format_args!(" frame {frame}")).cached(limit)
    }

    pub fn get<'a>(&'a self, frame: usize, arena: &'a Arena<'_>) -> Result<Option<&'a [u8]>> {
        match self {
            Self::Memory { frames, .. } => Ok(frames[frame].get().map(|own| &**own)),
            Self::Store { store, limit, kind, identity } => store
                .entry(Self::key(identity, kind, *limit, frame))
                .map_or(Ok(None), |entry| entry.part(0..entry.len(), arena)),
        }
    }

    pub fn has(&self, frame: usize) -> bool {
        match self {
            Self::Memory { frames, .. } => frames[frame].get().is_some(),
            Self::Store { store, limit, kind, identity } => {
                store.entry(Self::key(identity, kind, *limit, frame)).is_some()
            }
        }
    }

    pub fn has_room(&self, frame: usize, bytes: u64) -> bool {
        match self {
            Self::Memory { used, size, .. } => used.load(Relaxed) + bytes + OVERHEAD <= *size,
            Self::Store { store, limit, kind, identity } => {
                !store.has_refused(Self::key(identity, kind, *limit, frame))
            }
        }
    }

    pub fn add(&self, frame: usize, bytes: Box<[u8]>) {
        match self {
            Self::Memory { frames, used, size } => {
                let cost = bytes.len() as u64 + OVERHEAD;
                let fits = used
                    .fetch_update(Relaxed, Relaxed, |used| {
                        Some(used + cost).filter(|sum| sum <= size)
                    })
                    .is_ok();
                if fits && frames[frame].set(Box::new(bytes)).is_err() {
                    used.fetch_sub(cost, Relaxed);
                }
            }
            Self::Store { store, limit, kind, identity } => {
                store.add(Self::key(identity, kind, *limit, frame), &bytes)
            }
        }
    }
}
