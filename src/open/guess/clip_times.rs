//! What the columns of a clip's start and end are called, for sound and for video.

use crate::record::Container;
use crate::{Error, Result};

/// In seconds, the likeliest first. They match however they are [spelt](letters).
pub(super) const STARTS: [&str; 13] = [
    "start",
    "start_time",
    "time_start",
    "t_start",
    "start_seconds",
    "start_second",
    "start_sec",
    "start_s",
    "begin",
    "begin_time",
    "clip_start",
    "segment_start",
    "seg_start",
];
pub(super) const ENDS: [&str; 13] = [
    "end",
    "stop",
    "end_time",
    "stop_time",
    "time_end",
    "t_end",
    "end_seconds",
    "end_second",
    "end_sec",
    "end_s",
    "clip_end",
    "segment_end",
    "seg_end",
];
pub(super) const OTHER_UNITS: [&str; 5] = ["frame", "sample", "ms", "idx", "index"];

/// A key in lower case, without spaces, `_` or `-`, and without a first word such as `clip`.
pub(super) fn letters(key: &str) -> String {
    let all = key.rsplit('.').next().unwrap_or(key).replace([' ', '_', '-'], "").to_lowercase();
    let bare =
        ["clip", "segment", "seg", "video"].iter().find_map(|prefix| all.strip_prefix(prefix));
    // `video_id` is not `id`, and `video_duration` is not a clip's duration.
    let is_place =
        |bare: &&str| ["start", "begin", "end", "stop"].iter().any(|word| bare.starts_with(word));
    bare.filter(is_place).unwrap_or(&all).to_owned()
}

/// The key that has the earliest of these names.
pub(super) fn first_named(keys: &[String], names: &[&str]) -> Option<String> {
    // These are lists, as of the times of words, and not `start_s`.
    let is_plural = |key: &str| ["starts", "ends"].iter().any(|own| own.eq_ignore_ascii_case(key));
    let named = |name: &&str| {
        let spelt_otherwise =
            || keys.iter().find(|key| !is_plural(key) && letters(key) == letters(name));
        keys.iter().find(|key| key == name).or_else(spelt_otherwise)
    };
    names.iter().find_map(named).cloned()
}

/// Whether a key is one such as `start_frame`.
pub(super) fn is_start_in_other_units(key: &str) -> bool {
    let own = letters(key);
    let unit = ["start", "begin"]
        .iter()
        .find_map(|word| own.strip_prefix(word).or(own.strip_suffix(word)));
    unit.is_some_and(|unit| {
        OTHER_UNITS.iter().any(|known| unit.starts_with(known) || unit.ends_with(known))
    })
}

/// Fails for a key that places clips in a way that is not read. Ignoring it would give another part of
/// the file than the row means.
pub(super) fn refuse_unread(rows: &dyn Container, key: Option<&String>) -> Result<()> {
    let Some(key) = key else { return Ok(()) };
    Err(Error::config(format_args!(
        "{}: its {key:?} seems to place each clip, but is not read; give seconds under \"start\" and \"end\", or if it means something else, rename it",
        rows.files().describe(0)
    )))
}
