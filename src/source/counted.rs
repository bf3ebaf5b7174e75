//! A stream whose partitions were counted.

use std::sync::atomic::AtomicBool;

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
        let lens = measure_with(
            stream.partitions(),
            None,
            || Ok(S::Block::default()),
            |block, number| {
                catch(|| count(&stream, number, block)).map_err(|cause| {
                    Error::at(
                        stream.describe(number).unwrap_or(format!("partition {number}")),
                        cause,
                    )
                })
            },
        )?;
        Ok(Self { inner: stream, lens })
    }
}

fn count<S: Stream>(stream: &S, partition: usize, block: &mut S::Block) -> Result<u64, BoxError> {
    if let Some(len) = stream.partition_len(partition) {
        return Ok(len);
    }
    let (cancelled, clock) = (AtomicBool::new(false), StageClock::default());
    let cx = ReadContext { cancelled: &cancelled, helpers: None, clock: &clock };
    let (mut reader, mut total) = (stream.open(Open::start(partition))?, 0);
    loop {
        match stream.read(&mut reader, block, &cx)? {
            0 => return Ok(total),
            rows => total += rows as u64,
        }
    }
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
