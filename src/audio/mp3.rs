//! Walks over the headers of an MP3 file's packets. Nothing else tells its length for certain, or
//! shows that a part is missing.

use std::io::{BufReader, Read};

use super::container::{CUT_OFF, Container, Format};
use super::input::{AudioFile, Splice};
use crate::BoxError;

/// A packet's header, and enough of the rest to see whether it only describes the file.
const PEEKED_BYTES: usize = 42;
/// Taggers and copying tools leave zeros before the first packet, or after the last.
const MOST_ZEROS: u64 = 1 << 20;

/// The bytes and the samples of the packet that starts so, if it is one of layer III.
fn packet(head: &[u8]) -> Option<(usize, u64)> {
    const KILOBITS_1: [usize; 14] = [32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320];
    const KILOBITS_2: [usize; 14] = [8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160];
    let &[0xFF, version, rates, ..] = head else { return None };
    // The lowest bit only says whether there is a checksum.
    let (kilobits, rate_divisor, samples) = match version & 0xFE {
        0xFA => (KILOBITS_1, 1, 1152),
        0xF2 => (KILOBITS_2, 2, 576),
        0xE2 => (KILOBITS_2, 4, 576),
        _ => return None,
    };
    let kilobits = kilobits.get(usize::from(rates >> 4).checked_sub(1)?)?;
    let rate = [44_100, 48_000, 32_000].get(usize::from(rates >> 2 & 3))? / rate_divisor;
    let bytes = samples * 125 * kilobits / rate + usize::from(rates >> 1 & 1);
    let magics: [&[u8]; 3] = [b"Xing", b"Info", b"VBRI"];
    let has_magic = |at: usize| magics.iter().any(|magic| head.get(at..at + 4) == Some(magic));
    let only_describes = [13, 21, 36].into_iter().any(|at| at + 4 <= bytes && has_magic(at));
    Some((bytes, if only_describes { 0 } else { samples as u64 }))
}

/// Packets say nothing of their time, so only this tells where to start reading for a clip.
#[derive(Default)]
pub(super) struct SeekTable {
    /// The offset of every so many packets of sound, for as long as all have had one number of samples.
    offsets: Vec<u64>,
    packet_samples: u64,
    packets: u64,
    is_irregular: bool,
}

impl SeekTable {
    /// About every three seconds.
    const PACKETS_BETWEEN: u64 = 128;

    fn add(&mut self, offset: u64, samples: u64) {
        if self.packets == 0 {
            self.packet_samples = samples;
        }
        self.is_irregular |= samples != self.packet_samples;
        if samples > 0 && !self.is_irregular {
            self.offsets
                .extend(self.packets.is_multiple_of(Self::PACKETS_BETWEEN).then_some(offset));
            self.packets += 1;
        }
    }

    /// The offset of a packet that starts no later than a sample, and the samples before that packet.
    pub fn before(&self, sample: u64) -> Option<(u64, u64)> {
        let between = Self::PACKETS_BETWEEN * self.packet_samples;
        let number = sample.checked_div(between)?.min(self.offsets.len() as u64 - 1);
        (number > 0).then(|| (self.offsets[number as usize], number * between))
    }

    pub fn held_bytes(&self) -> u64 {
        size_of_val(&*self.offsets) as u64
    }
}

/// Finds the range that the packets fill, and counts the samples that they decode to.
pub(super) fn scan(input: &AudioFile<'_>, start: u64) -> Result<Container, BoxError> {
    let end = before_ape_tag(input, input.len() - closing_tag_bytes(input)?)?;
    let body = start.min(end)..end;
    let splice = Splice { header: &[], input, body, is_seekable: true, position: 0 };
    let mut reader = BufReader::with_capacity(64 << 10, splice);
    let zeros = |reader: &mut BufReader<_>| {
        reader.take(MOST_ZEROS).bytes().take_while(|byte| matches!(byte, Ok(0))).count() as u64
    };
    let first = start + zeros(&mut reader);
    reader.seek_relative(-1)?;

    input.expect(end.saturating_sub(first));
    let (mut at, mut samples, mut seek_table) = (first, 0, SeekTable::default());
    while at < end {
        let head = &mut [0; PEEKED_BYTES][..PEEKED_BYTES.min((end - at) as usize)];
        reader.read_exact(head)?;
        reader.seek_relative(-(head.len() as i64))?;
        match packet(head) {
            Some((bytes, own_samples)) => {
                reader.seek_relative(bytes as i64)?;
                seek_table.add(at, own_samples);
                at += bytes as u64;
                samples += own_samples;
            }
            None if at == first => return Err("it is not WAV, FLAC, MP3, m4a or Ogg".into()),
            None if is_tag(head) && !has_sound_after(input, at, end)? => break,
            None if at + zeros(&mut reader) == end => break,
            None => {
                return Err(format!(
                    "it is damaged at byte {at}, or several files were joined there"
                )
                .into());
            }
        }
    }
    if at > end || first >= end {
        return Err(CUT_OFF.into());
    }
    input.expect(0);
    seek_table.offsets.shrink_to_fit();
    Ok(Container {
        counted: Some(samples),
        seek_table,
        ..Container::new(Format::Mp3, Vec::new(), first..at)
    })
}

/// An APE tag need have no header, so only its footer tells where it begins.
fn before_ape_tag(input: &AudioFile<'_>, end: u64) -> Result<u64, BoxError> {
    const HAS_HEADER: u8 = 0x80;
    let buffer = &mut [0; 32];
    Ok(match input.read_at(buffer, end.saturating_sub(32))?.strip_prefix(b"APETAGEX") {
        Some(&[_, _, _, _, a, b, c, d, _, _, _, _, _, _, _, flags, ..]) => {
            let header = if flags & HAS_HEADER == 0 { 0 } else { 32 };
            end.saturating_sub(u64::from(u32::from_le_bytes([a, b, c, d])) + header)
        }
        _ => end,
    })
}

fn is_tag(head: &[u8]) -> bool {
    [&b"TAG+"[..], b"APETAGEX", b"LYRICSBEGIN"].iter().any(|mark| head.starts_with(mark))
}

/// Whether more than tags follows the start of a tag. If only tags follow, the file ends with a tag's footer, or the
/// rest has the length of a long ID3 tag.
fn has_sound_after(input: &AudioFile<'_>, tag: u64, end: u64) -> Result<bool, BoxError> {
    const LONG_ID3_BYTES: u64 = 227;
    let buffer = &mut [0; 32];
    let last = input.read_at(buffer, end.saturating_sub(32))?;
    let is_closed = last.starts_with(b"APETAGEX")
        || last.ends_with(b"LYRICS200")
        || last.ends_with(b"LYRICSEND");
    Ok(!is_closed && end - tag != LONG_ID3_BYTES)
}

/// The length of an ID3v1 tag at the file's end. Taggers add it to FLAC and Ogg files too.
pub(super) fn closing_tag_bytes(input: &AudioFile<'_>) -> Result<u64, BoxError> {
    const BYTES: u64 = 128;
    let Some(start) = input.len().checked_sub(BYTES) else { return Ok(0) };
    Ok(if input.read_at(&mut [0; 3], start)? == b"TAG" { BYTES } else { 0 })
}
