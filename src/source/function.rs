//! A dataset made of a closure.

use super::{Dataset, SourceInfo};
use crate::{BoxError, Context, Layout, Row};

type MakeState<S> = dyn Fn() -> Result<S, BoxError> + Send + Sync;
type Fill<L, S> =
    dyn Fn(usize, Row<'_, L>, &mut S, &mut Context<'_>) -> Result<(), BoxError> + Send + Sync;

/// The dataset that [`from_fn`] and [`from_fn_with`] make.
pub struct FromFn<L: Layout, S = ()> {
    len: usize,
    layout: L,
    state: Box<MakeState<S>>,
    fill: Box<Fill<L, S>>,
    info: SourceInfo,
    sample_name: Option<Box<dyn Fn(usize) -> String + Send + Sync>>,
}

impl<L: Layout, S> FromFn<L, S> {
    /// States what the loader cannot know: the memory that the source holds and that a sample
    /// needs, for the plan, and a fingerprint, so that another source's checkpoint is refused.
    ///
    /// ```
    /// use batchwell::{Field, Loader, from_fn};
    ///
    /// let table = vec![1u8; 1_000_000];
    /// let source = from_fn(100, Field::<u8, _>::new("x", []), move |index, mut out, _| Ok(out.fill(table[index])))
    ///     .with_info(|info| {
    ///         info.held_bytes = 1_000_000;
    ///         info.fingerprint = 2024;
    ///     })
    ///     .sample_names(|index| format!("patient {index:04}"));
    /// assert_eq!(Loader::builder(source).build()?.memory_plan().source_bytes, 1_000_000);
    /// # Ok::<(), batchwell::Error>(())
    /// ```
    pub fn with_info(mut self, change: impl FnOnce(&mut SourceInfo)) -> Self {
        change(&mut self.info);
        self
    }

    /// Names a sample in error messages and statistics, besides its index.
    pub fn sample_names(mut self, name: impl Fn(usize) -> String + Send + Sync + 'static) -> Self {
        self.sample_name = Some(Box::new(name));
        self
    }
}

/// A dataset from a length, a layout and a function that fills one row, as [`Dataset::fill`] does.
///
/// Write the closure inline, or pass it through [`fill_fn`], so that the compiler infers its argument types.
///
/// ```
/// use batchwell::{Field, from_fn};
///
/// let layout = (Field::<f32, _>::new("image", [3, 224, 224]), Field::<i64, _>::new("label", []));
/// let noise = from_fn(1_200_000, layout, |index, (mut image, mut label), cx| {
///     image.map_inplace(|x| *x = cx.rng().random());
///     label.fill(index as i64 % 1000);
///     Ok(())
/// });
/// ```
pub fn from_fn<L, F>(len: usize, layout: L, fill: F) -> FromFn<L>
where
    L: Layout,
    F: Fn(usize, Row<'_, L>, &mut Context<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
{
    from_fn_with(len, layout, || Ok(()), move |index, out, (), cx| fill(index, out, cx))
}

/// Returns `fill` as it is. A closure that is kept in a `let` needs this, or the compiler could not
/// infer its argument types.
///
/// ```
/// use batchwell::{Field, fill_fn, from_fn};
///
/// let layout = Field::<u64, _>::new("square", []);
/// let square = fill_fn(&layout, |index, mut out, _| Ok(out.fill(index.pow(2) as u64)));
/// let (few, many) = (from_fn(10, layout.clone(), square), from_fn(1000, layout, square));
/// ```
pub fn fill_fn<L, F>(_layout: &L, fill: F) -> F
where
    L: Layout,
    F: Fn(usize, Row<'_, L>, &mut Context<'_>) -> Result<(), BoxError>,
{
    fill
}

/// Like [`from_fn`], with a value that each worker makes once and keeps between samples.
pub fn from_fn_with<L, S, F>(
    len: usize,
    layout: L,
    state: impl Fn() -> Result<S, BoxError> + Send + Sync + 'static,
    fill: F,
) -> FromFn<L, S>
where
    L: Layout,
    S: Send + 'static,
    F: Fn(usize, Row<'_, L>, &mut S, &mut Context<'_>) -> Result<(), BoxError>
        + Send
        + Sync
        + 'static,
{
    FromFn {
        len,
        layout,
        state: Box::new(state),
        fill: Box::new(fill),
        info: SourceInfo::default(),
        sample_name: None,
    }
}

impl<L: Layout, S: Send + 'static> Dataset for FromFn<L, S> {
    type Layout = L;
    type State = S;

    fn len(&self) -> usize {
        self.len
    }
    fn layout(&self) -> L {
        self.layout.clone()
    }
    fn state(&self) -> Result<S, BoxError> {
        (self.state)()
    }
    fn fill(
        &self,
        index: usize,
        out: Row<'_, L>,
        state: &mut S,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        (self.fill)(index, out, state, cx)
    }
    fn describe(&self, index: usize) -> Option<String> {
        self.sample_name.as_ref().map(|name| name(index))
    }
    fn info(&self) -> SourceInfo {
        self.info.clone()
    }
}

debug_by_name!(FromFn<L, S>, L: Layout, S);
