//! Reads a file from front to back.

use std::io::{self, BufRead, Read};

use super::{File, PIECE_BYTES, ReadAhead, Urgency, most_ahead_bytes};

/// The most memory that a reader holds, apart from what it fetches, which is charged by itself.
pub(super) const CHUNK_BYTES: u64 = 256 << 10;

/// Reads a [`File`] from front to back. Dropping it cancels any request in flight.
pub struct Reader {
    file: File,
    chunk: Vec<u8>,
    used: usize,
    first_offset: u64,
    next_offset: u64,
    ahead: ReadAhead,
}

impl File {
    /// Reads from `offset` to the end. From a remote file it fetches up to 16 MB ahead.
    pub fn reader(&self, offset: u64) -> Reader {
        Reader {
            file: self.clone(),
            chunk: Vec::new(),
            used: 0,
            first_offset: offset,
            next_offset: offset,
            ahead: self.read_ahead(),
        }
    }
}

impl Reader {
    fn refill(&mut self) -> io::Result<()> {
        let (start, len) = (self.next_offset, self.file.len());
        let end = start.saturating_add(CHUNK_BYTES).min(len).max(start);
        self.chunk.resize((end - start) as usize, 0);
        // Marked as used until the read has worked, so that a failure never shows stale bytes.
        self.used = self.chunk.len();
        // It looks ahead twice as far as it has come, so a glance at the front fetches little.
        let ahead = (start - self.first_offset).saturating_mul(2).min(most_ahead_bytes());
        self.ahead.keep(start..end, len, PIECE_BYTES, Urgency::Now);
        self.ahead.keep(start..end.saturating_add(ahead), len, PIECE_BYTES, Urgency::Ahead);
        if end > start {
            self.file.read_exact_at(&mut self.chunk, start)?;
        }
        (self.used, self.next_offset) = (0, end);
        Ok(())
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        crate::memory::free(std::mem::take(&mut self.chunk));
    }
}

impl BufRead for Reader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.used == self.chunk.len() {
            self.refill()?;
        }
        Ok(&self.chunk[self.used..])
    }

    fn consume(&mut self, bytes: usize) {
        self.used = (self.used + bytes).min(self.chunk.len());
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

debug_by_name!(Reader);
