//! The field `image`, and those of any boxes and masks.

use ndarray::{ArrayViewMut3, Axis, Ix4};

use super::annotated::{Scenes, TargetFields};
use super::reader::PictureReader;
use super::{PixelElement, Transform};
use crate::error::require;
use crate::record::{CacheRoom, Key, Output, Record, Records, next_field};
use crate::{Ahead, BoxError, Context, FieldSpec, FieldsMut, Result, SourceInfo};

#[derive(Clone)]
pub(crate) struct ImageOutput<T> {
    pub reader: PictureReader,
    pub(super) transform: Transform<T>,
    /// None for a plain picture of one size.
    targets: Option<TargetFields>,
}

impl<T: PixelElement> ImageOutput<T> {
    pub fn new(key: Key, transform: Transform<T>, scenes: Option<Scenes>) -> Self {
        let recipe = &transform.recipe;
        let scenes = scenes.or_else(|| recipe.pads_batches_to.map(|_| Scenes::default()));
        Self {
            reader: PictureReader::new(key, recipe.decoding, recipe.index_store.clone()),
            targets: scenes.map(|scenes| TargetFields::new(scenes, &transform)),
            transform,
        }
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

impl<T: PixelElement> Output for ImageOutput<T> {
    fn fields(&self) -> Result<Vec<FieldSpec>> {
        self.transform.largest_shape()?;
        require!(self.reader.shorter_side != Some(0), "cannot shrink pictures to a side of 0");
        match &self.targets {
            Some(targets) => Ok(targets.fields.clone()),
            None => Ok(vec![self.transform.field("image")?.into()]),
        }
    }

    fn write(
        &self,
        record: Record<'_>,
        row: &mut FieldsMut<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let image = next_field(row)?;
        let Some(targets) = &self.targets else {
            return self.write_picture(
                record,
                image.into_array::<T, Ix4>()?.index_axis_move(Axis(0), 0),
                cx,
            );
        };
        let mut held = None;
        let opened = self.reader.open(record, &mut held, cx)?;
        let is_turned = self.transform.recipe.decoding.exif_orientation;
        let scene = targets.scenes.scene(record, opened.original, is_turned, cx)?;
        let mut canvas =
            self.transform.canvas(opened.input, cx)?.following(scene, opened.original.size);
        self.transform.run_steps(&mut canvas, cx.rng())?;
        // The margin lets a box of exactly one pixel stay, whichever way it was rounded.
        canvas.retain_objects(|object| {
            let [left, top, right, bottom] = object.corners;
            (right - left).min(bottom - top) > 0.9995
        });
        let (width, height) = self.transform.write_within(&mut canvas, image.into_slice()?)?;
        targets.write(record, &canvas, (height, width), row)
    }

    fn describe(&self, records: Option<&dyn Records>, info: &mut SourceInfo) {
        self.reader.describe(records, info);
        if let Some(targets) = &self.targets {
            // Detectors take large pictures, and each step makes another.
            let (width, height) = self.transform.recipe.size.unwrap_or_default();
            info.scratch_bytes += 8 * width as u64 * height as u64;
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
