//! Reads a record's text, its pair of texts, its chat or its token ids.

use std::borrow::Cow;

use super::companions::Companions;
use super::keys::Holds;
use super::{TextKeys, chat};
use crate::BoxError;
use crate::record::{Container, Edges, Form, Key, Keys, Record, Value};

/// What a record gives the tokenizer.
#[derive(Default)]
pub(super) struct TokenizerInput<'a> {
    pub text: Cow<'a, str>,
    pub pair: Option<Cow<'a, str>>,
    /// In place of the text, if the source is tokenised already. Any [`Companions`] are among them.
    pub ids: Cow<'a, [u32]>,
    /// For a passage of running text.
    pub edges: Edges,
}

/// Which parts every sample of a source has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct SampleParts {
    pub pair: bool,
    pub ids: bool,
    /// Each text is a chat in JSON.
    pub chat: bool,
    pub companions: Companions,
    /// Each text is a passage of a file.
    pub is_running: bool,
}

impl SampleParts {
    /// Part of the name of tokens in the store on disk. Its text is fixed, so it does not follow this type's name or fields.
    pub fn name_in_store(&self) -> String {
        let Self { pair, ids, chat, companions, is_running } = self;
        let mut name = format!(
            "Parts {{ pair: {pair}, label: false, ids: {ids}, chat: {chat}, floats: 0, floats_are_list: false }}"
        );
        name.extend(companions.iter().map(|own| own.name).chain(is_running.then_some("running")));
        name
    }
}

#[derive(Clone)]
pub(crate) struct TextReader {
    pub(super) parts: SampleParts,
    text: Key,
    /// The second text, a prompt's completion, or the mask of token ids.
    second: Option<Key>,
    /// A chat's tools and context, or the lists beside token ids.
    others: Vec<Key>,
    /// The names of the lists that the first record lacks. A later record that has one is bad data.
    late_lists: Vec<&'static str>,
    /// Whether other fields may have texts of the same records.
    pub(super) is_one_of_several: bool,
}

impl TextReader {
    /// Reads one value, or two, in this form.
    pub(super) fn of_form(form: Form, text: &str, second: Option<&str>, keys: &mut Keys) -> Self {
        let (text, second) = (keys.add(text, form), second.map(|name| keys.add(name, form)));
        let parts = SampleParts {
            pair: form == Form::Text && second.is_some(),
            ids: form == Form::Ids,
            chat: form == Form::Messages,
            ..SampleParts::default()
        };
        Self {
            parts,
            text,
            second,
            others: Vec::new(),
            late_lists: Vec::new(),
            is_one_of_several: keys.are_for_fields,
        }
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &Key> {
        [&self.text].into_iter().chain(&self.second).chain(&self.others)
    }

    pub fn new(names: &TextKeys, container: &dyn Container, keys: &mut Keys) -> Self {
        let TextKeys { text, pair, holds, .. } = names;
        keys.in_checkpoints.extend([Some(text.clone()), pair.clone()]);
        match holds {
            Holds::Texts => Self::of_form(Form::Text, text, pair.as_deref(), keys),
            Holds::Chats => {
                let reader = Self::of_form(Form::Messages, text, pair.as_deref(), keys);
                let tools = container.may_have(chat::TOOLS).then_some(chat::TOOLS);
                let others = tools.into_iter().chain(names.context(container));
                let others = others.map(|name| keys.add_optional(name, Form::Json)).collect();
                Self { others, ..reader }
            }
            Holds::Ids(mask, companions) => {
                let mut reader = Self::of_form(Form::Ids, text, mask.as_deref(), keys);
                reader.parts.companions = *companions;
                let others = companions.iter().map(|own| keys.add(own.name, Form::Integers));
                let late_mask =
                    Some("attention_mask").filter(|_| mask.is_none() && text == "input_ids");
                let is_late = |name: &&str| {
                    name != text && !names.is_as_in_0_2 && names.label.as_deref() != Some(name)
                };
                let late_lists = companions.others().chain(late_mask).filter(is_late).collect();
                Self { others: others.collect(), late_lists, ..reader }
            }
        }
    }

    #[inline]
    pub(super) fn read<'a>(&self, record: Record<'a>) -> Result<TokenizerInput<'a>, BoxError> {
        if self.parts.ids {
            return Ok(TokenizerInput { ids: self.ids(record)?, ..TokenizerInput::default() });
        } else if self.parts.chat {
            return Ok(TokenizerInput {
                text: self.chat(record)?.into(),
                ..TokenizerInput::default()
            });
        }
        let value = match record.get(&self.text) {
            Ok(Value::Text(Cow::Borrowed(text))) if self.second.is_none() => {
                return Ok(TokenizerInput { text: text.into(), ..TokenizerInput::default() });
            }
            other => other?,
        };
        let edges = if let Value::Passage(_, edges) = value { edges } else { Edges::default() };
        let text = value.into_text(&self.text)?;
        let pair = self.second.as_ref().map(|key| record.text(key));
        Ok(TokenizerInput { text, pair: pair.transpose()?, edges, ..TokenizerInput::default() })
    }

    fn chat(&self, record: Record<'_>) -> Result<String, BoxError> {
        let messages = record.text(&self.text)?;
        let completion = self.second.as_ref().map(|key| record.text(key));
        let mut context = Vec::new();
        for key in &self.others {
            match record.get(key)? {
                Value::Null => {}
                value => context.push((&*key.name, value.into_text(key)?)),
            }
        }
        let tools =
            context.extract_if(.., |(name, _)| *name == chat::TOOLS).next().map(|(_, tools)| tools);
        Ok(chat::join(&messages, completion.transpose()?.as_deref(), tools.as_deref(), &context))
    }

    fn ids<'a>(&self, record: Record<'a>) -> Result<Cow<'a, [u32]>, BoxError> {
        let has_integers = |name: &&&str| {
            record
                .values
                .undeclared(name)
                .is_some_and(|list| list[0].is_i64() || list[0].is_boolean())
        };
        if let Some(name) = self.late_lists.iter().find(has_integers) {
            return Err(format!(
                "it has {name:?}, which the first record lacks; give it to all or to none"
            )
            .into());
        }
        let ids = record.words(&self.text)?;
        let mask = self.second.as_ref().map(|key| record.words(key));
        let lists =
            self.others.iter().map(|key| record.words(key)).collect::<Result<Vec<_>, _>>()?;
        self.parts.companions.join(ids, mask.transpose()?.as_deref(), &lists)
    }
}
