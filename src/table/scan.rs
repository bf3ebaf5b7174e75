//! What a file format provides: partitions that yield pieces of decoded columns.

use super::ColumnInfo;
use super::notes::Notes;
use super::piece::Piece;
use crate::record::filter::Clause;
use crate::source::AnyState;
use crate::storage::Files;
use crate::{Ahead, BoxError, Open, ReadContext, Result, StreamInfo};

/// A block holds about this much, so that decoding it stays within the caches.
#[cfg(feature = "parquet")]
// Shuffled orders and stored checkpoints depend on these sizes, so they may never change.
pub(super) const BLOCK_BYTES: u64 = 4 << 20;
/// The default shuffle window holds about this much.
pub(super) const WINDOW_BYTES: u64 = 64 << 20;

/// A column to read.
#[derive(Clone, Copy)]
pub(super) struct ChosenColumn {
    pub position: usize,
    /// It gives one value to an `f32` field, so its floats may be rounded as they are read.
    pub as_f32: bool,
    pub as_json: bool,
    /// A row that is null in it is still a sample, or a step of a series.
    pub nulls_count: bool,
}

impl ChosenColumn {
    pub fn at(position: usize) -> Self {
        Self { position, as_f32: false, as_json: false, nulls_count: false }
    }
}

/// The opened files of a table in one format.
pub(super) trait Format: Send + Sync {
    fn files(&self) -> &Files;
    fn columns(&self) -> &[ColumnInfo];
    fn rows(&self) -> Option<u64>;
    fn notes(&self) -> Option<&Notes> {
        None
    }
    /// Whether the rows by which a column's kind was guessed have no value in it.
    fn starts_blank(&self, _column: &str) -> bool {
        false
    }
    /// Whether its scans obey [`ChosenColumn::as_json`].
    fn gives_json(&self) -> bool {
        false
    }
    /// Whether its scans have [`Scan::read_row`].
    fn is_mapped(&self) -> bool {
        false
    }
    /// `row_bytes` is what a row takes in a block; none if the block keeps the decoded columns.
    fn scan(
        self: std::sync::Arc<Self>,
        columns: Vec<ChosenColumn>,
        row_bytes: Option<u64>,
    ) -> Result<Box<dyn Scan>>;
}

/// The reading half of a [`Stream`](crate::Stream), for some chosen columns.
pub(super) trait Scan: Send + Sync {
    fn partitions(&self) -> usize;
    fn partition_len(&self, _partition: usize) -> Option<u64> {
        None
    }
    fn describe(&self, partition: usize) -> String;
    fn info(&self) -> StreamInfo;
    fn open(&self, request: Open<AnyState>) -> Result<AnyState, BoxError>;
    /// Replaces `pieces` by the next rows, reusing their memory. No rows at all mark the end.
    fn read(
        &self,
        reader: &mut AnyState,
        pieces: &mut Vec<Piece>,
        cx: &ReadContext<'_>,
    ) -> Result<(), BoxError>;
    /// Like `read`, and shows `is_wanted` each piece once its columns from `first_judged` on are there.
    /// If it says no, the others may be left unread.
    fn read_if(
        &self,
        reader: &mut AnyState,
        pieces: &mut Vec<Piece>,
        _first_judged: usize,
        is_wanted: &(dyn Fn(&mut Piece) -> bool + Sync),
        cx: &ReadContext<'_>,
    ) -> Result<(), BoxError> {
        self.read(reader, pieces, cx)?;
        cx.for_each(pieces, |piece| {
            let _read_anyway = piece.rows > 0 && is_wanted(piece);
            Ok(())
        })
    }
    /// False only if metadata shows that no row of a partition passes a clause on a column.
    fn may_pass(&self, _partition: usize, _column: usize, _clause: &Clause) -> bool {
        true
    }
    fn fetch_ahead(&self, partitions: std::ops::Range<usize>) -> Ahead;
    /// Reads one row of a partition.
    fn read_row(&self, _partition: usize, _row: u64, _piece: &mut Piece) -> Result<(), BoxError> {
        Err(crate::Error::config("this table can only be read in order").into())
    }
    fn can_skip(&self) -> bool {
        false
    }
    fn skip(&self, _reader: &mut AnyState, _at_most: u64) -> Option<usize> {
        None
    }
    fn position(&self, _reader: &AnyState) -> Option<u64> {
        None
    }
}
