//! A stream that was read into memory.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Block, BlockRows, Context, Dataset, Picks, SourceInfo, Stream, measure_with, scan};
use crate::{BoxError, Result, Row, RowsMut};

/// The dataset that [`Stream::load`] makes.
pub struct Loaded<S> {
    stream: S,
    blocks: Vec<Arc<Block>>,
    len: usize,
    bytes: u64,
}

impl<S: Stream> Loaded<S> {
    pub(super) fn new(stream: S) -> Result<Self> {
        let (info, bytes) = (stream.info(), AtomicU64::new(0));
        let row_bytes = info.block_bytes.div_ceil(info.block_rows.max(1) as u64);
        let check = |bytes| crate::system::check_loadable(bytes, "stream it instead");
        let known_rows = (0..stream.partitions())
            .filter_map(|n| stream.partition_len(n))
            .fold(0, u64::saturating_add);
        check(known_rows.saturating_mul(row_bytes))?;
        let read = |(): &mut (), partition| {
            let mut blocks = Vec::new();
            scan(&stream, partition, |block, rows| {
                let (data, added) = (Box::new(std::mem::take(block)), rows as u64 * row_bytes);
                blocks.push(Arc::new(Block {
                    data,
                    source: 0,
                    partition,
                    rows,
                    first_row: 0,
                    first_index: 0,
                }));
                Ok(check(bytes.fetch_add(added, Ordering::Relaxed) + added)?)
            })?;
            Ok(blocks)
        };
        let mut blocks: Vec<_> = measure_with(stream.partitions(), None, || Ok(()), read)?
            .into_iter()
            .flatten()
            .collect();
        let mut len = 0;
        for block in blocks.iter_mut().filter_map(Arc::get_mut) {
            block.first_index = len as u64;
            len += block.rows;
        }
        Ok(Self { stream, blocks, len, bytes: bytes.into_inner() })
    }

    fn locate(&self, index: usize) -> (usize, usize) {
        let number = self.blocks.partition_point(|block| block.first_index <= index as u64) - 1;
        (number, index - self.blocks[number].first_index as usize)
    }
}

impl<S: Stream> Dataset for Loaded<S> {
    type Layout = S::Layout;
    type State = S::State;

    fn len(&self) -> usize {
        self.len
    }

    fn layout(&self) -> S::Layout {
        self.stream.layout()
    }

    fn state(&self) -> Result<S::State, BoxError> {
        self.stream.state()
    }

    fn fill(
        &self,
        index: usize,
        out: Row<'_, S::Layout>,
        state: &mut S::State,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let (number, row) = self.locate(index);
        self.stream.fill(
            self.blocks[number].data.downcast_ref().ok_or("a block of another stream")?,
            row,
            out,
            state,
            cx,
        )
    }

    fn fill_rows(&self, indices: &[usize], out: RowsMut<'_, S::Layout>) -> bool {
        let (mut region, mut block_of, mut rows) = (out.into_region(), [0; 64], [0; 64]);
        indices.chunks(64).zip((0..).step_by(64)).all(|(chunk, first)| {
            for (at, (number, row)) in chunk.iter().map(|&index| self.locate(index)).enumerate() {
                (block_of[at], rows[at]) = (number as u32, row);
            }
            let picks =
                Picks { indices: &rows[..chunk.len()], block_of: &block_of, blocks: &self.blocks };
            self.stream.fill_rows(
                BlockRows { picks, block: PhantomData },
                RowsMut::new(region.rows(first..first + chunk.len())),
            )
        })
    }

    fn describe(&self, index: usize) -> Option<String> {
        self.stream.describe(self.blocks[self.locate(index).0].partition)
    }

    fn info(&self) -> SourceInfo {
        let info = self.stream.info().source;
        SourceInfo { held_bytes: info.held_bytes + self.bytes, ..info }
    }
}

debug_by_name!(Loaded<S>, S);
