//! Used blocks, kept so that a stream can read into their allocations again.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use crate::memory::{Reclaim, Recycler};
use crate::source::Block;
use crate::system::lock;

/// How many of the oldest blocks are looked at to find one that no batch uses any more.
const LOOKED_AT: usize = 8;

pub(super) struct BlockPool {
    recycler: Arc<Recycler>,
    /// Batches in flight may still use them.
    blocks: Mutex<VecDeque<Arc<Block>>>,
}

impl BlockPool {
    pub fn new(recycler: &Arc<Recycler>) -> Arc<Self> {
        let pool = Arc::new(Self { recycler: Arc::clone(recycler), blocks: Mutex::default() });
        let keeper = Arc::downgrade(&pool);
        recycler.account().budget().add_keeper(keeper);
        pool
    }

    /// A block that has no other owner.
    pub fn take(&self) -> Option<Arc<Block>> {
        let mut blocks = lock(&self.blocks);
        let is_free = |block: &mut Arc<Block>| Arc::get_mut(block).is_some();
        let at = blocks.iter_mut().take(LOOKED_AT).position(is_free)?;
        blocks.remove(at)
    }

    pub fn keep(&self, block: Arc<Block>) {
        // If blocks that once held far more were kept, they would all grow to the largest size.
        let is_wasteful = block.reservation.bytes() > block.bytes + block.bytes / 4 + (16 << 10);
        if !is_wasteful && self.recycler.in_use() <= self.recycler.allowance() {
            lock(&self.blocks).push_back(block);
        }
    }

    /// The memory of the blocks that no batch uses any more.
    pub fn free_bytes(&self) -> u64 {
        let blocks = lock(&self.blocks);
        let free = blocks.iter().filter(|block| Arc::strong_count(block) == 1);
        free.map(|block| block.reservation.bytes()).sum()
    }
}

impl Reclaim for BlockPool {
    fn reclaim(&self, _: &dyn Fn() -> bool) {
        let blocks = std::mem::take(&mut *lock(&self.blocks));
        drop(blocks);
    }
}
