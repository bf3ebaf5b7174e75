//! A file's packets, from any time on, by Symphonia's demuxers.

use symphonia::core::errors::Error as Fault;
use symphonia::core::formats::{FormatOptions, FormatReader, SeekMode, SeekTo, Track};
use symphonia::core::io::MediaSourceStream;
use symphonia::core::packet::Packet;
use symphonia::default::formats::{FlacReader, IsoMp4Reader, MpaReader, OggReader, WavReader};

use super::container::{CUT_OFF, Container, Format};
use super::input::{AudioFile, ForDemuxer, Splice};
use super::mp4::PACKET_SAMPLES;
use super::recording::Recording;
use crate::BoxError;
use crate::system::foreign;

/// A search ends once it is this near, and reads on from there.
const NEAR_BYTES: u64 = 48 << 10;
const MOST_GUESSES: usize = 8;

fn damaged(fault: Fault) -> BoxError {
    match fault {
        Fault::IoError(_) => format!("{CUT_OFF} or damaged").into(),
        Fault::ResetRequired => "several files were joined in it".into(),
        Fault::Unsupported(what) => format!("it is of a form that is not read ({what})").into(),
        other => format!("it is damaged ({other})").into(),
    }
}

/// Runs Symphonia's code.
pub(super) fn guarded<T>(work: impl FnOnce() -> Result<T, Fault>) -> Result<T, BoxError> {
    foreign::decoding(work)?.map_err(damaged)
}

pub(super) struct Packets<'a> {
    demuxer: Box<dyn FormatReader + 'a>,
    /// What its time stamps lack, since it was shown only the later part of an MP3 file.
    time_before: i64,
    /// In an MP4 file, which may have pictures too, the track of its sound.
    only_track: Option<u32>,
}

/// A packet, and the reader of those after it.
type PacketAndRest<'a> = (Packets<'a>, Packet);

impl<'a> Packets<'a> {
    pub fn new(input: &'a AudioFile<'a>, container: &'a Container) -> Result<Self, BoxError> {
        Self::from_offset(input, container, container.body.start)
    }

    fn from_offset(
        input: &'a AudioFile<'a>,
        container: &'a Container,
        offset: u64,
    ) -> Result<Self, BoxError> {
        let Container { format, header, body, .. } = container;
        // If it could seek in an MP3 file, the demuxer would guess the length from the first packets.
        // In an Ogg file, it would look at the end again.
        let is_seekable = *format != Format::Mp3 && offset == body.start;
        let splice = Splice { header, input, body: offset..body.end, is_seekable, position: 0 };
        let stream = MediaSourceStream::new(Box::new(ForDemuxer(splice)), Default::default());
        let options = FormatOptions::default();
        let demuxer = guarded(|| {
            Ok::<Box<dyn FormatReader>, _>(match format {
                Format::Wav => Box::new(WavReader::try_new(stream, options)?),
                Format::Flac => Box::new(FlacReader::try_new(stream, options)?),
                Format::Mp3 => Box::new(MpaReader::try_new(stream, options)?),
                Format::Mp4 => Box::new(IsoMp4Reader::try_new(stream, options)?),
                Format::Ogg => Box::new(OggReader::try_new(stream, options)?),
            })
        })?;
        let is_sound =
            |track: &&Track| track.codec_params.as_ref().is_some_and(|own| own.audio().is_some());
        let only_track = demuxer
            .tracks()
            .iter()
            .find(is_sound)
            .map(|track| track.id)
            .filter(|_| *format == Format::Mp4);
        Ok(Self { demuxer, time_before: 0, only_track })
    }

    pub fn tracks(&self) -> impl Iterator<Item = &Track> {
        self.demuxer
            .tracks()
            .iter()
            .filter(|track| self.only_track.is_none_or(|only| only == track.id))
    }

    pub fn next(&mut self) -> Result<Option<Packet>, BoxError> {
        while let Some(mut packet) = guarded(|| self.demuxer.next_packet())? {
            let time = packet.pts.get().saturating_add(self.time_before);
            packet.pts = match self.only_track {
                None => time.into(),
                Some(only) if only != packet.track_id => continue,
                // Sound that was copied from Matroska or FLV has its times rounded to milliseconds.
                Some(_) => (time.saturating_add(PACKET_SAMPLES / 2) / PACKET_SAMPLES
                    * PACKET_SAMPLES)
                    .into(),
            };
            return Ok(Some(packet));
        }
        Ok(None)
    }

    /// Reads all that are left.
    pub fn count_samples(&mut self) -> Result<u64, BoxError> {
        std::iter::from_fn(|| self.next().transpose()).map(|packet| Ok(packet?.dur.get())).sum()
    }

    /// The first packet that ends after a time stamp.
    fn read_on_to(mut self, time: i64) -> Result<PacketAndRest<'a>, BoxError> {
        loop {
            let packet = self.next()?.ok_or(CUT_OFF)?;
            if packet.pts.get().saturating_add_unsigned(packet.block_dur().get()) > time {
                return Ok((self, packet));
            }
        }
    }
}

impl Recording<'_> {
    /// The packet that holds a time stamp, or else the first, and the reader of those after it.
    pub fn packet_at(&self, time: i64) -> Result<PacketAndRest<'_>, BoxError> {
        match (time > self.origin).then(|| self.search(time)).flatten() {
            Some(found) => Ok(found),
            None => Packets::new(self.input, &self.container)?.read_on_to(time),
        }
    }

    /// Finds it without reading all before it. None if that has gone astray, as where sound data looks like a header.
    fn search<'a>(&'a self, time: i64) -> Option<PacketAndRest<'a>> {
        let holds_time = |near: Option<Packets<'a>>| {
            near?.read_on_to(time).ok().filter(|(_, packet)| packet.pts.get() <= time)
        };
        match self.container.format {
            Format::Mp3 => holds_time(self.by_seek_table(time)),
            Format::Flac | Format::Ogg if !self.container.header.is_empty() => {
                holds_time(self.by_guessing(time)).or_else(|| holds_time(self.by_demuxer(time)))
            }
            _ => holds_time(self.by_demuxer(time)),
        }
    }

    fn by_demuxer(&self, time: i64) -> Option<Packets<'_>> {
        let mut packets = Packets::new(self.input, &self.container).ok()?;
        let to = SeekTo::Timestamp { ts: time.into(), track_id: packets.tracks().next()?.id };
        guarded(|| packets.demuxer.seek(SeekMode::Accurate, to)).ok().map(|_| packets)
    }

    fn by_seek_table(&self, time: i64) -> Option<Packets<'_>> {
        let (offset, before) =
            self.container.seek_table.before(self.lead_in.checked_add_signed(time)?)?;
        let packets = Packets::from_offset(self.input, &self.container, offset).ok()?;
        Some(Packets { time_before: before as i64 - self.lead_in as i64, ..packets })
    }

    /// A packet of FLAC or Ogg tells its time. Guessing its place from the rate between two known ones takes a
    /// few reads, where the demuxer's halving takes a dozen.
    fn by_guessing(&self, time: i64) -> Option<Packets<'_>> {
        let (body, from) =
            (&self.container.body, |at| Packets::from_offset(self.input, &self.container, at).ok());
        let (mut low, mut high) = ((body.start, 0), (body.end, self.len as i64));
        for _ in 0..MOST_GUESSES {
            let share = time.checked_sub(low.1)? as f64 / high.1.checked_sub(low.1)? as f64;
            let distance = (share.min(1.0) * (high.0 - low.0) as f64) as u64;
            if distance <= NEAR_BYTES {
                return from(low.0);
            }
            // A little early, so that the packet is likely to lie ahead.
            let offset = low.0 + distance - NEAR_BYTES / 2;
            match from(offset)?.next().ok()?.map_or(high.1, |packet| packet.pts.get()) {
                found if found <= time => low = (offset, found),
                found => high = (offset, found),
            }
        }
        None
    }
}
