//! Where a tokenizer's texts may be cut into pieces.

use serde_json::Value;
use unicode_categories::UnicodeCategories;

use crate::text::pieces::OVERLAP_BYTES;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cuts {
    Nowhere,
    /// Unigram adds up the scores of a whole word, and their rounding decides ties. So only a word's true
    /// end will do, and not every character that looks like one ends it.
    BeforeSpace,
    BeforeSpaceOrNewline,
    AtWordEnds,
}

impl Cuts {
    /// `steps` are its normaliser and its splitter.
    pub fn of<'a>(
        steps: [&Value; 2],
        is_unigram: bool,
        mut added: impl Iterator<Item = &'a str>,
    ) -> Self {
        let is_long = |token: &str| {
            let mut pairs = token.chars().zip(token.chars().skip(1));
            token.len() > OVERLAP_BYTES
                && pairs.any(|(before, after)| Self::AtWordEnds.allow(before, after))
        };
        let splits_at_spaces = |step: &Value| match step["type"].as_str() {
            Some("Metaspace") => step["split"] != false,
            Some("ByteLevel") => step["use_regex"] != false,
            kind => matches!(kind, Some("Whitespace" | "WhitespaceSplit" | "BertPreTokenizer")),
        };
        if added.any(is_long) || steps.iter().any(|step| any_step(step, &looks_far)) {
            Self::Nowhere
        } else if !is_unigram {
            Self::AtWordEnds
        } else if any_step(steps[1], &splits_at_spaces) {
            Self::BeforeSpace
        } else {
            Self::Nowhere
        }
    }

    #[inline]
    pub fn allow(self, before: char, after: char) -> bool {
        let is_break = match self {
            Self::Nowhere => false,
            Self::BeforeSpace => after == ' ',
            Self::BeforeSpaceOrNewline => matches!(after, ' ' | '\n'),
            Self::AtWordEnds => {
                after.is_whitespace() || (is_punctuation(after) && before.is_alphanumeric())
            }
        };
        is_break && (before.is_alphanumeric() || is_punctuation(before))
    }
}

#[inline]
pub(super) fn is_punctuation(letter: char) -> bool {
    if letter.is_ascii() { letter.is_ascii_punctuation() } else { letter.is_punctuation() }
}

fn any_step(step: &Value, holds: &dyn Fn(&Value) -> bool) -> bool {
    let parts = ["normalizers", "pretokenizers"].into_iter().filter_map(|key| step[key].as_array());
    holds(step) || parts.flatten().any(|part| any_step(part, holds))
}

/// Whether what a step does at one place may depend on text further away than two pieces overlap.
fn looks_far(step: &Value) -> bool {
    let pattern = &step["pattern"];
    step["type"] == "FixedLength"
        || pattern["String"].as_str().is_some_and(|text| text.len() > OVERLAP_BYTES)
        || pattern["Regex"].as_str().is_some_and(may_match_many_words)
}

/// Whether a pattern repeats something that may be both a letter and a space, such as `.*` or `[^"]+`.
fn may_match_many_words(pattern: &str) -> bool {
    let mut rest = pattern;
    while let Some(first) = rest.chars().next() {
        let (item, after) = rest.split_at(item_len(rest));
        let has_space = item.contains(r"\s") || item.contains(' ');
        let has_letters = [r"\S", r"\w", r"\p{L", "a-z"].iter().any(|class| item.contains(class));
        let is_wild = match first {
            '[' if item.starts_with("[^") => !has_space && !has_letters,
            '[' => has_space && has_letters,
            // A group is not looked into for what it repeats.
            _ => matches!(item, "." | ")" | r"\D"),
        };
        if is_wild && after.starts_with(['*', '+', '{']) {
            return true;
        }
        rest = after;
    }
    false
}

/// The length of the character, the escape or the class that a pattern starts with.
fn item_len(pattern: &str) -> usize {
    let (mut depth, mut is_escaped) = (0, false);
    for (at, letter) in pattern.char_indices() {
        match letter {
            _ if is_escaped => is_escaped = false,
            '\\' => is_escaped = true,
            '[' => depth += 1,
            ']' => depth -= 1,
            _ => {}
        }
        if depth <= 0 && !is_escaped {
            return at + letter.len_utf8();
        }
    }
    pattern.len()
}

#[cfg(test)]
mod tests {
    #[test]
    fn patterns_that_may_span_words_are_told_from_the_usual_ones() {
        let usual = [
            r"(?i:'s|'t)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s+(?!\S)|\s+",
            r" ?[^(\s|[.,!?…。])]+",
            r" {2,}|\.+|[.*]",
        ];
        assert!(!usual.into_iter().any(super::may_match_many_words));
        assert!(
            [r"<a>.*?</a>", r"\[[^\]]+]", r"[\s\S]{9}", r"(\w+ )+"]
                .into_iter()
                .all(super::may_match_many_words)
        );
    }
}
