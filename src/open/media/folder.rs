//! A folder of pictures or of sound files, labelled by its folders or by a metadata file in it.

use std::collections::HashMap;

use serde_json::Value;

use super::captions::Captions;
use super::files::{self, Labels};
use super::{librispeech, sound};
use crate::error::require;
use crate::label::{Classes, LabelRule, LabeledFiles};
use crate::open::job::Job;
use crate::open::records::Records;
use crate::open::{Opened, labels};
use crate::storage::{Chosen, Files, Kind, Listing, Medium};
use crate::{BoxError, Error, Result};

/// As in Hugging Face's folders of pictures and of sound.
const METADATA_FILES: [&str; 3] = ["metadata.jsonl", "metadata.csv", "metadata.parquet"];
const PATH_COLUMN: &str = "file_name";

pub(in crate::open) fn folder(mut job: Job<'_>, listing: Listing) -> Result<Opened> {
    let (metadata, has_shard_folders) = look_beside(&listing.files);
    let mut transcripts = listing.files.emptied();
    let paths = (0..listing.files.len()).map(|number| listing.files.name_bytes(number));
    paths.filter(|path| librispeech::is_transcripts(path)).for_each(|path| transcripts.push(path));
    let noun = job.medium.noun();
    let mut files = job.reads(Chosen { files: listing.files_of(job.medium)?, notes: Vec::new() });
    let top = |number| files.name(number).split_once('/').map(|(top, _)| top.to_owned());
    let has_classes = top(0) != top(files.len() - 1) && !has_shard_folders;
    let has_only_transcripts =
        job.medium == Medium::Audio && metadata.is_empty() && !transcripts.is_empty();
    if has_only_transcripts && job.options.filter.is_none() {
        transcribe(&mut job, &mut files, &transcripts)?;
    } else {
        filter_and_caption(&mut job, &mut files, &metadata)?;
    }
    if let Some(first) = metadata.first() {
        if has_classes && job.options.label.is_none() {
            job.note(format_args!(
                "the labels are the folders; --label takes them from {}",
                first.describe(0)
            ));
        } else if let Some(opened) = Metadata::open(&mut job, &metadata)? {
            return opened.label(job, files);
        }
    }
    if has_shard_folders {
        job.has_no_labels("the folders are img2dataset's shards, not classes");
        return files::without_labels(job, files);
    }
    let mut folder = LabeledFiles::by_folder(files, noun)?;
    if let Some(reference) = &job.reference {
        folder = folder.with_classes(reference.classes.names(), noun)?;
        job.uses("classes classes-from");
    }
    let only_class =
        folder.labels.first().filter(|first| folder.labels.iter().all(|own| own == *first));
    match (&folder.classes[..], only_class) {
        ([], _) if !metadata.is_empty() => {}
        ([], _) => job.has_no_labels(format_args!("the {noun}s are in no class folders")),
        ([only], _) => {
            job.has_no_labels(format_args!("all the {noun}s are in the one folder {only:?}"))
        }
        (classes, Some(&only)) if job.reference.is_none() && job.options.tokenizer.is_none() => {
            let only = &classes[only as usize];
            job.note(format_args!(
                "all the {noun}s are in the one folder {only:?}, so all have one label"
            ));
        }
        _ => {}
    }
    note_odd_classes(&mut job, &folder.classes);
    if !folder.classes.is_empty() {
        job.labels_by("the folders", LabelRule::Name(Classes::new(folder.classes.iter().cloned())));
    }
    files::with_classes(job, folder)
}

/// A dataset's own folders may pass for classes.
fn note_odd_classes(job: &mut Job<'_>, classes: &[String]) {
    let named = |names: &[&str]| {
        classes.iter().find(|class| names.iter().any(|name| class.eq_ignore_ascii_case(name)))
    };
    if let Some(class) = named(&["annotations", "labels", "masks"])
        && named(&["images", "JPEGImages"]).is_some()
    {
        job.note(format_args!(
            "the folder {class:?} is taken for a class; to load boxes or masks, name the folder of pictures \
             and give --annotations or --masks"
        ));
    } else if let Some(class) = named(&["_background_noise_"]) {
        job.note(format_args!(
            "the folder {class:?} is taken for a class; a glob such as '[a-z]*/*.wav' leaves it out"
        ));
    }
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

/// Keeps the files whose rows in the metadata pass the filter, and gives them their captions.
fn filter_and_caption(job: &mut Job<'_>, files: &mut Files, metadata: &[Files]) -> Result<()> {
    let (options, noun) = (job.options, job.medium.noun());
    let has_captions = options.tokenizer.is_some() && !options.is_for_classes;
    if !has_captions && options.filter.is_none() {
        return Ok(());
    }
    let needs = if has_captions { "--tokenizer needs text" } else { "--where needs named values" };
    require!(
        !metadata.is_empty(),
        "{needs}, but there is no metadata.jsonl or metadata.csv beside the {noun}s"
    );
    job.uses("column");
    let tables: Vec<_> =
        metadata.iter().map(|file| open_table(job, file)).collect::<Result<_>>()?;
    let (captions, path_key) = (Captions::in_records(job, &tables[0])?, path_key(job));
    let keys = captions.iter().map(|captions| captions.name.clone()).collect();
    let check = |value: &Value| {
        captions.iter().try_for_each(|captions| captions.text(value.clone()).map(drop))
    };
    // A picture with several captions has its first, but a clip has only one transcript.
    let must_agree = (job.medium == Medium::Audio).then_some("transcript");
    let mut by_path = Metadata { tables, path_key, keys }.values_by_path(check, must_agree)?;
    let values: Vec<_> =
        (0..files.len()).map(|number| by_path.remove(files.name_bytes(number))).collect();
    let unlisted: Vec<_> = (0..files.len()).filter(|&number| values[number].is_none()).collect();
    let list = metadata[0].describe(0);
    if unlisted.len() == files.len() {
        return Err(Error::at(list, format!("none of the {noun}s is in a row that is kept")));
    } else if !unlisted.is_empty() && job.options.filter.is_none() {
        job.note(format_args!("left out {} {noun}s that {list} does not name", unlisted.len()));
    }
    files.remove(&unlisted);
    job.choice.files = files.len();
    let texts: Vec<_> =
        values.iter().flatten().filter_map(|value| value.as_str().map(str::to_owned)).collect();
    captions.into_iter().try_for_each(|captions| captions.attach(job, &texts))
}

fn open_table(job: &mut Job<'_>, file: &Files) -> Result<Records> {
    let kind = Kind::of_name(&file.name(0)).unwrap_or(Kind::JsonLines);
    Records::of_files(job, kind, file.clone())?.filtered(job.options)
}

fn path_key(job: &Job<'_>) -> String {
    job.options.column.clone().unwrap_or_else(|| PATH_COLUMN.to_owned())
}

/// Each metadata file, and whether the top folders are shards, as img2dataset writes them.
fn look_beside(files: &Files) -> (Vec<Files>, bool) {
    let (mut metadata, mut has_shard_folders) = (Vec::new(), false);
    for path in (0..files.len()).map(|number| files.name_bytes(number)) {
        let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or(path);
        if METADATA_FILES.iter().any(|known| known.as_bytes() == name) {
            let mut alone = files.emptied();
            alone.push(path);
            metadata.push(alone);
        } else if let Some(folder) = path.strip_suffix(b"_stats.json") {
            has_shard_folders |= folder.iter().all(u8::is_ascii_digit)
                && files.folders().iter().any(|own| own == folder);
        }
    }
    (metadata, has_shard_folders)
}

struct Metadata {
    tables: Vec<Records>,
    path_key: String,
    /// Those of the label, or of the caption.
    keys: Vec<String>,
}

impl Metadata {
    /// None if the files give no labels.
    fn open(job: &mut Job<'_>, files: &[Files]) -> Result<Option<Self>> {
        let (mut tables, is_asked_for) = (Vec::new(), job.options.label.is_some());
        let path_key = path_key(job);
        for file in files {
            let records = open_table(job, file);
            // A file of that name may be about something else, and the others load without it.
            if !is_asked_for && !records.as_ref().is_ok_and(|records| records.has(&path_key)) {
                job.has_no_labels(format_args!(
                    "{} has no column {path_key:?} (--column chooses one)",
                    file.describe(0)
                ));
                return Ok(None);
            }
            tables.push(records?);
        }
        job.uses("column");
        if job.medium == Medium::Audio {
            sound::note_unread_offsets(job, &tables[0]);
        }
        let label_keys = labels::keys_for_media(job, &tables[0]);
        Ok((!label_keys.is_empty()).then_some(Self { tables, path_key, keys: label_keys }))
    }

    /// Files stay in the order of their paths. Those that no row names are left out.
    fn label(self, mut job: Job<'_>, mut files: Files) -> Result<Opened> {
        let rule = labels::decide(&mut job, &self.keys, self.tables[0].strings(), |survey| {
            self.tables.iter().try_for_each(|records| records.survey(&self.keys, survey))
        })?;
        let (mut field, noun) = (vec![0; rule.bytes()], job.medium.noun());
        let check = |value: &Value| Ok(rule.write(value, &mut field)?);
        let (mut by_path, list) =
            (self.values_by_path(check, Some("label"))?, self.tables[0].files().describe(0));
        job.choice.label = Some(format!("{} in {list}", self.keys.join(", ")));
        let (mut labels, mut unlisted) = (Labels::new(rule), Vec::new());
        for number in 0..files.len() {
            match by_path.remove(files.name_bytes(number)) {
                Some(value) => {
                    labels.push(value).map_err(|cause| Error::at(files.describe(number), cause))?
                }
                None => unlisted.push(number),
            }
        }
        if let Some(&first) = unlisted.first() {
            let (count, first) = (unlisted.len(), files.describe(first));
            if count == files.len() {
                return Err(Error::at(
                    list,
                    format!("it names none of the {noun}s, such as {first}"),
                ));
            }
            job.note(format_args!(
                "left out {count} {noun}s that {list} does not name, such as {first}"
            ));
        }
        if let Some(missing) = by_path.keys().min() {
            let (count, missing) = (by_path.len(), String::from_utf8_lossy(missing));
            job.note(format_args!(
                "{list} names {count} {noun}s that are not there, such as {missing:?}"
            ));
        }
        files.remove(&unlisted);
        job.choice.files = files.len();
        files::with_labels(job, files, labels)
    }

    /// `must_agree` names the value, if rows for the same file may not differ in it.
    fn values_by_path(
        &self,
        mut check: impl FnMut(&Value) -> Result<(), BoxError>,
        must_agree: Option<&str>,
    ) -> Result<HashMap<Vec<u8>, Value>> {
        let mut by_path = HashMap::new();
        for records in &self.tables {
            let own = records.files().name_bytes(0);
            let folder = &own[..memchr::memrchr(b'/', own).map_or(0, |slash| slash + 1)];
            records.for_each_path(&self.path_key, &self.keys, |path, value| {
                check(&value)?;
                let parts = path
                    .split(|byte| matches!(byte, b'/' | b'\\'))
                    .filter(|part| !matches!(part, [] | [b'.']));
                let path = [folder, &parts.collect::<Vec<_>>().join(&b'/')].concat();
                match (by_path.entry(path).or_insert_with(|| value.clone()), must_agree) {
                    (earlier, Some(what)) if *earlier != value => {
                        Err(format!("an earlier row gives this file the {what} {earlier}").into())
                    }
                    _ => Ok(()),
                }
            })?;
        }
        Ok(by_path)
    }
}
