//! Writes small sound files, and loads them.

use std::path::Path;

use batchwell::audio::{AudioFolder, Transform};
use batchwell::{Loader, Result};

use crate::files::Folder;

pub const RATE: u32 = 16_000;

/// Noise in which no stretch repeats, so that a crop's place can be found.
pub fn noise(len: usize) -> Vec<i16> {
    let mut rng = batchwell::Rng::new(len as u64);
    (0..len).map(|_| rng.range(-10_000..10_000_i32) as i16).collect()
}

pub fn tone(hertz: f64, rate: u32, len: usize) -> Vec<i16> {
    let at = |n: usize| (std::f64::consts::TAU * hertz * n as f64 / f64::from(rate)).sin();
    (0..len).map(|n| (at(n) * 16_384.0).round() as i16).collect()
}

pub fn as_floats(samples: &[i16]) -> Vec<f32> {
    samples.iter().map(|&sample| f32::from(sample) / 32_768.0).collect()
}

/// Its header has 44 bytes, and ends with the length of the data.
pub fn wav_of(coding: u16, bits: u16, channels: u16, rate: u32, data: &[u8]) -> Vec<u8> {
    let (len, block) = (data.len() as u32, channels * bits / 8);
    [
        &b"RIFF"[..],
        &(36 + len).to_le_bytes(),
        b"WAVEfmt \x10\0\0\0",
        &coding.to_le_bytes(),
        &channels.to_le_bytes(),
        &rate.to_le_bytes(),
        &(rate * u32::from(block)).to_le_bytes(),
        &block.to_le_bytes(),
        &bits.to_le_bytes(),
        b"data",
        &len.to_le_bytes(),
        data,
    ]
    .concat()
}

pub fn wav(rate: u32, samples: &[i16]) -> Vec<u8> {
    wav_of(1, 16, 1, rate, bytemuck::cast_slice(samples))
}

pub const FLAC_BLOCK: usize = 1024;

/// One channel at 16 kHz, stored without compression, in at most 55,000 blocks.
pub fn flac(samples: &[i16]) -> Vec<u8> {
    flac_claiming(samples.len() as u64, samples)
}

pub fn flac_claiming(len: u64, samples: &[i16]) -> Vec<u8> {
    let block = (FLAC_BLOCK as u16).to_be_bytes();
    let description = u64::from(RATE) << 44 | 15 << 36 | len;
    let mut file =
        [&b"fLaC\x80\0\0\x22"[..], &block, &block, &[0; 6], &description.to_be_bytes(), &[0; 16]]
            .concat();
    for (number, samples) in samples.chunks(FLAC_BLOCK).enumerate() {
        let mut frame = vec![0xFF, 0xF8, 0x75, 0x08];
        // A block's number is written as UTF-8 writes a character.
        frame.extend(char::from_u32(number as u32).unwrap().to_string().bytes());
        frame.extend((samples.len() as u16 - 1).to_be_bytes());
        frame.extend([(crc(&frame, 0x0700) >> 8) as u8, 0x02]);
        frame.extend(samples.iter().flat_map(|sample| sample.to_be_bytes()));
        file.extend(frame.iter().chain(&crc(&frame, 0x8005).to_be_bytes()));
    }
    file
}

fn crc(bytes: &[u8], polynomial: u16) -> u16 {
    bytes.iter().fold(0, |sum, &byte| {
        let shift = |sum: u16, _| sum << 1 ^ if sum >> 15 == 1 { polynomial } else { 0 };
        (0..8).fold(sum ^ u16::from(byte) << 8, shift)
    })
}

/// The first field of a file's row, and its `length`.
pub fn load_file(path: &Path, transform: Transform) -> Result<(Vec<f32>, usize)> {
    load(&std::fs::read(path).unwrap(), transform)
}

pub fn load(bytes: &[u8], transform: Transform) -> Result<(Vec<f32>, usize)> {
    let folder = Folder::new();
    folder.write("clip.wav", bytes);
    let name = transform.fields()?[0].name().to_owned();
    let clips = AudioFolder::open(folder.root())?.transform(transform);
    let batch = Loader::builder(clips).threads(1).build()?.batch_of(&[0])?;
    let length = batch.field("length")?.slice::<i64>()?[0];
    Ok((batch.field(&name)?.slice()?.to_vec(), length as usize))
}

#[track_caller]
pub fn samples(bytes: &[u8], transform: Transform) -> Vec<f32> {
    load(bytes, transform).unwrap().0
}

#[track_caller]
pub fn largest_difference(ours: &[f32], theirs: &[f32]) -> f32 {
    assert_eq!(ours.len(), theirs.len());
    assert!(!ours.is_empty() && ours.iter().all(|value| value.is_finite()));
    ours.iter().zip(theirs).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
}

pub fn power(samples: impl ExactSizeIterator<Item = f32>) -> f64 {
    let len = samples.len() as f64;
    samples.map(|sample| f64::from(sample).powi(2)).sum::<f64>() / len
}
