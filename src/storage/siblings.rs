//! Finds the training split that lies beside another split.

use std::path::{Path, PathBuf};

use super::Kind;
use super::mixture::pattern_for;
use super::split_names::{Splits, family, words};

/// As in `valid/images/*.jpg`.
const PARTS_LOOKED_AT: usize = 3;

/// The sources that may be the training split of one that is named for another, the likeliest first.
pub(crate) fn training_siblings(source: &Path) -> Vec<PathBuf> {
    let is_bare = source.file_name().is_none();
    let whole = if is_bare { source.canonicalize().unwrap_or_default() } else { source.to_owned() };
    let Some(text) = whole.to_str().filter(|text| !(text.contains("://") && text.contains('?')))
    else {
        return Vec::new();
    };
    let first = text.find("://").map_or(0, |_| 3);
    let parts: Vec<_> = text.trim_end_matches('/').split('/').collect();
    let mut near = (first..parts.len()).rev().take(PARTS_LOOKED_AT);
    let Some(at) = near.find(|&at| !Splits::in_name(parts[at]).is_empty()) else {
        return Vec::new();
    };
    let (part, splits) = (parts[at], Splits::in_name(parts[at]));
    let word =
        words(part).find(|word| !Splits::in_word(word).is_empty()).filter(|_| splits.is_held_out());
    let Some(word) = word else { return Vec::new() };
    let name = splits
        .names()
        .iter()
        .rev()
        .filter(|name| word.to_lowercase().starts_with(**name))
        .max_by_key(|name| name.len());
    let start = word.as_ptr() as usize - part.as_ptr() as usize;
    let (before, after) = (&part[..start], &part[start + name.map_or(0, |name| name.len())..]);
    // The training split has another number of parts.
    let any_part = after
        .find(|letter: char| letter.is_ascii_digit() || letter == '{')
        .filter(|_| at + 1 == parts.len() && after.contains('.'));
    let ends = [
        any_part.map(|at| {
            format!("{}*.{}", &after[..at], after.rsplit('.').next().unwrap_or_default())
        }),
        Some(after.to_owned()),
    ];
    let spellings = if word.starts_with(char::is_lowercase) {
        ["train", "training", "Train"]
    } else {
        ["Train", "Training", "TRAIN"]
    };
    let names = ends
        .into_iter()
        .flatten()
        .flat_map(|end| spellings.map(|own| format!("{before}{own}{end}")));
    names
        .map(|name| [&parts[..at], &[&*name], &parts[at + 1..]].concat().join("/").into())
        .collect()
}

/// The same for a local source whose training split is named otherwise, as `train_256` is beside
/// `val_large`. These may be of another dataset, so they count only if they share its classes or columns.
pub(crate) fn possible_training_siblings(source: &Path) -> Vec<PathBuf> {
    const MOST: usize = 4;
    let parts: Vec<_> = source.iter().filter(|_| source.exists()).collect();
    let splits_of = |at: usize| Splits::in_name(&parts[at].to_string_lossy());
    let starts =
        (0..parts.len()).rev().take(PARTS_LOOKED_AT).filter(|&at| splits_of(at).is_held_out());
    let from = |start: usize| {
        let mut places = vec![Path::new(".").join(PathBuf::from_iter(&parts[..start]))];
        for (at, part) in parts.iter().enumerate().skip(start) {
            let own = PathBuf::from_iter(&parts[..=at]);
            let inside = |folder: &PathBuf| match splits_of(at).is_held_out() {
                true => training_entries(folder, &own, splits_of(at)),
                false => Vec::from_iter(Some(folder.join(part)).filter(|path| path.exists())),
            };
            places = places.iter().flat_map(inside).take(MOST).collect();
        }
        places
    };
    starts.flat_map(from).collect()
}

/// What a folder holds for training that is of the same kind as `own`. The parts of a table are one glob.
fn training_entries(folder: &Path, own: &Path, held_out: Splits) -> Vec<PathBuf> {
    let kind = |path: &Path| (!path.is_dir()).then(|| Kind::of_name(&path.to_string_lossy()));
    let is_for_training = |name: &String| {
        let splits = Splits::in_name(name);
        Splits::TRAINING.is_within(splits)
            && !held_out.is_within(splits)
            && kind(&folder.join(name)) == kind(own)
    };
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut names: Vec<_> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(is_for_training)
        .collect();
    names.sort_by_key(|name| (Splits::in_name(name), name.clone()));
    let tables = names.chunk_by(|name, next| !own.is_dir() && family(name) == family(next));
    tables
        .map(|parts| {
            folder.join(if parts.len() > 1 { pattern_for(&parts[0]) } else { parts[0].clone() })
        })
        .collect()
}
