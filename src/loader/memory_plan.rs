//! How much memory a loader will use, and the prefetch depth that follows from it.

use std::fmt;

use crate::engine::{Allowances, DefaultPrefetch, Footprint, Input};
use crate::memory::{BASE_ARENA_BYTES, MOST_WIDENING};
use crate::{ByteSize, Error, ErrorKind, Result, SourceInfo};

/// What a source asks for to fetch ahead keeps this many threads fed.
const THREADS_FOR_USUAL_FETCHES: u64 = 2;

/// The memory that a loader needs with one live pass, known before the first batch. It prints as
/// one line.
///
/// The loader works ahead only within this plan. A batch that needs more gets more, up to the limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryPlan {
    /// The size of one batch buffer. Under a token budget, only what rows can reach counts.
    pub batch_bytes: u64,
    /// Batches that are filled ahead.
    pub prefetch: usize,
    /// Batches that the trainer holds.
    pub held_batches: usize,
    /// The arenas of all threads, and a tokenizer's caches. An outsized sample gets more, for a while.
    pub scratch_bytes: u64,
    /// What the source holds: its data or index, any cache, and a tokenizer's vocabulary.
    pub source_bytes: u64,
    /// The order's tables, or a stream's blocks, shuffle window and open partitions.
    pub pass_bytes: u64,
    /// The most that is fetched from a remote store ahead of need.
    pub fetch_bytes: u64,
    /// Mapped files. They are not in the total, since the system can drop their pages.
    pub mapped_bytes: u64,
    /// The limit that the total was checked against.
    pub limit_bytes: u64,
    /// Whether some sizes are not known beforehand: those of a stream's later rows, or of texts and clips
    /// that are kept whole.
    pub is_estimate: bool,
}

impl MemoryPlan {
    /// Everything but mapped files.
    pub fn total_bytes(&self) -> u64 {
        self.batch_bytes.saturating_mul(self.buffers() as u64).saturating_add(self.other_bytes())
    }

    pub(super) fn buffers(&self) -> usize {
        self.prefetch.saturating_add(self.held_batches)
    }

    fn other_bytes(&self) -> u64 {
        let parts = [self.scratch_bytes, self.source_bytes, self.pass_bytes, self.fetch_bytes];
        parts.into_iter().fold(0, u64::saturating_add)
    }
}

/// What a memory plan is worked out from.
pub(super) struct MemoryNeeds<'a> {
    pub input: &'a Input,
    pub source: &'a SourceInfo,
    pub batch_bytes: u64,
    /// Whether a batch of long samples takes more than that.
    pub batches_grow: bool,
    pub held_batches: usize,
    pub threads: usize,
    /// What a tokenizer keeps for the CPUs beyond the first, if there is room.
    pub cache_bytes: u64,
    pub limit: u64,
}

impl MemoryNeeds<'_> {
    /// The plan for the user's prefetch, or else for the deepest default that fits. If none does,
    /// it is a plan that does less at once.
    pub fn plan(&self, prefetch: Option<usize>) -> Result<MemoryPlan> {
        let deepest = self.default_prefetch().depth(self.batch_bytes);
        let fits = |plan: &MemoryPlan| plan.total_bytes() <= self.limit;
        let depths = prefetch.map_or(1..=deepest, |depth| depth..=depth);
        if let Some(plan) = depths.rev().map(|depth| self.at_full_speed(depth)).find(fits) {
            return Ok(self.with_room_for_a_fast_link(plan));
        }
        let depths = prefetch.map_or(0..=1, |depth| depth..=depth);
        let Some(mut least) = depths.rev().map(|depth| self.minimal(depth)).find(fits) else {
            return Err(self.refusal(&self.minimal(prefetch.unwrap_or(0))));
        };
        let other_threads = self.base_arena_bytes() - BASE_ARENA_BYTES;
        least.scratch_bytes += other_threads.min(self.limit - least.total_bytes());
        // Scratch, reading and fetching share what is left, in proportion to what each could use.
        let wanted = self.at_full_speed(least.prefetch);
        let more_scratch = u128::from(wanted.scratch_bytes.saturating_sub(least.scratch_bytes));
        let more_pass = u128::from(wanted.pass_bytes - least.pass_bytes);
        let more_fetch = u128::from(wanted.fetch_bytes);
        let spare = u128::from(self.limit - least.total_bytes());
        let all = (more_scratch + more_pass + more_fetch).max(1);
        let share = |more: u128| more.min(spare * more / all) as u64;
        Ok(MemoryPlan {
            scratch_bytes: least.scratch_bytes + share(more_scratch),
            pass_bytes: least.pass_bytes + share(more_pass),
            fetch_bytes: share(more_fetch),
            ..least
        })
    }

    fn default_prefetch(&self) -> DefaultPrefetch {
        DefaultPrefetch::new(self.threads, self.input.batch_size(), self.limit)
    }

    /// More threads can use more of a link. The room is taken only if the link turns out to need it.
    fn with_room_for_a_fast_link(&self, plan: MemoryPlan) -> MemoryPlan {
        let times = (self.threads as u64 / THREADS_FOR_USUAL_FETCHES).clamp(1, MOST_WIDENING);
        let more = plan.fetch_bytes.saturating_mul(times - 1);
        let fetch_bytes = plan.fetch_bytes + more.min((self.limit - plan.total_bytes()) / 4);
        MemoryPlan { fetch_bytes, ..plan }
    }

    /// The smallest plan for this prefetch: one large sample at a time, and nothing read ahead.
    fn minimal(&self, prefetch: usize) -> MemoryPlan {
        MemoryPlan {
            batch_bytes: self.batch_bytes,
            prefetch,
            held_batches: self.held_batches,
            scratch_bytes: self.source.scratch_bytes.max(BASE_ARENA_BYTES),
            source_bytes: self.source.held_bytes,
            pass_bytes: self.pass_bytes(Footprint::least_bytes),
            fetch_bytes: 0,
            mapped_bytes: self.source.mapped_bytes,
            limit_bytes: self.limit,
            is_estimate: self.batches_grow
                || self.input.streams().iter().any(|s| !s.info.hints.sizes_are_known),
        }
    }

    fn at_full_speed(&self, prefetch: usize) -> MemoryPlan {
        let arena = self.source.scratch_bytes.max(BASE_ARENA_BYTES);
        MemoryPlan {
            scratch_bytes: arena
                .saturating_mul(self.threads.max(1) as u64)
                .saturating_add(self.cache_bytes),
            pass_bytes: self.pass_bytes(|streams| {
                let each = streams.iter().map(|stream| stream.wanted_bytes(prefetch));
                each.fold(0, u64::saturating_add).max(Footprint::least_bytes(streams))
            }),
            fetch_bytes: self.source.fetch_bytes,
            ..self.minimal(prefetch)
        }
    }

    fn base_arena_bytes(&self) -> u64 {
        BASE_ARENA_BYTES.saturating_mul(self.threads.max(1) as u64)
    }

    fn pass_bytes(&self, of_streams: impl Fn(&[Footprint]) -> u64) -> u64 {
        let streams = self.input.streams().iter();
        let footprints: Vec<_> =
            streams.map(|s| Footprint::new(s, self.input.dealing(), self.threads)).collect();
        of_streams(&footprints).saturating_add(self.input.table_bytes())
    }

    pub fn allowances(&self, plan: &MemoryPlan, chosen_prefetch: Option<usize>) -> Allowances {
        let unplanned = self.limit - plan.total_bytes();
        let most_slots = (self.limit - plan.other_bytes()) / self.batch_bytes;
        Allowances {
            limit: self.limit,
            // The plan leaves room for the other threads' arenas, but a batch that needs it may have it.
            // So what fits on one thread fits on many.
            fixed: self.source.held_bytes + BASE_ARENA_BYTES,
            sample_scratch: self.source.scratch_bytes,
            scratch_room: plan.scratch_bytes.saturating_sub(self.base_arena_bytes()) + unplanned,
            pass: plan.pass_bytes,
            most_for_pass: plan.pass_bytes + unplanned / 2,
            fetch: plan.fetch_bytes.min(self.source.fetch_bytes),
            most_for_fetch: plan.fetch_bytes,
            prefetch: plan.prefetch,
            prefetch_by_size: (self.batches_grow && chosen_prefetch.is_none())
                .then(|| self.default_prefetch()),
            planned_slots: plan.buffers(),
            most_slots: usize::try_from(most_slots).unwrap_or(usize::MAX),
        }
    }

    fn refusal(&self, plan: &MemoryPlan) -> Error {
        let heaviest = self.input.streams().iter().find_map(|layout| {
            Some(format!(
                "the largest rows are in {}; ",
                layout.stream.name(layout.info.hints.heaviest_partition?)
            ))
        });
        let for_pass = heaviest.unwrap_or_default() + &self.input.memory_advice();
        let advice = [
            (
                plan.total_bytes() - plan.other_bytes(),
                "lower the batch size, prefetch or held batches",
            ),
            (plan.scratch_bytes, "use smaller samples"),
            (
                plan.source_bytes,
                "lower the cache or the data held in memory; an index and a tokenizer's vocabulary count too",
            ),
            (plan.pass_bytes, &for_pass),
        ];
        let (_, largest) = advice.into_iter().max_by_key(|&(bytes, _)| bytes).unwrap_or(advice[0]);
        let limit = ByteSize(self.limit);
        let message =
            format_args!("the loader needs {plan}, but the memory limit is {limit}; {largest}");
        Error::new(ErrorKind::Memory, message)
    }
}

impl fmt::Display for MemoryPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (total, batch) = (ByteSize(self.total_bytes()), ByteSize(self.batch_bytes));
        write!(
            f,
            "{total} ({} prefetched and {} held batches of {batch}",
            self.prefetch, self.held_batches
        )?;
        let parts = [
            (self.scratch_bytes, "of scratch"),
            (self.source_bytes, "in the source"),
            (self.pass_bytes, "of tables and windows"),
            (self.fetch_bytes, "fetched ahead"),
        ];
        for (bytes, name) in parts.into_iter().filter(|&(bytes, _)| bytes > 0) {
            write!(f, ", {} {name}", ByteSize(bytes))?;
        }
        if self.mapped_bytes > 0 {
            write!(f, "; {} of mapped files apart", ByteSize(self.mapped_bytes))?;
        }
        if self.is_estimate {
            f.write_str("; an estimate, since later rows may be larger")?;
        }
        f.write_str(")")
    }
}
