//! Which rows of a table are one episode or series.

use std::collections::HashMap;
use std::ops::ControlFlow;

use serde_json::Value as Json;

use super::{Container, Form, Keys, Value};
use crate::error::require;
use crate::message::{listing, option, option_as};
use crate::order::fingerprint;
use crate::prepare::Loading;
use crate::{BoxError, Error, Result};

const BYTES_FOR_A_ROW: usize = 12;
const BYTES_FOR_A_GROUP: usize = 64;

/// A group's rows need not lie together, as in a table of many sensors that is sorted by time.
pub(crate) struct Groups {
    /// The rows, group by group; each one's place in that; and where each group ends in it.
    order: Vec<u32>,
    places: Vec<u32>,
    ends: Vec<u32>,
}

/// The form in which no two values under a name look alike.
fn exact_form(rows: &dyn Container, name: &str) -> Form {
    let are = |form, test: fn(Value<'_>) -> Result<bool, BoxError>| {
        rows.first_values(name, form, |own, _| test(own)).contains(&true)
    };
    match () {
        _ if are(Form::Bytes, |own| Ok(matches!(own, Value::Bytes(_)))) => Form::Bytes,
        _ if are(Form::Any, |own| Ok(own.into_json()?.is_number())) => Form::Number,
        _ => Form::Any,
    }
}

fn name_of_group(value: Value<'_>) -> Result<Vec<u8>, BoxError> {
    const EXACT_IN_A_FLOAT: f64 = (1u64 << 53) as f64;
    let name = match value {
        Value::Bytes(bytes) => bytes.to_vec(),
        other => match other.into_json()? {
            Json::Null => Vec::new(),
            Json::String(text) => text.into(),
            Json::Number(own) if let Some(float) = own.as_f64().filter(|_| own.is_f64()) => {
                match float.abs() < EXACT_IN_A_FLOAT {
                    true => float.to_string().into(),
                    false => {
                        return Err(format!(
                            "{own} is too large to be told from others; store it as text"
                        )
                        .into());
                    }
                }
            }
            other => other.to_string().into(),
        },
    };
    if name.is_empty() { Err("the value is missing (null)".into()) } else { Ok(name) }
}

impl Groups {
    /// It fails for a row without a group, which would leave a hidden gap in one.
    pub fn of(rows: &dyn Container, name: &str) -> Result<Self> {
        require!(
            rows.has(name),
            "{} names {name:?}, but there are {}",
            option("group"),
            listing(rows.known_keys())
        );
        let (keys, mut loading) =
            (Keys::of(&[name], exact_form(rows, name)), Loading::new("take fewer rows"));
        let (mut numbers, mut group_of, mut bytes) = (HashMap::new(), Vec::new(), 0);
        rows.scan(&keys, &mut |_, record| {
            let own = record.and_then(|record| name_of_group(record.get(&keys[0])?)).map_err(
                |cause| {
                    let advice = option_as("where", format_args!("{name} != null"));
                    Error::at(
                        format_args!(
                            "each row needs its group {name:?} ({advice} leaves out those without)"
                        ),
                        cause,
                    )
                },
            )?;
            bytes += BYTES_FOR_A_ROW
                + if numbers.contains_key(&own) { 0 } else { own.len() + BYTES_FOR_A_GROUP };
            loading.grow_to(bytes as u64)?;
            require!(
                group_of.len() < u32::MAX as usize,
                "a table with groups may have 2³² − 1 rows"
            );
            let next = numbers.len() as u32;
            group_of.push(*numbers.entry(own).or_insert(next));
            Ok(ControlFlow::Continue(()))
        })?;
        let mut order: Vec<_> = (0..group_of.len() as u32).collect();
        order.sort_by_key(|&row| group_of[row as usize]);
        let (mut places, mut ends) = (vec![0; order.len()], vec![0; numbers.len()]);
        for (&row, place) in order.iter().zip(0..) {
            (places[row as usize], ends[group_of[row as usize] as usize]) = (place, place + 1);
        }
        Ok(Self { order, places, ends })
    }

    pub(super) fn rows(&self) -> usize {
        self.order.len()
    }

    /// The rows of a row's group, and its place among them.
    pub(super) fn around(&self, row: usize) -> (&[u32], usize) {
        let group = self.ends.partition_point(|&end| end <= self.places[row]);
        let first = self.ends[..group].last().map_or(0, |&end| end as usize);
        (&self.order[first..self.ends[group] as usize], self.places[row] as usize - first)
    }

    pub(super) fn held_bytes(&self) -> u64 {
        4 * (2 * self.order.len() + self.ends.len()) as u64
    }

    pub(super) fn fingerprint(&self) -> u64 {
        fingerprint(self.ends.iter().map(|&end| end.into()))
    }
}
