//! A list of sound files and their labels.

use std::path::Path;

use super::dataset::Clips;
use super::transform::Transform;
use crate::Result;
use crate::label::LabeledFiles;
use crate::storage::{Listing, Medium};

/// Sound files in class folders, or in one flat folder. Clones share the list.
///
/// Each folder directly under the root is a class, numbered in byte order of the names, and holds files
/// at any depth. In a flat folder every label is −1. Files are numbered in byte order of their paths.
#[derive(Clone, Debug)]
pub struct AudioFolder(LabeledFiles);

impl AudioFolder {
    /// Lists a folder, a glob or a URL. A file counts if it has the extension of a sound file, in any
    /// letter case, or has an unknown one and such a file's first bytes.
    ///
    /// A folder such as `val` is numbered as the `train` beside it. If that lacks one of its classes, or
    /// its folders look like splits, a loader needs [`with_classes`](Self::with_classes).
    ///
    /// # Errors
    /// If it cannot be listed, has no sound files, or has some both in class folders and beside them.
    pub fn open(source: impl AsRef<Path>) -> Result<Self> {
        let files = Listing::of(source.as_ref())?.files_of(Medium::Audio)?;
        LabeledFiles::as_in_training(source.as_ref(), files, Medium::Audio.noun()).map(Self)
    }

    /// Numbers the classes by this list instead: that of the training folder, say.
    ///
    /// # Errors
    /// If a file's class is not in the list, or the list has a name twice.
    pub fn with_classes(self, classes: &[impl AsRef<str>]) -> Result<Self> {
        self.0.with_classes(classes, Medium::Audio.noun()).map(Self)
    }

    /// The names of the classes, by label. A flat folder has none.
    pub fn classes(&self) -> &[String] {
        self.0.class_names()
    }

    /// Each file's label.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = i64> + Clone {
        (0..self.0.len()).map(|index| self.0.label(index))
    }

    /// The path of a file, for messages.
    pub fn path(&self, index: usize) -> String {
        self.0.files.describe(index)
    }

    /// The dataset of these files after a transform, with the transform's
    /// [`fields`](Transform::fields) and then `label`.
    pub fn transform(&self, transform: Transform) -> Clips {
        Clips::new(self.0.clone(), Vec::new(), transform)
    }
}
