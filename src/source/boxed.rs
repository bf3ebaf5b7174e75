//! A dataset that shows only its layout.

use std::any::Any;
use std::sync::Arc;

use super::erased::OfDataset;
use super::{Ahead, AnyState, Dataset, ErasedDataset, Picks, SourceInfo, forward};
use crate::{BoxError, Context, DynLayout, Layout, Row, RowsMut};

/// A typed row cannot be turned back into the region that an erased dataset fills, so this takes it
/// to the dataset behind.
type FillRow<L> = fn(
    &dyn ErasedDataset,
    usize,
    Row<'_, L>,
    &mut AnyState,
    &mut Context<'_>,
) -> Result<(), BoxError>;

/// The dataset that [`Dataset::boxed`] and [`Source::into_dataset`](super::Source::into_dataset)
/// make. Clones share it.
#[derive(Clone)]
pub struct BoxedDataset<L: Layout> {
    erased: Arc<dyn ErasedDataset>,
    layout: L,
    fill_row: FillRow<L>,
}

impl<L: Layout> BoxedDataset<L> {
    pub(super) fn new<D: Dataset<Layout = L>>(dataset: D) -> Self {
        let fill_row: FillRow<L> = |erased, index, out, state, cx| {
            let typed = (erased as &dyn Any).downcast_ref::<OfDataset<D>>();
            let (typed, state) =
                typed.zip(state.downcast_mut()).ok_or("the state is another dataset's")?;
            typed.0.fill(index, out, state, cx)
        };
        Self { layout: dataset.layout(), erased: Arc::new(OfDataset(dataset)), fill_row }
    }
}

impl BoxedDataset<DynLayout> {
    pub(super) fn of_erased(erased: Arc<dyn ErasedDataset>, layout: DynLayout) -> Self {
        let fill_row: FillRow<DynLayout> =
            |erased, index, out, state, cx| erased.fill(None, index, out.0, state, cx);
        Self { erased, layout, fill_row }
    }
}

impl<L: Layout> Dataset for BoxedDataset<L> {
    type Layout = L;
    type State = Box<dyn Any + Send>;

    forward! {
        to self.erased;
        fn len(&self) -> usize;
        fn state(&self) -> Result<Self::State, BoxError>;
        fn fetch_ahead(&self, index: usize) -> Ahead;
        fn describe(&self, index: usize) -> Option<String>;
        fn info(&self) -> SourceInfo;
    }

    fn layout(&self) -> L {
        self.layout.clone()
    }
    fn fill(
        &self,
        index: usize,
        out: Row<'_, L>,
        state: &mut Self::State,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        (self.fill_row)(&*self.erased, index, out, state, cx)
    }
    fn fill_rows(&self, indices: &[usize], out: RowsMut<'_, L>) -> bool {
        self.erased.fill_rows(Picks { indices, block_of: &[], blocks: &[] }, out.into_region())
    }
}

debug_by_name!(BoxedDataset<L>, L: Layout);
