//! A source of which more is known than it tells itself.

use super::stream::{forward_filling, forward_reading};
use super::{Ahead, Dataset, SourceInfo, Stream, StreamInfo};
use crate::{BoxError, Context, Row, RowsMut};

pub(crate) struct Described<S, F> {
    pub inner: S,
    /// Adds to what `inner` tells.
    pub describe: F,
}

impl<D: Dataset, F: Fn(&mut SourceInfo) + Send + Sync + 'static> Dataset for Described<D, F> {
    type Layout = D::Layout;
    type State = D::State;

    fn len(&self) -> usize {
        self.inner.len()
    }
    fn layout(&self) -> D::Layout {
        self.inner.layout()
    }
    fn state(&self) -> Result<D::State, BoxError> {
        self.inner.state()
    }
    fn fill(
        &self,
        index: usize,
        out: Row<'_, D::Layout>,
        state: &mut D::State,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        self.inner.fill(index, out, state, cx)
    }
    fn fill_rows(&self, indices: &[usize], out: RowsMut<'_, D::Layout>) -> bool {
        self.inner.fill_rows(indices, out)
    }
    fn fetch_ahead(&self, index: usize) -> Ahead {
        self.inner.fetch_ahead(index)
    }
    fn describe(&self, index: usize) -> Option<String> {
        self.inner.describe(index)
    }
    fn info(&self) -> SourceInfo {
        let mut info = self.inner.info();
        (self.describe)(&mut info);
        info
    }
}

impl<S: Stream, F: Fn(&mut SourceInfo) + Send + Sync + 'static> Stream for Described<S, F> {
    forward_reading!(S);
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
