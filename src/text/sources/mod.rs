//! The manual's sources of text. Each puts a container and outputs together, as `open` does.

mod files;
#[cfg(any(feature = "csv", feature = "parquet"))]
mod table;
mod token_file;

pub use files::TextFiles;
pub use token_file::TokenFile;

pub use crate::lines::LineStream as TokenizedStream;
