//! JPEG. Ordinary baseline files take our own decoder, which is faster and works only on the crop;
//! everything else goes to `zune-jpeg`.
//!
//! | Word | Meaning |
//! |---|---|
//! | Block | 8×8 samples of one component, stored as 64 coefficients: one DC value, which is their mean, and 63 AC |
//! | MCU | The blocks of all components for one small rectangle of the picture |
//! | Scan | The Huffman-coded bits of all MCUs, row by row |
//! | Restart interval | A run of MCUs after a marker, which can be decoded without those before it |
//! | Index | Our own list of positions at which decoding can begin |

mod baseline;
mod color;
mod entropy;
mod fallback;
mod huffman;
mod idct;
mod index;
mod markers;
mod scan;
mod skipping;
mod walk;

use crate::memory::Arena;

pub(super) use self::huffman::Tables;
pub(super) use self::index::MOST_INDEX_BYTES;
pub(super) use self::markers::Header;
use super::picture::{Picture, Rect};
use crate::BoxError;

impl Header<'_> {
    /// The places at which the picture can be entered. Only a sound baseline file has any.
    pub fn index<'a>(
        &self,
        tables: &mut Tables,
        arena: &'a Arena<'a>,
    ) -> Result<Option<&'a [u8]>, BoxError> {
        if !self.is_plain_baseline() {
            return Ok(None);
        }
        index::build(&walk::Walker::new(self, tables, arena)?, self.scan.len(), arena)
    }

    /// Decodes a region of the picture as it is at `1 / reduction` of its size: 1, or for a
    /// plain baseline file 2, 4 or 8 too.
    pub fn decode<'a>(
        &self,
        region: Rect,
        reduction: usize,
        index: Option<&[u8]>,
        tables: &mut Tables,
        arena: &'a Arena<'a>,
    ) -> Result<Picture<'a>, BoxError> {
        if self.is_plain_baseline() {
            baseline::decode(self, region, reduction, index, tables, arena)
        } else {
            fallback::decode(self, region, arena)
        }
    }
}
