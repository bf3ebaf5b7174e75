//! Iterators over batches and epochs.

use std::iter::FusedIterator;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::{Batch, Checkpoint, Loader};
use crate::engine::{Progress, Run, Start};
use crate::util::lock;
use crate::{Error, ErrorKind, Layout, Result};

/// Carries a run that is already prefetching an epoch to that epoch's pass.
#[derive(Default)]
struct Handover {
    waiting: Option<(u64, Run)>,
    /// The epochs were dropped, so nobody will pick a run up.
    closed: bool,
    /// A pass has reported the cancellation, or is about to.
    saw_cancellation: bool,
}

/// The batches of one epoch. An error is its last item; dropping it cancels its work.
#[must_use = "a pass is an iterator over batches"]
pub struct Pass<L> {
    run: Option<Result<Run>>,
    loader: Loader<L>,
    epoch: u64,
    progress: Progress,
    handover: Option<Arc<Mutex<Handover>>>,
}

impl<L: Layout> Pass<L> {
    pub(super) fn alone(loader: &Loader<L>, epoch: u64, progress: Progress) -> Self {
        let start = Start::Epochs(epoch..epoch.saturating_add(1), progress.clone());
        let run = Some(Run::start(loader.inner.engine(), start));
        Self { run, loader: loader.clone(), epoch, progress, handover: None }
    }

    /// The epoch's number.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// The place after the last batch that this pass handed out, even if it then failed or was
    /// cancelled.
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint::new(&self.loader.inner.identity, self.epoch, &self.progress)
    }

    /// As `next`, but asks `give_up` many times a second while it waits for the workers. On true it
    /// returns an error of kind [`Cancelled`](ErrorKind::Cancelled), and the pass can still go on.
    pub fn next_unless(&mut self, mut give_up: impl FnMut() -> bool) -> Option<Result<Batch<L>>> {
        let mut gave_up = false;
        let next = match self.run.as_mut()? {
            Ok(run) => run.next(&mut || {
                gave_up = give_up();
                gave_up
            }),
            Err(error) => Err(error.clone()),
        };
        let slot = match next {
            Ok(slot) => slot,
            Err(error) if gave_up => return Some(Err(error)),
            Err(error) => {
                self.run = None;
                if let (Some(handover), ErrorKind::Cancelled) = (&self.handover, error.kind()) {
                    lock(handover).saw_cancellation = true;
                }
                return Some(Err(error));
            }
        };
        if slot.plan.ends_epoch
            && let Some(Ok(run)) = self.run.take()
        {
            self.hand_over(run);
        }
        let (inner, is_batch) = (&self.loader.inner, slot.plan.is_batch);
        let ends_elastic_epoch = slot.plan.ends_epoch && inner.identity.elastic.is_some();
        if is_batch || ends_elastic_epoch {
            self.progress.clone_from(&slot.plan.progress);
        }
        if ends_elastic_epoch {
            inner.landmarks.end_epoch_at(&self.progress.place);
        } else if slot.plan.ends_epoch {
            self.loader.look_for_notes();
        }
        let batch = Batch::new(slot, &inner.engine().slots, &inner.identity);
        is_batch.then_some(Ok(batch))
    }

    fn hand_over(&self, run: Run) {
        let Some(handover) = &self.handover else { return };
        let mut handover = lock(handover);
        let unwanted = if handover.closed {
            Some((0, run))
        } else {
            handover.waiting.replace((self.epoch + 1, run))
        };
        drop((handover, unwanted));
    }
}

impl<L: Layout> Iterator for Pass<L> {
    type Item = Result<Batch<L>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_unless(|| false)
    }
}

impl<L: Layout> FusedIterator for Pass<L> {}

/// One [`Pass`] for each of a range of epochs.
#[must_use = "this is an iterator over passes"]
pub struct Epochs<L> {
    loader: Loader<L>,
    epochs: Range<u64>,
    /// Where the first of them starts, if it is resumed.
    progress: Option<Progress>,
    handover: Arc<Mutex<Handover>>,
}

impl<L: Layout> Epochs<L> {
    pub(super) fn new(loader: &Loader<L>, epochs: Range<u64>) -> Self {
        let (progress, handover) = Default::default();
        Self { loader: loader.clone(), epochs, progress, handover }
    }

    /// Leaves out all that was done before the checkpoint.
    ///
    /// The checkpoint's own epoch comes first even if nothing is left of it, so that whatever
    /// follows an epoch, such as validation, is not missed.
    ///
    /// # Errors
    /// As for [`Loader::resume`].
    pub fn resume(mut self, checkpoint: &Checkpoint) -> Result<Self> {
        let (epoch, progress) = self.loader.progress_of(checkpoint)?;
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
        let cancelled = self.loader.inner.blueprint.cancel.is_cancelled();
        if std::mem::replace(&mut lock(&self.handover).saw_cancellation, cancelled) && cancelled {
            return None;
        }
        let (epochs, resumed) = (self.epochs.clone(), self.progress.take());
        let epoch = self.epochs.next()?;
        let waiting = lock(&self.handover).waiting.take();
        // A run is always prefetched from its epoch's start.
        let is_from_start = resumed.is_none();
        let progress = resumed.unwrap_or_else(|| self.loader.inner.landmarks.start_of(epoch));
        let is_usable = |(prefetched, run): &(u64, Run)| {
            *prefetched == epoch && is_from_start && !run.is_from_parent_process()
        };
        let run = match waiting.filter(is_usable) {
            Some((_, run)) => Ok(run),
            None => Run::start(self.loader.inner.engine(), Start::Epochs(epochs, progress.clone())),
        };
        let handover = (!self.epochs.is_empty()).then(|| Arc::clone(&self.handover));
        Some(Pass { run: Some(run), loader: self.loader.clone(), epoch, progress, handover })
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
            self.pass_is_fresh = self.pass.as_ref().is_some_and(|pass| pass.progress.position == 0);
        }
    }
}

debug_by_name!(Pass<L>, L);
debug_by_name!(Epochs<L>, L);
debug_by_name!(Batches<L>, L);
