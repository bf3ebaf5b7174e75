//! A stream that was read into memory.

use std::sync::Arc;

use super::{Block, BlockRows, Dataset, Picks, SourceInfo, Stream, forward, scan_partitions};
use crate::memory::{Account, Recycler, charging};
use crate::prepare::check_loadable;
use crate::{BoxError, Context, Result, Row, RowsMut};

/// The dataset that [`Stream::load`] makes.
pub struct Loaded<S> {
    stream: Arc<S>,
    blocks: Vec<Arc<Block>>,
    len: usize,
    bytes: u64,
}

impl<S: Stream> Loaded<S> {
    pub(super) fn new(stream: S) -> Result<Self> {
        const ADVICE: &str = "stream it instead";
        let (stream, account) = (Arc::new(stream), Arc::clone(Recycler::current().account()));
        let info = stream.info();
        let known_rows = (0..stream.partitions()).filter_map(|n| stream.partition_len(n));
        let by_rows =
            known_rows.fold(0, u64::saturating_add).saturating_mul(info.typical_row_bytes());
        let by_metadata = info.hints.total_bytes.filter(|_| info.hints.sizes_are_known);
        check_loadable(by_metadata.unwrap_or(by_rows), ADVICE)?;

        // An account of its own tells what the blocks take, whoever reserves it.
        let recycler = Recycler::new(Account::new(account.budget(), ADVICE));
        let account = Arc::clone(recycler.account());
        let keep = move |stream: &S, blocks: &mut Vec<Block>, data: &mut S::Block, rows| {
            let bytes = info.bytes_to_charge(stream.block_bytes(data), rows);
            let mut block = Block::new(Box::new(std::mem::take(data)));
            block.rows = rows;
            block.reservation.resize(bytes.saturating_add(Block::OVERHEAD_BYTES))?;
            blocks.push(block);
            Ok(check_loadable(account.used(), ADVICE)?)
        };
        let partitions = charging(&recycler, || {
            scan_partitions("loading partitions", &stream, |_, _| true, keep)
        })?;

        let (mut blocks, mut len) = (Vec::new(), 0);
        for (partition, own) in partitions.into_iter().enumerate() {
            for mut block in own {
                block.partition = partition;
                block.first_index = len as u64;
                len += block.rows;
                blocks.push(Arc::new(block));
            }
        }
        Ok(Self { stream, blocks, len, bytes: recycler.in_use() })
    }

    fn locate(&self, index: usize) -> (usize, usize) {
        let number = self.blocks.partition_point(|block| block.first_index <= index as u64) - 1;
        (number, index - self.blocks[number].first_index as usize)
    }
}

impl<S: Stream> Dataset for Loaded<S> {
    type Layout = S::Layout;
    type State = S::State;

    forward! {
        to self.stream;
        fn layout(&self) -> S::Layout;
        fn state(&self) -> Result<S::State, BoxError>;
    }

    fn len(&self) -> usize {
        self.len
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
                BlockRows { picks, last: None },
                RowsMut::new(region.rows(first..first + chunk.len())),
            )
        })
    }

    fn describe(&self, index: usize) -> Option<String> {
        let (number, row) = self.locate(index);
        let block = &self.blocks[number];
        let sample = self.stream.describe_sample(block.data.downcast_ref()?, row);
        match (sample, self.stream.describe(block.partition)) {
            (Some(sample), Some(partition)) => Some(format!("{sample} in {partition}")),
            (sample, partition) => sample.or(partition),
        }
    }

    fn info(&self) -> SourceInfo {
        let info = self.stream.info().source;
        SourceInfo {
            held_bytes: info.held_bytes + self.bytes,
            fetch_bytes: 0,
            earlier: None,
            ..info
        }
    }
}

debug_by_name!(Loaded<S>, S);
