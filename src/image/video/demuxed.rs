//! The index of a WebM, MKV or AVI file. None has a table of all its frames and their order, so it is read through.

use std::ffi::CStr;

use super::CUT_OFF;
use super::ffmpeg::Demuxer;
use super::index::{Codec, Index, KeyPacket, Packet, Shown, Storage, best_of, make_room};
use super::input::Input;
use crate::BoxError;
use crate::memory::Arena;

const PACKETS_AT_ONCE: usize = 1024;

/// FFmpeg would end early in silence.
fn require_len(stated: Option<u64>, input: &Input<'_>) -> Result<(), BoxError> {
    match stated.filter(|&stated| stated > input.len()) {
        Some(stated) => Err(format!("{CUT_OFF}: it has {} of {stated} bytes", input.len()).into()),
        None => Ok(()),
    }
}

pub(super) fn matroska(
    head: &[u8],
    input: &Input<'_>,
    max_pixels: u64,
    arena: &Arena<'_>,
) -> Result<Index, BoxError> {
    const SEGMENT: &[u8] = &[0x18, 0x53, 0x80, 0x67];
    // The zeros that lead a size count its further bytes. A recording that was never closed has all ones.
    let end = memchr::memmem::find(head, SEGMENT).and_then(|segment| {
        let (start, bytes) = (segment + 4, head.get(segment + 4..segment + 12)?);
        let len = Some(bytes[0].leading_zeros() as usize + 1).filter(|&len| len <= 8)?;
        let unknown = (1 << (7 * len)) - 1;
        let size = bytes[..len].iter().fold(0, |size, &byte| size << 8 | u64::from(byte)) & unknown;
        (size != unknown).then_some((start + len) as u64 + size)
    });
    require_len(end, input)?;
    scan(c"matroska", input, max_pixels, arena)
}

pub(super) fn avi(
    input: &Input<'_>,
    max_pixels: u64,
    arena: &Arena<'_>,
) -> Result<Index, BoxError> {
    // A large file is several RIFF chunks. One that was written to a pipe has no size.
    let mut end = 0;
    while let [b'R', b'I', b'F', b'F', size @ ..] = input.glance::<8>(end)?
        && let Some(size) =
            Some(u32::from_le_bytes(size)).filter(|own| ![0, u32::MAX].contains(own))
    {
        end += 8 + u64::from(size);
    }
    require_len(Some(end), input)?;
    scan(c"avi", input, max_pixels, arena)
}

fn scan(
    container: &'static CStr,
    input: &Input<'_>,
    max_pixels: u64,
    arena: &Arena<'_>,
) -> Result<Index, BoxError> {
    arena.reserve(2 * input.bytes_in_a_read() as u64)?;
    let mut demuxer = Demuxer::open(container, input)?;
    let tracks =
        demuxer.tracks().into_iter().map(|own| (own.stream, (own.number, own.seconds_in_tick)));
    let (stream, (track, seconds_in_tick)) = best_of(tracks.collect(), max_pixels)?;
    let mut index = Index::empty(stream, Storage::Demuxed { container, track }, input);
    let may_reorder = matches!(index.stream.codec, Codec::H264 | Codec::Hevc | Codec::Mpeg4);
    while let Some(packet) = demuxer.next(track)? {
        let number = index.packets.len();
        if number.is_multiple_of(PACKETS_AT_ONCE) {
            make_room(PACKETS_AT_ONCE, number + 1, arena)?;
        }
        let ticks = packet.shown_at.or(packet.decoded_at).ok_or("a frame has no time")?;
        index.is_by_decoding |= may_reorder && packet.shown_at.is_none();
        index.packets.push(Packet {
            offset: packet.offset,
            size: packet.bytes.len() as u32,
            order: ticks,
        });
        index.keys.extend(packet.is_key.then_some(KeyPacket { number, ticks }));
        // VP8 has packets that only others refer to.
        const IS_SHOWN: u8 = 1 << 4;
        if index.stream.codec != Codec::Vp8 || packet.bytes[0] & IS_SHOWN != 0 {
            index.frames.push(Shown { packet: number, seconds: ticks as f64 * seconds_in_tick });
        }
    }
    index.frames.sort_by_key(|frame| index.packets[frame.packet].order);
    Ok(index)
}
