//! The row groups that one scan reads: opening them, and fetching them ahead.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::ParquetFiles;
use super::chunk_ahead::{ChunkAhead, Need};
use super::fetch::{self, fetch_joined};
use super::group::{OpenGroup, RowGroup};
use super::partitions::Partition;
use crate::error::catch;
use crate::storage::in_background;
use crate::storage::most_ahead_bytes;
use crate::system::fork::PerProcess;
use crate::system::lock;
use crate::{Ahead, BoxError};

/// By the number of the file, and of the group in it.
pub(super) type KeptGroups = HashMap<(usize, usize), Arc<RowGroup>>;

pub(super) struct GroupOpener {
    table: Arc<ParquetFiles>,
    /// The chosen columns that are stored in the files.
    columns: Vec<usize>,
    /// About how much of the stored bytes those have.
    share_of_bytes: f64,
    pub partitions: Vec<Partition>,
    kept: PerProcess<Mutex<KeptGroups>>,
}

impl GroupOpener {
    pub fn new(
        table: &Arc<ParquetFiles>,
        columns: Vec<usize>,
        partitions: Vec<Partition>,
        opened: KeptGroups,
    ) -> Arc<Self> {
        let kept = PerProcess::<Mutex<KeptGroups>>::new();
        *lock(kept.get()) = opened;
        let pages = |column: usize| table.stored.page_bytes[column].load(Relaxed) as f64;
        let all: f64 = (0..table.stored.columns.len()).map(pages).sum();
        let share_of_bytes = columns.iter().copied().map(pages).sum::<f64>() / all.max(1.0);
        Arc::new(Self { table: Arc::clone(table), columns, share_of_bytes, partitions, kept })
    }

    pub fn open(&self, part: &Partition) -> Result<OpenGroup, BoxError> {
        let (id, kept) = ((part.file, part.group), self.kept.get());
        let known = lock(kept).get(&id).cloned();
        let mut opened = self.table.open_group(id, known)?;
        if part.keeps_group {
            // Another thread may have opened it meanwhile, and all should share its page maps.
            opened.group = Arc::clone(lock(kept).entry(id).or_insert(opened.group));
        }
        Ok(opened)
    }

    pub fn rows_of_group(&self, part: &Partition) -> u64 {
        self.table.groups(part.file)[part.group].rows
    }

    /// Those of the chosen columns.
    pub fn leaves(&self, group: &OpenGroup) -> impl Iterator<Item = usize> {
        self.columns.iter().flat_map(|&column| group.leaves_of(column))
    }

    fn needs(
        &self,
        group: &OpenGroup,
        part: &Partition,
        rows: Range<u64>,
    ) -> Result<Vec<Need>, BoxError> {
        let leaves: Vec<_> = self.leaves(group).collect();
        fetch::needs(group, &leaves, rows, self.rows_of_group(part))
    }

    /// Has a reader's columns fetch these rows. The result must be kept during their first block.
    pub fn start_fetching(
        &self,
        group: &mut OpenGroup,
        part: &Partition,
        rows: Range<u64>,
    ) -> Result<Ahead, BoxError> {
        let needs = self.needs(group, part, rows)?;
        let front = fetch_joined(&group.file, fetch::front(&needs).collect());
        group.ahead = Arc::new(ChunkAhead::for_each_leaf(&group.file, &needs));
        Ok(front)
    }

    /// Starts to fetch the first bytes that these partitions need. A failure is ignored here, since the read reports it.
    pub fn fetch_ahead(self: &Arc<Self>, partitions: Range<usize>) -> Ahead {
        let own = Arc::clone(self);
        let (bytes, must_wait) = self.survey(&self.partitions[partitions.clone()]);
        let fetch = move || {
            let files = own.partitions[partitions].chunk_by(|a, b| a.file == b.file);
            files.map(|parts| catch(|| own.fetch_fronts(parts)).unwrap_or_default()).collect()
        };
        if must_wait { in_background(bytes, fetch) } else { fetch() }
    }

    /// About how large the fronts of these partitions are, and whether finding them needs a read.
    fn survey(&self, parts: &[Partition]) -> (u64, bool) {
        let (mut bytes, mut must_wait) = (0.0, false);
        for (part, rows) in stretches(parts) {
            let Some(file) = &self.table.summaries[part.file] else { continue };
            let share = (rows.end - rows.start) as f64 / self.rows_of_group(part) as f64;
            let own = file.groups[part.group].stored_bytes as f64 * share * self.share_of_bytes;
            bytes += own.min(most_ahead_bytes() as f64);
            must_wait |= file.kept_footer.is_none() || rows != (0..self.rows_of_group(part));
        }
        (bytes as u64, must_wait)
    }

    /// For partitions of one file.
    fn fetch_fronts(&self, parts: &[Partition]) -> Result<Ahead, BoxError> {
        let (mut file, mut ranges) = (None, Vec::new());
        for (part, rows) in stretches(parts) {
            // Part of a group that is not kept is skipped: its pages would be mapped here, and again by the reader.
            if part.keeps_group || rows == (0..self.rows_of_group(part)) {
                let group = self.open(part)?;
                ranges.extend(fetch::front(&self.needs(&group, part, rows)?));
                file = Some(group.file);
            }
        }
        Ok(file.map(|file| fetch_joined(&file, ranges)).unwrap_or_default())
    }
}

/// For each row group among consecutive partitions: its first partition, and the rows of them all.
fn stretches(parts: &[Partition]) -> impl Iterator<Item = (&Partition, Range<u64>)> {
    let groups = parts.chunk_by(|a, b| (a.file, a.group) == (b.file, b.group));
    groups.map(|parts| (&parts[0], parts[0].rows.start..parts[parts.len() - 1].rows.end))
}
