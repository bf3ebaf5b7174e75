//! For each pixel of the output, the pixel of the source that it shows. Masks are moved by this,
//! since their values must not be blended.

use bumpalo::Bump;
use ndarray::{ArrayView1, ArrayView2, ArrayViewMut2, Zip, s};

use super::matrix::Matrix;

/// The place of a pixel that shows padding.
const OUTSIDE: u32 = u32::MAX;

/// One step that moved a picture's pixels. Sizes are width, then height.
#[derive(Clone, Copy, Debug)]
pub(super) struct Move {
    pub forward: Matrix,
    pub size_before: (usize, usize),
    pub size_after: (usize, usize),
    pub is_resize: bool,
}

impl Move {
    /// Where each column and each row after the step was before it, unless the step turns or shears.
    fn along_axes<'a>(&self, arena: &'a Bump) -> Option<[&'a [u32]; 2]> {
        let [x_step, 0.0, x_start, 0.0, y_step, y_start] = self.forward.inverse().0 else {
            return None;
        };
        let axis = |step: f64, start: f64, before: usize, after: usize| {
            // Pillow adds the steps up, and its rounding then decides a centre that is on a border.
            let exact_step = before as f64 / after as f64;
            let mut added_up =
                std::iter::successors(Some(0.5 * exact_step), |at| Some(at + exact_step));
            &*arena.alloc_slice_fill_with(after, |pixel| {
                let at = match added_up.next().filter(|_| self.is_resize) {
                    Some(at) => at,
                    None => step * (pixel as f64 + 0.5) + start + Matrix::NUDGE,
                };
                if (0.0..before as f64).contains(&at) { at as u32 } else { OUTSIDE }
            })
        };
        let ((width, height), (new_width, new_height)) = (self.size_before, self.size_after);
        Some([axis(x_step, x_start, width, new_width), axis(y_step, y_start, height, new_height)])
    }
}

/// A rectangle of the source's pixels.
#[derive(Clone, Copy)]
pub(super) struct Patch<'a, T> {
    pub pixels: ArrayView2<'a, T>,
    /// Its left and top.
    pub corner: (usize, usize),
}

pub(super) enum PixelMap<'a> {
    /// Crops, pads, resizes and flips move each axis by itself.
    ByAxis { columns: &'a mut [u32], rows: &'a mut [u32] },
    /// The column and the row for each pixel, row by row.
    ByPixel(&'a mut [[u32; 2]]),
}

impl<'a> PixelMap<'a> {
    /// For the output of `moves`, which has this width and height.
    pub fn new(moves: &[Move], (width, height): (usize, usize), arena: &'a Bump) -> Self {
        let count = |len| arena.alloc_slice_fill_with(len, |pixel| pixel as u32);
        let mut map = Self::ByAxis { columns: count(width), rows: count(height) };
        let look_up = |table: &[u32], at: u32| table.get(at as usize).copied().unwrap_or(OUTSIDE);
        for step in moves.iter().rev() {
            match (step.along_axes(arena), &mut map) {
                (Some([across, down]), Self::ByAxis { columns, rows }) => {
                    columns.iter_mut().for_each(|x| *x = look_up(across, *x));
                    rows.iter_mut().for_each(|y| *y = look_up(down, *y));
                }
                (Some([across, down]), Self::ByPixel(places)) => {
                    for [x, y] in places.iter_mut() {
                        *x = look_up(across, *x);
                        *y = look_up(down, *y);
                    }
                }
                (None, _) => {
                    let (places, backward) = (map.into_places(arena), step.forward.inverse());
                    for place in places.iter_mut().filter(|place| !place.contains(&OUTSIDE)) {
                        let before = backward
                            .nearest((place[0] as usize, place[1] as usize), step.size_before);
                        *place = before.map_or([OUTSIDE; 2], |(x, y)| [x as u32, y as u32]);
                    }
                    map = Self::ByPixel(places);
                }
            }
        }
        map
    }

    fn into_places(self, arena: &'a Bump) -> &'a mut [[u32; 2]] {
        match self {
            Self::ByPixel(places) => places,
            Self::ByAxis { columns, rows } => {
                let places = arena.alloc_slice_fill_copy(columns.len() * rows.len(), [0; 2]);
                for (row, &y) in places.chunks_mut(columns.len()).zip(&*rows) {
                    row.iter_mut().zip(&*columns).for_each(|(place, &x)| *place = [x, y]);
                }
                places
            }
        }
    }

    /// Moves a patch. Output pixels that show anything else get `rest`, or without that stay as they are.
    pub fn draw<A: Copy, B: Copy + From<A>>(
        &self,
        Patch { pixels: patch, corner: (left, top) }: Patch<'_, A>,
        mut out: ArrayViewMut2<'_, B>,
        rest: Option<B>,
    ) {
        let column = |x: u32| (x as usize).checked_sub(left).filter(|&x| x < patch.ncols());
        let row = |y: u32| (y as usize).checked_sub(top).filter(|&y| y < patch.nrows());
        match self {
            Self::ByPixel(places) => {
                for (value, &[x, y]) in out.iter_mut().zip(&**places) {
                    let found = row(y).zip(column(x)).map(|at| patch[at].into());
                    *value = found.or(rest).unwrap_or(*value);
                }
            }
            Self::ByAxis { columns, rows } => {
                // No step changes the order of columns, so those of the patch are side by side.
                let first = columns.iter().position(|&x| column(x).is_some()).unwrap_or(0);
                let end =
                    columns.iter().rposition(|&x| column(x).is_some()).map_or(0, |last| last + 1);
                for (mut line, &y) in out.rows_mut().into_iter().zip(&**rows) {
                    let shown = if row(y).is_some() { first..end } else { 0..0 };
                    if let Some(rest) = rest {
                        line.slice_mut(s![..shown.start]).fill(rest);
                        line.slice_mut(s![shown.end..]).fill(rest);
                    }
                    let Some(source) = row(y).map(|y| patch.row(y)) else { continue };
                    Zip::from(line.slice_mut(s![first..end]))
                        .and(ArrayView1::from(&columns[first..end]))
                        .for_each(|value, &x| *value = source[x as usize - left].into());
                }
            }
        }
    }
}
