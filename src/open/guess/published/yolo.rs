//! YOLO's labels without a `.yaml`: in `labels/` beside `images/`, or as Darknet has them, beside the pictures
//! with a list of names. Lists such as `train.txt` may give the splits.

use std::collections::BTreeSet;

use super::pictures::{self, Paired};
use super::tree::{Tree, folder_and_name, head, stem};
use super::{Selection, choosing};
use crate::Result;
use crate::image::YoloDescription;
use crate::open::{Format, Options};
use crate::storage::split_names::Splits;
use crate::storage::{Kind, Listing};

const LABELS: &str = "labels";
const FILES_LOOKED_AT: usize = 24;

pub(super) fn select(tree: &Tree<'_>, options: &Options) -> Result<Option<Selection>> {
    let names = list_of_names(tree);
    let folders = if names.is_some() { &[LABELS, ""][..] } else { &[LABELS] };
    let has_labels = |folder: &str, _: &str| !first_objects(tree, folder).is_empty();
    let roots = pictures::roots(tree);
    let is_labelled = |root: &String| {
        folders.iter().any(|name| {
            has_labels(
                pictures::parallel_folder(root, name)
                    .filter(|_| !name.is_empty())
                    .as_ref()
                    .unwrap_or(root),
                root,
            )
        })
    };
    if !roots.iter().any(is_labelled) {
        let is_darknets = names.is_some() && tree.with_extension("data").next().is_some();
        let first = tree.folders.values().find_map(|own| own.first_picture).filter(|_| is_darknets);
        let missing = |picture| {
            tree.missing(
                &format!("{}.txt", stem(&tree.files.name(picture))),
                "no picture has its labels",
            )
        };
        return first.map_or(Ok(None), |picture| Err(missing(picture)));
    } else if let Some((_, data)) = tree.with_extension("data").next().filter(|_| names.is_none()) {
        return Err(tree.missing(&format!("{}.names", stem(&data)), "it names the classes"));
    }
    let options = &Options {
        yolo_names: options.yolo_names.clone().or(names.map(|own| tree.source(&own))),
        ..options.clone()
    };
    let lists = lists_of_splits(tree);
    if !lists.is_empty() {
        let declared =
            options.split.as_deref().and_then(|split| declared_list(tree, split, &lists));
        let list =
            declared.map_or_else(|| choosing::one(tree, options.split.as_deref(), &lists), Ok)?;
        let numbers = tree
            .files
            .position(&list)
            .map_or(Ok(Vec::new()), |list| pictures::in_list(tree, list))?;
        return of_pictures(tree, numbers, &list, options.clone()).map(Some);
    }
    let Some(Paired { root, targets }) = pictures::paired(tree, options, folders, has_labels)?
    else {
        return Ok(None);
    };
    let selection = pictures::in_root(tree, &root, options.clone())?;
    with_labels(tree, selection, &Vec::from_iter(targets)).map(Some)
}

/// Darknet's `.data` file may say `valid = data/test.txt`.
fn declared_list(tree: &Tree<'_>, split: &str, lists: &[String]) -> Option<String> {
    let (text, wanted) =
        (head(tree.files, tree.with_extension("data").next()?.0), Splits::in_word(split));
    let mut entries = text.split(['\n', '\r']).filter_map(|line| line.split_once('='));
    let (_, path) =
        entries.find(|(key, _)| wanted.is_one() && Splits::in_word(key.trim()) == wanted)?;
    lists.iter().find(|own| folder_and_name(own).1 == folder_and_name(path.trim()).1).cloned()
}

fn list_of_names(tree: &Tree<'_>) -> Option<String> {
    let lists = tree
        .with_extension("names")
        .chain(tree.with_extension("labels"))
        .map(|(_, path)| path.into_owned());
    // labelImg saves this among the labels, where it may sort late.
    lists
        .chain(
            tree.folders.keys().map(|own| format!("{own}classes.txt")).filter(|own| tree.has(own)),
        )
        .next()
}

/// The lists of pictures near the top, such as `train.txt`. They are told by their names and first
/// lines, since Darknet's `.data` file does not say from where its paths start.
fn lists_of_splits(tree: &Tree<'_>) -> Vec<String> {
    let is_list = |(number, path): &(usize, std::borrow::Cow<'_, str>)| {
        !Splits::as_whole_name(folder_and_name(path).1).is_empty()
            && tree.folders[folder_and_name(path).0].first_picture.is_none()
            && head(tree.files, *number)
                .split(['\n', '\r'])
                .next()
                .is_some_and(|line| Kind::of_name(line.trim()) == Some(Kind::Picture))
    };
    let near_top = tree.with_extension("txt").filter(|(_, path)| path.matches('/').count() < 2);
    near_top.filter(is_list).map(|(_, path)| path.into_owned()).collect()
}

/// How many numbers each line has, in the first few files that have only such lines as YOLO's.
fn first_objects(tree: &Tree<'_>, folder: &str) -> Vec<usize> {
    let count = |line: &str| {
        Some(line.split_whitespace().count()).filter(|&own| {
            own >= 5 && line.split_whitespace().all(|word| word.parse::<f64>().is_ok())
        })
    };
    let objects = |&number: &usize| {
        let text = head(tree.files, number);
        text.split(['\n', '\r'])
            .filter(|line| !line.trim().is_empty())
            .take(8)
            .map(count)
            .collect::<Option<Vec<_>>>()
    };
    tree.below(folder)
        .flat_map(|own| own.firsts("txt"))
        .take(FILES_LOOKED_AT)
        .filter_map(objects)
        .flatten()
        .collect()
}

/// For some pictures from anywhere. `split` is its name, or a path that has that.
pub(super) fn of_pictures(
    tree: &Tree<'_>,
    numbers: Vec<usize>,
    split: &str,
    options: Options,
) -> Result<Selection> {
    let folders: BTreeSet<_> = numbers
        .iter()
        .map(|&number| folder_and_name(&tree.files.name(number)).0.to_owned())
        .collect();
    let (root, listing) = pictures::listing_of(tree, numbers)?;
    let folders =
        if pictures::parallel_folder(&root, LABELS).is_some() { [root].into() } else { folders };
    in_folders(tree, listing, &Vec::from_iter(folders), split, options)
}

/// `folders` are those of the pictures that are listed.
pub(super) fn in_folders(
    tree: &Tree<'_>,
    listing: Listing,
    folders: &[String],
    split: &str,
    options: Options,
) -> Result<Selection> {
    let has_texts = |folder: &String| tree.below(folder).any(|own| !own.firsts("txt").is_empty());
    let mut labels = Vec::new();
    for folder in folders {
        let places: Vec<_> =
            pictures::parallel_folder(folder, LABELS).into_iter().chain([folder.clone()]).collect();
        match places.iter().find(|own| has_texts(own)) {
            Some(found) => labels.push(found.clone()),
            None if choosing::may_lack_answers(split) => {}
            None => {
                return Err(tree.missing(
                    &places[0],
                    format_args!("it should have the labels of the pictures in {folder:?}"),
                ));
            }
        }
    }
    with_labels(
        tree,
        Selection { listing, options: Options { format: Some(Format::Images), ..options } },
        &labels,
    )
}

/// The labels themselves tell whether they are poses or outlines.
fn with_labels(tree: &Tree<'_>, mut selection: Selection, folders: &[String]) -> Result<Selection> {
    let options = &mut selection.options;
    let Some(first) = folders.first() else {
        options.yolo_names = None;
        return Ok(selection);
    };
    let several = || {
        format!(
            "{{{}}}",
            folders.iter().map(|own| own.trim_end_matches('/')).collect::<Vec<_>>().join(",")
        )
    };
    options.annotations =
        Some(if folders.len() == 1 { tree.source(first) } else { tree.source(&several()) });
    let description = options
        .yolo_names
        .as_deref()
        .map_or_else(|| YoloDescription::near(&selection.listing.files), YoloDescription::at)?;
    let lines = first_objects(tree, first);
    options.keypoints |= description.pose.is_some() && !lines.is_empty();
    options.instance_masks |= description.pose.is_none()
        && !lines.is_empty()
        && lines.iter().all(|&numbers| numbers >= 7);
    Ok(selection)
}
