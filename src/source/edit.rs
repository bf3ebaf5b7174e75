//! A step that runs on each sample after it is filled.

use super::stream::forward_reading;
use super::{Ahead, Dataset, SourceInfo, Stream, StreamInfo};
use crate::Context;
use crate::context::Length;
use crate::{BoxError, Layout, Row};

/// The source that [`Dataset::edit`] and [`Stream::edit`] make.
#[derive(Clone)]
pub struct Edit<S, F> {
    pub(super) inner: S,
    pub(super) edit: F,
}

impl<D, F> Dataset for Edit<D, F>
where
    D: Dataset,
    F: Fn(Row<'_, D::Layout>, &mut Context<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
{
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
        mut out: Row<'_, D::Layout>,
        state: &mut D::State,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        // The edit may look at the values, or change the length.
        cx.length = Length::NotAskedFor;
        self.inner.fill(index, D::Layout::reborrow(&mut out), state, cx)?;
        (self.edit)(out, cx)
    }
    fn fetch_ahead(&self, index: usize) -> Ahead {
        self.inner.fetch_ahead(index)
    }
    fn describe(&self, index: usize) -> Option<String> {
        self.inner.describe(index)
    }
    fn info(&self) -> SourceInfo {
        SourceInfo { earlier: None, ..self.inner.info() }
    }
}

impl<S, F> Stream for Edit<S, F>
where
    S: Stream,
    F: Fn(Row<'_, S::Layout>, &mut Context<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
{
    forward_reading!(S);

    fn info(&self) -> StreamInfo {
        let mut info = self.inner.info();
        info.source.earlier = None;
        info
    }
    fn partition_len(&self, partition: usize) -> Option<u64> {
        self.inner.partition_len(partition)
    }
    fn fill(
        &self,
        block: &S::Block,
        row: usize,
        mut out: Row<'_, S::Layout>,
        state: &mut S::State,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        // The edit may look at the values, or change the length.
        cx.length = Length::NotAskedFor;
        self.inner.fill(block, row, S::Layout::reborrow(&mut out), state, cx)?;
        (self.edit)(out, cx)
    }
}

debug_by_name!(Edit<S, F>, S, F);
