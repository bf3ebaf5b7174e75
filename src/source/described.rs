//! An adapter that only changes a source's [`SourceInfo`].

use super::forward::{forward_blocks, forward_filling, forward_partitions};
use super::{Ahead, Dataset, SourceInfo, Stream, StreamInfo, forward};
use crate::{BoxError, Context, Row, RowsMut};

pub(crate) struct Described<S, F> {
    pub inner: S,
    /// Adds to what `inner` tells.
    pub describe: F,
}

impl<D: Dataset, F: Fn(&mut SourceInfo) + Send + Sync + 'static> Dataset for Described<D, F> {
    type Layout = D::Layout;
    type State = D::State;

    forward! {
        to self.inner;
        fn len(&self) -> usize;
        fn layout(&self) -> D::Layout;
        fn state(&self) -> Result<D::State, BoxError>;
        fn fill(&self, index: usize, out: Row<'_, D::Layout>, state: &mut D::State,
            cx: &mut Context<'_>) -> Result<(), BoxError>;
        fn fill_rows(&self, indices: &[usize], out: RowsMut<'_, D::Layout>) -> bool;
        fn fetch_ahead(&self, index: usize) -> Ahead;
        fn describe(&self, index: usize) -> Option<String>;
    }

    fn info(&self) -> SourceInfo {
        let mut info = self.inner.info();
        (self.describe)(&mut info);
        info
    }
}

impl<S: Stream, F: Fn(&mut SourceInfo) + Send + Sync + 'static> Stream for Described<S, F> {
    forward_blocks!(S);
    forward_partitions!(S);
    forward_filling!(S);

    fn partition_len(&self, partition: usize) -> Option<u64> {
        self.inner.partition_len(partition)
    }
    fn info(&self) -> StreamInfo {
        let mut info = self.inner.info();
        (self.describe)(&mut info.source);
        info
    }
}
