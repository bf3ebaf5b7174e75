//! Training, validation and test data that lie in one folder, as files or as folders.

use std::collections::{BTreeMap, BTreeSet};

use crate::storage::kinds::without_compression;
use crate::storage::{Files, Listing};
use crate::util::listing as listed;
use crate::{Error, Result};

/// The names that each split goes by.
const SPLITS: [&[&str]; 4] = [
    &["train", "training"],
    &["val", "valid", "validation", "dev", "eval"],
    &["test", "testing"],
    &["unsupervised", "unlabeled", "unlabelled"],
];

fn split_called(word: &str) -> Option<usize> {
    SPLITS.iter().position(|names| names.iter().any(|name| name.eq_ignore_ascii_case(word)))
}

pub(super) fn is_training(name: &str) -> bool {
    split_called(name) == Some(0)
}

/// The words of a name such as `c4-train.00001-of-01024.json` or `val2017`.
fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty())
}

/// Whether `name` has `split` as a word, or as several in a row.
fn mentions(name: &str, split: &str) -> bool {
    let (name, split) = (name.to_lowercase(), split.to_lowercase());
    let ends_alike = |next: Option<char>, own: Option<char>| {
        next.zip(own).is_some_and(|(a, b)| {
            (a.is_alphabetic() && b.is_alphabetic()) || (a.is_numeric() && b.is_numeric())
        })
    };
    name.match_indices(&split).any(|(at, _)| {
        !ends_alike(name[..at].chars().next_back(), split.chars().next())
            && !ends_alike(name[at + split.len()..].chars().next(), split.chars().next_back())
    })
}

/// The splits among some files, at the shallowest depth that has several: each one's folder or file.
fn find(files: &Files, are_pictures: bool) -> Option<Vec<String>> {
    let mut by_depth = BTreeMap::<usize, BTreeMap<usize, String>>::new();
    let mut last_folder = String::new();
    for path in (0..files.len()).map(|number| files.name(number)) {
        let folder = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
        // In a class folder, a picture's name says nothing about a split.
        let looked_at = if are_pictures && !folder.is_empty() { folder } else { &path };
        if looked_at == last_folder {
            continue;
        }
        let mut end = 0;
        for (depth, part) in looked_at.split_inclusive('/').enumerate() {
            end += part.len();
            if let Some(split) = words(part).find_map(split_called) {
                by_depth
                    .entry(depth)
                    .or_default()
                    .entry(split)
                    .or_insert_with(|| path[..end].to_owned());
            }
        }
        folder.clone_into(&mut last_folder);
    }
    by_depth
        .into_values()
        .find(|splits| splits.len() > 1)
        .map(|splits| splits.into_values().collect())
}

/// Several splits as one set may be what someone meant, so it only gets a note.
pub(super) fn note_on_mixture(files: &Files, are_pictures: bool) -> Option<String> {
    let places = find(files, are_pictures)?;
    let first = places[0].trim_end_matches('/');
    let (front, last) = first.split_at(first.rfind('/').map_or(0, |slash| slash + 1));
    let word = words(last).find(|word| split_called(word).is_some())?;
    let pattern = match places[0].ends_with('/') {
        true => first.to_owned(),
        false => {
            // The mark after the word keeps `train-*` from matching `trainer_state.json`.
            let (before, after) = last.split_once(word)?;
            let mark = after.get(..1).filter(|mark| ["-", "_", "."].contains(mark));
            format!("{front}{before}{word}{}*", mark.unwrap_or_default())
        }
    };
    let root = files.describe(0).strip_suffix(&*files.name(0)).unwrap_or_default().to_owned();
    let effect = match are_pictures && places[0].ends_with('/') && front.is_empty() {
        true => "the classes look like splits",
        false => "several splits are read as one set",
    };
    Some(format!(
        "{effect}: {}; to take one, say --split {word} or name '{root}{pattern}'",
        listed(&places)
    ))
}

/// Narrows a listing to one split, by any of its names.
pub(super) fn choose(listing: Listing, split: &str, notes: &mut Vec<String>) -> Result<Listing> {
    let other_names = split_called(split).map_or(&[][..], |number| SPLITS[number]);
    for name in
        [split].into_iter().chain(other_names.iter().copied()).filter(|name| !name.is_empty())
    {
        if let Some(narrowed) = narrow(&listing, name)? {
            notes.extend((name != split).then(|| format!("took the split {name:?} for {split:?}")));
            return Ok(narrowed);
        }
    }
    let found = find(&listing.files, false).map(|places| format!("; there are {}", listed(places)));
    Err(Error::config(format_args!(
        "{}: no file or folder is named for the split {split:?}{}",
        listing.shown(),
        found.unwrap_or_default()
    )))
}

/// The shallowest folders that have the name, or else the files. A class may be called `train` too.
fn narrow(listing: &Listing, name: &str) -> Result<Option<Listing>> {
    let files = &listing.files;
    let paths = || (0..files.len()).map(|number| files.name(number));
    let folders: BTreeSet<String> =
        paths().filter_map(|path| Some(path[..=path.rfind('/')?].to_owned())).collect();
    let up_to_match = |folder: &String, matches: &dyn Fn(&str) -> bool| {
        let depth = folder.split('/').position(matches)?;
        Some((depth, folder.split_inclusive('/').take(depth + 1).collect::<String>()))
    };
    let found_by = |matches: &dyn Fn(&str) -> bool| -> BTreeSet<_> {
        folders.iter().filter_map(|folder| up_to_match(folder, matches)).collect()
    };
    let (exact, loose) =
        (found_by(&|part| part.eq_ignore_ascii_case(name)), found_by(&|part| mentions(part, name)));
    let depth = loose.first().map(|(depth, _)| *depth);
    let found = if exact.first().map(|(depth, _)| *depth) == depth { exact } else { loose };
    let chosen: Vec<_> = found
        .into_iter()
        .filter(|(own, _)| Some(*own) == depth)
        .map(|(_, folder)| folder)
        .collect();
    // Listed anew, its own folders become the classes.
    if let [folder] = &chosen[..]
        && files.is_whole_folder()
    {
        return Listing::of(&listing.source.join(folder)).map(Some);
    }
    let is_in_split = |path: &str| match chosen.is_empty() {
        true => mentions(without_compression(path), name),
        false => chosen.iter().any(|folder| path.starts_with(folder)),
    };
    let mut narrowed = listing.clone();
    let others: Vec<_> = paths()
        .enumerate()
        .filter(|(_, path)| !is_in_split(path))
        .map(|(number, _)| number)
        .collect();
    narrowed.files.remove(&others);
    Ok((!narrowed.files.is_empty()).then_some(narrowed))
}
