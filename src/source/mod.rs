//! Where samples come from: datasets, streams and their adapters.
//!
//! A user implements [`Dataset`] or [`Stream`]. The engine sees them without their types, as an `ErasedDataset` or an
//! `ErasedStream` inside a [`Source`]. [`BoxedDataset`] and `Rewrapped` lead back to the typed traits, so that
//! adapters also work on a source that was chosen at run time.
// Each format uses only some of this.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod ahead;
mod arrays;
mod block;
mod boxed;
mod concat;
mod counted;
mod dataset;
mod described;
mod digest;
mod earlier;
mod edit;
mod erased;
mod forward;
mod function;
mod into_source;
mod iterator;
mod late_note;
mod live;
mod loaded;
mod meaning;
mod measure;
mod opaque;
mod rewrapped;
mod run_time;
mod scan;
mod sliced;
mod source_info;
mod stream;
mod stream_info;
mod subset;
mod zip;

pub use ahead::Ahead;
pub use arrays::{ArrayDataset, from_array};
pub(crate) use block::Block;
pub use boxed::BoxedDataset;
pub use concat::{Concat, concat, mix};
pub use counted::Counted;
pub use dataset::Dataset;
pub(crate) use described::Described;
pub(crate) use digest::Digest;
pub(crate) use earlier::Earlier;
pub use edit::Edit;
pub(crate) use erased::{AnyState, ErasedDataset, ErasedStream, Filler, Picks};
pub(crate) use forward::forward;
pub use function::{FromFn, fill_fn, from_fn, from_fn_with};
pub use into_source::{IntoSource, Source, mix_streams};
pub(crate) use into_source::{IsSource, Sealed, SourceKind};
pub use iterator::{FromIter, from_iter, from_seekable_iter};
pub(crate) use late_note::LateNote;
pub use live::{Live, live};
pub use loaded::Loaded;
pub(crate) use meaning::{FeatureColumns, Meaning, hash_of_names};
pub(crate) use measure::{measure_block, measure_lengths};
pub(crate) use opaque::Opaque;
pub(crate) use rewrapped::Rewrapped;
pub(crate) use scan::{scan_partition, scan_partitions};
pub(crate) use sliced::{Sliceable, Sliced, Slicing};
pub(crate) use source_info::SharedMemory;
pub use source_info::SourceInfo;
pub use stream::{BlockRows, Open, Stream};
pub use stream_info::StreamInfo;
pub(crate) use stream_info::{Hints, RowSizes};
pub use subset::{Subset, split, split_stratified, subset};
pub use zip::{Zip, zip};
