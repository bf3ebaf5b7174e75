//! Where a record has its text and its label.

use std::collections::HashMap;

use serde_json::Value;
use twox_hash::XxHash3_64;

use super::companions::Companions;
use super::texts::Parts;
use crate::BoxError;
use crate::label::LabelRule;
use crate::memory::Arena;
use crate::order::fingerprint;
use crate::source::Meaning;
use crate::util::{listing, without_point_zero};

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
    label_is_unasked: bool,
    /// In place of `label`: the keys of a label of floats, and how it is made of their values.
    pub(super) floats: Option<(Vec<String>, LabelRule)>,
    /// Under `text` is a list of token ids, and under `mask` perhaps a list that is 0 for padding.
    pub(super) holds_ids: bool,
    pub(super) mask: Option<String>,
    pub(super) companions: Companions,
    pub(super) holds_chats: bool,
    /// Whether keys such as `system` and `labels` are left unread, as they were in 0.2.0.
    pub(super) is_as_in_0_2: bool,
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
            label_is_unasked: false,
            floats: None,
            holds_ids: false,
            mask: None,
            companions: Companions::default(),
            holds_chats: false,
            is_as_in_0_2: false,
        }
    }

    /// A chat is under this key, for an encoder with a [`ChatTemplate`](super::ChatTemplate): a list of
    /// messages, each with `role` and `content`, or with `from` and `value` as in ShareGPT.
    ///
    /// With a [`pair`](Self::pair), the two are a prompt and its completion, as texts or as such lists.
    /// The keys `system` and `tools` are read too, and beside a prompt Alpaca's `input` and `history`.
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
        let whole = || self.numbers.get(str::from_utf8(without_point_zero(name.as_bytes())).ok()?);
        self.numbers.get(name).or_else(whole).copied().ok_or_else(unknown)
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
    pub(crate) fn holding_ids(self, mask: Option<String>, companions: Companions) -> Self {
        Self { holds_ids: true, mask, companions, ..self }
    }

    /// The label was found, and not asked for.
    #[cfg(feature = "open")]
    pub(crate) fn with_unasked_label(self) -> Self {
        Self { label_is_unasked: true, ..self }
    }

    /// The keys that 0.2.0 read, if it may have read fewer.
    pub(super) fn as_in_0_2(&self) -> Option<Self> {
        let mut earlier = self.clone();
        let had_label = !std::mem::take(&mut earlier.label_is_unasked);
        let had_lists = std::mem::take(&mut earlier.companions).is_empty();
        let had_context = std::mem::replace(&mut earlier.is_as_in_0_2, true) || !self.holds_chats;
        if !had_label {
            (earlier.label, earlier.floats, earlier.needs_names) = (None, None, false);
        }
        (!(had_label && had_lists && had_context)).then_some(earlier)
    }

    /// Tells a source what its labels stand for, and where its values are from.
    pub(super) fn describe(&self, meaning: &mut Meaning) {
        meaning.set_classes(&self.classes);
        meaning.origin = fingerprint(self.hashes());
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
            companions: self.companions,
            is_running: false,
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
