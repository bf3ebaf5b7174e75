//! A picture's boxes, keypoints and masks, as they are after the steps so far.

use ndarray::{ArrayView2, ArrayViewMut2};

use super::canvas::Canvas;
use super::pixel_map::{Patch, PixelMap};
use super::scene::Object;
use crate::BoxError;

/// Only the pictures of an [`AnnotatedFolder`](super::AnnotatedFolder) have objects or a mask.
impl<'a> Canvas<'a> {
    /// The objects that are still in the picture, with their boxes where they are now.
    pub fn objects(&self) -> impl Iterator<Item = Object> + Clone {
        let kept = self.scene.members.iter().filter(|member| !member.is_removed);
        kept.filter_map(|member| self.moved(member.object))
    }

    fn moved(&self, object: Object) -> Option<Object> {
        Some(Object { corners: self.geometry.map_box(object.corners)?, ..object })
    }

    /// Removes each object that does not pass, with its label, its keypoints and its mask.
    pub fn retain_objects(&mut self, mut keep: impl FnMut(&Object) -> bool) {
        for number in 0..self.scene.members.len() {
            let member = &self.scene.members[number];
            let stays =
                !member.is_removed && self.moved(member.object).is_some_and(|now| keep(&now));
            self.scene.members[number].is_removed = !stays;
        }
    }

    /// The x, y and visibility of each keypoint of one of the [`objects`](Self::objects). One that is
    /// not labelled, or has left the picture, is all 0. In a mirror, left and right ones change places.
    pub fn keypoints(&self, object: &Object) -> impl Iterator<Item = [f32; 3]> {
        let member = self.scene.members.get(object.number);
        let (points, mirrored) =
            member.map_or((&[][..], &[][..]), |own| (own.keypoints, own.mirrored));
        let turn = self.scene.frame.turn.matrix(self.scene.frame.size);
        let is_mirrored = self.geometry.is_mirrored() != turn.is_mirror();
        (0..points.len()).map(move |number| {
            let partner = mirrored.get(number).filter(|_| is_mirrored);
            let [x, y, visibility] =
                *partner.and_then(|&other| points.get(other)).unwrap_or(&points[number]);
            let now = self.geometry.map_point(turn.apply((x.into(), y.into())));
            now.filter(|_| visibility > 0.0)
                .map_or([0.0; 3], |(x, y)| [x as f32, y as f32, visibility])
        })
    }

    /// Draws one of the [`objects`](Self::objects) at the current size: 1 inside it, and 0 outside.
    /// None unless [instance masks](super::Targets::instance_masks) were asked for.
    ///
    /// # Errors
    /// If there is no memory for it.
    pub fn object_mask(&self, object: &Object) -> Result<Option<ArrayView2<'a, u8>>, BoxError> {
        let Some(outline) = self.scene.members.get(object.number).and_then(|own| own.outline)
        else {
            return Ok(None);
        };
        let patch =
            self.scene.frame.draw(outline, self.scene.frame.room_for_outlines(self.arena)?)?;
        self.drawn(patch, 0).map(Some)
    }

    /// Draws the class of each pixel at the current size, if the picture has a mask.
    ///
    /// # Errors
    /// If there is no memory for it.
    pub fn mask(&self) -> Result<Option<ArrayView2<'a, i64>>, BoxError> {
        self.scene.mask.map(|(classes, fill)| self.drawn(classes, fill)).transpose()
    }

    fn drawn<A: Copy, B: bytemuck::Pod + From<A>>(
        &self,
        patch: Patch<'_, A>,
        rest: B,
    ) -> Result<ArrayView2<'a, B>, BoxError> {
        let (shape, values) =
            ((self.height(), self.width()), self.arena.to_overwrite(self.height() * self.width())?);
        self.pixel_map()?.draw(patch, ArrayViewMut2::from_shape(shape, &mut *values)?, Some(rest));
        Ok(ArrayView2::from_shape(shape, values)?)
    }

    pub(super) fn pixel_map(&self) -> Result<PixelMap<'a>, BoxError> {
        self.arena.claim(self.geometry.pixel_map_bytes())?;
        Ok(self.geometry.pixel_map())
    }
}
