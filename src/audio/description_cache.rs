//! The descriptions of long recordings, which a dataset keeps so that each is read once and not for
//! every clip. For MP3, that takes a walk over the whole file.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use once_cell::sync::OnceCell;

use super::description::Description;
use crate::BoxError;
use crate::storage::Files;
use crate::system::fork::PerProcess;
use crate::system::lock;

/// A shorter file is walked over in less time than a clip takes to decode.
const LEAST_FILE_BYTES: u64 = 512 << 10;
/// The memory of an entry without its description.
const ENTRY_BYTES: u64 = 160;
/// An hour of MP3 takes 9 kB.
const BYTES_FOR_EACH_CLIP: u64 = 32 << 10;
const MOST_BYTES: u64 = 32 << 20;

type Slot = Arc<OnceCell<Arc<Description>>>;

/// Nothing is evicted: once `most_bytes` are used, no more is added.
pub(super) struct DescriptionCache {
    /// By a hash of the file's name and version.
    slots: PerProcess<Mutex<HashMap<u128, Slot>>>,
    used: AtomicU64,
    pub most_bytes: u64,
}

/// Where one file's description is, or will be.
pub(super) struct DescriptionEntry<'a> {
    slot: Slot,
    used: &'a AtomicU64,
}

impl DescriptionCache {
    /// For so many clips that may be parts of their files.
    pub fn new(clips: usize) -> Self {
        // Where there are very many clips, hundreds share each file, so a few bytes for each clip will do.
        let most_bytes =
            (clips as u64 * BYTES_FOR_EACH_CLIP).min(MOST_BYTES.max(16 * clips as u64));
        Self { slots: PerProcess::new(), used: 0.into(), most_bytes }
    }

    /// None if the file is not worth one, or there is no room.
    pub fn entry(
        &self,
        files: &Files,
        index: usize,
        file_bytes: u64,
    ) -> Option<DescriptionEntry<'_>> {
        if self.most_bytes == 0 || file_bytes < LEAST_FILE_BYTES {
            return None;
        }
        let version = files.identity(index).map(|identity| identity.version);
        let file = format!("{} {file_bytes} {version:?}", files.describe(index));
        let (key, mut slots) =
            (twox_hash::XxHash3_128::oneshot(file.as_bytes()), lock(self.slots.get()));
        if !slots.contains_key(&key) && self.used.load(Relaxed) < self.most_bytes {
            self.used.fetch_add(ENTRY_BYTES, Relaxed);
            slots.insert(key, Slot::default());
        }
        Some(DescriptionEntry { slot: Arc::clone(slots.get(&key)?), used: &self.used })
    }
}

impl DescriptionEntry<'_> {
    /// Other clips of the file wait here, which takes no longer than reading it themselves.
    pub fn get_or_read(
        self,
        read: impl FnOnce() -> Result<Description, BoxError>,
    ) -> Result<Arc<Description>, BoxError> {
        let count = |found: &Description| _ = self.used.fetch_add(found.held_bytes(), Relaxed);
        self.slot.get_or_try_init(|| read().inspect(count).map(Arc::new)).cloned()
    }
}
