//! The elastic order. What a rank has left is always spelt out as a list of stretches, so any number
//! of ranks can take it over.
//!
//! | Word | Meaning |
//! |---|---|
//! | Round | One time through all the data, by all the ranks together |
//! | Line-up | The partitions of a round, in their shuffled order. A *slot* is a place in it |
//! | [`Span`] | Some slots, or a part of one |
//! | [`Leg`] | Spans of one round that one rank reads as one lap. No window crosses its ends |
//! | [`Route`] | The legs that a rank has left. Its shares of new rounds follow them |
//! | [`Place`] | Where a rank stands in each of its streams, after some batch |
//!
//! Every elastic order and every checkpoint of format 2 rests on the rules in this folder.

mod line_up;
mod place;
mod route;
mod takeover;

pub(super) use line_up::LineUp;
pub(super) use place::Stand;
pub(crate) use place::{History, Mark, Place};
pub(crate) use route::{Leg, Route, Span};
pub(crate) use takeover::take_over;
