//! Samples files, so that a checkpoint notices one that was rewritten.

use std::hash::Hasher;
use std::io;
use std::ops::Range;

use twox_hash::XxHash3_64;

use super::{File, Files};
use crate::Result;
use crate::order::fingerprint;
use crate::source::Digest;

// Stored checkpoints depend on these numbers, so they may never change.
const MOST_SAMPLED_FILES: usize = 1024;
const SPOT_BYTES: u64 = 4096;
const TAR_RECORD: u64 = 512;

/// The parts of a file that are hashed: all of a small one, and otherwise `count` that are spread
/// from its start to its end.
pub(super) fn spots(len: u64, count: u64) -> impl Iterator<Item = Range<u64>> {
    let count = count.min(len.div_ceil(SPOT_BYTES));
    let step =
        len.saturating_sub(SPOT_BYTES).div_ceil(count.max(2) - 1).next_multiple_of(TAR_RECORD);
    let last = len.saturating_sub(SPOT_BYTES).next_multiple_of(TAR_RECORD);
    (0..count)
        .map(move |n| (n * step).min(last))
        .map(move |start| start..len.min(start + SPOT_BYTES))
}

impl Files {
    /// Of every file's length, and of spots in up to 1,024 of them. Remote files are not looked at.
    pub(crate) fn digest(&self) -> Result<Digest> {
        if self.local_root().is_none() {
            return Ok(Digest { sizes: None, contents: None, has_files: true });
        }
        // A file that cannot be read is reported at its place in the order.
        let len =
            |n| self.local_path(n).and_then(|path| path.metadata().ok()).map(|found| found.len());
        let sizes = fingerprint((0..self.len()).map(|n| len(n).unwrap_or(u64::MAX)));
        let spots_in_each = (MOST_SAMPLED_FILES / self.len().max(1)).clamp(3, 64) as u64;
        let (mut contents, mut are_read) = (XxHash3_64::new(), true);
        for number in (0..self.len()).step_by(self.len().div_ceil(MOST_SAMPLED_FILES).max(1)) {
            crate::system::interrupt::check(std::time::Duration::ZERO)?;
            let sampled =
                self.open(number).and_then(|file| sample(&file, spots_in_each, &mut contents));
            are_read &= sampled.is_ok();
        }
        Ok(Digest {
            sizes: Some(sizes),
            contents: are_read.then(|| contents.finish()),
            has_files: true,
        })
    }
}

/// Hashes up to `count` spots of a file, without the places where gzip and tar store times.
fn sample(file: &File, count: u64, hash: &mut XxHash3_64) -> io::Result<()> {
    let mut buffer = [0; SPOT_BYTES as usize];
    if file.head(2)? == [0x1F, 0x8B] {
        // The checksum and the length of all that is inside.
        file.read_exact_at(&mut buffer[..8], file.len().saturating_sub(8))?;
        hash.write(&buffer[..8]);
        return Ok(());
    }
    for spot in spots(file.len(), count) {
        let bytes = &mut buffer[..(spot.end - spot.start) as usize];
        file.read_exact_at(bytes, spot.start)?;
        let is_header = |record: &&[u8]| {
            record.get(257..262) == Some(b"ustar")
                || memchr::memmem::find(record, b" mtime=").is_some()
        };
        bytes
            .chunks(TAR_RECORD as usize)
            .filter(|record| !is_header(record))
            .for_each(|record| hash.write(record));
    }
    Ok(())
}
