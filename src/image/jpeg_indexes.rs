//! Where the indexes of JPEGs are kept. Each goes with a hash of its file, so it is never stale.

use once_cell::race::OnceBox;
use twox_hash::{XxHash3_64, XxHash3_128};

use super::decode::Input;
use super::jpeg::MOST_INDEX_BYTES;
use crate::disk_store::Key;
use crate::memory::Arena;
use crate::{BoxError, DiskStore};

/// What the allocator and the entry add to an index's own bytes.
const OVERHEAD: usize = 72;

pub(super) const STORED_AS: &str = "JPEG index 1";

struct Kept {
    file_hash: u64,
    /// None for a damaged file.
    index: Option<Box<[u8]>>,
}

/// One place for each picture of a dataset.
pub(super) struct MemoryIndexes(Box<[OnceBox<Kept>]>);

impl MemoryIndexes {
    pub fn new(pictures: usize) -> Self {
        Self((0..pictures).map(|_| OnceBox::new()).collect())
    }

    pub fn most_bytes(&self) -> u64 {
        self.0.len() as u64 * (MOST_INDEX_BYTES + OVERHEAD) as u64
    }

    /// Gives `input` its index, which is made if this is its first time.
    pub fn attach<'a>(
        &'a self,
        picture: usize,
        input: Input<'a>,
        arena: &'a Arena<'a>,
    ) -> Result<Input<'a>, BoxError> {
        let Some(file) = input.file_to_index() else { return Ok(input) };
        let file_hash = XxHash3_64::oneshot(file);
        let kept = self.0[picture].get_or_try_init(|| {
            let index = input.make_index(arena)?.map(Into::into);
            Ok::<_, BoxError>(Box::new(Kept { file_hash, index }))
        })?;
        Ok(input.with_index(kept.index.as_deref().filter(|_| kept.file_hash == file_hash)))
    }
}

/// The same from the store. The file's contents are the key, so it may come from anywhere.
pub(super) fn attach_from_store<'a>(
    store: &DiskStore,
    input: Input<'a>,
    arena: &'a Arena<'a>,
) -> Result<Input<'a>, BoxError> {
    let Some(file) = input.file_to_index() else { return Ok(input) };
    let key = Key::of_kind(STORED_AS, format_args!("{:032x}", XxHash3_128::oneshot(file)));
    if let Some(entry) = store.entry(key).filter(|entry| entry.len() <= MOST_INDEX_BYTES)
        && let Some(index) = entry.part(0..entry.len(), arena)?
    {
        return Ok(input.with_index(Some(index)));
    }
    // Making an index that cannot be kept would only take longer.
    if store.has_refused(key) {
        return Ok(input);
    }
    let index = input.make_index(arena)?;
    index.inspect(|index| store.add(key, index));
    Ok(input.with_index(index))
}
