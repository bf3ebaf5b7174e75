//! Files of lines as a stream, with one partition for each.

use std::ops::Range;
use std::sync::Arc;

use super::LineFiles;
use super::reader::Lines;
use crate::memory::{ByteBuffer, Reservation};
use crate::record::{Edges, Fill, Keys, Record, Sink};
use crate::source::{Hints, Opaque, Slicing};
use crate::storage::{File, Lengths, TextSlices};
use crate::{
    Ahead, BoxError, Context, DynLayout, Error, FieldsMut, Open, ReadContext, Result, Stage,
    Stream, StreamInfo,
};

// Shuffled orders and stored checkpoints depend on these sizes, so they may never change.
const BLOCK_BYTES: usize = 256 << 10;
const WINDOW_BYTES: u64 = 32 << 20;
const BOOKKEEPING_BYTES: usize = 40;
const SLICE_BYTES: u64 = 1 << 20;

/// The stream that [`Encoder::stream`](crate::text::Encoder::stream) makes. Resume seeks in plain files and replays others.
pub struct LineStream {
    files: LineFiles,
    keys: Keys,
    layout: DynLayout,
    fill: Box<Fill>,
    info: StreamInfo,
}

#[derive(Default)]
pub struct LineBlock {
    bytes: ByteBuffer,
    /// Each line's bytes, unless it is too long.
    lines: Vec<(Option<Range<usize>>, LineAddress)>,
    /// For passages, what lies before the first and after the last.
    edges: Edges,
    lines_reservation: Reservation,
    /// The number of its file, and each line's row there, if a key asks for those.
    row_numbers: Option<(usize, Vec<u64>)>,
}

/// A line's number is unknown if its file was opened in the middle.
#[derive(Clone, Copy)]
enum LineAddress {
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
    *block = LineBlock {
        row_numbers: lines.file.map(|file| (file, Vec::new())),
        ..LineBlock::default()
    };
    block.bytes = ByteBuffer::with_capacity(BLOCK_BYTES + BLOCK_BYTES / 8)?;
    block.lines.reserve_exact(BLOCK_BYTES / BOOKKEEPING_BYTES + 1);
    while block.held_bytes() < BLOCK_BYTES as u64
        && let Some(line) = lines.next(&mut block.bytes)?
    {
        let address =
            line.number.map_or(LineAddress::Byte(line.offset.unwrap_or(0)), LineAddress::Line);
        block.row_numbers.iter_mut().for_each(|(_, rows)| rows.push(line.row));
        let follows = if block.lines.is_empty() { line.edges } else { block.edges }.follows;
        block.edges = Edges { follows, ..line.edges };
        block.lines.push((line.len.map(|len| block.bytes.len() - len..block.bytes.len()), address));
    }
    block.settle()?;
    Ok(block.lines.len())
}

/// Drops the lines that the filter leaves out.
fn filter_block(
    files: &LineFiles,
    block: &mut LineBlock,
    cx: &ReadContext<'_>,
) -> Result<(), BoxError> {
    const SHARES: usize = 4;
    let LineBlock { bytes, lines, row_numbers, .. } = block;
    let (mut are_kept, share) = (vec![true; lines.len()], lines.len().div_ceil(SHARES));
    cx.stage(Stage::Decode);
    cx.for_each(are_kept.chunks_mut(share).zip(lines.chunks(share)), |(are_kept, lines)| {
        for (is_kept, (line, _)) in are_kept.iter_mut().zip(lines) {
            *is_kept = files.keeps(line.clone().map(|line| &bytes[line]));
        }
        Ok(())
    })?;
    if let Some((_, rows)) = row_numbers {
        let mut are_kept = are_kept.iter();
        rows.retain(|_| are_kept.next() == Some(&true));
    }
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

impl LineStream {
    pub(crate) fn new(files: LineFiles, keys: &Keys, sink: Sink) -> Result<Self> {
        let (mut block, mut info) = (LineBlock::default(), StreamInfo::default());
        // An empty file says nothing about the lines.
        for number in 0..files.files.len() {
            let probe = |file: &File| {
                let mut lines = files.open_lines(file, None)?;
                info.reader_bytes = lines.held_bytes();
                info.hints = Hints::of_files(lines.offset().is_none());
                read_block(&mut lines, &mut block)
            };
            if files.with_file(number, probe)? > 0 {
                break;
            }
        }
        info.block_rows = block.lines.len().max(1);
        info.block_bytes = block.held_bytes().max(1);
        info.hints.window_bytes = Some(WINDOW_BYTES);
        let slices = Arc::new(TextSlices(files.files.clone()));
        // Rows are counted only from the start of a file.
        info.hints.slicing = (!keys.want_row_names()).then_some(Slicing {
            files: slices,
            slice_bytes: SLICE_BYTES,
            rows: None,
        });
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
        let seed = files.files.fingerprint_with_lengths()? ^ files.fingerprint_of(keys)?;
        info.source.fingerprint = twox_hash::XxHash3_64::oneshot_with_seed(seed, &block.bytes);
        let Sink { layout, fill, describe } = sink;
        describe(&mut info.source);
        Ok(Self { files, keys: keys.clone(), layout, fill, info })
    }
}

impl Stream for LineStream {
    type Layout = DynLayout;
    type Reader = Lines;
    type Block = LineBlock;
    type State = Opaque;

    fn layout(&self) -> DynLayout {
        self.layout.clone()
    }

    fn partitions(&self) -> usize {
        self.files.files.len()
    }

    fn open(&self, request: Open<Lines>) -> Result<Lines, BoxError> {
        let file = self.files.files.open(request.partition)?;
        let mut lines = match &request.slice {
            Some(bytes) => self.files.open_slice(&file, bytes, request.position)?,
            None => self.files.open_lines(&file, request.position)?,
        };
        lines.file = self.keys.want_row_names().then_some(request.partition);
        Ok(lines)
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
        lines.offset().filter(|_| lines.file.is_none())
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
        let ((bytes, address), is_running) =
            (block.lines[row].clone(), self.files.passage_bytes.is_some());
        let edges = Edges {
            follows: block.edges.follows || (is_running && row > 0),
            goes_on: block.edges.goes_on || (is_running && row + 1 < block.lines.len()),
        };
        let (bytes, arena) = (bytes.map(|bytes| &block.bytes[bytes]), Some((cx.arena, &self.keys)));
        let named = block.row_numbers.as_ref().map(|(file, rows)| (*file, rows[row]));
        let filled = self.files.with_values(bytes, edges, named, arena, |values| {
            (self.fill)(Record::of(values), out, cx)
        });
        filled.map_err(|cause| match address {
            LineAddress::Line(number) => Error::at(format_args!("line {number}"), cause).into(),
            LineAddress::Byte(offset) => {
                Error::at(format_args!("the line at byte {offset}"), cause).into()
            }
        })
    }

    fn describe(&self, partition: usize) -> Option<String> {
        Some(self.files.files.describe(partition))
    }

    fn info(&self) -> StreamInfo {
        self.info.clone()
    }
}

debug_by_name!(LineStream);
