//! A fast, deterministic data loader with flat memory.
//!
//! A [`Dataset`] or a [`Stream`] writes each sample straight into its row of a batch that already
//! exists, on a pool of threads. The [`Batch`] is reused when the trainer drops it.
//!
//! ```
//! use batchwell::{Field, Loader, from_fn};
//!
//! let layout = (Field::<f32, _>::new("x", [16]), Field::<i64, _>::new("label", []));
//! let noise = from_fn(1000, layout, |index, (mut x, mut label), cx| {
//!     x.map_inplace(|x| *x = cx.rng().random());
//!     label.fill(index as i64 % 10);
//!     Ok(())
//! });
//! let loader = Loader::builder(noise).batch_size(100).shuffle(true).seed(7).build()?;
//! for epoch in loader.epochs(0..2) {
//!     for batch in epoch {
//!         let batch = batch?;
//!         let (x, labels) = batch.views(); // ArrayView2<f32>, ArrayView1<i64>
//!         assert_eq!((x.dim(), labels.dim()), ((100, 16), 100));
//!     }
//! }
//! # Ok::<(), batchwell::Error>(())
//! ```
//!
//! Start at [`Loader`] and [`LoaderBuilder`]. The modules read files, each behind its feature,
//! and the module `open` makes a source of any of them from a path and plain options.
//! `ndarray` 0.17, `bumpalo` 3, `half` 2, `serde` 1 and `bytemuck` 1 are part of this API.

/// Implements `Debug` by name alone, for a type whose contents are closures or bulk data.
macro_rules! debug_by_name {
    ($name:ident $(<$($argument:tt),*>)? $(, $($parameters:tt)+)?) => {
        impl $(<$($parameters)+>)? std::fmt::Debug for $name $(<$($argument),*>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}

/// Calls a macro once for each size of tuple, with a type name and an index for each element.
macro_rules! for_each_tuple {
    ($each:ident) => {
        $each!(A 0);
        $each!(A 0, B 1);
        $each!(A 0, B 1, C 2);
        $each!(A 0, B 1, C 2, D 3);
        $each!(A 0, B 1, C 2, D 3, E 4);
        $each!(A 0, B 1, C 2, D 3, E 4, F 5);
        $each!(A 0, B 1, C 2, D 3, E 4, F 5, G 6);
        $each!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7);
    };
}

#[cfg(feature = "array")]
pub mod array;
#[cfg(feature = "audio")]
pub mod audio;
#[cfg(feature = "image")]
pub mod image;
#[cfg(any(feature = "burn-0-22", feature = "candle-0-11"))]
pub mod interop;
#[cfg(feature = "open")]
pub mod open;
pub mod storage;
#[cfg(any(feature = "csv", feature = "parquet"))]
pub mod table;
#[cfg(feature = "tar")]
pub mod tar;
#[cfg(feature = "text")]
pub mod text;

mod batch;
mod context;
mod disk_store;
mod engine;
mod error;
#[cfg(any(feature = "audio", feature = "image"))]
mod folder;
#[cfg(feature = "open")]
mod lerobot;
#[cfg(feature = "text")]
mod lines;
mod loader;
#[cfg(feature = "open")]
mod manifest;
#[cfg(all(doctest, feature = "open"))]
mod manual;
mod memory;
mod message;
mod order;
mod prepare;
#[cfg(feature = "_records")]
mod record;
mod source;
mod sync;
mod system;
#[cfg(any(feature = "audio", feature = "image", feature = "text"))]
mod values;

pub use batch::{
    BufferEvent, Content, DType, DynLayout, Element, Field, FieldMut, FieldSpec, FieldView, Fields,
    FieldsMut, Layout, Padding, Ragged, RaggedRow, RaggedView, RawField, Row, RowsMut, TypedLayout,
    Views, ViewsMut,
};
pub use context::{Context, ReadContext, Stage};
pub use disk_store::DiskStore;
pub use engine::{OnError, Origin, Pool, RowKind, SlowSample, Stats};
pub use error::{BoxError, Error, ErrorKind, Result};
pub use half::{bf16, f16};
pub use loader::{Batch, Batches, Checkpoint, Epochs, Loader, LoaderBuilder, MemoryPlan, Pass};
#[cfg(feature = "open")]
pub use open::{fields, open};
pub use order::{Buckets, Order, Random, RandomRange, Rng, Shard, Uneven};
pub use prepare::{Preparation, PreparationProgress};
#[cfg(feature = "_records")]
pub use record::filter::Filter;
pub use source::{
    Ahead, ArrayDataset, BlockRows, BoxedDataset, Concat, Counted, Dataset, Edit, FromFn, FromIter,
    IntoSource, Live, Loaded, Open, Source, SourceInfo, Stream, StreamInfo, Subset, Zip, concat,
    fill_fn, from_array, from_fn, from_fn_with, from_iter, from_seekable_iter, live, mix,
    mix_streams, split, split_stratified, subset, zip,
};
pub use system::{ByteSize, CancelHandle};
// Only the program and the Python package need these.
pub use {bumpalo, ndarray};
#[doc(hidden)]
pub use {
    message::{Spelling, printable},
    system::{AtomicFile, ResidentMemory},
};
