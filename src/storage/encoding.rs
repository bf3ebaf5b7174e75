//! How bytes become text. Every format follows the rules here.
//!
//! Text is UTF-8, and byte-order marks at its front are dropped. A whole file may be UTF-16 too.
// Each format uses only some of this.
#![cfg_attr(not(feature = "open"), allow(dead_code))]

const BYTE_ORDER_MARK: char = '\u{feff}';

/// The text of a line, a small file or a member of a shard.
#[inline]
pub(crate) fn decode(bytes: &[u8]) -> Result<&str, String> {
    match std::str::from_utf8(bytes) {
        Ok(text) => Ok(without_marks(text)),
        Err(cause) => Err(format!(
            "invalid UTF-8 at byte {}; save the file as UTF-8",
            cause.valid_up_to() + 1
        )),
    }
}

/// Any line may start with marks, since files that were joined keep theirs.
#[inline]
pub(crate) fn without_marks(text: &str) -> &str {
    text.trim_start_matches(BYTE_ORDER_MARK)
}

/// Whether a line has nothing to see.
#[inline]
pub(crate) fn is_blank(line: &[u8]) -> bool {
    let is_invisible = |c: char| c.is_whitespace() || c == BYTE_ORDER_MARK;
    !line.first().is_some_and(u8::is_ascii_graphic)
        && decode(line).is_ok_and(|line| line.chars().all(is_invisible))
}

/// A file's encoding by its first bytes, and the length of its byte-order mark.
#[cfg(feature = "_text-files")]
pub(crate) fn of_file(head: &[u8]) -> Result<(&'static encoding_rs::Encoding, usize), String> {
    use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
    match head {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => {
            Err("the file is UTF-32; save it as UTF-8".to_owned())
        }
        [1..=0x7F, 0, 1..=0x7F, 0, ..] => Ok((UTF_16LE, 0)),
        [0, 1..=0x7F, 0, 1..=0x7F, ..] => Ok((UTF_16BE, 0)),
        _ => Ok(Encoding::for_bom(head).unwrap_or((UTF_8, 0))),
    }
}

/// A column's name, and never a value. Excel on Windows still saves in its old code page, and one
/// accent in a header should not keep a table of numbers from loading.
#[cfg(feature = "csv")]
pub(crate) fn decode_column_name(name: &[u8]) -> std::borrow::Cow<'_, str> {
    decode(name).map_or_else(|_| encoding_rs::WINDOWS_1252.decode(name).0, Into::into)
}
