//! The trait of everything that holds records.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::{Check, Form, Key, Keys, LoadedRecords, Output, Record, Records, Value};
use crate::storage::Files;
use crate::{BoxError, Context, DynLayout, Error, FieldsMut, Result, Source, SourceInfo};

pub(crate) type Flow = Result<ControlFlow<()>, BoxError>;
/// Sees a record's file, and the record or why it cannot be read.
pub(crate) type Visitor<'a> = dyn FnMut(&str, Result<Record<'_>, BoxError>) -> Flow + 'a;

/// What it takes to reach a container's records by number.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    InPlace,
    LoadingLittle,
    LoadingMuch,
}

pub(crate) trait Container: Send + Sync {
    fn files(&self) -> &Files;

    /// Whether the first records have a value of this name.
    fn has(&self, name: &str) -> bool;

    /// The names under which the first records have values.
    fn known_keys(&self) -> Vec<String>;

    /// Whether any record may have a value of this name. In JSON, a later record may have keys that
    /// the first lack.
    fn may_have(&self, name: &str) -> bool {
        self.has(name)
    }

    /// Whether a number is stored as one, and a string is therefore none.
    fn has_types(&self) -> bool {
        true
    }

    /// Shows `visit` each record that passes the filter, in order and on this thread, until it breaks.
    /// Its failures get the record's place.
    fn scan(&self, keys: &Keys, visit: &mut Visitor<'_>) -> Result<()>;

    /// Like [`scan`](Self::scan), for the first few records only. A container may have those in
    /// memory, and then ignores the filter.
    fn peek(&self, keys: &Keys, visit: &mut Visitor<'_>) -> Result<()> {
        const RECORDS: usize = 5;
        let mut seen = 0;
        self.scan(keys, &mut |file, record| {
            seen += 1;
            visit(file, record)
                .map(|flow| if seen < RECORDS { flow } else { ControlFlow::Break(()) })
        })
    }

    fn reach(&self) -> Result<Reach> {
        Ok(Reach::LoadingMuch)
    }

    /// The records by number. One that is loaded and fails `check` is kept as a bad sample.
    fn dataset(&self, keys: &Keys, check: &Check<'_>) -> Result<Arc<dyn Records>> {
        LoadedRecords::of(self, keys, check)
    }

    /// The stream that hands each record to `sink`.
    fn stream(&self, _keys: &Keys, _sink: Sink) -> Result<RecordStream> {
        Err(Error::config("these records can only be read by number"))
    }

    /// The same files as running text, in passages of so many bytes, unless each line is a document.
    fn in_passages(&self, _has_end: bool, _bytes: usize) -> Result<Option<Arc<dyn Container>>> {
        Ok(None)
    }
}

impl dyn Container + '_ {
    /// What `measure` makes of the values under a name in the first few records. Failures are
    /// passed over, since they are reported when the record is loaded.
    pub fn first_values<T>(
        &self,
        name: &str,
        form: Form,
        measure: impl Fn(Value<'_>, &Key) -> Result<T, BoxError>,
    ) -> Vec<T> {
        let (keys, mut found) = (Keys::of(&[name], form), Vec::new());
        let _as_far_as_it_goes = self.peek(&keys, &mut |_, record| {
            found.extend(record.and_then(|record| measure(record.get(&keys[0])?, &keys[0])).ok());
            Ok(ControlFlow::Continue(()))
        });
        found
    }
}

pub(crate) type Fill =
    dyn Fn(Record<'_>, FieldsMut<'_>, &mut Context<'_>) -> Result<(), BoxError> + Send + Sync;

/// What becomes of a stream's records.
pub(crate) struct Sink {
    pub layout: DynLayout,
    pub fill: Box<Fill>,
    /// Adds to what the container tells of the source.
    pub describe: Box<dyn FnOnce(&mut SourceInfo)>,
}

impl Sink {
    /// `describe` has the last word on the source.
    pub fn of(
        output: impl Output,
        keys: &Keys,
        describe: impl FnOnce(&mut SourceInfo) + 'static,
    ) -> Result<Self> {
        let (output, origin) = (Arc::new(output), keys.hash());
        let (layout, writer) = (DynLayout::new(output.fields()?), Arc::clone(&output));
        Ok(Self {
            layout,
            fill: Box::new(move |record, mut row, cx| writer.write(record, &mut row, cx)),
            describe: Box::new(move |info| {
                info.meaning.origin = origin;
                output.describe(None, info);
                describe(info);
            }),
        })
    }
}

/// A stream, and what packing must know of it besides.
pub(crate) struct RecordStream {
    pub source: Source<DynLayout>,
    /// About the bytes of each partition, unless those are the files.
    pub partition_bytes: Option<Vec<u64>>,
    /// A hash of what is read, unless the fingerprint covers that.
    pub hash_of_columns: u64,
}

impl From<Source<DynLayout>> for RecordStream {
    fn from(source: Source<DynLayout>) -> Self {
        Self { source, partition_bytes: None, hash_of_columns: 0 }
    }
}
