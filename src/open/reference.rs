//! Numbers a source's classes and orders its features as another source does: one that the options
//! name, or its own training split.

use std::path::{Path, PathBuf};

use super::{Access, Format, Opened, Options, open_with, splits};
use crate::error::require;
use crate::label::{Classes, LabelRule, lacking_in_training, training_classes};
use crate::source::Earlier;
use crate::storage::siblings::{possible_training_siblings, training_siblings};
use crate::storage::split_names::Splits;
use crate::storage::{Files, Kind, Listing};
use crate::util::listing;
use crate::{Error, ErrorKind, Result, encoding};

pub(super) const BY_FOLDERS: &str = "the folders";

/// The classes to use, and the rule that came with them if they are another source's.
#[derive(Clone)]
pub(super) struct Reference {
    pub rule: Option<LabelRule>,
    pub classes: Classes,
}

impl Reference {
    fn of(other: &Opened) -> Self {
        Self { rule: other.rule.clone(), classes: Classes::new(other.classes.clone()) }
    }
}

/// The classes that the options give, as a list or as those of another source.
pub(super) fn given_classes(options: &Options) -> Result<Option<Reference>> {
    let names = match &options.classes_from {
        None if options.classes.is_empty() => return Ok(None),
        None => options.classes.clone(),
        Some(other) => match listed_names(other)? {
            Some(names) => names,
            None if options.annotations.is_some() => crate::image::classes_of(other)?,
            None => {
                return Ok(Some(Reference::of(&for_reference(
                    other,
                    &Options { split: None, ..options.clone() },
                )?)));
            }
        },
    };
    let mut seen = std::collections::HashSet::new();
    let twice = names.iter().find(|&name| !seen.insert(name));
    require!(twice.is_none(), "the class {:?} is in the list twice", twice.unwrap_or(&names[0]));
    Ok(Some(Reference { rule: None, classes: Classes::new(names) }))
}

/// The names in a small file that is a JSON array of strings, or has one on each line.
fn listed_names(path: &Path) -> Result<Option<Vec<String>>> {
    const MOST_BYTES: u64 = 16 << 20;
    let kind = Kind::of_name(&path.to_string_lossy());
    if !matches!(kind, Some(Kind::Json | Kind::Text)) {
        return Ok(None);
    }
    let files = Listing::of(path)?.files.require_some(path, "classes")?;
    let read = || {
        let (bytes, is_cut) =
            files.open(0).and_then(|file| Ok((file.head(MOST_BYTES)?, file.len() > MOST_BYTES)))?;
        let names = match kind {
            _ if is_cut || files.len() > 1 => None,
            Some(Kind::Json) => serde_json::from_str::<Vec<String>>(encoding::decode(&bytes)?).ok(),
            _ => Some(
                encoding::decode(&bytes)?
                    .split(['\n', '\r'])
                    .map(str::trim)
                    .filter(|name| !name.is_empty())
                    .map(Into::into)
                    .collect(),
            ),
        };
        Ok(names.filter(|names| !names.is_empty()))
    };
    read().map_err(|cause: crate::BoxError| Error::at(files.describe(0), cause))
}

/// Opens another source with the same columns, as cheaply as can be, for its labels and its features alone.
fn for_reference(source: &Path, options: &Options) -> Result<Opened> {
    let mut options = Options {
        access: Access::Stream,
        classes_from: None,
        classes: Vec::new(),
        cache: None,
        pack: None,
        counted: false,
        filter: None,
        is_for_classes: true,
        ..options.clone()
    };
    // It may be of another kind: a list of pictures can take its classes from a folder.
    let tells_its_kind = source.is_dir() || Kind::of_name(&source.to_string_lossy()).is_some();
    if tells_its_kind
        && options.split.is_none()
        && !matches!(options.format, Some(Format::Images | Format::Audio))
    {
        options.format = None;
    }
    open_with(source, &options, None)
}

/// What a split must agree in with its training split.
struct Training {
    place: PathBuf,
    labels: Reference,
    features: Vec<String>,
}

fn existing_sibling(source: &Path) -> Option<PathBuf> {
    training_siblings(source)
        .into_iter()
        .find(|own| Files::find(own, |_| true).is_ok_and(|files| !files.is_empty()))
}

impl Training {
    fn find(source: &Path, options: &Options, own: &Opened) -> Result<Option<Self>> {
        let of_classes = |(place, names): (PathBuf, Vec<String>)| Self {
            place,
            labels: Reference { rule: None, classes: Classes::new(names) },
            features: Vec::new(),
        };
        let mut options = options.clone();
        let place = match (&options.annotations, &options.split) {
            // YOLO's labels are numbers already.
            (Some(_), _)
                if own
                    .classes
                    .iter()
                    .enumerate()
                    .all(|(number, name)| *name == number.to_string()) =>
            {
                return Ok(None);
            }
            (Some(annotations), _) => {
                let Some(place) = existing_sibling(annotations) else {
                    let read = |place: PathBuf| {
                        Some(of_classes((place.clone(), crate::image::classes_of(&place).ok()?)))
                    };
                    let mut possible =
                        possible_training_siblings(annotations).into_iter().filter_map(read);
                    return Ok(possible.find(|other| other.is_related_to(own)));
                };
                return Ok(Some(of_classes((place.clone(), crate::image::classes_of(&place)?))));
            }
            (_, Some(split)) if Splits::TRAINING.is_within(Splits::as_whole_name(split)) => {
                return Ok(None);
            }
            (_, Some(_)) => {
                let mut whole = Listing::of(source)?;
                super::configs::take_default(&mut whole, &mut Vec::new())?;
                // `test_sft` goes with `train_sft`.
                let mut names = options
                    .split
                    .iter()
                    .flat_map(|split| training_siblings(split.as_ref()))
                    .chain(["train", "trainval", "train_val"].map(Into::into));
                let is_there = |name: &PathBuf| {
                    !matches!(
                        splits::find(&whole, &name.to_string_lossy(), &options, &mut Vec::new()),
                        Ok(None)
                    )
                };
                let Some(name) = names.find(is_there) else { return Ok(None) };
                options.split = Some(name.to_string_lossy().into_owned());
                source.to_owned()
            }
            (_, None) => {
                if let Some(found) = training_classes(source, &own.classes)
                    .filter(|_| own.choice.label.as_deref() == Some(BY_FOLDERS))
                {
                    return Ok(Some(of_classes(found)));
                }
                let Some(place) = existing_sibling(source) else {
                    let read = |place| Self::read(place, &options).ok();
                    let mut possible =
                        possible_training_siblings(source).into_iter().filter_map(read);
                    return Ok(possible.find(|other| other.is_related_to(own)));
                };
                place
            }
        };
        match Self::read(place, &options) {
            Ok(training) => Ok(Some(training)),
            // Numbers need no training split, which may be of another kind.
            Err(error) if error.kind() == ErrorKind::Config && own.classes.is_empty() => Ok(None),
            Err(error) => Err(Error::at(
                "reading the training split, to number the classes as it does (--classes spares that)",
                error,
            )),
        }
    }

    fn read(place: PathBuf, options: &Options) -> Result<Self> {
        let other = for_reference(&place, options)?;
        Ok(Self { place, labels: Reference::of(&other), features: other.found_features })
    }

    /// Whether it shares a class with `own`, or has all its features if that has no classes.
    fn is_related_to(&self, own: &Opened) -> bool {
        match own.classes.is_empty() {
            true => {
                !own.found_features.is_empty()
                    && own.found_features.iter().all(|name| self.features.contains(name))
            }
            false => own.classes.iter().any(|name| self.labels.classes.names().contains(name)),
        }
    }

    /// The labels to open `own` with again, unless they agree already.
    fn labels_for(&self, own: &Opened) -> Result<Option<Reference>> {
        let (Reference { rule, classes }, names) = (&self.labels, self.labels.classes.names());
        match (rule, &own.rule) {
            (Some(LabelRule::Whole), Some(LabelRule::Whole)) => {
                let agree = names.iter().zip(&own.classes).all(|(name, own)| name == own);
                require!(
                    agree,
                    "the files name the classes {}, but the training split's {}",
                    listing(&own.classes),
                    listing(names)
                );
                return Ok(None);
            }
            (Some(LabelRule::Number | LabelRule::Tags(_)), Some(own)) => {
                return Ok(Some(self.labels.clone()).filter(|_| Some(own) != rule.as_ref()));
            }
            (Some(LabelRule::Name(_)), Some(LabelRule::Whole))
                if own.classes.iter().all(|name| name.parse::<u32>().is_ok()) =>
            {
                let has_numbers = names.iter().any(|name| name.parse::<i64>().is_ok());
                return Ok(has_numbers.then(|| self.labels.clone()));
            }
            _ if names.is_empty() || own.classes.is_empty() || names == own.classes => {
                return Ok(None);
            }
            _ => {}
        }
        // COCO's gaps are named by their numbers.
        let is_named =
            |(number, name): &(usize, &String)| own.rule.is_some() || **name != number.to_string();
        let used: Vec<_> =
            own.classes.iter().enumerate().filter(is_named).map(|(_, name)| name.clone()).collect();
        lacking_in_training(&used, classes.names(), &self.place)
            .map_or(Ok(Some(self.labels.clone())), Err)
    }

    /// The features to open `own` with again, unless they agree already.
    fn features_for(&self, own: &Opened, options: &Options) -> Option<Vec<String>> {
        // Without a label, the training split's is among its numbers.
        let is_wanted = |name: &&String| {
            options.label.is_some()
                || own.found_features.iter().any(|own| own.eq_ignore_ascii_case(name))
        };
        let features: Vec<_> = self.features.iter().filter(is_wanted).cloned().collect();
        Some(features).filter(|features| {
            !features.is_empty()
                && !own.found_features.is_empty()
                && *features != own.found_features
        })
    }
}

/// A split that lacks a class would number the others differently from its training split, and a table
/// may have its columns in another order.
pub(super) fn as_in_training(
    source: &Path,
    options: &Options,
    given: Option<Reference>,
    own: Opened,
) -> Result<Opened> {
    let has_labels = given.is_none() && (own.rule.is_some() || !own.classes.is_empty());
    let is_as_before = options.is_as_in_0_2 && options.split.is_none();
    if is_as_before || (!has_labels && own.found_features.is_empty() && own.lone_folder.is_none()) {
        return Ok(own);
    }
    let training = match Training::find(source, options, &own) {
        Ok(Some(training)) => training,
        Err(error) if own.lone_folder.is_none() => return Err(error),
        _ => return Ok(own),
    };
    let labels = match has_labels.then(|| training.labels_for(&own)) {
        Some(Err(_)) if options.is_as_in_0_2 => None,
        // A split's only folder is a class after all if it is one in training.
        None if own
            .lone_folder
            .as_ref()
            .is_some_and(|name| training.labels.classes.names().contains(name)) =>
        {
            Some(training.labels.clone())
        }
        labels => labels.transpose()?.flatten(),
    };
    let features = training.features_for(&own, options).filter(|_| !options.is_as_in_0_2);
    if labels.is_none() && features.is_none() {
        return Ok(own);
    }
    drop(own);
    let has_changed = features.is_some() || options.split.is_none();
    let notes = [
        labels.as_ref().map(|_| "the classes are numbered as in the training split"),
        features.as_ref().map(|_| "the features are those of the training split, in its order"),
    ];
    let options = Options {
        training_features: features,
        earlier: has_changed.then(|| earlier(source, options)),
        ..options.clone()
    };
    let mut opened = open_with(source, &options, labels.or(given))?;
    opened.notes.extend(notes.into_iter().flatten().map(str::to_owned));
    Ok(opened)
}

/// Opens a source with the labels, the features and the rows that it had in 0.2.0.
pub(super) fn earlier(source: &Path, options: &Options) -> Earlier {
    let (source, options) = (
        source.to_owned(),
        Options { is_as_in_0_2: true, training_features: None, earlier: None, ..options.clone() },
    );
    Earlier::new(move || super::open(&source, &options))
}
