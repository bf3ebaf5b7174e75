//! Finds each picture's mask, and the class that pads them.

use std::path::Path;

use crate::Result;
use crate::error::require;
use crate::folder::{By, FolderRecords, pair};
use crate::image::annotated::USUAL_MASK_FILL;
use crate::image::decode::read_whole;
use crate::image::png::Header;
use crate::memory::{ArenaGauge, Arenas, Recycler};
use crate::record::Key;
use crate::storage::kinds::extension;
use crate::storage::{Files, Listing};

/// Where masks are black and white, 255 is the object, so they are padded with 0.
pub(super) fn fill_for(masks: &Files) -> Result<i64> {
    const MASKS_LOOKED_AT: usize = 16;
    let arenas = Arenas::new(Recycler::current().account().budget(), 1, 0, &ArenaGauge::default());
    let (mut arena, mut has_white) = (arenas.lend()?, false);
    for number in (0..masks.len()).step_by(masks.len().div_ceil(MASKS_LOOKED_AT)) {
        // A bad mask is reported in its place.
        let read = || Header::of_mask(read_whole(masks, number, &arena)?)?.class_numbers(&arena);
        let classes = read().unwrap_or_default();
        if classes.iter().any(|class| !matches!(class, 0 | 255)) {
            return Ok(USUAL_MASK_FILL);
        }
        has_white |= classes.contains(&255);
        arena.reset()?;
    }
    Ok(if has_white { 0 } else { USUAL_MASK_FILL })
}

/// Pictures without a mask are left out, as VOC has masks for only some.
pub(super) fn pair_masks(
    source: &Path,
    records: &mut FolderRecords,
    key: &Key,
    notes: &mut Vec<String>,
) -> Result<()> {
    let listing = Listing::of(source)?;
    let (shown, mut masks) = (listing.shown(), listing.files);
    masks.retain(|path| extension(path).eq_ignore_ascii_case("png"));
    let masks = masks.require_some(source, "masks, which must be PNG files")?;

    records.remove(&masks_among(&records.list.files, &masks));
    let pictures = &records.list.files;
    require!(!pictures.is_empty(), "{shown}: these masks are the pictures themselves");

    let names: Vec<_> = masks.names().collect();
    let (paired, unpaired) = pair(pictures, &names, By::Stem, &shown)?;
    if let Some(&first) = unpaired.first() {
        let (count, first) = (unpaired.len(), pictures.describe(first));
        notes.push(format!(
            "left out {count} pictures that have no mask in {shown}, such as {first}"
        ));
    }
    records.remove(&unpaired);
    records.with_masks(key, masks, paired.into_iter().flatten().collect());
    Ok(())
}

/// The numbers of those pictures that are masks, since both may lie in one folder.
fn masks_among(pictures: &Files, masks: &Files) -> Vec<usize> {
    let root = |files: &Files| {
        let local =
            files.local_root().and_then(|root| Path::new(".").join(root).canonicalize().ok());
        let as_shown =
            || files.describe(0).strip_suffix(&*files.name(0)).unwrap_or_default().to_owned();
        local.map_or_else(as_shown, |root| root.join("").to_string_lossy().into_owned())
    };
    let (of_pictures, of_masks) = (root(pictures), root(masks));
    let is_mask = |&number: &usize| {
        let name = pictures.name(number);
        let whole =
            if name.starts_with('/') { name.into_owned() } else { format!("{of_pictures}{name}") };
        whole.strip_prefix(&of_masks).is_some_and(|inner| masks.position(inner).is_some())
    };
    (0..pictures.len()).filter(is_mask).collect()
}
