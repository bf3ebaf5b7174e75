//! Parquet. Pages stream through the `parquet` crate's column readers, a few at a time, so memory
//! does not depend on the size of a row group.
//!
//! | Word | Meaning |
//! |---|---|
//! | Leaf | A primitive column of Parquet's schema. A table's column has one, or four if it is a Spark vector |
//! | Group | A row group |
//! | Chunk | One leaf of one group: perhaps a dictionary page, and then data pages |
//! | Entry | The bytes of the footer that describe one group |
//! | Stored, plain | Of bytes: before and after decompression |
//! | Levels | Definition levels tell which values are null, and repetition levels where lists begin |
//!
//! Opening keeps a `summary` of each `footer`. A scan cuts the groups into `partitions`, and its `reader` has a
//! `column_state` for each column, which decodes `pages` by `column` or by the shortcut in `plain`.

mod chunk_ahead;
mod chunk_sizes;
mod column;
mod column_state;
mod decompress;
mod fetch;
mod files;
mod folders;
mod footer;
mod group;
mod group_opener;
mod header;
mod indices;
mod nested;
mod page_map;
mod page_search;
mod pages;
mod partitions;
mod plain;
mod reader;
mod schema;
mod sizes;
mod statistics;
mod summary;
mod thrift;
mod window;

use std::sync::Arc;

pub(super) use self::files::ParquetFiles;
use super::ColumnInfo;
use super::notes::Notes;
use super::scan::{ChosenColumn, Format, Scan};
use crate::Result;
use crate::storage::Files;

impl Format for ParquetFiles {
    fn files(&self) -> &Files {
        &self.files
    }

    fn columns(&self) -> &[ColumnInfo] {
        &self.merged.columns
    }

    fn notes(&self) -> Option<&Notes> {
        Some(&self.notes)
    }

    fn gives_json(&self) -> bool {
        true
    }

    fn rows(&self) -> Option<u64> {
        Some(self.all_groups().map(|group| group.rows).fold(0, u64::saturating_add))
    }

    fn scan(
        self: Arc<Self>,
        columns: Vec<ChosenColumn>,
        row_bytes: Option<u64>,
    ) -> Result<Box<dyn Scan>> {
        Ok(Box::new(reader::ParquetScan::new(self, columns, row_bytes)?))
    }
}
