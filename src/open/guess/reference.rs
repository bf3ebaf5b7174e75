//! The classes that the options give: as a list, in a file of names, or as those of another source.

use std::path::Path;

use super::guesser::{Guess, Purpose, Reference};
use super::layout;
use crate::error::require;
use crate::message::option;
use crate::open::{Format, Options};
use crate::storage::{Kind, Listing};
use crate::values::Classes;
use crate::{Error, Result};

impl Reference {
    pub(super) fn of(other: &Guess) -> Self {
        Self { rule: other.found.rule.clone(), classes: Classes::new(other.classes().to_vec()) }
    }
}

/// The classes that the options give, as a list or as those of another source.
pub(super) fn given_classes(options: &Options, is_as_in_0_2: bool) -> Result<Option<Reference>> {
    require!(
        options.classes.is_empty() || options.classes_from.is_none(),
        "give {} or {}, not both",
        option("classes"),
        option("classes_from")
    );
    let names = match &options.classes_from {
        None if options.classes.is_empty() => return Ok(None),
        None => options.classes.clone(),
        Some(other) => match listed_names(other)? {
            Some(names) => names,
            None if options.annotations.is_some() => crate::image::classes_of(other)?,
            None => {
                return Ok(Some(Reference::of(&for_reference(
                    other,
                    &Options { split: None, config: None, ..options.clone() },
                    is_as_in_0_2,
                )?)));
            }
        },
    };
    Ok(Some(Reference { rule: None, classes: Classes::distinct(names)? }))
}

/// The names in a small file that is a JSON array of strings, or has one on each line.
pub(super) fn listed_names(path: &Path) -> Result<Option<Vec<String>>> {
    const MOST_BYTES: u64 = 16 << 20;
    let kind = Kind::of_name(&path.to_string_lossy());
    if !matches!(kind, Some(Kind::Json | Kind::Text)) {
        return Ok(None);
    }
    let files = Listing::of(path)?.files.require_some(path, "classes")?;
    if files.len() > 1 || files.sizes()[0] > MOST_BYTES {
        return Ok(None);
    }
    let text =
        files.small_text(0, MOST_BYTES).map_err(|cause| Error::at(files.describe(0), cause))?;
    let names: Option<Vec<_>> = match kind {
        Some(Kind::Json) => serde_json::from_str(&text).ok(),
        _ => Some(
            text.split(['\n', '\r'])
                .map(str::trim)
                .filter(|name| !name.is_empty())
                .map(Into::into)
                .collect(),
        ),
    };
    Ok(names.filter(|names| !names.is_empty()))
}

/// Guesses another source with the same columns, for its labels and its features alone.
pub(super) fn for_reference(source: &Path, options: &Options, is_as_in_0_2: bool) -> Result<Guess> {
    let mut options = Options {
        classes_from: None,
        classes: Vec::new(),
        pack: None,
        filter: None,
        ..options.clone()
    };
    // It may be of another kind: a list of pictures can take its classes from a folder.
    let tells_its_kind = source.is_dir() || Kind::of_name(&source.to_string_lossy()).is_some();
    if tells_its_kind
        && options.split.is_none()
        && options.format.and_then(Format::medium).is_none()
    {
        options.format = None;
    }
    layout::guess(
        source,
        &options,
        Purpose { is_for_classes: true, is_as_in_0_2, ..Purpose::default() },
    )
}
