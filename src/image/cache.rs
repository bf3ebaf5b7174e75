//! Decoded pictures, kept within a budget.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use once_cell::race::OnceBox;

use super::decode::Input;
use super::picture::{Picture, Raster};

/// What the allocator and the entry add to a picture's own bytes.
const OVERHEAD: u64 = 64;

struct Stored {
    rgb: Box<[u8]>,
    width: usize,
    height: usize,
}

/// It fills and then keeps what it has: under shuffling, eviction would only trade one miss for
/// another.
pub(super) struct Cache {
    entries: Box<[OnceBox<Stored>]>,
    budget: u64,
    used: AtomicU64,
}

impl Cache {
    pub fn new(pictures: usize, budget: u64) -> Self {
        Self { entries: (0..pictures).map(|_| OnceBox::new()).collect(), budget, used: 0.into() }
    }

    /// The most memory that it can come to hold, if no picture has more than `pixels`.
    pub fn most_bytes(&self, pixels: u64) -> u64 {
        let all = (self.entries.len() as u64)
            .saturating_mul(pixels.saturating_mul(3).saturating_add(OVERHEAD));
        all.min(self.budget).saturating_add(size_of_val(&*self.entries) as u64)
    }

    pub fn used_bytes(&self) -> u64 {
        self.used.load(Relaxed)
    }

    pub fn get(&self, index: usize) -> Option<Input<'_>> {
        let Stored { rgb, width, height } = self.entries[index].get()?;
        Some(Input::Raster(Raster { samples: rgb, width: *width, height: *height, channels: 3 }))
    }

    pub fn emptied(&self) -> Self {
        Self::new(self.entries.len(), self.budget)
    }

    pub fn offer(&self, index: usize, picture: &Picture<'_>) {
        let (width, height) = (picture.width, picture.height);
        let cost = 3 * picture.pixels.len() as u64 + OVERHEAD;
        let reserved = self.used.fetch_update(Relaxed, Relaxed, |used| {
            Some(used + cost).filter(|&sum| sum <= self.budget)
        });
        if reserved.is_ok()
            && self.entries[index]
                .set(Box::new(Stored { rgb: picture.to_rgb(), width, height }))
                .is_err()
        {
            // Another pass stored it first.
            self.used.fetch_sub(cost, Relaxed);
        }
    }
}
