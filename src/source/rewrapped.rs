//! Makes an erased stream a typed one again, so that adapters such as `counted` and `edit` can wrap it.

use std::ops::Range;
use std::sync::Arc;

use super::erased::OfStream;
use super::{
    Ahead, AnyState, Block, BlockRows, ErasedStream, Open, Sliced, Source, SourceKind, Stream,
    StreamInfo, forward,
};
use crate::{BoxError, Context, DynLayout, FieldSpec, FieldsMut, ReadContext, Result, RowsMut};

/// An erased stream that is a [`Stream`] again.
pub(crate) struct Rewrapped {
    pub(super) erased: Arc<dyn ErasedStream>,
    pub(super) layout: DynLayout,
}

impl Rewrapped {
    pub fn new(erased: &Arc<dyn ErasedStream>, fields: &[FieldSpec]) -> Self {
        Self { erased: Arc::clone(erased), layout: DynLayout::new(fields.to_vec()) }
    }

    /// Only for a single stream.
    pub fn of(source: &Source<DynLayout>) -> Self {
        let SourceKind::Streams(streams, None) = &source.kind else {
            unreachable!("it is one stream")
        };
        Self::new(&streams[0], &source.fields)
    }

    /// The stream with its large files in slices, if it has any. It is counted if this one is.
    pub fn sliced(self) -> Result<Option<Arc<dyn ErasedStream>>> {
        let is_counted = self.partition_len(0).is_some();
        let Some(sliced) = Sliced::of(&Arc::new(self)) else { return Ok(None) };
        Ok(Some(match is_counted {
            true => Arc::new(OfStream(sliced.counted()?)),
            false => Arc::new(OfStream(sliced)),
        }))
    }
}

impl Stream for Rewrapped {
    type Layout = DynLayout;
    type Reader = AnyState;
    /// None until it is first read into.
    type Block = Option<Block>;
    type State = AnyState;

    forward! {
        to self.erased;
        fn partitions(&self) -> usize;
        fn partition_len(&self, partition: usize) -> Option<u64>;
        fn open(&self, request: Open<AnyState>) -> Result<AnyState, BoxError>;
        fn skip(&self, reader: &mut AnyState, at_most: u64) -> Option<usize>;
        fn position(&self, reader: &AnyState) -> Option<u64>;
        fn reads_in_parallel(&self) -> bool;
        fn fetch_ahead(&self, partitions: Range<usize>) -> Ahead;
        fn state(&self) -> Result<AnyState, BoxError>;
        fn info(&self) -> StreamInfo;
    }

    fn layout(&self) -> DynLayout {
        self.layout.clone()
    }
    fn read(
        &self,
        reader: &mut AnyState,
        block: &mut Option<Block>,
        cx: &ReadContext<'_>,
    ) -> Result<usize, BoxError> {
        let block = block.get_or_insert_with(|| Block::new(self.erased.new_block()));
        self.erased.read(reader, block, cx)
    }
    fn block_bytes(&self, block: &Option<Block>) -> Option<u64> {
        match block {
            Some(block) => self.erased.block_bytes(&*block.data),
            None => self.erased.block_bytes(&*self.erased.new_block()),
        }
    }
    fn fill(
        &self,
        block: &Option<Block>,
        row: usize,
        out: FieldsMut<'_>,
        state: &mut AnyState,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        self.erased.fill(block.as_ref(), row, out.0, state, cx)
    }
    fn fill_rows(&self, rows: BlockRows<'_, Option<Block>>, out: RowsMut<'_, DynLayout>) -> bool {
        self.erased.fill_rows(rows.picks, out.into_region())
    }
    fn describe(&self, partition: usize) -> Option<String> {
        Some(self.erased.name(partition))
    }
    fn describe_sample(&self, block: &Option<Block>, row: usize) -> Option<String> {
        self.erased.describe_sample(block.as_ref()?, row)
    }
}
