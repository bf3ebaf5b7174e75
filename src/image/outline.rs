//! An object's shape, and the pixels inside it, as pycocotools finds them.

use std::ops::Range;

use ndarray::ArrayView2;

use super::picture::Rect;
use super::pixel_map::Patch;
use crate::BoxError;

/// Polygons are traced on a grid that is this many times finer than the pixels.
const FINENESS: i32 = 5;

/// A corner of a polygon, on the fine grid.
pub(super) type Corner = [i32; 2];

pub(super) fn corner_at(x: f64, y: f64) -> Corner {
    [x, y].map(|at| (f64::from(FINENESS) * at + 0.5) as i32)
}

pub(super) enum Outline {
    Polygons(Box<[Box<[Corner]>]>),
    /// One polygon, in shares of the picture's width and height.
    Relative(Box<[[f64; 2]]>),
    /// Pixels outside and inside by turns, column by column, in a picture of this width and height.
    Runs {
        size: (usize, usize),
        lengths: Box<[u32]>,
    },
}

impl Outline {
    pub fn held_bytes(&self) -> usize {
        match self {
            Self::Polygons(parts) => parts.iter().map(|part| 32 + size_of_val(&**part)).sum(),
            Self::Relative(corners) => size_of_val(&**corners),
            Self::Runs { lengths, .. } => size_of_val(&**lengths),
        }
    }

    /// Whether it can be drawn on a picture of this size.
    pub fn check(&self, (width, height): (usize, usize)) -> Result<(), String> {
        let is_near = |at: i32, side: usize| {
            (-(side as i64)..=2 * side as i64).contains(&i64::from(at / FINENESS))
        };
        match self {
            Self::Runs { size: (own_width, own_height), .. }
                if (*own_width, *own_height) != (width, height) =>
            {
                Err(format!(
                    "its mask is {own_width}×{own_height}, but the picture is {width}×{height}"
                ))
            }
            Self::Polygons(parts)
                if !parts
                    .iter()
                    .flatten()
                    .all(|&[x, y]| is_near(x, width) && is_near(y, height)) =>
            {
                Err(format!(
                    "its polygon reaches far outside the picture, which is {width}×{height}"
                ))
            }
            _ => Ok(()),
        }
    }

    /// The room that [`draw`](Self::draw) needs for any shape in a picture of this size.
    pub fn room((width, height): (usize, usize)) -> usize {
        2 * width * (height + 1)
    }

    /// The rectangle of the picture that holds the shape: 1 inside it, and 0 outside.
    pub fn draw<'a>(
        &self,
        size: (usize, usize),
        room: &'a mut [u8],
    ) -> Result<Patch<'a, u8>, BoxError> {
        let parts = if let Self::Polygons(parts) = self { parts.len() } else { 1 };
        let whole = self.bounds(0..parts, size);
        let (inside, borders) = room.split_at_mut(whole.width * whole.height);
        inside.fill(0);
        for part in 0..parts {
            // Each part costs only its own rectangle, however far apart they lie.
            let own = if parts == 1 { whole } else { self.bounds(part..part + 1, size) };
            if own.width == 0 {
                continue;
            }
            let borders = &mut borders[..own.width * (own.height + 1)];
            borders.fill(0);
            self.for_each_border(part, size, |x, y| {
                borders[(y - own.top) * own.width + x - own.left] ^= 1
            });
            // Going down a column, each border leads in or out.
            let (is_inside, rest) = borders.split_at_mut(own.width);
            let rows = inside.chunks_mut(whole.width).skip(own.top - whole.top);
            for (row, next_borders) in rows.zip(rest.chunks(own.width)) {
                let pixels = row[own.left - whole.left..].iter_mut();
                for ((pixel, is_inside), border) in pixels.zip(&mut *is_inside).zip(next_borders) {
                    *pixel |= *is_inside;
                    *is_inside ^= border;
                }
            }
        }
        Ok(Patch {
            pixels: ArrayView2::from_shape((whole.height, whole.width), &*inside)?,
            corner: (whole.left, whole.top),
        })
    }

    /// The rectangle that holds some of the parts.
    fn bounds(&self, parts: Range<usize>, size: (usize, usize)) -> Rect {
        let (mut left, mut top, mut right, mut bottom) = (size.0, size.1, 0, 0);
        for part in parts {
            self.for_each_border(part, size, |x, y| {
                (left, right) = (left.min(x), right.max(x + 1));
                (top, bottom) = (top.min(y), bottom.max(y));
            });
        }
        Rect { left, top, width: right.saturating_sub(left), height: bottom.saturating_sub(top) }
    }

    /// Visits the column and the row of each pixel that has the shape's border at its top.
    fn for_each_border(
        &self,
        part: usize,
        size: (usize, usize),
        mut visit: impl FnMut(usize, usize),
    ) {
        match self {
            Self::Polygons(parts) => trace(parts[part].iter().copied(), size, visit),
            Self::Relative(corners) => {
                let corner = |&[x, y]: &[f64; 2]| corner_at(x * size.0 as f64, y * size.1 as f64);
                trace(corners.iter().map(corner), size, visit)
            }
            Self::Runs { lengths, .. } => {
                let (height, mut start) = (size.1, 0);
                for &[outside, inside] in lengths.as_chunks().0 {
                    start += outside as usize;
                    let end = start + inside as usize;
                    while start < end {
                        let (x, y) = (start / height, start % height);
                        let len = (end - start).min(height - y);
                        visit(x, y);
                        visit(x, y + len);
                        start += len;
                    }
                }
            }
        }
    }
}

/// Walks a polygon's edges on the fine grid, and notes where they cross the middle of a column.
fn trace(
    corners: impl Iterator<Item = Corner> + Clone,
    (width, height): (usize, usize),
    mut visit: impl FnMut(usize, usize),
) {
    let mut last: Option<Corner> = None;
    for (from, to) in corners.clone().zip(corners.cycle().skip(1)) {
        for [x, y] in edge(from, to) {
            let Some([last_x, last_y]) = last.replace([x, y]).filter(|last| last[0] != x) else {
                continue;
            };
            let crossed = (if x < last_x { x } else { x - 1 }) - FINENESS / 2;
            if crossed >= 0 && crossed % FINENESS == 0 && ((crossed / FINENESS) as usize) < width {
                let row =
                    ((y.min(last_y) - FINENESS / 2).max(0) as usize).div_ceil(FINENESS as usize);
                visit((crossed / FINENESS) as usize, row.min(height));
            }
        }
    }
}

/// The points of a line, one for each step along its longer axis. They are the same either way.
fn edge(from: Corner, to: Corner) -> impl Iterator<Item = Corner> {
    let along = usize::from((to[0] - from[0]).abs() < (to[1] - from[1]).abs());
    let (across, is_backward) = (1 - along, from[along] > to[along]);
    let (low, high) = if is_backward { (to, from) } else { (from, to) };
    let steps = high[along] - low[along];
    let slope = f64::from(high[across] - low[across]) / f64::from(steps.max(1));
    (0..=steps).map(move |step| {
        let step = if is_backward { steps - step } else { step };
        let mut point = [low[along] + step; 2];
        point[across] = (f64::from(low[across]) + slope * f64::from(step) + 0.5) as i32;
        point
    })
}
