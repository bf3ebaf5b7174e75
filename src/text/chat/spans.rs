//! Finds what the model is to say in a rendered chat: all that follows the generation prompt, up to its
//! stop token.

use std::ops::Range;

use minijinja::Value;

use super::anchors::{Anchor, Anchored, MessagePart, unmarked};
use super::habits::Habits;
use super::jinja::{CLOSING, Jinja, OPENING};
use super::messages::has_role;
use super::record::Chat;
use super::turns::{TurnDelimiters, shared, tag_len};
use crate::BoxError;

/// A text, and some stretches of its bytes in their order.
type Rendered = (String, Vec<Range<usize>>);

/// A template, and what is known of its ways.
pub(super) struct Renderer {
    pub jinja: Jinja,
    habits: Habits,
    turns: TurnDelimiters,
}

impl Renderer {
    pub fn new(jinja: Jinja, stops: Vec<String>, needs_tools: bool) -> Result<Self, BoxError> {
        let habits = Habits::of(&jinja, needs_tools)?;
        Ok(Self { turns: TurnDelimiters::of(&jinja, &habits, stops)?, habits, jinja })
    }

    /// The text, and the bytes of it that are to be learnt.
    pub fn render(&self, chat: Chat) -> Result<Rendered, BoxError> {
        let chat = self.habits.adapt(chat)?;
        let (text, blocks) = generation_blocks(self.jinja.render(&chat, &chat.messages, false)?)
            .ok_or("the chat template cuts or nests its generation blocks")?;
        let anchored = Anchored::find(&self.jinja, &chat, &text)?;
        anchored.require_all_shown(&chat)?;
        let search = Search { renderer: self, chat: &chat, anchored: &anchored, text: &text };
        let (mut spans, mut first) = (Vec::<Range<usize>>::new(), 0);
        // Where the assistant's last turn ended, learnt or not.
        let (mut done, mut are_seen) = (0, vec![false; chat.messages.len()]);
        for run in anchored.anchors.chunk_by(|own, next| own.message == next.message) {
            let (before, after) =
                (anchored.anchors[..first].last(), anchored.anchors.get(first + run.len()));
            let is_first_run = !std::mem::replace(&mut are_seen[run[0].message], true);
            first += run.len();
            if !has_role(&chat.messages[run[0].message], "assistant") {
                continue;
            }
            let start = if is_first_run { search.start(before, run)? } else { run[0].at };
            let own = start.max(done)..search.end(run[run.len() - 1], after).max(done);
            done = own.end;
            if chat.are_learnt[run[0].message] {
                spans.extend(if self.jinja.marks_generation {
                    as_in_blocks(own, run, &blocks, &text, &self.turns.stops)
                } else {
                    Some(own)
                });
            }
        }
        Ok((text, spans))
    }

    /// The chat, and then what opens the assistant's turn.
    pub fn render_prompt(&self, chat: Chat) -> Result<String, BoxError> {
        let chat = self.habits.adapt(chat)?;
        Ok(self.jinja.render(&chat, &chat.messages, true)?.replace([OPENING, CLOSING], ""))
    }
}

/// The text without the marks of its `{% generation %}` blocks. None if they do not pair up.
fn generation_blocks(marked: String) -> Option<Rendered> {
    if !marked.contains([OPENING, CLOSING]) {
        return Some((marked, Vec::new()));
    }
    let mut parts = marked.split(OPENING);
    let (mut text, mut spans) = (parts.next()?.to_owned(), Vec::new());
    for part in parts {
        let (said, after) = part.split_once(CLOSING)?;
        spans.push(text.len()..text.len() + said.len());
        text.extend([said, after]);
    }
    (!text.contains(CLOSING)).then_some((text, spans))
}

/// A template's own blocks decide the space around a turn, and may leave out what comes before a plain
/// answer, or all of one. They cannot add a header or a tool's result, or take away a stop token.
fn as_in_blocks(
    own: Range<usize>,
    run: &[Anchor],
    blocks: &[Range<usize>],
    text: &str,
    stops: &[String],
) -> Option<Range<usize>> {
    let is_plain = run.iter().all(|anchor| anchor.part == MessagePart::Content);
    let later = &blocks[blocks.partition_point(|block| block.end <= own.start)..];
    let mut overlapping = later[..later.partition_point(|block| block.start < own.end)].iter();
    let Some(first) = overlapping.next() else { return (!is_plain).then_some(own) };
    let last = overlapping.next_back().unwrap_or(first);
    let is_space = |from: usize, to: usize| text[from.min(to)..from.max(to)].trim().is_empty();
    let takes_start = is_space(first.start, own.start)
        || (is_plain && (own.start..=run[0].at).contains(&first.start));
    let leaves_no_stop = |rest: &str| !stops.iter().any(|stop| rest.contains(stop));
    let ends_after_words = is_plain && last.end >= run[run.len() - 1].at;
    let takes_end = is_space(own.end, last.end)
        || (ends_after_words && text.get(last.end..own.end).is_some_and(leaves_no_stop));
    let start = if takes_start { first.start } else { own.start };
    Some(start..if takes_end { last.end } else { own.end })
}

/// A long chat without its middle, since rendering all of it for each turn would take quadratic time. An even
/// number of messages is cut out, as some templates check that roles alternate. None if the chat is short.
fn abridged(messages: &[Value]) -> Option<Vec<Value>> {
    const KEPT: usize = 6;
    let is_answer = |at: &usize| has_role(&messages[*at], "assistant");
    let head = (0..messages.len()).find(is_answer)?;
    let candidates = (head + 1..messages.len().checked_sub(KEPT)?).rev().filter(is_answer);
    let is_like_head = |at: &usize| (at - head).is_multiple_of(2);
    let tail = candidates.take(KEPT).find(is_like_head)?;
    Some([&messages[..head], &messages[tail..]].concat())
}

struct Search<'a> {
    renderer: &'a Renderer,
    chat: &'a Chat,
    anchored: &'a Anchored,
    text: &'a str,
}

impl Search<'_> {
    /// What the template writes after a mark if the chat ends after so many messages.
    fn tail(&self, messages: usize, adds_prompt: bool, after: Anchor) -> Option<String> {
        let tail_of = |messages: &[Value]| {
            let marked = self.renderer.jinja.render(self.chat, messages, adds_prompt);
            let (text, marks) = unmarked(&marked.ok()?);
            let &(at, _) = marks.iter().find(|&&(_, mark)| mark == after.mark)?;
            Some(text[at..].to_owned())
        };
        let all = &self.anchored.messages[..messages];
        abridged(all).and_then(|some| tail_of(&some)).or_else(|| tail_of(all))
    }

    /// Where the model takes over, in the gap before a message's first anchor.
    fn start(&self, before: Option<&Anchor>, run: &[Anchor]) -> Result<usize, BoxError> {
        let (TurnDelimiters { prompt, leads, header, .. }, first) = (&self.renderer.turns, run[0]);
        let from = before.map_or(0, |before| before.at);
        let gap = &self.text[from..first.at];
        let follows_user = |before: &Anchor| {
            before.message + 1 == first.message
                && has_role(&self.chat.messages[before.message], "user")
        };
        let is_usual = (gap.starts_with(prompt) || leads.iter().any(|lead| lead == gap))
            && !self.chat.settings.is_true();
        let prompted = before.and_then(|before| match follows_user(before) && is_usual {
            true => Some(shared(gap, prompt)),
            false => self.tail(first.message, true, *before).map(|tail| shared(gap, &tail)),
        });
        let headed = gap.rfind(header).filter(|_| !header.is_empty()).map(|at| at + header.len());
        let start = match prompted.max(headed) {
            Some(start) => start,
            None if run.iter().all(|anchor| anchor.part == MessagePart::Content) => gap.len(),
            None => {
                return Err(format!(
                    "the chat template does not show where message {} begins",
                    first.message
                )
                .into());
            }
        };
        // The space that a template puts before the words is left to the prompt.
        let spaced = leads
            .iter()
            .filter(|lead| gap.starts_with(*lead) && gap[lead.len()..].trim().is_empty());
        let after_space = spaced
            .map(String::len)
            .filter(|&len| gap.get(start..len).is_some_and(|own| own.trim().is_empty()))
            .max();
        Ok(from + after_space.unwrap_or(start))
    }

    /// Where the model stops, in the gap after a message's last anchor.
    fn end(&self, last: Anchor, after: Option<&Anchor>) -> usize {
        let TurnDelimiters { stops, has_no_closer, .. } = &self.renderer.turns;
        let gap = &self.text[last.at..after.map_or(self.text.len(), |after| after.at)];
        let found = stops.iter().filter_map(|stop| Some((gap.find(stop)?, stop.len())));
        let stopped =
            found.min_by_key(|&(at, len)| (at, usize::MAX - len)).map(|(at, len)| at + len);
        // The arguments of a call have no marks, and may hold anything.
        if let Some(end) = stopped.filter(|_| {
            last.part != MessagePart::Call
                || stops.iter().map(|stop| gap.matches(stop).count()).max() == Some(1)
        }) {
            return last.at + end;
        }
        let own = match after {
            None => gap.len(),
            Some(_) => {
                self.tail(last.message + 1, false, last).map_or(0, |tail| shared(gap, &tail))
            }
        };
        let own = gap[..own].trim_end().len();
        let rest = gap[own..].trim_start();
        match tag_len(rest) {
            len if len > 0 && (*has_no_closer || own == 0) => {
                last.at + gap.len() - rest.len() + len
            }
            _ => last.at + own,
        }
    }
}
