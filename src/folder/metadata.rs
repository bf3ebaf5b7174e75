//! Gives the files of a folder the rows that name them.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use super::listed::{add_bad_row, path_in};
use super::pairing::{By, pair_exactly};
use super::records::{Origin, folder_value};
use super::sidecars::Sidecars;
use super::{FileList, FolderRecords};
use crate::message::option_as;
use crate::record::{Check, Container, Form, Key, Keys, LoadedRecords, Record, Value, Values};
use crate::storage::{Files, Kind};
use crate::{BoxError, Error, Result};

pub(crate) struct Metadata {
    /// Each with the folder that its paths start from.
    pub tables: Vec<(Vec<u8>, Arc<dyn Container>)>,
    pub path_key: String,
    pub by: By,
    /// Whether a row may name a file that is not in the list.
    pub allow_missing: bool,
    pub is_filtered: bool,
}

/// All the rows. Paths start from the root of the folder.
struct MetadataRows {
    names: Files,
    /// For each key that names one more file, such as a mask: its position, and each row's path.
    more_files: Vec<(usize, Files)>,
    values: LoadedRecords,
    /// Each list that was read, with its first row.
    table_starts: Vec<(usize, String)>,
}

/// A row, and the file that it names, which is the last of `names`.
struct RowValues<'a> {
    row: Record<'a>,
    origins: &'a [Origin],
    names: &'a Files,
}

impl Values for RowValues<'_> {
    fn get(&self, key: &Key) -> Result<Value<'_>, BoxError> {
        match self.origins[key.at] {
            Origin::Row => self.row.get(key),
            Origin::Folder => folder_value(self.names, self.names.len() - 1),
            _ => Ok(Value::Text(self.names.name(self.names.len() - 1))),
        }
    }
}

impl Metadata {
    /// A record for each row, in the order of the files. With `only_first`, for each file's first row.
    pub fn join(
        &self,
        files: &Files,
        keys: &Keys,
        check: &Check<'_>,
        only_first: bool,
        notes: &mut Vec<String>,
    ) -> Result<FolderRecords> {
        let first_table = &*self.tables[0].1;
        let origin = |key: &Key| {
            let is_in_rows = first_table.has(&key.name);
            let may_be_beside = keys.are_for_fields && !is_in_rows && !key.is_optional;
            let sidecars =
                || may_be_beside.then(|| Sidecars::find(files, &key.name))?.map(Origin::Sidecar);
            Origin::of(key)
                .filter(|own| matches!(own, Origin::File) || !is_in_rows)
                .or_else(sidecars)
        };
        let mut origins: Vec<_> =
            keys.iter().map(|key| origin(key).unwrap_or(Origin::Row)).collect();
        // A row whose file is not read may name a folder that is no class.
        let may_stray =
            self.allow_missing && origins.iter().any(|own| matches!(own, Origin::Folder));
        let check: &Check<'_> = if may_stray || keys.are_for_fields { &|_| Ok(()) } else { check };
        let MetadataRows { names, more_files, values: rows, table_starts } =
            self.read(files, keys, &origins, check)?;
        let kind = keys
            .iter()
            .find_map(|key| if let Form::File(kind) = key.form { Some(kind) } else { None });
        let (list, plural) = (first_table.files().describe(0), kind.map_or("files", Kind::plural));
        let pairs = pair_exactly(files, &names, self.by);
        let mut are_found = vec![false; names.len()];
        pairs.iter().for_each(|&(_, row)| are_found[row] = true);
        let mut missing = (0..names.len()).filter(|&row| !are_found[row]);
        if let Some(row) = missing.next().filter(|_| !self.allow_missing || pairs.is_empty()) {
            let (count, name) = (1 + missing.count(), names.name(row));
            let advice = match pairs.is_empty() || matches!(self.by, By::Stem) {
                true => String::new(),
                false => format!(
                    "; to skip such rows, name this file as the source, with {}",
                    option_as("on_error", "skip")
                ),
            };
            let list =
                &table_starts[table_starts.partition_point(|(first, _)| *first <= row) - 1].1;
            return Err(Error::at(
                list,
                format!("it names {count} {plural} that are not there, such as {name:?}{advice}"),
            ));
        } else if pairs.is_empty() {
            return Err(Error::at(list, format!("none of the {plural} is in a row that is kept")));
        }
        let pairs = match keys.are_for_fields {
            true => pairs,
            false => without_repeats(&pairs, &rows, keys, kind, only_first, &names)
                .map_err(|cause| Error::at(&list, cause))?,
        };
        let (numbers, row_numbers): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        let mut unlisted = (0..files.len()).filter(|number| numbers.binary_search(number).is_err());
        if let Some(first) = unlisted.next().filter(|_| !self.is_filtered) {
            let (count, first) = (1 + unlisted.count(), files.describe(first));
            notes.push(format!(
                "left out {count} {plural} that {list} does not name, such as {first}"
            ));
        }
        let mut files = files.clone();
        files.select(&numbers);
        for origin in &mut origins {
            if let Origin::Sidecar(own) = origin {
                own.numbers = numbers.iter().map(|&number| own.numbers[number]).collect();
            }
        }
        for (at, paths) in more_files {
            origins[at] = Origin::Beside(Arc::new(paths), row_numbers[..].into());
        }
        let (rows, row_numbers) = (Some(Arc::new(rows)), Some(row_numbers.into()));
        Ok(FolderRecords { list: FileList::unlabeled(files), origins, rows, row_numbers })
    }

    fn read(
        &self,
        files: &Files,
        keys: &Keys,
        origins: &[Origin],
        check: &Check<'_>,
    ) -> Result<MetadataRows> {
        let is_in_rows = |key: &Key| matches!(origins[key.at], Origin::Row);
        // Every key keeps its position. Those that the rows lack read the path instead.
        let mut read = Keys::default();
        for key in keys.iter() {
            match is_in_rows(key) {
                true if key.is_optional => read.add_optional(&key.name, key.form),
                true => read.add(&key.name, key.form),
                false => read.add(&self.path_key, Form::Any),
            };
        }
        let path_key = read.add(&self.path_key, Form::File(Kind::Text));
        let (mut names, mut rows) = (files.emptied(), LoadedRecords::new(keys, is_in_rows));
        let names_file = |key: &&Key| is_in_rows(key) && matches!(key.form, Form::File(_));
        let mut more_files: Vec<_> =
            keys.iter().filter(names_file).map(|key| (key.at, files.emptied())).collect();
        let mut table_starts = Vec::<(usize, String)>::new();
        for (folder, table) in &self.tables {
            table.scan(&read, &mut |list, row| {
                if table_starts.last().is_none_or(|(_, last)| last != list) {
                    table_starts.push((names.len(), list.to_owned()));
                }
                let row = row?;
                let path =
                    |key: &Key| Ok::<_, BoxError>(joined(folder, &path_in(row.get(key)?, key)?));
                names.push(&path(&path_key)?);
                let add_path = |(at, paths): &mut (usize, Files)| {
                    path(&read[*at]).map(|path| paths.push(&path))
                };
                let values = RowValues { row, origins, names: &names };
                let pushed = more_files
                    .iter_mut()
                    .try_for_each(add_path)
                    .and_then(|()| rows.push(Record::of(&values), check));
                match pushed {
                    Err(cause) if keys.are_for_fields => add_bad_row(
                        &mut rows,
                        more_files.iter_mut().map(|(_, paths)| paths),
                        list,
                        row.values.locate(cause),
                    )?,
                    other => other?,
                }
                Ok(ControlFlow::Continue(()))
            })?;
        }
        Ok(MetadataRows { names, more_files, values: rows, table_starts })
    }
}

fn joined(folder: &[u8], written: &[u8]) -> Vec<u8> {
    let parts = written
        .split(|byte| matches!(byte, b'/' | b'\\'))
        .filter(|part| !matches!(part, [] | [b'.']));
    [folder, &parts.collect::<Vec<_>>().join(&b'/')].concat()
}

/// A file comes once for each range of time in it, and a picture for each of its captions. Rows that say the same are one.
fn without_repeats(
    pairs: &[(usize, usize)],
    rows: &LoadedRecords,
    keys: &Keys,
    kind: Option<Kind>,
    only_first: bool,
    names: &Files,
) -> Result<Vec<(usize, usize)>, BoxError> {
    let is_caption = |key: &Key| key.form == Form::Text && kind != Some(Kind::Audio);
    let values = |row, is_taken: &dyn Fn(&Key) -> bool| {
        keys.iter()
            .filter(|key| is_taken(key))
            .map(|key| rows.get(row, key)?.into_json())
            .collect::<Result<Vec<_>, _>>()
    };
    let mut kept = Vec::new();
    for of_file in pairs.chunk_by(|one, other| one.0 == other.0) {
        if let [only] = of_file {
            kept.push(*only);
            continue;
        }
        // For each range of time, its first row and its captions so far.
        let mut seen = HashMap::new();
        for &(file, row) in of_file {
            let time = values(row, &|key| key.form == Form::Seconds)?;
            let (first, captions) = seen.entry(time).or_insert((row, HashSet::new()));
            for key in keys.iter().filter(|key| !is_caption(key)) {
                let (own, other) =
                    (rows.get(row, key)?.into_json()?, rows.get(*first, key)?.into_json()?);
                if own != other {
                    let (path, what) = (
                        names.name(row),
                        if key.form == Form::Text { "transcript" } else { "label" },
                    );
                    let cause = format!("an earlier row gives this file the {what} {other}");
                    return Err(format!("{path:?} has the {what} {own}, but {cause}").into());
                }
            }
            if captions.insert(values(row, &is_caption)?) && (row == *first || !only_first) {
                kept.push((file, row));
            }
        }
    }
    Ok(kept)
}
