//! Makes slots within the memory budget, and keeps those that are not in use.

use std::sync::{Arc, Mutex};

use super::{Allowances, Slot, SlotLayout, Whole};
use crate::memory::{Account, Budget, Reclaim, Reservation};
use crate::message::option;
use crate::system::fork::Process;
use crate::system::lock;
use crate::{ByteSize, Error, ErrorKind, Result};

/// A slot that has grown is not kept if it is this many times as large as each of the last few.
const OUTLIER_FACTOR: u64 = 4;
const COMPARED_SLOTS: usize = 8;

pub(crate) struct SlotStore {
    layout: Arc<SlotLayout>,
    /// Counts every slot that exists, even one on a thread that was left behind.
    account: Arc<Account>,
    /// The most slots that the plan has room for.
    most: usize,
    shelf: Mutex<Shelf>,
    process: Process,
}

struct Shelf {
    free: Vec<Whole<Slot>>,
    /// How many to keep while no pass is live.
    planned: usize,
    live_passes: usize,
    /// The bytes of the slots that came back last, if slots grow.
    recent: [u64; COMPARED_SLOTS],
}

impl Shelf {
    /// Notes a returned slot's size, and tells whether it is far larger than the recent ones. If such slots
    /// were kept, one huge sample would in time enlarge them all, as it lands in another slot each epoch.
    fn is_outlier(&mut self, bytes: u64) -> bool {
        let largest = self.recent.into_iter().max().unwrap_or(0);
        self.recent.rotate_right(1);
        self.recent[0] = bytes;
        largest > 0 && bytes / OUTLIER_FACTOR > largest
    }
}

impl SlotStore {
    pub(super) fn new(
        layout: &Arc<SlotLayout>,
        budget: &Arc<Budget>,
        plan: &Allowances,
    ) -> Arc<Self> {
        let planned = plan.planned_slots;
        let store = Arc::new(Self {
            layout: Arc::clone(layout),
            account: Account::new(
                budget,
                format!("lower the batch size ({})", option("batch_size")),
            ),
            most: plan.most_slots,
            shelf: Mutex::new(Shelf {
                free: Vec::with_capacity(planned),
                planned,
                live_passes: 0,
                recent: [0; _],
            }),
            process: Process::current(),
        });
        let keeper = Arc::downgrade(&store);
        budget.add_keeper(keeper);
        store
    }

    /// Makes the planned slots at once. Their pages become resident on first use.
    pub fn make_planned(&self) -> Result<()> {
        let planned = lock(&self.shelf).planned;
        for _ in 0..planned {
            let slot = self.make()?;
            lock(&self.shelf).free.push(slot);
        }
        Ok(())
    }

    pub(super) fn bytes(&self) -> u64 {
        self.account.used()
    }

    fn existing(&self) -> usize {
        (self.bytes() / self.layout.bytes) as usize
    }

    /// Moves up to `count` free slots to `slots`.
    pub(super) fn take_free(&self, count: usize, slots: &mut Vec<Whole<Slot>>) {
        let free = &mut lock(&self.shelf).free;
        slots.extend(free.drain(free.len().saturating_sub(count)..).rev());
    }

    /// Whether a slot that is only for prefetching may be made.
    pub(super) fn has_room(&self) -> bool {
        let budget = self.account.budget();
        self.existing() < self.most && self.layout.bytes <= budget.limit() - budget.used()
    }

    pub(super) fn make(&self) -> Result<Whole<Slot>> {
        let reservation = Reservation::on(&self.account, self.layout.bytes).map_err(|refusal| {
            let (existing @ 1.., size) = (self.existing(), ByteSize(self.layout.bytes)) else {
                return Error::at("making a batch buffer", refusal);
            };
            let message = format_args!(
                "all {existing} batch buffers of {size} that the memory limit allows are held by \
                 kept batches or other passes; drop some, or raise the limit"
            );
            Error::new(ErrorKind::Memory, message)
        })?;
        Ok(Whole::new(Slot::new(&self.layout, reservation)?))
    }

    pub fn give_back(&self, mut slot: Whole<Slot>) {
        if !self.process.is_current() {
            // A batch that was kept across a fork. The lock may be held by a thread that is gone.
            return std::mem::forget(slot);
        }
        slot.release();
        if slot.is_oversized() {
            return;
        }
        let mut shelf = lock(&self.shelf);
        let is_outlier = self.layout.grows && shelf.is_outlier(slot.bytes());
        if !is_outlier && (shelf.live_passes > 0 || shelf.free.len() < shelf.planned) {
            shelf.free.push(slot);
        }
    }

    pub(super) fn begin_pass(&self) {
        lock(&self.shelf).live_passes += 1;
    }

    pub(super) fn end_pass(&self) {
        self.trim(|shelf| {
            shelf.live_passes -= 1;
            if shelf.live_passes > 0 { usize::MAX } else { shelf.planned }
        });
    }

    /// Keeps nothing from now on: only batches that outlived the loader remain.
    pub(super) fn close(&self) {
        self.trim(|shelf| {
            shelf.planned = 0;
            0
        });
    }

    /// Frees all but as many free slots as `keep` returns.
    fn trim(&self, keep: impl FnOnce(&mut Shelf) -> usize) {
        let mut shelf = lock(&self.shelf);
        let keep = keep(&mut shelf).min(shelf.free.len());
        let surplus: Vec<_> = shelf.free.drain(keep..).collect();
        // The buffer hook runs as they are dropped, and must not find the lock held.
        drop(shelf);
        drop(surplus);
    }
}

impl Reclaim for SlotStore {
    fn reclaim(&self, _: &dyn Fn() -> bool) {
        self.trim(|_| 0);
    }
}
