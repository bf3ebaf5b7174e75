//! Refuses to take the masks that lie among pictures for pictures to classify.

use std::path::Path;

use super::classes::is_among;
use crate::message::option;
use crate::storage::{Files, shown};
use crate::{Error, Result};

/// A class may be called "mask" or "label", but seldom one of these.
const MASK_FOLDERS: &str =
    "ann annotations ground_truth groundtruth gt masks segmentations segmented trimaps";
const MASK_ENDINGS: [&str; 2] = ["_mask", "_segmentation"];

/// A path's folder, and its name without the extension.
fn parts(path: &[u8]) -> (&[u8], &[u8]) {
    let (folder, name) = path.split_at(memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1));
    (folder, &name[..memchr::memrchr(b'.', name).unwrap_or(name.len())])
}

/// A folder's parent, and its own name.
fn parent_and_name(folder: &[u8]) -> (&[u8], String) {
    let folder = folder.strip_suffix(b"/").unwrap_or(folder);
    let (parent, name) =
        folder.split_at(memchr::memrchr(b'/', folder).map_or(0, |slash| slash + 1));
    (parent, String::from_utf8_lossy(name).to_lowercase())
}

/// A mask is named for its picture. It lies beside it with an ending, or in a folder of masks beside the picture's.
pub(super) fn refuse_masks(source: &Path, files: &Files) -> Result<()> {
    const MASKS_LOOKED_AT: usize = 4;
    let (mut last_folder, mut looked_at) = (None, 0);
    for number in 0..files.len() {
        let (folder, stem) = parts(files.name_bytes(number));
        let bare = MASK_ENDINGS.iter().find_map(|ending| stem.strip_suffix(ending.as_bytes()));
        let is_new_folder = last_folder.replace(folder) != Some(folder);
        let among_masks = is_new_folder
            .then(|| parent_and_name(folder))
            .filter(|(_, name)| is_among(MASK_FOLDERS, name));
        if bare.is_none() && among_masks.is_none() {
            continue;
        }
        let is_its_picture = |other: &usize| {
            let (own_folder, own_stem) = parts(files.name_bytes(*other));
            own_stem == bare.unwrap_or(stem)
                && among_masks.as_ref().map_or(own_folder == folder, |(parent, name)| {
                    // "masks" and "no_masks" are classes.
                    let (own_parent, own_name) = parent_and_name(own_folder);
                    own_parent == *parent && !own_name.contains(name.trim_end_matches('s'))
                })
        };
        if let Some(picture) = (0..files.len()).find(is_its_picture) {
            return Err(Error::config(format_args!(
                "{}: {:?} seems to be the mask of {:?}; name the pictures with a glob, and give any masks as {}",
                shown(source),
                files.name(number),
                files.name(picture),
                option("masks")
            )));
        }
        looked_at += 1;
        if looked_at == MASKS_LOOKED_AT {
            break;
        }
    }
    Ok(())
}
