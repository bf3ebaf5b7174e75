//! Moves of the plane.

/// Maps `(x, y)` to `(a·x + b·y + c, d·x + e·y + f)`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Matrix(pub [f64; 6]);

impl Matrix {
    /// Settles a pixel's centre that lands on a border as exact arithmetic would.
    pub const NUDGE: f64 = 1e-9;

    pub fn shift(x: f64, y: f64) -> Self {
        Self([1.0, 0.0, x, 0.0, 1.0, y])
    }

    pub fn scale(x: f64, y: f64) -> Self {
        Self([x, 0.0, 0.0, 0.0, y, 0.0])
    }

    pub fn then(self, next: Self) -> Self {
        let ([a, b, c, d, e, f], [g, h, i, j, k, l]) = (self.0, next.0);
        Self([
            g * a + h * d,
            g * b + h * e,
            g * c + h * f + i,
            j * a + k * d,
            j * b + k * e,
            j * c + k * f + l,
        ])
    }

    pub fn inverse(self) -> Self {
        let [a, b, c, d, e, f] = self.0;
        Self([e, -b, b * f - e * c, -d, a, d * c - a * f].map(|value| value / (a * e - b * d)))
    }

    #[inline]
    pub fn apply(&self, (x, y): (f64, f64)) -> (f64, f64) {
        let [a, b, c, d, e, f] = self.0;
        (a * x + b * y + c, d * x + e * y + f)
    }

    pub fn is_mirror(&self) -> bool {
        let [a, b, _, d, e, _] = self.0;
        a * e < b * d
    }

    /// The smallest upright box around a box that has been moved. Both are left, top, right, bottom.
    pub fn bounds(&self, [left, top, right, bottom]: [f64; 4]) -> [f64; 4] {
        let corners = [(left, top), (right, top), (left, bottom), (right, bottom)];
        bounds_of(corners.map(|corner| self.apply(corner)))
    }

    /// The pixel of a picture of `size` on which the centre of this pixel lands.
    #[inline]
    pub fn nearest(&self, (x, y): (usize, usize), size: (usize, usize)) -> Option<(usize, usize)> {
        let (x, y) = self.apply((x as f64 + 0.5, y as f64 + 0.5));
        let (x, y) = (x + Self::NUDGE, y + Self::NUDGE);
        (x >= 0.0 && y >= 0.0 && x < size.0 as f64 && y < size.1 as f64)
            .then_some((x as usize, y as usize))
    }
}

/// The smallest upright box around some points: left, top, right and bottom.
pub(super) fn bounds_of(points: impl IntoIterator<Item = (f64, f64)>) -> [f64; 4] {
    let nothing = [f64::MAX, f64::MAX, f64::MIN, f64::MIN];
    points.into_iter().fold(nothing, |[left, top, right, bottom], (x, y)| {
        [left.min(x), top.min(y), right.max(x), bottom.max(y)]
    })
}
