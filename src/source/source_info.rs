//! What a source tells the loader about itself.

use super::{Digest, Earlier, LateNote, Meaning};

/// What a source tells the memory plan and checkpoints. Start from the default and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SourceInfo {
    /// Tells this source from others of its length, so that a foreign checkpoint is refused. It
    /// must be the same on every machine, wherever the data is kept.
    pub fingerprint: u64,
    /// The arena that an ordinary sample needs.
    pub scratch_bytes: u64,
    /// The most that the source itself holds in memory, caches included.
    pub held_bytes: u64,
    /// The size of the files that it maps, which the system may page in and out.
    pub mapped_bytes: u64,
    /// The memory that a pass may use to fetch ahead of need. With 0 it never calls `fetch_ahead`.
    pub fetch_bytes: u64,
    /// Whether each row is packed from several samples.
    pub packed: bool,
    /// Why the source cannot be used as it is set up. Building a loader fails with this.
    pub refusal: Option<crate::Error>,
    pub(crate) shared: Vec<SharedMemory>,
    /// For sound, how many units of its length make a second.
    pub(crate) items_per_second: Option<f64>,
    /// Whether its pictures have one of several shapes, and a batch may have only one.
    pub(crate) has_shape_buckets: bool,
    /// Whether neighbouring samples share rows, as windows over a series do.
    pub(crate) samples_overlap: bool,
    pub(crate) digest: Digest,
    pub(crate) notes: Vec<LateNote>,
    pub(crate) meaning: Meaning,
    /// Opens the source as release 0.2.0 read it. An adapter must clear this or wrap it, or resuming such a
    /// checkpoint would lose the adapter.
    pub(crate) earlier: Option<Earlier>,
}

/// What several sources may hold in common, as they do a tokenizer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SharedMemory {
    /// Equal for sources that hold the same thing, which then counts once.
    pub owner: u64,
    pub bytes: u64,
    /// What each CPU beyond the first adds, if the limit allows.
    pub bytes_for_each_cpu: u64,
}

impl SourceInfo {
    /// Whether its samples state what buckets sort them by.
    pub(crate) fn tells_lengths(&self) -> bool {
        self.items_per_second.is_some() || self.has_shape_buckets
    }

    /// All that it holds while so many CPUs work on it.
    pub(crate) fn held_bytes_on(&self, cpus: usize) -> u64 {
        let mut by_owner = std::collections::HashMap::new();
        for SharedMemory { owner, bytes, bytes_for_each_cpu } in &self.shared {
            let most = by_owner.entry(owner).or_insert(0);
            *most =
                bytes.saturating_add(bytes_for_each_cpu.saturating_mul(cpus as u64 - 1)).max(*most);
        }
        by_owner.into_values().fold(self.held_bytes, u64::saturating_add)
    }

    /// The information of a source that is made of others.
    pub(crate) fn combine(parts: impl IntoIterator<Item = Self>) -> Self {
        parts.into_iter().fold(Self::default(), |all, part| Self {
            fingerprint: crate::order::derive_key(all.fingerprint, part.fingerprint),
            scratch_bytes: all.scratch_bytes.max(part.scratch_bytes),
            held_bytes: all.held_bytes.saturating_add(part.held_bytes),
            mapped_bytes: all.mapped_bytes.saturating_add(part.mapped_bytes),
            fetch_bytes: all.fetch_bytes.max(part.fetch_bytes),
            shared: [all.shared, part.shared].concat(),
            items_per_second: all.items_per_second.or(part.items_per_second),
            has_shape_buckets: all.has_shape_buckets || part.has_shape_buckets,
            samples_overlap: all.samples_overlap || part.samples_overlap,
            digest: all.digest.and(part.digest),
            notes: [all.notes, part.notes].concat(),
            packed: all.packed || part.packed,
            meaning: all.meaning.and(part.meaning),
            earlier: None,
            refusal: all.refusal.or(part.refusal),
        })
    }
}
