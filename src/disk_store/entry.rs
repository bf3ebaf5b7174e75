//! One entry's file: its bytes, and then a checksum for each block of them. So a part can be read and
//! checked alone. The checksums also cover the key and the length.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use twox_hash::XxHash3_64;

use super::Key;
use crate::Result;
use crate::memory::Arena;
use crate::order::derive_key;
use crate::system::positional::read_exact_at;

const BLOCK: usize = 8 << 10;
const CHECKSUM_BYTES: usize = 8;
/// The blocks that are read and then checked, while they are in the cache.
const BLOCKS_AT_ONCE: usize = 64;

pub(crate) struct Entry {
    file: File,
    len: usize,
    seed: u64,
}

/// The length of the file of an entry of `len` bytes.
pub(super) fn file_len(len: usize) -> u64 {
    (len + len.div_ceil(BLOCK) * CHECKSUM_BYTES) as u64
}

fn checksum(seed: u64, number: usize, block: &[u8]) -> [u8; CHECKSUM_BYTES] {
    derive_key(derive_key(seed, number as u64), XxHash3_64::oneshot(block)).to_le_bytes()
}

pub(super) fn write(mut file: File, key: Key, bytes: &[u8]) -> io::Result<()> {
    let seed = derive_key(key.seed, bytes.len() as u64);
    let blocks = bytes.chunks(BLOCK).enumerate();
    let checksums: Vec<_> = blocks.map(|(number, block)| checksum(seed, number, block)).collect();
    file.write_all(bytes)?;
    file.write_all(checksums.as_flattened())
}

impl Entry {
    pub(super) fn open(path: &Path, key: Key) -> Option<Self> {
        let mut options = File::options();
        // Opening a pipe would otherwise wait for a writer.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
        let file = options.read(true).open(path).ok()?;
        let found =
            usize::try_from(file.metadata().ok().filter(|found| found.is_file())?.len()).ok()?;
        let len = found.checked_sub(found.div_ceil(BLOCK + CHECKSUM_BYTES) * CHECKSUM_BYTES)?;
        let is_whole = len > 0 && file_len(len) == found as u64;
        is_whole.then(|| Self { file, len, seed: derive_key(key.seed, len as u64) })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Some of its bytes, unless they are damaged.
    pub fn part<'a>(&self, range: Range<usize>, arena: &'a Arena<'_>) -> Result<Option<&'a [u8]>> {
        let start = range.start / BLOCK * BLOCK;
        let blocks = arena.to_overwrite(range.end.next_multiple_of(BLOCK).min(self.len) - start)?;
        Ok(self.read(start, blocks).then(|| &blocks[range.start - start..][..range.len()]))
    }

    /// Fills `out` with whole blocks from `offset` on, and tells whether they are sound.
    pub(super) fn read(&self, offset: usize, out: &mut [u8]) -> bool {
        let firsts = (offset / BLOCK..).step_by(BLOCKS_AT_ONCE);
        out.chunks_mut(BLOCKS_AT_ONCE * BLOCK).zip(firsts).all(|(out, first)| {
            let mut stored = [[0; CHECKSUM_BYTES]; BLOCKS_AT_ONCE];
            let stored = &mut stored[..out.len().div_ceil(BLOCK)];
            let place = self.len + first * CHECKSUM_BYTES;
            read_exact_at(&self.file, stored.as_flattened_mut(), place as u64).is_ok()
                && read_exact_at(&self.file, out, (first * BLOCK) as u64).is_ok()
                && (first..)
                    .zip(out.chunks(BLOCK))
                    .map(|(number, block)| checksum(self.seed, number, block))
                    .eq(stored.iter().copied())
        })
    }
}
