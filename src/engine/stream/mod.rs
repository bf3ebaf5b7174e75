//! Turns a stream into batches, in three parts: readers do the I/O, the sequencer forms windows,
//! and the dealer hands their rows to batches.
//!
//! ```text
//! partitions   segments of     readers, side by    lanes, by turns     windows          batches
//! (files)      this rank       side, with queues   (the sequencer)                      (the dealer)
//!
//!  A ───────►  A rows 0..900 ─► [A2][A3] ───────►  lane 0: A0 A1 ─┐   ┌───────────┐    ┌───────┐
//!  B            (rank 1's)                                        ├─► │A0 C0 A1 C1│ ─► │ rows  │
//!  C ───────►  C rows 0..500 ─► [C2] ───────────►  lane 1: C0 C1 ─┘   └───────────┘    └───────┘
//!  D ───────►  D rows 0..200 ─► [D0]  (next for a free lane)          ▲ shuffled  ▲
//!                                                                   cursor      cursor
//! ```
//!
//! Any worker may read a lane's next block, or start on a segment that no lane has yet, and leave the result in a
//! short queue. The sequencer takes blocks in the lanes' fixed order. Only the readers depend on timing, and a
//! failure waits in their queue like a block, so batches and errors are the same at any thread count.
//!
//! Filters and packing run inside a read, so the engine sees only the rows that come out, and batches are full.
//! The plain and the [`elastic`] order share all of this, and differ only in where a rank's segments come from.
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
pub(crate) use elastic::{Leg, RankPlace, ResumeHistory, Route, Span, StreamPlace, take_over};
pub(super) use elastic_planner::ElasticPlanner;
pub(crate) use footprint::Footprint;
pub(crate) use layout::{StreamLayout, StreamOrder};
pub(super) use planner::StreamPlanner;
pub(super) use readers::Readers;
