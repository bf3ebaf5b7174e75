//! Pascal VOC, and the exports that have its XML beside the pictures or in a folder beside theirs.

use super::pictures::{self, Paired};
use super::tree::{Tree, head};
use super::{Selection, masks};
use crate::Result;
use crate::open::Options;

const PICTURES: &str = "JPEGImages/";
const ANNOTATIONS: &str = "Annotations/";
const MASKS: &str = "SegmentationClass";
const CLASSES: &str = "background aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse \
                       motorbike person pottedplant sheep sofa train tvmonitor";

pub(super) fn select(tree: &Tree<'_>, options: &Options) -> Result<Option<Selection>> {
    let has_xml = |folder: &str, _: &str| {
        let first = tree.below(folder).find_map(|own| own.firsts("xml").first());
        first.is_some_and(|&number| head(tree.files, number).contains("<annotation"))
    };
    let wants_masks = options.config.as_deref() == Some("segmentation");
    let names = ["Annotations", "annotations", "labels", "xmls", ""];
    let found = if wants_masks { None } else { pictures::paired(tree, options, &names, has_xml)? };
    let Some(Paired { root, targets }) = found else {
        // `ImageSets/Main` lists the pictures that have boxes. If it is there, the XML is missing,
        // and masks are not taken in its place.
        let may_take_masks =
            wants_masks || !tree.folders.keys().any(|path| path.ends_with("ImageSets/Main/"));
        return match if may_take_masks { of_masks(tree, options, wants_masks)? } else { None } {
            None => refuse_half(tree, wants_masks).map(|()| None),
            found => Ok(found),
        };
    };
    let annotations = targets.as_deref().map(|own| tree.source(own));
    let selection = pictures::in_root(tree, &root, Options { annotations, ..options.clone() })?;
    // Elsewhere, a picture without objects often has no file.
    if let Some(folder) =
        targets.filter(|_| root.ends_with(PICTURES) && !selection.listing.files.is_whole_folder())
    {
        pictures::require_partners(tree, &selection, "annotations", |stem| {
            Some(format!("{folder}{stem}.xml"))
        })?;
    }
    Ok(Some(selection))
}

fn of_masks(tree: &Tree<'_>, options: &Options, is_asked_for: bool) -> Result<Option<Selection>> {
    let Some(Paired { root, targets: Some(folder) }) =
        pictures::paired(tree, options, &[MASKS], |own, _| tree.has_pictures(own))?
    else {
        return Ok(None);
    };
    let config = options.config.clone().filter(|_| !is_asked_for);
    let mut own = Options { masks: Some(tree.source(&folder)), config, ..options.clone() };
    // Others have copied the layout, with classes of their own.
    if ["VOC2007", "VOC2010", "VOC2012"]
        .iter()
        .any(|year| tree.source(&root).iter().any(|part| part == *year))
    {
        masks::name_classes(&mut own, CLASSES.split_whitespace());
    }
    let selection = pictures::in_root(tree, &root, own)?;
    if options.split.is_some() {
        pictures::require_partners(tree, &selection, "masks", |stem| {
            Some(format!("{folder}{stem}.png"))
        })?;
    }
    Ok(Some(selection))
}

/// Fails if `ImageSets` shows that it is VOC, but the pictures or their targets are missing.
fn refuse_half(tree: &Tree<'_>, wants_masks: bool) -> Result<()> {
    let datasets = tree.folders.keys().filter_map(|path| {
        path.strip_suffix("ImageSets/Main/").or(path.strip_suffix("ImageSets/Segmentation/"))
    });
    let Some(dataset) = datasets.min().filter(|_| tree.files.is_whole_folder()) else {
        return Ok(());
    };
    let (pictures, targets) = (
        format!("{dataset}{PICTURES}"),
        if wants_masks { &format!("{MASKS}/") } else { ANNOTATIONS },
    );
    let has_others =
        tree.has_pictures("") && !tree.folders.contains_key(&format!("{dataset}{ANNOTATIONS}"));
    match (tree.has_pictures(&pictures), has_others) {
        (true, _) => Err(tree.missing(
            &format!("{dataset}{targets}"),
            format_args!("for the pictures alone, name {pictures:?}"),
        )),
        (false, false) => {
            Err(tree.missing(&pictures, "it holds the pictures of a dataset like VOC"))
        }
        // It only has lists like VOC's.
        (false, true) => Ok(()),
    }
}
