//! Makes a validation or test split agree with the training split beside it, in the numbers of its
//! classes and in the order of its features.

use std::path::{Path, PathBuf};

use super::guesser::{Guess, Purpose, Reference};
use super::reference::for_reference;
use super::{layout, published, splits};
use crate::error::require;
use crate::folder::{lacking_in_training, training_classes};
use crate::message::{listing, option};
use crate::open::Options;
use crate::open::input::Input;
use crate::open::spec::LabelSpec;
use crate::storage::siblings::{possible_training_siblings, training_siblings};
use crate::storage::split_names::Splits;
use crate::storage::{Files, Listing};
use crate::values::{Classes, LabelRule};
use crate::{Error, ErrorKind, Result};

/// The training split of a source: where it is, and what the source must agree with.
struct Training {
    path: PathBuf,
    labels: Reference,
    features: Vec<String>,
}

fn existing_sibling(source: &Path) -> Option<PathBuf> {
    training_siblings(source)
        .into_iter()
        .find(|own| Files::find(own, |_| true).is_ok_and(|files| !files.is_empty()))
}

impl Training {
    /// `own` is the guess of `source` by itself. None if that is a training split, or has none.
    fn find(
        source: &Path,
        options: &Options,
        own: &Guess,
        is_as_in_0_2: bool,
    ) -> Result<Option<Self>> {
        let of_classes = |(path, names): (PathBuf, Vec<String>)| Self {
            path,
            labels: Reference { rule: None, classes: Classes::new(names) },
            features: Vec::new(),
        };
        let mut options = options.clone();
        // Large shards are not searched for labels unasked, but these must be numbered as theirs would be.
        if matches!((&own.input, &own.found.rule), (Input::Shards(_), Some(LabelRule::Name(_))))
            && !is_as_in_0_2
            && options.fields.is_empty()
        {
            options.label = options.label.or(own.spec.label().map(|label| label.keys.join(",")));
        }
        let targets = own.spec.targets();
        let annotations = targets.and_then(|own| own.annotations.clone());
        let path = match (&annotations, &options.split) {
            // One list names the classes of all splits.
            _ if targets
                .is_some_and(|own| own.annotations.is_none() || own.yolo_names.is_some()) =>
            {
                return Ok(None);
            }
            // YOLO's labels are numbers already.
            (Some(_), _)
                if own
                    .classes()
                    .iter()
                    .enumerate()
                    .all(|(number, name)| *name == number.to_string()) =>
            {
                return Ok(None);
            }
            (Some(annotations), _) => {
                let Some(path) = existing_sibling(annotations) else {
                    let read = |path: PathBuf| {
                        Some(of_classes((path.clone(), crate::image::classes_of(&path).ok()?)))
                    };
                    let mut possible =
                        possible_training_siblings(annotations).into_iter().filter_map(read);
                    return Ok(possible.find(|other| other.is_related_to(own)));
                };
                return Ok(Some(of_classes((path.clone(), crate::image::classes_of(&path)?))));
            }
            (_, Some(split)) if Splits::TRAINING.is_within(Splits::as_whole_name(split)) => {
                return Ok(None);
            }
            (_, Some(_)) => {
                let whole = Listing::of(source)?;
                // `test_sft` goes with `train_sft`.
                let mut names = options
                    .split
                    .iter()
                    .flat_map(|split| training_siblings(split.as_ref()))
                    .chain(["train", "trainval", "train_val"].map(Into::into));
                let is_there = |name: &PathBuf| {
                    let name = name.to_string_lossy();
                    let own = Options { split: Some(name.to_string()), ..options.clone() };
                    match published::find(&whole, &own, &mut Vec::new()) {
                        Ok(None) => !matches!(
                            splits::find(&whole, &name, &options, &mut Vec::new()),
                            Ok(None)
                        ),
                        found => found.is_ok(),
                    }
                };
                let Some(name) = names.find(is_there) else { return Ok(None) };
                options.split = Some(name.to_string_lossy().into_owned());
                source.to_owned()
            }
            (_, None) => {
                if own.spec.label().is_some_and(LabelSpec::is_by_folders)
                    && let Some(found) = training_classes(source, own.classes())
                {
                    return Ok(Some(of_classes(found)));
                }
                let Some(path) = existing_sibling(source) else {
                    let read = |path| Self::read(path, &options, is_as_in_0_2).ok();
                    let mut possible =
                        possible_training_siblings(source).into_iter().filter_map(read);
                    return Ok(possible.find(|other| other.is_related_to(own)));
                };
                path
            }
        };
        match Self::read(path, &options, is_as_in_0_2) {
            Ok(training) => Ok(Some(training)),
            // Numbers need no training split, which may be of another kind.
            Err(error) if error.kind() == ErrorKind::Config && own.classes().is_empty() => Ok(None),
            Err(error) => Err(Error::at(
                format!(
                    "reading the training split, to number the classes as it does ({} spares that)",
                    option("classes")
                ),
                error,
            )),
        }
    }

    fn read(path: PathBuf, options: &Options, is_as_in_0_2: bool) -> Result<Self> {
        let other = for_reference(&path, options, is_as_in_0_2)?;
        Ok(Self { path, labels: Reference::of(&other), features: other.found.features })
    }

    /// Whether it shares a class with `own`, or has all its features if that has no classes.
    fn is_related_to(&self, own: &Guess) -> bool {
        match own.classes().is_empty() {
            true => {
                !own.found.features.is_empty()
                    && own.found.features.iter().all(|name| self.features.contains(name))
            }
            false => own.classes().iter().any(|name| self.labels.classes.names().contains(name)),
        }
    }

    /// The labels to open `own` with again, unless they agree already.
    fn labels_for(&self, own: &Guess) -> Result<Option<Reference>> {
        let (Reference { rule, classes }, names) = (&self.labels, self.labels.classes.names());
        match (rule, &own.found.rule) {
            (Some(LabelRule::Whole), Some(LabelRule::Whole)) => {
                let agree = names.iter().zip(own.classes()).all(|(name, own)| name == own);
                require!(
                    agree,
                    "the files name the classes {}, but the training split's {}",
                    listing(own.classes()),
                    listing(names)
                );
                return Ok(None);
            }
            (Some(LabelRule::Number | LabelRule::Tags(_)), Some(own)) => {
                return Ok(Some(self.labels.clone()).filter(|_| Some(own) != rule.as_ref()));
            }
            (Some(LabelRule::Name(_)), Some(LabelRule::Whole))
                if own.classes().iter().all(|name| name.parse::<u32>().is_ok()) =>
            {
                let has_numbers = names.iter().any(|name| name.parse::<i64>().is_ok());
                return Ok(has_numbers.then(|| self.labels.clone()));
            }
            (Some(LabelRule::Whole), Some(LabelRule::Name(_))) if names.is_empty() => {
                return Err(Error::config(format_args!(
                    "the training split's labels are numbers, but these are names, {}; write them alike, or list the classes with {}",
                    listing(own.classes()),
                    option("classes")
                )));
            }
            _ if names.is_empty() || own.classes().is_empty() || names == own.classes() => {
                return Ok(None);
            }
            _ => {}
        }
        // COCO's gaps are named by their numbers.
        let is_named = |(number, name): &(usize, &String)| {
            own.found.rule.is_some() || **name != number.to_string()
        };
        let used: Vec<_> = own
            .classes()
            .iter()
            .enumerate()
            .filter(is_named)
            .map(|(_, name)| name.clone())
            .collect();
        lacking_in_training(&used, classes.names(), &self.path)
            .map_or(Ok(Some(self.labels.clone())), Err)
    }

    /// The features to open `own` with again, unless they agree already.
    fn features_for(&self, own: &Guess, options: &Options) -> Option<Vec<String>> {
        // If no label was named, the training split's label column counts among its features, and a test
        // split may lack it.
        let is_wanted = |name: &&String| {
            options.label.is_some()
                || own.found.features.iter().any(|own| own.eq_ignore_ascii_case(name))
        };
        let features: Vec<_> = self.features.iter().filter(is_wanted).cloned().collect();
        Some(features).filter(|features| {
            !features.is_empty()
                && !own.found.features.is_empty()
                && *features != own.found.features
        })
    }
}

/// Returns `own`, the guess of `source` by itself, or guesses again if it disagrees with the training split.
///
/// By itself, a split that lacks a class would number the others differently, and a table may have its
/// columns in another order.
pub(super) fn as_in_training(
    source: &Path,
    options: &Options,
    purpose: Purpose,
    own: Guess,
) -> Result<Guess> {
    let has_labels =
        purpose.reference.is_none() && (own.found.rule.is_some() || !own.classes().is_empty());
    let is_as_before = purpose.is_as_in_0_2 && options.split.is_none();
    if is_as_before
        || (!has_labels && own.found.features.is_empty() && own.found.lone_folder.is_none())
    {
        return Ok(own);
    }
    let training = match Training::find(source, options, &own, purpose.is_as_in_0_2) {
        Ok(Some(training)) => training,
        Err(error) if own.found.lone_folder.is_none() => return Err(error),
        _ => return Ok(own),
    };
    let labels = match has_labels.then(|| training.labels_for(&own)) {
        Some(Err(_)) if purpose.is_as_in_0_2 => None,
        // A split's only folder is a class after all if it is one in training.
        None if own
            .found
            .lone_folder
            .as_ref()
            .is_some_and(|name| training.labels.classes.names().contains(name)) =>
        {
            Some(training.labels.clone())
        }
        labels => labels.transpose()?.flatten(),
    };
    let features = training.features_for(&own, options).filter(|_| !purpose.is_as_in_0_2);
    if labels.is_none() && features.is_none() {
        return Ok(own);
    }
    drop(own);
    let has_changed = features.is_some() || options.split.is_none();
    let notes = [
        labels.as_ref().map(|_| "the classes are numbered as in the training split"),
        features.as_ref().map(|_| "the features are those of the training split, in its order"),
    ];
    let purpose =
        Purpose { reference: labels.or(purpose.reference), training_features: features, ..purpose };
    let mut guess = layout::guess(source, options, purpose)?;
    guess.differs_from_0_2 |= has_changed;
    guess.notes.extend(notes.into_iter().flatten().map(str::to_owned));
    Ok(guess)
}
