//! A stream that goes on after a damaged partition, so that a check sees the others.

use crate::source::forward;
use crate::{BoxError, Context, Error, ErrorKind, Open, ReadContext, Row, Stream, StreamInfo};

/// A damaged file may claim any length, so past this the error ends the pass after all.
const MOST_LOST_ROWS: u64 = 1 << 22;

/// Where the stream's data is damaged, the rest of a partition is bad rows, of which the first says
/// why. If its length is unknown, that is the only one.
pub(super) struct Tolerant<S>(pub S);

/// Under [`find_all_damage`](crate::open::Options::find_all_damage), the cause of each bad row of a damaged
/// file but the first.
#[derive(Debug)]
#[non_exhaustive]
pub struct AfterDamage;

impl std::error::Error for AfterDamage {}

impl std::fmt::Display for AfterDamage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("it comes after damage")
    }
}

pub(super) struct Reader<R> {
    /// None once the damage has been reported.
    inner: Option<Result<R, Error>>,
    rows_left: Option<u64>,
}

fn as_damage(cause: BoxError) -> Result<Error, BoxError> {
    match Error::at("reading stops here", cause) {
        error if error.kind() == ErrorKind::Data => Ok(error),
        error => Err(error.into()),
    }
}

impl<S: Stream> Stream for Tolerant<S> {
    type Layout = S::Layout;
    type Reader = Reader<S::Reader>;
    type Block = (S::Block, Option<Error>);
    type State = S::State;

    forward! {
        to self.0;
        fn layout(&self) -> S::Layout;
        fn partitions(&self) -> usize;
        fn partition_len(&self, partition: usize) -> Option<u64>;
        fn reads_in_parallel(&self) -> bool;
        fn state(&self) -> Result<S::State, BoxError>;
        fn describe(&self, partition: usize) -> Option<String>;
        fn fetch_ahead(&self, partitions: std::ops::Range<usize>) -> crate::Ahead;
        fn info(&self) -> StreamInfo;
    }

    fn open(&self, request: Open<Self::Reader>) -> Result<Self::Reader, BoxError> {
        let rows_left = self.0.partition_len(request.partition);
        let inner = match self.0.open(request.map_spare(|spare| spare.inner?.ok())) {
            Ok(reader) => Ok(reader),
            Err(cause) => Err(as_damage(cause)?),
        };
        Ok(Reader { inner: Some(inner), rows_left })
    }

    fn read(
        &self,
        Reader { inner, rows_left }: &mut Self::Reader,
        (block, damage): &mut Self::Block,
        cx: &ReadContext<'_>,
    ) -> Result<usize, BoxError> {
        *damage = None;
        let error = match inner {
            None => return Ok(0),
            Some(Err(error)) => error.clone(),
            Some(Ok(reader)) => match self.0.read(reader, block, cx) {
                Ok(rows) => {
                    *rows_left = rows_left.map(|left| left.saturating_sub(rows as u64));
                    return Ok(rows);
                }
                Err(cause) => as_damage(cause)?,
            },
        };
        match rows_left.unwrap_or(1) {
            lost @ ..=MOST_LOST_ROWS => {
                (*inner, *damage) = (None, Some(error));
                Ok(lost as usize)
            }
            _ => Err(error.into()),
        }
    }

    fn block_bytes(&self, (block, _): &Self::Block) -> Option<u64> {
        self.0.block_bytes(block)
    }

    fn fill(
        &self,
        (block, damage): &Self::Block,
        row: usize,
        out: Row<'_, S::Layout>,
        state: &mut S::State,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        match damage {
            None => self.0.fill(block, row, out, state, cx),
            Some(error) if row == 0 => Err(error.clone().into()),
            Some(_) => Err(AfterDamage.into()),
        }
    }

    fn describe_sample(&self, (block, damage): &Self::Block, row: usize) -> Option<String> {
        damage.is_none().then(|| self.0.describe_sample(block, row))?
    }
}
