//! What one rank has left to read of one stream.

use std::ops::Range;

use crate::engine::stream::cursor::{Cursor, Lane, Turns};

/// `count` entries of a round's order, from `first` on and `step` apart. Only a single entry may have a start or
/// an end, which count the rows of its partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub first: usize,
    pub step: usize,
    pub count: usize,
    pub start: u64,
    /// The stream's own position at `start`, if it can open there.
    pub position: Option<u64>,
    /// None for the partition's end.
    pub end: Option<u64>,
    pub turns: Turns,
    /// Whether its rows are repeats, which only give the ranks equal steps.
    pub padding: bool,
}

impl Span {
    pub fn whole(first: usize, step: usize, count: usize) -> Self {
        let turns = Turns::ALL;
        Self { first, step, count, start: 0, position: None, end: None, turns, padding: false }
    }

    pub fn is_whole(&self) -> bool {
        self.start == 0 && self.end.is_none()
    }

    fn part(&self, entries: Range<usize>) -> Self {
        let step = if entries.len() > 1 { self.step } else { 1 };
        Self { first: self.first + entries.start * self.step, step, count: entries.len(), ..*self }
    }

    /// A span for each entry.
    pub fn entries(self) -> impl Iterator<Item = Self> {
        (0..self.count).map(move |number| self.part(number..number + 1))
    }

    /// Adds a single entry to a list. Evenly spaced ones are joined, which keeps a checkpoint small.
    pub fn push_to(self, spans: &mut Vec<Self>) {
        if let Some(last) = spans.last_mut()
            && last.is_whole()
            && self.is_whole()
            && (last.turns, last.padding) == (self.turns, self.padding)
            && let Some(step @ 1..) =
                self.first.checked_sub(last.first + (last.count - 1) * last.step)
            && (last.count == 1 || step == last.step)
        {
            last.step = step;
            last.count += 1;
        } else {
            spans.push(self);
        }
    }
}

/// What a rank reads in one go. Each entry becomes one segment: first those in `open`, then those in `spans`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Leg {
    pub round: u64,
    /// For a leg that was begun earlier: what was left in each lane, starting with the lane whose turn it was.
    pub open: Vec<Option<Span>>,
    pub spans: Vec<Span>,
    /// Set if the whole leg is one window that was begun earlier: those of its shuffled rows that are left.
    pub window: Option<Range<u64>>,
}

impl Leg {
    pub fn all_spans(&self) -> impl Iterator<Item = Span> {
        self.open.iter().flatten().chain(&self.spans).copied()
    }

    fn segments(&self, numbers: Range<usize>) -> impl Iterator<Item = Span> {
        let mut before = 0;
        self.all_spans().filter_map(move |span| {
            let start = numbers.start.saturating_sub(before);
            let end = numbers.end.saturating_sub(before).min(span.count);
            before += span.count;
            (start < end).then(|| span.part(start..end))
        })
    }

    /// The rest of a lane's segment.
    fn rest_of(&self, lane: Lane) -> Option<Span> {
        let span = self.segments(lane.segment..lane.segment + 1).next()?;
        Some(Span { start: lane.next_row, position: lane.position, ..span })
    }

    /// All that is read between two cursors.
    pub fn between(&self, start: &Cursor, end: &Cursor) -> Vec<Span> {
        let up_to_end = |segment: usize, span: Span| {
            let lane = end.lanes.iter().flatten().find(|lane| lane.segment == segment);
            Some(Span { end: lane.map(|lane| lane.next_row).or(span.end), ..span })
                .filter(|span| span.end != Some(span.start))
        };
        let mut spans: Vec<_> = (start.lanes.iter().flatten())
            .filter_map(|&lane| up_to_end(lane.segment, self.rest_of(lane)?))
            .collect();
        let begun = self.segments(start.next_segment..end.next_segment).flat_map(Span::entries);
        (begun.zip(start.next_segment..))
            .filter_map(|(span, segment)| up_to_end(segment, span))
            .for_each(|span| span.push_to(&mut spans));
        spans
    }

    /// The leg that gives what this one does after a cursor, in the same order.
    pub fn after(&self, cursor: &Cursor, lanes: usize) -> Self {
        let lane = |number| self.rest_of(cursor.lanes[(cursor.turn + number) % lanes]?);
        Self {
            round: self.round,
            open: (0..lanes).map(lane).collect(),
            spans: self.segments(cursor.next_segment..usize::MAX).collect(),
            window: None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Route {
    /// In the order of their rounds.
    pub legs: Vec<Leg>,
    /// After the legs, the rank reads its own share of this round, and of each later one.
    pub next_round: u64,
}

impl Route {
    /// Leaves out the rounds before this one.
    pub fn start_at(&mut self, round: u64) {
        self.legs.retain(|leg| leg.round >= round);
        self.next_round = self.next_round.max(round);
    }

    /// Whether a stream of so many partitions and lanes can follow it.
    pub fn fits(&self, partitions: usize, lanes: usize) -> bool {
        let is_sound = |span: Span| {
            let length = span.count.checked_sub(1).and_then(|steps| steps.checked_mul(span.step));
            length
                .and_then(|length| span.first.checked_add(length))
                .is_some_and(|last| last < partitions)
                && span.step > 0
                && span.turns.own < span.turns.of
                && span.turns.of <= u32::MAX.into()
                && span.start <= span.end.unwrap_or(u64::MAX >> 1)
                && span.end.is_none_or(|end| end <= u64::MAX >> 1)
        };
        let leg_fits = |leg: &Leg| {
            leg.round < self.next_round
                && leg.open.len() <= lanes
                && leg.open.iter().flatten().all(|span| span.count == 1)
                && leg
                    .window
                    .as_ref()
                    .is_none_or(|rows| !rows.is_empty() && rows.end <= u32::MAX.into())
                && leg.all_spans().all(is_sound)
        };
        self.legs.is_sorted_by_key(|leg| leg.round) && self.legs.iter().all(leg_fits)
    }
}
