//! Turns a stream into batches, in three parts: readers do the I/O, the sequencer forms windows,
//! and the dealer hands their rows to batches. `docs/architecture.md` has the diagram.
//!
//! | Word | Meaning |
//! |---|---|
//! | Partition | What a stream opens: a file, or a part of one |
//! | Segment | The stretch of a partition that belongs to this rank |
//! | Block | The rows of one read |
//! | Lane | A place for one open segment. Lanes give a block each, by turns |
//! | Window | Blocks whose rows are shuffled together. Without a shuffle, it is one block |
//! | Lap | One time through the rank's segments. A fixed number of steps may take several |
//! | Cursor | Where every lane stands between two windows. Checkpoints store it |

mod block_pool;
mod cursor;
mod dealer;
mod elastic;
mod elastic_planner;
mod fetches;
mod footprint;
mod laps;
mod layout;
mod planner;
mod read_queue;
mod readers;
mod segment_reader;
mod sequencer;
mod window;

pub(crate) use cursor::{Cursor, Lane, Turns};
pub(crate) use elastic::{History, Leg, Mark, Place, Route, Span, take_over};
pub(super) use elastic_planner::ElasticPlanner;
pub(crate) use footprint::Footprint;
pub(crate) use layout::{StreamLayout, StreamOrder};
pub(super) use planner::StreamPlanner;
pub(super) use readers::Readers;
