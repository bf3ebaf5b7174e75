//! What is annotated on one picture, where it was before the transform.

use ndarray::ArrayView2;

use super::outline::Outline;
use super::pixel_map::Patch;
use super::turn::Turn;
use crate::BoxError;
use crate::memory::Arena;

/// Something in a picture that has a box, as a step of a [`Transform`](super::Transform) sees it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Object {
    /// Its class.
    pub label: i64,
    /// Its box: left, top, right and bottom, in pixels.
    pub corners: [f32; 4],
    /// Whether COCO calls it a crowd.
    pub is_crowd: bool,
    /// Whether VOC calls it difficult.
    pub is_difficult: bool,
    /// Its place in the scene.
    pub(super) number: usize,
}

pub(super) struct SceneObject<'a> {
    pub object: Object,
    pub is_removed: bool,
    pub outline: Option<&'a Outline>,
    /// x, y and visibility, in the frame of the annotations.
    pub keypoints: &'a [[f32; 3]],
    /// The keypoint that each becomes in a mirror, as far as that is known.
    pub mirrored: &'a [usize],
}

/// The picture as those who annotated it saw it, and how it has been turned since.
#[derive(Clone, Copy)]
pub(super) struct AnnotationFrame {
    pub size: (usize, usize),
    pub turn: Turn,
}

pub(super) struct Scene<'a> {
    pub members: &'a mut [SceneObject<'a>],
    pub frame: AnnotationFrame,
    /// The class of each pixel, and that of padding.
    pub mask: Option<(Patch<'a, u16>, i64)>,
}

impl Scene<'_> {
    pub fn empty(size: (usize, usize)) -> Self {
        Self { members: &mut [], frame: AnnotationFrame { size, turn: Turn::NONE }, mask: None }
    }
}

impl AnnotationFrame {
    pub fn room_for_outlines<'a>(&self, arena: &'a Arena<'_>) -> Result<&'a mut [u8], BoxError> {
        let copies = if self.turn == Turn::NONE { 1 } else { 2 };
        Ok(arena.to_overwrite(copies * Outline::room(self.size))?)
    }

    /// The outline's pixels, turned as the picture was.
    pub fn draw<'a>(
        &self,
        outline: &Outline,
        room: &'a mut [u8],
    ) -> Result<Patch<'a, u8>, BoxError> {
        let (room, turned) = room.split_at_mut(Outline::room(self.size));
        let patch = outline.draw(self.size, room)?;
        let Some(pixels) =
            patch.pixels.to_slice().filter(|pixels| self.turn != Turn::NONE && !pixels.is_empty())
        else {
            return Ok(patch);
        };
        let ((left, top), (height, width)) = (patch.corner, patch.pixels.dim());
        let turned = &mut turned[..pixels.len()];
        self.turn.apply(pixels, (width, height), turned);
        let corners = [left, top, left + width, top + height].map(|at| at as f64);
        let [left, top, ..] = self.turn.matrix(self.size).bounds(corners);
        let (width, height) = self.turn.size_after((width, height));
        Ok(Patch {
            pixels: ArrayView2::from_shape((height, width), &*turned)?,
            corner: (left as usize, top as usize),
        })
    }
}
