//! The last pass: flip, conversion, normalisation and layout, straight into the batch.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::Canvas;
use super::picture::{Picture, Pixel, luma};
use crate::{BoxError, Element, Rng};

/// An element type that pictures can be loaded as. `u8` keeps the levels 0 to 255; the floats go
/// from 0 to 1 and are then normalised.
pub trait PixelElement: Element {
    #[doc(hidden)]
    fn from_f32(value: f32) -> Self;
    #[doc(hidden)]
    fn to_f32(self) -> f32;

    /// Converts a run of values. `spare` is as long as `out`.
    #[doc(hidden)]
    #[inline(always)]
    fn store(values: impl Iterator<Item = f32>, out: &mut [Self], _spare: &mut [f32]) {
        out.iter_mut().zip(values).for_each(|(out, value)| *out = Self::from_f32(value));
    }
}

macro_rules! pixel_element {
    ($type:ty, $from:expr $(, $extra:item)?) => {
        impl PixelElement for $type {
            #[inline(always)]
            fn from_f32(value: f32) -> Self {
                $from(value)
            }
            #[inline(always)]
            fn to_f32(self) -> f32 {
                self.into()
            }
            $($extra)?
        }
    };
}
pixel_element!(f32, std::convert::identity);
pixel_element!(bf16, bf16::from_f32);
// Adding 2^23 leaves the rounded value in the low bits, in a form that the compiler vectorises.
pixel_element!(u8, |value: f32| (value.clamp(0.0, 255.0) + 8_388_608.0).to_bits() as u8);
pixel_element!(
    f16,
    f16::from_f32,
    #[inline(always)]
    fn store(values: impl Iterator<Item = f32>, out: &mut [Self], spare: &mut [f32]) {
        f32::store(values, spare, &mut []);
        out.convert_from_f32_slice(spare);
    }
);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Format {
    pub mean: [f32; 3],
    pub std: [f32; 3],
    pub channels: usize,
    pub channels_last: bool,
}

impl Format {
    pub fn shape(&self, (width, height): (usize, usize)) -> [usize; 3] {
        if self.channels_last {
            [height, width, self.channels]
        } else {
            [self.channels, height, width]
        }
    }

    /// Each channel's factor and offset.
    fn scaling<T: Element>(&self) -> [(f32, f32); 3] {
        let normalized = |c: usize| (1.0 / (255.0 * self.std[c]), -self.mean[c] / self.std[c]);
        std::array::from_fn(
            |channel| if T::DTYPE.is_float() { normalized(channel) } else { (1.0, 0.0) },
        )
    }

    /// Writes the canvas into the top left of `out`, which has the [shape](Self::shape) for `room`.
    pub fn write<T: PixelElement>(
        &self,
        room: (usize, usize),
        canvas: &mut Canvas<'_>,
        out: &mut [T],
    ) -> Result<(), BoxError> {
        let (width, height) = canvas.size();
        let (line, spare) = (canvas.arena.zeroed(width)?, canvas.arena.zeroed(width)?);
        let (picture, mirrored, inverted) = canvas.unflipped()?;
        write_rows(self, picture, (mirrored, inverted), room, line, spare, out);
        for &(rect, noise) in &canvas.erased {
            let mut noise = noise.map(Rng::new);
            let draw = |rng: &mut Rng| {
                if T::DTYPE.is_float() { rng.normal() as f32 } else { rng.random::<u8>().into() }
            };
            for channel in 0..self.channels {
                for y in rect.top..height.min(rect.top.saturating_add(rect.height)) {
                    for x in rect.left..width.min(rect.left.saturating_add(rect.width)) {
                        let at = match self.channels_last {
                            true => (y * room.0 + x) * self.channels + channel,
                            false => (channel * room.1 + y) * room.0 + x,
                        };
                        out[at] = T::from_f32(noise.as_mut().map_or(0.0, draw));
                    }
                }
            }
        }
        Ok(())
    }
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
fn write_rows<T: PixelElement>(
    format: &Format,
    picture: &Picture<'_>,
    flips: (bool, bool),
    room: (usize, usize),
    line: &mut [u32],
    spare: &mut [f32],
    out: &mut [T],
) {
    let (width, height, (mirrored, inverted)) = (picture.width, picture.height, flips);
    let (scaling, channels) = (format.scaling::<T>(), format.channels);
    for (y, row) in picture.pixels.chunks_exact(width).enumerate() {
        // Each loop below runs forward over whole words. A row that is not like that is staged first.
        let word = |&pixel: &Pixel| {
            if channels == 1 { luma(pixel).into() } else { u32::from_le_bytes(pixel) }
        };
        let as_it_is = !mirrored && channels == 3 && cfg!(target_endian = "little");
        let words = match bytemuck::try_cast_slice(row) {
            Ok(words) if as_it_is => words,
            _ if mirrored => {
                line.iter_mut()
                    .zip(row.iter().rev())
                    .for_each(|(staged, pixel)| *staged = word(pixel));
                &*line
            }
            _ => {
                line.iter_mut().zip(row).for_each(|(staged, pixel)| *staged = word(pixel));
                &*line
            }
        };
        let y = if inverted { height - 1 - y } else { y };
        let value =
            |word: u32, c: usize| ((word >> (8 * c)) & 255) as f32 * scaling[c].0 + scaling[c].1;
        if format.channels_last && channels == 3 {
            for (out, &word) in
                out[3 * y * room.0..][..3 * width].as_chunks_mut().0.iter_mut().zip(words)
            {
                *out = [
                    T::from_f32(value(word, 0)),
                    T::from_f32(value(word, 1)),
                    T::from_f32(value(word, 2)),
                ];
            }
            continue;
        }
        for channel in 0..channels.min(3) {
            let out = &mut out[(channel * room.1 + y) * room.0..][..width];
            T::store(words.iter().map(|&word| value(word, channel)), out, &mut spare[..width]);
        }
    }
}
