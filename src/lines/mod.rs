//! Files with a record on each line: plain text, JSON lines, or the elements of a JSON array.

mod container;
mod files;
mod index;
mod json_array;
mod line;
mod passages;
mod reader;
mod stream;

pub(crate) use files::LineFiles;
pub use stream::LineStream;
