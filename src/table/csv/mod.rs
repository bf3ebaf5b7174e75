//! CSV and TSV. One thread finds where records end, and all threads share the reading and the splitting into fields.

mod dialect;
mod mid_file;
mod reader;
mod sample;
mod simd;
mod split;
mod syntax;

use std::sync::Arc;

use once_cell::race::OnceBox;

pub use self::dialect::CsvOptions;
use self::dialect::Dialect;
use self::reader::{CsvReader, TEXT_BYTES};
use super::ColumnInfo;
use super::piece::Piece;
use super::scan::{ChosenColumn, Format, Scan, WINDOW_BYTES};
use super::schema::ColumnIndex;
use crate::message::{listing, option};
use crate::source::{AnyState, Hints, Slicing};
use crate::storage::{Files, Lengths, PIECE_BYTES, Sequential, TextSlices};
use crate::{Ahead, BoxError, Error, Open, ReadContext, Result, StreamInfo};

// Shuffled orders and stored checkpoints depend on this size, so it may never change.
const SLICE_BYTES: u64 = 2 << 20;

pub(super) struct CsvFiles {
    files: Files,
    options: CsvOptions,
    /// The dialect of the first file with rows, or else with a header.
    first: Dialect,
    first_file: usize,
    /// By file. A file that is read in slices keeps its dialect here, so that each slice need not detect it.
    dialects: Box<[OnceBox<Option<Dialect>>]>,
    lengths: Option<Lengths>,
    /// What holds whichever columns are read.
    info: StreamInfo,
}

/// A column that is empty in the first file takes its kind from one of the next few.
fn find_kinds_of_blank_columns(
    first: &mut Dialect,
    files: &Files,
    first_file: usize,
    options: &CsvOptions,
) {
    const FILES_LOOKED_AT: usize = 32;
    for number in (first_file + 1..files.len()).take(FILES_LOOKED_AT) {
        if first.blank_columns.is_empty() {
            return;
        }
        // A damaged file is reported at its place in the order.
        let detect = || Dialect::detect(&files.open(number).ok()?, options).ok()?;
        let Some(later) = detect() else { continue };
        let index = ColumnIndex::new(&later.columns);
        first.blank_columns.retain(|&column| {
            let found = index.find(&later.columns, &first.columns[column].name).ok();
            let found = found.filter(|at| later.blank_columns.binary_search(at).is_err());
            found.inspect(|&at| first.columns[column].kind = later.columns[at].kind).is_none()
        });
    }
}

impl CsvFiles {
    pub fn open(files: Files, options: &CsvOptions) -> Result<Self> {
        let mut found = None;
        for number in 0..files.len() {
            let fail = |cause: BoxError| Error::at(files.describe(number), cause);
            let file = files.open(number).map_err(|cause| fail(cause.into()))?;
            let Some(dialect) = Dialect::detect(&file, options).map_err(fail)? else { continue };
            let has_rows = dialect.line_bytes.is_some();
            if has_rows || found.is_none() {
                found = Some((dialect, number, file));
            }
            if has_rows {
                break;
            }
        }
        let empty = || Error::data(format_args!("{}: the file is empty", files.describe(0)));
        let (mut first, first_file, file) = found.ok_or_else(empty)?;
        find_kinds_of_blank_columns(&mut first, &files, first_file, options);
        let input = Sequential::open_text(&file, None);
        let input = input.map_err(|cause| Error::at(files.describe(first_file), cause))?;
        let mut info = StreamInfo { reader_bytes: input.held_bytes(), ..StreamInfo::default() };
        info.hints = Hints::of_files(input.offset().is_none());
        let slices = Arc::new(TextSlices(files.clone()));
        info.hints.slicing = Some(Slicing { files: slices, slice_bytes: SLICE_BYTES, rows: None });
        info.hints.least_total_bytes = files.typical_total_bytes()?;
        let lengths = Lengths::of(&files);
        info.source.fingerprint = files.fingerprint_with_lengths()?
            ^ first.fingerprint
            ^ u64::from(first.keeps_empty_rows);
        info.source.digest = files.digest()?;
        let dialects = (0..files.len()).map(|_| OnceBox::new()).collect();
        Ok(Self { files, options: options.clone(), first, first_file, dialects, lengths, info })
    }
}

impl Format for CsvFiles {
    fn starts_blank(&self, column: &str) -> bool {
        self.first.blank_columns.iter().any(|&at| self.first.columns[at].name == column)
    }

    fn files(&self) -> &Files {
        &self.files
    }

    fn columns(&self) -> &[ColumnInfo] {
        &self.first.columns
    }

    fn rows(&self) -> Option<u64> {
        None
    }

    fn scan(
        self: Arc<Self>,
        columns: Vec<ChosenColumn>,
        row_bytes: Option<u64>,
    ) -> Result<Box<dyn Scan>> {
        // A block that keeps its columns keeps them as text, since shuffled orders depend on its size.
        let own = |column: ChosenColumn| ChosenColumn {
            as_f32: column.as_f32 && row_bytes.is_some(),
            ..column
        };
        let columns = columns.into_iter().map(own).collect();
        Ok(Box::new(CsvScan { table: self, columns, row_bytes }))
    }
}

struct CsvScan {
    table: Arc<CsvFiles>,
    columns: Vec<ChosenColumn>,
    row_bytes: Option<u64>,
}

impl CsvScan {
    /// Where the chosen columns are in another file, which may have them in another order.
    fn positions(&self, dialect: &Dialect) -> Result<Vec<ChosenColumn>, BoxError> {
        let CsvFiles { first, files, first_file, options, .. } = &*self.table;
        let differs = |how: String| {
            let names =
                |dialect: &Dialect| listing(dialect.columns.iter().map(|column| &column.name));
            let (own, other, first_file) =
                (names(dialect), names(first), files.describe(*first_file));
            format!("its columns are {own}, but those of {first_file} are {other}: {how}")
        };
        if options.reads_all_numbers {
            let index = ColumnIndex::new(&first.columns);
            let mut numeric =
                dialect.columns.iter().filter(|own| own.is_numeric() && !own.is_unnamed());
            if let Some(extra) = numeric.find(|own| index.find(&first.columns, &own.name).is_err())
            {
                return Err(differs(format!(
                    "it has {extra} too; choose the columns ({})",
                    option("columns")
                ))
                .into());
            }
        }
        let index = ColumnIndex::new(&dialect.columns);
        let find = |&column: &ChosenColumn| {
            let name = &first.columns[column.position].name;
            let found = index
                .find(&dialect.columns, name)
                .map(|position| ChosenColumn { position, ..column });
            found.map_err(|_| differs(format!("it needs one column {name:?}")).into())
        };
        self.columns.iter().map(find).collect()
    }
}

impl Scan for CsvScan {
    fn partitions(&self) -> usize {
        self.table.files.len()
    }

    fn describe(&self, partition: usize) -> String {
        self.table.files.describe(partition)
    }

    fn info(&self) -> StreamInfo {
        let CsvFiles { files, first, lengths, info: common, .. } = &*self.table;
        let line_bytes = first.line_bytes.unwrap_or(TEXT_BYTES);
        let row_bytes = self
            .row_bytes
            .unwrap_or(line_bytes as u64 + 8 * (self.columns.len() as u64 + 1))
            .max(1);
        let block_rows = (TEXT_BYTES / line_bytes).max(1);
        let mut info = StreamInfo {
            block_rows,
            block_bytes: block_rows as u64 * row_bytes,
            shuffle_window: (WINDOW_BYTES / (row_bytes + 8)).clamp(64, 1 << 20) as usize,
            ..common.clone()
        };
        info.hints.bound_by(*lengths, row_bytes as f64 / line_bytes as f64, TEXT_BYTES as u64);
        // Without its other columns, a row takes less than its line.
        let kept_share = self
            .row_bytes
            .map_or(self.columns.len() as f64 / first.columns.len() as f64 / 4.0, |bytes| {
                bytes as f64 / line_bytes as f64
            });
        info.hints.least_total_bytes = (common.hints.least_total_bytes as f64 * kept_share) as u64;
        // The text, and its fields with their ends in vectors that have room to spare.
        let text =
            lengths.map_or(TEXT_BYTES, |lengths| lengths.largest.min(TEXT_BYTES as u64) as usize);
        let fields = text + 8 * (text / line_bytes) * (self.columns.len() + 1);
        info.hints.bytes_for_each_read = (text + fields + fields / 2) as u64;
        info.source.held_bytes = files.held_bytes();
        info.source.fetch_bytes = files.fetch_bytes();
        info
    }

    fn open(&self, request: Open<AnyState>) -> Result<AnyState, BoxError> {
        drop(request.spare);
        let CsvFiles { files, options, first, first_file, dialects, .. } = &*self.table;
        let file = files.open(request.partition)?;
        // Finding the dialect reads the front, and the rows start there too.
        let is_at_front = request.position.is_none() && request.slice.is_none();
        let _front = is_at_front.then(|| file.fetch_ahead(0..PIECE_BYTES));
        let detect = || Dialect::detect(&file, options);
        let dialect = match request.slice {
            _ if request.partition == *first_file => Some(first.clone()),
            Some(_) => {
                dialects[request.partition].get_or_try_init(|| detect().map(Box::new))?.clone()
            }
            None => detect()?,
        };
        let Some(dialect) = dialect else { return Ok(Box::new(None::<CsvReader>)) };
        let (file, start) = match &request.slice {
            Some(bytes) => file.slice(bytes, |text| mid_file::record_start(text, &dialect))?,
            None => (file, None),
        };
        let position = request.position.or(start);
        let knows_rows_before = request.knows_rows_before && start.is_none();
        let rows_before = if knows_rows_before { request.rows_before } else { 0 };
        let mut reader =
            CsvReader::open(&file, self.positions(&dialect)?, dialect, position, rows_before)?;
        reader.counted_from = position.filter(|_| !knows_rows_before);
        reader.refuses_empty_rows =
            options.keep_empty_rows.is_none() && self.columns.iter().all(|own| own.nulls_count);
        Ok(Box::new(Some(reader)))
    }

    fn read(
        &self,
        reader: &mut AnyState,
        pieces: &mut Vec<Piece>,
        cx: &ReadContext<'_>,
    ) -> Result<(), BoxError> {
        pieces.iter_mut().for_each(|piece| piece.rows = 0);
        reader
            .downcast_mut::<Option<CsvReader>>()
            .and_then(Option::as_mut)
            .map_or(Ok(()), |reader| reader.read(pieces, cx))
    }

    fn fetch_ahead(&self, partitions: std::ops::Range<usize>) -> Ahead {
        partitions.map(|number| self.table.files.fetch_ahead(number)).collect()
    }

    fn position(&self, reader: &AnyState) -> Option<u64> {
        reader.downcast_ref::<Option<CsvReader>>()?.as_ref()?.offset()
    }
}
