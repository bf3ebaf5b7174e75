//! Which column holds sound, and which say where each clip lies in its file.

use std::ops::ControlFlow;

use super::clip_times::{ENDS, STARTS, first_named, is_start_in_other_units, refuse_unread};
use super::guesser::Guesser;
use crate::Result;
use crate::audio::OFFSET;
use crate::error::require;
use crate::message::option_as;
use crate::open::input::Rows;
use crate::record::{Form, Keys};
use crate::storage::{Kind, Medium};

/// What NeMo, Hugging Face, Common Voice, SpeechBrain and others call the path, the likeliest first.
const PATH_COLUMNS: [&str; 8] =
    ["audio_filepath", "audio", "audio_path", "path", "file_name", "filename", "wav", "file"];
const DURATION: &str = "duration";
const ONSET: &str = "onset";
/// These match only as they are, since the reader knows them by their ending.
const STARTS_IN_MS: [&str; 3] = ["start_ms", "start_time_ms", "offset_ms"];
const ENDS_IN_MS: [&str; 2] = ["end_ms", "end_time_ms"];

/// The keys of a clip's start, its end, its duration and its channel.
pub(super) type StretchNames = [Option<String>; 4];

fn names_of_places() -> Vec<&'static str> {
    [&[ONSET, OFFSET][..], &STARTS, &ENDS, &STARTS_IN_MS, &ENDS_IN_MS].concat()
}

/// The column that holds sound files or their paths, if that is what the records are wanted for.
pub(super) fn column_of_sound(guesser: &mut Guesser<'_>, rows: &Rows) -> Option<String> {
    let options = guesser.options;
    let column = find_bytes(guesser, rows).or_else(|| find_paths(guesser, rows))?;
    if options.column.is_some()
        || options.path_pattern.is_some()
        || options.has_audio_options()
        || matches!(rows, Rows::Manifest(_))
    {
        return Some(column);
    }
    // With a tokenizer, a column `text` is a source of text unless something asks for the sound.
    let is_for_text = options.tokenizer.is_some()
        && options.caption.is_none()
        && (rows.has("text") || options.chat_template.is_some());
    let is_for_numbers = options.names_table_columns()
        || (options.tokenizer.is_none()
            && !rows.holds_bytes(&column)
            && has_features(guesser, rows));
    if is_for_text || is_for_numbers || rows.has("image.bytes") || rows.has("input_ids") {
        let name = column.trim_end_matches(".bytes");
        guesser.note(format_args!(
            "the sound in {name:?} is not loaded; {} loads it",
            option_as("column", name)
        ));
        return None;
    }
    Some(column)
}

fn find_bytes(guesser: &Guesser<'_>, rows: &Rows) -> Option<String> {
    let Rows::Table(table) = rows else { return None };
    let is_wanted = |name: &str| {
        let given = guesser.options.column.as_deref();
        given.is_none_or(|given| name == given || name.strip_suffix(".bytes") == Some(given))
    };
    let starts_as_sound =
        |name: &str| rows.starts_with_file(name, |bytes| Kind::Audio.starts_so(bytes));
    let mut names = table.columns().iter().map(|column| &column.name);
    names
        .find(|name| {
            is_wanted(name)
                && rows.holds_bytes(name)
                && (*name == "audio.bytes" || starts_as_sound(name))
        })
        .cloned()
}

fn find_paths(guesser: &Guesser<'_>, rows: &Rows) -> Option<String> {
    let options = guesser.options;
    let is_sound = |path: &str| Kind::of_name(path.trim()) == Some(Kind::Audio);
    // The values may be ids, which have no extension.
    let is_told =
        options.has_audio_options() || options.path_pattern.as_deref().is_some_and(is_sound);
    let (given, known) = (options.column.as_deref(), rows.known_keys());
    // A header may be spelt for people, as "Audio Filepath" is.
    let letters = |name: &str| name.replace([' ', '_', '-'], "").to_lowercase();
    let by_letters: Vec<_> = known.iter().map(|own| (letters(own), own.as_str())).collect();
    let as_spelt = |name: &'static str| {
        let wanted = letters(name);
        let other = by_letters.iter().find(|(own, _)| *own == wanted);
        other.filter(|_| !rows.has(name)).map_or(name, |(_, own)| own)
    };
    let names =
        given.into_iter().chain(PATH_COLUMNS.into_iter().filter(|_| given.is_none()).map(as_spelt));
    let mut names = names.filter(|name| rows.has(name) && !rows.holds_bytes(name));
    let by_extension =
        names.clone().find(|name| rows.first_text(name).is_some_and(|path| is_sound(&path)));
    by_extension
        .or_else(|| names.next().filter(|_| is_told || matches!(rows, Rows::Manifest(_))))
        .map(str::to_owned)
}

/// Whether a table has numbers that a manifest would not, and so may be one of features.
fn has_features(guesser: &Guesser<'_>, rows: &Rows) -> bool {
    let Rows::Table(table) = rows else { return false };
    let labels = guesser.options.label_keys(|name| rows.has(name));
    let is_in_manifests = |name: &str| {
        name == "label"
            || name.eq_ignore_ascii_case(DURATION)
            || first_named(&[name.to_owned()], &names_of_places()).is_some()
            || labels.iter().any(|label| label == name)
    };
    let is_feature = |column: &&_| !table.is_index(column);
    table
        .columns()
        .iter()
        .filter(is_feature)
        .any(|column| column.is_numeric() && !is_in_manifests(&column.name))
}

/// Of the names for a start or an end, those that some of the first JSON records have. The very first may be a whole file.
fn places_in_later_records(rows: &Rows) -> Vec<&'static str> {
    const RECORDS_LOOKED_AT: usize = 10_000;
    let (Rows::Lines(_), names) = (rows, names_of_places()) else { return Vec::new() };
    let (keys, mut found, mut seen) = (Keys::of(&names, Form::Any), Vec::new(), 0);
    // Damage is reported later, in its place.
    let _as_far_as_it_goes = rows.scan(&keys, &mut |_, record| {
        for (name, key) in names.iter().zip(keys.iter()) {
            let has =
                || record.as_ref().is_ok_and(|own| own.json(key).is_ok_and(|own| own.is_number()));
            if !found.contains(name) && has() {
                found.push(*name);
            }
        }
        seen += 1;
        Ok(if seen < RECORDS_LOOKED_AT {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        })
    });
    found
}

/// The keys of a clip's start and its end.
fn places(rows: &Rows) -> Result<[Option<String>; 2]> {
    let mut known = rows.known_keys();
    // One such as `words.start` is about parts of the clip.
    known.retain(|key| !key.contains('.'));
    known.extend(places_in_later_records(rows).into_iter().map(str::to_owned));
    let exactly = |names: &[&str]| {
        let is_there = |name: &&&str| rows.has(name) || known.iter().any(|own| own == **name);
        names.iter().find(is_there).map(|&name| name.to_owned())
    };
    let start = exactly(&[ONSET, OFFSET])
        .or_else(|| first_named(&known, &STARTS))
        .or_else(|| exactly(&STARTS_IN_MS));
    let end = first_named(&known, &ENDS).or_else(|| exactly(&ENDS_IN_MS));
    let unread = known.iter().find(|key| is_start_in_other_units(key));
    refuse_unread(&**rows, unread.filter(|_| start.is_none()))?;
    // After an onset, "offset" is when the sound ends.
    let end = end.or_else(|| exactly(&[OFFSET]).filter(|_| start.as_deref() == Some(ONSET)));
    Ok([start, end])
}

fn stretch(rows: &Rows, [mut start, end]: [Option<String>; 2]) -> Result<StretchNames> {
    let if_there = |name: &str| rows.has(name).then(|| name.to_owned());
    let mut duration = if_there(DURATION);
    // In JSON, only some of the records may have one.
    if !matches!(rows, Rows::Table(_)) && start.as_deref().is_none_or(|start| start == OFFSET) {
        (start, duration) = (Some(OFFSET.to_owned()), Some(DURATION.to_owned()));
    }
    let name = start.as_deref().unwrap_or(OFFSET);
    require!(
        name == OFFSET || end.is_some() || duration.is_some(),
        "{}: it has the column {name:?} but no end, so that may be where a clip starts in its file, or where the file was \
         cut from; add \"end\" or \"duration\", or call it \"offset\"",
        rows.files().describe(0)
    );
    Ok([start, end, duration, if_there(crate::manifest::CHANNEL)])
}

pub(super) fn stretch_in_manifest(guesser: &mut Guesser<'_>, rows: &Rows) -> Result<StretchNames> {
    if guesser.medium != Medium::Audio {
        return Ok(StretchNames::default());
    }
    let names = stretch(rows, places(rows)?)?;
    let has_other_names = names.iter().flatten().any(|name| ![OFFSET, DURATION].contains(&&**name));
    Ok(match has_other_names && !guesser.departs_from_0_2() {
        true => [Some(OFFSET), None, Some(DURATION), None]
            .map(|name| name.filter(|name| rows.may_have(name)).map(str::to_owned)),
        false => names,
    })
}

/// The stretch's keys for sound in a folder or in a table's own bytes. There, a duration without a
/// start only describes the file, and cuts nothing.
pub(super) fn stretch_with_start(guesser: &mut Guesser<'_>, rows: &Rows) -> Result<StretchNames> {
    if guesser.medium == Medium::Audio
        && let places @ [Some(_), _] = places(rows)?
        && let names = stretch(rows, places)?
        && guesser.departs_from_0_2()
    {
        return Ok(names);
    }
    Ok(StretchNames::default())
}
