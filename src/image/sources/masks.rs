//! Finds each picture's mask, and the class that pads them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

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

    // The masks may lie among the pictures.
    let paths = |files: &Files| -> Vec<PathBuf> {
        let root =
            files.local_root().and_then(|root| Path::new(".").join(root).canonicalize().ok());
        let path = |n| {
            root.as_ref()
                .map_or_else(|| files.describe(n).into(), |root| root.join(&*files.name(n)))
        };
        (0..files.len()).map(path).collect()
    };
    let mask_paths: HashSet<_> = paths(&masks).into_iter().collect();
    let own = paths(&records.list.files);
    records.remove(&(0..own.len()).filter(|&n| mask_paths.contains(&own[n])).collect::<Vec<_>>());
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
