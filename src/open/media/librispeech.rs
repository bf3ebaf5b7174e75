//! LibriSpeech's transcripts: a `.trans.txt` file beside the sound, with a line for each file.

use std::collections::HashMap;

use crate::storage::Files;
use crate::{BoxError, Error, Result, encoding};

const MOST_BYTES: u64 = 16 << 20;

pub(super) fn is_transcripts(path: &[u8]) -> bool {
    path.ends_with(b".trans.txt")
}

/// The transcript of each of `sounds`, if it has one. A line is a file's name without its extension,
/// a space, and the words.
pub(super) fn transcripts(lists: &Files, sounds: &Files) -> Result<Vec<Option<String>>> {
    let mut by_stem = HashMap::new();
    for (number, _fetching) in lists.fetching_in_turn(0..lists.len()) {
        let name = lists.name(number);
        let folder = &name[..name.rfind('/').map_or(0, |slash| slash + 1)];
        let mut read = || -> Result<(), BoxError> {
            let file = lists.open(number)?;
            if file.len() > MOST_BYTES {
                return Err("it is over the limit of 16 MiB".into());
            }
            let bytes = file.head(MOST_BYTES)?;
            for line in encoding::decode(&bytes)?.split(['\n', '\r']) {
                if let Some((stem, words)) = line.trim().split_once([' ', '\t']) {
                    by_stem.insert(format!("{folder}{stem}"), words.trim().to_owned());
                }
            }
            Ok(())
        };
        read().map_err(|cause| Error::at(lists.describe(number), cause))?;
    }
    let of_sound = |number| by_stem.get(sounds.name(number).rsplit_once('.')?.0).cloned();
    Ok((0..sounds.len()).map(of_sound).collect())
}
