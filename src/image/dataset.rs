//! A folder of pictures as a dataset.

use std::sync::Arc;

use ndarray::{Ix0, Ix3};
use once_cell::sync::OnceCell;

use super::cache::Cache;
use super::decode::{DecodeOptions, Input, scratch_bytes_for, typical_scratch_bytes};
use super::picture::Picture;
use super::sizing::with_shorter_side;
use super::{Canvas, ImageFolder, Interpolation, Labeled, PixelElement, Transform};
use crate::error::catch;
use crate::order::fingerprint;
use crate::source::Opaque;
use crate::{Ahead, BoxError, Context, Dataset, Error, Field, Row, SourceInfo, Stage};

const PROBED_PICTURES: usize = 5;
/// Enough for the headers of a photo, with its thumbnail and colour profile.
const PROBED_BYTES: u64 = 1 << 20;

/// Where decoded pictures come from: the files, or the cache.
#[derive(Clone)]
struct Supply {
    folder: ImageFolder,
    decoding: DecodeOptions,
    cache: Option<Arc<Cache>>,
    shorter_side: Option<usize>,
    scratch_bytes: OnceCell<u64>,
}

impl Supply {
    fn new(folder: &ImageFolder, decoding: DecodeOptions) -> Self {
        Self {
            folder: folder.clone(),
            decoding,
            cache: None,
            shorter_side: None,
            scratch_bytes: OnceCell::new(),
        }
    }

    fn cached(mut self, bytes: u64) -> Self {
        self.cache = Some(Arc::new(Cache::new(self.folder.labels.len(), bytes)));
        self
    }

    fn shrunk_to(mut self, shorter_side: usize) -> Self {
        self.shorter_side = Some(shorter_side);
        // What a clone has stored is of another size.
        self.cache = self.cache.map(|cache| Arc::new(cache.emptied()));
        self
    }

    fn cached_bytes(&self) -> u64 {
        self.cache.as_ref().map_or(0, |cache| cache.used_bytes())
    }

    fn input<'a, 'c: 'a>(&'a self, index: usize, cx: &Context<'c>) -> Result<Input<'a>, BoxError> {
        if let Some(hit) = self.cache.as_ref().and_then(|cache| cache.get(index)) {
            return Ok(hit);
        }
        cx.stage(Stage::Read);
        let bytes = self.folder.read(index, cx.arena)?;
        cx.stage(Stage::Decode);
        let input = Input::open(bytes, &self.decoding, cx.arena)?;
        if self.cache.is_none() && self.shorter_side.is_none() {
            return Ok(input);
        }
        // A miss must give a hit's pixels, and fail or not whether the cache is full or not. So it
        // always decodes and shrinks the whole picture.
        let picture = shrunk(input, self.shorter_side, self.decoding, cx)?;
        self.cache.iter().for_each(|cache| cache.offer(index, &picture));
        Ok(Input::Raster(picture.into_raster()))
    }

    fn fetch_ahead(&self, index: usize) -> Ahead {
        let is_cached = self.cache.as_ref().is_some_and(|cache| cache.get(index).is_some());
        if is_cached { Ahead::default() } else { self.folder.files.fetch_ahead(index) }
    }

    fn probe_scratch(&self) -> u64 {
        let spread: [_; PROBED_PICTURES] =
            std::array::from_fn(|number| number * self.folder.labels.len() / PROBED_PICTURES);
        let probe = |head: std::io::Result<(Vec<u8>, u64)>| {
            let (head, len) = head?;
            Ok(scratch_bytes_for(&head, len))
        };
        // A bad picture fails in its batch, where the error policy applies.
        let heads = self.folder.files.heads(&spread, PROBED_BYTES);
        typical_scratch_bytes(heads.map(|head| catch(|| probe(head)).unwrap_or(0)))
    }

    fn info(&self, refusal: Option<Error>) -> SourceInfo {
        let ImageFolder { files, labels, .. } = &self.folder;
        let cache =
            self.cache.as_ref().map_or(0, |cache| cache.most_bytes(self.decoding.max_pixels));
        SourceInfo {
            fingerprint: fingerprint(
                [files.fingerprint()].into_iter().chain(labels.iter().map(|&label| label.into())),
            ),
            scratch_bytes: *self.scratch_bytes.get_or_init(|| self.probe_scratch()),
            held_bytes: cache.saturating_add(files.held_bytes() + size_of_val(&**labels) as u64),
            fetch_bytes: files.fetch_bytes(),
            refusal: refusal.or_else(|| {
                (self.shorter_side == Some(0))
                    .then(|| Error::config("cannot shrink pictures to a side of 0"))
            }),
            ..SourceInfo::default()
        }
    }
}

/// The whole picture, scaled down if its shorter side is longer than `side`.
pub(super) fn shrunk<'a, 'c: 'a>(
    input: Input<'a>,
    side: Option<usize>,
    decoding: DecodeOptions,
    cx: &Context<'c>,
) -> Result<Picture<'a>, BoxError> {
    let (mut canvas, size) =
        (Canvas::new(input, decoding, Interpolation::Bilinear, cx), input.size());
    if let Some(side) = side.filter(|&side| side < size.0.min(size.1)) {
        let (width, height) = with_shorter_side(size, side);
        canvas.resize(height, width)?;
    }
    let picture = canvas.picture()?;
    Ok(Picture { pixels: std::mem::take(&mut picture.pixels), ..*picture })
}

/// The dataset that [`ImageFolder::transform`] makes. Clones share the cache.
#[derive(Clone)]
pub struct Images<T = f32> {
    supply: Supply,
    transform: Transform<T>,
}

/// The dataset that [`ImageFolder::multi_view`] makes. Clones share the cache.
#[derive(Clone)]
pub struct MultiView<T, const N: usize> {
    supply: Supply,
    transforms: [Transform<T>; N],
}

macro_rules! listed_in_folder {
    () => {
        type State = Opaque;

        fn len(&self) -> usize {
            self.supply.folder.labels.len()
        }
        fn state(&self) -> Result<Opaque, BoxError> {
            Ok(Opaque(()))
        }
        fn fetch_ahead(&self, index: usize) -> Ahead {
            self.supply.fetch_ahead(index)
        }
        fn describe(&self, index: usize) -> Option<String> {
            Some(self.supply.folder.path(index))
        }
    };
}

impl<T: PixelElement> Images<T> {
    pub(super) fn new(folder: &ImageFolder, transform: Transform<T>) -> Self {
        Self { supply: Supply::new(folder, transform.recipe.decoding), transform }
    }

    /// Keeps decoded pictures, at three bytes a pixel, until they fill `bytes`. Random steps
    /// still run anew each time, and batches are the same on a hit as on a miss.
    pub fn cache(self, bytes: u64) -> Self {
        Self { supply: self.supply.cached(bytes), ..self }
    }

    /// Shrinks every picture to this shorter side before the transform, so that more fit the
    /// cache. A smaller picture stays as it is.
    pub fn shrink_to(self, shorter_side: usize) -> Self {
        Self { supply: self.supply.shrunk_to(shorter_side), ..self }
    }

    pub(crate) fn fill_picture(
        &self,
        index: usize,
        image: ndarray::ArrayViewMut3<'_, T>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        self.transform.run(self.supply.input(index, cx)?, image, cx).map(drop)
    }

    /// The bytes that the cache holds now.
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
        label.fill(self.supply.folder.labels[index].into());
        self.fill_picture(index, image, cx)
    }

    fn info(&self) -> SourceInfo {
        self.supply.info(self.transform.shape().err())
    }
}

impl<T: PixelElement, const N: usize> MultiView<T, N> {
    pub(super) fn new(folder: &ImageFolder, transforms: [Transform<T>; N]) -> Self {
        let decoding = transforms.first().map(|first| first.recipe.decoding).unwrap_or_default();
        Self { supply: Supply::new(folder, decoding), transforms }
    }

    /// As [`Images::cache`].
    pub fn cache(self, bytes: u64) -> Self {
        Self { supply: self.supply.cached(bytes), ..self }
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
        label.fill(self.supply.folder.labels[index].into());
        let input = self.supply.input(index, cx)?.decoded(cx.arena)?;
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
