//! An opened table, and what can be made of it.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

#[cfg(feature = "arrow")]
use super::arrow::ArrowFiles;
use super::column::Ids;
#[cfg(feature = "csv")]
use super::csv::{CsvFiles, CsvOptions};
use super::find;
#[cfg(feature = "parquet")]
use super::parquet::ParquetFiles;
use super::scan::{ChosenColumn, Format};
use super::schema::ColumnIndex;
use super::stream::{FillMode, TableBlock};
use super::{Column, ColumnInfo, ColumnKind, Record, TableStream, Vocabulary};
use crate::error::require;
use crate::memory::{Recycler, charging};
use crate::prepare::{Loading, Progress};
use crate::source::scan_partition;
use crate::storage::{Files, Kind};
use crate::{BoxError, Context, DynLayout, Error, Filter, Layout, Result, Row, Stream};

/// What a vocabulary spends on a word, besides two copies of its text.
const WORD_BYTES: u64 = 160;

/// One or many Parquet, CSV or Arrow files. The columns that are read must be in all of them. Clones
/// share what was read of them.
#[derive(Clone)]
pub struct Table {
    pub(super) format: Arc<dyn Format>,
    pub(super) filter: Option<Filter>,
    pub(super) index: Arc<ColumnIndex>,
    /// See [`Self::counting_every_row`].
    pub(super) counts_every_row: bool,
}

impl Table {
    pub(super) fn new(format: impl Format + 'static) -> Self {
        let index = Arc::new(ColumnIndex::new(format.columns()));
        Self { index, format: Arc::new(format), filter: None, counts_every_row: false }
    }

    /// Opens a file, a folder, a glob or a URL, as Parquet if its first file is that or at least
    /// half are named so, and otherwise as CSV. If it has only Arrow files, they are mapped.
    ///
    /// A mapped file must not be changed while the table or anything made from it lives. Its offsets are
    /// checked only once, so the process could crash. To replace it, rename another file to its name.
    ///
    /// # Errors
    /// If there are no such files, or they are damaged.
    pub fn open(source: impl AsRef<Path>) -> Result<Self> {
        let (kind, files) = find::any(source.as_ref())?;
        Self::of_files(kind, files)
    }

    pub(crate) fn of_files(kind: Kind, files: Files) -> Result<Self> {
        let feature = match kind {
            #[cfg(feature = "parquet")]
            Kind::Parquet => return Ok(Self::new(ParquetFiles::open(files)?)),
            #[cfg(feature = "arrow")]
            Kind::Arrow => return Ok(Self::new(ArrowFiles::open(files)?)),
            #[cfg(feature = "csv")]
            Kind::Csv => return Self::of_csv_files(files, &CsvOptions::default()),
            other => format!("{other:?}").to_lowercase(),
        };
        let file = files.describe(0);
        Err(Error::config(format_args!("{file}: reading it needs batchwell's `{feature}` feature")))
    }

    #[cfg(feature = "csv")]
    pub(crate) fn of_csv_files(files: Files, options: &CsvOptions) -> Result<Self> {
        Ok(Self::new(CsvFiles::open(files, options)?))
    }

    /// Opens Parquet files and reads their footers. Folders named `key=value` become columns.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    #[cfg(feature = "parquet")]
    pub fn parquet(source: impl AsRef<Path>) -> Result<Self> {
        Self::of_files(Kind::Parquet, find::files_of(source.as_ref(), Kind::Parquet)?)
    }

    /// Opens CSV or TSV files, compressed or not, and works out how the first was written.
    ///
    /// # Errors
    /// As for [`open`](Self::open), and if that is ambiguous; the message names the option to set.
    #[cfg(feature = "csv")]
    pub fn csv(source: impl AsRef<Path>, options: &CsvOptions) -> Result<Self> {
        Self::of_csv_files(find::files_of(source.as_ref(), Kind::Csv)?, options)
    }

    /// The columns.
    pub fn columns(&self) -> &[ColumnInfo] {
        self.format.columns()
    }

    /// The column with this name, or else the only one that differs just in letter case.
    ///
    /// # Errors
    /// If there is none; the message lists the columns.
    pub fn column(&self, name: &str) -> Result<&ColumnInfo> {
        self.position(name).map(|position| &self.columns()[position])
    }

    /// As [`column`](Self::column), for a name that may well be missing.
    pub(crate) fn column_if_any(&self, name: &str) -> Option<&ColumnInfo> {
        self.index.get(name).map(|position| &self.columns()[position])
    }

    /// The number of rows. A CSV file does not tell, and nor does a filtered table.
    pub fn rows(&self) -> Option<u64> {
        self.format.rows().filter(|_| self.filter.is_none())
    }

    /// Whether the files state each column's type. For CSV it is a guess from the first rows.
    pub(crate) fn is_typed(&self) -> bool {
        self.format.rows().is_some()
    }

    /// Whether a column only numbers the rows, as pandas's index does.
    pub(crate) fn is_index(&self, column: &ColumnInfo) -> bool {
        column.is_unnamed()
            || self.format.notes().is_some_and(|notes| notes.pandas_index.contains(&column.name))
    }

    /// Whether a column's kind is unknown, as its first rows are empty.
    pub(crate) fn starts_blank(&self, column: &ColumnInfo) -> bool {
        self.format.starts_blank(&column.name)
    }

    /// The names that the files give the numbers in a column.
    pub(crate) fn class_names(&self, column: &ColumnInfo) -> &[String] {
        self.format
            .notes()
            .and_then(|notes| notes.class_names.get(&column.name))
            .map_or(&[], Vec::as_slice)
    }

    /// Whether a row can be read by its number, without loading the table.
    pub(crate) fn is_mapped(&self) -> bool {
        self.format.is_mapped() && self.filter.is_none()
    }

    /// The files.
    pub fn files(&self) -> &Files {
        self.format.files()
    }

    pub(super) fn refuse(&self, message: impl Into<BoxError>) -> Error {
        Error::config(format_args!("{}: {}", self.files().describe(0), message.into()))
    }

    fn position(&self, name: &str) -> Result<usize> {
        self.index.find(self.columns(), name).map_err(|error| self.refuse(error))
    }

    /// The same table for a reader to which a row of nulls matters: as a step of a series, or as a sample.
    pub(crate) fn counting_every_row(&self) -> Self {
        Self { counts_every_row: true, ..self.clone() }
    }

    pub(super) fn counts_nulls_of(&self, column: &Column) -> bool {
        self.counts_every_row || column.fill.is_some()
    }

    pub(super) fn choose(&self, columns: &[Column]) -> Result<Vec<ChosenColumn>> {
        columns
            .iter()
            .map(|column| {
                Ok(ChosenColumn {
                    as_json: column.as_json,
                    nulls_count: self.counts_nulls_of(column),
                    ..ChosenColumn::at(self.readable(column)?)
                })
            })
            .collect()
    }

    pub(super) fn readable(&self, column: &Column) -> Result<usize> {
        require!(
            !matches!(column.ids, Some(Ids::Hashed(0))),
            "the column {:?} is hashed into 0 buckets",
            column.name
        );
        match self.position(&column.name)? {
            position if column.as_json && self.format.gives_json() => Ok(position),
            _ if column.as_json => Err(self.refuse(format!("the column {:?} is nested too deeply; store it as JSON or Parquet", column.name))),
            position if self.columns()[position].kind != ColumnKind::Unsupported => Ok(position),
            _ => Err(self.refuse(format!("the column {:?} cannot become a tensor: it is nested too deeply, or of an unknown type", column.name))),
        }
    }

    /// The stream in which `fill` writes each row from these columns: pictures or text, say.
    ///
    /// ```no_run
    /// # #[cfg(feature = "image")] {
    /// use batchwell::{Field, image::Transform, table::Table};
    ///
    /// let transform = Transform::train(224);
    /// let layout = (transform.field("image")?, Field::<i64, _>::new("label", []));
    /// let pictures = Table::open("data/")?.map(["image.bytes", "label"], layout, move |record, (image, mut label), cx| {
    ///     label.fill(record.get(1)?);
    ///     transform.apply(record.bytes(0)?, image, cx).map(drop)
    /// })?;
    /// # }
    /// # Ok::<(), batchwell::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a column is unknown or cannot be read.
    pub fn map<L, F>(
        &self,
        columns: impl IntoIterator<Item = impl Into<Column>>,
        layout: L,
        fill: F,
    ) -> Result<TableStream<L>>
    where
        L: Layout,
        F: Fn(Record<'_>, Row<'_, L>, &mut Context<'_>) -> Result<(), BoxError>
            + Send
            + Sync
            + 'static,
    {
        let columns: Vec<Column> = columns.into_iter().map(Into::into).collect();
        require!(!columns.is_empty(), "no columns were chosen");
        let scan = self.filtered_scan(self.choose(&columns)?, None)?;
        Ok(TableStream::new(scan, layout, FillMode::Custom(columns, Box::new(fill))))
    }

    /// The stream of some columns that has no fields, for a look at its blocks.
    pub(super) fn bare_stream(
        &self,
        columns: impl IntoIterator<Item = impl Into<Column>>,
    ) -> Result<TableStream<DynLayout>> {
        self.map(columns, DynLayout::new([]), |_, _, _| Ok(()))
    }

    /// Shows `visit` each row of these columns, in order and on this thread, until it breaks. A
    /// row that cannot be split into columns is shown as an error.
    ///
    /// # Errors
    /// If a column is unknown, a file cannot be read, or `visit` fails.
    pub fn for_each_record(
        &self,
        columns: impl IntoIterator<Item = impl Into<Column>>,
        mut visit: impl FnMut(Result<Record<'_>, BoxError>) -> Result<ControlFlow<()>, BoxError>,
    ) -> Result<()> {
        self.for_each_placed_record(columns, |_, record| visit(record))
    }

    /// The same, with each row's file.
    pub(super) fn for_each_placed_record(
        &self,
        columns: impl IntoIterator<Item = impl Into<Column>>,
        mut visit: impl FnMut(&str, Result<Record<'_>, BoxError>) -> Result<ControlFlow<()>, BoxError>,
    ) -> Result<()> {
        let stream = self.bare_stream(columns)?;
        let mut progress = Progress::new("reading a table", stream.partitions());
        let (recycler, mut spare) = (Recycler::current().with_reuse(), None);
        for partition in 0..stream.partitions() {
            let file = stream.scan.describe(partition);
            let visit_block = |block: &mut TableBlock, rows| {
                for row in 0..rows {
                    progress.step(partition)?;
                    if visit(&file, block.record(row, stream.columns()))?.is_break() {
                        return Ok(ControlFlow::Break(()));
                    }
                }
                Ok(ControlFlow::Continue(()))
            };
            if charging(&recycler, || scan_partition(&stream, partition, &mut spare, visit_block))?
                .is_break()
            {
                break;
            }
        }
        Ok(())
    }

    /// Reads a column of strings or integers, and lists in byte order the values that occur at least
    /// `min_count` times.
    ///
    /// # Errors
    /// If the column is unknown or cannot be read.
    pub fn vocabulary(&self, column: &str, min_count: u64) -> Result<Vocabulary> {
        let (mut counts, mut bytes) = (HashMap::<Vec<u8>, u64>::new(), 0);
        let mut loading = Loading::new("hash the column instead of listing its values");
        self.for_each_record([column], |record| {
            // A broken row fails later, where the error policy applies.
            let Ok(record) = record else { return Ok(ControlFlow::Continue(())) };
            record.for_each_word(|word| match counts.get_mut(word) {
                Some(count) => *count += 1,
                None => {
                    bytes += WORD_BYTES + 2 * word.len() as u64;
                    counts.insert(word.to_vec(), 1);
                }
            })?;
            loading.grow_to(bytes)?;
            Ok(ControlFlow::Continue(()))
        })?;
        let frequent = counts
            .into_iter()
            .filter(|&(_, count)| count >= min_count)
            .map(|(word, _)| String::from_utf8(word));
        let words = frequent.collect::<Result<BTreeSet<_>, _>>();
        words.map(Vocabulary::new).map_err(|_| {
            self.refuse(format!(
                "the column {column:?} holds bytes that are not UTF-8; hash it instead"
            ))
        })
    }
}

impl std::fmt::Debug for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Table")
            .field("files", self.files())
            .field("columns", &self.columns())
            .finish()
    }
}
