//! Pixels in an arena.

use crate::BoxError;
use crate::memory::Arena;

/// Red, green, blue and an unused byte. Four bytes make every kernel a plain vector loop.
pub(super) type Pixel = [u8; 4];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rect {
    pub left: usize,
    pub top: usize,
    pub width: usize,
    pub height: usize,
}

impl Rect {
    pub fn whole((width, height): (usize, usize)) -> Self {
        Self { left: 0, top: 0, width, height }
    }

    pub fn size(&self) -> (usize, usize) {
        (self.width, self.height)
    }

    /// `inner`, which is given relative to this, in the coordinates that this is given in.
    pub fn part(&self, inner: Self) -> Self {
        Self { left: self.left + inner.left, top: self.top + inner.top, ..inner }
    }
}

/// The width and height that have the same proportions and this shorter side.
pub(super) fn with_shorter_side((width, height): (usize, usize), side: usize) -> (usize, usize) {
    let longer = (side as u64 * width.max(height) as u64 / width.min(height) as u64) as usize;
    if width <= height { (side, longer) } else { (longer, side) }
}

/// Never empty.
pub(crate) struct Picture<'a> {
    pub pixels: &'a mut [Pixel],
    pub width: usize,
    pub height: usize,
}

impl<'a> Picture<'a> {
    /// A black picture.
    pub fn new(arena: &'a Arena<'a>, width: usize, height: usize) -> Result<Self, BoxError> {
        let words = arena.zeroed::<u32>(width.saturating_mul(height))?;
        Ok(Self { pixels: bytemuck::cast_slice_mut(words), width, height })
    }

    /// A picture of which the caller must write every pixel.
    pub fn to_overwrite(
        arena: &'a Arena<'a>,
        width: usize,
        height: usize,
    ) -> Result<Self, BoxError> {
        let words = arena.to_overwrite::<u32>(width.saturating_mul(height))?;
        Ok(Self { pixels: bytemuck::cast_slice_mut(words), width, height })
    }

    #[inline(always)]
    pub fn rows_mut(&mut self) -> std::slice::ChunksExactMut<'_, Pixel> {
        self.pixels.chunks_exact_mut(self.width)
    }

    /// Moves the pixels out.
    pub fn take(&mut self) -> Self {
        Self { pixels: std::mem::take(&mut self.pixels), ..*self }
    }

    pub fn into_raster(self) -> Raster<'a> {
        Raster::new(self.pixels.as_flattened(), (self.width, self.height), 4)
    }

    /// The red, green and blue of every pixel.
    pub fn to_rgb(&self) -> Box<[u8]> {
        let mut rgb = vec![0; 3 * self.pixels.len()];
        drop_fourth_bytes(self.pixels, &mut rgb);
        rgb.into()
    }
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
pub(super) fn drop_fourth_bytes(pixels: &[Pixel], rgb: &mut [u8]) {
    for (rgb, &[r, g, b, _]) in rgb.as_chunks_mut().0.iter_mut().zip(pixels) {
        *rgb = [r, g, b];
    }
}

/// Interleaved bytes: grey or RGB, either with a further channel that is ignored.
#[derive(Clone, Copy)]
pub(super) struct Raster<'a> {
    /// From its first pixel on.
    samples: &'a [u8],
    stride: usize,
    pub width: usize,
    pub height: usize,
    pub channels: usize,
}

impl<'a> Raster<'a> {
    /// For rows without gaps between them.
    pub fn new(samples: &'a [u8], (width, height): (usize, usize), channels: usize) -> Self {
        Self { samples, stride: width * channels, width, height, channels }
    }

    /// A rectangle of it, where it lies.
    pub fn window(self, Rect { left, top, width, height }: Rect) -> Self {
        let samples = &self.samples[top * self.stride + left * self.channels..];
        Self { samples, width, height, ..self }
    }

    #[inline]
    pub fn row_bytes(&self) -> usize {
        self.width * self.channels
    }

    #[inline]
    pub fn row(&self, y: usize) -> &'a [u8] {
        &self.samples[y * self.stride..][..self.row_bytes()]
    }

    pub fn to_picture<'b>(self, arena: &'b Arena<'b>) -> Result<Picture<'b>, BoxError> {
        let mut picture = Picture::to_overwrite(arena, self.width, self.height)?;
        for (y, row) in picture.rows_mut().enumerate() {
            widen(self.row(y), self.channels, row);
        }
        Ok(picture)
    }

    /// Its pixels with four bytes each and no gaps, which are copied only if they must be.
    pub fn packed(self, arena: &'a Arena<'a>) -> Result<&'a [u8], BoxError> {
        match self.channels == 4 && self.stride == self.row_bytes() {
            true => Ok(&self.samples[..self.stride * self.height]),
            false => Ok(self.to_picture(arena)?.into_raster().samples),
        }
    }
}

/// Fills `pixels` from the front of `samples`.
#[multiversion::multiversion(targets("x86_64+avx2"))]
pub(super) fn widen(samples: &[u8], channels: usize, pixels: &mut [Pixel]) {
    let samples = &samples[..pixels.len() * channels];
    match channels {
        1 => pixels.iter_mut().zip(samples).for_each(|(pixel, &level)| *pixel = [level; 4]),
        2 => pixels
            .iter_mut()
            .zip(samples.as_chunks().0)
            .for_each(|(pixel, &[level, _])| *pixel = [level; 4]),
        3 => {
            for (pixel, &[r, g, b]) in pixels.iter_mut().zip(samples.as_chunks().0) {
                *pixel = (u32::from(r) | u32::from(g) << 8 | u32::from(b) << 16).to_le_bytes();
            }
        }
        _ => pixels.as_flattened_mut().copy_from_slice(samples),
    }
}

/// Scales a 16-bit level to the nearest 8-bit one.
pub(super) fn narrow(level: u16) -> u8 {
    ((u32::from(level) + 128) / 257) as u8
}

/// Pillow's grey level.
#[inline(always)]
pub(super) fn luma([r, g, b, _]: Pixel) -> u8 {
    ((19_595 * u32::from(r) + 38_470 * u32::from(g) + 7_471 * u32::from(b) + 32_768) >> 16) as u8
}

pub(super) const DEFAULT_MAX_PIXELS: u64 = 1 << 27;

pub(super) fn check_size((width, height): (usize, usize), max_pixels: u64) -> Result<(), BoxError> {
    match (width as u64).saturating_mul(height as u64) {
        0 => Err("the picture has no pixels".into()),
        pixels if pixels > max_pixels => {
            Err(format!("the picture is {width}×{height}, over the limit of {max_pixels} pixels")
                .into())
        }
        _ => Ok(()),
    }
}
