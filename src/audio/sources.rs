//! The ready-made sources of sound, for use from Rust. They put a container and outputs together, as `open` does.

use std::path::Path;
use std::sync::Arc;

use super::output::AudioOutput;
use super::stretch::StretchKeys;
use super::transform::Transform;
use crate::folder::{FileList, FolderRecords};
use crate::record::{CacheRoom, Form, Key, Keys, Output, RecordDataset, dataset_of_records};
use crate::storage::{Kind, Medium};
use crate::values::{LabelOutput, LabelRule};
use crate::{Dataset, DiskStore, Result};

/// Sound files in class folders, or in one flat folder. Clones share the list.
///
/// Each folder directly under the root is a class, numbered in byte order of the names, and holds files
/// at any depth. In a flat folder every label is −1. Files are numbered in byte order of their paths.
#[derive(Clone, Debug)]
pub struct AudioFolder(FileList);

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
        FileList::open(source.as_ref(), Medium::Audio).map(Self)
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
        Clips::new(self.0.clone(), transform, None)
    }
}

/// The dataset that [`AudioFolder::transform`] makes. Clones share the cache.
///
/// With [`Buckets`](crate::Buckets), it gives its lengths from the files' headers, without decoding.
#[derive(Clone)]
pub struct Clips {
    list: FileList,
    transform: Transform,
    dataset: RecordDataset,
}

impl Clips {
    fn new(list: FileList, transform: Transform, cache: Option<CacheRoom>) -> Self {
        let mut keys = Keys::of(&[Key::FILE], Form::File(Kind::Audio));
        let mut sound =
            AudioOutput::new(keys[0].clone(), StretchKeys::default(), transform.clone());
        let label = LabelOutput::new(&[FolderRecords::LABEL], LabelRule::Whole, &mut keys);
        let records = Arc::new(FolderRecords::of_own_keys(list.clone(), &keys));
        sound.keep_in(&*records, cache.as_ref());
        let outputs: Vec<Box<dyn Output>> = vec![Box::new(sound), Box::new(label)];
        Self { list, transform, dataset: RecordDataset::new(records, &keys, outputs) }
    }

    /// Keeps decoded and resampled clips, at four bytes a sample, until they fill `bytes`. Random steps
    /// still run anew each time, and a clip that is cropped at random is not kept.
    pub fn cache(self, bytes: u64) -> Self {
        Self::new(self.list, self.transform, Some(CacheRoom::new(bytes, None)))
    }

    /// Keeps them in the store instead, for all ranks of a machine and for later runs. A file that has
    /// changed is decoded anew.
    pub fn cache_in(self, store: &DiskStore, bytes: u64) -> Self {
        Self::new(self.list, self.transform, Some(CacheRoom::new(bytes, Some(store))))
    }
}

impl Dataset for Clips {
    dataset_of_records!();
}

debug_by_name!(Clips);
