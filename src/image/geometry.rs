//! Where a transform moved things, so that masks and boxes can follow.

use bumpalo::Bump;
use ndarray::{ArrayView2, ArrayViewMut2};

use super::matrix::Matrix;
use super::pixel_map::{Move, Patch, PixelMap};
use crate::error::require;
use crate::{Error, Result};

/// What [`Transform::apply`](super::Transform::apply) did to one picture's geometry.
///
/// Coordinates are in pixels from the top left corner of the upright picture.
#[derive(Debug)]
pub struct Geometry<'a> {
    source_size: (usize, usize),
    moves: bumpalo::collections::Vec<'a, Move>,
}

impl<'a> Geometry<'a> {
    pub(super) fn new(source_size: (usize, usize), arena: &'a Bump) -> Self {
        Self { source_size, moves: bumpalo::collections::Vec::new_in(arena) }
    }

    pub(super) fn push(&mut self, forward: Matrix, size_after: (usize, usize)) {
        self.moves.push(Move { forward, size_before: self.size(), size_after, is_resize: false });
    }

    pub(super) fn push_resize(&mut self, size_after: (usize, usize)) {
        let (size_before, (width, height)) = (self.size(), size_after);
        let forward = Matrix::scale(
            width as f64 / size_before.0 as f64,
            height as f64 / size_before.1 as f64,
        );
        self.moves.push(Move { forward, size_before, size_after, is_resize: true });
    }

    pub(super) fn is_mirrored(&self) -> bool {
        self.moves.iter().filter(|step| step.forward.is_mirror()).count() % 2 == 1
    }

    /// None if it has left the picture at any step.
    pub(super) fn map_point(&self, point: (f64, f64)) -> Option<(f64, f64)> {
        let within = |(x, y): (f64, f64), (width, height): (usize, usize)| {
            let is_within = |at: f64, side: usize| (-1e-6..=side as f64 + 1e-6).contains(&at);
            (is_within(x, width) && is_within(y, height)).then_some((x, y))
        };
        let start = within(point, self.source_size)?;
        self.moves
            .iter()
            .try_fold(start, |at, step| within(step.forward.apply(at), step.size_after))
    }

    pub(super) fn pixel_map(&self) -> PixelMap<'a> {
        PixelMap::new(&self.moves, self.size(), self.moves.bump())
    }

    /// The most memory that [`pixel_map`](Self::pixel_map) takes, apart from a few rows.
    pub(super) fn pixel_map_bytes(&self) -> u64 {
        let turns = |step: &Move| step.forward.0[1] != 0.0 || step.forward.0[3] != 0.0;
        let (width, height) = self.size();
        if self.moves.iter().any(turns) { 8 * width as u64 * height as u64 } else { 0 }
    }

    fn size(&self) -> (usize, usize) {
        self.moves.last().map_or(self.source_size, |last| last.size_after)
    }

    /// The height and width that the picture had before the transform.
    pub fn source_size(&self) -> (usize, usize) {
        (self.source_size.1, self.source_size.0)
    }

    /// Where the box `[left, top, right, bottom]` is now, cut to the picture; none if it is gone.
    pub fn map_box(&self, corners: [f32; 4]) -> Option<[f32; 4]> {
        let moved = self.moves.iter().try_fold(corners.map(f64::from), |corners, step| {
            let ([left, top, right, bottom], (width, height)) =
                (step.forward.bounds(corners), step.size_after);
            let inside =
                [left.max(0.0), top.max(0.0), right.min(width as f64), bottom.min(height as f64)];
            (inside[0] < inside[2] && inside[1] < inside[3]).then_some(inside)
        });
        moved.map(|corners| corners.map(|value| value as f32))
    }

    /// Moves a mask as its picture was moved, without blending its values. Padding gets `fill`.
    ///
    /// # Errors
    /// If `mask` is not the size of the picture before the transform, or `out` of the one after it.
    pub fn warp_mask<A: Copy, B: Copy + From<A>>(
        &self,
        mask: ArrayView2<'_, A>,
        out: ArrayViewMut2<'_, B>,
        fill: B,
    ) -> Result<()> {
        let (given, wanted) = (mask.dim(), self.source_size());
        if given != wanted {
            return Err(Error::data(format_args!(
                "the mask's size is {given:?}, but its picture's is {wanted:?}"
            )));
        }
        let (given, wanted) = (out.dim(), (self.size().1, self.size().0));
        require!(
            given == wanted,
            "the mask's field has the size {given:?}, but the transform gives {wanted:?}"
        );
        self.pixel_map().draw(Patch { pixels: mask, corner: (0, 0) }, out, Some(fill));
        Ok(())
    }
}
