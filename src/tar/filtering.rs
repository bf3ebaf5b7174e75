//! How a filter finds its values in a sample of a shard.

use once_cell::unsync::OnceCell;
use serde_json::Value;

use super::Sample;
use crate::Filter;
use crate::record::filter::{Clause, Stored};
use crate::record::json;
use crate::storage::encoding;

/// The key in the `.json` member that a name stands for, unless it is the sample's key or a member.
fn json_key<'a>(name: &'a str, sample: &Sample<'_>) -> Option<&'a str> {
    (name != crate::record::Key::NAME && sample.get(name).is_err())
        .then(|| name.strip_prefix("json.").unwrap_or(name))
}

fn record_of(sample: &Sample<'_>) -> Result<Value, String> {
    let Ok(bytes) = sample.get("json") else { return Ok(Value::Null) };
    json::parse(encoding::decode(bytes)?).map_err(|cause| format!("its .json member has {cause}"))
}

pub(super) fn has_value(sample: &Sample<'_>, clause: &Clause) -> bool {
    json_key(&clause.name, sample)
        .is_none_or(|key| record_of(sample).is_ok_and(|record| json::get(&record, key).is_some()))
}

pub(super) fn passes(filter: &Filter, sample: &Sample<'_>) -> Result<bool, String> {
    let record = OnceCell::new();
    filter.judge(|clause| {
        if let Some(key) = json_key(&clause.name, sample) {
            return clause
                .passes_json(json::get(record.get_or_try_init(|| record_of(sample))?, key));
        }
        let bytes = sample.get(&clause.name).unwrap_or(sample.key().as_bytes());
        let text = encoding::decode(bytes).map(str::trim);
        let number = text
            .as_ref()
            .ok()
            .filter(|_| clause.wants_number())
            .and_then(|text| Stored::spelt(text));
        clause.passes(number.unwrap_or(Stored::Text(text.map_or(bytes, str::as_bytes))))
    })
}
