//! Finds the elements of a file that is one JSON array, without holding more than one of them.

use std::io::{self, BufRead};

use super::line::Line;
use crate::memory::ByteBuffer;
use crate::record::Edges;
use crate::storage::Sequential;

#[derive(Default)]
pub(super) struct JsonArray {
    nesting: Nesting,
    newlines: u64,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Nesting {
    #[default]
    Outside,
    Inside,
    /// After a seek, which may have been to the very end of the file.
    Unknown,
}

/// How far into an element a scan has come.
#[derive(Default)]
struct Element {
    depth: u64,
    is_in_string: bool,
    is_escaped: bool,
}

impl Element {
    /// How many of these bytes are the element's, if it ends among them.
    fn end_in(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut at = 0;
        while at < bytes.len() {
            if std::mem::take(&mut self.is_escaped) {
                at += 1;
            } else if self.is_in_string {
                at += memchr::memchr2(b'"', b'\\', &bytes[at..])? + 1;
                self.is_escaped = bytes[at - 1] == b'\\';
                self.is_in_string = self.is_escaped;
            } else {
                match bytes[at] {
                    b',' | b']' if self.depth == 0 => return Some(at),
                    b'"' => self.is_in_string = true,
                    b'{' | b'[' => self.depth += 1,
                    b'}' | b']' if self.depth <= 1 => return Some(at + 1),
                    b'}' | b']' => self.depth -= 1,
                    _ => {}
                }
                at += 1;
            }
        }
        None
    }
}

fn damage(cause: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("the JSON array {cause}"))
}

impl JsonArray {
    /// For a file that is opened after one of its elements.
    pub fn entered() -> Self {
        Self { nesting: Nesting::Unknown, newlines: 0 }
    }

    /// Moves to the next element, and returns false if there is none. Another array may follow.
    fn seek_element(&mut self, input: &mut Sequential) -> io::Result<bool> {
        loop {
            let Some(&byte) = input.fill_buf()?.first() else {
                return if self.nesting == Nesting::Inside {
                    Err(damage("is cut off"))
                } else {
                    Ok(false)
                };
            };
            if self.nesting == Nesting::Unknown {
                self.nesting = Nesting::Inside;
            }
            match (self.nesting, byte) {
                (_, b'\n') => self.newlines += 1,
                (_, b' ' | b'\t' | b'\r') | (Nesting::Inside, b',') => {}
                (Nesting::Inside, b']') => self.nesting = Nesting::Outside,
                (Nesting::Inside, _) => return Ok(true),
                (_, b'[') => self.nesting = Nesting::Inside,
                _ => return Err(damage("is followed by something else")),
            }
            input.consume(1);
        }
    }

    /// Appends the next element to `out`. One over the limit is passed over and adds nothing.
    pub fn next(
        &mut self,
        input: &mut Sequential,
        max_bytes: usize,
        out: &mut ByteBuffer,
    ) -> io::Result<Option<Line>> {
        if !self.seek_element(input)? {
            return Ok(None);
        }
        let (start, offset, number) = (out.len(), input.offset(), self.newlines + 1);
        let (mut element, mut len) = (Element::default(), 0usize);
        loop {
            let available = input.fill_buf()?;
            if available.is_empty() {
                return Err(damage("is cut off, or a quote is never closed"));
            }
            let end = element.end_in(available);
            let own = &available[..end.unwrap_or(available.len())];
            len = len.saturating_add(own.len());
            if len <= max_bytes {
                out.extend_from_slice(own).map_err(io::Error::other)?;
            }
            self.newlines += memchr::memchr_iter(b'\n', own).count() as u64;
            let count = own.len();
            input.consume(count);
            if end.is_some() {
                break;
            }
        }
        if len > max_bytes {
            out.truncate(start);
        }
        Ok(Some(Line {
            number: Some(number),
            offset,
            len: (len <= max_bytes).then_some(len),
            edges: Edges::default(),
            row: 0,
        }))
    }
}
