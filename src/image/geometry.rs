//! Where a transform moved things, so that masks and boxes can follow.

use bumpalo::Bump;
use ndarray::{ArrayView2, ArrayViewMut2};

use crate::error::require;
use crate::{Error, Result};

/// Maps `(x, y)` to `(a·x + b·y + c, d·x + e·y + f)`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Matrix(pub [f64; 6]);

impl Matrix {
    pub fn shift(x: f64, y: f64) -> Self {
        Self([1.0, 0.0, x, 0.0, 1.0, y])
    }

    pub fn scale(x: f64, y: f64) -> Self {
        Self([x, 0.0, 0.0, 0.0, y, 0.0])
    }

    pub fn then(self, next: Self) -> Self {
        let ([a, b, c, d, e, f], [g, h, i, j, k, l]) = (self.0, next.0);
        Self([
            g * a + h * d,
            g * b + h * e,
            g * c + h * f + i,
            j * a + k * d,
            j * b + k * e,
            j * c + k * f + l,
        ])
    }

    pub fn inverse(self) -> Self {
        let [a, b, c, d, e, f] = self.0;
        Self([e, -b, b * f - e * c, -d, a, d * c - a * f].map(|value| value / (a * e - b * d)))
    }

    #[inline]
    pub fn apply(&self, (x, y): (f64, f64)) -> (f64, f64) {
        let [a, b, c, d, e, f] = self.0;
        (a * x + b * y + c, d * x + e * y + f)
    }

    /// The pixel of a picture of `size` on which the centre of this pixel lands.
    #[inline]
    pub fn nearest(&self, (x, y): (usize, usize), size: (usize, usize)) -> Option<(usize, usize)> {
        let (x, y) = self.apply((x as f64 + 0.5, y as f64 + 0.5));
        // The nudge settles exact ties as exact arithmetic would.
        let (x, y) = (x + 1e-9, y + 1e-9);
        (x >= 0.0 && y >= 0.0 && x < size.0 as f64 && y < size.1 as f64)
            .then_some((x as usize, y as usize))
    }
}

#[derive(Debug)]
struct Move {
    forward: Matrix,
    backward: Matrix,
    size_before: (usize, usize),
    size_after: (usize, usize),
}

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
        self.moves.push(Move {
            forward,
            backward: forward.inverse(),
            size_before: self.size(),
            size_after,
        });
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
        let moved = self.moves.iter().try_fold(
            corners.map(f64::from),
            |[left, top, right, bottom], step| {
                let points = [(left, top), (right, top), (left, bottom), (right, bottom)]
                    .map(|p| step.forward.apply(p));
                let bounds = |values: [f64; 4], limit: usize| {
                    let (low, high) = (
                        values.into_iter().fold(f64::MAX, f64::min),
                        values.into_iter().fold(f64::MIN, f64::max),
                    );
                    Some((low.max(0.0), high.min(limit as f64))).filter(|(low, high)| low < high)
                };
                let (left, right) = bounds(points.map(|p| p.0), step.size_after.0)?;
                let (top, bottom) = bounds(points.map(|p| p.1), step.size_after.1)?;
                Some([left, top, right, bottom])
            },
        );
        moved.map(|corners| corners.map(|value| value as f32))
    }

    /// Moves a mask as its picture was moved, without blending its values. Padding gets `fill`.
    ///
    /// # Errors
    /// If `mask` is not the size of the picture before the transform, or `out` of the one after it.
    pub fn warp_mask<A: Copy, B: Copy + From<A>>(
        &self,
        mask: ArrayView2<'_, A>,
        mut out: ArrayViewMut2<'_, B>,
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
        for ((y, x), value) in out.indexed_iter_mut() {
            let source = self
                .moves
                .iter()
                .rev()
                .try_fold((x, y), |at, step| step.backward.nearest(at, step.size_before));
            *value = source.map_or(fill, |(x, y)| mask[(y, x)].into());
        }
        Ok(())
    }
}
