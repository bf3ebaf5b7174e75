//! The places at which a scan can be entered, so that what lies before a crop need not be read.
//!
//! An index is a list of places at even distances, counted in MCUs. Each is ten bytes: the bit, and
//! three DC values. The distance follows from their number.

use super::walk::{ScanPosition, Walker};
use crate::BoxError;
use crate::memory::Arena;

const PLACE_BYTES: usize = 10;
const MOST_PLACES: usize = 280;
pub(crate) const MOST_INDEX_BYTES: usize = MOST_PLACES * PLACE_BYTES;
/// Passing over this much takes under a microsecond, so closer places would gain nothing.
const LEAST_BYTES_APART: usize = 128;

#[derive(Clone, Copy)]
pub(super) struct Index<'a> {
    places: &'a [[u8; PLACE_BYTES]],
    distance: usize,
}

impl<'a> Index<'a> {
    pub fn new(bytes: &'a [u8], walker: &Walker<'_>) -> Self {
        let places = bytes.as_chunks().0;
        Self { places, distance: walker.mcus().div_ceil(places.len().max(1)) }
    }

    /// The last place that is not past `mcu`.
    pub fn position_before(&self, mcu: usize) -> Option<ScanPosition> {
        let number = mcu / self.distance;
        let (bit, dc) = self.places.get(number)?.split_first_chunk()?;
        Some(ScanPosition {
            mcu: number * self.distance,
            bit: u32::from_le_bytes(*bit) as usize,
            dc: std::array::from_fn(|n| i16::from_le_bytes([dc[2 * n], dc[2 * n + 1]])),
        })
    }
}

/// Reads the whole scan. A damaged one gets no index, so that it fails just as it does without one.
pub(super) fn build<'a>(
    walker: &Walker<'_>,
    scan_bytes: usize,
    arena: &'a Arena<'a>,
) -> Result<Option<&'a [u8]>, BoxError> {
    let wanted = (scan_bytes / LEAST_BYTES_APART).clamp(1, MOST_PLACES);
    let distance = walker.mcus().div_ceil(wanted);
    let places = arena.zeroed::<[u8; PLACE_BYTES]>(walker.mcus().div_ceil(distance))?;
    let mut place = ScanPosition::default();
    for stored in &mut *places {
        let Ok(bit) = u32::try_from(place.bit) else { return Ok(None) };
        stored[..4].copy_from_slice(&bit.to_le_bytes());
        stored[4..].copy_from_slice(place.dc.map(i16::to_le_bytes).as_flattened());
        let end = walker.mcus().min(place.mcu + distance);
        if walker.pass_over(&mut place, end).is_err() {
            return Ok(None);
        }
    }
    Ok(Some(places.as_flattened()))
}
