//! The batch buffers that are not in use.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::{Slot, Whole};
use crate::batch::{BufferHook, Schema};
use crate::util::lock;
use crate::{ByteSize, Error, ErrorKind, Result};

pub(crate) struct Stock {
    /// What `fill` writes, then the output of each step that changes the layout.
    schemas: Vec<Arc<Schema>>,
    hook: Option<BufferHook>,
    slot_bytes: u64,
    /// The most slots that the memory limit allows.
    most: usize,
    existing: Arc<AtomicUsize>,
    shelf: Mutex<Shelf>,
}

struct Shelf {
    free: Vec<Whole<Slot>>,
    /// How many to keep while no pass is live.
    planned: usize,
    live_passes: usize,
}

/// Counts a slot for as long as it exists, even on a thread that was left behind.
pub(super) struct Receipt(Arc<AtomicUsize>);

impl Drop for Receipt {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Stock {
    /// Makes the planned slots at once. Their pages become resident on first use.
    pub fn new(
        schemas: Vec<Arc<Schema>>,
        hook: Option<BufferHook>,
        planned: usize,
        most: usize,
    ) -> Result<Self> {
        let shelf =
            Mutex::new(Shelf { free: Vec::with_capacity(planned), planned, live_passes: 0 });
        let slot_bytes = Slot::bytes(&schemas);
        let stock = Self { schemas, hook, slot_bytes, most, existing: Arc::default(), shelf };
        for _ in 0..planned {
            let slot = stock.make()?;
            lock(&stock.shelf).free.push(slot);
        }
        Ok(stock)
    }

    pub fn bytes(&self) -> u64 {
        self.existing.load(Ordering::Relaxed) as u64 * self.slot_bytes
    }

    /// Moves up to `count` free slots to `slots`.
    pub(super) fn take_free(&self, count: usize, slots: &mut Vec<Whole<Slot>>) {
        let free = &mut lock(&self.shelf).free;
        slots.extend(free.drain(free.len().saturating_sub(count)..).rev());
    }

    pub(super) fn has_room(&self) -> bool {
        self.existing.load(Ordering::Relaxed) < self.most
    }

    pub(super) fn make(&self) -> Result<Whole<Slot>> {
        let existing = self.existing.fetch_add(1, Ordering::Relaxed);
        let receipt = Receipt(Arc::clone(&self.existing));
        if existing >= self.most {
            return Err(Error::new(
                ErrorKind::Memory,
                format_args!(
                    "all {existing} batch buffers of {} that the memory limit allows are held by \
                     kept batches or other passes; drop some, or raise the limit",
                    ByteSize(self.slot_bytes)
                ),
            ));
        }
        Ok(Whole::new(Slot::new(&self.schemas, self.hook.as_ref(), receipt)?))
    }

    pub fn give_back(&self, mut slot: Whole<Slot>) {
        slot.release();
        let mut shelf = lock(&self.shelf);
        if shelf.live_passes > 0 || shelf.free.len() < shelf.planned {
            shelf.free.push(slot);
        }
    }

    pub(super) fn begin_pass(&self) {
        lock(&self.shelf).live_passes += 1;
    }

    pub(super) fn end_pass(&self) {
        self.trim(|shelf| shelf.live_passes -= 1);
    }

    /// Keeps nothing from now on: only batches that outlived the loader remain.
    pub(super) fn close(&self) {
        self.trim(|shelf| shelf.planned = 0);
    }

    fn trim(&self, change: impl FnOnce(&mut Shelf)) {
        let mut shelf = lock(&self.shelf);
        change(&mut shelf);
        let keep = if shelf.live_passes > 0 {
            shelf.free.len()
        } else {
            shelf.planned.min(shelf.free.len())
        };
        let surplus: Vec<_> = shelf.free.drain(keep..).collect();
        // The buffer hook runs as they are dropped, and must not find the lock held.
        drop((shelf, surplus));
    }
}
