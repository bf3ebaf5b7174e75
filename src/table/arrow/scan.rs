//! Reads some columns of Arrow files. Each record batch is a partition.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use once_cell::race::OnceBox;

use super::ArrowFiles;
use super::columns::{Appender, StoredColumn};
use super::file::{ArrowFile, BatchExtent};
use crate::order::fingerprint;
use crate::source::AnyState;
use crate::table::piece::Piece;
use crate::table::scan::{BLOCK_BYTES, ChosenColumn, Scan, WINDOW_BYTES};
use crate::{Ahead, BoxError, Error, Open, ReadContext, Result, Stage, StreamInfo};

/// What the arrays of one column of a checked batch take. Their values stay in the file.
const ARRAY_BYTES: u64 = 512;

pub(super) struct ArrowScan {
    table: Arc<ArrowFiles>,
    chosen: Vec<ChosenColumn>,
    /// For each file.
    projections: Vec<Projection>,
    partitions: Vec<Partition>,
    info: StreamInfo,
}

/// Where the chosen columns are in one file.
struct Projection {
    /// The top-level fields that hold them, in order.
    fields: Vec<usize>,
    columns: Vec<StoredColumn>,
}

struct Partition {
    file: usize,
    batch: usize,
    /// Checking a batch reads all of it, so that is done once. It takes no lock, which a `fork`
    /// could leave held.
    checked: OnceBox<RecordBatch>,
}

struct BatchReader {
    partition: usize,
    rows: Range<u64>,
}

impl Projection {
    fn new(file: &ArrowFile, names: &[&String]) -> Self {
        let by_name: HashMap<_, _> =
            file.columns.iter().map(|column| (&column.info.name, column)).collect();
        let columns: Vec<_> = names.iter().map(|name| by_name[name].clone()).collect();
        let mut fields: Vec<_> = columns.iter().map(|column| column.path[0]).collect();
        fields.sort_unstable();
        fields.dedup();
        Self { fields, columns }
    }
}

impl ArrowScan {
    /// Every file must have the columns.
    pub fn new(
        table: Arc<ArrowFiles>,
        columns: &[ChosenColumn],
        converted_row: Option<u64>,
    ) -> Result<Self> {
        let names: Vec<_> =
            columns.iter().map(|own| &table.merged.columns[own.position].name).collect();
        let projections = table.mapped.iter().map(|file| Projection::new(file, &names)).collect();
        let mut partitions = Vec::new();
        for (file, mapped) in table.mapped.iter().enumerate() {
            partitions.extend((0..mapped.batches.len()).map(|batch| Partition {
                file,
                batch,
                checked: OnceBox::new(),
            }));
        }
        let batches = || table.mapped.iter().flat_map(|file| &file.batches);
        let rows: u64 = batches().map(|batch| batch.rows).sum();
        if rows == 0 {
            return Err(Error::data(format_args!(
                "{}: the table has no rows",
                table.files.describe(0)
            )));
        }
        // Shuffled orders and stored checkpoints depend on these sizes, so they may never change.
        let stored_row = batches().map(|batch| batch.body.len() as u64).sum::<u64>() / rows
            + 8 * names.len() as u64;
        let row_bytes = converted_row.unwrap_or(stored_row).max(1);
        let block_rows = (BLOCK_BYTES / stored_row.max(row_bytes)).clamp(1, 1 << 16);
        let mut info = StreamInfo {
            source: table.info.clone(),
            block_rows: block_rows as usize,
            block_bytes: block_rows * row_bytes,
            shuffle_window: (WINDOW_BYTES / (row_bytes + 8)).clamp(64, 1 << 20) as usize,
            ..StreamInfo::default()
        };
        info.hints.charges_itself = true;
        info.hints.total_bytes = Some(rows.saturating_mul(row_bytes));
        info.hints.bytes_for_each_read = block_rows.min(rows) * stored_row;
        info.source.fingerprint =
            fingerprint(batches().map(|batch| batch.rows).chain([table.info.fingerprint]));
        info.source.held_bytes += (partitions.len() * (names.len() + 1)) as u64 * ARRAY_BYTES;
        Ok(Self { table, chosen: columns.to_vec(), projections, partitions, info })
    }

    fn batch(&self, partition: usize) -> &BatchExtent {
        let Partition { file, batch, .. } = self.partitions[partition];
        &self.table.mapped[file].batches[batch]
    }

    fn read_rows(
        &self,
        partition: usize,
        rows: Range<u64>,
        piece: &mut Piece,
    ) -> Result<(), BoxError> {
        let (Partition { file, checked, .. }, batch) =
            (&self.partitions[partition], self.batch(partition));
        let Projection { fields, columns } = &self.projections[*file];
        piece.begin(batch.rows_before + rows.start, rows.end - rows.start, columns.len());
        let arrays = checked
            .get_or_try_init(|| self.table.mapped[*file].decode(batch, fields).map(Box::new))?;
        for ((column, &ChosenColumn { position, as_json, .. }), cells) in
            columns.iter().zip(&self.chosen).zip(&mut piece.columns)
        {
            let array = arrays.column(fields.partition_point(|&field| field < column.path[0]));
            if as_json {
                let rows = rows.start as usize..rows.end as usize;
                super::nested::write_rows(array, &column.path[1..], rows, cells)?;
                continue;
            }
            let mut appender =
                Appender::new(&self.table.merged.columns[position], column.storage, cells);
            rows.clone().for_each(|row| appender.push_row(array, &column.path[1..], row as usize));
        }
        Ok(())
    }

    fn next_block(&self, reader: &BatchReader) -> Range<u64> {
        reader.rows.start..reader.rows.end.min(reader.rows.start + self.info.block_rows as u64)
    }
}

impl Scan for ArrowScan {
    fn partitions(&self) -> usize {
        self.partitions.len()
    }

    fn partition_len(&self, partition: usize) -> Option<u64> {
        Some(self.batch(partition).rows)
    }

    fn describe(&self, partition: usize) -> String {
        self.table.files.describe(self.partitions[partition].file)
    }

    fn info(&self) -> StreamInfo {
        self.info.clone()
    }

    fn open(&self, Open { partition, .. }: Open<AnyState>) -> Result<AnyState, BoxError> {
        Ok(Box::new(BatchReader { partition, rows: 0..self.batch(partition).rows }))
    }

    fn read(
        &self,
        reader: &mut AnyState,
        pieces: &mut Vec<Piece>,
        cx: &ReadContext<'_>,
    ) -> Result<(), BoxError> {
        let reader =
            reader.downcast_mut::<BatchReader>().ok_or("the reader is another stream's")?;
        let rows = self.next_block(reader);
        reader.rows.start = rows.end;
        pieces.resize_with(1, Piece::default);
        cx.stage(Stage::Decode);
        let batch = self.batch(reader.partition);
        let share = (rows.end - rows.start) as f64 / batch.rows as f64;
        pieces[0].reservation.grow_to((batch.body.len() as f64 * share) as u64)?;
        self.read_rows(reader.partition, rows, &mut pieces[0])?;
        Ok(pieces[0].settle()?)
    }

    fn read_row(&self, partition: usize, row: u64, piece: &mut Piece) -> Result<(), BoxError> {
        self.read_rows(partition, row..row + 1, piece)
    }

    fn fetch_ahead(&self, _: Range<usize>) -> Ahead {
        Ahead::default()
    }

    fn can_skip(&self) -> bool {
        true
    }

    fn skip(&self, reader: &mut AnyState, at_most: u64) -> Option<usize> {
        let reader = reader.downcast_mut::<BatchReader>()?;
        let rows = self.next_block(reader);
        let count = Some(rows.end - rows.start).filter(|count| (1..=at_most).contains(count))?;
        reader.rows.start = rows.end;
        Some(count as usize)
    }
}
