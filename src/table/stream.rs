//! A table as a stream.

use std::ops::Range;

use super::Record;
use super::cells::{Cells, Piece};
use super::convert::{Placement, check_fill, describe, write_slots};
use super::number::with_type;
use super::rows::{RowFormat, Rows};
use super::scan::Scan;
use super::select::Column;
use crate::source::AnyState;
use crate::source::Opaque;
use crate::{
    BlockRows, BoxError, Context, Error, Layout, Open, RaggedRow, RawField, ReadContext, Row,
    RowsMut, Stream, StreamInfo,
};

const GATHERED_ROWS: usize = 64;

type Fill<L> =
    dyn Fn(Record<'_>, Row<'_, L>, &mut Context<'_>) -> Result<(), BoxError> + Send + Sync;

/// The stream that [`Table::select`](super::Table::select) and [`Table::map`](super::Table::map)
/// make. [`Stream::load`] turns it into a dataset.
pub struct TableStream<L: Layout> {
    pub(super) scan: Box<dyn Scan>,
    pub(super) layout: L,
    pub(super) output: Output<L>,
}

pub(super) enum Output<L: Layout> {
    Selected(Selected),
    Mapped(Vec<Column>, Box<Fill<L>>),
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
}

impl Selected {
    pub fn keeps_columns(&self) -> bool {
        self.fields.iter().any(|field| matches!(field, FieldSource::Ragged(_)))
    }
}

#[derive(Default)]
pub struct TableBlock {
    rows: Rows,
    /// Kept only if `fill` needs them.
    pieces: Vec<Piece>,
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
            Err(_) => Ok(Record { piece, row, columns }),
        }
    }
}

pub struct TableReader {
    inner: AnyState,
    pieces: Vec<Piece>,
}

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

    fn open(&self, mut request: Open<TableReader>) -> Result<TableReader, BoxError> {
        let pieces = request
            .spare
            .as_mut()
            .map(|spare| std::mem::take(&mut spare.pieces))
            .unwrap_or_default();
        Ok(TableReader {
            inner: self.scan.open(request.map_spare(|spare| Some(spare.inner)))?,
            pieces,
        })
    }

    fn read(
        &self,
        reader: &mut TableReader,
        block: &mut TableBlock,
        cx: &ReadContext<'_>,
    ) -> Result<usize, BoxError> {
        let selected =
            if let Output::Selected(selected) = &self.output { Some(selected) } else { None };
        let keeps_columns = selected.is_none_or(Selected::keeps_columns);
        let pieces = if keeps_columns { &mut block.pieces } else { &mut reader.pieces };
        self.scan.read(&mut reader.inner, pieces, cx)?;
        selected.map_or(Ok(()), |selected| selected.format.convert(pieces, &mut block.rows, cx))?;
        Ok(pieces.iter().map(|piece| piece.rows).sum())
    }

    fn skip(&self, reader: &mut TableReader, at_most: u64) -> Option<usize> {
        self.scan.skip(&mut reader.inner, at_most)
    }

    fn position(&self, reader: &TableReader) -> Option<u64> {
        self.scan.position(&reader.inner)
    }

    /// Weighing would keep a resumed pass from skipping.
    fn block_bytes(&self, block: &TableBlock) -> Option<u64> {
        let cells =
            block.pieces.iter().filter(|piece| piece.rows > 0).flat_map(|piece| &piece.columns);
        (!self.scan.can_skip()).then(|| cells.map(Cells::held_bytes).sum())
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
        let selected = match &self.output {
            Output::Selected(selected) => selected,
            Output::Mapped(columns, fill) => return fill(block.record(row, columns)?, out, cx),
        };
        block.rows.fault(row).map_or(Ok(()), Err)?;
        let (mut sources, mut result) = (selected.fields.iter(), Ok(()));
        L::for_each_field(out, &mut |field| match (field, sources.next()) {
            (RawField::Fixed(out), Some(FieldSource::Fixed(bytes))) => {
                selected.format.gather(&[(&block.rows, row)], bytes, out);
            }
            (RawField::Ragged(out), Some(FieldSource::Ragged(placement))) if result.is_ok() => {
                let (piece, row) = block.locate(row);
                result = fill_list(piece, row, placement, out)
                    .map_err(|cause| describe(piece, row, &placement.rules, &cause));
            }
            _ => {}
        });
        Ok(result?)
    }

    fn fill_rows(&self, rows: BlockRows<'_, TableBlock>, mut out: RowsMut<'_, L>) -> bool {
        let Output::Selected(selected) = &self.output else { return false };
        let mut rows = rows.map(|(block, row)| (&block.rows, row));
        (0..out.len()).step_by(GATHERED_ROWS).all(|first| {
            let Some(head) = rows.next() else { return false };
            let (mut picked, count) = ([head; GATHERED_ROWS], GATHERED_ROWS.min(out.len() - first));
            picked[1..count].iter_mut().zip(&mut rows).for_each(|(place, pick)| *place = pick);
            picked[..count].iter().all(|(block, row)| block.fault(*row).is_none())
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

    fn info(&self) -> StreamInfo {
        self.scan.info()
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
    let room =
        out.extend_zeroed(slots.len() * dtype.size()).map_err(|error: Error| error.to_string())?;
    with_type!(*dtype, write_slots(cells, slots, rules, room))
}

debug_by_name!(TableStream<L>, L: Layout);
