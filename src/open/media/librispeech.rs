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
                    by_stem.insert(format!("{folder}{stem}"), (number, words.trim().to_owned()));
                }
            }
            Ok(())
        };
        read().map_err(|cause| Error::at(lists.describe(number), cause))?;
    }
    let of_sound = |number| {
        by_stem.get(sounds.name(number).rsplit_once('.')?.0).map(|(_, words)| words.clone())
    };
    let texts = (0..sounds.len()).map(of_sound).collect();
    for number in 0..sounds.len() {
        by_stem.remove(sounds.name(number).rsplit_once('.').unwrap_or_default().0);
    }
    match by_stem.iter().min().filter(|_| sounds.is_whole_folder()) {
        Some((first, (list, _))) => {
            let cause = format!(
                "the transcripts list {} sound files that are not there, such as {first:?}",
                by_stem.len()
            );
            Err(Error::at(lists.describe(*list), cause))
        }
        None => Ok(texts),
    }
}
