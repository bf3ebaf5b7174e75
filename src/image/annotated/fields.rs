//! The fields of an annotated picture, and how each is written.

use ndarray::{ArrayViewMut3, Axis, Ix3, s};

use super::annotations::{Annotations, Format};
use super::scenes::Scenes;
use crate::image::{Canvas, PixelElement, Transform};
use crate::record::Record;
use crate::{BoxError, Field, FieldMut, FieldSpec, FieldsMut, Ragged};

/// A field after `image`.
#[derive(Clone, Copy)]
enum Part {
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
    /// They begin with `image`, which has no part.
    pub fields: Vec<FieldSpec>,
    parts: Vec<Part>,
}

impl TargetFields {
    pub fn new<T: PixelElement>(scenes: Scenes, transform: &Transform<T>) -> Self {
        let (parts, fields) = fields(&scenes, transform);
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

/// What all but a few crowded pictures have at most, if those have far more. Masks are too large for every
/// batch to have room for the crowds.
fn usual_objects(all: &Annotations) -> Option<usize> {
    let mut counts: Vec<_> = all.sheets.iter().map(|sheet| sheet.objects.len()).collect();
    counts.sort_unstable();
    let usual = *counts.get(counts.len().checked_sub(1 + counts.len().div_ceil(200))?)?;
    Some(usual.max(1)).filter(|usual| counts[counts.len() - 1] > 2 * usual)
}

fn fields<T: PixelElement>(
    scenes: &Scenes,
    transform: &Transform<T>,
) -> (Vec<Part>, Vec<FieldSpec>) {
    let recipe = &transform.recipe;
    let (width, height) = recipe.size.unwrap_or((1, 1));
    let mut fields: Vec<(Part, FieldSpec)> = Vec::new();
    if let Some((all, _)) = &scenes.objects {
        let most = all.sheets.iter().map(|sheet| sheet.objects.len()).max().unwrap_or(0).max(1);
        fields.push((Part::Boxes, Ragged::<f32, _>::new("boxes", [most, 4]).into()));
        fields.push((
            Part::BoxLabels,
            Ragged::<i64, _>::new("box_labels", [most]).pad_value(-1).into(),
        ));
        if all.format != Format::Yolo {
            let name = if all.format == Format::Coco { "box_crowd" } else { "box_difficult" };
            fields.push((Part::BoxFlags, Ragged::<u8, _>::new(name, [most]).into()));
        }
        if scenes.targets.keypoints {
            let count =
                all.objects().map(|object| object.keypoints().len()).max().unwrap_or(0).max(1);
            fields.push((
                Part::Keypoints { count },
                Ragged::<f32, _>::new("keypoints", [most, count, 3]).into(),
            ));
        }
        if scenes.targets.instance_masks {
            fields.push((
                Part::BoxMasks,
                Ragged::<u8, _>::new("box_masks", [most, height, width])
                    .growing_from(usual_objects(all))
                    .into(),
            ));
        }
        if all.sheets.iter().all(|sheet| sheet.id.is_some()) {
            fields.push((Part::ImageId, Field::<i64, _>::new("image_id", []).into()));
        }
        fields.push((Part::SourceSize, Field::<i64, _>::new("source_size", [2]).into()));
    }
    if scenes.mask.is_some() {
        fields.push((Part::Mask, Field::<i64, _>::new("mask", [height, width]).into()));
    }

    let mut image: FieldSpec =
        Field::<T, _>::new("image", recipe.format.shape((width, height))).into();
    if let Some(multiple) = recipe.pads_batches_to {
        fields.push((Part::ImageSize, Field::<i64, _>::new("image_size", [2]).into()));
        image.vary(usize::from(!recipe.format.channels_last), multiple, fields.len(), T::default());
        for (to_sizes, (part, spec)) in fields.iter_mut().rev().enumerate() {
            match part {
                Part::BoxMasks => spec.vary(1, multiple, to_sizes, 0u8),
                Part::Mask => spec.vary(0, multiple, to_sizes, scenes.mask_fill()),
                _ => {}
            }
        }
    }
    let (parts, specs): (_, Vec<_>) = fields.into_iter().unzip();
    (parts, [image].into_iter().chain(specs).collect())
}

impl Part {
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
                    let plane = ArrayViewMut3::from_shape((1, room.0, room.1), plane)?;
                    if let Some(outline) = scene.members[object.number].outline {
                        let patch = scene.frame.draw(outline, outlines)?;
                        map.draw(
                            patch.pixels,
                            patch.corner,
                            plane.slice_move(s![0, ..height, ..width]),
                            None,
                        );
                    }
                }
            }
            Self::Mask => {
                let plane = out.into_array::<i64, Ix3>()?.index_axis_move(Axis(0), 0);
                if let Some((classes, fill)) = canvas.scene.mask {
                    canvas.pixel_map()?.draw(
                        classes,
                        (0, 0),
                        plane.slice_move(s![..height, ..width]),
                        Some(fill),
                    );
                }
            }
        }
        Ok(())
    }
}
