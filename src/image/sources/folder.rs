//! A list of picture files and their labels.

use std::path::Path;

use super::datasets::DatasetParts;
use super::{Images, MultiView};
use crate::Result;
use crate::folder::FileList;
use crate::image::{PixelElement, Transform};
use crate::storage::Medium;

/// Pictures in class folders, or in one flat folder. Clones share the list.
///
/// Each folder directly under the root is a class, numbered in byte order of the names, and holds
/// pictures at any depth. In a flat folder every label is −1. Pictures are numbered in byte order of
/// their paths.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # for class in ["train/ant", "train/bee", "val/bee"] {
/// #     std::fs::create_dir_all(folder.path().join(class))?;
/// #     std::fs::copy("docs/gallery.png", folder.path().join(class).join("a.png"))?;
/// # }
/// # std::env::set_current_dir(&folder)?;
/// use batchwell::image::{ImageFolder, Transform};
///
/// let train = ImageFolder::open("train")?;
/// let valid = ImageFolder::open("val")?.with_classes(train.classes())?;
/// assert!(valid.labels().eq([1]));
/// let (train, valid) = (train.transform(Transform::train(224)), valid.transform(Transform::eval(224)));
/// # Ok::<(), batchwell::BoxError>(())
/// ```
#[derive(Clone, Debug)]
pub struct ImageFolder(pub(crate) FileList);

impl ImageFolder {
    /// Lists a folder, a glob or a URL. A file counts if it has a picture's extension, in any letter
    /// case, or has an unknown one and a picture's first bytes.
    ///
    /// A folder such as `val` is numbered as the `train` beside it. If that lacks one of its classes, or
    /// its folders look like splits, a loader needs [`with_classes`](Self::with_classes).
    ///
    /// # Errors
    /// If it cannot be listed, has no pictures, or has some both in class folders and beside them.
    pub fn open(source: impl AsRef<Path>) -> Result<Self> {
        FileList::open(source.as_ref(), Medium::Pictures).map(Self)
    }

    /// Takes the pictures from two columns of a CSV file, in its order. Paths are relative to the
    /// file, unless they are absolute. Whole numbers are the labels themselves; any other labels
    /// are class names, numbered in byte order.
    ///
    /// # Errors
    /// If the file or a column cannot be read, a path or a label is empty, a label is negative, or
    /// the labels are fractions, which `batchwell::open` reads.
    #[cfg(feature = "csv")]
    pub fn from_csv(
        file: impl AsRef<Path>,
        options: &crate::table::CsvOptions,
        path_column: &str,
        label_column: &str,
    ) -> Result<Self> {
        use crate::folder::{FolderRecords, PathRule};
        use crate::record::{Form, Keys, Record};
        use crate::values::{LabelOutput, MAX_NUMBERED_CLASS, Survey};

        let table = crate::table::Table::csv(&file, options)?;
        let mut keys = Keys::of(&[path_column], Form::File(Medium::Pictures.kind()));
        let rule = Survey::of_one_class(&table, label_column, &[])?;
        let label = LabelOutput::new(&[label_column], rule, &mut keys);
        let check = |record: Record<'_>| {
            match label.number(record)? {
            0..=MAX_NUMBERED_CLASS => Ok(()),
            other => Err(format!(
                "the label {other} is not from 0 to {MAX_NUMBERED_CLASS}; renumber the classes, or name them"
            )
            .into()),
        }
        };
        let records = FolderRecords::listed(&table, &keys, PathRule::default(), &check)?;
        let (labels, classes) = label.classes_of(&records, &[])?.unwrap_or_default();
        Ok(Self(records.list.labeled(labels, &classes)))
    }

    /// Numbers the classes by this list instead: that of the training folder, say.
    ///
    /// # Errors
    /// If a picture's class is not in the list, or the list has a name twice.
    pub fn with_classes(self, classes: &[impl AsRef<str>]) -> Result<Self> {
        self.0.with_classes(classes, Medium::Pictures.noun()).map(Self)
    }

    /// The names of the classes, by label. A flat folder has none.
    pub fn classes(&self) -> &[String] {
        self.0.class_names()
    }

    /// Each picture's label.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = i64> + Clone {
        (0..self.0.len()).map(|index| self.0.label(index))
    }

    /// The path of a picture, for messages.
    pub fn path(&self, index: usize) -> String {
        self.0.files.describe(index)
    }

    /// The dataset of these pictures after a transform, with the fields `image` and `label`.
    pub fn transform<T: PixelElement>(&self, transform: Transform<T>) -> Images<T> {
        DatasetParts::of_list(&self.0, transform.clone(), transform.shape().err()).build()
    }

    /// A dataset that decodes each picture once and gives one view for each transform, as the
    /// fields `view0`, `view1`, … and `label`. The first transform's decoding settings apply.
    pub fn multi_view<T: PixelElement, const N: usize>(
        &self,
        transforms: [Transform<T>; N],
    ) -> MultiView<T, N> {
        let first =
            transforms.first().cloned().unwrap_or_else(|| Transform::new().resize(1, 1).element());
        let fault = transforms.iter().find_map(|own| own.shape().err());
        let mut parts = DatasetParts::of_list(&self.0, first, fault);
        parts.views = transforms.into();
        parts.build()
    }
}
