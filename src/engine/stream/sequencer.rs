//! Takes blocks in a fixed order and forms windows of them. It does no I/O: it says which block it
//! needs, and is given it.
//!
//! Every shuffled order and every stored checkpoint rests on the rules in this file.

use std::ops::Range;
use std::sync::Arc;

use super::laps::Laps;
use super::layout::Segment;
use super::window::Window;
use super::{Cursor, Lane, StreamLayout};
use crate::engine::Dealing;
use crate::error::require;
use crate::order::{Purpose, fingerprint};
use crate::source::Block;
use crate::{Error, ErrorKind, Result, RowKind};

/// Enough shuffled laps to come upon the only partition that has rows.
const EMPTY_LAPS_FOR_EACH_RANK: usize = 64;

/// What the window that is being formed needs next.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Need {
    BlockOf(Lane),
    /// The stream has started again, with other segments.
    NewLap,
    Nothing,
}

/// The next rows of a segment.
pub(super) struct RowsRead {
    /// None if they were passed over unread.
    pub block: Option<Arc<Block>>,
    /// What the stream says that the block weighs.
    pub bytes: u64,
    /// Counted from the start of the partition.
    pub rows: Range<u64>,
    /// The stream's own position after the block.
    pub position: Option<u64>,
    pub ends_segment: bool,
}

pub(super) struct Sequencer {
    layout: Arc<StreamLayout>,
    dealing: Dealing,
    pub laps: Laps,
    /// The rows of the current lap, if they are known.
    lap_rows: Option<u64>,
    /// How many laps in a row gave no rows.
    empty_laps: usize,
    pub segments: Vec<Segment>,
    pub cursor: Cursor,
    /// The window that is being formed.
    pub window: Window,
}

impl Sequencer {
    pub fn new(layout: &Arc<StreamLayout>, dealing: Dealing, laps: Laps) -> Self {
        Self {
            layout: Arc::clone(layout),
            dealing,
            laps,
            lap_rows: None,
            empty_laps: 0,
            segments: Vec::new(),
            cursor: Cursor::default(),
            window: Window::default(),
        }
    }

    /// Goes to a cursor, and returns the blocks that it held.
    pub fn restore(&mut self, cursor: Cursor) -> Result<impl Iterator<Item = Arc<Block>>> {
        self.enter(cursor.lap);
        if cursor.next_segment > self.segments.len()
            || cursor.turn >= self.layout.info.open_partitions
            || cursor.lap_start > cursor.rows
            || cursor.lanes.iter().flatten().any(|lane| lane.segment >= cursor.next_segment)
        {
            let message = "the checkpoint's cursor is outside the stream";
            return Err(Error::new(ErrorKind::Checkpoint, message));
        }
        self.cursor = cursor;
        self.empty_laps = 0;
        Ok(self.window.restart(cursor))
    }

    fn enter(&mut self, lap: u64) -> Cursor {
        let cursor = self.laps.enter(lap, &self.layout, &self.dealing, &mut self.segments);
        self.lap_rows = self.layout.len().and_then(|len| match self.laps {
            Laps::Plain { .. } => Some(self.dealing.shard.share(len, self.dealing.uneven)),
            Laps::Elastic { .. } => self.segments.iter().map(Segment::kept_rows).sum(),
        });
        cursor
    }

    /// The rows that the window should reach. With a known length the windows are made equal,
    /// since a small last one would be poorly mixed.
    fn target(&self) -> u64 {
        let window = self.layout.window.unwrap_or(1) as u64;
        match self
            .lap_rows
            .map(|mine| mine.saturating_sub(self.cursor.rows - self.cursor.lap_start))
        {
            Some(left @ 1..) => left.div_ceil(left.div_ceil(window)),
            _ => window,
        }
    }

    /// Whether less than `done` in `all` of the window has been formed.
    pub fn is_behind(&self, done: usize, all: usize) -> bool {
        let (has, target) =
            match self.layout.most_window_bytes.filter(|_| self.layout.is_sized_in_bytes) {
                Some(bytes) => (self.window.bytes, bytes),
                None => (self.window.len(), self.target()),
            };
        !self.window.is_complete
            && u128::from(has) < u128::from(target) * done as u128 / all as u128
    }

    /// If the lap is one window that was begun earlier, its rows that are left.
    pub fn rows_taken_over(&self) -> Option<Range<u64>> {
        self.laps.leg()?.window.clone()
    }

    pub fn need(&mut self) -> Result<Need> {
        if self.window.is_complete {
            return Ok(Need::Nothing);
        } else if let Some(lane) = self.next_lane() {
            return Ok(Need::BlockOf(lane));
        }
        let found = self.cursor.rows - self.cursor.lap_start + self.window.len();
        if let Some(rows) = self.rows_taken_over().filter(|rows| found < rows.end) {
            let message = format_args!(
                "the checkpoint's window has {found} rows where {} were expected; has the data changed?",
                rows.end
            );
            return Err(Error::new(ErrorKind::Checkpoint, message));
        }
        if self.window.len() > 0 || !self.laps.has_one_after(self.cursor.lap) {
            self.window.is_complete = true;
            Ok(Need::Nothing)
        } else {
            self.begin_lap().map(|()| Need::NewLap)
        }
    }

    /// Moves the turn to a lane that has rows, giving a free lane the next segment.
    fn next_lane(&mut self) -> Option<Lane> {
        let (cursor, lanes) = (&mut self.cursor, self.layout.info.open_partitions);
        for _ in 0..lanes {
            let lane = &mut cursor.lanes[cursor.turn];
            if lane.is_none()
                && let Some(segment) = self.segments.get(cursor.next_segment)
            {
                *lane = Some(segment.first_lane(cursor.next_segment));
                cursor.next_segment += 1;
            }
            if lane.is_some() {
                return *lane;
            }
            cursor.turn = (cursor.turn + 1) % lanes;
        }
        None
    }

    fn begin_lap(&mut self) -> Result<()> {
        let Cursor { rows, lap, lap_start, .. } = self.cursor;
        let is_empty = rows == lap_start && self.laps.is_share(lap);
        self.empty_laps = if is_empty { self.empty_laps + 1 } else { 0 };
        let takes_partitions =
            self.layout.len().is_none() && self.layout.stride(&self.dealing) == 1;
        let share_moves = takes_partitions || self.layout.order.is_elastic;
        let other_ranks = if share_moves { self.dealing.shard.world_size() - 1 } else { 0 };
        require!(
            self.empty_laps <= EMPTY_LAPS_FOR_EACH_RANK * other_ranks,
            "the stream has no rows for this rank, so it cannot fill its batches"
        );
        self.cursor = Cursor { rows, lap_start: rows, ..self.enter(lap + 1) };
        if self.layout.order.is_elastic {
            self.window.start = self.cursor;
        }
        Ok(())
    }

    /// Takes the answer to [`Need::BlockOf`], which is none if the segment has no more rows.
    pub fn accept(&mut self, lane: Lane, read: Option<RowsRead>) -> Result<()> {
        let turn = self.cursor.turn;
        // The lane keeps its turn, and gives the first block of its next segment.
        let Some(read) = read else {
            self.cursor.lanes[turn] = None;
            return Ok(());
        };
        let moved_on = Lane { next_row: read.rows.end, position: read.position, ..lane };
        self.cursor.lanes[turn] = (!read.ends_segment).then_some(moved_on);
        self.cursor.turn = (turn + 1) % self.layout.info.open_partitions;
        self.add_rows(self.segments[lane.segment], read)?;

        let (rows, bytes) = (self.window.len(), self.window.bytes);
        let is_heavy = self.layout.most_window_bytes.is_some_and(|most| bytes >= most);
        let is_full = rows >= self.target() && !self.layout.is_sized_in_bytes;
        self.window.is_complete =
            (is_full || (is_heavy && rows > 0)) && self.rows_taken_over().is_none();
        Ok(())
    }

    fn add_rows(&mut self, segment: Segment, read: RowsRead) -> Result<()> {
        let RowsRead { block, bytes, rows, .. } = read;
        let (first, stride) = (segment.first_kept(rows.start), segment.turns.of);
        let Some(block) = block else {
            self.window.skipped += rows.end.saturating_sub(first).div_ceil(stride);
            return Ok(());
        };
        let base = block.first_row;
        let kept = ((first - base) as usize..(rows.end - base) as usize).step_by(stride as usize);
        let (kind, lap_key) = self.laps.kind_and_key(self.cursor.lap);
        let kind = if segment.padding { RowKind::Padding } else { kind };
        let key = fingerprint([block.partition as u64, lap_key]).wrapping_add(base);
        self.window.bytes += bytes;
        self.window.push(block, kept, key, kind)
    }

    /// Puts the complete window in place of `used`, and returns the blocks that `used` held.
    pub fn hand_over(&mut self, used: &mut Window) -> impl Iterator<Item = Arc<Block>> + use<'_> {
        self.cursor.rows += self.window.len();
        std::mem::swap(used, &mut self.window);
        self.window.restart(self.cursor)
    }

    /// Puts the rows of the window that was handed over last in their order.
    pub fn arrange(&self, window: &mut Window) -> Result<()> {
        let key = self.layout.shuffle_seed.map(|seed| Purpose::Window.key(seed, self.laps.epoch()));
        let source = self.layout.source as u64;
        if !self.layout.order.is_elastic {
            let place = fingerprint([source, self.dealing.shard.rank() as u64, self.cursor.rows]);
            key.into_iter().for_each(|key| window.shuffle(key ^ place));
            return Ok(());
        }
        // Another rank must find the same order, though its lanes bring the blocks in another.
        let place = window.sort_by_source();
        let key = key.map(|key| key ^ fingerprint([source, place]));
        key.into_iter().for_each(|key| window.shuffle(key));
        if let Some((rule, _)) = &self.layout.order.buckets {
            window.form_buckets(rule, key, self.dealing.drop_last)?;
        }
        self.rows_taken_over().into_iter().for_each(|rows| window.narrow_to(rows));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::{Laps, Need, RowsRead, Sequencer};
    use crate::engine::stream::window::Window;
    use crate::engine::{Cursor, Dealing, StreamLayout, StreamOrder};
    use crate::source::{Block, SourceKind};
    use crate::{Field, IntoSource, Shard, Uneven, from_iter};

    /// Three partitions in two lanes, with windows of four rows or 100 bytes.
    fn sequencer() -> Sequencer {
        let never_read = |_| Ok(std::iter::empty::<u8>());
        let stream = from_iter(3, Field::<u8, _>::new("x", []), never_read, |_, _, _| Ok(()));
        let SourceKind::Streams(streams, _) = stream.into_source().kind else { unreachable!() };
        let (shard, uneven) = (Shard::default(), Uneven::Pad);
        let dealing = Dealing { seed: 0, batch_size: 1, drop_last: false, shard, uneven };
        let stream = Arc::clone(&streams[0]);
        let order =
            StreamOrder { is_shuffled: true, shuffle_window: Some(4), ..StreamOrder::default() };
        let mut layout = StreamLayout::new(stream, &[], &order, &dealing).unwrap();
        layout.info.open_partitions = 2;
        layout.most_window_bytes = Some(100);
        Sequencer::new(&Arc::new(layout), dealing, Laps::Plain { epoch: 0, repeat: None })
    }

    /// Each window's cursor, and the segment and first row of each of its blocks of two rows.
    fn windows(from: Cursor, block_bytes: u64) -> Vec<(Cursor, Vec<(usize, u64)>)> {
        let segment_rows = [2, 6, 4];
        let (mut sequencer, mut windows) = (sequencer(), Vec::new());
        assert_eq!(sequencer.restore(from).unwrap().count(), 0);
        loop {
            let mut blocks = Vec::new();
            while let Need::BlockOf(lane) = sequencer.need().unwrap() {
                let read = (lane.next_row < segment_rows[lane.segment]).then(|| {
                    blocks.push((lane.segment, lane.next_row));
                    let mut block = Block::new(Box::new(()));
                    block.first_row = lane.next_row;
                    RowsRead {
                        block: Some(Arc::new(block)),
                        bytes: block_bytes,
                        rows: lane.next_row..lane.next_row + 2,
                        position: None,
                        ends_segment: false,
                    }
                });
                sequencer.accept(lane, read).unwrap();
            }
            if blocks.is_empty() {
                return windows;
            }
            windows.push((sequencer.window.start, blocks));
            sequencer.hand_over(&mut Window::default()).for_each(drop);
        }
    }

    #[test]
    fn lanes_take_turns_and_a_free_lane_gets_the_next_segment() {
        let blocks: Vec<_> = windows(Cursor::default(), 1).into_iter().map(|w| w.1).collect();
        assert_eq!(blocks, [[(0, 0), (1, 0)], [(2, 0), (1, 2)], [(2, 2), (1, 4)]]);
    }

    #[test]
    fn heavy_blocks_end_a_window_early_and_every_cursor_gives_the_rest() {
        let all = windows(Cursor::default(), 100);
        assert_eq!(all.len(), 6);
        for (done, (cursor, _)) in all.iter().enumerate() {
            assert_eq!(windows(*cursor, 100), all[done..]);
        }
    }
}
