//! A pass over one epoch.

use std::iter::FusedIterator;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use super::assembled::Assembled;
use super::{Batch, Checkpoint, Loader};
use crate::engine::{BatchTurns, Input, Listed, Progress, Run, Start};
use crate::error::require;
use crate::system::lock;
use crate::{Error, ErrorKind, Layout, Result};

impl<L: Layout> Loader<L> {
    /// A pass over batches whose samples you list, as a sampler of another framework does. They are
    /// filled ahead like any others. Its checkpoints cannot be resumed.
    ///
    /// The rows get the random draws of the positions from `position` on in `epoch`. A bad sample's
    /// substitute comes from its own batch.
    ///
    /// # Errors
    /// If there are no batches, the source is a stream, an index is outside it, or a batch is over the batch size.
    pub fn batches_of(
        &self,
        batches: Vec<Vec<usize>>,
        epoch: u64,
        position: u64,
    ) -> Result<Pass<L>> {
        require!(!batches.is_empty(), "there are no batches in the list");
        batches.iter().try_for_each(|indices| self.check_indices(indices))?;
        let listed = Listed { batches: batches.into(), done: 0, epoch, position };
        let run = Run::start(self.inner().engine(), Start::Listed(listed));
        let nowhere = Progress { position: Progress::NOWHERE, ..Progress::default() };
        Ok(Pass::new(self.inner(), run, epoch, nowhere, None))
    }

    /// A pass over one epoch. It is independent of every other pass, live or abandoned.
    ///
    /// In the [elastic](super::LoaderBuilder::elastic) order, an epoch after a checkpoint that this loader has
    /// resumed goes on from there. With fixed steps, any epochs in between are replayed, without filling.
    pub fn epoch(&self, epoch: u64) -> Pass<L> {
        Pass::alone(self, epoch, self.inner().start_of(epoch))
    }

    /// A pass over some of the rows that this rank is dealt in an epoch, so that several consumers
    /// in one process can share the epoch out. Its checkpoints count the rows before it as done.
    ///
    /// # Errors
    /// If the rows are not within [`samples_per_epoch`](Self::samples_per_epoch), there are buckets,
    /// or the order is elastic.
    pub fn epoch_part(&self, epoch: u64, rows: std::ops::Range<u64>) -> Result<Pass<L>> {
        require!(
            !self.input().is_elastic(),
            "an epoch in the elastic order cannot be divided; shard it, or call `elastic(false)`"
        );
        let (total, step) = match self.input() {
            Input::Dataset { buckets: Some(_), .. } => (None, 0),
            Input::Dataset { dealing, .. } => {
                (self.samples_per_epoch(), dealing.shard.world_size() as u64)
            }
            Input::Streams { .. } => (self.samples_per_epoch(), 1),
        };
        let total = total.ok_or_else(|| {
            Error::config("an epoch of buckets, or of unknown length, cannot be divided")
        })?;
        require!(
            rows.start <= rows.end && rows.end <= total,
            "the rows {rows:?} are not within the epoch's {total}"
        );
        let progress = Progress {
            position: rows.start * step,
            rows: Some(rows.end - rows.start),
            ..self.inner().start_of(epoch)
        };
        Ok(Pass::alone(self, epoch, progress))
    }

    /// Every `count`th batch of what a checkpoint has left of an epoch, from batch `own` on. So `count` loaders
    /// anywhere make, by turns, the batches and the checkpoints of one.
    #[doc(hidden)]
    pub fn epoch_by_turns(
        &self,
        epoch: u64,
        after: Option<&Checkpoint>,
        own: u64,
        count: u64,
    ) -> Result<Pass<L>> {
        require!(own < count, "there is no turn {own} among {count}");
        require!(
            count == 1 || !self.input().is_elastic(),
            "the elastic order is shared out by ranks"
        );
        let resumed = after.map(|checkpoint| self.adopt_checkpoint(checkpoint)).transpose()?;
        let (epoch, progress) = resumed
            .filter(|&(saved, _)| saved >= epoch)
            .unwrap_or_else(|| (epoch, self.inner().start_of(epoch)));
        let turns = BatchTurns { before_next: own, between: count - 1 };
        Ok(Pass::alone(self, epoch, Progress { turns, ..progress }))
    }

    /// The rest of the checkpoint's epoch. [`Epochs::resume`](super::Epochs::resume) goes on to later epochs too.
    ///
    /// # Errors
    /// If the checkpoint is from another dataset, seed or order; the message says what differs.
    pub fn resume(&self, checkpoint: &Checkpoint) -> Result<Pass<L>> {
        let (epoch, progress) = self.adopt_checkpoint(checkpoint)?;
        Ok(Pass::alone(self, epoch, progress))
    }
}

/// Carries a run that is already prefetching an epoch to that epoch's pass.
#[derive(Default)]
pub(super) struct Handover {
    pub waiting: Option<(u64, Run)>,
    /// The epochs were dropped, so nobody will pick a run up.
    pub closed: bool,
    /// A pass has reported the cancellation, or is about to.
    pub saw_cancellation: bool,
}

/// The batches of one epoch. An error is its last item; dropping it cancels its work.
#[must_use = "a pass is an iterator over batches"]
pub struct Pass<L> {
    run: Option<Result<Run>>,
    inner: Arc<Assembled>,
    epoch: u64,
    progress: Progress,
    handover: Option<Arc<Mutex<Handover>>>,
    layout: PhantomData<fn() -> L>,
}

impl<L: Layout> Pass<L> {
    pub(super) fn new(
        inner: &Arc<Assembled>,
        run: Result<Run>,
        epoch: u64,
        progress: Progress,
        handover: Option<Arc<Mutex<Handover>>>,
    ) -> Self {
        Self {
            run: Some(run),
            inner: Arc::clone(inner),
            epoch,
            progress,
            handover,
            layout: PhantomData,
        }
    }

    fn alone(loader: &Loader<L>, epoch: u64, progress: Progress) -> Self {
        let start = Start::Epochs(epoch..epoch.saturating_add(1), progress.clone());
        let inner = loader.inner();
        Self::new(inner, Run::start(inner.engine(), start), epoch, progress, None)
    }

    pub(super) fn is_at_start(&self) -> bool {
        self.progress.position == 0
    }

    /// The epoch's number.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// The place after the last batch that this pass handed out, even if it then failed or was
    /// cancelled.
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint::new(&self.inner.identity, self.epoch, &self.progress)
    }

    /// As `next`, but asks `give_up` many times a second while it waits for the workers. On true it
    /// returns an error of kind [`Cancelled`](ErrorKind::Cancelled), and the pass can still go on.
    #[doc(hidden)]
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
        let (inner, is_batch) = (&self.inner, slot.plan.is_batch);
        let ends_elastic_epoch = slot.plan.ends_epoch && inner.identity.elastic.is_some();
        if is_batch || ends_elastic_epoch {
            self.progress.clone_from(&slot.plan.progress);
        }
        if ends_elastic_epoch {
            inner.epoch_starts.end_epoch_at(&self.progress.place);
        } else if slot.plan.ends_epoch {
            inner.log_new_notes();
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

debug_by_name!(Pass<L>, L);
