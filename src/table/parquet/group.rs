//! An open row group: where its chunks are.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor};
use twox_hash::XxHash3_64;

use super::chunk_ahead::ChunkAhead;
use super::footer::{Chunk, parse_group, read_metadata};
use super::page_map::{PageMap, PageStart};
use super::summary::{FileSchema, FileSummary};
use super::thrift::Thrift;
use crate::BoxError;
use crate::storage::File;
use crate::system::lock;

pub(super) const CHANGED: &str = "the file has changed since it was opened";

/// What is known of a row group. It can be kept while its file is closed.
pub(super) struct RowGroup {
    /// The number of its file, and its own number there.
    pub id: (usize, usize),
    schema: Arc<FileSchema>,
    chunks: Vec<Chunk>,
    /// By leaf.
    maps: Mutex<HashMap<usize, Arc<Mutex<PageMap>>>>,
}

#[derive(Clone)]
pub(super) struct OpenGroup {
    pub file: File,
    pub group: Arc<RowGroup>,
    /// What one reader of a remote file is fetching, by leaf.
    pub ahead: Arc<HashMap<usize, Arc<Mutex<ChunkAhead>>>>,
}

/// Shows `visit` a row group's entry in its footer.
pub(super) fn with_entry<T>(
    file: &File,
    summary: &FileSummary,
    group: usize,
    visit: impl FnOnce(&[u8]) -> T,
) -> Result<T, BoxError> {
    let own = &summary.groups[group];
    let read;
    let entry = match &summary.kept_footer {
        Some(footer) => {
            &footer.bytes[(own.entry.start - footer.offset) as usize
                ..(own.entry.end - footer.offset) as usize]
        }
        None => {
            read = read_metadata(file, own.entry.clone())?;
            &read[..]
        }
    };
    if XxHash3_64::oneshot(entry) == own.entry_hash {
        Ok(visit(entry))
    } else {
        Err(CHANGED.into())
    }
}

impl RowGroup {
    pub fn read(file: &File, summary: &FileSummary, id: (usize, usize)) -> Result<Self, BoxError> {
        let leaves = summary.schema.descriptor.num_columns();
        let mut chunks = Vec::with_capacity(leaves);
        let parse = |entry: &[u8]| parse_group(&mut Thrift(entry), leaves, &mut chunks);
        with_entry(file, summary, id.1, parse)?.ok_or(CHANGED)?;
        Ok(Self { id, schema: Arc::clone(&summary.schema), chunks, maps: Mutex::default() })
    }

    /// About what a group of `leaves` holds once `mapped` of them have maps of `pages` pages.
    pub fn bytes(leaves: usize, mapped: usize, pages: u64) -> u64 {
        let map = 128 + 2 * size_of::<PageStart>() as u64 * pages;
        (size_of::<Self>() + leaves * size_of::<Chunk>()) as u64 + map.saturating_mul(mapped as u64)
    }
}

impl OpenGroup {
    /// The leaves of one of the table's columns.
    pub fn leaves_of(&self, column: usize) -> Range<usize> {
        self.group.schema.leaves[column].clone()
    }

    pub fn descriptor(&self) -> &SchemaDescriptor {
        &self.group.schema.descriptor
    }

    pub fn leaf(&self, leaf: usize) -> ColumnDescPtr {
        self.group.schema.descriptor.column(leaf)
    }

    pub fn chunk(&self, leaf: usize) -> &Chunk {
        &self.group.chunks[leaf]
    }

    pub fn chunk_range(&self, leaf: usize) -> Result<Range<u64>, BoxError> {
        let chunk = self.chunk(leaf);
        self.file.check_range(chunk.start(), chunk.stored_bytes)?;
        Ok(chunk.start()..chunk.start() + chunk.stored_bytes)
    }

    pub fn page_map(&self, leaf: usize) -> Result<Arc<Mutex<PageMap>>, BoxError> {
        let (range, is_flat) = (self.chunk_range(leaf)?, self.leaf(leaf).max_rep_level() == 0);
        let new = || Arc::new(Mutex::new(PageMap::new(range, is_flat)));
        Ok(Arc::clone(lock(&self.group.maps).entry(leaf).or_insert_with(new)))
    }
}
