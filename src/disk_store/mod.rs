//! The store on disk: a folder of entries with a limit on its size, which processes share.
//!
//! An entry is one file, named by a hash of what it is of. Its checksums also cover the identity of
//! its origin. So a damaged entry and a stale one are both a miss, and are replaced in place.
// Each format uses only some of this.
#![cfg_attr(not(all(feature = "image", feature = "remote")), allow(dead_code, unused_imports))]

mod entry;
mod key;
mod ledger;
mod private;
#[cfg(feature = "text")]
mod records;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

pub(crate) use self::entry::Entry;
pub(crate) use self::key::{Identity, Key};
use self::ledger::{CACHE_SHELF, INCOMING, Ledger, LedgerState, Limits, size_on_disk};
use self::private::{make_private_folder, private_file};
#[cfg(feature = "text")]
pub(crate) use self::records::Records;
use crate::fork::PerProcess;
use crate::util::lock;
use crate::{Error, Result};

/// The folder that the user names may hold other things, which are left alone.
const OWN_FOLDER: &str = "batchwell-store";

/// A folder on a local disk that keeps the bytes of remote files, decoded pictures, tokens and the
/// indexes of JPEGs, for later epochs, later runs and the other ranks of a machine.
///
/// For remote files, give it to a [`Preparation`](crate::Preparation), and open the sources within
/// that. For the rest, call a dataset's `cache_in`, or a transform's `jpeg_index_in`. Batches are the
/// same with it and without it. When it or the disk is full, it only stops adding.
///
/// ```no_run
/// use batchwell::{DiskStore, Preparation, storage::Files};
///
/// let store = DiskStore::open("/scratch/cache", DiskStore::DEFAULT_LIMIT)?;
/// let preparation = Preparation::new().disk_store(&store);
/// let files = preparation.run(|| Files::find("s3://bucket/train", |_| true))?;
/// # Ok::<(), batchwell::Error>(())
/// ```
#[derive(Clone)]
pub struct DiskStore(Arc<Inner>);

struct Inner {
    folder: PathBuf,
    limit: u64,
    /// Also keeps this process's threads from queueing at the lock that all processes share.
    state: PerProcess<Mutex<LedgerState>>,
    /// For other entries, and for those of caches.
    has_refused: [AtomicBool; 2],
}

impl DiskStore {
    /// 10 GB.
    pub const DEFAULT_LIMIT: u64 = 10_000_000_000;

    /// Opens or makes a store in `folder`, which will take at most `limit` bytes there. Only this
    /// user can read its files. It may be deleted at any time.
    ///
    /// # Errors
    /// If the folder cannot be made or written, for any reason but a full disk.
    pub fn open(folder: impl AsRef<Path>, limit: u64) -> Result<Self> {
        let given = folder.as_ref();
        let fail = |cause: io::Error| {
            Error::config(format_args!("cannot keep a store in {}: {cause}", given.display()))
        };
        let folder = std::path::absolute(given).map_err(fail)?.join(OWN_FOLDER);
        match make_private_folder(&folder).and_then(|()| Ledger::open_file(&folder)) {
            Err(cause) if !is_full_disk(&cause) => Err(fail(cause)),
            _ => {
                let (state, has_refused) = (PerProcess::new(), Default::default());
                Ok(Self(Arc::new(Inner { folder, limit, state, has_refused })))
            }
        }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.0.folder
    }

    pub(crate) fn limit(&self) -> u64 {
        self.0.limit
    }

    fn limits(&self, key: Key) -> Limits {
        Limits { all: self.0.limit, caches: key.cache_limit }
    }

    fn path(&self, key: Key) -> PathBuf {
        let name = format!("{:032x}", key.name);
        let mark = if key.cache_limit.is_some() { CACHE_SHELF } else { "" };
        self.0.folder.join(format!("{mark}{}/{}", &name[..2], &name[2..]))
    }

    /// An entry that is there. Only reading tells whether it is sound.
    pub(crate) fn entry(&self, key: Key) -> Option<Entry> {
        Entry::open(&self.path(key), key)
    }

    /// Fills `out`, and tells whether the entry was there, sound and of that length.
    pub(crate) fn read(&self, key: Key, out: &mut [u8]) -> bool {
        self.entry(key).is_some_and(|entry| entry.len() == out.len() && entry.read(0, out))
    }

    /// Adds or replaces an entry if there is room. A failure only means a miss later.
    pub(crate) fn add(&self, key: Key, bytes: &[u8]) {
        let write = |file| entry::write(file, key, bytes);
        self.with_ledger(|ledger| self.put(ledger, key, entry::file_len(bytes.len()), write));
    }

    fn refusals(&self, key: Key) -> &AtomicBool {
        &self.0.has_refused[usize::from(key.cache_limit.is_some())]
    }

    /// Whether this process's last entry of this sort found no room.
    pub(crate) fn has_refused(&self, key: Key) -> bool {
        self.refusals(key).load(Relaxed)
    }

    /// None if the lock cannot be had.
    fn with_ledger<T>(&self, work: impl FnOnce(&mut Ledger<'_>) -> T) -> Option<T> {
        let mut state = lock(self.0.state.get());
        Ledger::lock(&self.0.folder, &mut state).ok().map(|mut ledger| work(&mut ledger))
    }

    fn put(
        &self,
        ledger: &mut Ledger<'_>,
        key: Key,
        file_len: u64,
        write: impl FnOnce(File) -> io::Result<()>,
    ) {
        let (path, incoming) = (self.path(key), self.0.folder.join(INCOMING));
        let shelf = path.parent().unwrap_or(&self.0.folder);
        let added = size_on_disk(file_len) + if shelf.exists() { 0 } else { size_on_disk(0) };
        let replaced = path.metadata().map_or(0, |old| size_on_disk(old.len()));
        let write = || {
            // First, so that the store is within its limit at every moment.
            if replaced > 0 {
                fs::remove_file(&path)?;
            }
            make_private_folder(shelf)?;
            write(private_file().truncate(true).open(&incoming)?)?;
            fs::rename(&incoming, &path)
        };
        let is_added =
            ledger.spend(added, replaced, self.limits(key), write).unwrap_or_else(|_| {
                let _may_not_exist = fs::remove_file(&incoming);
                false
            });
        self.refusals(key).store(!is_added, Relaxed);
    }
}

fn is_full_disk(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

debug_by_name!(DiskStore);

#[cfg(test)]
mod tests {
    use super::{DiskStore, Key};

    fn get(store: &DiskStore, key: Key, len: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; len];
        store.read(key, &mut bytes).then_some(bytes)
    }

    #[test]
    fn a_full_store_only_replaces_stale_entries_until_some_are_deleted() {
        let folder = tempfile::tempdir().unwrap();
        let open = || DiskStore::open(&folder, 250_000).unwrap();
        let (store, key) = (open(), |name, version| Key::new(name, version));
        for name in ["a", "b", "c"] {
            store.add(key(name, "1"), &[1; 100_000]);
        }
        let has = |name| get(&store, key(name, "1"), 100_000).is_some();
        assert_eq!(["a", "b", "c"].map(has), [true, true, false]);

        assert_eq!(get(&store, key("a", "2"), 100_000), None);
        store.add(key("a", "2"), &[2; 100_000]);
        assert_eq!(get(&store, key("a", "2"), 100_000), Some(vec![2; 100_000]));
        assert!(!has("a"));

        std::fs::remove_file(store.path(key("b", "1"))).unwrap();
        open().add(key("c", "1"), &[1; 100_000]);
        assert!(has("c"));
    }

    #[test]
    fn a_damaged_or_foreign_entry_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let store = DiskStore::open(&folder, 1 << 20).unwrap();
        let (key, other) = (Key::new("a", "1"), Key::new("b", "1"));
        store.add(key, b"sound");
        store.add(other, b"other");
        let [sound, foreign] = [key, other].map(|key| std::fs::read(store.path(key)).unwrap());
        let flipped = [b"S", &sound[1..]].concat();
        for damaged in [&sound[..9], &[&sound[..], b"+"].concat(), &flipped, &foreign, &[]] {
            std::fs::write(store.path(key), damaged).unwrap();
            assert_eq!(get(&store, key, 5), None);
        }
        store.add(key, b"sound");
        assert_eq!(get(&store, key, 5).unwrap(), b"sound");
    }
}
