//! The field `image`, and those of any boxes and masks.

use ndarray::{ArrayViewMut3, ArrayViewMut4};

use super::annotated::{Scenes, TargetFields};
use super::decode::Opened;
use super::reader::PictureReader;
use super::{PictureOutput, PixelElement, ShapeBuckets, Transform};
use crate::context::Length;
use crate::error::require;
use crate::record::{CacheRoom, Keeps, Key, Output, Record, Records, next_field};
use crate::{Ahead, BoxError, Context, FieldSpec, FieldsMut, Result, SourceInfo};

#[derive(Clone)]
pub(crate) struct ImageOutput<T> {
    pub reader: PictureReader,
    pub(super) transform: Transform<T>,
    /// None for a plain picture of one size.
    targets: Option<TargetFields>,
    /// How often the transform is drawn, if the field has an axis for that.
    pub views: Option<usize>,
    buckets: Option<ShapeBuckets>,
}

impl<T: PixelElement> ImageOutput<T> {
    pub fn new(key: Key, transform: Transform<T>, scenes: Option<Scenes>) -> Self {
        let recipe = &transform.recipe;
        let scenes = scenes.or_else(|| recipe.pads_batches_to.map(|_| Scenes::default()));
        Self {
            reader: PictureReader::new(key, recipe.decoding, recipe.index_store.clone()),
            targets: scenes.map(|scenes| TargetFields::new(scenes, &transform)),
            transform,
            views: None,
            buckets: None,
        }
    }

    pub fn in_buckets(
        key: Key,
        transform: Transform<T>,
        scenes: Option<Scenes>,
        buckets: ShapeBuckets,
    ) -> Self {
        let has_scenes = scenes.is_some();
        let own = Self::new(key, buckets.make_room_in(transform), scenes);
        Self { targets: own.targets.filter(|_| has_scenes), buckets: Some(buckets), ..own }
    }

    /// For a picture whose size may vary, or that has targets.
    fn write_scene(
        &self,
        opened: Opened<'_>,
        record: Record<'_>,
        row: &mut FieldsMut<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let (image, mut canvas) = (next_field(row)?, self.transform.canvas(opened.input, cx)?);
        if let Some(targets) = &self.targets {
            let is_turned = self.transform.recipe.decoding.exif_orientation;
            let scene = targets.scenes.scene(record, opened.original, is_turned, cx)?;
            canvas = canvas.following(scene, opened.original.size);
        }
        if let Some(buckets) = &self.buckets {
            let shape = *cx.bucket.get_or_insert_with(|| buckets.nearest(opened.original.size));
            buckets.cover(shape, &mut canvas, cx.rng())?;
            self.transform.run_steps(&mut canvas, cx.rng())?;
            require!(
                [canvas.height(), canvas.width()] == shape,
                "the buckets set the size, so the transform may not change it"
            );
            // Nothing is stated for a picture that turns out damaged, whose bucket may be another.
            canvas.pixels()?;
            require!(
                image.state_plane(shape),
                "its batch has pictures of another bucket; let the loader choose the batches, and give it no sampler"
            );
        } else {
            self.transform.run_steps(&mut canvas, cx.rng())?;
        }
        // The margin lets a box of exactly one pixel stay, whichever way it was rounded.
        canvas.retain_objects(|object| {
            let [left, top, right, bottom] = object.corners;
            (right - left).min(bottom - top) > 0.9995
        });
        let (width, height) = self.transform.write_within(&mut canvas, image.into_slice()?)?;
        self.targets.as_ref().map_or(Ok(()), |own| own.write(record, &canvas, (height, width), row))
    }

    pub(super) fn write_picture(
        &self,
        record: Record<'_>,
        image: ArrayViewMut3<'_, T>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let mut held = None;
        self.transform.run(self.reader.open(record, &mut held, cx)?.input, image, cx).map(drop)
    }
}

impl<T: PixelElement> PictureOutput for ImageOutput<T> {
    fn reader(&self) -> &PictureReader {
        &self.reader
    }

    fn write_opened(
        &self,
        opened: Opened<'_>,
        record: Record<'_>,
        row: &mut FieldsMut<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        if self.targets.is_some() || self.buckets.is_some() {
            return self.write_scene(opened, record, row, cx);
        }
        let (views, [first, second, third]) = (self.views.unwrap_or(1), self.transform.shape()?);
        let mut all = ArrayViewMut4::from_shape(
            (views, first, second, third),
            next_field(row)?.into_slice()?,
        )?;
        let input = if views > 1 { opened.decoded(cx.arena)? } else { opened }.input;
        all.outer_iter_mut().try_for_each(|view| self.transform.run(input, view, cx).map(drop))
    }
}

impl<T: PixelElement> Output for ImageOutput<T> {
    fn fields(&self) -> Result<Vec<FieldSpec>> {
        let shape = self.transform.largest_shape()?;
        require!(self.reader.shorter_side != Some(0), "cannot shrink pictures to a side of 0");
        let is_plain = self.targets.is_none() && self.buckets.is_none();
        require!(self.views != Some(0), "there must be at least one view");
        require!(
            self.views.is_none() || is_plain,
            "views go with neither boxes, masks nor sizes that vary"
        );
        if let Some(targets) = &self.targets {
            return Ok(targets.fields.clone());
        }
        let mut field =
            FieldSpec::new("image", T::DTYPE, &[self.views.as_slice(), &shape].concat());
        if self.buckets.is_some() {
            field.vary(
                usize::from(!self.transform.recipe.format.channels_last),
                1,
                None,
                T::default(),
            );
        }
        Ok(vec![field])
    }

    fn write(
        &self,
        record: Record<'_>,
        row: &mut FieldsMut<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        if let Some(buckets) = self.buckets.as_ref().filter(|_| cx.length == Length::AskedFor) {
            let [height, width] = buckets.nearest(self.reader.size(record, cx)?);
            cx.length = Length::Shape((height << 16 | width) as u32);
            return Ok(());
        }
        let mut held = None;
        self.write_opened(self.reader.open(record, &mut held, cx)?, record, row, cx)
    }

    fn write_bytes(
        &self,
        record: Record<'_>,
        out: &mut [u8],
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let image =
            ArrayViewMut3::from_shape(self.transform.shape()?, bytemuck::cast_slice_mut(out))?;
        cx.arena.for_a_while(|arena| {
            self.write_picture(
                record,
                image,
                &mut Context::new(arena, cx.rng.clone(), cx.epoch, cx.clock),
            )
        })
    }

    fn keeps(&self) -> Keeps {
        Keeps::DecodedFiles
    }

    fn describe(&self, records: Option<&dyn Records>, info: &mut SourceInfo) {
        self.reader.describe(records, info);
        info.has_shape_buckets |= self.buckets.is_some();
        // Each step makes another picture, which adds up for several views, or large ones as detectors take.
        let (width, height) = self.transform.recipe.size.unwrap_or_default();
        let are_large = self.targets.is_some() || self.buckets.is_some();
        let pictures = self.views.unwrap_or(are_large.into()) as u64;
        info.scratch_bytes += pictures.saturating_mul(8 * width as u64 * height as u64);
        if let Some(targets) = &self.targets {
            targets.scenes.describe(info);
        }
    }

    fn attach(&mut self, records: &dyn Records, cache: Option<&CacheRoom>) -> Result<()> {
        self.reader.attach(records, cache);
        Ok(())
    }

    fn fetch_ahead(&self, record: Record<'_>) -> Ahead {
        let mask = self.targets.iter().map(|targets| targets.scenes.fetch_ahead(record));
        mask.chain([self.reader.fetch_ahead(record)]).collect()
    }
}
