//! Reads ranges of rows, with the columns shared among the threads.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::ParquetFiles;
use super::column_state::ColumnState;
use super::folders::repeat_folder_value;
use super::group::OpenGroup;
use super::group_opener::GroupOpener;
use super::partitions::{Partition, Partitions};
use super::sizes::{FirstRows, hints};
use crate::memory::Reservation;
use crate::order::fingerprint;
use crate::record::filter::Clause;
use crate::source::AnyState;
use crate::system::lock;
use crate::table::cells::Cells;
use crate::table::piece::Piece;
use crate::table::scan::{BLOCK_BYTES, ChosenColumn, Scan, WINDOW_BYTES};
use crate::{Ahead, BoxError, Error, Open, ReadContext, Result, Stage, StreamInfo};

// Shuffled orders and stored checkpoints depend on these sizes, so they may never change.
/// The default window holds this many ranges at least, so that a sorted file is mixed.
const RANGES_IN_WINDOW: u64 = 8;

/// One thread decodes a smaller row group in less time than it takes to wake another.
const SHARED_GROUP_BYTES: u64 = 64 << 10;

pub(super) struct ParquetScan {
    table: Arc<ParquetFiles>,
    columns: Vec<ChosenColumn>,
    groups: Arc<GroupOpener>,
    info: StreamInfo,
    _reservation: Reservation,
}

#[derive(Default)]
struct PartitionReader {
    partition: usize,
    /// The rows of the partition that are left.
    rows: Range<u64>,
    /// The row group that was read last.
    group: Option<OpenGroup>,
    /// The row of that group at which the last read ended, and the partition that it was in.
    stopped_at: (u64, usize),
    columns: Vec<ColumnState>,
}

impl ParquetScan {
    pub fn new(
        table: Arc<ParquetFiles>,
        columns: Vec<ChosenColumn>,
        converted_row: Option<u64>,
    ) -> Result<Self> {
        table.merged.check(&columns)?;
        let positions = columns.iter().map(|column| column.position);
        let stored: Vec<_> =
            positions.filter(|&column| column < table.stored.columns.len()).collect();
        let first = (0..table.files.len()).find_map(|file| {
            Some((file, table.groups(file).iter().position(|group| group.rows > 0)?))
        });
        let (file, group) = first.ok_or_else(|| {
            Error::data(format_args!("{}: the table has no rows", table.files.describe(0)))
        })?;
        let measure = || {
            let opened = table.open_group((file, group), None)?;
            let rows = table.groups(file)[group].rows;
            Ok((FirstRows::of(&table, &opened, rows, &stored)?, opened.file.len()))
        };
        let (first, first_file_len) =
            measure().map_err(|cause: BoxError| Error::at(table.files.describe(file), cause))?;
        let row_bytes = converted_row.unwrap_or(first.bytes).max(1);
        let block_rows = (BLOCK_BYTES / row_bytes.max(first.bytes / 2)).clamp(1, 1 << 16);
        let Partitions { list: partitions, opened, reservation, .. } =
            Partitions::cut(&table, &stored, block_rows)?;

        let group_rows = || table.all_groups().map(|group| group.rows);
        let typical_rows = group_rows().fold(0, u64::saturating_add) / partitions.len() as u64;
        // Ranges too long for a window to hold several are read side by side instead.
        let are_long = typical_rows.saturating_mul(row_bytes) > WINDOW_BYTES / 2;
        let least_window = if are_long { 1 } else { RANGES_IN_WINDOW * typical_rows };
        let pages = stored.iter().map(|&column| table.stored.page_bytes[column].load(Relaxed));
        let mut info = StreamInfo {
            block_rows: block_rows as usize,
            block_bytes: block_rows * row_bytes,
            reader_bytes: pages.fold(0, u64::saturating_add),
            open_partitions: if are_long { 4 } else { 1 },
            shuffle_window: (WINDOW_BYTES / (row_bytes + 8)).max(least_window) as usize,
            hints: hints(&table, &stored, &first, &partitions, block_rows, converted_row),
            ..StreamInfo::default()
        };
        info.source.fingerprint =
            fingerprint(group_rows().chain([table.files.fingerprint(), first_file_len]));
        info.source.held_bytes =
            table.files.held_bytes() + table.stored.held_bytes() + reservation.bytes();
        info.source.digest = table.digest;
        info.source.fetch_bytes = table.files.fetch_bytes();
        let groups = GroupOpener::new(&table, stored, partitions, opened);
        Ok(Self { table, columns, groups, info, _reservation: reservation })
    }

    /// The rows of the next block. A range is cut evenly, so that no block is tiny.
    fn next_block(&self, reader: &PartitionReader) -> u64 {
        let left = reader.rows.end - reader.rows.start;
        left.div_ceil(left.div_ceil(self.info.block_rows as u64).max(1))
    }

    /// What the numbers in some rows of a group take, by its footer. Strings are reserved once
    /// their pages tell their length.
    fn least_cell_bytes(&self, group: &OpenGroup, part: &Partition, rows: u64) -> u64 {
        let share = rows as f64 / self.groups.rows_of_group(part) as f64;
        let stored =
            self.columns.iter().filter(|own| own.position < self.table.stored.columns.len());
        let bytes = stored.map(|column| {
            let values: f64 =
                group.leaves_of(column.position).map(|leaf| group.chunk(leaf).values as f64).sum();
            let is_list = self.table.merged.columns[column.position].is_list;
            let values = if is_list { values * share } else { rows as f64 };
            values * if column.as_f32 { 4.0 } else { 8.0 }
        });
        bytes.sum::<f64>() as u64
    }

    /// Reads `rows` of a partition's row group.
    fn read_column(
        &self,
        group: &OpenGroup,
        part: &Partition,
        ChosenColumn { position: column, as_f32, as_json, .. }: ChosenColumn,
        rows: Range<u64>,
        state: &mut ColumnState,
        cells: &mut Cells,
    ) -> Result<(), BoxError> {
        let info = &self.table.merged.columns[column];
        let count = (rows.end - rows.start) as usize;
        if column >= self.table.stored.columns.len() {
            let path = self.table.files.name(part.file);
            repeat_folder_value(&path, info, count, cells);
            return Ok(());
        }
        let ends_group = rows.end == self.groups.rows_of_group(part);
        let read = match (as_json, as_f32) {
            (true, _) => ColumnState::read_json,
            (_, true) => ColumnState::read_singles,
            _ => ColumnState::read,
        };
        if let Err(cause) = read(state, group, column, rows, cells) {
            *state = ColumnState::default();
            return Err(Error::at(format_args!("column {:?}", info.name), cause).into());
        } else if ends_group {
            state.close();
        }
        // In this file the column has no type, as every list is null.
        if info.is_list && !as_json && cells.null_lists.is_empty() {
            cells.null_lists.resize(count, true);
            cells.list_ends.resize(count, 0);
        }
        Ok(())
    }
}

impl Scan for ParquetScan {
    fn partitions(&self) -> usize {
        self.groups.partitions.len()
    }

    fn partition_len(&self, partition: usize) -> Option<u64> {
        let rows = &self.groups.partitions[partition].rows;
        Some(rows.end - rows.start)
    }

    fn describe(&self, partition: usize) -> String {
        let Partition { file, rows_before, rows, .. } = &self.groups.partitions[partition];
        match rows_before + rows.start {
            0 => self.table.files.describe(*file),
            first => format!("{} from row {first}", self.table.files.describe(*file)),
        }
    }

    fn info(&self) -> StreamInfo {
        self.info.clone()
    }

    fn open(&self, request: Open<AnyState>) -> Result<AnyState, BoxError> {
        let mut reader = request
            .spare
            .and_then(|spare| spare.downcast::<PartitionReader>().ok())
            .unwrap_or_default();
        reader.partition = request.partition;
        reader.rows = self.groups.partitions[request.partition].rows.clone();
        reader.columns.resize_with(self.columns.len(), ColumnState::default);
        Ok(reader)
    }

    fn read(
        &self,
        reader: &mut AnyState,
        pieces: &mut Vec<Piece>,
        cx: &ReadContext<'_>,
    ) -> Result<(), BoxError> {
        self.read_if(reader, pieces, self.columns.len(), &|_| true, cx)
    }

    fn read_if(
        &self,
        reader: &mut AnyState,
        pieces: &mut Vec<Piece>,
        first_judged: usize,
        is_wanted: &(dyn Fn(&mut Piece) -> bool + Sync),
        cx: &ReadContext<'_>,
    ) -> Result<(), BoxError> {
        let reader =
            reader.downcast_mut::<PartitionReader>().ok_or("the reader is another stream's")?;
        let (part, start) = (&self.groups.partitions[reader.partition], reader.rows.start);
        reader.rows.start += self.next_block(reader);
        let rows = start..reader.rows.start;
        pieces.resize_with(1, Piece::default);
        let piece = &mut pieces[0];
        piece.begin(part.rows_before + start, rows.end - start, self.columns.len());
        if rows.is_empty() {
            return Ok(());
        }
        let last = reader.group.take().filter(|last| last.group.id == (part.file, part.group));
        let reads_on = last.is_some() && reader.stopped_at.0 == start;
        let mut group = last.map_or_else(|| self.groups.open(part), Ok)?;
        let mut front = Ahead::default();
        if self.table.is_remote && !reads_on {
            front = self.groups.start_fetching(&mut group, part, start..part.rows.end)?;
        } else if reader.stopped_at.1 != reader.partition {
            group.ahead.values().for_each(|ahead| lock(ahead).read_on());
        }
        reader.stopped_at = (rows.end, reader.partition);
        piece.reservation.grow_to(self.least_cell_bytes(&group, part, rows.end - start))?;
        cx.stage(if self.table.is_remote { Stage::Read } else { Stage::Decode });
        let stored = self.groups.leaves(&group).map(|leaf| group.chunk(leaf).plain_bytes);
        let is_tiny = stored.fold(0, u64::saturating_add) < SHARED_GROUP_BYTES;
        let read_one =
            |((column, state), cells): ((&ChosenColumn, &mut ColumnState), &mut Cells)| {
                self.read_column(&group, part, *column, rows.clone(), state, cells)
            };
        let mut read = |piece: &mut Piece, some: Range<usize>| {
            let columns = self.columns.iter().zip(&mut reader.columns).zip(&mut piece.columns);
            let mut columns = columns.take(some.end).skip(some.start);
            if is_tiny { columns.try_for_each(read_one) } else { cx.for_each(columns, read_one) }
        };
        read(piece, first_judged..self.columns.len())?;
        if is_wanted(piece) {
            read(piece, 0..first_judged)?;
        } else {
            // They find their place again when they are next read.
            reader.columns[..first_judged].fill_with(ColumnState::default);
        }
        drop(front);
        if rows.end == self.groups.rows_of_group(part) && self.table.is_remote {
            group.ahead = Arc::default();
        }
        reader.group = Some(group);
        reader
            .columns
            .iter_mut()
            .for_each(|state| state.cells_reservation = Reservation::default());
        Ok(piece.settle()?)
    }

    fn may_pass(&self, partition: usize, column: usize, clause: &Clause) -> bool {
        let Partition { file, group, .. } = self.groups.partitions[partition];
        self.table.may_pass((file, group), column, clause).unwrap_or(true)
    }

    fn fetch_ahead(&self, partitions: Range<usize>) -> Ahead {
        self.groups.fetch_ahead(partitions)
    }

    fn can_skip(&self) -> bool {
        true
    }

    fn skip(&self, reader: &mut AnyState, at_most: u64) -> Option<usize> {
        let reader = reader.downcast_mut::<PartitionReader>()?;
        let rows = Some(self.next_block(reader)).filter(|rows| (1..=at_most).contains(rows))?;
        reader.rows.start += rows;
        Some(rows as usize)
    }
}
