//! `images/` beside `masks/`, with any splits above or below them.

use super::Selection;
use super::pictures::{self, Paired};
use super::tree::{Tree, stem};
use crate::Result;
use crate::folder::MASK_ENDINGS;
use crate::open::Options;

const FOLDERS: [&str; 10] = [
    "masks",
    "Masks",
    "mask",
    "Mask",
    "annotations",
    "Annotations",
    "ann_dir",
    "labels",
    "label",
    "gt",
];
const PICTURES_LOOKED_AT: usize = 16;

pub(super) fn select(tree: &Tree<'_>, options: &Options) -> Result<Option<Selection>> {
    let has_masks = |folder: &str, root: &str| ending_of_masks(tree, folder, root).is_some();
    let Some(Paired { root, targets }) = pictures::paired(tree, options, &FOLDERS, has_masks)?
    else {
        let has_folder = |name: &str| tree.files.folders().iter().any(|own| own == name.as_bytes());
        let is_half_there = has_folder("images")
            && has_folder("masks")
            && tree.below("masks/").next().is_none()
            && tree.has_pictures("images/");
        return if is_half_there {
            Err(tree.missing("masks/", "for the pictures alone, name \"images/\""))
        } else {
            Ok(None)
        };
    };
    let masks = targets.as_deref().map(|own| tree.source(own));
    let selection = pictures::in_root(tree, &root, Options { masks, ..options.clone() })?;
    if let Some((folder, ending)) =
        targets.and_then(|own| Some((own.clone(), ending_of_masks(tree, &own, &root)?)))
    {
        pictures::require_partners(tree, &selection, "masks", |stem| {
            Some(format!("{folder}{stem}{ending}"))
        })?;
    }
    Ok(Some(selection))
}

/// What follows a picture's stem in the name of its mask, by the first few. One that is no PNG is refused later.
fn ending_of_masks(tree: &Tree<'_>, folder: &str, root: &str) -> Option<String> {
    let first =
        tree.below(root).find_map(|own| own.first_picture).filter(|_| tree.has_pictures(folder))?;
    let paths =
        (first..tree.files.len()).take(PICTURES_LOOKED_AT).map(|number| tree.files.name(number));
    paths.filter_map(|path| Some(stem(path.strip_prefix(root)?).to_owned())).find_map(|stem| {
        let endings = [""].into_iter().chain(MASK_ENDINGS);
        let mut names = endings.flat_map(|ending| {
            ["png", "PNG", "jpg", "tif", "gif", "bmp"].map(|own| format!("{ending}.{own}"))
        });
        names.find(|name| tree.has(&format!("{folder}{stem}{name}")))
    })
}

/// Gives the classes these names, unless the options name them.
pub(super) fn name_classes<'a>(options: &mut Options, names: impl Iterator<Item = &'a str>) {
    if options.classes.is_empty() && options.classes_from.is_none() {
        options.classes = names.map(str::to_owned).collect();
    }
}
