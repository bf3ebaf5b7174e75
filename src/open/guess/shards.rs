//! Pictures or sound in shards, with their labels from a member, from its JSON or from their folders.

use std::collections::HashSet;

use super::guesser::{Guess, Guesser};
use super::{labels, media};
use crate::folder::doubt_about;
use crate::message::listing as listed;
use crate::message::{option, option_as};
use crate::open::input::Input;
use crate::open::spec::{ContainerSpec, FileSpec, LabelSpec};
use crate::record::{Container, Form, Key};
use crate::storage::{Files, Kind, Listing, Medium};
use crate::tar::{CLASS, Shards};
use crate::values::{Classes, LabelRule, LabelType, Strings};
use crate::{Error, Result};

/// Finding the names of the classes takes a pass over all shards. Without `.cls` members or the
/// option `label`, only shards of at most this size in all get labels.
const SEARCHED_BYTES: u64 = 256 << 20;
/// `pack` leaves the names of the classes in this.
const CLASSES_FILE: &[u8] = b"classes.json";

pub(super) fn shards(mut guesser: Guesser<'_>, listing: Listing) -> Result<Guess> {
    let (files, shards, packed_classes) = open(&mut guesser, listing)?;
    guesser.medium = medium_of(&guesser, &shards);
    let member = guesser.unused.column.take().map(|name| name.trim_start_matches('.').to_owned());
    media::add(&mut guesser, member, Default::default());
    let class_names = label(&mut guesser, &shards, packed_classes)?;
    if media::wants_captions(&guesser) {
        let key = caption_key(&shards, guesser.options.caption.as_deref().unwrap_or("txt"))?;
        media::add_caption(&mut guesser, &key)?;
    }
    guesser.finish(ContainerSpec::Shards { files, class_names }, Input::Shards(shards))
}

/// The shards, and the classes that `pack` has left beside them.
pub(super) fn open(
    guesser: &mut Guesser<'_>,
    listing: Listing,
) -> Result<(FileSpec, Shards, Vec<String>)> {
    let (packed_classes, source) = (packed_classes(&listing.files), listing.source.clone());
    let (spec, files) = guesser.reads(&source, listing.choose_kinds(&[Kind::Shard])?);
    Ok((spec, Shards::of_files(files, Shards::MAX_MEMBER_BYTES)?, packed_classes))
}

/// Finds the label. It returns the names through which the numbers in `.cls` are to be read, if any.
pub(super) fn label(
    guesser: &mut Guesser<'_>,
    shards: &Shards,
    packed_classes: Vec<String>,
) -> Result<Vec<String>> {
    match &label_keys(guesser, shards)[..] {
        [] => {}
        [key]
            if key == CLASS
                && guesser.options.label_type.is_none_or(|own| own == LabelType::Class)
                && firsts(shards, CLASS).first().is_some_and(|first| first.is_i64()) =>
        {
            return Ok(label_by_class(guesser, packed_classes));
        }
        keys => label_by(guesser, shards, keys)?,
    }
    Ok(Vec::new())
}

/// Pictures, unless the shards have none or something else was asked for.
fn medium_of(guesser: &Guesser<'_>, shards: &Shards) -> Medium {
    let is_of = |kind, member: &str| Kind::of_name(&format!(".{member}")) == Some(kind);
    let has = |kind| shards.extensions().iter().any(|member| is_of(kind, member));
    let is_sound = match &guesser.options.column {
        Some(member) => is_of(Kind::Audio, member) || guesser.options.has_audio_options(),
        None => has(Kind::Audio) && (guesser.options.has_audio_options() || !has(Kind::Picture)),
    };
    let is_video = match &guesser.options.column {
        Some(member) => is_of(Kind::Video, member),
        None => has(Kind::Video) && !guesser.options.has_audio_options() && !has(Kind::Picture),
    };
    match () {
        _ if is_video || guesser.options.has_video_options() => Medium::Video,
        _ if is_sound => Medium::Audio,
        _ => Medium::Pictures,
    }
}

fn in_json(name: &str) -> String {
    format!("json.{}", name.strip_prefix("json.").unwrap_or(name))
}

/// The values of the first few samples under a key, as far as they have one.
fn firsts(shards: &dyn Container, key: &str) -> Vec<serde_json::Value> {
    shards.first_values(key, Form::Any, |value, _| value.into_json())
}

pub(super) fn first_has(shards: &dyn Container, key: &str, form: Form) -> bool {
    let (keys, mut has) = (crate::record::Keys::of(&[key], form), false);
    let _cannot_fail = shards.peek(&keys, &mut |_, record| {
        has = record.is_ok_and(|record| record.get(&keys[0]).is_ok());
        Ok(std::ops::ControlFlow::Break(()))
    });
    has
}

fn caption_key(shards: &Shards, name: &str) -> Result<String> {
    let member = Some(name.trim_start_matches('.').to_owned()).filter(|member| shards.has(member));
    member.or(Some(in_json(name)).filter(|key| !firsts(shards, key).is_empty())).ok_or_else(|| {
        let (file, members) = (shards.files().describe(0), listed(shards.extensions()));
        Error::config(format_args!(
            "{file}: {} needs text, but the first samples have no caption {name:?}; \
                 {} takes a key of .json, or one of the members {members}",
            option("tokenizer"),
            option("caption")
        ))
    })
}

/// The numbers in `.cls` stay as they are, unless they have `names` and other classes are given. Then it returns
/// `names`, through which each number is turned into that of its class.
fn label_by_class(guesser: &mut Guesser<'_>, names: Vec<String>) -> Vec<String> {
    let (keys, given) = ([CLASS.to_owned()], guesser.reference().map(|own| own.classes.clone()));
    (guesser.unused.label, guesser.unused.label_type) = (None, None);
    if !names.is_empty() {
        // This also tells the other splits of the classes.
        guesser.labels_by(
            &keys,
            LabelRule::Name(given.clone().unwrap_or_else(|| Classes::new(names.clone()))),
        );
        if given.is_some() {
            return names;
        }
    }
    let mut label = LabelSpec::new(&keys, &LabelRule::Whole);
    label.classes = names;
    guesser.label = Some(label);
    Vec::new()
}

fn label_by(guesser: &mut Guesser<'_>, shards: &Shards, keys: &[String]) -> Result<()> {
    let strings = if shards.has(&keys[0]) { Strings::MaySpellNumbers } else { Strings::AreNames };
    labels::decide(guesser, keys, strings, |survey| survey.add_all(shards, keys))?;
    if keys == [Key::FOLDER] && guesser.options.label.is_none() && guesser.reference().is_none() {
        let classes =
            guesser.found.rule.as_ref().map_or(Vec::new(), |rule| rule.classes().to_vec());
        doubt_about(guesser.source, &classes).map_or(Ok(()), Err)?;
        if let [only] = &classes[..] {
            guesser.has_no_labels(format_args!("all the samples are in the one folder {only:?}"));
            (guesser.label, guesser.found.rule) = (None, None);
        }
    }
    Ok(())
}

fn packed_classes(files: &Files) -> Vec<String> {
    let read = |number| serde_json::from_str(&files.small_text(number, 16 << 20).ok()?).ok();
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

fn label_keys(guesser: &mut Guesser<'_>, shards: &Shards) -> Vec<String> {
    match &guesser.options.label_keys(|name| shards.has(name))[..] {
        [] if shards.has(CLASS) => return vec![CLASS.to_owned()],
        [] => {}
        [name]
            if shards.has(name)
                || (name == Key::FOLDER && !first_has(shards, &in_json(name), Form::Any)) =>
        {
            return vec![name.clone()];
        }
        names => return names.iter().map(|name| in_json(name)).collect(),
    }
    // With a folder for each sample, the files in them all have one name, and the folders are no classes.
    let paths = firsts(shards, Key::NAME);
    let names: HashSet<_> =
        paths.iter().filter_map(|path| path.as_str()?.rsplit('/').next()).collect();
    let (key, name) = if first_has(shards, "json.label", Form::Any) {
        ("json.label", "label")
    } else if first_has(shards, Key::FOLDER, Form::Any) && names.len() > 1 {
        (Key::FOLDER, Key::FOLDER)
    } else {
        guesser.has_no_labels(format_args!(
            "the samples have no .cls members \
                 ({} takes another member, a key of .json, or `folder`)",
            option("label")
        ));
        return Vec::new();
    };
    if !is_small(shards.files()) {
        guesser.has_no_labels(format_args!(
            "the samples have no .cls members, and {} was not given",
            option_as("label", name)
        ));
        return Vec::new();
    }
    guesser.note(format_args!(
        "the samples have no .cls members, so their labels are taken as by {}",
        option_as("label", name)
    ));
    vec![key.to_owned()]
}
