//! All that is known of a recording before any of it is decoded.

use std::ops::RangeInclusive;
use std::sync::atomic::AtomicBool;

use symphonia::core::codecs::audio::AudioCodecParameters;
use symphonia::core::codecs::audio::well_known::CODEC_ID_AAC;

use super::container::{CUT_OFF, Container, Format};
use super::input::AudioFile;
use super::packets::Packets;
use crate::BoxError;
use crate::memory::Arena;

pub(super) const SAMPLE_RATES: RangeInclusive<u32> = 1_000..=768_000;

pub(super) struct Description {
    pub sample_rate: u32,
    /// Its samples in each channel.
    pub len: u64,
    pub container: Container,
    pub parameters: AudioCodecParameters,
    /// The time stamp of the first sample, and the samples of the encoder's that lie before it.
    pub origin: i64,
    pub lead_in: u64,
    /// Set once it is known to end where its header says.
    pub is_end_checked: AtomicBool,
}

impl Description {
    pub fn read(input: &AudioFile<'_>, arena: &Arena<'_>) -> Result<Self, BoxError> {
        let container = Container::find(input)?;
        // A tag is gathered, copied and then decoded.
        arena.reserve_briefly(4 * container.tag_bytes)?;
        let mut packets = Packets::new(input, &container)?;
        let [track] = packets.tracks().collect::<Vec<_>>()[..] else {
            return Err("it does not hold just one stream of Vorbis, Opus, FLAC or AAC".into());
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

        if container.format == Format::Mp4
            && (parameters.codec != CODEC_ID_AAC || track.num_frames.is_none())
        {
            return Err(
                "of MP4 files, only those with plain AAC (AAC-LC) are read; convert it to FLAC"
                    .into(),
            );
        }
        let (lead_in, stated) = (track.delay.unwrap_or(0), track.num_frames);
        let origin = match container.format {
            Format::Ogg => track.start_ts.get().saturating_add(lead_in.into()).max(0),
            Format::Mp4 => container.edit.lead_in.try_into()?,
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
            (Format::Mp4, _, stated) => {
                // A file in fragments need not state its length.
                let end =
                    stated.filter(|&own| own > 0).map_or_else(|| packets.count_samples(), Ok)?;
                let (all, edit) = (end.saturating_sub(origin as u64), container.edit);
                let edited =
                    edit.len.or(edit.seconds.map(|own| (own * f64::from(sample_rate)) as u64));
                edited.map_or(all, |own| own.min(all))
            }
            (_, Some(counted), _) => counted,
            (_, _, Some(end)) => end.saturating_sub(origin as u64),
            // It was written into a pipe.
            (Format::Flac, ..) => packets.count_samples()?,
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
        // The ends of the others were checked as they were found.
        let is_end_checked = (container.format != Format::Flac).into();
        Ok(Self {
            sample_rate,
            len,
            container,
            parameters,
            origin,
            lead_in: lead_in.into(),
            is_end_checked,
        })
    }

    pub fn held_bytes(&self) -> u64 {
        let lists = self.container.header.len()
            + self.parameters.extra_data.as_ref().map_or(0, |own| own.len());
        (size_of::<Self>() + lists) as u64 + self.container.seek_table.held_bytes()
    }
}
