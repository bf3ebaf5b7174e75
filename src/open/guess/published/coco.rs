//! COCO, and the exports like it: a JSON file for each split, in `annotations/` or among the split's pictures.

use memchr::memmem;

use super::tree::{Tree, folder_and_name, stem};
use super::{Selection, choosing, pictures};
use crate::Result;
use crate::folder::is_among;
use crate::open::Options;
use crate::storage::split_names::{Splits, words};

/// With more JSON files than this, there is one for each picture, and it is not COCO.
const MOST_FILES: usize = 48;
/// Words in the names of folders whose pictures are masks.
const OF_MASKS: &str = "annotations mask masks panoptic stuff pixelmaps";

pub(super) fn select(tree: &Tree<'_>, options: &Options) -> Result<Option<Selection>> {
    let mut roots = pictures::roots(tree);
    roots.retain(|root| !words(root).any(|word| is_among(OF_MASKS, word)));
    let files = annotation_files(tree, options, !roots.is_empty());
    let (split, is_unsplit) =
        (options.split.as_deref(), |path: &String| Splits::in_name(path).is_empty());
    let file = match (&files[..], split) {
        ([], _) => return Ok(None),
        ([only], _) if is_unsplit(only) => only.clone(),
        ([example, ..], Some(split)) if choosing::named_for(split, &files).is_empty() => {
            return match choosing::named_for(split, &roots).first() {
                Some(root) if choosing::may_lack_answers(root) => Ok(None),
                Some(root) => Err(tree.missing(
                    &for_other_split(example, root),
                    format_args!("it should have the objects of the pictures in {root:?}"),
                )),
                None => choosing::one(tree, Some(split), &files).map(|_| None),
            };
        }
        _ => choosing::one(tree, split, &files)?,
    };
    let options = Options { annotations: Some(tree.source(&file)), ..options.clone() };
    let own_folder = folder_and_name(&file).0;
    let inside: Vec<_> = roots
        .iter()
        .filter(|root| root.starts_with(own_folder) && !Splits::in_name(own_folder).is_empty())
        .cloned()
        .collect();
    let root =
        match (if inside.is_empty() { &roots[..] } else { &inside[..] }, name_of_split(&file)) {
            ([only], _) if !inside.is_empty() || is_unsplit(only) => only.clone(),
            // The file says which of them are meant.
            (several @ [_, ..], _) if several.iter().all(is_unsplit) => String::new(),
            (others, name)
                if others.is_empty()
                    || name.is_some_and(|own| choosing::named_for(own, others).is_empty()) =>
            {
                let folder = if Splits::in_name(own_folder).is_empty() {
                    // COCO's own folders are called as `val2017` is.
                    let dated =
                        name.filter(|own| own.ends_with(|last: char| last.is_ascii_digit()));
                    &format!("{}/", dated.unwrap_or("images"))
                } else {
                    own_folder
                };
                return Err(tree.missing(
                    folder,
                    format_args!("it should have the pictures that {file} lists"),
                ));
            }
            (others, name) => {
                choosing::one(tree, name.filter(|_| split.is_some()).or(split), others)?
            }
        };
    match is_unsplit(&file) {
        true => pictures::in_root(tree, &root, options).map(Some),
        false => Ok(Some(Selection { listing: tree.list(&root)?, options })),
    }
}

/// The JSON files that hold boxes. COCO has instances, keypoints and captions side by side, and
/// only one kind is taken.
fn annotation_files(tree: &Tree<'_>, options: &Options, has_pictures: bool) -> Vec<String> {
    let near_top = tree
        .with_extension("json")
        .filter(|(_, path)| path.matches('/').count() < 4 && tree.files.is_whole_folder());
    let mut all: Vec<_> = near_top
        .filter(|(_, path)| {
            has_pictures
                || path.starts_with("annotations/")
                || path.contains("instances_")
                || path.ends_with(".coco.json")
        })
        .collect();
    let kind = if options.keypoints { "keypoints" } else { "instances" };
    if all.iter().any(|(_, path)| folder_and_name(path).1.contains(kind)) {
        all.retain(|(_, path)| folder_and_name(path).1.contains(kind));
    }
    if all.len() > MOST_FILES {
        return Vec::new();
    }
    all.into_iter()
        .filter(|(number, path)| path.ends_with(".coco.json") || has_boxes(tree, *number))
        .map(|(_, path)| path.into_owned())
        .collect()
}

/// Whether a JSON file looks like COCO's. Its front, middle and end are read, since its lists may
/// come in any order.
fn has_boxes(tree: &Tree<'_>, number: usize) -> bool {
    const SPOT_BYTES: u64 = 128 << 10;
    let Ok(file) = tree.files.open(number) else { return false };
    let (mut spot, mut seen) = (vec![0; SPOT_BYTES.min(file.len()) as usize], Vec::new());
    let last = file.len() - spot.len() as u64;
    for start in [0, last / 2, last] {
        // Without its zeros, UTF-16 reads the same.
        seen.extend(
            file.read_exact_at(&mut spot, start)
                .iter()
                .flat_map(|()| &spot)
                .filter(|&&byte| byte != 0),
        );
    }
    let has = |key: &str| memmem::find(&seen, format!("\"{key}\"").as_bytes()).is_some();
    ["annotations", "images"].into_iter().any(has)
        && ["bbox", "category_id", "image_id"].into_iter().all(has)
        && !has("segments_info")
}

/// `val2017` for `annotations/instances_val2017.json`.
fn name_of_split(path: &str) -> Option<&str> {
    stem(path).rsplit(['/', '_', '-', '.']).find(|part| !Splits::in_name(part).is_empty())
}

/// What a file like `example` is called for the pictures in `root`.
fn for_other_split(example: &str, root: &str) -> String {
    name_of_split(example)
        .zip(name_of_split(root))
        .map_or(example.to_owned(), |(own, other)| example.replace(own, other))
}
