//! Text files as a stream, with one partition for each.

use std::ops::Range;

use super::encoder::Bound;
use super::lines::Lines;
use super::packed_stream::{PackedStream, Packer, file_sizes};
use super::tokens::Tokens;
use super::{Encoder, Packing, Text, TextFiles};
use crate::memory::{ByteBuffer, Reservation};
use crate::source::{Hints, Opaque};
use crate::storage::Lengths;
use crate::{
    Ahead, BoxError, Context, DynLayout, Error, FieldsMut, Open, ReadContext, Result, Stage,
    Stream, StreamInfo,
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
    fn settle(&mut self) -> Result<(), BoxError> {
        self.bytes.shrink_to_fit()?;
        self.lines.shrink_to_fit();
        Ok(self.lines_reservation.resize(size_of_val(&*self.lines) as u64)?)
    }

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
    block.settle()?;
    Ok(block.lines.len())
}

/// Drops the lines that the filter leaves out.
fn filter_block(
    files: &TextFiles,
    block: &mut LineBlock,
    cx: &ReadContext<'_>,
) -> Result<(), BoxError> {
    const SHARES: usize = 4;
    let LineBlock { bytes, lines, .. } = block;
    let (mut are_kept, share) = (vec![true; lines.len()], lines.len().div_ceil(SHARES));
    cx.stage(Stage::Decode);
    cx.for_each(are_kept.chunks_mut(share).zip(lines.chunks(share)), |(are_kept, lines)| {
        for (is_kept, (line, _)) in are_kept.iter_mut().zip(lines) {
            *is_kept = files.keeps(line.clone().map(|line| &bytes[line]));
        }
        Ok(())
    })?;
    let (mut are_kept, mut len) = (are_kept.into_iter(), 0);
    lines.retain(|_| are_kept.next() == Some(true));
    for line in lines.iter_mut().filter_map(|(line, _)| line.as_mut()) {
        bytes.copy_within(line.clone(), len);
        *line = len..len + line.len();
        len = line.end;
    }
    bytes.truncate(len);
    block.settle()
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
        info.hints.window_bytes = Some(WINDOW_BYTES);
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
        info.shuffle_window = (WINDOW_BYTES * block.lines.len() as u64 / info.block_bytes) as usize;
        let seed = files.files.fingerprint_with_lengths()? ^ files.keys_fingerprint();
        info.source.fingerprint = twox_hash::XxHash3_64::oneshot_with_seed(seed, &block.bytes);
        let bound = self.bind(files.parts())?;
        bound.add_to(&mut info.source);
        Ok(TokenizedStream { bound, files, info })
    }
}

impl Encoder {
    /// Packs these files' lines into rows of the maximum length as they are read, in constant memory.
    /// The rows are those of [`pack`](Self::pack), and no token is lost or repeated.
    ///
    /// Neighbouring texts are packed together, a few hundred rows at a time. If the loader shuffles,
    /// they are packed differently in each epoch, into the same number of rows.
    ///
    /// # Errors
    /// As for [`pack`](Self::pack) and [`stream`](Self::stream).
    pub fn pack_stream(
        &self,
        files: TextFiles,
        packing: Packing,
    ) -> Result<impl Stream<Layout = DynLayout> + use<>> {
        let (bound, sizes) = (self.bind_whole(files.parts(), &packing)?, file_sizes(&files.files));
        let tokenize = |lines: &TokenizedStream,
                        block: &LineBlock,
                        row,
                        tokens: &mut Tokens,
                        cx: &Context<'_>| {
            lines.with_text(block, row, cx, |text| lines.bound.tokenize(text, tokens, cx))
        };
        let lines = TokenizedStream { bound: bound.clone(), ..bound.encoder.stream(files)? };
        Ok(PackedStream::new(lines, &sizes, tokenize, Packer::new(bound, self.max_length, packing)))
    }
}

impl TokenizedStream {
    fn with_text(
        &self,
        block: &LineBlock,
        row: usize,
        cx: &Context<'_>,
        visit: impl FnOnce(Text<'_>) -> Result<(), BoxError>,
    ) -> Result<(), BoxError> {
        let (bytes, number) = block.lines[row].clone();
        let visited =
            self.files.parse(bytes.map(|bytes| &block.bytes[bytes]), cx.arena).and_then(visit);
        visited.map_err(|cause| match number {
            Some(number) => Error::at(format_args!("line {number}"), cause).into(),
            None => cause,
        })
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
        cx: &ReadContext<'_>,
    ) -> Result<usize, BoxError> {
        while read_block(lines, block)? > 0 && self.files.filter.is_some() {
            filter_block(&self.files, block, cx)?;
            if !block.lines.is_empty() {
                break;
            }
            cx.interrupt.check()?;
            cx.stage(Stage::Read);
        }
        Ok(block.lines.len())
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
        self.with_text(block, row, cx, |text| self.bound.encode(text, out, cx))
    }

    fn describe(&self, partition: usize) -> Option<String> {
        Some(self.files.files.describe(partition))
    }

    fn info(&self) -> StreamInfo {
        self.info.clone()
    }
}

debug_by_name!(TokenizedStream);
