//! Large files of text, cut into slices for a shuffle.
//!
//! A file that is one partition is read from its top, so if it is sorted, each window holds rows of one
//! kind. Its slices are partitions of their own, and are visited in a random order.

use std::ops::Range;
use std::sync::Arc;

use super::forward::{forward_blocks, forward_filling};
use super::{Ahead, Open, Stream, StreamInfo};
use crate::BoxError;

// Shuffled orders and stored checkpoints depend on these sizes, so they may never change.
/// A source of no more slices than this about fits one window.
const LEAST_SLICES: u64 = 16;
/// A file of no more slices than this stays whole.
const LEAST_SLICES_OF_A_FILE: u64 = 4;
/// Slices are larger where there would be more of them than this.
const MOST_SLICES: u64 = 1 << 16;

/// Files in which a reader can find the start of a record from any byte on.
pub(crate) trait Sliceable: Send + Sync {
    /// The bytes of each partition, and whether it can be sliced. That needs to be true only of those
    /// that have more than `least_bytes`.
    fn lengths(&self, least_bytes: u64) -> Vec<(u64, bool)>;
    fn fetch_ahead(&self, partition: usize, bytes: Range<u64>) -> Ahead;
}

/// A stream that has this obeys [`Open::slice`].
#[derive(Clone)]
pub(crate) struct Slicing {
    pub files: Arc<dyn Sliceable>,
    pub slice_bytes: u64,
    /// The rows of each slice, if they have been counted.
    pub rows: Option<Arc<[u64]>>,
}

debug_by_name!(Slicing);

/// A partition of another stream, and the bytes of it unless it is whole.
type Slice = (usize, Option<Range<u64>>);

pub(crate) struct Sliced<S> {
    inner: Arc<S>,
    slicing: Slicing,
    slices: Vec<Slice>,
}

impl<S: Stream> Sliced<S> {
    /// None if no partition can be sliced, or needs to be.
    pub fn of(inner: &Arc<S>) -> Option<Self> {
        let slicing = inner.info().hints.slicing?;
        let lengths = slicing.files.lengths(LEAST_SLICES_OF_A_FILE * slicing.slice_bytes);
        let total = lengths.iter().map(|&(bytes, _)| bytes).fold(0, u64::saturating_add);
        let size = slicing.slice_bytes.max(total / MOST_SLICES);
        let mut slices = Vec::new();
        for (partition, (bytes, can_be_sliced)) in lengths.into_iter().enumerate() {
            if can_be_sliced && bytes > LEAST_SLICES_OF_A_FILE * size {
                let own =
                    (0..bytes.div_ceil(size)).map(|number| number * size..(number + 1) * size);
                slices.extend(own.map(|own| (partition, Some(own))));
            } else {
                slices.push((partition, None));
            }
        }
        (total > LEAST_SLICES * size && slices.len() > inner.partitions()).then(|| Self {
            inner: Arc::clone(inner),
            slicing,
            slices,
        })
    }

    /// The partition of the other stream that each slice is of.
    pub fn owners(&self) -> impl Iterator<Item = usize> {
        self.slices.iter().map(|&(partition, _)| partition)
    }
}

impl<S: Stream> Stream for Sliced<S> {
    forward_blocks!(S);
    forward_filling!(S);

    fn partitions(&self) -> usize {
        self.slices.len()
    }
    fn partition_len(&self, slice: usize) -> Option<u64> {
        self.slicing.rows.as_ref()?.get(slice).copied()
    }
    fn open(&self, request: Open<S::Reader>) -> Result<S::Reader, BoxError> {
        let (partition, slice) = self.slices[request.partition].clone();
        self.inner.open(Open { partition, slice, ..request })
    }
    fn fetch_ahead(&self, slices: Range<usize>) -> Ahead {
        let fetch = |(partition, bytes): &Slice| match bytes {
            Some(bytes) => self.slicing.files.fetch_ahead(*partition, bytes.clone()),
            None => self.inner.fetch_ahead(*partition..partition + 1),
        };
        self.slices[slices].iter().map(fetch).collect()
    }
    fn describe(&self, slice: usize) -> Option<String> {
        let (partition, bytes) = &self.slices[slice];
        let file = self.inner.describe(*partition)?;
        Some(match bytes {
            Some(bytes) if bytes.start > 0 => format!("{file} from byte {} on", bytes.start),
            _ => file,
        })
    }
    fn info(&self) -> StreamInfo {
        let mut info = self.inner.info();
        info.hints.slicing = None;
        info.source.held_bytes += size_of_val(&*self.slices) as u64;
        info
    }
}
