//! Records in JSON, as people and Python write them.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::{Form, Key, Value, Values};
use crate::BoxError;
use crate::message::listing;

/// Stands for half of a surrogate pair. Unicode sets it aside for such use, and no text has it.
const HALF_PAIR: &str = "\u{fdd0}";

/// A line of JSON, or the `.json` member of a sample.
pub(crate) struct JsonRecord<'a> {
    text: &'a str,
    pub tree: Json,
    is_repaired: bool,
}

impl<'a> JsonRecord<'a> {
    pub fn parse(text: &'a str) -> Result<Self, BoxError> {
        parse_and_tell_repair(text).map(|(tree, is_repaired)| Self { text, tree, is_repaired })
    }

    /// The value for `key`, which has this name here.
    pub fn get_named(&self, name: &str, key: &Key) -> Result<Value<'_>, BoxError> {
        let found = match get(&self.tree, name) {
            Some(found) => found,
            // An array of bare strings needs no key.
            None if key.at == 0 && self.tree.is_string() => &self.tree,
            None if key.is_optional => return Ok(Value::Null),
            None => find(&self.tree, name)?,
        };
        let text = match (found, key.form) {
            // The stored text keeps the order of keys, which a template may print.
            (_, Form::Json | Form::Messages) => {
                written(self.text, name).map_or_else(|| found.to_string().into(), Cow::from)
            }
            (Json::String(text), _) => text.into(),
            _ => return Ok(Value::Json(Cow::Borrowed(found))),
        };
        if self.is_repaired && found.to_string().contains(HALF_PAIR) {
            return Err(
                format!("{name:?} holds half of a surrogate pair, which is no character").into()
            );
        }
        Ok(Value::Text(text))
    }
}

impl Values for JsonRecord<'_> {
    fn get(&self, key: &Key) -> Result<Value<'_>, BoxError> {
        self.get_named(&key.name, key)
    }

    fn undeclared(&self, name: &str) -> Option<&Json> {
        self.tree.get(name)
    }
}

/// The text of the value under a key of an object.
fn written<'a>(object: &'a str, key: &str) -> Option<&'a str> {
    let values: HashMap<Cow<'_, str>, &RawValue> = serde_json::from_str(object).ok()?;
    let nested =
        || key.split_once('.').and_then(|(first, rest)| written(values.get(first)?.get(), rest));
    values.get(key).map(|value| value.get()).or_else(nested)
}

pub(crate) fn parse(line: &str) -> Result<Json, BoxError> {
    parse_and_tell_repair(line).map(|(record, _)| record)
}

/// The record, and whether it had to be repaired, as Python writes more than JSON allows.
fn parse_and_tell_repair(line: &str) -> Result<(Json, bool), BoxError> {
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
pub(crate) fn get<'a>(record: &'a Json, key: &str) -> Option<&'a Json> {
    let step = |value: &'a Json, part: &str| {
        value.get(part).or_else(|| value.get(part.parse::<usize>().ok()?))
    };
    record.get(key).or_else(|| key.split('.').try_fold(record, step))
}

/// The keys of an object, and with dots, those of the objects in it.
pub(crate) fn keys_of(record: &Json) -> Vec<String> {
    let with_inner = |(key, value): (&String, &Json)| {
        let inner = keys_of(value).into_iter().map(|inner| format!("{key}.{inner}"));
        [key.clone()].into_iter().chain(inner).collect::<Vec<_>>()
    };
    record.as_object().into_iter().flatten().flat_map(with_inner).collect()
}

/// The same as [`get`], where a missing key is an error.
pub(crate) fn find<'a>(record: &'a Json, key: &str) -> Result<&'a Json, BoxError> {
    get(record, key).ok_or_else(|| {
        let keys = listing(record.as_object().into_iter().flat_map(|object| object.keys()));
        format!("there is no key {key:?}; the keys are {keys}").into()
    })
}

pub(crate) fn shown(value: &Json) -> String {
    value.to_string().chars().take(40).collect()
}
