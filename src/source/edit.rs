//! A step that runs on each sample after it is filled.

use super::forward::{forward_blocks, forward_partitions};
use super::{Ahead, Dataset, SourceInfo, Stream, StreamInfo, forward};
use crate::context::Length;
use crate::{BoxError, Context, Layout, Row};

/// The source that [`Dataset::edit`] and [`Stream::edit`] make.
#[derive(Clone)]
pub struct Edit<S, F> {
    pub(super) inner: S,
    pub(super) edit: F,
}

/// Fills a row even if only its length is asked for, since the edit may look at the values or change the length.
/// A length that another part of the row has stated is kept.
#[inline]
fn in_full<'a>(
    cx: &mut Context<'a>,
    fill: impl FnOnce(&mut Context<'a>) -> Result<(), BoxError>,
) -> Result<(), BoxError> {
    let before = std::mem::replace(&mut cx.length, Length::NotAskedFor);
    let filled = fill(cx);
    if before != Length::AskedFor {
        cx.length = before;
    }
    filled
}

impl<D, F> Dataset for Edit<D, F>
where
    D: Dataset,
    F: Fn(Row<'_, D::Layout>, &mut Context<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
{
    type Layout = D::Layout;
    type State = D::State;

    forward! {
        to self.inner;
        fn len(&self) -> usize;
        fn layout(&self) -> D::Layout;
        fn state(&self) -> Result<D::State, BoxError>;
        fn fetch_ahead(&self, index: usize) -> Ahead;
        fn describe(&self, index: usize) -> Option<String>;
    }

    fn fill(
        &self,
        index: usize,
        mut out: Row<'_, D::Layout>,
        state: &mut D::State,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        in_full(cx, |cx| self.inner.fill(index, D::Layout::reborrow(&mut out), state, cx))?;
        (self.edit)(out, cx)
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
    forward_blocks!(S);
    forward_partitions!(S);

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
        in_full(cx, |cx| self.inner.fill(block, row, S::Layout::reborrow(&mut out), state, cx))?;
        (self.edit)(out, cx)
    }
}

debug_by_name!(Edit<S, F>, S, F);
