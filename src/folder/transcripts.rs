//! LibriSpeech's transcripts: a `.trans.txt` file beside the sound, with a line for each file.

use crate::record::{Container, Key, Keys, Record, Value, Values, Visitor};
use crate::storage::Files;
use crate::{BoxError, Error, Result};

const MOST_BYTES: u64 = 16 << 20;

/// A line is a file's name without its extension, a space, and the words.
pub(crate) struct Transcripts(pub Files);

impl Transcripts {
    pub const ENDING: &str = ".trans.txt";
    pub const STEM: &str = "stem";
    pub const TEXT: &str = "text";
}

struct Line<'a> {
    folder: &'a str,
    stem: &'a str,
    words: &'a str,
}

impl Values for Line<'_> {
    fn get(&self, key: &Key) -> Result<Value<'_>, BoxError> {
        match &*key.name {
            Transcripts::STEM => Ok(Value::Text([self.folder, self.stem].concat().into())),
            Transcripts::TEXT => Ok(Value::Text(self.words.trim().into())),
            other => {
                Err(Error::config(format_args!("transcripts have no {other:?}, only \"text\""))
                    .into())
            }
        }
    }
}

impl Container for Transcripts {
    fn files(&self) -> &Files {
        &self.0
    }

    fn has(&self, name: &str) -> bool {
        name == Self::TEXT
    }

    fn known_keys(&self) -> Vec<String> {
        vec![Self::TEXT.to_owned()]
    }

    fn scan(&self, _: &Keys, visit: &mut Visitor<'_>) -> Result<()> {
        for (number, _fetching) in self.0.fetching_in_turn(0..self.0.len()) {
            let (name, place) = (self.0.name(number), self.0.describe(number));
            let folder = &name[..name.rfind('/').map_or(0, |slash| slash + 1)];
            let mut read = || -> Result<bool, BoxError> {
                let text = self.0.small_text(number, MOST_BYTES)?;
                let lines = text.split(['\n', '\r']);
                for (stem, words) in lines.filter_map(|line| line.trim().split_once([' ', '\t'])) {
                    if visit(&place, Ok(Record::of(&Line { folder, stem, words })))?.is_break() {
                        return Ok(true);
                    }
                }
                Ok(false)
            };
            if read().map_err(|cause| Error::at(&place, cause))? {
                break;
            }
        }
        Ok(())
    }
}
