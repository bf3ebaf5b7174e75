//! Rotation, shear, scale and translation.

use super::matrix::Matrix;
use super::picture::{Picture, Pixel};
use super::{Canvas, Interpolation};
use crate::BoxError;

/// An affine warp, with the meaning that torchvision's `affine` gives its arguments. Start from the
/// default, which changes nothing, and set fields.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Affine {
    /// Clockwise, in degrees.
    pub degrees: f64,
    /// Right and down, in pixels.
    pub translate: [f64; 2],
    /// The magnification.
    pub scale: f64,
    /// Along x and along y, in degrees.
    pub shear: [f64; 2],
    /// The fixed point, if not the picture's centre.
    pub center: Option<[f64; 2]>,
    /// The default is the nearest pixel, as in torchvision.
    pub interpolation: Interpolation,
    /// The colour of what was outside the picture.
    pub fill_color: [u8; 3],
}

impl Default for Affine {
    fn default() -> Self {
        let (translate, shear, interpolation) = ([0.0; 2], [0.0; 2], Interpolation::Nearest);
        Self {
            degrees: 0.0,
            translate,
            scale: 1.0,
            shear,
            center: None,
            interpolation,
            fill_color: [0; 3],
        }
    }
}

impl Canvas<'_> {
    /// Warps the picture and keeps its size.
    pub fn affine(&mut self, warp: &Affine) -> Result<(), BoxError> {
        let size = self.size();
        let [x, y] = warp.center.unwrap_or([size.0 as f64 / 2.0, size.1 as f64 / 2.0]);
        let (sin, cos) = libm::sincos(warp.degrees.to_radians());
        let [along_x, along_y] = warp.shear.map(|degrees| libm::tan(degrees.to_radians()));
        let forward = Matrix::shift(-x, -y)
            .then(Matrix([1.0, -along_x, 0.0, 0.0, 1.0, 0.0]))
            .then(Matrix([1.0, 0.0, 0.0, -along_y, 1.0, 0.0]))
            .then(Matrix([cos, -sin, 0.0, sin, cos, 0.0]))
            .then(Matrix::scale(warp.scale, warp.scale))
            .then(Matrix::shift(x + warp.translate[0], y + warp.translate[1]));
        let (backward, [r, g, b]) = (forward.inverse(), warp.fill_color);
        self.redraw(size, Some(forward), |old, new| {
            for (y, row) in new.rows_mut().enumerate() {
                for (x, pixel) in row.iter_mut().enumerate() {
                    *pixel = match backward.nearest((x, y), size) {
                        None => [r, g, b, 0],
                        Some((x, y)) if warp.interpolation == Interpolation::Nearest => {
                            old.pixels[y * size.0 + x]
                        }
                        Some(_) => bilinear(old, backward.apply((x as f64 + 0.5, y as f64 + 0.5))),
                    };
                }
            }
        })
    }
}

#[inline]
fn bilinear(picture: &Picture<'_>, (x, y): (f64, f64)) -> Pixel {
    let neighbours = |at: f64, len: usize| {
        let at = (at - 0.5).max(0.0);
        (at as usize, (at as usize + 1).min(len - 1), (at - (at as usize) as f64) as f32)
    };
    let ((left, right, across), (top, bottom, down)) =
        (neighbours(x, picture.width), neighbours(y, picture.height));
    let mix = |a: [f32; 4], b: [f32; 4], share: f32| -> [f32; 4] {
        std::array::from_fn(|c| a[c] + (b[c] - a[c]) * share)
    };
    let at = |x: usize, y: usize| picture.pixels[y * picture.width + x].map(f32::from);
    let row = |y| mix(at(left, y), at(right, y), across);
    mix(row(top), row(bottom), down).map(|level| level as u8)
}
