//! Reads a text file as UTF-8.

use std::io::{self, BufRead};

use encoding_rs::UTF_8;

use super::{File, Sequential};

impl Sequential {
    /// Like [`Self::open`], but drops a byte-order mark and turns UTF-16 into UTF-8.
    pub fn open_text(file: &File, offset: Option<u64>) -> io::Result<Self> {
        let mut input = Self::open(file, offset)?;
        let head = if offset.is_some() { &[] } else { input.fill_buf()? };
        let (encoding, mark) = crate::storage::encoding::of_file(head)
            .map_err(|cause| io::Error::new(io::ErrorKind::InvalidData, cause))?;
        input.consume(mark);
        if encoding == UTF_8 {
            return Ok(input);
        }
        let reservation = std::mem::take(&mut input.reservation);
        let decoder =
            encoding_rs_io::DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(input);
        Self::decoded("UTF-16", decoder, reservation)
    }
}
