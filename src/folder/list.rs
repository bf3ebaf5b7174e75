//! A list of files, each of which is one sample with one class.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::classes::{by_folder, doubt_about, is_no_class, training_classes};
use crate::message::{listing, option};
use crate::order::fingerprint;
use crate::storage::{Files, Listing, Medium, mixture};
use crate::{Error, Result, SourceInfo};

/// Clones share it. Where a method takes a `noun`, that is what messages call one file.
#[derive(Clone, Debug)]
pub(crate) struct FileList {
    pub files: Arc<Files>,
    pub labels: Arc<[u32]>,
    pub classes: Arc<[String]>,
    /// If not, `labels` and `classes` mean nothing.
    pub has_labels: bool,
    /// The refusal that a loader gets if the folders may not be classes, until a list of classes is given.
    pub doubt: Option<Error>,
}

impl FileList {
    pub fn unlabeled(files: impl Into<Arc<Files>>) -> Self {
        let files = files.into();
        let labels = vec![0; files.len()].into();
        Self { files, labels, classes: Arc::default(), has_labels: false, doubt: None }
    }

    pub fn labeled(self, labels: Vec<u32>, classes: &[String]) -> Self {
        Self { labels: labels.into(), classes: classes.into(), has_labels: true, ..self }
    }

    /// Hides the labels, but keeps the numbers that stored checkpoints have hashed: that of the one folder in which all lie, or 0.
    pub fn without_labels(self) -> Self {
        let ends = [0, self.len() - 1].map(|index| super::classes::folder_of(&self.files, index));
        let folders = self.files.folders();
        let number = ends[0]
            .filter(|_| ends[0] == ends[1])
            .map_or(0, |own| folders.partition_point(|other| &other[..] < own));
        Self { labels: vec![number as u32; self.len()].into(), has_labels: false, ..self }
    }

    /// `source` is what the files were listed from.
    pub fn by_folder(source: &Path, files: Arc<Files>, noun: &str) -> Result<Self> {
        let are_folders_classes = true;
        let of_splits = mixture::refuse_several_splits(source, &files, are_folders_classes).err();
        let (labels, classes) =
            by_folder(&files, noun).map_err(|error| of_splits.clone().unwrap_or(error))?;
        let is_one_folder = labels.iter().all(|label| *label == labels[0]);
        let has_labels = !(classes.is_empty() || (is_one_folder && is_no_class(&files)));
        let doubt = doubt_about(source, &classes).filter(|_| !is_one_folder);
        if doubt.is_none() && of_splits.is_none() && files.is_whole_folder() {
            super::stray_masks::refuse_masks(source, &files)?;
        }
        // Only folders at the top can be classes after all.
        let may_be_classes = || {
            mixture::several_splits(&files, are_folders_classes)
                .is_some_and(|places| places[0].matches('/').count() == 1)
        };
        let of_splits = match of_splits {
            Some(error) if !may_be_classes() => return Err(error),
            Some(error) => Some(Error::config(format_args!(
                "{}. If they are classes, list all with {}",
                error.unspelled(),
                option("classes")
            ))),
            None => None,
        };
        Ok(Self { files, labels, classes, has_labels, doubt: doubt.or(of_splits) })
    }

    /// Lists a source, labels it [by folder](Self::by_folder), and numbers it as a training folder beside it is.
    pub fn open(source: &Path, medium: Medium) -> Result<Self> {
        let noun = medium.noun();
        let own = Self::by_folder(source, Listing::of(source)?.files_of(medium)?.into(), noun)?;
        let Some((training, classes)) =
            training_classes(source, &own.classes).filter(|_| own.doubt.is_none())
        else {
            return Ok(own);
        };
        Ok(match super::classes::lacking_in_training(own.class_names(), &classes, &training) {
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
        let classes: Vec<_> = classes.iter().map(|class| class.as_ref().to_owned()).collect();
        let numbers: HashMap<_, _> = classes.iter().zip(0u32..).collect();
        if let Some((twice, _)) =
            classes.iter().zip(0..).find(|&(class, number)| numbers[class] != number)
        {
            return Err(Error::config(format_args!("the class {twice:?} is in the list twice")));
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
                    let path = self.files.describe(index);
                    let class = &self.classes[label as usize];
                    let known = listing(classes.iter());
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
            classes: classes.into(),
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
        info.meaning.set_classes(self.class_names());
        info
    }
}
