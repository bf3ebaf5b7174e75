//! What the engine lends to a source while it works.

use std::cell::Cell;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bumpalo::Bump;

use crate::memory::{self, Arena, ArenaGauge, Arenas, Recycler};
use crate::system::interrupt::{self, Interrupt};
use crate::system::{cpus, lock};
use crate::{BoxError, Error, Result, Rng};

/// A kind of work whose time the statistics report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Getting bytes from storage.
    Read,
    /// Turning bytes into values.
    Decode,
    /// Augmenting, converting and tokenising.
    Transform,
}

/// Adds up one worker's time by stage.
#[derive(Default)]
pub(crate) struct StageClock {
    running: Cell<Option<(Stage, Instant)>>,
    totals: [Cell<Duration>; 3],
    /// The part of the totals that other workers spent helping this one.
    pub help: Cell<Duration>,
    /// The time that this worker has waited for another, or helped it and was counted there.
    pub idle: Cell<Duration>,
}

impl StageClock {
    #[inline]
    pub fn switch(&self, next: Option<Stage>) {
        let running = self.running.get();
        if running.map(|(stage, _)| stage) == next {
            return;
        }
        let now = Instant::now();
        if let Some((stage, since)) = running {
            self.totals[stage as usize].update(|total| total + (now - since));
        }
        self.running.set(next.map(|stage| (stage, now)));
    }

    fn add_help(&self, time: Duration) {
        self.help.update(|help| help + time);
        if let Some((stage, _)) = self.running.get() {
            self.totals[stage as usize].update(|total| total + time);
        }
    }

    pub fn take(&self) -> [Duration; 3] {
        self.totals.each_ref().map(Cell::take)
    }
}

/// Scratch memory and randomness for one sample, or for one batch in a batch step.
pub struct Context<'a> {
    pub(crate) arena: &'a Arena<'a>,
    pub(crate) rng: Rng,
    pub(crate) epoch: u64,
    pub(crate) clock: &'a StageClock,
    pub(crate) length: Length,
    /// The generator as the sample got it, from which each field derives its own.
    #[cfg_attr(not(feature = "open"), allow(dead_code))]
    pub(crate) first_rng: Rng,
    /// The height and width of the sample's bucket, once its first picture has chosen one.
    #[cfg_attr(not(feature = "image"), allow(dead_code))]
    pub(crate) bucket: Option<[usize; 2]>,
}

/// For buckets, each sample is filled once only to learn its length. A source that can tell that more
/// cheaply may state it, and leave its fields unwritten.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Length {
    NotAskedFor,
    AskedFor,
    #[cfg_attr(not(feature = "audio"), allow(dead_code))]
    Stated(usize),
    /// The height and width of a picture's bucket, in 16 bits each.
    #[cfg_attr(not(feature = "image"), allow(dead_code))]
    Shape(u32),
}

impl<'a> Context<'a> {
    #[inline]
    pub(crate) fn new(arena: &'a Arena<'a>, rng: Rng, epoch: u64, clock: &'a StageClock) -> Self {
        Self {
            arena,
            first_rng: rng.clone(),
            rng,
            epoch,
            clock,
            length: Length::NotAskedFor,
            bucket: None,
        }
    }

    /// Scratch memory that is reset after each sample. Destructors of its contents do not run.
    ///
    /// An allocation cannot outlive the sample:
    ///
    /// ```compile_fail,E0521
    /// use batchwell::{Field, from_fn_with};
    /// let layout = Field::<u8, _>::new("x", []);
    /// from_fn_with(1, layout, || Ok(Vec::<&'static str>::new()), |_, _, kept, cx| {
    ///     kept.push(cx.arena().alloc_str("gone after this sample"));
    ///     Ok(())
    /// });
    /// ```
    pub fn arena(&self) -> &'a Bump {
        self.arena.bump()
    }

    /// Reserves `bytes` of the memory budget until this sample ends. Call it before allocating much,
    /// whether in the [`arena`](Self::arena) or elsewhere. While memory is short it waits for other
    /// samples to end, so that large ones take turns.
    ///
    /// ```
    /// use batchwell::{Field, from_fn};
    /// let sums = from_fn(10, Field::<u64, _>::new("sum", []), |index, mut out, cx| {
    ///     cx.reserve(8_000_000)?;
    ///     out.fill(vec![index as u64; 1_000_000].iter().sum());
    ///     Ok(())
    /// });
    /// ```
    ///
    /// # Errors
    /// If the sample would pass the memory limit even when it runs alone, or the pass is cancelled.
    pub fn reserve(&self, bytes: u64) -> Result<()> {
        self.arena.reserve(bytes)
    }

    /// A generator seeded by the loader's seed, the epoch and this sample's place in it.
    pub fn rng(&mut self) -> &mut Rng {
        &mut self.rng
    }

    /// The epoch's number.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Counts the time from now to the next call, or to the end of the sample, under `stage`.
    pub fn stage(&self, stage: Stage) {
        self.clock.switch(Some(stage));
    }
}

/// Lends a context to `work` for each of some rows, for samples that are looked at while they are read.
pub(crate) fn for_each_sample(
    rows: std::ops::Range<usize>,
    mut work: impl FnMut(usize, &mut Context<'_>) -> Result<(), BoxError>,
) -> Result<(), BoxError> {
    let arenas = Arenas::new(Recycler::current().account().budget(), 1, 0, &ArenaGauge::default());
    let (mut arena, clock) = (arenas.lend()?, &StageClock::default());
    for row in rows {
        if interrupt::is_requested() {
            return Err(Error::cancelled().into());
        }
        work(row, &mut Context::new(&arena, Rng::new(row as u64), 0, clock))?;
        arena.reset()?;
    }
    Ok(())
}

/// The other threads of the pool that a read runs on.
pub(crate) trait Helpers {
    fn count(&self) -> usize;
    /// Wakes this many to run rayon jobs.
    fn call_for_help(&self, count: usize);
    /// Wakes this many to read ahead.
    fn call_for_reads(&self, count: usize);
}

/// What a [`Stream`](crate::Stream) may use while it reads a block.
pub struct ReadContext<'a> {
    pub(crate) interrupt: &'a Arc<Interrupt>,
    pub(crate) helpers: Option<&'a dyn Helpers>,
    pub(crate) clock: &'a StageClock,
}

impl ReadContext<'_> {
    /// Whether the pass was dropped or cancelled. A read that can wait long should then give up.
    pub fn is_cancelled(&self) -> bool {
        self.interrupt.is_requested()
    }

    /// Counts the time from now on under `stage`. A read begins as [`Stage::Read`].
    pub fn stage(&self, stage: Stage) {
        self.clock.switch(Some(stage));
    }

    /// Runs `work` on each item, with the help of the loader's idle threads: all of them in
    /// [`Stage::Read`], and otherwise no more than there are CPUs.
    ///
    /// # Errors
    /// That of the earliest item that fails, whichever thread got there first.
    pub fn for_each<I>(
        &self,
        items: I,
        work: impl Fn(I::Item) -> Result<(), BoxError> + Sync,
    ) -> Result<(), BoxError>
    where
        I: IntoIterator<IntoIter: ExactSizeIterator + Send>,
    {
        let mut items = items.into_iter();
        // More threads than CPUs help only with work that waits.
        let may_wait = self.clock.running.get().is_none_or(|(stage, _)| stage == Stage::Read);
        let most = items.len().min(if may_wait { usize::MAX } else { cpus() }).saturating_sub(1);
        let count = self.helpers.map_or(0, |helpers| helpers.count().min(most));
        let Some(helpers) = self.helpers.filter(|_| count > 0) else {
            return items.try_for_each(work);
        };
        let (queue, earliest) = (Mutex::new(items.enumerate()), Mutex::new(None));
        let (interrupt, recycler) = (self.interrupt, Recycler::current());
        let drain = || {
            loop {
                let Some((number, item)) = lock(&queue).next() else { return };
                if let Err(error) = work(item) {
                    let mut earliest = lock(&earliest);
                    if earliest.as_ref().is_none_or(|(first, _)| number < *first) {
                        *earliest = Some((number, error));
                    }
                    return;
                }
            }
        };
        let helped = Mutex::new(Duration::ZERO);
        let help = || {
            let start = Instant::now();
            interrupt::watching(interrupt, || memory::charging(&recycler, drain));
            *lock(&helped) += start.elapsed();
        };
        rayon::in_place_scope(|scope| {
            (0..count).for_each(|_| scope.spawn(|_| help()));
            helpers.call_for_help(count);
            drain();
        });
        self.clock.add_help(*lock(&helped));
        lock(&earliest).take().map_or(Ok(()), |(_, error)| Err(error))
    }
}

debug_by_name!(Context<'_>);
debug_by_name!(ReadContext<'_>);
