//! Folders of pictures as datasets.

use std::marker::PhantomData;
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
use crate::{BoxError, Context, Dataset, DiskStore, DynLayout, Error, Field, Row};

/// The key of a folder's pictures, and then that of their masks.
pub(super) fn file_keys(has_masks: bool) -> Keys {
    let names = [Key::FILE, FolderRecords::MASK];
    Keys::of(&names[..1 + usize::from(has_masks)], Form::File(Kind::Picture))
}

/// What a dataset of pictures is made of.
#[derive(Clone)]
pub(super) struct DatasetParts<T> {
    records: Arc<FolderRecords>,
    keys: Keys,
    output: ImageOutput<T>,
    label: Option<LabelOutput>,
    cache: Option<CacheRoom>,
    /// Only a [`MultiView`] has any.
    pub views: Vec<Transform<T>>,
}

impl<T: PixelElement> DatasetParts<T> {
    pub fn new(records: FolderRecords, transform: Transform<T>, scenes: Option<Scenes>) -> Self {
        let keys = file_keys(scenes.as_ref().is_some_and(|scenes| scenes.mask.is_some()));
        let output = ImageOutput::new(keys[0].clone(), transform, scenes);
        Self { records: records.into(), keys, output, label: None, cache: None, views: Vec::new() }
    }

    /// With the list's own labels. A loader is refused with `fault`.
    pub fn of_list(list: &FileList, transform: Transform<T>, fault: Option<Error>) -> Self {
        let mut keys = file_keys(false);
        let label = list
            .has_labels
            .then(|| LabelOutput::new(&[FolderRecords::LABEL], LabelRule::Whole, &mut keys));
        let list = FileList { doubt: fault.or(list.doubt.clone()), ..list.clone() };
        let records = FolderRecords::of_own_keys(list, &keys);
        Self { keys, label, ..Self::new(records, transform, None) }
    }

    pub fn build<L>(mut self) -> Images<T, L> {
        self.output.reader.attach(&*self.records, self.cache.as_ref());
        let mut outputs: Vec<Box<dyn Output>> = vec![Box::new(self.output.clone())];
        outputs.extend(self.label.clone().map(|label| Box::new(label) as _));
        let dataset = RecordDataset::new(self.records.clone(), &self.keys, outputs);
        Images { parts: self, dataset, layout: PhantomData }
    }
}

/// The dataset that [`ImageFolder::transform`](super::ImageFolder::transform) makes. Clones share the cache.
///
/// With another layout `L`, it is a [`MultiView`] or [`AnnotatedImages`].
#[derive(Clone)]
pub struct Images<T = f32, L = Labeled<T>> {
    parts: DatasetParts<T>,
    dataset: RecordDataset,
    layout: PhantomData<L>,
}

/// The dataset that [`ImageFolder::multi_view`](super::ImageFolder::multi_view) makes.
pub type MultiView<T, const N: usize> = Images<T, ([Field<T, Ix3>; N], Field<i64, Ix0>)>;

/// The dataset that [`AnnotatedFolder::transform`](super::AnnotatedFolder::transform) makes.
///
/// `docs/detection.md` lists its fields. Reach them by name, with [`Batch::array`](crate::Batch::array).
pub type AnnotatedImages<T = f32> = Images<T, DynLayout>;

impl<T: PixelElement, L> Images<T, L> {
    /// Keeps decoded pictures, at three bytes a pixel, until they fill `bytes`. Random steps
    /// still run anew each time, and batches are the same on a hit as on a miss.
    pub fn cache(self, bytes: u64) -> Self {
        DatasetParts { cache: Some(CacheRoom::new(bytes, None)), ..self.parts }.build()
    }

    /// Keeps them in the store instead, for all ranks of a machine and for later runs, until its
    /// decoded pictures and tokens fill `bytes`. A file that has changed is decoded anew.
    pub fn cache_in(self, store: &DiskStore, bytes: u64) -> Self {
        DatasetParts { cache: Some(CacheRoom::new(bytes, Some(store))), ..self.parts }.build()
    }

    /// Remembers where each JPEG can be entered, in under 3 kB, so that later epochs decode only the
    /// crop. The pixels are the same. [`Transform::jpeg_index_in`] keeps that on disk instead.
    pub fn jpeg_index(mut self) -> Self {
        self.parts.output.reader.wants_indexes = true;
        self.parts.build()
    }

    /// Shrinks every picture to this shorter side before the transform, so that more fit the
    /// cache. A smaller picture stays as it is.
    pub fn shrink_to(mut self, shorter_side: usize) -> Self {
        self.parts.output.reader.shorter_side = Some(shorter_side);
        self.parts.build()
    }

    /// The bytes that the cache holds in memory now.
    pub fn cached_bytes(&self) -> u64 {
        self.parts.output.reader.cached_bytes()
    }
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
            Field::new(format!("view{n}"), self.parts.views[n].shape().unwrap_or_default())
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
            let mut pairs = self.parts.views.iter().zip(&mut views);
            pairs.try_for_each(|(transform, view)| {
                transform.run(input, view.view_mut(), cx).map(drop)
            })
        })
    }
}

impl<T: PixelElement> Dataset for AnnotatedImages<T> {
    dataset_of_records!();
}

debug_by_name!(Images<T, L>, T, L);
