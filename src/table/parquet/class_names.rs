//! The names of classes, which Hugging Face's `datasets` leaves in a file's metadata.

use std::collections::HashMap;

use serde_json::Value;

/// By column.
pub(in crate::table) type ClassNames = HashMap<String, Vec<String>>;

/// `note` is what lies under the key `huggingface`.
pub(in crate::table) fn class_names(note: &[u8]) -> ClassNames {
    let note: Value = serde_json::from_slice(note).unwrap_or_default();
    let features = note["info"]["features"].as_object().into_iter().flatten();
    let labels = features.filter(|(_, own)| own["_type"] == "ClassLabel");
    labels
        .filter_map(|(column, own)| {
            Some((column.clone(), serde_json::from_value(own["names"].clone()).ok()?))
        })
        .collect()
}
