//! Python's `json` writes `NaN` and `Infinity`, which JSON lacks.

use std::io::{self, Read};

/// Puts something of the same length in the place of each, which passes for no usable number.
pub(super) struct WithoutPythonsNumbers<R> {
    text: R,
    is_in_string: bool,
    is_escaped: bool,
    /// What is still to be written of a replacement.
    rest: &'static [u8],
}

impl<R> WithoutPythonsNumbers<R> {
    pub fn new(text: R) -> Self {
        Self { text, is_in_string: false, is_escaped: false, rest: &[] }
    }
}

impl<R: Read> Read for WithoutPythonsNumbers<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.text.read(buffer)?;
        for byte in &mut buffer[..count] {
            self.rest = match *byte {
                _ if self.is_in_string || !self.rest.is_empty() => self.rest,
                b'N' => b"[] ",
                b'I' => b"1e300   ",
                _ => &[],
            };
            *byte = self.rest.split_off_first().copied().unwrap_or(*byte);
            self.is_in_string ^= *byte == b'"' && !self.is_escaped;
            self.is_escaped = *byte == b'\\' && !self.is_escaped;
        }
        Ok(count)
    }
}
