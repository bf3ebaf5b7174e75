//! Passes over several epochs, each of which prefetches the next.

use super::assembled::Assembled;
use super::pass::{Handover, Pass};
use super::{Batch, Checkpoint, Loader};
use crate::engine::{Progress, Run, Start};
use crate::system::lock;
use crate::{Error, Layout, Result};
use std::ops::{Bound, Range, RangeBounds};
use std::sync::{Arc, Mutex};

impl<L: Layout> Loader<L> {
    /// One pass for each of these epochs. Each prefetches the start of the next.
    pub fn epochs(&self, epochs: impl RangeBounds<u64>) -> Epochs<L> {
        let first = match epochs.start_bound() {
            Bound::Included(&first) => first,
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match epochs.end_bound() {
            Bound::Included(last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => u64::MAX,
        };
        Epochs::new(self, first..end)
    }

    /// Batches for ever, epoch after epoch.
    pub fn endless(&self) -> Batches<L> {
        self.epochs(..).batches()
    }
}

/// One [`Pass`] for each of a range of epochs.
#[must_use = "this is an iterator over passes"]
pub struct Epochs<L> {
    loader: Loader<L>,
    /// What all its passes run on, whatever else the loader resumes meanwhile.
    inner: Arc<Assembled>,
    epochs: Range<u64>,
    /// Where the first of them starts, if it is resumed.
    progress: Option<Progress>,
    handover: Arc<Mutex<Handover>>,
}

impl<L: Layout> Epochs<L> {
    fn new(loader: &Loader<L>, epochs: Range<u64>) -> Self {
        let (progress, handover) = Default::default();
        Self {
            loader: loader.clone(),
            inner: Arc::clone(loader.inner()),
            epochs,
            progress,
            handover,
        }
    }

    /// Leaves out all that was done before the checkpoint.
    ///
    /// The checkpoint's own epoch comes first even if nothing is left of it, so that whatever
    /// follows an epoch, such as validation, is not missed.
    ///
    /// # Errors
    /// As for [`Loader::resume`].
    pub fn resume(mut self, checkpoint: &Checkpoint) -> Result<Self> {
        let (epoch, progress) = self.loader.adopt_checkpoint(checkpoint)?;
        self.inner = Arc::clone(self.loader.inner());
        if epoch >= self.epochs.start {
            self.epochs.start = epoch;
            self.progress = Some(progress);
        }
        Ok(self)
    }

    /// The batches of all the epochs as one iterator, which ends at the first error.
    pub fn batches(self) -> Batches<L> {
        Batches { pass: None, epochs: self, pass_is_fresh: false }
    }
}

impl<L: Layout> Iterator for Epochs<L> {
    type Item = Pass<L>;

    fn next(&mut self) -> Option<Pass<L>> {
        // One pass reports a cancellation; more would keep an endless loop spinning.
        let cancelled = self.inner.blueprint.cancel.is_cancelled();
        if std::mem::replace(&mut lock(&self.handover).saw_cancellation, cancelled) && cancelled {
            return None;
        }
        let (epochs, resumed) = (self.epochs.clone(), self.progress.take());
        let epoch = self.epochs.next()?;
        let waiting = lock(&self.handover).waiting.take();
        // A run is always prefetched from its epoch's start.
        let is_from_start = resumed.is_none();
        let progress = resumed.unwrap_or_else(|| self.inner.start_of(epoch));
        let is_usable = |(prefetched, run): &(u64, Run)| {
            *prefetched == epoch && is_from_start && !run.is_from_parent_process()
        };
        let run = match waiting.filter(is_usable) {
            Some((_, run)) => Ok(run),
            None => Run::start(self.inner.engine(), Start::Epochs(epochs, progress.clone())),
        };
        let handover = (!self.epochs.is_empty()).then(|| Arc::clone(&self.handover));
        Some(Pass::new(&self.inner, run, epoch, progress, handover))
    }
}

impl<L> Drop for Epochs<L> {
    fn drop(&mut self) {
        let old = std::mem::replace(
            &mut *lock(&self.handover),
            Handover { closed: true, ..Handover::default() },
        );
        drop(old);
    }
}

/// The batches of several epochs, one after another. An error is its last item.
#[must_use = "this is an iterator over batches"]
pub struct Batches<L> {
    pass: Option<Pass<L>>,
    epochs: Epochs<L>,
    /// The pass began at its epoch's start, and has given nothing yet.
    pass_is_fresh: bool,
}

impl<L: Layout> Iterator for Batches<L> {
    type Item = Result<Batch<L>>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let mut item = self.pass.as_mut().and_then(Pass::next);
            if item.is_none() && self.pass_is_fresh && self.epochs.epochs.end == u64::MAX {
                item = Some(Err(Error::config("an endless pass met an epoch without any batch")));
            }
            self.pass_is_fresh = false;
            match item {
                Some(Ok(_)) => return item,
                Some(Err(_)) => {
                    self.epochs = Epochs::new(&self.epochs.loader, 0..0);
                    return item;
                }
                None => self.pass = Some(self.epochs.next()?),
            }
            self.pass_is_fresh = self.pass.as_ref().is_some_and(Pass::is_at_start);
        }
    }
}

debug_by_name!(Epochs<L>, L);
debug_by_name!(Batches<L>, L);
