//! A list of picture files and their labels.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use crate::memory::Arena;

use super::{Images, MultiView, PixelElement, Transform, is_picture};
use crate::error::require;
use crate::label;
use crate::storage::kinds::{extension, without_compression};
use crate::storage::{Files, Kind, Listing};
use crate::util::listing;
use crate::{BoxError, ByteSize, Error, Result};

const MAX_FILE_BYTES: u64 = 1 << 30;

/// What often lies beside pictures, in numbers that would make looking inside each slow.
const OTHER_EXTENSIONS: [&str; 6] = ["xml", "md", "cls", "mat", "yaml", "ini"];

/// Pictures in class folders, or in one flat folder. Clones share the list.
///
/// Each folder directly under the root is a class, numbered in byte order of the names, and holds
/// pictures at any depth. In a flat folder every label is 0. Pictures are numbered in byte order of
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
pub struct ImageFolder {
    pub(super) files: Arc<Files>,
    pub(super) labels: Arc<[u32]>,
    pub(super) classes: Arc<[String]>,
}

impl ImageFolder {
    /// Lists a folder, a glob or a URL. A file counts if it has a picture's extension, in any letter
    /// case, or has an unknown one and a picture's first bytes.
    ///
    /// # Errors
    /// If it cannot be listed, has no pictures, or has some both in class folders and beside them.
    pub fn open(source: impl AsRef<Path>) -> Result<Self> {
        Self::by_folder(Self::pictures_in(Listing::of(source.as_ref())?)?)
    }

    pub(crate) fn pictures_in(Listing { source, mut files }: Listing) -> Result<Files> {
        files.remove(&other_files(&files));
        files.require_some(&source, "pictures (JPEG, PNG, WebP, BMP, TIFF or GIF)")
    }

    pub(crate) fn by_folder(files: Files) -> Result<Self> {
        let (labels, classes) = label::by_folder(&files, "picture")?;
        Ok(Self { files: Arc::new(files), labels, classes })
    }

    /// There is one label for each file.
    pub(crate) fn with_labels(files: Files, labels: Arc<[u32]>, classes: &[String]) -> Self {
        Self { files: Arc::new(files), labels, classes: classes.into() }
    }

    /// Numbers the classes by this list instead: that of the training folder, say.
    ///
    /// # Errors
    /// If a picture's class is not in the list, or the list has a name twice.
    pub fn with_classes(self, classes: &[impl AsRef<str>]) -> Result<Self> {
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
                    "{}: this picture is in no class folder",
                    self.path(index)
                ))),
                Some(None) => {
                    let (path, class, known) =
                        (self.path(index), &self.classes[label as usize], listing(classes.iter()));
                    Err(Error::data(format_args!(
                        "{path}: the class {class:?} is unknown; the classes are {known}"
                    )))
                }
            }
        });
        Ok(Self { labels: labels.collect::<Result<_>>()?, classes, files: self.files })
    }

    /// The names of the classes, by label. A flat folder has none.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// Each picture's label.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = i64> + Clone {
        self.labels.iter().map(|&label| label.into())
    }

    /// The path of a picture, for messages.
    pub fn path(&self, index: usize) -> String {
        self.files.describe(index)
    }

    /// The dataset of these pictures after a transform, with the fields `image` and `label`.
    pub fn transform<T: PixelElement>(&self, transform: Transform<T>) -> Images<T> {
        Images::new(self, transform)
    }

    /// A dataset that decodes each picture once and gives one view for each transform, as the
    /// fields `view0`, `view1`, … and `label`. The first transform's decoding settings apply.
    pub fn multi_view<T: PixelElement, const N: usize>(
        &self,
        transforms: [Transform<T>; N],
    ) -> MultiView<T, N> {
        MultiView::new(self, transforms)
    }
}

pub(super) fn read_whole<'a>(
    files: &Files,
    index: usize,
    arena: &'a Arena<'a>,
) -> Result<&'a [u8], BoxError> {
    let file = files.open(index)?;
    if file.len() > MAX_FILE_BYTES {
        let (len, limit) = (ByteSize(file.len()), ByteSize(MAX_FILE_BYTES));
        return Err(format!("the file has {len}, over the limit of {limit}").into());
    }
    let bytes = arena.to_overwrite(file.len() as usize)?;
    file.read_exact_at(bytes, 0)?;
    Ok(bytes)
}

/// The files that are no pictures by their names or by their first bytes. One that cannot be read
/// is not among them, so that the failure is reported.
fn other_files(files: &Files) -> Vec<usize> {
    let (mut others, mut unknown) = (Vec::new(), Vec::new());
    for index in 0..files.len() {
        let name = files.name(index);
        let is_other = |known: &&str| known.eq_ignore_ascii_case(extension(&name));
        match Kind::of_name(&name) {
            Some(Kind::Picture) if name.ends_with(without_compression(&name)) => {}
            _ if files.is_named_outright(index) => unknown.push(index),
            Some(Kind::Text | Kind::Json | Kind::Csv | Kind::Array) => others.push(index),
            _ if OTHER_EXTENSIONS.iter().any(is_other) => others.push(index),
            _ => unknown.push(index),
        }
    }
    for (&index, head) in unknown.iter().zip(files.heads(&unknown, 32)) {
        others.extend(head.is_ok_and(|(head, _)| !is_picture(&head)).then_some(index));
    }
    others.sort_unstable();
    others
}
