//! Takes one split from a folder that holds several, as files, as folders or by lists.

use std::collections::BTreeSet;

use crate::message::listing as listed;
use crate::message::option;
use crate::open::Options;
use crate::storage::kinds::without_compression;
use crate::storage::mixture::several_splits;
use crate::storage::split_names::{Splits, synonyms, words};
use crate::storage::{Kind, Listing, SplitLists};
use crate::{Error, Result};

/// Whether `name` has `split` as a word, or as several in a row, and names no other split.
pub(super) fn is_named_for(name: &str, split: &str) -> bool {
    let (wanted, lower, split) =
        (Splits::in_name(split), name.to_lowercase(), split.to_lowercase());
    let ends_alike = |next: Option<char>, own: Option<char>| {
        next.zip(own).is_some_and(|(a, b)| {
            (a.is_alphabetic() && b.is_alphabetic()) || (a.is_numeric() && b.is_numeric())
        })
    };
    let is_word = lower.match_indices(&split).any(|(at, _)| {
        !ends_alike(lower[..at].chars().next_back(), split.chars().next())
            && !ends_alike(lower[at + split.len()..].chars().next(), split.chars().next_back())
    });
    let is_joined = |word: &str| {
        ["", "set", "data"].iter().any(|end| word.eq_ignore_ascii_case(&format!("{split}{end}")))
    };
    (is_word || words(name).any(is_joined))
        && (wanted.is_empty() || Splits::in_name(name).is_within(wanted))
}

/// Narrows a listing to one split, by any of its names. None if it has no such split.
pub(super) fn find(
    listing: &Listing,
    split: &str,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Option<Listing>> {
    if let Some(lists) = SplitLists::of(listing, options.masks.is_some())
        && let Some(narrowed) = lists.narrow(listing, split)?
    {
        return Ok(Some(narrowed));
    }
    let mut found = Vec::new();
    let is_usual = synonyms(split).iter().any(|name| name.eq_ignore_ascii_case(split));
    let other_names = synonyms(split).iter().copied().filter(|_| is_usual);
    for name in [split].into_iter().chain(other_names).filter(|name| !name.is_empty()) {
        match narrow(listing, name, options)? {
            Some(narrowed) if name == split => return Ok(Some(narrowed)),
            narrowed => found.extend(narrowed.map(|narrowed| (name, narrowed))),
        }
    }
    if found.len() > 1 {
        let names = listed(found.iter().map(|(name, _)| name));
        return Err(Error::config(format_args!(
            "{}: the split {split:?} could be any of {names}; say which",
            listing.shown()
        )));
    }
    notes.extend(found.iter().map(|(name, _)| format!("took the split {name:?} for {split:?}")));
    Ok(found.pop().map(|(_, narrowed)| narrowed))
}

pub(super) fn choose(
    listing: &Listing,
    split: &str,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Listing> {
    find(listing, split, options, notes)?.ok_or_else(|| {
        let found = several_splits(&listing.files, false)
            .map(|places| format!("; there are {}", listed(places)));
        Error::config(format_args!(
            "{}: no file or folder is named for the split {split:?}{}",
            listing.shown(),
            found.unwrap_or_default()
        ))
    })
}

/// How many folders all the paths start with alike.
fn shared_depth(paths: &BTreeSet<String>) -> usize {
    let (first, last) =
        (paths.first().map_or("", String::as_str), paths.last().map_or("", String::as_str));
    first
        .split_inclusive('/')
        .zip(last.split_inclusive('/'))
        .take_while(|(own, other)| own == other)
        .count()
}

/// Narrows a listing to the folders that have the name, or else to the files that do. Only the
/// shallowest folders count, since a class further down may be called `train` too.
fn narrow(listing: &Listing, name: &str, options: &Options) -> Result<Option<Listing>> {
    let files = &listing.files;
    let paths = || (0..files.len()).map(|number| files.name(number));
    let folder_of = |path: &str| path[..path.rfind('/').map_or(0, |slash| slash + 1)].to_owned();
    let folders: BTreeSet<String> = paths().map(|path| folder_of(&path)).collect();
    // What lies in the folder of another split belongs to that, unless everything does.
    let (wanted, shared) = (Splits::in_name(name), shared_depth(&folders));
    let is_other = |part: &str| {
        !wanted.is_empty()
            && Splits::in_name(part).is_one()
            && !Splits::in_name(part).is_within(wanted)
    };
    let is_elsewhere =
        |folder: &str, depth: usize| folder.split('/').take(depth).skip(shared).any(is_other);
    let found_by = |matches: &dyn Fn(&str) -> bool| -> BTreeSet<_> {
        let up_to_match = |folder: &String| {
            let depth = folder
                .split('/')
                .position(matches)
                .filter(|&depth| !is_elsewhere(folder, depth))?;
            Some((depth, folder.split_inclusive('/').take(depth + 1).collect::<String>()))
        };
        folders.iter().filter_map(up_to_match).collect()
    };
    let (exact, loose) = (
        found_by(&|part| part.eq_ignore_ascii_case(name)),
        found_by(&|part| is_named_for(part, name)),
    );
    let depth = loose.first().map(|(depth, _)| *depth);
    let found = if exact.first().map(|(depth, _)| *depth) == depth { exact } else { loose };
    let chosen: Vec<_> = found
        .into_iter()
        .filter(|(own, _)| Some(*own) == depth)
        .map(|(_, folder)| folder)
        .collect();
    // One metadata file above the splits may be about them all.
    let metadata = super::folder::metadata_in(files);
    let is_above = |path: &&String| {
        chosen.iter().any(|own| *own != folder_of(path) && own.starts_with(&folder_of(path)))
    };
    let has_class_folders =
        folders.iter().any(|own| chosen.iter().any(|split| own != split && own.starts_with(split)));
    let is_needed = !has_class_folders
        || options.tokenizer.is_some()
        || options.label.is_some()
        || options.filter.is_some();
    let is_sample = |path: &str| Kind::of_name(path).is_some_and(Kind::is_medium);
    let shared_metadata = match &metadata[..] {
        [only] if is_needed && is_above(&only) && paths().any(|path| is_sample(&path)) => {
            Some(only)
        }
        _ => None,
    };
    // A split that is one folder is listed anew from there, so that the folders in it become the
    // classes.
    if let ([folder], None) = (&chosen[..], shared_metadata)
        && files.is_whole_folder()
    {
        let inner = Listing::of(&listing.source.join(folder))?;
        let holds_splits = several_splits(&inner.files, true)
            .is_some_and(|places| places.iter().any(|own| is_named_for(own, name)));
        return if holds_splits { narrow(&inner, name, options) } else { Ok(Some(inner)) };
    }
    let names: BTreeSet<_> = chosen.iter().filter_map(|folder| folder.rsplit('/').nth(1)).collect();
    if names.len() > 1 && files.is_whole_folder() {
        let (source, names) = (listing.shown(), listed(names));
        return Err(Error::config(format_args!(
            "{source}: the split {name:?} could be any of {names}; give {} one of those",
            option("split")
        )));
    }
    let is_in_split = |path: &str| match chosen.is_empty() {
        true => {
            is_named_for(without_compression(path), name)
                && !is_elsewhere(&folder_of(path), usize::MAX)
        }
        false => {
            chosen.iter().any(|folder| path.starts_with(folder))
                || shared_metadata.is_some_and(|own| own == path)
        }
    };
    let mut narrowed = listing.clone();
    narrowed.files.remove(
        &paths()
            .enumerate()
            .filter(|(_, path)| !is_in_split(path))
            .map(|(number, _)| number)
            .collect::<Vec<_>>(),
    );
    Ok((!narrowed.files.is_empty()).then_some(narrowed))
}
