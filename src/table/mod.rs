//! Parquet and CSV, streamed in constant memory or loaded whole.
//!
//! ```no_run
//! use batchwell::Loader;
//! use batchwell::table::{Column, Table, scalar, vector};
//!
//! let clicks = Table::open("clicks/")?.select((
//!     vector::<f32>("dense", ["price".into(), Column::new("age").fill_null(0.0)]),
//!     vector::<i64>("ids", ["item".into(), Column::new("city").hashed(1 << 20)]),
//!     scalar::<f32>("label", "clicked"),
//! ))?;
//! let loader = Loader::builder(clicks).batch_size(8192).shuffle(true).build()?;
//! for batch in loader.endless() {
//!     let batch = batch?;
//!     let (dense, ids, labels) = batch.views();
//! }
//! # Ok::<(), batchwell::Error>(())
//! ```

mod cells;
mod convert;
#[cfg(feature = "csv")]
mod csv;
mod find;
mod handle;
mod memory;
mod number;
mod panels;
#[cfg(feature = "parquet")]
mod parquet;
mod record;
mod scan;
mod schema;
mod select;
mod stream;
mod vocabulary;
mod windows;

#[cfg(feature = "csv")]
pub use csv::CsvOptions;
pub use handle::Table;
pub use record::Record;
pub use schema::{ColumnInfo, ColumnKind};
pub use select::{Column, Group, Selection, ragged, scalar, vector};
pub use stream::TableStream;
pub use vocabulary::Vocabulary;
pub use windows::{SlidingWindows, Windows};
