//! Antialiased resizing. Our own resizer needs AVX2; `fast_image_resize` does the rest, with the same
//! result, but it allocates its weights and needs four bytes to a pixel.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod interpolation;
#[cfg(any(target_arch = "x86_64", feature = "open"))]
mod weights;

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x4;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};

pub use self::interpolation::Interpolation;
#[cfg(feature = "open")]
pub(super) use self::weights::Weights;
use super::picture::{Picture, Raster};
use crate::BoxError;
use crate::memory::Arena;

/// How far beyond a box any filter looks, in output pixels.
pub(super) const FILTER_REACH: f64 = 2.0;

/// Scales the box `[left, top, width, height]` of `source`, using the pixels around it too.
pub(super) fn resize<'a>(
    source: Raster<'a>,
    [left, top, box_width, box_height]: [f64; 4],
    (width, height): (usize, usize),
    interpolation: Interpolation,
    arena: &'a Arena<'a>,
) -> Result<Picture<'a>, BoxError> {
    // Rounding may carry the box a hair past the edge, which the resizer would refuse.
    let fit = |start: f64, len: f64, limit: usize| {
        if start + len > limit as f64 { limit as f64 - start - 1e-9 } else { len }
    };
    let area = [left, top, fit(left, box_width, source.width), fit(top, box_height, source.height)];
    let mut result = Picture::to_overwrite(arena, width, height)?;
    #[cfg(target_arch = "x86_64")]
    if avx2::resize(source, area, interpolation, &mut result, arena)? {
        return Ok(result);
    }
    resize_anywhere(source, area, interpolation, &mut result, arena).map(|()| result)
}

fn resize_anywhere<'a>(
    source: Raster<'a>,
    [left, top, width, height]: [f64; 4],
    interpolation: Interpolation,
    out: &mut Picture<'_>,
    arena: &'a Arena<'a>,
) -> Result<(), BoxError> {
    let algorithm = match interpolation {
        Interpolation::Nearest => ResizeAlg::Nearest,
        Interpolation::Bilinear => ResizeAlg::Convolution(FilterType::Bilinear),
        Interpolation::Bicubic => ResizeAlg::Convolution(FilterType::CatmullRom),
    };
    let options =
        ResizeOptions::new().resize_alg(algorithm).use_alpha(false).crop(left, top, width, height);
    // It scales one axis at a time, with a buffer of its own in between.
    let between = 4 * (out.width * source.height).max(source.width * out.height) as u64;
    let pixels = source.packed(arena)?;
    let from =
        TypedImageRef::<U8x4>::from_buffer(source.width as u32, source.height as u32, pixels)?;
    let pixels = out.pixels.as_flattened_mut();
    // The nearest pixel of a last row may be lost to rounding, and the row then left as it is.
    if interpolation == Interpolation::Nearest {
        pixels.fill(0);
    }
    let mut to = TypedImage::<U8x4>::from_buffer(out.width as u32, out.height as u32, pixels)?;
    Ok(arena.with_tool(between, |resizer: &mut Resizer| {
        resizer.resize_typed(&from, &mut to, &options)
    })??)
}

#[cfg(test)]
mod tests {
    use super::{Interpolation, resize, resize_anywhere};
    use crate::image::picture::{Picture, Raster, Rect};

    #[test]
    fn both_resizers_give_the_same_bytes() {
        let compare = |case: usize, cx: &mut crate::Context<'_>| {
            let (arena, rng) = (cx.arena, &mut cx.rng);
            let (width, height) = (rng.range(1..120usize), rng.range(1..40usize));
            let channels = 1 + case % 4;
            let samples: Vec<u8> =
                (0..(width + 3) * height * channels).map(|_| rng.random()).collect();
            let raster = Raster::new(&samples, (width + 3, height), channels);
            let source = raster.window(Rect { left: 2, top: 0, width, height });
            let margin = if case.is_multiple_of(3) { 0.0 } else { rng.range(0.0..0.4) };
            let area = [margin, margin, width as f64 - 2.0 * margin, height as f64 - 2.0 * margin];
            let size =
                (if case.is_multiple_of(7) { width } else { rng.range(1..70) }, rng.range(1..30));
            let filter =
                if case % 5 < 3 { Interpolation::Bilinear } else { Interpolation::Bicubic };

            let mut expected = Picture::new(arena, size.0, size.1)?;
            resize_anywhere(source, area, filter, &mut expected, arena)?;
            let found = resize(source, area, size, filter, arena)?;
            assert!(found.to_rgb() == expected.to_rgb(), "case {case}");
            Ok(())
        };
        crate::context::for_each_sample(0..400, compare).unwrap();
    }
}
