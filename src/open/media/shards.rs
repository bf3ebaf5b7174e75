//! Pictures or sound in shards, with their labels from a member, from its JSON or from their folders.

use std::collections::HashSet;

use serde_json::Value;

use super::captions::Captions;
use super::decoder::{Decoder, next_field};
use crate::audio::Stretch;
use crate::image::{class_of, member_of};
use crate::json::find_all as find_keys;
use crate::label::{Classes, LabelRule, doubt_about};
use crate::open::job::Job;
use crate::open::survey::Strings;
use crate::open::{Opened, labels};
use crate::storage::{Files, Kind, Listing, Medium};
use crate::tar::{Sample, Shards};
use crate::{BoxError, Error, Result, SourceInfo, encoding};

/// Names take a pass over the shards, so labels are looked for unasked only in this much.
const SEARCHED_BYTES: u64 = 256 << 20;
const CLASSES_FILE: &[u8] = b"classes.json";

/// Where a sample has its label.
enum Origin {
    Nowhere,
    /// The number in `.cls`, and the names that `pack` has left for those numbers.
    Class(Vec<String>),
    Member(String),
    Json(Vec<String>),
    Folder,
}

impl Origin {
    fn value(&self, sample: &Sample<'_>) -> Result<Value, BoxError> {
        let text = |member: &str| Ok::<_, BoxError>(encoding::decode(sample.get(member)?)?);
        match self {
            Self::Nowhere if sample.get("cls").is_ok() => {
                Err("it has a .cls member, but the first samples have none".into())
            }
            Self::Nowhere => Ok(Value::Null),
            Self::Class(names) => {
                let number = class_of(sample)?;
                Ok(names.get(number as usize).map_or(number.into(), |name| name.as_str().into()))
            }
            Self::Member(member) => Ok(text(member)?.trim().into()),
            Self::Json(keys) => {
                let record = serde_json::from_str(text("json")?)
                    .map_err(|cause| format!("its .json member is broken: {cause}"))?;
                find_keys(&record, keys)
            }
            Self::Folder => Ok(folder_of(sample).ok_or("it is in no folder")?.into()),
        }
    }
}

fn folder_of<'a>(sample: &Sample<'a>) -> Option<&'a str> {
    sample.key().rsplit('/').nth(1).filter(|folder| !matches!(*folder, "" | "."))
}

pub(in crate::open) fn shards(mut job: Job<'_>, listing: Listing) -> Result<Opened> {
    job.uses("column");
    let packed_classes = packed_classes(&listing.files);
    let files = job.reads(listing.choose_kinds(&[Kind::Shard])?);
    let shards = Shards::of_files(files, Shards::MAX_MEMBER_BYTES)?;
    job.medium = medium_of(&job, &shards);
    let (medium, decoder) = (job.medium, Decoder::new(&mut job)?);
    let (origin, rule) = match find_origin(&mut job, &shards) {
        Origin::Nowhere => (Origin::Nowhere, None),
        Origin::Class(_) => {
            let (origin, rule) = by_class(&mut job, packed_classes);
            (origin, Some(rule))
        }
        origin => {
            let (keys, strings) = match &origin {
                Origin::Json(keys) => (keys.clone(), Strings::AreNames),
                Origin::Member(member) => (vec![member.clone()], Strings::MaySpellNumbers),
                _ => (vec!["the folders".to_owned()], Strings::AreNames),
            };
            let rule = labels::decide(&mut job, &keys, strings, |survey| {
                shards.for_each_sample(|sample| {
                    Ok(survey.add(&origin.value(&sample).unwrap_or_default())?)
                })
            })?;
            let is_guessed = matches!(origin, Origin::Folder)
                && job.options.label.is_none()
                && job.reference.is_none();
            doubt_about(job.source, rule.classes()).filter(|_| is_guessed).map_or(Ok(()), Err)?;
            match rule.classes() {
                [only] if is_guessed => {
                    job.has_no_labels(format_args!(
                        "all the samples are in the one folder {only:?}"
                    ));
                    (job.rule, job.choice.label) = (None, None);
                    (Origin::Nowhere, None)
                }
                _ => (origin, Some(rule)),
            }
        }
    };

    let member = job.options.column.as_ref().map(|name| name.trim_start_matches('.').to_owned());
    job.choice.columns.extend(member.clone());
    let description = decoder.description(&|| {
        shards.typical_scratch_bytes(|sample| contents(sample, member.as_deref(), medium))
    });
    let captions = Captions::new(&mut job, "txt")?;
    let layout = Captions::add_fields(captions.as_ref(), &mut job, decoder.fields(rule.as_ref())?)?;
    let mut of_captions = SourceInfo::default();
    captions.iter().for_each(|captions| captions.describe_to(&mut of_captions));
    let captions = captions
        .map(|captions| Ok::<_, Error>((caption_origin(&shards, &captions.name)?, captions)))
        .transpose()?;
    let shards = job.options.filter.iter().cloned().try_fold(shards, Shards::filter)?;
    let stream = shards.map(layout, move |sample, mut row, cx| {
        decoder.write(
            contents(&sample, member.as_deref(), medium)?,
            Stretch::default(),
            &mut row,
            cx,
        )?;
        let label = origin.value(&sample)?;
        if let Some(rule) = &rule {
            rule.write(&label, next_field(&mut row)?.into_bytes()).map_err(Error::data)?;
        }
        if let Some((origin, captions)) = &captions {
            captions.write(&captions.text(origin.value(&sample)?)?, row, cx)?;
        }
        Ok(())
    });
    job.stream(stream.with_info(description).with_info(|info| info.meaning = of_captions.meaning))
}

/// Pictures, unless the shards have only sound or sound was asked for.
fn medium_of(job: &Job<'_>, shards: &Shards) -> Medium {
    let is_of = |kind, member: &str| Kind::of_name(&format!(".{member}")) == Some(kind);
    let has = |kind| shards.extensions().iter().any(|member| is_of(kind, member));
    let is_sound = match &job.options.column {
        Some(member) => is_of(Kind::Audio, member) || job.options.has_audio_options(),
        None => has(Kind::Audio) && (job.options.has_audio_options() || !has(Kind::Picture)),
    };
    if is_sound { Medium::Audio } else { Medium::Pictures }
}

fn caption_origin(shards: &Shards, name: &str) -> Result<Origin> {
    let in_json = Origin::Json(vec![name.strip_prefix("json.").unwrap_or(name).to_owned()]);
    let works =
        |origin: &Origin| shards.first_samples().any(|sample| origin.value(&sample).is_ok());
    [Origin::Member(name.trim_start_matches('.').to_owned()), in_json].into_iter().find(works).ok_or_else(|| {
        let (file, members) = (shards.files().describe(0), crate::util::listing(shards.extensions()));
        Error::config(format_args!(
            "{file}: --tokenizer needs text, but the first samples have no caption {name:?}; --caption takes a key of .json, or one of the members {members}"
        ))
    })
}

fn contents<'a>(
    sample: &Sample<'a>,
    member: Option<&str>,
    medium: Medium,
) -> Result<&'a [u8], BoxError> {
    member.map_or_else(|| member_of(sample, medium), |member| sample.get(member))
}

/// The numbers stay as they are, unless other classes are given and these have names.
fn by_class(job: &mut Job<'_>, names: Vec<String>) -> (Origin, LabelRule) {
    job.uses("label label-type");
    if names.is_empty() {
        job.choice.label = Some("cls".to_owned());
        return (Origin::Class(names), LabelRule::Whole);
    }
    let given = job.reference.as_ref().map(|reference| reference.classes.clone());
    job.labels_by(
        "cls",
        LabelRule::Name(given.clone().unwrap_or_else(|| Classes::new(names.clone()))),
    );
    match given {
        Some(classes) => (Origin::Class(names), LabelRule::Name(classes)),
        None => (Origin::Class(Vec::new()), LabelRule::Whole),
    }
}

fn packed_classes(files: &Files) -> Vec<String> {
    let read = |number| {
        serde_json::from_str(encoding::decode(&files.open(number).ok()?.head(16 << 20).ok()?).ok()?)
            .ok()
    };
    (0..files.len())
        .find(|&number| files.name_bytes(number) == CLASSES_FILE)
        .and_then(read)
        .unwrap_or_default()
}

fn is_small(files: &Files) -> bool {
    let numbers: Vec<_> = (0..files.len()).collect();
    let within = |total: u64, len: std::io::Result<u64>| {
        Some(total + len.ok()?).filter(|&total| total <= SEARCHED_BYTES)
    };
    files.lens(&numbers).try_fold(0, within).is_some()
}

fn find_origin(job: &mut Job<'_>, shards: &Shards) -> Origin {
    let has = |member: &str| shards.extensions().iter().any(|own| own.eq_ignore_ascii_case(member));
    let json = |keys: &[String]| {
        Origin::Json(
            keys.iter().map(|key| key.strip_prefix("json.").unwrap_or(key).to_owned()).collect(),
        )
    };
    let works = |origin: &Origin| {
        shards.first_samples().next().is_some_and(|first| origin.value(&first).is_ok())
    };
    let keys = job.options.label_keys(has);
    match &keys[..] {
        [] if has("cls") => return Origin::Class(Vec::new()),
        [] => {}
        [name] if name == "cls" && works(&Origin::Class(Vec::new())) => {
            return Origin::Class(Vec::new());
        }
        [name] if has(name) => return Origin::Member(name.clone()),
        [name] if name == "folder" && !works(&json(&keys)) => return Origin::Folder,
        keys => return json(keys),
    }
    // With a folder for each sample, the files in them all have one name.
    let names: HashSet<_> =
        shards.first_samples().filter_map(|sample| sample.key().rsplit('/').next()).collect();
    let in_json = json(&["label".to_owned()]);
    let (origin, flag) = if works(&in_json) {
        (in_json, "label")
    } else if works(&Origin::Folder) && names.len() > 1 {
        (Origin::Folder, "folder")
    } else {
        job.has_no_labels("the samples have no .cls members (--label takes another member, a key of .json, or `folder`)");
        return Origin::Nowhere;
    };
    if !is_small(shards.files()) {
        job.has_no_labels(format_args!(
            "the samples have no .cls members, and --label {flag} was not given"
        ));
        return Origin::Nowhere;
    }
    job.note(format_args!(
        "the samples have no .cls members, so their labels are taken as by --label {flag}"
    ));
    origin
}
