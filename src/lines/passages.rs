//! Running text. For packing, a file of prose is one document, with all its newlines.
//!
//! It is read in passages, so that no file needs to fit in memory. They end where a token does, and
//! give the tokens that the whole file would.

use std::io::{self, BufRead};

use super::line::Line;
use crate::memory::ByteBuffer;
use crate::record::Edges;
use crate::storage::Sequential;
use crate::storage::encoding::is_blank;

/// A passage that has gone on for this long without a space or a line's end is cut between two characters.
const MOST_EXTRA_BYTES: usize = 64 << 10;

pub(super) struct Passages {
    least_bytes: usize,
    follows: bool,
    /// Whether the file has more after the slice that is read.
    pub is_cut_off: bool,
}

/// Looks for the end of a passage, one byte at a time.
#[derive(Default)]
struct Search {
    /// `len`, `last` and `newlines` count every line ending as one LF.
    len: usize,
    last: [u8; 2],
    newlines: u64,
    is_after_return: bool,
}

impl Search {
    /// Whether the passage ends before this byte. If not, the byte is taken.
    fn ends_before(&mut self, byte: u8, least_bytes: usize) -> bool {
        if std::mem::replace(&mut self.is_after_return, byte == b'\r') && byte == b'\n' {
            return false;
        }
        let byte = if byte == b'\r' { b'\n' } else { byte };
        if self.len >= least_bytes {
            let [before, last] = self.last;
            let ends_word = last.is_ascii_alphanumeric() && byte == b' ';
            let ends_line = last == b'\n'
                && !before.is_ascii_whitespace()
                && (byte.is_ascii_alphanumeric() || byte >= 0x80);
            let starts_character = !(0x80..0xC0).contains(&byte);
            let extra = self.len - least_bytes;
            if ends_word
                || ends_line
                || extra > MOST_EXTRA_BYTES + if starts_character { 0 } else { 3 }
            {
                return true;
            }
        }
        self.newlines += u64::from(byte == b'\n');
        (self.len, self.last) = (self.len + 1, [self.last[1], byte]);
        false
    }
}

impl Passages {
    pub fn new(least_bytes: usize, is_in_middle: bool) -> Self {
        Self { least_bytes, follows: is_in_middle, is_cut_off: false }
    }

    /// Appends the next passage to `out`, and adds its lines to `lines_before`.
    pub fn next(
        &mut self,
        input: &mut Sequential,
        lines_before: &mut Option<u64>,
        out: &mut ByteBuffer,
    ) -> io::Result<Option<Line>> {
        if input.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let (start, offset, mut search) = (out.len(), input.offset(), Search::default());
        let goes_on = loop {
            let available = input.fill_buf()?;
            let end = available.iter().position(|&byte| search.ends_before(byte, self.least_bytes));
            let count = end.unwrap_or(available.len());
            out.extend_from_slice(&available[..count]).map_err(io::Error::other)?;
            input.consume(count);
            if end.is_some() || count == 0 {
                break end.is_some() || self.is_cut_off;
            }
        };
        let edges = Edges { follows: std::mem::replace(&mut self.follows, true), goes_on };
        if edges == Edges::default() && is_blank(&out[start..]) {
            out.truncate(start);
            return Ok(None);
        }
        let number = lines_before.map(|before| before + 1);
        *lines_before = lines_before.map(|before| before + search.newlines);
        Ok(Some(Line { number, offset, len: Some(out.len() - start), edges, row: 0 }))
    }
}

/// Why a passage is no text. Its place is that of its first line.
pub(super) fn name_bad_line(passage: &[u8]) -> String {
    let good = str::from_utf8(passage).err().map_or(0, |fault| fault.valid_up_to());
    let lines = memchr::memchr_iter(b'\n', &passage[..good]).count();
    format!("invalid UTF-8, {lines} lines further on; save the file as UTF-8")
}
