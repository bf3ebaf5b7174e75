//! What every slot of a loader is made of, and the memory that it takes.

use std::sync::Arc;

use super::plan::BatchPlan;
use crate::FieldSpec;
use crate::batch::{BufferHook, Schema};

/// The default prefetch is at least the square root of this over a batch's bytes, within [`DEFAULT_DEPTH`].
/// Tiny batches need depth to hide the cost of waking threads, and huge ones cannot afford it.
const DEPTH_SCALE: u64 = 320_000_000;
const DEFAULT_DEPTH: (u64, u64) = (2, 64);

/// What the default prefetch depends on, besides the size of a batch.
#[derive(Clone, Copy)]
pub(crate) struct DefaultPrefetch {
    /// The batches that give every thread a row, and a quarter more, since rows end unevenly.
    for_threads: u64,
    /// The memory that those batches may take.
    room: u64,
}

impl DefaultPrefetch {
    pub fn new(threads: usize, batch_size: usize, memory_limit: u64) -> Self {
        let for_threads = (threads + threads / 4).div_ceil(batch_size) as u64;
        Self { for_threads, room: memory_limit / 2 }
    }

    pub fn depth(self, batch_bytes: u64) -> usize {
        let for_size = (DEPTH_SCALE / batch_bytes).isqrt().clamp(DEFAULT_DEPTH.0, DEFAULT_DEPTH.1);
        for_size.max(self.for_threads.min(self.room / batch_bytes)) as usize
    }
}

pub(crate) struct SlotLayout {
    /// What `fill` writes, then the output of each step that changes the layout.
    pub(super) schemas: Vec<Arc<Schema>>,
    hook: Option<BufferHook>,
    /// The budget in tokens, and the most rows that a batch can have under it.
    pub(super) token_budget: Option<(usize, usize)>,
    /// What a new slot reserves.
    pub bytes: u64,
    /// Whether a slot may grow, for samples that are longer than usual.
    pub grows: bool,
}

impl SlotLayout {
    pub fn new(
        schemas: Vec<Arc<Schema>>,
        hook: Option<BufferHook>,
        token_budget: Option<(usize, usize)>,
    ) -> Self {
        // A hook may pin a whole buffer, which makes all its pages resident.
        let token_budget = token_budget.filter(|_| hook.is_none());
        let bytes = slot_bytes(schemas.iter().map(|schema| &**schema), token_budget);
        let grows = schemas.iter().flat_map(|schema| &schema.fields).any(FieldSpec::grows);
        Self { schemas, hook, token_budget, bytes, grows }
    }

    /// Only the last buffer reaches the trainer, so only it is worth pinning.
    pub(super) fn hook_of(&self, stage: usize) -> Option<&BufferHook> {
        self.hook.as_ref().filter(|_| stage + 1 == self.schemas.len())
    }
}

/// Under a token budget, only the pages count that rows can reach.
pub(super) fn slot_bytes<'a>(
    schemas: impl Iterator<Item = &'a Schema>,
    token_budget: Option<(usize, usize)>,
) -> u64 {
    let (mut rows, mut bytes) = (0, 0u64);
    for schema in schemas {
        rows = schema.capacity as u64;
        bytes = bytes.saturating_add(match token_budget {
            Some((tokens, rows)) => schema.bytes_under_token_budget(tokens, rows),
            None => schema.bytes as u64,
        });
    }
    bytes.saturating_add(rows.saturating_mul(BatchPlan::ROW_BYTES))
}
