//! Rows with named values, from a table or from JSON.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use serde_json::Value;

use super::job::Job;
use super::survey::{Strings, Survey};
use super::{Format, Options};
use crate::json::{find as find_key, find_all as find_keys};
use crate::storage::split_names::Splits;
use crate::storage::{Chosen, Files, Kind, Listing};
use crate::table::{ColumnKind, Table};
use crate::text::{ChatColumns, TextFiles, TextKeys};
use crate::util::listing as listed;
use crate::{BoxError, Error, Filter, Result, encoding};

pub(super) const CHAT_COLUMNS: [&str; 5] =
    ["messages", "conversations", "conversation", "prompt", "instruction"];
/// What a column is called that gives each row's split.
const SPLIT_COLUMNS: &str = "split,set,subset,partition,usage,data_split,split_name,dataset,data_set,data set,phase,stage,fold,mode";

pub(super) enum Records {
    Table(Table),
    /// With the first record that is sound, which speaks for the keys of all.
    Json(Box<Files>, Value, Option<Filter>),
}

impl Table {
    /// Something of each of a column's first few values. Damage is reported later, in its place.
    pub(super) fn first_values<T: Default>(
        &self,
        column: &str,
        measure: impl Fn(&[u8]) -> T,
    ) -> Vec<T> {
        const COUNT: usize = 5;
        let mut found = Vec::new();
        let _as_far_as_it_goes = self.unfiltered().for_each_record([column], |record| {
            found.push(record.and_then(|record| record.bytes(0)).map(&measure).unwrap_or_default());
            Ok(if found.len() < COUNT { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        });
        found
    }
}

impl Records {
    pub fn open(job: &mut Job<'_>, listing: Listing) -> Result<Self> {
        let kind = match job.choice.format {
            Format::Parquet => Kind::Parquet,
            Format::Arrow => Kind::Arrow,
            Format::Csv => Kind::Csv,
            _ => Kind::JsonLines,
        };
        let chosen = match kind {
            Kind::JsonLines => {
                let chosen = listing.choose_kinds(&[Kind::JsonLines, Kind::Json])?;
                let usual =
                    if job.options.chat_template.is_some() { &CHAT_COLUMNS[..] } else { &["text"] };
                without_lone_objects(
                    chosen,
                    job.options.column.as_deref().as_ref().map_or(usual, std::slice::from_ref),
                )
            }
            _ => listing.choose_table(&[kind])?,
        };
        let files = job.reads(chosen);
        Self::of_files(job, kind, files)
    }

    pub fn of_files(job: &mut Job<'_>, kind: Kind, files: Files) -> Result<Self> {
        let options = job.options;
        match kind {
            Kind::Csv => {
                job.uses("separator decimal-mark header-line quoting");
                let mut csv = options.csv.clone();
                csv.reads_all_numbers = job.choice.format == Format::Csv
                    && options.columns.is_empty()
                    && options.column.is_none()
                    && options.tokenizer.is_none();
                Table::of_csv_files(files, &csv).map(Self::Table)
            }
            Kind::Parquet | Kind::Arrow => Table::of_files(kind, files).map(Self::Table),
            _ => {
                let (mut first, mut lines) = (Value::Null, 0);
                // Damage is reported later, in its place.
                let _as_far_as_it_goes =
                    json(&files, options.column.as_deref()).for_each_json(|_, record| {
                        first = record.unwrap_or_default();
                        lines += 1;
                        Ok(if first.is_null() && lines < 100 {
                            ControlFlow::Continue(())
                        } else {
                            ControlFlow::Break(())
                        })
                    });
                Ok(Self::Json(Box::new(files), first, None))
            }
        }
    }

    /// Fails if the rows say that they are of several splits, and no filter chooses among them.
    pub fn refuse_column_of_splits(&self, options: &Options) -> Result<()> {
        let names_split = |name: &str| {
            self.first_text(name).is_some_and(|value| Splits::in_name(&value).is_one())
        };
        let column = SPLIT_COLUMNS
            .split(',')
            .find(|name| self.has(name) && !options.mentions(name) && names_split(name));
        let Some(column) = column.filter(|_| {
            !options.is_for_classes && !options.is_as_in_0_2 && options.split.is_none()
        }) else {
            return Ok(());
        };
        let mut found = BTreeMap::new();
        let mut add = |value: Option<&str>| {
            found.extend(
                value
                    .map(|value| (Splits::in_name(value), value.to_owned()))
                    .filter(|(own, _)| own.is_one()),
            );
            Ok(if found.len() > 1 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        };
        // Damage is reported later, in its place.
        let _as_far_as_it_goes = match self {
            Self::Table(table) => table
                .for_each_record([column], |record| add(record.and_then(|own| own.text(0)).ok())),
            Self::Json(files, ..) => json(files, None)
                .for_each_json(|_, record| add(record.unwrap_or_default()[column].as_str())),
        };
        let Some(first) = found.values().next().filter(|_| found.len() > 1) else { return Ok(()) };
        Err(Error::config(format_args!(
            "{}: its column {column:?} has several splits, {}; take one with --where '{column} = {first}', or all with \
             --where '{column} != null'",
            self.files().describe(0),
            listed(found.values())
        )))
    }

    /// Only the records that the options keep.
    pub fn filtered(self, options: &Options) -> Result<Self> {
        Ok(match (self, options.filter.clone()) {
            (Self::Table(table), Some(filter)) => Self::Table(table.filter(filter)?),
            (Self::Json(files, first, _), filter) => Self::Json(files, first, filter),
            (all, None) => all,
        })
    }

    /// Whether there is a value or a list of messages under a name.
    pub fn has_chat(&self, name: &str) -> bool {
        self.has(name)
            || matches!(self, Self::Table(table) if ChatColumns::are_messages(table, name))
    }

    pub fn files(&self) -> &Files {
        match self {
            Self::Table(table) => table.files(),
            Self::Json(files, ..) => files,
        }
    }

    pub fn has(&self, name: &str) -> bool {
        match self {
            Self::Table(table) => table.column(name).is_ok(),
            Self::Json(_, first, _) => find_key(first, name).is_ok(),
        }
    }

    pub fn holds_bytes(&self, name: &str) -> bool {
        let Self::Table(table) = self else { return false };
        table.column(name).is_ok_and(|column| column.kind == ColumnKind::Binary && !column.is_list)
    }

    /// One of the first texts under a name.
    pub fn first_text(&self, name: &str) -> Option<String> {
        match self {
            Self::Table(table) => {
                let text = |bytes: &[u8]| std::str::from_utf8(bytes).ok().map(str::to_owned);
                table.first_values(name, text).into_iter().flatten().next()
            }
            Self::Json(_, first, _) => find_key(first, name).ok()?.as_str().map(str::to_owned),
        }
    }

    pub fn has_truths(&self, name: &str) -> bool {
        match self {
            Self::Table(table) => table
                .column(name)
                .is_ok_and(|column| column.kind == ColumnKind::Boolean && !column.is_list),
            Self::Json(_, first, _) => find_key(first, name).is_ok_and(Value::is_boolean),
        }
    }

    pub fn has_one_class(&self, name: &str) -> bool {
        match self {
            Self::Table(table) => table.column(name).is_ok_and(|column| {
                !column.is_list
                    && matches!(
                        column.kind,
                        ColumnKind::Integer | ColumnKind::Boolean | ColumnKind::Text
                    )
            }),
            Self::Json(_, first, _) => find_key(first, name)
                .is_ok_and(|value| value.is_i64() || value.is_string() || value.is_boolean()),
        }
    }

    pub fn has_integer_lists(&self, name: &str) -> bool {
        match self {
            Self::Table(table) => table.column(name).is_ok_and(|column| {
                column.is_list
                    && !column.is_nested
                    && matches!(column.kind, ColumnKind::Integer | ColumnKind::Boolean)
            }),
            Self::Json(_, first, _) => {
                let list = find_key(first, name).ok().and_then(Value::as_array);
                list.is_some_and(|list| {
                    list.iter().all(|value| value.is_i64() || value.is_boolean())
                })
            }
        }
    }

    pub fn strings(&self) -> Strings {
        match self {
            Self::Table(table) if !table.is_typed() => Strings::MaySpellNumbers,
            _ => Strings::AreNames,
        }
    }

    /// Shows the survey the values under `keys`, whatever the filter. A broken row is left for the error policy.
    pub fn survey(&self, keys: &[String], survey: &mut Survey) -> Result<()> {
        let mut add = |value: Result<Value, BoxError>| Ok(survey.add(&value.unwrap_or_default())?);
        match self {
            Self::Table(table) => table.unfiltered().for_each_record(keys, |record| {
                add(record.and_then(|record| record.value_of_all(0..keys.len())))
            }),
            Self::Json(files, ..) => json(files, keys.first().map(String::as_str))
                .for_each_json(|_, record| add(record.and_then(|record| find_keys(&record, keys)))),
        }
    }

    /// Shows `visit` each row's values under some keys, with null for one that it lacks. A table that
    /// has none of them shows nothing. Errors get the row's place.
    pub fn for_each_row<const N: usize>(
        &self,
        keys: [&str; N],
        mut visit: impl FnMut([Value; N]) -> Result<(), BoxError>,
    ) -> Result<()> {
        match self {
            Self::Table(table) => {
                let present: Vec<_> =
                    keys.into_iter().filter(|key| !key.is_empty() && self.has(key)).collect();
                if present.is_empty() {
                    return Ok(());
                }
                table.for_each_record(present.iter().copied(), |record| {
                    let (record, mut values) = (record?, [const { Value::Null }; N]);
                    for (value, key) in values.iter_mut().zip(keys) {
                        if let Some(column) = present.iter().position(|own| *own == key) {
                            *value = record.value(column)?;
                        }
                    }
                    visit(values).map_err(|cause| Error::at(record.place(), cause))?;
                    Ok(ControlFlow::Continue(()))
                })
            }
            Self::Json(files, _, filter) => filtered(json(files, None), filter.as_ref())?
                .for_each_json(|line, record| {
                    let value = |record: &Value, key| record.get(key).cloned().unwrap_or_default();
                    let visited =
                        record.and_then(|record| visit(keys.map(|key| value(&record, key))));
                    visited.map_err(|cause| Error::at(format_args!("line {line}"), cause))?;
                    Ok(ControlFlow::Continue(()))
                }),
        }
    }

    /// Shows `visit` each row's path and label. Its errors get the row's place.
    pub fn for_each_path(
        &self,
        path_key: &str,
        label_keys: &[String],
        mut visit: impl FnMut(&[u8], Value) -> Result<(), BoxError>,
    ) -> Result<()> {
        let mut visit = |path: &[u8], label| match path.trim_ascii() {
            [] => Err(BoxError::from("the path is empty")),
            path => visit(path, label).map(ControlFlow::Continue),
        };
        let written = |value: &Value| match value {
            Value::String(path) => Ok(path.clone()),
            Value::Number(id) => Ok(id.to_string()),
            _ => Err(BoxError::from(format!("{path_key:?} holds neither a path nor an id"))),
        };
        match self {
            Self::Table(table) => table.for_each_record(
                [path_key].into_iter().chain(label_keys.iter().map(String::as_str)),
                |record| {
                    let record = record?;
                    let label = record.value_of_all(1..1 + label_keys.len())?;
                    let visited = match record.bytes(0) {
                        Ok(path) => visit(path, label),
                        Err(_) => {
                            written(&record.value(0)?).and_then(|id| visit(id.as_bytes(), label))
                        }
                    };
                    Ok(visited.map_err(|cause| Error::at(record.place(), cause))?)
                },
            ),
            Self::Json(files, _, filter) => filtered(json(files, Some(path_key)), filter.as_ref())?
                .for_each_json(|line, record| {
                    let visited = record.and_then(|record| {
                        visit(
                            written(find_key(&record, path_key)?)?.as_bytes(),
                            find_keys(&record, label_keys)?,
                        )
                    });
                    Ok(visited.map_err(|cause| Error::at(format_args!("line {line}"), cause))?)
                }),
        }
    }
}

pub(super) fn filtered(files: TextFiles, filter: Option<&Filter>) -> Result<TextFiles> {
    filter.into_iter().cloned().try_fold(files, TextFiles::filter)
}

fn json(files: &Files, key: Option<&str>) -> TextFiles {
    TextFiles::of_files(files.clone(), Some(TextKeys::new(key.unwrap_or("text"))))
}

/// A small `.json` file that is one object without the text's key describes the others.
fn without_lone_objects(Chosen { mut files, mut notes }: Chosen, keys: &[&str]) -> Chosen {
    const MOST_FILES: usize = 64;
    const MOST_BYTES: u64 = 1 << 20;
    let is_json =
        |&number: &usize| !files.is_named_outright(number) && files.name(number).ends_with(".json");
    let candidates: Vec<_> = (0..files.len()).filter(is_json).collect();
    if files.len() < 2 || candidates.len() > MOST_FILES {
        return Chosen { files, notes };
    }
    let small: Vec<_> = candidates
        .iter()
        .zip(files.lens(&candidates))
        .filter(|(_, len)| len.as_ref().is_ok_and(|&len| len <= MOST_BYTES))
        .map(|(&number, _)| number)
        .collect();
    let is_lone = |bytes: &[u8]| {
        let value =
            encoding::decode(bytes).ok().and_then(|text| serde_json::from_str::<Value>(text).ok());
        value.is_some_and(|value| {
            value.is_object()
                && keys.iter().all(|key| find_key(&value, key).is_err())
                && !value["input_ids"].is_array()
        })
    };
    let heads = small.iter().zip(files.heads(&small, MOST_BYTES));
    let lone: Vec<_> = heads
        .filter(|(_, head)| head.as_ref().is_ok_and(|(bytes, _)| is_lone(bytes)))
        .map(|(&number, _)| number)
        .collect();
    if (1..files.len()).contains(&lone.len()) {
        let names = listed(lone.iter().map(|&number| files.name(number)));
        notes.push(format!("left out, as each is one object without {:?}: {names}", keys[0]));
        files.remove(&lone);
    }
    Chosen { files, notes }
}
