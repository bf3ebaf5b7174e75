//! Chroma upsampling and colour conversion, with libjpeg's arithmetic so that pixels match Pillow's.

use crate::memory::Arena;

use crate::BoxError;
use crate::image::picture::{Picture, Pixel, Rect};

/// A decoded part of one component.
pub(super) struct Plane<'a> {
    pub samples: &'a mut [u8],
    pub stride: usize,
    /// Where that part starts in the component.
    pub left: usize,
    pub top: usize,
    /// The size of the whole component.
    pub width: usize,
    pub height: usize,
}

impl Plane<'_> {
    #[inline(always)]
    fn row(&self, y: usize, left: usize, len: usize) -> &[u8] {
        &self.samples[(y - self.top) * self.stride + left - self.left..][..len]
    }

    /// The row nearest to picture row `y`, and the next nearest, which is the same if not halved.
    #[inline(always)]
    fn rows_near(
        &self,
        y: usize,
        down: usize,
        left: usize,
        len: usize,
    ) -> impl Iterator<Item = (&u8, &u8)> {
        let near = y / down;
        let far = match (down, y % 2) {
            (1, _) => near,
            (_, 0) => near.saturating_sub(1),
            _ => (near + 1).min(self.height - 1),
        };
        self.row(near, left, len).iter().zip(self.row(far, left, len))
    }
}

pub(super) fn from_gray(plane: &Plane<'_>, region: Rect, out: &mut Picture<'_>) {
    for (y, pixels) in (region.top..).zip(out.rows_mut()) {
        pixels
            .iter_mut()
            .zip(plane.row(y, region.left, region.width))
            .for_each(|(pixel, &level)| *pixel = [level; 4]);
    }
}

#[multiversion::multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
pub(super) fn from_ycbcr(
    planes: [&Plane<'_>; 3],
    sampling: (usize, usize),
    region: Rect,
    out: &mut Picture<'_>,
    arena: &Arena<'_>,
) -> Result<(), BoxError> {
    let Rect { left, width, .. } = region;
    let sums = arena.zeroed::<u16>(width / 2 + 4)?;
    let (blue, red) = arena.zeroed::<u8>(2 * (width + 2))?.split_at_mut(width + 2);
    for (y, pixels) in (region.top..).zip(out.rows_mut()) {
        let blue = upsample(planes[1], sampling, y, left, width, sums, blue);
        let red = upsample(planes[2], sampling, y, left, width, sums, red);
        for (((pixel, &luma), &blue), &red) in
            pixels.iter_mut().zip(planes[0].row(y, left, width)).zip(blue).zip(red)
        {
            *pixel = convert(luma, blue, red);
        }
    }
    Ok(())
}

#[inline(always)]
fn convert(luma: u8, blue: u8, red: u8) -> Pixel {
    let (blue, red) = (i32::from(blue) - 128, i32::from(red) - 128);
    let level = |change: i32| (i32::from(luma) + ((change + 32_768) >> 16)).clamp(0, 255) as u32;
    (level(91_881 * red) | level(-22_554 * blue - 46_802 * red) << 8 | level(116_130 * blue) << 16)
        .to_le_bytes()
}

/// One row of chroma at full resolution, by a triangle filter.
#[inline(always)]
fn upsample<'s>(
    plane: &'s Plane<'_>,
    (across, down): (usize, usize),
    y: usize,
    left: usize,
    width: usize,
    sums: &mut [u16],
    out: &'s mut [u8],
) -> &'s [u8] {
    let weigh = |(&near, &far): (&u8, &u8)| 3 * u16::from(near) + u16::from(far);
    if across == 1 {
        if down == 1 {
            return plane.row(y, left, width);
        }
        for (out, sum) in out.iter_mut().zip(plane.rows_near(y, down, left, width).map(weigh)) {
            *out = ((sum + 1 + (y % 2) as u16) >> 2) as u8;
        }
        return &out[..width];
    }
    // Each output lies between two samples: `sums` runs from the first one's left to the last one's
    // right, with the picture's edge repeated.
    let (after_first, last) = (left.div_ceil(2), (left + width) / 2);
    let (from, to) = (after_first.saturating_sub(1), last.min(plane.width - 1));
    let (count, skip) = (last + 2 - after_first, usize::from(after_first == 0));
    for (sum, weighed) in
        sums[skip..].iter_mut().zip(plane.rows_near(y, down, from, to + 1 - from).map(weigh))
    {
        *sum = weighed;
    }
    sums[0] = sums[skip];
    sums[count - 1] = sums[count - 1 - (last - to)];
    let (odd_bias, even_bias) = if down == 2 { (7, 8) } else { (8, 4) };
    for ((pair, &before), &after) in
        out.as_chunks_mut::<2>().0.iter_mut().zip(&sums[..count]).zip(&sums[1..count])
    {
        let (odd, even) =
            ((3 * before + after + odd_bias) >> 4, (before + 3 * after + even_bias) >> 4);
        *pair = (odd | even << 8).to_le_bytes();
    }
    &out[1 - left % 2..][..width]
}
