//! Random changes to samples and to features.

use ndarray::{ArrayViewMut2, Axis, Slice};

use crate::Rng;

pub(super) fn amplify(samples: &mut [f32], decibels: f64) {
    let factor = libm::exp10(decibels / 20.0) as f32;
    samples.iter_mut().for_each(|sample| *sample *= factor);
}

/// Adds white Gaussian noise whose power is this many decibels below that of the samples.
pub(super) fn add_noise(samples: &mut [f32], decibels_below: f64, rng: &mut Rng) {
    let energy: f64 = samples.iter().map(|&sample| f64::from(sample).powi(2)).sum();
    let deviation = (energy / samples.len() as f64).sqrt() * libm::exp10(-decibels_below / 20.0);
    // Marsaglia's polar method, which gives two draws for one logarithm.
    for pair in samples.chunks_mut(2) {
        let (point, square) = loop {
            let point = [(); 2].map(|()| 2.0 * rng.random::<f32>() - 1.0);
            let square = point[0] * point[0] + point[1] * point[1];
            if square > 0.0 && square < 1.0 {
                break (point, square);
            }
        };
        let factor = deviation as f32 * (-2.0 * libm::logf(square) / square).sqrt();
        pair.iter_mut().zip(point).for_each(|(sample, draw)| *sample += factor * draw);
    }
}

/// How many stretches SpecAugment hides along one axis, and how wide each may be.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Masks {
    pub count: usize,
    pub widest: usize,
}

/// `features` are frames × mels, without padding. What is hidden gets their mean.
pub(super) fn hide(
    mut features: ArrayViewMut2<'_, f32>,
    times: Masks,
    bands: Masks,
    rng: &mut Rng,
) {
    if times.count == 0 && bands.count == 0 {
        return;
    }
    let mean = features.mean().unwrap_or(0.0);
    // The masks are narrowed, or little would be left of a short clip, or of few mels.
    let times = Masks { widest: times.widest.min(features.nrows() / 5), ..times };
    let bands = Masks { widest: bands.widest.min(features.ncols().div_ceil(3)), ..bands };
    for (axis, Masks { count, widest }) in [(Axis(1), bands), (Axis(0), times)] {
        let len = features.len_of(axis);
        for _ in 0..count {
            let width = rng.range(0..=widest.min(len));
            let start = rng.range(0..=len - width);
            features.slice_axis_mut(axis, Slice::from(start..start + width)).fill(mean);
        }
    }
}
