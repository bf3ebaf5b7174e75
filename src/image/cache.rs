//! Decoded pictures, kept within a budget: in this process, or in the store on disk.
//!
//! A cache fills and then keeps what it has: under shuffling, eviction would only trade one miss for
//! another.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::{cast, pod_read_unaligned};
use once_cell::race::OnceBox;

use super::decode::{Input, Opened, Original};
use super::picture::{Picture, Raster, drop_fourth_bytes};
use super::turn::Turn;
use crate::disk_store::{Entry, Key};
use crate::memory::Arena;
use crate::{DiskStore, Result};

/// What the allocator and the entry add to a picture's own bytes.
const OVERHEAD: u64 = 96;

struct Kept {
    rgb: Box<[u8]>,
    width: usize,
    height: usize,
    original: Original,
}

pub(super) struct MemoryCache {
    entries: Box<[OnceBox<Kept>]>,
    budget: u64,
    used: AtomicU64,
}

impl MemoryCache {
    pub fn new(pictures: usize, budget: u64) -> Self {
        Self { entries: (0..pictures).map(|_| OnceBox::new()).collect(), budget, used: 0.into() }
    }

    /// The most memory that it can come to hold, if no picture has more than `pixels`.
    pub fn most_bytes(&self, pixels: u64) -> u64 {
        let all = (self.entries.len() as u64).saturating_mul(cost(pixels));
        all.min(self.budget).saturating_add(size_of_val(&*self.entries) as u64)
    }

    pub fn used_bytes(&self) -> u64 {
        self.used.load(Relaxed)
    }

    pub fn has_room_for(&self, (width, height): (usize, usize)) -> bool {
        self.used_bytes().saturating_add(cost(width as u64 * height as u64)) <= self.budget
    }

    pub fn get(&self, index: usize) -> Option<Opened<'_>> {
        let Kept { ref rgb, width, height, original } = *self.entries[index].get()?;
        let input = Input::Raster(Raster { samples: rgb, width, height, channels: 3 });
        Some(Opened { input, original })
    }

    pub fn emptied(&self) -> Self {
        Self::new(self.entries.len(), self.budget)
    }

    pub fn offer(&self, index: usize, picture: &Picture<'_>, original: Original) {
        let (width, height) = (picture.width, picture.height);
        let cost = cost(picture.pixels.len() as u64);
        let reserved = self.used.fetch_update(Relaxed, Relaxed, |used| {
            Some(used + cost).filter(|&sum| sum <= self.budget)
        });
        let kept = || Box::new(Kept { rgb: picture.to_rgb(), width, height, original });
        if reserved.is_ok() && self.entries[index].set(kept()).is_err() {
            // Another pass stored it first.
            self.used.fetch_sub(cost, Relaxed);
        }
    }
}

fn cost(pixels: u64) -> u64 {
    pixels.saturating_mul(3).saturating_add(OVERHEAD)
}

/// After a stored picture's rows: its width and height, those of the original, and that one's
/// orientation. At the end, they are in a block that is on average half as long as the first.
type Trailer = [u32; 5];
const TRAILER_BYTES: usize = size_of::<Trailer>();

/// A picture in the store, of which only the rows of the crop are read.
pub(super) struct StoredPicture {
    entry: Entry,
    pub size: (usize, usize),
    pub original: Original,
}

impl StoredPicture {
    pub fn add(
        store: &DiskStore,
        key: Key,
        picture: &Picture<'_>,
        original: Original,
        arena: &Arena<'_>,
    ) -> Result<()> {
        let Original { size: (width, height), turn } = original;
        let trailer: Trailer =
            [picture.width, picture.height, width, height, turn.exif_tag().into()]
                .map(|n| n as u32);
        let bytes = arena.to_overwrite(3 * picture.pixels.len() + TRAILER_BYTES)?;
        let (rgb, end) = bytes.split_at_mut(3 * picture.pixels.len());
        drop_fourth_bytes(picture.pixels, rgb);
        end.copy_from_slice(&cast::<_, [u8; TRAILER_BYTES]>(trailer));
        store.add(key, bytes);
        Ok(())
    }

    pub fn open(store: &DiskStore, key: Key, arena: &Arena<'_>) -> Result<Option<Self>> {
        let Some(entry) = store.entry(key).filter(|entry| entry.len() > TRAILER_BYTES) else {
            return Ok(None);
        };
        let rgb_bytes = entry.len() - TRAILER_BYTES;
        let Some(trailer) = entry.part(rgb_bytes..entry.len(), arena)? else { return Ok(None) };
        let [width, height, original_width, original_height, orientation] =
            pod_read_unaligned::<Trailer>(trailer).map(|n| n as usize);
        let original = Original {
            size: (original_width, original_height),
            turn: Turn::of_exif(Some(orientation as u64)),
        };
        let is_whole = width.saturating_mul(height).saturating_mul(3) == rgb_bytes;
        Ok(is_whole.then_some(Self { entry, size: (width, height), original }))
    }

    /// None if they are damaged.
    pub fn rows<'a>(&self, rows: Range<usize>, arena: &'a Arena<'_>) -> Result<Option<Raster<'a>>> {
        let (width, height) = (self.size.0, rows.len());
        let samples = self.entry.part(3 * width * rows.start..3 * width * rows.end, arena)?;
        Ok(samples.map(|samples| Raster { samples, width, height, channels: 3 }))
    }
}
