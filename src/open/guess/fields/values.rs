//! What kind of value lies under a key: by its column's type, its extension, or the first records.

use std::ops::ControlFlow;

use serde_json::Value as Json;

use super::keys::KeyLookup;
use crate::error::require;
use crate::open::fields::ValueRequest;
use crate::open::spec::{NumbersShape, NumbersSpec, OutputSpec};
use crate::record::{Container, Form, Key, Keys, is_missing};
use crate::storage::Kind;
use crate::table::{ColumnKind, Table};
use crate::tar::CLASS;
use crate::{Content, DType, Result};

/// A key's kind is told from this many records. Fewer are read of shards and folders, where each
/// costs more.
const RECORDS_LOOKED_AT: usize = 10_000;
const FILES_LOOKED_AT: usize = 100;

#[derive(Clone, Copy, PartialEq)]
enum ValueKind {
    Numbers {
        dtype: DType,
        is_list: bool,
    },
    Truths {
        is_list: bool,
    },
    Strings(Content),
    /// A `.npy` file.
    Array,
}

pub(super) fn value(lookup: &KeyLookup<'_>, request: &ValueRequest) -> Result<OutputSpec> {
    let ValueRequest { name, key, content, offsets } = request.clone();
    // A table's nested value is several columns, none of which has its name.
    let is_nested = |name: &String| lookup.table().is_some_and(|table| table.may_have(name));
    let key = key.or(name.clone().filter(is_nested));
    let key = key.map_or_else(|| lookup.only_key(&name, &[], |_| true), Ok)?;
    let kind = match content {
        Some(content) if content.is_string() => ValueKind::Strings(content),
        _ => kind_under(lookup, &key),
    };
    let numbers = |dtype, is_list, truths| {
        let of_lists = if offsets.is_empty() { NumbersShape::List } else { NumbersShape::Vector };
        let shape = Some(if is_list { of_lists } else { NumbersShape::Scalar });
        let (name, keys) = (name.clone(), vec![key.clone()]);
        OutputSpec::Numbers(NumbersSpec {
            name,
            keys,
            shape,
            dtype: Some(dtype),
            truths,
            offsets: offsets.clone(),
            ..NumbersSpec::default()
        })
    };
    require!(
        content.is_none_or(Content::is_string) || !matches!(kind, ValueKind::Strings(_)),
        "{key:?} holds no numbers"
    );
    require!(
        offsets.is_empty() || matches!(kind, ValueKind::Numbers { .. } | ValueKind::Truths { .. }),
        "`offsets` need numbers, but {key:?} holds none"
    );
    Ok(match kind {
        ValueKind::Numbers { dtype, is_list } => numbers(dtype, is_list, false),
        ValueKind::Truths { is_list } => numbers(DType::U8, is_list, true),
        ValueKind::Array => OutputSpec::Array { name, key: Some(key) },
        ValueKind::Strings(content) => {
            OutputSpec::Value { name: name.unwrap_or_default(), key, content }
        }
    })
}

/// One key gives one number for each sample, unless it holds lists. Those of ids may differ in length.
pub(super) fn numbers(
    lookup: &KeyLookup<'_>,
    request: &NumbersSpec,
    are_ids: bool,
) -> Result<NumbersSpec> {
    let mut spec = request.clone();
    let takes_words = spec.hash_ids.is_some() || spec.vocabulary.is_some();
    if spec.keys.is_empty() {
        let suits =
            |key: &str| takes_words || matches!(kind_under(lookup, key), ValueKind::Numbers { .. });
        spec.keys.push(lookup.only_key(&spec.name, &[], suits)?);
    }
    let is_list = |key: &str| match lookup.table().and_then(|table| table.column_if_any(key)) {
        Some(column) if column.is_list => true,
        _ => firsts(lookup, key)
            .iter()
            .any(|own| own.is_array() || own.as_str().is_some_and(|text| text.starts_with('['))),
    };
    if let ([key], None) = (&spec.keys[..], spec.shape) {
        let is_ragged = (are_ids && spec.offsets.is_empty())
            || spec.last.is_some()
            || spec.pad_value.is_some()
            || spec.pad_left;
        spec.shape = Some(match (is_list(key), is_ragged) {
            (false, _) => NumbersShape::Scalar,
            (true, false) => NumbersShape::Vector,
            (true, true) => NumbersShape::List,
        });
    }
    for key in spec.keys.iter().filter(|_| are_ids && !takes_words) {
        let is_word = |own: &Json| {
            own.as_str().is_some_and(|text| {
                text.contains(char::is_alphabetic) && !is_missing(text.as_bytes())
            })
        };
        require!(
            !firsts(lookup, key).iter().any(|own| is_word(own) || is_word(&own[0])),
            "{key:?} holds words; hash them, or give a vocabulary"
        );
    }
    Ok(spec)
}

fn firsts(lookup: &KeyLookup<'_>, key: &str) -> Vec<Json> {
    let (container, keys, mut found) = (lookup.of(key).0, Keys::of(&[key], Form::Any), Vec::new());
    let mut left =
        if matches!(lookup, KeyLookup::Rows(_)) { RECORDS_LOOKED_AT } else { FILES_LOOKED_AT };
    // Damage, and a key that is not there, are reported later.
    let _as_far_as_it_goes = container.scan(&keys, &mut |_, record| {
        found.extend(record.and_then(|own| own.json(&keys[0])).ok().filter(|own| !own.is_null()));
        left -= 1;
        Ok(if left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    });
    found
}

fn kind_under(lookup: &KeyLookup<'_>, key: &str) -> ValueKind {
    let (container, is_file) = lookup.of(key);
    if key == Key::NAME && !lookup.rows().is_some_and(|rows| rows.has(key))
        || (is_file && key == Key::FOLDER)
    {
        return ValueKind::Strings(Content::Text);
    }
    match lookup.table() {
        _ if is_file => match Kind::of_name(&format!(".{key}")) {
            _ if key == CLASS => of_values(&firsts(lookup, key)),
            Some(Kind::Array) if key.ends_with("npy") => ValueKind::Array,
            Some(Kind::Json) => ValueKind::Strings(Content::Json),
            Some(Kind::Text | Kind::Csv | Kind::JsonLines) => ValueKind::Strings(Content::Text),
            None if key != Key::FILE
                && !container
                    .first_values(key, Form::Text, |own, key| own.into_text(key).map(drop))
                    .is_empty() =>
            {
                ValueKind::Strings(Content::Text)
            }
            _ => ValueKind::Strings(Content::Bytes),
        },
        Some(table) if table.may_have(key) => of_column(table, key, || firsts(lookup, key)),
        _ => of_values(&firsts(lookup, key)),
    }
}

fn of_column(table: &Table, key: &str, firsts: impl Fn() -> Vec<Json>) -> ValueKind {
    let column = match (table.column_of_bytes(key), table.column(key)) {
        (Some(column), _) if column.kind == ColumnKind::Binary => {
            return ValueKind::Strings(Content::Bytes);
        }
        (_, Ok(column)) if !column.is_nested => column,
        _ => return ValueKind::Strings(Content::Json),
    };
    let (is_list, is_csv) = (column.is_list, !table.is_typed());
    // Such as a postcode, which a number would not spell again.
    let is_code = |own: &Json| {
        own.as_str().is_some_and(|text| matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]))
    };
    let is_fraction = |own: &Json| own.as_str().is_some_and(|text| text.contains(['.', 'e', 'E']));
    let dtype = match column.kind {
        ColumnKind::Boolean => return ValueKind::Truths { is_list },
        ColumnKind::Integer if is_csv && firsts().iter().any(is_code) => {
            return ValueKind::Strings(Content::Text);
        }
        ColumnKind::Integer if is_csv && firsts().iter().any(is_fraction) => DType::F64,
        ColumnKind::Float if column.is_single => DType::F32,
        ColumnKind::Float | ColumnKind::Decimal => DType::F64,
        ColumnKind::Integer => DType::I64,
        ColumnKind::Date | ColumnKind::Time { .. } if !is_csv => DType::I64,
        _ if is_list => return ValueKind::Strings(Content::Json),
        _ => return ValueKind::Strings(Content::Text),
    };
    ValueKind::Numbers { dtype, is_list }
}

/// Values of several kinds come as JSON.
fn of_values(values: &[Json]) -> ValueKind {
    let is_list = values.first().is_some_and(Json::is_array);
    let items = || {
        values.iter().flat_map(|own| {
            own.as_array().filter(|_| is_list).map_or(std::slice::from_ref(own), Vec::as_slice)
        })
    };
    match () {
        _ if !values.is_empty() && values.iter().all(Json::is_string) => {
            ValueKind::Strings(Content::Text)
        }
        _ if items().next().is_none() || (is_list && !values.iter().all(Json::is_array)) => {
            ValueKind::Strings(Content::Json)
        }
        _ if items().all(Json::is_boolean) => ValueKind::Truths { is_list },
        _ if items().all(Json::is_i64) => ValueKind::Numbers { dtype: DType::I64, is_list },
        _ if items().all(Json::is_u64) => ValueKind::Numbers { dtype: DType::U64, is_list },
        _ if items().all(Json::is_number) => ValueKind::Numbers { dtype: DType::F64, is_list },
        _ => ValueKind::Strings(Content::Json),
    }
}
