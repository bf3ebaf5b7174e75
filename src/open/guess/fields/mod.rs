//! Guessing where the user has said what a batch holds. What is left is the container, each key that was
//! left out, what kind of value each key has, and the classes.

mod containers;
mod keys;
mod values;

pub(super) use self::containers::{in_folder, in_rows, in_shards, medium_of_files};
use std::path::PathBuf;

use super::guesser::Guess;
use super::reference;
use crate::error::require;
use crate::message::option;
use crate::open::fields::{Output, Request};
use crate::open::options::{ImageSpec, Reading};
use crate::open::spec::{ContainerSpec, OutputSpec};
use crate::open::{Definition, Options};
use crate::{Error, Result};

/// The keys that a field names.
pub(super) fn keys_of(Output(request): &Output) -> Vec<&str> {
    let keys: Vec<_> = match request {
        Request::Image(own) => {
            own.key.iter().chain(own.targets.iter().flat_map(|own| &own.mask_key)).collect()
        }
        Request::Audio(own) => own.key.iter().collect(),
        Request::Text(own) => own.key.iter().chain(&own.pair_key).collect(),
        Request::Label(own) => own.keys.iter().collect(),
        Request::Numbers(own) | Request::Ids(own) => own.keys.iter().collect(),
        Request::Value(own) => own.key.iter().collect(),
    };
    keys.into_iter().map(String::as_str).collect()
}

/// Whether a field has classes, which must agree with those of the training split.
fn has_classes(Output(request): &Output) -> bool {
    match request {
        Request::Image(ImageSpec { targets: Some(own), .. }) => {
            own.annotations.is_some() || own.masks.is_some()
        }
        other => matches!(other, Request::Label(_)),
    }
}

/// `guess_with` settles the classes of only the first field that has any, so it is run for each in turn.
pub(super) fn guess(
    options: &Options,
    guess_with: impl Fn(&Options) -> Result<Guess>,
) -> Result<Guess> {
    refuse_options_of_outputs(options)?;
    let classed: Vec<_> =
        (0..options.fields.len()).filter(|&at| has_classes(&options.fields[at])).collect();
    let mut whole = guess_with(&as_options(options.clone()))?;
    for &at in classed.iter().skip(1) {
        // A list has the classes of one field, but another source has those of each.
        let is_source =
            |path: &PathBuf| !reference::listed_names(path).is_ok_and(|own| own.is_some());
        let classes_from = options.classes_from.clone().filter(is_source);
        let mut own = Options { classes_from, ..options.clone() };
        own.fields.swap(classed[0], at);
        let mut other = guess_with(&as_options(own))?;
        // A guess has an output for only its first field with classes. Those before `at` were
        // inserted in earlier rounds, so `at` is the right position.
        whole.spec.outputs.insert(at, other.spec.outputs.swap_remove(classed[0]));
        if matches!(&other.spec.container, ContainerSpec::Shards { class_names, .. } if !class_names.is_empty())
        {
            whole.spec.container = other.spec.container;
        }
        other.notes.retain(|note| !whole.notes.contains(note));
        whole.notes.extend(other.notes);
    }
    whole.differs_from_0_2 = false;
    whole.spec.refuse_idle_keys()?;
    Ok(whole)
}

fn refuse_options_of_outputs(options: &Options) -> Result<()> {
    let (format, split, config, path_pattern, fields, counted, find_all_damage, csv, classes_from) =
        Default::default();
    let mut rest = Options {
        format,
        split,
        config,
        path_pattern,
        fields,
        counted,
        find_all_damage,
        csv,
        classes_from,
        ..options.clone()
    };
    Reading::default().take_from(&mut rest);
    if let Some(Definition { name, .. }) = rest.given().next() {
        return Err(Error::config(format_args!(
            "{} does not go with {}, which says all that a batch holds; give it to the field that it is for",
            option(name),
            option("fields")
        )));
    }
    require!(
        options.classes_from.is_none() || options.fields.iter().any(has_classes),
        "{} would have no effect, since no field has classes",
        option("classes_from")
    );
    Ok(())
}

/// Copies the settings of the first field that has classes into the plain options, such as `label`
/// and `classes`, so that it is guessed as any label is.
fn as_options(mut options: Options) -> Options {
    match options.fields.iter().find(|own| has_classes(own)).cloned() {
        Some(Output(Request::Label(own))) => {
            options.label = (!own.keys.is_empty()).then(|| own.keys.join(","));
            (options.classes, options.label_type) = (own.classes, own.label_type);
        }
        Some(Output(Request::Image(ImageSpec { targets: Some(own), .. }))) => {
            (options.annotations, options.masks, options.mask_fill) =
                (own.annotations, own.masks, own.mask_fill);
            (options.instance_masks, options.keypoints) = (own.instance_masks, own.keypoints);
            options.yolo_names = own.yolo_names;
            (options.before_exif, options.classes) = (own.before_exif, own.classes);
        }
        _ => {}
    }
    options
}

/// Whether the field whose classes are being settled is a label.
fn wants_label(options: &Options) -> bool {
    matches!(options.fields.iter().find(|own| has_classes(own)), Some(Output(Request::Label(_))))
}

/// The name of the first field that has classes, if it is a label. The name may be its key too.
pub(super) fn name_of_label(options: &Options) -> Option<&str> {
    options.fields.iter().find(|own| has_classes(own)).filter(|_| wants_label(options))?.0.name()
}

/// The first output that decodes a file.
fn first_medium(outputs: &mut [OutputSpec]) -> Option<&mut OutputSpec> {
    outputs.iter_mut().find(|own| own.file_key().is_some())
}
