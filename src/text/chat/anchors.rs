//! Finds where each message lies in a rendered chat.
//!
//! The chat is rendered again with numbered marks in its texts. What lies between the marks of two
//! messages is the template's own, so no word of a message is ever taken for a header or a stop token.

use std::fmt::Write;

use minijinja::Value;
use minijinja::value::ValueKind;

use super::jinja::{CLOSING, Jinja, OPENING};
use super::messages::{ASSISTANT, CALLS, REASONING, has_role};
use super::record::Chat;
use crate::BoxError;
use crate::record::ordered_json::{field, items, with};

/// A mark's number lies between these. Unicode sets them aside for such use, and no text has them.
const MARK: [char; 2] = ['\u{fdd3}', '\u{fdd4}'];
const THOUGHT_END: &str = "</think>";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MessagePart {
    Content,
    Reasoning,
    Call,
}

/// A place in the text that belongs to a message.
#[derive(Clone, Copy)]
pub(super) struct Anchor {
    pub at: usize,
    pub mark: usize,
    pub message: usize,
    pub part: MessagePart,
}

/// Marks go where they disturb a template least. Which place that is depends on the template.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Placing {
    /// Around all of a text but the space at its ends, and into an empty one unless a call is beside it.
    Ends,
    /// Around its words, for a template that looks for tags or tells empty texts from others.
    Words,
}

pub(super) struct Anchored {
    /// The messages with their marks.
    pub messages: Vec<Value>,
    /// The message and the part that each mark is in.
    marks: Vec<(usize, MessagePart)>,
    /// In the order of the text.
    pub anchors: Vec<Anchor>,
}

/// A rendering without its marks, and each mark's place and number.
pub(super) fn unmarked(marked: &str) -> (String, Vec<(usize, usize)>) {
    let (mut text, mut marks) = (String::with_capacity(marked.len()), Vec::new());
    for (number, piece) in marked.split(MARK[0]).enumerate() {
        let mark = piece.split_once(MARK[1]).filter(|_| number > 0);
        marks.extend(mark.and_then(|(mark, _)| Some((text.len(), mark.parse().ok()?))));
        text.extend(mark.map_or(piece, |(_, rest)| rest).split([OPENING, CLOSING]));
    }
    (text, marks)
}

/// From the first word that is no part of a tag or a command such as `/think`, to the end of the last.
fn words(text: &str) -> [Option<usize>; 2] {
    let (mut ends, mut is_in_tag, mut before) = ([None; 2], false, ' ');
    for (at, letter) in text.char_indices() {
        let opens_tag = letter == '<'
            && text[at..].chars().skip(1).take(48).find(|own| *own == '>' || own.is_whitespace())
                == Some('>');
        is_in_tag = opens_tag || (is_in_tag && before != '>');
        if !is_in_tag && !letter.is_whitespace() {
            ends[0] = ends[0]
                .or((letter != '/' && (before.is_whitespace() || before == '>')).then_some(at));
            ends[1] = Some(at + letter.len_utf8());
        }
        before = letter;
    }
    ends
}

impl Anchored {
    /// `text` is the chat as the template renders it.
    pub fn find(jinja: &Jinja, chat: &Chat, text: &str) -> Result<Self, BoxError> {
        for placing in [Placing::Ends, Placing::Words] {
            let mut own = Self { messages: Vec::new(), marks: Vec::new(), anchors: Vec::new() };
            chat.messages.iter().for_each(|message| own.push(message, placing));
            let Ok(marked) = jinja.render(chat, &own.messages, false) else { continue };
            let (same, places) = unmarked(&marked);
            if same == text {
                own.take(places);
                return Ok(own);
            }
        }
        Err("the chat template changes what is said, so the assistant's words cannot be found for certain".into())
    }

    fn push(&mut self, message: &Value, placing: Placing) {
        let (mut marked, calls) = (message.clone(), field(message, CALLS));
        let (is_answer, content) = (has_role(message, ASSISTANT), field(message, "content"));
        let mut mark_content = |text: Value| match text.as_str() {
            Some(own)
                if own.trim().is_empty() && (calls.is_true() || placing == Placing::Words) =>
            {
                text
            }
            Some(own) => {
                match own.rfind(THOUGHT_END).filter(|_| is_answer).map(|at| own.split_at(at)) {
                    Some((thought, answer)) => {
                        let thought = self.marked(thought, MessagePart::Reasoning, Placing::Words);
                        (thought + &self.marked(answer, MessagePart::Content, Placing::Words))
                            .into()
                    }
                    None => self.marked(own, MessagePart::Content, placing).into(),
                }
            }
            None => text,
        };
        let content = match content.kind() {
            ValueKind::Seq => {
                let mut mark_part = |part: Value| match ["text", "thinking"]
                    .into_iter()
                    .find(|name| field(&part, name).as_str().is_some())
                {
                    Some(name) => with(&part, name, mark_content(field(&part, name))),
                    None => part,
                };
                items(&content).map(&mut mark_part).collect::<Vec<_>>().into()
            }
            _ => mark_content(content),
        };
        marked = with(&marked, "content", content);
        for name in REASONING.into_iter().filter(|_| is_answer && message.len() > Some(2)) {
            if let Some(thought) =
                field(message, name).as_str().filter(|text| !text.trim().is_empty())
            {
                marked = with(&marked, name, self.marked(thought, MessagePart::Reasoning, placing));
            }
        }
        if calls.is_true() {
            let mark_call = |call: Value| {
                let function = field(&call, "function");
                let mut name = field(&function, "name").as_str().unwrap_or_default().to_owned();
                self.add_mark(&mut name, MessagePart::Call);
                with(&call, "function", with(&function, "name", name))
            };
            marked = with(&marked, CALLS, items(&calls).map(mark_call).collect::<Vec<_>>());
        }
        self.messages.push(marked);
    }

    fn marked(&mut self, text: &str, part: MessagePart, placing: Placing) -> String {
        let end = text.trim_end().len();
        let places = match placing {
            Placing::Ends => [Some(end - text.trim().len()), Some(end)],
            Placing::Words => words(text),
        };
        let (mut marked, mut done) = (String::with_capacity(text.len() + 20), 0);
        for at in places.into_iter().flatten() {
            marked.push_str(&text[std::mem::replace(&mut done, at)..at]);
            self.add_mark(&mut marked, part);
        }
        marked + &text[done..]
    }

    fn add_mark(&mut self, text: &mut String, part: MessagePart) {
        let _cannot_fail = write!(text, "{}{}{}", MARK[0], self.marks.len(), MARK[1]);
        self.marks.push((self.messages.len(), part));
    }

    fn take(&mut self, places: Vec<(usize, usize)>) {
        let mut are_seen = vec![false; self.marks.len()];
        for (at, mark) in places {
            let Some(&(message, part)) = self.marks.get(mark) else { continue };
            // A tool's result may repeat the name of its call.
            if !(std::mem::replace(&mut are_seen[mark], true) && part == MessagePart::Call) {
                self.anchors.push(Anchor { at, mark, message, part });
            }
        }
    }

    /// Fails if the template leaves out something that the model is to see or to say. It may drop the
    /// reasoning of earlier turns, and the words beside a call, as it does when the model runs.
    pub fn require_all_shown(&self, chat: &Chat) -> Result<(), String> {
        let mut are_shown = vec![false; self.marks.len()];
        self.anchors.iter().for_each(|anchor| are_shown[anchor.mark] = true);
        let marks: Vec<_> = self.marks.iter().zip(are_shown).collect();
        let last_learnt = chat.are_learnt.iter().rposition(|&is_learnt| is_learnt);
        for own in marks.chunk_by(|(first, _), (second, _)| first.0 == second.0) {
            let number = own[0].0.0;
            let of = |part| {
                own.iter().filter(move |((_, own), _)| *own == part).map(|&(_, is_shown)| is_shown)
            };
            let is_lost = |part| of(part).next().is_some() && !of(part).any(|is_shown| is_shown);
            let message = &chat.messages[number];
            let lost = if of(MessagePart::Call).any(|is_shown| !is_shown) {
                "a tool call of"
            } else if is_lost(MessagePart::Reasoning)
                && last_learnt == Some(number)
                && number + 1 == chat.messages.len()
            {
                "the reasoning of"
            } else if is_lost(MessagePart::Content)
                && of(MessagePart::Call).next().is_none()
                && field(message, "content").is_true()
            {
                "the text of"
            } else {
                continue;
            };
            let role = field(message, "role");
            return Err(format!(
                "the chat template leaves out {lost} message {number} ({role}); use one that shows it, or take it out of the data"
            ));
        }
        Ok(())
    }
}
