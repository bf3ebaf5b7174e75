//! Where samples come from: datasets, streams and their adapters.

mod ahead;
mod arrays;
mod block;
mod boxed;
mod concat;
mod counted;
mod dataset;
#[cfg(feature = "open")]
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
mod run_time;
mod scan;
mod sliced;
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
#[cfg(feature = "text")]
pub(crate) use dataset::SharedMemory;
pub use dataset::{Dataset, SourceInfo};
#[cfg(feature = "open")]
pub(crate) use described::Described;
pub(crate) use digest::Digest;
pub(crate) use earlier::Earlier;
pub use edit::Edit;
pub(crate) use erased::{AnyState, ErasedDataset, ErasedStream, Filler, Picks};
pub(crate) use forward::forward;
pub use function::{FromFn, fill_fn, from_fn, from_fn_with};
pub(crate) use into_source::SourceKind;
pub use into_source::{IntoSource, Source, mix_streams};
#[cfg(feature = "open")]
pub(crate) use into_source::{IsSource, Sealed};
pub use iterator::{FromIter, from_iter, from_seekable_iter};
pub(crate) use late_note::LateNote;
pub use live::{Live, live};
pub use loaded::Loaded;
#[cfg(any(feature = "csv", feature = "parquet"))]
pub(crate) use meaning::FeatureColumns;
pub(crate) use meaning::Meaning;
#[cfg(feature = "_records")]
pub(crate) use meaning::hash_of_names;
pub(crate) use measure::{measure_block, measure_lengths};
pub(crate) use opaque::Opaque;
pub(crate) use run_time::Rewrapped;
#[cfg(any(feature = "csv", feature = "parquet"))]
pub(crate) use scan::scan_partition;
pub(crate) use scan::scan_partitions;
#[cfg(any(feature = "csv", feature = "text"))]
pub(crate) use sliced::Sliceable;
pub(crate) use sliced::{Sliced, Slicing};
pub use stream::{BlockRows, Open, Stream};
#[cfg(any(feature = "csv", feature = "parquet", feature = "tar", feature = "text"))]
pub(crate) use stream_info::Hints;
pub(crate) use stream_info::RowSizes;
pub use stream_info::StreamInfo;
pub use subset::{Subset, split, split_stratified, subset};
pub use zip::{Zip, zip};
