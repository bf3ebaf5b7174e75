//! Parquet. Pages stream through the `parquet` crate's column readers, a few at a time, so memory
//! does not depend on the size of a row group.

mod column;
mod column_state;
mod file;
mod header;
mod pages;
mod partitions;
mod reader;
mod schema;
mod sizes;

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use self::file::{Footer, GroupSummary, OpenFile};
use super::number::parse_date;
use super::scan::{Chosen, Format, Scan};
use super::{ColumnInfo, ColumnKind};
use crate::error::catch;
use crate::source::measure_with;
use crate::storage::Files;
use crate::util::lock;
use crate::{BoxError, Error, Result};

/// Files stay open until this many others have been used.
const OPEN_FILES: usize = 16;
/// A shuffle comes back to a file for each of its ranges, so this much of the footers is kept.
const KEPT_FOOTER_BYTES: u64 = 64 << 20;

pub(super) struct ParquetFiles {
    files: Files,
    /// Those in the files, then those in folder names.
    columns: Vec<ColumnInfo>,
    stored_columns: usize,
    /// Each file's row groups.
    groups: Vec<Vec<GroupSummary>>,
    kept_footers: Vec<Option<Arc<Footer>>>,
    kept_footer_bytes: u64,
    recent: Mutex<VecDeque<(usize, Arc<OpenFile>)>>,
}

/// The `key=value` folders of a path. Spark writes a null as Hive does.
fn folder_values(name: &str) -> impl Iterator<Item = (String, Option<String>)> {
    let decoded =
        |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let pairs = name
        .rsplit_once('/')
        .into_iter()
        .flat_map(|(folders, _)| folders.split('/'))
        .filter_map(|folder| folder.split_once('='));
    pairs.map(move |(key, value)| {
        (decoded(key), (value != "__HIVE_DEFAULT_PARTITION__").then(|| decoded(value)))
    })
}

impl ParquetFiles {
    pub fn open(files: Files) -> Result<Self> {
        let read = |number: usize| {
            let opened = catch(|| {
                let file = files.open(number)?;
                // Some writers leave parts of no bytes at all.
                (!file.is_empty()).then(|| OpenFile::read(file)).transpose()
            });
            opened.map_err(|cause| Error::at(files.describe(number), cause))
        };
        let first = (0..files.len())
            .find_map(|number| Some(read(number).transpose()?.map(|file| (number, file))));
        let (first_number, first) = first.unwrap_or_else(|| {
            Err(Error::data(format_args!("{}: the file is empty", files.describe(0))))
        })?;
        let mut columns: Vec<_> =
            first.footer.columns.iter().map(|column| column.info.clone()).collect();
        let keys = |number: usize| {
            folder_values(&files.name(number)).map(|(key, _)| key).collect::<Vec<_>>()
        };
        let kept_bytes = AtomicU64::new(0);
        let summarize = |(): &mut (), number| {
            let Some(file) = read(number)? else { return Ok((Vec::new(), None)) };
            let own = || file.footer.columns.iter().map(|column| &column.info);
            let extra = own()
                .find(|info| !columns.contains(info))
                .map(|info| format!("it has the column {info}"));
            let missing = || {
                columns
                    .iter()
                    .find(|info| own().all(|own| own != *info))
                    .map(|info| format!("it lacks the column {info}"))
            };
            let elsewhere = || {
                (keys(number) != keys(first_number))
                    .then(|| format!("its folders give the columns {:?}", keys(number)))
            };
            let summary = match (!own().eq(&columns))
                .then(|| extra.or_else(missing))
                .flatten()
                .or_else(elsewhere)
            {
                Some(difference) => Err(format!(
                    "its schema differs from that of {}: {difference}",
                    files.describe(first_number)
                )
                .into()),
                None => catch(|| file.summarize()),
            };
            let groups = summary.map_err(|cause| Error::at(files.describe(number), cause))?;
            let add =
                |kept| Some(kept + file.footer_bytes()).filter(|&all| all <= KEPT_FOOTER_BYTES);
            let is_kept = kept_bytes.fetch_update(Relaxed, Relaxed, add).is_ok();
            Ok((groups, is_kept.then_some(file.footer)))
        };
        // Footers are waited for, not computed.
        let threads = first.file.is_remote().then_some(16);
        let summaries = measure_with(files.len(), threads, || Ok(()), summarize)?;
        let (groups, kept_footers) = summaries.into_iter().unzip();
        let stored_columns = columns.len();
        for name in keys(first_number)
            .into_iter()
            .filter(|key| first.footer.columns.iter().all(|column| column.info.name != *key))
        {
            let value_in = |number| {
                folder_values(&files.name(number))
                    .find(|(key, _)| *key == name)
                    .and_then(|(_, value)| value)
            };
            let values = || (0..files.len()).filter_map(value_in);
            let kind = if values().all(|value| value.parse::<i64>().is_ok()) {
                ColumnKind::Integer
            } else if values().all(|value| value.contains('.') && value.parse::<f64>().is_ok()) {
                ColumnKind::Float
            } else if values().all(|value| parse_date(value.as_bytes()).is_some()) {
                ColumnKind::Date
            } else {
                ColumnKind::Text
            };
            columns.push(ColumnInfo { name, kind, is_list: false });
        }
        let (kept_footer_bytes, recent) = (kept_bytes.into_inner(), Mutex::default());
        Ok(Self { files, columns, stored_columns, groups, kept_footers, kept_footer_bytes, recent })
    }

    fn file(&self, number: usize) -> Result<Arc<OpenFile>, BoxError> {
        if let Some((_, file)) = lock(&self.recent).iter().find(|(own, _)| *own == number) {
            return Ok(Arc::clone(file));
        }
        let file = self.files.open(number)?;
        let (is_same, file) = match &self.kept_footers[number] {
            Some(kept) => {
                (kept.file_len == file.len(), OpenFile { file, footer: Arc::clone(kept) })
            }
            None => {
                let file = OpenFile::read(file)?;
                (file.summarize()? == self.groups[number], file)
            }
        };
        if !is_same {
            return Err("the file has changed since it was opened".into());
        }
        let file = Arc::new(file);
        let mut recent = lock(&self.recent);
        recent.truncate(OPEN_FILES - 1);
        recent.push_front((number, Arc::clone(&file)));
        Ok(file)
    }
}

impl Format for ParquetFiles {
    fn files(&self) -> &Files {
        &self.files
    }

    fn columns(&self) -> &[ColumnInfo] {
        &self.columns
    }

    fn rows(&self) -> Option<u64> {
        Some(self.groups.iter().flatten().map(|group| group.rows).fold(0, u64::saturating_add))
    }

    fn scan(
        self: Arc<Self>,
        columns: Vec<Chosen>,
        row_bytes: Option<u64>,
    ) -> Result<Box<dyn Scan>> {
        Ok(Box::new(reader::ParquetScan::new(self, columns, row_bytes)?))
    }
}
