//! The fields of an annotated picture, and how each is written.

use ndarray::{ArrayViewMut2, Axis, Ix3, s};

use super::annotations::{Annotations, Format};
use super::scenes::Scenes;
use crate::image::{Canvas, PixelElement, Transform};
use crate::record::Record;
use crate::{BoxError, Field, FieldMut, FieldSpec, FieldsMut, Ragged};

/// A field after `image`.
#[derive(Clone, Copy)]
enum TargetField {
    Boxes,
    BoxLabels,
    /// `box_crowd` or `box_difficult`.
    BoxFlags,
    Keypoints {
        count: usize,
    },
    BoxMasks,
    Mask,
    ImageId,
    SourceSize,
    ImageSize,
}

#[derive(Clone)]
pub(in crate::image) struct TargetFields {
    pub scenes: Scenes,
    /// They begin with `image`.
    pub fields: Vec<FieldSpec>,
    /// What each field after `image` holds.
    parts: Vec<TargetField>,
}

impl TargetFields {
    pub fn new<T: PixelElement>(scenes: Scenes, transform: &Transform<T>) -> Self {
        let recipe = &transform.recipe;
        let (width, height) = recipe.size.unwrap_or((1, 1));
        let image = Field::<T, _>::new("image", recipe.format.shape((width, height)));
        let (mut parts, mut fields) = (Vec::new(), vec![FieldSpec::from(image)]);
        let mut add = |part, field| {
            parts.push(part);
            fields.push(field);
        };
        if let Some((all, _)) = &scenes.objects {
            let most = all.sheets.iter().map(|sheet| sheet.objects.len()).max().unwrap_or(0).max(1);
            add(TargetField::Boxes, Ragged::<f32, _>::new("boxes", [most, 4]).into());
            add(
                TargetField::BoxLabels,
                Ragged::<i64, _>::new("box_labels", [most]).pad_value(-1).into(),
            );
            if all.format != Format::Yolo {
                let name = if all.format == Format::Coco { "box_crowd" } else { "box_difficult" };
                add(TargetField::BoxFlags, Ragged::<u8, _>::new(name, [most]).into());
            }
            if scenes.targets.keypoints {
                let count =
                    all.objects().map(|object| object.keypoints().len()).max().unwrap_or(0).max(1);
                let points = Ragged::<f32, _>::new("keypoints", [most, count, 3]);
                add(TargetField::Keypoints { count }, points.into());
            }
            if scenes.targets.instance_masks {
                let masks = Ragged::<u8, _>::new("box_masks", [most, height, width]);
                add(TargetField::BoxMasks, masks.growing_from(usual_objects(all)).into());
            }
            if all.sheets.iter().all(|sheet| sheet.id.is_some()) {
                add(TargetField::ImageId, Field::<i64, _>::new("image_id", []).into());
            }
            add(TargetField::SourceSize, Field::<i64, _>::new("source_size", [2]).into());
        }
        if scenes.mask.is_some() {
            add(TargetField::Mask, Field::<i64, _>::new("mask", [height, width]).into());
        }
        if let Some(multiple) = recipe.pads_batches_to {
            add(TargetField::ImageSize, Field::<i64, _>::new("image_size", [2]).into());
            let height_axis = usize::from(!recipe.format.channels_last);
            fields[0].vary(height_axis, multiple, Some(parts.len()), T::default());
            for (to_sizes, (part, spec)) in parts.iter().zip(&mut fields[1..]).rev().enumerate() {
                match part {
                    TargetField::BoxMasks => spec.vary(1, multiple, Some(to_sizes), 0u8),
                    TargetField::Mask => spec.vary(0, multiple, Some(to_sizes), scenes.mask_fill()),
                    _ => {}
                }
            }
        }
        Self { scenes, fields, parts }
    }

    /// Writes those after `image`. `room` is the height and width that each picture has room for.
    pub fn write(
        &self,
        record: Record<'_>,
        canvas: &Canvas<'_>,
        room: (usize, usize),
        row: &mut FieldsMut<'_>,
    ) -> Result<(), BoxError> {
        let id = self.scenes.sheet(record).and_then(|sheet| sheet.id).unwrap_or(0);
        self.parts.iter().zip(row).try_for_each(|(part, field)| part.write(canvas, id, room, field))
    }
}

/// The most objects in any but the fullest 0.5% of the pictures, if the fullest has over twice as many. Masks are too
/// large for every batch to have room for those of the fullest picture.
fn usual_objects(all: &Annotations) -> Option<usize> {
    let mut counts: Vec<_> = all.sheets.iter().map(|sheet| sheet.objects.len()).collect();
    counts.sort_unstable();
    let usual = *counts.get(counts.len().checked_sub(1 + counts.len().div_ceil(200))?)?;
    Some(usual.max(1)).filter(|usual| counts[counts.len() - 1] > 2 * usual)
}

impl TargetField {
    fn write(
        self,
        canvas: &Canvas<'_>,
        id: i64,
        room: (usize, usize),
        out: FieldMut<'_>,
    ) -> Result<(), BoxError> {
        let (height, width) = (canvas.height(), canvas.width());
        let pair = |(height, width): (usize, usize)| [height as i64, width as i64];
        match self {
            Self::ImageId => out.into_slice()?.fill(id),
            Self::SourceSize => {
                out.into_slice()?.copy_from_slice(&pair(canvas.geometry.source_size()))
            }
            Self::ImageSize => out.into_slice()?.copy_from_slice(&pair((height, width))),
            Self::Boxes => {
                let mut row = out.into_ragged()?;
                canvas.objects().try_for_each(|object| row.extend_from_slice(&object.corners))?
            }
            Self::BoxLabels => {
                let mut row = out.into_ragged()?;
                canvas.objects().try_for_each(|object| row.push(object.label))?
            }
            Self::BoxFlags => {
                let mut row = out.into_ragged()?;
                canvas
                    .objects()
                    .try_for_each(|own| row.push(u8::from(own.is_crowd || own.is_difficult)))?
            }
            Self::Keypoints { count } => {
                let mut row = out.into_ragged::<f32>()?;
                for object in canvas.objects() {
                    let places = row.extend_zeroed(3 * count)?.as_chunks_mut().0;
                    places
                        .iter_mut()
                        .zip(canvas.keypoints(&object))
                        .for_each(|(place, point)| *place = point);
                }
            }
            Self::BoxMasks => {
                let (mut row, scene, map) =
                    (out.into_ragged::<u8>()?, &canvas.scene, canvas.pixel_map()?);
                let outlines = scene.frame.room_for_outlines(canvas.arena)?;
                let area = room.0 * room.1;
                // All at once, so that a batch with too little room learns how much to make.
                let planes =
                    row.extend_to_overwrite(canvas.objects().count() * area)?.chunks_mut(area);
                for (object, plane) in canvas.objects().zip(planes) {
                    plane.fill(0);
                    let plane = ArrayViewMut2::from_shape(room, plane)?;
                    if let Some(outline) = scene.members[object.number].outline {
                        let patch = scene.frame.draw(outline, outlines)?;
                        map.draw(patch, plane.slice_move(s![..height, ..width]), None);
                    }
                }
            }
            Self::Mask => {
                let plane = out.into_array::<i64, Ix3>()?.index_axis_move(Axis(0), 0);
                if let Some((classes, fill)) = canvas.scene.mask {
                    let shown = plane.slice_move(s![..height, ..width]);
                    canvas.pixel_map()?.draw(classes, shown, Some(fill));
                }
            }
        }
        Ok(())
    }
}
