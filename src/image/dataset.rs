//! A folder of pictures as a dataset.

use ndarray::{Ix0, Ix3};

use super::supply::Supply;
use super::{Labeled, PixelElement, Transform};
use crate::label::LabeledFiles;
use crate::source::Opaque;
use crate::{Ahead, BoxError, Context, Dataset, DiskStore, Field, Row, SourceInfo};

/// The dataset that [`ImageFolder::transform`](super::ImageFolder::transform) makes. Clones share the cache.
#[derive(Clone)]
pub struct Images<T = f32> {
    supply: Supply,
    transform: Transform<T>,
}

/// The dataset that [`ImageFolder::multi_view`](super::ImageFolder::multi_view) makes. Clones share the cache.
#[derive(Clone)]
pub struct MultiView<T, const N: usize> {
    supply: Supply,
    transforms: [Transform<T>; N],
}

macro_rules! listed_in_folder {
    () => {
        type State = Opaque;

        fn len(&self) -> usize {
            self.supply.len()
        }
        fn state(&self) -> Result<Opaque, BoxError> {
            Ok(Opaque(()))
        }
        fn fetch_ahead(&self, index: usize) -> Ahead {
            self.supply.fetch_ahead(index)
        }
        fn describe(&self, index: usize) -> Option<String> {
            Some(self.supply.list.files.describe(index))
        }
    };
}

impl<T: PixelElement> Images<T> {
    pub(super) fn new(list: &LabeledFiles, transform: Transform<T>) -> Self {
        let recipe = &transform.recipe;
        Self { supply: Supply::new(list, recipe.decoding, recipe.index_store.clone()), transform }
    }

    /// Keeps decoded pictures, at three bytes a pixel, until they fill `bytes`. Random steps
    /// still run anew each time, and batches are the same on a hit as on a miss.
    pub fn cache(self, bytes: u64) -> Self {
        Self { supply: self.supply.cached(bytes), ..self }
    }

    /// Keeps them in the store instead, for all ranks of a machine and for later runs, until its
    /// decoded pictures and tokens fill `bytes`. A file that has changed is decoded anew.
    pub fn cache_in(self, store: &DiskStore, bytes: u64) -> Self {
        Self { supply: self.supply.cached_in(store, bytes), ..self }
    }

    /// Remembers where each JPEG can be entered, in under 3 kB, so that later epochs decode only the
    /// crop. The pixels are the same. [`Transform::jpeg_index_in`] keeps that on disk instead.
    pub fn jpeg_index(self) -> Self {
        Self { supply: self.supply.indexed(), ..self }
    }

    /// Shrinks every picture to this shorter side before the transform, so that more fit the
    /// cache. A smaller picture stays as it is.
    pub fn shrink_to(self, shorter_side: usize) -> Self {
        Self { supply: self.supply.shrunk_to(shorter_side), ..self }
    }

    #[cfg(feature = "open")]
    pub(crate) fn keeping(self, keeping: &super::Keeping<'_>) -> Self {
        Self { supply: self.supply.keeping(keeping), ..self }
    }

    pub(crate) fn fill_picture(
        &self,
        index: usize,
        image: ndarray::ArrayViewMut3<'_, T>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let mut held = None;
        self.transform.run(self.supply.open(index, &mut held, cx)?.input, image, cx).map(drop)
    }

    /// The bytes that the cache holds in memory now.
    pub fn cached_bytes(&self) -> u64 {
        self.supply.cached_bytes()
    }
}

impl<T: PixelElement> Dataset for Images<T> {
    type Layout = Labeled<T>;
    listed_in_folder!();

    fn layout(&self) -> Labeled<T> {
        self.transform.labeled()
    }

    fn fill(
        &self,
        index: usize,
        (image, mut label): Row<'_, Labeled<T>>,
        _: &mut Opaque,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        label.fill(self.supply.list.label(index));
        self.fill_picture(index, image, cx)
    }

    fn info(&self) -> SourceInfo {
        self.supply.info(self.transform.shape().err())
    }
}

impl<T: PixelElement, const N: usize> MultiView<T, N> {
    pub(super) fn new(list: &LabeledFiles, transforms: [Transform<T>; N]) -> Self {
        let decoding = transforms.first().map(|first| first.recipe.decoding).unwrap_or_default();
        Self { supply: Supply::new(list, decoding, None), transforms }
    }

    /// As [`Images::cache`].
    pub fn cache(self, bytes: u64) -> Self {
        Self { supply: self.supply.cached(bytes), ..self }
    }

    /// As [`Images::cache_in`].
    pub fn cache_in(self, store: &DiskStore, bytes: u64) -> Self {
        Self { supply: self.supply.cached_in(store, bytes), ..self }
    }

    /// As [`Images::shrink_to`].
    pub fn shrink_to(self, shorter_side: usize) -> Self {
        Self { supply: self.supply.shrunk_to(shorter_side), ..self }
    }

    /// As [`Images::cached_bytes`].
    pub fn cached_bytes(&self) -> u64 {
        self.supply.cached_bytes()
    }
}

impl<T: PixelElement, const N: usize> Dataset for MultiView<T, N> {
    type Layout = ([Field<T, Ix3>; N], Field<i64, Ix0>);
    listed_in_folder!();

    fn layout(&self) -> Self::Layout {
        let view = |n: usize| {
            Field::new(format!("view{n}"), self.transforms[n].shape().unwrap_or_default())
        };
        (std::array::from_fn(view), Field::new("label", []))
    }

    fn fill(
        &self,
        index: usize,
        (views, mut label): Row<'_, Self::Layout>,
        _: &mut Opaque,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        label.fill(self.supply.list.label(index));
        let mut held = None;
        let input = self.supply.open(index, &mut held, cx)?.input.decoded(cx.arena)?;
        self.transforms
            .iter()
            .zip(views)
            .try_for_each(|(transform, view)| transform.run(input, view, cx).map(drop))
    }

    fn info(&self) -> SourceInfo {
        self.supply.info(self.transforms.iter().find_map(|transform| transform.shape().err()))
    }
}

debug_by_name!(Images<T>, T);
debug_by_name!(MultiView<T, N>, T, const N: usize);
