//! What each output pixel of one axis takes from the input pixels around it.
//!
//! The numbers are those of `fast_image_resize`, so that both resizers give the same bytes.

use super::Interpolation;
use crate::Result;
use crate::memory::Arena;

/// The input pixels that one output pixel reads. Each has one weight, and is called a *tap*.
#[derive(Clone, Copy, Default)]
pub(in crate::image) struct Taps {
    pub first: usize,
    pub count: usize,
}

pub(in crate::image) struct Weights<'a> {
    pub taps: &'a [Taps],
    /// The most taps of any output pixel, in pairs.
    pub pairs: usize,
    /// That many pairs for each output pixel, the last ones 0.
    pub values: &'a [[i16; 2]],
    /// How many of a value's bits are its fraction.
    pub precision: i32,
}

impl<'a> Weights<'a> {
    /// For `outputs` pixels that cover `len` of the `inputs` pixels, from `start` on. Pixels with no
    /// taps are added, up to a multiple of four.
    #[inline(always)]
    pub fn new(
        inputs: usize,
        [start, len]: [f64; 2],
        outputs: usize,
        interpolation: Interpolation,
        arena: &'a Arena<'a>,
    ) -> Result<Self> {
        let is_cubic = interpolation == Interpolation::Bicubic;
        let step = ((start + len) - start) / outputs as f64;
        // When it shrinks, the filter is stretched, which is the antialiasing.
        let stretch = step.max(1.0);
        let (radius, per_pixel) = (if is_cubic { 2.0 * stretch } else { stretch }, 1.0 / stretch);
        let room = 2 * radius.ceil() as usize + 2;
        let taps = arena.defaults::<Taps>(outputs.next_multiple_of(4))?;
        let exact = arena.to_overwrite::<f64>(room * outputs)?;

        let (mut largest, mut most_taps) = (0.0, 1);
        for (output, (taps, exact)) in taps.iter_mut().zip(exact.chunks_mut(room)).enumerate() {
            let centre = start + (output as f64 + 0.5) * step;
            let weigh = |input: usize| {
                let distance = ((input as i64 as f64 - (centre - 0.5)) * per_pixel).abs();
                if is_cubic { catmull_rom(distance) } else { (1.0 - distance).max(0.0) }
            };
            let first = (centre - radius) as u32 as usize;
            let end = ((centre + radius).ceil() as u32 as usize).min(inputs).max(first + 1);
            let first = first + usize::from(weigh(first) == 0.0 && first + 1 < end);
            let end = end - usize::from(weigh(end - 1) == 0.0 && first + 1 < end);
            let exact = &mut exact[..end - first];
            let mut sum = 0.0;
            for (weight, input) in exact.iter_mut().zip(first..) {
                *weight = weigh(input);
                sum += *weight;
            }
            for weight in exact.iter_mut().filter(|_| sum != 0.0) {
                *weight /= sum;
                largest = if *weight > largest { *weight } else { largest };
            }
            *taps = Taps { first, count: end - first };
            most_taps = most_taps.max(taps.count);
        }

        let fits = |bits: &i32| (largest * f64::from(1 << bits)).round() < 32_768.0;
        let precision = (1..=21).take_while(fits).last().unwrap_or(1);
        let pairs = most_taps.div_ceil(2);
        let values = arena.zeroed::<[i16; 2]>(pairs * taps.len())?;
        for ((values, exact), taps) in values.chunks_mut(pairs).zip(exact.chunks(room)).zip(&*taps)
        {
            for (value, weight) in values.as_flattened_mut().iter_mut().zip(&exact[..taps.count]) {
                *value = (weight * f64::from(1 << precision)).round() as i16;
            }
        }
        Ok(Self { taps, pairs, values, precision })
    }
}

/// The cubic filter that Pillow uses.
#[inline(always)]
fn catmull_rom(distance: f64) -> f64 {
    if distance < 1.0 {
        (1.5 * distance - 2.5) * distance * distance + 1.0
    } else if distance < 2.0 {
        (((distance - 5.0) * distance + 8.0) * distance - 4.0) * -0.5
    } else {
        0.0
    }
}
