//! A table as a stream.

use std::ops::Range;
use std::sync::Mutex;

use super::Record;
use super::cells::Piece;
use super::convert::{Fault, Placement, check_fill, convert, describe, write_slots};
use super::number::with_type;
use super::scan::Scan;
use super::select::Column;
use crate::source::AnyState;
use crate::util::lock;
use crate::{
    BlockRows, BoxError, Context, Error, Layout, Open, RaggedRow, RawField, ReadContext, Row,
    RowsMut, Stage, Stream, StreamInfo,
};

/// The rows that one thread converts at a time.
const TASK_ROWS: usize = 2048;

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
    pub placements: Vec<Placement>,
    pub fields: Vec<FieldSource>,
    pub row_bytes: usize,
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
    rows: Vec<u8>,
    faults: Vec<Fault>,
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
    type State = ();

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
        let pieces = if selected.is_none_or(Selected::keeps_columns) {
            &mut block.pieces
        } else {
            &mut reader.pieces
        };
        self.scan.read(&mut reader.inner, pieces, cx)?;
        let rows = pieces.iter().map(|piece| piece.rows).sum();
        let Some(Selected { placements, row_bytes: row_bytes @ 1.., .. }) =
            selected.filter(|_| rows > 0)
        else {
            return Ok(rows);
        };

        cx.stage(Stage::Decode);
        block.rows.reserve_exact((rows * row_bytes).saturating_sub(block.rows.len()));
        block.rows.resize(rows * row_bytes, 0);
        let (mut rest, mut tasks, mut before) = (&mut block.rows[..], Vec::new(), 0);
        for piece in pieces.iter() {
            for first in (0..piece.rows).step_by(TASK_ROWS) {
                let range = first..piece.rows.min(first + TASK_ROWS);
                tasks.extend(
                    rest.split_off_mut(..range.len() * row_bytes)
                        .map(|out| (piece, before, range, out)),
                );
            }
            before += piece.rows;
        }
        let faults = Mutex::new(Vec::new());
        cx.for_each(tasks, |(piece, before, range, out)| {
            let found = convert(piece, range, placements, *row_bytes, out);
            lock(&faults).extend(found.into_iter().map(|(row, cause)| (before + row, cause)));
            Ok(())
        })?;
        block.faults = std::mem::take(&mut lock(&faults));
        block.faults.sort_unstable();
        Ok(rows)
    }

    fn skip(&self, reader: &mut TableReader, at_most: u64) -> Option<usize> {
        self.scan.skip(&mut reader.inner, at_most)
    }

    fn position(&self, reader: &TableReader) -> Option<u64> {
        self.scan.position(&reader.inner)
    }

    fn state(&self) -> Result<(), BoxError> {
        Ok(())
    }

    fn fill(
        &self,
        block: &TableBlock,
        row: usize,
        out: Row<'_, L>,
        (): &mut (),
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let selected = match &self.output {
            Output::Selected(selected) => selected,
            Output::Mapped(columns, fill) => return fill(block.record(row, columns)?, out, cx),
        };
        if let Ok(at) = block.faults.binary_search_by_key(&row, |(row, _)| *row) {
            return Err(block.faults[at].1.as_str().into());
        }
        let (mut sources, mut result) = (selected.fields.iter(), Ok(()));
        L::for_each_field(out, &mut |field| match (field, sources.next()) {
            (RawField::Fixed(out), Some(FieldSource::Fixed(bytes))) => {
                out.copy_from_slice(&block.rows[row * selected.row_bytes..][bytes.clone()]);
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
        out.fields().zip(&selected.fields).all(|(field, source)| {
            let FieldSource::Fixed(bytes) = source else { return false };
            field.into_bytes().chunks_exact_mut(bytes.len()).zip(rows.clone()).all(
                |(out, (block, row))| {
                    out.copy_from_slice(&block.rows[row * selected.row_bytes..][bytes.clone()]);
                    block.faults.binary_search_by_key(&row, |(row, _)| *row).is_err()
                },
            )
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
