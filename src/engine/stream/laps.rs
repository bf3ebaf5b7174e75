//! Which segments each lap has. A *lap* is one time through a list of segments: in the plain order the rank's
//! share of the epoch, and in the elastic order one leg of its route.

use std::sync::Arc;

use super::cursor::Cursor;
use super::elastic::{Leg, RoundOrder, Route, Span};
use super::layout::{Segment, StreamLayout};
use crate::RowKind;
use crate::engine::Dealing;

pub(super) enum Laps {
    /// Each epoch starts anew. `repeat` is what the rows are once the stream has started again
    /// within one, and none if it must not.
    Plain { epoch: u64, repeat: Option<RowKind> },
    /// Lap 0 is empty, then come the route's legs, and then this rank's shares up to `last_round`.
    Elastic { route: Arc<Route>, leg: Arc<Leg>, last_round: u64 },
}

impl Laps {
    /// What the stream is told when it is opened for the current lap.
    pub fn epoch(&self) -> u64 {
        match self {
            Self::Plain { epoch, .. } => *epoch,
            Self::Elastic { leg, .. } => leg.round,
        }
    }

    pub fn leg(&self) -> Option<&Arc<Leg>> {
        if let Self::Elastic { leg, .. } = self { Some(leg) } else { None }
    }

    pub fn has_one_after(&self, lap: u64) -> bool {
        match self {
            Self::Plain { repeat, .. } => repeat.is_some(),
            Self::Elastic { route, last_round, .. } => {
                round_of(route, lap).is_some_and(|round| round <= *last_round)
            }
        }
    }

    /// Whether a lap is this rank's whole share, so that it should have some rows.
    pub fn is_share(&self, lap: u64) -> bool {
        match self {
            Self::Plain { .. } => true,
            Self::Elastic { route, .. } => lap > route.legs.len() as u64,
        }
    }

    /// What a lap's rows are, and a number that keys their random draws.
    pub fn kind_and_key(&self, lap: u64) -> (RowKind, u64) {
        match self {
            Self::Plain { repeat, .. } => {
                (repeat.filter(|_| lap > 0).unwrap_or(RowKind::Sample), lap)
            }
            Self::Elastic { leg, .. } => (RowKind::Sample, leg.round),
        }
    }

    /// Makes a lap the current one, lists its segments, and returns the cursor at its start.
    pub fn enter(
        &mut self,
        lap: u64,
        layout: &StreamLayout,
        dealing: &Dealing,
        segments: &mut Vec<Segment>,
    ) -> Cursor {
        let mut cursor = Cursor { lap, ..Cursor::default() };
        let (route, leg) = match self {
            Self::Plain { epoch, .. } => {
                layout.segments(dealing, *epoch, lap, segments);
                return cursor;
            }
            Self::Elastic { route, leg, .. } => (route, leg),
        };
        let share = |number| {
            let order = RoundOrder::new(layout, round_of(route, number)?);
            Some(order.share(dealing.shard, true, dealing.uneven))
        };
        let own = |number| route.legs.get(number as usize).cloned().or_else(|| share(number));
        *leg = Arc::new(lap.checked_sub(1).and_then(own).unwrap_or_default());

        let later =
            || route.legs.iter().skip(lap as usize).take_while(|later| later.round == leg.round);
        let is_continued = |span: Span| {
            let goes_on = |next: Span| next.first == span.first && Some(next.start) == span.end;
            span.end.is_some() && later().flat_map(Leg::all_spans).any(goes_on)
        };
        let order = RoundOrder::new(layout, leg.round);
        let segment = |span| Segment { is_continued: is_continued(span), ..order.segment(span) };
        segments.clear();
        segments.extend(leg.all_spans().flat_map(Span::entries).map(segment));
        for (lane, _) in cursor.lanes.iter_mut().zip(&leg.open).filter(|(_, span)| span.is_some()) {
            *lane = Some(segments[cursor.next_segment].first_lane(cursor.next_segment));
            cursor.next_segment += 1;
        }
        cursor
    }
}

/// The round of a route's leg with this number.
fn round_of(route: &Route, number: u64) -> Option<u64> {
    match route.legs.get(number as usize) {
        Some(leg) => Some(leg.round),
        None => route.next_round.checked_add(number - route.legs.len() as u64),
    }
}
