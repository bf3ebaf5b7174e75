//! A text, a pair and a label from a line of JSON.

use crate::memory::Arena;
use serde_json::Value;

use super::allowance::{JSON_FACTOR, JSON_IDS_FACTOR, reserve};
use super::keys::{floats_of, without_padding};
use super::{Text, TextKeys};
use crate::BoxError;
use crate::util::listing;

/// Stands for half of a surrogate pair. Unicode sets it aside for such use, and no text has it.
const HALF_PAIR: &str = "\u{fdd0}";

pub(super) fn parse(line: &str) -> Result<Value, BoxError> {
    parse_and_tell_repair(line).map(|(record, _)| record)
}

/// The record, and whether it had to be repaired, as Python writes more than JSON allows.
fn parse_and_tell_repair(line: &str) -> Result<(Value, bool), BoxError> {
    let repair = || serde_json::from_str(&without_half_pairs(&without_pythons_numbers(line)));
    let parsed = serde_json::from_str(line).map(|record| (record, false));
    parsed.or_else(|cause| repair().map(|record| (record, true)).map_err(|_| cause)).map_err(
        |cause| {
            let (message, column) = (cause.to_string(), cause.column());
            let message = message.split(" at line ").next().unwrap_or(&message);
            let is_spread_out = matches!(line.trim(), "[" | "{");
            let hint = if is_spread_out {
                "; each line must hold one whole object, or the file one array of them"
            } else {
                ""
            };
            let lines = if cause.line() > 1 {
                format!(" of its line {}", cause.line())
            } else {
                String::new()
            };
            format!("broken JSON at column {column}{lines}: {message}{hint}").into()
        },
    )
}

/// A text that was cut in the middle of an emoji has an escape such as `\ud83d` alone.
#[cold]
fn without_half_pairs(line: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut whole, mut rest) = (String::new(), line);
    while let Some(at) = rest.find('\\') {
        whole += &rest[..at];
        rest = &rest[at..];
        let (len, is_half) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => (12, false),
            (Some(0xD800..=0xDFFF), _) => (6, true),
            _ => (1 + usize::from(rest.starts_with("\\\\")), false),
        };
        whole += if is_half { HALF_PAIR } else { &rest[..len] };
        rest = &rest[len..];
    }
    whole + rest
}

/// Python's `json` writes `NaN` and `Infinity`, which JSON lacks. They become null.
#[cold]
fn without_pythons_numbers(line: &str) -> String {
    let (mut is_in_string, mut is_escaped) = (false, false);
    let is_quote = |c: char| {
        let is_quote = c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        is_quote
    };
    let mut plain = String::new();
    for part in line.split_inclusive(is_quote) {
        let words = if is_in_string { &[][..] } else { &["-Infinity", "Infinity", "NaN"] };
        plain += &words.iter().fold(part.to_owned(), |part, word| part.replace(word, "null"));
        is_in_string = !is_in_string;
    }
    plain
}

/// Follows `a.b.0`, unless the object has that very key.
pub(crate) fn find<'a>(record: &'a Value, key: &str) -> Result<&'a Value, BoxError> {
    let step = |value: &'a Value, part: &str| {
        value.get(part).or_else(|| value.get(part.parse::<usize>().ok()?))
    };
    record.get(key).or_else(|| key.split('.').try_fold(record, step)).ok_or_else(|| {
        let keys = listing(record.as_object().into_iter().flat_map(|object| object.keys()));
        format!("there is no key {key:?}; the keys are {keys}").into()
    })
}

fn shown(value: &Value) -> String {
    value.to_string().chars().take(40).collect()
}

pub(super) fn extract<'a>(
    line: &str,
    keys: &TextKeys,
    arena: &'a Arena<'a>,
) -> Result<Text<'a>, BoxError> {
    reserve(arena, line.len() as u64 * if keys.holds_ids { JSON_IDS_FACTOR } else { JSON_FACTOR })?;
    let (record, is_repaired) = parse_and_tell_repair(line)?;
    // An array of bare strings needs no key.
    let is_bare = |key: &String| record.is_string() && *key == keys.text;
    let string = |key: &String| match if is_bare(key) { &record } else { find(&record, key)? } {
        Value::String(text) if is_repaired && text.contains(HALF_PAIR) => {
            Err(format!("{key:?} holds half of a surrogate pair, which is no character").into())
        }
        Value::String(text) => Ok(&*arena.bump().alloc_str(text)),
        other => Err(BoxError::from(format!("{key:?} is {}, not a string", shown(other)))),
    };
    let label = |key: &String| match find(&record, key)? {
        Value::String(name) => keys.class_of(name),
        other if keys.needs_names => {
            let (label, names) = (shown(other), listing(&keys.classes));
            Err(format!("the label {key:?} is {label}, but other lines have names: {names}").into())
        }
        Value::Bool(truth) => Ok(i64::from(*truth)),
        other => {
            let whole = other
                .as_f64()
                .filter(|value| value.fract() == 0.0 && value.abs() < 1e15)
                .map(|value| value as i64);
            other.as_i64().or(whole).ok_or_else(|| {
                let advice =
                    if other.is_number() { " (for fractions, --label-type float)" } else { "" };
                format!(
                    "the label {key:?} is {}, not a whole number or a name{advice}",
                    shown(other)
                )
                .into()
            })
        }
    };
    let ids = || {
        let ids = numbers(&record, &keys.text, arena)?;
        let Some(mask) = &keys.mask else { return Ok::<_, BoxError>(&*ids) };
        Ok(without_padding(ids, numbers(&record, mask, arena)?)?)
    };
    Ok(Text {
        text: if keys.holds_ids { "" } else { string(&keys.text)? },
        pair: keys.pair.as_ref().map(string).transpose()?,
        label: keys.label.as_ref().map(label).transpose()?,
        ids: if keys.holds_ids { ids()? } else { &[] },
        floats: match &keys.floats {
            Some((keys, rule)) => floats_of(rule, &find_all(&record, keys)?, arena)?,
            None => &[],
        },
    })
}

/// The value under one key, or the list of those under several.
pub(crate) fn find_all(record: &Value, keys: &[String]) -> Result<Value, BoxError> {
    match keys {
        [key] => find(record, key).cloned(),
        _ => keys.iter().map(|key| find(record, key).cloned()).collect(),
    }
}

fn numbers<'a>(record: &Value, key: &str, arena: &'a Arena<'a>) -> Result<&'a mut [u32], BoxError> {
    let list = find(record, key)?;
    let values =
        list.as_array().ok_or_else(|| format!("{key:?} is {}, not a list", shown(list)))?;
    let numbers = arena.bump().alloc_slice_fill_copy(values.len(), 0);
    for (number, value) in numbers.iter_mut().zip(values) {
        let whole =
            value.as_u64().or(value.as_bool().map(u64::from)).and_then(|id| id.try_into().ok());
        *number =
            whole.ok_or_else(|| format!("{key:?} holds {}, which is no token id", shown(value)))?;
    }
    Ok(numbers)
}
