//! What can be told of rows with named values by looking at the first few.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use serde_json::Value;

use super::guesser::Guesser;
use crate::message::listing as listed;
use crate::message::option_as;
use crate::open::Format;
use crate::open::input::Rows;
use crate::open::spec::TableSpec;
use crate::record::json::{self, find as find_key};
use crate::record::{Form, Keys};
use crate::storage::split_names::Splits;
use crate::storage::{Chosen, Kind, Listing, encoding};
use crate::table::{ColumnInfo, ColumnKind, CsvOptions};
use crate::{Error, Result};

pub(super) const CHAT_COLUMNS: [&str; 5] =
    ["messages", "conversations", "conversation", "prompt", "instruction"];
/// What a column is called that gives each row's split.
const SPLIT_COLUMNS: &str = "split,set,subset,partition,usage,data_split,split_name,dataset,data_set,data set,phase,stage,fold,mode";

pub(super) fn open(
    guesser: &mut Guesser<'_>,
    listing: Listing,
    format: Format,
) -> Result<(TableSpec, Rows)> {
    let (options, source, column) =
        (guesser.options, listing.source.clone(), guesser.options.column.as_deref());
    let chosen = match format {
        Format::Parquet => listing.choose_table(&[Kind::Parquet])?,
        Format::Arrow => listing.choose_table(&[Kind::Arrow])?,
        Format::Csv => listing.choose_table(&[Kind::Csv])?,
        Format::Text => listing.choose_kinds(&[Kind::Text])?,
        Format::LeRobot => Chosen { files: listing.files, notes: Vec::new() },
        Format::Megatron => listing.choose_kinds(&[Kind::Tokens])?,
        Format::Kaldi => listing
            .choose("files of Kaldi's", |path| crate::manifest::KALDI_FILES.contains(&path))?,
        Format::Lhotse | Format::SpeechBrain => {
            listing.choose_kinds(&[Kind::JsonLines, Kind::Json])?
        }
        _ => {
            let mut usual =
                if options.chat_template.is_some() { CHAT_COLUMNS.to_vec() } else { vec!["text"] };
            usual.extend(options.fields.iter().flat_map(super::fields::keys_of));
            without_lone_objects(
                listing.choose_kinds(&[Kind::JsonLines, Kind::Json])?,
                column.as_ref().map_or(&usual, std::slice::from_ref),
            )
        }
    };
    let ((spec, files), mut csv) = (guesser.reads(&source, chosen), CsvOptions::default());
    if format == Format::Csv {
        csv = std::mem::take(&mut guesser.unused.csv);
        csv.reads_all_numbers = options.columns.is_empty()
            && column.is_none()
            && options.tokenizer.is_none()
            && options.fields.is_empty();
    }
    let rows = Rows::open(format, files, &csv, column)?;
    Ok((TableSpec { format, files: spec, csv, path_pattern: None, ids_in: None }, rows))
}

impl Rows {
    /// Fails if the rows say that they are of several splits, and no filter chooses among them.
    pub(super) fn refuse_column_of_splits(&self, guesser: &Guesser<'_>) -> Result<()> {
        let names_split = |name: &str| {
            self.first_text(name).is_some_and(|value| Splits::in_name(&value).is_one())
        };
        let column = SPLIT_COLUMNS
            .split(',')
            .find(|name| self.has(name) && !guesser.options.mentions(name) && names_split(name));
        let Some(column) = column.filter(|_| guesser.is_strict()) else {
            return Ok(());
        };
        let (keys, mut found) = (Keys::of(&[column], Form::Text), BTreeMap::new());
        // Damage is reported later, in its place.
        let _as_far_as_it_goes = self.scan(&keys, &mut |_, record| {
            let value = record.and_then(|record| record.text(&keys[0])).unwrap_or_default();
            found.extend(
                Some(Splits::in_name(&value))
                    .filter(|own| own.is_one())
                    .map(|own| (own, value.into_owned())),
            );
            Ok(if found.len() > 1 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        });
        let Some(first) = found.values().next().filter(|_| found.len() > 1) else { return Ok(()) };
        Err(Error::config(format_args!(
            "{}: its column {column:?} has several splits, {}; take one with {}, or all with \
             {}",
            self.files().describe(0),
            listed(found.values()),
            option_as("where", format_args!("{column} = {first}")),
            option_as("where", format_args!("{column} != null"))
        )))
    }

    /// Whether a table's column passes the one test, or the first record's value the other.
    fn holds(
        &self,
        name: &str,
        column: impl Fn(&ColumnInfo) -> bool,
        value: impl Fn(&Value) -> bool,
    ) -> bool {
        match self {
            Self::Table(table) => table.column_if_any(name).is_some_and(column),
            Self::Lines(lines) => json::get(lines.first_record(), name).is_some_and(value),
            _ => self
                .first_values(name, Form::Any, |own, _| own.into_json())
                .first()
                .is_some_and(value),
        }
    }

    /// Whether there is a value or a list of messages under a name.
    pub(super) fn has_chat(&self, name: &str) -> bool {
        self.has(name) || matches!(self, Self::Table(table) if table.has_messages(name))
    }

    pub(super) fn holds_bytes(&self, name: &str) -> bool {
        self.holds(name, |column| column.kind == ColumnKind::Binary && !column.is_list, |_| false)
    }

    pub(super) fn has_truths(&self, name: &str) -> bool {
        self.holds(
            name,
            |column| column.kind == ColumnKind::Boolean && !column.is_list,
            Value::is_boolean,
        )
    }

    pub(super) fn has_one_class(&self, name: &str) -> bool {
        use ColumnKind::{Boolean, Integer, Text};
        let is_class = |value: &Value| value.is_i64() || value.is_string() || value.is_boolean();
        self.holds(
            name,
            |column| !column.is_list && matches!(column.kind, Integer | Boolean | Text),
            is_class,
        )
    }

    pub(super) fn has_integer_lists(&self, name: &str) -> bool {
        use ColumnKind::{Boolean, Integer};
        let is_list = |list: &Value| {
            list.as_array()
                .is_some_and(|list| list.iter().all(|own| own.is_i64() || own.is_boolean()))
        };
        self.holds(
            name,
            |column| {
                column.is_list && !column.is_nested && matches!(column.kind, Integer | Boolean)
            },
            is_list,
        )
    }

    /// Hugging Face's `{bytes, path}` has no bytes where the files stay on a disk. Its paths are then the key.
    pub(super) fn key_of_files(&self, key: &str) -> String {
        let paths = format!("{}.path", key.trim_end_matches(".bytes"));
        let has_only_paths =
            self.first_text(&paths).is_some() && !self.starts_with_file(key, |_| true);
        if has_only_paths { paths } else { key.to_owned() }
    }

    /// One of the first texts under a name.
    pub(super) fn first_text(&self, name: &str) -> Option<String> {
        self.first_values(name, Form::Text, |value, key| Ok(value.into_text(key)?.into_owned()))
            .into_iter()
            .next()
    }

    /// Whether one of the first values under a name is a file that passes.
    pub(super) fn starts_with_file(&self, name: &str, passes: impl Fn(&[u8]) -> bool) -> bool {
        let judged = self.first_values(name, Form::File(Kind::Text), |value, _| {
            Ok(matches!(value, crate::record::Value::Bytes(bytes) if passes(bytes)))
        });
        judged.contains(&true)
    }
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
