//! What pandas and Hugging Face's `datasets` leave in the metadata of Parquet and Arrow files.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

pub(super) struct Notes {
    /// The columns that pandas calls its index.
    pub pandas_index: HashSet<String>,
    /// By column, the names that its numbers stand for.
    pub class_names: HashMap<String, Vec<String>>,
}

/// `note` is what lies under the key `huggingface`.
pub(super) fn class_names(note: &[u8]) -> HashMap<String, Vec<String>> {
    let note: Value = serde_json::from_slice(note).unwrap_or_default();
    let mut found = HashMap::new();
    add_class_names(&note["info"]["features"], "", &mut found);
    found
}

/// A feature is a `ClassLabel`, a list of another, a struct of others, or something without classes.
fn add_class_names(feature: &Value, column: &str, found: &mut HashMap<String, Vec<String>>) {
    match (feature, feature["_type"].as_str()) {
        (_, Some("ClassLabel")) => found.extend(
            serde_json::from_value(feature["names"].clone())
                .ok()
                .map(|names| (column.to_owned(), names)),
        ),
        (Value::Array(one), _) => one.iter().for_each(|item| add_class_names(item, column, found)),
        (Value::Object(_), Some(_)) => add_class_names(&feature["feature"], column, found),
        (Value::Object(fields), None) => {
            let dot = if column.is_empty() { "" } else { "." };
            fields.iter().for_each(|(name, own)| {
                add_class_names(own, &format!("{column}{dot}{name}"), found)
            })
        }
        _ => {}
    }
}

/// The stored columns that pandas's note in a footer calls its index.
pub(super) fn index_columns(pandas: &[u8]) -> Box<[String]> {
    #[derive(serde::Deserialize)]
    struct Pandas {
        index_columns: Vec<Value>,
    }
    let columns =
        serde_json::from_slice(pandas).map_or(Vec::new(), |note: Pandas| note.index_columns);
    columns.iter().filter_map(|column| column.as_str().map(str::to_owned)).collect()
}
