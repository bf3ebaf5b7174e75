//! Blurring, sharpening and erasing.

use super::Canvas;
use super::color::blend;
use super::picture::{Picture, Rect};
use crate::{BoxError, Error};

impl Canvas<'_> {
    /// Blurs with a Gaussian of `kernel` taps, an odd number, reflecting at the edges.
    pub fn blur(&mut self, kernel: usize, sigma: f32) -> Result<(), BoxError> {
        if kernel.is_multiple_of(2) || sigma.is_nan() || sigma <= 0.0 {
            return Err(Error::config(format_args!(
                "a blur needs an odd kernel and a positive sigma, not {kernel} and {sigma}"
            ))
            .into());
        }
        let (size, weights) = (self.size(), self.arena.zeroed::<f32>(kernel)?);
        for (tap, weight) in weights.iter_mut().enumerate() {
            *weight = libm::expf(-0.5 * ((tap as f32 - (kernel / 2) as f32) / sigma).powi(2));
        }
        let total: f32 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= total);
        let (line, sums) =
            self.arena.zeroed(2 * size.0 + kernel - 1)?.split_at_mut(size.0 + kernel - 1);
        self.redraw(size, None, |old, new| convolve(old, weights, line, sums, new))
    }

    /// Scales the sharpness: 0 is slightly blurred, 1 changes nothing.
    pub fn sharpness(&mut self, factor: f32) -> Result<(), BoxError> {
        let stride = 4 * self.size().0;
        self.redraw(self.size(), None, |old, new| {
            new.pixels.copy_from_slice(old.pixels);
            let (from, to) = (old.pixels.as_flattened(), new.pixels.as_flattened_mut());
            for row in 1..old.height.saturating_sub(1) {
                for at in row * stride + 4..(row + 1) * stride - 4 {
                    let three = |at: usize| {
                        u32::from(from[at - 4]) + u32::from(from[at]) + u32::from(from[at + 4])
                    };
                    let sum = three(at - stride)
                        + three(at)
                        + three(at + stride)
                        + 4 * u32::from(from[at]);
                    to[at] = blend(from[at], ((sum + 6) / 13) as u8, factor);
                }
            }
        })
    }

    /// Sets a rectangle of the *output* to zero, or to normal noise from a seed. It happens last,
    /// after normalising, so later steps do not move it.
    pub fn erase(
        &mut self,
        left: usize,
        top: usize,
        width: usize,
        height: usize,
        noise: Option<u64>,
    ) {
        self.erased.push((Rect { left, top, width, height }, noise));
    }
}

/// Mirrors a position that is `radius` too large back into `0..len`, not repeating the edge.
#[inline(always)]
fn reflect(shifted: usize, radius: usize, len: usize) -> usize {
    let period = (2 * len - 2).max(1);
    let at = shifted.abs_diff(radius) % period;
    at.min(period - at)
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
fn convolve(
    old: &Picture<'_>,
    weights: &[f32],
    line: &mut [[f32; 4]],
    sums: &mut [[f32; 4]],
    new: &mut Picture<'_>,
) {
    let (radius, width) = (weights.len() / 2, old.width);
    for (y, out) in new.rows_mut().enumerate() {
        line.fill([0.0; 4]);
        for (tap, weight) in weights.iter().enumerate() {
            let row =
                old.pixels[reflect(y + tap, radius, old.height) * width..][..width].as_flattened();
            for (sum, &level) in line[radius..].as_flattened_mut().iter_mut().zip(row) {
                *sum += weight * f32::from(level);
            }
        }
        for x in (0..radius).chain(radius + width..line.len()) {
            line[x] = line[radius + reflect(x, radius, width)];
        }
        sums.fill([0.5; 4]);
        for (tap, weight) in weights.iter().enumerate() {
            for (sum, level) in sums.as_flattened_mut().iter_mut().zip(line[tap..].as_flattened()) {
                *sum += weight * level;
            }
        }
        out.as_flattened_mut()
            .iter_mut()
            .zip(sums.as_flattened())
            .for_each(|(out, &sum)| *out = sum as u8);
    }
}
