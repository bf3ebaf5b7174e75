//! Pairs files by name with what goes with them: annotations, masks, transcripts or rows of metadata.
//!
//! Two paths go together if one ends with the whole of the other, since either may be given from a
//! folder further up. Equal paths come first.

use std::borrow::Cow;
use std::collections::HashMap;
use std::num::NonZeroU32;

use crate::prepare::Loading;
use crate::storage::Files;
use crate::storage::kinds::without_compression;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(crate) enum By {
    /// The whole name, as in COCO's `file_name`.
    Name,
    /// The name without its extension.
    Stem,
    /// The stem, without the folders and endings that only tell a picture from its targets, as in `images/a.jpg` and `masks/a_mask.png`.
    Scene,
}

const ROLE_FOLDERS: &str = "annotations images labels masks";
/// What a mask's name may have after that of its picture.
pub(crate) const MASK_ENDINGS: [&str; 10] = [
    "_gtFine_labelIds",
    "_gtFine_labelTrainIds",
    "_gtCoarse_labelIds",
    "_gtCoarse_labelTrainIds",
    "_mask",
    "-mask",
    "_segmentation",
    "_seg",
    "_label",
    "_gt",
];
/// What a picture's name has instead in Cityscapes.
pub(crate) const CITYSCAPES_ENDING: &str = "_leftImg8bit";

/// What a key takes in the lists and in a table that is nearly half empty, and what a tail of it does.
const BYTES_FOR_EACH_KEY: u64 = 112;
const BYTES_FOR_EACH_TAIL: u64 = 128;

/// The part of a path that is compared. For nearly every path that is a slice of it, and needs no copy.
fn pairing_key(path: &str, by: By) -> Cow<'_, str> {
    let path = path.trim_end_matches(['/', '\\']);
    let (_, last) = path.rsplit_once(['/', '\\']).unwrap_or(("", path));
    let kept = match by {
        By::Name => last,
        By::Stem | By::Scene => without_compression(last)
            .rsplit_once('.')
            .map_or(without_compression(last), |(stem, _)| stem),
    };
    let path = &path[..path.len() - last.len() + kept.len()];
    let is_scene = matches!(by, By::Scene);
    let mut endings = MASK_ENDINGS.into_iter().chain([CITYSCAPES_ENDING]).take_while(|_| is_scene);
    let path = endings.find_map(|ending| path.strip_suffix(ending)).unwrap_or(path);
    let is_ignored = |part: &str| {
        matches!(part, "" | ".") || (is_scene && super::classes::is_among(ROLE_FOLDERS, part))
    };
    if !path.contains('\\') && !path.split('/').any(is_ignored) {
        return path.into();
    }
    path.split(['/', '\\']).filter(|part| !is_ignored(part)).collect::<Vec<_>>().join("/").into()
}

/// The path without its first folder, without its first two, and so on.
fn tails(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(slash, _)| &path[slash + 1..])
}

/// Each file with each of `names` that is exactly its path, in the order of the files and then of the names.
pub(super) fn pair_exactly(files: &Files, names: &Files, by: By) -> Vec<(usize, usize)> {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for number in 0..names.len() {
        by_name.entry(names.name_bytes(number)).or_default().push(number);
    }
    let names_of = |file: usize| {
        let path = files.name_bytes(file);
        let stem = memchr::memrchr(b'.', path).filter(|_| matches!(by, By::Stem));
        by_name
            .get(&path[..stem.unwrap_or(path.len())])
            .into_iter()
            .flatten()
            .map(move |&name| (file, name))
    };
    (0..files.len()).flat_map(names_of).collect()
}

/// For each picture, the number of the one of `names` that goes with it; and the pictures that found
/// none. If that is all of them, the paths in `source` must be wrong.
pub(crate) fn pair(
    pictures: &Files,
    names: &[impl AsRef<str>],
    by: By,
    source: &str,
) -> Result<(Vec<Option<usize>>, Vec<usize>)> {
    let mut paired = partners(pictures, names, by)?;
    if matches!(by, By::Stem) && paired.iter().all(Option::is_none) {
        paired = partners(pictures, names, By::Scene)?;
    }
    let unpaired: Vec<_> = (0..paired.len()).filter(|&picture| paired[picture].is_none()).collect();
    if unpaired.len() == paired.len() {
        let example = names.first().map_or("nothing", AsRef::as_ref);
        return Err(Error::data(format_args!(
            "{source}: nothing there goes with a picture by name; it has {example:?}, and the first picture is {}",
            pictures.describe(0)
        )));
    }
    Ok((paired, unpaired))
}

fn partners(pictures: &Files, names: &[impl AsRef<str>], by: By) -> Result<Vec<Option<usize>>> {
    let keys: Vec<_> = names.iter().map(|name| pairing_key(name.as_ref(), by)).collect();
    let tail_count: usize = keys.iter().map(|key| tails(key).count()).sum();
    let mut loading = Loading::new("name fewer pictures at a time");
    let for_pictures = (pictures.len() * size_of::<Option<usize>>()) as u64;
    loading.grow_to(
        BYTES_FOR_EACH_KEY * keys.len() as u64
            + BYTES_FOR_EACH_TAIL * tail_count as u64
            + for_pictures,
    )?;
    // Each key, or tail of one, leads to the first name that has it, and to another such name if there is one.
    let (mut whole, mut ends) = (HashMap::with_capacity(keys.len()), HashMap::new());
    for (number, key) in (0..).zip(&keys) {
        let add = |(_, second): &mut (u32, Option<NonZeroU32>)| *second = NonZeroU32::new(number);
        whole.entry(&**key).and_modify(add).or_insert((number, None));
        for tail in tails(key) {
            ends.entry(tail).and_modify(add).or_insert((number, None));
        }
    }
    let (mut paired, mut owners) = (vec![None; pictures.len()], vec![None; names.len()]);
    for wants_equal in [true, false] {
        for (picture, partner) in paired.iter_mut().enumerate() {
            let path = pictures.name(picture);
            let own = &pairing_key(&path, by);
            let found = match wants_equal {
                true => whole.get(&**own),
                false if partner.is_some() => None,
                false => tails(own).find_map(|tail| whole.get(tail)).or_else(|| ends.get(&**own)),
            };
            let Some(&(number, second)) = found else { continue };
            let (number, second) = (number as usize, second.map(|own| own.get() as usize));
            let name = names[number].as_ref();
            let unclear = match (owners[number], second) {
                (Some(owner), _)
                    if !wants_equal && pairing_key(&pictures.name(owner), by) == keys[number] =>
                {
                    continue;
                }
                (Some(owner), _) => {
                    format!("both it and {} go with {name:?}", pictures.describe(owner))
                }
                (None, Some(second)) => {
                    format!("it goes with both {name:?} and {:?}", names[second].as_ref())
                }
                (None, None) => {
                    *partner = Some(number);
                    owners[number] = Some(picture);
                    continue;
                }
            };
            let advice = "name the folders that belong together, or the files with a glob";
            return Err(Error::data(format_args!(
                "{}: {unclear}; {advice}",
                pictures.describe(picture)
            )));
        }
    }
    Ok(paired)
}
