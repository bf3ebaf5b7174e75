//! All the reading of one stream in one pass. Every worker may take part.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::block_pool::BlockPool;
use super::layout::Segment;
use super::read_queue::{Item, ReadQueue};
use super::segment_reader::{OpenPartition, SegmentReader};
use super::sequencer::RowsRead;
use super::{Footprint, Lane, StreamLayout};
use crate::error::catch;
use crate::memory::Recycler;
use crate::source::Block;
use crate::sync::run_a_rayon_job;
use crate::system::lock;
use crate::{Error, ReadContext, Result, Stage};

/// One rank may take over from very many, and cannot keep all their files open.
const MOST_PARKED: usize = 16;

/// A failure waits in the queue like any other result, so it surfaces at its place in the order.
type Answer = Result<Option<RowsRead>>;

pub(in crate::engine) struct Readers {
    pub(super) layout: Arc<StreamLayout>,
    pub(super) footprint: Footprint,
    pub(super) blocks: Arc<BlockPool>,
    recycler: Arc<Recycler>,
    queue: ReadQueue<SegmentReader, Answer>,
    /// The reader that finished last, for the next `open` to reuse.
    spare: Mutex<Option<OpenPartition>>,
    /// Readers that have finished, each with the partition into which it can read on.
    reading_on: Mutex<Vec<(usize, OpenPartition)>>,
    /// Readers at the end of a segment from which a later one goes on, by partition and row.
    parked: Mutex<Vec<((usize, u64), OpenPartition)>>,
    /// The partition that the dealer is waiting for plus one, or 0, for a timeout's message.
    awaited: AtomicUsize,
}

impl Readers {
    pub fn new(layout: &Arc<StreamLayout>, footprint: Footprint, recycler: &Arc<Recycler>) -> Self {
        Self {
            layout: Arc::clone(layout),
            blocks: BlockPool::new(recycler),
            recycler: Arc::clone(recycler),
            queue: ReadQueue::new(footprint.reach),
            footprint,
            spare: Mutex::default(),
            reading_on: Mutex::default(),
            parked: Mutex::default(),
            awaited: 0.into(),
        }
    }

    pub fn may_read_ahead(&self) -> bool {
        self.footprint.reach.at_once > 0
    }

    pub(super) fn list(&self, segment: Segment, lane: Lane, epoch: u64) {
        let may_start_early = !self.layout.reads_on_into(segment.partition);
        self.queue.list(lane.segment, SegmentReader::new(segment, lane, epoch), may_start_early);
    }

    /// Closes every segment.
    pub(super) fn clear(&self) {
        self.queue.clear();
        let unused = std::mem::take(&mut *lock(&self.reading_on));
        drop(unused);
    }

    /// The next rows of a listed segment.
    pub(super) fn take(
        &self,
        lane: Lane,
        partition: usize,
        may_skip: bool,
        cx: &ReadContext<'_>,
    ) -> Answer {
        // Reading ahead would read blocks that can be skipped.
        if !may_skip {
            self.call_for_reads(cx);
        }
        self.awaited.store(partition + 1, Relaxed);
        let idle_since = Cell::new(None);
        let end_idle = || {
            if let Some(since) = idle_since.take() {
                cx.clock.idle.update(|idle| idle + Instant::elapsed(&since));
            }
        };
        let read = |reader: &mut SegmentReader| {
            end_idle();
            self.read(reader, may_skip, cx)
        };
        let help = || {
            end_idle();
            let since = Instant::now();
            let has_helped = run_a_rayon_job();
            let has_read = !has_helped && self.read_ahead(cx);
            idle_since.set((!has_read).then_some(since));
            has_helped || has_read
        };
        let take = || self.queue.take(lane.segment, read, help, || cx.is_cancelled());
        // The planner's lock is held, but every worker may read meanwhile.
        #[cfg(time_locks)]
        let take = || crate::system::timed_locks::uncounted(take);
        let answer = take();
        end_idle();
        self.awaited.store(0, Relaxed);
        if !may_skip {
            self.call_for_reads(cx);
        }
        answer.unwrap_or_else(|| Err(Error::cancelled()))
    }

    pub(super) fn call_for_reads(&self, cx: &ReadContext<'_>) {
        if let Some(helpers) = cx.helpers.filter(|_| self.may_read_ahead()) {
            let reads = self.queue.allow_reading_ahead();
            if reads > 0 && self.has_room_for(self.footprint.block_bytes()) {
                helpers.call_for_reads(reads);
            }
        }
    }

    /// Reads one block before it is needed, and tells whether it did.
    pub fn read_ahead(&self, cx: &ReadContext<'_>) -> bool {
        let has_room =
            |reads| self.has_room_for(self.footprint.block_bytes().saturating_mul(reads as u64));
        !cx.is_cancelled() && self.queue.read_ahead(has_room, |reader| self.read(reader, false, cx))
    }

    fn read(
        &self,
        reader: &mut SegmentReader,
        may_skip: bool,
        cx: &ReadContext<'_>,
    ) -> Item<Answer> {
        cx.stage(Stage::Read);
        let value = catch(|| reader.next(self, may_skip, cx));
        cx.clock.switch(None);
        let is_last = !matches!(value, Ok(Some(RowsRead { ends_segment: false, .. })));
        Item {
            value: value.map_err(|cause| self.error_in(reader.segment.partition, cause)),
            is_last,
        }
    }

    pub(super) fn error_in(&self, partition: usize, cause: impl Into<crate::BoxError>) -> Error {
        Error::at(self.layout.stream.name(partition), cause)
    }

    /// Wakes the dealer if it waits here, since the read that it waits for could use its help.
    pub fn call_for_help(&self) {
        self.queue.call_for_help();
    }

    /// Whether reading `bytes` would keep the pass within its plan.
    pub(super) fn has_room_for(&self, bytes: u64) -> bool {
        self.recycler.has_room_for(bytes) || self.recycler.has_room_for(self.growth_for(bytes))
    }

    /// How much the pass grows by reading `bytes`, since it reads into free blocks first.
    pub(super) fn growth_for(&self, bytes: u64) -> u64 {
        if bytes == 0 { 0 } else { bytes.saturating_sub(self.blocks.free_bytes()) }
    }

    /// Takes blocks whose rows have all been dealt. A stream that charges itself reuses its buffers
    /// through the recycler instead.
    pub(super) fn retire(&self, blocks: impl IntoIterator<Item = Arc<Block>>) {
        for block in blocks {
            if !self.layout.info.hints.charges_itself {
                self.blocks.keep(block);
            }
        }
    }

    pub(super) fn take_spare(&self, partition: usize) -> Option<OpenPartition> {
        let own = lock(&self.reading_on).extract_if(.., |(next, _)| *next == partition).next();
        own.map(|(_, reader)| reader).or_else(|| lock(&self.spare).take())
    }

    pub(super) fn keep_spare(&self, partition: usize, finished: OpenPartition) {
        if self.layout.reads_on_into(partition + 1) {
            return lock(&self.reading_on).push((partition + 1, finished));
        }
        // A shuffle may put a partition after its neighbour by chance. A reader that went on into
        // it would take the pass to be in order, and fetch far ahead for nothing.
        if self.layout.window.is_some() && self.layout.info.source.fetch_bytes > 0 {
            return;
        }
        let displaced = lock(&self.spare).replace(finished);
        drop(displaced);
    }

    pub(super) fn park(&self, place: (usize, u64), reader: OpenPartition) {
        let mut parked = lock(&self.parked);
        if parked.len() < MOST_PARKED {
            parked.push((place, reader));
        }
    }

    pub(super) fn take_parked(&self, place: (usize, u64)) -> Option<OpenPartition> {
        lock(&self.parked).extract_if(.., |(own, _)| *own == place).next().map(|(_, reader)| reader)
    }

    pub(super) fn drop_parked(&self) {
        let parked = std::mem::take(&mut *lock(&self.parked));
        drop(parked);
    }

    pub(super) fn drop_spare(&self) {
        let spare = lock(&self.spare).take();
        drop(spare);
    }

    /// The name of the partition that the next batch is waiting for.
    pub fn awaited(&self) -> Option<String> {
        Some(self.layout.stream.name(self.awaited.load(Relaxed).checked_sub(1)?))
    }
}
