//! Changes of colour, with the arithmetic of Pillow and torchvision.

use super::Canvas;
use super::picture::{Pixel, luma};
use crate::BoxError;

type Histogram = [usize; 256];

/// `other` at a factor of 0, `level` at 1, and further away from `other` beyond that.
#[inline(always)]
pub(super) fn blend(level: u8, other: u8, factor: f32) -> u8 {
    (f32::from(other) + factor * (f32::from(level) - f32::from(other))) as u8
}

fn table(map: impl Fn(u8) -> u8) -> [u8; 256] {
    std::array::from_fn(|level| map(level as u8))
}

impl Canvas<'_> {
    /// Scales the brightness: 0 is black, 1 changes nothing.
    pub fn brightness(&mut self, factor: f32) -> Result<(), BoxError> {
        self.look_up([table(|level| blend(level, 0, factor)); 3])
    }

    /// Scales the contrast: 0 is flat grey, 1 changes nothing.
    pub fn contrast(&mut self, factor: f32) -> Result<(), BoxError> {
        let pixels = &mut *self.picture()?.pixels;
        let total: u64 = pixels.iter().map(|&pixel| u64::from(luma(pixel))).sum();
        let mean = (total as f64 / pixels.len() as f64 + 0.5) as u8;
        self.look_up([table(|level| blend(level, mean, factor)); 3])
    }

    /// Scales the saturation: 0 is grey, 1 changes nothing.
    pub fn saturation(&mut self, factor: f32) -> Result<(), BoxError> {
        self.map_pixels(|pixel| {
            let gray = luma(pixel);
            pixel.map(|level| blend(level, gray, factor))
        })
    }

    /// Turns the hue by a share of the full circle, from -0.5 to 0.5.
    pub fn hue(&mut self, turn: f32) -> Result<(), BoxError> {
        let sixths = 6.0 * turn.rem_euclid(1.0);
        self.map_pixels(|[r, g, b, _]| {
            let (high, range) = (r.max(g).max(b), f32::from(r.max(g).max(b) - r.min(g).min(b)));
            let (sector, ahead, behind) = if high == r {
                (6.0, g, b)
            } else if high == g {
                (2.0, b, r)
            } else {
                (4.0, r, g)
            };
            let hue = sector + (f32::from(ahead) - f32::from(behind)) / range.max(1.0) + sixths;
            [5.0, 3.0, 1.0, 0.0].map(|offset: f32| {
                let place = hue + offset - 6.0 * ((hue + offset) / 6.0) as u8 as f32;
                (f32::from(high) - range * place.min(4.0 - place).clamp(0.0, 1.0) + 0.5) as u8
            })
        })
    }

    /// Keeps the highest `bits` bits of each level.
    pub fn posterize(&mut self, bits: u8) -> Result<(), BoxError> {
        self.look_up([table(|level| level & (0xFF00u16 >> bits.min(8)) as u8); 3])
    }

    /// Inverts every level at or above `threshold`.
    pub fn solarize(&mut self, threshold: f32) -> Result<(), BoxError> {
        self.look_up([table(|level| if f32::from(level) < threshold { level } else { !level }); 3])
    }

    /// Stretches each channel to the full range.
    pub fn autocontrast(&mut self) -> Result<(), BoxError> {
        self.by_histogram(|counts| {
            let low = counts.iter().position(|&count| count > 0).unwrap_or(0);
            let range = counts.iter().rposition(|&count| count > 0).unwrap_or(0) - low;
            let stretched =
                |level: u8| (usize::from(level).saturating_sub(low) * 255).checked_div(range);
            table(|level| stretched(level).map_or(level, |level| level.min(255) as u8))
        })
    }

    /// Flattens each channel's histogram.
    pub fn equalize(&mut self) -> Result<(), BoxError> {
        self.by_histogram(|counts| {
            let brightest = counts.iter().rfind(|&&count| count > 0).unwrap_or(&0);
            let step = (counts.iter().sum::<usize>() - brightest) / 255;
            let mut darker = step / 2;
            std::array::from_fn(|level| {
                let equalized = darker.checked_div(step).map_or(level, |level| level.min(255));
                darker += counts[level];
                equalized as u8
            })
        })
    }

    fn by_histogram(
        &mut self,
        make_table: impl Fn(&Histogram) -> [u8; 256],
    ) -> Result<(), BoxError> {
        let mut histograms = [[0; 256]; 3];
        for pixel in &mut *self.picture()?.pixels {
            histograms
                .iter_mut()
                .zip(*pixel)
                .for_each(|(counts, level)| counts[usize::from(level)] += 1);
        }
        self.look_up(histograms.each_ref().map(make_table))
    }

    fn look_up(&mut self, [red, green, blue]: [[u8; 256]; 3]) -> Result<(), BoxError> {
        self.map_pixels(|[r, g, b, _]| {
            [red[usize::from(r)], green[usize::from(g)], blue[usize::from(b)], 0]
        })
    }

    fn map_pixels(&mut self, map: impl Fn(Pixel) -> Pixel) -> Result<(), BoxError> {
        self.picture()?.pixels.iter_mut().for_each(|pixel| *pixel = map(*pixel));
        Ok(())
    }
}
