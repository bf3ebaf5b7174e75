//! One rank's rows of one stream, window after window.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::segments::Segment;
use super::window::{Held, Lane, MAX_LANES, Window};
use super::{Cursor, Dealing, Plan, StreamLayout};
use crate::error::{catch, require};
use crate::order::{Purpose, fingerprint};
use crate::source::{AnyState, Block};
use crate::{BoxError, Error, ErrorKind, Open, ReadContext, Result, Rng, RowKind, Stage};

/// Enough shuffled laps to come upon the only partition that has rows.
const EMPTY_LAPS_FOR_EACH_RANK: usize = 64;

pub(super) struct Feed {
    layout: Arc<StreamLayout>,
    dealing: Dealing,
    /// What the rows are once the stream has started again; none if it must not.
    repeat: Option<RowKind>,
    epoch: u64,
    segments: Vec<Segment>,
    cursor: Cursor,
    /// Each lane's reader, and the row at which it stands.
    readers: [Option<(AnyState, u64)>; MAX_LANES],
    spare_reader: Option<AnyState>,
    current: Window,
    next: Window,
    /// Blocks to reuse, once the batches that use them are finished.
    retired: VecDeque<Arc<Block>>,
    /// How many laps in a row gave no rows.
    empty_laps: usize,
    /// A failure met while reading ahead. It waits for its place in the order.
    deferred: Option<Error>,
}

impl Feed {
    pub fn new(layout: &Arc<StreamLayout>, dealing: Dealing, repeat: Option<RowKind>) -> Self {
        Self {
            layout: Arc::clone(layout),
            dealing,
            repeat,
            epoch: 0,
            segments: Vec::new(),
            cursor: Cursor::default(),
            readers: Default::default(),
            spare_reader: None,
            current: Window::default(),
            next: Window::default(),
            retired: VecDeque::new(),
            empty_laps: 0,
            deferred: None,
        }
    }

    /// Goes to row `target` of an epoch, starting from `cursor`. False if the rows end before it.
    pub fn seek(
        &mut self,
        epoch: u64,
        cursor: Cursor,
        target: u64,
        cx: &ReadContext<'_>,
    ) -> Result<bool> {
        self.epoch = epoch;
        self.restore(cursor)?;
        while self.cursor.rows < target {
            // Where a window ends may depend on blocks that skipping would not weigh.
            self.complete_next(self.layout.most_window_bytes.is_none(), cx)?;
            let (start, len) = (self.next.start, self.next.len());
            let holds_target = start.rows + len > target;
            if holds_target && self.next.skipped > 0 {
                self.restore(start)?;
                self.complete_next(false, cx)?;
            }
            self.rotate(holds_target);
            self.current.taken = self.current.rows.len().min((target - start.rows) as usize);
            if len == 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn restore(&mut self, cursor: Cursor) -> Result<()> {
        self.layout.segments(&self.dealing, self.epoch, cursor.lap, &mut self.segments);
        let lanes = self.layout.info.open_partitions;
        if cursor.next_segment > self.segments.len()
            || cursor.turn >= lanes
            || cursor.lap_start > cursor.rows
            || cursor.lanes.iter().flatten().any(|lane| lane.0 >= cursor.next_segment)
        {
            return Err(Error::new(
                ErrorKind::Checkpoint,
                "the checkpoint's cursor is outside the stream",
            ));
        }
        (self.cursor, self.empty_laps, self.deferred) = (cursor, 0, None);
        self.readers = Default::default();
        self.current.clear(cursor, &mut self.retired);
        self.next.clear(cursor, &mut self.retired);
        Ok(())
    }

    pub fn close(&mut self) {
        (self.readers, self.spare_reader) = Default::default();
    }

    /// Where a resumed pass can start reading to find the next row.
    pub fn resume_point(&self) -> Cursor {
        if self.current.taken < self.current.rows.len() {
            self.current.start
        } else {
            self.next.start
        }
    }

    /// Adds `wanted` rows to the plan, and tells whether there were that many.
    pub fn deal(
        &mut self,
        mut wanted: usize,
        plan: &mut Plan,
        cx: &ReadContext<'_>,
    ) -> Result<bool> {
        loop {
            wanted -= self.current.deal(wanted, plan);
            if wanted == 0 {
                return Ok(true);
            }
            self.current.clear(self.next.start, &mut self.retired);
            self.complete_next(false, cx)?;
            if self.next.len() == 0 {
                return Ok(false);
            }
            self.rotate(true);
        }
    }

    /// Reads as large a share of the next window as has been used of this one, so that the trainer
    /// never waits for a whole window. Not from a live feed, whose pause would hold back a batch
    /// that is ready.
    pub fn read_ahead(&mut self, cx: &ReadContext<'_>) {
        if self.layout.window.is_none()
            || !self.layout.info.reproducible
            || self.current.rows.is_empty()
        {
            return;
        }
        let due = u128::from(self.target()) * self.current.taken as u128
            / self.current.rows.len() as u128;
        while self.deferred.is_none() && !self.next.complete && u128::from(self.next.len()) < due {
            self.deferred = self.grow_next(false, cx).err();
        }
    }

    /// The rows that the next window should reach. With a known length the windows are made equal,
    /// since a small last one would be poorly mixed.
    fn target(&self) -> u64 {
        let window = self.layout.window.unwrap_or(1) as u64;
        let mine = self.layout.len().map(|len| self.dealing.shard.share(len, self.dealing.uneven));
        match mine.map(|mine| mine.saturating_sub(self.cursor.rows - self.cursor.lap_start)) {
            Some(left @ 1..) => left.div_ceil(left.div_ceil(window)),
            _ => window,
        }
    }

    fn complete_next(&mut self, may_skip: bool, cx: &ReadContext<'_>) -> Result<()> {
        self.deferred.take().map_or(Ok(()), Err)?;
        while !self.next.complete {
            self.grow_next(may_skip, cx)?;
        }
        Ok(())
    }

    fn rotate(&mut self, will_be_used: bool) {
        self.cursor.rows += self.next.len();
        std::mem::swap(&mut self.current, &mut self.next);
        self.next.clear(self.cursor, &mut self.retired);
        if will_be_used && self.layout.window.is_some() {
            let place =
                [self.layout.source as u64, self.dealing.shard.rank() as u64, self.cursor.rows];
            let key = Purpose::Window.key(self.dealing.seed, self.epoch) ^ fingerprint(place);
            Rng::new(key).shuffle(&mut self.current.rows);
        }
    }

    /// Takes one step toward a complete next window.
    fn grow_next(&mut self, may_skip: bool, cx: &ReadContext<'_>) -> Result<()> {
        if cx.is_cancelled() {
            return Err(Error::cancelled());
        }
        if let Some(lane) = self.next_lane() {
            let partition = self.segments[lane.0].partition;
            self.layout.reading.store(partition + 1, Relaxed);
            cx.stage(Stage::Read);
            let stepped = catch(|| self.step_lane(lane, may_skip, cx));
            cx.clock.switch(None);
            self.layout.reading.store(0, Relaxed);
            stepped.map_err(|cause| Error::at(self.layout.stream.name(partition), cause))?;
            let is_heavy =
                self.layout.most_window_bytes.is_some_and(|most| self.next.bytes >= most);
            if is_heavy {
                // The many blocks of earlier, lighter windows would each grow when reused.
                self.retired.truncate(self.next.blocks.len());
            }
            self.next.complete =
                self.next.len() >= self.target() || (is_heavy && self.next.len() > 0);
        } else if self.repeat.is_none() || self.next.len() > 0 {
            self.next.complete = true;
        } else {
            let Cursor { rows, lap, lap_start, .. } = self.cursor;
            self.empty_laps = if rows == lap_start { self.empty_laps + 1 } else { 0 };
            let takes_partitions =
                self.layout.len().is_none() && self.layout.stride(&self.dealing) == 1;
            let other_ranks =
                if takes_partitions { self.dealing.shard.world_size() - 1 } else { 0 };
            require!(
                self.empty_laps <= EMPTY_LAPS_FOR_EACH_RANK * other_ranks,
                "the stream has no rows for this rank, so it cannot fill its batches"
            );
            self.cursor = Cursor { rows, lap: lap + 1, lap_start: rows, ..Cursor::default() };
            self.layout.segments(&self.dealing, self.epoch, lap + 1, &mut self.segments);
        }
        Ok(())
    }

    /// Moves the turn to a lane that has rows, giving a free lane the next segment.
    fn next_lane(&mut self) -> Option<Lane> {
        let (cursor, lanes) = (&mut self.cursor, self.layout.info.open_partitions);
        for _ in 0..lanes {
            let lane = &mut cursor.lanes[cursor.turn];
            if lane.is_none()
                && let Some(segment) = self.segments.get(cursor.next_segment)
            {
                *lane = Some(Lane(cursor.next_segment, segment.start, None));
                cursor.next_segment += 1;
            }
            if lane.is_some() {
                return *lane;
            }
            cursor.turn = (cursor.turn + 1) % lanes;
        }
        None
    }

    /// Reads or skips one block of the lane whose turn it is.
    fn step_lane(
        &mut self,
        Lane(number, wanted, position): Lane,
        may_skip: bool,
        cx: &ReadContext<'_>,
    ) -> Result<(), BoxError> {
        let (layout, turn, segment) =
            (Arc::clone(&self.layout), self.cursor.turn, self.segments[number]);
        let (stream, partition) = (&layout.stream, segment.partition);
        let (mut reader, first) = match self.readers[turn].take() {
            Some(open) => open,
            None => {
                let (rows_before, spare) =
                    (position.map_or(0, |_| wanted), self.spare_reader.take());
                (
                    stream.open(Open {
                        partition,
                        epoch: self.epoch,
                        position,
                        rows_before,
                        spare,
                    })?,
                    rows_before,
                )
            }
        };
        let skippable = if may_skip { u64::MAX } else { wanted - first };
        let (rows, block) =
            match (skippable > 0).then(|| stream.skip(&mut reader, skippable)).flatten() {
                Some(rows) => (rows, None),
                None => self
                    .read_block(&mut reader, partition, first, cx)
                    .map(|block| (block.rows, Some(block)))?,
            };
        let end = first + rows as u64;
        let expected = layout.partition_len(partition);
        if expected.is_some_and(|len| end > len)
            || (rows == 0 && first < segment.end.unwrap_or(wanted))
        {
            let expected = expected.unwrap_or(wanted);
            let found = if rows == 0 { "only" } else { "at least" };
            return Err(format!(
                "it has {found} {end} rows where {expected} were expected; has it changed?"
            )
            .into());
        }
        if end <= wanted {
            self.retired.extend(block);
        } else {
            self.cursor.lanes[turn] = Some(Lane(number, end, stream.position(&reader)));
            self.cursor.turn = (turn + 1) % layout.info.open_partitions;
            self.add_rows(block, segment, wanted..end.min(segment.end.unwrap_or(end)));
        }
        if rows == 0 || segment.end.is_some_and(|last| end >= last) {
            (self.cursor.lanes[turn], self.spare_reader) = (None, Some(reader));
        } else {
            self.readers[turn] = Some((reader, end));
        }
        Ok(())
    }

    fn read_block(
        &mut self,
        reader: &mut AnyState,
        partition: usize,
        first_row: u64,
        cx: &ReadContext<'_>,
    ) -> Result<Arc<Block>, BoxError> {
        let layout = &self.layout;
        let free = self.retired.iter_mut().take(8).position(|block| Arc::get_mut(block).is_some());
        let mut shared = free.and_then(|index| self.retired.remove(index)).unwrap_or_else(|| {
            let (data, source) = (layout.stream.new_block(), layout.source);
            Arc::new(Block { data, source, partition, rows: 0, first_row, first_index: 0 })
        });
        let block = Arc::get_mut(&mut shared).expect("the block has no other owner");
        (block.partition, block.first_row) = (layout.first_partition + partition, first_row);
        block.first_index = layout.first_index(partition) + first_row;
        block.rows = layout.stream.read(reader, block, cx)?;
        u32::try_from(block.rows).map_err(|_| "a block has more than 2^32 rows")?;
        Ok(shared)
    }

    fn add_rows(
        &mut self,
        block: Option<Arc<Block>>,
        segment: Segment,
        rows: std::ops::Range<u64>,
    ) {
        let stride = self.layout.stride(&self.dealing);
        // Each partition starts with another rank, so that none always gets the extra row.
        let owner = (rows.start + segment.partition as u64) % stride;
        let first = rows.start + (self.dealing.shard.rank() as u64 + stride - owner) % stride;
        let Some(block) = block else {
            self.next.skipped += rows.end.saturating_sub(first).div_ceil(stride);
            return;
        };
        self.next.bytes += self.layout.stream.block_bytes(&*block.data).unwrap_or(0);
        let (number, base) = (self.next.blocks.len() as u32, block.first_row);
        let kept = ((first - base) as usize..(rows.end - base) as usize).step_by(stride as usize);
        self.next.rows.extend(kept.map(|row| (number, row as u32)));
        let repeated = self.repeat.filter(|_| self.cursor.lap > 0);
        let kind =
            if segment.padding { RowKind::Padding } else { repeated.unwrap_or(RowKind::Sample) };
        let key = fingerprint([block.partition as u64, self.cursor.lap]).wrapping_add(base);
        self.next.blocks.push(Held { block, key, kind, listed: (0, 0) });
    }
}
