//! Parquet, CSV and Arrow, streamed in constant memory or loaded whole.
//!
//! ```
//! # #[cfg(feature = "csv")] {
//! # let folder = tempfile::tempdir()?;
//! # std::env::set_current_dir(&folder)?;
//! # std::fs::create_dir("clicks")?;
//! # std::fs::write("clicks/0.csv", "price,age,item,city,clicked\n9.5,,7,Oslo,1\n")?;
//! use batchwell::Loader;
//! use batchwell::table::{Column, Table, scalar, vector};
//!
//! let clicks = Table::open("clicks/")?.select((
//!     vector::<f32>("dense", ["price".into(), Column::new("age").fill_null(0.0)]),
//!     vector::<i64>("ids", ["item".into(), Column::new("city").hashed(1 << 20)]),
//!     scalar::<f32>("label", "clicked"),
//! ))?;
//! let loader = Loader::builder(clicks).batch_size(8192).shuffle(true).build()?;
//! for batch in loader.epoch(0) {
//!     let batch = batch?;
//!     let (dense, ids, labels) = batch.views();
//!     assert_eq!((dense.ncols(), ids.ncols(), labels[0]), (2, 2, 1.0));
//! }
//! # }
//! # Ok::<(), batchwell::BoxError>(())
//! ```

// A `Format` (`parquet`, `arrow` or `csv`) makes a `Scan` of some columns. The scan yields `Piece`s,
// `filtered` drops rows from them, and `TableStream` writes what is left into batches.
//
// | Word | Meaning |
// |---|---|
// | Partition | What a scan opens: a CSV file, an Arrow record batch, or a range of a Parquet row group |
// | Block | The rows of one read. It has one piece, or for CSV several, which threads split side by side |
// | Piece | Consecutive decoded rows, with one `Cells` for each column |
// | Slot | The index of a value in its `Cells`. A plain column has one for each row, a list one for each item |
// | Single | An `f32` |
// | Rules | The `Column` that says how values become numbers: fill value, ids, scaling |
// | Placement | Where a column's values go among the bytes of a converted row |
// | Broken row | One that could not be split into columns, or that a filter could not judge |
// | Fault | Why a row could not be converted. It is reported when the row is filled |

// Only `open` uses all of this.
#![cfg_attr(not(feature = "open"), allow(dead_code))]

#[cfg(feature = "arrow")]
mod arrow;
mod by_row;
mod cells;
mod column;
mod container;
mod convert;
#[cfg(feature = "csv")]
mod csv;
mod faults;
mod filtered;
mod find;
mod handle;
mod judging;
#[cfg(feature = "parquet")]
mod merge;
#[cfg(feature = "text")]
mod nested;
mod notes;
mod number;
#[cfg(feature = "parquet")]
mod parquet;
mod piece;
mod record;
mod row_plan;
mod rows;
mod scan;
mod schema;
mod select;
mod statistics;
mod stream;
mod strings;
mod vocabulary;
mod windows;

pub use column::Column;
#[cfg(feature = "csv")]
pub use csv::CsvOptions;
pub use handle::Table;
pub use record::Record;
pub use schema::{ColumnInfo, ColumnKind};
#[cfg(feature = "open")]
pub(crate) use select::group_of;
pub use select::{Group, Selection, columns, ragged, scalar, vector};
pub use statistics::ColumnStatistics;
pub use stream::TableStream;
pub use vocabulary::Vocabulary;
pub use windows::{SlidingWindows, Windows};
