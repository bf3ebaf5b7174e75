//! SpeechBrain's JSON: one object that has each clip under its id. Its CSV files are plain manifests.

use serde::Deserializer;
use serde::de::{self, MapAccess, Visitor};
use serde_json::Value as Json;

use super::{ClipVisitor, PATH};
use crate::prepare::Progress;
use crate::storage::{Files, Sequential};
use crate::{BoxError, Error, Result};

pub(super) fn for_each(files: &Files, visit: &mut ClipVisitor<'_>) -> Result<()> {
    let mut progress = Progress::new("reading clips", files.len());
    for number in 0..files.len() {
        let (place, mut stop) = (files.describe(number), None);
        // It tells whether to go on.
        let mut each = |id: String, entry: Json| {
            let flow = progress
                .step(number)
                .map_err(Into::into)
                .and_then(|()| visit(&place, clip(&id, entry)));
            if !flow.as_ref().is_ok_and(|own| own.is_continue()) {
                stop =
                    Some(flow.map(drop).map_err(|cause| {
                        Error::at(format_args!("{place}: the clip {id:?}"), cause)
                    }));
            }
            stop.is_none()
        };
        let mut read = || {
            let text = std::io::BufReader::new(Sequential::open_text(&files.open(number)?, None)?);
            let mut json = serde_json::Deserializer::from_reader(text);
            match json.deserialize_map(Entries(&mut each)).and_then(|()| json.end()) {
                Err(cause) if cause.is_io() => Err(std::io::Error::from(cause).into()),
                other => other.map_err(|cause| BoxError::from(format!("broken JSON: {cause}"))),
            }
        };
        let outcome = read();
        if let Some(stop) = stop {
            return stop;
        }
        outcome.map_err(|cause| Error::at(place, cause))?;
    }
    Ok(())
}

/// Parses one entry at a time, so that the whole file is never in memory.
struct Entries<'a>(&'a mut dyn FnMut(String, Json) -> bool);

impl<'de> Visitor<'de> for Entries<'_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object with each clip under its id")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some((id, entry)) = map.next_entry()? {
            if !self.0(id, entry) {
                return Err(de::Error::custom("stopped"));
            }
        }
        Ok(())
    }
}

/// `wav` is a path, or has one as `file`, with a `start` and a `stop` in samples.
fn clip(id: &str, mut entry: Json) -> Result<Json, BoxError> {
    let wav = entry.as_object_mut().and_then(|own| own.remove("wav")).ok_or("it has no \"wav\"")?;
    let seconds = entry["duration"].as_f64().or(entry["length"].as_f64());
    entry["id"] = id.into();
    entry[PATH] = wav.get("file").unwrap_or(&wav).clone();
    let place = |key: &str| match &wav[key] {
        Json::Null => Ok(None),
        own => own
            .as_f64()
            .or_else(|| own.as_str()?.trim().parse().ok())
            .map(Some)
            .ok_or_else(|| format!("its {key:?} is no number")),
    };
    let (start, stop) = (place("start")?.unwrap_or(0.0), place("stop")?);
    // Samples become seconds only by the sample rate, which the length in seconds reveals.
    match (stop.filter(|&stop| stop > start), seconds) {
        (Some(stop), Some(seconds)) => {
            entry["start"] = start.into();
            entry["stop"] = stop.into();
            entry["duration"] = seconds.into();
        }
        (None, _) if start == 0.0 => {}
        _ => {
            return Err(
                "a `start` in samples needs a `stop`, and a `length` in seconds beside them".into(),
            );
        }
    }
    Ok(entry)
}
