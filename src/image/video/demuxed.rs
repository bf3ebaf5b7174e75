//! The index of a WebM, MKV or AVI file. None has a table of all its frames and their order, so it is read through.

use super::ffmpeg::Demuxer;
use super::index::{Index, KeyPacket, Packet, PacketAccess, ShownFrame, reserve_packets};
use super::input::VideoFile;
use super::stream::{Codec, largest_readable};
use super::structure::{DemuxedFormat, StructureCheck};
use crate::BoxError;
use crate::memory::Arena;
use crate::storage::{PIECE_BYTES, Urgency};

const PACKETS_AT_ONCE: usize = 1024;

/// The structure is checked this far ahead of FFmpeg, which would print its own complaints.
const CHECKED_AHEAD_BYTES: u64 = 4 << 20;

pub(super) fn index(
    container: DemuxedFormat,
    input: &VideoFile<'_>,
    max_pixels: u64,
    arena: &Arena<'_>,
) -> Result<Index, BoxError> {
    arena.reserve(2 * input.bytes_in_a_read() as u64)?;
    let (mut structure, mut fetched) = (StructureCheck::new(container, input), input.read_ahead());
    // The check and FFmpeg read the same pieces of a remote file, so those are held until both have passed.
    let mut check_after = |offset: u64| {
        let ahead = offset..offset.saturating_add(CHECKED_AHEAD_BYTES);
        fetched
            .iter_mut()
            .for_each(|own| own.keep(ahead.clone(), input.len(), PIECE_BYTES, Urgency::Now));
        structure.check_up_to(ahead.end)
    };
    check_after(0)?;
    let container = container.name();
    let mut demuxer = Demuxer::open(container, input)?;
    let tracks =
        demuxer.tracks().into_iter().map(|own| (own.stream, (own.number, own.seconds_in_tick)));
    let (stream, (track, seconds_in_tick)) = largest_readable(tracks.collect(), max_pixels)?;
    let mut index = Index::empty(stream, PacketAccess::Demuxed { container, track }, input);
    let may_reorder = matches!(index.stream.codec, Codec::H264 | Codec::Hevc | Codec::Mpeg4);
    while let Some(packet) = demuxer.next(track)? {
        check_after(packet.offset)?;
        let number = index.packets.len();
        if number.is_multiple_of(PACKETS_AT_ONCE) {
            reserve_packets(PACKETS_AT_ONCE, number + 1, arena)?;
        }
        let ticks = packet.shown_at.or(packet.decoded_at).ok_or("a frame has no time")?;
        index.is_ordered_by_decoding |= may_reorder && packet.shown_at.is_none();
        index.packets.push(Packet {
            offset: packet.offset,
            size: packet.bytes.len() as u32,
            order: ticks,
        });
        index.keys.extend(packet.is_key.then_some(KeyPacket { number, ticks }));
        // VP8 has packets that only others refer to.
        const IS_SHOWN: u8 = 1 << 4;
        if index.stream.codec != Codec::Vp8 || packet.bytes[0] & IS_SHOWN != 0 {
            index
                .frames
                .push(ShownFrame { packet: number, seconds: ticks as f64 * seconds_in_tick });
        }
    }
    structure.check_up_to(input.len())?;
    index.frames.sort_by_key(|frame| index.packets[frame.packet].order);
    Ok(index)
}
