//! Text in the columns of a table.

use std::ops::ControlFlow;

use super::texts::Stored;
use super::{Encoder, Text, TextKeys, Texts};
use crate::table::{ColumnKind, Record, Table, TableStream};
use crate::{BoxError, DynLayout, Error, Result};

/// The columns to read, and how to make a text of them.
struct Reading {
    keys: TextKeys,
    label_is_name: bool,
}

impl Reading {
    fn new(table: &Table, mut keys: TextKeys) -> Result<Self> {
        let label = keys.label.as_ref().map(|label| table.column(label)).transpose()?;
        let names = label.filter(|label| label.kind == ColumnKind::Text);
        if let Some(label) = names.filter(|_| keys.classes.is_empty()) {
            keys = keys.classes(table.vocabulary(&label.name, 1)?.words());
        }
        Ok(Self { keys, label_is_name: names.is_some() })
    }

    fn columns(&self) -> Vec<String> {
        [&self.keys.text]
            .into_iter()
            .chain(&self.keys.pair)
            .chain(&self.keys.label)
            .cloned()
            .collect()
    }

    fn text<'a>(&self, record: Record<'a>) -> Result<Text<'a>, BoxError> {
        let (parts, last) = (self.keys.parts(), 1 + usize::from(self.keys.pair.is_some()));
        let by_name = || {
            self.keys
                .class_of(record.text(last)?.trim())
                .map_err(|cause| Error::at(record.place(), cause).into())
        };
        let label =
            parts.label.then(|| if self.label_is_name { by_name() } else { record.get(last) });
        Ok(Text {
            text: record.text(0)?,
            pair: parts.pair.then(|| record.text(1)).transpose()?,
            label: label.transpose()?,
        })
    }
}

impl Encoder {
    /// The stream of a table's texts, one to a row.
    ///
    /// # Errors
    /// As for [`dataset`](Self::dataset), and if a column is unknown.
    pub fn table(&self, table: &Table, keys: TextKeys) -> Result<TableStream<DynLayout>> {
        let (bound, reading) = (self.bind(keys.parts())?, Reading::new(table, keys)?);
        table.map(reading.columns(), bound.layout(), move |record, out, cx| {
            bound.encode(reading.text(record)?, out, cx)
        })
    }
}

impl Texts {
    /// Reads a table's texts into memory.
    ///
    /// # Errors
    /// If a column is unknown or cannot be read, or the texts do not fit.
    pub fn from_table(table: &Table, keys: TextKeys) -> Result<Self> {
        let (mut stored, reading) = (Stored::new(keys.parts()), Reading::new(table, keys)?);
        let (first, files) = (table.files().describe(0), table.files().len());
        let place =
            if files == 1 { first } else { format!("one of {files} files from {first} on") };
        table.for_each_record(reading.columns(), |record| {
            stored.push(
                record
                    .and_then(|record| reading.text(record))
                    .map_err(|cause| Error::at(&place, cause)),
            );
            stored.check_size()?;
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(stored.into())
    }
}
