//! The files of a table, and what their footers tell.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Mutex};

use super::folders::{folder_column, folder_keys};
use super::footer::Footer;
use super::group::{CHANGED, OpenGroup, RowGroup};
use super::summary::{FileSummary, GroupSummary, Summarizer};
use crate::order::fingerprint;
use crate::prepare::Task;
use crate::source::Digest;
use crate::storage::{File, Files};
use crate::system::fork::PerProcess;
use crate::system::lock;
use crate::table::merge::MergedColumns;
use crate::table::notes::{Notes, class_names};
use crate::{BoxError, Error, Result};

/// Files stay open until this many others have been used.
const OPEN_FILES: usize = 16;

pub(in crate::table) struct ParquetFiles {
    pub(super) files: Arc<Files>,
    /// Those in the files, then those in folder names.
    pub(super) merged: MergedColumns,
    pub(super) notes: Notes,
    pub(super) digest: Digest,
    /// What is known of the columns that are stored in the files. Any after them in `merged` come from folder names.
    pub(super) stored: Arc<Summarizer>,
    /// None for a file of no bytes at all, which some writers leave.
    pub(super) summaries: Vec<Option<FileSummary>>,
    pub(super) is_remote: bool,
    recent: PerProcess<Mutex<VecDeque<(usize, File)>>>,
}

/// Runs `read` on a file unless it is empty.
fn with_file<T>(
    files: &Files,
    number: usize,
    read: impl FnOnce(File) -> Result<T, BoxError>,
) -> Result<Option<T>> {
    let file = files.open(number).map_err(BoxError::from);
    let result =
        file.and_then(|file| Some(file).filter(|file| !file.is_empty()).map(read).transpose());
    result.map_err(|cause| Error::at(files.describe(number), cause))
}

/// Adds what the files after the first hold, and the columns that folders name.
fn merge_files(merged: &mut MergedColumns, files: &Files, summaries: &[Option<FileSummary>]) {
    let present =
        || summaries.iter().enumerate().filter_map(|(n, summary)| Some((n, summary.as_ref()?)));
    let mut seen = HashSet::new();
    for (number, summary) in present().filter(|(_, own)| seen.insert(Arc::as_ptr(&own.schema))) {
        if let Some(columns) = &summary.schema.other_columns {
            merged.add_file(&files.describe(number), columns);
        }
    }
    let keys_of = |number| folder_keys(&files.name(number));
    for key in present().take(1).flat_map(|(first, _)| keys_of(first)) {
        if merged.contains(&key) {
            continue;
        }
        let lacking = present().find(|(number, _)| !keys_of(*number).contains(&key));
        let position = merged.push(folder_column(files, key));
        if let Some((number, _)) = lacking {
            let difference = format!("its folders give the columns {:?}", keys_of(number));
            merged.refuse(position, &files.describe(number), difference);
        }
    }
}

impl ParquetFiles {
    pub fn open(files: Files) -> Result<Self> {
        let files = Arc::new(files);
        let begin = |number| {
            with_file(&files, number, |file| {
                let footer = Footer::read(&file)?;
                let names = footer.note(b"huggingface").map(class_names).unwrap_or_default();
                Ok((Arc::new(Summarizer::new(&footer)?), names, number, file.is_remote()))
            })
        };
        let first = (0..files.len()).find_map(|number| begin(number).transpose());
        let empty = || Error::data(format_args!("{}: the file is empty", files.describe(0)));
        let (stored, class_names, first_file, is_remote) = first.ok_or_else(empty)??;

        let task = match is_remote {
            true => Task::that_waits("reading footers", files.len()),
            false => Task::new("reading footers", files.len()),
        };
        let (listed, summarizer) = (Arc::clone(&files), Arc::clone(&stored));
        let summaries = task.map(
            |number| files.describe(number),
            move |number, _| with_file(&listed, number, |file| summarizer.summarize(&file)),
        )?;

        let mut merged = MergedColumns::new(files.describe(first_file), stored.columns.clone());
        merge_files(&mut merged, &files, &summaries);
        let present = || summaries.iter().flatten();
        let pandas_index =
            present().flat_map(|summary| summary.pandas_index.iter().cloned()).collect();
        // Footers hold each chunk's size and range of values, and are known for remote files too.
        let entries =
            present().flat_map(|summary| summary.groups.iter().map(|group| group.entry_hash));
        let digest = Digest { sizes: Some(fingerprint(entries)), ..files.digest()? };
        let (notes, recent) = (Notes { pandas_index, class_names }, PerProcess::new());
        Ok(Self { files, merged, notes, digest, stored, summaries, is_remote, recent })
    }

    pub(super) fn groups(&self, file: usize) -> &[GroupSummary] {
        self.summaries[file].as_ref().map_or(&[], |summary| &summary.groups)
    }

    pub(super) fn all_groups(&self) -> impl Iterator<Item = &GroupSummary> {
        (0..self.files.len()).flat_map(|file| self.groups(file))
    }

    /// Opens a row group, by the number of its file and its own. `known` saves parsing it again.
    pub(super) fn open_group(
        &self,
        id: (usize, usize),
        known: Option<Arc<RowGroup>>,
    ) -> Result<OpenGroup, BoxError> {
        let summary = self.summaries[id.0].as_ref().ok_or(CHANGED)?;
        let file = self.file(id.0)?;
        if file.len() != summary.len {
            return Err(CHANGED.into());
        }
        let group = known.map_or_else(|| RowGroup::read(&file, summary, id).map(Arc::new), Ok)?;
        Ok(OpenGroup { file, group, ahead: Arc::default() })
    }

    pub(super) fn file(&self, number: usize) -> Result<File, BoxError> {
        let recent = self.recent.get();
        if let Some((_, file)) = lock(recent).iter().find(|(own, _)| *own == number) {
            return Ok(file.clone());
        }
        let file = self.files.open(number)?;
        let mut recent = lock(recent);
        recent.truncate(OPEN_FILES - 1);
        recent.push_front((number, file.clone()));
        Ok(file)
    }
}
