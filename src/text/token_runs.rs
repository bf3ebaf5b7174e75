//! The tokens of a block's documents, one after another.
//!
//! A block of a table may hold many books. In runs, its tokens are never there twice while more are added.

use std::ops::Range;

use crate::Result;
use crate::memory::ByteBuffer;

pub(super) const TOKEN_BYTES: usize = size_of::<u32>();
/// A run that has this much is closed before the next document.
const RUN_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(super) struct TokenRuns {
    /// Each with the bytes before it. No document spans two.
    closed: Vec<(usize, ByteBuffer)>,
    closed_bytes: usize,
    open: ByteBuffer,
}

impl TokenRuns {
    pub fn bytes(&self) -> usize {
        self.closed_bytes + self.open.len()
    }

    /// Makes room for so many more bytes, as far as one run takes them.
    pub fn reserve(&mut self, bytes: usize) -> Result<()> {
        self.open.reserve(bytes.min(RUN_BYTES.saturating_sub(self.open.len())))
    }

    /// Adds a document, and lends its tokens to be written.
    pub fn add(&mut self, tokens: usize) -> Result<&mut [[u8; TOKEN_BYTES]]> {
        if self.open.len() + tokens * TOKEN_BYTES > RUN_BYTES {
            self.close()?;
        }
        let start = self.open.len();
        self.open.set_len(start + tokens * TOKEN_BYTES)?;
        Ok(self.open[start..].as_chunks_mut().0)
    }

    pub fn append(&mut self, later: Self) -> Result<()> {
        for run in later.closed.into_iter().map(|(_, run)| run).chain([later.open]) {
            if self.open.len() + run.len() <= RUN_BYTES {
                self.open.extend_from_slice(&run)?;
            } else {
                self.close()?;
                self.open = run;
            }
        }
        Ok(())
    }

    /// Call this too before the tokens are kept for long.
    pub fn close(&mut self) -> Result<()> {
        let mut run = std::mem::take(&mut self.open);
        if !run.is_empty() {
            run.shrink_to_fit()?;
            self.closed_bytes += run.len();
            self.closed.push((self.closed_bytes - run.len(), run));
        }
        Ok(())
    }

    /// Some tokens of one document, once all is closed.
    #[inline]
    pub fn get(&self, tokens: Range<usize>) -> &[[u8; TOKEN_BYTES]] {
        let start = tokens.start * TOKEN_BYTES;
        let (before, run) =
            &self.closed[self.closed.partition_point(|(before, _)| *before <= start) - 1];
        &run[start - before..].as_chunks().0[..tokens.len()]
    }
}
