//! Videos in rows: which column has them, and which say what part of one a row means.

use super::guesser::Guesser;
use crate::Result;
use crate::error::require;
use crate::open::Options;
use crate::open::input::{Input, Rows};
use crate::open::options::{ImageSpec, VideoSpec};
use crate::open::spec::OutputSpec;
use crate::storage::Kind;

const PATH_COLUMNS: [&str; 8] =
    ["video", "video_path", "video.path", "path", "file_name", "filename", "file", "filepath"];
const STARTS: [&str; 6] =
    ["start", "start_time", "time_start", "start_seconds", "start_sec", "start_s"];
const ENDS: [&str; 8] =
    ["end", "end_time", "time_end", "end_seconds", "end_sec", "end_s", "stop", "stop_time"];
/// These place a clip too, and to pass over them would give other frames than the row is about.
const OTHER_STARTS: [&str; 5] =
    ["start_frame", "frame_start", "start_ms", "start_timestamp", "offset"];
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

/// Gives each output of video that says nothing of its own the keys of its times.
pub(super) fn find_times(outputs: &mut [OutputSpec], input: &Input) -> Result<()> {
    let rows = match input {
        Input::Rows(rows) => rows,
        Input::Folder(folder) if let Some(rows) = folder.tables.first() => rows,
        _ => return Ok(()),
    };
    let first_of =
        |names: &[&str]| names.iter().find(|name| rows.has(name)).map(|name| (*name).to_owned());
    for output in outputs {
        let OutputSpec::Image(ImageSpec { video: Some(own), offsets, .. }) = output else {
            continue;
        };
        if own.time_key.is_some() || own.start_key.is_some() || own.end_key.is_some() {
            continue;
        } else if !offsets.is_empty() {
            own.time_key = first_of(&[TIME]);
            continue;
        }
        (own.start_key, own.end_key) = (first_of(&STARTS), first_of(&ENDS));
        let other = first_of(&OTHER_STARTS).filter(|_| own.start_key.is_none());
        require!(
            other.is_none(),
            "{}: its column {:?} seems to place each clip, but only seconds are read, in columns such as \"start\" and \"end\"; convert it, or rename it",
            rows.files().describe(0),
            other.unwrap_or_default()
        );
    }
    Ok(())
}
