//! A table's nested values as JSON. A list of messages, say, is stored as one list for each of their keys.

use minijinja::value::ValueKind;
use serde_json::{Map, Value};

use super::container::inside;
use super::{Column, ColumnKind, Record, Table};
use crate::record::ordered_json::{entries, field, is_given, items};
use crate::{BoxError, Result};

/// What a template may print of a message, besides its flat keys.
const PRINTED: [&str; 4] = ["content", "tool_calls", "function_call", "tool_responses"];

/// A column of texts, or the columns `NAME.KEY` of a list of messages.
pub(super) struct Nested {
    name: String,
    keys: Vec<String>,
    /// Whether it is more than a list of flat messages. Each of its columns is then read as JSON.
    is_deep: bool,
}

impl Nested {
    /// `is_context` is false for messages, of which other deep keys, such as metadata, are left unread.
    pub fn new(table: &Table, name: &str, is_context: bool) -> Result<Self> {
        let (mut keys, mut is_deep) = (Vec::new(), false);
        for (key, column) in
            inside(table, name).filter(|(_, column)| column.kind != ColumnKind::Null)
        {
            let is_flat = column.is_list && !column.is_nested && !key.contains('.');
            if is_flat
                || is_context
                || !column.is_list
                || PRINTED.iter().any(|printed| key.starts_with(printed))
            {
                is_deep |= !is_flat;
                keys.push(key.to_owned());
            }
        }
        if keys.is_empty() {
            let column = table.column(name)?;
            is_deep = column.is_list && column.kind != ColumnKind::Null;
        }
        Ok(Self { name: name.to_owned(), keys, is_deep })
    }

    pub fn json(&self, record: Record<'_>, first: usize) -> Result<String, BoxError> {
        if !self.is_deep {
            return Ok(self.flat_value(record, first)?.to_string());
        }
        let leaves = (first..first + self.count())
            .map(|column| Ok(serde_json::from_str(record.text(column)?)?));
        Ok(serde_json::to_string(&merged(leaves.collect::<Result<_, BoxError>>()?))?)
    }

    pub fn columns(&self) -> impl Iterator<Item = Column> {
        let leaves = self.keys.iter().map(|key| format!("{}.{key}", self.name));
        let names = leaves.chain(self.keys.is_empty().then(|| self.name.clone()));
        names.map(|name| Column { as_json: self.is_deep, ..Column::new(name) })
    }

    fn count(&self) -> usize {
        self.keys.len().max(1)
    }

    fn flat_value(&self, record: Record<'_>, first: usize) -> Result<Value, BoxError> {
        if self.keys.is_empty() {
            return record.text(first).map(Value::from).or_else(|_| record.value(first));
        }
        let mut messages = Vec::<Map<_, _>>::new();
        for (key, column) in self.keys.iter().zip(first..) {
            let Value::Array(values) = record.value(column)? else { return Ok(Value::Null) };
            messages.resize(messages.len().max(values.len()), Map::new());
            for (message, value) in
                messages.iter_mut().zip(values).filter(|(_, value)| !value.is_null())
            {
                message.insert(key.clone(), value);
            }
        }
        Ok(messages.into())
    }
}

/// One value from what each leaf shows of it. A table gives a struct the fields of all others, so those
/// that are null are dropped.
fn merged(mut leaves: Vec<minijinja::Value>) -> minijinja::Value {
    leaves.retain(is_given);
    let Some(first) = leaves.first() else { return ().into() };
    match first.kind() {
        ValueKind::Seq => {
            let at = |number| {
                merged(
                    leaves.iter().filter_map(|leaf| leaf.get_item_by_index(number).ok()).collect(),
                )
            };
            let list =
                minijinja::Value::from((0..first.len().unwrap_or(0)).map(at).collect::<Vec<_>>());
            // That is how Parquet stores a map.
            let is_entry = |item: minijinja::Value| {
                item.len() == Some(2)
                    && ["key", "value"].iter().all(|name| is_given(&field(&item, name)))
            };
            match list.is_true() && items(&list).all(is_entry) {
                true => minijinja::Value::from_pairs(
                    items(&list).map(|item| (field(&item, "key"), field(&item, "value"))),
                ),
                false => list,
            }
        }
        ValueKind::Map => {
            // The leaves of one field are neighbours.
            let fields: Vec<_> = leaves.iter().flat_map(entries).collect();
            let merge = |own: &[(minijinja::Value, minijinja::Value)]| {
                (own[0].0.clone(), merged(own.iter().map(|(_, value)| value.clone()).collect()))
            };
            minijinja::Value::from_pairs(
                fields
                    .chunk_by(|own, next| own.0 == next.0)
                    .map(merge)
                    .filter(|(_, value)| is_given(value)),
            )
        }
        _ => first.clone(),
    }
}
