//! Chats in a table, where a list of messages is one list for each of their keys.

use serde_json::{Map, Value};

use super::{TOOLS, join};
use crate::error::require;
use crate::table::{ColumnInfo, ColumnKind, Record, Table};
use crate::text::TextKeys;
use crate::{BoxError, Result};

/// A column of texts, or the columns `NAME.KEY` of a list of messages.
struct Part {
    name: String,
    keys: Vec<String>,
}

/// The chat or the prompt, then perhaps the completion, and perhaps the tools.
pub(crate) struct ChatColumns {
    parts: Vec<Part>,
    has_completion: bool,
}

fn inside<'a>(table: &'a Table, name: &'a str) -> impl Iterator<Item = (&'a str, &'a ColumnInfo)> {
    table.columns().iter().filter_map(move |column| {
        Some((column.name.strip_prefix(name)?.strip_prefix('.')?, column))
    })
}

impl Part {
    fn new(table: &Table, name: &str) -> Result<Self> {
        let mut keys = Vec::new();
        for (key, column) in
            inside(table, name).filter(|(_, column)| column.kind != ColumnKind::Null)
        {
            let is_flat = column.is_list && !column.is_nested && !key.contains('.');
            // A template would print these, so leaving them out would change the text.
            require!(
                is_flat
                    || !(key.starts_with("tool_calls")
                        || key.starts_with("content")
                        || name == TOOLS),
                "{}: the column {column} is nested too deeply; store such chats as JSON",
                table.files().describe(0)
            );
            keys.extend(is_flat.then(|| key.to_owned()));
        }
        if keys.is_empty() {
            table.column(name)?;
        }
        Ok(Self { name: name.to_owned(), keys })
    }

    fn count(&self) -> usize {
        self.keys.len().max(1)
    }

    fn value(&self, record: Record<'_>, first: usize) -> Result<Value, BoxError> {
        if self.keys.is_empty() {
            return if record.is_null(first) {
                Ok(Value::Null)
            } else {
                Ok(record.text(first)?.into())
            };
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

impl ChatColumns {
    /// Whether a table has lists of messages under a name.
    pub fn are_messages(table: &Table, name: &str) -> bool {
        inside(table, name).any(|(key, column)| column.is_list && matches!(key, "role" | "from"))
    }

    pub fn new(table: &Table, keys: &TextKeys) -> Result<Self> {
        let has_tools = table.column(TOOLS).is_ok() || inside(table, TOOLS).next().is_some();
        let names =
            [&*keys.text].into_iter().chain(keys.pair.as_deref()).chain(has_tools.then_some(TOOLS));
        let parts = names.map(|name| Part::new(table, name)).collect::<Result<_>>()?;
        Ok(Self { parts, has_completion: keys.pair.is_some() })
    }

    pub fn names(&self) -> Vec<String> {
        let of_part = |part: &Part| match &part.keys[..] {
            [] => vec![part.name.clone()],
            keys => keys.iter().map(|key| format!("{}.{key}", part.name)).collect(),
        };
        self.parts.iter().flat_map(of_part).collect()
    }

    pub fn count(&self) -> usize {
        self.parts.iter().map(Part::count).sum()
    }

    /// The chat of a record whose first columns are [`names`](Self::names).
    pub fn json(&self, record: Record<'_>) -> Result<String, BoxError> {
        let (mut values, mut first) = (Vec::new(), 0);
        for part in &self.parts {
            values.push(part.value(record, first)?.to_string());
            first += part.count();
        }
        let mut rest = values[1..].iter().map(String::as_str);
        let completion = self.has_completion.then(|| rest.next()).flatten();
        Ok(join(&values[0], completion, rest.next()))
    }
}
