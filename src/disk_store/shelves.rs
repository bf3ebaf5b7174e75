//! The folders that hold the entries.

use std::fs::{self, DirEntry};
use std::path::Path;

use super::claims;

const DISK_BLOCK: u64 = 4096;
/// How the names of the folders start that hold the entries of caches.
pub(super) const CACHE_SHELF: &str = "cache-";

/// What a file of this length takes, or a folder.
pub(super) fn size_on_disk(len: u64) -> u64 {
    len.max(1).next_multiple_of(DISK_BLOCK)
}

/// All that is directly in the store, each with whether it is a shelf of caches.
pub(super) fn top_level(store: &Path) -> impl Iterator<Item = (DirEntry, bool)> {
    fs::read_dir(store).into_iter().flatten().flatten().map(|shelf| {
        let is_of_cache = shelf.file_name().to_string_lossy().starts_with(CACHE_SHELF);
        (shelf, is_of_cache)
    })
}

pub(super) fn for_each_entry(store: &Path, mut visit: impl FnMut(DirEntry, bool)) {
    for (shelf, is_of_cache) in
        top_level(store).filter(|(own, _)| own.file_name() != claims::FOLDER)
    {
        fs::read_dir(shelf.path())
            .into_iter()
            .flatten()
            .flatten()
            .for_each(|entry| visit(entry, is_of_cache));
    }
}
