//! A resizer for processors with AVX2. It reads pixels of any number of channels where they lie, and
//! makes four output rows at a time: first down, then across, so what is in between stays in the cache.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::{cast, pod_read_unaligned};

use super::Interpolation;
use super::weights::{Taps, Weights};
use crate::Result;
use crate::image::picture::{Picture, Pixel, Raster};
use crate::memory::Arena;
use crate::system::prefetch::prefetch;

const VECTOR_BYTES: usize = 32;
const ROWS_AT_ONCE: usize = 4;

/// Tells whether it could do the work. It writes every pixel of `out`.
pub(super) fn resize(
    source: Raster<'_>,
    area: [f64; 4],
    interpolation: Interpolation,
    out: &mut Picture<'_>,
    arena: &Arena<'_>,
) -> Result<bool> {
    let is_able = is_x86_feature_detected!("avx2")
        && interpolation != Interpolation::Nearest
        && source.row_bytes() >= VECTOR_BYTES;
    if is_able {
        // SAFETY: the processor has AVX2, which is all that the function needs.
        unsafe { convolve(source, area, interpolation, out, arena) }?;
    }
    Ok(is_able)
}

#[target_feature(enable = "avx2")]
fn convolve(
    source: Raster<'_>,
    [left, top, width, height]: [f64; 4],
    interpolation: Interpolation,
    out: &mut Picture<'_>,
    arena: &Arena<'_>,
) -> Result<()> {
    let across = Weights::new(source.width, [left, width], out.width, interpolation, arena)?;
    let down = Weights::new(source.height, [top, height], out.height, interpolation, arena)?;
    // Taps of weight 0 may lie past the end of a line.
    let line_bytes = source.row_bytes() + 2 * across.pairs * source.channels + 16;
    let lines = arena.zeroed::<u8>(ROWS_AT_ONCE * line_bytes)?;
    let starts = arena.to_overwrite::<u32>(across.taps.len())?;
    for (start, taps) in starts.iter_mut().zip(across.taps) {
        *start = (taps.first * source.channels) as u32;
    }
    // Pixels are made four by four. Rows that do not divide so are made here, and then copied.
    let spare = arena.to_overwrite::<Pixel>(ROWS_AT_ONCE * starts.len())?;

    let mut prefetched = 0;
    for (group, pixels) in out.pixels.chunks_mut(ROWS_AT_ONCE * out.width).enumerate() {
        let rows = ROWS_AT_ONCE * group..out.height.min(ROWS_AT_ONCE * (group + 1));
        for (y, line) in rows.zip(lines.chunks_mut(line_bytes)) {
            // The rows of a crop are too short and too far apart for the processor to foresee.
            let soon = down.taps[(y + ROWS_AT_ONCE).min(out.height - 1)];
            while prefetched < soon.first + soon.count {
                source.row(prefetched).chunks(512).take(4).for_each(prefetch);
                prefetched += 1;
            }
            line_down(source, &down, y, line);
        }
        let divides = out.width == starts.len() && pixels.len() == spare.len();
        let made = if divides { &mut *pixels } else { &mut *spare };
        match across.pairs {
            1 => lines_across::<1>(lines, source.channels, starts, &across, made),
            2 => lines_across::<2>(lines, source.channels, starts, &across, made),
            3 => lines_across::<3>(lines, source.channels, starts, &across, made),
            _ => lines_across::<0>(lines, source.channels, starts, &across, made),
        }
        if !divides {
            for (row, made) in pixels.chunks_mut(out.width).zip(spare.chunks(starts.len())) {
                row.copy_from_slice(&made[..row.len()]);
            }
        }
    }
    Ok(())
}

/// Mixes the input rows of output row `y` into `line`.
#[inline]
#[target_feature(enable = "avx2")]
fn line_down(source: Raster<'_>, weights: &Weights<'_>, y: usize, line: &mut [u8]) {
    let Taps { first, count } = weights.taps[y];
    let values = &weights.values[y * weights.pairs..][..count.div_ceil(2)];
    // An odd number of taps is made even by one more of weight 0.
    let pair = |n: usize| {
        let second = first + (2 * n + 1).min(count - 1);
        ([source.row(first + 2 * n), source.row(second)], values[n])
    };
    let (line, precision) = (&mut line[..source.row_bytes()], weights.precision);
    match values.len() {
        1 => mix_rows([pair(0)].into_iter(), precision, line),
        2 => mix_rows([pair(0), pair(1)].into_iter(), precision, line),
        3 => mix_rows([pair(0), pair(1), pair(2)].into_iter(), precision, line),
        pairs => mix_rows((0..pairs).map(pair), precision, line),
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn mix_rows<'a>(
    pairs: impl Iterator<Item = ([&'a [u8]; 2], [i16; 2])> + Clone,
    precision: i32,
    line: &mut [u8],
) {
    let (zero, half) = (_mm256_setzero_si256(), _mm256_set1_epi32(1 << (precision - 1)));
    let (shift, len) = (_mm256_set1_epi32(precision), line.len());
    for step in 0..len.div_ceil(VECTOR_BYTES) {
        // The last vector overlaps the one before it.
        let at = (step * VECTOR_BYTES).min(len - VECTOR_BYTES);
        let mut sums = [half; 4];
        for ([a, b], weights) in pairs.clone() {
            let a: __m256i = pod_read_unaligned(&a[at..at + VECTOR_BYTES]);
            let b: __m256i = pod_read_unaligned(&b[at..at + VECTOR_BYTES]);
            let (low, high) = (_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b));
            let quarters = [
                _mm256_unpacklo_epi8(low, zero),
                _mm256_unpackhi_epi8(low, zero),
                _mm256_unpacklo_epi8(high, zero),
                _mm256_unpackhi_epi8(high, zero),
            ];
            for n in 0..4 {
                let weighed = _mm256_madd_epi16(quarters[n], _mm256_set1_epi32(cast(weights)));
                sums[n] = _mm256_add_epi32(sums[n], weighed);
            }
        }
        line[at..at + VECTOR_BYTES].copy_from_slice(&cast::<_, [u8; 32]>(to_bytes(sums, shift)));
    }
}

/// Makes a row of `out` from each of the lines. Each half of a vector works on one of them. `PAIRS`
/// is `weights.pairs`, so that the loop over them is unrolled, or 0 for any number.
#[inline(never)]
#[target_feature(enable = "avx2")]
fn lines_across<const PAIRS: usize>(
    lines: &[u8],
    channels: usize,
    starts: &[u32],
    weights: &Weights<'_>,
    out: &mut [Pixel],
) {
    let (len, pairs) = (lines.len() / ROWS_AT_ONCE, if PAIRS > 0 { PAIRS } else { weights.pairs });
    let lines: [_; ROWS_AT_ONCE] = std::array::from_fn(|row| &lines[row * len..][..len]);
    let shuffles = [pair_of_taps(0, channels), pair_of_taps(2, channels)];
    let half = _mm256_set1_epi32(1 << (weights.precision - 1));
    let shift = _mm256_set1_epi32(weights.precision);
    let (starts, out) = (starts.as_chunks::<4>().0, out.as_chunks_mut::<4>().0);
    for (group, (four, values)) in
        starts.iter().zip(weights.values.chunks_exact(4 * pairs)).enumerate()
    {
        let mut sums = [[half; 4]; 2];
        for pixel in 0..4 {
            let mut bytes = [half; 2];
            for pair in 0..pairs {
                // One load holds two pairs.
                if pair % 2 == 0 {
                    let at = four[pixel].wrapping_add((2 * pair * channels) as u32) as usize;
                    let load = |row: usize| pod_read_unaligned(&lines[row][at..at + 16]);
                    bytes =
                        [_mm256_set_m128i(load(1), load(0)), _mm256_set_m128i(load(3), load(2))];
                }
                let values = _mm256_set1_epi32(cast(values[pixel * pairs + pair]));
                for (sums, bytes) in sums.iter_mut().zip(bytes) {
                    let levels = _mm256_shuffle_epi8(bytes, shuffles[pair % 2]);
                    sums[pixel] = _mm256_add_epi32(sums[pixel], _mm256_madd_epi16(levels, values));
                }
            }
        }
        let rows: [[Pixel; 4]; ROWS_AT_ONCE] =
            cast([to_bytes(sums[0], shift), to_bytes(sums[1], shift)]);
        for (row, pixels) in rows.into_iter().enumerate() {
            out[row * starts.len() + group] = pixels;
        }
    }
}

/// The shuffle that puts a tap and the next side by side as 16-bit numbers: red, green, then blue.
#[inline]
fn pair_of_taps(tap: usize, channels: usize) -> __m256i {
    const ZERO: u8 = 0x80;
    let color = |color: usize| {
        let first = tap * channels + if channels >= 3 { color } else { 0 };
        [first as u8, ZERO, (first + channels) as u8, ZERO]
    };
    cast([[color(0), color(1), color(2), [ZERO; 4]]; 2])
}

#[inline]
#[target_feature(enable = "avx2")]
fn to_bytes([a, b, c, d]: [__m256i; 4], shift: __m256i) -> __m256i {
    let whole = |sum| _mm256_srav_epi32(sum, shift);
    _mm256_packus_epi16(
        _mm256_packs_epi32(whole(a), whole(b)),
        _mm256_packs_epi32(whole(c), whole(d)),
    )
}
