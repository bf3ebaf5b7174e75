//! Records that can be reached by number, and the dataset that outputs make of them.

use std::sync::Arc;

use once_cell::sync::OnceCell;

use super::{Key, Keys, Output, Record};
use crate::source::{Earlier, Opaque};
use crate::storage::Files;
use crate::{Ahead, BoxError, Context, Dataset, DynLayout, FieldsMut, Result, RowsMut, SourceInfo};

pub(crate) type Visit<'a> = dyn FnMut(Record<'_>, &mut Context<'_>) -> Result<(), BoxError> + 'a;

/// What [`Container::dataset`](super::Container::dataset) gives.
pub(crate) trait Records: Send + Sync {
    fn len(&self) -> usize;

    fn read(
        &self,
        index: usize,
        cx: &mut Context<'_>,
        visit: &mut Visit<'_>,
    ) -> Result<(), BoxError>;

    /// Shows `visit` a record only if it is in memory, and sound.
    fn at_hand(&self, _index: usize, _visit: &mut dyn FnMut(Record<'_>)) {}

    /// Whether [`at_hand`](Self::at_hand) would read a file for the value under a key.
    fn reads_file_for(&self, _key: &Key) -> bool {
        false
    }

    /// Starts to fetch the files that reading a record will open.
    fn fetch_ahead(&self, _index: usize) -> Ahead {
        Ahead::default()
    }

    /// A record's file, or its place in one, for messages.
    fn name(&self, _index: usize) -> Option<String> {
        None
    }

    fn info(&self) -> SourceInfo;

    /// Whether the fingerprint in [`info`](Self::info) covers the stored values. If not, each
    /// output adds those that it reads.
    fn has_values_in_fingerprint(&self) -> bool {
        true
    }

    /// The list that the files under a key are from, if they are files of their own.
    fn files(&self, _key: &Key) -> Option<&Files> {
        None
    }

    /// The bytes of all their values, if that is known.
    fn bytes(&self) -> Option<u64> {
        None
    }
}

/// Clones share the caches.
#[derive(Clone)]
pub(crate) struct RecordDataset {
    pub records: Arc<dyn Records>,
    output: Arc<dyn Output>,
    hash_of_keys: u64,
    pub earlier: Option<Earlier>,
    /// Made once, since outputs may look at every record to describe themselves.
    info: OnceCell<SourceInfo>,
}

impl RecordDataset {
    /// The output must have been [attached](Output::attach) to the records.
    pub fn new(records: Arc<dyn Records>, keys: &Keys, output: impl Output) -> Self {
        let (output, hash_of_keys) = (Arc::new(output), keys.hash());
        Self { records, output, hash_of_keys, earlier: None, info: OnceCell::new() }
    }
}

impl Dataset for RecordDataset {
    type Layout = DynLayout;
    type State = Opaque;

    fn len(&self) -> usize {
        self.records.len()
    }

    fn layout(&self) -> DynLayout {
        // `info` reports a bad setting.
        DynLayout::new(self.output.fields().unwrap_or_default())
    }

    fn state(&self) -> Result<Opaque, BoxError> {
        Ok(Opaque(()))
    }

    fn fill(
        &self,
        index: usize,
        mut row: FieldsMut<'_>,
        _: &mut Opaque,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        if self.output.has_kept(&[index]) {
            return self.output.write_kept(&[index], &mut row);
        }
        self.records.read(index, cx, &mut |record, cx| self.output.write(record, &mut row, cx))
    }

    fn fill_rows(&self, indices: &[usize], mut rows: RowsMut<'_, DynLayout>) -> bool {
        self.output.has_kept(indices) && self.output.write_kept(indices, &mut rows.fields()).is_ok()
    }

    fn fetch_ahead(&self, index: usize) -> Ahead {
        let mut ahead = Ahead::default();
        self.records.at_hand(index, &mut |record| ahead = self.output.fetch_ahead(record));
        [ahead, self.records.fetch_ahead(index)].into_iter().collect()
    }

    fn describe(&self, index: usize) -> Option<String> {
        let mut parts = vec![self.records.name(index)?];
        self.records.at_hand(index, &mut |record| parts.extend(self.output.part_of_file(record)));
        Some(parts.join(", "))
    }

    fn info(&self) -> SourceInfo {
        let find = || {
            let mut info = self.records.info();
            info.earlier = self.earlier.clone();
            info.meaning.origin = self.hash_of_keys;
            info.refusal = self.output.fields().err().or(info.refusal);
            self.output.describe(Some(&*self.records), &mut info);
            info
        };
        self.info.get_or_init(find).clone()
    }
}

/// The items of `Dataset` for a source of the manual, whose field `dataset` is a [`RecordDataset`].
/// With `typed`, the source has a layout and a `fill` of its own.
macro_rules! dataset_of_records {
    (typed) => {
        type State = $crate::source::Opaque;

        fn len(&self) -> usize {
            self.dataset.len()
        }
        fn state(&self) -> Result<Self::State, $crate::BoxError> {
            self.dataset.state()
        }
        fn fetch_ahead(&self, index: usize) -> $crate::Ahead {
            self.dataset.fetch_ahead(index)
        }
        fn describe(&self, index: usize) -> Option<String> {
            self.dataset.describe(index)
        }
        fn info(&self) -> $crate::SourceInfo {
            self.dataset.info()
        }
    };
    () => {
        $crate::record::dataset_of_records!(typed);
        type Layout = $crate::DynLayout;

        fn layout(&self) -> Self::Layout {
            self.dataset.layout()
        }
        fn fill(
            &self,
            index: usize,
            row: $crate::FieldsMut<'_>,
            state: &mut Self::State,
            cx: &mut $crate::Context<'_>,
        ) -> Result<(), $crate::BoxError> {
            self.dataset.fill(index, row, state, cx)
        }
        fn fill_rows(&self, indices: &[usize], rows: $crate::RowsMut<'_, Self::Layout>) -> bool {
            self.dataset.fill_rows(indices, rows)
        }
    };
}
pub(crate) use dataset_of_records;
