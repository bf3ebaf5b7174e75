//! What a template writes around the assistant's turns, as a plain chat shows it.

use super::anchors::Anchored;
use super::habits::Habits;
use super::jinja::{CLOSING, Jinja, OPENING};
use super::messages::{ASSISTANT, message};
use crate::BoxError;

const LONGEST_TAG: usize = 64;

pub(super) struct TurnDelimiters {
    /// What follows the user's words when the model is to speak.
    pub prompt: String,
    /// What follows them in a chat, up to the words of an earlier answer, and up to those of the last.
    pub leads: [String; 2],
    /// What opens each of the assistant's turns. It may be empty.
    pub header: String,
    /// Whether nothing at all follows the last answer, so that the next turn's first tag is what ends one.
    pub has_no_closer: bool,
    /// The tokens that end a turn.
    pub stops: Vec<String>,
}

/// The length of what two texts start with alike. It does not end within a tag.
pub(super) fn shared(first: &str, second: &str) -> usize {
    let pairs = first.chars().zip(second.chars());
    let len = pairs.take_while(|(own, other)| own == other).map(|(own, _)| own.len_utf8()).sum();
    let open = first[..len]
        .rfind(['<', '['])
        .filter(|&at| at + tag_len(&first[at..]).max(tag_len(&second[at..])) > len);
    open.unwrap_or(len)
}

/// The length of the tag that a text starts with, such as `<|im_end|>` or `[INST]`, or 0.
pub(super) fn tag_len(text: &str) -> usize {
    let closer = [('<', '>'), ('[', ']')].into_iter().find(|(opener, _)| text.starts_with(*opener));
    let end = closer.and_then(|(_, closer)| {
        text.find([closer, ' ', '\n', '"']).filter(|&at| text[at..].starts_with(closer))
    });
    end.filter(|&at| at < LONGEST_TAG).map_or(0, |at| at + 1)
}

/// The tag at the front of a text, after any space.
fn first_tag(text: &str) -> &str {
    let text = text.trim_start();
    &text[..tag_len(text)]
}

fn last_tag(text: &str) -> Option<&str> {
    text.rmatch_indices(['<', '['])
        .map(|(at, _)| first_tag(&text[at..]))
        .find(|tag| !tag.is_empty())
}

/// What a template writes after each message's words, up to those of the next.
fn gaps(
    jinja: &Jinja,
    habits: &Habits,
    turns: usize,
    adds_prompt: bool,
) -> Result<Vec<String>, BoxError> {
    let messages = (0..turns).map(|number| message(["user", ASSISTANT][number % 2], "Hello."));
    let chat = habits.sample(messages.collect())?;
    let text = jinja.render(&chat, &chat.messages, false)?.replace([OPENING, CLOSING], "");
    let marked = Anchored::find(jinja, &chat, &text)?.messages;
    let (text, marks) = super::anchors::unmarked(&jinja.render(&chat, &marked, adds_prompt)?);
    // Each message has two marks.
    let gap = |number: usize| {
        let at = marks.iter().rposition(|&(_, mark)| mark == 2 * number + 1)?;
        Some(text[marks[at].0..marks.get(at + 1).map_or(text.len(), |next| next.0)].to_owned())
    };
    (0..turns)
        .map(|number| {
            gap(number)
                .ok_or_else(|| "the chat template leaves out a message of a plain chat".into())
        })
        .collect()
}

impl TurnDelimiters {
    /// `stops` are the tokens that the model's files name.
    pub fn of(jinja: &Jinja, habits: &Habits, mut stops: Vec<String>) -> Result<Self, BoxError> {
        let short = gaps(jinja, habits, 2, false)?;
        // Some templates take only one exchange.
        let long = gaps(jinja, habits, 4, false).unwrap_or_else(|_| short.clone());
        let (leads, closers) = ([long[0].clone(), short[0].clone()], [&long[1], &short[1]]);
        let common_lead = &leads[0][..shared(&leads[0], &leads[1])];
        let [closed, prompted] = [false, true]
            .map(|adds| gaps(jinja, habits, 1, adds).ok().and_then(|mut own| own.pop()));
        // Without a generation prompt, the model is given all that comes before its words.
        let prompt =
            prompted.filter(|own| Some(own) != closed.as_ref()).unwrap_or(common_lead.to_owned());
        let end = shared(&prompt, common_lead);
        let header = prompt[shared(&prompt, &closed.unwrap_or_default()).min(end)..end]
            .trim_start()
            .to_owned();

        let closer = closers[1][..shared(closers[1], closers[0])].trim();
        // Some templates end every chat with the generation prompt.
        let always_prompts = closer != closers[1].trim()
            && closers[1].trim_end().ends_with(prompt.trim())
            && !prompt.trim().is_empty();
        match last_tag(closer) {
            _ if always_prompts => stops.push(first_tag(closer).to_owned()),
            Some(tag) => stops.push(tag.to_owned()),
            None if closer.is_empty() => stops.extend(closers.map(|own| first_tag(own).to_owned())),
            None => stops.extend(closer.split_whitespace().next().map(str::to_owned)),
        }
        stops.retain(|stop| !stop.trim().is_empty());
        Ok(Self { prompt, header, has_no_closer: closers[1].trim().is_empty(), stops, leads })
    }
}
