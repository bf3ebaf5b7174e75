//! Where samples come from: datasets, streams and their adapters.

mod arrays;
mod boxed;
mod concat;
mod context;
mod counted;
mod dataset;
mod edit;
mod erased;
mod function;
mod into_source;
mod iterator;
mod live;
mod loaded;
mod measure;
mod opaque;
mod stream;
mod subset;
mod zip;

pub use arrays::{ArrayDataset, from_array};
pub use boxed::BoxedDataset;
pub use concat::{Concat, concat, mix};
pub(crate) use context::StageClock;
pub use context::{Context, ReadContext, Stage};
pub use counted::Counted;
pub(crate) use counted::scan;
pub use dataset::{Dataset, SourceInfo};
pub use edit::Edit;
pub(crate) use erased::{AnyState, Block, ErasedDataset, ErasedStream, Filler, Picks};
pub use function::{FromFn, from_fn, from_fn_with};
pub(crate) use into_source::SourceKind;
pub use into_source::{IntoSource, Source, mix_streams};
pub use iterator::{FromIter, from_iter, from_seekable_iter};
pub use live::{Live, live};
pub use loaded::Loaded;
#[cfg(feature = "text")]
pub(crate) use measure::try_sample;
pub(crate) use measure::{measure_lengths, measure_with};
pub(crate) use opaque::Opaque;
pub use stream::{BlockRows, Open, Stream, StreamInfo};
pub use subset::{Subset, split, split_stratified, subset};
pub use zip::{Zip, zip};
