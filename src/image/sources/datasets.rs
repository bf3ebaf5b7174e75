//! Folders of pictures as datasets.

use std::sync::Arc;

use ndarray::{Ix0, Ix3};

use crate::folder::{FileList, FolderRecords};
use crate::image::annotated::Scenes;
use crate::image::output::ImageOutput;
use crate::image::{Labeled, PixelElement, Transform};
use crate::record::{CacheRoom, Form, Key, Keys, Output, RecordDataset, dataset_of_records};
use crate::source::Opaque;
use crate::storage::Kind;
use crate::values::{LabelOutput, LabelRule};
use crate::{BoxError, Context, Dataset, DiskStore, Error, Field, Row};

/// What a dataset of pictures is made of.
#[derive(Clone)]
pub(super) struct Parts<T> {
    records: Arc<FolderRecords>,
    keys: Keys,
    output: ImageOutput<T>,
    label: Option<LabelOutput>,
    cache: Option<CacheRoom>,
}

impl<T: PixelElement> Parts<T> {
    /// The first of the keys is the picture's.
    pub fn new(
        records: FolderRecords,
        keys: Keys,
        transform: Transform<T>,
        scenes: Option<Scenes>,
    ) -> Self {
        let output = ImageOutput::new(keys[0].clone(), transform, scenes);
        Self { records: Arc::new(records), keys, output, label: None, cache: None }
    }

    /// With the list's own labels. A loader is refused with `fault`.
    pub fn of_list(list: &FileList, transform: Transform<T>, fault: Option<Error>) -> Self {
        let mut keys = Keys::of(&[Key::FILE], Form::File(Kind::Picture));
        let label = list
            .has_labels
            .then(|| LabelOutput::new(&[FolderRecords::LABEL], LabelRule::Whole, &mut keys));
        let list = FileList { doubt: fault.or(list.doubt.clone()), ..list.clone() };
        Self { label, ..Self::new(FolderRecords::of_own_keys(list, &keys), keys, transform, None) }
    }

    fn dataset(&mut self) -> RecordDataset {
        self.output.reader.attach(&*self.records, self.cache.as_ref());
        let mut outputs: Vec<Box<dyn Output>> = vec![Box::new(self.output.clone())];
        outputs.extend(self.label.clone().map(|label| Box::new(label) as _));
        RecordDataset::new(self.records.clone(), &self.keys, outputs)
    }
}

/// The dataset that [`ImageFolder::transform`](super::ImageFolder::transform) makes. Clones share the cache.
#[derive(Clone)]
pub struct Images<T = f32> {
    parts: Parts<T>,
    dataset: RecordDataset,
}

/// The dataset that [`ImageFolder::multi_view`](super::ImageFolder::multi_view) makes. Clones share the cache.
#[derive(Clone)]
pub struct MultiView<T, const N: usize> {
    parts: Parts<T>,
    dataset: RecordDataset,
    transforms: [Transform<T>; N],
}

/// The dataset that [`AnnotatedFolder::transform`](super::AnnotatedFolder::transform) makes. Clones share the cache.
///
/// `docs/detection.md` lists its fields. Reach them by name, with [`Batch::array`](crate::Batch::array).
#[derive(Clone)]
pub struct AnnotatedImages<T = f32> {
    parts: Parts<T>,
    dataset: RecordDataset,
}

macro_rules! ways_to_keep_pictures {
    () => {
        fn with(mut self, change: impl FnOnce(&mut Parts<T>)) -> Self {
            change(&mut self.parts);
            Self { dataset: self.parts.dataset(), ..self }
        }

        /// Keeps decoded pictures, at three bytes a pixel, until they fill `bytes`. Random steps
        /// still run anew each time, and batches are the same on a hit as on a miss.
        pub fn cache(self, bytes: u64) -> Self {
            self.with(|parts| parts.cache = Some(CacheRoom::new(bytes, None)))
        }

        /// Keeps them in the store instead, for all ranks of a machine and for later runs, until its
        /// decoded pictures and tokens fill `bytes`. A file that has changed is decoded anew.
        pub fn cache_in(self, store: &DiskStore, bytes: u64) -> Self {
            self.with(|parts| parts.cache = Some(CacheRoom::new(bytes, Some(store))))
        }

        /// Remembers where each JPEG can be entered, in under 3 kB, so that later epochs decode only the
        /// crop. The pixels are the same. [`Transform::jpeg_index_in`] keeps that on disk instead.
        pub fn jpeg_index(self) -> Self {
            self.with(|parts| parts.output.reader.wants_indexes = true)
        }

        /// Shrinks every picture to this shorter side before the transform, so that more fit the
        /// cache. A smaller picture stays as it is.
        pub fn shrink_to(self, shorter_side: usize) -> Self {
            self.with(|parts| parts.output.reader.shorter_side = Some(shorter_side))
        }

        /// The bytes that the cache holds in memory now.
        pub fn cached_bytes(&self) -> u64 {
            self.parts.output.reader.cached_bytes()
        }
    };
}

impl<T: PixelElement> Images<T> {
    pub(super) fn new(list: &FileList, transform: Transform<T>) -> Self {
        let mut parts = Parts::of_list(list, transform.clone(), transform.shape().err());
        Self { dataset: parts.dataset(), parts }
    }

    ways_to_keep_pictures!();
}

impl<T: PixelElement, const N: usize> MultiView<T, N> {
    pub(super) fn new(list: &FileList, transforms: [Transform<T>; N]) -> Self {
        let first =
            transforms.first().cloned().unwrap_or_else(|| Transform::new().resize(1, 1).element());
        let mut parts =
            Parts::of_list(list, first, transforms.iter().find_map(|own| own.shape().err()));
        Self { dataset: parts.dataset(), parts, transforms }
    }

    ways_to_keep_pictures!();
}

impl<T: PixelElement> AnnotatedImages<T> {
    pub(super) fn new(mut parts: Parts<T>) -> Self {
        Self { dataset: parts.dataset(), parts }
    }

    ways_to_keep_pictures!();
}

impl<T: PixelElement> Dataset for Images<T> {
    dataset_of_records!(typed);
    type Layout = Labeled<T>;

    fn layout(&self) -> Labeled<T> {
        self.parts.output.transform.labeled()
    }

    fn fill(
        &self,
        index: usize,
        (mut image, mut label): Row<'_, Labeled<T>>,
        _: &mut Opaque,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        label.fill(self.parts.records.list.label(index));
        self.dataset.records.read(index, cx, &mut |record, cx| {
            self.parts.output.write_picture(record, image.view_mut(), cx)
        })
    }
}

impl<T: PixelElement, const N: usize> Dataset for MultiView<T, N> {
    dataset_of_records!(typed);
    type Layout = ([Field<T, Ix3>; N], Field<i64, Ix0>);

    fn layout(&self) -> Self::Layout {
        let view = |n: usize| {
            Field::new(format!("view{n}"), self.transforms[n].shape().unwrap_or_default())
        };
        (std::array::from_fn(view), Field::new("label", []))
    }

    fn fill(
        &self,
        index: usize,
        (mut views, mut label): Row<'_, Self::Layout>,
        _: &mut Opaque,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        label.fill(self.parts.records.list.label(index));
        self.dataset.records.read(index, cx, &mut |record, cx| {
            let mut held = None;
            let input =
                self.parts.output.reader.open(record, &mut held, cx)?.input.decoded(cx.arena)?;
            let mut pairs = self.transforms.iter().zip(&mut views);
            pairs.try_for_each(|(transform, view)| {
                transform.run(input, view.view_mut(), cx).map(drop)
            })
        })
    }
}

impl<T: PixelElement> Dataset for AnnotatedImages<T> {
    dataset_of_records!();
}

debug_by_name!(Images<T>, T);
debug_by_name!(MultiView<T, N>, T, const N: usize);
debug_by_name!(AnnotatedImages<T>, T);
