//! The memory that parsing and tokenising take. Other crates allocate it, so a bound is reserved.

use crate::Result;
use crate::memory::{Arena, BASE_ARENA_BYTES};

/// A normalised copy, the pieces and the ids, for each byte of text.
pub(crate) const TOKENIZER_FACTOR: u64 = 16;

/// A value in a list that has just doubled, and an object's first node.
const VALUE_BYTES: u64 = 96;
const OBJECT_BYTES: u64 = 640;
/// The parser's buffer and the string.
const TEXT_FACTOR: u64 = 3;
/// Ordinary texts fit what every thread has anyway.
pub(crate) const UNRESERVED_BYTES: u64 = BASE_ARENA_BYTES / 2;

/// For a step that frees its memory before the next begins.
#[inline]
pub(crate) fn reserve(arena: &Arena<'_>, bytes: u64) -> Result<()> {
    if bytes > UNRESERVED_BYTES { arena.reserve_briefly(bytes) } else { Ok(()) }
}

/// The memory of a parsed JSON text, or 0 if the text is too short to matter.
pub(crate) fn tree_bytes(json: &str) -> u64 {
    if json.len() as u64 * VALUE_BYTES / 2 <= UNRESERVED_BYTES {
        return 0;
    }
    let (mut rest, mut bytes) = (json.as_bytes(), TEXT_FACTOR * json.len() as u64);
    while let Some(&byte) = rest.split_off_first() {
        match byte {
            b',' | b'[' => bytes += VALUE_BYTES,
            b'{' => bytes += OBJECT_BYTES,
            b'"' => rest = after_string(rest),
            _ => {}
        }
    }
    bytes
}

fn after_string(text: &[u8]) -> &[u8] {
    let is_escaped =
        |at: usize| text[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
    memchr::memchr_iter(b'"', text).find(|&at| !is_escaped(at)).map_or(&[], |at| &text[at + 1..])
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_commas_between_values_count() {
        let in_text = format!(r#"["\\", "\"{}"]"#, "1,".repeat(5000));
        assert!(super::tree_bytes(&in_text) < 31_000);
        assert!(super::tree_bytes(&format!("[{}1]", "1,".repeat(5000))) > 5000 * 64);
    }
}
