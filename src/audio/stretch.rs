//! Where a record says that its clip lies in its file.

use super::window::Stretch;
use crate::BoxError;
use crate::record::json::shown;
use crate::record::{Form, Key, Keys, Record};
use crate::values::as_number;

/// A start under this name is always a time in the named file. Under any other, it may be a time in a longer
/// recording, from which that file was cut.
pub(crate) const OFFSET: &str = "offset";
/// What a start and an end may count in a second: seconds, milliseconds or samples.
const UNITS: [f64; 11] =
    [1.0, 1e3, 8e3, 11_025.0, 16e3, 22_050.0, 24e3, 32e3, 44_100.0, 48e3, 96e3];

/// The keys of a clip's start, its end, its duration and its channel. A name that ends in `_ms` counts milliseconds.
#[derive(Clone, Default)]
pub(crate) struct StretchKeys([Option<Key>; 4]);

impl StretchKeys {
    pub fn new(names: [Option<&str>; 4], keys: &mut Keys) -> Self {
        Self(names.map(|name| Some(keys.add_optional(name?, Form::Seconds))))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }

    pub(super) fn read(&self, record: Record<'_>) -> Result<Stretch, BoxError> {
        let [start, end, duration, channel] =
            self.0.each_ref().map(|key| key.as_ref().map_or(Ok(None), |key| seconds(record, key)));
        let [start_name, end_name, ..] =
            self.0.each_ref().map(|key| key.as_ref().map_or("", |key| &key.name));
        let (start, end, duration) = (start?.unwrap_or(0.0), end?, duration?);
        let channel = channel?.map(|own| own as u16);
        let may_be_cut_out = start_name != OFFSET;
        let Some(end) = end.filter(|_| may_be_cut_out || duration.is_none()) else {
            return Ok(Stretch {
                offset: start,
                duration,
                may_be_cut_out,
                counts_samples: false,
                channel,
            });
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
        // SpeechBrain's `start` and `stop` count the file's own samples, and its duration may be that of the whole file.
        let counts_samples = end_name == "stop"
            && duration.is_some_and(|own| end > 1001.0 * own && !fits(&1.0) && !fits(&1e3));
        let unit = UNITS.into_iter().find(fits).filter(|_| !counts_samples).unwrap_or(1.0);
        Ok(Stretch {
            offset: start / unit,
            duration: Some((end - start) / unit),
            may_be_cut_out,
            counts_samples,
            channel,
        })
    }
}

fn seconds(record: Record<'_>, key: &Key) -> Result<Option<f64>, BoxError> {
    let (name, value) = (&key.name, &record.json(key)?);
    if value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty()) {
        return Ok(None);
    }
    match as_number(value).filter(|seconds| (0.0..1e10).contains(seconds)) {
        Some(milliseconds) if name.ends_with("_ms") => Ok(Some(milliseconds / 1e3)),
        Some(seconds) => Ok(Some(seconds)),
        None => Err(format!("the {name} is {}, not a number of seconds", shown(value)).into()),
    }
}
