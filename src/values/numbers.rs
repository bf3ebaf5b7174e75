//! Numbers or ids, one record at a time. A table that gives nothing else converts whole columns instead.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::Value as Json;
use twox_hash::XxHash3_64;

use super::label_rule::{as_list, as_number, as_whole};
use crate::record::json::shown;
use crate::record::number::{Number, Target, with_type};
use crate::record::{
    Container, Form, Key, Keys, Output, Record, Records, Value, is_missing, next_field,
    without_point_zero,
};
use crate::source::{FeatureColumns, hash_of_names};
use crate::{BoxError, Context, DType, FieldSpec, FieldsMut, Result, SourceInfo};

/// How a word or a whole number becomes an id.
pub(crate) enum IdRule {
    /// By its hash, modulo this.
    Hashed(u64),
    /// By its place in this list, in which none is twice. Any other gets the list's length.
    Listed(Vec<String>),
}

/// How the values of some keys become the numbers of one field.
pub(crate) struct Conversion {
    /// A vector's shape is `[0]`, and is as long as the first record's values make it.
    pub field: FieldSpec,
    pub are_ids: bool,
    pub ids: Option<IdRule>,
    pub fill_null: Option<f64>,
    pub takes_log: bool,
    /// For each key, a mean and a deviation.
    pub standards: Vec<Option<(f64, f64)>>,
    /// Only so many are taken from the end of each list.
    pub last: Option<usize>,
}

pub(crate) struct NumbersOutput {
    /// Each with the number of its values, which is more than one for a list.
    keys: Vec<(Key, usize)>,
    rules: Conversion,
    listed: HashMap<Box<[u8]>, usize>,
}

impl NumbersOutput {
    /// In a vector, every list must have the length of the first.
    pub fn new(
        container: &dyn Container,
        names: &[String],
        mut rules: Conversion,
        keys: &mut Keys,
    ) -> Self {
        let length = |value: Value<'_>, _: &Key| {
            let value = Some(value.into_json()?)
                .filter(|own| !own.is_null())
                .ok_or("a null has no length")?;
            Ok(as_list(&value).map_or(1, |list| list.len().min(rules.last.unwrap_or(usize::MAX))))
        };
        let is_vector = rules.field.shape() == [0];
        let width = |name| match is_vector {
            true => container.first_values(name, Form::Any, length).first().copied().unwrap_or(1),
            false => 1,
        };
        let form = if rules.ids.is_some() { Form::Any } else { Form::Number };
        let keys: Vec<_> = names.iter().map(|name| (keys.add(name, form), width(name))).collect();
        if is_vector {
            rules.field.set_width(keys.iter().map(|(_, width)| width).sum());
        }
        let words = if let Some(IdRule::Listed(words)) = &rules.ids { &words[..] } else { &[] };
        let listed = words.iter().map(|word| word.as_bytes().into()).zip(0..).collect();
        Self { keys, rules, listed }
    }

    /// None for a null.
    fn number(&self, value: &Json) -> Result<Option<Number>, String> {
        let is_gap = |text: &str| match self.rules.ids {
            Some(_) => text.trim().is_empty(),
            None => is_missing(text.trim().as_bytes()),
        };
        if value.is_null() || value.as_str().is_some_and(is_gap) {
            return Ok(None);
        }
        let whole = || value.as_u64().map(i128::from).or_else(|| as_whole(value).map(i128::from));
        let word = || value.as_str().map(Cow::from).or_else(|| Some(whole()?.to_string().into()));
        let number = match &self.rules.ids {
            None => whole().map(Number::Int).or_else(|| as_number(value).map(Number::Float)),
            Some(IdRule::Hashed(count)) => word().and_then(|word| {
                XxHash3_64::oneshot(without_point_zero(word.as_bytes()))
                    .checked_rem(*count)
                    .map(Number::from)
            }),
            Some(IdRule::Listed(words)) => word().map(|word| {
                let found = [word.as_bytes(), without_point_zero(word.as_bytes())]
                    .into_iter()
                    .find_map(|own| self.listed.get(own));
                Number::from(*found.unwrap_or(&words.len()) as u64)
            }),
        };
        let wanted = if self.rules.ids.is_some() { "word or whole number" } else { "number" };
        number.map(Some).ok_or_else(|| format!("it holds {}, which is no {wanted}", shown(value)))
    }

    /// `at` is the number of its key.
    fn store(&self, number: Option<Number>, at: usize, out: &mut [u8]) -> Result<(), String> {
        fn store_as<T: Target>(number: Number, out: &mut [u8]) -> Result<(), String> {
            number.to::<T>().map(|value| out.copy_from_slice(bytemuck::bytes_of(&value)))
        }
        let Conversion { field, fill_null, takes_log, standards, .. } = &self.rules;
        let is_filled =
            |own: &Number| fill_null.is_some() && matches!(own, Number::Float(own) if own.is_nan());
        let number = number.filter(|own| !is_filled(own)).or(fill_null.map(Number::Float));
        let number =
            number.ok_or("the value is missing (null)")?.rescaled(*takes_log, standards[at])?;
        with_type!(field.dtype(), store_as(number, out))
    }

    /// `room` gives the place of so many numbers.
    fn convert<'a>(
        &self,
        value: Value<'_>,
        at: usize,
        room: impl FnOnce(usize) -> Result<&'a mut [u8], BoxError>,
    ) -> Result<(), BoxError> {
        let value = match value {
            Value::Float(number) => return Ok(self.store(Some(number.into()), at, room(1)?)?),
            Value::Json(value) => value,
            other => Cow::Owned(other.into_json()?),
        };
        let is_filled_list =
            value.is_null() && self.rules.field.is_ragged() && self.rules.fill_null.is_some();
        let list = as_list(&value)
            .unwrap_or(std::slice::from_ref(&*value)[..usize::from(!is_filled_list)].into());
        let list = &list[list.len().saturating_sub(self.rules.last.unwrap_or(usize::MAX))..];
        let places = room(list.len())?.chunks_mut(self.rules.field.dtype().size());
        Ok(list
            .iter()
            .zip(places)
            .try_for_each(|(value, out)| self.store(self.number(value)?, at, out))?)
    }
}

fn in_key(key: &Key, cause: BoxError) -> BoxError {
    crate::Error::at(format_args!("{:?}", key.name), cause).into()
}

impl Output for NumbersOutput {
    fn fields(&self) -> Result<Vec<FieldSpec>> {
        Ok(vec![self.rules.field.clone()])
    }

    fn write(
        &self,
        record: Record<'_>,
        row: &mut FieldsMut<'_>,
        cx: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let (field, size) = (next_field(row)?, DType::size(self.rules.field.dtype()));
        if field.spec().is_ragged() {
            let (key, out) = (&self.keys[0].0, &mut field.into_ragged_bytes());
            let room = move |count| Ok({ out }.extend_to_overwrite(count * size)?);
            return self.convert(record.get(key)?, 0, room).map_err(|cause| in_key(key, cause));
        }
        self.write_bytes(record, field.into_bytes(), cx)
    }

    fn write_bytes(
        &self,
        record: Record<'_>,
        mut rest: &mut [u8],
        _: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let size = self.rules.field.dtype().size();
        for (at, (key, width)) in self.keys.iter().enumerate() {
            let out = rest.split_off_mut(..width * size).unwrap_or_default();
            let room = |count| match count == *width {
                true => Ok(out),
                false => {
                    Err(format!("it has {count} values, but the first record has {width}").into())
                }
            };
            self.convert(record.get(key)?, at, room).map_err(|cause| in_key(key, cause))?;
        }
        Ok(())
    }

    fn check(&self, record: Record<'_>) -> Result<(), BoxError> {
        let mut scratch = Vec::new();
        self.keys.iter().enumerate().try_for_each(|(at, (key, _))| {
            let scratch = &mut scratch;
            let room = move |count: usize| {
                scratch.resize(count * self.rules.field.dtype().size(), 0);
                Ok({ scratch }.as_mut_slice())
            };
            self.convert(record.get(key)?, at, room).map_err(|cause| in_key(key, cause))
        })
    }

    fn describe(&self, _: Option<&dyn Records>, info: &mut SourceInfo) {
        let names = self.keys.iter().map(|(key, _)| key.name.to_lowercase()).collect();
        match &self.rules.ids {
            Some(IdRule::Hashed(count)) => info.meaning.ids = Some(*count),
            Some(IdRule::Listed(words)) => info.meaning.ids = Some(hash_of_names(words)),
            None if self.rules.are_ids || self.keys.len() == 1 => {}
            None => info.meaning.features = Some(FeatureColumns { names, are_chosen: true }),
        }
    }
}
