//! Records in their order, so that a field can hold those before and after a sample's own.

use std::sync::Arc;

use super::{
    CacheRoom, Groups, Keeps, Key, Output, Record, Records, Value, Values, Visit, next_field,
};
use crate::error::require;
use crate::order::derive_key;
use crate::source::forward;
use crate::storage::Files;
use crate::{
    Ahead, BoxError, Content, Context, DType, Error, FieldSpec, FieldsMut, Result, SourceInfo,
};

pub(super) const PAD_ENDING: &str = "_is_pad";

/// The field that marks which steps along another's first axis only repeat the nearest real one.
pub(crate) fn pad_field(of: &FieldSpec) -> FieldSpec {
    let mut field =
        FieldSpec::new(format!("{}{PAD_ENDING}", of.name()), DType::U8, &of.shape()[..1]);
    field.content = Content::Truths;
    field
}

/// Each of its records can [reach its neighbours](Values::read_neighbour).
pub(crate) struct Series {
    records: Arc<dyn Records>,
    /// Without them, all are one group.
    groups: Option<Groups>,
}

impl Series {
    pub fn new(records: Arc<dyn Records>, groups: Option<Groups>) -> Result<Self> {
        require!(
            groups.as_ref().is_none_or(|own| own.rows() == records.len()),
            "the table changed while it was being read"
        );
        Ok(Self { records, groups })
    }

    /// The record that far from one, or the nearest of its group, and whether it is only that.
    fn neighbour(&self, index: usize, offset: i64) -> (usize, bool) {
        let within = |place: usize, len: usize| {
            let wanted = (place as i64).saturating_add(offset);
            let found = wanted.clamp(0, len as i64 - 1);
            (found as usize, found != wanted)
        };
        let Some((members, place)) = self.groups.as_ref().map(|own| own.around(index)) else {
            return within(index, self.len());
        };
        let (place, is_past) = within(place, members.len());
        (members[place] as usize, is_past)
    }
}

struct InSeries<'a> {
    series: &'a Series,
    index: usize,
    own: &'a dyn Values,
}

impl Values for InSeries<'_> {
    forward! {
        to self.own;
        fn get(&self, key: &Key) -> Result<Value<'_>, BoxError>;
        fn undeclared(&self, name: &str) -> Option<&serde_json::Value>;
        fn locate(&self, cause: BoxError) -> BoxError;
    }

    fn read_neighbour(
        &self,
        offset: i64,
        cx: &mut Context<'_>,
        visit: &mut Visit<'_>,
    ) -> Result<bool, BoxError> {
        let (index, is_past) = self.series.neighbour(self.index, offset);
        match self.series.records.read(index, cx, visit) {
            Err(cause) if index != self.index => {
                Err(Error::at(format_args!("at the offset {offset}"), cause).into())
            }
            other => other.map(|()| is_past),
        }
    }
}

impl Records for Series {
    forward! {
        to self.records;
        fn len(&self) -> usize;
        fn at_hand(&self, index: usize, visit: &mut dyn FnMut(Record<'_>)) -> ();
        fn reads_file_for(&self, key: &Key) -> bool;
        fn fetch_ahead(&self, index: usize) -> Ahead;
        fn name(&self, index: usize) -> Option<String>;
        fn has_values_in_fingerprint(&self) -> bool;
        fn files(&self, key: &Key) -> Option<&Files>;
        fn bytes(&self) -> Option<u64>;
    }

    fn read(
        &self,
        index: usize,
        cx: &mut Context<'_>,
        visit: &mut Visit<'_>,
    ) -> Result<(), BoxError> {
        self.records.read(index, cx, &mut |record, cx| {
            visit(
                Record { values: &InSeries { series: self, index, own: record.values }, ..record },
                cx,
            )
        })
    }

    fn info(&self) -> SourceInfo {
        let mut info = SourceInfo { samples_overlap: true, ..self.records.info() };
        if let Some(groups) = &self.groups {
            info.held_bytes += groups.held_bytes();
            info.fingerprint = derive_key(info.fingerprint, groups.fingerprint());
        }
        info
    }
}

/// The output of one fixed field, written for the record at each of some offsets. All draw the same.
pub(crate) struct Window {
    pub inner: Box<dyn Output>,
    pub offsets: Vec<i64>,
}

impl Output for Window {
    forward! {
        to self.inner;
        fn describe(&self, records: Option<&dyn Records>, info: &mut SourceInfo) -> ();
        fn check(&self, record: Record<'_>) -> Result<(), BoxError>;
        fn keeps(&self) -> Keeps;
        fn fetch_ahead(&self, record: Record<'_>) -> Ahead;
    }

    fn fields(&self) -> Result<Vec<FieldSpec>> {
        let fields = self.inner.fields()?;
        let own = fields
            .first()
            .filter(|own| fields.len() == 1 && !own.is_ragged() && !own.varies_in_size());
        let own = own.ok_or_else(|| {
            Error::config("`offsets` need numbers or pictures of one shape, without boxes or masks")
        })?;
        let mut all =
            FieldSpec::new(own.name(), own.dtype(), &[&[self.offsets.len()], own.shape()].concat());
        all.content = own.content;
        let marks = pad_field(&all);
        Ok(vec![all, marks])
    }

    fn write(
        &self,
        record: Record<'_>,
        row: &mut FieldsMut<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let (all, is_pad, rng) =
            (next_field(row)?.into_bytes(), next_field(row)?.into_bytes(), cx.rng.clone());
        let len = all.len() / self.offsets.len();
        for (place, (&offset, is_pad)) in self.offsets.iter().zip(is_pad).enumerate() {
            cx.rng = rng.clone();
            let write = &mut |record: Record<'_>, cx: &mut Context<'_>| {
                self.inner.write_bytes(record, &mut all[place * len..][..len], cx)
            };
            *is_pad = record.values.read_neighbour(offset, cx, write)?.into();
        }
        Ok(())
    }

    fn attach(&mut self, records: &dyn Records, cache: Option<&CacheRoom>) -> Result<()> {
        self.inner.attach(records, cache)
    }
}
