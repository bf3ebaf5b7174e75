//! From luma and chroma to red, green and blue.

use crate::image::picture::Pixel;

const FRACTION_BITS: u32 = 14;

/// What a frame's three planes mean.
#[derive(Clone, Copy)]
pub(super) struct Colors {
    /// As H.273 numbers them. With 0, the planes are green, blue and red.
    pub matrix: u32,
    pub is_full_range: bool,
}

/// For each of red, green and blue: the factors of the three planes, and what is added.
pub(super) type Factors = [[i32; 4]; 3];

impl Colors {
    pub fn factors(self) -> Factors {
        const ONE: i32 = 1 << FRACTION_BITS;
        let (red, blue) = match self.matrix {
            0 => return [[0, 0, ONE, 0], [ONE, 0, 0, 0], [0, ONE, 0, 0]],
            1 => (0.2126, 0.0722),
            4 => (0.30, 0.11),
            7 => (0.212, 0.087),
            9 | 10 => (0.2627, 0.0593),
            // FFmpeg takes any other for BT.601, whatever the size.
            _ => (0.299, 0.114),
        };
        let (black, luma, chroma) =
            if self.is_full_range { (0.0, 1.0, 1.0) } else { (16.0, 255.0 / 219.0, 255.0 / 224.0) };
        let (from_v, from_u, green) =
            (2.0 * (1.0 - red) * chroma, 2.0 * (1.0 - blue) * chroma, 1.0 - red - blue);
        [[0.0, from_v], [-from_u * blue / green, -from_v * red / green], [from_u, 0.0]].map(
            |[u, v]: [f64; 2]| {
                [luma, u, v, 0.5 - black * luma - 128.0 * (u + v)]
                    .map(|own| (own * f64::from(ONE)).round() as i32)
            },
        )
    }
}

/// All three lines are as long as `out`.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
pub(super) fn convert(factors: &Factors, lines: [&[u8]; 3], out: &mut [Pixel]) {
    let ([first, second, third], [red, green, blue]) = (lines, *factors);
    for (((out, &y), &u), &v) in out.iter_mut().zip(first).zip(second).zip(third) {
        let level = |[of_y, of_u, of_v, rest]: [i32; 4]| {
            ((of_y * i32::from(y) + of_u * i32::from(u) + of_v * i32::from(v) + rest)
                >> FRACTION_BITS)
                .clamp(0, 255)
        };
        *out = (level(red) | level(green) << 8 | level(blue) << 16).to_le_bytes();
    }
}

/// Repeats each level of chroma for the pixels that share it.
#[multiversion::multiversion(targets("x86_64+avx2"))]
pub(super) fn spread(levels: &[u8], chroma_shifts: u8, out: &mut [u8]) {
    match chroma_shifts {
        1 => out
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip(levels)
            .for_each(|(out, &level)| *out = (257 * u16::from(level)).to_le_bytes()),
        _ => {
            out.chunks_mut(1 << chroma_shifts).zip(levels).for_each(|(out, &level)| out.fill(level))
        }
    }
}
