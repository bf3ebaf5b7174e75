//! A list of files, each of which is one sample with one class.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::folders::{by_folder, doubt_about, is_no_class, training_classes};
use crate::error::require;
use crate::order::fingerprint;
use crate::storage::{Files, mixture};
use crate::util::listing;
use crate::{Error, Result, SourceInfo};

/// A class number past this would make a list of classes that is mostly gaps.
pub(crate) const MAX_NUMBERED_CLASS: i64 = 1 << 22;

/// Clones share it. Where a method takes a `noun`, that is what messages call one file.
#[derive(Clone, Debug)]
pub(crate) struct LabeledFiles {
    pub files: Arc<Files>,
    pub labels: Arc<[u32]>,
    pub classes: Arc<[String]>,
    /// If not, `labels` and `classes` mean nothing.
    pub has_labels: bool,
    /// Why the folders may not be the classes. A list of classes settles that.
    pub doubt: Option<Error>,
}

impl LabeledFiles {
    /// There is one label for each file.
    pub fn new(files: Files, labels: Arc<[u32]>, classes: &[String]) -> Self {
        Self {
            files: Arc::new(files),
            labels,
            classes: classes.into(),
            has_labels: true,
            doubt: None,
        }
    }

    pub fn unlabeled(files: Files, classes: &[String]) -> Self {
        let zeros = vec![0; files.len()].into();
        Self { has_labels: false, ..Self::new(files, zeros, classes) }
    }

    /// `source` is what the files were listed from.
    pub fn by_folder(source: &Path, files: Files, noun: &str) -> Result<Self> {
        let mixture = mixture::refuse_several_splits(source, &files, true).err();
        let (labels, classes) =
            by_folder(&files, noun).map_err(|error| mixture.clone().unwrap_or(error))?;
        let is_one_folder = labels.iter().all(|label| *label == labels[0]);
        let has_labels = !(classes.is_empty() || (is_one_folder && is_no_class(&files)));
        let doubt = doubt_about(source, &classes).filter(|_| !is_one_folder);
        if doubt.is_none() && mixture.is_none() && files.is_whole_folder() {
            super::masks::refuse_masks(source, &files)?;
        }
        // Only folders at the top can be classes after all.
        let may_be_classes = mixture::several_splits(&files, true)
            .is_some_and(|places| places[0].matches('/').count() == 1);
        match mixture {
            Some(error) if !may_be_classes => Err(error),
            _ => Ok(Self {
                has_labels,
                doubt: doubt.or(mixture.map(|error| {
                    Error::config(format_args!(
                        "{error}. If they are classes, list all with --classes"
                    ))
                })),
                ..Self::new(files, labels, &classes)
            }),
        }
    }

    /// As [`by_folder`](Self::by_folder), and numbered as a training folder beside it is.
    pub fn as_in_training(source: &Path, files: Files, noun: &str) -> Result<Self> {
        let own = Self::by_folder(source, files, noun)?;
        let Some((training, classes)) =
            training_classes(source, &own.classes).filter(|_| own.doubt.is_none())
        else {
            return Ok(own);
        };
        Ok(match super::lacking_in_training(own.class_names(), &classes, &training) {
            None if own.classes.iter().any(|class| classes.contains(class)) => {
                own.with_classes(&classes, noun)?
            }
            doubt => Self { doubt, ..own },
        })
    }

    pub fn class_names(&self) -> &[String] {
        if self.has_labels { &self.classes } else { &[] }
    }

    /// It is −1 if there are none.
    #[inline]
    pub fn label(&self, index: usize) -> i64 {
        if self.has_labels { self.labels[index].into() } else { -1 }
    }

    /// Numbers the classes by another list.
    pub fn with_classes(self, classes: &[impl AsRef<str>], noun: &str) -> Result<Self> {
        let classes: Arc<[String]> =
            classes.iter().map(|class| class.as_ref().to_owned()).collect();
        let mut numbers = HashMap::new();
        for (number, class) in (0u32..).zip(classes.iter()) {
            require!(
                numbers.insert(class, number).is_none(),
                "the class {class:?} is in the list twice"
            );
        }
        let renumbered: Vec<_> =
            self.classes.iter().map(|class| numbers.get(class).copied()).collect();
        let labels = self.labels.iter().enumerate().map(|(index, &label)| {
            match renumbered.get(label as usize) {
                Some(Some(number)) => Ok(*number),
                None if classes.is_empty() => Ok(0),
                None => Err(Error::data(format_args!(
                    "{}: this {noun} is in no class folder",
                    self.files.describe(index)
                ))),
                Some(None) => {
                    let (path, class, known) = (
                        self.files.describe(index),
                        &self.classes[label as usize],
                        listing(classes.iter()),
                    );
                    Err(Error::data(format_args!(
                        "{path}: the class {class:?} is unknown; the classes are {known}"
                    )))
                }
            }
        });
        let labels = labels.collect::<Result<_>>()?;
        Ok(Self {
            labels,
            has_labels: !classes.is_empty(),
            classes,
            files: self.files,
            doubt: None,
        })
    }

    pub fn len(&self) -> usize {
        self.labels.len()
    }

    /// What a dataset of these files tells the memory plan and checkpoints, before it adds its own.
    pub fn info(&self) -> SourceInfo {
        let labels = self.labels.iter().map(|&label| label.into());
        let mut info = SourceInfo {
            refusal: self.doubt.clone(),
            fingerprint: fingerprint([self.files.fingerprint()].into_iter().chain(labels)),
            held_bytes: self.files.held_bytes() + size_of_val(&*self.labels) as u64,
            fetch_bytes: self.files.fetch_bytes(),
            ..SourceInfo::default()
        };
        info.meaning.set_classes(&self.classes);
        info
    }
}
