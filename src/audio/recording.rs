//! Decodes any part of a file's sound, mixed down to one channel.

use std::ops::{Deref, Range};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use symphonia::core::codecs::audio::well_known::{
    CODEC_ID_AAC, CODEC_ID_MP3, CODEC_ID_OPUS, CODEC_ID_VORBIS,
};
use symphonia::core::codecs::audio::{AudioDecoder, AudioDecoderOptions};
use symphonia::core::units::Duration;

use super::container::{CUT_OFF, Format};
use super::description::Description;
use super::description_cache::DescriptionEntry;
use super::input::AudioFile;
use super::packets::guarded;
use crate::BoxError;
use crate::memory::Arena;

/// What a demuxer and a decoder take for an ordinary file.
pub(super) const DECODER_BYTES: u64 = 1 << 20;

pub(super) struct Recording<'a> {
    pub input: &'a AudioFile<'a>,
    description: Arc<Description>,
    /// The one that is taken, in place of the mean of all.
    pub channel: Option<u16>,
}

impl Deref for Recording<'_> {
    type Target = Description;

    fn deref(&self) -> &Description {
        &self.description
    }
}

impl<'a> Recording<'a> {
    pub fn open(
        input: &'a AudioFile<'a>,
        cached: Option<DescriptionEntry<'_>>,
        arena: &Arena<'_>,
    ) -> Result<Self, BoxError> {
        arena.reserve(DECODER_BYTES)?;
        let read = || input.decoding(|| Description::read(input, arena));
        let description = match cached {
            Some(entry) => entry.get_or_read(read)?,
            None => Arc::new(read()?),
        };
        // Each demuxer loads the tags again.
        arena.reserve_briefly(4 * description.container.tag_bytes)?;
        Ok(Self { input, description, channel: None })
    }

    pub fn seconds(&self) -> f64 {
        self.len as f64 / f64::from(self.sample_rate)
    }

    /// Shows `visit` these samples, a packet at a time. A file that is cut off fails whatever they are.
    pub fn decode(
        &self,
        wanted: Range<u64>,
        arena: &Arena<'_>,
        visit: impl FnMut(&[f32]) -> Result<(), BoxError>,
    ) -> Result<(), BoxError> {
        self.input.decoding(|| self.decode_packets(wanted, arena, visit))
    }

    fn decode_packets(
        &self,
        wanted: Range<u64>,
        arena: &Arena<'_>,
        mut visit: impl FnMut(&[f32]) -> Result<(), BoxError>,
    ) -> Result<(), BoxError> {
        let time = |sample: u64| self.origin.saturating_add_unsigned(sample);
        let (mut next, end) = (time(wanted.start), time(wanted.end));
        let mut decoder = self.decoder(arena)?;
        let (mut packets, mut packet) = self.packet_at(next - self.warm_up())?;
        let (body, share) =
            (&self.container.body, end.abs_diff(packet.pts.get()) as f64 / self.len as f64);
        self.input.expect((share * (body.end - body.start) as f64) as u64);
        let (mut planes, gain) = (Vec::new(), self.gain());
        loop {
            let start = packet.pts.get();
            if start > next {
                let seconds = (next - self.origin) as f64 / f64::from(self.sample_rate);
                return Err(format!("it is damaged at {seconds:.2} seconds").into());
            }
            // The lead-in and the padding are left out here, by their time stamps.
            packet.trim_start = Duration::ZERO;
            packet.trim_end = Duration::ZERO;
            guarded(|| {
                decoder.decode(&packet).map(|sound| sound.copy_to_vecs_planar(&mut planes))
            })?;
            let chosen = match self.channel.map(usize::from) {
                Some(own) => planes
                    .get_mut(own..=own)
                    .ok_or_else(|| format!("it has no channel {own}, counting from 0"))?,
                None => &mut planes[..],
            };
            let mixed = mix_down(chosen, gain)?;
            let own_end = end.min(start + mixed.len() as i64);
            if own_end > next {
                visit(&mixed[(next - start) as usize..(own_end - start) as usize])?;
                next = own_end;
            }
            if next == end {
                break;
            }
            packet = packets.next()?.ok_or(CUT_OFF)?;
        }
        self.input.expect(0);

        if wanted.end < self.len && !self.is_end_checked.load(Relaxed) {
            packets = self.packet_at(time(self.len - 1))?.0;
        } else if wanted.end < self.len
            || matches!(self.container.format, Format::Wav | Format::Mp3 | Format::Mp4)
        {
            return Ok(());
        }
        match packets.next()? {
            Some(more) if more.dur.get() > 0 => {
                Err("it goes on past the end that its header states".into())
            }
            _ => {
                self.is_end_checked.store(true, Relaxed);
                Ok(())
            }
        }
    }

    /// The samples that a decoder needs to see before its output is right.
    fn warm_up(&self) -> i64 {
        match self.parameters.codec {
            // A packet may keep its data in the 511 bytes before it. That is nine packets at most at the
            // higher sample rates, and many more at the lower, which may have only 8 kbit/s.
            CODEC_ID_MP3 if self.sample_rate >= 32_000 => 16 * 1152,
            CODEC_ID_MP3 => 100 * 1152,
            CODEC_ID_VORBIS => 2 * 8192,
            CODEC_ID_AAC => 2 * super::mp4::PACKET_SAMPLES,
            // It only converges. After this, what is left is far below the noise of the coding.
            CODEC_ID_OPUS => 24_000,
            _ => 0,
        }
    }

    fn decoder(&self, arena: &Arena<'_>) -> Result<Box<dyn AudioDecoder>, BoxError> {
        let (parameters, options) =
            (&self.parameters, AudioDecoderOptions::default().gapless(false));
        let channels = parameters.channels.as_ref().map_or(1, |channels| channels.count() as u64);
        // FLAC's header has its longest packet. Each sample is held by the packet, the decoder and us.
        let longest = match self.container.header[..] {
            [b'f', _, _, _, _, _, _, _, _, _, high, low, ..] => u16::from_be_bytes([high, low]),
            _ => 8192,
        };
        arena.reserve(12 * channels * u64::from(longest))?;
        match parameters.codec {
            #[cfg(feature = "opus")]
            CODEC_ID_OPUS => {
                use symphonia::core::codecs::registry::RegisterableAudioDecoder;
                // With the header, it would drop the lead-in from whichever packet it sees first.
                let mut bare = parameters.clone();
                bare.extra_data = None;
                guarded(|| {
                    symphonia_adapter_libopus::OpusDecoder::try_registry_new(&bare, &options)
                })
            }
            #[cfg(not(feature = "opus"))]
            CODEC_ID_OPUS => {
                Err(crate::Error::config("it is Opus, which needs batchwell's `opus` feature")
                    .into())
            }
            _ => guarded(|| {
                symphonia::default::get_codecs().make_audio_decoder(parameters, &options)
            }),
        }
    }

    /// Opus has one in its header, in 256ths of a decibel.
    fn gain(&self) -> f32 {
        match self.parameters.extra_data.as_ref().and_then(|header| header.get(16..18)) {
            Some(&[low, high]) if self.parameters.codec == CODEC_ID_OPUS => {
                libm::exp10f(f32::from(i16::from_le_bytes([low, high])) / (20.0 * 256.0))
            }
            _ => 1.0,
        }
    }
}

/// The mean of the channels, in the place of the first.
fn mix_down(planes: &mut [Vec<f32>], gain: f32) -> Result<&[f32], BoxError> {
    let divisor = planes.len() as f32 / gain;
    let (mixed, others) = planes.split_first_mut().ok_or("it has no channels")?;
    for other in others {
        mixed.iter_mut().zip(&*other).for_each(|(sum, value)| *sum += value);
    }
    if divisor != 1.0 {
        mixed.iter_mut().for_each(|sum| *sum /= divisor);
    }
    // Without an early exit, the loop is vectorised.
    if mixed.iter().fold(false, |found, value| found | !value.is_finite()) {
        return Err("it has a sample that is not a finite number".into());
    }
    Ok(mixed)
}
