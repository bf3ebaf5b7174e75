//! A stream that goes on after a damaged partition, so that `check` sees the others.

use batchwell::{BoxError, Context, Error, ErrorKind, Open, ReadContext, Row, Stream, StreamInfo};

/// Where the stream's data is damaged, a partition ends with one bad row that says so.
pub struct Tolerant<S>(pub S);

pub enum Reader<R> {
    Open(R),
    Failed(Error),
    Ended,
}

fn as_damage(cause: BoxError) -> Result<Error, BoxError> {
    match Error::at("the rest of the file cannot be read", cause) {
        error if error.kind() == ErrorKind::Data => Ok(error),
        error => Err(error.into()),
    }
}

impl<S: Stream> Stream for Tolerant<S> {
    type Layout = S::Layout;
    type Reader = Reader<S::Reader>;
    type Block = (S::Block, Option<Error>);
    type State = S::State;

    fn layout(&self) -> S::Layout {
        self.0.layout()
    }

    fn partitions(&self) -> usize {
        self.0.partitions()
    }

    fn open(&self, request: Open<Self::Reader>) -> Result<Self::Reader, BoxError> {
        let inner = |spare| if let Reader::Open(reader) = spare { Some(reader) } else { None };
        let opened = self.0.open(request.map_spare(inner));
        opened.map(Reader::Open).or_else(|cause| as_damage(cause).map(Reader::Failed))
    }

    fn read(
        &self,
        reader: &mut Self::Reader,
        (block, damage): &mut Self::Block,
        cx: &ReadContext<'_>,
    ) -> Result<usize, BoxError> {
        *damage = None;
        *damage = Some(match reader {
            Reader::Open(open) => match self.0.read(open, block, cx) {
                Ok(rows) => return Ok(rows),
                Err(cause) => as_damage(cause)?,
            },
            Reader::Failed(error) => error.clone(),
            Reader::Ended => return Ok(0),
        });
        *reader = Reader::Ended;
        Ok(1)
    }

    fn state(&self) -> Result<S::State, BoxError> {
        self.0.state()
    }

    fn fill(
        &self,
        (block, damage): &Self::Block,
        row: usize,
        out: Row<'_, S::Layout>,
        state: &mut S::State,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        damage
            .clone()
            .map_or_else(|| self.0.fill(block, row, out, state, cx), |error| Err(error.into()))
    }

    fn describe(&self, partition: usize) -> Option<String> {
        self.0.describe(partition)
    }

    fn info(&self) -> StreamInfo {
        self.0.info()
    }
}
