//! Where a line, a passage or an element of a JSON array lies in its file.

use crate::record::Edges;

pub(super) struct Line {
    /// From 1.
    pub number: Option<u64>,
    /// In the file, unless it is decoded.
    pub offset: Option<u64>,
    /// None if it is over the limit.
    pub len: Option<usize>,
    pub edges: Edges,
    /// How many came before it since the reader was opened.
    pub row: u64,
}
