//! The eight ways in which EXIF can ask for a picture to be turned or mirrored.

use super::matrix::Matrix;

/// The flips come first, then the transposition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Turn(u8);

impl Turn {
    pub const NONE: Self = Self(1);
    pub const MIRRORED: Self = Self(2);
    pub const INVERTED: Self = Self(4);

    /// Any other value than 2 to 8 means no turn.
    pub fn of_exif(tag: Option<u64>) -> Self {
        match tag {
            Some(code @ 2..=8) => Self(code as u8),
            _ => Self::NONE,
        }
    }

    pub fn exif_tag(self) -> u8 {
        self.0
    }

    pub fn inverse(self) -> Self {
        match self.0 {
            6 => Self(8),
            8 => Self(6),
            _ => self,
        }
    }

    fn is_mirrored(self) -> bool {
        matches!(self.0, 2 | 3 | 7 | 8)
    }

    fn is_inverted(self) -> bool {
        matches!(self.0, 3 | 4 | 6 | 7)
    }

    fn is_transposed(self) -> bool {
        self.0 >= 5
    }

    pub fn size_after(self, (width, height): (usize, usize)) -> (usize, usize) {
        if self.is_transposed() { (height, width) } else { (width, height) }
    }

    /// Where it moves the points of a picture of this size.
    pub fn matrix(self, (width, height): (usize, usize)) -> Matrix {
        let x = if self.is_mirrored() { [-1.0, 0.0, width as f64] } else { [1.0, 0.0, 0.0] };
        let y = if self.is_inverted() { [0.0, -1.0, height as f64] } else { [0.0, 1.0, 0.0] };
        Matrix(bytemuck::cast(if self.is_transposed() { [y, x] } else { [x, y] }))
    }

    /// Writes the pixels of a picture of this size to `out`, turned.
    pub fn apply<T: Copy>(self, pixels: &[T], (width, height): (usize, usize), out: &mut [T]) {
        let out_width = self.size_after((width, height)).0;
        // In strips, so that a transposition stays within the cache.
        for strip in (0..out_width).step_by(64) {
            for (out_y, row) in out.chunks_mut(out_width).enumerate() {
                for (out_x, pixel) in row.iter_mut().enumerate().skip(strip).take(64) {
                    let (x, y) = if self.is_transposed() { (out_y, out_x) } else { (out_x, out_y) };
                    let x = if self.is_mirrored() { width - 1 - x } else { x };
                    let y = if self.is_inverted() { height - 1 - y } else { y };
                    *pixel = pixels[y * width + x];
                }
            }
        }
    }
}
