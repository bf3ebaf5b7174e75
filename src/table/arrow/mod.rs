//! Arrow files, as Hugging Face's `save_to_disk` writes them. They are mapped, not loaded.

mod columns;
mod file;
mod files;
mod in_memory;
mod nested;
mod scan;

use std::sync::Arc;

pub(super) use self::files::ArrowFiles;
use self::scan::ArrowScan;
use super::ColumnInfo;
use super::notes::Notes;
use super::scan::{ChosenColumn, Format, Scan};
use crate::Result;
use crate::storage::Files;

impl Format for ArrowFiles {
    fn files(&self) -> &Files {
        &self.files
    }

    fn columns(&self) -> &[ColumnInfo] {
        &self.merged.columns
    }

    fn rows(&self) -> Option<u64> {
        Some(self.mapped.iter().flat_map(|file| &file.batches).map(|batch| batch.rows).sum())
    }

    fn notes(&self) -> Option<&Notes> {
        Some(&self.notes)
    }

    fn gives_json(&self) -> bool {
        true
    }

    fn is_mapped(&self) -> bool {
        true
    }

    fn scan(
        self: Arc<Self>,
        columns: Vec<ChosenColumn>,
        row_bytes: Option<u64>,
    ) -> Result<Box<dyn Scan>> {
        self.merged.check(&columns)?;
        Ok(Box::new(ArrowScan::new(self, &columns, row_bytes)?))
    }
}
