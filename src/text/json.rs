//! A text, a pair and a label from a line of JSON.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::Value;
use serde_json::value::RawValue;

use super::allowance::{reserve, tree_bytes};
use super::keys::floats_of;
use super::{Text, TextKeys, chat};
use crate::json::{HALF_PAIR, find, find_all, get, parse_and_tell_repair, shown};
use crate::memory::Arena;
use crate::util::listing;
use crate::{BoxError, Filter};

pub(super) fn judge_record(filter: &Filter, record: &Value) -> Result<bool, String> {
    filter.judge(|clause| clause.passes_json(get(record, &clause.name)))
}

pub(super) fn extract<'a>(
    line: &str,
    keys: &TextKeys,
    filter: Option<&Filter>,
    arena: &'a Arena<'a>,
) -> Result<Text<'a>, BoxError> {
    // A chat's parts are copied twice more before they reach the arena.
    reserve(arena, tree_bytes(line) + if keys.holds_chats { 3 * line.len() as u64 } else { 0 })?;
    arena.claim(line.len() as u64 * if keys.holds_ids { 4 } else { 1 })?;
    let (record, is_repaired) = parse_and_tell_repair(line)?;
    filter.map(|filter| judge_record(filter, &record)).transpose()?;
    // An array of bare strings needs no key.
    let is_bare = |key: &String| record.is_string() && *key == keys.text;
    let string = |key: &String| match if is_bare(key) { &record } else { find(&record, key)? } {
        Value::String(text) if is_repaired && text.contains(HALF_PAIR) => {
            Err(format!("{key:?} holds half of a surrogate pair, which is no character").into())
        }
        Value::String(text) => Ok(&*arena.bump().alloc_str(text)),
        other => {
            let advice = if other[0].is_object() {
                "; a chat needs --chat-template, or in Rust `TextKeys::chat`"
            } else {
                ""
            };
            Err(BoxError::from(format!("{key:?} is {}, not a string{advice}", shown(other))))
        }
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
        refuse_late_lists(&record, keys)?;
        let ids = numbers(&record, &keys.text, arena)?;
        let mask = keys.mask.as_ref().map(|mask| numbers(&record, mask, arena)).transpose()?;
        keys.companions.join(ids, mask, |_, name| numbers(&record, name, arena), arena)
    };
    let chat = || {
        // The stored text keeps the order of keys, which a template may print.
        let part = |key: &str| {
            let value = find(&record, key)?;
            Ok::<_, BoxError>(written(line, key).map_or_else(|| value.to_string(), str::to_owned))
        };
        let completion = keys.pair.as_deref().map(part).transpose()?;
        let tools = get(&record, chat::TOOLS).map(|_| part(chat::TOOLS)).transpose()?;
        let context = chat::context_keys(keys).filter(|key| get(&record, key).is_some());
        let context: Vec<_> =
            context.map(|key| Ok((key, part(key)?))).collect::<Result<_, BoxError>>()?;
        let chat =
            chat::join(&part(&keys.text)?, completion.as_deref(), tools.as_deref(), &context);
        if is_repaired && chat.contains(HALF_PAIR) {
            return Err("the chat holds half of a surrogate pair, which is no character".into());
        }
        Ok::<_, BoxError>(&*arena.bump().alloc_str(&chat))
    };
    Ok(Text {
        text: if keys.holds_ids {
            ""
        } else if keys.holds_chats {
            chat()?
        } else {
            string(&keys.text)?
        },
        pair: keys.pair.as_ref().filter(|_| !keys.holds_chats).map(string).transpose()?,
        label: keys.label.as_ref().map(label).transpose()?,
        ids: if keys.holds_ids { ids()? } else { &[] },
        floats: match &keys.floats {
            Some((keys, rule)) => floats_of(rule, &find_all(&record, keys)?, arena)?,
            None => &[],
        },
        ..Text::default()
    })
}

/// The text of the value under a key of an object.
fn written<'a>(object: &'a str, key: &str) -> Option<&'a str> {
    let values: HashMap<Cow<'_, str>, &RawValue> = serde_json::from_str(object).ok()?;
    let nested =
        || key.split_once('.').and_then(|(first, rest)| written(values.get(first)?.get(), rest));
    values.get(key).map(|value| value.get()).or_else(nested)
}

/// The first record decides which lists are read beside the ids, and a later one may have more.
fn refuse_late_lists(record: &Value, keys: &TextKeys) -> Result<(), String> {
    let is_label =
        |name: &str| keys.floats.iter().flat_map(|(names, _)| names).any(|own| own == name);
    let has_integers = |name: &str| record[name][0].is_i64() || record[name][0].is_boolean();
    let is_late = |name: &&str| *name != keys.text && has_integers(name) && !is_label(name);
    let mask = Some("attention_mask").filter(|_| keys.mask.is_none() && keys.text == "input_ids");
    match keys.companions.others().chain(mask).find(is_late).filter(|_| !keys.is_as_in_0_2) {
        Some(name) => {
            Err(format!("it has {name:?}, which the first record lacks; give it to all or to none"))
        }
        None => Ok(()),
    }
}

fn numbers<'a, T: TryFrom<i64> + Copy + Default>(
    record: &Value,
    key: &str,
    arena: &'a Arena<'a>,
) -> Result<&'a [T], BoxError> {
    let list = find(record, key)?;
    let values =
        list.as_array().ok_or_else(|| format!("{key:?} is {}, not a list", shown(list)))?;
    let numbers = arena.bump().alloc_slice_fill_copy(values.len(), T::default());
    for (number, value) in numbers.iter_mut().zip(values) {
        let whole =
            value.as_i64().or(value.as_bool().map(i64::from)).and_then(|id| id.try_into().ok());
        *number =
            whole.ok_or_else(|| format!("{key:?} holds {}, which is no token id", shown(value)))?;
    }
    Ok(numbers)
}
