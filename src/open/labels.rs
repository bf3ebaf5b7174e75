//! Decides the rule of a label, whatever source it is in.

use std::collections::HashMap;

use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::job::Job;
use super::records::Records;
use super::survey::{Strings, Survey};
use super::{LabelType, Opened, Options};
use crate::label::LabelRule;
use crate::table::{Column, ColumnKind, Record, Table};
use crate::{BoxError, Error, Result};

/// What datasets call their label, the likeliest first.
const LABEL_NAMES: [&str; 9] =
    ["label", "labels", "fine_label", "class", "class_id", "label_id", "cls", "category", "target"];

/// The key of the label of pictures or sound: the one that was asked for, or else a likely one.
pub(super) fn likely_key<'a>(records: &Records, options: &'a Options) -> Option<&'a str> {
    // Under another name, a list may as well describe the objects in a picture.
    let is_label = |name: &&str| {
        if *name == "label" { records.has(name) } else { records.has_one_class(name) }
    };
    options.label.as_deref().or_else(|| LABEL_NAMES.into_iter().find(is_label))
}

/// The same, with a note, and with several keys if so many were asked for.
pub(super) fn keys_for_media(job: &mut Job<'_>, records: &Records) -> Vec<String> {
    if job.options.label.is_some() {
        return job.options.label_keys(|name| records.has(name));
    }
    let found = likely_key(records, job.options);
    match found {
        Some("label") => {}
        Some(name) => {
            job.note(format_args!("took {name:?} for the label; --label chooses another"))
        }
        None => job.has_no_labels(format_args!(
            "{} has no column \"label\" (--label chooses one)",
            records.files().describe(0)
        )),
    }
    found.into_iter().map(str::to_owned).collect()
}

/// The rule for labels under `keys`. `survey` shows it their values, unless that is not needed.
pub(super) fn decide(
    job: &mut Job<'_>,
    keys: &[String],
    strings: Strings,
    show_values: impl FnOnce(&mut Survey) -> Result<()>,
) -> Result<LabelRule> {
    job.uses("label label-type");
    let (wanted, origin) = (job.options.label_type, keys.join(", "));
    let reference = job.reference.clone();
    let rule = match reference.as_ref().and_then(|reference| reference.rule.clone()) {
        _ if keys.len() > 1 => LabelRule::Numbers(keys.len()),
        Some(rule) => rule,
        None => {
            let mut survey = Survey::new(strings, wanted);
            survey.has_given_classes = reference.is_some();
            show_values(&mut survey)?;
            job.has_empty_labels = survey.has_empty_texts;
            let (own, note) = survey
                .finish()
                .map_err(|cause| Error::at(format_args!("the label {origin:?}"), cause))?;
            note.into_iter().for_each(|note| job.note(note));
            match (own, reference.map(|reference| reference.classes)) {
                (_, Some(classes)) if classes.names().is_empty() => {
                    return Err(Error::config(
                        "the source that --classes-from names has no classes",
                    ));
                }
                (LabelRule::Tags(_), Some(classes)) => LabelRule::Tags(classes),
                (LabelRule::Name(_), Some(classes)) => LabelRule::Name(classes),
                (own, _) => own,
            }
        }
    };
    job.labels_by(origin, rule.clone());
    Ok(rule)
}

/// `trusts_kind` takes a column of floats for floats, even if they are all whole.
pub(super) fn of_table(
    job: &mut Job<'_>,
    table: &Table,
    keys: &[String],
    trusts_kind: bool,
) -> Result<LabelRule> {
    // So that the two sides of a split number their classes alike.
    let table = &table.unfiltered();
    let columns = keys.iter().map(|key| table.column(key)).collect::<Result<Vec<_>>>()?;
    let (column, is_csv) = (columns[0], !table.is_typed());
    let has_strings = matches!(column.kind, ColumnKind::Text | ColumnKind::Binary);
    let is_fractional = matches!(column.kind, ColumnKind::Float | ColumnKind::Decimal);
    let strings = match (is_csv, has_strings) {
        (false, _) => Strings::AreNames,
        // A CSV column's kind is a guess from its first rows, which may be empty.
        (true, true) => Strings::MaySpellNumbers,
        (true, false) => Strings::AreNumbers,
    };
    let wanted = job.options.label_type;
    if keys.len() == 1 && !column.is_list && wanted != Some(LabelType::Float) {
        take_stated_classes(job, table, table.class_names(column))?;
    }
    decide(job, keys, strings, |survey| match (column.is_list, has_strings) {
        (false, true) => {
            let vocabulary = table.vocabulary(&column.name, 1)?;
            vocabulary
                .words()
                .iter()
                .try_for_each(|word| survey.add(&word.as_str().into()).map(drop))
        }
        // The kind tells as much as the values would.
        (false, false)
            if wanted != Some(LabelType::Class)
                && wanted != Some(LabelType::Multi)
                && (trusts_kind || !is_fractional) =>
        {
            survey.add(&Value::from(if is_fractional { 0.5 } else { 0.0 })).map(drop)
        }
        _ => Records::Table(table.clone()).survey(keys, survey),
    })
}

/// The labels stay the numbers that are stored, so the given classes must agree with their names.
pub(super) fn take_stated_classes(
    job: &mut Job<'_>,
    table: &Table,
    names: &[String],
) -> Result<()> {
    let given = job.reference.as_ref().map_or(&[][..], |reference| reference.classes.names());
    let is_number = |name: &String| name.parse::<u32>().is_ok();
    if let Some((own, other)) =
        names.iter().zip(given).find(|(own, other)| own != other && !is_number(other))
    {
        return Err(Error::config(format_args!(
            "{}: it stores its labels as numbers, and the one that it calls {own:?} is {other:?} in the given classes; \
             give them in its order, {}",
            table.files().describe(0),
            crate::util::listing(names)
        )));
    }
    job.stated_classes = names.to_vec();
    Ok(())
}

/// The label of a table's record, in some of its columns.
#[derive(Clone)]
pub(super) struct TableLabel {
    pub columns: Vec<Column>,
    pub rule: LabelRule,
}

impl TableLabel {
    pub fn new(keys: &[String], rule: LabelRule, fill_null: Option<f64>) -> Self {
        // A gap is a bad sample, since any value that filled it would be taught as the truth.
        let column = |key| {
            if fill_null.is_some() { Column::new(key).nan_as_null() } else { Column::new(key) }
        };
        Self { columns: keys.iter().map(column).collect(), rule }
    }

    /// Its columns start at `first`.
    pub fn write(&self, record: Record<'_>, first: usize, out: &mut [u8]) -> Result<(), BoxError> {
        match self.rule {
            LabelRule::Whole => out.copy_from_slice(&record.get::<i64>(first)?.to_ne_bytes()),
            _ => {
                let value = record.value_of_all(first..first + self.columns.len())?;
                self.rule.write(&value, out).map_err(|cause| Error::at(record.place(), cause))?;
            }
        }
        Ok(())
    }
}

pub(super) fn column(name: &str, fill_null: Option<f64>) -> Column {
    match fill_null {
        Some(fill) => Column::new(name).fill_null(fill).nan_as_null(),
        None => Column::new(name),
    }
}

/// One slip in typing a label makes a class of its own, and renumbers the others.
pub(super) fn refuse_near_twins(opened: &Opened, options: &Options) -> Result<()> {
    let are_stated = opened.rule == Some(LabelRule::Whole) || options.label_type.is_some();
    let mut seen = HashMap::new();
    // Letters are classes in both cases.
    for class in opened.classes.iter().filter(|class| !are_stated && class.chars().nth(1).is_some())
    {
        let plain: String =
            class.trim().trim_end_matches('.').nfkc().flat_map(char::to_lowercase).collect();
        if let Some(twin) = seen.insert(plain, class).filter(|twin| *twin != class) {
            let how = if twin.nfc().eq(class.nfc()) {
                ", as they differ in their Unicode form"
            } else {
                ""
            };
            return Err(Error::config(format_args!(
                "{}: {twin:?} and {class:?} would be two classes{how}; spell them alike, or if they are two, list the classes \
                 with --classes or --classes-from",
                opened.choice.first_files.first().map_or("", String::as_str)
            )));
        }
    }
    Ok(())
}
