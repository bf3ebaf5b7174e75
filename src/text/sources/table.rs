//! Text in the columns of a table.

use std::sync::Arc;

use crate::record::LoadedRecords;
use crate::table::{Table, TableStream};
use crate::text::corpus::Corpus;
use crate::text::{Encoder, Packing, TextKeys, Texts};
use crate::{DynLayout, Result, Stream};

fn corpus(table: &Table, keys: TextKeys) -> Result<Corpus> {
    Ok(Corpus::new(Arc::new(table.clone()), keys.surveyed(&table.unfiltered())?))
}

impl Encoder {
    /// The stream of a table's texts, one to a row.
    ///
    /// # Errors
    /// As for [`dataset`](Self::dataset), and if a column is unknown.
    pub fn table(&self, table: &Table, keys: TextKeys) -> Result<TableStream<DynLayout>> {
        let (keys, sink) = corpus(table, keys)?.sink(self)?;
        table.stream_into(&keys, sink)
    }

    /// As [`pack_stream`](Self::pack_stream), for a table's texts.
    ///
    /// # Errors
    /// As for [`pack`](Self::pack) and [`table`](Self::table).
    pub fn pack_table(
        &self,
        table: &Table,
        keys: TextKeys,
        packing: Packing,
    ) -> Result<impl Stream<Layout = DynLayout> + use<>> {
        self.pack_as_read(&corpus(table, keys)?, packing)
    }
}

impl Texts {
    /// Reads a table's texts into memory.
    ///
    /// # Errors
    /// If a column is unknown or cannot be read, or the texts do not fit.
    pub fn from_table(table: &Table, keys: TextKeys) -> Result<Self> {
        let corpus = corpus(table, keys)?;
        // Even a mapped table is loaded, so that its files may change afterwards.
        Self::found_by(corpus, |keys, check| LoadedRecords::of(table, keys, check))
    }
}
