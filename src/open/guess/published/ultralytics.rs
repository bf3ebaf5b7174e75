//! Ultralytics' `data.yaml`, which names the classes and gives each split's folders or lists of pictures.

use yaml_rust2::{Yaml, YamlLoader};

use super::tree::{Tree, folder_and_name};
use super::{Selection, choosing, pictures, yolo};
use crate::message::listing;
use crate::open::Options;
use crate::storage::split_names::Splits;
use crate::storage::{Kind, Listing};
use crate::{Error, Result};

pub(super) fn select(tree: &Tree<'_>, options: &Options) -> Result<Option<Selection>> {
    let mut found = Vec::new();
    let all = tree.with_extension("yaml").chain(tree.with_extension("yml"));
    for (number, path) in all.filter(|(_, path)| path.matches('/').count() < 2) {
        let text = tree.text(number).unwrap_or_default();
        let has = |keys: &[&str]| {
            text.split(['\n', '\r']).any(|line| keys.iter().any(|key| line.starts_with(key)))
        };
        if has(&["names:", "nc:"]) && has(&["train:", "val:"]) {
            let parsed = YamlLoader::load_from_str(&text)
                .map_err(|cause| Error::at(tree.files.describe(number), cause))?;
            found.extend(parsed.into_iter().next().map(|yaml| (path.to_string(), yaml)));
        }
    }
    match &found[..] {
        [(path, yaml)] if tree.files.is_whole_folder() => {
            described(tree, path, yaml, options).map(Some)
        }
        [(path, yaml)] if tree.files.len() == 1 => {
            let around = Listing::of(&tree.listing.folder())?;
            described(&Tree::of(&around), path, yaml, options).map(Some)
        }
        [_, _, ..] if tree.files.is_whole_folder() => Err(Error::config(format_args!(
            "{}: several files describe it, {}; name one as the source",
            tree.listing.shown(),
            listing(found.iter().map(|(path, _)| path))
        ))),
        _ => Ok(None),
    }
}

fn described(tree: &Tree<'_>, path: &str, yaml: &Yaml, options: &Options) -> Result<Selection> {
    let entries = |split: &str| -> Vec<_> {
        let own = &yaml[split];
        own.as_vec()
            .map_or(std::slice::from_ref(own), Vec::as_slice)
            .iter()
            .filter_map(Yaml::as_str)
            .collect()
    };
    let mut splits: Vec<_> = ["train", "val", "valid", "test"]
        .map(String::from)
        .into_iter()
        .filter(|own| !entries(own).is_empty())
        .collect();
    if options.split.is_none() {
        splits.dedup_by_key(|own| entries(own));
    }
    if splits.is_empty() {
        return Err(Error::at(
            crate::storage::shown(&tree.source(path)),
            "it gives no split's pictures",
        ));
    }
    let split = choosing::one(tree, options.split.as_deref(), &splits)?;
    let places =
        entries(&split).into_iter().map(|entry| place_of(tree, path, yaml["path"].as_str(), entry));
    let places = places.collect::<Result<Vec<_>>>()?;
    let options = Options {
        yolo_names: options.yolo_names.clone().or(Some(tree.source(path))),
        ..options.clone()
    };
    if let [folder] = &places[..]
        && !tree.has(folder)
    {
        let mut listing = tree.list(folder)?;
        listing.files.are_declared = true;
        return yolo::in_folders(tree, listing, &places, &split, options);
    }
    let mut numbers = Vec::new();
    for place in &places {
        let is_in_it = |number: &usize| {
            tree.files.name_bytes(*number).starts_with(place.as_bytes())
                && Kind::of_name(&tree.files.name(*number)) == Some(Kind::Picture)
        };
        match tree.files.position(place) {
            Some(list) => numbers.extend(pictures::in_list(tree, list)?),
            None => numbers.extend((0..tree.files.len()).filter(is_in_it)),
        }
    }
    yolo::of_pictures(tree, numbers, &split, options)
}

/// The folder or the list that an entry means. Its front is often that of another machine, or Roboflow's `../`.
fn place_of(tree: &Tree<'_>, description: &str, base: Option<&str>, entry: &str) -> Result<String> {
    let plain = |path: &str| {
        path.split(['/', '\\'])
            .filter(|part| !matches!(*part, "" | "." | ".."))
            .collect::<Vec<_>>()
            .join("/")
    };
    let (whole, entry) = (plain(&format!("{}/{entry}", base.unwrap_or_default())), plain(entry));
    // `images` alone would be every split's.
    let split = entry
        .rsplit('/')
        .take(2)
        .map(Splits::in_name)
        .find(|own| !own.is_empty())
        .unwrap_or_default();
    let tails = pictures::tails(&whole).filter(|tail| split.is_within(Splits::in_name(tail)));
    let mut places = tails.flat_map(|tail| {
        [folder_and_name(description).0, ""].map(|start| format!("{start}{tail}"))
    });
    let found = places.find_map(|place| {
        let folder = if place.is_empty() { String::new() } else { format!("{place}/") };
        if tree.has(&place) { Some(place) } else { tree.has_pictures(&folder).then_some(folder) }
    });
    let slash = if Kind::of_name(&entry).is_some() { "" } else { "/" };
    found.ok_or_else(|| {
        tree.missing(
            &format!("{}{entry}{slash}", folder_and_name(description).0),
            format_args!("{description} has it for a split's pictures"),
        )
    })
}
