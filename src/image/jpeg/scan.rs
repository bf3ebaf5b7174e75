//! A scan without its stuffed zeros and restart markers, so that it can be read at any bit.

use std::ops::Range;

use bumpalo::collections::Vec as ArenaVec;
use wide::u8x32;

use crate::Result;
use crate::memory::Arena;

/// More than the longest MCU and the view of one more block, so that one which starts within the scan can be read to its end.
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
            let at = copy_up_to_marker(rest, &mut bytes[len..]);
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

/// Copies at least what comes before the first 0xFF, and tells its length. That is a few hundred bytes as a rule,
/// for which calls of `memchr` and `memcpy` would take twice as long.
#[inline]
fn copy_up_to_marker(from: &[u8], to: &mut [u8]) -> usize {
    let mut at = 0;
    for (from, to) in from.as_chunks::<32>().0.iter().zip(to.as_chunks_mut().0) {
        *to = *from;
        let markers = u8x32::from(*from).simd_eq(u8x32::splat(0xFF)).to_bitmask();
        if markers != 0 {
            return at + markers.trailing_zeros() as usize;
        }
        at += 32;
    }
    to[at..from.len()].copy_from_slice(&from[at..]);
    at + from[at..].iter().take_while(|&&byte| byte != 0xFF).count()
}
