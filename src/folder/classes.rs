//! Labels that are the folders which files lie in.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::message::{listing, option, option_as};
use crate::storage::siblings::{possible_training_siblings, training_siblings};
use crate::storage::split_names::{Splits, family};
use crate::storage::{Files, is_litter, shown};
use crate::{Error, Result};

type Labels = Arc<[u32]>;

/// Names of folders that say what kind of files they hold, and so are no classes.
const SAMPLE_FOLDERS: &str = "all audio audios clips data image images img imgs jpegimages jpg leftimg8bit photos pictures png \
                              sounds unknown wav wavs";
const TARGET_FOLDERS: &str = "annotation annotations ground_truth groundtruth gt gtfine label labels mask masks segmentation \
                              segmentationclass segmentations trimaps";

/// Whether a folder has one of `names`, which have spaces between them, in any letter case.
pub(crate) fn is_among(names: &str, folder: &str) -> bool {
    names.split_whitespace().any(|name| name.eq_ignore_ascii_case(folder))
}

/// Whether the one folder that all files lie in is only a place to keep them.
pub(super) fn is_no_class(files: &Files) -> bool {
    let first = files.name(0);
    let (folder, rest) = first.split_once('/').unwrap_or_default();
    is_generic_name(folder) || (rest.contains('/') && files.folders().len() < 2)
}

fn is_generic_name(folder: &str) -> bool {
    is_among(SAMPLE_FOLDERS, folder) || !Splits::as_whole_name(folder).is_empty()
}

/// The refusal for folders that would become classes, but look like pictures and their masks, splits, or shards.
pub(crate) fn doubt_about(source: &Path, classes: &[String]) -> Option<Error> {
    let among = |names| classes.iter().find(|class| is_among(names, class));
    let splits: Vec<_> =
        classes.iter().filter(|class| !Splits::as_whole_name(class).is_empty()).collect();
    let cause = if let Some((samples, targets)) = among(SAMPLE_FOLDERS).zip(among(TARGET_FOLDERS)) {
        format!(
            "the folders {samples:?} and {targets:?} would be classes; name the folder {samples:?}, and give the other as {} or {}",
            option("masks"),
            option("annotations")
        )
    } else if splits.len() > 1 && 2 * splits.len() > classes.len() {
        format!(
            "the splits {} would be classes; take one with {}, or open each and join them",
            listing(splits),
            option("split")
        )
    } else if classes.len() > 1
        && classes.iter().all(|class| {
            is_among("chunk fold part shard", &family(class)) && class.contains(char::is_numeric)
        })
    {
        format!(
            "the folders {} would be classes; name the table that has the labels as the source",
            listing(classes)
        )
    } else {
        return None;
    };
    Some(Error::config(format_args!(
        "{}: {cause}. If they are classes, list all with {} (in Rust also `with_classes`)",
        shown(source),
        option("classes")
    )))
}

/// The training folder beside a local one of another split, and its classes. `own` are those of that split.
pub(crate) fn training_classes(source: &Path, own: &[String]) -> Option<(PathBuf, Vec<String>)> {
    match training_siblings(source).into_iter().find(|path| path.is_dir()) {
        Some(training) => classes_in(training),
        None => {
            let mut possible =
                possible_training_siblings(source).into_iter().filter_map(classes_in);
            possible.find(|(_, names)| own.iter().any(|name| names.contains(name)))
        }
    }
}

/// A folder and the names of its class folders, whose files are not listed. None if its folders are no classes.
fn classes_in(training: PathBuf) -> Option<(PathBuf, Vec<String>)> {
    let entries = training.read_dir().ok()?.flatten().filter(|entry| entry.path().is_dir());
    let mut names: Vec<_> = entries
        .map(|entry| entry.file_name().into_encoded_bytes())
        .filter(|name| !is_litter(name))
        .collect();
    names.sort_unstable();
    let names: Vec<_> = names.iter().map(|name| class_name(name)).collect();
    let are_classes = match &names[..] {
        [] => false,
        [only] => !is_generic_name(only),
        _ => doubt_about(&training, &names).is_none(),
    };
    are_classes.then_some((training, names))
}

/// The error for a split with a class that its training split lacks, which no number would suit.
pub(crate) fn lacking_in_training(
    own: &[String],
    classes: &[String],
    training: &Path,
) -> Option<Error> {
    let known: std::collections::HashSet<_> = classes.iter().collect();
    let extra: Vec<_> = own.iter().filter(|class| !known.contains(class)).collect();
    let all: Vec<_> = classes.iter().chain(extra.iter().copied()).map(String::as_str).collect();
    let example = if all.len() <= 12 {
        option_as("classes", all.join(","))
    } else {
        format!("{} a list of all", option("classes_from"))
    };
    (!extra.is_empty()).then(|| {
        Error::config(format_args!(
            "this split has the classes {}, which the training split in {} lacks; to number them after its own, say {example} \
             (in Rust also `with_classes`), or for numbers of its own, list only its classes",
            listing(&extra),
            shown(training)
        ))
    })
}

/// Each file's label, and the names of the classes: the top folders in byte order, empty ones too.
/// In a flat folder there are no classes. `noun` is what a file is called.
pub(crate) fn by_folder(files: &Files, noun: &str) -> Result<(Labels, Arc<[String]>)> {
    let folder_of = |index| folder_of(files, index);
    let mut folders: Vec<&[u8]> = Vec::new();
    for folder in (0..files.len()).filter_map(folder_of) {
        if folders.last() != Some(&folder) {
            folders.push(folder);
        }
    }
    if !folders.is_empty() {
        folders.extend(files.folders().iter().map(Vec::as_slice));
    }
    folders.sort_unstable();
    folders.dedup();
    let labels = (0..files.len()).map(|index| match folder_of(index) {
        Some(folder) => Ok(folders.partition_point(|&other| other < folder) as u32),
        None if folders.is_empty() => Ok(0),
        None => Err(Error::data(format_args!(
            "{}: this {noun} has no class, as it lies beside the class folders; move it, or name \
             the {noun}s with a glob such as '*/*'",
            files.describe(index)
        ))),
    });
    Ok((labels.collect::<Result<_>>()?, folders.into_iter().map(class_name).collect()))
}

/// The top folder of a file's path.
pub(super) fn folder_of(files: &Files, index: usize) -> Option<&[u8]> {
    let name = files.name_bytes(index);
    memchr::memchr(b'/', name).map(|slash| &name[..slash])
}

/// Bytes that are not UTF-8 are spelled out, so that two such names stay different.
pub(super) fn class_name(folder: &[u8]) -> String {
    folder
        .utf8_chunks()
        .map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii()))
        .collect()
}
