//! What both kinds of features share: a power spectrum for each frame, triangular filters, and a logarithm.

use std::sync::Arc;

use multiversion::multiversion;
use realfft::{RealFftPlanner, RealToComplex};

use crate::BoxError;
use crate::memory::Arena;

/// The frames that go through the filters side by side, one in each lane of a vector.
pub(super) const GROUP: usize = 16;

pub(super) struct MelBank {
    fft: Arc<dyn RealToComplex<f32>>,
    filters: Vec<Filter>,
    /// The least energy whose logarithm is taken.
    floor: f32,
}

struct Filter {
    first_bin: usize,
    weights: Vec<f32>,
}

/// 0 at `left` and `right` and beyond them, and 1 at `centre`.
pub(super) fn triangle(at: f64, [left, centre, right]: [f64; 3]) -> f64 {
    ((at - left) / (centre - left)).min((right - at) / (right - centre)).max(0.0)
}

impl MelBank {
    /// `weight` is given the number of a filter and that of a frequency bin.
    pub fn new(
        fft_len: usize,
        mels: usize,
        floor: f32,
        weight: impl Fn(usize, usize) -> f64,
    ) -> Self {
        let filter = |mel| {
            let all: Vec<_> = (0..=fft_len / 2).map(|bin| weight(mel, bin) as f32).collect();
            let first_bin = all.iter().position(|&weight| weight > 0.0).unwrap_or(0);
            let weights = all[first_bin..].iter().copied().take_while(|&weight| weight > 0.0);
            Filter { first_bin, weights: weights.collect() }
        };
        let fft = RealFftPlanner::new().plan_fft_forward(fft_len);
        Self { fft, filters: (0..mels).map(filter).collect(), floor }
    }

    pub fn mels(&self) -> usize {
        self.filters.len()
    }

    /// `prepare` writes a frame's samples. `store` gets the number of a group's first frame, and the
    /// natural logarithm of each filter's energy for that group. Lanes past the last frame mean nothing.
    pub fn run(
        &self,
        frames: usize,
        arena: &Arena<'_>,
        prepare: impl Fn(usize, &mut [f32]),
        mut store: impl FnMut(usize, &[[f32; GROUP]]),
    ) -> Result<(), BoxError> {
        let (samples, spectrum) =
            (arena.defaults(self.fft.len())?, arena.defaults(self.fft.complex_len())?);
        let scratch = arena.defaults(self.fft.get_scratch_len())?;
        let powers = arena.zeroed::<[f32; GROUP]>(spectrum.len())?;
        let energies = arena.zeroed(self.mels())?;
        for first in (0..frames).step_by(GROUP) {
            for lane in 0..GROUP.min(frames - first) {
                prepare(first + lane, samples);
                self.fft.process_with_scratch(samples, spectrum, scratch)?;
                for (power, bin) in powers.iter_mut().zip(&*spectrum) {
                    power[lane] = bin.norm_sqr();
                }
            }
            log_energies(&self.filters, powers, self.floor, energies);
            store(first, energies);
        }
        Ok(())
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn log_energies(filters: &[Filter], powers: &[[f32; GROUP]], floor: f32, out: &mut [[f32; GROUP]]) {
    for (filter, out) in filters.iter().zip(&mut *out) {
        let mut sums = [0.0; GROUP];
        for (weight, power) in filter.weights.iter().zip(&powers[filter.first_bin..]) {
            sums.iter_mut().zip(power).for_each(|(sum, power)| *sum += weight * power);
        }
        *out = sums;
    }
    out.as_flattened_mut().iter_mut().for_each(|energy| *energy = logarithm(energy.max(floor)));
}

/// The natural logarithm of a positive, normal number. Unlike the library's, it is vectorised.
#[inline(always)]
fn logarithm(value: f32) -> f32 {
    // The value is a power of two times a factor between √½ and √2, for which the series is short.
    let exponent =
        (value.to_bits() - (std::f32::consts::FRAC_1_SQRT_2).to_bits() % (1 << 23)) >> 23;
    let exponent = exponent as i32 - 126;
    let factor = f32::from_bits(value.to_bits().wrapping_add_signed(-exponent << 23));
    let ratio = (factor - 1.0) / (factor + 1.0);
    let square = ratio * ratio;
    let series = 2.0 + square * (2.0 / 3.0 + square * (2.0 / 5.0 + square * (2.0 / 7.0)));
    exponent as f32 * std::f32::consts::LN_2 + ratio * series
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_logarithm_is_as_good_as_an_f32_can_hold() {
        for step in -2400..8000 {
            let value = (f64::from(step) / 100.0).exp() as f32;
            let exact = f64::from(value).ln();
            let error = (f64::from(super::logarithm(value)) - exact).abs();
            assert!(error < 2e-7 * exact.abs().max(1.0), "{value}: {error}");
        }
    }
}
