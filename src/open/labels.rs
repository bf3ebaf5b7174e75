//! Decides the rule of a label, whatever source it is in.

use std::collections::HashMap;

use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::LabelType;
use super::job::Job;
use super::records::Records;
use super::survey::{Strings, Survey};
use crate::label::LabelRule;
use crate::table::{Column, ColumnKind, Record, Table};
use crate::{BoxError, Error, Result};

/// What datasets call their label, the likeliest first.
const LABEL_NAMES: [&str; 9] =
    ["label", "labels", "fine_label", "class", "class_id", "label_id", "cls", "category", "target"];

/// The keys of the label of pictures or sound: those that were asked for, or else a likely one.
pub(super) fn keys_for_media(job: &mut Job<'_>, records: &Records) -> Vec<String> {
    if job.options.label.is_some() {
        return job.options.label_keys(|name| records.has(name));
    }
    // Under another name, a list may as well describe the objects in a picture.
    let is_label = |name: &&str| {
        if *name == "label" { records.has(name) } else { records.has_one_class(name) }
    };
    let found = LABEL_NAMES.into_iter().find(is_label);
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
            show_values(&mut survey)?;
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

/// The label of a table's record, in some of its columns.
#[derive(Clone)]
pub(super) struct TableLabel {
    pub columns: Vec<Column>,
    pub rule: LabelRule,
}

impl TableLabel {
    pub fn new(keys: &[String], rule: LabelRule, fill_null: Option<f64>) -> Self {
        // A fill value that was meant for the features may be no label, and would be some class.
        let fill = match rule {
            LabelRule::Whole => fill_null.filter(|fill| fill.fract() == 0.0),
            LabelRule::Number | LabelRule::Numbers(_) => fill_null,
            _ => None,
        };
        Self { columns: keys.iter().map(|key| column(key, fill)).collect(), rule }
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
pub(super) fn near_twins(classes: &[String]) -> Option<String> {
    let mut seen = HashMap::new();
    classes.iter().find_map(|class| {
        let plain: String =
            class.trim().trim_end_matches('.').nfkc().flat_map(char::to_lowercase).collect();
        let twin = seen.insert(plain, class)?;
        let how =
            if twin.nfc().eq(class.nfc()) { ", as they differ in their Unicode form" } else { "" };
        Some(format!("{twin:?} and {class:?} count as two classes{how}"))
    })
}
