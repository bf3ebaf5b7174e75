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
    let features = note["info"]["features"].as_object().into_iter().flatten();
    let labels = features.filter(|(_, own)| own["_type"] == "ClassLabel");
    labels
        .filter_map(|(column, own)| {
            Some((column.clone(), serde_json::from_value(own["names"].clone()).ok()?))
        })
        .collect()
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
