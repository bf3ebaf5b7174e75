//! A dataset made of a closure.

use super::{Context, Dataset};
use crate::{BoxError, Layout, Row};

type MakeState<S> = dyn Fn() -> Result<S, BoxError> + Send + Sync;
type Fill<L, S> =
    dyn Fn(usize, Row<'_, L>, &mut S, &mut Context<'_>) -> Result<(), BoxError> + Send + Sync;

/// The dataset that [`from_fn`] and [`from_fn_with`] make.
pub struct FromFn<L: Layout, S = ()> {
    len: usize,
    layout: L,
    state: Box<MakeState<S>>,
    fill: Box<Fill<L, S>>,
}

/// A dataset from a length, a layout and a function that fills one row, as [`Dataset::fill`] does.
///
/// Write the closure inline, so that the compiler infers its argument types.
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
    FromFn { len, layout, state: Box::new(state), fill: Box::new(fill) }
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
}

debug_by_name!(FromFn<L, S>, L: Layout, S);
