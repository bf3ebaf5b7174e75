//! The loader.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use once_cell::race::OnceBox;

use super::assemble::assemble;
use super::assembled::Assembled;
use super::{Batch, Checkpoint, MemoryPlan, earlier};
use crate::engine::{Input, Progress, Run, Start, StreamOrder};
use crate::error::require;
use crate::source::Rewrapped;
use crate::{CancelHandle, Error, FieldSpec, Layout, Result, Stats, Stream};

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
    assemblies: Arc<Assemblies>,
    layout: PhantomData<fn() -> L>,
}

/// The loader in each order that it may have to give.
struct Assemblies {
    current: Arc<Assembled>,
    /// The same in the order of release 0.2.0, once one of its checkpoints has needed that.
    earlier: OnceBox<Arc<Assembled>>,
    /// Whether the checkpoint that was resumed last was in that order.
    is_in_earlier_order: AtomicBool,
}

impl<L> Clone for Loader<L> {
    fn clone(&self) -> Self {
        Self { assemblies: Arc::clone(&self.assemblies), layout: PhantomData }
    }
}

impl<L> std::fmt::Debug for Loader<L> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Assembled { fields, memory, .. } = &*self.assemblies.current;
        f.debug_struct("Loader")
            .field("fields", fields)
            .field("memory", memory)
            .finish_non_exhaustive()
    }
}

impl<L: Layout> Loader<L> {
    pub(super) fn new(assembled: Assembled) -> Self {
        let (earlier, is_in_earlier_order) = Default::default();
        let assemblies =
            Arc::new(Assemblies { current: Arc::new(assembled), earlier, is_in_earlier_order });
        Self { assemblies, layout: PhantomData }
    }

    /// What new passes run on.
    pub(super) fn inner(&self) -> &Arc<Assembled> {
        let Assemblies { current, earlier, is_in_earlier_order } = &*self.assemblies;
        earlier.get().filter(|_| is_in_earlier_order.load(Relaxed)).unwrap_or(current)
    }

    /// Checks a checkpoint, and makes later passes go on from it. Returns its epoch, and the progress there.
    pub(super) fn adopt_checkpoint(&self, checkpoint: &Checkpoint) -> Result<(u64, Progress)> {
        let Assemblies { current, earlier, is_in_earlier_order } = &*self.assemblies;
        let is_earlier = checkpoint.run_and_position().0.rules.are_earlier();
        let settings = current.settings_if_order_changed.as_ref().filter(|_| is_earlier);
        let inner = match settings {
            Some(settings) => earlier.get_or_try_init(|| {
                assemble(earlier::settings(settings)?).map(|earlier| Box::new(Arc::new(earlier)))
            })?,
            None => current,
        };
        let (epoch, progress) = checkpoint.progress_for(&inner.identity, inner.input())?;
        inner.epoch_starts.resume_at(epoch, &progress);
        is_in_earlier_order.store(settings.is_some(), Relaxed);
        Ok((epoch, progress))
    }

    /// One batch of the chosen samples, with the random draws of an unshuffled epoch 0. Its
    /// checkpoint cannot be resumed.
    ///
    /// # Errors
    /// If the source is a stream, an index is outside it, there are more than the batch size, or a
    /// sample fails.
    pub fn batch_of(&self, indices: &[usize]) -> Result<Batch<L>> {
        self.check_indices(indices)?;
        let (engine, identity) = (self.inner().engine(), &self.inner().identity);
        let slot = Run::start(engine, Start::Chosen(indices.to_vec()))?.next(&mut || false)?;
        Ok(Batch::new(slot, &engine.slots, identity))
    }

    pub(super) fn check_indices(&self, indices: &[usize]) -> Result<()> {
        let Input::Dataset { dataset, dealing, .. } = self.input() else {
            return Err(Error::config("a stream's samples cannot be loaded by index"));
        };
        let (count, len, most) = (indices.len(), dataset.len(), dealing.batch_size);
        require!(count <= most, "{count} samples do not fit the batch size of {most}");
        for index in indices {
            require!(*index < len, "there is no sample {index}; the dataset has {len}");
        }
        Ok(())
    }

    pub(super) fn input(&self) -> &Input {
        self.inner().input()
    }

    /// The rows that this rank is dealt in an epoch, padding and bad samples included. It is
    /// unknown for a stream of unknown length, and under buckets with several ranks.
    pub fn samples_per_epoch(&self) -> Option<u64> {
        match self.input() {
            Input::Dataset { dealing, buckets: Some(table), .. }
                if dealing.shard.world_size() > 1
                    || (dealing.drop_last && table.cuts_by_length()) =>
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
        (!table.cuts_by_length()).then(|| dealing.shard.share(batches, dealing.uneven))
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

    /// In a stream of unknown length, an [`Origin`](crate::Origin) counts within its partition. This
    /// reads the stream, to tell the rows before each. It is empty for any other source, and for a mix.
    ///
    /// # Errors
    /// If a partition cannot be read.
    pub fn rows_before_partitions(&self) -> Result<Vec<u64>> {
        let [layout] = self.input().streams() else { return Ok(Vec::new()) };
        if layout.len().is_some() || layout.partitions < 2 {
            return Ok(Vec::new());
        }
        let counted = Rewrapped::new(&layout.stream, &self.inner().source_fields).counted()?;
        let lens = (0..layout.partitions).filter_map(|number| counted.partition_len(number));
        Ok(lens.scan(0, |total, len| Some(std::mem::replace(total, *total + len))).collect())
    }

    /// What the loader and its source have noticed while loading. Each is one line, and goes to the `log` crate too.
    pub fn notes(&self) -> Vec<String> {
        self.notes_spelled(crate::message::in_rust)
    }

    #[doc(hidden)]
    pub fn notes_spelled(&self, spell: crate::Spelling) -> Vec<String> {
        self.inner().notes().iter().map(|note| crate::message::spelled(note, spell)).collect()
    }

    /// The most rows that a batch has.
    pub fn batch_size(&self) -> usize {
        self.input().batch_size()
    }

    /// The fields of a batch.
    pub fn fields(&self) -> &[FieldSpec] {
        &self.inner().fields
    }

    /// The memory that the loader will use.
    pub fn memory_plan(&self) -> MemoryPlan {
        self.inner().memory
    }

    /// The loader's threads, for another loader to share.
    pub fn pool(&self) -> &crate::Pool {
        &self.inner().blueprint.pool
    }

    /// Whether the trainer has been waiting for data, and why.
    pub fn stats(&self) -> Stats {
        self.inner().engine().stats()
    }

    /// Why the first 1000 skipped or replaced samples were bad. [`Batch::bad_samples`] has all.
    pub fn bad_samples(&self) -> Vec<Error> {
        self.inner().engine().bad_samples()
    }

    /// A handle that stops this loader's passes.
    pub fn cancel_handle(&self) -> CancelHandle {
        self.inner().blueprint.cancel.clone()
    }
}
