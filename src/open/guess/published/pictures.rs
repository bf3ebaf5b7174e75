//! What the layouts of annotated pictures have in common.

use std::collections::BTreeSet;

use super::tree::{Tree, folder_and_name, stem};
use super::{Selection, by_names, choosing};
use crate::folder::is_among;
use crate::message::option;
use crate::open::{Format, Options};
use crate::storage::split_names::Splits;
use crate::storage::{Kind, Listing};
use crate::{Error, Result};

const PICTURE_FOLDERS: &str = "images image imgs img img_dir jpegimages leftimg8bit";

/// The folders that each hold one split's pictures, as `images/train/` and `train/images/` do. Only a whole folder has any.
pub(super) fn roots(tree: &Tree<'_>) -> Vec<String> {
    let root = |folder: &String| {
        let tells = |part: &&str| {
            is_among(PICTURE_FOLDERS, part.trim_end_matches('/'))
                || !Splits::as_whole_name(part).is_empty()
        };
        let mut parts: Vec<_> = folder.split_inclusive('/').collect();
        parts.truncate(parts.iter().rposition(tells).map_or(parts.len(), |last| last + 1));
        parts.concat()
    };
    let with_pictures = tree
        .folders
        .iter()
        .filter(|(_, own)| own.first_picture.is_some() && tree.files.is_whole_folder());
    with_pictures.map(|(path, _)| root(path)).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Splits a path at its last folder with a name such as `images`: what is before, that name, and
/// what is after.
fn around_pictures_folder(folder: &str) -> Option<(&str, &str, &str)> {
    let name = folder.rsplit('/').find(|part| is_among(PICTURE_FOLDERS, part))?;
    let start = name.as_ptr() as usize - folder.as_ptr() as usize;
    Some((&folder[..start], name, &folder[start + name.len()..]))
}

/// A path with another name in place of its folder of pictures: `labels/train/` for
/// `images/train/`.
pub(super) fn parallel_folder(folder: &str, name: &str) -> Option<String> {
    around_pictures_folder(folder).map(|(before, _, after)| format!("{before}{name}{after}"))
}

/// One split's pictures, and the folder of their targets unless it is a test set without any.
pub(super) struct Paired {
    pub root: String,
    pub targets: Option<String>,
}

/// `names` are what the targets' folder may be called in the place of `images`; an empty one stands for the pictures'
/// own folder. `has_targets` is asked about such a folder, and about that of the pictures.
pub(super) fn paired(
    tree: &Tree<'_>,
    options: &Options,
    names: &[&str],
    has_targets: impl Fn(&str, &str) -> bool,
) -> Result<Option<Paired>> {
    let mut roots = roots(tree);
    let targets_of = |root: &str, name: &str| {
        if name.is_empty() { Some(root.to_owned()) } else { parallel_folder(root, name) }
    };
    // Where the pictures are in class folders, the classes are the labels, and annotations beside
    // them are ignored.
    let is_class = |root: &str| {
        !root.is_empty()
            && around_pictures_folder(root).is_none()
            && Splits::in_name(root).is_empty()
    };
    let are_classes = roots.len() > 1 && roots.iter().all(|root| is_class(root));
    let fits = |root: &String, name: &str| {
        targets_of(root, name).is_some_and(|own| has_targets(&own, root))
    };
    let found = names
        .iter()
        .find_map(|name| Some((*name, roots.iter().find(|root| fits(root, name))?.clone())));
    let Some((name, example)) = found.filter(|_| !are_classes) else { return Ok(None) };
    // Other pictures are masks, or previews.
    let kind = |root: &str| {
        (
            around_pictures_folder(root).map(|(_, own, _)| own.to_owned()),
            Splits::in_name(root).is_empty(),
        )
    };
    roots.retain(|root| fits(root, name) || (kind(root) == kind(&example) && !kind(root).1));
    let root = match &roots[..] {
        [only] if Splits::in_name(only).is_empty() => only.clone(),
        _ => choosing::one(tree, options.split.as_deref(), &roots)?,
    };
    match targets_of(&root, name) {
        targets if fits(&root, name) => Ok(Some(Paired { root, targets })),
        _ if choosing::may_lack_answers(&root) => Ok(Some(Paired { root, targets: None })),
        targets => Err(tree.missing(
            &targets.unwrap_or_default(),
            format_args!("it should have what goes with the pictures in {root:?}"),
        )),
    }
}

/// The pictures in a root. If its path names no split, lists or the files' own names tell the split.
pub(super) fn in_root(tree: &Tree<'_>, root: &str, options: Options) -> Result<Selection> {
    let (listing, options) =
        (tree.list(root)?, Options { format: Some(Format::Images), ..options });
    if Splits::in_name(root).is_empty() {
        by_names(listing, &options, &mut Vec::new())
    } else {
        Ok(Selection { listing, options })
    }
}

/// The numbers of the pictures that a list has on its lines. It may give them from anywhere above the dataset.
pub(super) fn in_list(tree: &Tree<'_>, list: usize) -> Result<Vec<usize>> {
    let (text, path) = (tree.text(list)?, tree.files.name(list));
    let number = |(line, written): (usize, &str)| {
        let written = written.trim().replace('\\', "/");
        let find = |tail: &str| {
            tree.files
                .position(&[folder_and_name(&path).0, tail].concat())
                .or_else(|| tree.files.position(tail))
        };
        tails(&written).find_map(find).ok_or_else(|| {
            Error::at(
                tree.files.describe(list),
                format!("line {line}: the picture {written:?} is missing"),
            )
        })
    };
    let lines = (1..).zip(text.lines().flat_map(|line| line.split('\r')));
    lines.filter(|(_, line)| !line.trim().is_empty()).map(number).collect()
}

/// A path, and then the same without its first part, without its first two, and so on.
pub(super) fn tails(path: &str) -> impl Iterator<Item = &str> {
    [path].into_iter().chain(path.match_indices('/').map(|(slash, _)| &path[slash + 1..]))
}

/// Some pictures as a listing of the folder that holds them all, and that folder.
pub(super) fn listing_of(tree: &Tree<'_>, mut numbers: Vec<usize>) -> Result<(String, Listing)> {
    numbers.sort_unstable();
    let ends = numbers
        .first()
        .zip(numbers.last())
        .ok_or_else(|| Error::at(tree.listing.shown(), "the split has no pictures"))?;
    let (first, last) = (tree.files.name(*ends.0), tree.files.name(*ends.1));
    let shared = folder_and_name(&first)
        .0
        .split_inclusive('/')
        .zip(last.split_inclusive('/'))
        .take_while(|(own, other)| own == other);
    let folder: String = shared.map(|(own, _)| own).collect();
    let mut listing = tree.list(&folder)?;
    listing.files.narrow_to(|path| {
        tree.files
            .position(&[&folder, path].concat())
            .is_some_and(|own| numbers.binary_search(&own).is_ok())
    });
    listing.files.are_declared = true;
    Ok((folder, listing))
}

/// Fails unless each picture has the file that `partner` makes of its path without the extension. `flag` lets some go without.
pub(super) fn require_partners(
    tree: &Tree<'_>,
    selection: &Selection,
    flag: &'static str,
    partner: impl Fn(&str) -> Option<String>,
) -> Result<()> {
    let pictures =
        selection.listing.files.names().filter(|path| Kind::of_name(path) == Some(Kind::Picture));
    let mut missing = pictures.filter_map(|path| partner(stem(&path))).filter(|own| !tree.has(own));
    let Some(first) = missing.next() else { return Ok(()) };
    Err(tree.missing(&first, format_args!(
        "{} of the pictures lack theirs; to go on without them, name the pictures' folder and give {}",
        1 + missing.count(),
        option(flag)
    )))
}
