//! A stream whose partitions were counted.

use std::sync::Arc;

use super::forward::{forward_blocks, forward_filling, forward_partitions};
use super::{Sliced, Stream, StreamInfo, scan_partitions};
use crate::Result;
use crate::error::require;

/// The stream that [`Stream::counted`] makes.
pub struct Counted<S> {
    inner: Arc<S>,
    lens: Vec<u64>,
    /// The rows of its slices, so that a shuffle need not count them again.
    slice_lens: Option<Arc<[u64]>>,
}

impl<S: Stream> Counted<S> {
    pub(super) fn new(stream: S) -> Result<Self> {
        require!(
            stream.info().reproducible,
            "a stream that can be read only once cannot be counted"
        );
        let inner = Arc::new(stream);
        // The slices of a file are packed into other rows than the whole of it is.
        let sliced = (!inner.info().source.packed).then(|| Sliced::of(&inner)).flatten();
        let Some(sliced) = sliced.map(Arc::new) else {
            return Ok(Self { lens: count(&inner)?, inner, slice_lens: None });
        };
        let (slice_lens, mut lens) = (count(&sliced)?, vec![0; inner.partitions()]);
        sliced.owners().zip(&slice_lens).for_each(|(partition, rows)| lens[partition] += rows);
        Ok(Self { inner, lens, slice_lens: Some(slice_lens.into()) })
    }
}

fn count<S: Stream>(stream: &Arc<S>) -> Result<Vec<u64>> {
    let is_unknown = |stream: &S, partition| stream.partition_len(partition).is_none();
    let counts = scan_partitions(
        "counting partitions",
        stream,
        is_unknown,
        |_, total: &mut u64, _, rows| {
            *total += rows as u64;
            Ok(())
        },
    )?;
    Ok(counts
        .into_iter()
        .enumerate()
        .map(|(n, count)| stream.partition_len(n).unwrap_or(count))
        .collect())
}

impl<S: Stream> Stream for Counted<S> {
    forward_blocks!(S);
    forward_partitions!(S);
    forward_filling!(S);

    fn info(&self) -> StreamInfo {
        let mut info = self.inner.info();
        info.hints.was_counted |=
            (0..self.lens.len()).any(|number| self.inner.partition_len(number).is_none());
        if let Some(slicing) = &mut info.hints.slicing {
            slicing.rows.clone_from(&self.slice_lens);
        }
        info
    }
    fn partition_len(&self, partition: usize) -> Option<u64> {
        Some(self.lens[partition])
    }
}

debug_by_name!(Counted<S>, S);
