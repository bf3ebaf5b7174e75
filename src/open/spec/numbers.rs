//! The outputs `numbers` and `ids`.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::open::options::Setting;
use crate::record::number::{Number, Target, with_type};
use crate::values::{Conversion, IdRule};
use crate::{Content, DType, Error, FieldSpec, Ragged, Result};

/// The most values in a list, and the room that a row has until a longer one comes.
const MOST_VALUES: usize = 1 << 24;
const FIRST_ROOM: usize = 16;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(in crate::open) struct NumbersSpec {
    #[serde(skip_serializing_if = "Setting::is_unset")]
    pub name: Option<String>,
    pub keys: Vec<String>,
    /// By default, a vector.
    #[serde(skip_serializing_if = "Setting::is_unset")]
    pub shape: Option<NumbersShape>,
    #[serde(skip_serializing_if = "Setting::is_unset")]
    pub dtype: Option<DType>,
    /// Whether each is a `u8` that stands for true or false.
    #[serde(skip_serializing_if = "Setting::is_unset")]
    pub truths: bool,
    #[serde(skip_serializing_if = "Setting::is_unset")]
    pub fill_null: Option<f64>,
    #[serde(skip_serializing_if = "Setting::is_unset")]
    pub log1p: bool,
    /// Each has one value for all keys, or one for each.
    #[serde(skip_serializing_if = "Setting::is_unset")]
    pub mean: Vec<f64>,
    #[serde(skip_serializing_if = "Setting::is_unset")]
    pub std: Vec<f64>,
    #[serde(skip_serializing_if = "Setting::is_unset")]
    pub hash_ids: Option<u64>,
    #[serde(skip_serializing_if = "Setting::is_unset")]
    pub vocabulary: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Setting::is_unset")]
    pub last: Option<usize>,
    #[serde(skip_serializing_if = "Setting::is_unset")]
    pub pad_value: Option<i64>,
    #[serde(skip_serializing_if = "Setting::is_unset")]
    pub pad_left: bool,
    #[serde(skip_serializing_if = "Setting::is_unset")]
    pub offsets: Vec<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::open) enum NumbersShape {
    /// One number.
    Scalar,
    /// The values of all keys side by side.
    Vector,
    /// One key's list, of any length.
    List,
}

impl NumbersSpec {
    pub fn conversion(&self, name: &str, are_ids: bool) -> Result<Conversion> {
        let Self { keys, mean, std, .. } = self;
        require!(!keys.is_empty(), "it has no keys");
        require!(
            mean.len() == std.len() && [0, 1, keys.len()].contains(&mean.len()),
            "`mean` and `std` go together, with one value for all keys or one for each"
        );
        require!(
            mean.iter().chain(std).all(|own| own.is_finite()),
            "`mean` and `std` must be finite"
        );
        require!(!are_ids || (mean.is_empty() && !self.log1p), "ids are not scaled");
        let standard = |at: usize| {
            let at = at.checked_rem(mean.len())?;
            Some((mean[at], if std[at] == 0.0 { 1.0 } else { std[at] }))
        };
        Ok(Conversion {
            field: self.field(name, are_ids)?,
            are_ids,
            ids: self.id_rule(are_ids)?,
            fill_null: self.fill_null,
            takes_log: self.log1p,
            standards: (0..keys.len()).map(standard).collect(),
            last: self.last,
        })
    }

    fn id_rule(&self, are_ids: bool) -> Result<Option<IdRule>> {
        let rule = match (self.hash_ids, &self.vocabulary) {
            (None, None) => return Ok(None),
            (Some(0), None) => return Err(Error::config("ids cannot be hashed to below 0")),
            (Some(count), None) => IdRule::Hashed(count),
            (None, Some(words)) => {
                let mut seen = HashSet::new();
                if let Some(twice) = words.iter().find(|word| !seen.insert(*word)) {
                    return Err(Error::config(format_args!(
                        "{twice:?} is in the vocabulary twice"
                    )));
                }
                IdRule::Listed(words.clone())
            }
            (Some(_), Some(_)) => {
                return Err(Error::config("give `hash_ids` or `vocabulary`, not both"));
            }
        };
        require!(are_ids, "only ids are hashed, or have a vocabulary");
        Ok(Some(rule))
    }

    fn field(&self, name: &str, are_ids: bool) -> Result<FieldSpec> {
        fn list_of<T: Target>(
            name: &str,
            spec: &NumbersSpec,
            pad: i64,
        ) -> Result<FieldSpec, String> {
            let field = Ragged::<T, _>::new(name, [spec.last.unwrap_or(MOST_VALUES)]);
            let field = field.growing_from(Some(FIRST_ROOM).filter(|_| spec.last.is_none()));
            Ok(field.pad_value(Number::from(pad).to()?).pad_left(spec.pad_left).into())
        }
        let usual = if are_ids { DType::I64 } else { DType::F32 };
        let (dtype, shape) =
            (self.dtype.unwrap_or(usual), self.shape.unwrap_or(NumbersShape::Vector));
        require!(
            shape == NumbersShape::Vector || self.keys.len() == 1,
            "several keys make a vector"
        );
        require!(
            shape == NumbersShape::List
                || (self.pad_value.is_none() && !self.pad_left && self.last.is_none()),
            "only ragged lists are padded or cut"
        );
        require!(!self.truths || dtype == DType::U8, "`truths` needs the dtype `u8`");
        // Ids are padded with −1 by default, since 0 is the id of something.
        let pad = self.pad_value.unwrap_or(-i64::from(are_ids));
        let mut field = match shape {
            NumbersShape::Scalar => FieldSpec::new(name, dtype, &[]),
            NumbersShape::Vector => FieldSpec::new(name, dtype, &[0]),
            NumbersShape::List => with_type!(dtype, list_of(name, self, pad))
                .map_err(|cause| Error::config(format_args!("the padding {cause}")))?,
        };
        field.content = if self.truths { Content::Truths } else { Content::Numbers };
        Ok(field)
    }
}
