//! Text files as a stream, with one partition for each.

use std::ops::Range;

use super::encoder::Bound;
use super::lines::Lines;
use super::{Encoder, TextFiles};
use crate::memory::{ByteBuffer, Reservation};
use crate::source::{Hints, Opaque};
use crate::storage::Lengths;
use crate::{
    Ahead, BoxError, Context, DynLayout, Error, FieldsMut, Open, ReadContext, Result, Stream,
    StreamInfo,
};

// Shuffled orders and stored checkpoints depend on these sizes, so they may never change.
const BLOCK_BYTES: usize = 256 << 10;
const WINDOW_BYTES: u64 = 32 << 20;
const BOOKKEEPING_BYTES: usize = 40;

/// The stream that [`Encoder::stream`] makes. Resume seeks in plain files and replays others.
pub struct TokenizedStream {
    files: TextFiles,
    bound: Bound,
    info: StreamInfo,
}

#[derive(Default)]
pub struct LineBlock {
    bytes: ByteBuffer,
    /// Each line's bytes, unless it is too long, and its number, if known.
    lines: Vec<(Option<Range<usize>>, Option<u64>)>,
    lines_reservation: Reservation,
}

impl LineBlock {
    fn held_bytes(&self) -> u64 {
        (self.bytes.len() + BOOKKEEPING_BYTES * self.lines.len()) as u64
    }
}

fn read_block(lines: &mut Lines, block: &mut LineBlock) -> Result<usize, BoxError> {
    *block = LineBlock::default();
    block.bytes = ByteBuffer::with_capacity(BLOCK_BYTES + BLOCK_BYTES / 8)?;
    while block.held_bytes() < BLOCK_BYTES as u64
        && let Some(line) = lines.next(&mut block.bytes)?
    {
        block
            .lines
            .push((line.len.map(|len| block.bytes.len() - len..block.bytes.len()), line.number));
    }
    block.bytes.shrink_to_fit()?;
    block.lines.shrink_to_fit();
    block.lines_reservation.resize(size_of_val(&*block.lines) as u64)?;
    Ok(block.lines.len())
}

impl Encoder {
    /// The stream of these files' lines, one to a row. It suits compressed and remote files.
    ///
    /// # Errors
    /// As for [`dataset`](Self::dataset), and if the first file cannot be read.
    pub fn stream(&self, files: TextFiles) -> Result<TokenizedStream> {
        let (mut block, mut info) = (LineBlock::default(), StreamInfo::default());
        // An empty file says nothing about the lines.
        for number in 0..files.files.len() {
            let mut probe = || {
                let file = files.files.open(number)?;
                let mut lines = files.open_lines(&file, None)?;
                info.reader_bytes = lines.held_bytes();
                info.hints = Hints::of_files(lines.offset().is_none());
                read_block(&mut lines, &mut block)
            };
            if probe().map_err(|cause| Error::at(files.files.describe(number), cause))? > 0 {
                break;
            }
        }
        info.block_rows = block.lines.len().max(1);
        info.block_bytes = block.held_bytes().max(1);
        let block_bytes = info.block_bytes.max(BLOCK_BYTES as u64);
        info.hints.largest_block_bytes = Some(block_bytes);
        let factor = info.block_bytes as f64 / block.bytes.len().max(1) as f64;
        info.hints.bound_by(
            Lengths::of(&files.files),
            factor,
            (block_bytes as f64 / factor) as u64,
        );
        info.source.held_bytes = files.files.held_bytes();
        info.source.digest = files.files.digest()?;
        info.source.fetch_bytes = files.files.fetch_bytes();
        self.add_tokenizer_to(&mut info.source);
        info.shuffle_window = (WINDOW_BYTES * block.lines.len() as u64 / info.block_bytes) as usize;
        let seed = files.files.fingerprint_with_lengths()? ^ files.keys_fingerprint();
        info.source.fingerprint = xxhash_rust::xxh3::xxh3_64_with_seed(&block.bytes, seed);
        Ok(TokenizedStream { bound: self.bind(files.parts())?, files, info })
    }
}

impl Stream for TokenizedStream {
    type Layout = DynLayout;
    type Reader = Lines;
    type Block = LineBlock;
    type State = Opaque;

    fn layout(&self) -> DynLayout {
        self.bound.layout()
    }

    fn partitions(&self) -> usize {
        self.files.files.len()
    }

    fn open(&self, request: Open<Lines>) -> Result<Lines, BoxError> {
        Ok(self.files.open_lines(&self.files.files.open(request.partition)?, request.position)?)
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

    fn block_bytes(&self, block: &LineBlock) -> Option<u64> {
        Some(block.held_bytes())
    }

    fn reads_in_parallel(&self) -> bool {
        true
    }

    fn fetch_ahead(&self, partitions: Range<usize>) -> Ahead {
        partitions.map(|number| self.files.files.fetch_ahead(number)).collect()
    }

    fn state(&self) -> Result<Opaque, BoxError> {
        Ok(Opaque(()))
    }

    fn fill(
        &self,
        block: &LineBlock,
        row: usize,
        out: FieldsMut<'_>,
        _: &mut Opaque,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let (bytes, number) = block.lines[row].clone();
        let encoded = self
            .files
            .parse(bytes.map(|bytes| &block.bytes[bytes]), cx.arena)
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
