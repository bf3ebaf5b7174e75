//! Walks a scan from one MCU to the next. An MCU is the blocks of all components for one small
//! rectangle of the picture.

use super::entropy::{Bits, BlockRoom};
use super::huffman::{Pair, Tables};
use super::markers::{CUT_OFF, Header};
use super::scan::Scan;
use crate::BoxError;
use crate::memory::Arena;

/// Four of luma and two of chroma.
pub(super) const MOST_BLOCKS_IN_MCU: usize = 6;

/// All that it takes to decode from the start of an MCU on.
#[derive(Clone, Copy, Default)]
pub(super) struct ScanPosition {
    pub mcu: usize,
    pub bit: usize,
    /// Each block stores only the change from the last DC value of its component.
    pub dc: [i16; 3],
}

pub(super) struct Walker<'a> {
    scan: Scan<'a>,
    tables: [&'a Pair; 3],
    /// The component of each block of an MCU.
    components: [usize; MOST_BLOCKS_IN_MCU],
    pub blocks_in_mcu: usize,
    pub columns: usize,
    pub rows: usize,
    mcu_height: usize,
    /// The MCUs from one restart marker to the next.
    interval: usize,
}

impl<'a> Walker<'a> {
    pub fn new(
        header: &Header<'_>,
        tables: &'a mut Tables,
        arena: &'a Arena<'a>,
    ) -> Result<Self, BoxError> {
        let components = header.components();
        let (across, down) = components[0].sampling;
        let (columns, rows) = (header.width.div_ceil(8 * across), header.height.div_ceil(8 * down));
        let blocks_in_mcu = across * down + components.len() - 1;
        // Every block takes two bits at least. This refuses a huge picture in a tiny file at once.
        if 4 * header.scan.len() < columns * rows * blocks_in_mcu {
            return Err(CUT_OFF.into());
        }
        let definitions =
            [0, 1, 2].map(|n| components[n % components.len()]).map(|c| [c.dc_table, c.ac_table]);
        let walker = Self {
            scan: Scan::new(header.scan, arena)?,
            tables: tables.load(definitions)?,
            components: std::array::from_fn(|block| (block + 1).saturating_sub(across * down)),
            blocks_in_mcu,
            columns,
            rows,
            mcu_height: 8 * down,
            interval: match header.restart_interval {
                0 => columns * rows,
                interval => interval,
            },
        };
        walker.scan.interval((walker.mcus() - 1) / walker.interval).ok_or(CUT_OFF)?;
        Ok(walker)
    }

    pub fn mcus(&self) -> usize {
        self.columns * self.rows
    }

    pub fn is_closed(&self) -> bool {
        self.scan.is_closed
    }

    /// The start of the restart interval that holds `mcu`.
    pub fn restart_before(&self, mcu: usize) -> ScanPosition {
        ScanPosition { mcu: mcu - mcu % self.interval, ..ScanPosition::default() }
    }

    /// Moves on to the MCU `end`, and decodes nothing.
    pub fn pass_over(&self, place: &mut ScanPosition, end: usize) -> Result<(), BoxError> {
        self.walk::<false, 0>(place, end, &mut [0; 256])
    }

    /// Moves on to the MCU `end`, and writes the coefficients of each block on the way, 64 apart,
    /// or with `AC` false only the first of each. `out` is zeroed, and has a [`BlockRoom`] to spare.
    pub fn decode<const AC: bool>(
        &self,
        place: &mut ScanPosition,
        end: usize,
        out: &mut [i16],
    ) -> Result<(), BoxError> {
        self.walk::<AC, 64>(place, end, out)
    }

    fn walk<const AC: bool, const STRIDE: usize>(
        &self,
        place: &mut ScanPosition,
        end: usize,
        out: &mut [i16],
    ) -> Result<(), BoxError> {
        let first = place.mcu;
        while place.mcu < end {
            let number = place.mcu / self.interval;
            let bits = self.scan.interval(number).ok_or(CUT_OFF)?;
            if place.mcu == number * self.interval {
                *place = ScanPosition { mcu: place.mcu, bit: bits.start, dc: [0; 3] };
            }
            let out = &mut out[(place.mcu - first) * self.blocks_in_mcu * STRIDE..];
            let end = end.min((number + 1) * self.interval);
            let walked = walk_within_interval::<AC, STRIDE>(self, place, end, bits.end, out);
            if place.bit > bits.end {
                return Err(CUT_OFF.into());
            } else if walked.is_none() {
                let row = place.mcu / self.columns * self.mcu_height;
                return Err(format!("the JPEG is damaged: bad code near row {row}").into());
            }
        }
        Ok(())
    }
}

/// Stops early at a bad code, and past `last_bit`.
#[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2+movbe"))]
fn walk_within_interval<const AC: bool, const STRIDE: usize>(
    walker: &Walker<'_>,
    place: &mut ScanPosition,
    end: usize,
    last_bit: usize,
    out: &mut [i16],
) -> Option<()> {
    if place.bit > last_bit {
        return None;
    }
    let (mut bits, mut start, mut dc) = (Bits::new(walker.scan.bytes, place.bit)?, 0, place.dc);
    while place.mcu < end && place.bit <= last_bit {
        for &component in &walker.components[..walker.blocks_in_mcu] {
            let block: &mut BlockRoom = out[start..].first_chunk_mut().expect("there is room");
            let Some(change) = bits.block::<AC>(walker.tables[component], block) else {
                place.bit = bits.next_bit();
                return None;
            };
            dc[component] = dc[component].wrapping_add(change);
            block[0] = dc[component];
            start += STRIDE;
        }
        (place.mcu, place.bit) = (place.mcu + 1, bits.next_bit());
    }
    place.dc = dc;
    Some(())
}
