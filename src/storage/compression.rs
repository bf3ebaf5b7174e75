//! Files that may be compressed.

use std::io::{self, BufRead, BufReader, Read};

use super::File;

const BUFFER: usize = 128 << 10;

/// A file's contents from front to back, decompressed if its first bytes say gzip or zstd.
pub(crate) struct Sequential {
    pub(super) input: Box<dyn BufRead + Send>,
    /// The offset in the file, as long as the contents are the file's own bytes.
    pub(super) offset: Option<u64>,
}

impl Sequential {
    /// `offset` must come from [`Self::offset`].
    pub fn open(file: &File, offset: Option<u64>) -> io::Result<Self> {
        let mut raw = file.reader(offset.unwrap_or(0));
        let head = if offset.is_some() { &[] } else { raw.fill_buf()? };
        Ok(match head {
            [0x1F, 0x8B, ..] => Self::decoded("gzip", flate2::bufread::MultiGzDecoder::new(raw)),
            // The second form is a skippable frame, which pzstd writes first.
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => {
                Self::decoded("zstd", zstd::Decoder::with_buffer(raw)?)
            }
            _ => Self { input: Box::new(raw), offset: Some(offset.unwrap_or(0)) },
        })
    }

    pub(super) fn decoded(format: &'static str, decoder: impl Read + Send + 'static) -> Self {
        Self {
            input: Box::new(BufReader::with_capacity(BUFFER, Labelled(format, decoder))),
            offset: None,
        }
    }

    /// Where [`Self::open`] can continue from, unless the contents are decoded.
    pub fn offset(&self) -> Option<u64> {
        self.offset
    }
}

/// Says which decoder failed; their own messages are as bare as "incomplete frame".
struct Labelled<R>(&'static str, R);

impl<R: Read> Read for Labelled<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.read(buffer).map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof
            | io::ErrorKind::InvalidInput
            | io::ErrorKind::InvalidData => io::Error::new(
                io::ErrorKind::InvalidData,
                format!("the {} data is cut off or damaged: {cause}", self.0),
            ),
            _ => cause,
        })
    }
}

impl BufRead for Sequential {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.input.fill_buf()
    }

    fn consume(&mut self, bytes: usize) {
        self.input.consume(bytes);
        self.offset = self.offset.map(|offset| offset + bytes as u64);
    }
}

impl Read for Sequential {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        self.offset = self.offset.map(|offset| offset + count as u64);
        Ok(count)
    }
}
