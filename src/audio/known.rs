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
/// An entry without its description.
const ENTRY_BYTES: u64 = 160;
/// An hour of MP3 takes 9 kB.
const BYTES_FOR_EACH_CLIP: u64 = 32 << 10;
const MOST_BYTES: u64 = 32 << 20;

type Place = Arc<OnceCell<Arc<Description>>>;

/// It fills, and then keeps what it has.
pub(super) struct KnownRecordings {
    /// By a hash of the file's name and version.
    places: PerProcess<Mutex<HashMap<u128, Place>>>,
    used: AtomicU64,
    pub most_bytes: u64,
}

/// Where one file's description is, or will be.
pub(super) struct Entry<'a> {
    place: Place,
    used: &'a AtomicU64,
}

impl KnownRecordings {
    /// For so many clips that may be parts of their files.
    pub fn new(clips: usize) -> Self {
        // Of very many clips, hundreds are in each file.
        let most_bytes =
            (clips as u64 * BYTES_FOR_EACH_CLIP).min(MOST_BYTES.max(16 * clips as u64));
        Self { places: PerProcess::new(), used: 0.into(), most_bytes }
    }

    /// None if the file is not worth one, or there is no room.
    pub fn entry(&self, files: &Files, index: usize, file_bytes: u64) -> Option<Entry<'_>> {
        if self.most_bytes == 0 || file_bytes < LEAST_FILE_BYTES {
            return None;
        }
        let version = files.identity(index).map(|identity| identity.version);
        let file = format!("{} {file_bytes} {version:?}", files.describe(index));
        let (key, mut places) =
            (twox_hash::XxHash3_128::oneshot(file.as_bytes()), lock(self.places.get()));
        if !places.contains_key(&key) && self.used.load(Relaxed) < self.most_bytes {
            self.used.fetch_add(ENTRY_BYTES, Relaxed);
            places.insert(key, Place::default());
        }
        Some(Entry { place: Arc::clone(places.get(&key)?), used: &self.used })
    }
}

impl Entry<'_> {
    /// Other clips of the file wait here, which takes no longer than reading it themselves.
    pub fn get_or_read(
        self,
        read: impl FnOnce() -> Result<Description, BoxError>,
    ) -> Result<Arc<Description>, BoxError> {
        let count = |found: &Description| _ = self.used.fetch_add(found.held_bytes(), Relaxed);
        self.place.get_or_try_init(|| read().inspect(count).map(Arc::new)).cloned()
    }
}
