//! Some byte-level vocabularies, such as SmolLM2's, lack a few rare bytes, and the fast implementation refuses them.
//! It gets a stand-in for each, and a text in which one comes up goes to the complete implementation.

use serde_json::Value;
use tokenizers_complete::pre_tokenizers::byte_level::ByteLevel;

/// The file with stand-ins, and the first of their ids. None if it needs none, or if they could shift other ids.
pub(super) fn added_to(json: &str) -> Option<(String, u32)> {
    let mut file: Value = serde_json::from_str(json).ok()?;
    let first = file["model"]["vocab"].as_object()?.len();
    let is_below = |id: &Value| id.as_u64().is_some_and(|own| own < first as u64);
    let has_no_later_ids = file["added_tokens"].as_array()?.iter().all(|own| is_below(&own["id"]));
    let vocabulary = file["model"]["vocab"]
        .as_object_mut()
        .filter(|own| has_no_later_ids && own.values().all(is_below))?;
    for letter in ByteLevel::alphabet() {
        let next = vocabulary.len();
        vocabulary.entry(letter).or_insert(next.into());
    }
    (vocabulary.len() > first).then_some(())?;
    Some((file.to_string(), first.try_into().ok()?))
}
