//! An upright frame as planes of bytes. Only the part that a transform keeps is turned into colours.

use super::color::{self, Colors};
use super::ffmpeg::Decoded;
use crate::image::Interpolation;
use crate::image::decode::Rows;
use crate::image::picture::{Picture, Raster, Rect, with_shorter_side};
use crate::image::resize::{Weights, resize};
use crate::image::turn::Turn;
use crate::memory::Arena;
use crate::{BoxError, Result};

/// In a cache, the planes follow this: the width, the height, the two shifts of chroma, the matrix and the range.
type Header = [u32; 6];
const HEADER_BYTES: usize = size_of::<Header>();

pub(super) struct Frame<'a> {
    planes: [Raster<'a>; 3],
    /// How often the width and the height are halved for chroma.
    chroma_shifts: [u8; 2],
    colors: Colors,
}

fn plane_size(
    number: usize,
    (width, height): (usize, usize),
    [across, down]: [u8; 2],
) -> (usize, usize) {
    if number == 0 {
        (width, height)
    } else {
        (width.div_ceil(1 << across), height.div_ceil(1 << down))
    }
}

/// `fill` writes each row, by its number.
fn new_plane<'a>(
    size: (usize, usize),
    arena: &'a Arena<'_>,
    mut fill: impl FnMut(usize, &mut [u8]),
) -> Result<&'a [u8]> {
    let bytes = arena.to_overwrite(size.0 * size.1)?;
    bytes.chunks_mut(size.0).enumerate().for_each(|(y, row)| fill(y, row));
    Ok(bytes)
}

impl<'a> Frame<'a> {
    /// The decoder's own pixels are used where they lie, unless they have over 8 bits or must be shrunk or turned.
    pub fn of(
        decoded: &Decoded<'a>,
        turn: Turn,
        shorter_side: Option<usize>,
        arena: &'a Arena<'a>,
    ) -> Result<Self, BoxError> {
        const LIMITED: i32 = 1;
        const FULL: i32 = 2;
        let narrowed = |number: usize| to_8_bits(decoded.planes[number], decoded.bits, arena);
        let (luma, is_grey) = (narrowed(0)?, decoded.planes.len() == 1);
        let (size, chroma_shifts) =
            ((luma.width, luma.height), if is_grey { [1, 1] } else { decoded.chroma_shifts });
        let chroma = |number: usize| match plane_size(number, size, chroma_shifts) {
            size if is_grey => {
                Ok(Raster::new(new_plane(size, arena, |_, row| row.fill(128))?, size, 1))
            }
            _ => narrowed(number),
        };
        let colors = Colors {
            matrix: if decoded.pixel_format.starts_with("gbr") {
                0
            } else if decoded.matrix == 0 {
                2
            } else {
                decoded.matrix as u32
            },
            is_full_range: decoded.range == FULL
                || decoded.pixel_format.starts_with("yuvj")
                || (is_grey && decoded.range != LIMITED),
        };
        let mut frame = Self { planes: [luma, chroma(1)?, chroma(2)?], chroma_shifts, colors };
        if let Some(side) = shorter_side.filter(|&side| side < size.0.min(size.1)) {
            frame.shrink(with_shorter_side(size, side), arena)?;
        }
        if turn != Turn::NONE {
            frame.turn(turn, arena)?;
        }
        Ok(frame)
    }

    fn shrink(&mut self, size: (usize, usize), arena: &'a Arena<'a>) -> Result<(), BoxError> {
        for (number, plane) in self.planes.iter_mut().enumerate() {
            let (size, whole) = (
                plane_size(number, size, self.chroma_shifts),
                [0.0, 0.0, plane.width as f64, plane.height as f64],
            );
            let small = resize(*plane, whole, size, Interpolation::Bilinear, arena)?;
            let copy = |y: usize, row: &mut [u8]| {
                row.iter_mut()
                    .zip(&small.pixels[y * size.0..])
                    .for_each(|(level, pixel)| *level = pixel[0])
            };
            *plane = Raster::new(new_plane(size, arena, copy)?, size, 1);
        }
        Ok(())
    }

    fn turn(&mut self, turn: Turn, arena: &'a Arena<'a>) -> Result<()> {
        for plane in &mut self.planes {
            let size = (plane.width, plane.height);
            let (packed, turned) = (
                new_plane(size, arena, |y, row| row.copy_from_slice(plane.row(y)))?,
                arena.to_overwrite(size.0 * size.1)?,
            );
            turn.apply(packed, size, turned);
            *plane = Raster::new(turned, turn.size_after(size), 1);
        }
        let (across, down) =
            turn.size_after((self.chroma_shifts[0].into(), self.chroma_shifts[1].into()));
        self.chroma_shifts = [across as u8, down as u8];
        Ok(())
    }

    pub fn stored_len(&self) -> usize {
        HEADER_BYTES + self.planes.iter().map(|own| own.width * own.height).sum::<usize>()
    }

    pub fn to_stored(&self) -> Box<[u8]> {
        let ((width, height), [across, down]) = (self.size(), self.chroma_shifts);
        let header: Header = [
            width as u32,
            height as u32,
            across.into(),
            down.into(),
            self.colors.matrix,
            self.colors.is_full_range.into(),
        ];
        let mut bytes = Vec::with_capacity(self.stored_len());
        bytes.extend_from_slice(bytemuck::bytes_of(&header));
        for plane in &self.planes {
            (0..plane.height).for_each(|y| bytes.extend_from_slice(plane.row(y)));
        }
        bytes.into()
    }

    pub fn of_stored(mut bytes: &'a [u8]) -> Option<Self> {
        let [width, height, across, down, matrix, is_full_range]: Header =
            bytemuck::pod_read_unaligned(bytes.split_off(..HEADER_BYTES)?);
        let chroma_shifts = [across.min(2) as u8, down.min(2) as u8];
        let mut plane = |number| {
            let size = plane_size(number, (width as usize, height as usize), chroma_shifts);
            Some(Raster::new(
                bytes.split_off(..size.0 * size.1).filter(|own| !own.is_empty())?,
                size,
                1,
            ))
        };
        Some(Self {
            planes: [plane(0)?, plane(1)?, plane(2)?],
            chroma_shifts,
            colors: Colors { matrix, is_full_range: is_full_range != 0 },
        })
    }

    /// The part of a plane that a region of the picture needs.
    fn part_of_plane(&self, number: usize, region: Rect) -> Raster<'a> {
        let [across, down] = if number == 0 { [0, 0] } else { self.chroma_shifts };
        let (left, top) = (region.left >> across, region.top >> down);
        let (right, bottom) = plane_size(
            number,
            (region.left + region.width, region.top + region.height),
            self.chroma_shifts,
        );
        self.planes[number].window(Rect { left, top, width: right - left, height: bottom - top })
    }

    /// Converts parts of the three planes. `chroma_row` gives the row of `u` and `v` that goes with a row of `luma`.
    fn to_rgb<'b>(
        &self,
        [luma, u, v]: [Raster<'_>; 3],
        left: usize,
        chroma_row: impl Fn(usize) -> usize,
        arena: &'b Arena<'b>,
    ) -> Result<Raster<'b>, BoxError> {
        let (factors, across) = (self.colors.factors(), self.chroma_shifts[0]);
        let (line_len, skipped) = (u.width << across, left % (1 << across));
        let (u_line, v_line) = arena.to_overwrite::<u8>(2 * line_len)?.split_at_mut(line_len);
        let mut picture = Picture::to_overwrite(arena, luma.width, luma.height)?;
        for (y, row) in picture.rows_mut().enumerate() {
            if y == 0 || chroma_row(y) != chroma_row(y - 1) {
                color::spread(u.row(chroma_row(y)), across, u_line);
                color::spread(v.row(chroma_row(y)), across, v_line);
            }
            color::convert(&factors, [luma.row(y), &u_line[skipped..], &v_line[skipped..]], row);
        }
        Ok(picture.into_raster())
    }
}

impl Rows for Frame<'_> {
    fn size(&self) -> (usize, usize) {
        (self.planes[0].width, self.planes[0].height)
    }

    fn window<'a>(&'a self, region: Rect, arena: &'a Arena<'a>) -> Result<Raster<'a>, BoxError> {
        let (parts, down) =
            ([0, 1, 2].map(|number| self.part_of_plane(number, region)), self.chroma_shifts[1]);
        self.to_rgb(
            parts,
            region.left,
            |y| ((region.top + y) >> down) - (region.top >> down),
            arena,
        )
    }

    fn squeezed<'a>(
        &'a self,
        region: Rect,
        [start, len]: [f64; 2],
        rows: usize,
        interpolation: Interpolation,
        arena: &'a Arena<'a>,
    ) -> Result<Option<Raster<'a>>, BoxError> {
        // Unless the height shrinks by a third or more, the further pass would cost more than it saves.
        if 2 * region.height < 3 * rows || interpolation == Interpolation::Nearest {
            return Ok(None);
        }
        let [luma, u, v] = [0, 1, 2].map(|number| self.part_of_plane(number, region));
        let shared = 1 << self.chroma_shifts[1];
        let in_chroma = [start + (region.top % shared) as f64, len].map(|own| own / shared as f64);
        let (of_luma, of_chroma) = (
            Weights::new(luma.height, [start, len], rows, interpolation, arena)?,
            Weights::new(u.height, in_chroma, rows, interpolation, arena)?,
        );
        let sums = arena.to_overwrite(luma.width)?;
        let mut squeeze = |plane: Raster<'_>, weights: &Weights<'_>| {
            let size = (plane.width, rows);
            new_plane(size, arena, |y, row| mix_rows(plane, weights, y, &mut sums[..size.0], row))
                .map(|own| Raster::new(own, size, 1))
        };
        let parts = [squeeze(luma, &of_luma)?, squeeze(u, &of_chroma)?, squeeze(v, &of_chroma)?];
        self.to_rgb(parts, region.left, |y| y, arena).map(Some)
    }
}

#[multiversion::multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
fn mix_rows(plane: Raster<'_>, weights: &Weights<'_>, y: usize, sums: &mut [i32], out: &mut [u8]) {
    let (taps, precision) = (weights.taps[y], weights.precision);
    sums.fill(1 << (precision - 1));
    for (pair, &[first, second]) in
        weights.values[y * weights.pairs..][..taps.count.div_ceil(2)].iter().enumerate()
    {
        let [upper, lower] =
            [0, 1].map(|own| plane.row(taps.first + (2 * pair + own).min(taps.count - 1)));
        for ((sum, &upper), &lower) in sums.iter_mut().zip(upper).zip(lower) {
            *sum += i32::from(first) * i32::from(upper) + i32::from(second) * i32::from(lower);
        }
    }
    out.iter_mut().zip(&*sums).for_each(|(out, sum)| *out = (sum >> precision).clamp(0, 255) as u8);
}

fn to_8_bits<'a>(plane: Raster<'a>, bits: u32, arena: &'a Arena<'a>) -> Result<Raster<'a>> {
    if bits <= 8 {
        return Ok(plane);
    }
    let (size, spare) = ((plane.width / 2, plane.height), bits - 8);
    let narrow = |y: usize, row: &mut [u8]| {
        for (level, &wide) in row.iter_mut().zip(plane.row(y).as_chunks().0) {
            *level =
                (u16::from_le_bytes(wide).saturating_add(1 << (spare - 1)) >> spare).min(255) as u8;
        }
    };
    Ok(Raster::new(new_plane(size, arena, narrow)?, size, 1))
}
