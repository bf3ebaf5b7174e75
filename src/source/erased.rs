//! Datasets and streams without their types, as the engine sees them. [`Source`](super::Source) and
//! [`BoxedDataset`](super::BoxedDataset) are wrappers of these.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use super::{Ahead, Block, BlockRows, Dataset, Open, SourceInfo, Stream, StreamInfo, forward};
use crate::batch::Region;
use crate::{BoxError, Context, Layout, ReadContext, RowsMut};

pub(crate) type AnyState = Box<dyn Any + Send>;

const OWN: &str = "a source is handed only the values that it made";

/// Where some consecutive rows of a batch come from. A dataset's rows have no blocks.
#[derive(Clone, Copy)]
pub(crate) struct Picks<'a> {
    pub indices: &'a [usize],
    pub block_of: &'a [u32],
    pub blocks: &'a [Arc<Block>],
}

/// The part that datasets and streams share.
pub(crate) trait Filler: Send + Sync {
    fn state(&self) -> Result<AnyState, BoxError>;
    fn fill(
        &self,
        block: Option<&Block>,
        index: usize,
        out: Region<'_>,
        state: &mut AnyState,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError>;
    fn fill_rows(&self, picks: Picks<'_>, out: Region<'_>) -> bool;
}

pub(crate) trait ErasedDataset: Filler + Any {
    fn len(&self) -> usize;
    fn info(&self) -> SourceInfo;
    fn fetch_ahead(&self, index: usize) -> Ahead;
    fn describe(&self, index: usize) -> Option<String>;

    /// What a message calls a sample.
    fn name(&self, index: usize) -> String {
        match crate::error::catch(|| Ok(self.describe(index))) {
            Ok(Some(name)) => format!("sample {index} ({name})"),
            _ => format!("sample {index}"),
        }
    }
}

pub(crate) trait ErasedStream: Filler {
    fn partitions(&self) -> usize;
    fn partition_len(&self, partition: usize) -> Option<u64>;
    fn info(&self) -> StreamInfo;
    /// What a message calls a partition.
    fn name(&self, partition: usize) -> String;
    fn new_block(&self) -> Box<dyn Any + Send + Sync>;
    fn open(&self, request: Open<AnyState>) -> Result<AnyState, BoxError>;
    fn read(
        &self,
        reader: &mut AnyState,
        block: &mut Block,
        cx: &ReadContext<'_>,
    ) -> Result<usize, BoxError>;
    fn skip(&self, reader: &mut AnyState, at_most: u64) -> Option<usize>;
    fn position(&self, reader: &AnyState) -> Option<u64>;
    fn block_bytes(&self, data: &dyn Any) -> Option<u64>;
    fn reads_in_parallel(&self) -> bool;
    fn fetch_ahead(&self, partitions: Range<usize>) -> Ahead;
    fn describe_sample(&self, block: &Block, row: usize) -> Option<String>;
}

pub(super) struct OfDataset<D>(pub D);

impl<D: Dataset> Filler for OfDataset<D> {
    fn state(&self) -> Result<AnyState, BoxError> {
        Ok(Box::new(self.0.state()?))
    }
    fn fill(
        &self,
        _: Option<&Block>,
        index: usize,
        mut out: Region<'_>,
        state: &mut AnyState,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        self.0.fill(index, D::Layout::take_row(&mut out), state.downcast_mut().expect(OWN), cx)
    }
    fn fill_rows(&self, picks: Picks<'_>, out: Region<'_>) -> bool {
        self.0.fill_rows(picks.indices, RowsMut::new(out))
    }
}

impl<D: Dataset> ErasedDataset for OfDataset<D> {
    forward! {
        to self.0;
        fn len(&self) -> usize;
        fn info(&self) -> SourceInfo;
        fn fetch_ahead(&self, index: usize) -> Ahead;
        fn describe(&self, index: usize) -> Option<String>;
    }
}

pub(super) struct OfStream<S>(pub S);

impl<S: Stream> Filler for OfStream<S> {
    fn state(&self) -> Result<AnyState, BoxError> {
        Ok(Box::new(self.0.state()?))
    }
    fn fill(
        &self,
        block: Option<&Block>,
        row: usize,
        mut out: Region<'_>,
        state: &mut AnyState,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let block = block.and_then(|block| block.data.downcast_ref()).expect(OWN);
        self.0.fill(block, row, S::Layout::take_row(&mut out), state.downcast_mut().expect(OWN), cx)
    }
    fn fill_rows(&self, picks: Picks<'_>, out: Region<'_>) -> bool {
        self.0.fill_rows(BlockRows { picks, last: None }, RowsMut::new(out))
    }
}

impl<S: Stream> ErasedStream for OfStream<S> {
    forward! {
        to self.0;
        fn partitions(&self) -> usize;
        fn partition_len(&self, partition: usize) -> Option<u64>;
        fn info(&self) -> StreamInfo;
        fn fetch_ahead(&self, partitions: Range<usize>) -> Ahead;
        fn reads_in_parallel(&self) -> bool;
    }

    fn name(&self, partition: usize) -> String {
        let name = crate::error::catch(|| Ok(self.0.describe(partition))).ok().flatten();
        name.unwrap_or_else(|| format!("partition {partition}"))
    }
    fn new_block(&self) -> Box<dyn Any + Send + Sync> {
        Box::<S::Block>::default()
    }
    fn open(&self, request: Open<AnyState>) -> Result<AnyState, BoxError> {
        let request = request.map_spare(|spare| spare.downcast().ok().map(|spare| *spare));
        Ok(Box::new(self.0.open(request)?))
    }
    fn read(
        &self,
        reader: &mut AnyState,
        block: &mut Block,
        cx: &ReadContext<'_>,
    ) -> Result<usize, BoxError> {
        self.0.read(reader.downcast_mut().expect(OWN), block.data.downcast_mut().expect(OWN), cx)
    }
    fn skip(&self, reader: &mut AnyState, at_most: u64) -> Option<usize> {
        self.0.skip(reader.downcast_mut().expect(OWN), at_most)
    }
    fn position(&self, reader: &AnyState) -> Option<u64> {
        self.0.position(reader.downcast_ref().expect(OWN))
    }
    fn block_bytes(&self, data: &dyn Any) -> Option<u64> {
        self.0.block_bytes(data.downcast_ref().expect(OWN))
    }
    fn describe_sample(&self, block: &Block, row: usize) -> Option<String> {
        let block = block.data.downcast_ref().expect(OWN);
        crate::error::catch(|| Ok(self.0.describe_sample(block, row))).ok().flatten()
    }
}
