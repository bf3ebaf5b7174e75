//! Room that the ledger has counted as used, and that one process fills with entries as it goes.
//!
//! So threads and ranks write side by side, and take the ledger's lock only once for many entries. A grant is an
//! empty file among the claims, whose name tells its size, and which is locked for as long as its process lives.

use std::fs;
use std::path::Path;

use tempfile::NamedTempFile;

use super::claims::FOLDER;
use super::private::{make_private_folder, private_file};

const PREFIX: &str = "room-";

/// Whoever writes an entry keeps this until the entry is whole, so that a recount finds one or the other.
pub(super) struct Grant {
    _locked: NamedTempFile,
}

impl Grant {
    /// The caller must hold the ledger's lock.
    pub fn new(store: &Path, bytes: u64, is_for_cache: bool) -> std::io::Result<Self> {
        let (folder, prefix) = (store.join(FOLDER), format!("{PREFIX}{bytes}-{is_for_cache}-"));
        make_private_folder(&folder)?;
        let file = tempfile::Builder::new().prefix(&prefix).tempfile_in(folder)?;
        file.as_file().try_lock()?;
        Ok(Self { _locked: file })
    }
}

/// The size of each grant of a live process, and whether it is for a cache. Those of others are removed.
pub(super) fn live(store: &Path) -> impl Iterator<Item = (u64, bool)> {
    fs::read_dir(store.join(FOLDER)).into_iter().flatten().flatten().filter_map(|entry| {
        let name = entry.file_name();
        let mut parts = name.to_str()?.strip_prefix(PREFIX)?.split('-');
        let grant = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        let has_ended = private_file().create(false).open(entry.path()).ok()?.try_lock().is_ok();
        if has_ended {
            let _tried_again_later = fs::remove_file(entry.path());
        }
        (!has_ended).then_some(grant)
    })
}
