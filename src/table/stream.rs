//! A table as a stream.

use std::ops::Range;

use super::Column;
use super::Record;
use super::cells::Cells;
use super::convert::{Placement, check_fill, describe, write_slots};
use super::piece::Piece;
use super::rows::{RowFormat, Rows};
use super::scan::{Scan, WINDOW_BYTES};
use super::select::Compute;
use crate::memory::Recycler;
use crate::record::number::with_type;
use crate::source::AnyState;
use crate::source::Opaque;
use crate::{
    Ahead, BlockRows, BoxError, Context, Error, Layout, Open, RaggedRow, RawField, ReadContext,
    Row, RowsMut, SourceInfo, Stream, StreamInfo,
};

const GATHERED_ROWS: usize = 64;

type Fill<L> =
    dyn Fn(Record<'_>, Row<'_, L>, &mut Context<'_>) -> Result<(), BoxError> + Send + Sync;
type SampleName = dyn Fn(Record<'_>) -> Option<String> + Send + Sync;

/// The stream that [`Table::select`](super::Table::select) and [`Table::map`](super::Table::map)
/// make. [`Stream::load`] turns it into a dataset.
pub struct TableStream<L: Layout> {
    pub(super) scan: Box<dyn Scan>,
    layout: L,
    pub(super) fill_mode: FillMode<L>,
    info: StreamInfo,
    sample_name: Option<Box<SampleName>>,
    counts_rows: bool,
}

impl<L: Layout> TableStream<L> {
    pub(super) fn new(scan: Box<dyn Scan>, layout: L, fill_mode: FillMode<L>) -> Self {
        let mut info = scan.info();
        info.hints.fills_every_window = scan.can_skip();
        // Rows that are converted all have one size, so their number tells it.
        info.hints.rows_are_alike = !fill_mode.keeps_columns();
        if fill_mode.keeps_columns() {
            let estimate = info.typical_row_bytes().saturating_mul(info.shuffle_window as u64);
            info.hints.window_bytes = Some(estimate.clamp(WINDOW_BYTES, 4 * WINDOW_BYTES));
        }
        Self { info, scan, layout, fill_mode, sample_name: None, counts_rows: false }
    }

    /// Never begins a text file in its middle, so that each row's number is known.
    pub(super) fn counting_rows(mut self) -> Self {
        (self.counts_rows, self.info.hints.slicing) = (true, None);
        self
    }

    /// Those that [`Table::map`](super::Table::map) was given.
    pub(super) fn columns(&self) -> &[Column] {
        if let FillMode::Custom(columns, _) = &self.fill_mode { columns } else { &[] }
    }

    /// States what the loader cannot know about the `fill` of [`Table::map`](super::Table::map), as
    /// [`FromFn::with_info`](crate::FromFn::with_info) does. The fingerprint already covers the
    /// files, so mix yours into it.
    pub fn with_info(mut self, change: impl FnOnce(&mut SourceInfo)) -> Self {
        change(&mut self.info.source);
        self
    }

    /// Names a row of [`Table::map`](super::Table::map) in error messages, besides its file and
    /// number: by an id among the chosen columns, say.
    pub fn sample_names(
        mut self,
        name: impl Fn(Record<'_>) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        self.sample_name = Some(Box::new(name));
        self
    }
}

/// How decoded columns become the rows of a batch.
pub(super) enum FillMode<L: Layout> {
    /// From [`Table::select`](super::Table::select).
    Selected(Selected),
    /// From [`Table::map`](super::Table::map): the caller's function writes each row from these columns.
    Custom(Vec<Column>, Box<Fill<L>>),
}

impl<L: Layout> FillMode<L> {
    /// Whether a block must keep its decoded columns until its rows are filled.
    fn keeps_columns(&self) -> bool {
        !matches!(self, Self::Selected(selected) if !selected.keeps_columns())
    }
}

/// Fixed fields are converted as a block is read, into rows that a shuffle can copy whole.
#[derive(Default)]
pub(super) struct Selected {
    pub format: RowFormat,
    pub fields: Vec<FieldSource>,
}

pub(super) enum FieldSource {
    Fixed(Range<usize>),
    Ragged(Placement),
    /// From the decoded columns that start at `first`.
    Computed {
        first: usize,
        columns: Vec<Column>,
        compute: Compute,
    },
}

impl Selected {
    pub fn keeps_columns(&self) -> bool {
        self.fields.iter().any(|field| !matches!(field, FieldSource::Fixed(_)))
    }
}

#[derive(Default)]
pub struct TableBlock {
    pub(super) rows: Rows,
    /// Kept only if `fill` needs them.
    pub(super) pieces: Vec<Piece>,
}

impl TableBlock {
    fn locate(&self, mut row: usize) -> (&Piece, usize) {
        for piece in &self.pieces {
            match row.checked_sub(piece.rows) {
                Some(later) => row = later,
                None => return (piece, row),
            }
        }
        unreachable!("the row is in the block")
    }

    /// # Errors
    /// If the row could not be split into columns.
    pub(super) fn record<'a>(
        &'a self,
        row: usize,
        columns: &'a [Column],
    ) -> Result<Record<'a>, BoxError> {
        let (piece, row) = self.locate(row);
        match piece.broken.binary_search_by_key(&row, |(row, _)| *row) {
            Ok(at) => Err(format!("{}: {}", piece.place(row), piece.broken[at].1).into()),
            Err(_) => Ok(Record { piece, cells: &piece.columns, row, columns }),
        }
    }
}

/// A scan's own reader, and the partition that it reads.
pub struct TableReader(AnyState, usize);

impl<L: Layout> Stream for TableStream<L> {
    type Layout = L;
    type Reader = TableReader;
    type Block = TableBlock;
    type State = Opaque;

    fn layout(&self) -> L {
        self.layout.clone()
    }

    fn partitions(&self) -> usize {
        self.scan.partitions()
    }

    fn partition_len(&self, partition: usize) -> Option<u64> {
        self.scan.partition_len(partition)
    }

    fn open(&self, request: Open<TableReader>) -> Result<TableReader, BoxError> {
        let partition = request.partition;
        Ok(TableReader(self.scan.open(request.map_spare(|spare| Some(spare.0)))?, partition))
    }

    fn read(
        &self,
        reader: &mut TableReader,
        block: &mut TableBlock,
        cx: &ReadContext<'_>,
    ) -> Result<usize, BoxError> {
        let keeps_columns = self.fill_mode.keeps_columns();
        // Pieces that are only converted are scratch memory, which all the open files share.
        let recycler = Recycler::current();
        let spare = (!keeps_columns).then(|| recycler.take_workspace::<Vec<Piece>>());
        let mut pieces = spare.flatten().unwrap_or_default();
        // In a mix, they may have been another stream's.
        for piece in &mut pieces {
            piece.kept.clear();
            piece.counted_from = None;
        }
        *block = TableBlock::default();
        self.scan.read(&mut reader.0, &mut pieces, cx)?;
        pieces.iter_mut().for_each(|piece| piece.partition = reader.1);
        if let FillMode::Selected(selected) = &self.fill_mode {
            selected.format.convert(&pieces, &mut block.rows, cx)?;
        }
        let rows = pieces.iter().map(|piece| piece.rows).sum();
        if keeps_columns {
            pieces.iter_mut().try_for_each(Piece::shrink_to_fit)?;
            block.pieces = pieces;
        } else {
            let bytes = pieces.iter().map(|piece| piece.reservation.bytes()).sum();
            recycler.keep_workspace(pieces, bytes);
        }
        Ok(rows)
    }

    fn reads_in_parallel(&self) -> bool {
        true
    }

    fn skip(&self, reader: &mut TableReader, at_most: u64) -> Option<usize> {
        self.scan.skip(&mut reader.0, at_most)
    }

    fn position(&self, reader: &TableReader) -> Option<u64> {
        self.scan.position(&reader.0).filter(|_| !self.counts_rows)
    }

    fn block_bytes(&self, block: &TableBlock) -> Option<u64> {
        let cells =
            block.pieces.iter().filter(|piece| piece.rows > 0).flat_map(|piece| &piece.columns);
        (!self.scan.can_skip() || self.fill_mode.keeps_columns())
            .then(|| cells.map(Cells::held_bytes).sum())
    }

    fn fetch_ahead(&self, partitions: Range<usize>) -> Ahead {
        self.scan.fetch_ahead(partitions)
    }

    fn state(&self) -> Result<Opaque, BoxError> {
        Ok(Opaque(()))
    }

    fn fill(
        &self,
        block: &TableBlock,
        row: usize,
        out: Row<'_, L>,
        _: &mut Opaque,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let selected = match &self.fill_mode {
            FillMode::Selected(selected) => selected,
            FillMode::Custom(columns, fill) => return fill(block.record(row, columns)?, out, cx),
        };
        block.rows.faults.describe(row).map_or(Ok(()), Err)?;
        if selected.format.row_bytes == 0 {
            block.record(row, &[])?;
        }
        let (mut sources, mut result) = (selected.fields.iter(), Ok(()));
        L::for_each_field(out, &mut |field| match (field, sources.next()) {
            (RawField::Fixed(out), Some(FieldSource::Fixed(bytes))) => {
                selected.format.gather(&[(&block.rows, row)], bytes, out);
            }
            (RawField::Ragged(out), Some(FieldSource::Ragged(placement))) if result.is_ok() => {
                let (piece, row) = block.locate(row);
                result = fill_list(piece, row, placement, out)
                    .map_err(|cause| describe(piece, row, &placement.rules, &cause).into());
            }
            (RawField::Fixed(out), Some(FieldSource::Computed { first, columns, compute }))
                if result.is_ok() =>
            {
                let (piece, row) = block.locate(row);
                result =
                    compute.0(Record { piece, cells: &piece.columns[*first..], row, columns }, out);
            }
            _ => {}
        });
        result
    }

    fn fill_rows(&self, rows: BlockRows<'_, TableBlock>, mut out: RowsMut<'_, L>) -> bool {
        let FillMode::Selected(selected) = &self.fill_mode else { return false };
        let mut rows = rows.map(|(block, row)| (&block.rows, row));
        (0..out.len()).step_by(GATHERED_ROWS).all(|first| {
            let Some(head) = rows.next() else { return false };
            let (mut picked, count) = ([head; GATHERED_ROWS], GATHERED_ROWS.min(out.len() - first));
            picked[1..count].iter_mut().zip(&mut rows).for_each(|(place, pick)| *place = pick);
            picked[..count].iter().all(|(block, row)| !block.faults.contains(*row))
                && out.fields().zip(&selected.fields).all(|(field, source)| {
                    let FieldSource::Fixed(bytes) = source else { return false };
                    selected.format.gather(
                        &picked[..count],
                        bytes,
                        &mut field.into_bytes()[first * bytes.len()..],
                    );
                    true
                })
        })
    }

    fn describe(&self, partition: usize) -> Option<String> {
        Some(self.scan.describe(partition))
    }

    fn describe_sample(&self, block: &TableBlock, row: usize) -> Option<String> {
        let FillMode::Custom(columns, _) = &self.fill_mode else { return None };
        self.sample_name.as_ref()?(block.record(row, columns).ok()?)
    }

    fn info(&self) -> StreamInfo {
        self.info.clone()
    }
}

fn fill_list(
    piece: &Piece,
    row: usize,
    Placement { rules, source, dtype, .. }: &Placement,
    mut out: RaggedRow<'_, u8>,
) -> Result<(), String> {
    let cells = &piece.columns[*source];
    let Some(slots) = cells.slots(row) else { return with_type!(*dtype, check_fill(rules)) };
    let slots = rules.taken(slots);
    let room =
        out.extend_zeroed(slots.len() * dtype.size()).map_err(|error: Error| error.to_string())?;
    with_type!(*dtype, write_slots(cells, slots, rules, room))
}

debug_by_name!(TableStream<L>, L: Layout);
