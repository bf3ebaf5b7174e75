//! Refuses to read several splits of a dataset, or several versions of one split, as one set.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::split_names::{Splits, family, words};
use super::{Files, Kind, shown};
use crate::message::{listing, option_as};
use crate::{Error, Result};

/// What lies in one folder: for each folder and each family of files in it, an example's path.
type Entries = BTreeMap<String, String>;

/// The name of a source's last folder or file.
pub(crate) fn last_part(source: &Path) -> String {
    let whole = if source.file_name().is_some() {
        source.to_owned()
    } else {
        source.canonicalize().unwrap_or_default()
    };
    whole.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Whether the source lists what it takes, as in `{train,val}.csv`.
fn is_spelt_out(source: &Path) -> bool {
    let text = source.to_string_lossy();
    text.split_once('{').is_some_and(|(_, rest)| rest.contains(',')) && !source.exists()
}

/// What lies in each folder. `are_samples` is whether each file is one sample, in which case the names of the
/// files in a folder are ignored.
fn by_folder(files: &Files, are_samples: bool) -> BTreeMap<String, Entries> {
    let (mut folders, mut last_folder) = (BTreeMap::<String, Entries>::new(), &[][..]);
    let has_columns_as_folders =
        !files.is_empty() && matches!(Kind::of_name(&files.name(0)), None | Some(Kind::Parquet));
    for number in 0..files.len() {
        let bytes = files.name_bytes(number);
        let folder = &bytes[..memchr::memrchr(b'/', bytes).map_or(0, |slash| slash + 1)];
        let ignores_name = are_samples && !folder.is_empty();
        if ignores_name && std::mem::replace(&mut last_folder, folder) == folder {
            continue;
        }
        let (path, mut end) =
            (String::from_utf8_lossy(if ignores_name { folder } else { bytes }), 0);
        for part in path.split_inclusive('/') {
            let entries = folders.entry(path[..end].to_owned()).or_default();
            end += part.len();
            // In Parquet, a folder such as `split=train` is a column, by which rows can be filtered.
            let key = match part.ends_with('/') {
                true if part.contains('=') && has_columns_as_folders => continue,
                true => part.to_owned(),
                false if are_samples && Splits::in_name(part).is_empty() => String::new(),
                false => family(part),
            };
            entries.entry(key).or_insert_with(|| path[..end].to_owned());
        }
    }
    folders
}

fn name_of(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}

/// The folders or files of several splits that lie side by side, if there are any.
pub(crate) fn several_splits(files: &Files, are_samples: bool) -> Option<Vec<String>> {
    let folders = by_folder(files, are_samples);
    let top = folders.iter().find(|(_, entries)| entries.len() > 1).map(|(folder, _)| folder);
    folders.iter().find_map(|(folder, entries)| {
        let kinds = |of: fn(&str) -> Splits| -> BTreeSet<_> {
            entries.values().map(|path| of(name_of(path))).filter(|own| !own.is_empty()).collect()
        };
        let (exact, loose) = (kinds(Splits::as_whole_name), kinds(Splits::in_name));
        let named: Vec<_> =
            entries.values().filter(|path| !Splits::in_name(name_of(path)).is_empty()).collect();
        // "test tube" and "bullet train" are classes, and a corpus may have articles on both.
        let are_splits = exact.len() > 1 || (loose.len() > 1 && 2 * named.len() > entries.len());
        // So is "valid" beside "invalid".
        let has_opposite = |path: &&String| {
            let own = name_of(path).to_lowercase();
            entries
                .values()
                .map(|other| name_of(other).to_lowercase())
                .any(|other| other != own && other.ends_with(&own))
        };
        let is_among_others = Some(folder) == top
            && entries.len() <= 1000
            && exact.iter().any(|own| own.is_held_out())
            && !(are_samples && named.iter().all(has_opposite));
        let others = entries.values().filter(|path| !are_splits && !named.contains(path)).take(3);
        let is_mixed = are_splits || (is_among_others && named.len() < entries.len());
        is_mixed.then(|| named.iter().copied().chain(others).cloned().collect())
    })
}

pub(crate) fn refuse_several_splits(source: &Path, files: &Files, are_samples: bool) -> Result<()> {
    let Some(places) =
        several_splits(files, are_samples).filter(|_| !is_spelt_out(source) && !files.are_declared)
    else {
        return Ok(());
    };
    let root = files.describe(0).strip_suffix(&*files.name(0)).unwrap_or_default().to_owned();
    let first = places
        .iter()
        .find(|own| Splits::in_name(name_of(own)) == Splits::TRAINING)
        .unwrap_or(&places[0]);
    let word =
        words(name_of(first)).find(|word| !Splits::in_word(word).is_empty()).unwrap_or("train");
    let all: Vec<_> = places.iter().map(|own| pattern_for(own)).collect();
    Err(Error::config(format_args!(
        "{}: it holds several splits, {}; take one with {} or by its name, '{root}{}', or all with '{root}{{{}}}'",
        shown(source),
        listing(&places),
        option_as("split", word),
        pattern_for(first),
        all.join(",")
    )))
}

/// A glob for a folder, or for a file and the other parts of its table.
pub(super) fn pattern_for(path: &str) -> String {
    let name = name_of(path);
    match name
        .find(|letter: char| letter.is_ascii_digit())
        .filter(|&at| !path.ends_with('/') && at > 0)
    {
        Some(at) if Splits::in_name(&name[..at]) == Splits::in_name(name) => {
            format!("{}*", &path[..path.len() - name.len() + at])
        }
        _ => path.trim_end_matches('/').to_owned(),
    }
}

/// `en/train.csv` and `de/train.csv`, or `train_sft` and `train_gen`, are different sets.
pub(crate) fn refuse_several_versions(source: &Path, files: &Files) -> Result<()> {
    if !files.is_whole_folder()
        || files.are_declared
        || Splits::in_name(&last_part(source)).is_one()
    {
        return Ok(());
    }
    let mut versions = BTreeMap::new();
    for path in files.names() {
        let parts: Vec<_> = path
            .split_inclusive('/')
            .filter(|part| !(part.contains('=') && part.ends_with('/')))
            .collect();
        let Some(depth) = parts.iter().position(|part| Splits::in_name(part).is_one()) else {
            return Ok(());
        };
        let (front, part) = (parts[..depth].concat(), parts[depth]);
        let key = if part.ends_with('/') { part.to_owned() } else { family(part) };
        versions.entry((front.clone(), key)).or_insert(front + part);
    }
    let places: Vec<_> = versions.into_values().collect();
    if places.len() < 2 {
        return Ok(());
    }
    let (source, all) =
        (shown(source), places.iter().take(8).map(|own| pattern_for(own)).collect::<Vec<_>>());
    let source = source.trim_end_matches('/');
    Err(Error::config(format_args!(
        "{source}: it holds several configs or versions of one split, {}; name one, as in '{source}/{}', or all that you mean, \
         as in '{source}/{{{}}}'",
        listing(&places),
        all[0],
        all.join(",")
    )))
}
