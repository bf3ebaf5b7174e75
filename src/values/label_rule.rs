//! How a stored value becomes the field `label`.
//!
//! Values come as JSON values from every format. A CSV file has only strings, so a string may spell
//! a number or a list.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use crate::message::{listing, option_as};
use crate::record::without_point_zero;
use crate::{DType, FieldSpec};

/// What may stand between the classes in one string, besides spaces.
pub(crate) const TAG_SEPARATORS: [char; 3] = ['|', ';', ','];

/// The names of classes, by label. Clones share them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Classes {
    names: Arc<[String]>,
    numbers: Arc<HashMap<String, usize>>,
    /// Whether the stored values are the classes' numbers, which these only name.
    pub are_stored_as_numbers: bool,
}

impl Classes {
    pub fn new(names: impl IntoIterator<Item = String>) -> Self {
        let names: Arc<[String]> = names.into_iter().collect();
        Self {
            numbers: Arc::new(names.iter().cloned().zip(0..).collect()),
            names,
            are_stored_as_numbers: false,
        }
    }

    pub fn stored_as_numbers(names: &[String]) -> Self {
        Self { are_stored_as_numbers: true, ..Self::new(names.iter().cloned()) }
    }

    pub fn distinct(names: Vec<String>) -> crate::Result<Self> {
        let classes = Self::new(names);
        let twice = classes
            .names
            .iter()
            .enumerate()
            .find(|&(number, name)| classes.numbers[name] != number);
        twice.map_or(Ok(classes.clone()), |(_, name)| {
            Err(crate::Error::config(format_args!("the class {name:?} is in the list twice")))
        })
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn contains(&self, name: &str) -> bool {
        self.numbers.contains_key(name)
    }

    pub fn number(&self, name: &str) -> Result<usize, String> {
        let whole =
            || self.numbers.get(str::from_utf8(without_point_zero(name.trim().as_bytes())).ok()?);
        self.numbers.get(name).or_else(whole).copied().ok_or_else(|| {
            format!("the class {name:?} is unknown; the classes are {}", listing(self.names.iter()))
        })
    }

    fn number_of(&self, value: &Value) -> Result<usize, String> {
        match value {
            _ if self.are_stored_as_numbers => {
                let number =
                    value.as_u64().map(|own| own as usize).filter(|&own| own < self.names.len());
                number.ok_or_else(|| {
                    unfit(value, &format!("the number of one of {} classes", self.names.len()))
                })
            }
            Value::String(name) => self.number(name),
            Value::Number(_) | Value::Bool(_) => self.number(&value.to_string()),
            other => Err(unfit(other, "the name of a class")),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum LabelRule {
    /// A whole number, as `i64`.
    Whole,
    /// The number of a class, as `i64`.
    Name(Classes),
    /// Any number, as `f32`.
    Number,
    /// A list of so many numbers, as `f32`.
    Numbers(usize),
    /// Several classes, as one `f32` for each class there is: 1 if the sample has it, else 0.
    Tags(Classes),
}

impl LabelRule {
    pub fn field(&self) -> FieldSpec {
        match self {
            Self::Whole | Self::Name(_) => FieldSpec::new("label", DType::I64, &[]),
            Self::Number => FieldSpec::new("label", DType::F32, &[]),
            Self::Numbers(_) | Self::Tags(_) => {
                FieldSpec::new("label", DType::F32, &[self.floats()])
            }
        }
    }

    /// How many `f32` the field has: none if it is an `i64`.
    pub fn floats(&self) -> usize {
        match self {
            Self::Whole | Self::Name(_) => 0,
            Self::Number => 1,
            Self::Numbers(count) => *count,
            Self::Tags(classes) => classes.names.len(),
        }
    }

    pub fn bytes(&self) -> usize {
        if self.floats() == 0 { size_of::<i64>() } else { self.floats() * size_of::<f32>() }
    }

    pub fn classes(&self) -> &[String] {
        match self {
            Self::Name(classes) | Self::Tags(classes) => &classes.names,
            _ => &[],
        }
    }

    /// `out` must have the field's size.
    pub fn write(&self, value: &Value, out: &mut [u8]) -> Result<(), String> {
        match self {
            Self::Whole => out.copy_from_slice(&whole(value)?.to_ne_bytes()),
            Self::Name(classes) => {
                out.copy_from_slice(&(classes.number_of(value)? as i64).to_ne_bytes())
            }
            Self::Number => out.copy_from_slice(&float(value)?.to_ne_bytes()),
            Self::Numbers(count) => {
                let values = as_list(value).filter(|values| values.len() == *count);
                let values =
                    values.ok_or_else(|| unfit(value, &format!("a list of {count} numbers")))?;
                for (value, out) in values.iter().zip(out.as_chunks_mut().0) {
                    *out = float(value)?.to_ne_bytes();
                }
            }
            Self::Tags(classes) => {
                out.fill(0);
                for number in tag_numbers(classes, value)? {
                    out.as_chunks_mut().0[number] = 1f32.to_ne_bytes();
                }
            }
        }
        Ok(())
    }
}

fn tag_numbers(classes: &Classes, value: &Value) -> Result<Vec<usize>, String> {
    match (as_list(value), value) {
        (Some(values), _) => values.iter().map(|value| classes.number_of(value)).collect(),
        (None, Value::String(text)) if !classes.contains(text) => {
            split_tags(text, !text.contains(TAG_SEPARATORS))
                .map(|tag| classes.number(tag))
                .collect()
        }
        (None, _) => Ok(vec![classes.number_of(value)?]),
    }
}

pub(crate) fn split_tags(text: &str, at_spaces: bool) -> impl Iterator<Item = &str> {
    let separates =
        move |c: char| if at_spaces { c.is_whitespace() } else { TAG_SEPARATORS.contains(&c) };
    text.split(separates).map(str::trim).filter(|tag| !tag.is_empty())
}

/// pandas writes a list into a CSV file as Python prints it.
pub(crate) fn as_list(value: &Value) -> Option<Cow<'_, [Value]>> {
    match value {
        Value::Array(values) => Some(values.into()),
        Value::String(text) if text.starts_with('[') => {
            let parse = |text: &str| serde_json::from_str::<Vec<Value>>(text).ok();
            parse(text).or_else(|| parse(&text.replace('\'', "\""))).map(Into::into)
        }
        _ => None,
    }
}

pub(crate) fn as_number(value: &Value) -> Option<f64> {
    match value {
        Value::Number(number) => number.as_f64(),
        Value::Bool(truth) => Some(u8::from(*truth).into()),
        Value::String(text) => text.trim().parse().ok().filter(|number: &f64| number.is_finite()),
        _ => None,
    }
}

fn float(value: &Value) -> Result<f32, String> {
    let number = as_number(value).map(|number| number as f32).filter(|number| number.is_finite());
    number.ok_or_else(|| unfit(value, "a number"))
}

pub(super) fn as_whole(value: &Value) -> Option<i64> {
    let exact = value.as_i64().or_else(|| value.as_str()?.trim().parse().ok());
    let is_whole = |number: &f64| number.fract() == 0.0 && number.abs() < 1e15;
    exact.or_else(|| as_number(value).filter(is_whole).map(|number| number as i64))
}

fn whole(value: &Value) -> Result<i64, String> {
    as_whole(value).ok_or_else(|| match as_number(value) {
        Some(_) => {
            format!("{}; say {}", unfit(value, "a whole number"), option_as("label_type", "float"))
        }
        None => unfit(value, "a whole number"),
    })
}

fn unfit(value: &Value, wanted: &str) -> String {
    format!("the label is {}, not {wanted}", crate::record::json::shown(value))
}
