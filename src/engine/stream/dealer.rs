//! Deals one rank's rows of one stream into batches, window after window.

use std::sync::Arc;

use super::elastic::{Route, StreamPlace, WindowOnRoute};
use super::fetches::SegmentFetches;
use super::laps::Laps;
use super::sequencer::{Need, Sequencer};
use super::window::Window;
use super::{Cursor, Readers};
use crate::engine::Dealing;
use crate::engine::plan::BatchPlan;
use crate::{Error, ReadContext, Result};

pub(super) struct Dealer {
    readers: Arc<Readers>,
    /// It holds the next window.
    sequencer: Sequencer,
    current: Window,
    current_lap: u64,
    /// Where the current window lies, in the elastic order.
    on_route: Arc<WindowOnRoute>,
    /// The segments before this one have been given to the readers.
    listed: usize,
    fetches: SegmentFetches,
    /// A failure met while forming the next window early. It waits for its place in the order.
    deferred: Option<Error>,
}

impl Dealer {
    pub fn new(readers: &Arc<Readers>, dealing: Dealing, laps: Laps) -> Self {
        Self {
            readers: Arc::clone(readers),
            sequencer: Sequencer::new(&readers.layout, dealing, laps),
            current: Window::default(),
            current_lap: 0,
            on_route: Arc::default(),
            listed: 0,
            fetches: SegmentFetches::default(),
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
        if let Laps::Plain { epoch: own, .. } = &mut self.sequencer.laps {
            *own = epoch;
        }
        self.restore(cursor)?;
        while self.sequencer.cursor.rows < target {
            self.complete_next(self.may_skip(), cx)?;
            let next = &self.sequencer.window;
            let (start, len) = (next.start, next.len());
            let holds_target = start.rows + len > target;
            if holds_target && next.skipped > 0 {
                self.restore(start)?;
                self.complete_next(false, cx)?;
            }
            self.hand_over();
            if holds_target {
                self.sequencer.arrange(&mut self.current)?;
            }
            self.current.pass_over(target - start.rows);
            if len == 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Where a window ends may depend on blocks that skipping would not weigh.
    fn may_skip(&self) -> bool {
        self.readers.layout.most_window_bytes.is_none()
    }

    /// Goes to the start of a route in the elastic order.
    pub fn follow(&mut self, route: Route, last_round: u64) -> Result<()> {
        self.on_route = StreamPlace::at_start_of(route).window;
        let route = Arc::clone(&self.on_route.route);
        self.sequencer.laps = Laps::Elastic { route, leg: Arc::default(), last_round };
        self.restore(Cursor::default())
    }

    pub fn mark(&self) -> StreamPlace {
        let first = self.current.dealt() as u64;
        StreamPlace {
            window: Arc::clone(&self.on_route),
            left: first..first + self.current.rows_left() as u64,
        }
    }

    /// Goes on by this many rows in the elastic order, and reads only what it must.
    pub fn pass_over(&mut self, mut rows: u64, cx: &ReadContext<'_>) -> Result<()> {
        loop {
            rows -= self.current.pass_over(rows);
            if rows == 0 {
                return Ok(());
            }
            self.complete_next(self.may_skip(), cx)?;
            let next = &self.sequencer.window;
            let is_all_passed = next.len() <= rows && self.sequencer.rows_taken_over().is_none();
            if is_all_passed && next.len() > 0 {
                rows -= next.len();
                self.hand_over();
                self.current.narrow_to(0..0);
                continue;
            } else if next.skipped > 0 {
                self.restore(next.start)?;
            }
            if !self.next_window(cx)? {
                return Ok(());
            }
        }
    }

    fn restore(&mut self, cursor: Cursor) -> Result<()> {
        self.deferred = None;
        self.readers.clear();
        self.readers.drop_parked();
        self.readers.retire(self.current.restart(cursor));
        self.readers.retire(self.sequencer.restore(cursor)?);
        for &lane in cursor.lanes.iter().flatten() {
            self.readers.list(
                self.sequencer.segments[lane.segment],
                lane,
                self.sequencer.laps.epoch(),
            );
        }
        self.listed = cursor.next_segment;
        self.fetches.restart(cursor.next_segment);
        Ok(())
    }

    /// Closes every partition, and lets go of every block.
    pub fn close(&mut self) {
        self.readers.clear();
        self.readers.drop_spare();
        self.readers.drop_parked();
        self.fetches.restart(0);
        self.readers.retire(self.current.restart(Cursor::default()));
        self.readers.retire(self.sequencer.window.restart(Cursor::default()));
    }

    /// Whether the epoch's first lap has rows that have not been dealt.
    pub fn has_unseen_rows(&mut self, cx: &ReadContext<'_>) -> bool {
        while self.current.rows_left() == 0 && self.sequencer.window.len() == 0 {
            let is_over = self.sequencer.window.is_complete || self.sequencer.cursor.lap > 0;
            if is_over || self.grow_next(false, cx).is_err() {
                return false;
            }
        }
        match self.current.rows_left() {
            0 => self.sequencer.cursor.lap == 0,
            _ => self.current_lap == 0,
        }
    }

    /// Whether the next row is of this round or an earlier one, in the elastic order.
    pub fn has_rows_of(&mut self, round: u64, cx: &ReadContext<'_>) -> Result<bool> {
        while self.current.rows_left() == 0 {
            if !self.next_window(cx)? {
                return Ok(false);
            }
        }
        Ok(self.on_route.leg.round <= round)
    }

    pub fn layout(&self) -> &super::StreamLayout {
        &self.readers.layout
    }

    /// Where a resumed pass can start reading to find the next row.
    pub fn resume_point(&self) -> Cursor {
        if self.current.rows_left() > 0 { self.current.start } else { self.sequencer.window.start }
    }

    /// Adds `wanted` rows to the plan, and tells whether there were that many.
    pub fn deal(
        &mut self,
        mut wanted: usize,
        plan: &mut BatchPlan,
        cx: &ReadContext<'_>,
    ) -> Result<bool> {
        loop {
            wanted -= self.current.deal(wanted, plan);
            if wanted == 0 {
                return Ok(true);
            }
            if !self.next_window(cx)? {
                return Ok(false);
            }
        }
    }

    /// Adds the next batch of buckets to the plan, and tells whether there was one.
    pub fn deal_bucket(&mut self, plan: &mut BatchPlan, cx: &ReadContext<'_>) -> Result<bool> {
        while self.current.rows_left() == 0 {
            if !self.next_window(cx)? {
                return Ok(false);
            }
        }
        self.deal(self.current.rows_of_bucket(), plan, cx)
    }

    /// Makes the next window the current one, and tells whether there was one.
    fn next_window(&mut self, cx: &ReadContext<'_>) -> Result<bool> {
        self.complete_next(false, cx)?;
        if self.sequencer.window.len() == 0 {
            if self.on_route.end != self.sequencer.cursor {
                self.note_window_on_route();
            }
            return Ok(false);
        }
        self.hand_over();
        self.sequencer.arrange(&mut self.current)?;
        Ok(true)
    }

    fn hand_over(&mut self) {
        self.readers.retire(self.sequencer.hand_over(&mut self.current));
        self.current_lap = self.sequencer.cursor.lap;
        self.note_window_on_route();
    }

    fn note_window_on_route(&mut self) {
        if let Laps::Elastic { route, leg, .. } = &self.sequencer.laps {
            self.on_route = Arc::new(WindowOnRoute {
                route: Arc::clone(route),
                leg: Arc::clone(leg),
                lanes: self.readers.layout.info.open_partitions,
                start: self.current.start,
                end: self.sequencer.cursor,
            });
        }
    }

    /// Forms as large a share of the next window as has been dealt of this one, so that the trainer
    /// never waits for a whole window. Not from a live feed, whose pause would hold back a batch
    /// that is ready.
    pub fn work_ahead(&mut self, cx: &ReadContext<'_>) {
        let layout = &self.readers.layout;
        let rows = self.current.dealt() + self.current.rows_left();
        if layout.window.is_none() || !layout.info.reproducible || rows == 0 {
            return;
        }
        while self.deferred.is_none()
            && self.sequencer.is_behind(self.current.dealt(), rows)
            && self.readers.has_room_for(self.readers.footprint.block_bytes())
        {
            self.deferred = self.grow_next(false, cx).err();
        }
    }

    /// About how much the pass must grow before `rows` more rows can be dealt.
    fn growth_to_deal(&self, rows: usize) -> u64 {
        let missing = rows.saturating_sub(self.current.rows_left()) as u64;
        let (next, footprint) = (&self.sequencer.window, &self.readers.footprint);
        if missing == 0 || (next.is_complete && next.len() >= missing) {
            return 0;
        }
        self.readers.growth_for(footprint.bytes_to_read(missing, next.len()))
    }

    /// Completes the next window. The current one has been dealt, and goes first to make room.
    fn complete_next(&mut self, may_skip: bool, cx: &ReadContext<'_>) -> Result<()> {
        self.readers.retire(self.current.restart(self.sequencer.window.start));
        self.deferred.take().map_or(Ok(()), Err)?;
        while !self.sequencer.window.is_complete {
            self.grow_next(may_skip, cx)?;
        }
        Ok(())
    }

    /// Takes one step toward a complete next window.
    fn grow_next(&mut self, may_skip: bool, cx: &ReadContext<'_>) -> Result<()> {
        cx.interrupt.check()?;
        // Blocks that are skipped need no bytes.
        if !may_skip {
            let Sequencer { segments, cursor, .. } = &self.sequencer;
            self.fetches.advance(&self.readers.layout, segments, cursor.next_segment);
        }
        match self.sequencer.need()? {
            Need::Nothing => {}
            Need::NewLap => {
                self.readers.clear();
                self.listed = 0;
                self.fetches.restart(0);
            }
            Need::BlockOf(lane) => {
                self.list_upcoming();
                let partition = self.sequencer.segments[lane.segment].partition;
                let read = self.readers.take(lane, partition, may_skip, cx)?;
                let accepted = self.sequencer.accept(lane, read);
                accepted.map_err(|cause| self.readers.error_in(partition, cause))?;
            }
        }
        Ok(())
    }

    /// Gives the readers the segments that lanes have now, and those that they will have soon.
    fn list_upcoming(&mut self) {
        let Sequencer { segments, cursor, laps, .. } = &self.sequencer;
        let end =
            segments.len().min(cursor.next_segment + self.readers.footprint.upcoming_segments());
        while self.listed < end {
            let segment = segments[self.listed];
            self.readers.list(segment, segment.first_lane(self.listed), laps.epoch());
            self.listed += 1;
        }
    }
}

/// About how much memory dealing the next batch will take.
pub(super) fn growth_for_next(dealers: &[Dealer], batch_size: usize) -> u64 {
    let rows = batch_size.div_ceil(dealers.len());
    dealers.iter().map(|dealer| dealer.growth_to_deal(rows)).fold(0, u64::saturating_add)
}

/// The memory of the windows, or else of the blocks, that a plan draws on.
pub(super) fn weight_behind(dealers: &[Dealer], plan: &BatchPlan) -> u64 {
    let windows = dealers.iter().map(|dealer| dealer.current.bytes).fold(0, u64::saturating_add);
    let has_windows = dealers.iter().any(|dealer| dealer.layout().window.is_some());
    let blocks = plan.blocks.iter().filter(|_| !has_windows).map(|block| block.weight);
    blocks.fold(windows, u64::saturating_add)
}
