//! A source that is read from front to back.

use std::ops::Range;

use super::{Ahead, Counted, Edit, Picks, StreamInfo};
use crate::{BoxError, Context, Layout, ReadContext, Result, Row, RowsMut};

/// Samples that come in partitions, each of which is read in order, a block at a time.
///
/// A pass reads one block at a time, unless the stream [`reads_in_parallel`](Self::reads_in_parallel);
/// filling rows from blocks is always parallel. Every pass opens its own partitions, which must give
/// the same blocks each time. [`from_iter`](crate::from_iter) makes a
/// stream from plain iterators, and is usually all you need.
///
/// ```
/// use batchwell::{BoxError, Context, Field, Loader, Open, ReadContext, Row, Stream, ndarray::Ix0};
///
/// struct Digits(Vec<&'static str>);
///
/// impl Stream for Digits {
///     type Layout = Field<u8, Ix0>;
///     type Reader = std::slice::Chunks<'static, u8>;
///     type Block = Vec<u8>;
///     type State = ();
///
///     fn layout(&self) -> Self::Layout {
///         Field::new("digit", [])
///     }
///     fn partitions(&self) -> usize {
///         self.0.len()
///     }
///     fn open(&self, request: Open<Self::Reader>) -> Result<Self::Reader, BoxError> {
///         Ok(self.0[request.partition].as_bytes().chunks(2))
///     }
///     fn read(&self, reader: &mut Self::Reader, block: &mut Vec<u8>, _: &ReadContext<'_>) -> Result<usize, BoxError> {
///         reader.next().unwrap_or_default().clone_into(block);
///         Ok(block.len())
///     }
///     fn state(&self) -> Result<(), BoxError> {
///         Ok(())
///     }
///     fn fill(&self, block: &Vec<u8>, row: usize, mut out: Row<'_, Self::Layout>, _: &mut (), _: &mut Context<'_>) -> Result<(), BoxError> {
///         out.fill(block[row] - b'0');
///         Ok(())
///     }
/// }
///
/// let batch = Loader::builder(Digits(vec!["314", "15"])).build()?.epoch(0).next().unwrap()?;
/// assert_eq!(batch.views().to_vec(), [3, 1, 4, 1, 5]);
/// # Ok::<(), batchwell::Error>(())
/// ```
pub trait Stream: Send + Sync + 'static {
    /// The fields of a sample.
    type Layout: Layout;
    /// An open partition.
    type Reader: Send + 'static;
    /// Some rows in memory. Blocks are reused, so keep their allocations.
    type Block: Default + Send + Sync + 'static;
    /// What each worker keeps between samples.
    type State: Send + 'static;

    /// The fields of a sample. They must not change.
    fn layout(&self) -> Self::Layout;

    /// The number of partitions.
    fn partitions(&self) -> usize;

    /// The rows in a partition, if known. With all of them known, ranks take equal steps.
    fn partition_len(&self, partition: usize) -> Option<u64> {
        let _ = partition;
        None
    }

    /// Opens a partition: at its start, or at a position that [`position`](Self::position) gave.
    fn open(&self, request: Open<Self::Reader>) -> Result<Self::Reader, BoxError>;

    /// Replaces the contents of `block` with the next rows and returns their number; 0 is the end.
    ///
    /// # Errors
    /// An error here ends the pass. To let the error policy skip a bad row, keep it in the block
    /// and fail in [`fill`](Self::fill).
    fn read(
        &self,
        reader: &mut Self::Reader,
        block: &mut Self::Block,
        cx: &ReadContext<'_>,
    ) -> Result<usize, BoxError>;

    /// Passes over the next block without reading it and returns its rows, if that is possible and
    /// they are no more than `at_most`.
    fn skip(&self, reader: &mut Self::Reader, at_most: u64) -> Option<usize> {
        let _ = (reader, at_most);
        None
    }

    /// Where the next block starts, if `open` can return there. Otherwise resume replays.
    fn position(&self, reader: &Self::Reader) -> Option<u64> {
        let _ = reader;
        None
    }

    /// The memory that a block's rows take, for a stream whose rows can be much larger than
    /// [`info`](Self::info) expects. The memory budget is then charged with it, and a shuffle window
    /// ends early once it is well over its planned size. Answer for every block or for none.
    fn block_bytes(&self, block: &Self::Block) -> Option<u64> {
        let _ = block;
        None
    }

    /// Whether a pass may open and read several partitions at the same time, and ahead of their
    /// turn. The batches are the same either way.
    fn reads_in_parallel(&self) -> bool {
        false
    }

    /// Starts to fetch the first bytes of partitions that will soon be read one after another, and
    /// returns at once. A pass calls it if [`SourceInfo::fetch_bytes`](crate::SourceInfo::fetch_bytes)
    /// is set, and keeps the result until the last of them has given its first block. Reading must
    /// work without it too, and is where a failure is reported.
    fn fetch_ahead(&self, partitions: Range<usize>) -> Ahead {
        let _ = partitions;
        Ahead::default()
    }

    /// Makes one worker's state.
    fn state(&self) -> Result<Self::State, BoxError>;

    /// Writes one row of a block into the batch, as [`Dataset::fill`](crate::Dataset::fill) does.
    fn fill(
        &self,
        block: &Self::Block,
        row: usize,
        out: Row<'_, Self::Layout>,
        state: &mut Self::State,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError>;

    /// A shortcut for tiny samples, as [`Dataset::fill_rows`](crate::Dataset::fill_rows) is.
    fn fill_rows(&self, rows: BlockRows<'_, Self::Block>, out: RowsMut<'_, Self::Layout>) -> bool {
        let _ = (rows, out);
        false
    }

    /// What error messages call a partition: its file, say.
    fn describe(&self, partition: usize) -> Option<String> {
        let _ = partition;
        None
    }

    /// What error messages call one row of a block, besides its number and partition: its key, say.
    fn describe_sample(&self, block: &Self::Block, row: usize) -> Option<String> {
        let _ = (block, row);
        None
    }

    /// What the memory plan, the shuffle and checkpoints should know.
    fn info(&self) -> StreamInfo {
        StreamInfo::default()
    }

    /// Runs `edit` on each sample after it is filled.
    fn edit<F>(self, edit: F) -> Edit<Self, F>
    where
        Self: Sized,
        F: Fn(Row<'_, Self::Layout>, &mut Context<'_>) -> Result<(), BoxError>
            + Send
            + Sync
            + 'static,
    {
        Edit { inner: self, edit }
    }

    /// Reads every partition of unknown length once, in parallel, to count its rows. The stream
    /// then has a known length, and ranks take equal steps. An endless one never finishes this.
    ///
    /// # Errors
    /// If a partition cannot be read.
    fn counted(self) -> Result<Counted<Self>>
    where
        Self: Sized,
    {
        Counted::new(self)
    }

    /// Reads every block into memory, which makes the stream a dataset: it can then be shuffled
    /// fully, split, weighted and bucketed.
    ///
    /// # Errors
    /// If a partition cannot be read, or the blocks would not fit the machine's memory.
    fn load(self) -> Result<super::Loaded<Self>>
    where
        Self: Sized,
    {
        super::Loaded::new(self)
    }
}

/// A request to open a partition.
#[derive(Debug)]
#[non_exhaustive]
pub struct Open<R> {
    /// The partition's number.
    pub partition: usize,
    /// The epoch for which it is opened. In the elastic order, how often the data has been gone through.
    pub epoch: u64,
    /// Where to start, if not at the beginning.
    pub position: Option<u64>,
    /// The number of rows before that position.
    pub rows_before: u64,
    /// A reader that this pass has finished with, whose buffers may be reused.
    pub spare: Option<R>,
    /// The loader's seed, if it shuffles.
    pub(crate) shuffle_seed: Option<u64>,
    /// False if a step has changed the rows, so that `rows_before` tells nothing of the stored ones.
    pub(crate) knows_rows_before: bool,
    /// Only the records that start within these bytes are wanted. See `Slicing`.
    pub(crate) slice: Option<std::ops::Range<u64>>,
}

impl<R> Open<R> {
    pub(crate) fn start(partition: usize) -> Self {
        Self {
            partition,
            epoch: 0,
            position: None,
            rows_before: 0,
            spare: None,
            shuffle_seed: None,
            knows_rows_before: true,
            slice: None,
        }
    }

    /// The same request for a stream that this one wraps, whose reader is of another type.
    pub fn map_spare<T>(self, convert: impl FnOnce(R) -> Option<T>) -> Open<T> {
        Open {
            partition: self.partition,
            epoch: self.epoch,
            position: self.position,
            rows_before: self.rows_before,
            spare: self.spare.and_then(convert),
            shuffle_seed: self.shuffle_seed,
            knows_rows_before: self.knows_rows_before,
            slice: self.slice,
        }
    }
}

/// The block and the row that each of some consecutive batch rows comes from, as an iterator.
pub struct BlockRows<'a, B> {
    pub(super) picks: Picks<'a>,
    /// The last row's block, with its place among the picks' blocks. The next row mostly has the same.
    pub(super) last: Option<(u32, &'a B)>,
}

impl<B> Clone for BlockRows<'_, B> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<'a, B: 'static> Iterator for BlockRows<'a, B> {
    type Item = (&'a B, usize);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let row = *self.picks.indices.split_off_first()?;
        let place = *self.picks.block_of.split_off_first()?;
        let block = match self.last {
            Some((last, block)) if last == place => block,
            _ => self.picks.blocks[place as usize]
                .innermost()
                .expect("a stream fills from its own blocks"),
        };
        self.last = Some((place, block));
        Some((block, row))
    }
}

debug_by_name!(BlockRows<'_, B>, B);
