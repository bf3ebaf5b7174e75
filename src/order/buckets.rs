//! Batches of samples that are about equally long.

use std::ops::Range;
use std::sync::Arc;

use bumpalo::Bump;

use super::{EpochOrder, Purpose, Rng, derive_key, fingerprint};
use crate::Result;
use crate::error::require;

/// Settings for batching by length, which saves padding.
///
/// The epoch's order is cut into windows. Each is sorted by length and cut into batches, which are
/// then dealt to the ranks, in a shuffled order unless the loader's order is sequential. A stream needs
/// the [elastic](crate::LoaderBuilder::elastic) order, and each rank sorts its own rows as it reads them.
///
/// ```
/// let buckets = batchwell::Buckets::new().window(4096).token_budget(8192);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Buckets {
    window: Option<usize>,
    token_budget: Option<usize>,
    batch_seconds: Option<f64>,
    pub(crate) lengths: Option<Arc<[u32]>>,
    /// Whether the lengths stand for shapes of pictures, of which a batch may have only one.
    are_shapes: bool,
}

impl Buckets {
    /// Buckets with a window of 64 batches for each rank, and no token budget.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sorts this many samples together. More means less padding and less randomness.
    pub fn window(mut self, samples: usize) -> Self {
        self.window = Some(samples);
        self
    }

    /// Keeps rows × longest length within `tokens`. The batch size becomes the most rows a batch
    /// may have, and a sample longer than the budget is a batch by itself.
    pub fn token_budget(mut self, tokens: usize) -> Self {
        self.token_budget = Some(tokens);
        self
    }

    /// The same for sound: it keeps rows × longest duration within `seconds`.
    pub fn batch_seconds(mut self, seconds: f64) -> Self {
        self.batch_seconds = Some(seconds);
        self
    }

    /// Turns seconds into a token budget, for a source that has so many items in a second.
    pub(crate) fn resolve_seconds(&mut self, items_per_second: Option<f64>) -> Result<()> {
        let Some(seconds) = self.batch_seconds else { return Ok(()) };
        let tokens = seconds * items_per_second.unwrap_or(0.0);
        require!(
            items_per_second.is_some(),
            "the seconds of a batch can be limited only for sound"
        );
        require!(tokens >= 1.0, "a batch of {seconds} seconds would hold nothing");
        require!(
            self.token_budget.is_none(),
            "give a token budget or the seconds of a batch, not both"
        );
        self.token_budget = Some(tokens as usize);
        Ok(())
    }

    /// The same window for pictures in shape buckets. By default, a dataset of `len` samples is one window,
    /// so that each shape has only one short batch.
    pub(crate) fn of_shapes(self, len: Option<usize>) -> Result<Self> {
        require!(
            self.token_budget.is_none() && self.batch_seconds.is_none() && self.lengths.is_none(),
            "the pictures are batched by their shapes, so batches cannot go by length too"
        );
        Ok(Self { are_shapes: true, window: self.window.or(len), ..self })
    }

    /// Gives each sample's length. Without it, `build` fills every sample once, in parallel, and
    /// takes the length of the first ragged field. Sound is measured by its manifest or its headers.
    pub fn lengths(mut self, lengths: impl IntoIterator<Item = u32>) -> Self {
        self.lengths = Some(lengths.into_iter().collect());
        self
    }
}

/// How rows that are sorted by length are cut into batches.
#[derive(Clone)]
pub(crate) struct BucketRule {
    window: usize,
    pub token_budget: Option<usize>,
    batch_size: usize,
    /// As the user set it, which another batch size or world size leaves the same.
    chosen_window: Option<usize>,
    are_shapes: bool,
}

impl BucketRule {
    /// `world` ranks share each window.
    pub fn new(settings: &Buckets, batch_size: usize, world: usize) -> Result<Self> {
        require!(settings.window != Some(0), "the bucket window is 0; it must be at least 1");
        require!(settings.token_budget != Some(0), "the token budget is 0; it must be at least 1");
        let window = settings.window.unwrap_or(batch_size.saturating_mul(64 * world));
        Ok(Self {
            // Whole batches to a window, so that only the last can be short.
            window: window.checked_next_multiple_of(batch_size).unwrap_or(usize::MAX),
            token_budget: settings.token_budget,
            batch_size,
            chosen_window: settings.window,
            are_shapes: settings.are_shapes,
        })
    }

    pub fn window(&self) -> usize {
        self.window
    }

    pub fn identity(&self) -> String {
        format!("buckets {} {}", self.chosen_window.unwrap_or(0), self.token_budget.unwrap_or(0))
    }

    /// Whether the lengths decide how many rows a batch has.
    fn cuts_by_length(&self) -> bool {
        self.token_budget.is_some() || self.are_shapes
    }

    /// How many of `rows` are dropped. That is before sorting, or it would always be the longest.
    fn spare(&self, rows: usize, drop_last: bool) -> usize {
        if drop_last && !self.cuts_by_length() { rows % self.batch_size } else { 0 }
    }

    /// Cuts rising lengths into batches. The first has the number `first`.
    fn cut(
        &self,
        lengths: impl Iterator<Item = u32>,
        first: usize,
        drop_last: bool,
        batches: &mut Vec<Range<usize>>,
    ) {
        let (budget, mut batch) = (self.token_budget.unwrap_or(usize::MAX), first..first);
        let fewest = if self.are_shapes && drop_last { self.batch_size } else { 1 };
        let mut previous = 0;
        for length in lengths {
            let (rows, is_other_shape) = (batch.len(), self.are_shapes && length != previous);
            if rows == self.batch_size || is_other_shape || (rows + 1) * length as usize > budget {
                batches.extend((rows >= fewest).then(|| batch.clone()));
                batch.start = batch.end;
            }
            (batch.end, previous) = (batch.end + 1, length);
        }
        batches.extend((batch.len() >= fewest).then_some(batch));
    }

    /// Puts a stream's rows in the order of their batches, which `key` shuffles, and lists where each ends.
    pub fn arrange<T: Copy>(
        &self,
        rows: &mut Vec<T>,
        length: impl Fn(&T) -> u32,
        key: Option<u64>,
        drop_last: bool,
        ends: &mut Vec<usize>,
    ) {
        rows.truncate(rows.len() - self.spare(rows.len(), drop_last));
        let mut batches = Vec::new();
        for (number, window) in rows.chunks_mut(self.window).enumerate() {
            window.sort_by_key(&length);
            self.cut(window.iter().map(&length), number * self.window, drop_last, &mut batches);
        }
        key.into_iter().for_each(|key| {
            Rng::new(derive_key(key, Purpose::Buckets as u64)).shuffle(&mut batches)
        });
        let sorted = rows.clone();
        rows.clear();
        for batch in batches {
            rows.extend_from_slice(&sorted[batch]);
            ends.push(rows.len());
        }
    }
}

/// The batches of one epoch of a dataset, for the whole world.
#[derive(Clone)]
pub(crate) struct BucketTable {
    rule: BucketRule,
    lengths: Arc<[u32]>,
    /// Positions in the epoch's order, batch after batch.
    positions: Vec<usize>,
    batches: Vec<Range<usize>>,
}

impl BucketTable {
    pub fn new(rule: BucketRule, lengths: Arc<[u32]>) -> Self {
        Self { rule, lengths, positions: Vec::new(), batches: Vec::new() }
    }

    /// The token budget, and the most rows that a batch can have under it.
    pub fn budget_and_most_rows(&self) -> Option<(usize, usize)> {
        let budget = self.rule.token_budget?;
        let shortest = self.lengths.iter().min().map_or(1, |&length| length.max(1) as usize);
        let has_empty = self.lengths.contains(&0);
        Some((
            budget,
            if has_empty {
                self.rule.batch_size
            } else {
                (budget / shortest).clamp(1, self.rule.batch_size)
            },
        ))
    }

    pub fn cuts_by_length(&self) -> bool {
        self.rule.cuts_by_length()
    }

    /// Whether `drop_last` would leave no batch of any shape.
    pub fn has_only_short_batches(&self) -> bool {
        let mut counts = std::collections::HashMap::new();
        self.rule.are_shapes
            && self.lengths.iter().all(|shape| {
                *counts.entry(shape).and_modify(|count| *count += 1).or_insert(1)
                    < self.rule.batch_size
            })
    }

    /// Whether this sample may take the place of another in a batch of `rows`.
    pub fn fits(&self, index: usize, other: usize, rows: usize) -> bool {
        let (length, budget) = (self.lengths[index], self.rule.token_budget.unwrap_or(usize::MAX));
        let has_shape = !self.rule.are_shapes || length == self.lengths[other];
        rows == 1 || (has_shape && rows * length as usize <= budget)
    }

    pub fn identity(&self) -> String {
        let lengths = fingerprint(self.lengths.iter().map(|&length| length.into()));
        format!("{} {lengths:016x}", self.rule.identity())
    }

    /// The most memory that the table takes for an epoch of `len` samples.
    pub fn bytes(&self, len: usize) -> u64 {
        let batches = if self.cuts_by_length() { len } else { len / self.rule.batch_size };
        (4 * self.lengths.len() + 8 * len + 16 * batches + 24 * self.rule.window.min(len)) as u64
    }

    /// `shuffle` holds the seed and the epoch if the batches of a window are to be shuffled.
    pub fn form(
        &mut self,
        order: &EpochOrder,
        shuffle: Option<(u64, u64)>,
        drop_last: bool,
        arena: &Bump,
    ) {
        self.positions.clear();
        self.batches.clear();
        let room = self.rule.window.min(order.len());
        let indices = arena.alloc_slice_fill_copy(room, 0usize);
        let sorted = arena.alloc_slice_fill_copy(room, (0u32, 0usize));
        for start in (0..order.len()).step_by(self.rule.window) {
            let count = room.min(order.len() - start);
            let (indices, sorted) = (&mut indices[..count], &mut sorted[..count]);
            indices.iter_mut().zip(start..).for_each(|(index, position)| *index = position);
            order.resolve(indices);
            for ((entry, index), position) in sorted.iter_mut().zip(&*indices).zip(start..) {
                *entry = (self.lengths[*index], position);
            }
            let sorted = &mut sorted[..count - self.rule.spare(count, drop_last)];
            sorted.sort_unstable();
            let first_batch = self.batches.len();
            self.rule.cut(
                sorted.iter().map(|entry| entry.0),
                self.positions.len(),
                drop_last,
                &mut self.batches,
            );
            self.positions.extend(sorted.iter().map(|entry| entry.1));
            if let Some((seed, epoch)) = shuffle {
                let key = derive_key(Purpose::Buckets.key(seed, epoch), start as u64);
                Rng::new(key).shuffle(&mut self.batches[first_batch..]);
            }
        }
    }

    pub fn batches(&self) -> usize {
        self.batches.len()
    }

    pub fn positions(&self, batch: usize) -> &[usize] {
        &self.positions[self.batches[batch].clone()]
    }
}
