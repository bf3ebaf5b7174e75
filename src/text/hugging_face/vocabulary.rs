//! What is learnt of a vocabulary without keeping it.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use twox_hash::XxHash3_64;

#[derive(Clone, Copy, Default)]
pub(super) struct VocabularySummary {
    /// Of which id stands for which token, however the file orders or spaces them.
    pub hash: u64,
    pub tokens: u64,
    pub is_unigram: bool,
    /// For Unigram, how many different texts its tokens start with.
    pub starts: u64,
}

#[derive(Deserialize)]
struct Token<'a>(#[serde(borrow)] Cow<'a, str>);

impl VocabularySummary {
    pub fn add(&mut self, token: &str, id: u64) {
        self.hash = self.hash.wrapping_add(XxHash3_64::oneshot_with_seed(id, token.as_bytes()));
        self.tokens += 1;
    }
}

impl<'de> Deserialize<'de> for VocabularySummary {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for VocabularySummary {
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
        let mut all = vec![Cow::Borrowed("")];
        while let Some((Token(token), IgnoredAny)) = tokens.next_element()? {
            self.add(&token, self.tokens);
            all.push(token);
        }
        all.sort_unstable();
        let new_starts = |[before, own]: &[Cow<'_, str>; 2]| {
            own.len()
                - own.bytes().zip(before.bytes()).take_while(|(own, other)| own == other).count()
        };
        self.starts = all.array_windows().map(new_starts).sum::<usize>() as u64;
        self.is_unigram = true;
        Ok(self)
    }
}
