//! A source whose samples can be reached by number.

use std::sync::Arc;

use super::{Ahead, BoxedDataset, Digest, Earlier, Edit, LateNote, Meaning, Subset, forward};
use crate::{BoxError, Context, Layout, Row, RowsMut};

/// Samples that can be filled in any order, on any thread.
///
/// [`from_fn`](crate::from_fn) makes one from a closure. Implement the trait for more control:
///
/// ```
/// use batchwell::ndarray::Ix0;
/// use batchwell::{BoxError, Context, Dataset, Field, Loader, Row};
///
/// struct Squares;
///
/// impl Dataset for Squares {
///     type Layout = Field<u64, Ix0>;
///     type State = ();
///
///     fn len(&self) -> usize { 100 }
///     fn layout(&self) -> Self::Layout { Field::new("square", []) }
///     fn state(&self) -> Result<(), BoxError> { Ok(()) }
///     fn fill(&self, index: usize, mut out: Row<'_, Self::Layout>, _: &mut (), _: &mut Context<'_>)
///         -> Result<(), BoxError>
///     {
///         out.fill(index.pow(2) as u64);
///         Ok(())
///     }
/// }
///
/// assert_eq!(Loader::builder(Squares).build()?.batch_of(&[9])?.views()[0], 81);
/// # Ok::<(), batchwell::Error>(())
/// ```
pub trait Dataset: Send + Sync + 'static {
    /// The fields of a sample.
    type Layout: Layout;
    /// What each worker keeps between samples: a decoder, a file handle.
    type State: Send + 'static;

    /// The number of samples. It must not change.
    fn len(&self) -> usize;

    /// Whether there are no samples.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The fields of a sample. They must not change.
    fn layout(&self) -> Self::Layout;

    /// Makes one worker's state, when that worker first needs it and again after a panic.
    fn state(&self) -> Result<Self::State, BoxError>;

    /// Writes sample `index` into its row of the batch.
    ///
    /// It must write every element: the row still holds an older sample, or in a debug build NaN
    /// or `0xA5` bytes. Batches are reproducible if the result depends only on `index` and `cx`.
    ///
    /// # Errors
    /// Any error counts as bad data, which the error policy may skip, unless it is caused by an
    /// [`Error`](crate::Error) of another kind or by an [`io::Error`](std::io::Error) other than
    /// `InvalidData` and `UnexpectedEof`.
    fn fill(
        &self,
        index: usize,
        out: Row<'_, Self::Layout>,
        state: &mut Self::State,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError>;

    /// A shortcut for samples that take nanoseconds: fills one row for each index, as `fill` would,
    /// and returns true. On false, which is the default, `fill` is called for each row instead.
    fn fill_rows(&self, indices: &[usize], out: RowsMut<'_, Self::Layout>) -> bool {
        let _ = (indices, out);
        false
    }

    /// Starts to fetch what `fill` will read for this sample, and returns at once. A pass calls it
    /// for the samples that come next, if [`SourceInfo::fetch_bytes`] is set, and keeps the result
    /// until the sample is filled. `fill` must work without it too, and is where a failure is reported.
    fn fetch_ahead(&self, index: usize) -> Ahead {
        let _ = index;
        Ahead::default()
    }

    /// What error messages and statistics call a sample besides its index: its file, say.
    fn describe(&self, index: usize) -> Option<String> {
        let _ = index;
        None
    }

    /// What the memory plan and checkpoints should know.
    fn info(&self) -> SourceInfo {
        SourceInfo::default()
    }

    /// Runs `edit` on each sample after it is filled.
    fn edit<F>(self, edit: F) -> Edit<Self, F>
    where
        Self: Sized,
        F: Fn(Row<'_, Self::Layout>, &mut Context<'_>) -> Result<(), BoxError>
            + Send
            + Sync
            + 'static,
    {
        Edit { inner: self, edit }
    }

    /// The samples whose indices pass, as a [`subset`](crate::subset). `keep` is asked once for each.
    fn filter(self, mut keep: impl FnMut(usize) -> bool) -> Subset<Self>
    where
        Self: Sized,
    {
        let indices = (0..self.len()).filter(|&index| keep(index)).collect();
        Subset::listed(self, indices)
    }

    /// Hides the dataset's type, so that different kinds can be joined or mixed.
    fn boxed(self) -> BoxedDataset<Self::Layout>
    where
        Self: Sized,
    {
        BoxedDataset::new(self)
    }
}

/// What a source tells the memory plan and checkpoints. Start from the default and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SourceInfo {
    /// Tells this source from others of its length, so that a foreign checkpoint is refused. It
    /// must be the same on every machine, wherever the data is kept.
    pub fingerprint: u64,
    /// The arena that an ordinary sample needs.
    pub scratch_bytes: u64,
    /// The most that the source itself holds in memory, caches included.
    pub held_bytes: u64,
    /// The size of the files that it maps, which the system may page in and out.
    pub mapped_bytes: u64,
    /// The memory that a pass may use to fetch ahead of need. With 0 it never calls `fetch_ahead`.
    pub fetch_bytes: u64,
    /// Whether each row is packed from several samples.
    pub packed: bool,
    /// Why the source cannot be used as it is set up. Building a loader fails with this.
    pub refusal: Option<crate::Error>,
    pub(crate) shared: Vec<SharedMemory>,
    /// For sound, how many units of its length make a second.
    pub(crate) items_per_second: Option<f64>,
    /// Whether its pictures have one of several shapes, and a batch may have only one.
    pub(crate) has_shape_buckets: bool,
    pub(crate) digest: Digest,
    pub(crate) notes: Vec<LateNote>,
    pub(crate) meaning: Meaning,
    /// A source that is made of this one must drop it, or open itself again around it.
    pub(crate) earlier: Option<Earlier>,
}

/// What several sources may hold in common, as they do a tokenizer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SharedMemory {
    pub owner: u64,
    pub bytes: u64,
    /// For each further one that is busy with it, while the limit allows.
    pub bytes_for_each_cpu: u64,
}

impl SourceInfo {
    /// Whether its samples state what buckets sort them by.
    pub(crate) fn tells_lengths(&self) -> bool {
        self.items_per_second.is_some() || self.has_shape_buckets
    }

    /// All that it holds while so many CPUs work on it.
    pub(crate) fn held_bytes_on(&self, cpus: usize) -> u64 {
        let mut by_owner = std::collections::HashMap::new();
        for SharedMemory { owner, bytes, bytes_for_each_cpu } in &self.shared {
            let most = by_owner.entry(owner).or_insert(0);
            *most =
                bytes.saturating_add(bytes_for_each_cpu.saturating_mul(cpus as u64 - 1)).max(*most);
        }
        by_owner.into_values().fold(self.held_bytes, u64::saturating_add)
    }

    /// The information of a source that is made of others.
    pub(crate) fn combine(parts: impl IntoIterator<Item = Self>) -> Self {
        parts.into_iter().fold(Self::default(), |all, part| Self {
            fingerprint: crate::order::derive_key(all.fingerprint, part.fingerprint),
            scratch_bytes: all.scratch_bytes.max(part.scratch_bytes),
            held_bytes: all.held_bytes.saturating_add(part.held_bytes),
            mapped_bytes: all.mapped_bytes.saturating_add(part.mapped_bytes),
            fetch_bytes: all.fetch_bytes.max(part.fetch_bytes),
            shared: [all.shared, part.shared].concat(),
            items_per_second: all.items_per_second.or(part.items_per_second),
            has_shape_buckets: all.has_shape_buckets || part.has_shape_buckets,
            digest: all.digest.and(part.digest),
            notes: [all.notes, part.notes].concat(),
            packed: all.packed || part.packed,
            meaning: all.meaning.and(part.meaning),
            earlier: None,
            refusal: all.refusal.or(part.refusal),
        })
    }
}

impl<D: Dataset> Dataset for Arc<D> {
    type Layout = D::Layout;
    type State = D::State;

    forward! {
        to **self;
        fn len(&self) -> usize;
        fn layout(&self) -> D::Layout;
        fn state(&self) -> Result<D::State, BoxError>;
        fn fill(&self, index: usize, out: Row<'_, D::Layout>, state: &mut D::State,
            cx: &mut Context<'_>) -> Result<(), BoxError>;
        fn fill_rows(&self, indices: &[usize], out: RowsMut<'_, D::Layout>) -> bool;
        fn fetch_ahead(&self, index: usize) -> Ahead;
        fn describe(&self, index: usize) -> Option<String>;
        fn info(&self) -> SourceInfo;
    }
}
