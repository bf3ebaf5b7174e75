//! A source whose samples can be reached by number.

use std::sync::Arc;

use super::{Ahead, BoxedDataset, Edit, SourceInfo, Subset, forward};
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
