//! How large a table's rows and pages are, judged by one row group.

use super::ParquetFiles;
use super::column_state::ColumnState;
use crate::error::catch;
use crate::table::ColumnKind;
use crate::table::cells::Cells;
use crate::{BoxError, Error, ErrorKind};

// Shuffled orders and stored checkpoints depend on these sizes, so they may never change.
const VALUE_BYTES: u64 = 10;
const SAMPLED_ROWS: u64 = 16;

/// The columns of a remote file share this, though each gets 64 to 512 kB.
const READ_AHEAD_BYTES: u64 = 8 << 20;

pub(super) struct Sizes {
    pub decoded_row: u64,
    pub open_pages: u64,
    pub file_len: u64,
    /// For each column. Only remote files have any.
    pub read_ahead: u64,
}

impl Sizes {
    pub fn of(
        table: &ParquetFiles,
        number: usize,
        group: usize,
        columns: &[usize],
    ) -> Result<Self, BoxError> {
        let (file, summary) = (table.file(number)?, &table.groups[number][group]);
        let share = (READ_AHEAD_BYTES / columns.len().max(1) as u64).clamp(64 << 10, 512 << 10);
        let read_ahead = if file.file.is_remote() { share } else { 0 };
        let mut sizes =
            Self { decoded_row: 1, open_pages: 0, file_len: file.file.len(), read_ahead };
        let pages = (summary.rows / summary.page_rows.max(1)).max(1);
        for &column in columns {
            let info = &table.columns[column];
            let is_string = matches!(info.kind, ColumnKind::Text | ColumnKind::Binary);
            let (leaves, mut row_bytes) = (file.leaves_of(&info.name, column)?, 0);
            for chunk in leaves.clone().map(|leaf| file.chunk(group, leaf)) {
                let bytes = chunk.uncompressed_size().clamp(0, 1 << 48) as u64;
                let values = chunk.num_values().clamp(0, 1 << 44) as u64;
                row_bytes +=
                    (VALUE_BYTES * values + if is_string { bytes } else { 0 }) / summary.rows;
                let dictionary = chunk.dictionary_page_offset().map_or(0, |_| bytes.min(1 << 20));
                // The page in use, and the next while it is decompressed.
                sizes.open_pages += dictionary + read_ahead + 2 * (bytes / pages).min(1 << 30);
            }
            // Strings from a dictionary, and sparse vectors, are far larger than they are stored.
            if is_string || leaves.len() > 1 {
                let (rows, mut cells) = (summary.rows.min(SAMPLED_ROWS), Cells::default());
                let read = || {
                    ColumnState::default().read(&file, (number, group), leaves, 0..rows, &mut cells)
                };
                match catch(read)
                    .map_err(|cause| Error::at(format_args!("column {:?}", info.name), cause))
                {
                    Ok(()) => row_bytes = row_bytes.max(cells.held_bytes() / rows),
                    // Damage is reported at its place in the order.
                    Err(error) if matches!(error.kind(), ErrorKind::Data | ErrorKind::Panic) => {}
                    Err(error) => return Err(error.into()),
                }
            }
            sizes.decoded_row += row_bytes.min(1 << 32);
        }
        Ok(sizes)
    }
}
