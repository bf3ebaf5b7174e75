//! Pictures or sound files that a table or a JSON file lists, by their paths or by ids.

use std::collections::HashMap;

use super::captions::Captions;
use super::files::{self, Labels};
use super::sound;
use crate::error::require;
use crate::label::LabelRule;
use crate::open::job::Job;
use crate::open::records::Records;
use crate::open::{Opened, labels};
use crate::storage::{Files, Kind, Medium};
use crate::{Error, Result};

/// If any of this many first paths is a file, they are all taken as they stand.
const PROBED_PATHS: usize = 8;

pub(in crate::open) fn list(mut job: Job<'_>, records: &Records, column: &str) -> Result<Opened> {
    job.uses("column path-pattern");
    job.choice.columns.push(column.to_owned());
    let pattern = job.options.path_pattern.as_deref().unwrap_or("{}");
    let (before, after) = pattern.split_once("{}").ok_or_else(|| {
        Error::config("--path-pattern needs {} in the place of each value, as in 'train/{}.png'")
    })?;
    let keys = labels::keys_for_media(&mut job, records);
    if let (Records::Table(table), [key]) = (records, &keys[..]) {
        labels::take_stated_classes(&mut job, table, table.class_names(table.column(key)?))?;
    }
    let rule = match keys.is_empty() {
        true => LabelRule::Whole,
        false => labels::decide(&mut job, &keys, records.strings(), |survey| {
            records.survey(&keys, survey)
        })?,
    };
    let (mut files, mut labels) = (records.files().emptied(), Labels::new(rule));
    records.for_each_path(column, &keys, |path, label| {
        files.push_written(&[before.as_bytes(), path, after.as_bytes()].concat());
        if keys.is_empty() { Ok(()) } else { labels.push(label) }
    })?;
    if job.medium == Medium::Audio {
        sound::read_stretches(&mut job, records)?;
    }
    if let Some(captions) = Captions::in_records(&mut job, records)? {
        let mut texts = Vec::new();
        records.for_each_path(column, std::slice::from_ref(&captions.name), |_, caption| {
            texts.push(captions.text(caption)?);
            Ok(())
        })?;
        captions.attach(&mut job, &texts)?;
    }
    let list = records.files().describe(0);
    let mut files = files.require_some(list.as_ref(), job.medium.kind().plural())?;
    if job.options.path_pattern.is_none() && are_ids(&files) {
        files = find_by_id(&mut job, &files, &records.files().name(0))
            .map_err(|cause| Error::at(list, cause))?;
    }
    if keys.is_empty() {
        files::without_labels(job, files)
    } else {
        files::with_labels(job, files, labels)
    }
}

fn are_ids(files: &Files) -> bool {
    let is_missing = |number| files.local_path(number).is_some_and(|path| !path.is_file());
    (0..files.len().min(PROBED_PATHS)).all(is_missing)
}

/// Finds each id among the files below the list's folder. They must lie in one of its folders,
/// since masks or another split may use the same ids.
fn find_by_id(job: &mut Job<'_>, ids: &Files, list_name: &str) -> Result<Files> {
    let (kind, noun) = (job.medium.kind(), job.medium.noun());
    let example = if kind == Kind::Picture { "train/{}.png" } else { "clips/{}.wav" };
    let advice = format!("say where the {noun}s are, as in --path-pattern '{example}'");
    let root = std::path::Path::new(".").join(ids.local_root().unwrap_or(".".as_ref()));
    let found = Files::find(root, |path| Kind::of_name(path) == Some(kind))?;
    let mut by_name = HashMap::<String, Vec<usize>>::new();
    for number in 0..found.len() {
        let path = found.name(number);
        let name = path.rsplit('/').next().unwrap_or(&path);
        for key in [name, without_extension(name)] {
            by_name.entry(key.to_owned()).or_default().push(number);
        }
    }
    let matches = |id: &str| {
        let own = by_name.get(id.rsplit('/').next().unwrap_or(id)).into_iter().flatten();
        let ends_so = |path: &str| format!("/{path}").ends_with(&format!("/{id}"));
        let paths = own.map(|&number| found.name(number));
        paths.filter(|path| ends_so(path) || ends_so(without_extension(path))).collect::<Vec<_>>()
    };

    let first = ids.name(0);
    let mut candidates = matches(&first);
    if candidates.is_empty() && Kind::of_name(&first) == Some(kind) {
        // These are paths, and each that is missing is reported in its place.
        job.note(format_args!(
            "there is no {}; paths start from the list's own folder, unless a --path-pattern such as '../{{}}' says otherwise",
            ids.describe(0)
        ));
        return Ok(ids.clone());
    } else if candidates.len() > 1 {
        // `train.csv` goes with `train_images/`.
        let stem = list_name.split(['.', '_', '-']).next().unwrap_or(list_name);
        candidates.retain(|path| path.starts_with(stem));
    }
    require!(
        candidates.len() == 1,
        "there is no file {first:?}, and not just one {noun} of that name; {advice}"
    );
    let folder = &candidates[0][..candidates[0].find('/').map_or(0, |slash| slash + 1)];
    let mut files = ids.emptied();
    for id in (0..ids.len()).map(|number| ids.name(number)) {
        let own: Vec<_> =
            matches(&id).into_iter().filter(|path| path.starts_with(folder)).collect();
        require!(own.len() == 1, "{} {noun}s in {folder:?} are named {id:?}; {advice}", own.len());
        files.push(own[0].as_bytes());
    }
    job.note(format_args!(
        "found the {noun}s by name: {first:?} is {:?}; --path-pattern says otherwise",
        candidates[0]
    ));
    Ok(files)
}

fn without_extension(path: &str) -> &str {
    path.rsplit_once('.').map_or(path, |(stem, _)| stem)
}
