//! Finds what the assistant says in a rendered chat.
//!
//! A template with `{% generation %}` tells. Any other is rendered again with the assistant's words
//! marked or replaced, to see where they go.

use std::ops::Range;

use minijinja::Value;

use super::jinja::{CLOSING, Jinja, OPENING};
use super::messages::{Chat, field, is_assistant, message};
use crate::{BoxError, Error, Result};

const LONGEST_TAG: usize = 64;

type Rendered = (String, Vec<Range<usize>>);

pub(super) struct Spans {
    /// The first word after the assistant's last turn, such as `<|im_end|>`, if there is any.
    turn_end: Option<String>,
}

impl Spans {
    pub fn new(jinja: &Jinja) -> Result<Self> {
        let messages = vec![message("user", "Hello."), message("assistant", CLOSING.to_string())];
        let text = jinja.render(&Chat { messages, tools: Value::from(()), bytes: 0 });
        let text =
            text.map_err(|cause| Error::config(format_args!("on a chat of two turns, {cause}")))?;
        let (_, after) = text.rsplit_once(CLOSING).ok_or_else(|| {
            Error::config("the chat template does not show what the assistant says")
        })?;
        Ok(Self { turn_end: after.split_whitespace().next().map(str::to_owned) })
    }

    /// The text, and the bytes of it that are to be learnt, in order.
    pub fn render(&self, jinja: &Jinja, chat: &Chat) -> Result<Rendered, BoxError> {
        if chat.messages.iter().any(|turn| {
            field(turn, "content").as_str().is_some_and(|text| text.contains([OPENING, CLOSING]))
        }) {
            return Err("the chat holds U+FDD1 or U+FDD2, which are no characters".into());
        }
        let text = jinja.render(chat)?;
        if jinja.marks_generation {
            return unmarked(&text)
                .ok_or_else(|| "the chat template cuts or nests its generation blocks".into());
        }
        let mut spans = match by_marking(jinja, chat, &text) {
            Some(spans) => spans,
            None => by_replacing(jinja, chat, &text)?,
        };
        spans.iter_mut().for_each(|span| span.end += self.turn_end_in(&text[span.end..]));
        Ok((text, spans))
    }

    /// The length of the token that ends a turn, at the front of what follows its content.
    fn turn_end_in(&self, after: &str) -> usize {
        let Some(word) = &self.turn_end else { return 0 };
        let rest = after.trim_start();
        let closer =
            [('<', '>'), ('[', ']')].into_iter().find(|(opener, _)| rest.starts_with(*opener));
        let tag = closer
            .and_then(|(_, closer)| rest.find(closer))
            .filter(|&at| at < LONGEST_TAG)
            .map(|at| at + 1);
        let len = tag.or_else(|| rest.starts_with(word).then_some(word.len()));
        len.map_or(0, |len| after.len() - rest.len() + len)
    }
}

/// None if the marks do not pair up.
fn unmarked(marked: &str) -> Option<Rendered> {
    let mut parts = marked.split(OPENING);
    let (mut text, mut spans) = (parts.next()?.to_owned(), Vec::new());
    for part in parts {
        let (said, after) = part.split_once(CLOSING)?;
        spans.push(text.len()..text.len() + said.len());
        text.extend([said, after]);
    }
    (!text.contains(CLOSING)).then_some((text, spans))
}

/// With one more rendering. None if the template does more than print each content, as when it trims it.
fn by_marking(jinja: &Jinja, chat: &Chat, text: &str) -> Option<Vec<Range<usize>>> {
    let mut marked = chat.clone();
    for turn in marked.messages.iter_mut().filter(|turn| is_assistant(turn)) {
        let content = field(turn, "content");
        let content = content.as_str().filter(|_| turn.len() == Some(2))?;
        *turn = message("assistant", format!("{OPENING}{content}{CLOSING}"));
    }
    let (same, spans) = unmarked(&jinja.render(&marked).ok()?)?;
    (same == text && spans.len() == chat.messages.iter().filter(|turn| is_assistant(turn)).count())
        .then_some(spans)
}

/// With a rendering for each of the assistant's turns. Its span is all that changes if it is replaced.
fn by_replacing(jinja: &Jinja, chat: &Chat, text: &str) -> Result<Vec<Range<usize>>, BoxError> {
    let shared = |pairs: &mut dyn Iterator<Item = (char, char)>| -> usize {
        pairs.take_while(|(own, other)| own == other).map(|(own, _)| own.len_utf8()).sum()
    };
    let mut spans = Vec::new();
    for number in (0..chat.messages.len()).filter(|&number| is_assistant(&chat.messages[number])) {
        let mut replaced = chat.clone();
        replaced.messages[number] = message("assistant", CLOSING.to_string());
        let other = jinja.render(&replaced)?;
        // A template may leave earlier turns out.
        if other.contains(CLOSING) {
            let start = shared(&mut text.chars().zip(other.chars()));
            let after = shared(&mut text[start..].chars().rev().zip(other.chars().rev()));
            spans.push(start..text.len() - after);
        }
    }
    Ok(spans)
}
