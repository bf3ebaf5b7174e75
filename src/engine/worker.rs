//! What a thread keeps between tasks.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use bumpalo::Bump;

use crate::source::StageClock;

/// The arena of a worker whose sources ask for no more.
pub(crate) const DEFAULT_ARENA_BYTES: usize = 256 << 10;

/// An oversized arena is let go after this many samples in a row that barely used it.
const CALM_SAMPLES: u32 = 32;

/// The number of the pool's other threads, and how to wake some.
type Helpers = (usize, Box<dyn Fn(usize) + Send>);

pub struct Worker {
    pub(super) index: usize,
    pub(super) scratch: Scratch,
    pub(super) clock: StageClock,
    pub(super) helpers: Option<Helpers>,
    /// The loader's cancel flag, if this is the trainer's thread: while it reads, nobody else is
    /// there to cancel the pass.
    pub(super) cancelled: Option<Arc<AtomicBool>>,
    /// When the last task or sleep ended. One reading of the clock serves two tasks.
    pub(super) free_since: Instant,
}

impl Worker {
    pub(super) fn new(index: usize, helpers: Option<Helpers>) -> Self {
        let (scratch, clock) = (Scratch::new(DEFAULT_ARENA_BYTES), StageClock::default());
        Self { index, scratch, clock, helpers, cancelled: None, free_since: Instant::now() }
    }

    /// The time since the last call or sleep.
    pub(super) fn lap(&mut self) -> Duration {
        let now = Instant::now();
        now - std::mem::replace(&mut self.free_since, now)
    }
}

pub(super) struct Scratch {
    pub arena: Bump,
    /// The size that the plan allows for.
    usual: usize,
    calm_samples: u32,
    calm_peak: usize,
}

impl Scratch {
    fn new(usual: usize) -> Self {
        let arena = Bump::try_with_capacity(usual).unwrap_or_default();
        Self { arena, usual, calm_samples: 0, calm_peak: 0 }
    }

    pub fn reserve(&mut self, bytes: usize) {
        if bytes > self.usual {
            *self = Self::new(bytes);
        }
    }

    /// Readies the arena for the next sample.
    #[inline]
    pub fn reset(&mut self) {
        if self.is_oversized() {
            self.watch();
        }
        self.arena.reset();
    }

    fn is_oversized(&self) -> bool {
        self.arena.allocated_bytes() > self.usual + self.usual / 2 + (2 << 20)
    }

    #[cold]
    fn watch(&mut self) {
        let used = self.arena.allocated_bytes() - self.arena.chunk_capacity();
        if used > self.usual.max(self.arena.allocated_bytes() / 8) {
            (self.calm_samples, self.calm_peak) = (0, 0);
            return;
        }
        (self.calm_samples, self.calm_peak) = (self.calm_samples + 1, self.calm_peak.max(used));
        if self.calm_samples >= CALM_SAMPLES {
            *self = Self { usual: self.usual, ..Self::new(self.usual.max(self.calm_peak)) };
        }
    }

    pub fn shrink(&mut self) {
        if self.is_oversized() {
            *self = Self::new(self.usual);
        }
    }
}
