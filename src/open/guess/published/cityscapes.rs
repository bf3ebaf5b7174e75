//! Cityscapes: `leftImg8bit/SPLIT/CITY`, and beside it `gtFine` with several files for each picture.

use super::tree::Tree;
use super::{Selection, choosing, masks, pictures};
use crate::Result;
use crate::folder::CITYSCAPES_ENDING;
use crate::open::Options;

const PICTURES: &str = "leftImg8bit";
/// By the numbers in `labelIds`.
const CLASSES: &str = "unlabeled,ego vehicle,rectification border,out of roi,static,dynamic,ground,road,sidewalk,parking,\
                       rail track,building,wall,fence,guard rail,bridge,tunnel,pole,polegroup,traffic light,traffic sign,\
                       vegetation,terrain,sky,person,rider,car,truck,bus,caravan,trailer,train,motorcycle,bicycle";

pub(super) fn select(tree: &Tree<'_>, options: &Options) -> Result<Option<Selection>> {
    let is_coarse = options.config.as_deref() == Some("coarse");
    let name = if is_coarse { "gtCoarse" } else { "gtFine" };
    // Each archive may have been unpacked into a folder of its own.
    let place_of = |name: &str| {
        let mut folders = tree.folders.keys().filter(|_| tree.files.is_whole_folder());
        folders.find_map(|path| {
            Some(path.rsplit_once(&format!("{name}/"))?.0)
                .filter(|own| own.is_empty() || own.ends_with('/'))
                .map(|own| format!("{own}{name}/"))
        })
    };
    let (of_pictures, of_masks) = match (place_of(PICTURES), place_of(name)) {
        (None, None) => return Ok(None),
        (Some(pictures), Some(masks)) => (pictures, masks),
        (None, Some(masks)) => {
            return Err(
                tree.missing(&masks.replace(name, PICTURES), "it holds the pictures of Cityscapes")
            );
        }
        (Some(pictures), None) => {
            return Err(
                tree.missing(&pictures.replace(PICTURES, name), "it holds the masks of Cityscapes")
            );
        }
    };
    let split_of =
        |path: &String| Some(format!("{}/", path.strip_prefix(&of_pictures)?.split_once('/')?.0));
    let mut splits: Vec<_> = tree.folders.keys().filter_map(split_of).collect();
    splits.dedup();
    if splits.is_empty() {
        return Ok(None);
    }
    let split = choosing::one(tree, options.split.as_deref(), &splits)?;
    let (folder, ending) = (format!("{of_masks}{split}"), format!("_{name}_labelIds.png"));
    let masks = tree.source(&format!("{folder}**/*{ending}"));
    let mut own = Options {
        masks: Some(masks),
        config: options.config.clone().filter(|_| !is_coarse),
        ..options.clone()
    };
    own.mask_fill.get_or_insert(255);
    masks::name_classes(&mut own, CLASSES.split(','));
    let selection =
        Selection { listing: tree.list(&format!("{of_pictures}{split}"))?, options: own };
    pictures::require_partners(tree, &selection, "masks", |stem| {
        Some(format!("{folder}{}{ending}", stem.strip_suffix(CITYSCAPES_ENDING)?))
    })?;
    Ok(Some(selection))
}
