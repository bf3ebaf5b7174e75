//! Where a record has its text and its label.

use std::collections::HashMap;

use serde_json::Value;
use twox_hash::XxHash3_64;

use super::texts::Parts;
use crate::BoxError;
use crate::label::LabelRule;
use crate::memory::Arena;
use crate::util::listing;

/// Where a record has its text, and perhaps a second text and a label.
///
/// These are keys of a JSON object, in which `a.b.0` reaches inside, or columns of a table.
#[derive(Clone, Debug)]
#[must_use]
pub struct TextKeys {
    pub(super) text: String,
    pub(super) pair: Option<String>,
    pub(super) label: Option<String>,
    pub(super) classes: Vec<String>,
    numbers: HashMap<String, i64>,
    /// The classes are the names that occur in the data, so a number there is none of them.
    pub(super) needs_names: bool,
    /// The labels are known to be whole numbers.
    is_whole: bool,
    /// In place of `label`: the keys of a label of floats, and how it is made of their values.
    pub(super) floats: Option<(Vec<String>, LabelRule)>,
    /// Under `text` is a list of token ids, and under `mask` perhaps a list that is 0 for padding.
    pub(super) holds_ids: bool,
    pub(super) mask: Option<String>,
    pub(super) holds_chats: bool,
}

impl TextKeys {
    /// The text is under this key.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            pair: None,
            label: None,
            classes: Vec::new(),
            numbers: HashMap::new(),
            needs_names: false,
            is_whole: false,
            floats: None,
            holds_ids: false,
            mask: None,
            holds_chats: false,
        }
    }

    /// A chat is under this key, for an encoder with a [`ChatTemplate`](super::ChatTemplate): a list of
    /// messages, each with `role` and `content`, or with `from` and `value` as in ShareGPT.
    ///
    /// With a [`pair`](Self::pair), the two are a prompt and its completion, as texts or as such lists.
    pub fn chat(key: impl Into<String>) -> Self {
        Self { holds_chats: true, ..Self::new(key) }
    }

    /// A second text is under this key.
    pub fn pair(self, key: impl Into<String>) -> Self {
        Self { pair: Some(key.into()), ..self }
    }

    /// The label is under this key: a whole number, a boolean, or the name of a class.
    pub fn label(self, key: impl Into<String>) -> Self {
        Self { label: Some(key.into()), ..self }
    }

    /// The names of the classes, by label. The default is all that occur, in byte order, which
    /// takes a pass over the data; give a validation set those of its training set.
    pub fn classes(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let classes: Vec<String> = names.into_iter().map(Into::into).collect();
        Self { numbers: classes.iter().cloned().zip(0..).collect(), classes, ..self }
    }

    pub(super) fn class_of(&self, name: &str) -> Result<i64, BoxError> {
        let unknown = || {
            format!("the class {name:?} is unknown; the classes are {}", listing(&self.classes))
                .into()
        };
        self.numbers.get(name).copied().ok_or_else(unknown)
    }

    /// The label is under these keys, and `rule` says what it is.
    #[cfg(feature = "open")]
    pub(crate) fn labeled_by(self, keys: &[String], rule: &LabelRule) -> Self {
        match rule {
            LabelRule::Whole => Self { is_whole: true, ..self.label(&keys[0]) },
            LabelRule::Name(_) => {
                Self { needs_names: true, ..self.label(&keys[0]).classes(rule.classes()) }
            }
            _ => Self { floats: Some((keys.to_vec(), rule.clone())), ..self },
        }
    }

    #[cfg(feature = "open")]
    pub(crate) fn holding_ids(self, mask: Option<String>) -> Self {
        Self { holds_ids: true, mask, ..self }
    }

    /// The label's key, unless it is known already whether there are names, and which.
    pub(super) fn label_to_survey(&self) -> Option<&String> {
        self.label.as_ref().filter(|_| self.classes.is_empty() && !self.is_whole)
    }

    pub(super) fn parts(&self) -> Parts {
        let rule = self.floats.as_ref().map(|(_, rule)| rule);
        Parts {
            pair: self.pair.is_some() && !self.holds_chats,
            chat: self.holds_chats,
            label: self.label.is_some(),
            ids: self.holds_ids,
            floats: rule.map_or(0, LabelRule::floats),
            floats_are_list: rule.is_some_and(|rule| *rule != LabelRule::Number),
        }
    }

    /// Other keys make other samples of the same lines.
    pub(super) fn hashes(&self) -> impl Iterator<Item = u64> {
        let floats = self.floats.iter().flat_map(|(keys, _)| keys).map(Some);
        let names =
            [Some(&self.text), self.pair.as_ref(), self.label.as_ref()].into_iter().chain(floats);
        names.map(|name| name.map_or(0, |name| XxHash3_64::oneshot(name.as_bytes())))
    }
}

/// The bits of a label's floats, in the arena.
pub(super) fn floats_of<'a>(
    rule: &LabelRule,
    value: &Value,
    arena: &'a Arena<'a>,
) -> Result<&'a [u32], String> {
    let floats = arena.bump().alloc_slice_fill_copy(rule.floats(), 0);
    rule.write(value, bytemuck::cast_slice_mut(floats))?;
    Ok(floats)
}

/// Leaves out the ids that were stored only as padding.
pub(super) fn without_padding<'a>(ids: &'a mut [u32], mask: &[u32]) -> Result<&'a [u32], String> {
    if mask.len() != ids.len() {
        return Err(format!("it has {} ids, but a mask of {}", ids.len(), mask.len()));
    }
    let mut kept = 0;
    for at in (0..ids.len()).filter(|&at| mask[at] != 0) {
        ids[kept] = ids[at];
        kept += 1;
    }
    Ok(&ids[..kept])
}
