//! The index of an MP4 or MOV file, for which none of its frames is read.

mod boxes;
mod samples;
mod track;

use self::boxes::{Fields, Name, all, damaged, find, required};
use self::samples::Samples;
use super::CUT_OFF;
use super::index::{Index, PacketAccess, ShownFrame, reserve_packets};
use super::input::VideoFile;
use super::stream::largest_readable;
use crate::BoxError;
use crate::memory::Arena;

const MOST_BOX_BYTES: u64 = 256 << 20;
const MOST_BOXES_BEFORE_INDEX: usize = 10_000;

/// Whether a file that begins with these bytes is MP4 or MOV.
pub(super) fn starts_so(head: &[u8]) -> bool {
    [b"ftyp", b"moov", b"mdat", b"free", b"wide", b"skip"]
        .iter()
        .any(|name| head.get(4..8) == Some(*name))
}

/// Reads the boxes that lie in no other, one after another.
struct TopLevelBoxes<'a> {
    input: &'a VideoFile<'a>,
    offset: u64,
}

impl TopLevelBoxes<'_> {
    /// The offset and the contents of the next box of this name. It must be among the next `most` boxes.
    fn next(
        &mut self,
        wanted: &Name,
        most: usize,
        arena: &Arena<'_>,
    ) -> Result<Option<(u64, Vec<u8>)>, BoxError> {
        for _ in 0..most {
            let (start, left) = (self.offset, self.input.len() - self.offset);
            if left < 8 {
                return Ok(None);
            }
            let (name, header, size) = boxes::header(&self.input.peek::<16>(start)?, left)
                .ok_or_else(|| damaged(&format!("there is no box at byte {start}")))?;
            if size > left {
                return Err(format!(
                    "{CUT_OFF}: it has {} of at least {} bytes",
                    self.input.len(),
                    start.saturating_add(size)
                )
                .into());
            }
            self.offset += size;
            if name == *wanted {
                if size > MOST_BOX_BYTES {
                    return Err(format!(
                        "its index takes {size} bytes, over the limit of {MOST_BOX_BYTES}"
                    )
                    .into());
                }
                // Some tables are copied out of it.
                arena.reserve(3 * size)?;
                let mut contents = vec![0; (size - header) as usize];
                self.input.read_at(&mut contents, start + header)?;
                return Ok(Some((start, contents)));
            }
        }
        Err(damaged("it has too many boxes"))
    }
}

pub(super) fn index(
    input: &VideoFile<'_>,
    max_pixels: u64,
    arena: &Arena<'_>,
) -> Result<Index, BoxError> {
    let mut top_level = TopLevelBoxes { input, offset: 0 };
    let (_, movie) = top_level
        .next(b"moov", MOST_BOXES_BEFORE_INDEX, arena)?
        .ok_or_else(|| format!("{CUT_OFF}: it has no `moov` box"))?;
    let mut tracks = all(&movie, b"trak")
        .filter_map(|own| track::read(own).transpose())
        .collect::<Result<Vec<_>, _>>()?;
    if tracks.iter().any(|(stream, track)| stream.is_ok() && track.is_enabled) {
        tracks.retain(|(_, track)| track.is_enabled);
    }
    let (stream, track) = largest_readable(tracks, max_pixels)?;
    let mut samples =
        Samples { index: Index::empty(stream, PacketAccess::InPlace, input), arena, clock: 0 };
    samples.add_tables(required(track.contents, "mdia/minf/stbl")?.0)?;
    let in_tables = samples.index.packets.len();
    if find(&movie, "mvex").is_some() {
        while let Some((start, fragment)) =
            top_level.next(b"moof", MOST_BOXES_BEFORE_INDEX, arena)?
        {
            samples.add_fragment(&fragment, start, &movie, track.id)?;
        }
    }
    let mut index = samples.index;
    let rates = [
        ticks_in_second(required(&movie, "mvhd")?)?,
        ticks_in_second(required(track.contents, "mdia/mdhd")?)?,
    ];
    let mut edits = edits(track.contents, rates)?;
    if index.packets.len() > in_tables {
        // The length of a fragmented file was not known when its edit was written, so only the edit's shift counts.
        edits.truncate(1);
        edits.iter_mut().for_each(|edit| edit.shown = i64::MIN..i64::MAX);
    }
    let mut in_order: Vec<_> =
        index.packets.iter().zip(0..).map(|(packet, number)| (packet.order, number)).collect();
    in_order.sort();
    for Edit { shown, shift } in edits {
        let [first, end] =
            [shown.start, shown.end].map(|ticks| in_order.partition_point(|own| own.0 < ticks));
        let own = &in_order[first..end.max(first)];
        reserve_packets(
            if index.frames.is_empty() { 0 } else { own.len() },
            index.frames.len() + own.len(),
            arena,
        )?;
        let frame = |&(ticks, packet): &(i64, usize)| ShownFrame {
            packet,
            seconds: ticks.saturating_add(shift) as f64 / f64::from(rates[1]),
        };
        index.frames.extend(own.iter().map(frame));
    }
    Ok(index)
}

fn ticks_in_second(mut header: Fields<'_>) -> Result<u32, BoxError> {
    header.skip_dates()?;
    Some(header.u32()?).filter(|&rate| rate > 0).ok_or_else(|| damaged("its clock stands still"))
}

/// A stretch of the track that is shown, and what that adds to its times. Both are in the track's ticks.
struct Edit {
    shown: std::ops::Range<i64>,
    shift: i64,
}

fn edits(track: &[u8], [of_movie, of_track]: [u32; 2]) -> Result<Vec<Edit>, BoxError> {
    let (mut edits, mut clock) = (Vec::new(), 0i64);
    if let Some(mut list) = find(track, "edts/elst").map(Fields) {
        let (is_wide, _) = list.version_and_flags()?;
        for _ in 0..list.u32()? {
            let (duration, start, _rate) = (list.time(is_wide)?, list.time(is_wide)?, list.u32()?);
            let start =
                if is_wide { start.cast_signed() } else { (start as u32).cast_signed().into() };
            let ticks =
                (duration as f64 * f64::from(of_track) / f64::from(of_movie)).round() as i64;
            // An edit with a negative start is a pause, in which nothing is shown.
            if start >= 0 {
                let end = if duration == 0 && edits.is_empty() {
                    i64::MAX
                } else {
                    start.saturating_add(ticks)
                };
                edits.push(Edit { shown: start..end, shift: clock - start });
            }
            clock = clock.saturating_add(ticks);
        }
    }
    if edits.is_empty() {
        edits.push(Edit { shown: i64::MIN..i64::MAX, shift: clock });
    }
    Ok(edits)
}
