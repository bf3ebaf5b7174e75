//! Finds the annotations or the mask of each picture, by name.
//!
//! Two paths go together if one ends with the whole of the other, since either may be given from a
//! folder further up. Equal paths come first.

use std::collections::HashMap;

use crate::storage::Files;
use crate::storage::kinds::without_compression;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(super) enum By {
    /// The whole name, as in COCO's `file_name`.
    Name,
    /// The name without its extension.
    Stem,
}

fn key(path: &str, by: By) -> String {
    let mut parts: Vec<_> =
        path.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
    if let (By::Stem, Some(last)) = (by, parts.last_mut()) {
        let name = without_compression(last);
        *last = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    }
    parts.join("/")
}

/// The path without its first folder, without its first two, and so on.
fn tails(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(slash, _)| &path[slash + 1..])
}

/// For each picture, the number of the one of `names` that goes with it.
pub(super) fn pair(
    pictures: &Files,
    names: &[impl AsRef<str>],
    by: By,
) -> Result<Vec<Option<usize>>> {
    let keys: Vec<_> = names.iter().map(|name| key(name.as_ref(), by)).collect();
    // Each path leads to the first that has it, and to the second, if there is one.
    let (mut whole, mut ends) = (HashMap::new(), HashMap::new());
    for (number, key) in keys.iter().enumerate() {
        let add = |(_, second): &mut (usize, Option<usize>)| *second = Some(number);
        whole.entry(&**key).and_modify(add).or_insert((number, None));
        for tail in tails(key) {
            ends.entry(tail).and_modify(add).or_insert((number, None));
        }
    }
    let own_keys: Vec<_> =
        (0..pictures.len()).map(|picture| key(&pictures.name(picture), by)).collect();
    let (mut paired, mut owners) = (vec![None; pictures.len()], vec![None; names.len()]);
    for wants_equal in [true, false] {
        for (picture, own) in own_keys.iter().enumerate() {
            let found = match wants_equal {
                true => whole.get(&**own),
                false if paired[picture].is_some() => None,
                false => tails(own).find_map(|tail| whole.get(tail)).or_else(|| ends.get(&**own)),
            };
            let Some(&(number, second)) = found else { continue };
            let name = names[number].as_ref();
            let unclear = match (owners[number], second) {
                (Some(owner), _) if !wants_equal && own_keys[owner] == keys[number] => continue,
                (Some(owner), _) => {
                    format!("both it and {} go with {name:?}", pictures.describe(owner))
                }
                (None, Some(second)) => {
                    format!("it goes with both {name:?} and {:?}", names[second].as_ref())
                }
                (None, None) => {
                    paired[picture] = Some(number);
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

/// The pictures that found nothing. If that is all of them, the paths must be wrong.
pub(super) fn unpaired(
    paired: &[Option<usize>],
    pictures: &Files,
    source: &str,
    example: &str,
) -> Result<Vec<usize>> {
    let unpaired: Vec<_> = (0..paired.len()).filter(|&picture| paired[picture].is_none()).collect();
    if unpaired.len() == paired.len() {
        return Err(Error::data(format_args!(
            "{source}: nothing there goes with a picture by name; it has {example:?}, and the first picture is {}",
            pictures.describe(0)
        )));
    }
    Ok(unpaired)
}
