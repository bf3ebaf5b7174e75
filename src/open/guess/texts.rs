//! Text, chats, and lists of token ids.

use super::guesser::Guesser;
use super::labels;
use super::rows::CHAT_COLUMNS;
use crate::error::require;
use crate::message::{option, option_as};
use crate::open::Options;
use crate::open::input::Rows;
use crate::open::options::TextSpec;
use crate::open::spec::OutputSpec;
use crate::table::ColumnKind;
use crate::text::Companions;
use crate::{Error, Result};

const ID_COLUMNS: [&str; 3] = ["input_ids", "token_ids", "tokens"];
/// Targets that may be stored beside the ids. They are not loaded by default, so a source that has
/// them is refused.
const UNREAD_COLUMNS: [&str; 4] =
    ["start_positions", "end_positions", "next_sentence_label", "seq_lengths"];
const MASK_COLUMN: &str = "attention_mask";

pub(super) fn needs_tokenizer() -> Error {
    Error::config(format_args!(
        "text needs {}; for a table, say {}",
        option_as("tokenizer", "FILE.json"),
        option_as("format", "csv")
    ))
}

/// Plain lines need a tokenizer, and have no columns for an option to name.
pub(super) fn refuse_columns(options: &Options) -> Result<()> {
    let keys = [&options.column, &options.pair_column, &options.label, &options.caption];
    options.tokenizer.as_ref().ok_or_else(needs_tokenizer)?;
    require!(
        keys.iter().all(|key| key.is_none()) && options.chat_template.is_none(),
        "lines of text have no columns; say {} or csv if it is that",
        option_as("format", "jsonl")
    );
    Ok(())
}

pub(super) fn output(guesser: &mut Guesser<'_>, key: &str) -> TextSpec {
    let mut spec = TextSpec { key: Some(key.to_owned()), ..TextSpec::default() };
    if spec.take_from(&mut guesser.unused).pack.is_none() {
        guesser.unused.end_token = spec.end_token.take();
    }
    spec
}

pub(super) fn texts(guesser: &mut Guesser<'_>, rows: &Rows) -> Result<()> {
    let Options { column, pair_column, chat_template, .. } = guesser.options;
    let usual = match chat_template {
        Some(_) => {
            CHAT_COLUMNS.into_iter().find(|name| rows.has_chat(name)).unwrap_or(CHAT_COLUMNS[0])
        }
        None => "text",
    };
    if chat_template.is_none()
        && column.is_none()
        && !rows.has(usual)
        && let Some(chats) = CHAT_COLUMNS.into_iter().find(|name| rows.has_chat(name))
    {
        return Err(Error::config(format_args!(
            "{}: there is {chats:?} but no {usual:?}; chats need {}, and other text {}",
            rows.files().describe(0),
            option("chat_template"),
            option("column")
        )));
    }
    let has_labels = || Companions::found_by(|name| rows.has_integer_lists(name)).choose_labels();
    let is_unasked = column.is_none() && chat_template.is_none() && !guesser.purpose.is_as_in_0_2;
    require!(
        !(is_unasked && rows.has_integer_lists(ID_COLUMNS[0]) && has_labels()),
        "{}: it has both {usual:?} and stored ids with their labels; say {} for those, or {} to \
         tokenise anew without them",
        rows.files().describe(0),
        option_as("column", "input_ids"),
        option_as("column", usual)
    );
    // TRL's form for unpaired preferences.
    require!(
        chat_template.is_none() || !rows.has_truths("label") || guesser.options.mentions("label"),
        "{}: its \"label\" may mark answers as bad; keep the good ones with {}, or load it with {}",
        rows.files().describe(0),
        option_as("where", "label = true"),
        option_as("label", "label")
    );
    let only = only_text(rows, guesser.options)
        .filter(|_| column.is_none() && chat_template.is_none() && !rows.has(usual));
    only.into_iter().for_each(|name| {
        guesser.note(format_args!("took {name:?} for the text, as no other column has any"))
    });
    let column = column.as_deref().or(only).unwrap_or(usual);
    let answers: &[&str] = match column {
        "prompt" => &["completion"],
        "instruction" => &["output", "response"],
        _ => &[],
    };
    let answer =
        answers.iter().copied().find(|name| chat_template.is_some() && rows.has_chat(name));
    let spec = TextSpec {
        pair_key: pair_column.as_deref().or(answer).map(str::to_owned),
        ..output(guesser, column)
    };
    (guesser.unused.column, guesser.unused.pair_column) = (None, None);
    guesser.outputs.push(OutputSpec::Text(spec));
    let keys = labels::asked_or_stated_keys(guesser, rows);
    labels::of_rows(guesser, rows, &keys)
}

/// The one column of strings that a table with types has, besides its label.
fn only_text<'a>(rows: &'a Rows, options: &Options) -> Option<&'a str> {
    let Rows::Table(table) = rows else { return None };
    let mut texts = table
        .columns()
        .iter()
        .filter(|own| own.kind == ColumnKind::Text && !options.mentions(&own.name));
    texts
        .next()
        .filter(|own| !own.is_list && table.is_typed() && texts.next().is_none())
        .map(|own| &*own.name)
}

/// The column of token ids to read, if the source has one and nothing else was asked for.
pub(super) fn column_of_ids(rows: &Rows, options: &Options) -> Option<String> {
    if options.chat_template.is_some() || options.caption.is_some() {
        return None;
    }
    if matches!(rows, Rows::Documents(_)) {
        return options.column.clone().or(Some(ID_COLUMNS[0].to_owned()));
    }
    let wants_other =
        options.names_table_columns() || (options.tokenizer.is_some() && rows.has("text"));
    let names = match &options.column {
        Some(name) => &[name.as_str()][..],
        None if wants_other => &[],
        None => &ID_COLUMNS,
    };
    names.iter().find(|name| rows.has_integer_lists(name)).map(|&name| name.to_owned())
}

pub(super) fn token_ids(guesser: &mut Guesser<'_>, rows: &Rows, column: &str) -> Result<()> {
    if guesser.options.column.is_none() && !matches!(rows, Rows::Documents(_)) {
        let is_lost = |name: &&str| {
            rows.has(name) && guesser.options.label.is_none() && !guesser.purpose.is_as_in_0_2
        };
        if let Some(name) = UNREAD_COLUMNS.into_iter().find(is_lost) {
            return Err(Error::config(format_args!(
                "{}: its {name:?} would not be loaded; name the targets with {}, or say {} to go without",
                rows.files().describe(0),
                option("label"),
                option_as("column", column)
            )));
        }
        guesser.note(format_args!(
            "took {column:?} for token ids; {} or {} chooses otherwise",
            option("column"),
            option("columns")
        ));
    }
    let mask_key = (column == ID_COLUMNS[0] && rows.has_integer_lists(MASK_COLUMN))
        .then(|| MASK_COLUMN.to_owned());
    let mut label = guesser.options.label_keys(|name| rows.has(name));
    let is_companion = |name: &str| {
        name != column && rows.has_integer_lists(name) && !label.iter().any(|own| own == name)
    };
    let mut lists: Vec<_> =
        Companions::found_by(is_companion).iter().map(|own| own.name.to_owned()).collect();
    // A classifier's dataset is tokenised with its label beside the ids.
    let is_label = |name: &&str| *name != column && rows.has(name) && !is_companion(name);
    let stored = ["label", "labels"]
        .into_iter()
        .find(is_label)
        .filter(|_| label.is_empty() && guesser.options.pack.is_none());
    if (stored.is_some() || !lists.is_empty()) && guesser.departs_from_0_2() {
        label.extend(stored.map(str::to_owned));
    } else {
        lists.clear();
    }
    let spec = TextSpec { holds_ids: true, mask_key, lists, ..output(guesser, column) };
    guesser.unused.column = None;
    guesser.outputs.push(OutputSpec::Text(spec));
    labels::of_rows(guesser, rows, &label)
}
