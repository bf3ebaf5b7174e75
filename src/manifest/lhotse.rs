//! Lhotse's cuts. Each holds its recording, and the *supervisions* that say who speaks in it, and what.

use serde_json::Value as Json;

use super::{CHANNEL, PATH};
use crate::BoxError;

/// A clip without a text may have the reason under this key.
pub(super) const WHY_NO_TEXT: &str = "__why_no_text__";
/// Lhotse lets a supervision reach this far out of its cut.
const SLACK_SECONDS: f64 = 2e-3;

/// The cut, with a plain manifest's keys added.
pub(super) fn clip(mut cut: Json) -> Result<Json, BoxError> {
    if !matches!(cut["type"].as_str(), Some("MonoCut" | "MultiCut" | "Cut")) {
        let advice =
            "only cuts of one recording are read, so save others with `CutSet.save_audios`";
        return Err(format!("its type is {}; {advice}", cut["type"]).into());
    }
    if let Some(key) = ["start", "duration"].into_iter().find(|key| !cut[key].is_number()) {
        return Err(format!("its {key} is {}, not a number of seconds", cut[key]).into());
    }
    let (path, channel) = file_and_channel(&cut)?;
    let (text, why_not) = match text(&cut) {
        Ok(text) => (text, None),
        Err(why) => (None, Some(why.into())),
    };
    let shared = ["speaker", "language", "gender"].map(|key| (key, shared_value(&cut, key)));
    let own = [
        (PATH, Some(path)),
        (CHANNEL, Some(channel)),
        ("offset", Some(cut["start"].clone())),
        ("text", text),
        (WHY_NO_TEXT, why_not),
    ];
    for (key, value) in own.into_iter().chain(shared).filter_map(|(key, value)| Some((key, value?)))
    {
        cut[key] = value;
    }
    Ok(cut)
}

fn list(value: &Json) -> &[Json] {
    match value {
        Json::Array(items) => items,
        Json::Null => &[],
        one => std::slice::from_ref(one),
    }
}

/// The file, and the cut's channel in it unless it has all.
fn file_and_channel(cut: &Json) -> Result<(Json, Json), BoxError> {
    let (recording, wanted) = (&cut["recording"], list(&cut["channel"]));
    if recording.is_null() {
        return Err("the cut has no recording, and stored features are not read".into());
    } else if let Some(change) =
        list(&recording["transforms"]).iter().find(|own| own["name"] != "Resample")
    {
        let advice = "save the changed sound with `CutSet.save_audios`";
        return Err(format!(
            "its recording is changed by {}, which is not done here; {advice}",
            change["name"]
        )
        .into());
    }
    let has_them =
        |source: &&Json| wanted.iter().all(|own| list(&source["channels"]).contains(own));
    let source = list(&recording["sources"])
        .iter()
        .find(has_them)
        .ok_or("no one file has all the cut's channels")?;
    let channels = list(&source["channels"]);
    let channel = match (source["type"].as_str(), wanted) {
        (Some("command"), _) => {
            return Err("its source is a command, and none is ever run, since a dataset could then run anything on this machine".into());
        }
        (Some("file"), _) if wanted.len() == channels.len() || wanted.is_empty() => Json::Null,
        (Some("file"), [one]) => channels.iter().position(|own| own == one).into(),
        (Some("file"), _) => {
            return Err(
                "the cut has some of its file's channels, but only one or all are read".into()
            );
        }
        _ => {
            return Err(format!(
                "its source is of the type {}, but only files are read",
                source["type"]
            )
            .into());
        }
    };
    Ok((source["source"].clone(), channel))
}

/// The texts of the supervisions, joined in the order of their starts. The error ends the message for a clip without a text.
fn text(cut: &Json) -> Result<Option<Json>, &'static str> {
    let seconds = |value: &Json| value.as_f64().unwrap_or(0.0);
    let mut spoken: Vec<_> =
        list(&cut["supervisions"]).iter().filter(|own| own["text"].is_string()).collect();
    spoken.sort_by(|one, other| seconds(&one["start"]).total_cmp(&seconds(&other["start"])));
    let is_partly_outside = |own: &&Json| {
        let start = seconds(&own["start"]);
        start < -SLACK_SECONDS
            || start + seconds(&own["duration"]) > seconds(&cut["duration"]) + SLACK_SECONDS
    };
    if spoken.iter().any(is_partly_outside) {
        return Err(
            ", since it holds only a part of a supervision; trim the cuts to their supervisions",
        );
    }
    let texts: Vec<_> = spoken.iter().filter_map(|own| own["text"].as_str()).collect();
    Ok((!texts.is_empty()).then(|| texts.join(" ").into()))
}

/// What all the supervisions agree on.
fn shared_value(cut: &Json, key: &str) -> Option<Json> {
    let all = list(&cut["supervisions"]);
    all.first()?.get(key).filter(|first| all.iter().all(|own| own[key] == **first)).cloned()
}
