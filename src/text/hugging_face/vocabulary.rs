//! A hash of which id stands for which token, however the file orders or spaces them.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use twox_hash::XxHash3_64;

#[derive(Clone, Copy, Default)]
pub(super) struct VocabularyHash(pub u64);

#[derive(Deserialize)]
struct Token<'a>(#[serde(borrow)] Cow<'a, str>);

impl VocabularyHash {
    pub fn add(&mut self, token: &str, id: u64) {
        self.0 = self.0.wrapping_add(XxHash3_64::oneshot_with_seed(id, token.as_bytes()));
    }
}

impl<'de> Deserialize<'de> for VocabularyHash {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for VocabularyHash {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a vocabulary")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut ids: A) -> Result<Self, A::Error> {
        while let Some((Token(token), id)) = ids.next_entry()? {
            self.add(&token, id);
        }
        Ok(self)
    }

    /// Unigram lists each token with its score.
    fn visit_seq<A: SeqAccess<'de>>(mut self, mut tokens: A) -> Result<Self, A::Error> {
        for id in 0.. {
            let Some((Token(token), IgnoredAny)) = tokens.next_element()? else { break };
            self.add(&token, id);
        }
        Ok(self)
    }
}
