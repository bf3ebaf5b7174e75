//! Ids for strings.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Numbers words from 0, and gives every other word the id after the last. Clones share it.
///
/// [`Table::vocabulary`](super::Table::vocabulary) collects one. With `serde` it is a list of words.
///
/// ```
/// let colors = batchwell::table::Vocabulary::new(["blue", "red"]);
/// assert_eq!([colors.id("red"), colors.id("green"), colors.unknown_id()], [1, 2, 2]);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<String>", into = "Vec<String>")]
pub struct Vocabulary {
    words: Arc<[String]>,
    ids: Arc<HashMap<Box<[u8]>, usize>>,
}

impl Vocabulary {
    /// These words, in this order. A repeated word keeps its first id.
    pub fn new(words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let (mut ids, mut distinct) = (HashMap::new(), Vec::<String>::new());
        for word in words.into_iter().map(Into::into) {
            ids.entry(word.as_bytes().into()).or_insert_with(|| {
                distinct.push(word);
                distinct.len() - 1
            });
        }
        Self { words: distinct.into(), ids: Arc::new(ids) }
    }

    /// The words, by id.
    pub fn words(&self) -> &[String] {
        &self.words
    }

    /// A word's id.
    pub fn id(&self, word: impl AsRef<[u8]>) -> usize {
        self.ids.get(word.as_ref()).copied().unwrap_or(self.unknown_id())
    }

    /// The id of every unknown word. An embedding needs one row more than this.
    pub fn unknown_id(&self) -> usize {
        self.words.len()
    }
}

impl From<Vec<String>> for Vocabulary {
    fn from(words: Vec<String>) -> Self {
        Self::new(words)
    }
}

impl From<Vocabulary> for Vec<String> {
    fn from(vocabulary: Vocabulary) -> Self {
        vocabulary.words.to_vec()
    }
}
