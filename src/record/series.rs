//! Records in their order, so that a field can hold those before and after a sample's own.

use std::collections::HashMap;
use std::sync::Arc;

use super::{CacheRoom, Keeps, Key, Output, Record, Records, Value, Values, Visit, next_field};
use crate::context::for_each_sample;
use crate::error::require;
use crate::prepare::{Loading, Progress};
use crate::source::forward;
use crate::storage::Files;
use crate::{
    Ahead, BoxError, Content, Context, DType, Error, ErrorKind, FieldSpec, FieldsMut, Result,
    SourceInfo,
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

/// A group's records need not lie together, as in a table of many sensors that is sorted by time.
struct Groups {
    /// The records, group by group; each one's place in that; and where each group ends in it.
    order: Vec<u32>,
    places: Vec<u32>,
    ends: Vec<u32>,
}

impl Series {
    pub fn new(records: Arc<dyn Records>, group: Option<&Key>) -> Result<Self> {
        let groups = group.map(|key| Groups::of(&*records, key)).transpose()?;
        Ok(Self { records, groups })
    }

    /// The record that far from one, or the nearest of its group, and whether it is only that.
    fn neighbour(&self, index: usize, offset: i64) -> (usize, bool) {
        let within = |place: usize, first: usize, end: usize| {
            let wanted = (place as i64).saturating_add(offset);
            let found = wanted.clamp(first as i64, end as i64 - 1);
            (found as usize, found != wanted)
        };
        let Some(Groups { order, places, ends }) = &self.groups else {
            return within(index, 0, self.len());
        };
        let group = ends.partition_point(|&end| end <= places[index]);
        let (place, is_past) = within(
            places[index] as usize,
            ends[..group].last().map_or(0, |&own| own as usize),
            ends[group] as usize,
        );
        (order[place] as usize, is_past)
    }
}

impl Groups {
    fn of(records: &dyn Records, key: &Key) -> Result<Self> {
        const BYTES_FOR_A_GROUP: usize = 64;
        require!(u32::try_from(records.len()).is_ok(), "a table with groups may have 2³² − 1 rows");
        let (mut numbers, mut group_of, mut name_bytes) =
            (HashMap::<String, u32>::new(), Vec::<u32>::new(), 0);
        let (mut progress, mut loading) =
            (Progress::new("finding groups", records.len()), Loading::new("take fewer rows"));
        let mut add = |index: usize, cx: &mut Context<'_>| {
            progress.step(index)?;
            loading.grow_to((12 * index + name_bytes) as u64)?;
            let mut group = None;
            let read = records.read(index, cx, &mut |record, _| {
                let name = match record.json(key)? {
                    serde_json::Value::String(text) => text,
                    other => other.to_string(),
                };
                let (next, len) = (numbers.len() as u32, name.len());
                group = Some(*numbers.entry(name).or_insert(next));
                name_bytes += if group == Some(next) { len + BYTES_FOR_A_GROUP } else { 0 };
                Ok(())
            });
            // A bad row stays where it is, and spoils the windows that hold it.
            match read.map_err(|cause| Error::at(format_args!("the group {:?}", key.name), cause)) {
                Err(cause) if cause.kind() != ErrorKind::Data => return Err(cause.into()),
                _ => group_of.push(group.or(group_of.last().copied()).unwrap_or(0)),
            }
            Ok(())
        };
        for_each_sample(0..records.len(), &mut add)
            .map_err(|cause| Error::at("the groups", cause))?;
        let mut order: Vec<_> = (0..records.len() as u32).collect();
        order.sort_by_key(|&index| group_of[index as usize]);
        let sizes = order
            .chunk_by(|&one, &next| group_of[one as usize] == group_of[next as usize])
            .map(|own| own.len() as u32);
        let ends = sizes.scan(0, |end, size| {
            *end += size;
            Some(*end)
        });
        let (ends, mut places) = (ends.collect(), vec![0; order.len()]);
        order.iter().zip(0..).for_each(|(&index, place)| places[index as usize] = place);
        Ok(Self { order, places, ends })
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
        let mut info = self.records.info();
        info.held_bytes +=
            self.groups.as_ref().map_or(0, |own| 4 * (2 * own.order.len() + own.ends.len()) as u64);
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
