//! A file's bytes, read by offset, so that a crop reads only its own part of a long recording.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Mutex;

use super::remote::RemoteFetches;
use crate::BoxError;
use crate::memory::Arena;
use crate::storage::File;
use crate::system::foreign;
use crate::system::interrupt;
use crate::system::lock;

pub(super) struct AudioFile<'a> {
    bytes: Bytes<'a>,
    /// The first read that failed. Decoders take some such failures for the end of the file.
    failure: Mutex<Option<io::Error>>,
}

enum Bytes<'a> {
    InMemory(&'a [u8]),
    Local(File),
    Remote(File, Box<Mutex<RemoteFetches>>),
}

impl<'a> AudioFile<'a> {
    pub fn of_bytes(bytes: &'a [u8]) -> Self {
        Self { bytes: Bytes::InMemory(bytes), failure: Mutex::new(None) }
    }

    /// A remote file of up to `whole_bytes` is read whole, since each jump in it would be a request.
    pub fn of_file(file: File, whole_bytes: u64, arena: &'a Arena<'_>) -> Result<Self, BoxError> {
        let bytes = if !file.is_remote() {
            Bytes::Local(file)
        } else if file.len() <= whole_bytes {
            let whole = arena.to_overwrite(file.len() as usize)?;
            file.read_exact_at(whole, 0)?;
            Bytes::InMemory(whole)
        } else {
            let fetches = Box::new(Mutex::new(RemoteFetches::new(&file)));
            Bytes::Remote(file, fetches)
        };
        Ok(Self { bytes, failure: Mutex::new(None) })
    }

    pub fn len(&self) -> u64 {
        match &self.bytes {
            Bytes::InMemory(bytes) => bytes.len() as u64,
            Bytes::Local(file) | Bytes::Remote(file, _) => file.len(),
        }
    }

    /// Fills as much of `out` as the file has from `offset` on, and returns that part.
    pub fn read_at<'b>(&self, out: &'b mut [u8], offset: u64) -> io::Result<&'b [u8]> {
        let count = self.len().saturating_sub(offset).min(out.len() as u64) as usize;
        let out = &mut out[..count];
        match self.fill(out, offset) {
            Ok(()) => Ok(out),
            Err(cause) => {
                lock(&self.failure).get_or_insert(cause);
                Err(io::Error::other("a read failed"))
            }
        }
    }

    fn fill(&self, out: &mut [u8], offset: u64) -> io::Result<()> {
        if interrupt::is_requested() {
            return Err(io::Error::other(crate::Error::cancelled()));
        }
        match &self.bytes {
            _ if out.is_empty() => {}
            Bytes::InMemory(bytes) => out.copy_from_slice(&bytes[offset as usize..][..out.len()]),
            Bytes::Local(file) => file.read_exact_at(out, offset)?,
            Bytes::Remote(file, fetches) => {
                lock(fetches).before_reading(offset..offset + out.len() as u64);
                file.read_exact_at(out, offset)?;
            }
        }
        Ok(())
    }

    /// Says that about `bytes` more will be read after the last read.
    pub fn expect(&self, bytes: u64) {
        if let Bytes::Remote(_, fetches) = &self.bytes {
            lock(fetches).expect(bytes);
        }
    }

    /// Runs a decoder on these bytes. If a read failed meanwhile, that is the error.
    pub fn decoding<T>(&self, decode: impl FnOnce() -> Result<T, BoxError>) -> Result<T, BoxError> {
        let result = decode();
        lock(&self.failure).take().map_or(result, |failure| Err(failure.into()))
    }
}

/// What a demuxer is shown of a file: a header, and then a range of the file.
pub(super) struct Splice<'a> {
    pub header: &'a [u8],
    pub input: &'a AudioFile<'a>,
    pub body: Range<u64>,
    pub is_seekable: bool,
    pub position: u64,
}

impl Splice<'_> {
    fn len(&self) -> u64 {
        self.header.len() as u64 + self.body.end - self.body.start
    }
}

impl Read for Splice<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = match self.position.checked_sub(self.header.len() as u64) {
            None => (&self.header[self.position as usize..]).read(out)?,
            Some(within) => {
                let wanted = self.len().saturating_sub(self.position).min(out.len() as u64);
                let offset = self.body.start.saturating_add(within);
                self.input.read_at(&mut out[..wanted as usize], offset)?.len()
            }
        };
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Splice<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = match to {
            SeekFrom::Start(offset) => offset,
            SeekFrom::End(change) => self.len().saturating_add_signed(change),
            SeekFrom::Current(change) => self.position.saturating_add_signed(change),
        };
        Ok(self.position)
    }
}

/// The same, for another crate's code to read.
pub(super) struct ForDemuxer<'a>(pub Splice<'a>);

impl Read for ForDemuxer<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        foreign::callback(|| self.0.read(out))
    }
}

impl Seek for ForDemuxer<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}

impl symphonia::core::io::MediaSource for ForDemuxer<'_> {
    fn is_seekable(&self) -> bool {
        self.0.is_seekable
    }

    fn byte_len(&self) -> Option<u64> {
        Some(self.0.len())
    }
}
