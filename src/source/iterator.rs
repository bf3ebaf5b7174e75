//! A stream made of plain iterators.

use super::{Opaque, Open, SourceInfo, Stream, StreamInfo};
use crate::{BoxError, Context, Layout, ReadContext, Row};

type Opener<I> = dyn Fn(usize, u64) -> Result<I, BoxError> + Send + Sync;
type OfItem<T, R> = dyn Fn(&T) -> R + Send + Sync;
pub(super) type FillItem<T, L> =
    dyn Fn(&T, Row<'_, L>, &mut Context<'_>) -> Result<(), BoxError> + Send + Sync;

/// The stream that [`from_iter`] and [`from_seekable_iter`] make.
pub struct FromIter<L: Layout, I: Iterator> {
    partitions: usize,
    layout: L,
    open: Box<Opener<I>>,
    position: Option<fn(&I) -> u64>,
    fill: Box<FillItem<I::Item, L>>,
    keep: Vec<Box<OfItem<I::Item, bool>>>,
    reads_in_parallel: bool,
    /// All but the size of a block, which follows from that of an item.
    info: StreamInfo,
    typical_item_bytes: u64,
    item_bytes: Option<Box<OfItem<I::Item, u64>>>,
    sample_name: Option<Box<OfItem<I::Item, String>>>,
    partition_name: Option<Box<dyn Fn(usize) -> String + Send + Sync>>,
}

/// A stream from a function that opens partition *n* as an iterator, finite or endless.
///
/// By default the iterators run one at a time and `fill` runs in parallel, so put the heavy work there. For
/// items that can fail, yield `Result`s and return their errors from `fill`. Resume replays the
/// partitions that were open, without filling.
///
/// ```
/// use batchwell::{Field, Loader, from_iter};
///
/// let layout = Field::<u64, _>::new("n", []);
/// let numbers = from_iter(3, layout, |part| Ok(10 * part as u64..10 * part as u64 + 2), |n, mut out, _| {
///     out.fill(*n);
///     Ok(())
/// });
/// let batch = Loader::builder(numbers).build()?.epoch(0).next().unwrap()?;
/// assert_eq!(batch.views().to_vec(), [0, 1, 10, 11, 20, 21]);
/// # Ok::<(), batchwell::Error>(())
/// ```
pub fn from_iter<L, I, F>(
    partitions: usize,
    layout: L,
    open: impl Fn(usize) -> Result<I, BoxError> + Send + Sync + 'static,
    fill: F,
) -> FromIter<L, I>
where
    L: Layout,
    I: Iterator<Item: Send + Sync> + Send + 'static,
    F: Fn(&I::Item, Row<'_, L>, &mut Context<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
{
    let open = move |partition, _| open(partition);
    FromIter { position: None, ..from_seekable_iter(partitions, layout, open, |_| 0, fill) }
}

/// Like [`from_iter`], for iterators that can go back to a position, so that resume need not replay.
///
/// `position` tells where an iterator stands: a byte offset, say. `open` gets the partition and
/// such a position, or 0 for the start.
pub fn from_seekable_iter<L, I, F>(
    partitions: usize,
    layout: L,
    open: impl Fn(usize, u64) -> Result<I, BoxError> + Send + Sync + 'static,
    position: fn(&I) -> u64,
    fill: F,
) -> FromIter<L, I>
where
    L: Layout,
    I: Iterator<Item: Send + Sync> + Send + 'static,
    F: Fn(&I::Item, Row<'_, L>, &mut Context<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
{
    FromIter {
        partitions,
        layout,
        open: Box::new(open),
        position: Some(position),
        fill: Box::new(fill),
        keep: Vec::new(),
        reads_in_parallel: false,
        info: StreamInfo::default(),
        typical_item_bytes: 0,
        item_bytes: None,
        sample_name: None,
        partition_name: None,
    }
}

impl<L: Layout, I: Iterator> FromIter<L, I> {
    /// Keeps the items that pass. Batches stay full.
    pub fn filter(mut self, keep: impl Fn(&I::Item) -> bool + Send + Sync + 'static) -> Self {
        self.keep.push(Box::new(keep));
        self
    }

    /// Takes this many items from an iterator at a time; the default is 256. Lower it for large ones.
    pub fn block_rows(mut self, rows: usize) -> Self {
        self.info.block_rows = rows.max(1);
        self
    }

    /// Says that opening a partition again would not give the same items, as with a pipe or a
    /// queue. Resume and sharding are then refused, and a pass that runs short of memory fails where
    /// it would otherwise open its partitions again.
    pub fn read_once(mut self) -> Self {
        self.info.reproducible = false;
        self
    }

    /// Lets several partitions' iterators run at the same time, and ahead of their turn.
    pub fn parallel_reads(mut self) -> Self {
        self.reads_in_parallel = true;
        self
    }

    /// States the memory that items own, such as a `Vec`'s contents: of a `typical` one for the
    /// plan, and of `each` for the budget. Without this, only `size_of` an item is counted.
    ///
    /// A shuffle window then ends early if its items are much larger than typical, so adding this
    /// can change a shuffled order.
    pub fn item_bytes(
        mut self,
        typical: u64,
        each: impl Fn(&I::Item) -> u64 + Send + Sync + 'static,
    ) -> Self {
        self.typical_item_bytes = typical;
        self.item_bytes = Some(Box::new(each));
        self
    }

    /// States other sizes and a fingerprint, as [`FromFn::with_info`](crate::FromFn::with_info) does.
    pub fn with_info(mut self, change: impl FnOnce(&mut SourceInfo)) -> Self {
        change(&mut self.info.source);
        self
    }

    /// Names an item in error messages, besides its number and partition.
    pub fn sample_names(
        mut self,
        name: impl Fn(&I::Item) -> String + Send + Sync + 'static,
    ) -> Self {
        self.sample_name = Some(Box::new(name));
        self
    }

    /// Names a partition in error messages, in place of its number.
    pub fn partition_names(
        mut self,
        name: impl Fn(usize) -> String + Send + Sync + 'static,
    ) -> Self {
        self.partition_name = Some(Box::new(name));
        self
    }
}

/// An iterator, and whether it has ended: not every iterator may be asked again after that.
pub struct Items<I>(I, bool);

impl<L, I> Stream for FromIter<L, I>
where
    L: Layout,
    I: Iterator<Item: Send + Sync> + Send + 'static,
{
    type Layout = L;
    type Reader = Items<I>;
    type Block = Opaque<Vec<I::Item>>;
    type State = Opaque;

    fn layout(&self) -> L {
        self.layout.clone()
    }

    fn partitions(&self) -> usize {
        self.partitions
    }

    fn open(&self, request: Open<Items<I>>) -> Result<Items<I>, BoxError> {
        drop(request.spare);
        Ok(Items((self.open)(request.partition, request.position.unwrap_or(0))?, false))
    }

    fn read(
        &self,
        Items(items, ended): &mut Items<I>,
        Opaque(block): &mut Self::Block,
        cx: &ReadContext<'_>,
    ) -> Result<usize, BoxError> {
        block.clear();
        while block.is_empty() && !*ended {
            cx.interrupt.check()?;
            block.extend(items.take(self.info.block_rows));
            *ended = block.len() < self.info.block_rows;
            self.keep.iter().for_each(|keep| block.retain(keep));
        }
        Ok(block.len())
    }

    fn position(&self, Items(items, _): &Items<I>) -> Option<u64> {
        self.position.map(|position| position(items))
    }

    fn state(&self) -> Result<Opaque, BoxError> {
        Ok(Opaque(()))
    }

    fn fill(
        &self,
        Opaque(block): &Self::Block,
        row: usize,
        out: Row<'_, L>,
        _: &mut Opaque,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        (self.fill)(&block[row], out, cx)
    }

    fn block_bytes(&self, Opaque(block): &Self::Block) -> Option<u64> {
        let owned = block.iter().map(self.item_bytes.as_ref()?);
        Some(owned.fold(size_of_val(&block[..]) as u64, u64::saturating_add))
    }

    fn reads_in_parallel(&self) -> bool {
        self.reads_in_parallel
    }

    fn describe(&self, partition: usize) -> Option<String> {
        self.partition_name.as_ref().map(|name| name(partition))
    }

    fn describe_sample(&self, Opaque(block): &Self::Block, row: usize) -> Option<String> {
        self.sample_name.as_ref().map(|name| name(&block[row]))
    }

    fn info(&self) -> StreamInfo {
        let item_bytes = self.typical_item_bytes.saturating_add(size_of::<I::Item>() as u64);
        let block_bytes = item_bytes.saturating_mul(self.info.block_rows as u64);
        StreamInfo { block_bytes, ..self.info.clone() }
    }
}

debug_by_name!(FromIter<L, I>, L: Layout, I: Iterator);
