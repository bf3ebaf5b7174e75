//! What is kept of videos between samples: indexes that are dear to make, and on request, frames.
//!
//! Each room fills, and then keeps what it has.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use once_cell::race::OnceBox;

use super::index::{Index, Storage};
use super::input::Input;
use crate::disk_store::{Identity, Key as StoreKey};
use crate::memory::Arena;
use crate::system::fork::PerProcess;
use crate::system::lock;
use crate::{DiskStore, Result};

/// The room for the indexes of short videos is small, so that a pass over many stays flat.
const SHORT_ROOM: u64 = 2 << 20;
const LONG_ROOM: u64 = 32 << 20;
/// An MP4 file with fewer frames is indexed in less time than one of them takes to decode.
const LONG_FRAMES: usize = 2000;
/// What the allocator adds to a frame, and the map to an index.
const OVERHEAD: u64 = 64;

pub(super) struct Known {
    pub index: Index,
    /// Empty unless frames are kept in memory.
    frames: Box<[OnceBox<Box<[u8]>>]>,
}

#[derive(Default)]
struct Room(AtomicU64);

impl Room {
    fn take(&self, bytes: u64, size: u64) -> bool {
        self.0
            .fetch_update(Relaxed, Relaxed, |used| Some(used + bytes).filter(|&sum| sum <= size))
            .is_ok()
    }
}

#[derive(Default)]
struct Kept {
    /// By a hash of each video's name.
    videos: Mutex<HashMap<u128, Arc<Known>>>,
    short: Room,
    long: Room,
    frames: Room,
}

pub(super) enum Frames {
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
    kept: PerProcess<Kept>,
    frames: Frames,
}

impl Cache {
    pub fn new(frames: Frames) -> Self {
        Self { kept: PerProcess::new(), frames }
    }

    /// The most memory that it can come to hold for so many videos.
    pub fn most_bytes(&self, videos: usize) -> u64 {
        let frames = if let Frames::Memory { bytes } = self.frames { bytes } else { 0 };
        frames.saturating_add((SHORT_ROOM + LONG_ROOM).min(videos as u64 * (4 << 20)))
    }

    pub fn get(&self, name: u128) -> Option<Arc<Known>> {
        lock(&self.kept.get().videos).get(&name).cloned()
    }

    /// Keeps it under its name, if it has one and is worth its room.
    pub fn offer(&self, name: Option<u128>, index: Index, input: &Input<'_>) -> Arc<Known> {
        let (kept, count, bytes) =
            (self.kept.get(), index.frames.len(), index.held_bytes() + 2 * OVERHEAD);
        let mut known = Known { index, frames: Box::default() };
        let Some(name) = name else { return Arc::new(known) };
        let mut videos = lock(&kept.videos);
        if let Some(of_other_thread) = videos.get(&name) {
            return Arc::clone(of_other_thread);
        }
        let is_dear = input.is_remote()
            || known.index.storage != Storage::InPlace
            || known.index.is_by_decoding;
        // With room for the index alone, it would only push frames out.
        let least = 2 * known.index.stream.pixels();
        let is_kept = match self.frames {
            Frames::Memory { bytes: size }
                if kept.frames.take(bytes + 8 * count as u64, size.saturating_sub(least)) =>
            {
                known.frames = (0..count).map(|_| OnceBox::new()).collect();
                true
            }
            _ if count >= LONG_FRAMES => kept.long.take(bytes, LONG_ROOM),
            _ => is_dear && kept.short.take(bytes, SHORT_ROOM),
        };
        let known = Arc::new(known);
        videos.extend(is_kept.then(|| (name, Arc::clone(&known))));
        known
    }

    /// Where one video's frames are kept, if anywhere.
    pub fn shelf<'a>(
        &'a self,
        known: &'a Known,
        identity: impl FnOnce() -> Option<Identity>,
    ) -> Option<Shelf<'a>> {
        match &self.frames {
            &Frames::Memory { bytes } if !known.frames.is_empty() => Some(Shelf::Memory {
                frames: &known.frames,
                used: &self.kept.get().frames.0,
                size: bytes,
            }),
            Frames::Store { store, limit, kind } => {
                Some(Shelf::Store { store, limit: *limit, kind, identity: identity()? })
            }
            _ => None,
        }
    }
}

pub(super) enum Shelf<'a> {
    Memory { frames: &'a [OnceBox<Box<[u8]>>], used: &'a AtomicU64, size: u64 },
    Store { store: &'a DiskStore, limit: u64, kind: &'a str, identity: Identity },
}

impl Shelf<'_> {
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
