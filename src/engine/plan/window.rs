//! Blocks whose rows are shuffled together, and the cursor from which they can be read again.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Plan;
use crate::RowKind;
use crate::source::Block;

pub(super) const MAX_LANES: usize = 8;

/// Where one rank stands in a stream, between two windows. Checkpoints store it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Cursor {
    /// The rows of the epoch before this point.
    pub rows: u64,
    /// How often the stream has started again in this epoch, and at which row it last did.
    pub lap: u64,
    pub lap_start: u64,
    pub next_segment: usize,
    /// The lane that gives the next block.
    pub turn: usize,
    pub lanes: [Option<Lane>; MAX_LANES],
}

/// A segment that is being read: its number, the next row, and the stream's own position there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Lane(pub usize, pub u64, pub Option<u64>);

pub(super) struct Held {
    pub block: Arc<Block>,
    /// Plus a row's number in the block, this keys the row's random draws.
    pub key: u64,
    pub kind: RowKind,
    /// The last plan that listed the block, and where.
    pub listed: (u64, u32),
}

#[derive(Default)]
pub(super) struct Window {
    pub start: Cursor,
    pub blocks: Vec<Held>,
    /// A block and a row in it.
    pub rows: Vec<(u32, u32)>,
    /// Rows of blocks that were passed over unread, while seeking.
    pub skipped: u64,
    /// The memory of the blocks, if the stream tells it.
    pub bytes: u64,
    pub taken: usize,
    pub complete: bool,
}

impl Window {
    pub fn len(&self) -> u64 {
        self.rows.len() as u64 + self.skipped
    }

    pub fn clear(&mut self, start: Cursor, retired: &mut impl Extend<Arc<Block>>) {
        retired.extend(self.blocks.drain(..).map(|held| held.block));
        self.rows.clear();
        (self.start, self.skipped, self.bytes, self.taken, self.complete) = (start, 0, 0, 0, false);
    }

    /// Adds up to `wanted` rows to the plan, and returns how many.
    pub fn deal(&mut self, wanted: usize, plan: &mut Plan) -> usize {
        let rows = &self.rows[self.taken..self.rows.len().min(self.taken + wanted)];
        self.taken += rows.len();
        let blocks = &mut self.blocks[..];
        plan.block_of.extend(rows.iter().map(|&(block, _)| {
            let held = &mut blocks[block as usize];
            if held.listed.0 != plan.number {
                held.listed = (plan.number, plan.blocks.len() as u32);
                plan.blocks.push(Arc::clone(&held.block));
            }
            held.listed.1
        }));
        plan.indices.extend(rows.iter().map(|&(_, row)| row as usize));
        plan.keys.extend(
            rows.iter().map(|&(block, row)| blocks[block as usize].key.wrapping_add(row.into())),
        );
        plan.kinds.extend(rows.iter().map(|&(block, _)| blocks[block as usize].kind));
        rows.len()
    }
}
