//! Chooses among the files or the folders of a dataset by the split that their paths name.

use super::tree::{Tree, folder_and_name, stem};
use crate::message::{listing, option, option_as};
use crate::open::guess::splits::is_named_for;
use crate::storage::split_names::{Splits, family, synonyms};
use crate::{Error, Result};

/// The paths of a split: those with a folder or a stem of exactly its name, or else with that as a
/// word, or else with a synonym, as `dev` is for `val`.
pub(super) fn named_for<'p>(split: &str, paths: &'p [String]) -> Vec<&'p String> {
    let passing = |test: &dyn Fn(&str) -> bool| {
        Some(paths.iter().filter(|own| test(own)).collect::<Vec<_>>()).filter(|own| !own.is_empty())
    };
    passing(&|path| stem(path).split('/').any(|part| part.eq_ignore_ascii_case(split)))
        .or_else(|| passing(&|path| is_named_for(path, split)))
        .or_else(|| passing(&|path| synonyms(split).iter().any(|name| is_named_for(path, name))))
        .unwrap_or_default()
}

/// The one path of the split, or without a split, the only path. It fails if several fit. `paths`
/// must not be empty.
pub(super) fn one(tree: &Tree<'_>, split: Option<&str>, paths: &[String]) -> Result<String> {
    Ok(one_group(tree, split, paths, |_, _| false)?[0].clone())
}

/// Like [`one`], but the split's file may come in numbered parts, which are all returned.
pub(super) fn parts_of_one<'p>(
    tree: &Tree<'_>,
    split: Option<&str>,
    paths: &'p [String],
) -> Result<Vec<&'p String>> {
    one_group(tree, split, paths, |own, other| {
        folder_and_name(own).0 == folder_and_name(other).0 && family(own) == family(other)
    })
}

fn one_group<'p>(
    tree: &Tree<'_>,
    split: Option<&str>,
    paths: &'p [String],
    belong_together: fn(&str, &str) -> bool,
) -> Result<Vec<&'p String>> {
    let (source, chosen) = (
        tree.listing.shown(),
        split.map_or_else(|| paths.iter().collect(), |split| named_for(split, paths)),
    );
    let cause = match (split, &chosen[..]) {
        (_, [first, others @ ..]) if others.iter().all(|own| belong_together(first, own)) => {
            return Ok(chosen);
        }
        _ if paths.len() > 1 && paths.iter().all(|own| Splits::in_name(own).is_empty()) => {
            format!("it holds several datasets, {}; name the folder of one", listing(paths))
        }
        (Some(split), []) => format!("it has no split {split:?}; there are {}", listing(paths)),
        (Some(split), _) => format!(
            "the split {split:?} could be any of {}; give {} more of its name, or name its folder",
            listing(chosen),
            option("split")
        ),
        (None, _) => format!(
            "it holds several splits, {}; take one as in {}",
            listing(paths),
            option_as("split", "train")
        ),
    };
    Err(Error::config(format_args!("{source}: {cause}")))
}

/// A test set is often published without its answers.
pub(super) fn may_lack_answers(path: &str) -> bool {
    let splits = Splits::in_name(path);
    splits.is_one() && splits != Splits::TRAINING && splits != Splits::VALIDATION
}
