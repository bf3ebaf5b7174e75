//! A video's bytes, read by offset.

use std::io;

use crate::record::Value;
use crate::storage::{File, ReadAhead};
use crate::system::interrupt;
use crate::{Ahead, BoxError};

/// Of a remote file, this much comes in the first request. It holds the index of a short MP4 file.
pub(super) const FRONT_BYTES: u64 = 64 << 10;

pub(super) enum VideoFile<'a> {
    Bytes(&'a [u8]),
    File { file: File, _front: Ahead },
}

impl<'a> VideoFile<'a> {
    pub fn open(video: &Value<'a>) -> Result<Self, BoxError> {
        match *video {
            Value::Bytes(bytes) => Ok(Self::Bytes(bytes)),
            Value::File(files, number) => Ok(Self::File {
                file: files.open(number)?,
                _front: files.fetch_front(number, FRONT_BYTES),
            }),
            _ => Err("it holds no video".into()),
        }
    }

    pub fn len(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::File { file, .. } => file.len(),
        }
    }

    pub fn is_remote(&self) -> bool {
        matches!(self, Self::File { file, .. } if file.is_remote())
    }

    pub fn read_ahead(&self) -> Option<ReadAhead> {
        if let Self::File { file, .. } = self { Some(file.read_ahead()) } else { None }
    }

    /// How much to take at once when reading on and on.
    pub fn bytes_in_a_read(&self) -> usize {
        if self.is_remote() { 1 << 20 } else { 64 << 10 }
    }

    pub fn read_at(&self, out: &mut [u8], offset: u64) -> io::Result<()> {
        if interrupt::is_requested() {
            return Err(io::Error::other(crate::Error::cancelled()));
        }
        match self {
            Self::File { file, .. } => file.read_exact_at(out, offset),
            Self::Bytes(bytes) => {
                io::Read::read_exact(&mut bytes.get(offset as usize..).unwrap_or_default(), out)
            }
        }
    }

    /// The bytes at an offset, with zeros past the end.
    pub fn peek<const N: usize>(&self, offset: u64) -> io::Result<[u8; N]> {
        let (mut bytes, len) = ([0; N], self.len().saturating_sub(offset).min(N as u64));
        self.read_at(&mut bytes[..len as usize], offset.min(self.len())).map(|()| bytes)
    }
}
