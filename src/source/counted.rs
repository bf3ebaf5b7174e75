//! A stream whose partitions were counted.

use std::sync::Arc;

use super::stream::forward_reading;
use super::{BlockRows, Stream, StreamInfo, scan_partitions};
use crate::Context;
use crate::{BoxError, Result, Row, RowsMut};

/// The stream that [`Stream::counted`] makes.
pub struct Counted<S> {
    inner: Arc<S>,
    lens: Vec<u64>,
}

impl<S: Stream> Counted<S> {
    pub(super) fn new(stream: S) -> Result<Self> {
        let inner = Arc::new(stream);
        let is_unknown = |stream: &S, partition| stream.partition_len(partition).is_none();
        let counts = scan_partitions(
            "counting partitions",
            &inner,
            is_unknown,
            |_, total: &mut u64, _, rows| {
                *total += rows as u64;
                Ok(())
            },
        )?;
        let lens = counts
            .into_iter()
            .enumerate()
            .map(|(n, count)| inner.partition_len(n).unwrap_or(count));
        Ok(Self { lens: lens.collect(), inner })
    }
}

impl<S: Stream> Stream for Counted<S> {
    forward_reading!(S);

    fn info(&self) -> StreamInfo {
        let mut info = self.inner.info();
        info.hints.was_counted |=
            (0..self.lens.len()).any(|number| self.inner.partition_len(number).is_none());
        info
    }
    fn partition_len(&self, partition: usize) -> Option<u64> {
        Some(self.lens[partition])
    }
    fn fill(
        &self,
        block: &S::Block,
        row: usize,
        out: Row<'_, S::Layout>,
        state: &mut S::State,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        self.inner.fill(block, row, out, state, cx)
    }
    fn fill_rows(&self, rows: BlockRows<'_, S::Block>, out: RowsMut<'_, S::Layout>) -> bool {
        self.inner.fill_rows(rows, out)
    }
}

debug_by_name!(Counted<S>, S);
