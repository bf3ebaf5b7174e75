//! A video's index: where each packet lies, which are keys, and when each frame is shown. It is the same for every container.

use std::ffi::CStr;

use super::input::VideoFile;
use super::stream::{Codec, Stream};
use super::structure::DemuxedFormat;
use super::{decoding, demuxed, mp4};
use crate::BoxError;
use crate::memory::Arena;

/// Six days, at 30 a second.
const MOST_PACKETS: usize = 1 << 24;

#[derive(Clone, Copy)]
pub(super) struct Packet {
    pub offset: u64,
    pub size: u32,
    /// Its rank among the frames: one that is shown later has a higher order. As a rule, it is its time in ticks.
    pub order: i64,
}

#[derive(Clone, Copy)]
pub(super) struct KeyPacket {
    pub number: usize,
    /// The time to which a demuxer must seek to find it.
    pub ticks: i64,
}

#[derive(Clone, Copy)]
pub(super) struct ShownFrame {
    pub packet: usize,
    pub seconds: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum PacketAccess {
    /// Each packet's bytes lie at its offset.
    InPlace,
    /// FFmpeg must unpack the packets from this container and track.
    Demuxed { container: &'static CStr, track: i32 },
}

pub(super) struct Index {
    pub stream: Stream,
    pub storage: PacketAccess,
    pub file_len: u64,
    /// All packets, even those that an edit list hides, since frames that are shown may refer to them.
    pub packets: Vec<Packet>,
    pub keys: Vec<KeyPacket>,
    pub frames: Vec<ShownFrame>,
    /// Whether the file does not tell the order of its frames, so that only decoding them all does.
    pub is_ordered_by_decoding: bool,
    /// The most pixels that the decoder may take memory for.
    pub max_pixels: u64,
}

/// Checks the limit and reserves memory, before an index grows by `more` packets to `all`.
pub(super) fn reserve_packets(more: usize, all: usize, arena: &Arena<'_>) -> Result<(), BoxError> {
    if all > MOST_PACKETS {
        return Err(format!("it has over {MOST_PACKETS} frames").into());
    }
    // A growing list may take twice its length.
    Ok(arena.reserve(
        2 * (more * (size_of::<Packet>() + size_of::<ShownFrame>() + size_of::<KeyPacket>()))
            as u64,
    )?)
}

impl Index {
    pub fn empty(stream: Stream, storage: PacketAccess, input: &VideoFile<'_>) -> Self {
        // A stream may be somewhat larger than its header says.
        let (max_pixels, (packets, keys, frames)) =
            (4 * stream.pixels() + (1 << 20), Default::default());
        Self {
            stream,
            storage,
            file_len: input.len(),
            packets,
            keys,
            frames,
            is_ordered_by_decoding: false,
            max_pixels,
        }
    }

    pub fn read(
        input: &VideoFile<'_>,
        max_pixels: u64,
        arena: &Arena<'_>,
    ) -> Result<Self, BoxError> {
        let head = input.peek::<12>(0)?;
        let mut index = match head {
            _ if input.len() == 0 => return Err("the file is empty".into()),
            [0x1A, 0x45, 0xDF, 0xA3, ..] => {
                demuxed::index(DemuxedFormat::Matroska, input, max_pixels, arena)?
            }
            _ if head.starts_with(b"RIFF") && &head[8..12] == b"AVI " => {
                demuxed::index(DemuxedFormat::Avi, input, max_pixels, arena)?
            }
            _ if mp4::starts_so(&head) => mp4::index(input, max_pixels, arena)?,
            _ => return Err("it is not an MP4, MOV, WebM, MKV or AVI file".into()),
        };
        let first =
            index.keys.first().ok_or("it has no frame at which decoding could begin")?.number;
        index.frames.retain(|frame| frame.packet >= first);
        // In MPEG-4, a packet this small may be a placeholder: for no frame, or for a second frame that is packed into an
        // earlier packet.
        const PLACEHOLDER_BYTES: u32 = 19;
        index.is_ordered_by_decoding |= index.stream.codec == Codec::Mpeg4
            && index.packets.iter().any(|own| own.size <= PLACEHOLDER_BYTES);
        let is_leading = |packet: usize| index.packets[packet].order < index.packets[first].order;
        if index.is_ordered_by_decoding {
            index.order_as(&decoding::packets_that_show(
                &index,
                input,
                index.packets.len() - 1,
                arena,
            )?);
        } else if let Some(last) =
            index.frames.iter().map(|own| own.packet).filter(|&own| is_leading(own)).max()
        {
            // A file that was cut from another may begin with frames that cannot be made.
            let mut showing = decoding::packets_that_show(&index, input, last, arena)?;
            showing.sort_unstable();
            index.frames.retain(|own| {
                !is_leading(own.packet) || showing.binary_search(&own.packet).is_ok()
            });
        }
        index.packets.shrink_to_fit();
        index.frames.shrink_to_fit();
        if index.frames.is_empty() { Err("it has no frames".into()) } else { Ok(index) }
    }

    /// `showing` are the packets that give a frame, in the order in which those come.
    fn order_as(&mut self, showing: &[usize]) {
        const NEVER: i64 = i64::MAX;
        self.packets.iter_mut().for_each(|packet| packet.order = NEVER);
        showing.iter().zip(0..).for_each(|(&packet, order)| self.packets[packet].order = order);
        self.frames.retain(|frame| self.packets[frame.packet].order != NEVER);
        let times: Vec<_> = self.frames.iter().map(|frame| frame.seconds).collect();
        self.frames.sort_by_key(|frame| self.packets[frame.packet].order);
        self.frames.iter_mut().zip(times).for_each(|(frame, seconds)| frame.seconds = seconds);
    }

    /// The position in `keys` of the last key from which a packet can be decoded.
    pub fn key_for(&self, packet: usize) -> usize {
        let before = &self.keys[..self.keys.partition_point(|key| key.number <= packet)];
        before
            .iter()
            .rposition(|key| self.packets[key.number].order <= self.packets[packet].order)
            .unwrap_or(0)
    }

    /// Whether a frame that the decoder calls unreferenced is sure to be needed by no other.
    pub fn may_skip_frames(&self) -> bool {
        // HEVC's may be needed by a higher temporal layer.
        let has_one_layer = || {
            self.stream
                .setup
                .get(21)
                .is_some_and(|byte| self.stream.setup[0] == 1 && byte >> 3 & 7 == 1)
        };
        match self.stream.codec {
            _ if self.is_ordered_by_decoding => false,
            Codec::H264 | Codec::Mpeg4 => true,
            Codec::Hevc => has_one_layer(),
            Codec::Vp8 | Codec::Vp9 | Codec::Av1 => false,
        }
    }

    /// The mean time from one frame to the next. It is 0 for a single frame.
    pub fn interval(&self) -> f64 {
        let last = self.frames.len() - 1;
        (self.frames[last].seconds - self.frames[0].seconds) / last.max(1) as f64
    }

    pub fn held_bytes(&self) -> u64 {
        let lists = size_of_val(&*self.packets)
            + self.keys.capacity() * size_of::<KeyPacket>()
            + size_of_val(&*self.frames);
        (size_of::<Self>() + self.stream.setup.len() + lists) as u64
    }
}
