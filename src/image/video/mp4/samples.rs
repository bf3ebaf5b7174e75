//! A track's packets, which MP4 calls samples: from its tables, and from the fragments that follow.

use super::boxes::{Fields, all, damaged, find, required};
use crate::BoxError;
use crate::image::video::CUT_OFF;
use crate::image::video::index::{Index, KeyPacket, Packet, reserve_packets};
use crate::memory::Arena;

pub(super) struct Samples<'a> {
    pub index: Index,
    pub arena: &'a Arena<'a>,
    /// When the next packet is decoded, in ticks.
    pub clock: i64,
}

impl Samples<'_> {
    fn expect(&mut self, count: usize) -> Result<(), BoxError> {
        // A packet takes at least a byte of the file, so a damaged count cannot ask for much memory.
        if (self.index.packets.len() + count) as u64 > self.index.file_len {
            return Err(damaged("it lists more frames than the file could hold"));
        }
        reserve_packets(count, self.index.packets.len() + count, self.arena)?;
        self.index.packets.reserve(count);
        Ok(())
    }

    /// Adds a packet that is shown `delay` ticks after it is decoded. An empty one only moves the clock on.
    fn push(
        &mut self,
        offset: u64,
        size: u32,
        duration: u32,
        delay: u32,
        is_key: bool,
    ) -> Result<(), BoxError> {
        let Index { packets, keys, file_len, .. } = &mut self.index;
        if offset.saturating_add(size.into()) > *file_len {
            return Err(format!(
                "{CUT_OFF}: it ends at byte {file_len}, after {} frames",
                packets.len()
            )
            .into());
        }
        let order = self.clock.saturating_add(delay.cast_signed().into());
        self.clock = self.clock.saturating_add(duration.into());
        if size > 0 {
            keys.extend(is_key.then_some(KeyPacket { number: packets.len(), ticks: order }));
            packets.push(Packet { offset, size, order });
        }
        Ok(())
    }

    pub fn add_tables(&mut self, tables: &[u8]) -> Result<(), BoxError> {
        let mut sizes = required(tables, "stsz")?;
        let (_, every_size, count) = (sizes.version_and_flags()?, sizes.u32()?, sizes.u32()?);
        self.expect(count as usize)?;
        let runs =
            |own: Fields<'_>| -> Result<Vec<[u32; 2]>, BoxError> { Ok(own.table()?.collect()) };
        let each = |runs: Vec<[u32; 2]>| {
            runs.into_iter().flat_map(|[count, value]| std::iter::repeat_n(value, count as usize))
        };
        let mut durations = each(runs(required(tables, "stts")?)?);
        let mut delays = each(find(tables, "ctts").map(Fields).map_or(Ok(Vec::new()), runs)?);
        // Without this table, all are keys.
        let mut keys = find(tables, "stss")
            .map(|own| Fields(own).table::<1>().map(Iterator::peekable))
            .transpose()?;
        let chunks: Vec<u64> = match find(tables, "co64") {
            Some(wide) => Fields(wide)
                .table()?
                .map(|[high, low]| u64::from(high) << 32 | u64::from(low))
                .collect(),
            None => required(tables, "stco")?.table()?.map(|[offset]| offset.into()).collect(),
        };
        let (mut groups, mut in_chunk, mut done) =
            (required(tables, "stsc")?.table::<3>()?.peekable(), 0, 0);
        for (mut offset, chunk) in chunks.into_iter().zip(1..) {
            while let Some([_, samples, _]) =
                groups.next_if(|&[first_chunk, ..]| first_chunk <= chunk)
            {
                in_chunk = samples;
            }
            for _ in 0..in_chunk.min(count - done) {
                done += 1;
                let size = if every_size == 0 { sizes.u32()? } else { every_size };
                let duration =
                    durations.next().ok_or_else(|| damaged("some frames have no time"))?;
                let is_key =
                    keys.as_mut().is_none_or(|keys| keys.next_if(|&[key]| key <= done).is_some())
                        || done == 1;
                self.push(offset, size, duration, delays.next().unwrap_or(0), is_key)?;
                offset += u64::from(size);
            }
        }
        if done < count { Err(damaged("some frames have no place in the file")) } else { Ok(()) }
    }

    /// `start` is the offset of the fragment's box, and `movie` has each track's defaults.
    pub fn add_fragment(
        &mut self,
        fragment: &[u8],
        start: u64,
        movie: &[u8],
        track: u32,
    ) -> Result<(), BoxError> {
        // Unless it says otherwise, a track's bytes follow those of the one before it.
        let mut end = start;
        for part in all(fragment, b"traf") {
            let mut header = required(part, "tfhd")?;
            let ((_, flags), id) = (header.version_and_flags()?, header.u32()?);
            let mut usual = defaults_of(movie, id)?;
            const FROM_FRAGMENT: u32 = 0x2_0000;
            let base = if flags & 1 != 0 {
                header.u64()?
            } else if flags & FROM_FRAGMENT != 0 {
                start
            } else {
                end
            };
            header.take(if flags & 2 != 0 { 4 } else { 0 })?;
            for (value, flag) in usual.iter_mut().zip([0x8, 0x10, 0x20]) {
                *value = if flags & flag != 0 { header.u32()? } else { *value };
            }
            if let Some(mut time) = find(part, "tfdt").map(Fields).filter(|_| id == track) {
                let (is_wide, _) = time.version_and_flags()?;
                self.clock = time.time(is_wide)?.cast_signed();
            }
            end = base;
            for run in all(part, b"trun") {
                end = self.add_run(Fields(run), [base, end], usual, id == track)?;
            }
        }
        Ok(())
    }

    /// It returns where the run's bytes end.
    fn add_run(
        &mut self,
        mut run: Fields<'_>,
        [base, next]: [u64; 2],
        [duration, size, usual_flags]: [u32; 3],
        is_wanted: bool,
    ) -> Result<u64, BoxError> {
        const IS_NO_KEY: u32 = 0x101_0000;
        let ((_, has), count) = (run.version_and_flags()?, run.u32()?);
        let mut field = |flag: u32| (has & flag != 0).then(|| run.u32()).transpose();
        let mut offset =
            field(1)?.map_or(next, |own| base.saturating_add_signed(own.cast_signed().into()));
        let mut first_flags = field(4)?;
        if is_wanted {
            self.expect(count as usize)?;
        }
        // If the run lists no sizes and adds no packets, its end is computed: a loop over a damaged count would take long.
        if has & 0x200 == 0 && (!is_wanted || size == 0) {
            return Ok(offset.saturating_add(u64::from(count) * u64::from(size)));
        }
        for _ in 0..count {
            let (duration, size) =
                (field(0x100)?.unwrap_or(duration), field(0x200)?.unwrap_or(size));
            let (flags, delay) = (
                field(0x400)?.or(first_flags.take()).unwrap_or(usual_flags),
                field(0x800)?.unwrap_or(0),
            );
            if is_wanted {
                self.push(offset, size, duration, delay, flags & IS_NO_KEY == 0)?;
            }
            offset = offset.saturating_add(size.into());
        }
        Ok(offset)
    }
}

/// A packet's duration, size and flags.
fn defaults_of(movie: &[u8], track: u32) -> Result<[u32; 3], BoxError> {
    let own = all(required(movie, "mvex")?.0, b"trex")
        .find(|own| own.get(4..8) == Some(&track.to_be_bytes()));
    let mut own = Fields(own.ok_or_else(|| damaged("a fragment is of no track"))?);
    own.take(12)?;
    Ok([own.u32()?, own.u32()?, own.u32()?])
}
