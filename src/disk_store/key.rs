//! What an entry is of.

use twox_hash::{XxHash3_64, XxHash3_128};

use super::claims::Covering;

const FORMAT: u32 = 1;

#[derive(Clone, Copy)]
pub(crate) struct Key {
    pub(super) name: u128,
    pub(super) seed: u64,
    /// For an entry of a cache, the most that all such entries may take.
    pub(super) cache_limit: Option<u64>,
    pub(super) covering: Covering,
}

impl Key {
    /// `subject` says what the entry is of, with every option that shaped it. `identity` is the
    /// length and version of the file that it came from.
    pub fn new(subject: &str, identity: &str) -> Self {
        Self::covered_by(Covering::new(subject, ""), subject, identity)
    }

    /// The same for one of many entries, which any claim on their `kind` covers.
    pub fn of_kind(kind: &str, name: impl std::fmt::Display) -> Self {
        Self::covered_by(Covering::new(kind, ""), &format!("{kind}\n{name}"), "")
    }

    fn covered_by(covering: Covering, subject: &str, identity: &str) -> Self {
        let subject = format!("{FORMAT}\n{subject}");
        let seed = XxHash3_64::oneshot(format!("{subject}\n{identity}").as_bytes());
        Self { name: XxHash3_128::oneshot(subject.as_bytes()), seed, cache_limit: None, covering }
    }

    /// The same for decoded pictures or tokens, which have a limit of their own within the store's.
    pub fn cached(self, limit: u64) -> Self {
        Self { cache_limit: Some(limit), ..self }
    }
}

/// Which file something is made from, and what would show that it has changed.
#[derive(Clone)]
pub(crate) struct Identity {
    pub name: String,
    pub version: String,
}

impl Identity {
    /// `kind` says what is made from the file, with every option that shapes it, and `part` from which part.
    pub fn key(&self, kind: &str, part: impl std::fmt::Display) -> Key {
        let subject = format!("{kind}{part}\n{}", self.name);
        Key::covered_by(Covering::new(kind, &self.name), &subject, &self.version)
    }
}
