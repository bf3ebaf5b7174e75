//! An Arrow table that is in memory already, which is read where it lies.

use std::hash::Hasher;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use twox_hash::XxHash3_64;

use super::ArrowFiles;
use super::columns::{Appender, StoredColumn};
use super::file::ArrowFile;
use crate::error::require;
use crate::storage::Files;
use crate::table::cells::{Cells, Storage};
use crate::table::{ColumnKind, Table};
use crate::{Result, SourceInfo};

/// What messages and the key `__key__` call it.
const NAME: &str = "<memory>";
// Checkpoints hold the hash of these rows, so their number may never change.
const HASHED_ROWS: usize = 16;

impl Table {
    /// A table of Arrow's record batches, which are not copied. Paths in it start from the current folder.
    ///
    /// # Errors
    /// If a batch has other columns than the schema.
    #[doc(hidden)]
    pub fn from_arrow(schema: SchemaRef, batches: Vec<RecordBatch>) -> Result<Self> {
        require!(
            batches.iter().all(|batch| batch.schema_ref().fields() == schema.fields()),
            "the table's record batches do not all have its columns"
        );
        let file = ArrowFile::of_batches(schema, batches.clone());
        let fingerprint = hash_of_some_rows(&file.columns, &batches);
        let info = SourceInfo { fingerprint, ..SourceInfo::default() };
        Ok(Self::new(ArrowFiles::of(Files::standing_in(NAME), vec![file], info)))
    }
}

/// A fingerprint from evenly spread rows. A table in memory has no file whose name and length could serve as one.
fn hash_of_some_rows(columns: &[StoredColumn], batches: &[RecordBatch]) -> u64 {
    let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
    let locate = |mut row: usize| {
        batches.iter().find_map(|batch| match row.checked_sub(batch.num_rows()) {
            Some(later) => {
                row = later;
                None
            }
            None => Some((batch, row)),
        })
    };
    let (mut hash, mut cells) = (XxHash3_64::new(), Cells::default());
    for (batch, row) in (0..HASHED_ROWS).filter_map(|number| locate(number * rows / HASHED_ROWS)) {
        for column in columns.iter().filter(|own| own.info.kind != ColumnKind::Unsupported) {
            let mut appender = Appender::new(&column.info, column.storage, &mut cells);
            appender.push_row(batch.column(column.path[0]), &column.path[1..], row);
            cells.ints.iter().for_each(|own| hash.write(&own.to_le_bytes()));
            cells.floats.iter().for_each(|own| hash.write(&own.to_le_bytes()));
            let slots =
                cells.slots(0).filter(|_| cells.storage == Storage::Strings).unwrap_or_default();
            slots.for_each(|slot| hash.write(cells.strings.get(slot)));
        }
    }
    hash.finish()
}
