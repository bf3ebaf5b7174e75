//! Filter banks as Kaldi's `compute-fbank-feats` makes them, without dither.

use std::f64::consts::TAU;

use super::mel::{GROUP, MelBank, triangle};
use crate::BoxError;
use crate::memory::Arena;

const PRE_EMPHASIS: f32 = 0.97;
const LOWEST_HERTZ: f64 = 20.0;
/// Kaldi takes samples as 16-bit numbers.
const FULL_SCALE: f64 = 32_768.0;

pub(super) struct Fbank {
    bank: MelBank,
    /// Povey's, times the full scale. It is 25 ms long.
    window: Vec<f32>,
    /// 10 ms.
    pub hop: usize,
}

fn mel(hertz: f64) -> f64 {
    1127.0 * libm::log(1.0 + hertz / 700.0)
}

impl Fbank {
    pub fn new(sample_rate: u32, mels: usize) -> Self {
        let (len, hop) = (sample_rate as usize / 40, sample_rate as usize / 100);
        let (fft_len, rate) = (len.next_power_of_two(), f64::from(sample_rate));
        let step = (mel(rate / 2.0) - mel(LOWEST_HERTZ)) / (mels + 1) as f64;
        let weight = |number: usize, bin: usize| {
            let corners = [0, 1, 2].map(|n| mel(LOWEST_HERTZ) + step * (number + n) as f64);
            triangle(mel(bin as f64 * rate / fft_len as f64), corners)
        };
        let hann = |n: usize| 0.5 - 0.5 * libm::cos(TAU * n as f64 / (len - 1) as f64);
        let window = (0..len).map(|n| (FULL_SCALE * libm::pow(hann(n), 0.85)) as f32).collect();
        Self { bank: MelBank::new(fft_len, mels, f32::EPSILON, weight), window, hop }
    }

    /// Only whole frames count.
    pub fn frames(&self, samples: usize) -> usize {
        samples.checked_sub(self.window.len()).map_or(0, |spare| 1 + spare / self.hop)
    }

    /// `out` is frames × mels.
    pub fn write(
        &self,
        samples: &[f32],
        out: &mut [f32],
        arena: &Arena<'_>,
    ) -> Result<(), BoxError> {
        let mels = self.bank.mels();
        let store = |first: usize, energies: &[[f32; GROUP]]| {
            for (lane, row) in out[first * mels..].chunks_mut(mels).take(GROUP).enumerate() {
                row.iter_mut().zip(energies).for_each(|(value, own)| *value = own[lane]);
            }
        };
        let prepare = |frame: usize, out: &mut [f32]| {
            self.prepare(&samples[frame * self.hop..][..self.window.len()], out)
        };
        self.bank.run(self.frames(samples.len()), arena, prepare, store)
    }

    fn prepare(&self, frame: &[f32], out: &mut [f32]) {
        let mean = ndarray::ArrayView1::from(frame).sum() / frame.len() as f32;
        let (own, padding) = out.split_at_mut(frame.len());
        // The window starts at 0, so the first sample needs none before it.
        own[0] = 0.0;
        let pairs = frame[1..].iter().zip(frame);
        for ((out, (sample, before)), weight) in
            own[1..].iter_mut().zip(pairs).zip(&self.window[1..])
        {
            *out = ((sample - mean) - PRE_EMPHASIS * (before - mean)) * weight;
        }
        padding.fill(0.0);
    }
}
