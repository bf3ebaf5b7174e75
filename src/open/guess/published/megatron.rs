//! Megatron's `.bin` files, each with its `.idx`.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;

use super::Selection;
use crate::array::megatron::{Index, beside, is_index};
use crate::error::require;
use crate::message::listing as listed;
use crate::open::{Format, Options};
use crate::storage::{Files, Listing};
use crate::{DType, Error, Result};

/// Turns `corpus` into `corpus.bin`, since Megatron names a pair of files without their extensions.
pub(in crate::open::guess) fn completed(source: &Path) -> Cow<'_, Path> {
    let with = |extension: &str| source.with_added_extension(extension);
    if !source.exists() && (with("idx").is_file() || with("bin").is_file()) {
        with("bin").into()
    } else {
        source.into()
    }
}

/// If the selected files are Megatron's, checks that each index has its `.bin` file, and sets the
/// format. Returns whether they are.
pub(super) fn set_options(Selection { listing, options }: &mut Selection) -> Result<bool> {
    let files = &listing.files;
    let first =
        |ending: &[u8]| (0..files.len()).find(|&number| files.name_bytes(number).ends_with(ending));
    let has_index = || {
        first(b".idx").is_some_and(|own| is_index(files, own))
            || first(b".bin").is_some_and(|own| is_index(&beside(files, own, "idx"), 0))
    };
    if options.format.is_some() || !has_index() {
        return Ok(false);
    }
    // An index stands for its tokens too, so that they are missed if they are not there.
    let stems: BTreeSet<_> = files
        .names()
        .filter_map(|path| {
            Some(path.strip_suffix(".bin").or(path.strip_suffix(".idx"))?.to_owned())
        })
        .collect();
    let keys: BTreeSet<_> = stems
        .iter()
        .filter_map(|own| {
            own.strip_suffix("_document").or(own.strip_suffix("_sentence"))?.rsplit('_').next()
        })
        .collect();
    require!(
        keys.len() < 2,
        "{}: it holds the tokens of several keys, {}; name the files of one",
        listing.shown(),
        listed(keys)
    );
    if let (1, Some(number)) = (files.len(), first(b".idx")) {
        *listing = Listing::of(&listing.folder().join(&*beside(files, number, "bin").name(0)))?;
    } else if let Some(number) = (0..files.len()).find(|&own| {
        files
            .name(own)
            .strip_suffix(".idx")
            .is_some_and(|stem| files.position(&format!("{stem}.bin")).is_none())
    }) {
        return Err(Error::at(
            beside(files, number, "bin").describe(0),
            "this file is missing; it holds the tokens of the index beside it",
        ));
    }
    options.format = Some(Format::Megatron);
    Ok(true)
}

/// A length alone asks for windows, as it does of any file of tokens.
pub(in crate::open::guess) fn is_in_windows(options: &Options) -> bool {
    options.max_length.is_some()
        && options.pack.is_none()
        && options.column.is_none()
        && options.fields.is_empty()
}

pub(in crate::open::guess) fn dtype_of(files: &Files) -> Result<DType> {
    let first = Index::of(files, 0)?.dtype;
    for number in 1..files.len() {
        let own = Index::of(files, number)?.dtype;
        require!(
            own == first,
            "{}: its tokens are {own}, but those of {} are {first}",
            files.describe(number),
            files.name(0)
        );
    }
    Ok(first)
}
