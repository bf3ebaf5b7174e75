//! Makes room by removing the oldest entries that no live run claims.

use std::collections::BinaryHeap;
use std::fs;
use std::path::Path;

use super::claims::LiveClaims;
use super::shelves::{for_each_entry, size_on_disk};

/// Looking through the store takes time, so this share of the limit is freed beyond the need.
const EXTRA_SHARE: u64 = 32;

/// Remembers a search that found too little, which need not be made again until a claim ends.
#[derive(Default)]
pub(super) struct Evictor {
    too_little: Option<(LiveClaims, u64)>,
}

impl Evictor {
    /// Removes nothing unless that frees `needed` bytes, and tells whether it did.
    pub fn free(
        &mut self,
        store: &Path,
        live: &LiveClaims,
        only_caches: bool,
        needed: u64,
        limit: u64,
    ) -> bool {
        if self.too_little.as_ref().is_some_and(|(then, found)| then == live && *found < needed) {
            return false;
        }
        let (wanted, mut oldest, mut found) =
            (needed.saturating_add(limit / EXTRA_SHARE), BinaryHeap::new(), 0);
        for_each_entry(store, |entry, is_of_cache| {
            let is_spare = (is_of_cache || !only_caches)
                && !live.covers_name(&entry.file_name().to_string_lossy());
            let Some(facts) = is_spare.then(|| entry.metadata().ok()).flatten() else { return };
            found += size_on_disk(facts.len());
            oldest.push((facts.modified().ok(), size_on_disk(facts.len()), entry.path()));
            while let Some(&(_, newest, _)) =
                oldest.peek().filter(|(_, bytes, _)| found - bytes >= wanted)
            {
                found -= newest;
                oldest.pop();
            }
        });
        let removed = |(_, bytes, path)| fs::remove_file(path).map_or(0, |()| bytes);
        if found >= needed {
            found = oldest.into_iter().map(removed).sum();
        }
        self.too_little = (found < needed).then(|| (live.clone(), found));
        found >= needed
    }
}
