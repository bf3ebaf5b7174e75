//! A stream's block without its type.

use std::any::Any;
use std::sync::Arc;

use crate::Error;
use crate::error::catch;
use crate::memory::Reservation;
use crate::system::interrupt::Interrupt;

/// Some rows of a partition, and where they came from.
pub(crate) struct Block {
    pub data: Box<dyn Any + Send + Sync>,
    /// Which of the mixed streams it belongs to.
    pub source: usize,
    pub partition: usize,
    pub rows: usize,
    /// The number of its first row within the partition.
    pub first_row: u64,
    /// The number of its first row as origins report it.
    pub first_index: u64,
    /// The memory of the rows that it holds now, unless `data` has reserved that itself.
    pub bytes: u64,
    /// What the stream says that it weighs, or 0.
    pub weight: u64,
    /// Each row's length, under buckets.
    pub lengths: Vec<u32>,
    /// Covers the most that it has ever held, since a reused block keeps its allocations.
    pub reservation: Reservation,
    /// The pass that is told if dropping `data` panics.
    pub owner: Option<Arc<Interrupt>>,
}

impl Block {
    /// Its data. A stream that was erased and wrapped again has its own block inside another.
    #[inline]
    pub(super) fn innermost<B: 'static>(&self) -> Option<&B> {
        let mut block = self;
        loop {
            if let Some(data) = block.data.downcast_ref() {
                return Some(data);
            }
            block = block.data.downcast_ref::<Option<Self>>()?.as_ref()?;
        }
    }

    /// What a block costs besides its rows: this struct, and its places in lists.
    pub const OVERHEAD_BYTES: u64 = 256;

    pub fn new(data: Box<dyn Any + Send + Sync>) -> Self {
        Self {
            data,
            source: 0,
            partition: 0,
            rows: 0,
            first_row: 0,
            first_index: 0,
            bytes: 0,
            weight: 0,
            lengths: Vec::new(),
            reservation: Reservation::default(),
            owner: None,
        }
    }
}

impl Drop for Block {
    // Any worker may drop a block, at a point where unwinding would abort the process.
    fn drop(&mut self) {
        let Some(owner) = &self.owner else { return };
        let data = std::mem::replace(&mut self.data, Box::new(()));
        let dropped = catch(|| {
            drop(data);
            Ok(())
        });
        if let Err(panic) = dropped {
            owner.report_stray_panic(Error::at("dropping a block", panic));
        }
    }
}
