//! The elastic order, in which any number of ranks can take a run over.
//!
//! The idea is that a checkpoint lists what its rank has *left to read*, in terms that do not depend on the
//! rank. So new ranks can pool those lists, and divide them anew.
//!
//! | Word | Meaning |
//! |---|---|
//! | Round | One time through all the data, by all the ranks together |
//! | [`RoundOrder`] | A round's partitions, shuffled. They are named by their *entry*, or number in that order |
//! | [`Span`] | Evenly spaced entries, or some rows of one |
//! | [`Leg`] | Spans of one round that one rank reads in one go. No shuffle window crosses its ends |
//! | [`Route`] | The legs that a rank has left of one stream. After them come its shares of new rounds |
//! | [`StreamPlace`] | Where a rank is on its route: a window, and the rows of it that are left |
//! | [`RankPlace`] | That for each of its streams, with the epoch and the batch |
//!
//! # An example
//!
//! Two ranks read six files of unknown length. Rank 0's share of round 0 is one leg with one span:
//! entries 0, 2 and 4. It stops in a window that holds rows 100..200 of entry 2, of which it has dealt 30.
//! Its checkpoint has this route:
//!
//! ```text
//! leg 1   rows 100..200 of entry 2, as one window, of whose shuffled rows 30..100 are left
//! leg 2   entry 2 from row 200 on, and entry 4
//! then    its shares of the rounds from 1 on
//! ```
//!
//! A window's shuffle depends only on the rows in it, so any rank can read leg 1 and find the same order.
//! To go on with three ranks, each of them pools the two routes, divides the pool in the same way, and keeps its
//! own part ([`take_over`]). The result is a route again, so nothing grows however often the ranks change.
//!
//! Every elastic order and every checkpoint of format 2 rests on the rules in this folder.

mod place;
mod round_order;
mod route;
mod takeover;

pub(super) use place::WindowOnRoute;
pub(crate) use place::{RankPlace, ResumeHistory, StreamPlace};
pub(super) use round_order::RoundOrder;
pub(crate) use route::{Leg, Route, Span};
pub(crate) use takeover::take_over;
