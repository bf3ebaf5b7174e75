//! Chats in a table, where a list of messages is one list for each of their keys.

use minijinja::value::ValueKind;
use serde_json::{Map, Value};

use super::values::{entries, field, is_given, items};
use super::{TOOLS, context_keys, join};
use crate::table::{Column, ColumnInfo, ColumnKind, Record, Table};
use crate::text::TextKeys;
use crate::{BoxError, Result};

/// What a template may print of a message, besides its flat keys.
const PRINTED: [&str; 4] = ["content", "tool_calls", "function_call", "tool_responses"];

/// A column of texts, or the columns `NAME.KEY` of a list of messages.
struct Part {
    name: String,
    keys: Vec<String>,
    /// Whether it is more than a list of flat messages. Each of its columns is then read as JSON.
    is_deep: bool,
}

/// The chat or the prompt, then perhaps the completion and the tools, and then its context.
pub(crate) struct ChatColumns {
    parts: Vec<Part>,
    has_completion: bool,
    has_tools: bool,
}

fn inside<'a>(table: &'a Table, name: &'a str) -> impl Iterator<Item = (&'a str, &'a ColumnInfo)> {
    table.columns().iter().filter_map(move |column| {
        Some((column.name.strip_prefix(name)?.strip_prefix('.')?, column))
    })
}

impl Part {
    /// `is_context` is false for messages, of which other deep keys, such as metadata, are left unread.
    fn new(table: &Table, name: &str, is_context: bool) -> Result<Self> {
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

    fn json(&self, record: Record<'_>, first: usize) -> Result<String, BoxError> {
        if !self.is_deep {
            return Ok(self.flat_value(record, first)?.to_string());
        }
        let leaves = (first..first + self.count())
            .map(|column| Ok(serde_json::from_str(record.text(column)?)?));
        Ok(serde_json::to_string(&merged(leaves.collect::<Result<_, BoxError>>()?))?)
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

impl ChatColumns {
    /// Whether a table has lists of messages under a name.
    pub fn are_messages(table: &Table, name: &str) -> bool {
        inside(table, name).any(|(key, column)| column.is_list && matches!(key, "role" | "from"))
    }

    pub fn new(table: &Table, keys: &TextKeys) -> Result<Self> {
        let is_there = |name: &&str| {
            table.column(name).is_ok()
                || inside(table, name).any(|(_, own)| own.kind != ColumnKind::Null)
        };
        let has_tools = is_there(&TOOLS);
        let messages = [&*keys.text]
            .into_iter()
            .chain(keys.pair.as_deref())
            .map(|name| Part::new(table, name, false));
        let context =
            has_tools.then_some(TOOLS).into_iter().chain(context_keys(keys).filter(is_there));
        let parts = messages
            .chain(context.map(|name| Part::new(table, name, true)))
            .collect::<Result<_>>()?;
        Ok(Self { parts, has_completion: keys.pair.is_some(), has_tools })
    }

    pub fn has_context(&self) -> bool {
        self.parts.len() > 1 + usize::from(self.has_completion) + usize::from(self.has_tools)
    }

    pub fn columns(&self) -> Vec<Column> {
        let mut columns = Vec::new();
        for Part { name, keys, is_deep } in &self.parts {
            let names = keys
                .iter()
                .map(|key| format!("{name}.{key}"))
                .chain(keys.is_empty().then(|| name.clone()));
            for name in names {
                let mut column = Column::new(name);
                column.as_json = *is_deep;
                columns.push(column);
            }
        }
        columns
    }

    pub fn count(&self) -> usize {
        self.parts.iter().map(Part::count).sum()
    }

    /// The chat of a record whose first columns are [`columns`](Self::columns).
    pub fn json(&self, record: Record<'_>) -> Result<String, BoxError> {
        let (mut values, mut first) = (Vec::new(), 0);
        for part in &self.parts {
            values.push((&*part.name, part.json(record, first)?));
            first += part.count();
        }
        let mut rest = &values[1..];
        let [completion, tools] = [self.has_completion, self.has_tools]
            .map(|is_there| Some(&*is_there.then(|| rest.split_off_first())??.1));
        Ok(join(&values[0].1, completion, tools, rest))
    }
}
