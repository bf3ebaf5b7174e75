//! A data folder of Kaldi's. Each of its files has an id at the front of each line.
//!
//! `wav.scp` gives each recording its path. `segments` cuts utterances from those; without it, each
//! recording is one. The other files say something of each utterance.

use std::collections::HashSet;
use std::ops::{ControlFlow, Range};

use serde_json::{Value as Json, json};

use super::{CHANNEL, ClipVisitor, PATH, for_each_line};
use crate::prepare::Loading;
use crate::storage::Files;
use crate::{BoxError, Error, Result};

const RECORDINGS: &str = "wav.scp";
const SEGMENTS: &str = "segments";
/// Each with the key that its values get.
const DETAILS: [(&str, &str); 3] =
    [("text", "text"), ("utt2spk", "speaker"), ("utt2lang", "language")];
pub(crate) const FILE_NAMES: [&str; 5] =
    [RECORDINGS, SEGMENTS, DETAILS[0].0, DETAILS[1].0, DETAILS[2].0];

fn id_and_rest(line: &str) -> (&str, &str) {
    line.split_once([' ', '\t']).map_or((line, ""), |(id, rest)| (id, rest.trim_start()))
}

/// The lines of a file, by their ids.
struct Lookup {
    text: String,
    /// In the order of their ids.
    lines: Vec<Range<usize>>,
    _loading: Loading,
}

impl Lookup {
    /// With `only`, it keeps just the lines with those ids, and stops once it has them all.
    fn read(file: Files, only: Option<&HashSet<String>>) -> Result<Self> {
        let (place, mut loading) =
            (file.describe(0), Loading::new("split the folder into several"));
        let (mut text, mut lines) = (String::new(), Vec::new());
        for_each_line(file, |_, line| {
            if only.is_none_or(|ids| ids.contains(id_and_rest(line).0)) {
                loading.grow_to((text.len() + line.len() + size_of_val(&*lines)) as u64)?;
                lines.push(text.len()..text.len() + line.len());
                text += line;
            }
            Ok(if only.is_some_and(|ids| ids.len() == lines.len()) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        })?;
        let id = |line: &Range<usize>| id_and_rest(&text[line.clone()]).0;
        lines.sort_unstable_by_key(id);
        match lines.windows(2).find(|pair| id(&pair[0]) == id(&pair[1])) {
            Some(pair) => Err(Error::at(place, format!("it has the id {:?} twice", id(&pair[0])))),
            None => Ok(Self { text, lines, _loading: loading }),
        }
    }

    fn get(&self, id: &str) -> Option<&str> {
        let parts = |line: &Range<usize>| id_and_rest(&self.text[line.clone()]);
        let at = self.lines.binary_search_by_key(&id, |line| parts(line).0).ok()?;
        Some(parts(&self.lines[at]).1)
    }
}

pub(super) fn for_each(
    files: &Files,
    is_read: &dyn Fn(&str) -> bool,
    most: Option<usize>,
    visit: &mut ClipVisitor<'_>,
) -> Result<()> {
    let file = |name: &str| {
        let mut own = files.clone();
        own.narrow_to(|path| path == name);
        Some(own).filter(|own| !own.is_empty())
    };
    let missing = |name: &str, why: &str| {
        let mut own = files.emptied();
        own.push(name.as_bytes());
        Error::at(own.describe(0), format!("this file is missing; {why}"))
    };
    let recordings =
        file(RECORDINGS).ok_or_else(|| missing(RECORDINGS, "it says where the sound is"))?;
    let (utterances, recordings) = match file(SEGMENTS) {
        Some(segments) => (segments, Some(recordings)),
        None => (recordings, None),
    };
    let firsts = most.map(|count| first_ids(utterances.clone(), count)).transpose()?;
    let recordings =
        recordings.map(|own| Lookup::read(own, firsts.as_ref().map(|[_, ids]| ids))).transpose()?;
    let wanted = DETAILS.into_iter().filter(|(_, key)| is_read(key));
    let wanted: Vec<_> = wanted.filter_map(|(name, key)| Some((key, file(name)?))).collect();
    let mut details = Vec::new();
    for (key, file) in wanted.iter().cloned() {
        details.push((key, Lookup::read(file, firsts.as_ref().map(|[ids, _]| ids))?));
    }
    if recordings.is_none()
        && details.iter().all(|(_, own)| own.lines.is_empty())
        && let Some((_, file)) = wanted.first()
        && names_only_other_ids(file, &utterances)?
    {
        return Err(missing(
            SEGMENTS,
            "the files beside it are about utterances that wav.scp does not name",
        ));
    }
    for_each_line(utterances, |file, line| {
        let (id, rest) = id_and_rest(line);
        let clip = match &recordings {
            Some(recordings) => segment(rest, recordings),
            None => path(rest).map(|path| json!({PATH: path})),
        };
        visit(
            file,
            clip.map(|mut clip| {
                clip["id"] = id.into();
                for (key, value) in
                    details.iter().filter_map(|(key, own)| Some((key, own.get(id)?)))
                {
                    clip[key] = value.into();
                }
                clip
            }),
        )
    })
}

/// Whether a file has lines, and the first of them are about none of these utterances.
fn names_only_other_ids(file: &Files, utterances: &Files) -> Result<bool> {
    const LINES_LOOKED_AT: usize = 1000;
    let [ids, _] = first_ids(file.clone(), LINES_LOOKED_AT)?;
    Ok(!ids.is_empty() && Lookup::read(utterances.clone(), Some(&ids))?.lines.is_empty())
}

/// The first words of so many lines, and the second words.
fn first_ids(file: Files, mut count: usize) -> Result<[HashSet<String>; 2]> {
    let mut ids = [HashSet::new(), HashSet::new()];
    for_each_line(file, |_, line| {
        ids.iter_mut()
            .zip(line.split_whitespace())
            .for_each(|(all, id)| _ = all.insert(id.to_owned()));
        count -= 1;
        Ok(if count == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    Ok(ids)
}

/// A recording, a start and an end, which is -1 for the recording's own. A channel may follow.
fn segment(line: &str, recordings: &Lookup) -> Result<Json, BoxError> {
    let (recording, rest) = id_and_rest(line);
    let numbers: Option<Vec<f64>> = rest
        .split_whitespace()
        .map(|word| word.parse().ok().filter(|own: &f64| own.is_finite()))
        .collect();
    let Some(&[start, end, ref channel @ ..]) = numbers.as_deref().filter(|own| own.len() <= 3)
    else {
        return Err("a segment is an id, a recording, a start and an end, in seconds".into());
    };
    if end <= start && end != -1.0 {
        return Err(format!("it ends at {end}, which is not after its start of {start}").into());
    }
    let written = recordings
        .get(recording)
        .ok_or_else(|| format!("{RECORDINGS} has no recording {recording:?}"))?;
    let path = path(written)
        .map_err(|cause| format!("in {RECORDINGS}, for the recording {recording:?}: {cause}"))?;
    let duration = (end >= 0.0).then_some(end - start);
    Ok(
        json!({PATH: path, "recording": recording, "offset": start, "duration": duration, CHANNEL: channel.first()}),
    )
}

fn path(written: &str) -> Result<&str, BoxError> {
    let is_in_archive =
        written.rsplit_once(':').is_some_and(|(_, offset)| offset.parse::<u64>().is_ok());
    if written.ends_with('|') || written.starts_with('|') {
        Err(format!(
            "{written:.80?} is a command, and none is ever run, since a dataset could then run anything on this machine; \
             give the path of the file instead, which may be WAV, FLAC, MP3, m4a or Ogg at any rate"
        ).into())
    } else if is_in_archive {
        Err(format!(
            "{written:.80?} is a place in an archive of Kaldi's, which is not read; unpack it"
        )
        .into())
    } else {
        Ok(written)
    }
}
