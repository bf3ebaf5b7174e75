//! What lets a checkpoint notice that a file was rewritten.

use crate::order::derive_key;

/// Hashes of a source's files, and never of their times or places. A part is missing where it would
/// cost requests to a server, and is compared only where both sides have it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Digest {
    pub sizes: Option<u64>,
    pub contents: Option<u64>,
    /// Whether it is of any files at all.
    pub has_files: bool,
}

impl Digest {
    /// That of a source which is made of two.
    pub fn and(self, other: Self) -> Self {
        let both = |first: Option<u64>, second: Option<u64>| Some(derive_key(first?, second?));
        match (self.has_files, other.has_files) {
            (_, false) => self,
            (false, true) => other,
            (true, true) => Self {
                sizes: both(self.sizes, other.sizes),
                contents: both(self.contents, other.contents),
                has_files: true,
            },
        }
    }
}
