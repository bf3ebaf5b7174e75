//! Reads a text file as UTF-8.

use std::io::{self, BufRead, Read};

use encoding_rs::UTF_8;

use super::{File, Files, Sequential, encoding};
use crate::{BoxError, ByteSize};

impl Sequential {
    /// Like [`Self::open`], but drops a byte-order mark and turns UTF-16 into UTF-8.
    pub fn open_text(file: &File, offset: Option<u64>) -> io::Result<Self> {
        let mut input = Self::open(file, offset)?;
        let head = if offset.is_some() { &[] } else { input.fill_buf()? };
        let (encoding, mark) = encoding::of_file(head)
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

impl Files {
    /// The whole of a file that is read at once, whether it is compressed or UTF-16.
    pub(crate) fn small_text(&self, index: usize, most_bytes: u64) -> Result<String, BoxError> {
        let (input, mut bytes) = (Sequential::open_text(&self.open(index)?, None)?, Vec::new());
        match input.take(most_bytes + 1).read_to_end(&mut bytes)? as u64 > most_bytes {
            true => Err(format!("it is over the limit of {}", ByteSize(most_bytes)).into()),
            false => Ok(encoding::decode(&bytes)?.to_owned()),
        }
    }
}
