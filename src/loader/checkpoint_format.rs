//! The stored form of a checkpoint. Released formats never change: a change is a new version.

use serde::{Deserialize, Serialize};

use super::identity::Identity;
use crate::engine::{Cursor, Lane, Leg, RankPlace, ResumeHistory, Route, Span, StreamPlace, Turns};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Format1 {
    pub batchwell_checkpoint: u64,
    pub epoch: u64,
    pub position: u64,
    pub cursor: Option<Cursor1>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub epoch_start: Option<u64>,
    pub run: Identity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Cursor1 {
    rows: u64,
    lap: u64,
    lap_start: u64,
    next_segment: usize,
    turn: usize,
    /// Each is a segment, its next row, and the stream's own position there.
    lanes: [Option<(usize, u64, Option<u64>)>; 8],
}

impl From<Cursor> for Cursor1 {
    fn from(cursor: Cursor) -> Self {
        let Cursor { rows, lap, lap_start, next_segment, turn, lanes } = cursor;
        let lanes = lanes.map(|lane| lane.map(|lane| (lane.segment, lane.next_row, lane.position)));
        Self { rows, lap, lap_start, next_segment, turn, lanes }
    }
}

impl From<Cursor1> for Cursor {
    fn from(stored: Cursor1) -> Self {
        let Cursor1 { rows, lap, lap_start, next_segment, turn, lanes } = stored;
        let to_lane = |(segment, next_row, position)| Lane { segment, next_row, position };
        Self {
            rows,
            lap,
            lap_start,
            next_segment,
            turn,
            lanes: lanes.map(|lane| lane.map(to_lane)),
        }
    }
}

/// The checkpoints of some ranks of one run in the elastic order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Format2 {
    pub batchwell_checkpoint: u64,
    /// The earliest of the ranks'.
    pub epoch: u64,
    /// In rising order.
    pub ranks: Vec<Rank2>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Rank2 {
    pub epoch: u64,
    /// The batches of the epoch that are done.
    pub position: u64,
    pub place: Place2,
    pub run: Identity,
}

/// It is at the rank's position, or before it if no batch has been handed out yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Place2 {
    epoch: u64,
    batches: u64,
    ends_epoch: bool,
    draws: u64,
    /// In hexadecimal, since many readers of JSON would round a number this large.
    takeover: String,
    has_changed: bool,
    streams: Vec<Route2>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Route2 {
    legs: Vec<Leg2>,
    next_round: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Leg2 {
    round: u64,
    open: Vec<Option<Span2>>,
    spans: Vec<Span2>,
    window: Option<(u64, u64)>,
}

/// The first slot, the step and the count; the start, its position and the end; the ranks that take
/// turns and the own turn; and whether it is padding.
type Span2 = ([usize; 3], (u64, Option<u64>, Option<u64>), [u64; 2], bool);

impl From<&RankPlace> for Place2 {
    fn from(place: &RankPlace) -> Self {
        let span = |Span { first, step, count, start, position, end, turns, padding }| {
            ([first, step, count], (start, position, end), [turns.of, turns.own], padding)
        };
        let leg = |leg: Leg| Leg2 {
            round: leg.round,
            open: leg.open.into_iter().map(|open| open.map(span)).collect(),
            spans: leg.spans.into_iter().map(span).collect(),
            window: leg.window.map(|rows| (rows.start, rows.end)),
        };
        let route = |Route { legs, next_round }| Route2 {
            legs: legs.into_iter().map(leg).collect(),
            next_round,
        };
        Self {
            epoch: place.epoch,
            batches: place.batches,
            ends_epoch: place.ends_epoch,
            draws: place.draws,
            takeover: format!("{:x}", place.history.takeover),
            has_changed: place.history.has_changed,
            streams: place.marks.iter().map(StreamPlace::route).map(route).collect(),
        }
    }
}

impl From<&Place2> for RankPlace {
    fn from(stored: &Place2) -> Self {
        let span = |([first, step, count], (start, position, end), [of, own], padding): Span2| {
            Span { first, step, count, start, position, end, turns: Turns { of, own }, padding }
        };
        let leg = |leg: &Leg2| Leg {
            round: leg.round,
            open: leg.open.iter().map(|open| open.map(span)).collect(),
            spans: leg.spans.iter().copied().map(span).collect(),
            window: leg.window.map(|(start, end)| start..end),
        };
        let route = |route: &Route2| Route {
            legs: route.legs.iter().map(leg).collect(),
            next_round: route.next_round,
        };
        let takeover = u64::from_str_radix(&stored.takeover, 16).unwrap_or(u64::MAX);
        Self {
            epoch: stored.epoch,
            batches: stored.batches,
            ends_epoch: stored.ends_epoch,
            draws: stored.draws,
            history: ResumeHistory { takeover, has_changed: stored.has_changed },
            marks: stored.streams.iter().map(route).map(StreamPlace::at_start_of).collect(),
        }
    }
}
