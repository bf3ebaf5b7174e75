//! Reads ranges of rows, with the columns shared among the threads.

use std::ops::Range;
use std::sync::Arc;

use super::column_state::ColumnState;
use super::file::OpenFile;
use super::partitions::{Partition, cut};
use super::sizes::Sizes;
use super::{ParquetFiles, folder_values};
use crate::error::catch;
use crate::order::fingerprint;
use crate::source::AnyState;
use crate::table::cells::{Cells, Piece, Storage};
use crate::table::scan::{BLOCK_BYTES, Chosen, Scan, WINDOW_BYTES};
use crate::table::{ColumnInfo, ColumnKind};
use crate::{BoxError, Error, ErrorKind, Open, ReadContext, Result, Stage, StreamInfo};

// Shuffled orders and stored checkpoints depend on these sizes, so they may never change.
/// The default window holds this many ranges at least, so that a sorted file is mixed.
const RANGES_IN_WINDOW: u64 = 8;

pub(super) struct ParquetScan {
    read_ahead: u64,
    table: Arc<ParquetFiles>,
    columns: Vec<Chosen>,
    partitions: Vec<Partition>,
    info: StreamInfo,
}

#[derive(Default)]
struct Reader {
    partition: usize,
    /// The rows of the partition that are left.
    rows: Range<u64>,
    columns: Vec<ColumnState>,
}

impl ParquetScan {
    pub fn new(
        table: Arc<ParquetFiles>,
        columns: Vec<Chosen>,
        row_bytes: Option<u64>,
    ) -> Result<Self> {
        let stored: Vec<usize> = columns
            .iter()
            .map(|column| column.position)
            .filter(|&column| column < table.stored_columns)
            .collect();
        let first = (0..table.groups.len()).find_map(|file| {
            Some((file, table.groups[file].iter().position(|group| group.rows > 0)?))
        });
        let (file, group) = first.ok_or_else(|| {
            Error::data(format_args!("{}: the table has no rows", table.files.describe(0)))
        })?;
        let sizes = catch(|| Sizes::of(&table, file, group, &stored))
            .map_err(|cause| Error::at(table.files.describe(file), cause))?;
        let row_bytes = row_bytes.unwrap_or(sizes.decoded_row).max(1);
        let block_rows = (BLOCK_BYTES / row_bytes.max(sizes.decoded_row / 2)).clamp(1, 1 << 16);
        let mut partitions = Vec::new();
        for file in 0..table.files.len() {
            catch(|| cut(&table, file, &stored, block_rows, &mut partitions))
                .map_err(|cause| Error::at(table.files.describe(file), cause))?;
        }
        let typical_rows =
            table.groups.iter().flatten().map(|group| group.rows).fold(0, u64::saturating_add)
                / partitions.len() as u64;
        // Ranges too long for a window to hold several are read side by side instead.
        let are_long = typical_rows.saturating_mul(row_bytes) > WINDOW_BYTES / 2;
        let mut info = StreamInfo {
            block_rows: block_rows as usize,
            block_bytes: block_rows * row_bytes,
            reader_bytes: sizes.open_pages.saturating_add(block_rows * sizes.decoded_row),
            open_partitions: if are_long { 4 } else { 1 },
            shuffle_window: (WINDOW_BYTES / (row_bytes + 8)).max(if are_long {
                1
            } else {
                RANGES_IN_WINDOW * typical_rows
            }) as usize,
            ..StreamInfo::default()
        };
        let rows = table.groups.iter().flatten().map(|group| group.rows);
        info.source.fingerprint =
            fingerprint(rows.chain([table.files.fingerprint(), sizes.file_len]));
        info.source.held_bytes =
            table.files.held_bytes() + table.kept_footer_bytes + size_of_val(&*partitions) as u64;
        Ok(Self { read_ahead: sizes.read_ahead, table, columns, partitions, info })
    }

    /// The rows of the next block. A range is cut evenly, so that no block is tiny.
    fn next_block(&self, reader: &Reader) -> u64 {
        let left = reader.rows.end - reader.rows.start;
        left.div_ceil(left.div_ceil(self.info.block_rows as u64).max(1))
    }

    /// Reads `rows` of a partition's row group.
    fn read_column(
        &self,
        file: &OpenFile,
        part: &Partition,
        column: usize,
        rows: Range<u64>,
        state: &mut ColumnState,
        cells: &mut Cells,
    ) -> Result<(), BoxError> {
        let info = &self.table.columns[column];
        if column >= self.table.stored_columns {
            let path = self.table.files.name(part.file);
            repeat_folder_value(&path, info, (rows.end - rows.start) as usize, cells);
            return Ok(());
        }
        let read = || {
            state.read(
                file,
                (part.file, part.group),
                file.leaves_of(&info.name, column)?,
                rows,
                cells,
            )
        };
        // The crate panics on some damaged pages, which is bad data and no bug of the user's.
        catch(read).map_err(|cause| {
            *state = ColumnState::new(self.read_ahead);
            match Error::at(format_args!("column {:?}", info.name), cause) {
                error if error.kind() != ErrorKind::Panic => error.into(),
                panic => format!("its data is damaged: {panic}").into(),
            }
        })
    }
}

/// The cells of a column that a `key=value` folder in `path` gives.
fn repeat_folder_value(path: &str, column: &ColumnInfo, count: usize, cells: &mut Cells) {
    let value =
        folder_values(path).find(|(key, _)| *key == column.name).and_then(|(_, value)| value);
    cells.reset(match column.kind {
        ColumnKind::Integer => Storage::Ints,
        ColumnKind::Text => Storage::Strings,
        _ => Storage::Written(b'.'),
    });
    cells.null_slots.resize(if value.is_none() { count } else { 0 }, true);
    let value = value.unwrap_or_default();
    match cells.storage {
        Storage::Ints => cells.ints.resize(count, value.parse().unwrap_or(0)),
        _ => (0..count).for_each(|_| cells.strings.push(value.as_bytes())),
    }
}

impl Scan for ParquetScan {
    fn partitions(&self) -> usize {
        self.partitions.len()
    }

    fn partition_len(&self, partition: usize) -> Option<u64> {
        Some(self.partitions[partition].rows.end - self.partitions[partition].rows.start)
    }

    fn describe(&self, partition: usize) -> String {
        let Partition { file, rows_before, rows, .. } = &self.partitions[partition];
        match rows_before + rows.start {
            0 => self.table.files.describe(*file),
            first => format!("{} from row {first}", self.table.files.describe(*file)),
        }
    }

    fn info(&self) -> StreamInfo {
        self.info.clone()
    }

    fn open(&self, request: Open<AnyState>) -> Result<AnyState, BoxError> {
        let mut reader =
            request.spare.and_then(|spare| spare.downcast::<Reader>().ok()).unwrap_or_default();
        (reader.partition, reader.rows) =
            (request.partition, self.partitions[request.partition].rows.clone());
        reader.columns.resize_with(self.columns.len(), || ColumnState::new(self.read_ahead));
        Ok(reader)
    }

    fn read(
        &self,
        reader: &mut AnyState,
        pieces: &mut Vec<Piece>,
        cx: &ReadContext<'_>,
    ) -> Result<(), BoxError> {
        let reader = reader.downcast_mut::<Reader>().ok_or("the reader is another stream's")?;
        let (part, start) = (&self.partitions[reader.partition], reader.rows.start);
        reader.rows.start += self.next_block(reader);
        let rows = start..reader.rows.start;
        pieces.resize_with(1, Piece::default);
        let piece = &mut pieces[0];
        (piece.rows, piece.first_row) = ((rows.end - start) as usize, part.rows_before + start);
        piece.columns.resize_with(self.columns.len(), Cells::default);
        if rows.is_empty() {
            return Ok(());
        }
        let file = self.table.file(part.file)?;
        cx.stage(if file.file.is_remote() { Stage::Read } else { Stage::Decode });
        cx.for_each(
            self.columns.iter().zip(&mut reader.columns).zip(&mut piece.columns),
            |((&column, state), cells)| {
                let mut read = |cells: &mut Cells| {
                    self.read_column(&file, part, column.position, rows.clone(), state, cells)
                };
                if column.is_single { cells.read_as_singles(read) } else { read(cells) }
            },
        )
    }

    fn can_skip(&self) -> bool {
        true
    }

    fn skip(&self, reader: &mut AnyState, at_most: u64) -> Option<usize> {
        let reader = reader.downcast_mut::<Reader>()?;
        let rows = Some(self.next_block(reader)).filter(|rows| (1..=at_most).contains(rows))?;
        reader.rows.start += rows;
        Some(rows as usize)
    }
}
