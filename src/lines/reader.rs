//! The lines of a file that are not blank.

use std::io::{self, BufRead};

use super::json_array::JsonArray;
use super::line::Line;
use super::passages::Passages;
use crate::memory::ByteBuffer;
use crate::record::Edges;
use crate::storage::encoding::is_blank;
use crate::storage::{File, Sequential};

pub struct Lines {
    input: Sequential,
    max_bytes: usize,
    /// The lines before the next, unless the file was opened in its middle.
    before: Option<u64>,
    rows: u64,
    /// The number of its file, if `__key__` is read, which names each row's file.
    pub(super) file: Option<usize>,
    /// If the file is a JSON array, whose elements are taken for its lines.
    array: Option<JsonArray>,
    /// If the file is running text, whose passages are taken for its lines.
    pub(super) passages: Option<Passages>,
}

impl Lines {
    pub(super) fn open(
        file: &File,
        offset: Option<u64>,
        max_bytes: usize,
        may_be_array: bool,
    ) -> io::Result<Self> {
        let mut input = Sequential::open_text(file, offset)?;
        let starts_array = |input: &mut Sequential| {
            Ok::<_, io::Error>(input.fill_buf()?.trim_ascii_start().starts_with(b"["))
        };
        let array = match offset {
            _ if !may_be_array => None,
            None => starts_array(&mut input)?.then(JsonArray::default),
            Some(_) => {
                starts_array(&mut Sequential::open_text(file, None)?)?.then(JsonArray::entered)
            }
        };
        Ok(Self {
            input,
            max_bytes,
            before: offset.is_none().then_some(0),
            rows: 0,
            file: None,
            array,
            passages: None,
        })
    }

    pub(super) fn offset(&self) -> Option<u64> {
        self.input.offset()
    }

    pub(super) fn held_bytes(&self) -> u64 {
        self.input.held_bytes()
    }

    /// Appends the next line to `out`, without its ending: LF, CRLF or CR. A line over the limit is
    /// passed over and adds nothing.
    pub(super) fn next(&mut self, out: &mut ByteBuffer) -> io::Result<Option<Line>> {
        let line = self.next_unnumbered(out)?.map(|line| Line { row: self.rows, ..line });
        self.rows += 1;
        Ok(line)
    }

    #[inline]
    fn next_unnumbered(&mut self, out: &mut ByteBuffer) -> io::Result<Option<Line>> {
        if let Some(passages) = &mut self.passages {
            return passages.next(&mut self.input, &mut self.before, out);
        } else if let Some(array) = &mut self.array {
            let element = array.next(&mut self.input, self.max_bytes, out)?;
            return Ok(element.map(|line| Line { number: self.before.and(line.number), ..line }));
        }
        let start = out.len();
        while !self.input.fill_buf()?.is_empty() {
            let (offset, mut len) = (self.offset(), 0usize);
            let ending = loop {
                let available = self.input.fill_buf()?;
                let found = memchr::memchr2(b'\n', b'\r', available);
                let (count, ending) =
                    (found.unwrap_or(available.len()), found.map(|at| available[at]));
                len = len.saturating_add(count);
                out.extend_from_slice(&available[..if len <= self.max_bytes { count } else { 0 }])
                    .map_err(io::Error::other)?;
                self.input.consume(count + usize::from(ending.is_some()));
                if ending.is_some() || count == 0 {
                    break ending;
                }
            };
            if ending == Some(b'\r') && self.input.fill_buf()?.first() == Some(&b'\n') {
                self.input.consume(1);
            }
            self.before = self.before.map(|before| before + 1);
            let len = Some(len).filter(|&len| len <= self.max_bytes);
            let is_text = len.is_some() && !is_blank(&out[start..]);
            if !is_text {
                out.truncate(start);
            }
            if is_text || len.is_none() {
                let (number, edges) = (self.before, Edges::default());
                return Ok(Some(Line { number, offset, len, edges, row: 0 }));
            }
        }
        Ok(None)
    }
}

/// Where a line starts in text from the middle of a file. Stored checkpoints depend on which it is.
pub(super) fn line_start(text: &[u8]) -> Option<usize> {
    let mut starts = memchr::memchr2_iter(b'\n', b'\r', text).map(|end| end + 1);
    starts.find(|&at| text.get(at).is_some_and(|byte| !byte.is_ascii_whitespace()))
}
