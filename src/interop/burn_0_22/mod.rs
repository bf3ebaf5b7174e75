//! batchwell under burn 0.22's trainer, and burn's datasets under batchwell.
//!
//! ```no_run
//! use batchwell::interop::burn_0_22::BurnLoader;
//! use burn::tensor::{Int, Tensor};
//! # fn example<L: batchwell::Layout>(loader: batchwell::Loader<L>, device: burn::tensor::Device) {
//!
//! let train = BurnLoader::new(loader, &device, |batch| {
//!     let (images, labels): (Tensor<4>, Tensor<1, Int>) = (batch.tensor("image")?, batch.tensor("label")?);
//!     Ok((images, labels))
//! });
//! // SupervisedTraining::new(folder, train, valid)
//! # }
//! ```

mod loader;
mod tensors;

use burn::data::dataset::Dataset;
pub use loader::BurnLoader;
pub use tensors::BurnBatch;

use crate::{BoxError, Context, FromFn, Layout, Row, from_fn};

/// Feeds a loader from a burn dataset: `fill` writes each of its items into a row.
pub fn from_dataset<I, L, F>(dataset: impl Dataset<I> + 'static, layout: L, fill: F) -> FromFn<L>
where
    L: Layout,
    F: Fn(I, Row<'_, L>, &mut Context<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
{
    from_fn(dataset.len(), layout, move |index, out, cx| fill(dataset.get(index)?, out, cx))
}
