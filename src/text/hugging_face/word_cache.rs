//! The ids of the short words that a thread has met last.

const ENTRIES: usize = 1 << 14;
const MOST_IDS: usize = 3;
/// The last byte of a key has the word's length.
pub(super) const KEY_BYTES: usize = size_of::<u128>();

/// A word has one place, and takes it from whichever was there.
#[derive(Default)]
pub(super) struct WordCache(Vec<Entry>);

#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Entry {
    key: u128,
    ids: [u32; MOST_IDS],
    count: u32,
}

impl WordCache {
    /// Appends the ids of the word that is the first `len` bytes of `front`. `encode` does that if they are not known.
    #[inline]
    pub fn append<E>(
        &mut self,
        front: &[u8; KEY_BYTES],
        len: usize,
        ids: &mut Vec<u32>,
        encode: impl FnOnce(&mut Vec<u32>) -> Result<(), E>,
    ) -> Result<(), E> {
        if len >= KEY_BYTES {
            return encode(ids);
        } else if self.0.is_empty() {
            self.0 = vec![Entry::default(); ENTRIES];
        }
        let key = u128::from_le_bytes(*front) & ((1 << (8 * len)) - 1) | (len as u128) << 120;
        let mixed =
            (key as u64 ^ ((key >> 64) as u64).rotate_left(5)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let (entry, start) = (&mut self.0[(mixed >> (64 - ENTRIES.ilog2())) as usize], ids.len());
        if entry.key == key {
            // A copy of a known length needs neither a call nor a branch.
            ids.extend_from_slice(&entry.ids);
            ids.truncate(start + entry.count as usize);
            return Ok(());
        }
        encode(ids)?;
        if let Some(place) = entry.ids.get_mut(..ids.len() - start) {
            place.copy_from_slice(&ids[start..]);
            (entry.key, entry.count) = (key, place.len() as u32);
        }
        Ok(())
    }
}
