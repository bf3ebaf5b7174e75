//! The order of one round's partitions, and each rank's share of them.

use std::ops::Range;

use super::route::{Leg, Span};
use crate::engine::stream::cursor::Turns;
use crate::engine::stream::layout::{Segment, StreamLayout};
use crate::order::{Permutation, Purpose, derive_key};
use crate::{Shard, Uneven};

pub(in crate::engine::stream) struct RoundOrder<'a> {
    layout: &'a StreamLayout,
    round: u64,
    /// A key and its permutation, if the stream is shuffled.
    shuffle: Option<(u64, Permutation)>,
}

impl<'a> RoundOrder<'a> {
    pub fn new(layout: &'a StreamLayout, round: u64) -> Self {
        let shuffle = layout.shuffle_seed.map(|seed| {
            let key = derive_key(Purpose::Order.key(seed, round), layout.source as u64);
            (key, Permutation::new(layout.partitions as u64, key))
        });
        Self { layout, round, shuffle }
    }

    /// The segment of a single entry.
    pub fn segment(&self, span: Span) -> Segment {
        let Span { first: entry, start, position, end, turns, padding, .. } = span;
        let partition =
            self.shuffle.as_ref().map_or(entry, |(_, order)| order.get(entry as u64) as usize);
        let end = end.or(self.layout.partition_len(partition));
        Segment { partition, start, position, end, turns, padding, is_continued: false }
    }

    /// Only for a stream of known length.
    pub fn rows(&self, spans: &[Span]) -> u64 {
        let entries = spans.iter().flat_map(|span| span.entries());
        entries.map(|span| self.segment(span).kept_rows().unwrap_or(0)).sum()
    }

    /// Some of the rows of `spans`, laid end to end. Only for a stream of known length.
    pub fn cut(&self, spans: &[Span], rows: Range<u64>) -> Vec<Span> {
        let (mut kept, mut before) = (Vec::new(), 0);
        for mut span in spans.iter().flat_map(|span| span.entries()) {
            if before >= rows.end {
                break;
            }
            let segment = self.segment(span);
            let (len, first) =
                (segment.kept_rows().unwrap_or(0), segment.first_kept(segment.start));
            let (start, end) = (rows.start.saturating_sub(before), (rows.end - before).min(len));
            before += len;
            if start >= end {
                continue;
            }
            if start > 0 {
                (span.start, span.position) = (first + start * span.turns.of, None);
            }
            if end < len {
                span.end = Some(first + end * span.turns.of);
            }
            span.push_to(&mut kept);
        }
        kept
    }

    pub fn has_steps(&self) -> bool {
        self.layout.order.steps.is_some()
    }

    /// Which of the round's shares a rank takes. The first shares may be larger. So if a stream can begin again
    /// within an epoch, the shares rotate with the round, or the same ranks would run further and further ahead.
    pub fn share_number(&self, shard: Shard) -> usize {
        let world = shard.world_size();
        let begins_again = self.has_steps() || self.layout.order.ends_when_all_are_through;
        let shift = if begins_again { self.round % world as u64 } else { 0 };
        (shard.rank() + shift as usize) % world
    }

    /// A rank's share of the whole round. It is cut `by_rows` only if the stream's length is known.
    pub fn share(&self, shard: Shard, by_rows: bool, uneven: Uneven) -> Leg {
        let (share_number, world, entries) =
            (self.share_number(shard), shard.world_size(), self.layout.partitions);
        let all = [Span::whole(0, 1, entries)];
        let spans = match self.layout.len().filter(|_| by_rows) {
            Some(total) => {
                // A shuffle also moves the cuts, or one long partition would always be shared alike.
                let turned = match &self.shuffle {
                    Some((key, _)) if world > 1 => key % total.max(1),
                    _ => 0,
                };
                let rotated = [self.cut(&all, turned..total), self.cut(&all, 0..turned)].concat();
                let mut own = self.cut(&rotated, part_of(total, share_number, world));
                self.even_out(&mut own, total, shard, uneven);
                own
            }
            // With too few partitions to go round, every rank reads them all, and keeps rows by turns.
            None if entries < world => {
                vec![Span { turns: Turns { of: world as u64, own: share_number as u64 }, ..all[0] }]
            }
            None => {
                vec![Span::whole(share_number, world, (entries - share_number).div_ceil(world))]
            }
        };
        Leg { round: self.round, spans, ..Leg::default() }
    }

    /// Adds or drops a row of a rank's part of `total` rows, so that all ranks have as many.
    pub fn even_out(&self, own: &mut Vec<Span>, total: u64, shard: Shard, uneven: Uneven) {
        let part = part_of(total, self.share_number(shard), shard.world_size());
        let (has, wanted) = (part.end - part.start, shard.share(total, uneven));
        match uneven {
            _ if self.has_steps() => {}
            Uneven::Drop if has > wanted => {
                *own = self.cut(own, 0..self.rows(own).saturating_sub(1))
            }
            Uneven::Pad if has < wanted => {
                let first_row = self.cut(&[Span::whole(0, 1, self.layout.partitions)], 0..1);
                own.extend(first_row.into_iter().map(|span| Span { padding: true, ..span }));
            }
            _ => {}
        }
    }
}

/// One share of `total` things. The first shares get one more if they do not divide evenly.
pub(super) fn part_of(total: u64, share_number: usize, world: usize) -> Range<u64> {
    let start = |share_number: u64| {
        share_number * (total / world as u64) + share_number.min(total % world as u64)
    };
    start(share_number as u64)..start(share_number as u64 + 1)
}
