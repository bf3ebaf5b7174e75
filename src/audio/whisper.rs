//! Log-mel features as Whisper makes them.

use std::f64::consts::TAU;

use super::mel::{GROUP, MelBank, triangle};
use crate::BoxError;
use crate::memory::Arena;

pub(super) const SAMPLE_RATE: u32 = 16_000;
pub(super) const FRAMES: usize = 3000;
pub(super) const HOP: usize = 160;
const FRAME_LEN: usize = 400;
const FLOOR: f32 = 1e-10;

pub(super) struct Whisper {
    bank: MelBank,
    hann: [f32; FRAME_LEN],
}

/// Slaney's scale: even steps up to 1 kHz, which is 15 mels, and even ratios from there on.
fn hertz(mel: f64) -> f64 {
    if mel < 15.0 { mel * 200.0 / 3.0 } else { 1000.0 * libm::pow(6.4, (mel - 15.0) / 27.0) }
}

impl Whisper {
    pub fn new(mels: usize) -> Self {
        let highest_mel = 15.0 + 27.0 * libm::log(8.0) / libm::log(6.4);
        let weight = |mel: usize, bin: usize| {
            let corners =
                [0, 1, 2].map(|n| hertz(highest_mel * (mel + n) as f64 / (mels + 1) as f64));
            let frequency = bin as f64 * f64::from(SAMPLE_RATE) / FRAME_LEN as f64;
            triangle(frequency, corners) * 2.0 / (corners[2] - corners[0])
        };
        let hann = std::array::from_fn(|n| {
            (0.5 - 0.5 * libm::cos(TAU * n as f64 / FRAME_LEN as f64)) as f32
        });
        Self { bank: MelBank::new(FRAME_LEN, mels, FLOOR, weight), hann }
    }

    /// `out` is mels × frames. The samples are taken as padded with silence to 30 seconds.
    pub fn write(
        &self,
        samples: &[f32],
        out: &mut [f32],
        arena: &Arena<'_>,
    ) -> Result<(), BoxError> {
        // Later frames see only the padding, so they are not computed.
        let sounding = (samples.len() + FRAME_LEN / 2).div_ceil(HOP).min(FRAMES);
        let mut loudest = [f32::MIN; GROUP];
        let store = |first: usize, energies: &[[f32; GROUP]]| {
            let count = GROUP.min(sounding - first);
            for (row, own) in out.chunks_mut(FRAMES).zip(energies) {
                row[first..][..count].copy_from_slice(&own[..count]);
                loudest
                    .iter_mut()
                    .zip(&own[..count])
                    .for_each(|(most, own)| *most = most.max(*own));
            }
        };
        self.bank.run(sounding, arena, |frame, out| self.prepare(samples, frame, out), store)?;

        let least = loudest.into_iter().fold(f32::MIN, f32::max) * std::f32::consts::LOG10_E - 8.0;
        let scaled = |decades: f32| (decades.max(least) + 4.0) / 4.0;
        for row in out.chunks_mut(FRAMES) {
            let (own, padding) = row.split_at_mut(sounding);
            own.iter_mut().for_each(|value| *value = scaled(*value * std::f32::consts::LOG10_E));
            padding.fill(scaled(libm::log10f(FLOOR)));
        }
        Ok(())
    }

    /// A frame is centred on its time, and the 30 seconds are mirrored at both ends.
    fn prepare(&self, samples: &[f32], frame: usize, out: &mut [f32]) {
        let start = (frame * HOP).checked_sub(FRAME_LEN / 2);
        if let Some(inside) = start.and_then(|start| samples.get(start..start + FRAME_LEN)) {
            for ((out, sample), weight) in out.iter_mut().zip(inside).zip(&self.hann) {
                *out = sample * weight;
            }
            return;
        }
        let last = FRAMES * HOP - 1;
        for (n, (out, weight)) in out.iter_mut().zip(&self.hann).enumerate() {
            let at = last - last.abs_diff((frame * HOP + n).abs_diff(FRAME_LEN / 2));
            *out = samples.get(at).map_or(0.0, |sample| sample * weight);
        }
    }
}
