//! Reads one segment, block by block. This is the only code that calls a stream's `open` and `read`.

use std::sync::Arc;

use super::layout::Segment;
use super::sequencer::RowsRead;
use super::{Lane, Readers};
use crate::memory::{Recycler, Reservation, note_opening};
use crate::source::{AnyState, Block, measure_block};
use crate::{BoxError, Open, ReadContext};

pub(super) struct SegmentReader {
    pub segment: Segment,
    epoch: u64,
    /// The first row that has not been given yet, and where the stream can open to reach it.
    wanted: u64,
    position: Option<u64>,
    open: Option<OpenPartition>,
}

/// A stream's own reader.
pub(super) struct OpenPartition {
    reader: AnyState,
    /// The row at which it stands.
    row: u64,
    reservation: Reservation,
}

impl SegmentReader {
    /// It opens nothing until it is asked for rows.
    pub fn new(segment: Segment, lane: Lane, epoch: u64) -> Self {
        Self { segment, epoch, wanted: lane.next_row, position: lane.position, open: None }
    }

    /// The next rows, or none at the segment's end. If it `may_skip`, they may come without a block.
    pub fn next(
        &mut self,
        readers: &Readers,
        may_skip: bool,
        cx: &ReadContext<'_>,
    ) -> Result<Option<RowsRead>, BoxError> {
        let stream = &readers.layout.stream;
        let mut open = self.open.take().map_or_else(|| self.open(readers), Ok)?;
        // Blocks before the wanted row are passed over.
        let (mut block, is_over) = loop {
            cx.interrupt.check()?;
            let skippable = if may_skip { u64::MAX } else { self.wanted - open.row };
            let skipped = (skippable > 0).then(|| stream.skip(&mut open.reader, skippable));
            let (rows, block) = match skipped.flatten() {
                Some(rows) => (rows, None),
                None => self.read(readers, &mut open, cx).map(|block| (block.rows, Some(block)))?,
            };
            open.row += rows as u64;
            self.check_length(readers, open.row, rows == 0)?;
            let is_over = rows == 0 || self.segment.end.is_some_and(|end| open.row >= end);
            if open.row > self.wanted {
                break (block, is_over);
            }
            readers.retire(block);
            if is_over {
                readers.keep_spare(self.segment.partition, open);
                return Ok(None);
            }
        };
        if let (Some((_, fields)), Some(block)) = (&readers.layout.order.buckets, &mut block) {
            let block = Arc::get_mut(block).expect("the block has no other owner");
            measure_block(&**stream, block, fields, cx)?;
        }
        let read = RowsRead {
            bytes: block.as_ref().map_or(0, |block| block.weight),
            block,
            rows: self.wanted..open.row.min(self.segment.end.unwrap_or(u64::MAX)),
            position: stream.position(&open.reader),
            ends_segment: is_over,
        };
        self.wanted = open.row;
        if is_over && self.segment.is_continued && self.segment.end == Some(open.row) {
            readers.park((self.segment.partition, open.row), open);
        } else if is_over {
            readers.keep_spare(self.segment.partition, open);
        } else {
            self.open = Some(open);
        }
        Ok(Some(read))
    }

    fn open(&self, readers: &Readers) -> Result<OpenPartition, BoxError> {
        if let Some(parked) = readers.take_parked((self.segment.partition, self.wanted)) {
            return Ok(parked);
        }
        let (layout, epoch, position) = (&readers.layout, self.epoch, self.position);
        let (spare, mut reservation) = match readers.take_spare(self.segment.partition) {
            Some(spare) => (Some(spare.reader), spare.reservation),
            None => (None, Reservation::default()),
        };
        if !layout.info.hints.charges_itself {
            reservation.grow_to(layout.info.reader_bytes)?;
        }
        let (partition, row) = (self.segment.partition, position.map_or(0, |_| self.wanted));
        let shuffle_seed = layout.shuffle_seed;
        let request = Open {
            epoch,
            position,
            rows_before: row,
            spare,
            shuffle_seed,
            ..Open::start(partition)
        };
        let reader = layout.stream.open(request)?;
        note_opening(Recycler::current().account().budget());
        Ok(OpenPartition { reader, row, reservation })
    }

    fn read(
        &self,
        readers: &Readers,
        open: &mut OpenPartition,
        cx: &ReadContext<'_>,
    ) -> Result<Arc<Block>, BoxError> {
        let (layout, partition) = (&readers.layout, self.segment.partition);
        let mut shared = readers.blocks.take().unwrap_or_else(|| {
            let mut block = Block::new(layout.stream.new_block());
            block.owner = Some(Arc::clone(cx.interrupt));
            Arc::new(block)
        });
        let block = Arc::get_mut(&mut shared).expect("the block has no other owner");
        block.source = layout.source;
        block.partition = layout.first_partition + partition;
        block.first_row = open.row;
        block.first_index = layout.first_index(partition) + open.row;
        block.rows = layout.stream.read(&mut open.reader, block, cx)?;
        u32::try_from(block.rows).map_err(|_| "a block has more than 2^32 rows")?;
        let weight = layout.stream.block_bytes(&*block.data);
        block.weight = weight.unwrap_or(0);
        // The empty read at a partition's end says nothing of the size that blocks have.
        if block.rows > 0 {
            block.bytes = layout.info.bytes_to_charge(weight, block.rows);
        }
        block.reservation.grow_to(block.bytes.saturating_add(Block::OVERHEAD_BYTES))?;
        Ok(shared)
    }

    fn check_length(&self, readers: &Readers, seen: u64, has_ended: bool) -> Result<(), BoxError> {
        let stated = readers.layout.partition_len(self.segment.partition);
        let is_long = stated.is_some_and(|len| seen > len);
        let is_short = has_ended && seen < self.segment.end.unwrap_or(self.wanted);
        if !is_long && !is_short {
            return Ok(());
        }
        let expected = stated.unwrap_or(self.wanted);
        let found = if has_ended { "only" } else { "at least" };
        Err(format!("it has {found} {seen} rows where {expected} were expected; has it changed?")
            .into())
    }
}
