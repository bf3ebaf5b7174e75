//! A scan without its stuffed zeros and restart markers, so that it can be read at any bit.

use std::ops::Range;

use bumpalo::collections::Vec as ArenaVec;

use crate::Result;
use crate::memory::Arena;

/// More than the longest MCU, so that one which starts within the scan can be read to its end.
const SLACK: usize = 2048;

pub(super) struct Scan<'a> {
    pub bytes: &'a [u8],
    /// Where each restart interval ends.
    ends: ArenaVec<'a, usize>,
    /// Whether a marker follows. Without one, the file may be cut off anywhere.
    pub is_closed: bool,
}

impl<'a> Scan<'a> {
    pub fn new(mut rest: &[u8], arena: &'a Arena<'a>) -> Result<Self> {
        let bytes = arena.to_overwrite(rest.len() + SLACK)?;
        let (mut len, mut ends) = (0, ArenaVec::new_in(arena.bump()));
        let is_closed = loop {
            let at = memchr::memchr(0xFF, rest).unwrap_or(rest.len());
            bytes[len..len + at].copy_from_slice(&rest[..at]);
            len += at;
            let Some(&marker) = rest.get(at + 1) else { break false };
            match marker {
                0x00 => {
                    bytes[len] = 0xFF;
                    len += 1;
                }
                0xD0..=0xD7 => ends.push(len),
                0xFF => {}
                _ => break true,
            }
            rest = &rest[at + if marker == 0xFF { 1 } else { 2 }..];
        };
        ends.push(len);
        bytes[len..len + SLACK].fill(0);
        Ok(Self { bytes: &bytes[..len + SLACK], ends, is_closed })
    }

    /// The bits of a restart interval.
    pub fn interval(&self, number: usize) -> Option<Range<usize>> {
        let end = *self.ends.get(number)?;
        let start = number.checked_sub(1).map_or(0, |before| self.ends[before]);
        Some(8 * start..8 * end)
    }
}
