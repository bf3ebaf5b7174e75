//! The memory that parsing and tokenising take. Other crates allocate it, so it is reserved by a
//! stated allowance for each byte of text.

use crate::Result;
use crate::memory::{Arena, BASE_ARENA_BYTES};

/// A normalised copy, the pieces and the ids.
pub(super) const TOKENIZER_FACTOR: u64 = 16;
/// The complete implementation keeps a string and several numbers for every token.
pub(super) const ENCODING_FACTOR: u64 = 256;
/// The parsed record, and its text again in the arena.
pub(super) const JSON_FACTOR: u64 = 3;
/// In a list of ids, two bytes may become a whole value.
pub(super) const JSON_IDS_FACTOR: u64 = 40;

#[inline]
pub(super) fn reserve(arena: &Arena<'_>, bytes: u64) -> Result<()> {
    // Ordinary texts fit what every thread has anyway.
    if bytes > BASE_ARENA_BYTES / 2 { arena.reserve(bytes) } else { Ok(()) }
}
