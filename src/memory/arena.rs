//! Scratch memory for one sample at a time.
//!
//! | A sample calls | For |
//! |---|---|
//! | `to_overwrite`, `zeroed` | Plain numbers, which come from the slab |
//! | `claim` and then `bump`, or `defaults` | Values of other types |
//! | `reserve`, `reserve_briefly` | What another crate allocates, *outside* the arena |
//! | `with_tool` | A helper, such as a resizer, whose own buffers are kept from sample to sample |
//!
//! Each of them makes the arena *hold* enough bytes for all four. Bytes beyond the base come from the gate,
//! and may have to be waited for.

use std::any::Any;
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use bumpalo::Bump;
use bytemuck::Pod;

use super::account::refusal;
use super::budget::Budget;
use super::gate::{Gate, Refusal, Rules, Shrink};
use super::leftovers;
use super::pages::free_arena;
use super::slab::Slab;
use crate::message::option;
use crate::system::interrupt;
use crate::{Error, ErrorKind, Result};

/// Every thread has this much without asking. The memory plan counts it.
pub(crate) const BASE_ARENA_BYTES: u64 = 256 << 10;

/// Any number of samples may use this much side by side, whatever their source has stated.
const LEAST_LARGE_BYTES: u64 = 8 << 20;

/// An oversized arena is let go after this many samples in a row that barely used it.
const SMALL_SAMPLES_BEFORE_SHRINKING: u32 = 32;

/// The arenas of one pass, or of one piece of work before the first pass.
pub(crate) struct Arenas {
    gate: Arc<Gate<ArenaMemory>>,
    /// What the source says that an ordinary sample needs.
    stated: u64,
    /// A running mean of what samples have reserved.
    recent: AtomicU64,
    /// Whether every sample starts with an empty arena, so that it is charged only for its own use.
    keeps_nothing: AtomicBool,
}

/// What an arena keeps between samples.
struct ArenaMemory {
    bump: Bump,
    /// The size of the one chunk that `bump` has between samples.
    capacity: usize,
    /// How much of that chunk has ever been used, and so is resident.
    touched: u64,
    slab: Slab,
    /// What the gauge counts for all this.
    counted: u64,
    /// A helper with buffers of its own, and the most that it has been said to hold.
    tool: Cell<Option<Box<dyn Any + Send>>>,
    tool_bytes: Cell<u64>,
    /// The memory of [`Arena::for_a_while`], which counts as a tool.
    inner: Cell<Option<Box<ArenaMemory>>>,
    small_samples: u32,
    gauge: ArenaGauge,
}

/// Adds up the capacity of some arenas, for the statistics.
pub(crate) type ArenaGauge = Arc<AtomicU64>;

impl ArenaMemory {
    fn new(capacity: u64, gauge: &ArenaGauge) -> Self {
        let capacity = usize::try_from(capacity.max(BASE_ARENA_BYTES)).unwrap_or(usize::MAX);
        let bump = Bump::try_with_capacity(capacity).unwrap_or_default();
        gauge.fetch_add(bump.allocated_bytes() as u64, Relaxed);
        Self {
            gauge: Arc::clone(gauge),
            capacity: bump.allocated_bytes(),
            counted: bump.allocated_bytes() as u64,
            slab: Slab::default(),
            bump,
            touched: 0,
            tool: Cell::new(None),
            tool_bytes: Cell::new(0),
            inner: Cell::new(None),
            small_samples: 0,
        }
    }

    /// Updates the gauge. A sample uses mostly either the bump or the slab, so the larger stands for both.
    fn recount(&mut self) {
        let now = self.capacity.max(self.slab.capacity()) as u64;
        if now != self.counted {
            self.gauge.fetch_add(now, Relaxed);
            self.gauge.fetch_sub(std::mem::replace(&mut self.counted, now), Relaxed);
        }
    }

    fn replace(&mut self, capacity: u64) {
        *self = Self::new(capacity, &self.gauge);
    }
}

impl Drop for ArenaMemory {
    fn drop(&mut self) {
        self.gauge.fetch_sub(self.counted, Relaxed);
        free_arena(std::mem::take(&mut self.bump), self.touched as usize);
    }
}

impl Shrink for ArenaMemory {
    fn shrink(&mut self) {
        self.replace(0);
    }
}

/// Where this thread parks its arena in the gate. Threads outside any pool share bay 0.
fn own_bay() -> usize {
    rayon::current_thread_index().map_or(0, |index| index + 1)
}

fn beyond_base(bytes: u64) -> u64 {
    bytes.saturating_sub(BASE_ARENA_BYTES)
}

impl Arenas {
    /// For `threads` threads, whose samples ordinarily need `stated` bytes each.
    pub fn new(budget: &Arc<Budget>, threads: usize, stated: u64, gauge: &ArenaGauge) -> Self {
        let rules = Rules {
            room: budget.limit(),
            large_bytes: Self::oversized_bytes(stated).max(LEAST_LARGE_BYTES),
            // More large decodes at once would take more memory, and finish no sooner.
            most_large: crate::system::cpus(),
            // Unless they are few enough: they may be waiting for downloads, not decoding.
            modest_bytes: (budget.limit() / 8).min(2 << 30),
        };
        let gate =
            Arc::new(Gate::new(budget, rules, (0..threads).map(|_| ArenaMemory::new(0, gauge))));
        let keeper = Arc::downgrade(&gate);
        budget.add_keeper(keeper);
        Self { gate, stated, recent: 0.into(), keeps_nothing: false.into() }
    }

    fn oversized_bytes(stated: u64) -> u64 {
        stated.saturating_add(stated / 2 + (2 << 20))
    }

    /// Sets what samples may hold side by side. With 0, they take turns and nothing is kept.
    pub fn set_room(&self, bytes: u64) {
        self.gate.set_room(bytes);
        self.keeps_nothing.store(bytes == 0, Relaxed);
        if bytes == 0 {
            self.gate.shrink_idle_over(0);
        }
    }

    /// Frees what outsized samples have left behind.
    pub fn trim(&self) {
        self.gate.shrink_idle_over(Self::oversized_bytes(self.stated));
    }

    /// An arena for a run of samples. This waits while memory is short and other samples run.
    pub fn lend(&self) -> Result<Arena<'_>> {
        let expected = beyond_base(self.stated.max(self.recent.load(Relaxed)));
        let entered = self.gate.enter(own_bay(), expected, interrupt::is_requested);
        let (memory, held) = entered.ok_or_else(Error::cancelled)?;
        let mut arena = Arena::new(self, None, memory, held);
        arena.hold(self.stated)?;
        if (arena.memory().capacity as u64) < self.stated {
            arena.memory_mut().replace(self.stated);
        }
        Ok(arena)
    }
}

/// A sample's scratch memory. Allocate from [`bump`](Self::bump) after a [`claim`](Self::claim);
/// what is allocated without one is charged when the sample ends.
pub(crate) struct Arena<'a> {
    arenas: &'a Arenas,
    /// The arena that this one is a part of, and that is charged for it.
    outer: Option<&'a Arena<'a>>,
    /// Always there until the arena is dropped.
    memory: Option<ArenaMemory>,
    /// What the gate has granted, beyond the base.
    held: Cell<u64>,
    /// What this sample has asked for, in the arena and outside it.
    claimed: Cell<u64>,
    outside: Cell<u64>,
    /// The most that it has asked for outside, for one step.
    briefly: Cell<u64>,
    /// Whether a claim has gone past the first chunk.
    has_spilled: Cell<bool>,
    refusal: Cell<Option<Error>>,
}

impl<'a> Arena<'a> {
    fn new(arenas: &'a Arenas, outer: Option<&'a Self>, memory: ArenaMemory, held: u64) -> Self {
        let (claimed, outside, briefly, has_spilled, refusal) = Default::default();
        Self {
            arenas,
            outer,
            memory: Some(memory),
            held: held.into(),
            claimed,
            outside,
            briefly,
            has_spilled,
            refusal,
        }
    }

    /// Lends scratch memory that is free again when `work` returns, for a sample that has many pictures.
    #[cfg(feature = "image")]
    pub fn for_a_while<R>(&self, work: impl FnOnce(&Arena<'_>) -> R) -> R {
        let kept = self
            .memory()
            .inner
            .take()
            .map_or_else(|| ArenaMemory::new(0, &self.memory().gauge), |own| *own);
        let mut inner = Arena::new(self.arenas, Some(self), kept, 0);
        let result = work(&inner);
        self.memory().inner.set(inner.memory.take().map(|mut memory| {
            memory.slab.reset();
            memory.bump.reset();
            Box::new(memory)
        }));
        result
    }

    #[inline]
    fn memory(&self) -> &ArenaMemory {
        self.memory.as_ref().expect("only `drop` takes the memory")
    }

    #[inline]
    fn memory_mut(&mut self) -> &mut ArenaMemory {
        self.memory.as_mut().expect("only `drop` takes the memory")
    }

    #[inline]
    pub fn bump(&self) -> &Bump {
        &self.memory().bump
    }

    /// Reserves `bytes` that are about to be allocated in the arena.
    #[inline]
    pub fn claim(&self, bytes: u64) -> Result<()> {
        if bytes > self.bump().chunk_capacity() as u64 {
            self.has_spilled.set(true);
        }
        self.claimed.set(self.claimed.get().saturating_add(bytes));
        self.hold_what_is_asked()
    }

    /// `len` default values, of a type that is not plain numbers.
    pub fn defaults<T: Copy + Default>(&self, len: usize) -> Result<&mut [T]> {
        self.claim((len as u64).saturating_mul(size_of::<T>() as u64))?;
        let values = self.bump().try_alloc_slice_fill_copy(len, T::default());
        values.map_err(|_| Error::new(ErrorKind::Memory, "the system refuses memory for a sample"))
    }

    /// `len` zeros.
    pub fn zeroed<T: Pod>(&self, len: usize) -> Result<&mut [T]> {
        let values = self.to_overwrite(len)?;
        values.fill(T::zeroed());
        Ok(values)
    }

    /// `len` values that are left from earlier samples, so the caller must write all that it reads.
    /// A debug build fills them with 0xA5 bytes, so that tests notice one that is skipped.
    pub fn to_overwrite<T: Pod>(&self, len: usize) -> Result<&mut [T]> {
        let (slab, bytes) = (&self.memory().slab, len.saturating_mul(size_of::<T>()));
        self.hold_with_slab(slab.resident_with(bytes))?;
        let lent = slab.lend(bytes, self.arenas.stated.max(BASE_ARENA_BYTES) as usize)?;
        if cfg!(debug_assertions) {
            lent.fill(0xA5);
        }
        Ok(bytemuck::cast_slice_mut(lent))
    }

    /// Reserves `bytes` that other code is about to allocate, until the sample ends.
    #[inline]
    pub fn reserve(&self, bytes: u64) -> Result<()> {
        self.outside.set(self.outside.get().saturating_add(bytes));
        self.hold_what_is_asked()
    }

    /// The same for bytes that are freed again before the next call of this, which can then use them.
    #[inline]
    pub fn reserve_briefly(&self, bytes: u64) -> Result<()> {
        let before = self.briefly.replace(self.briefly.get().max(bytes));
        if bytes > before { self.reserve(bytes - before) } else { Ok(()) }
    }

    /// Lends a helper that is kept with the arena, and whose buffers may grow to `bytes`.
    pub fn with_tool<T, R>(&self, bytes: u64, run: impl FnOnce(&mut T) -> R) -> Result<R>
    where
        T: Any + Default + Send,
    {
        self.hold_for_tool(bytes)?;
        let tool = &self.memory().tool;
        let mut own: Box<T> = tool.take().and_then(|kept| kept.downcast().ok()).unwrap_or_default();
        let result = run(&mut own);
        tool.set(Some(own));
        Ok(result)
    }

    fn hold_for_tool(&self, bytes: u64) -> Result<()> {
        let tool_bytes = &self.memory().tool_bytes;
        let before = tool_bytes.replace(tool_bytes.get().max(bytes));
        self.hold_what_is_asked().inspect_err(|_| tool_bytes.set(before))
    }

    #[inline]
    fn hold_what_is_asked(&self) -> Result<()> {
        self.hold_with_slab(self.memory().slab.resident())
    }

    #[inline]
    fn hold_with_slab(&self, in_slab: u64) -> Result<()> {
        let (memory, claimed) = (self.memory(), self.claimed.get());
        let in_arena = match self.has_spilled.get() {
            true => memory.touched.saturating_add(claimed),
            false => memory.touched.max(claimed),
        };
        let others = [in_slab, self.outside.get(), memory.tool_bytes.get()];
        self.hold(others.into_iter().fold(in_arena, u64::saturating_add))
    }

    #[inline]
    fn hold(&self, bytes: u64) -> Result<()> {
        if beyond_base(bytes) <= self.held.get() { Ok(()) } else { self.grow(beyond_base(bytes)) }
    }

    #[cold]
    fn grow(&self, wanted: u64) -> Result<()> {
        if let Some(outer) = self.outer {
            return outer.hold_for_tool(wanted + BASE_ARENA_BYTES).map(|()| self.held.set(wanted));
        }
        let (gate, held) = (&self.arenas.gate, self.held.get());
        let error = match gate.grow(held, wanted, interrupt::is_requested) {
            Ok(()) => {
                self.held.set(wanted);
                return Ok(());
            }
            Err(Refusal::Cancelled) => Error::cancelled(),
            Err(Refusal::OverLimit) => {
                let advice = format!(
                    "lower the batch size ({}) or the shuffle window \
                              ({}), shrink this sample",
                    option("batch_size"),
                    option("shuffle_window")
                );
                refusal(gate.budget(), wanted - held, &advice)
            }
        };
        self.refusal.set(Some(error.clone()));
        Err(error)
    }

    /// Readies the arena for the next sample.
    ///
    /// # Errors
    /// If this sample was refused memory. A `fill` may have hidden that by writing something else,
    /// and its row would then depend on the limit.
    #[inline]
    pub fn reset(&mut self) -> Result<()> {
        let memory = self.memory();
        let used = (memory.bump.allocated_bytes() - memory.bump.chunk_capacity()) as u64;
        let (in_slab, outside) = (self.memory_mut().slab.reset(), self.outside.take());
        let asked = self.claimed.take().saturating_add(outside).saturating_add(in_slab);
        if outside > 0 {
            let Arenas { stated, recent, gate, .. } = self.arenas;
            // A sample that was refused has not used what it asked for.
            let granted = outside.min(self.held.get() + BASE_ARENA_BYTES);
            leftovers::note(granted, recent.load(Relaxed).max(*stated), gate.budget());
        }
        self.has_spilled.set(false);
        self.briefly.set(0);
        let is_grown = self.held.get() > 0 || self.memory().capacity as u64 > 2 * BASE_ARENA_BYTES;
        if used > self.memory().touched || asked > 0 || is_grown {
            self.review(used, asked);
        }
        self.memory_mut().bump.reset();
        self.refusal.take().map_or(Ok(()), Err)
    }

    /// Charges what was allocated without a claim, and resizes the arena if it no longer suits.
    fn review(&mut self, used: u64, asked: u64) {
        let (arenas, held) = (self.arenas, self.held.get());
        let was_refused = self.refusal.get_mut().is_some();
        let recent = arenas.recent.load(Relaxed);
        // Written only on a real change, so that the cache line is shared and not fought over.
        if !was_refused && asked.abs_diff(recent) > BASE_ARENA_BYTES {
            arenas.recent.store(recent - recent / 16 + asked / 16, Relaxed);
        }

        let memory = self.memory_mut();
        let is_small = used.max(asked) <= arenas.stated.max(BASE_ARENA_BYTES).max(held / 8);
        let is_oversized =
            held.max(memory.capacity as u64) > Arenas::oversized_bytes(arenas.stated);
        memory.small_samples = if is_small && is_oversized { memory.small_samples + 1 } else { 0 };
        let ordinary = beyond_base(arenas.stated);
        let is_unwanted = was_refused || (held > ordinary && arenas.keeps_nothing.load(Relaxed));
        let wanted = if is_unwanted || memory.small_samples >= SMALL_SAMPLES_BEFORE_SHRINKING {
            memory.replace(arenas.stated);
            ordinary.min(held)
        } else if memory.bump.allocated_bytes() > memory.capacity {
            // One chunk that the next such sample fits in, since only one survives a reset.
            let total: usize = memory.bump.iter_allocated_chunks().map(<[_]>::len).sum();
            memory.replace((total + total / 4) as u64);
            held
        } else {
            memory.touched = memory.touched.max(used);
            held.max(beyond_base(memory.touched + memory.slab.resident() + memory.tool_bytes.get()))
        };
        memory.recount();
        if wanted != held {
            if arenas.gate.settle(held, wanted) {
                self.held.set(wanted);
            } else {
                self.memory_mut().replace(arenas.stated);
            }
        }
    }
}

impl Drop for Arena<'_> {
    fn drop(&mut self) {
        if let Some(memory) = self.memory.take().filter(|_| self.outer.is_none()) {
            self.arenas.gate.leave(own_bay(), memory, self.held.get());
        }
    }
}
