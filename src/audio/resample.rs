//! Gives any part of a clip at another sample rate.
//!
//! The resampler works in blocks, which always lie on one grid from the clip's start. So a part is,
//! bit for bit, that part of the whole.

use std::ops::Range;

use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Fft, FixedSync, Resampler, WindowFunction};

use super::recording::Recording;
use crate::BoxError;
use crate::memory::Arena;

/// At the lower rate. With this many samples, the filter passes 94% of the band unchanged.
const LEAST_BLOCK: u64 = 512;
/// Its buffers, its filter and its Fourier transforms, for each sample of a block.
const BYTES_FOR_EACH_SAMPLE: u64 = 160;
/// The resamplers that a thread keeps, since making one takes as long as using it for some seconds.
const MOST_KEPT: usize = 4;

/// The lengths of one block before and after. Both are even, so the delay is whole samples.
#[derive(Clone, Copy, PartialEq)]
struct Block {
    input: usize,
    output: usize,
}

impl Block {
    fn between(from: u32, to: u32) -> Self {
        let (mut divisor, mut rest) = (from, to);
        while rest > 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        let (input, output) = (u64::from(from / divisor), u64::from(to / divisor));
        let count = LEAST_BLOCK.div_ceil(input.min(output)).next_power_of_two().max(2);
        Self { input: (count * input) as usize, output: (count * output) as usize }
    }
}

#[derive(Default)]
struct Resamplers(Vec<(Block, Fft<f32>)>);

impl Resamplers {
    fn for_block(&mut self, block: Block) -> Result<&mut Fft<f32>, BoxError> {
        let kept = self.0.iter().position(|(own, _)| *own == block).map(|at| self.0.remove(at).1);
        self.0.truncate(MOST_KEPT - 1);
        let (Block { input, output }, window) = (block, WindowFunction::BlackmanHarris2);
        let make = || Fft::new_custom(input, output, input, 1, 1, window, FixedSync::Both);
        self.0.insert(0, (block, kept.map_or_else(make, Ok)?));
        let resampler = &mut self.0[0].1;
        resampler.reset();
        Ok(resampler)
    }
}

/// The samples that `len` become, rounded as by soxr.
pub(super) fn resampled_len(len: u64, from: u32, to: u32) -> u64 {
    ((u128::from(len) * u128::from(to) + u128::from(from / 2)) / u128::from(from)) as u64
}

/// Fills `out` with the clip at the rate `to`, from its sample `first` on, which counts at that rate.
pub(super) fn read(
    recording: &Recording<'_>,
    clip: Range<u64>,
    to: u32,
    first: u64,
    mut out: &mut [f32],
    arena: &Arena<'_>,
) -> Result<(), BoxError> {
    if recording.sample_rate == to {
        let start = clip.start + first;
        return recording.decode(start..start + out.len() as u64, arena, |samples| {
            append(&mut out, samples);
            Ok(())
        });
    }
    let block = Block::between(recording.sample_rate, to);
    let (input_len, output_len) = (block.input as u64, block.output as u64);
    // The output is half a block late, and each block overlaps the one before.
    let delayed = first + output_len / 2;
    let first_block = (delayed / output_len).saturating_sub(1);
    let end_block = (delayed + out.len() as u64).div_ceil(output_len);
    let wanted =
        clip.start + first_block * input_len..clip.end.min(clip.start + end_block * input_len);
    let mut unwanted = (delayed - first_block * output_len) as usize;

    let (input, output) = (arena.zeroed(block.input)?, arena.zeroed(block.output)?);
    let bytes = MOST_KEPT as u64 * BYTES_FOR_EACH_SAMPLE * (input_len + output_len);
    arena.with_tool(bytes, |resamplers: &mut Resamplers| {
        let resampler = resamplers.for_block(block)?;
        // Tells whether more is wanted.
        let mut convert = |input: &[f32]| {
            resampler.process_into_buffer(
                &InterleavedSlice::new(input, 1, block.input)?,
                &mut InterleavedSlice::new_mut(&mut *output, 1, block.output)?,
                None,
            )?;
            append(&mut out, &output[unwanted.min(block.output)..]);
            unwanted = unwanted.saturating_sub(block.output);
            Ok::<_, BoxError>(!out.is_empty())
        };
        let mut filled = 0;
        recording.decode(wanted, arena, |mut samples| {
            while !samples.is_empty() {
                let taken = append(&mut &mut input[filled..], samples);
                samples = &samples[taken..];
                filled = (filled + taken) % block.input;
                if filled == 0 {
                    convert(input)?;
                }
            }
            Ok(())
        })?;
        // Silence follows the clip.
        input[filled..].fill(0.0);
        while convert(input)? {
            input.fill(0.0);
        }
        Ok(())
    })?
}

/// Copies as many samples as fit, moves `out` past them, and returns their number.
fn append(out: &mut &mut [f32], samples: &[f32]) -> usize {
    let count = samples.len().min(out.len());
    let (front, rest) = std::mem::take(out).split_at_mut(count);
    front.copy_from_slice(&samples[..count]);
    *out = rest;
    count
}
