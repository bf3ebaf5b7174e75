//! Chats, rendered by a model's own template.

#[cfg(any(feature = "csv", feature = "parquet"))]
mod columns;
mod jinja;
mod messages;
mod spans;

use std::path::Path;
use std::sync::Arc;

#[cfg(any(feature = "csv", feature = "parquet"))]
pub(crate) use self::columns::ChatColumns;
use self::jinja::Jinja;
use self::messages::Chat;
pub(super) use self::messages::{TOOLS, join};
use self::spans::Spans;
use super::allowance::{ENCODING_FACTOR, JSON_IDS_FACTOR, reserve};
use super::tokens::{LEARNT, Tokens};
use super::{Tokenizer, model_files};
use crate::memory::Arena;
use crate::{BoxError, Error, Result};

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
    jinja: Arc<Jinja>,
    spans: Arc<Spans>,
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
        let read = || {
            let (template, tokens) = model_files::chat_template(path, tokenizer)?;
            Ok(Self::new(&template, tokens.iter().map(|(name, token)| (&**name, &**token)))?)
        };
        read().map_err(|cause: BoxError| Error::at(path.display(), cause))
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
        let jinja = Jinja::new(template, tokens.into_iter().collect())?;
        Ok(Self { spans: Arc::new(Spans::new(&jinja)?), jinja: Arc::new(jinja) })
    }

    /// The text of a chat, which is a JSON list of messages.
    ///
    /// # Errors
    /// If it is no chat, or the template refuses it.
    pub fn render(&self, chat: &str) -> Result<String> {
        let rendered = Chat::parse(chat).and_then(|chat| self.spans.render(&self.jinja, &chat));
        Ok(rendered.map_err(|cause| Error::at("rendering a chat", cause))?.0)
    }

    pub(super) fn pad_token(&self) -> Option<&str> {
        self.jinja.pad_token.as_deref()
    }

    pub(super) fn fingerprint(&self) -> u64 {
        self.jinja.fingerprint
    }

    /// Fills empty `tokens`, and marks those that are to be learnt.
    pub(super) fn tokenize(
        &self,
        chat: &str,
        tokenizer: &dyn Tokenizer,
        tokens: &mut Tokens,
        arena: &Arena<'_>,
    ) -> Result<(), BoxError> {
        reserve(arena, chat.len() as u64 * JSON_IDS_FACTOR)?;
        let (text, spans) = self.spans.render(&self.jinja, &Chat::parse(chat)?)?;
        reserve(arena, text.len() as u64 * ENCODING_FACTOR)?;
        let ([ids, _], [offsets, _]) = (&mut tokens.ids, &mut tokens.offsets);
        tokenizer.encode_with_offsets(&text, ids, offsets)?;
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
        Ok(())
    }
}

debug_by_name!(ChatTemplate);
