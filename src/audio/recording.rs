//! Decodes any part of a file's sound, mixed down to one channel.

use std::ops::{Range, RangeInclusive};

use symphonia::core::codecs::audio::well_known::{CODEC_ID_MP3, CODEC_ID_OPUS, CODEC_ID_VORBIS};
use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoder, AudioDecoderOptions};
use symphonia::core::errors::Error as Fault;
use symphonia::core::formats::{FormatOptions, FormatReader, SeekMode, SeekTo};
use symphonia::core::io::MediaSourceStream;
use symphonia::core::packet::Packet;
use symphonia::core::units::Duration;
use symphonia::default::formats::{FlacReader, MpaReader, OggReader, WavReader};

use super::container::{CUT_OFF, Container, Format};
use super::input::{Input, Splice};
use crate::BoxError;
use crate::memory::Arena;

pub(super) const SAMPLE_RATES: RangeInclusive<u32> = 1_000..=768_000;
/// What a demuxer and a decoder take for an ordinary file.
pub(super) const DECODER_BYTES: u64 = 1 << 20;

type Packets<'a> = Box<dyn FormatReader + 'a>;

pub(super) struct Recording<'a> {
    pub sample_rate: u32,
    /// Its samples in each channel.
    pub len: u64,
    input: &'a Input<'a>,
    container: Container,
    parameters: AudioCodecParameters,
    /// The time stamp of the first sample. An encoder's lead-in lies before it.
    origin: i64,
}

fn damaged(fault: Fault) -> BoxError {
    match fault {
        Fault::IoError(_) => format!("{CUT_OFF} or damaged").into(),
        Fault::ResetRequired => "several files were joined in it".into(),
        Fault::Unsupported(what) => format!("it is of a form that is not read ({what})").into(),
        other => format!("it is damaged ({other})").into(),
    }
}

fn packets<'a>(input: &'a Input<'a>, container: &'a Container) -> Result<Packets<'a>, BoxError> {
    let Container { format, header, body, .. } = container;
    // If it could seek in an MP3 file, the demuxer would guess the length from the first packets.
    let is_seekable = *format != Format::Mp3;
    let splice = Splice { header, input, body: body.clone(), is_seekable, position: 0 };
    let stream = MediaSourceStream::new(Box::new(splice), Default::default());
    let options = FormatOptions::default();
    Ok(match format {
        Format::Wav => Box::new(WavReader::try_new(stream, options).map_err(damaged)?),
        Format::Flac => Box::new(FlacReader::try_new(stream, options).map_err(damaged)?),
        Format::Mp3 => Box::new(MpaReader::try_new(stream, options).map_err(damaged)?),
        Format::Ogg => Box::new(OggReader::try_new(stream, options).map_err(damaged)?),
    })
}

fn end_of(packet: &Packet) -> i64 {
    packet.pts.get().saturating_add_unsigned(packet.block_dur().get())
}

impl<'a> Recording<'a> {
    pub fn open(input: &'a Input<'a>, arena: &Arena<'_>) -> Result<Self, BoxError> {
        input.decoding(|| Self::read_header(input, arena))
    }

    fn read_header(input: &'a Input<'a>, arena: &Arena<'_>) -> Result<Self, BoxError> {
        arena.reserve(DECODER_BYTES)?;
        let container = Container::find(input)?;
        // A tag is gathered, copied and then decoded.
        arena.reserve(4 * container.tag_bytes)?;
        let mut packets = packets(input, &container)?;
        let [track] = packets.tracks() else {
            return Err("it does not hold just one stream of Vorbis, Opus or FLAC".into());
        };
        let parameters = track.codec_params.as_ref().and_then(|own| own.audio());
        let parameters = parameters.ok_or("it holds no sound")?.clone();
        let sample_rate = parameters.sample_rate.unwrap_or(0);
        if !SAMPLE_RATES.contains(&sample_rate) {
            let (lowest, highest) = SAMPLE_RATES.into_inner();
            return Err(format!(
                "its sample rate of {sample_rate} Hz is not from {lowest} to {highest}"
            )
            .into());
        }

        let (lead_in, stated) = (track.delay.unwrap_or(0), track.num_frames);
        let origin = match container.format {
            Format::Ogg => track.start_ts.get().saturating_add(lead_in.into()).max(0),
            _ => 0,
        };
        let len = match (container.format, container.counted, stated) {
            (Format::Mp3, Some(counted), _) => {
                let len = counted.saturating_sub((lead_in + track.padding.unwrap_or(0)).into());
                // Some encoders count the packet that holds the count.
                if stated.is_some_and(|stated| stated > len + 1152) {
                    return Err(CUT_OFF.into());
                }
                len
            }
            (_, Some(counted), _) => counted,
            (_, _, Some(end)) => end.saturating_sub(origin as u64),
            // It was written into a pipe.
            (Format::Flac, ..) => {
                let all = std::iter::from_fn(|| packets.next_packet().transpose());
                all.map(|packet| Ok(packet?.dur.get())).sum::<Result<_, _>>().map_err(damaged)?
            }
            _ => return Err(CUT_OFF.into()),
        };
        drop(packets);
        // No coding has under a byte for this many samples, and FLAC's silence comes closest.
        if len / 8192 > input.len() {
            let seconds = len / u64::from(sample_rate);
            return Err(format!(
                "its header claims {seconds} seconds, which {} bytes cannot hold",
                input.len()
            )
            .into());
        }
        Ok(Self { sample_rate, len, input, container, parameters, origin })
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
            decoder.decode(&packet).map_err(damaged)?.copy_to_vecs_planar(&mut planes);
            let mixed = mix_down(&mut planes, gain)?;
            let own_end = end.min(start + mixed.len() as i64);
            if own_end > next {
                visit(&mixed[(next - start) as usize..(own_end - start) as usize])?;
                next = own_end;
            }
            if next == end {
                break;
            }
            packet = packets.next_packet().map_err(damaged)?.ok_or(CUT_OFF)?;
        }

        // The other formats' ends were checked when they were opened.
        if self.container.format == Format::Flac && wanted.end < self.len {
            packets = self.packet_at(time(self.len - 1))?.0;
        } else if wanted.end < self.len
            || matches!(self.container.format, Format::Wav | Format::Mp3)
        {
            return Ok(());
        }
        match packets.next_packet().map_err(damaged)? {
            Some(more) if more.dur.get() > 0 => {
                Err("it goes on past the end that its header states".into())
            }
            _ => Ok(()),
        }
    }

    /// The samples that a decoder needs to see before its output is right.
    fn warm_up(&self) -> i64 {
        match self.parameters.codec {
            // A packet may keep its data in the 511 bytes before it, which at 8 kbit/s are many packets.
            CODEC_ID_MP3 => 100 * 1152,
            CODEC_ID_VORBIS => 2 * 8192,
            // It only converges. After this, what is left is far below the noise of the coding.
            CODEC_ID_OPUS => 24_000,
            _ => 0,
        }
    }

    /// The packet that holds a time stamp, or else the first, and the reader of those after it.
    fn packet_at(&self, time: i64) -> Result<(Packets<'_>, Packet), BoxError> {
        let read_on = |packets: &mut Packets<'_>| loop {
            let packet = packets.next_packet().map_err(damaged)?.ok_or(CUT_OFF)?;
            if end_of(&packet) > time {
                return Ok::<_, BoxError>(packet);
            }
        };
        if time > self.origin && self.container.format != Format::Mp3 {
            let mut packets = packets(self.input, &self.container)?;
            let to = SeekTo::Timestamp { ts: time.into(), track_id: packets.tracks()[0].id };
            // A seek goes astray where sound data looks like a header. The slow way then decides.
            if packets.seek(SeekMode::Accurate, to).is_ok()
                && let Ok(packet) = read_on(&mut packets)
                && packet.pts.get() <= time
            {
                return Ok((packets, packet));
            }
        }
        let mut packets = packets(self.input, &self.container)?;
        read_on(&mut packets).map(|packet| (packets, packet))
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
        if parameters.codec == CODEC_ID_OPUS {
            return opus_decoder(parameters, &options);
        }
        symphonia::default::get_codecs().make_audio_decoder(parameters, &options).map_err(damaged)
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

#[cfg(feature = "opus")]
fn opus_decoder(
    parameters: &AudioCodecParameters,
    options: &AudioDecoderOptions,
) -> Result<Box<dyn AudioDecoder>, BoxError> {
    use symphonia::core::codecs::registry::RegisterableAudioDecoder;
    // With the header, it would drop the lead-in from whichever packet it sees first.
    let parameters = AudioCodecParameters { extra_data: None, ..parameters.clone() };
    symphonia_adapter_libopus::OpusDecoder::try_registry_new(&parameters, options).map_err(damaged)
}

#[cfg(not(feature = "opus"))]
fn opus_decoder(
    _: &AudioCodecParameters,
    _: &AudioDecoderOptions,
) -> Result<Box<dyn AudioDecoder>, BoxError> {
    Err(crate::Error::config("it is Opus, which needs batchwell's `opus` feature").into())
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
