//! A whole file as one slice.
#![allow(unsafe_code)]

use std::io;

use twox_hash::XxHash3_64;

use super::File;
use super::file::Handle;
use crate::prepare::Loading;
use crate::source::Digest;

// Stored checkpoints depend on this number, so it may never change.
const DIGESTED_SPOTS: u64 = 16;

/// A local file that is mapped, or any other contents in memory.
pub(crate) enum Contents {
    Mapped(memmap2::Mmap),
    Owned { bytes: Vec<u8>, _loading: Loading },
}

impl Contents {
    pub fn of(file: &File) -> io::Result<Self> {
        match &file.handle {
            Handle::Local(local) if !file.is_empty() => {
                // SAFETY: this holds only while nobody shortens or rewrites the file, which no process
                // can ensure. Arrow's arrays point into it and are checked only once, so a rewrite could
                // lead them out of bounds. Every function that maps a file states that condition.
                unsafe { memmap2::Mmap::map(&**local) }.map(Self::Mapped)
            }
            _ => {
                let mut loading = Loading::new("copy it to a local disk, from which it is mapped");
                loading.grow_to(file.len()).map_err(io::Error::other)?;
                Ok(Self::Owned { bytes: file.head(u64::MAX)?, _loading: loading })
            }
        }
    }

    /// Adds the contents to a source's figures. It uses only these bytes of them.
    pub fn count_in(&self, used: std::ops::Range<usize>, info: &mut crate::SourceInfo) {
        let is_mapped = matches!(self, Self::Mapped(_));
        *if is_mapped { &mut info.mapped_bytes } else { &mut info.held_bytes } += self.len() as u64;
        // The two ends tell files apart without reading gigabytes.
        let used = &self[used];
        for end in [&used[..used.len().min(4096)], &used[used.len().saturating_sub(4096)..]] {
            info.fingerprint = XxHash3_64::oneshot_with_seed(info.fingerprint, end);
        }
        let spots = super::digest::spots(used.len() as u64, DIGESTED_SPOTS);
        let contents = spots.fold(0, |hash, spot| {
            XxHash3_64::oneshot_with_seed(hash, &used[spot.start as usize..spot.end as usize])
        });
        let own =
            Digest { sizes: Some(used.len() as u64), contents: Some(contents), has_files: true };
        info.digest = info.digest.and(own);
    }
}

impl std::ops::Deref for Contents {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(mapping) => mapping,
            Self::Owned { bytes, .. } => bytes,
        }
    }
}

impl AsRef<[u8]> for Contents {
    fn as_ref(&self) -> &[u8] {
        self
    }
}
