//! A folder of pictures or of sound files, labelled by its folders or by a metadata file in it.

use super::captions::Captions;
use super::metadata::{self, Metadata};
use super::{files, librispeech};
use crate::error::require;
use crate::label::{Classes, LabelRule, LabeledFiles};
use crate::open::Opened;
use crate::open::job::Job;
use crate::open::reference::BY_FOLDERS;
use crate::storage::{Files, Listing, Medium, mixture};
use crate::{Error, Result};

pub(in crate::open) fn folder(mut job: Job<'_>, listing: Listing) -> Result<Opened> {
    let (options, source, noun) = (job.options, listing.source.clone(), job.medium.noun());
    let (metadata, has_shard_folders) =
        (metadata::files_in(&listing.files), has_shard_folders(&listing.files));
    let mut transcripts = listing.files.emptied();
    for path in (0..listing.files.len()).map(|number| listing.files.name_bytes(number)) {
        require!(
            job.medium != Medium::Audio
                || path.rsplit(|&byte| byte == b'/').next() != Some(b"wav.scp"),
            "{}: it is a Kaldi folder, whose wav.scp and segments are not read; list its clips in a manifest, with \
             \"audio_filepath\", \"offset\" and \"duration\", or name whole recordings with a glob",
            listing.shown()
        );
        if librispeech::is_transcripts(path) {
            transcripts.push(path);
        }
    }
    let is_whole = listing.files.is_whole_folder() && options.split.is_none();
    let mut files = listing.files_of(job.medium)?;
    job.names_files(&files);
    let needs_rows =
        options.filter.is_some() || (options.tokenizer.is_some() && !options.is_for_classes);
    if let Some(metadata) = Metadata::open(&mut job, &metadata)? {
        mixture::refuse_several_splits(&source, &files, true)?;
        let needs_all = is_whole || source != job.source;
        if let Some(labels) = metadata.apply(&mut job, &mut files, needs_all)? {
            return files::with_labels(job, files, labels);
        }
    } else if job.medium == Medium::Audio && !transcripts.is_empty() && options.filter.is_none() {
        transcribe(&mut job, &mut files, &transcripts)?;
    } else {
        let needs = if options.filter.is_none() {
            "--tokenizer needs text"
        } else {
            "--where needs named values"
        };
        require!(
            !needs_rows,
            "{needs}, but there is no metadata.jsonl or metadata.csv beside the {noun}s"
        );
    }
    if has_shard_folders {
        job.has_no_labels("the folders are img2dataset's shards, not classes");
        return files::without_labels(job, files);
    }
    by_folders(job, LabeledFiles::by_folder(&source, files, noun)?)
}

fn by_folders(mut job: Job<'_>, mut folder: LabeledFiles) -> Result<Opened> {
    let noun = job.medium.noun();
    if let Some(reference) = &job.reference {
        folder = folder.with_classes(reference.classes.names(), noun)?;
        job.uses("classes classes-from");
    }
    let only_class =
        folder.labels.first().filter(|first| folder.labels.iter().all(|own| own == *first));
    match (only_class.and_then(|&label| folder.classes.get(label as usize)), folder.has_labels) {
        (None, false) => job.has_no_labels(format_args!("the {noun}s are in no class folders")),
        (Some(only), false) => {
            job.lone_folder = Some(only.clone());
            let is_nested = folder.files.name(0).matches('/').count() > 1;
            let advice =
                if is_nested { " (name it to take its own folders for classes)" } else { "" };
            job.has_no_labels(format_args!(
                "all the {noun}s are in the one folder {only:?}{advice}"
            ))
        }
        (Some(only), true) if job.reference.is_none() && job.options.tokenizer.is_none() => {
            job.note(format_args!(
                "all the {noun}s are in the one folder {only:?}, so all have one label"
            ));
        }
        _ => {}
    }
    if folder.has_labels {
        job.uses(if metadata::asks_for_folders(job.options) {
            "label label-type"
        } else {
            "label-type"
        });
        job.labels_by(BY_FOLDERS, LabelRule::Name(Classes::new(folder.classes.iter().cloned())));
    }
    files::with_classes(job, folder)
}

/// Keeps the sound files that LibriSpeech's `lists` have a transcript for, and gives it to them.
fn transcribe(job: &mut Job<'_>, files: &mut Files, lists: &Files) -> Result<()> {
    let Some(captions) = Captions::new(job, ".trans.txt")? else { return Ok(()) };
    let texts = librispeech::transcripts(lists, files)?;
    let unlisted: Vec<_> = (0..files.len()).filter(|&number| texts[number].is_none()).collect();
    if let Some(&first) = unlisted.first() {
        let (count, first) = (unlisted.len(), files.describe(first));
        if count == files.len() {
            return Err(Error::at(first, "no .trans.txt file beside it has its transcript"));
        }
        job.note(format_args!(
            "left out {count} sound files that have no transcript, such as {first}"
        ));
    }
    files.remove(&unlisted);
    job.choice.files = files.len();
    captions.attach(job, &texts.into_iter().flatten().collect::<Vec<_>>())
}

/// Whether the top folders are shards, as img2dataset writes them.
fn has_shard_folders(files: &Files) -> bool {
    let mut folders =
        (0..files.len()).filter_map(|number| files.name_bytes(number).strip_suffix(b"_stats.json"));
    folders.any(|folder| {
        folder.iter().all(u8::is_ascii_digit) && files.folders().iter().any(|own| own == folder)
    })
}
