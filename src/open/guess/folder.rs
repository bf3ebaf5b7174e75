//! A folder of pictures or of sound files, labelled by its folders, by metadata in it, or by annotations.

use std::path::Path;
use std::sync::Arc;

use super::guesser::{Guess, Guesser};
use super::{labels, media, sound, video};
use crate::Result;
use crate::error::require;
use crate::folder::{FileList, Transcripts};
use crate::image::{AnnotatedFolder, Targets, may_lack_pictures};
use crate::message::option;
use crate::open::input::{FolderInput, Input, Rows};
use crate::open::options::{ImageSpec, TargetSpec};
use crate::open::spec::{ContainerSpec, FileSpec, FolderSpec, OutputSpec};
use crate::record::{Form, Key, Keys};
use crate::storage::{Files, Listing, Medium, mixture};
use crate::values::{Classes, LabelRule};

/// The names under which Hugging Face keeps a table of metadata among the files.
const METADATA_NAMES: [&str; 3] = ["metadata.jsonl", "metadata.csv", "metadata.parquet"];

pub(super) fn folder(mut guesser: Guesser<'_>, listing: Listing) -> Result<Guess> {
    let (options, source, medium) = (guesser.options, listing.source.clone(), guesser.medium);
    let is_whole = listing.files.is_whole_folder();
    let transcripts = (medium == Medium::Audio && media::wants_captions(&guesser))
        .then(|| transcripts_in(&listing.files));
    let metadata = metadata_in(&listing.files);
    let files = listing.files_of(medium)?;
    let mut spec = FolderSpec { metadata, ..FolderSpec::of(FileSpec::of(&source, &files)) };
    let mut input = FolderInput {
        tables: open_metadata(&mut guesser, &mut spec, &files)?,
        files: files.into(),
        transcripts: None,
    };
    let (mut stretch, mut chosen) = (sound::StretchNames::default(), None);
    if let Some(first) = input.tables.first() {
        mixture::refuse_several_splits(&source, &input.files, true)?;
        spec.allow_missing = !(is_whole && options.split.is_none()) && source == guesser.source;
        label_by_metadata(&mut guesser, &input)?;
        media::add_caption_in(&mut guesser, first)?;
        stretch = sound::stretch_with_start(&mut guesser, first)?;
        if guesser.label.is_none() {
            let has_stretches = stretch.iter().any(Option::is_some)
                || (medium == Medium::Video
                    && video::stretch_in(&**first)?.iter().any(Option::is_some));
            chosen = files_in_metadata(&mut guesser, &mut input, &mut spec, has_stretches)?;
        }
    } else if let Some(lists) =
        transcripts.filter(|lists| !lists.is_empty() && options.filter.is_none())
    {
        media::add_caption(&mut guesser, Transcripts::TEXT)?;
        (spec.transcripts, spec.allow_missing) = (Some(FileSpec::of(&source, &lists)), !is_whole);
        input.transcripts = Some(lists);
    } else {
        let noun = medium.noun();
        require!(
            options.filter.is_none(),
            "{} needs named values, but there is no metadata.jsonl or metadata.csv beside the {noun}s",
            option("where")
        );
        require!(
            !media::wants_captions(&guesser),
            "{} needs text, but there is no metadata.jsonl or metadata.csv beside the {noun}s",
            option("tokenizer")
        );
    }
    if guesser.label.is_none() {
        label_by_folders(&mut guesser, &source, chosen.unwrap_or(input.files.clone()), &input)?;
    }
    media::add(&mut guesser, None, stretch);
    guesser.finish(ContainerSpec::Folder(spec), Input::Folder(input))
}

pub(super) fn metadata_in(files: &Files) -> Vec<String> {
    let is_metadata = |&at: &usize| {
        let name = files.name_bytes(at).rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        METADATA_NAMES.iter().any(|known| known.as_bytes().eq_ignore_ascii_case(name))
    };
    (0..files.len()).filter(is_metadata).map(|at| files.name(at).into()).collect()
}

pub(super) fn transcripts_in(files: &Files) -> Files {
    let mut lists = files.clone();
    lists.narrow_to(|path| path.ends_with(Transcripts::ENDING));
    lists
}

/// Opens the tables in `spec.metadata`. If one has no column of file names and the options need
/// none of them, it drops them all, with a note.
pub(super) fn open_metadata(
    guesser: &mut Guesser<'_>,
    spec: &mut FolderSpec,
    files: &Files,
) -> Result<Vec<Rows>> {
    let (options, mut tables) = (guesser.options, Vec::new());
    let path_key = options.column.as_deref().unwrap_or(FolderSpec::PATH_KEY);
    let is_needed = options.column.is_some()
        || options.filter.is_some()
        || options.tokenizer.is_some()
        || (options.label.is_some() && options.fields.is_empty());
    for path in &spec.metadata {
        let rows = Rows::of_metadata(files, path, &options.csv)?;
        // Hugging Face lets the column be named for what it holds, as in `audio_file_name`.
        let mut named = rows.known_keys().into_iter().filter(|key| key.ends_with("_file_name"));
        if let (None, false, Some(only), None) =
            (&options.column, rows.has(path_key), named.next(), named.next())
            && guesser.departs_from_0_2()
        {
            spec.path_key = Some(only);
        } else if !is_needed && !rows.has(path_key) {
            let file = rows.files().describe(0);
            guesser.note(format_args!(
                "{file} is not read, as it has no column {path_key:?} ({} chooses one)",
                option("column")
            ));
            spec.metadata.clear();
            return Ok(Vec::new());
        }
        // One table may describe the files of all the splits, of which only one's are read.
        if options.split.is_none() {
            rows.refuse_column_of_splits(guesser)?;
        }
        if !rows.has_types() {
            (spec.csv, guesser.unused.csv) = (options.csv.clone(), Default::default());
        }
        tables.push(rows);
    }
    spec.path_key = guesser.unused.column.take_if(|_| !tables.is_empty()).or(spec.path_key.take());
    Ok(tables)
}

pub(super) fn label_by_metadata(
    guesser: &mut Guesser<'_>,
    FolderInput { files, tables, .. }: &FolderInput,
) -> Result<()> {
    let options = guesser.options;
    let top = |number| files.name(number).split_once('/').map(|(top, _)| top.to_owned());
    let has_class_folders = top(0) != top(files.len() - 1) && options.label.is_none();
    let is_by_folders =
        options.label.as_deref() == Some(Key::FOLDER) && !tables[0].has(Key::FOLDER);
    if is_by_folders
        || labels::likely_key(&tables[0], options).is_none()
        || (has_class_folders && !guesser.departs_from_0_2())
    {
        return Ok(());
    }
    let keys = labels::keys_for_media(guesser, &tables[0]);
    labels::of_files(guesser, tables, &keys)
}

/// The files that the metadata names. None if nothing is read of it, and the spec then goes without it.
fn files_in_metadata(
    guesser: &mut Guesser<'_>,
    input: &mut FolderInput,
    spec: &mut FolderSpec,
    has_stretches: bool,
) -> Result<Option<Arc<Files>>> {
    let filter = guesser.options.filter.as_ref();
    let keys = Keys::of(&[Key::FILE], Form::File(guesser.medium.kind()));
    let Some(metadata) = input.metadata(spec, filter)? else { return Ok(None) };
    // The join also checks that each file that it names is there, even if nothing else is read of
    // it.
    let named = metadata.join(&input.files, &keys, &|_| Ok(()), true, &mut Vec::new())?.list.files;
    if guesser.caption.is_some() || has_stretches || filter.is_some() {
        return Ok(Some(named));
    }
    input.tables.clear();
    *spec = FolderSpec::of(spec.files.clone());
    Ok(None)
}

/// `files` are those of the `input` that are read, and were listed from `source`.
pub(super) fn label_by_folders(
    guesser: &mut Guesser<'_>,
    source: &Path,
    files: Arc<Files>,
    input: &FolderInput,
) -> Result<()> {
    if has_shard_folders(&input.files) {
        guesser.has_no_labels("the folders are img2dataset's shards, not classes");
        return Ok(());
    }
    let is_shadowed = input.tables.first().is_some_and(|rows| rows.has(Key::FOLDER));
    let (key, noun) =
        (if is_shadowed { Key::OWN_FOLDER } else { Key::FOLDER }, guesser.medium.noun());
    let mut folder = FileList::by_folder(source, files, noun)?;
    if let Some(reference) = guesser.reference() {
        folder = folder.with_classes(reference.classes.names(), noun)?;
        (guesser.unused.classes, guesser.unused.classes_from) = Default::default();
    }
    folder.doubt.clone().map_or(Ok(()), Err)?;
    let only_class =
        folder.labels.first().filter(|first| folder.labels.iter().all(|own| own == *first));
    match (only_class.and_then(|&label| folder.classes.get(label as usize)), folder.has_labels) {
        (None, false) => guesser.has_no_labels(format_args!("the {noun}s are in no class folders")),
        (Some(only), false) => {
            guesser.found.lone_folder = Some(only.clone());
            let is_nested = folder.files.name(0).matches('/').count() > 1;
            let advice =
                if is_nested { " (name it to take its own folders for classes)" } else { "" };
            guesser.has_no_labels(format_args!(
                "all the {noun}s are in the one folder {only:?}{advice}"
            ))
        }
        (Some(only), true)
            if guesser.reference().is_none() && guesser.options.tokenizer.is_none() =>
        {
            guesser.note(format_args!(
                "all the {noun}s are in the one folder {only:?}, so all have one label"
            ));
        }
        _ => {}
    }
    if folder.has_labels {
        guesser.unused.label_type = None;
        guesser.unused.label.take_if(|label| label == Key::FOLDER);
        guesser.labels_by(
            &[key.to_owned()],
            LabelRule::Name(Classes::new(folder.classes.iter().cloned())),
        );
    }
    Ok(())
}

/// Whether the top folders are shards, as img2dataset writes them.
fn has_shard_folders(files: &Files) -> bool {
    let is_shard = |name: &str| {
        name.bytes().all(|byte| byte.is_ascii_digit())
            && files.folders().iter().any(|own| own == name.as_bytes())
    };
    files.left_out().any(|path| path.strip_suffix("_stats.json").is_some_and(is_shard))
}

pub(super) fn annotated(mut guesser: Guesser<'_>, listing: Listing) -> Result<Guess> {
    let (options, source) = (guesser.options, listing.source.clone());
    require!(
        options.tokenizer.is_none() && options.filter.is_none(),
        "{} and {} do not go with {} or {}",
        option("tokenizer"),
        option("where"),
        option("annotations"),
        option("masks")
    );
    let files = listing.files_of(Medium::Pictures)?;
    let container = ContainerSpec::Folder(FolderSpec::of(FileSpec::of(&source, &files)));
    let (targets, folder) = targets(&mut guesser, &source, files)?;
    let image = ImageSpec { targets: Some(targets), ..media::image(&mut guesser, None) };
    guesser.outputs.push(OutputSpec::Image(image));
    guesser.finish(container, Input::Annotated(folder))
}

/// The targets that the options ask for, and the pictures paired with them.
pub(super) fn targets(
    guesser: &mut Guesser<'_>,
    source: &Path,
    files: Files,
) -> Result<(TargetSpec, AnnotatedFolder)> {
    let classes = guesser.reference().iter().flat_map(|own| own.classes.names()).cloned().collect();
    let (mut spec, unused) = (TargetSpec { classes, ..TargetSpec::default() }, &mut guesser.unused);
    if spec.take_from(unused).masks.is_none() {
        unused.mask_fill = spec.mask_fill.take();
    }
    (unused.classes, unused.classes_from) = Default::default();
    let targets = Targets::from(&spec);
    spec.allow_missing = may_lack_pictures(source, &files, &targets);
    let folder = AnnotatedFolder::of_files(source, files, &targets, &mut guesser.notes)?;
    spec.mask_fill = folder.scenes.as_ref().and_then(|scenes| scenes.targets.mask_fill);
    guesser.found.stated_classes = folder.classes().to_vec();
    Ok((spec, folder))
}
