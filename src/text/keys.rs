//! Where a record has its text and its label.

use super::companions::Companions;
use crate::Result;
use crate::record::Container;
use crate::values::{LabelRule, Survey};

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
    /// What the labels are, once they have been looked at.
    pub(super) rule: Option<LabelRule>,
    pub(super) holds: Holds,
    /// Whether keys such as `system` are left unread, as they were in 0.2.0.
    pub(crate) is_as_in_0_2: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Holds {
    Texts,
    Chats,
    /// Lists of token ids, perhaps with the key of a list that is 0 for padding, and with other lists.
    #[cfg_attr(not(feature = "open"), expect(dead_code))]
    Ids(Option<String>, Companions),
}

impl TextKeys {
    /// The text is under this key.
    pub fn new(text: impl Into<String>) -> Self {
        let (text, holds) = (text.into(), Holds::Texts);
        Self {
            text,
            pair: None,
            label: None,
            classes: Vec::new(),
            rule: None,
            holds,
            is_as_in_0_2: false,
        }
    }

    /// A chat is under this key, for an encoder with a [`ChatTemplate`](super::ChatTemplate): a list of
    /// messages, each with `role` and `content`, or with `from` and `value` as in ShareGPT.
    ///
    /// With a [`pair`](Self::pair), the two are a prompt and its completion, as texts or as such lists.
    /// The keys `system` and `tools` are read too, and beside a prompt Alpaca's `input` and `history`.
    pub fn chat(key: impl Into<String>) -> Self {
        Self { holds: Holds::Chats, ..Self::new(key) }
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
        Self { classes: names.into_iter().map(Into::into).collect(), ..self }
    }

    #[cfg(feature = "open")]
    pub(crate) fn ids(key: &str, mask: Option<String>, companions: Companions) -> Self {
        Self { holds: Holds::Ids(mask, companions), ..Self::new(key) }
    }

    /// Finds out whether the labels are names, and which. `all` has every record, whatever the filter.
    pub(super) fn surveyed(mut self, all: &dyn Container) -> Result<Self> {
        self.rule = self
            .label
            .as_ref()
            .map(|label| Survey::of_one_class(all, label, &self.classes))
            .transpose()?;
        if let Some(LabelRule::Name(classes)) = &self.rule {
            self.classes = classes.names().to_vec();
        }
        Ok(self)
    }

    /// The keys that 0.2.0 read, if it may have read fewer.
    pub(crate) fn as_in_0_2(&self, container: &dyn Container) -> Option<Self> {
        let has_context = self.holds == Holds::Chats && self.context(container).next().is_some();
        has_context.then(|| Self { is_as_in_0_2: true, ..self.clone() })
    }

    /// The other keys that are part of a chat.
    pub(super) fn context<'a>(
        &'a self,
        container: &'a dyn Container,
    ) -> impl Iterator<Item = &'static str> + 'a {
        let is_taken = |name: &str| {
            [Some(&self.text), self.pair.as_ref(), self.label.as_ref()]
                .into_iter()
                .flatten()
                .any(|own| own == name)
        };
        let all = super::chat::context_keys(self.pair.is_some());
        all.filter(move |name| !self.is_as_in_0_2 && !is_taken(name) && container.may_have(name))
    }
}
