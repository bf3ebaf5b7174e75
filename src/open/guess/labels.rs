//! Decides the rule of a label, whatever source it is in.

use std::collections::HashMap;

use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::guesser::{Guess, Guesser};
use crate::message::option;
use crate::open::Options;
use crate::open::input::Rows;
use crate::table::{ColumnInfo, ColumnKind, Table};
use crate::values::{Classes, LabelRule, LabelType, Strings, Survey};
use crate::{Error, Result};

/// What datasets call their label, the likeliest first.
const LABEL_NAMES: [&str; 9] =
    ["label", "labels", "fine_label", "class", "class_id", "label_id", "cls", "category", "target"];

/// The key of the label of pictures or sound: the one that was asked for, or else a likely one.
pub(super) fn likely_key<'a>(rows: &'a Rows, options: &'a Options) -> Option<&'a str> {
    // Under another name, a list may as well describe the objects in a picture.
    let is_label = |name: &&str| {
        if *name == "label" { rows.has(name) } else { rows.has_one_class(name) }
    };
    let of_field = super::fields::name_of_label(options).filter(|name| rows.has(name));
    options
        .label
        .as_deref()
        .or(of_field)
        .or_else(|| LABEL_NAMES.into_iter().find(is_label))
        .or_else(|| stated_key(rows))
}

/// The column that a table's own metadata marks as its label. A list under another name tags words or objects.
fn stated_key(rows: &Rows) -> Option<&str> {
    let Rows::Table(table) = rows else { return None };
    let is_usual = |column: &&ColumnInfo| LABEL_NAMES[..2].contains(&&*column.name);
    let is_label = |column: &&ColumnInfo| {
        !table.class_names(column).is_empty() && (!column.is_list || is_usual(column))
    };
    let stated: Vec<_> = table.columns().iter().filter(is_label).collect();
    stated
        .iter()
        .copied()
        .find(is_usual)
        .or(stated.first().copied().filter(|_| stated.len() == 1))
        .map(|own| &*own.name)
}

/// The keys of the label of texts or numbers, which have one only if the options or the table's
/// metadata name it.
pub(super) fn asked_or_stated_keys(guesser: &mut Guesser<'_>, rows: &Rows) -> Vec<String> {
    let options = guesser.options;
    let is_input =
        |name: &&str| options.columns.iter().chain(&options.id_columns).any(|own| own == name);
    let wants_none =
        options.label.is_some() || options.pack.is_some() || options.chat_template.is_some();
    match stated_key(rows).filter(|name| !wants_none && !is_input(name)) {
        Some(name) if guesser.departs_from_0_2() => vec![name.to_owned()],
        _ => options.label_keys(|name| rows.has(name)),
    }
}

/// The keys of the label of pictures or sound: those that were asked for, or else the
/// [likely](likely_key) one. It adds a note if that is not the usual one, or if there is none.
pub(super) fn keys_for_media(guesser: &mut Guesser<'_>, rows: &Rows) -> Vec<String> {
    if guesser.options.label.is_some() {
        return guesser.options.label_keys(|name| rows.has(name));
    }
    let found = likely_key(rows, guesser.options);
    match found {
        Some(name)
            if name == "label" || Some(name) == super::fields::name_of_label(guesser.options) => {}
        Some(name) => guesser
            .note(format_args!("took {name:?} for the label; {} chooses another", option("label"))),
        None => guesser.has_no_labels(format_args!(
            "{} has no column \"label\" ({} chooses one)",
            rows.files().describe(0),
            option("label")
        )),
    }
    found.into_iter().map(str::to_owned).collect()
}

/// Settles the rule for labels under `keys`. `show_values` gives the survey all their values, whatever the
/// filter, so that the two sides of a split number their classes alike.
pub(super) fn decide(
    guesser: &mut Guesser<'_>,
    keys: &[String],
    strings: Strings,
    show_values: impl FnOnce(&mut Survey) -> Result<()>,
) -> Result<()> {
    (guesser.unused.label, guesser.unused.label_type) = (None, None);
    let (wanted, origin) = (guesser.options.label_type, keys.join(", "));
    let reference = guesser.reference().cloned();
    let rule = match reference.as_ref().and_then(|reference| reference.rule.clone()) {
        _ if keys.len() > 1 => LabelRule::Numbers(keys.len()),
        Some(rule) => rule,
        None => {
            let mut survey = Survey::new(strings, wanted);
            survey.has_given_classes = reference.is_some();
            show_values(&mut survey)?;
            guesser.has_empty_labels = survey.has_empty_texts;
            let (own, note) = survey
                .finish()
                .map_err(|cause| Error::at(format_args!("the label {origin:?}"), cause))?;
            note.into_iter().for_each(|note| guesser.note(note));
            match (own, reference.map(|reference| reference.classes)) {
                (_, Some(classes)) if classes.names().is_empty() => {
                    return Err(Error::config(format!(
                        "the source that {} names has no classes",
                        option("classes_from")
                    )));
                }
                (LabelRule::Tags(_), Some(classes)) => LabelRule::Tags(classes),
                (LabelRule::Name(_), Some(classes)) => LabelRule::Name(classes),
                // The classes may list the stored numbers themselves, in another order.
                (LabelRule::Whole, Some(classes))
                    if lists_other_numbers(classes.names()) && guesser.departs_from_0_2() =>
                {
                    LabelRule::Name(classes)
                }
                (LabelRule::Whole, Some(classes)) if guesser.found.stated_classes.is_empty() => {
                    guesser.found.stated_classes = classes.names().to_vec();
                    LabelRule::Whole
                }
                (LabelRule::Name(classes), None)
                    if strings != Strings::AreNames && wanted.is_none() =>
                {
                    LabelRule::Name(without_null_markers(guesser, classes))
                }
                (own, _) => own,
            }
        }
    };
    guesser.labels_by(keys, rule);
    Ok(())
}

/// In a CSV file, `NA` is how R and others write a missing label. `None` is left, as it often is a class.
fn without_null_markers(guesser: &mut Guesser<'_>, classes: Classes) -> Classes {
    let is_marker = |name: &String| crate::record::NULL_MARKERS.contains(&&**name);
    let (markers, names): (Vec<_>, Vec<_>) = classes.names().iter().cloned().partition(is_marker);
    if markers.is_empty() || names.is_empty() || !guesser.departs_from_0_2() {
        return classes;
    }
    guesser.has_empty_labels = true;
    guesser.note(format_args!(
        "the label {:?} is taken for a missing one; leave such rows out with {}, or if it is a class, list them with {}",
        markers[0], option("where"), option("classes")
    ));
    Classes::new(names)
}

fn lists_other_numbers(names: &[String]) -> bool {
    let numbers: Option<Vec<i64>> = names.iter().map(|name| name.parse().ok()).collect();
    numbers.is_some_and(|own| !own.into_iter().eq(0..names.len() as i64))
}

/// Settles the label of rows that hold the samples themselves.
pub(super) fn of_rows(guesser: &mut Guesser<'_>, rows: &Rows, keys: &[String]) -> Result<()> {
    match rows {
        _ if keys.is_empty() => Ok(()),
        Rows::Table(table) => of_table(guesser, table, keys, false),
        _ => decide(guesser, keys, Strings::AreNames, |survey| survey.add_all(&**rows, keys)),
    }
}

/// Settles the label of rows that name files.
pub(super) fn of_files(guesser: &mut Guesser<'_>, tables: &[Rows], keys: &[String]) -> Result<()> {
    match (tables, keys) {
        (_, []) => return Ok(()),
        ([Rows::Table(table)], [key]) if table.column(key)?.is_list => {
            return of_table(guesser, table, keys, false);
        }
        ([Rows::Table(table)], [key]) => {
            take_stated_classes(guesser, table, table.class_names(table.column(key)?))?
        }
        _ => {}
    }
    guesser.found.labeled_by = tables.to_vec();
    decide(guesser, keys, Strings::of(&*tables[0]), |survey| {
        tables.iter().try_for_each(|rows| survey.add_all(&**rows, keys))
    })
}

/// `trusts_kind` takes a column of floats for floats, even if they are all whole.
pub(super) fn of_table(
    guesser: &mut Guesser<'_>,
    table: &Table,
    keys: &[String],
    trusts_kind: bool,
) -> Result<()> {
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
    let wanted = guesser.options.label_type;
    let stated = table.class_names(column);
    if keys.len() == 1 && wanted != Some(LabelType::Float) {
        take_stated_classes(guesser, table, stated)?;
        if column.is_list && !stated.is_empty() && guesser.departs_from_0_2() {
            (guesser.unused.label, guesser.unused.label_type) = (None, None);
            guesser.labels_by(keys, LabelRule::Tags(Classes::stored_as_numbers(stated)));
            return Ok(());
        }
    }
    decide(guesser, keys, strings, |survey| match (column.is_list, has_strings) {
        (false, true) => {
            let vocabulary = table.vocabulary(&column.name, 1)?;
            vocabulary
                .words()
                .iter()
                .try_for_each(|word| survey.add(&word.as_str().into()).map(drop))
        }
        // The column's type tells as much as its values would, so the survey gets one made-up value
        // of it.
        (false, false)
            if wanted != Some(LabelType::Class)
                && wanted != Some(LabelType::Multi)
                && (trusts_kind || !is_fractional) =>
        {
            survey.add(&Value::from(if is_fractional { 0.5 } else { 0.0 })).map(drop)
        }
        _ => survey.add_all(table, keys),
    })
}

/// The labels stay the numbers that are stored, so the given classes must agree with their names.
fn take_stated_classes(guesser: &mut Guesser<'_>, table: &Table, names: &[String]) -> Result<()> {
    let given = guesser.reference().map_or(&[][..], |reference| reference.classes.names());
    let is_number = |name: &String| name.parse::<u32>().is_ok();
    if let Some((own, other)) =
        names.iter().zip(given).find(|(own, other)| own != other && !is_number(other))
    {
        return Err(Error::config(format_args!(
            "{}: it stores its labels as numbers, and the one that it calls {own:?} is {other:?} in the given classes; \
             give them in its order, {}",
            table.files().describe(0),
            crate::message::listing(names)
        )));
    }
    guesser.found.stated_classes = names.to_vec();
    Ok(())
}

/// One slip in typing a label makes a class of its own, and renumbers the others.
pub(super) fn refuse_near_duplicates(
    source: &std::path::Path,
    guess: &Guess,
    options: &Options,
) -> Result<()> {
    if guess.found.rule == Some(LabelRule::Whole) || options.label_type.is_some() {
        return Ok(());
    }
    let mut seen = HashMap::new();
    // Letters are classes in both cases.
    for class in guess.classes().iter().filter(|class| class.chars().nth(1).is_some()) {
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
                 with {} or {}",
                crate::storage::shown(source),
                option("classes"),
                option("classes_from")
            )));
        }
    }
    Ok(())
}
