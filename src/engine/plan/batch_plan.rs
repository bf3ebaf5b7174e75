//! The rows of one batch, and where each comes from.

use std::ops::Range;
use std::sync::Arc;

use super::Progress;
use crate::Order;
use crate::batch::close_gaps;
use crate::order::Formula;
use crate::source::{Block, Picks};

/// What a row of a batch holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RowKind {
    /// The sample that the order put there.
    Sample,
    /// A repeat that only evens out the ranks. Leave it out of losses and metrics.
    Padding,
    /// A stand-in for a bad sample.
    Substitute,
    /// Several samples packed together.
    Packed,
}

/// Where a row of a batch came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin {
    /// The number in its source of the sample that the row holds. In a stream whose partitions
    /// have unknown lengths, it counts from the start of the partition.
    pub index: usize,
    /// The partition, for a stream. Those of mixed streams are numbered one stream after another.
    pub partition: Option<usize>,
    /// What the row holds.
    pub kind: RowKind,
}

/// Names a sample within one plan: a dataset's index, or a row of one of the plan's blocks.
#[derive(Clone, Copy)]
pub(crate) struct Pick {
    pub block: u32,
    pub index: usize,
}

/// Names a sample even after its block is gone: a dataset's index, or a row of a partition.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct SampleId {
    pub partition: usize,
    pub index: usize,
}

#[derive(Default)]
pub(crate) struct BatchPlan {
    pub epoch: u64,
    /// Counts the plans of a pass, from 1.
    pub number: u64,
    /// The rows of the pass before this batch, if the dataset fetches ahead.
    pub rows_before: u64,
    /// False if the plan only marks the end of an epoch.
    pub is_batch: bool,
    pub ends_epoch: bool,
    /// Where the pass stands once this batch is done.
    pub progress: Progress,
    /// Tells this batch from the epoch's others, on any rank.
    pub key: u64,
    /// Seeds each row's generator, together with the row's entry in `keys`.
    pub sample_key: u64,
    pub keys: Vec<u64>,
    /// Indices in a dataset or a block; origins once the batch is finished.
    pub indices: Vec<usize>,
    pub kinds: Vec<RowKind>,
    /// For a stream: each row's entry in `blocks`; its partition once the batch is finished.
    pub block_of: Vec<u32>,
    pub blocks: Vec<Arc<Block>>,
    /// Candidates to replace a bad sample, under buckets or a custom order. The planner draws them, since
    /// only it has the epoch's table.
    pub stand_ins: Option<[usize; 16]>,
    /// Whether the caller chose its samples.
    pub is_listed: bool,
    /// A dataset's rows, until they are listed above. That is left to the worker that fills them,
    /// since only one worker plans at a time.
    pub(super) unlisted: Option<Positions>,
}

impl BatchPlan {
    /// A row's entries in `keys`, `indices`, `kinds` and `block_of`.
    pub const ROW_BYTES: u64 = 8 + 8 + 1 + 4;

    pub fn new(rows: usize) -> Self {
        Self {
            keys: Vec::with_capacity(rows),
            indices: Vec::with_capacity(rows),
            kinds: Vec::with_capacity(rows),
            block_of: Vec::with_capacity(rows),
            ..Self::default()
        }
    }

    pub fn clear(&mut self) {
        self.is_batch = false;
        self.ends_epoch = false;
        self.stand_ins = None;
        self.is_listed = false;
        self.unlisted = None;
        self.keys.clear();
        self.indices.clear();
        self.kinds.clear();
        self.block_of.clear();
        self.blocks.clear();
    }

    pub fn rows(&self) -> usize {
        self.unlisted.as_ref().map_or(self.indices.len(), |positions| positions.rows)
    }

    /// Plans the rows that a sequential epoch 0 would draw for these samples.
    pub fn choose(&mut self, indices: &[usize]) {
        self.epoch = 0;
        self.key = 0;
        self.progress = Progress { position: Progress::NOWHERE, ..Progress::default() };
        self.is_batch = true;
        self.ends_epoch = true;
        self.indices.extend_from_slice(indices);
        self.keys.extend(indices.iter().map(|&index| index as u64));
        self.kinds.resize(indices.len(), RowKind::Sample);
    }

    #[inline]
    pub fn pick(&self, row: usize) -> Pick {
        Pick { block: self.block_of.get(row).copied().unwrap_or(0), index: self.indices[row] }
    }

    pub fn picks(&self, rows: Range<usize>) -> Picks<'_> {
        let block_of = self.block_of.get(rows.clone()).unwrap_or_default();
        Picks { indices: &self.indices[rows], block_of, blocks: &self.blocks }
    }

    #[inline]
    pub fn block(&self, pick: Pick) -> Option<&Block> {
        self.blocks.get(pick.block as usize).map(|block| &**block)
    }

    #[inline]
    pub fn id(&self, pick: Pick) -> SampleId {
        let (partition, first) = self.block(pick).map_or((0, 0), |b| (b.partition, b.first_row));
        SampleId { partition, index: first as usize + pick.index }
    }

    pub fn origin_index(&self, pick: Pick) -> usize {
        self.block(pick).map_or(0, |block| block.first_index as usize) + pick.index
    }

    pub fn substitute(&mut self, row: usize, pick: Pick) {
        self.indices[row] = pick.index;
        if let Some(block) = self.block_of.get_mut(row) {
            *block = pick.block;
        }
        if self.kinds[row] != RowKind::Padding {
            self.kinds[row] = RowKind::Substitute;
        }
    }

    pub fn remove_rows(&mut self, gaps: &[usize]) {
        fn remove<T: Copy>(values: &mut Vec<T>, gaps: &[usize]) {
            if let rows @ 1.. = values.len() {
                close_gaps(values, rows, gaps);
                values.truncate(rows - gaps.len());
            }
        }
        remove(&mut self.keys, gaps);
        remove(&mut self.indices, gaps);
        remove(&mut self.kinds, gaps);
        remove(&mut self.block_of, gaps);
    }

    /// Rewrites the rows so that they no longer need the blocks.
    pub fn resolve_origins(&mut self, packed: bool) {
        for (index, block_of) in self.indices.iter_mut().zip(&mut self.block_of) {
            let block = &self.blocks[*block_of as usize];
            *index += block.first_index as usize;
            *block_of = block.partition as u32;
        }
        if packed {
            self.kinds
                .iter_mut()
                .filter(|kind| **kind == RowKind::Sample)
                .for_each(|kind| *kind = RowKind::Packed);
        }
    }

    pub fn origin(&self, row: usize) -> Origin {
        let partition = self.block_of.get(row).map(|&partition| partition as usize);
        Origin { index: self.indices[row], partition, kind: self.kinds[row] }
    }
}

/// The places in an epoch's order of one batch's rows.
pub(super) struct Positions {
    pub rows: usize,
    pub first: u64,
    pub step: u64,
    /// The epoch's length. A position past it is padding, and wraps around.
    pub len: u64,
    /// None if only the planner's table can tell which samples are there.
    pub formula: Option<Formula>,
}

impl Positions {
    /// Writes the rows into the plan. Without a formula, its indices are still positions.
    pub fn list(self, order: &Order, plan: &mut BatchPlan) {
        plan.keys.extend((0..self.rows as u64).map(|row| self.first + row * self.step));
        plan.indices.extend(plan.keys.iter().map(|&position| position as usize));
        plan.kinds.resize(self.rows, RowKind::Sample);
        if let Some(last) = plan.indices.last_mut().filter(|last| **last as u64 >= self.len) {
            *last %= self.len as usize;
            plan.kinds[self.rows - 1] = RowKind::Padding;
        }
        if let Some(formula) = &self.formula {
            formula.resolve(order, &mut plan.indices);
        }
    }
}
