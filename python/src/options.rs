//! The library's options as keywords.

use std::ffi::OsString;
use std::path::PathBuf;

use batchwell::Filter;
use batchwell::open::{Definition, Options, Shape, definitions};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::errors::{OrRaise, as_keyword};
use crate::settings::Settings;

/// The heading, name and help of each option that users may give, and whether it is on or off.
#[pyfunction]
pub fn keywords() -> Vec<(&'static str, &'static str, String, bool)> {
    let is_public = |option: &Definition| {
        !option.syntax.value_name.is_empty() || ["access", "fields"].contains(&option.name)
    };
    let describe = |Definition { heading, name, help, syntax, .. }| {
        let choices: Vec<_> =
            syntax.choices.iter().map(|(words, _)| format!("{:?}", words[0])).collect();
        let help = if choices.is_empty() {
            help.to_owned()
        } else {
            format!("{help} One of {}.", choices.join(", "))
        };
        (heading, name, help, matches!(syntax.shape, Shape::Switch | Shape::OptionalWord))
    };
    definitions().into_iter().filter(is_public).map(describe).collect()
}

#[pyfunction]
pub fn path_keywords() -> Vec<&'static str> {
    definitions()
        .iter()
        .filter(|option| option.syntax.shape == Shape::Path)
        .map(|option| option.name)
        .collect()
}

pub fn options(given: &Settings<'_>) -> PyResult<Options> {
    let mut options = Options::default();
    for option in definitions() {
        let Some(value) = given.get::<Bound<'_, PyAny>>(option.name)? else { continue };
        let words = words(&option, &value, given)?;
        if !words.is_empty() {
            (option.set)(&mut options, &words).map_err(|cause| {
                let keyword = as_keyword(option.name, None);
                // The package has made JSON of these, which would tell the caller little.
                let given =
                    if option.name == "fields" { String::new() } else { format!("={value:?}") };
                PyValueError::new_err(format!("{}{given}: {cause}", keyword.trim_matches('`')))
            })?;
        }
    }
    for (key, share, seed, is_validation) in
        given.get::<Vec<(String, f64, u64, bool)>>("splits")?.unwrap_or_default()
    {
        let (training, validation) =
            Filter::split_with_seed(&key, share, seed).or_raise(given.0.py())?;
        let side = if is_validation { validation } else { training };
        options.filter = options.filter.into_iter().chain([side]).reduce(Filter::and);
    }
    Ok(options)
}

/// A value as it would be typed for the program, if it has the right type.
fn words(
    Definition { name, syntax, .. }: &Definition,
    value: &Bound<'_, PyAny>,
    given: &Settings<'_>,
) -> PyResult<Vec<OsString>> {
    fn typed(words: impl IntoIterator<Item: ToString>) -> Vec<OsString> {
        words.into_iter().map(|word| word.to_string().into()).collect()
    }
    Ok(match (syntax.shape, value.extract::<String>()) {
        (Shape::Switch, _) => typed([value.is_truthy()?]),
        (Shape::Truth, _) => typed(given.get::<bool>(name)?),
        (Shape::Integer, _) | (Shape::WordOrInteger, Err(_)) => typed(given.get::<i128>(name)?),
        (Shape::Number, _) => typed(given.get::<f64>(name)?),
        (Shape::Range, _) => typed(given.get::<[f64; 2]>(name)?.into_iter().flatten()),
        (Shape::Size, _) => typed([value.str()?]),
        (Shape::Path, _) => given.get::<PathBuf>(name)?.into_iter().map(Into::into).collect(),
        (Shape::List, Ok(text)) => typed(text.split(',')),
        (Shape::List | Shape::Repeated, Err(_)) => {
            typed(given.get::<Vec<String>>(name)?.unwrap_or_default())
        }
        (Shape::OptionalWord, Err(_)) => typed(value.is_truthy()?.then(|| syntax.choices[0].0[0])),
        (Shape::WordOrInteger, Ok(word)) => typed([word]),
        (Shape::Word | Shape::OptionalWord | Shape::Repeated, _) => {
            typed(given.get::<String>(name)?)
        }
    })
}
