//! burn's `DataLoader` trait.

use std::iter::Peekable;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use burn::data::dataloader::{DataLoader, DataLoaderIterator, Progress};
use burn::data::dataset::DatasetError;
use burn::tensor::Device;

use super::BurnBatch;
use crate::{Batch, Checkpoint, Layout, Loader, Result};

type Convert<L, O> = dyn Fn(BurnBatch<L>) -> Result<O> + Send + Sync;
type AnyPass<L> = Box<dyn Iterator<Item = Result<Batch<L>>>>;

/// A loader as burn's `DataLoader`, for `SupervisedTraining`.
///
/// Each `iter` is the next epoch. Tensors are made on the thread that iterates, never on the pool,
/// where each thread would get a GPU memory pool of its own. It looks one batch ahead, so that the
/// last batch always reports the progress as complete; plan for it with `held_batches(2)`.
pub struct BurnLoader<L, O> {
    loader: Loader<L>,
    convert: Arc<Convert<L, O>>,
    device: Device,
    /// This slice's rows of each epoch.
    part: Option<Range<u64>>,
    state: Arc<Mutex<EpochState>>,
}

#[derive(Clone, Default)]
struct EpochState {
    next_epoch: u64,
    /// Where the next `iter` starts, if not at its epoch's start.
    resume: Option<Checkpoint>,
    /// That of the last batch that was handed out.
    last: Option<Checkpoint>,
}

impl<L: Layout, O: 'static> BurnLoader<L, O> {
    /// Wraps a loader. `convert` makes the model's input from each batch.
    pub fn new(
        loader: Loader<L>,
        device: &Device,
        convert: impl Fn(BurnBatch<L>) -> Result<O> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            loader,
            convert: Arc::new(convert),
            device: device.clone(),
            part: None,
            state: Arc::default(),
        })
    }

    fn state(&self) -> MutexGuard<'_, EpochState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes the next `iter` this epoch, from 0. After burn's `.checkpoint(n)`, that is `n`.
    pub fn set_epoch(&self, epoch: u64) {
        *self.state() = EpochState { next_epoch: epoch, ..EpochState::default() };
    }

    /// Makes the next `iter` the rest of the checkpoint's epoch. Slices for several devices start
    /// that epoch again.
    ///
    /// # Errors
    /// As for [`Loader::resume`].
    pub fn resume(&self, checkpoint: &Checkpoint) -> Result<()> {
        drop(self.loader.epochs(..).resume(checkpoint)?);
        *self.state() = EpochState {
            next_epoch: checkpoint.epoch(),
            resume: Some(checkpoint.clone()),
            last: Some(checkpoint.clone()),
        };
        Ok(())
    }

    /// The place after the last batch that was handed to the trainer. Slices do not report theirs.
    pub fn checkpoint(&self) -> Option<Checkpoint> {
        self.state().last.clone()
    }

    fn derive(
        &self,
        device: &Device,
        part: Option<Range<u64>>,
        state: Arc<Mutex<EpochState>>,
    ) -> Arc<dyn DataLoader<O>> {
        Arc::new(Self {
            loader: self.loader.clone(),
            convert: Arc::clone(&self.convert),
            device: device.clone(),
            part,
            state,
        })
    }
}

impl<L: Layout, O: 'static> DataLoader<O> for BurnLoader<L, O> {
    fn iter<'a>(&'a self) -> Box<dyn DataLoaderIterator<O> + 'a> {
        let mut state = self.state();
        let (epoch, resume) = (state.next_epoch, state.resume.take());
        state.next_epoch += 1;
        drop(state);
        let pass = match (&self.part, resume) {
            (Some(rows), _) => self.loader.epoch_part(epoch, rows.clone()),
            (None, Some(checkpoint)) => self.loader.resume(&checkpoint),
            (None, None) => Ok(self.loader.epoch(epoch)),
        };
        let batches: AnyPass<L> = match pass {
            // An empty batch, of nothing but skipped samples, would make the loss NaN.
            Ok(pass) => Box::new(pass.filter(|batch| !batch.as_ref().is_ok_and(Batch::is_empty))),
            Err(error) => Box::new(std::iter::once(Err(error))),
        };
        Box::new(BurnPass { owner: self, batches: batches.peekable(), rows: 0, is_done: false })
    }

    /// It is 0 for a stream of unknown length.
    fn num_items(&self) -> usize {
        self.part
            .as_ref()
            .map(|rows| rows.end - rows.start)
            .or(self.loader.samples_per_epoch())
            .unwrap_or(0) as usize
    }

    fn to_device(&self, device: &Device) -> Arc<dyn DataLoader<O>> {
        self.derive(device, self.part.clone(), Arc::clone(&self.state))
    }

    fn slice(&self, start: usize, end: usize) -> Arc<dyn DataLoader<O>> {
        let (first, state) =
            (self.part.as_ref().map_or(0, |rows| rows.start), self.state().clone());
        self.derive(
            &self.device,
            Some(first + start as u64..first + end.max(start) as u64),
            Arc::new(Mutex::new(state)),
        )
    }
}

struct BurnPass<'a, L: Layout, O> {
    owner: &'a BurnLoader<L, O>,
    batches: Peekable<AnyPass<L>>,
    rows: usize,
    is_done: bool,
}

impl<L: Layout, O: 'static> Iterator for BurnPass<'_, L, O> {
    type Item = Result<O, DatasetError>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.batches.next();
        self.is_done = self.batches.peek().is_none();
        let converted = batch?.and_then(|batch| {
            self.rows += batch.len();
            self.owner.state().last = Some(batch.checkpoint());
            (self.owner.convert)(BurnBatch::new(batch, &self.owner.device))
        });
        Some(converted.map_err(DatasetError::new))
    }
}

impl<L: Layout, O: 'static> DataLoaderIterator<O> for BurnPass<'_, L, O> {
    /// The trainer applies its last accumulated gradient only when the two counts meet. So they
    /// meet at the last batch and only there, whatever was dropped or skipped.
    fn progress(&self) -> Progress {
        let items_total = self.owner.num_items().max(self.rows + usize::from(!self.is_done));
        Progress {
            items_processed: if self.is_done { items_total } else { self.rows },
            items_total,
            unit: None,
        }
    }
}

debug_by_name!(BurnLoader<L, O>, L, O);
