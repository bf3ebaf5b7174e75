//! An entry of many numbered records, for things too small to have a file each.
//!
//! The file starts with its key's seed and a slot for each record, which tells where that lies. Each
//! process takes room at the end of the file, under the ledger's lock, and fills it by itself. A
//! record ends with a checksum, so one that is half written is a miss.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::Mutex;

use twox_hash::XxHash3_64;

use super::shelves::size_on_disk;
use super::{DiskStore, Key, private_file};
use crate::order::derive_key;
use crate::system::fork::PerProcess;
use crate::system::lock;
use crate::system::positional::{read_exact_at, write_all_at};

const WORD: u64 = 8;
/// A slot has the record's length in its low bits, and its offset in the rest.
const LENGTH_BITS: u32 = 24;
const ROOM_AT_ONCE: u64 = 64 << 10;

pub(crate) struct Records {
    store: DiskStore,
    key: Key,
    file: File,
    room: PerProcess<Mutex<Room>>,
}

#[derive(Default)]
struct Room {
    free: Range<u64>,
    is_full: bool,
}

impl Records {
    /// Opens the entry, or makes it anew if it is missing or stale. None if there is no room.
    pub fn open(store: &DiskStore, key: Key, count: usize) -> Option<Self> {
        let store = &store.with_claim(key.covering.narrowest());
        store.adopt(key);
        let (path, slots_end) = (store.path(key), size_on_disk(WORD * (1 + count as u64)));
        let open = || {
            path.metadata().ok().filter(|found| found.is_file() && found.len() >= slots_end)?;
            let (file, mut seed) = (private_file().create(false).open(&path).ok()?, [0; 8]);
            read_exact_at(&file, &mut seed, 0).ok()?;
            (seed == key.seed.to_le_bytes()).then_some(file)
        };
        // Under the lock, so that ranks that start together do not replace each other's.
        let file = store.with_ledger(|ledger| {
            open().or_else(|| {
                let _until_it_is_whole = store.make_room(ledger, key, slots_end)?;
                store.create(key, |file| {
                    file.set_len(slots_end)?;
                    write_all_at(&file, &key.seed.to_le_bytes(), 0)
                });
                open()
            })
        });
        let file = file.flatten().or_else(open)?;
        Some(Self { store: store.clone(), key, file, room: PerProcess::new() })
    }

    fn checksum(&self, number: usize, origin: u64, bytes: &[u8]) -> [u8; 8] {
        let seed = derive_key(derive_key(self.key.seed, number as u64), origin);
        derive_key(seed, XxHash3_64::oneshot(bytes)).to_le_bytes()
    }

    /// The record, if it is sound and was made from the same `origin`, a hash. `allocate` gets its length.
    pub fn get<'a>(
        &self,
        number: usize,
        origin: u64,
        allocate: impl FnOnce(usize) -> Option<&'a mut [u8]>,
    ) -> Option<&'a [u8]> {
        let mut slot = [0; 8];
        read_exact_at(&self.file, &mut slot, WORD * (1 + number as u64)).ok()?;
        let slot = Some(u64::from_le_bytes(slot)).filter(|&slot| slot != 0)?;
        let record = allocate((slot % (1 << LENGTH_BITS)) as usize)?;
        read_exact_at(&self.file, record, slot >> LENGTH_BITS).ok()?;
        let (bytes, checksum) = record.split_last_chunk()?;
        (*checksum == self.checksum(number, origin, bytes)).then_some(bytes)
    }

    /// Adds a record if there is room. Its last eight bytes are for the checksum.
    pub fn add(&self, number: usize, origin: u64, record: &mut [u8]) {
        let len = record.len() as u64;
        let Some((bytes, checksum)) = record.split_last_chunk_mut() else { return };
        *checksum = self.checksum(number, origin, bytes);
        let Some(offset) = (len < 1 << LENGTH_BITS).then(|| self.take_room(len)).flatten() else {
            return;
        };
        let slot = (offset << LENGTH_BITS | len).to_le_bytes();
        let _only_a_miss_later = write_all_at(&self.file, record, offset)
            .and_then(|()| write_all_at(&self.file, &slot, WORD * (1 + number as u64)));
    }

    fn take_room(&self, len: u64) -> Option<u64> {
        let mut room = lock(self.room.get());
        if room.free.end - room.free.start < len && !room.is_full {
            match self.grow(size_on_disk(len.max(ROOM_AT_ONCE))) {
                Some(new) if new.start == room.free.end => room.free.end = new.end,
                Some(new) => room.free = new,
                None => room.is_full = true,
            }
        }
        let offset = Some(room.free.start).filter(|start| start + len <= room.free.end)?;
        room.free.start += len;
        Some(offset)
    }

    fn grow(&self, bytes: u64) -> Option<Range<u64>> {
        let mut added = None;
        let extend = || -> io::Result<()> {
            let end = self.file.metadata()?.len();
            self.file.set_len(end + bytes)?;
            added = Some(end..end + bytes);
            Ok(())
        };
        self.store.with_ledger(|ledger| ledger.spend(bytes, 0, self.key, extend));
        added
    }
}

#[cfg(test)]
mod tests {
    use super::{DiskStore, Key, Records};

    fn get(records: &Records, number: usize, origin: u64) -> Option<Vec<u8>> {
        let mut room = [0; 2000];
        records.get(number, origin, |len| room.get_mut(..len)).map(<[u8]>::to_vec)
    }

    #[test]
    fn two_writers_share_one_file_and_stop_at_the_limit() {
        let folder = tempfile::tempdir().unwrap();
        let store = DiskStore::open(&folder, 1 << 20).unwrap();
        let open =
            |version| Records::open(&store, Key::new("a", version).cached(300_000), 500).unwrap();
        let writers = [open("1"), open("1")];
        for number in 0..500 {
            writers[number % 2].add(number, 7, &mut [number as u8; 1008]);
        }
        let reader = open("1");
        let kept =
            (0..500).take_while(|&n| get(&reader, n, 7) == Some(vec![n as u8; 1000])).count();
        assert!((250..300).contains(&kept), "{kept}");
        assert_eq!(get(&reader, 499, 7), None);
        assert_eq!(get(&reader, 0, 8), None);
        assert_eq!(get(&open("2"), 0, 7), None);
    }
}
