//! Which entries live runs use.
//!
//! A run *claims* one kind of entry under one folder, by holding a lock on an empty file that is named
//! for both. An entry's name lists every claim that would cover it: one for each folder above its origin.
//! So an entry is safe from the moment that a source is opened, even if an earlier run made it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;

use twox_hash::XxHash3_64;

use super::private::{make_private_folder, private_file};

pub(super) const FOLDER: &str = "claims";
/// A claim on a deeper folder covers all that is under its parent at this depth.
const MOST_DEPTH: usize = 20;
const DIGITS: usize = 8;

/// A hash. If two are equal by chance, an entry only stays longer.
pub(super) type ClaimId = u32;

/// Covers the entries of release 0.2.0, whose names list no claims.
pub(super) const ON_UNLISTED: ClaimId = 0;

/// The claims on a kind of entry that cover a path, from the widest to the narrowest.
#[derive(Clone, Copy)]
pub(super) struct Covering {
    ids: [ClaimId; MOST_DEPTH],
    len: usize,
}

impl Covering {
    pub fn new(kind: &str, path: &str) -> Self {
        let parts = path.split(['/', '\\', '\n']).filter(|part| !matches!(*part, "" | "."));
        let (mut own, mut hash) = (Self { ids: [0; _], len: 0 }, 0);
        for part in [kind].into_iter().chain(parts).take(MOST_DEPTH) {
            hash = XxHash3_64::oneshot_with_seed(hash, part.as_bytes());
            own.ids[own.len] = hash as ClaimId;
            own.len += 1;
        }
        own
    }

    pub fn ids(&self) -> &[ClaimId] {
        &self.ids[..self.len]
    }

    pub fn narrowest(&self) -> ClaimId {
        self.ids[self.len - 1]
    }

    /// What follows the hash in an entry's name.
    pub fn ending(&self) -> String {
        self.ids().iter().fold(".".to_owned(), |text, id| text + &format!("{id:0DIGITS$x}"))
    }
}

/// The system ends it if the process dies.
pub(super) struct Claim {
    _locked: File,
}

impl Claim {
    /// The caller should hold the ledger's lock, under which the files of ended claims are removed.
    pub fn new(store: &Path, id: ClaimId) -> Option<Self> {
        make_private_folder(&store.join(FOLDER)).ok()?;
        let file = private_file().open(store.join(FOLDER).join(format!("{id:0DIGITS$x}"))).ok()?;
        file.try_lock_shared().ok().map(|()| Self { _locked: file })
    }
}

/// The claims of all processes at one moment.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct LiveClaims(BTreeSet<ClaimId>);

impl LiveClaims {
    pub fn find(store: &Path) -> Self {
        let if_live = |entry: fs::DirEntry| {
            let id = ClaimId::from_str_radix(entry.file_name().to_str()?, 16).ok()?;
            let has_ended =
                private_file().open(entry.path()).is_ok_and(|file| file.try_lock().is_ok());
            if has_ended {
                let _tried_again_later = fs::remove_file(entry.path());
            }
            (!has_ended).then_some(id)
        };
        Self(
            fs::read_dir(store.join(FOLDER))
                .into_iter()
                .flatten()
                .flatten()
                .filter_map(if_live)
                .collect(),
        )
    }

    pub fn covers(&self, entry: &Covering) -> bool {
        entry.ids().iter().any(|id| self.0.contains(id))
    }

    pub fn covers_name(&self, name: &str) -> bool {
        let Some((_, listed)) = name.split_once('.') else { return self.0.contains(&ON_UNLISTED) };
        let id = |digits| ClaimId::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
        listed.as_bytes().chunks(DIGITS).filter_map(id).any(|id| self.0.contains(&id))
    }
}
