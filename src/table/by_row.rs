//! A mapped table as a dataset, which reads each row when it is needed.

use super::cells::Cells;
use super::piece::Piece;
use super::stream::{FillMode, TableBlock};
use super::{Record, TableStream};
use crate::source::Opaque;
use crate::{BoxError, Context, Dataset, Layout, Result, Row, SourceInfo, Stage, Stream};

/// A worker keeps the cells of a row for the next, unless they have grown past this.
const KEPT_BYTES: u64 = 256 << 10;

pub(crate) struct ByRow<L: Layout> {
    stream: TableStream<L>,
    /// The rows up to the end of each partition.
    ends: Vec<u64>,
}

impl<L: Layout> TableStream<L> {
    /// Only for a table that is mapped.
    pub(crate) fn by_row(self) -> ByRow<L> {
        let mut end = 0;
        let ends = (0..self.partitions()).map(|partition| {
            end += self.partition_len(partition).unwrap_or(0);
            end
        });
        ByRow { ends: ends.collect(), stream: self }
    }
}

impl<L: Layout> ByRow<L> {
    fn locate(&self, index: usize) -> (usize, u64) {
        let partition = self.ends.partition_point(|&end| end <= index as u64);
        (partition, index as u64 - partition.checked_sub(1).map_or(0, |before| self.ends[before]))
    }

    fn read(
        &self,
        index: usize,
        block: &mut TableBlock,
        cx: &Context<'_>,
    ) -> Result<u64, BoxError> {
        cx.stage(Stage::Read);
        let (partition, row) = self.locate(index);
        block.pieces.resize_with(1, Piece::default);
        self.stream.scan.read_row(partition, row, &mut block.pieces[0])?;
        block.pieces[0].partition = partition;
        let bytes = block.pieces[0].columns.iter().map(Cells::held_bytes).sum();
        if bytes > KEPT_BYTES {
            cx.reserve(bytes)?;
        }
        Ok(bytes)
    }

    /// Shows `visit` a row of the columns that the stream was made of.
    pub(super) fn with_record(
        &self,
        index: usize,
        cx: &mut Context<'_>,
        visit: impl FnOnce(Record<'_>, &mut Context<'_>) -> Result<(), BoxError>,
    ) -> Result<(), BoxError> {
        let mut block = TableBlock::default();
        self.read(index, &mut block, cx)?;
        visit(block.record(0, self.stream.columns())?, cx)
    }
}

impl<L: Layout> Dataset for ByRow<L> {
    type Layout = L;
    type State = TableBlock;

    fn len(&self) -> usize {
        self.ends.last().map_or(0, |&end| end as usize)
    }

    fn layout(&self) -> L {
        self.stream.layout()
    }

    fn state(&self) -> Result<TableBlock, BoxError> {
        Ok(TableBlock::default())
    }

    fn fill(
        &self,
        index: usize,
        out: Row<'_, L>,
        block: &mut TableBlock,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let bytes = self.read(index, block, cx)?;
        if let FillMode::Selected(selected) = &self.stream.fill_mode {
            selected.format.convert_one(&block.pieces[0], &mut block.rows)?;
        }
        let filled = self.stream.fill(block, 0, out, &mut Opaque(()), cx);
        if bytes > KEPT_BYTES {
            *block = TableBlock::default();
        }
        filled
    }

    fn describe(&self, index: usize) -> Option<String> {
        self.stream.describe(self.locate(index).0)
    }

    fn info(&self) -> SourceInfo {
        self.stream.info().source
    }
}
