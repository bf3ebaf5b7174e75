//! Where a rank stands. Every batch carries this, so it is cheap to copy, and becomes a route only
//! when a checkpoint is asked for.

use std::ops::Range;
use std::sync::Arc;

use super::route::{Leg, Route};
use crate::engine::stream::cursor::Cursor;

/// A window, as the cursors at its start and end, with the route and the leg that it is in.
#[derive(Debug, Default)]
pub(in crate::engine::stream) struct WindowOnRoute {
    pub route: Arc<Route>,
    /// A cursor's `lap` tells which leg this is: lap n is the route's leg n − 1, and lap 0 comes before them all.
    pub leg: Arc<Leg>,
    pub lanes: usize,
    pub start: Cursor,
    pub end: Cursor,
}

/// Where a rank stands in one stream.
#[derive(Clone, Debug, Default)]
pub(crate) struct StreamPlace {
    pub(in crate::engine::stream) window: Arc<WindowOnRoute>,
    /// The shuffled rows of the window that are left.
    pub(in crate::engine::stream) left: Range<u64>,
}

impl StreamPlace {
    pub fn at_start_of(route: Route) -> Self {
        Self {
            window: Arc::new(WindowOnRoute { route: Arc::new(route), ..WindowOnRoute::default() }),
            left: 0..0,
        }
    }

    /// What is left: the rest of the window, the rest of its leg, and the later legs.
    pub fn route(&self) -> Route {
        let WindowOnRoute { route, leg, lanes, start, end } = &*self.window;
        let window = (!self.left.is_empty()).then(|| Leg {
            round: leg.round,
            open: Vec::new(),
            spans: leg.between(start, end),
            window: Some(self.left.clone()),
        });
        let rest = Some(leg.after(end, *lanes)).filter(|rest| rest.all_spans().next().is_some());
        let later = route.legs.iter().skip(end.lap as usize).cloned();
        Route {
            legs: window.into_iter().chain(rest).chain(later).collect(),
            next_round: route
                .next_round
                .saturating_add(end.lap.saturating_sub(route.legs.len() as u64)),
        }
    }
}

/// What has happened to a run since it began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ResumeHistory {
    /// A hash of the checkpoints that its ranks last took over, or 0. Only ranks with the same one may be merged.
    pub takeover: u64,
    /// Whether its ranks or its settings have changed, so that a replay would not come to this place.
    pub has_changed: bool,
}

/// Where a rank stands in all its streams. The default is the start of a run.
#[derive(Debug, Default)]
pub(crate) struct RankPlace {
    pub epoch: u64,
    /// The batches of that epoch that are done, and whether those are all.
    pub batches: u64,
    pub ends_epoch: bool,
    /// How often a mix has chosen a stream.
    pub draws: u64,
    pub history: ResumeHistory,
    /// One for each stream, or none at the start.
    pub marks: Vec<StreamPlace>,
}

impl Clone for RankPlace {
    fn clone(&self) -> Self {
        Self { marks: self.marks.clone(), ..*self }
    }

    // It keeps the list's memory, so that a batch allocates nothing.
    fn clone_from(&mut self, other: &Self) {
        let mut marks = std::mem::take(&mut self.marks);
        marks.clone_from(&other.marks);
        *self = Self { marks, ..*other };
    }
}
