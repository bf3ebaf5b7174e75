//! The files of a folder, each with the version that it must keep.

use super::failure::{Attempt, Failure};
use super::host::Host;
use super::services::Entry;
use super::version::Pin;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// Each file's pin, and its key if that has a doubled slash. The list gives each file an id, and ids must rise.
#[derive(Clone, Default)]
pub(super) struct FileVersions {
    pub pins: Vec<(u64, Pin)>,
    pub odd_keys: HashMap<u64, String>,
}

/// One file of a folder.
#[derive(Clone)]
pub(super) struct Member {
    pub host: Arc<Host>,
    pub path: Arc<str>,
    pub files: Arc<FileVersions>,
    pub number: usize,
}

impl Member {
    pub fn pin(&self) -> &Pin {
        &self.files.pins[self.number].1
    }

    pub async fn look_up(&self, typical_len: &AtomicU64) -> Attempt<()> {
        let Entry::File(Some(version)) = self.host.look_up(&self.path).await? else {
            return Err(Failure::permanent("it is not a regular file"));
        };
        typical_len.store(typical_len.load(Relaxed) / 4 * 3 + version.len / 4, Relaxed);
        self.pin().set(version)
    }
}
