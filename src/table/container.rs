//! A table as a container of records.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;

use super::by_row::ByRow;
#[cfg(feature = "text")]
use super::nested::Nested;
use super::select::{Compute, group};
use super::{Column, ColumnInfo, ColumnKind, Group, Record as Row, Table, TableStream};
use crate::error::require;
use crate::message::option;
use crate::record::{
    Check, Container, Form, Key, Keys, LoadedRecords, Reach, Record, RecordStream, Records, Sink,
    Value, Values, Visit, Visitor,
};
use crate::source::hash_of_names;
use crate::storage::Files;
use crate::{
    BoxError, Context, Dataset, DynLayout, Error, FieldSpec, IntoSource, Result, SourceInfo, Stream,
};

// Stored checkpoints depend on this size, so it may never change.
/// A table up to this size is loaded whole, which gives a full shuffle and any world size on resume.
const SMALL_BYTES: u64 = 32 << 20;

/// The columns that some keys stand for.
#[derive(Default)]
struct KeyColumns {
    columns: Vec<Column>,
    /// For each key, its first column.
    firsts: Vec<usize>,
    #[cfg(feature = "text")]
    nested: Vec<Option<Nested>>,
    /// If a key asks for each row's place: the path of each partition's file, below the root.
    files: Vec<String>,
}

/// In [`KeyColumns::firsts`], marks the key `__key__`, which is made of a row's file and number.
const NO_COLUMN: usize = usize::MAX;

/// The columns that lie inside the struct `name`, each with the rest of its name after `name.`.
pub(super) fn inside<'a>(
    table: &'a Table,
    name: &'a str,
) -> impl Iterator<Item = (&'a str, &'a ColumnInfo)> {
    let columns = table.columns().iter();
    columns.filter_map(move |column| {
        Some((column.name.strip_prefix(name)?.strip_prefix('.')?, column))
    })
}

impl KeyColumns {
    fn new(table: &Table, keys: &Keys) -> Result<Self> {
        let mut key_columns = Self::default();
        for key @ Key { name, form, .. } in keys.iter() {
            let is_place = name == Key::NAME && !table.has(name);
            key_columns.firsts.push(if is_place { NO_COLUMN } else { key_columns.columns.len() });
            #[cfg(feature = "text")]
            {
                let is_nested = matches!(form, Form::Json | Form::Messages) && !is_place;
                let nested =
                    is_nested.then(|| Nested::new(table, name, *form == Form::Json)).transpose()?;
                key_columns.columns.extend(nested.iter().flat_map(Nested::columns));
                key_columns.nested.push(nested);
                if is_nested {
                    continue;
                }
            }
            if is_place {
                continue;
            } else if *form == Form::Text {
                table.require_text(name)?;
            }
            let bytes = table
                .column_of_bytes(name)
                .filter(|_| matches!(key.form, Form::File(_) | Form::Bytes));
            key_columns.columns.push(Column::new(bytes.map_or(name, |column| &column.name)));
        }
        if key_columns.firsts.contains(&NO_COLUMN) {
            key_columns.name_files(table)?;
        }
        Ok(key_columns)
    }

    fn name_files(&mut self, table: &Table) -> Result<()> {
        if self.columns.is_empty() {
            // Rows are found by reading some column.
            self.columns.extend(table.columns().first().map(|column| Column::new(&column.name)));
        }
        let (files, stream) = (table.files(), table.bare_stream(self.columns.clone())?);
        let names: HashMap<_, _> = (0..files.len()).map(|at| (files.describe(at), at)).collect();
        let name = |partition| {
            let whole = stream.scan.describe(partition);
            // A later row group is described with its first row.
            let own = names.get(&whole).or_else(|| names.get(whole.rsplit_once(" from row ")?.0));
            own.map_or(whole, |&at| files.name(at).into_owned())
        };
        self.files = (0..stream.partitions()).map(name).collect();
        Ok(())
    }

    /// A failure of `visit` gets the row's place.
    fn visit<T>(
        &self,
        row: Row<'_>,
        index: Option<usize>,
        visit: impl FnOnce(Record<'_>) -> Result<T, BoxError>,
    ) -> Result<T, BoxError> {
        let values = RowValues { key_columns: self, row, has_told_place: Cell::new(false) };
        visit(Record { values: &values, index }).map_err(|cause| values.locate(cause))
    }
}

struct RowValues<'a> {
    key_columns: &'a KeyColumns,
    row: Row<'a>,
    /// Whether the error on its way already names the row, as that of a value which cannot be read does.
    has_told_place: Cell<bool>,
}

impl RowValues<'_> {
    fn read(&self, key: &Key) -> Result<Value<'_>, BoxError> {
        let (row, column) = (self.row, self.key_columns.firsts[key.at]);
        if column == NO_COLUMN {
            let file = &self.key_columns.files[row.piece.partition];
            return Ok(crate::record::name_of_row(file, row.piece.number_of(row.row)));
        }
        #[cfg(feature = "text")]
        if let Some(nested) = &self.key_columns.nested[key.at] {
            return Ok(Value::Text(nested.json(row, column)?.into()));
        }
        let as_stored = || {
            Ok(match row.value(column)? {
                serde_json::Value::String(text) => Value::Text(text.into()),
                other => Value::Json(std::borrow::Cow::Owned(other)),
            })
        };
        let is_list = !row.cells[column].null_lists.is_empty();
        match key.form {
            // A list may name its files by numbers.
            Form::File(_) => {
                row.bytes(column).map(Value::Bytes).or_else(|cause| match row.is_null(column) {
                    true => Err(cause),
                    false => as_stored(),
                })
            }
            Form::Text => Ok(Value::Text(row.text(column)?.into())),
            Form::Bytes => row.bytes(column).map(Value::Bytes),
            Form::Number => row.numbers(column),
            Form::Integer => row.get(column).map(Value::Integer),
            Form::Ids if is_list || row.bytes(column).is_err() => {
                Ok(Value::Words(row.list(column)?.collect::<Result<_, _>>()?))
            }
            Form::Integers if is_list || row.bytes(column).is_err() => {
                let words = row.list(column)?.map(|value| value.map(i32::cast_unsigned));
                Ok(Value::Words(words.collect::<Result<_, _>>()?))
            }
            _ => as_stored(),
        }
    }
}

impl Values for RowValues<'_> {
    fn get(&self, key: &Key) -> Result<Value<'_>, BoxError> {
        self.read(key).inspect_err(|_| self.has_told_place.set(true))
    }

    fn locate(&self, cause: BoxError) -> BoxError {
        if self.has_told_place.replace(true) {
            cause
        } else {
            Error::at(self.row.place(), cause).into()
        }
    }
}

impl Table {
    /// The column that holds whole files under this name, as Hugging Face's `NAME.bytes` does.
    pub(crate) fn column_of_bytes(&self, name: &str) -> Option<&ColumnInfo> {
        let holds_bytes = |own: &&ColumnInfo| {
            matches!(own.kind, ColumnKind::Binary | ColumnKind::Null) && !own.is_list
        };
        self.column_if_any(&format!("{name}.bytes"))
            .or_else(|| self.column_if_any(name).filter(holds_bytes))
    }

    pub(crate) fn has_messages(&self, name: &str) -> bool {
        inside(self, name).any(|(key, column)| column.is_list && matches!(key, "role" | "from"))
    }

    fn require_text(&self, name: &str) -> Result<()> {
        let file = self.files().describe(0);
        let outer = name.rsplit_once('.').map_or(name, |(outer, _)| outer);
        require!(
            !self.has_messages(outer),
            "{file}: {name:?} holds chats, which need {}",
            option("chat_template")
        );
        let column = self.column(name)?;
        // Some writers do not mark their strings as text. In a CSV file, whatever looks like a number is text as well.
        let holds_strings = column.is_string() && !column.is_list;
        require!(
            holds_strings || !self.is_typed(),
            "{file}: the column {column} does not hold one text for each row"
        );
        Ok(())
    }

    /// Whether the table is small enough to be loaded whole, if so many of its columns are read.
    pub(crate) fn is_small(&self, columns: usize) -> bool {
        let files = self.files();
        let numbers: Vec<_> = (0..files.len()).collect();
        // A file that is not plain `.csv` or `.tsv` is compressed, often to a tenth of its size.
        let size = |(number, len): (usize, std::io::Result<u64>)| {
            Some(len.ok()? * if files.name(number).ends_with("sv") { 1 } else { 10 })
        };
        let mut sizes = files.lens(&numbers).enumerate().map(size);
        let stored = sizes
            .try_fold(0, |total, size| Some(total + size?).filter(|&total| total <= SMALL_BYTES));
        stored.is_some()
            && self
                .format
                .rows()
                .is_none_or(|rows| rows.saturating_mul(4 * columns as u64) <= SMALL_BYTES)
    }

    pub(crate) fn stream_into(&self, keys: &Keys, sink: Sink) -> Result<TableStream<DynLayout>> {
        let (key_columns, Sink { layout, fill, describe }) = (KeyColumns::new(self, keys)?, sink);
        let counts_rows = !key_columns.files.is_empty();
        let stream = self.map(key_columns.columns.clone(), layout, move |row, out, cx| {
            key_columns.visit(row, None, |record| fill(record, out, cx))
        });
        let stream = stream?.with_info(describe);
        Ok(if counts_rows { stream.counting_rows() } else { stream })
    }

    /// A fixed field that `write` makes of each record, to be selected beside whole columns.
    pub(crate) fn group_by_record(
        &self,
        field: FieldSpec,
        keys: &Keys,
        write: impl Fn(Record<'_>, &mut [u8]) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Result<Group<DynLayout>> {
        let key_columns = KeyColumns::new(self, keys)?;
        let columns = key_columns.columns.clone();
        let compute = Compute(Arc::new(move |row, out| {
            key_columns.visit(row, None, |record| write(record, out))
        }));
        Ok(group(field, columns, Some(compute)))
    }
}

impl Container for Table {
    fn files(&self) -> &Files {
        self.files()
    }

    fn has(&self, name: &str) -> bool {
        self.column_if_any(name).is_some()
    }

    fn known_keys(&self) -> Vec<String> {
        self.columns().iter().map(|column| column.name.clone()).collect()
    }

    fn may_have(&self, name: &str) -> bool {
        self.has(name) || inside(self, name).any(|(_, own)| own.kind != ColumnKind::Null)
    }

    fn has_types(&self) -> bool {
        self.is_typed()
    }

    fn scan(&self, keys: &Keys, visit: &mut Visitor<'_>) -> Result<()> {
        let key_columns = KeyColumns::new(self, keys)?;
        self.for_each_placed_record(key_columns.columns.clone(), |file, row| match row {
            Ok(row) => key_columns.visit(row, None, |record| visit(file, Ok(record))),
            Err(cause) => visit(file, Err(cause)),
        })
    }

    fn reach(&self) -> Result<Reach> {
        Ok(match self.is_mapped() {
            true => Reach::InPlace,
            false if self.is_small(1) => Reach::LoadingLittle,
            false => Reach::LoadingMuch,
        })
    }

    fn dataset(&self, keys: &Keys, check: &Check<'_>) -> Result<Arc<dyn Records>> {
        if !self.is_mapped() {
            return LoadedRecords::of(self, keys, check);
        }
        let (key_columns, bytes) =
            (KeyColumns::new(self, keys)?, self.files().sizes().iter().sum());
        let rows = self.bare_stream(key_columns.columns.clone())?.by_row();
        Ok(Arc::new(MappedRecords { rows, key_columns, bytes }))
    }

    fn stream(&self, keys: &Keys, sink: Sink) -> Result<RecordStream> {
        let rows = self.stream_into(keys, sink)?;
        let row_bytes = rows.info().typical_row_bytes();
        let bytes = |partition| {
            rows.partition_len(partition).map_or(u64::MAX, |len| len.saturating_mul(row_bytes))
        };
        let partition_bytes = self.is_typed().then(|| (0..rows.partitions()).map(bytes).collect());
        let hash_of_columns = hash_of_names(rows.columns().iter().map(|column| &column.name));
        Ok(RecordStream { source: rows.into_source(), partition_bytes, hash_of_columns })
    }
}

/// The records of a mapped table, which stay in its files.
struct MappedRecords {
    rows: ByRow<DynLayout>,
    key_columns: KeyColumns,
    bytes: u64,
}

impl Records for MappedRecords {
    fn len(&self) -> usize {
        self.rows.len()
    }

    fn read(
        &self,
        index: usize,
        cx: &mut Context<'_>,
        visit: &mut Visit<'_>,
    ) -> Result<(), BoxError> {
        self.rows.with_record(index, cx, |row, cx| {
            self.key_columns.visit(row, Some(index), |record| visit(record, cx))
        })
    }

    fn name(&self, index: usize) -> Option<String> {
        self.rows.describe(index)
    }

    fn info(&self) -> SourceInfo {
        self.rows.info()
    }

    fn bytes(&self) -> Option<u64> {
        Some(self.bytes)
    }
}
