//! The store on disk: a folder of entries with a limit on its size, which processes share.
//!
//! An entry is one file, named by a hash of what it is of. Its checksums also cover the identity of
//! its origin. So a damaged entry and a stale one are both a miss, and are replaced in place.
//!
//! | Word | Meaning |
//! |---|---|
//! | Shelf | A subfolder of entries, named by the first two digits of their hashes |
//! | Cache | Entries of decoded pictures or tokens. They have their own shelves, and a limit within the store's |
//! | Ledger | The file that counts the bytes in use. Its lock is the only one that processes wait for |
//! | Grant | Room that the ledger has counted in advance, which one process fills without that lock |
//! | Claim | A run's mark on the entries that it uses, which keeps them from being evicted |
// Each format uses only some of this.
#![cfg_attr(not(all(feature = "image", feature = "_remote")), allow(dead_code, unused_imports))]

mod claims;
mod entry;
mod eviction;
mod grant;
mod key;
mod ledger;
mod private;
#[cfg(feature = "text")]
mod records;
mod shelves;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use once_cell::race::OnceBox;

use self::claims::{Claim, ClaimId, Covering};
pub(crate) use self::entry::Entry;
use self::grant::Grant;
pub(crate) use self::key::{Identity, Key};
use self::ledger::{Ledger, LedgerState};
use self::private::{make_private_folder, private_file};
#[cfg(feature = "text")]
pub(crate) use self::records::Records;
use self::shelves::{CACHE_SHELF, size_on_disk};
use crate::system::fork::PerProcess;
use crate::system::lock;
use crate::{Error, Result};

/// The folder that the user names may hold other things, which are left alone.
const OWN_FOLDER: &str = "batchwell-store";

/// A folder on a local disk that keeps the bytes of remote files, decoded pictures, tokens and the
/// indexes of JPEGs, for later epochs, later runs and the other ranks of a machine.
///
/// For remote files, give it to a [`Preparation`](crate::Preparation), and open the sources within
/// that. For the rest, call a dataset's `cache_in`, or a transform's `jpeg_index_in`. Batches are the
/// same with it and without it. When it is full, it removes the oldest entries that no open source uses,
/// in any process, and otherwise stops adding.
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
pub struct DiskStore {
    inner: Arc<Inner>,
    /// They last for as long as any clone of this does.
    claims: Vec<Arc<Claim>>,
}

#[derive(Default)]
struct Inner {
    folder: PathBuf,
    limit: u64,
    /// Also keeps this process's threads from queueing at the lock that all processes share.
    state: PerProcess<Mutex<LedgerState>>,
    /// For other entries, and for those of caches.
    has_refused: [AtomicBool; 2],
    /// Made once an entry of release 0.2.0 has been of use, since others of them will be.
    claim_on_unlisted: OnceBox<Option<Claim>>,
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
                let inner = Arc::new(Inner { folder, limit, ..Inner::default() });
                Ok(Self { inner, claims: Vec::new() })
            }
        }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.inner.folder
    }

    pub(crate) fn limit(&self) -> u64 {
        self.inner.limit
    }

    /// The same store, which keeps the entries of a kind whose files are at or under `path`.
    pub(crate) fn claiming(&self, kind: &str, path: &str) -> Self {
        self.with_claim(Covering::new(kind, path).narrowest())
    }

    /// The same without this one's claims.
    pub(crate) fn unclaimed(&self) -> Self {
        Self { inner: Arc::clone(&self.inner), claims: Vec::new() }
    }

    fn with_claim(&self, id: ClaimId) -> Self {
        let mut own = self.clone();
        own.claims.extend(self.claim(id).map(Arc::new));
        own
    }

    fn claim(&self, id: ClaimId) -> Option<Claim> {
        let claim = || Claim::new(self.folder(), id);
        self.with_ledger(|_| claim()).unwrap_or_else(claim)
    }

    fn path(&self, key: Key) -> PathBuf {
        self.path_ending_in(key, &key.covering.ending())
    }

    fn path_ending_in(&self, key: Key, ending: &str) -> PathBuf {
        let name = format!("{:032x}", key.name);
        let mark = if key.cache_limit.is_some() { CACHE_SHELF } else { "" };
        self.inner.folder.join(format!("{mark}{}/{}{ending}", &name[..2], &name[2..]))
    }

    /// Gives an entry of release 0.2.0 the name that it has now, if there is one.
    fn adopt(&self, key: Key) {
        if fs::rename(self.path_ending_in(key, ""), self.path(key)).is_ok() {
            self.inner.claim_on_unlisted.get_or_init(|| self.claim(claims::ON_UNLISTED).into());
        }
    }

    /// An entry that is there. Only reading tells whether it is sound.
    pub(crate) fn entry(&self, key: Key) -> Option<Entry> {
        let path = self.path(key);
        Entry::open(&path, key).or_else(|| {
            self.adopt(key);
            Entry::open(&path, key)
        })
    }

    /// Fills `out`, and tells whether the entry was there, sound and of that length.
    pub(crate) fn read(&self, key: Key, out: &mut [u8]) -> bool {
        self.entry(key).is_some_and(|entry| entry.len() == out.len() && entry.read(0, out))
    }

    /// Adds or replaces an entry if there is room. A failure only means a miss later.
    pub(crate) fn add(&self, key: Key, bytes: &[u8]) {
        let (path, len) = (self.path(key), entry::file_len(bytes.len()));
        let room = EntryRoom::at(&path, len);
        let mut state = lock(self.inner.state.get());
        // Replacing is left to the ledger, so that the old entry's room is freed only once.
        let granted = (room.replaced == 0).then(|| state.take_granted(room.added, key)).flatten();
        let grant = granted.or_else(|| {
            let mut ledger = Ledger::lock(self.folder(), self.limit(), &mut state).ok()?;
            self.make_room(&mut ledger, key, len)
        });
        drop(state);
        if let Some(_until_it_is_whole) = grant {
            // An entry that is not whole yet fails its checksums, so it needs no other name meanwhile.
            self.create(key, |file| entry::write(file, key, bytes));
        }
    }

    fn refusal_flag(&self, key: Key) -> &AtomicBool {
        &self.inner.has_refused[usize::from(key.cache_limit.is_some())]
    }

    /// Whether this process's last entry of this sort found no room.
    pub(crate) fn has_refused(&self, key: Key) -> bool {
        self.refusal_flag(key).load(Relaxed)
    }

    /// None if the lock cannot be had.
    fn with_ledger<T>(&self, work: impl FnOnce(&mut Ledger<'_>) -> T) -> Option<T> {
        let mut state = lock(self.inner.state.get());
        Ledger::lock(self.folder(), self.limit(), &mut state)
            .ok()
            .map(|mut ledger| work(&mut ledger))
    }

    /// Room for an entry's file of `len` bytes. If there is any, the old entry is removed.
    fn make_room(&self, ledger: &mut Ledger<'_>, key: Key, len: u64) -> Option<Arc<Grant>> {
        let path = self.path(key);
        let EntryRoom { added, replaced } = EntryRoom::at(&path, len);
        let remove = || if replaced > 0 { fs::remove_file(&path) } else { Ok(()) };
        let grant = ledger.grant(added, replaced, key, remove).ok().flatten();
        self.refusal_flag(key).store(grant.is_none(), Relaxed);
        grant
    }

    /// Makes an entry's file, unless another writer has just done so.
    fn create(&self, key: Key, write: impl FnOnce(fs::File) -> io::Result<()>) {
        let path = self.path(key);
        let created = make_private_folder(path.parent().unwrap_or(self.folder()))
            .and_then(|()| private_file().create_new(true).open(&path));
        let written =
            created.and_then(|file| write(file).inspect_err(|_| drop(fs::remove_file(&path))));
        if written.is_err_and(|cause| cause.kind() != io::ErrorKind::AlreadyExists) {
            self.refusal_flag(key).store(true, Relaxed);
        }
    }
}

/// The bytes that an entry takes, with its shelf if that is new, and those of the entry that it replaces.
struct EntryRoom {
    added: u64,
    replaced: u64,
}

impl EntryRoom {
    fn at(path: &Path, len: u64) -> Self {
        let has_shelf = path.parent().is_some_and(Path::exists);
        Self {
            added: size_on_disk(len) + if has_shelf { 0 } else { size_on_disk(0) },
            replaced: path.metadata().map_or(0, |old| size_on_disk(old.len())),
        }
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

    fn key_of(kind: &str, path: &str) -> Key {
        super::Identity { name: path.to_owned(), version: "1".to_owned() }.key(kind, "")
    }

    #[test]
    fn a_full_store_removes_the_oldest_entries_that_no_run_claims() {
        let folder = tempfile::tempdir().unwrap();
        let run = |kind, path| DiskStore::open(&folder, 480_000).unwrap().claiming(kind, path);
        let held = |kind, paths: &[&str]| {
            let store = run("none", "");
            paths.iter().map(|path| store.entry(key_of(kind, path)).is_some()).collect::<Vec<_>>()
        };
        let (old, first) = (["/a/x/1", "/a/x/2", "/a/y/3", "/a/y/4"], run("small", "/a"));
        for (path, age) in old.into_iter().zip([10, 20, 40, 30]) {
            first.add(key_of("small", path), &[1; 100_000]);
            let time = std::time::SystemTime::now() - std::time::Duration::from_secs(age);
            std::fs::File::open(first.path(key_of("small", path)))
                .unwrap()
                .set_modified(time)
                .unwrap();
        }
        let second = run("large", "/a");
        let add = |path| second.add(key_of("large", path), &[2; 100_000]);
        add("/a/1");
        assert_eq!(held("large", &["/a/1"]), [false]);

        // This one has not touched the entries that the first has left for it.
        let _third = run("small", "/a/y/3");
        drop(first);
        add("/a/1");
        assert_eq!(held("small", &old), [true, true, true, false]);
        ["/a/2", "/a/3", "/a/4"].into_iter().for_each(add);
        assert_eq!(held("small", &old), [false, false, true, false]);
        assert_eq!(held("large", &["/a/1", "/a/2", "/a/3", "/a/4"]), [true, true, true, false]);
    }

    #[test]
    fn writers_side_by_side_fill_a_store_up_to_its_limit() {
        const LIMIT: u64 = 20_000_000;
        let folder = tempfile::tempdir().unwrap();
        let stores = [(); 3].map(|()| DiskStore::open(&folder, LIMIT).unwrap());
        let key = |number: usize| Key::new(&number.to_string(), "1");
        std::thread::scope(|scope| {
            for (first, store) in stores.iter().cycle().take(6).enumerate() {
                scope.spawn(move || {
                    (first..1200).step_by(6).for_each(|n| store.add(key(n), &[n as u8; 20_000]))
                });
            }
        });
        let mut used = 0;
        super::shelves::for_each_entry(stores[0].folder(), |entry, _| {
            used += super::size_on_disk(entry.metadata().unwrap().len());
        });
        used += 4096 * super::shelves::top_level(stores[0].folder()).count() as u64;
        assert!((LIMIT / 100 * 95..=LIMIT).contains(&used), "{used}");
        let kept =
            (0..1200).filter(|&n| get(&stores[0], key(n), 20_000) == Some(vec![n as u8; 20_000]));
        assert!(kept.count() > 850);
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
