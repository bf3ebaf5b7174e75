//! Tells whether a file is still the one that was first seen.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use super::failure::{Attempt, Failure};

const UNKNOWN: u64 = u64::MAX;

/// What a server says of a file. Tags of different kinds cannot be compared.
#[derive(Clone, Copy)]
pub(super) enum TagKind {
    ETag,
    Time,
    Generation,
    GitObject,
}

/// A hash of an ETag or the like, with its kind in the lowest two bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Tag(pub u64);

impl Tag {
    pub fn new(kind: TagKind, text: &str) -> Self {
        // A listing and a header may quote the same ETag differently.
        let text = text.trim_start_matches("W/").trim_matches('"');
        // The top bit stays clear, so that no tag looks unknown.
        Self((twox_hash::XxHash3_64::oneshot(text.as_bytes()) >> 3) << 2 | kind as u64)
    }

    fn contradicts(self, other: Self) -> bool {
        self.0 & 3 == other.0 & 3 && self != other
    }
}

#[derive(Clone, Copy)]
pub(super) struct Version {
    pub len: u64,
    pub tag: Option<Tag>,
}

/// The version that a file must keep. Each part is set once, by whoever learns it first.
pub(super) struct Pin {
    len: AtomicU64,
    /// From a listing or a look-up.
    tag: AtomicU64,
    /// From the first read, which may give a tag where there was none, or one of another kind.
    read_tag: AtomicU64,
}

impl Pin {
    pub fn new(listed: Option<Version>) -> Self {
        Self {
            len: listed.map_or(UNKNOWN, |version| version.len).into(),
            tag: listed.and_then(|version| version.tag).map_or(UNKNOWN, |tag| tag.0).into(),
            read_tag: UNKNOWN.into(),
        }
    }

    pub fn version(&self) -> Option<Version> {
        let known = |part: &AtomicU64| Some(part.load(SeqCst)).filter(|&value| value != UNKNOWN);
        Some(Version { len: known(&self.len)?, tag: known(&self.tag).map(Tag) })
    }

    /// Takes the answer to a look-up.
    pub fn set(&self, version: Version) -> Attempt<()> {
        let has_other_tag =
            version.tag.is_some_and(|tag| Tag(first_of(&self.tag, tag.0)).contradicts(tag));
        let has_other_len = first_of(&self.len, version.len) != version.len;
        if has_other_tag || has_other_len { Err(Failure::changed()) } else { Ok(()) }
    }

    /// Checks what came with some of the file's bytes.
    pub fn check(&self, len: Option<u64>, tag: Option<Tag>) -> Attempt<()> {
        let pinned = self.version().expect("a file is looked up before it is read");
        let has_other_tag = tag.is_some_and(|tag| {
            pinned.tag.is_some_and(|pinned| pinned.contradicts(tag))
                || Tag(first_of(&self.read_tag, tag.0)).contradicts(tag)
        });
        let has_other_len = len.is_some_and(|len| len != pinned.len);
        if has_other_tag || has_other_len { Err(Failure::changed()) } else { Ok(()) }
    }
}

impl Clone for Pin {
    fn clone(&self) -> Self {
        Self::new(self.version())
    }
}

/// Sets `part` unless it is known, and returns its value.
fn first_of(part: &AtomicU64, value: u64) -> u64 {
    part.compare_exchange(UNKNOWN, value, SeqCst, SeqCst).err().unwrap_or(value)
}
