//! Small steps on JSON for chat templates, whose objects must keep the order of their keys.

use minijinja::Value;
use minijinja::value::ValueKind;

pub(crate) fn field(object: &Value, name: &str) -> Value {
    object.get_attr(name).unwrap_or_default()
}

/// Whether a value is neither absent nor null.
pub(crate) fn is_given(value: &Value) -> bool {
    !value.is_undefined() && !value.is_none()
}

/// The items of a list. Any other value has none.
pub(crate) fn items(list: &Value) -> impl Iterator<Item = Value> + use<> {
    list.try_iter().ok().filter(|_| list.kind() == ValueKind::Seq).into_iter().flatten()
}

/// The entries of an object. Any other value has none.
pub(crate) fn entries(object: &Value) -> impl Iterator<Item = (Value, Value)> {
    let keys = object.try_iter().ok().filter(|_| object.kind() == ValueKind::Map);
    keys.into_iter().flatten().map(|key| (key.clone(), object.get_item(&key).unwrap_or_default()))
}

/// The object with a value set under a name. A key that is there already keeps its position.
pub(crate) fn with(object: &Value, name: &str, value: impl Into<Value>) -> Value {
    Value::from_pairs(entries(object).chain([(name.into(), value.into())]))
}

pub(crate) fn without(object: &Value, names: &[&str]) -> Value {
    Value::from_pairs(
        entries(object).filter(|(key, _)| !names.contains(&key.as_str().unwrap_or_default())),
    )
}

/// Drops the keys that are null, at every depth.
pub(crate) fn without_nulls(value: &Value) -> Value {
    match value.kind() {
        ValueKind::Seq => items(value).map(|item| without_nulls(&item)).collect::<Vec<_>>().into(),
        ValueKind::Map => {
            let given = entries(value).filter(|(_, own)| is_given(own));
            Value::from_pairs(given.map(|(key, own)| (key, without_nulls(&own))))
        }
        _ => value.clone(),
    }
}

/// A table may hold a list or an object as JSON in a string.
pub(crate) fn unpacked(value: Value) -> Value {
    let json = value.as_str().filter(|text| text.trim_start().starts_with(['[', '{']));
    json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or(value)
}
