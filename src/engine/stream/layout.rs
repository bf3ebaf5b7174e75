//! Which rows of a stream belong to a rank.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::Lane;
use super::cursor::{MAX_LANES, Turns};
use crate::engine::Dealing;
use crate::error::require;
use crate::order::{BucketRule, Permutation, Purpose, derive_key, fingerprint};
use crate::source::ErasedStream;
use crate::{Error, FieldSpec, Result, StreamInfo, Uneven};

// Shuffled orders and stored checkpoints depend on this size, so it may never change.
/// A window may always hold this much, however small the stream expected its rows to be.
const LEAST_WINDOW_BYTES: u64 = 32 << 20;

/// The settings that decide a stream's order.
#[derive(Clone, Default)]
pub(crate) struct StreamOrder {
    pub is_shuffled: bool,
    pub shuffle_window: Option<usize>,
    pub is_elastic: bool,
    /// For a mix without fixed steps: a stream that runs out begins again, until each has been through once.
    pub ends_when_all_are_through: bool,
    /// A fixed number of batches an epoch.
    pub steps: Option<u64>,
    /// With the fields, of which the first ragged one gives a row's length.
    pub buckets: Option<(BucketRule, Vec<FieldSpec>)>,
}

impl StreamOrder {
    /// The rounds of which an epoch has rows, in the elastic order.
    pub fn rounds_of(&self, epoch: u64) -> RangeInclusive<u64> {
        match self.steps {
            Some(_) => 0..=u64::MAX,
            // Each epoch has rounds of its own, so that it does not depend on those before it.
            None if self.ends_when_all_are_through => {
                epoch << 32..=(epoch << 32) + u64::from(u32::MAX)
            }
            None => epoch..=epoch,
        }
    }
}

/// A stream, and what the loader worked out about it.
pub(crate) struct StreamLayout {
    pub stream: Arc<dyn ErasedStream>,
    pub info: StreamInfo,
    /// Its place in a mix, and the partitions of the streams before it.
    pub source: usize,
    pub first_partition: usize,
    pub partitions: usize,
    /// The rows before each partition and then the total, if all lengths are known.
    offsets: Option<Vec<u64>>,
    pub order: StreamOrder,
    /// The loader's seed, if the stream is shuffled.
    pub shuffle_seed: Option<u64>,
    /// The rows of a window, if they are shuffled or sorted.
    pub window: Option<usize>,
    /// A window ends early at this size, if the stream tells that of its blocks.
    pub most_window_bytes: Option<u64>,
    /// Only that size ends a window, and its rows are just an estimate.
    pub(super) is_sized_in_bytes: bool,
    /// Set once an epoch's steps have ended before its rows, which the next epoch will not go on to.
    pub was_cut_short: AtomicBool,
}

/// A stretch of one partition. It has no end if the partition's length is unknown.
#[derive(Clone, Copy)]
pub(super) struct Segment {
    pub partition: usize,
    pub start: u64,
    /// The stream's own position at `start`, if it can open there.
    pub position: Option<u64>,
    pub end: Option<u64>,
    pub turns: Turns,
    pub padding: bool,
    /// A later segment of this rank starts where this one ends.
    pub is_continued: bool,
}

impl Segment {
    fn new(partition: usize, start: u64, end: Option<u64>) -> Self {
        let turns = Turns::ALL;
        Self { partition, start, position: None, end, turns, padding: false, is_continued: false }
    }

    /// The first row from `row` on that this rank keeps. Each partition starts with another rank, so
    /// that none always gets the extra row.
    pub fn first_kept(&self, row: u64) -> u64 {
        let Turns { of, own } = self.turns;
        row + (own + of - (row + self.partition as u64) % of) % of
    }

    pub fn kept_rows(&self) -> Option<u64> {
        Some(self.end?.saturating_sub(self.first_kept(self.start)).div_ceil(self.turns.of))
    }

    /// A lane at the start of this segment, whose number is `segment`.
    pub fn first_lane(&self, segment: usize) -> Lane {
        Lane { segment, next_row: self.start, position: self.position }
    }
}

impl StreamLayout {
    pub fn new(
        stream: Arc<dyn ErasedStream>,
        before: &[Arc<Self>],
        order: &StreamOrder,
        dealing: &Dealing,
    ) -> Result<Self> {
        let (partitions, mut info) = (stream.partitions(), stream.info());
        let first_partition =
            before.last().map_or(0, |last| last.first_partition + last.partitions);
        require!(partitions > 0, "the stream has no partitions");
        require!(
            partitions.saturating_add(first_partition) <= 1 << 26,
            "the stream has {partitions} partitions; the most is 2^26"
        );
        info.block_rows = info.block_rows.max(1);
        info.open_partitions = if order.is_shuffled {
            info.open_partitions.clamp(1, MAX_LANES).min(partitions)
        } else {
            1
        };
        // Ranks that take partitions by turns never read on from one into the next.
        if stream.partition_len(0).is_none()
            && (2..=partitions).contains(&dealing.shard.world_size())
        {
            info.hints.continues_previous = None;
        }
        let lens: Option<Vec<u64>> = (0..partitions).map(|n| stream.partition_len(n)).collect();
        let offsets = lens.map(|lens| {
            let mut total = 0u64;
            let ends = lens.iter().map(|&len| total.checked_add(len).inspect(|&end| total = end));
            let offsets = [Some(0)].into_iter().chain(ends).collect::<Option<Vec<_>>>();
            offsets.ok_or_else(|| Error::data("the stream's length overflows"))
        });
        let mut layout = Self {
            order: order.clone(),
            shuffle_seed: order.is_shuffled.then_some(dealing.seed),
            window: None,
            most_window_bytes: None,
            is_sized_in_bytes: false,
            was_cut_short: false.into(),
            offsets: offsets.transpose()?,
            source: before.len(),
            stream,
            info,
            first_partition,
            partitions,
        };
        match &order.buckets {
            _ if order.is_shuffled => layout.size_windows(order.shuffle_window, dealing),
            Some((rule, _)) => layout.size_windows(Some(rule.window()), dealing),
            None => {}
        }
        Ok(layout)
    }

    fn size_windows(&mut self, chosen_rows: Option<usize>, dealing: &Dealing) {
        // A rank that keeps rows by turns holds whole blocks for its share of their rows.
        let (info, stride) = (&self.info, self.stride(dealing));
        let rows = chosen_rows.unwrap_or(info.shuffle_window / stride as usize).max(1);
        let blocks = (rows as u64).saturating_mul(stride).div_ceil(info.block_rows as u64);
        let most =
            (blocks.saturating_mul(info.block_bytes).saturating_mul(3) / 2).max(LEAST_WINDOW_BYTES);
        let weighs_blocks = self.stream.block_bytes(&*self.stream.new_block()).is_some();
        let in_bytes = info
            .hints
            .window_bytes
            .filter(|_| self.order.is_elastic && chosen_rows.is_none() && weighs_blocks);
        self.window = Some(rows);
        self.is_sized_in_bytes = in_bytes.is_some();
        self.most_window_bytes =
            in_bytes.or((weighs_blocks && !info.hints.fills_every_window).then_some(most));
    }

    pub fn len(&self) -> Option<u64> {
        self.offsets.as_ref().map(|offsets| offsets[self.partitions])
    }

    /// A fingerprint of how the rows are divided into partitions.
    pub fn cuts(&self) -> u64 {
        // An elastic run may count its stream with some numbers of ranks, and not with others.
        let offsets =
            self.offsets.iter().filter(|_| !(self.order.is_elastic && self.info.hints.was_counted));
        fingerprint(offsets.flatten().copied().chain([self.partitions as u64]))
    }

    pub(super) fn first_index(&self, partition: usize) -> u64 {
        self.offsets.as_ref().map_or(0, |offsets| offsets[partition])
    }

    pub(super) fn partition_len(&self, partition: usize) -> Option<u64> {
        self.offsets.as_ref().map(|offsets| offsets[partition + 1] - offsets[partition])
    }

    /// Whether this partition is best read by the reader that has just finished the one before.
    pub(super) fn reads_on_into(&self, partition: usize) -> bool {
        let continues = self.info.hints.continues_previous.as_ref();
        self.window.is_none() && continues.is_some_and(|all| all.get(partition) == Some(&true))
    }

    /// 1, or the world size if every rank must read everything and keep rows by turns.
    pub fn stride(&self, dealing: &Dealing) -> u64 {
        let world = dealing.shard.world_size();
        if self.offsets.is_none() && self.partitions < world { world as u64 } else { 1 }
    }

    /// Lists what this rank reads on one lap of an epoch, unless the order is elastic.
    pub(super) fn segments(
        &self,
        dealing: &Dealing,
        epoch: u64,
        lap: u64,
        segments: &mut Vec<Segment>,
    ) {
        let (rank, world) = (dealing.shard.rank(), dealing.shard.world_size());
        let key = derive_key(
            derive_key(Purpose::Order.key(dealing.seed, epoch), self.source as u64),
            lap,
        );
        let permutation = self.window.map(|_| Permutation::new(self.partitions as u64, key));
        let order = (0..self.partitions)
            .map(|n| permutation.as_ref().map_or(n, |p| p.get(n as u64) as usize));
        segments.clear();
        let Some(total) = self.len() else {
            // Each lap brings other partitions, in case this rank's are all empty.
            let own = (rank + (lap % world as u64) as usize) % world;
            let (skip, step, turns) = match self.stride(dealing) {
                1 => (own, world, Turns::ALL),
                of => (0, 1, Turns { of, own: rank as u64 }),
            };
            let whole = |partition| Segment { turns, ..Segment::new(partition, 0, None) };
            return segments.extend(order.skip(skip).step_by(step).map(whole));
        };
        // Each rank gets one unbroken stretch of the partitions laid end to end.
        let (rank, world) = (rank as u64, world as u64);
        let extra = if dealing.uneven == Uneven::Drop { 0 } else { total % world };
        // A shuffle also moves the stretches, or one long partition would always be shared alike.
        let turned = if self.window.is_some() && world > 1 { key % total.max(1) } else { 0 };
        let first = rank * (total / world) + rank.min(extra);
        let count = total / world + u64::from(rank < extra);
        let mut add = |rows: std::ops::Range<u64>, padding| {
            let mut before = 0;
            for partition in order.clone() {
                let len = self.partition_len(partition).unwrap_or(0);
                let (start, end) =
                    (rows.start.saturating_sub(before), rows.end.saturating_sub(before).min(len));
                if start < end {
                    segments.push(Segment { padding, ..Segment::new(partition, start, Some(end)) });
                }
                before += len;
            }
        };
        let (start, end) = (first + turned, first + turned + count);
        add(start..end, false);
        add(start.saturating_sub(total)..end.saturating_sub(total), false);
        if count < dealing.shard.share(total, dealing.uneven) {
            add(0..1, true);
        }
    }
}
