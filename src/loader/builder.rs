//! A loader's settings.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::Loader;
use super::settings::{OrderRules, Settings};
use crate::batch::specs_of;
use crate::engine::{Dealing, ErrorBudget, Step};
use crate::{
    BoxError, Buckets, BufferEvent, CancelHandle, Context, IntoSource, Layout, OnError, Order,
    Pool, Result, RowsMut, Shard, Uneven, Views, ViewsMut,
};

impl<L: Layout> Loader<L> {
    /// Starts to describe a loader over a dataset or a stream.
    pub fn builder<M>(source: impl IntoSource<M, Layout = L>) -> LoaderBuilder<L> {
        let source = source.into_source();
        let (shard, uneven) = Default::default();
        let settings = Settings {
            rules: OrderRules::Current,
            source: source.kind,
            stages: vec![source.fields],
            steps: Vec::new(),
            dealing: Dealing { seed: 0, batch_size: 32, drop_last: false, shard, uneven },
            order: None,
            shuffle_window: None,
            buckets: None,
            batches_per_epoch: None,
            elastic: None,
            threads: None,
            pool: None,
            prefetch: None,
            held_batches: 1,
            memory_limit: None,
            on_error: OnError::Fail,
            error_budget: ErrorBudget { burst: 1000, share: 0.1 },
            timeout: None,
            cancel: None,
            hook: None,
        };
        LoaderBuilder { settings, layout: PhantomData }
    }
}

/// Collects a loader's settings. [`Loader::builder`] makes one.
#[must_use = "call `build` to get the loader"]
pub struct LoaderBuilder<L> {
    settings: Settings,
    layout: PhantomData<fn() -> L>,
}

impl<L: Layout> LoaderBuilder<L> {
    fn set(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// The rows of a batch, on each rank. The default is 32.
    pub fn batch_size(self, rows: usize) -> Self {
        self.set(|s| s.dealing.batch_size = rows)
    }

    /// Shuffles each epoch anew: a dataset fully, a stream within its window. The default is not to.
    /// A weighted or custom [`order`](Self::order) stays as it is.
    pub fn shuffle(self, shuffle: bool) -> Self {
        let is_plain =
            self.settings.order.as_ref().is_none_or(|o| o.is_sequential() || o.is_shuffled());
        if is_plain {
            self.order(if shuffle { Order::shuffled() } else { Order::sequential() })
        } else {
            self
        }
    }

    /// Chooses the order, in place of [`shuffle`](Self::shuffle).
    pub fn order(self, order: Order) -> Self {
        self.set(|s| s.order = Some(order))
    }

    /// How many rows of a stream are shuffled together; each stream has its own default. Twice as
    /// many are in memory, since the next window is read meanwhile. A dataset needs no window.
    pub fn shuffle_window(self, rows: usize) -> Self {
        self.set(|s| s.shuffle_window = Some(rows))
    }

    /// Seeds the order and every random draw. The default is 0. All ranks must use the same.
    pub fn seed(self, seed: u64) -> Self {
        self.set(|s| s.dealing.seed = seed)
    }

    /// Leaves out an epoch's last batch if it is short.
    pub fn drop_last(self, drop_last: bool) -> Self {
        self.set(|s| s.dealing.drop_last = drop_last)
    }

    /// Makes batches of samples that are about equally long. A stream needs the
    /// [`elastic`](Self::elastic) order for this.
    pub fn buckets(self, buckets: Buckets) -> Self {
        self.set(|s| s.buckets = Some(buckets))
    }

    /// Gives every rank exactly this many batches an epoch.
    ///
    /// Each epoch goes on where the last one stopped, so all the data has its turn before any comes
    /// again. A dataset's epoch can only be shortened. A stream gets the [`elastic`](Self::elastic) order,
    /// unless its length is known and these batches hold all of it.
    ///
    /// With `elastic(false)`, each epoch starts at the beginning of the stream, as for validation, and a
    /// rank that runs out early starts again, with its rows marked as padding.
    pub fn batches_per_epoch(self, batches: u64) -> Self {
        self.set(|s| s.batches_per_epoch = Some(batches))
    }

    /// Reads a stream in the elastic order, in which a run can be resumed on any number of ranks from
    /// the [merged](crate::Checkpoint::merge) checkpoints of all the earlier ones.
    ///
    /// An epoch is one time through the data. With [`batches_per_epoch`](Self::batches_per_epoch), it
    /// goes on where the last one stopped, and a rank that finishes its share begins the next time
    /// through. A dataset's order stays as it is. Short epochs and mixes of streams have this order unasked.
    ///
    /// ```
    /// use batchwell::{Field, Loader, from_iter};
    /// let numbers = from_iter(1, Field::<u8, _>::new("n", []), |_| Ok(0..5), |n, mut out, _| Ok(out.fill(*n)));
    /// let loader = Loader::builder(numbers).elastic(true).batch_size(3).batches_per_epoch(1).build()?;
    /// assert_eq!(loader.epoch(1).next().unwrap()?.views().to_vec(), [3, 4, 0]);
    /// # Ok::<(), batchwell::Error>(())
    /// ```
    pub fn elastic(self, elastic: bool) -> Self {
        self.set(|s| s.elastic = Some(elastic))
    }

    /// Loads only this rank's part of each epoch.
    pub fn shard(self, shard: Shard) -> Self {
        self.set(|s| s.dealing.shard = shard)
    }

    /// What to do when an epoch does not divide evenly among the ranks. The default is to pad.
    pub fn uneven(self, uneven: Uneven) -> Self {
        self.set(|s| s.dealing.uneven = uneven)
    }

    /// The number of worker threads. The default is this rank's share of the CPUs that the process
    /// may use. With 0, the caller fills each batch when it asks, which helps in a debugger.
    pub fn threads(self, threads: usize) -> Self {
        self.set(|s| s.threads = Some(threads)).set(|s| s.pool = None)
    }

    /// Uses a shared pool, in place of [`threads`](Self::threads).
    pub fn pool(self, pool: &Pool) -> Self {
        self.set(|s| s.threads = Some(pool.threads())).set(|s| s.pool = Some(pool.clone()))
    }

    /// How many batches are filled ahead; with 0, only the one that is asked for. The default goes
    /// from 64 for tiny batches to 2 for huge ones, or is less if the memory limit needs that.
    pub fn prefetch(self, batches: usize) -> Self {
        self.set(|s| s.prefetch = Some(batches))
    }

    /// How many batches the trainer holds at once, for the memory plan. The default is 1. Holding
    /// more than was said works too, up to the memory limit.
    pub fn held_batches(self, batches: usize) -> Self {
        self.set(|s| s.held_batches = batches.max(1))
    }

    /// The most memory that the loader may take. It does less at once to stay within this, and a
    /// batch that cannot be made even so fails. The default is this rank's share of what the
    /// container or the machine allows.
    pub fn memory_limit(self, bytes: u64) -> Self {
        self.set(|s| s.memory_limit = Some(bytes))
    }

    /// What to do with a sample whose data is bad. The default is to fail.
    pub fn on_error(self, policy: OnError) -> Self {
        self.set(|s| s.on_error = policy)
    }

    /// Ends the pass when, over any stretch of an epoch on this rank, the skipped or replaced
    /// samples exceed `burst` plus `share` of the rows. The default is 1000 and 0.1.
    pub fn error_budget(self, burst: u64, share: f64) -> Self {
        self.set(|s| s.error_budget = ErrorBudget { burst, share })
    }

    /// Ends the pass, naming the sample that is stuck, when the trainer has waited this long for
    /// one batch. There is none by default, and it needs worker threads.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.set(|s| s.timeout = Some(timeout))
    }

    /// Obeys this handle, which other loaders may share, instead of a new one.
    pub fn cancel_handle(self, handle: &CancelHandle) -> Self {
        self.set(|s| s.cancel = Some(handle.clone()))
    }

    /// Calls `hook` when a batch buffer is created and when it is released, from any thread.
    pub fn on_buffer(self, hook: impl Fn(BufferEvent) + Send + Sync + 'static) -> Self {
        self.set(|s| s.hook = Some(Arc::new(hook)))
    }

    /// Adds a step that edits each finished batch in place, on the pool, with the batch's own
    /// generator. Its error ends the pass, whatever the error policy.
    ///
    /// ```
    /// use batchwell::{Loader, from_array, ndarray::Array1};
    /// let loader = Loader::builder(from_array("x", Array1::<f32>::ones(8)))
    ///     .edit_batch(|mut x, _| Ok(x /= x.sum()))
    ///     .build()?;
    /// assert_eq!(loader.batch_of(&[0, 1])?.views().to_vec(), [0.5, 0.5]);
    /// # Ok::<(), batchwell::Error>(())
    /// ```
    pub fn edit_batch<F>(self, edit: F) -> Self
    where
        F: Fn(ViewsMut<'_, L>, &mut Context<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
    {
        let step = Step::Edit(Arc::new(move |buffer, cx| {
            edit(L::take_views_mut(&mut buffer.region()), cx)
        }));
        self.set(|s| s.steps.push(step))
    }

    /// Adds a step that writes each finished batch into one of another layout, with as many rows.
    /// It runs as [`edit_batch`](Self::edit_batch) does, and must write every element.
    ///
    /// ```
    /// use batchwell::{Field, Loader, from_array, ndarray::array};
    /// let loader = Loader::builder(from_array("class", array![2u8, 0]))
    ///     .map_batch(Field::<f32, _>::new("one_hot", [3]), |classes, mut out, _| {
    ///         for (row, &class) in classes.iter().enumerate() {
    ///             out.row(row).fill(0.0);
    ///             out.row(row)[usize::from(class)] = 1.0;
    ///         }
    ///         Ok(())
    ///     })
    ///     .build()?;
    /// assert_eq!(loader.batch_of(&[0])?.views(), array![[0.0, 0.0, 1.0]]);
    /// # Ok::<(), batchwell::Error>(())
    /// ```
    pub fn map_batch<M, F>(mut self, layout: M, map: F) -> LoaderBuilder<M>
    where
        M: Layout,
        F: Fn(Views<'_, L>, RowsMut<'_, M>, &mut Context<'_>) -> Result<(), BoxError>
            + Send
            + Sync
            + 'static,
    {
        self.settings.stages.push(specs_of(&layout));
        self.settings.steps.push(Step::Map(Arc::new(move |input, output, cx| {
            map(L::take_views(&mut input.view()), RowsMut::new(output.region()), cx)
        })));
        LoaderBuilder { settings: self.settings, layout: PhantomData }
    }

    /// Checks the settings, starts the threads and reserves the buffers.
    ///
    /// # Errors
    /// If a setting is wrong, an epoch would have no batch, or the plan passes the memory limit.
    pub fn build(self) -> Result<Loader<L>> {
        super::assemble::assemble(self.settings).map(Loader::new)
    }
}

debug_by_name!(LoaderBuilder<L>, L);
