//! The container that some fields are read from.

use std::sync::Arc;

use super::keys::{KeyLookup, add_outputs};
use super::{first_medium, keys_of, wants_label};
use crate::Result;
use crate::error::require;
use crate::folder::{FileList, Transcripts, without_ending};
use crate::message::option;
use crate::open::Options;
use crate::open::fields::{Output, Request};
use crate::open::guess::guesser::{Guess, Guesser};
use crate::open::guess::{folder, labels, media_in_rows, shards, sound};
use crate::open::input::{FolderInput, Input, Rows};
use crate::open::spec::{ContainerSpec, FileSpec, FolderSpec, OutputSpec, TableSpec};
use crate::record::{Container, Key};
use crate::storage::{Files, Kind, Listing, Medium, mixture};
use crate::values::Strings;

fn kind_of_extension(key: &str) -> Option<Kind> {
    Kind::of_name(&format!(".{key}"))
}

/// The medium and the key of the first field that would read a folder's own files, and no column.
fn first_of_files(options: &Options) -> Option<(Medium, Option<&str>)> {
    options.fields.iter().find_map(|Output(request)| {
        let (medium, key) = match request {
            Request::Image(own) => (own.medium(), own.key.as_deref()),
            Request::Audio(own) => (Medium::Audio, own.key.as_deref()),
            _ => return None,
        };
        let key = key.filter(|key| *key != Key::FILE);
        key.is_none_or(|key| kind_of_extension(key) == Some(medium.kind())).then_some((medium, key))
    })
}

pub(in crate::open::guess) fn medium_of_files(options: &Options) -> Option<Medium> {
    first_of_files(options).map(|(medium, _)| medium)
}

/// One file for each sample: those that the first field names by their extension, and none that lies beside another.
fn own_files(listing: Listing, medium: Medium, options: &Options) -> Result<Files> {
    let (source, own) = (listing.source.clone(), first_of_files(options).and_then(|(_, key)| key));
    let mut beside: Vec<_> = options.fields.iter().flat_map(keys_of).collect();
    beside.retain(|key| {
        kind_of_extension(key) == Some(medium.kind()) && own.is_none_or(|own| key.len() > own.len())
    });
    let mut files = listing.files_of(medium)?;
    files.retain(|path| {
        let ends_in = |key: &str| without_ending(path, key).is_some();
        own.is_none_or(ends_in) && !beside.iter().copied().any(ends_in)
    });
    files.require_some(
        &source,
        &own.map_or(format!("{}s of their own", medium.noun()), |own| format!(".{own} files")),
    )
}

pub(in crate::open::guess) fn in_folder(
    mut guesser: Guesser<'_>,
    listing: Listing,
    medium: Medium,
) -> Result<Guess> {
    let (options, source, is_whole) =
        (guesser.options, listing.source.clone(), listing.files.is_whole_folder());
    guesser.medium = medium;
    let (metadata, transcripts) =
        (folder::metadata_in(&listing.files), folder::transcripts_in(&listing.files));
    let files = Arc::new(own_files(listing, guesser.medium, options)?);
    let mut spec = FolderSpec { metadata, ..FolderSpec::of(FileSpec::of(&source, &files)) };
    let tables = folder::open_metadata(&mut guesser, &mut spec, &files)?;
    let (list, mut input) =
        (FileList::unlabeled(files.clone()), FolderInput { files, tables, transcripts: None });
    require!(
        options.filter.is_none() || !input.tables.is_empty(),
        "{} needs named values, but the folder has no metadata.jsonl or metadata.csv",
        option("where")
    );
    let is_transcript = |field: &Output| {
        matches!(field.0, Request::Text(_) | Request::Value(_))
            && keys_of(field).iter().all(|key| *key == Transcripts::TEXT)
    };
    if !input.tables.is_empty() {
        spec.allow_missing = !(is_whole && options.split.is_none()) && source == guesser.source;
    } else if !transcripts.is_empty() && options.fields.iter().any(is_transcript) {
        (spec.transcripts, spec.allow_missing) =
            (Some(FileSpec::of(&source, &transcripts)), !is_whole);
        input.transcripts = Some(transcripts);
    }
    let mut targets = None;
    if options.has_targets() {
        let (own, annotated) = folder::targets(&mut guesser, &source, Files::clone(&input.files))?;
        targets =
            Some(crate::open::options::TargetSpec { classes: annotated.classes().to_vec(), ..own });
    } else if wants_label(options) {
        label_in_folder(&mut guesser, &source, &list, &input)?;
    }
    if !guesser.label.as_ref().is_some_and(|label| label.is_by_folders()) {
        mixture::refuse_several_splits(&source, &input.files, true)?;
    }
    let rows = input.metadata(&spec, None)?.map(|own| own.tables[0].1.clone());
    add_outputs(
        &mut guesser,
        &KeyLookup::Folder { files: &list, rows: rows.as_deref(), table: input.tables.first() },
        targets,
    )?;
    let own_extension = first_of_files(options).and_then(|(_, key)| key);
    for output in &mut guesser.outputs {
        if let OutputSpec::Image(own) = output {
            own.key.take_if(|key| key == Key::FILE || Some(&**key) == own_extension);
        }
    }
    if let Some(rows) = input.tables.first() {
        let stretch = sound::stretch_with_start(&mut guesser, rows)?;
        set_stretch(&mut guesser.outputs, &stretch);
    }
    guesser.finish(ContainerSpec::Folder(spec), Input::Folder(input))
}

fn label_in_folder(
    guesser: &mut Guesser<'_>,
    source: &std::path::Path,
    list: &FileList,
    input: &FolderInput,
) -> Result<()> {
    let is_column = |key: &str| input.tables.first().is_some_and(|rows| rows.has(key));
    let keys = guesser.options.label_keys(is_column);
    let is_of_files = |key: &String| {
        key != Key::FOLDER && !is_column(key) && (input.tables.is_empty() || list.has(key))
    };
    if keys.iter().any(is_of_files) {
        return labels::decide(guesser, &keys, Strings::MaySpellNumbers, |survey| {
            survey.add_all(list, &keys)
        });
    } else if !input.tables.is_empty() {
        folder::label_by_metadata(guesser, input)?;
    }
    if guesser.label.is_none() {
        folder::label_by_folders(guesser, source, input.files.clone(), input)?;
    }
    Ok(())
}

/// Gives each clip that says nothing of its own the keys of its start, its end, its duration and its channel.
fn set_stretch(outputs: &mut [OutputSpec], stretch: &sound::StretchNames) {
    for output in outputs {
        if let OutputSpec::Audio(own) = output
            && own.stretch_keys() == [None; 4]
        {
            own.set_stretch_keys(stretch.clone());
        }
    }
}

pub(in crate::open::guess) fn in_shards(
    mut guesser: Guesser<'_>,
    listing: Listing,
) -> Result<Guess> {
    let (files, shards, packed_classes) = shards::open(&mut guesser, listing)?;
    let mut class_names = Vec::new();
    if wants_label(guesser.options) {
        class_names = shards::label(&mut guesser, &shards, packed_classes)?;
    }
    add_outputs(&mut guesser, &KeyLookup::Shards(&shards), None)?;
    guesser.finish(ContainerSpec::Shards { files, class_names }, Input::Shards(shards))
}

pub(in crate::open::guess) fn in_rows(
    guesser: &mut Guesser<'_>,
    rows: &Rows,
    spec: &mut TableSpec,
) -> Result<()> {
    if wants_label(guesser.options) {
        let keys = labels::keys_for_media(guesser, rows);
        match rows {
            Rows::Table(_)
                if !guesser
                    .options
                    .fields
                    .iter()
                    .any(|own| matches!(own.0, Request::Image(_) | Request::Audio(_))) =>
            {
                labels::of_rows(guesser, rows, &keys)?
            }
            _ => labels::of_files(guesser, std::slice::from_ref(rows), &keys)?,
        }
    }
    add_outputs(guesser, &KeyLookup::Rows(rows), None)?;
    let Some(first) = first_medium(&mut guesser.outputs) else { return Ok(()) };
    let key = first.file_key().unwrap_or_default().to_owned();
    guesser.medium = first.medium().unwrap_or(Medium::Pictures);
    let has_bytes = rows.holds_files(&key);
    if !has_bytes && rows.has(&key) {
        media_in_rows::find_files(guesser, rows, &key, spec)?;
    }
    if guesser.outputs.iter().any(|own| matches!(own, OutputSpec::Audio(_))) {
        guesser.medium = Medium::Audio;
        let stretch = if has_bytes {
            sound::stretch_with_start(guesser, rows)
        } else {
            sound::stretch_in_manifest(guesser, rows)
        };
        set_stretch(&mut guesser.outputs, &stretch?);
    }
    Ok(())
}
