//! The inverse cosine transform of Arai, Agui and Nakajima, in `f32`.
//!
//! The vector kernels do the portable one's operations in the same order, so all give the same
//! bytes.
#![allow(unsafe_code)]

use super::entropy::ZIGZAG;

/// Quantisation steps times the algorithm's scale factors, by columns as coefficients are.
pub(super) type Scales = [[f32; 8]; 8];
/// Transforms two blocks, and gives their rows side by side.
pub(super) type Kernel = fn(&[i16; 64], &[i16; 64], &Scales) -> PairOfBlocks;
pub(super) type PairOfBlocks = [[[u8; 8]; 2]; 8];

/// `quantization` has 64 values in zigzag order, of one byte each or of two.
pub(super) fn scales(quantization: &[u8]) -> Scales {
    // 1, then cos(kπ/16) · √2.
    const FACTORS: [f64; 8] =
        [1.0, 1.387039845, 1.306562965, 1.175875602, 1.0, 0.785694958, 0.541196100, 0.275899379];
    let mut scales = Scales::default();
    for (bytes, place) in quantization.chunks(quantization.len() / 64).zip(ZIGZAG) {
        let step = bytes.iter().fold(0.0, |step, &byte| 256.0 * step + f64::from(byte));
        let (column, row) = (usize::from(place / 8), usize::from(place % 8));
        scales[column][row] = (step * FACTORS[column] * FACTORS[row] / 8.0) as f32;
    }
    scales
}

/// The fastest kernel that this processor can run.
pub(super) fn kernel() -> Kernel {
    kernels().next().expect("the portable one runs anywhere")
}

fn kernels() -> impl Iterator<Item = Kernel> {
    #[cfg(target_arch = "x86_64")]
    let for_vectors: [(bool, Kernel); 2] = [
        // SAFETY: it is handed out only if the processor has AVX-512BW, which is all that the function needs.
        (is_x86_feature_detected!("avx512bw"), |left, right, scales| unsafe {
            avx512::transform(left, right, scales)
        }),
        (is_x86_feature_detected!("avx2"), |left, right, scales| {
            // SAFETY: likewise for AVX2.
            side_by_side([left, right].map(|own| unsafe { avx2::transform(own, scales) }))
        }),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let for_vectors: [(bool, Kernel); 0] = [];
    let anywhere: Kernel =
        |left, right, scales| side_by_side([left, right].map(|own| portable(own, scales)));
    for_vectors
        .into_iter()
        .filter_map(|(can_run, kernel)| can_run.then_some(kernel))
        .chain([anywhere])
}

#[inline(always)]
fn side_by_side([left, right]: [[[u8; 8]; 8]; 2]) -> PairOfBlocks {
    std::array::from_fn(|y| [left[y], right[y]])
}

/// One pass over eight vectors, given their addition, subtraction and scaling.
macro_rules! butterflies {
    ($v:expr, $add:expr, $sub:expr, $scale:expr) => {{
        let v = $v;
        let (sum04, diff04, sum26) = ($add(v[0], v[4]), $sub(v[0], v[4]), $add(v[2], v[6]));
        let turned26 = $sub($scale($sub(v[2], v[6]), std::f32::consts::SQRT_2), sum26);
        let even = [
            $add(sum04, sum26),
            $add(diff04, turned26),
            $sub(diff04, turned26),
            $sub(sum04, sum26),
        ];

        let (sum53, diff53) = ($add(v[5], v[3]), $sub(v[5], v[3]));
        let (sum17, diff17) = ($add(v[1], v[7]), $sub(v[1], v[7]));
        let shared = $scale($add(diff53, diff17), 1.847_759);
        let odd0 = $add(sum17, sum53);
        let odd1 = $sub($sub(shared, $scale(diff53, 2.613_126)), odd0);
        let odd2 = $sub($scale($sub(sum17, sum53), std::f32::consts::SQRT_2), odd1);
        let odd3 = $sub($sub(shared, $scale(diff17, 1.082_392_2)), odd2);
        [
            $add(even[0], odd0),
            $add(even[1], odd1),
            $add(even[2], odd2),
            $add(even[3], odd3),
            $sub(even[3], odd3),
            $sub(even[2], odd2),
            $sub(even[1], odd1),
            $sub(even[0], odd0),
        ]
    }};
}

fn portable(coefficients: &[i16; 64], scales: &Scales) -> [[u8; 8]; 8] {
    use std::array::from_fn;
    type Lanes = [f32; 8];
    let add = |a: Lanes, b: Lanes| -> Lanes { from_fn(|n| a[n] + b[n]) };
    let sub = |a: Lanes, b: Lanes| -> Lanes { from_fn(|n| a[n] - b[n]) };
    let scale = |a: Lanes, factor: f32| a.map(|value| value * factor);
    let input: Scales = from_fn(|x| from_fn(|y| f32::from(coefficients[8 * x + y]) * scales[x][y]));
    let columns = butterflies!(input, add, sub, scale);
    let rows: Scales = from_fn(|y| from_fn(|x| columns[x][y]));
    butterflies!(rows, add, sub, scale).map(|row| row.map(|value| (value + 128.5) as u8))
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::Scales;

    #[target_feature(enable = "avx2")]
    pub fn transform(coefficients: &[i16; 64], scales: &Scales) -> [[u8; 8]; 8] {
        let scale = |a, factor| _mm256_mul_ps(a, _mm256_set1_ps(factor));
        let (packed, mut input): ([__m128i; 8], [__m256; 8]) = (cast(*coefficients), cast(*scales));
        for n in 0..8 {
            input[n] =
                _mm256_mul_ps(_mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(packed[n])), input[n]);
        }
        let columns = butterflies!(input, _mm256_add_ps, _mm256_sub_ps, scale);
        let rows = butterflies!(transpose(columns), _mm256_add_ps, _mm256_sub_ps, scale);
        // Clamped first, since a float too large for an integer would convert to the lowest one.
        let round = |n: usize| {
            _mm256_cvttps_epi32(_mm256_min_ps(
                _mm256_add_ps(rows[n], _mm256_set1_ps(128.5)),
                _mm256_set1_ps(255.0),
            ))
        };
        let four_rows = |n| {
            let (upper, lower) = (
                _mm256_packs_epi32(round(n), round(n + 1)),
                _mm256_packs_epi32(round(n + 2), round(n + 3)),
            );
            _mm256_permutevar8x32_epi32(
                _mm256_packus_epi16(upper, lower),
                _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7),
            )
        };
        cast([four_rows(0), four_rows(4)])
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn transpose(v: [__m256; 8]) -> [__m256; 8] {
        let quarter = |n: usize| {
            let (low01, high01) =
                (_mm256_unpacklo_ps(v[n], v[n + 1]), _mm256_unpackhi_ps(v[n], v[n + 1]));
            let (low23, high23) =
                (_mm256_unpacklo_ps(v[n + 2], v[n + 3]), _mm256_unpackhi_ps(v[n + 2], v[n + 3]));
            [
                _mm256_shuffle_ps::<0x44>(low01, low23),
                _mm256_shuffle_ps::<0xEE>(low01, low23),
                _mm256_shuffle_ps::<0x44>(high01, high23),
                _mm256_shuffle_ps::<0xEE>(high01, high23),
            ]
        };
        let (front, back, mut result) = (quarter(0), quarter(4), v);
        for n in 0..4 {
            result[n] = _mm256_permute2f128_ps::<0x20>(front[n], back[n]);
            result[n + 4] = _mm256_permute2f128_ps::<0x31>(front[n], back[n]);
        }
        result
    }
}

/// Each vector has a line of the first block, and then that of the second.
#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::{PairOfBlocks, Scales};

    #[target_feature(enable = "avx512bw")]
    pub fn transform(left: &[i16; 64], right: &[i16; 64], scales: &Scales) -> PairOfBlocks {
        let scale = |a, factor| _mm512_mul_ps(a, _mm512_set1_ps(factor));
        let (first, second): ([__m128i; 8], [__m128i; 8]) = (cast(*left), cast(*right));
        let mut input = [_mm512_setzero_ps(); 8];
        for n in 0..8 {
            let values =
                _mm512_cvtepi32_ps(_mm512_cvtepi16_epi32(_mm256_set_m128i(second[n], first[n])));
            input[n] =
                _mm512_mul_ps(values, _mm512_castpd_ps(_mm512_broadcast_f64x4(cast(scales[n]))));
        }
        let columns = butterflies!(input, _mm512_add_ps, _mm512_sub_ps, scale);
        let rows = butterflies!(transpose(columns), _mm512_add_ps, _mm512_sub_ps, scale);
        let round = |n: usize| {
            _mm512_cvttps_epi32(_mm512_min_ps(
                _mm512_add_ps(rows[n], _mm512_set1_ps(128.5)),
                _mm512_set1_ps(255.0),
            ))
        };
        let four_rows = |n| {
            let (upper, lower) = (
                _mm512_packs_epi32(round(n), round(n + 1)),
                _mm512_packs_epi32(round(n + 2), round(n + 3)),
            );
            let by_rows = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
            _mm512_permutexvar_epi32(by_rows, _mm512_packus_epi16(upper, lower))
        };
        cast([four_rows(0), four_rows(4)])
    }

    #[inline]
    #[target_feature(enable = "avx512bw")]
    fn transpose(v: [__m512; 8]) -> [__m512; 8] {
        let quarter = |n: usize| {
            let (low01, high01) =
                (_mm512_unpacklo_ps(v[n], v[n + 1]), _mm512_unpackhi_ps(v[n], v[n + 1]));
            let (low23, high23) =
                (_mm512_unpacklo_ps(v[n + 2], v[n + 3]), _mm512_unpackhi_ps(v[n + 2], v[n + 3]));
            [
                _mm512_shuffle_ps::<0x44>(low01, low23),
                _mm512_shuffle_ps::<0xEE>(low01, low23),
                _mm512_shuffle_ps::<0x44>(high01, high23),
                _mm512_shuffle_ps::<0xEE>(high01, high23),
            ]
        };
        let lows = _mm512_setr_epi32(0, 1, 2, 3, 16, 17, 18, 19, 8, 9, 10, 11, 24, 25, 26, 27);
        let highs = _mm512_add_epi32(lows, _mm512_set1_epi32(4));
        let (front, back, mut result) = (quarter(0), quarter(4), v);
        for n in 0..4 {
            result[n] = _mm512_permutex2var_ps(front[n], lows, back[n]);
            result[n + 4] = _mm512_permutex2var_ps(front[n], highs, back[n]);
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::{kernels, portable, scales, side_by_side};
    use crate::Rng;

    #[test]
    fn the_vector_kernels_equal_the_portable_one() {
        let mut rng = Rng::new(1);
        for round in 0..2000 {
            let (limit, step_bytes) = if round % 4 == 0 { (i16::MAX, 128) } else { (3, 64) };
            let blocks = [(); 2].map(|()| std::array::from_fn(|_| rng.range(-limit..=limit)));
            let steps: Vec<u8> =
                (0..step_bytes).map(|_| rng.range(1..=if limit > 3 { 255 } else { 20 })).collect();
            let expected = side_by_side(blocks.map(|own| portable(&own, &scales(&steps))));
            kernels().for_each(|kernel| {
                assert_eq!(kernel(&blocks[0], &blocks[1], &scales(&steps)), expected)
            });
        }
    }

    #[test]
    fn it_equals_the_definition() {
        let mut rng = Rng::new(2);
        let coefficients: [i16; 64] = std::array::from_fn(|_| rng.range(-40..=40));
        let basis = |at: usize, frequency: usize| {
            let norm = if frequency == 0 { 0.125f64.sqrt() } else { 0.5 };
            norm * ((2 * at + 1) as f64 * frequency as f64 * std::f64::consts::PI / 16.0).cos()
        };
        for (place, &level) in
            portable(&coefficients, &scales(&[1; 64])).as_flattened().iter().enumerate()
        {
            let term = |n: usize| {
                f64::from(coefficients[n]) * basis(place % 8, n / 8) * basis(place / 8, n % 8)
            };
            assert!((f64::from(level) - 128.0 - (0..64).map(term).sum::<f64>()).abs() < 0.501);
        }
    }
}
