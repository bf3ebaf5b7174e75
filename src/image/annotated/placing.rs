//! Lays a picture's annotations and mask on the picture, once its size and its turn are known.

use bumpalo::collections::Vec as ArenaVec;
use ndarray::ArrayView2;

use super::annotations::{Annotation, Annotations, Format, Sheet};
use crate::BoxError;
use crate::image::decode::Original;
use crate::image::matrix::Matrix;
use crate::image::pixel_map::Patch;
use crate::image::png::Header;
use crate::image::scene::{AnnotationFrame, Object, SceneObject};
use crate::image::turn::Turn;
use crate::memory::Arena;

pub(super) struct Placing {
    pub original: Original,
    /// Whether the picture has been turned as its EXIF tag says.
    pub is_turned: bool,
    pub before_exif: bool,
}

impl Placing {
    /// Finds whether annotations or a mask were made on the picture as it is stored, or upright. Their `stated` size
    /// decides, if the two sizes differ, and otherwise `is_stored` does.
    fn frame(
        &self,
        stated: Option<(usize, usize)>,
        is_stored: bool,
        what: &str,
    ) -> Result<AnnotationFrame, String> {
        let Original { size, turn } = self.original;
        let other_size = turn.size_after(size);
        let is_as_shown = match stated {
            Some((width, height)) if ![size, other_size].contains(&(width, height)) => {
                return Err(format!(
                    "{what} {width}×{height}, but the picture is {}×{}",
                    size.0, size.1
                ));
            }
            Some(stated) if size != other_size => stated == size,
            _ => !(is_stored && self.is_turned),
        };
        Ok(match is_as_shown {
            true => AnnotationFrame { size, turn: Turn::NONE },
            false => AnnotationFrame {
                size: other_size,
                turn: if self.is_turned { turn } else { turn.inverse() },
            },
        })
    }

    pub fn objects<'a>(
        &self,
        all: &'a Annotations,
        sheet: &'a Sheet,
        arena: &'a Arena<'a>,
    ) -> Result<(AnnotationFrame, &'a mut [SceneObject<'a>]), BoxError> {
        if let Some(fault) = &sheet.fault {
            return Err((**fault).into());
        }
        let frame = self.frame(sheet.stated_size, self.before_exif, "it is for a picture of")?;
        arena.claim((sheet.objects.len() * size_of::<SceneObject<'_>>()) as u64)?;
        let mut members = ArenaVec::with_capacity_in(sheet.objects.len(), arena.bump());
        for annotation in &sheet.objects {
            let corners = box_in_picture(annotation, all.format, frame)
                .map_err(|cause| format!("{}: {cause}", all.format.place(annotation.place)))?;
            let object = Object {
                label: annotation.label.into(),
                corners,
                is_crowd: annotation.is_flagged && all.format == Format::Coco,
                is_difficult: annotation.is_flagged && all.format == Format::Voc,
                number: members.len(),
            };
            let mut keypoints = annotation.keypoints();
            if all.format == Format::Yolo && !keypoints.is_empty() {
                let (in_pixels, (width, height)) =
                    (arena.to_overwrite(keypoints.len())?, frame.size);
                for (own, &[x, y, seen]) in in_pixels.iter_mut().zip(keypoints) {
                    *own = [x * width as f32, y * height as f32, seen];
                }
                keypoints = in_pixels;
            }
            members.push(SceneObject {
                object,
                is_removed: corners[0] >= corners[2] || corners[1] >= corners[3],
                outline: annotation.outline(),
                keypoints,
                mirrored: all
                    .mirrored_keypoints
                    .get(annotation.label as usize)
                    .map_or(&[], |own| own),
            });
        }
        Ok((frame, members.into_bump_slice_mut()))
    }

    pub fn mask<'a>(&self, file: &[u8], arena: &'a Arena<'a>) -> Result<Patch<'a, u16>, BoxError> {
        let header = Header::of_mask(file)?;
        let (size, own_turn) =
            ((header.width, header.height), Turn::of_exif(header.metadata.orientation()));
        // A mask with a tag of its own is turned by that, as a picture is.
        let turn = match own_turn {
            Turn::NONE => self.frame(Some(size), self.before_exif, "the mask is")?.turn,
            _ => {
                let own_turn = if self.is_turned { own_turn } else { Turn::NONE };
                let frame = self.frame(Some(own_turn.size_after(size)), false, "the mask is")?;
                if frame.turn != Turn::NONE {
                    return Err("the mask's EXIF tag turns it otherwise than the picture".into());
                }
                own_turn
            }
        };
        let mut classes = header.class_numbers(arena)?;
        if turn != Turn::NONE {
            let turned = arena.to_overwrite(classes.len())?;
            turn.apply(classes, size, turned);
            classes = turned;
        }
        let (width, height) = turn.size_after(size);
        Ok(Patch { pixels: ArrayView2::from_shape((height, width), classes)?, corner: (0, 0) })
    }
}

/// The box in pixels of the picture as it is shown, cut to that.
fn box_in_picture(
    annotation: &Annotation,
    format: Format,
    AnnotationFrame { size, turn }: AnnotationFrame,
) -> Result<[f32; 4], String> {
    annotation.outline().map_or(Ok(()), |outline| outline.check(size))?;
    let (width, height) = (size.0 as f64, size.1 as f64);
    let to_pixels =
        if format == Format::Yolo { Matrix::scale(width, height) } else { Matrix::scale(1.0, 1.0) };
    let [left, top, right, bottom] = to_pixels.bounds(annotation.corners.map(f64::from));
    if right < 0.0 || bottom < 0.0 || left > width || top > height {
        return Err(format!(
            "the box from ({left:.1}, {top:.1}) to ({right:.1}, {bottom:.1}) lies outside the picture, which is {width}×{height}"
        ));
    }
    let inside = [left.max(0.0), top.max(0.0), right.min(width), bottom.min(height)];
    Ok(turn.matrix(size).bounds(inside).map(|at| at as f32))
}
