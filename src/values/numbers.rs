//! Numbers or ids side by side, one record at a time. A table that gives nothing else converts whole columns instead.

use serde_json::Value as Json;
use twox_hash::XxHash3_64;

use super::label_rule::{as_list, as_number, as_whole};
use crate::record::json::shown;
use crate::record::{
    Container, Form, Key, Keys, Output, Record, Records, Value, next_field, without_point_zero,
};
use crate::source::FeatureColumns;
use crate::{BoxError, Context, DType, FieldSpec, FieldsMut, Result, SourceInfo};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Conversion {
    /// To the field `features`, as `f32`.
    Floats,
    /// To the field `ids`, as `i64`. With a number, each is hashed to below it.
    Ids(Option<u64>),
}

pub(crate) struct NumbersOutput {
    /// Each with the number of its values, which is more than one for a list.
    keys: Vec<(Key, usize)>,
    conversion: Conversion,
    fill_null: Option<f64>,
}

impl NumbersOutput {
    /// Every list must have the length of the first.
    pub fn new(
        container: &dyn Container,
        names: &[String],
        conversion: Conversion,
        fill_null: Option<f64>,
        keys: &mut Keys,
    ) -> Self {
        let length = |value: Value<'_>, _: &Key| {
            Ok(as_list(&value.into_json()?).map_or(1, |list| list.len()))
        };
        let width =
            |name| container.first_values(name, Form::Any, length).first().copied().unwrap_or(1);
        let own = names.iter().map(|name| (keys.add(name, Form::Any), width(name)));
        Self { keys: own.collect(), conversion, fill_null }
    }

    fn convert(&self, value: &Json, out: &mut [u8]) -> Option<()> {
        let is_null = value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty());
        let filled = if is_null { &self.fill_null?.into() } else { value };
        match self.conversion {
            Conversion::Floats => out.copy_from_slice(&(as_number(filled)? as f32).to_ne_bytes()),
            Conversion::Ids(Some(count)) if !is_null => {
                let word = value
                    .as_str()
                    .map(str::to_owned)
                    .or_else(|| Some(as_whole(value)?.to_string()))?;
                let hash = XxHash3_64::oneshot(without_point_zero(word.as_bytes()));
                out.copy_from_slice(&hash.checked_rem(count)?.to_ne_bytes());
            }
            Conversion::Ids(_) => out.copy_from_slice(&as_whole(filled)?.to_ne_bytes()),
        }
        Some(())
    }

    fn name_and_type(&self) -> (&'static str, DType) {
        if self.conversion == Conversion::Floats {
            ("features", DType::F32)
        } else {
            ("ids", DType::I64)
        }
    }
}

impl Output for NumbersOutput {
    fn fields(&self) -> Result<Vec<FieldSpec>> {
        let ((name, dtype), width) =
            (self.name_and_type(), self.keys.iter().map(|(_, width)| width).sum());
        Ok(vec![FieldSpec::new(name, dtype, &[width])])
    }

    fn write(
        &self,
        record: Record<'_>,
        row: &mut FieldsMut<'_>,
        _: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let (field, dtype) = self.name_and_type();
        let mut places = next_field(row)?.into_bytes().chunks_mut(dtype.size());
        for (key @ Key { name, .. }, width) in &self.keys {
            let value = record.json(key)?;
            let values = as_list(&value).unwrap_or(std::slice::from_ref(&value).into());
            if values.len() != *width {
                return Err(format!(
                    "{name:?} has {} values, but the first record has {width}",
                    values.len()
                )
                .into());
            }
            for (value, out) in values.iter().zip(&mut places) {
                self.convert(value, out).ok_or_else(|| {
                    format!("{name:?} holds {}, which cannot be one of the {field}", shown(value))
                })?;
            }
        }
        Ok(())
    }

    fn describe(&self, _: Option<&dyn Records>, info: &mut SourceInfo) {
        let names = self.keys.iter().map(|(key, _)| key.name.to_lowercase()).collect();
        match self.conversion {
            Conversion::Floats => {
                info.meaning.features = Some(FeatureColumns { names, are_chosen: true })
            }
            Conversion::Ids(count) => info.meaning.ids = count,
        }
    }
}
