//! Lets a source that was chosen at run time compose as a typed one does.

use std::ops::Range;
use std::sync::Arc;

use super::erased::{OfDataset, OfStream};
use super::{
    Ahead, AnyState, Block, BlockRows, BoxedDataset, Dataset, ErasedStream, Open, Sliced, Source,
    SourceKind, Stream, StreamInfo, forward,
};
use crate::batch::no_field;
use crate::{
    BoxError, Context, DynLayout, Error, FieldSpec, FieldsMut, IntoSource, ReadContext, Result,
    RowsMut,
};

impl Source<DynLayout> {
    /// The source as a dataset, which [`split`](crate::split), [`subset`](crate::subset),
    /// [`concat`](crate::concat()), [`zip`](crate::zip()) and [`mix`](crate::mix) take. A stream is
    /// read into memory, as by [`Stream::load`]; [`mix_streams`](crate::mix_streams) takes one as it is.
    ///
    /// ```
    /// use batchwell::{Dataset, IntoSource, from_array, ndarray::Array1, split};
    /// let source = from_array("x", Array1::<f32>::zeros(100)).into_source().into_dyn();
    /// let (train, valid) = split(source.into_dataset()?, 0.2, 7)?;
    /// assert_eq!((train.len(), valid.len()), (80, 20));
    /// # Ok::<(), batchwell::Error>(())
    /// ```
    ///
    /// # Errors
    /// If it is a mix, or a stream that cannot be read or does not fit the memory.
    pub fn into_dataset(self) -> Result<BoxedDataset<DynLayout>> {
        let layout = DynLayout::new(self.fields);
        match self.kind {
            SourceKind::Dataset(erased, None) => Ok(BoxedDataset::of_erased(erased, layout)),
            SourceKind::Streams(mut streams, None) => {
                Ok(Rewrapped { erased: streams.remove(0), layout }.load()?.boxed())
            }
            _ => Err(Error::config("a mix has an order of its own, so it cannot become a dataset")),
        }
    }

    /// Runs `edit` on each sample after it is filled, as [`Dataset::edit`] and [`Stream::edit`] do.
    #[must_use]
    pub fn edit<F>(self, edit: F) -> Self
    where
        F: Fn(FieldsMut<'_>, &mut Context<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
    {
        let (edit, layout) = (Arc::new(edit), DynLayout::new(self.fields.clone()));
        let kind = match self.kind {
            SourceKind::Dataset(erased, order) => {
                let dataset = BoxedDataset::of_erased(erased, layout);
                let edited = dataset.edit(move |row, cx| edit(row, cx));
                SourceKind::Dataset(Arc::new(OfDataset(edited)), order)
            }
            SourceKind::Streams(streams, weights) => {
                let edited = streams.into_iter().map(|erased| -> Arc<dyn ErasedStream> {
                    let (stream, edit) =
                        (Rewrapped { erased, layout: layout.clone() }, Arc::clone(&edit));
                    Arc::new(OfStream(stream.edit(move |row, cx| edit(row, cx))))
                });
                SourceKind::Streams(edited.collect(), weights)
            }
        };
        Self::new(kind, self.fields)
    }

    /// Gives a field another name, so that two sources with the same fields can be zipped. A `fill`
    /// or an edit that asks for fields by name must use the new one.
    ///
    /// # Errors
    /// If there is no such field.
    pub fn rename_field(mut self, name: &str, new_name: &str) -> Result<Self> {
        let Some(field) = self.fields.iter_mut().find(|field| field.name() == name) else {
            return Err(no_field(name, self.fields.iter()));
        };
        field.rename(new_name);
        Ok(self)
    }

    /// Counts a stream of unknown length, as [`Stream::counted`] does. A dataset or a mix stays as it is.
    ///
    /// # Errors
    /// If a partition cannot be read.
    pub fn counted(self) -> Result<Self> {
        match &self.kind {
            SourceKind::Streams(streams, None) if self.samples().is_none() => {
                Ok(Rewrapped::new(&streams[0], &self.fields).counted()?.into_source())
            }
            _ => Ok(self),
        }
    }
}

/// An erased stream that is a [`Stream`] again.
pub(crate) struct Rewrapped {
    erased: Arc<dyn ErasedStream>,
    layout: DynLayout,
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
