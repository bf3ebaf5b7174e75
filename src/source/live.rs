//! A stream that takes what a channel brings.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use super::iterator::FillItem;
use super::{Opaque, Open, Stream, StreamInfo};
use crate::system::lock;
use crate::{BoxError, Context, Error, Layout, ReadContext, Row};

/// The stream that [`live`] makes.
pub struct Live<L: Layout, T> {
    receiver: Mutex<Receiver<T>>,
    layout: L,
    fill: Box<FillItem<T, L>>,
}

/// A stream of whatever arrives on a channel, until every sender is gone.
///
/// It is **not reproducible**: resume and sharding are refused, and a pass that is dropped loses
/// the items that it had prefetched.
pub fn live<L, T, F>(receiver: Receiver<T>, layout: L, fill: F) -> Live<L, T>
where
    L: Layout,
    T: Send + Sync + 'static,
    F: Fn(&T, Row<'_, L>, &mut Context<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
{
    Live { receiver: Mutex::new(receiver), layout, fill: Box::new(fill) }
}

impl<L: Layout, T: Send + Sync + 'static> Stream for Live<L, T> {
    type Layout = L;
    type Reader = Opaque;
    // One item to a block, so that nothing is taken from the channel before a batch needs it.
    type Block = Opaque<Option<T>>;
    type State = Opaque;

    fn layout(&self) -> L {
        self.layout.clone()
    }

    fn partitions(&self) -> usize {
        1
    }

    fn open(&self, _: Open<Opaque>) -> Result<Opaque, BoxError> {
        Ok(Opaque(()))
    }

    fn read(
        &self,
        _: &mut Opaque,
        Opaque(block): &mut Self::Block,
        cx: &ReadContext<'_>,
    ) -> Result<usize, BoxError> {
        while !cx.is_cancelled() {
            match lock(&self.receiver).recv_timeout(Duration::from_millis(50)) {
                Err(RecvTimeoutError::Timeout) => {}
                received => {
                    *block = received.ok();
                    return Ok(block.iter().len());
                }
            }
        }
        Err(Error::cancelled().into())
    }

    fn state(&self) -> Result<Opaque, BoxError> {
        Ok(Opaque(()))
    }

    fn fill(
        &self,
        Opaque(block): &Self::Block,
        _: usize,
        out: Row<'_, L>,
        _: &mut Opaque,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        (self.fill)(block.as_ref().ok_or("the block is empty")?, out, cx)
    }

    fn describe(&self, _: usize) -> Option<String> {
        Some("the live feed".to_owned())
    }

    fn info(&self) -> StreamInfo {
        let block_bytes = size_of::<T>() as u64;
        StreamInfo {
            block_rows: 1,
            block_bytes,
            shuffle_window: 1024,
            reproducible: false,
            ..StreamInfo::default()
        }
    }
}

debug_by_name!(Live<L, T>, L: Layout, T);
