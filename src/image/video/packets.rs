//! Reads some packets that follow each other.

use std::ops::RangeInclusive;

use super::ffmpeg::Demuxer;
use super::index::{Index, KeyPacket, Packet, PacketAccess};
use super::input::VideoFile;
use crate::BoxError;
use crate::memory::Arena;

/// Packets that lie within so many bytes are read at once, with whatever is between them.
const SPAN_BYTES: u64 = 1 << 20;
const CHANGED: &str = "the file changed while it was being read";

type Visit<'a> = dyn FnMut(usize, &[u8]) -> Result<(), BoxError> + 'a;

/// From a key up to the packet `last`, each with its number.
pub(super) fn for_each(
    index: &Index,
    input: &VideoFile<'_>,
    key: KeyPacket,
    last: usize,
    arena: &Arena<'_>,
    visit: &mut Visit<'_>,
) -> Result<(), BoxError> {
    if input.len() != index.file_len {
        return Err(CHANGED.into());
    }
    let PacketAccess::Demuxed { container, track } = index.storage else {
        return in_place(&index.packets, input, key.number..=last, arena, visit);
    };
    // The file's own index may be wrong or missing, and the key is then looked for from the start.
    for may_seek in [key.number > 0, false] {
        let (mut demuxer, mut next) = (Demuxer::open(container, input)?, key.number);
        if may_seek {
            demuxer.seek(track, key.ticks);
        }
        while let Some(packet) =
            demuxer.next(track)?.filter(|own| own.offset <= index.packets[next].offset || !may_seek)
        {
            if packet.offset == index.packets[next].offset {
                visit(next, packet.bytes)?;
                if next == last {
                    return Ok(());
                }
                next += 1;
            }
        }
        if next > key.number {
            break;
        }
    }
    Err(CHANGED.into())
}

fn in_place(
    all: &[Packet],
    input: &VideoFile<'_>,
    numbers: RangeInclusive<usize>,
    arena: &Arena<'_>,
    visit: &mut Visit<'_>,
) -> Result<(), BoxError> {
    let (packets, end_of) =
        (&all[numbers.clone()], |packet: &Packet| packet.offset + u64::from(packet.size));
    let (mut buffer, mut span) = (Vec::new(), 0..0);
    for (at, packet) in packets.iter().enumerate() {
        if packet.offset < span.start || end_of(packet) > span.end {
            let is_near = |own: &&Packet| {
                own.offset >= packet.offset && end_of(own) <= packet.offset + SPAN_BYTES
            };
            span = packet.offset
                ..packets[at..]
                    .iter()
                    .take_while(is_near)
                    .map(end_of)
                    .max()
                    .unwrap_or(end_of(packet));
            let len = (span.end - span.start) as usize;
            // What the decoder has reserved covers a usual span, and its own copy of a packet.
            arena.reserve(2 * len.saturating_sub(buffer.len().max(SPAN_BYTES as usize)) as u64)?;
            buffer.resize(len.max(buffer.len()), 0);
            input.read_at(&mut buffer[..len], span.start)?;
        }
        visit(
            numbers.start() + at,
            &buffer[(packet.offset - span.start) as usize..][..packet.size as usize],
        )?;
    }
    Ok(())
}
