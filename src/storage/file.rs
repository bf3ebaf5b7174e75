//! An open file, read by offset.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::Urgency;
use crate::Ahead;
use crate::system::positional;

/// An open file that threads can read at any offset. Clones are the same file.
#[derive(Clone)]
pub struct File {
    pub(super) handle: Handle,
    pub(super) len: u64,
}

#[derive(Clone)]
pub(super) enum Handle {
    Local(Arc<std::fs::File>),
    #[cfg(feature = "_remote")]
    Remote(Arc<super::remote::Object>),
}

impl File {
    pub(super) fn local(path: &Path) -> io::Result<Self> {
        // Opening a pipe would wait for a writer, and no pass could read it twice.
        let metadata = path.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        Ok(Self {
            len: metadata.len(),
            handle: Handle::Local(Arc::new(std::fs::File::open(path)?)),
        })
    }

    /// A clone without Git LFS has three lines of text in the place of each large file.
    pub(super) fn unless_lfs_pointer(self) -> io::Result<Self> {
        const START: &[u8] = b"version https://git-lfs.github.com/spec/";
        if (120..=160).contains(&self.len) && self.head(self.len)?.starts_with(START) {
            let message = "it is a Git LFS pointer, not the file itself; run `git lfs pull`";
            return Err(io::Error::new(io::ErrorKind::InvalidData, message));
        }
        Ok(self)
    }

    /// The length in bytes.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether the length is 0.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether each read is a request over the network.
    pub fn is_remote(&self) -> bool {
        !matches!(self.handle, Handle::Local(_))
    }

    /// Fills `buffer` from `offset` on.
    ///
    /// # Errors
    /// If the file ends before that, or the read fails after its retries.
    pub fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.check_range(offset, buffer.len() as u64)?;
        match &self.handle {
            Handle::Local(file) => positional::read_exact_at(file, buffer, offset),
            #[cfg(feature = "_remote")]
            Handle::Remote(object) => {
                use super::{PIECE_BYTES, most_ahead_bytes};
                let (end, mut done) = (offset + buffer.len() as u64, 0);
                let mut ahead = self.read_ahead();
                while done < buffer.len() {
                    let at = offset + done as u64;
                    ahead.keep(at..at + 1, end, PIECE_BYTES, Urgency::Now);
                    ahead.keep(at..at + most_ahead_bytes(), end, PIECE_BYTES, Urgency::Ahead);
                    done += object.read_at(&mut buffer[done..], at)?;
                }
                Ok(())
            }
        }
    }

    #[cfg(feature = "_remote")]
    pub(super) fn remote(object: super::remote::Object) -> Self {
        Self { len: object.len, handle: Handle::Remote(Arc::new(object)) }
    }

    /// Starts to fetch as much of `range` as there is room for, if the file is remote.
    #[cfg(any(feature = "csv", feature = "parquet", feature = "text"))]
    #[cfg_attr(not(feature = "_remote"), allow(unused_variables))]
    pub(crate) fn fetch_ahead(&self, range: Range<u64>) -> Ahead {
        match &self.handle {
            Handle::Local(_) => Ahead::default(),
            #[cfg(feature = "_remote")]
            Handle::Remote(object) => object.fetch_ahead(range),
        }
    }

    /// Whether all of `range` is in one piece that is in memory or on its way.
    #[cfg(feature = "parquet")]
    pub(crate) fn is_fetched(&self, range: Range<u64>) -> bool {
        let piece = self.hold(range.start..range.start + 1, Urgency::Never);
        piece.is_some_and(|(own, _)| own.end >= range.end)
    }

    /// The piece of a remote file that holds the front of `range`, and that piece's own range.
    #[cfg_attr(not(feature = "_remote"), allow(unused_variables))]
    pub(super) fn hold(&self, range: Range<u64>, urgency: Urgency) -> Option<(Range<u64>, Ahead)> {
        match &self.handle {
            Handle::Local(_) => None,
            #[cfg(feature = "_remote")]
            Handle::Remote(object) => object.hold(range, urgency),
        }
    }

    pub(crate) fn check_range(&self, offset: u64, bytes: u64) -> io::Result<()> {
        if offset.checked_add(bytes).is_some_and(|end| end <= self.len) {
            return Ok(());
        }
        let message = format!(
            "the file is cut off or damaged: it has {} bytes, but {bytes} are wanted at {offset}",
            self.len
        );
        Err(io::Error::new(io::ErrorKind::UnexpectedEof, message))
    }

    /// The first `bytes` bytes, or all if there are fewer.
    ///
    /// # Errors
    /// If the read fails.
    pub fn head(&self, bytes: u64) -> io::Result<Vec<u8>> {
        let mut head = Vec::new();
        let len = self.len.min(bytes) as usize;
        head.try_reserve_exact(len)?;
        head.resize(len, 0);
        self.read_exact_at(&mut head, 0).map(|()| head)
    }
}

debug_by_name!(File);
