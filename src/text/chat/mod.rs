//! Chats, rendered by a model's own template.
//!
//! Most templates do not mark the assistant's words, so the labels have to be worked out:
//!
//! 1. Once for a template, `habits` finds the form of messages that it takes, and `turns` what it writes around an answer.
//! 2. `record` and `messages` bring a stored chat into one form, and `jinja` renders it.
//! 3. `anchors` renders it again with marks in the messages, to see where each one lies in the text.
//! 4. `spans` widens each answer to all that the model would generate, and the tokens in that span are learnt.

mod anchors;
mod habits;
mod jinja;
mod messages;
mod record;
mod spans;
mod turns;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use self::jinja::Jinja;
use self::record::Chat;
pub(super) use self::record::{TOOLS, context_keys, join};
use self::spans::Renderer;
use super::Tokenizer;
use super::model_files::{self, Templates};
use super::pieces::{Count, PiecewiseEncoder, Wanted};
use super::tokens::{LEARNT, Tokens};
use crate::memory::Arena;
use crate::order::fingerprint;
use crate::record::allowance::{reserve, tree_bytes};
use crate::source::hash_of_names;
use crate::storage::shown;
use crate::{BoxError, Error, Result};

/// A chat is held as it is and with marks, and so is each rendering of it. Templates copy texts too.
const TREES: u64 = 4;

/// A Jinja template that turns messages into a model's text, for [`Encoder::chat`](super::Encoder::chat).
/// It renders as transformers' `apply_chat_template` does. Clones share it.
///
/// ```
/// let template = "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}{{ eos_token }}{% endfor %}";
/// let template = batchwell::text::ChatTemplate::new(template, [("eos_token", "</s>")])?;
/// assert_eq!(template.render(r#"[{"role": "user", "content": "Hi"}]"#)?, "<|user|>Hi</s>");
/// # Ok::<(), batchwell::Error>(())
/// ```
#[derive(Clone)]
pub struct ChatTemplate {
    usual: Arc<Renderer>,
    /// The template for chats with tools, if the model has one. A fault in it matters only to those.
    for_tools: Option<Arc<Result<Renderer>>>,
    /// Its file, for messages.
    name: Option<Arc<str>>,
    labels_fingerprint: u64,
    pub(super) adds_prompt: bool,
}

impl ChatTemplate {
    /// Reads a `tokenizer_config.json`, a Jinja file, or those of a model's folder. A Jinja file takes
    /// tokens such as `eos_token` from the `tokenizer_config.json` beside it.
    ///
    /// # Errors
    /// If it cannot be read, and as for [`new`](Self::new).
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_files(path.as_ref(), None)
    }

    /// A Jinja file may also take its tokens from beside the tokenizer.
    pub(crate) fn from_files(path: &Path, tokenizer: Option<&Path>) -> Result<Self> {
        let name = shown(path);
        let read = || Ok(Self::of(&model_files::chat_templates(path, tokenizer)?)?);
        let template = read().map_err(|cause: BoxError| Error::at(&name, cause))?;
        Ok(Self { name: Some(name.into()), ..template })
    }

    fn of(Templates { usual, for_tools, tokens, stops }: &Templates) -> Result<Self> {
        let ends = tokens.iter().filter(|(name, _)| name == "eos_token").map(|(_, token)| token);
        let stops: Vec<_> = stops.iter().chain(ends).cloned().collect();
        let renderer = |template: &str, needs_tools| {
            Renderer::new(Jinja::new(template, tokens)?, stops.clone(), needs_tools)
                .map_err(Error::config)
        };
        Ok(Self {
            labels_fingerprint: hash_of_names(stops.iter().chain(for_tools)),
            usual: Arc::new(renderer(usual, false)?),
            for_tools: for_tools.as_ref().map(|template| Arc::new(renderer(template, true))),
            name: None,
            adds_prompt: false,
        })
    }

    /// A template, and the special tokens that it names.
    ///
    /// # Errors
    /// If it is not Jinja, names `bos_token` or `eos_token` without any being given, or fails or
    /// loops on a plain chat of two turns.
    pub fn new<'a>(
        template: &str,
        tokens: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self> {
        let tokens =
            tokens.into_iter().map(|(name, token)| (name.to_owned(), token.to_owned())).collect();
        Self::of(&Templates { usual: template.to_owned(), tokens, ..Templates::default() })
    }

    /// Ends each chat where the assistant would begin to answer, to make prompts to sample from. A plain
    /// text is then a user's message, and there are no `labels`.
    #[must_use]
    pub fn add_generation_prompt(self, adds_prompt: bool) -> Self {
        Self { adds_prompt, ..self }
    }

    /// The text of a chat, which is a JSON list of messages.
    ///
    /// # Errors
    /// If it is no chat, or the template refuses it.
    pub fn render(&self, chat: &str) -> Result<String> {
        Ok(self.with_spans(chat).map_err(|cause| Error::at("rendering a chat", cause))?.0)
    }

    /// The text, and the bytes of it that are to be learnt.
    fn with_spans(&self, json: &str) -> Result<(String, Vec<Range<usize>>), BoxError> {
        let has_marks =
            |json: &str| json.contains(|letter| ('\u{fdd1}'..='\u{fdd4}').contains(&letter));
        let is_escaped = |digit| {
            json.contains(&format!("\\ufdd{digit}")) || json.contains(&format!("\\uFDD{digit}"))
        };
        if (!json.is_ascii() && has_marks(json))
            || (json.contains("\\u") && (1..=4).any(is_escaped))
        {
            return Err("the chat holds one of U+FDD1 to U+FDD4, which are no characters".into());
        }
        let chat = Chat::parse(json, self.adds_prompt)?;
        let renderer = match self.for_tools.as_deref().filter(|_| chat.tools.is_some()) {
            Some(own) => own
                .as_ref()
                .map_err(|fault| Error::at("the template \"tool_use\"", fault.clone()))?,
            None => &self.usual,
        };
        let rendered = match self.adds_prompt {
            true => renderer.render_prompt(chat).map(|text| (text, Vec::new())),
            false => renderer.render(chat),
        };
        rendered.map_err(|cause| match &self.name {
            Some(name) => Error::at(name, cause).into(),
            None => cause,
        })
    }

    pub(super) fn pad_token(&self) -> Option<&str> {
        self.usual.jinja.pad_token.as_deref()
    }

    pub(super) fn fingerprint(&self) -> u64 {
        self.usual.jinja.fingerprint ^ u64::from(self.adds_prompt)
    }

    /// It also tells apart those that give the same text other labels.
    pub(super) fn fingerprint_of_labels(&self) -> u64 {
        fingerprint([self.fingerprint(), self.labels_fingerprint])
    }

    /// Fills empty `tokens`, and marks those that are to be learnt.
    pub(super) fn tokenize(
        &self,
        chat: &str,
        tokenizer: &dyn Tokenizer,
        wanted: Wanted,
        tokens: &mut Tokens,
        arena: &Arena<'_>,
    ) -> Result<Count, BoxError> {
        reserve(arena, TREES * tree_bytes(chat))?;
        let (text, spans) = self.with_spans(chat)?;
        arena.reserve(text.len() as u64)?;
        let ([ids, _], [offsets, _]) = (&mut tokens.ids, &mut tokens.offsets);
        let count =
            PiecewiseEncoder::new(tokenizer, ids, Some(offsets), arena).encode(&text, wanted)?;
        if ids.iter().any(|id| id & LEARNT != 0) {
            return Err(Error::config("chats need token ids below 2^31").into());
        }
        // Spans count bytes, and offsets characters.
        let (mut bytes, mut characters) = (0, 0);
        let mut in_characters = |at: usize| {
            characters += text[bytes..at.max(bytes)].chars().count() as u32;
            bytes = at.max(bytes);
            characters
        };
        for span in spans {
            let (start, end) = (in_characters(span.start), in_characters(span.end));
            let first = offsets.partition_point(|[_, own_end]| *own_end <= start);
            let count = offsets[first..].partition_point(|[own_start, _]| *own_start < end);
            ids.iter_mut()
                .skip(first)
                .take(if start < end { count } else { 0 })
                .for_each(|id| *id |= LEARNT);
        }
        offsets.clear();
        Ok(count)
    }
}

debug_by_name!(ChatTemplate);
