//! Decodes a region of a sequential JPEG. Blocks outside it are only passed over, or with an index
//! skipped, and decoding stops after its last row.

use std::ops::Range;

use super::color::{self, Plane};
use super::entropy::BlockRoom;
use super::index::Index;
use super::walk::{MOST_BLOCKS_IN_MCU, Walker};
use super::{Header, Tables, idct};
use crate::BoxError;
use crate::image::picture::{Picture, Rect};
use crate::memory::Arena;

/// The MCUs that are decoded before any is transformed. Each loop then runs without a break, and
/// their coefficients still stay in the first cache.
const MCUS_AT_ONCE: usize = 8;

#[repr(align(64))]
struct Coefficients([i16; 64 * MOST_BLOCKS_IN_MCU * MCUS_AT_ONCE + size_of::<BlockRoom>() / 2]);

struct Channel<'a> {
    scales: idct::Scales,
    sampling: (usize, usize),
    plane: Plane<'a>,
}

pub(super) fn decode<'a>(
    header: &Header<'_>,
    region: Rect,
    reduction: usize,
    index: Option<&[u8]>,
    tables: &mut Tables,
    arena: &'a Arena<'a>,
) -> Result<Picture<'a>, BoxError> {
    let (components, side) = (header.components(), 8 / reduction);
    let (across, down) = components[0].sampling;
    let walker = Walker::new(header, tables, arena)?;
    let index = index.map(|bytes| Index::new(bytes, &walker));
    // Halved chroma is interpolated, so it needs its neighbours beyond the region.
    let span = |start: usize, len: usize, blocks: usize, limit: usize| {
        let (margin, mcu) = (blocks - 1, blocks * side);
        start.saturating_sub(margin) / mcu..(start + len + margin).div_ceil(mcu).min(limit)
    };
    let columns = span(region.left, region.width, across, walker.columns);
    let rows = span(region.top, region.height, down, walker.rows);

    let mut channels = bumpalo::collections::Vec::with_capacity_in(3, arena.bump());
    for component in components {
        let sampling = component.sampling;
        let (mcu_width, mcu_height) = (sampling.0 * side, sampling.1 * side);
        let stride = columns.len() * mcu_width;
        let plane = Plane {
            samples: arena.to_overwrite(stride * rows.len() * mcu_height)?,
            stride,
            left: columns.start * mcu_width,
            top: rows.start * mcu_height,
            width: (header.width.div_ceil(reduction) * sampling.0).div_ceil(across),
            height: (header.height.div_ceil(reduction) * sampling.1).div_ceil(down),
        };
        channels.push(Channel { scales: idct::scales(component.quantization), sampling, plane });
    }

    let mut coefficients = Coefficients([0; _]);
    let mut place = walker.restart_before(rows.start * walker.columns);
    for row in rows.clone() {
        let row_start = row * walker.columns;
        let entry = index.and_then(|index| index.position_before(row_start + columns.start));
        place = entry.filter(|entry| entry.mcu > place.mcu).unwrap_or(place);
        walker.pass_over(&mut place, row_start + columns.start)?;
        for first in columns.clone().step_by(MCUS_AT_ONCE) {
            let run = first..columns.end.min(first + MCUS_AT_ONCE);
            match side {
                1 => {
                    walker.decode::<false>(&mut place, row_start + run.end, &mut coefficients.0)?
                }
                _ => walker.decode::<true>(&mut place, row_start + run.end, &mut coefficients.0)?,
            }
            write_samples(&mut coefficients, row, run, side, &mut channels);
        }
    }
    // Only reading to the end can tell whether a file without an end marker is whole. One with an
    // index has been read to its end before.
    if index.is_none() {
        let last_row = if walker.is_closed() { rows.end } else { walker.rows };
        walker.pass_over(&mut place, last_row * walker.columns)?;
    }

    let mut picture = Picture::to_overwrite(arena, region.width, region.height)?;
    match &channels[..] {
        [y, cb, cr] => color::from_ycbcr(
            [&y.plane, &cb.plane, &cr.plane],
            (across, down),
            region,
            &mut picture,
            arena,
        )?,
        channels => color::from_gray(&channels[0].plane, region, &mut picture),
    }
    Ok(picture)
}

/// Turns the coefficients of some MCUs of a row into samples, in blocks of `side` pixels, and
/// zeroes them again.
#[multiversion::multiversion(targets("x86_64+avx2"))]
fn write_samples(
    coefficients: &mut Coefficients,
    row: usize,
    columns: Range<usize>,
    side: usize,
    channels: &mut [Channel<'_>],
) {
    let (transform, blocks) = (idct::kernel(), coefficients.0.as_chunks_mut::<64>().0);
    let blocks_in_mcu: usize = channels.iter().map(|own| own.sampling.0 * own.sampling.1).sum();
    let mut first_in_mcu = 0;
    for Channel { scales, sampling: (across, down), plane } in channels {
        for line in row * *down..(row + 1) * *down {
            // `across` is 1 or 2, so these are the quotient and the remainder.
            let block = |x: usize| {
                &blocks[(x >> (*across - 1)) * blocks_in_mcu + first_in_mcu + (x & (*across - 1))]
            };
            let start = (line * side - plane.top) * plane.stride + columns.start * *across * side
                - plane.left;
            let (out, count) = (&mut plane.samples[start..], columns.len() * *across);
            if side == 1 {
                (0..count)
                    .for_each(|x| out[x] = (f32::from(block(x)[0]) * scales[0][0] + 128.5) as u8);
            }
            for x in (0..count).step_by(2).filter(|_| side > 1) {
                let pixels = transform(block(x), block((x + 1).min(count - 1)), scales);
                store(&pixels, 2.min(count - x), side, &mut out[x * side..], plane.stride);
            }
            first_in_mcu += *across;
        }
    }
    if side > 1 {
        blocks[..columns.len() * blocks_in_mcu].fill([0; 64]);
    }
}

/// Writes the first of two blocks, or both.
#[inline(always)]
fn store(pixels: &idct::PairOfBlocks, count: usize, side: usize, out: &mut [u8], stride: usize) {
    if (count, side) == (2, 8) {
        for (y, row) in pixels.iter().enumerate() {
            out[y * stride..y * stride + 16].copy_from_slice(row.as_flattened());
        }
    } else {
        (0..count).for_each(|own| {
            store_one(&pixels.map(|row| row[own]), side, &mut out[own * side..], stride)
        });
    }
}

#[inline(always)]
fn store_one(pixels: &[[u8; 8]; 8], side: usize, out: &mut [u8], stride: usize) {
    /// Writes the mean of each square of `N` by `N` pixels.
    #[inline(always)]
    fn reduced<const N: usize>(pixels: &[[u8; 8]; 8], out: &mut [u8], stride: usize) {
        for (y, rows) in pixels.as_chunks::<N>().0.iter().enumerate() {
            let sums: [u16; 8] =
                std::array::from_fn(|x| rows.iter().map(|row| u16::from(row[x])).sum());
            for (out, sums) in out[y * stride..][..8 / N].iter_mut().zip(sums.as_chunks::<N>().0) {
                *out = ((sums.iter().sum::<u16>() + (N * N / 2) as u16) / (N * N) as u16) as u8;
            }
        }
    }
    match side {
        8 => {
            for (y, row) in pixels.iter().enumerate() {
                out[y * stride..y * stride + 8].copy_from_slice(row);
            }
        }
        4 => reduced::<2>(pixels, out, stride),
        _ => reduced::<4>(pixels, out, stride),
    }
}
