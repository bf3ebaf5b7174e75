//! What is kept of each file while it is closed.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use parquet::file::metadata::ParquetMetaDataReader;
use parquet::schema::types::SchemaDescPtr;
use twox_hash::XxHash3_64;

use super::chunk_sizes::{decoded_bytes, has_variable_size, open_page_bytes};
use super::footer::{Chunk, DAMAGED, Footer};
use super::schema::{StoredColumn, flatten};
use crate::BoxError;
use crate::memory::{Recycler, Reservation};
use crate::storage::File;
use crate::system::lock;
use crate::table::ColumnInfo;
use crate::table::notes::index_columns;

/// The footers of remote files are kept up to this much, which saves a request for each row group.
const KEPT_FOOTER_BYTES: u64 = 64 << 20;
/// What the `parquet` crate holds for a leaf of a schema, and what we hold for its column.
const SCHEMA_BYTES_FOR_EACH_LEAF: u64 = 600;

/// A file's columns. Files that describe theirs with the same bytes share one.
pub(super) struct FileSchema {
    pub descriptor: SchemaDescPtr,
    /// The leaves of each of the table's columns. A file may have them in an order of its own,
    /// or lack some, which then cannot be read.
    pub leaves: Vec<Range<usize>>,
    /// Its columns, if they are not those of the first file.
    pub other_columns: Option<Vec<ColumnInfo>>,
}

pub(super) struct FileSummary {
    pub len: u64,
    pub schema: Arc<FileSchema>,
    pub groups: Box<[GroupSummary]>,
    pub kept_footer: Option<Footer>,
    pub pandas_index: Box<[String]>,
}

pub(super) struct GroupSummary {
    pub rows: u64,
    pub stored_bytes: u64,
    /// The rows in a page of the largest column, as far as the footer tells.
    pub page_rows: u64,
    /// Whether the pages of a list column can be found by row.
    pub has_page_index: bool,
    /// Where its entry is in the file, and a hash of that to notice a change.
    pub entry: Range<u64>,
    pub entry_hash: u64,
    /// The mean decoded row of each column whose rows differ in size.
    pub row_bytes: Box<[f32]>,
}

/// Reads the footers of one table. Threads share it.
pub(super) struct Summarizer {
    /// Those of the first file.
    pub columns: Vec<ColumnInfo>,
    /// The columns whose rows differ in size.
    pub variable_columns: Vec<usize>,
    /// For each column, the most that its open pages take in any row group.
    pub page_bytes: Box<[AtomicU64]>,
    schemas: Mutex<HashMap<Vec<u8>, Arc<FileSchema>>>,
    kept_footer_bytes: AtomicU64,
    /// For all that is kept of the files, apart from footers.
    reservation: Mutex<Reservation>,
}

fn decode_schema(footer: &Footer) -> Result<(SchemaDescPtr, Vec<StoredColumn>), BoxError> {
    let descriptor =
        crate::system::foreign::decoding(|| ParquetMetaDataReader::decode_schema(&footer.bytes))?;
    let descriptor = descriptor.map_err(|cause| format!("{DAMAGED}: {cause}"))?;
    let columns = flatten(&descriptor);
    Ok((descriptor, columns))
}

impl Summarizer {
    pub fn new(footer: &Footer) -> Result<Self, BoxError> {
        let columns: Vec<_> =
            decode_schema(footer)?.1.into_iter().map(|column| column.info).collect();
        Ok(Self {
            variable_columns: (0..columns.len())
                .filter(|&n| has_variable_size(&columns[n]))
                .collect(),
            page_bytes: columns.iter().map(|_| 0.into()).collect(),
            columns,
            schemas: Mutex::default(),
            kept_footer_bytes: 0.into(),
            reservation: Mutex::default(),
        })
    }

    pub fn held_bytes(&self) -> u64 {
        lock(&self.reservation).bytes() + self.kept_footer_bytes.load(Relaxed)
    }

    pub fn summarize(&self, file: &File) -> Result<FileSummary, BoxError> {
        let footer = Footer::read(file)?;
        let (schema, mut groups) = (self.schema_of(&footer)?, Vec::new());
        let walked =
            footer.for_each_group(schema.descriptor.num_columns(), |entry, rows, chunks| {
                groups.push(self.summarize_group(&footer, entry, rows, chunks, &schema));
            });
        let pandas_index = walked.ok_or(DAMAGED)?.map(index_columns).unwrap_or_default();
        let groups: Option<Box<[_]>> = groups.into_iter().collect();
        let groups =
            groups.ok_or_else(|| format!("{DAMAGED}: a row group has more rows than values"))?;
        let group_bytes = size_of::<GroupSummary>() + 4 * self.variable_columns.len() + 16;
        lock(&self.reservation)
            .grow_by((size_of::<FileSummary>() + groups.len() * group_bytes) as u64)?;

        let room = KEPT_FOOTER_BYTES.min(Recycler::current().account().budget().limit() / 8);
        let add =
            |kept: u64| Some(kept + footer.bytes.capacity() as u64).filter(|&all| all <= room);
        let is_kept =
            file.is_remote() && self.kept_footer_bytes.fetch_update(Relaxed, Relaxed, add).is_ok();
        Ok(FileSummary {
            len: file.len(),
            schema,
            groups,
            pandas_index,
            kept_footer: is_kept.then_some(footer),
        })
    }

    /// None if the row group has more rows than one of its chunks has values.
    fn summarize_group(
        &self,
        footer: &Footer,
        entry: Range<usize>,
        rows: u64,
        chunks: &[Chunk],
        schema: &FileSchema,
    ) -> Option<GroupSummary> {
        let count = i64::try_from(rows).ok()?;
        if chunks.iter().any(|chunk| (chunk.values as i64) < count) {
            return None;
        }
        let chunks_of = |column: usize| &chunks[schema.leaves[column].clone()];
        for (column, most) in self.page_bytes.iter().enumerate() {
            let bytes = chunks_of(column).iter().map(|chunk| open_page_bytes(chunk, rows)).sum();
            if bytes > most.load(Relaxed) {
                most.fetch_max(bytes, Relaxed);
            }
        }
        let row_bytes = |&column: &usize| {
            decoded_bytes(&self.columns[column], chunks_of(column), rows) as f32
                / rows.max(1) as f32
        };
        let largest = chunks.iter().max_by_key(|chunk| chunk.plain_bytes as i64);
        // Without a count, assume the worst: DuckDB writes a column chunk as one page.
        let page_rows = match largest.map_or(0, |chunk| chunk.data_pages) {
            0 => rows.min(1 << 17),
            pages => rows.div_ceil(pages),
        };
        Some(GroupSummary {
            rows,
            stored_bytes: chunks
                .iter()
                .map(|chunk| chunk.stored_bytes)
                .fold(0, u64::saturating_add),
            page_rows,
            has_page_index: chunks.iter().all(|chunk| chunk.page_index_offset.is_some()),
            entry_hash: XxHash3_64::oneshot(&footer.bytes[entry.clone()]),
            entry: footer.offset + entry.start as u64..footer.offset + entry.end as u64,
            row_bytes: self.variable_columns.iter().map(row_bytes).collect(),
        })
    }

    fn schema_of(&self, footer: &Footer) -> Result<Arc<FileSchema>, BoxError> {
        let key = footer.schema_bytes().ok_or(DAMAGED)?;
        if let Some(known) = lock(&self.schemas).get(key) {
            return Ok(Arc::clone(known));
        }
        let (descriptor, own) = decode_schema(footer)?;
        let bytes =
            SCHEMA_BYTES_FOR_EACH_LEAF * descriptor.num_columns() as u64 + 4 * key.len() as u64;
        let is_as_first = own.iter().map(|column| &column.info).eq(&self.columns);
        let schema = Arc::new(FileSchema {
            leaves: self.match_columns(&own, is_as_first),
            other_columns: (!is_as_first)
                .then(|| own.into_iter().map(|column| column.info).collect()),
            descriptor,
        });
        if lock(&self.schemas).insert(key.to_vec(), Arc::clone(&schema)).is_none() {
            lock(&self.reservation).grow_by(bytes)?;
        }
        Ok(schema)
    }

    /// Where the table's columns are among a file's `own`.
    fn match_columns(&self, own: &[StoredColumn], is_as_first: bool) -> Vec<Range<usize>> {
        if is_as_first {
            return own.iter().map(|column| column.leaves.clone()).collect();
        }
        let found: HashMap<_, _> =
            own.iter().map(|column| (&column.info.name, column.leaves.clone())).collect();
        self.columns.iter().map(|info| found.get(&info.name).cloned().unwrap_or_default()).collect()
    }
}
