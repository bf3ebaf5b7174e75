//! A text, a pair and a label from a line of JSON.

use bumpalo::Bump;
use serde_json::Value;

use super::{Text, TextKeys};
use crate::BoxError;
use crate::util::listing;

pub(super) fn parse(line: &str) -> Result<Value, BoxError> {
    serde_json::from_str(line).map_err(|cause| {
        let (message, column) = (cause.to_string(), cause.column());
        format!(
            "broken JSON at column {column}: {}",
            message.split(" at line ").next().unwrap_or(&message)
        )
        .into()
    })
}

/// Follows `a.b.0`, unless the object has that very key.
pub(super) fn find<'a>(record: &'a Value, key: &str) -> Result<&'a Value, BoxError> {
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
    arena: &'a Bump,
) -> Result<Text<'a>, BoxError> {
    let record = parse(line)?;
    let string = |key: &String| match find(&record, key)? {
        Value::String(text) => Ok(&*arena.alloc_str(text)),
        other => Err(BoxError::from(format!("{key:?} is {}, not a string", shown(other)))),
    };
    let label = |key: &String| match find(&record, key)? {
        Value::String(name) => keys.class_of(name),
        Value::Bool(truth) => Ok(i64::from(*truth)),
        other => {
            let whole = other
                .as_f64()
                .filter(|value| value.fract() == 0.0 && value.abs() < 1e15)
                .map(|value| value as i64);
            other.as_i64().or(whole).ok_or_else(|| {
                format!("the label {key:?} is {}, not a whole number or a name", shown(other))
                    .into()
            })
        }
    };
    Ok(Text {
        text: string(&keys.text)?,
        pair: keys.pair.as_ref().map(string).transpose()?,
        label: keys.label.as_ref().map(label).transpose()?,
    })
}
