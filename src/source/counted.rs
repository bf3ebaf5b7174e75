//! A stream whose partitions were counted.

use super::stream::forward_reading;
use super::{BlockRows, Context, Open, ReadContext, StageClock, Stream, StreamInfo, measure_with};
use crate::error::catch;
use crate::{BoxError, Error, Result, Row, RowsMut};

/// The stream that [`Stream::counted`] makes.
pub struct Counted<S> {
    inner: S,
    lens: Vec<u64>,
}

impl<S: Stream> Counted<S> {
    pub(super) fn new(stream: S) -> Result<Self> {
        let count = |(): &mut (), partition| {
            let mut total = 0;
            match stream.partition_len(partition) {
                Some(len) => total = len,
                None => scan(&stream, partition, |_, rows| {
                    total += rows as u64;
                    Ok(())
                })?,
            }
            Ok(total)
        };
        Ok(Self { lens: measure_with(stream.partitions(), None, || Ok(()), count)?, inner: stream })
    }
}

/// Reads one partition outside any pass, and shows `visit` each block and its rows.
pub(crate) fn scan<S: Stream>(
    stream: &S,
    partition: usize,
    mut visit: impl FnMut(&mut S::Block, usize) -> Result<(), BoxError>,
) -> Result<()> {
    let (cancelled, clock) = (std::sync::Arc::default(), StageClock::default());
    let cx = ReadContext { cancelled: &cancelled, helpers: None, clock: &clock };
    let scanned = catch(|| {
        let (mut reader, mut block) = (stream.open(Open::start(partition))?, S::Block::default());
        while let rows @ 1.. = stream.read(&mut reader, &mut block, &cx)? {
            visit(&mut block, rows)?;
        }
        Ok(())
    });
    scanned.map_err(|cause| {
        Error::at(stream.describe(partition).unwrap_or(format!("partition {partition}")), cause)
    })
}

impl<S: Stream> Stream for Counted<S> {
    forward_reading!(S);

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
