//! Text files as a stream, with one partition for each.

use std::ops::Range;

use super::encoder::Bound;
use super::lines::Lines;
use super::{Encoder, TextFiles};
use crate::storage::Reader;
use crate::{
    BoxError, Context, DynLayout, Error, FieldsMut, Open, ReadContext, Result, Stream, StreamInfo,
};

// Shuffled orders and stored checkpoints depend on these sizes, so they may never change.
const BLOCK_BYTES: usize = 256 << 10;
const WINDOW_BYTES: u64 = 32 << 20;

/// The stream that [`Encoder::stream`] makes. Resume seeks in plain files and replays others.
pub struct TokenizedStream {
    files: TextFiles,
    bound: Bound,
    info: StreamInfo,
}

#[derive(Default)]
pub struct LineBlock {
    bytes: Vec<u8>,
    /// Each line's bytes, unless it is too long, and its number, if known.
    lines: Vec<(Option<Range<usize>>, Option<u64>)>,
}

fn read_block(lines: &mut Lines, block: &mut LineBlock) -> Result<usize, BoxError> {
    block.bytes.clear();
    block.bytes.shrink_to(4 * BLOCK_BYTES);
    block.lines.clear();
    while block.bytes.len() + 32 * block.lines.len() < BLOCK_BYTES
        && let Some(line) = lines.next(&mut block.bytes)?
    {
        block
            .lines
            .push((line.len.map(|len| block.bytes.len() - len..block.bytes.len()), line.number));
    }
    Ok(block.lines.len())
}

impl Encoder {
    /// The stream of these files' lines, one to a row. It suits compressed and remote files.
    ///
    /// # Errors
    /// As for [`dataset`](Self::dataset), and if the first file cannot be read.
    pub fn stream(&self, files: TextFiles) -> Result<TokenizedStream> {
        let probe = || {
            let (file, mut block) = (files.files.open(0)?, LineBlock::default());
            let block_rows =
                read_block(&mut Lines::open(&file, None, files.max_line_bytes)?, &mut block)?
                    .max(1);
            let block_bytes = (block.bytes.len() + 40 * block_rows) as u64;
            let shuffle_window = (WINDOW_BYTES * block_rows as u64 / block_bytes) as usize;
            let mut info = StreamInfo {
                block_rows,
                block_bytes,
                shuffle_window,
                reader_bytes: 2 * Reader::bytes_for(&file),
                ..StreamInfo::default()
            };
            info.source.identity =
                xxhash_rust::xxh3::xxh3_64_with_seed(&block.bytes, files.files.identity());
            Ok(info)
        };
        let info = probe().map_err(|cause: BoxError| Error::at(files.files.describe(0), cause))?;
        Ok(TokenizedStream { bound: self.bind(files.parts())?, files, info })
    }
}

impl Stream for TokenizedStream {
    type Layout = DynLayout;
    type Reader = Lines;
    type Block = LineBlock;
    type State = ();

    fn layout(&self) -> DynLayout {
        self.bound.layout()
    }

    fn partitions(&self) -> usize {
        self.files.files.len()
    }

    fn open(&self, request: Open<Lines>) -> Result<Lines, BoxError> {
        Ok(Lines::open(
            &self.files.files.open(request.partition)?,
            request.position,
            self.files.max_line_bytes,
        )?)
    }

    fn read(
        &self,
        lines: &mut Lines,
        block: &mut LineBlock,
        _: &ReadContext<'_>,
    ) -> Result<usize, BoxError> {
        read_block(lines, block)
    }

    fn position(&self, lines: &Lines) -> Option<u64> {
        lines.offset()
    }

    fn state(&self) -> Result<(), BoxError> {
        Ok(())
    }

    fn fill(
        &self,
        block: &LineBlock,
        row: usize,
        out: FieldsMut<'_>,
        (): &mut (),
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let (bytes, number) = block.lines[row].clone();
        let encoded = self
            .files
            .parse(bytes.map(|bytes| &block.bytes[bytes]), cx.arena())
            .and_then(|text| self.bound.encode(text, out, cx));
        encoded.map_err(|cause| match number {
            Some(number) => Error::at(format_args!("line {number}"), cause).into(),
            None => cause,
        })
    }

    fn describe(&self, partition: usize) -> Option<String> {
        Some(self.files.files.describe(partition))
    }

    fn info(&self) -> StreamInfo {
        self.info.clone()
    }
}

debug_by_name!(TokenizedStream);
