//! Speech Commands: class folders, and two lists of the files that are not for training.

use super::tree::{Tree, folder_and_name, head};
use super::{Selection, by_names};
use crate::Result;
use crate::open::Options;
use crate::storage::SplitLists;

/// It may lie some folders down, as torchaudio leaves it.
pub(super) fn select(tree: &Tree<'_>, options: &Options) -> Result<Option<Selection>> {
    let found = tree
        .with_extension("txt")
        .find(|(_, path)| SplitLists::OF_SPEECH.contains(&folder_and_name(path).1));
    let Some((_, path)) = found.filter(|_| tree.files.is_whole_folder()) else { return Ok(None) };
    let folder = folder_and_name(&path).0;
    if let Some(list) = SplitLists::OF_SPEECH
        .map(|name| format!("{folder}{name}"))
        .iter()
        .find(|own| tree.files.position(own).is_none_or(|list| head(tree.files, list).is_empty()))
    {
        return Err(tree.missing(list, "without it, the files that it lists would be trained on"));
    }
    by_names(tree.list(folder)?, options, &mut Vec::new()).map(Some)
}
