//! Annotated pictures as a dataset.

use super::fields::{Facts, Part, fields, mask_fill};
use super::folder::AnnotatedFolder;
use super::placing::Placing;
use crate::image::decode::Original;
use crate::image::decode::read_whole;
use crate::image::scene::Scene;
use crate::image::supply::Supply;
use crate::image::{PixelElement, Transform};
use crate::order::fingerprint;
use crate::source::Opaque;
use crate::{
    Ahead, BoxError, Context, Dataset, DiskStore, DynLayout, Error, FieldsMut, SourceInfo, Stage,
};

/// The dataset that [`AnnotatedFolder::transform`] makes. Clones share the cache.
///
/// `docs/detection.md` lists its fields. Reach them by name, with [`Batch::array`](crate::Batch::array).
#[derive(Clone)]
pub struct AnnotatedImages<T = f32> {
    folder: AnnotatedFolder,
    supply: Supply,
    transform: Transform<T>,
    parts: Vec<Part>,
    layout: DynLayout,
}

impl AnnotatedFolder {
    /// The dataset of these pictures after a transform, which their boxes, keypoints and masks follow.
    pub fn transform<T: PixelElement>(&self, transform: Transform<T>) -> AnnotatedImages<T> {
        let (recipe, (parts, specs)) = (&transform.recipe, fields(self, &transform));
        let supply = Supply::new(&self.pictures, recipe.decoding, recipe.index_store.clone());
        AnnotatedImages {
            folder: self.clone(),
            supply,
            transform,
            parts,
            layout: DynLayout::new(specs),
        }
    }
}

impl<T: PixelElement> AnnotatedImages<T> {
    /// As [`Images::cache`](crate::image::Images::cache). Masks are read anew each time.
    pub fn cache(self, bytes: u64) -> Self {
        Self { supply: self.supply.cached(bytes), ..self }
    }

    /// As [`Images::cache_in`](crate::image::Images::cache_in).
    pub fn cache_in(self, store: &DiskStore, bytes: u64) -> Self {
        Self { supply: self.supply.cached_in(store, bytes), ..self }
    }

    /// As [`Images::jpeg_index`](crate::image::Images::jpeg_index).
    pub fn jpeg_index(self) -> Self {
        Self { supply: self.supply.indexed(), ..self }
    }

    /// As [`Images::shrink_to`](crate::image::Images::shrink_to).
    pub fn shrink_to(self, shorter_side: usize) -> Self {
        Self { supply: self.supply.shrunk_to(shorter_side), ..self }
    }

    #[cfg(feature = "open")]
    pub(crate) fn keeping(self, keeping: &crate::image::Keeping<'_>) -> Self {
        Self { supply: self.supply.keeping(keeping), ..self }
    }

    fn scene<'a, 'c: 'a>(
        &'a self,
        index: usize,
        original: Original,
        cx: &Context<'c>,
    ) -> Result<Scene<'a>, BoxError> {
        let is_turned = self.transform.recipe.decoding.exif_orientation;
        let placing = Placing { original, is_turned, before_exif: self.folder.targets.before_exif };
        let mut scene = Scene::empty(original.size);
        if let Some((all, files)) = &self.folder.objects {
            let sheet = &all.sheets[index];
            let placed = placing.objects(all, sheet, cx.arena);
            (scene.frame, scene.members) =
                placed.map_err(|cause| Error::at(files.describe(sheet.file), cause))?;
        }
        if let Some((files, numbers)) = &self.folder.masks {
            let read = || {
                cx.stage(Stage::Read);
                let file = read_whole(files, numbers[index], cx.arena)?;
                cx.stage(Stage::Decode);
                placing.mask(file, cx.arena)
            };
            let classes =
                read().map_err(|cause| Error::at(files.describe(numbers[index]), cause))?;
            scene.mask = Some((classes, mask_fill(&self.folder)));
        }
        Ok(scene)
    }
}

impl<T: PixelElement> Dataset for AnnotatedImages<T> {
    type Layout = DynLayout;
    type State = Opaque;

    fn len(&self) -> usize {
        self.supply.len()
    }

    fn layout(&self) -> DynLayout {
        self.layout.clone()
    }

    fn state(&self) -> Result<Opaque, BoxError> {
        Ok(Opaque(()))
    }

    fn fill(
        &self,
        index: usize,
        mut out: FieldsMut<'_>,
        _: &mut Opaque,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let mut held = None;
        let opened = self.supply.open(index, &mut held, cx)?;
        let scene = self.scene(index, opened.original, cx)?;
        let mut canvas =
            self.transform.canvas(opened.input, cx)?.following(scene, opened.original.size);
        self.transform.run_steps(&mut canvas, cx.rng())?;
        // The margin lets a box of exactly one pixel stay, whichever way it was rounded.
        canvas.retain_objects(|object| {
            let [left, top, right, bottom] = object.corners;
            (right - left).min(bottom - top) > 0.9995
        });

        let image = out.next().ok_or_else(|| Error::config("the row lacks a picture"))?;
        let (width, height) = self.transform.write_within(&mut canvas, image.into_slice()?)?;
        let id =
            self.folder.objects.as_ref().and_then(|(all, _)| all.sheets[index].id).unwrap_or(0);
        let facts = Facts { label: self.folder.pictures.label(index), id, room: (height, width) };
        self.parts.iter().zip(out).try_for_each(|(part, field)| part.write(&canvas, &facts, field))
    }

    fn fetch_ahead(&self, index: usize) -> Ahead {
        let mask =
            self.folder.masks.iter().map(|(files, numbers)| files.fetch_ahead(numbers[index]));
        mask.chain([self.supply.fetch_ahead(index)]).collect()
    }

    fn describe(&self, index: usize) -> Option<String> {
        Some(self.folder.path(index))
    }

    fn info(&self) -> SourceInfo {
        let mut info = self.supply.info(self.transform.largest_shape().err());
        // Detectors take large pictures, and each step makes another.
        let (width, height) = self.transform.recipe.size.unwrap_or_default();
        info.scratch_bytes += 8 * width as u64 * height as u64;
        if let Some((all, files)) = &self.folder.objects {
            info.held_bytes +=
                all.sheets.iter().map(|sheet| sheet.held_bytes()).sum::<u64>() + files.held_bytes();
            let counts = all.sheets.iter().map(|sheet| sheet.objects.len() as u64);
            info.fingerprint = fingerprint(counts.chain([info.fingerprint]));
        }
        if let Some((files, numbers)) = &self.folder.masks {
            info.held_bytes += files.held_bytes() + size_of_val(&**numbers) as u64;
            info.fetch_bytes = info.fetch_bytes.max(files.fetch_bytes());
        }
        info
    }
}

debug_by_name!(AnnotatedImages<T>, T);
