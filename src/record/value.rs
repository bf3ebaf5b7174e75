//! One sample's stored values.

use std::borrow::Cow;

use serde_json::Value as Json;

use super::json::shown;
use super::{Form, Key, Visit};
use crate::message::option;
use crate::storage::{Files, encoding};
use crate::{BoxError, Context, Error};

pub(crate) enum Value<'a> {
    Null,
    Integer(i64),
    Float(f64),
    /// Under [`Form::Json`] and [`Form::Messages`], it is a text of JSON.
    Text(Cow<'a, str>),
    /// A part of a file that is read as running text.
    Passage(&'a str, Edges),
    Bytes(&'a [u8]),
    /// A file that is still to be opened, by its number in a list.
    File(&'a Files, usize),
    /// A list of integers, each in 32 bits.
    Words(Cow<'a, [u32]>),
    Json(Cow<'a, Json>),
}

/// Whether a passage has others of its file before it, and after it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Edges {
    pub follows: bool,
    pub goes_on: bool,
}

/// What a container implements for one of its records.
pub(crate) trait Values {
    /// In the key's form if it can, and otherwise as the value is stored.
    fn get(&self, key: &Key) -> Result<Value<'_>, BoxError>;

    /// Where each record has keys of its own, the value under one that no output has declared.
    fn undeclared(&self, _name: &str) -> Option<&Json> {
        None
    }

    /// In a series, shows `visit` the record that far from this one, and tells whether it had to take a nearer one.
    fn read_neighbour(
        &self,
        _offset: i64,
        _: &mut Context<'_>,
        _visit: &mut Visit<'_>,
    ) -> Result<bool, BoxError> {
        Err(Error::config("these records have no neighbours").into())
    }

    /// Adds the record's row to a failure, where the container would not.
    fn locate(&self, cause: BoxError) -> BoxError {
        cause
    }
}

/// The value of [`Key::NAME`] for a row of a file. Rows count from 0.
pub(crate) fn name_of_row(file: &str, row: u64) -> Value<'static> {
    Value::Text(format!("{file}:{row}").into())
}

#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    pub values: &'a dyn Values,
    /// Its number, if it is of a dataset.
    pub index: Option<usize>,
}

impl<'a> Record<'a> {
    pub fn of(values: &'a dyn Values) -> Self {
        Self { values, index: None }
    }

    #[inline]
    pub fn get(self, key: &Key) -> Result<Value<'a>, BoxError> {
        self.values.get(key)
    }

    pub fn text(self, key: &Key) -> Result<Cow<'a, str>, BoxError> {
        self.get(key)?.into_text(key)
    }

    pub fn json(self, key: &Key) -> Result<Json, BoxError> {
        self.get(key)?.into_json()
    }

    /// The value under one key, or the list of those under several.
    pub fn json_of_all(self, keys: &[Key]) -> Result<Json, BoxError> {
        match keys {
            [key] => self.json(key),
            _ => keys.iter().map(|key| self.json(key)).collect(),
        }
    }

    pub fn words(self, key: &Key) -> Result<Cow<'a, [u32]>, BoxError> {
        self.get(key)?.into_words(key)
    }
}

impl<'a> Value<'a> {
    #[inline]
    pub fn into_text(self, key: &Key) -> Result<Cow<'a, str>, BoxError> {
        match self {
            Self::Text(text) => Ok(text),
            Self::Passage(text, _) => Ok(text.into()),
            Self::Bytes(bytes) => Ok(encoding::decode(bytes)?.into()),
            other => {
                let (name, other) = (&key.name, other.into_json()?);
                let advice = match other[0].is_object() {
                    true => format!(
                        "; a chat needs {}, or in Rust `TextKeys::chat`",
                        option("chat_template")
                    ),
                    false => String::new(),
                };
                Err(format!("{name:?} is {}, not a string{advice}", shown(&other)).into())
            }
        }
    }

    pub fn into_json(self) -> Result<Json, BoxError> {
        Ok(match self {
            Self::Null => Json::Null,
            Self::Integer(number) => number.into(),
            Self::Float(number) => number.into(),
            Self::Text(text) => text.into(),
            Self::Passage(text, _) => text.into(),
            Self::Bytes(bytes) => encoding::decode(bytes)?.into(),
            Self::File(files, number) => files.name(number).into(),
            Self::Words(words) => words[..].into(),
            Self::Json(json) => json.into_owned(),
        })
    }

    pub fn into_words(self, key: &Key) -> Result<Cow<'a, [u32]>, BoxError> {
        let list = match self {
            Self::Words(words) => return Ok(words),
            Self::Json(list) => list,
            // A CSV file or a member of a shard spells a list.
            Self::Text(text) if text.starts_with('[') => Cow::Owned(super::json::parse(&text)?),
            other => Cow::Owned(other.into_json()?),
        };
        let word = |value: &Json| {
            let whole = value.as_i64().or(value.as_bool().map(i64::from));
            let word = whole.and_then(|whole| match key.form {
                Form::Integers => i32::try_from(whole).ok().map(i32::cast_unsigned),
                _ => u32::try_from(whole).ok(),
            });
            word.ok_or_else(|| {
                format!("{:?} holds {}, which is no token id", key.name, shown(value))
            })
        };
        let values = list
            .as_array()
            .ok_or_else(|| format!("{:?} is {}, not a list", key.name, shown(&list)))?;
        Ok(values.iter().map(word).collect::<Result<_, _>>()?)
    }
}

/// Drops the `.0` of a whole number, which pandas writes for ids if the column has a gap.
#[inline]
pub(crate) fn without_point_zero(text: &[u8]) -> &[u8] {
    let whole = text.strip_suffix(b".0").or_else(|| text.strip_suffix(b",0"));
    let is_number = |whole: &&[u8]| whole.iter().all(|&byte| byte.is_ascii_digit() || byte == b'-');
    whole.filter(is_number).unwrap_or(text)
}

/// How R, pandas, spreadsheets and databases write a missing value. None is an ordinary word.
pub(crate) const NULL_MARKERS: [&str; 6] = ["NA", "N/A", "#N/A", "NaN", "<NA>", "\\N"];

/// Whether text among numbers stands for a missing value.
pub(crate) fn is_missing(text: &[u8]) -> bool {
    let mut words = ["", "-NaN", "null", "None"].iter().chain(&NULL_MARKERS);
    words.any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
}
