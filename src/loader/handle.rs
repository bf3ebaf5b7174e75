//! The loader.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::assembled::Assembled;
use super::{Batch, CancelHandle, Checkpoint, MemoryPlan};
use crate::engine::{Input, Progress, Run, Start, StreamOrder};
use crate::error::require;
use crate::source::LateNote;
use crate::{Error, FieldSpec, Layout, Result, Stats};

/// Makes batches of layout `L`. Clones are the same loader.
///
/// ```
/// use batchwell::{Loader, from_array, ndarray::Array2};
///
/// let data = from_array("x", Array2::<f32>::zeros((100, 8)));
/// let loader = Loader::builder(data).batch_size(25).shuffle(true).seed(7).build()?;
/// for epoch in loader.epochs(0..3) {
///     for batch in epoch {
///         assert_eq!(batch?.views().dim(), (25, 8));
///     }
/// }
/// # Ok::<(), batchwell::Error>(())
/// ```
pub struct Loader<L> {
    pub(super) inner: Arc<Assembled>,
    layout: PhantomData<fn() -> L>,
}

impl<L> Clone for Loader<L> {
    fn clone(&self) -> Self {
        Self { inner: Arc::clone(&self.inner), layout: PhantomData }
    }
}

impl<L> std::fmt::Debug for Loader<L> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Assembled { fields, memory, .. } = &*self.inner;
        f.debug_struct("Loader")
            .field("fields", fields)
            .field("memory", memory)
            .finish_non_exhaustive()
    }
}

impl<L: Layout> Loader<L> {
    pub(super) fn new(assembled: Assembled) -> Self {
        Self { inner: Arc::new(assembled), layout: PhantomData }
    }

    pub(super) fn progress_of(&self, checkpoint: &Checkpoint) -> Result<(u64, Progress)> {
        let (epoch, progress) = checkpoint.progress_for(&self.inner.identity, self.input())?;
        self.inner.landmarks.resume_at(&progress.place);
        Ok((epoch, progress))
    }

    /// One batch of the chosen samples, with the random draws of an unshuffled epoch 0. Its
    /// checkpoint cannot be resumed.
    ///
    /// # Errors
    /// If the source is a stream, an index is outside it, there are more than the batch size, or a
    /// sample fails.
    pub fn batch_of(&self, indices: &[usize]) -> Result<Batch<L>> {
        let Input::Dataset { dataset, dealing, .. } = self.input() else {
            return Err(Error::config("a stream's samples cannot be loaded by index"));
        };
        let (count, len, most) = (indices.len(), dataset.len(), dealing.batch_size);
        require!(count <= most, "{count} samples do not fit the batch size of {most}");
        for index in indices {
            require!(*index < len, "there is no sample {index}; the dataset has {len}");
        }
        let (engine, identity) = (self.inner.engine(), &self.inner.identity);
        let slot = Run::start(engine, Start::Chosen(indices.to_vec()))?.next(&mut || false)?;
        Ok(Batch::new(slot, &engine.slots, identity))
    }

    pub(super) fn input(&self) -> &Input {
        &self.inner.blueprint.pipeline.input
    }

    /// The rows that this rank is dealt in an epoch, padding and bad samples included. It is
    /// unknown for a stream of unknown length, and under buckets with several ranks.
    pub fn samples_per_epoch(&self) -> Option<u64> {
        match self.input() {
            Input::Dataset { dealing, buckets: Some(table), .. }
                if dealing.shard.world_size() > 1 || (dealing.drop_last && table.has_budget()) =>
            {
                None
            }
            Input::Dataset { dealing, epoch_len, .. } => Some(dealing.rows(*epoch_len as u64)),
            Input::Streams { order: StreamOrder { buckets: Some(_), .. }, .. } => None,
            Input::Streams { dealing, order: StreamOrder { steps: Some(steps), .. }, .. } => {
                steps.checked_mul(dealing.batch_size as u64)
            }
            Input::Streams { weights: Some(_), .. } => None,
            Input::Streams { dealing, streams, .. } => {
                streams[0].len().map(|len| dealing.rows(len))
            }
        }
    }

    /// This rank's batches in an epoch. It is unknown for a stream of unknown length, and under a
    /// token budget: see [`batches_in_epoch`](Self::batches_in_epoch).
    pub fn batches_per_epoch(&self) -> Option<u64> {
        if let Input::Streams { order: StreamOrder { steps: Some(steps), .. }, .. } = self.input() {
            return Some(*steps);
        }
        let batch_size = self.batch_size() as u64;
        let Input::Dataset { dealing, epoch_len, buckets: Some(table), .. } = self.input() else {
            return self.samples_per_epoch().map(|rows| rows.div_ceil(batch_size));
        };
        let len = *epoch_len as u64;
        let batches = if dealing.drop_last { len / batch_size } else { len.div_ceil(batch_size) };
        (!table.has_budget()).then(|| dealing.shard.share(batches, dealing.uneven))
    }

    /// The same for one epoch, which is known under a dataset's token budget too. It works out that
    /// epoch's batches, and fills none.
    ///
    /// # Errors
    /// If a custom order fails.
    pub fn batches_in_epoch(&self, epoch: u64) -> Result<Option<u64>> {
        let dealing = self.input().dealing();
        let own =
            self.input().bucket_batches(epoch)?.map(|all| dealing.shard.share(all, dealing.uneven));
        Ok(own.or_else(|| self.batches_per_epoch()))
    }

    /// What has looked like a mistake so far. Each is one line, and goes to the `log` crate too.
    pub fn notes(&self) -> Vec<String> {
        let is_cut_short =
            self.input().streams().iter().any(|stream| stream.was_cut_short.load(Relaxed));
        let note = "an epoch's batches ended before its data, and the next epoch starts at the beginnings again, so \
                    some rows may never be read; the elastic order (--elastic) goes on where an epoch stopped";
        let mut notes: Vec<_> = is_cut_short.then(|| note.to_owned()).into_iter().collect();
        for line in self.inner.source_notes.iter().filter_map(LateNote::line) {
            if !notes.contains(line) {
                notes.push(line.clone());
            }
        }
        notes
    }

    pub(super) fn look_for_notes(&self) {
        for note in self.notes() {
            // A lock that was held at a `fork` stays so. The next pass looks again.
            let Ok(mut logged) = self.inner.logged_notes.try_lock() else { return };
            if !logged.contains(&note) {
                log::warn!("{note}");
                logged.push(note);
            }
        }
    }

    /// The most rows that a batch has.
    pub fn batch_size(&self) -> usize {
        self.input().batch_size()
    }

    /// The fields of a batch.
    pub fn fields(&self) -> &[FieldSpec] {
        &self.inner.fields
    }

    /// The memory that the loader will use.
    pub fn memory_plan(&self) -> MemoryPlan {
        self.inner.memory
    }

    /// The loader's threads, for another loader to share.
    pub fn pool(&self) -> &crate::Pool {
        &self.inner.blueprint.pool
    }

    /// Whether the trainer has been waiting for data, and why.
    pub fn stats(&self) -> Stats {
        self.inner.engine().stats()
    }

    /// Why the first 1000 skipped or replaced samples were bad. [`Batch::bad_samples`] has all.
    pub fn bad_samples(&self) -> Vec<Error> {
        self.inner.engine().bad_samples()
    }

    /// A handle that stops this loader's passes.
    pub fn cancel_handle(&self) -> CancelHandle {
        self.inner.blueprint.cancel.clone()
    }
}
