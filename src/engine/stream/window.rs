//! Blocks whose rows are shuffled together.

use std::iter::StepBy;
use std::ops::Range;
use std::sync::Arc;

use super::Cursor;
use crate::engine::plan::BatchPlan;
use crate::memory::{Reservation, free};
use crate::order::{BucketRule, fingerprint};
use crate::source::Block;
use crate::{Result, Rng, RowKind};

/// What a window spends on each row, to shuffle it.
pub(super) const INDEX_BYTES: u64 = size_of::<WindowRow>() as u64;

struct WindowBlock {
    block: Arc<Block>,
    /// The rows that this rank keeps.
    rows: StepBy<Range<usize>>,
    /// Plus a row's number in the block, this keys the row's random draws.
    key: u64,
    kind: RowKind,
    /// Among the blocks of the last batch that had a row of it.
    place_in_plan: u32,
}

#[derive(Clone, Copy)]
struct WindowRow {
    block: u32,
    row: u32,
}

#[derive(Default)]
pub(super) struct Window {
    pub start: Cursor,
    /// Rows of blocks that were passed over unread, while seeking.
    pub skipped: u64,
    /// The memory of the blocks, if the stream tells it.
    pub bytes: u64,
    pub is_complete: bool,
    blocks: Vec<WindowBlock>,
    rows: Vec<WindowRow>,
    rows_reservation: Reservation,
    /// Under buckets, where each batch ends.
    batch_ends: Vec<usize>,
    dealt: usize,
}

impl Drop for Window {
    fn drop(&mut self) {
        free(std::mem::take(&mut self.rows));
    }
}

impl Window {
    pub fn len(&self) -> u64 {
        self.rows.len() as u64 + self.skipped
    }

    pub fn dealt(&self) -> usize {
        self.dealt
    }

    pub fn rows_left(&self) -> usize {
        self.rows.len() - self.dealt
    }

    /// Empties the window, and returns its blocks.
    pub fn restart(&mut self, start: Cursor) -> impl Iterator<Item = Arc<Block>> {
        self.start = start;
        self.skipped = 0;
        self.bytes = 0;
        self.is_complete = false;
        self.rows.clear();
        self.batch_ends.clear();
        self.dealt = 0;
        self.blocks.drain(..).map(|held| held.block)
    }

    /// Adds a block, of which this rank keeps `rows`.
    pub fn push(
        &mut self,
        block: Arc<Block>,
        rows: StepBy<Range<usize>>,
        key: u64,
        kind: RowKind,
    ) -> Result<()> {
        self.rows_reservation.grow_to((self.rows.len() + rows.len()) as u64 * INDEX_BYTES)?;
        let number = self.blocks.len() as u32;
        self.rows.extend(rows.clone().map(|row| WindowRow { block: number, row: row as u32 }));
        self.blocks.push(WindowBlock { block, rows, key, kind, place_in_plan: 0 });
        Ok(())
    }

    pub fn shuffle(&mut self, key: u64) {
        Rng::new(key).shuffle(&mut self.rows);
    }

    /// Lists the rows as they lie in the source, and returns a number that tells the first.
    pub fn sort_by_source(&mut self) -> u64 {
        let place = |held: &WindowBlock| {
            let first = held.rows.clone().next()?;
            Some((
                held.kind == RowKind::Padding,
                held.block.partition as u64,
                held.block.first_row + first as u64,
            ))
        };
        if !self.blocks.is_sorted_by_key(place) {
            self.blocks.sort_unstable_by_key(place);
            self.rows.clear();
            for (held, block) in self.blocks.iter().zip(0..) {
                self.rows.extend(held.rows.clone().map(|row| WindowRow { block, row: row as u32 }));
            }
        }
        self.blocks
            .iter()
            .find_map(place)
            .map_or(0, |(_, partition, row)| fingerprint([partition, row]))
    }

    /// Puts rows of like length together, in batches whose order `key` shuffles.
    pub fn form_buckets(
        &mut self,
        rule: &BucketRule,
        key: Option<u64>,
        drop_last: bool,
    ) -> Result<()> {
        self.rows_reservation.grow_to(3 * self.rows.len() as u64 * INDEX_BYTES)?;
        let length =
            |row: &WindowRow| self.blocks[row.block as usize].block.lengths[row.row as usize];
        rule.arrange(&mut self.rows, length, key, drop_last, &mut self.batch_ends);
        Ok(())
    }

    /// The rows up to the end of the next batch of buckets.
    pub fn rows_of_bucket(&self) -> usize {
        let next = self.batch_ends.partition_point(|&end| end <= self.dealt);
        self.batch_ends.get(next).map_or(0, |end| end - self.dealt).min(self.rows_left())
    }

    /// Only these rows are to be dealt.
    pub fn narrow_to(&mut self, rows: Range<u64>) {
        self.rows.truncate(rows.end as usize);
        self.dealt = self.rows.len().min(rows.start as usize);
    }

    /// Counts up to `rows` more rows as dealt, and returns how many.
    pub fn pass_over(&mut self, rows: u64) -> u64 {
        let passed = rows.min(self.rows_left() as u64);
        self.dealt += passed as usize;
        passed
    }

    /// Adds up to `wanted` rows to the plan, and returns how many.
    pub fn deal(&mut self, wanted: usize, plan: &mut BatchPlan) -> usize {
        let rows = &self.rows[self.dealt..][..wanted.min(self.rows_left())];
        self.dealt += rows.len();
        let blocks = &mut self.blocks[..];
        plan.block_of.extend(rows.iter().map(|row| {
            let held = &mut blocks[row.block as usize];
            if !plan
                .blocks
                .get(held.place_in_plan as usize)
                .is_some_and(|own| Arc::ptr_eq(own, &held.block))
            {
                held.place_in_plan = plan.blocks.len() as u32;
                plan.blocks.push(Arc::clone(&held.block));
            }
            held.place_in_plan
        }));
        let block_of = |row: &WindowRow| &blocks[row.block as usize];
        plan.indices.extend(rows.iter().map(|row| row.row as usize));
        plan.keys.extend(rows.iter().map(|row| block_of(row).key.wrapping_add(row.row.into())));
        plan.kinds.extend(rows.iter().map(|row| block_of(row).kind));
        rows.len()
    }
}
