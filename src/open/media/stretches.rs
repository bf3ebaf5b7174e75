//! Where each clip of a manifest lies in its file.

use serde_json::Value;

use crate::audio::Stretch;
use crate::error::require;
use crate::label::as_number;
use crate::open::records::Records;
use crate::{BoxError, Result};

const OFFSET: &str = "offset";
const DURATION: &str = "duration";
const ONSET: &str = "onset";
const STARTS: [&str; 12] = [
    ONSET,
    OFFSET,
    "start",
    "start_time",
    "start_seconds",
    "start_sec",
    "begin",
    "begin_time",
    "start_s",
    "start_ms",
    "start_time_ms",
    "offset_ms",
];
const ENDS: [&str; 9] = [
    "end",
    "stop",
    "end_time",
    "end_seconds",
    "end_sec",
    "stop_time",
    "end_s",
    "end_ms",
    "end_time_ms",
];
/// What a start and an end may count in a second: seconds, milliseconds or samples.
const UNITS: [f64; 11] =
    [1.0, 1e3, 8e3, 11_025.0, 16e3, 22_050.0, 24e3, 32e3, 44_100.0, 48e3, 96e3];

pub(super) fn is_stretch_column(name: &str) -> bool {
    STARTS.iter().chain(&ENDS).chain([&DURATION]).any(|known| known.eq_ignore_ascii_case(name))
}

/// The names of a clip's start, its end and its duration. Those that the records lack are empty.
pub(super) struct StretchColumns([&'static str; 3]);

impl StretchColumns {
    pub const AS_IN_0_2: Self = Self([OFFSET, "", DURATION]);

    /// None if the records have no such columns.
    pub fn of(records: &Records) -> Result<Option<Self>> {
        let first = |names: &[&'static str]| {
            names.iter().copied().find(|name| records.has(name)).unwrap_or_default()
        };
        let [start, end, duration] = [first(&STARTS), first(&ENDS), first(&[DURATION])];
        // After an onset, "offset" is when the sound ends.
        let end = if start == ONSET && end.is_empty() { first(&[OFFSET]) } else { end };
        // In JSON, only some of the records may have one.
        let (start, duration) = match records {
            Records::Json(..) if start.is_empty() => (OFFSET, DURATION),
            Records::Json(..) if start == OFFSET => (start, DURATION),
            _ => (start, duration),
        };
        require!(
            matches!(start, "" | OFFSET) || !end.is_empty() || !duration.is_empty(),
            "{}: it has the column {start:?} but no end, so that may be where a clip starts in its file, or where the file was \
             cut from; add \"end\" or \"duration\", or call it \"offset\"",
            records.files().describe(0)
        );
        Ok(Some(Self([start, end, duration])).filter(|own| own.names().next().is_some()))
    }

    /// The same if they tell a start. A duration alone only describes a file that is not named by a manifest.
    pub fn with_start(records: &Records) -> Result<Option<Self>> {
        if STARTS.iter().any(|name| records.has(name)) { Self::of(records) } else { Ok(None) }
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.0.into_iter().filter(|name| !name.is_empty())
    }

    /// Whether there are others than `offset` and `duration`.
    pub fn have_other_names(&self) -> bool {
        self.names().any(|name| name != OFFSET && name != DURATION)
    }

    /// From the values under [`names`](Self::names).
    pub fn stretch(
        &self,
        mut values: impl Iterator<Item = Result<Value, BoxError>>,
    ) -> Result<Stretch, BoxError> {
        let mut next = |name: &str| {
            if name.is_empty() {
                Ok(None)
            } else {
                number(name, &values.next().transpose()?.unwrap_or_default())
            }
        };
        let [start_name, end_name, _] = self.0;
        let (start, end, duration) =
            (next(start_name)?.unwrap_or(0.0), next(end_name)?, next(self.0[2])?);
        let may_be_cut_out = start_name != OFFSET;
        let Some(end) = end.filter(|_| may_be_cut_out || duration.is_none()) else {
            return Ok(Stretch { offset: start, duration, may_be_cut_out });
        };
        if end <= start {
            return Err(format!(
                "its {end_name} is {end}, which is not after its start of {start}"
            )
            .into());
        }
        // A duration tells what the two count, unless it is that of the whole file.
        let fits = |unit: &f64| {
            duration.is_some_and(|own| ((end - start) / unit - own).abs() <= 0.011 + own / 100.0)
        };
        let unit = UNITS.into_iter().find(fits).unwrap_or(1.0);
        Ok(Stretch { offset: start / unit, duration: Some((end - start) / unit), may_be_cut_out })
    }

    pub fn read(&self, records: &Records) -> Result<Vec<Stretch>> {
        let mut stretches = Vec::new();
        records.for_each_row(self.0, |values| {
            let given = values.into_iter().zip(self.0).filter(|(_, name)| !name.is_empty());
            stretches.push(self.stretch(given.map(|(value, _)| Ok(value)))?);
            Ok(())
        })?;
        Ok(stretches)
    }
}

fn number(name: &str, value: &Value) -> Result<Option<f64>, BoxError> {
    if value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty()) {
        return Ok(None);
    }
    match as_number(value).filter(|seconds| (0.0..1e10).contains(seconds)) {
        Some(milliseconds) if name.ends_with("_ms") => Ok(Some(milliseconds / 1e3)),
        Some(seconds) => Ok(Some(seconds)),
        None => {
            Err(format!("the {name} is {}, not a number of seconds", crate::json::shown(value))
                .into())
        }
    }
}
