//! Pictures or sound in a table or in JSON: as bytes, or by their paths or ids.

use super::guesser::Guesser;
use super::{labels, media, sound};
use crate::error::require;
use crate::folder::{files_by_name, path_in};
use crate::image::is_picture;
use crate::message::{listing, option, option_as};
use crate::open::input::Rows;
use crate::open::spec::{FolderSpec, TableSpec};
use crate::record::Form;
use crate::storage::{Kind, Medium};
use crate::{Error, Result};

/// The column of pictures or of their paths, if one was asked for or nothing else was.
pub(super) fn column_of_pictures(guesser: &mut Guesser<'_>, rows: &Rows) -> Result<Option<String>> {
    let options = guesser.options;
    let Rows::Table(table) = rows else {
        let is_list = options.caption.is_some() || rows.has(FolderSpec::PATH_KEY);
        return Ok(options.column.clone().or(is_list.then(|| FolderSpec::PATH_KEY.to_owned())));
    };
    let of_paths = options.caption.as_ref().map(|_| FolderSpec::PATH_KEY.to_owned());
    if let Some(name) = &options.column {
        return Ok(Some(table.column_of_bytes(name).map_or(name, |column| &column.name).clone()));
    } else if options.names_table_columns() {
        return Ok(of_paths);
    } else if let Ok(column) = table.column("image.bytes") {
        return Ok(Some(column.name.clone()));
    }
    let names = table.columns().iter().map(|column| &column.name);
    match &names
        .filter(|name| rows.holds_bytes(name) && rows.starts_with_file(name, is_picture))
        .collect::<Vec<_>>()[..]
    {
        [] => Ok(of_paths),
        [name] => {
            guesser.note(format_args!(
                "took {name:?} for the pictures; {} or {} chooses otherwise",
                option("column"),
                option("columns")
            ));
            Ok(Some((*name).clone()))
        }
        several => Err(Error::config(format_args!(
            "{}: several columns hold pictures, {}; {} chooses one, and {} takes numbers instead",
            table.files().describe(0),
            listing(several),
            option("column"),
            option("columns")
        ))),
    }
}

pub(super) fn media(
    guesser: &mut Guesser<'_>,
    rows: &Rows,
    column: &str,
    spec: &mut TableSpec,
) -> Result<()> {
    guesser.unused.column = None;
    let column = &rows.key_of_files(column);
    let keys = labels::keys_for_media(guesser, rows);
    let stretch = if rows.holds_files(column) {
        labels::of_rows(guesser, rows, &keys)?;
        sound::stretch_with_start(guesser, rows)?
    } else {
        labels::of_files(guesser, std::slice::from_ref(rows), &keys)?;
        find_files(guesser, rows, column, spec)?;
        sound::stretch_in_manifest(guesser, rows)?
    };
    media::add(guesser, Some(column.to_owned()), stretch);
    media::add_caption_in(guesser, rows)
}

/// Settles how the values of a column lead to their files.
pub(super) fn find_files(
    guesser: &mut Guesser<'_>,
    rows: &Rows,
    column: &str,
    spec: &mut TableSpec,
) -> Result<()> {
    spec.path_pattern = guesser.unused.path_pattern.take();
    if spec.path_pattern.is_none() && guesser.medium == Medium::Audio {
        spec.path_pattern = from_further_up(rows, column);
    }
    if spec.path_pattern.is_none() {
        spec.ids_in =
            folder_of_ids(guesser, &rows.filtered(guesser.options.filter.as_ref())?, column)
                .map_err(|cause| Error::at(rows.files().describe(0), cause))?;
    }
    Ok(())
}

/// Speech toolkits write paths from where a recipe is run. If the first lead nowhere from the list's own folder,
/// this is the pattern for the nearest one above it from which they all do, or else for the current one.
fn from_further_up(rows: &Rows, column: &str) -> Option<String> {
    const FOLDERS_LOOKED_AT: usize = 5;
    let (root, values) =
        (rows.files().local_root()?, rows.first_values(column, Form::File(Kind::Audio), path_in));
    let is_there = |start: &str, path: &Vec<u8>| {
        root.join(start).join(&*String::from_utf8_lossy(path)).is_file()
    };
    if values.iter().any(|path| is_there("", path)) || values.is_empty() {
        return None;
    }
    let current =
        std::env::current_dir().ok().map(|own| own.join("").to_string_lossy().into_owned());
    let mut starts = (1..=FOLDERS_LOOKED_AT).map(|levels| "../".repeat(levels)).chain(current);
    starts.find(|start| values.iter().all(|path| is_there(start, path))).map(|start| start + "{}")
}

/// If none of the first values is a path, the folder below the list's own in which they name files. All must lie
/// in one, since masks or another split may use the same ids.
fn folder_of_ids(guesser: &mut Guesser<'_>, rows: &Rows, column: &str) -> Result<Option<String>> {
    let (kind, noun, mut firsts) =
        (guesser.medium.kind(), guesser.medium.noun(), rows.files().emptied());
    let values = rows.first_values(column, Form::File(kind), path_in);
    values.iter().for_each(|path| firsts.push_written(path));
    let is_missing = |number| firsts.local_path(number).is_some_and(|path| !path.is_file());
    if firsts.is_empty() || !(0..firsts.len()).all(is_missing) {
        return Ok(None);
    }
    let (first, list) = (firsts.name(0), rows.files().name(0));
    let mut candidates = files_by_name(&firsts, kind)?(&first);
    if candidates.is_empty() && Kind::of_name(&first) == Some(kind) {
        // These are paths, and each that is missing is reported in its place.
        guesser.note(format_args!(
            "there is no {}; paths start from the list's own folder, \
                 unless a {} such as '../{{}}' says otherwise",
            firsts.describe(0),
            option("path_pattern")
        ));
        return Ok(None);
    } else if candidates.len() > 1 {
        // `train.csv` goes with `train_images/`.
        candidates
            .retain(|path| path.starts_with(list.split(['.', '_', '-']).next().unwrap_or(&list)));
    }
    let example = match kind {
        Kind::Picture => "train/{}.png",
        Kind::Video => "videos/{}.mp4",
        _ => "clips/{}.wav",
    };
    require!(
        candidates.len() == 1,
        "there is no file {first:?}, and not just one {noun} of that name; say where the {noun}s are, as in {}",
        option_as("path_pattern", example)
    );
    let path = &candidates[0];
    guesser.note(format_args!(
        "found the {noun}s by name: {first:?} is {path:?}; {} says otherwise",
        option("path_pattern")
    ));
    Ok(Some(path[..path.find('/').map_or(0, |slash| slash + 1)].to_owned()))
}
