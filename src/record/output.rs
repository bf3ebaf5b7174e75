//! The trait of everything that writes a record into a row.

use super::{Record, Records};
use crate::{
    Ahead, BoxError, Context, DiskStore, Error, FieldMut, FieldSpec, FieldsMut, Result, SourceInfo,
};

/// Where an output may keep what it has decoded.
#[derive(Clone, Debug)]
pub(crate) struct CacheRoom {
    pub bytes: u64,
    /// Without a store, it is memory.
    pub store: Option<DiskStore>,
}

impl CacheRoom {
    pub fn new(bytes: u64, store: Option<&DiskStore>) -> Self {
        Self { bytes, store: store.cloned() }
    }
}

/// What an output would keep in a cache.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Keeps {
    Little,
    Tokens,
    DecodedFiles,
}

pub(crate) trait Output: Send + Sync + 'static {
    /// It fails if a setting is bad.
    fn fields(&self) -> Result<Vec<FieldSpec>>;

    /// Writes its own fields, which are the next of the row.
    fn write(
        &self,
        record: Record<'_>,
        row: &mut FieldsMut<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError>;

    /// Writes its one fixed field into plain memory. A field with `offsets` calls this once for
    /// each neighbour.
    fn write_bytes(
        &self,
        _record: Record<'_>,
        _out: &mut [u8],
        _: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        Err(Error::config("this field takes no offsets").into())
    }

    /// Adds its memory, its meaning and its part of the fingerprint. A stream has no `records`.
    fn describe(&self, records: Option<&dyn Records>, info: &mut SourceInfo);

    /// Tells at opening, and without decoding, whether a record that is being loaded will do.
    fn check(&self, _record: Record<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    fn keeps(&self) -> Keeps {
        Keeps::Little
    }

    /// Readies it for a dataset, in which it may keep things by each record's number.
    fn attach(&mut self, _records: &dyn Records, _cache: Option<&CacheRoom>) -> Result<()> {
        Ok(())
    }

    /// Whether it has kept all that it writes of these records, which then need not be read.
    fn has_kept(&self, _indices: &[usize]) -> bool {
        false
    }

    /// Writes such records, one into each of the rows.
    fn write_kept(&self, _indices: &[usize], _rows: &mut FieldsMut<'_>) -> Result<(), BoxError> {
        unreachable!("nothing is kept")
    }

    /// Starts to fetch the files that `write` will open.
    fn fetch_ahead(&self, _record: Record<'_>) -> Ahead {
        Ahead::default()
    }

    /// Which part of its file a sample is, for messages.
    fn part_of_file(&self, _record: Record<'_>) -> Option<String> {
        None
    }
}

/// Several outputs are one, with their fields in this order.
impl Output for Vec<Box<dyn Output>> {
    fn fields(&self) -> Result<Vec<FieldSpec>> {
        Ok(self.iter().map(|own| own.fields()).collect::<Result<Vec<_>>>()?.concat())
    }

    fn write(
        &self,
        record: Record<'_>,
        row: &mut FieldsMut<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        self.iter().try_for_each(|own| own.write(record, row, cx))
    }

    fn describe(&self, records: Option<&dyn Records>, info: &mut SourceInfo) {
        self.iter().for_each(|own| own.describe(records, info));
    }

    fn check(&self, record: Record<'_>) -> Result<(), BoxError> {
        self.iter().try_for_each(|own| own.check(record))
    }

    fn has_kept(&self, indices: &[usize]) -> bool {
        self.iter().all(|own| own.has_kept(indices))
    }

    fn write_kept(&self, indices: &[usize], rows: &mut FieldsMut<'_>) -> Result<(), BoxError> {
        self.iter().try_for_each(|own| own.write_kept(indices, rows))
    }

    fn fetch_ahead(&self, record: Record<'_>) -> Ahead {
        self.iter().map(|own| own.fetch_ahead(record)).collect()
    }

    fn part_of_file(&self, record: Record<'_>) -> Option<String> {
        self.iter().find_map(|own| own.part_of_file(record))
    }
}

#[inline]
pub(crate) fn next_field<'a>(row: &mut FieldsMut<'a>) -> Result<FieldMut<'a>> {
    row.next().ok_or_else(|| Error::config("the row lacks a field"))
}
