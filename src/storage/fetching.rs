//! Fetches listed files before they are read. For local files all of this does nothing.

use std::io;

use super::Files;
use crate::memory::FETCH_BYTES;
use crate::{Ahead, Error, Result};

/// How much of a file is fetched before it is opened. Its reader fetches the rest.
const FRONT_BYTES: u64 = 8 << 20;
const LOOKED_UP_TOGETHER: usize = 64;

impl Files {
    /// Starts to fetch a remote file, or the first 8 MB of a larger one, and returns at once. While
    /// the result lives, reads of the file find those bytes. It does nothing for a local file.
    pub fn fetch_ahead(&self, index: usize) -> Ahead {
        self.fetch_front(index, FRONT_BYTES)
    }

    /// What a source of these files should give as [`SourceInfo::fetch_bytes`](crate::SourceInfo::fetch_bytes):
    /// 0 if they are local.
    pub fn fetch_bytes(&self) -> u64 {
        if self.local_root().is_some() { 0 } else { FETCH_BYTES }
    }

    /// Passes these indices on, each with its file's fetching, which was started some files earlier.
    /// It looks no further ahead than it has come, since the first file may be all that is wanted.
    pub(crate) fn fetching_in_turn(
        &self,
        mut indices: impl Iterator<Item = usize>,
    ) -> impl Iterator<Item = (usize, Ahead)> {
        const MOST_AHEAD: usize = 32;
        let mut upcoming = std::collections::VecDeque::new();
        std::iter::from_fn(move || {
            let more = indices.by_ref().take(if upcoming.len() < MOST_AHEAD { 2 } else { 1 });
            upcoming.extend(more.map(|index| (index, self.fetch_ahead(index))));
            upcoming.pop_front()
        })
    }

    /// Groups files so that remote ones are waited for side by side, and few local ones are open.
    fn in_groups<'a>(&self, indices: &'a [usize]) -> impl Iterator<Item = &'a [usize]> + use<'a> {
        indices.chunks(if self.local_root().is_some() { 1 } else { LOOKED_UP_TOGETHER })
    }

    /// Up to `bytes` from the front of each of some files, and its length.
    pub(crate) fn heads(
        &self,
        indices: &[usize],
        bytes: u64,
    ) -> impl Iterator<Item = io::Result<(Vec<u8>, u64)>> {
        self.in_groups(indices).flat_map(move |group| {
            let files = self.open_all(group);
            let opened = group.iter().zip(&files).filter(|(_, file)| file.is_ok());
            let _fronts: Ahead = opened.map(|(&index, _)| self.fetch_front(index, bytes)).collect();
            let heads = files
                .into_iter()
                .map(|file| file.and_then(|file| Ok((file.head(bytes)?, file.len()))));
            heads.collect::<Vec<_>>()
        })
    }

    pub(crate) fn lens(&self, indices: &[usize]) -> impl Iterator<Item = io::Result<u64>> {
        let files = self.in_groups(indices).flat_map(|group| self.open_all(group));
        files.map(|file| Ok(file?.len()))
    }

    /// The fingerprint with the lengths of some files, for a stream, whose checkpoints hold offsets.
    pub(crate) fn fingerprint_with_lengths(&self) -> Result<u64> {
        Ok(crate::order::fingerprint(self.some_lens()?.into_iter().chain([self.fingerprint()])))
    }

    /// About the bytes of all the files as they are stored, without a look at each.
    pub(crate) fn typical_total_bytes(&self) -> Result<u64> {
        let mut lens = self.some_lens()?;
        lens.sort_unstable();
        let others = lens
            .get(lens.len() / 2)
            .map_or(0, |len| len.saturating_mul((self.len() - lens.len()) as u64));
        Ok(lens.into_iter().fold(others, u64::saturating_add))
    }

    /// The lengths of up to 32 files, spread evenly over the list.
    fn some_lens(&self) -> Result<Vec<u64>> {
        let sampled: Vec<_> = (0..self.len()).step_by(self.len().div_ceil(32).max(1)).collect();
        let named = |(&index, len): (&usize, io::Result<u64>)| {
            len.map_err(|cause| Error::at(self.describe(index), cause))
        };
        sampled.iter().zip(self.lens(&sampled)).map(named).collect()
    }
}
