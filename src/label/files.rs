//! A list of files, each of which is one sample with one class.

use std::collections::HashMap;
use std::sync::Arc;

use super::folders::by_folder;
use crate::error::require;
use crate::order::fingerprint;
use crate::storage::Files;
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
}

impl LabeledFiles {
    /// There is one label for each file.
    pub fn new(files: Files, labels: Arc<[u32]>, classes: &[String]) -> Self {
        Self { files: Arc::new(files), labels, classes: classes.into() }
    }

    /// Every label is 0.
    pub fn unlabeled(files: Files, classes: &[String]) -> Self {
        let zeros = vec![0; files.len()].into();
        Self::new(files, zeros, classes)
    }

    pub fn by_folder(files: Files, noun: &str) -> Result<Self> {
        let (labels, classes) = by_folder(&files, noun)?;
        Ok(Self { files: Arc::new(files), labels, classes })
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
        Ok(Self { labels: labels.collect::<Result<_>>()?, classes, files: self.files })
    }

    pub fn len(&self) -> usize {
        self.labels.len()
    }

    /// What a dataset of these files tells the memory plan and checkpoints, before it adds its own.
    pub fn info(&self) -> SourceInfo {
        let labels = self.labels.iter().map(|&label| label.into());
        SourceInfo {
            fingerprint: fingerprint([self.files.fingerprint()].into_iter().chain(labels)),
            held_bytes: self.files.held_bytes() + size_of_val(&*self.labels) as u64,
            fetch_bytes: self.files.fetch_bytes(),
            ..SourceInfo::default()
        }
    }
}
