//! Videos in rows: which column has them, and which say what part of one a row means.

use super::clip_times::{ENDS, OTHER_UNITS, STARTS, first_named, letters, refuse_unread};
use super::guesser::Guesser;
use crate::Result;
use crate::open::Options;
use crate::open::input::{Input, Rows};
use crate::open::options::{ImageSpec, VideoSpec};
use crate::open::spec::OutputSpec;
use crate::record::Container;
use crate::storage::Kind;

const PATH_COLUMNS: [&str; 8] =
    ["video", "video_path", "video.path", "path", "file_name", "filename", "file", "filepath"];
const TIME: &str = "timestamp";

impl Options {
    pub(super) fn has_video_options(&self) -> bool {
        self.format == Some(crate::open::Format::Video)
            || VideoSpec::default().take_from(&mut self.clone()).chooses_frames()
    }
}

/// The column of videos or of their paths, unless the options ask for text or for numbers.
pub(super) fn column_of_videos(guesser: &Guesser<'_>, rows: &Rows) -> Option<String> {
    let options = guesser.options;
    let is_video = |path: &str| Kind::of_name(path.trim()) == Some(Kind::Video);
    let is_told =
        options.has_video_options() || options.path_pattern.as_deref().is_some_and(is_video);
    if !is_told
        && (options.names_table_columns()
            || (options.tokenizer.is_some() && options.caption.is_none()))
    {
        return None;
    }
    let has_videos = |name: &String| match rows.holds_files(name) {
        true => rows.starts_with_file(name, |bytes| Kind::Video.starts_so(bytes)),
        false => rows.has(name) && rows.first_text(name).is_some_and(|path| is_video(&path)),
    };
    if let Some(name) = &options.column {
        return (is_told || has_videos(name)).then(|| name.clone());
    }
    let of_bytes = rows.known_keys().into_iter().filter(|name| rows.holds_bytes(name));
    let mut of_paths = PATH_COLUMNS.into_iter().filter(|name| rows.has(name)).map(str::to_owned);
    // Frames that were taken from a video often name it.
    let has_pictures = || {
        rows.known_keys().iter().any(|name| {
            rows.holds_bytes(name) && rows.starts_with_file(name, crate::image::is_picture)
        })
    };
    let found =
        of_bytes.chain(of_paths.clone()).find(has_videos).filter(|_| is_told || !has_pictures());
    found.or_else(|| of_paths.next().filter(|_| is_told))
}

/// The keys of a clip's start, its end and its duration.
pub(super) fn stretch_in(rows: &dyn Container) -> Result<[Option<String>; 3]> {
    let known = rows.known_keys();
    let (start, end) = (first_named(&known, &STARTS), first_named(&known, &ENDS));
    let may_place_clips = |key: &&String| {
        let own = letters(key);
        let has_an_end = || {
            let ends = [
                own.replace("start", "end"),
                own.replace("start", "stop"),
                own.replace("begin", "end"),
            ];
            known
                .iter()
                .map(|other| letters(other))
                .any(|other| other != own && ends.contains(&other))
        };
        own == "offset"
            || has_an_end()
            || ((own.contains("start") || own.contains("begin"))
                && OTHER_UNITS.iter().chain(&["time"]).any(|unit| own.contains(unit)))
    };
    refuse_unread(rows, known.iter().find(may_place_clips).filter(|_| start.is_none()))?;
    let duration = first_named(&known, &["duration"]).filter(|_| start.is_some() && end.is_none());
    Ok([start, end, duration])
}

/// Gives each output of video that says nothing of its own the keys of its times.
pub(super) fn find_times(outputs: &mut [OutputSpec], input: &Input) -> Result<()> {
    let (rows, has_keys_of_its_own): (&dyn Container, _) = match input {
        Input::Rows(rows) => (&**rows, matches!(rows, Rows::Lines(_))),
        Input::Folder(folder) if let Some(rows) = folder.tables.first() => (&**rows, false),
        Input::Shards(shards) => (shards, false),
        _ => return Ok(()),
    };
    for output in outputs {
        let OutputSpec::Image(ImageSpec { video: Some(own), offsets, .. }) = output else {
            continue;
        };
        if own.time_key.is_some() || own.stretch_keys() != [None; 3] {
            continue;
        } else if !offsets.is_empty() {
            own.time_key = rows.has(TIME).then(|| TIME.to_owned());
            continue;
        }
        [own.start_key, own.end_key, own.duration_key] = stretch_in(rows)?;
        // In JSON, only some of the records may have them.
        if has_keys_of_its_own {
            own.start_key.get_or_insert("start".to_owned());
            own.end_key.get_or_insert("end".to_owned());
        }
    }
    Ok(())
}
