//! Text files as a stream, with one partition for each.

use std::ops::Range;
use std::sync::Arc;

use super::bound::Bound;
use super::lines::Lines;
use super::packed_stream::{PackedStream, Packer, file_sizes};
use super::passages::Edges;
use super::tokens::Tokens;
use super::{Encoder, Packing, Text, TextFiles};
use crate::memory::{ByteBuffer, Reservation};
use crate::source::{Earlier, Hints, Opaque, Slicing};
use crate::storage::{Lengths, TextSlices};
use crate::{
    Ahead, BoxError, Context, DynLayout, Error, FieldsMut, Open, ReadContext, Result, Stage,
    Stream, StreamInfo,
};

// Shuffled orders and stored checkpoints depend on these sizes, so they may never change.
const BLOCK_BYTES: usize = 256 << 10;
const WINDOW_BYTES: u64 = 32 << 20;
const BOOKKEEPING_BYTES: usize = 40;
const SLICE_BYTES: u64 = 1 << 20;

/// The stream that [`Encoder::stream`] makes. Resume seeks in plain files and replays others.
pub struct TokenizedStream {
    files: TextFiles,
    bound: Bound,
    info: StreamInfo,
}

#[derive(Default)]
pub struct LineBlock {
    bytes: ByteBuffer,
    /// Each line's bytes, unless it is too long.
    lines: Vec<(Option<Range<usize>>, Place)>,
    /// For passages, what lies before the first and after the last.
    edges: Edges,
    lines_reservation: Reservation,
}

/// A line's number is unknown if its file was opened in the middle.
#[derive(Clone, Copy)]
enum Place {
    Line(u64),
    Byte(u64),
}

impl LineBlock {
    fn settle(&mut self) -> Result<(), BoxError> {
        self.bytes.shrink_to_fit()?;
        // Resizing in place leaves scraps of every size, which the allocator keeps for each thread.
        self.lines = self.lines.to_vec();
        Ok(self.lines_reservation.resize(size_of_val(&*self.lines) as u64)?)
    }

    fn held_bytes(&self) -> u64 {
        (self.bytes.len() + BOOKKEEPING_BYTES * self.lines.len()) as u64
    }
}

fn read_block(lines: &mut Lines, block: &mut LineBlock) -> Result<usize, BoxError> {
    *block = LineBlock::default();
    block.bytes = ByteBuffer::with_capacity(BLOCK_BYTES + BLOCK_BYTES / 8)?;
    block.lines.reserve_exact(BLOCK_BYTES / BOOKKEEPING_BYTES + 1);
    while block.held_bytes() < BLOCK_BYTES as u64
        && let Some(line) = lines.next(&mut block.bytes)?
    {
        let place = line.number.map_or(Place::Byte(line.offset.unwrap_or(0)), Place::Line);
        let follows = if block.lines.is_empty() { line.edges } else { block.edges }.follows;
        block.edges = Edges { follows, ..line.edges };
        block.lines.push((line.len.map(|len| block.bytes.len() - len..block.bytes.len()), place));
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
        let slices = Arc::new(TextSlices(files.files.clone()));
        info.hints.slicing = Some(Slicing { files: slices, slice_bytes: SLICE_BYTES, rows: None });
        let block_bytes = info.block_bytes.max(BLOCK_BYTES as u64);
        info.hints.largest_block_bytes = Some(block_bytes);
        let factor = info.block_bytes as f64 / block.bytes.len().max(1) as f64;
        info.hints.bound_by(
            Lengths::of(&files.files),
            factor,
            (block_bytes as f64 / factor) as u64,
        );
        if files.filter.is_none() {
            info.hints.least_total_bytes = files.files.typical_total_bytes()?;
        }
        info.source.held_bytes = files.files.held_bytes();
        info.source.digest = files.files.digest()?;
        info.source.fetch_bytes = files.files.fetch_bytes();
        info.shuffle_window = (WINDOW_BYTES * block.lines.len() as u64 / info.block_bytes) as usize;
        let seed = files.files.fingerprint_with_lengths()? ^ files.keys_fingerprint();
        info.source.fingerprint = twox_hash::XxHash3_64::oneshot_with_seed(seed, &block.bytes);
        let bound = self.bind(files.parts())?;
        files.describe(&mut info.source.meaning);
        if let Some(earlier) = files.as_in_0_2() {
            let encoder = self.clone();
            info.source.earlier = Some(Earlier::new(move || encoder.stream(earlier.clone())));
        }
        bound.add_to(&mut info.source);
        Ok(TokenizedStream { bound, files, info })
    }
}

impl Encoder {
    /// Packs these files' lines into rows of the maximum length as they are read, in constant memory.
    /// The rows are those of [`pack`](Self::pack), and no token is lost or repeated.
    ///
    /// Neighbouring texts are packed together, a few hundred rows at a time. If the loader shuffles,
    /// they are packed differently in each epoch, into the same number of rows. Running text keeps its order.
    ///
    /// # Errors
    /// As for [`pack`](Self::pack) and [`stream`](Self::stream).
    pub fn pack_stream(
        &self,
        files: TextFiles,
        packing: Packing,
    ) -> Result<impl Stream<Layout = DynLayout> + use<>> {
        let running = self.running_text(&files, &packing)?;
        let earlier = (packing.differs_from_0_2(self, running.is_some())
            || files.as_in_0_2().is_some())
        .then(|| {
            let (encoder, files, packing) =
                (self.clone(), files.as_in_0_2().unwrap_or(files.clone()), packing.as_in_0_2());
            Earlier::new(move || encoder.pack_stream(files.clone(), packing.clone()))
        });
        let files = running.unwrap_or(files);
        let (bound, sizes) = (self.bind_whole(files.parts(), &packing)?, file_sizes(&files.files));
        let tokenize = |lines: &TokenizedStream,
                        block: &LineBlock,
                        row,
                        tokens: &mut Tokens,
                        cx: &Context<'_>| {
            lines.with_text(block, row, cx, |text| lines.bound.tokenize(text, tokens, cx))
        };
        let mut lines =
            TokenizedStream { bound: bound.clone(), ..bound.encoder.stream(files.clone())? };
        lines.info.source.earlier = earlier;
        // The packed stream adds the encoder's share itself.
        lines.info.source.meaning = Default::default();
        files.describe(&mut lines.info.source.meaning);
        Ok(PackedStream::new(
            lines,
            &sizes,
            tokenize,
            Packer::new(bound, self.row_width()?, packing),
        ))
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
        let (bytes, place) = block.lines[row].clone();
        let is_running = self.bound.parts.is_running;
        let edges = Edges {
            follows: block.edges.follows || (is_running && row > 0),
            goes_on: block.edges.goes_on || (is_running && row + 1 < block.lines.len()),
        };
        let text = self.files.parse(bytes.map(|bytes| &block.bytes[bytes]), edges, cx.arena);
        text.and_then(visit).map_err(|cause| match place {
            Place::Line(number) => Error::at(format_args!("line {number}"), cause).into(),
            Place::Byte(offset) => {
                Error::at(format_args!("the line at byte {offset}"), cause).into()
            }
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
        let file = self.files.files.open(request.partition)?;
        Ok(match &request.slice {
            Some(bytes) => self.files.open_slice(&file, bytes, request.position)?,
            None => self.files.open_lines(&file, request.position)?,
        })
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
