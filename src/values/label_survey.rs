//! Works out what a label is from its values.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use serde_json::Value;

use super::label_rule::{TAG_SEPARATORS, as_list, split_tags};
use super::{Classes, LabelRule, MAX_NUMBERED_CLASS, as_number};
use crate::message::{choices, option_as};
use crate::prepare::Loading;
use crate::record::{Container, Form, Keys, is_missing};
use crate::{BoxError, Error, Result};

choices! {
    /// What a label is.
    LabelType {
        /// One whole number or one name, as `i64`.
        Class = "class",
        /// A number or a list of numbers, as `f32`.
        Float = "float",
        /// Several classes, as one `f32` for each class there is.
        Multi = "multi",
    }
}

/// The survey stops after this many labels if all are numbers. Names need a whole pass, to find
/// every class.
const NUMBERS_LOOKED_AT: usize = 10_000;
/// What a set spends on a name, besides its text.
const NAME_BYTES: u64 = 96;

/// What a string may be, besides a name.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Strings {
    /// Nothing: the format has numbers of its own.
    AreNames,
    /// A number, as in a CSV file.
    MaySpellNumbers,
    /// Only a number or a bad value, since the column is known to be numeric.
    AreNumbers,
}

impl Strings {
    pub fn of(container: &dyn Container) -> Self {
        if container.has_types() { Self::AreNames } else { Self::MaySpellNumbers }
    }
}

pub(crate) struct Survey {
    strings: Strings,
    wanted: Option<LabelType>,
    numbers: usize,
    has_fraction: bool,
    /// The strings that are no numbers.
    words: usize,
    /// Every string, and if numbers may become names, every number.
    names: BTreeSet<String>,
    lists: Option<Lists>,
    name_bytes: u64,
    loading: Loading,
    /// Whether the names are given, which settles what each string is.
    pub has_given_classes: bool,
    pub has_empty_texts: bool,
}

struct Lists {
    /// Their length, if they all have the same.
    len: Option<usize>,
    has_names: bool,
    are_zero_or_one: bool,
    /// Whether each could be the numbers of classes, and whether those always rise.
    may_be_ids: bool,
    do_rise: bool,
    highest: u64,
}

impl Survey {
    pub fn new(strings: Strings, wanted: Option<LabelType>) -> Self {
        let loading = Loading::new("its labels have too many different values to be classes");
        let names = BTreeSet::new();
        Self {
            strings,
            wanted,
            numbers: 0,
            has_fraction: false,
            words: 0,
            names,
            lists: None,
            name_bytes: 0,
            loading,
            has_given_classes: false,
            has_empty_texts: false,
        }
    }

    /// Adds the values under some keys. A broken record is left for the error policy.
    pub fn add_all(&mut self, container: &dyn Container, names: &[impl AsRef<str>]) -> Result<()> {
        let keys = Keys::of(names, Form::Any);
        container.scan(&keys, &mut |_, record| {
            Ok(self.add(&record.and_then(|record| record.json_of_all(&keys)).unwrap_or_default())?)
        })
    }

    /// The rule of a label that is one class, by its number or by its name.
    pub fn of_one_class(
        container: &dyn Container,
        name: &str,
        given: &[String],
    ) -> Result<LabelRule> {
        let mut survey = Self::new(Strings::of(container), None);
        if given.is_empty() {
            survey.add_all(container, &[name])?;
        } else {
            let firsts = container.first_values(name, Form::Any, |value, _| value.into_json());
            firsts.iter().try_for_each(|value| survey.add(value).map(drop))?;
        }
        Ok(match survey.are_numbers() {
            true => LabelRule::Whole,
            false if given.is_empty() => LabelRule::Name(Classes::new(survey.names)),
            false => LabelRule::Name(Classes::new(given.to_vec())),
        })
    }

    fn are_numbers(&self) -> bool {
        // Among fractions, or in a format with numbers of its own, a few strings are mistakes.
        let may_be_mistakes = self.has_fraction || self.strings == Strings::AreNames;
        self.words == 0 || (may_be_mistakes && self.numbers > self.words)
    }

    /// It breaks once further values would not change the rule.
    pub fn add(&mut self, value: &Value) -> Result<ControlFlow<()>> {
        let list = as_list(value).filter(|_| self.wanted != Some(LabelType::Class));
        match (list, value) {
            (Some(list), _) => self.add_list(&list)?,
            // It is a gap, and no class.
            (None, Value::String(text)) if text.is_empty() => self.has_empty_texts = true,
            (None, Value::String(text)) if self.strings == Strings::AreNames => {
                self.words += 1;
                self.add_name(text)?;
            }
            (None, Value::String(_) | Value::Number(_) | Value::Bool(_)) => {
                self.add_scalar(value)?
            }
            (None, _) => {}
        }
        let needs_all = self.lists.is_some()
            || self.words > 0
            || matches!(self.wanted, Some(LabelType::Class | LabelType::Multi));
        let is_enough = (self.wanted == Some(LabelType::Float)
            && self.lists.is_none()
            && self.numbers + self.words > 0)
            || (self.numbers >= NUMBERS_LOOKED_AT && !needs_all);
        Ok(if is_enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }

    fn add_scalar(&mut self, value: &Value) -> Result<()> {
        match as_number(value) {
            Some(number) => {
                self.numbers += 1;
                self.has_fraction |= number.fract() != 0.0;
            }
            None if self.strings == Strings::AreNumbers => return Ok(()),
            None => self.words += 1,
        }
        match value {
            Value::String(text) => self.add_name(text),
            other if self.wanted.is_some() => self.add_name(&other.to_string()),
            _ => Ok(()),
        }
    }

    fn add_name(&mut self, name: &str) -> Result<()> {
        if !self.names.contains(name) {
            self.name_bytes += NAME_BYTES + 3 * name.len() as u64;
            self.loading.grow_to(self.name_bytes)?;
            self.names.insert(name.to_owned());
        }
        Ok(())
    }

    fn add_list(&mut self, list: &[Value]) -> Result<()> {
        let first = Lists {
            len: Some(list.len()),
            has_names: false,
            are_zero_or_one: true,
            may_be_ids: true,
            do_rise: true,
            highest: 0,
        };
        let mut lists = self.lists.take().unwrap_or(first);
        lists.len = lists.len.filter(|&len| len == list.len());
        lists.do_rise &= list.is_sorted_by(|a, b| a.as_u64() < b.as_u64());
        for value in list {
            if let Value::String(name) = value {
                lists.has_names = true;
                self.add_name(name)?;
            }
            lists.are_zero_or_one &=
                as_number(value).is_some_and(|number| number == 0.0 || number == 1.0);
            match value.as_u64().filter(|&id| id <= MAX_NUMBERED_CLASS as u64) {
                Some(id) => lists.highest = lists.highest.max(id),
                None => lists.may_be_ids = false,
            }
        }
        self.lists = Some(lists);
        Ok(())
    }

    /// The rule, and what a user should know about it.
    pub fn finish(self) -> Result<(LabelRule, Option<String>), BoxError> {
        if let Some(lists) = &self.lists {
            return self.finish_lists(lists);
        }
        let are_numbers = self.are_numbers();
        Ok(match self.wanted {
            Some(LabelType::Float) => (LabelRule::Number, None),
            Some(LabelType::Multi) => (LabelRule::Tags(Classes::new(self.tags())), None),
            _ if are_numbers && !self.has_fraction => (LabelRule::Whole, None),
            Some(LabelType::Class) => (LabelRule::Name(Classes::new(self.names)), None),
            None if are_numbers => (LabelRule::Number, None),
            None => (self.finish_names().map_err(Error::config)?, None),
        })
    }

    fn finish_lists(&self, lists: &Lists) -> Result<(LabelRule, Option<String>), BoxError> {
        let tags = |names: Classes| {
            let note = format!(
                "each label is a list of classes, so it has one place for each of {}",
                names.names().len()
            );
            (LabelRule::Tags(names), self.wanted.is_none().then_some(note))
        };
        let look_like_ids = lists.may_be_ids
            && match lists.len {
                _ if self.wanted.is_some() => self.wanted == Some(LabelType::Multi),
                None | Some(0 | 1) => true,
                Some(_)
                    if lists.do_rise
                        && !lists.are_zero_or_one
                        && !self.has_given_classes
                        && !lists.has_names =>
                {
                    let cause = format!(
                        "each is a list of rising whole numbers; if they are classes, say {}, and if they \
                                 are values, {}",
                        option_as("label_type", "multi"),
                        option_as("label_type", "float")
                    );
                    return Err(Error::config(cause).into());
                }
                Some(_) => lists.do_rise && !lists.are_zero_or_one,
            };
        match lists.len {
            _ if lists.has_names => Ok(tags(Classes::new(self.names.iter().cloned()))),
            _ if look_like_ids => {
                Ok(tags(Classes::new((0..=lists.highest).map(|id| id.to_string()))))
            }
            Some(len @ 1..) => {
                let may_be_ids =
                    lists.may_be_ids && !lists.are_zero_or_one && self.wanted.is_none();
                let note = format!(
                    "each label is a list, which is kept as it is; if it holds the numbers of classes, say {}",
                    option_as("label_type", "multi")
                );
                Ok((LabelRule::Numbers(len), may_be_ids.then(|| note.to_owned())))
            }
            _ => Err("the labels are lists of different lengths, and not of classes".into()),
        }
    }

    fn is_split_at_spaces(&self) -> bool {
        !self.names.iter().any(|name| name.contains(TAG_SEPARATORS))
    }

    fn tags(&self) -> BTreeSet<String> {
        let at_spaces = self.is_split_at_spaces();
        self.names.iter().flat_map(|name| split_tags(name, at_spaces)).map(str::to_owned).collect()
    }

    fn finish_names(self) -> Result<LabelRule, String> {
        let at_spaces = self.is_split_at_spaces();
        let parts = |name| split_tags(name, at_spaces);
        let joined: Vec<_> = self.names.iter().filter(|name| parts(name).count() > 1).collect();
        // "sea lion" is one class, and "road;water" beside "road" and "water" is two.
        let are_made_of_others = !joined.is_empty()
            && joined.iter().all(|name| parts(name).all(|part| self.names.contains(part)));
        let is_number = |name: &&String| name.parse::<f64>().is_ok_and(f64::is_finite);
        let is_gap = |name: &&String| {
            is_missing(name.as_bytes()) || ["?", "-", "."].contains(&name.as_str())
        };
        let only_numbers = self.names.iter().any(|name| is_number(&name))
            && self.names.iter().all(|name| is_number(&name) || is_gap(&name));
        if are_made_of_others && !at_spaces {
            return Ok(LabelRule::Tags(Classes::new(self.tags())));
        } else if self.has_given_classes {
            return Ok(LabelRule::Name(Classes::new(self.names)));
        } else if are_made_of_others || joined.len() > self.tags().len() {
            return Err(format!(
                "{:?} may be one class or several; say {} or {}",
                joined[0],
                option_as("label_type", "class"),
                option_as("label_type", "multi")
            ));
        } else if let Some(odd) = self
            .names
            .iter()
            .find(|name| is_gap(name) || name.contains('.'))
            .filter(|_| only_numbers)
        {
            return Err(format!(
                "its values, such as {odd:?}, may be numbers or the names of classes; say {} or {}",
                option_as("label_type", "float"),
                option_as("label_type", "class")
            ));
        }
        Ok(LabelRule::Name(Classes::new(self.names)))
    }
}
