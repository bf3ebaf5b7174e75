//! The metadata files in a folder of pictures or of sound, as Hugging Face has them.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::captions::Captions;
use super::files::Labels;
use super::stretches::StretchColumns;
use crate::audio::Stretch;
use crate::open::job::Job;
use crate::open::records::Records;
use crate::open::{Options, labels};
use crate::storage::{Files, Kind, Medium};
use crate::{BoxError, Error, Result};

const NAMES: [&str; 3] = ["metadata.jsonl", "metadata.csv", "metadata.parquet"];
const PATH_COLUMN: &str = "file_name";

/// Each metadata file, as a list of its own.
pub(super) fn files_in(files: &Files) -> Vec<Files> {
    let alone = |path: &[u8]| {
        let name = path.rsplit(|&byte| byte == b'/').next()?;
        NAMES.iter().find(|known| known.as_bytes().eq_ignore_ascii_case(name))?;
        let mut alone = files.emptied();
        alone.push(path);
        Some(alone)
    };
    (0..files.len()).filter_map(|number| alone(files.name_bytes(number))).collect()
}

pub(super) fn asks_for_folders(options: &Options) -> bool {
    options.label.as_deref() == Some("folder")
}

pub(super) struct Metadata {
    tables: Vec<Records>,
    path_key: String,
}

#[derive(Default)]
struct Row {
    /// From the source's folder.
    path: Vec<u8>,
    label: Value,
    caption: String,
    stretch: Stretch,
}

impl Metadata {
    /// None if there are no such files, or they are about something else.
    pub fn open(job: &mut Job<'_>, files: &[Files]) -> Result<Option<Self>> {
        let (options, mut tables) = (job.options, Vec::new());
        let path_key = options.column.clone().unwrap_or_else(|| PATH_COLUMN.to_owned());
        let is_needed = options.column.is_some()
            || options.filter.is_some()
            || options.tokenizer.is_some()
            || options.label.is_some();
        for file in files {
            let records = Records::of_files(
                job,
                Kind::of_name(&file.name(0)).unwrap_or(Kind::JsonLines),
                file.clone(),
            )?;
            if !is_needed && !records.has(&path_key) {
                job.note(format_args!(
                    "{} is not read, as it has no column {path_key:?} (--column chooses one)",
                    file.describe(0)
                ));
                return Ok(None);
            }
            job.inputs.push(Arc::new(file.clone()));
            job.uses("column");
            records.refuse_column_of_splits(options)?;
            tables.push(records.filtered(options)?);
        }
        Ok((!tables.is_empty()).then_some(Self { tables, path_key }))
    }

    /// The keys of the label, unless that is the folder.
    fn label_keys(&self, job: &mut Job<'_>, files: &Files) -> Vec<String> {
        let top = |number| files.name(number).split_once('/').map(|(top, _)| top.to_owned());
        let has_class_folders = top(0) != top(files.len() - 1) && job.options.label.is_none();
        if (asks_for_folders(job.options) && !self.tables[0].has("folder"))
            || labels::likely_key(&self.tables[0], job.options).is_none()
        {
            return Vec::new();
        }
        if has_class_folders && !job.takes_new_way() {
            Vec::new()
        } else {
            labels::keys_for_media(job, &self.tables[0])
        }
    }

    /// Leaves `files` with one for each row, in the order of their paths, and gives the job their captions
    /// and stretches. With `needs_all`, each row must have its file. None if the rows give no labels.
    pub fn apply(
        &self,
        job: &mut Job<'_>,
        files: &mut Files,
        needs_all: bool,
    ) -> Result<Option<Labels>> {
        let (keys, list) = (self.label_keys(job, files), self.tables[0].files().describe(0));
        let rule = (!keys.is_empty()).then(|| {
            labels::decide(job, &keys, self.tables[0].strings(), |survey| {
                self.tables.iter().try_for_each(|records| records.survey(&keys, survey))
            })
        });
        let (mut labels, captions) =
            (rule.transpose()?.map(Labels::new), Captions::in_records(job, &self.tables[0])?);
        let columns = if job.medium == Medium::Audio {
            StretchColumns::with_start(&self.tables[0])?
        } else {
            None
        };
        let columns = columns.filter(|_| job.takes_new_way());
        let mut rows = Vec::new();
        for records in &self.tables {
            rows.extend(self.rows_of(
                records,
                &keys,
                labels.as_mut(),
                captions.as_ref(),
                columns.as_ref(),
            )?);
        }
        let numbers: HashMap<_, _> =
            (0..files.len()).map(|number| (files.name_bytes(number), number)).collect();
        let (mut found, mut missing) = (Vec::new(), Vec::new());
        for row in rows {
            match numbers.get(&*row.path) {
                Some(&number) => found.push((number, row)),
                None => missing.push(row.path),
            }
        }
        let noun = job.medium.noun();
        if let Some(first) = missing.first().filter(|_| needs_all || found.is_empty()) {
            let (count, first) = (missing.len(), String::from_utf8_lossy(first));
            let advice = if found.is_empty() {
                ""
            } else {
                "; to skip such rows, name this file as the source, with --on-error skip"
            };
            return Err(Error::at(
                list,
                format!("it names {count} {noun}s that are not there, such as {first:?}{advice}"),
            ));
        } else if labels.is_none()
            && captions.is_none()
            && columns.is_none()
            && job.options.filter.is_none()
        {
            return Ok(None);
        } else if found.is_empty() {
            return Err(Error::at(list, format!("none of the {noun}s is in a row that is kept")));
        }
        found.sort_by_key(|(number, _)| *number);
        let found = without_repeats(found, job).map_err(|cause| Error::at(&list, cause))?;
        let numbers: Vec<_> = found.iter().map(|(number, _)| *number).collect();
        let unlisted = (0..files.len()).filter(|number| numbers.binary_search(number).is_err());
        if let Some(first) = unlisted.clone().next().filter(|_| job.options.filter.is_none()) {
            job.note(format_args!(
                "left out {} {noun}s that {list} does not name, such as {}",
                unlisted.count(),
                files.describe(first)
            ));
        }
        files.select(&numbers);
        job.choice.files = files.len();
        let mut texts = Vec::new();
        for (_, Row { label, caption, stretch, .. }) in found {
            labels
                .iter_mut()
                .try_for_each(|labels| labels.push(label.clone()))
                .map_err(|cause| Error::at(&list, cause))?;
            job.stretches.extend(columns.as_ref().map(|_| stretch));
            texts.push(caption);
        }
        captions.into_iter().try_for_each(|captions| captions.attach(job, &texts))?;
        if labels.is_some() {
            job.choice.label = Some(format!("{} in {list}", keys.join(", ")));
        }
        Ok(labels)
    }

    fn rows_of(
        &self,
        records: &Records,
        keys: &[String],
        mut labels: Option<&mut Labels>,
        captions: Option<&Captions>,
        columns: Option<&StretchColumns>,
    ) -> Result<Vec<Row>> {
        let (own, mut rows) = (records.files().name_bytes(0), Vec::new());
        let folder = &own[..memchr::memrchr(b'/', own).map_or(0, |slash| slash + 1)];
        records.for_each_path(&self.path_key, keys, |path, label| {
            labels.iter_mut().try_for_each(|labels| labels.check(&label))?;
            let parts = path
                .split(|byte| matches!(byte, b'/' | b'\\'))
                .filter(|part| !matches!(part, [] | [b'.']));
            rows.push(Row {
                path: [folder, &parts.collect::<Vec<_>>().join(&b'/')].concat(),
                label,
                ..Row::default()
            });
            Ok(())
        })?;
        if let Some(captions) = captions {
            let mut rows = rows.iter_mut();
            records.for_each_path(
                &self.path_key,
                std::slice::from_ref(&captions.name),
                |_, caption| {
                    rows.next().ok_or("the file has changed")?.caption = captions.text(caption)?;
                    Ok(())
                },
            )?;
        }
        let stretches = columns.map(|columns| columns.read(records)).transpose()?;
        rows.iter_mut()
            .zip(stretches.into_iter().flatten())
            .for_each(|(row, stretch)| row.stretch = stretch);
        Ok(rows)
    }
}

/// A file comes once for each of its captions or stretches. Rows that say the same are one.
fn without_repeats(
    rows: Vec<(usize, Row)>,
    job: &mut Job<'_>,
) -> Result<Vec<(usize, Row)>, BoxError> {
    let mut kept = Vec::<(usize, Row)>::new();
    for (number, row) in rows {
        let of_file =
            || kept.iter().rev().take_while(|(own, _)| *own == number).map(|(_, own)| own);
        let is_same_clip = |own: &&Row| {
            (own.stretch.offset, own.stretch.duration) == (row.stretch.offset, row.stretch.duration)
        };
        let path = String::from_utf8_lossy(&row.path);
        match of_file().find(is_same_clip) {
            Some(own) if own.label != row.label => {
                return Err(format!(
                    "{path:?} has the label {}, but an earlier row gives this file the label {}",
                    row.label, own.label
                )
                .into());
            }
            Some(own) if job.medium == Medium::Audio && own.caption != row.caption => {
                return Err(format!(
                    "an earlier row gives the file {path:?} the transcript {:?}",
                    own.caption
                )
                .into());
            }
            Some(_)
                if of_file().filter(is_same_clip).any(|own| own.caption == row.caption)
                    || !job.takes_new_way() => {}
            _ => kept.push((number, row)),
        }
    }
    Ok(kept)
}
