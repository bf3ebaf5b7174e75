//! Text, and lists of token ids.

use super::job::Job;
use super::records::{CHAT_COLUMNS, Records, filtered};
use super::{Access, Opened, Options, PackHow, features, labels};
use crate::error::require;
use crate::storage::{Kind, Listing};
use crate::table::Table;
use crate::text::{
    ChatTemplate, Companions, Encoder, HuggingFace, Packing, TextFiles, TextKeys, Texts, Tokenizer,
};
use crate::{BoxError, Error, Result};

pub(super) const NEEDS_TOKENIZER: &str =
    "text needs --tokenizer FILE.json; for a table, say --format csv";
const ID_COLUMNS: [&str; 3] = ["input_ids", "token_ids", "tokens"];
/// A model needs these if they are stored beside the ids.
const UNREAD_COLUMNS: [&str; 4] =
    ["start_positions", "end_positions", "next_sentence_label", "seq_lengths"];
const MASK_COLUMN: &str = "attention_mask";

/// An encoder, and how it fills rows.
struct Tokenizing {
    encoder: Encoder,
    packing: Option<Packing>,
}

/// Stands in where the source is tokenised already.
struct NoTokenizer;

impl Tokenizer for NoTokenizer {
    fn encode(&self, _: &str, _: &mut Vec<u32>) -> Result<(), BoxError> {
        Err(Error::config(NEEDS_TOKENIZER).into())
    }

    fn pad_id(&self) -> Option<u32> {
        Some(0)
    }
}

/// The encoder that the options describe, and the id of their end token.
pub(super) fn encoder(job: &mut Job<'_>) -> Result<(Encoder, Option<u32>)> {
    job.uses("max-length pad-token pad-id");
    let options = job.options;
    let tokenizer = options.tokenizer.as_ref().map(HuggingFace::from_file).transpose()?;
    let id = |token: &Option<String>| match (token, &tokenizer) {
        (None, _) => Ok(None),
        (Some(token), Some(tokenizer)) => tokenizer.token_id(token).map(Some),
        (Some(token), None) => {
            Err(Error::config(format_args!("the token {token:?} needs --tokenizer")))
        }
    };
    let (pad_id, end_id) = (id(&options.pad_token)?.or(options.pad_id), id(&options.end_token)?);
    let mut encoder = tokenizer.map_or_else(|| Encoder::new(NoTokenizer), Encoder::new);
    if let Some(tokens) = options.max_length {
        encoder = encoder.max_length(tokens);
    }
    if let Some(id) = pad_id {
        encoder = encoder.pad_id(id);
    }
    Ok((encoder, end_id))
}

impl Tokenizing {
    fn new(job: &mut Job<'_>) -> Result<Self> {
        let (options, (mut encoder, end_id)) = (job.options, encoder(job)?);
        job.uses(if options.pack.is_some() { "pack end-token" } else { "" });
        job.uses(if options.elastic { "" } else { "cache" });
        if let Some(path) = &options.chat_template {
            encoder = encoder.chat(ChatTemplate::from_files(path, options.tokenizer.as_deref())?);
            if options.pack == Some(PackHow::Concatenate) {
                job.note("chats are packed by best fit, so that none is split");
            }
        }
        let has_own_ends = options.tokenizer.is_none() || options.chat_template.is_some();
        if options.pack.is_some() && end_id.is_none() && !has_own_ends && !encoder.adds_tokens() {
            job.note("no token marks where a packed text ends; --end-token adds one");
        }
        Ok(Self { encoder, packing: options.pack.map(|how| packing(how, end_id, job)) })
    }

    fn needs_index(&self, options: &Options) -> bool {
        !options.elastic
            && (options.access == Access::Dataset
                || self.packing.is_some()
                || options.cache.is_some())
    }

    fn of_files(self, job: Job<'_>, files: TextFiles) -> Result<Opened> {
        let files = filtered(files, job.options.filter.as_ref())?;
        if self.needs_index(job.options) || (!job.options.prefers_stream() && files.are_plain()?) {
            return match self.packing {
                Some(packing) => job.dataset(self.encoder.pack_files(&files, None, packing)?),
                None => self.of_texts(job, files.index()?),
            };
        }
        match self.packing {
            Some(packing) => job.stream(self.encoder.pack_stream(files, packing)?),
            None => job.stream(self.encoder.stream(files)?),
        }
    }

    fn of_table(self, job: Job<'_>, table: &Table, keys: TextKeys) -> Result<Opened> {
        let (needs_index, prefers_index) =
            (self.needs_index(job.options), !job.options.prefers_stream());
        if table.is_mapped() && (needs_index || prefers_index) {
            return self.of_texts(job, Texts::from_mapped_table(table, keys)?);
        } else if needs_index || (prefers_index && features::is_small(table, 1)) {
            return self.of_texts(job, Texts::from_table(table, keys)?);
        }
        match self.packing {
            Some(packing) => job.stream(self.encoder.pack_table(table, keys, packing)?),
            None => job.stream(self.encoder.table(table, keys)?),
        }
    }

    fn of_texts(self, job: Job<'_>, texts: Texts) -> Result<Opened> {
        if let Some(packing) = self.packing {
            return job.dataset(self.encoder.pack(texts, packing)?);
        }
        let tokens = self.encoder.dataset(texts)?;
        let tokens = match (job.options.cache, &job.store) {
            (Some(bytes), Some(store)) => tokens.cache_in(store, bytes)?,
            (Some(bytes), None) => tokens.cache(bytes)?,
            (None, _) => tokens,
        };
        job.dataset(tokens)
    }
}

fn packing(how: PackHow, end_id: Option<u32>, job: &Job<'_>) -> Packing {
    let options = job.options;
    let mut packing =
        if how == PackHow::BestFit { Packing::best_fit() } else { Packing::concatenate() };
    if let Some(id) = end_id {
        packing = packing.end_token(id);
    }
    if let Some(seed) = options.pack_seed {
        packing = packing.shuffle_seed(seed);
    }
    match (options.cache, &job.store) {
        (Some(bytes), Some(store)) => packing.cache_in(store, bytes),
        (bytes, _) => packing.cache(bytes.unwrap_or(0)),
    }
}

pub(super) fn lines(mut job: Job<'_>, listing: Listing) -> Result<Opened> {
    let options = job.options;
    require!(options.tokenizer.is_some(), "{NEEDS_TOKENIZER}");
    require!(
        options.column.is_none()
            && options.pair_column.is_none()
            && options.label.is_none()
            && options.caption.is_none()
            && options.chat_template.is_none(),
        "lines of text have no columns; say --format jsonl or csv if it is that"
    );
    let files = job.reads(listing.choose_kinds(&[Kind::Text])?);
    Tokenizing::new(&mut job)?.of_files(job, TextFiles::of_files(files, None))
}

pub(super) fn records(mut job: Job<'_>, records: &Records) -> Result<Opened> {
    job.uses("pair-column");
    let Options { column, pair_column, chat_template, .. } = job.options;
    let usual = match chat_template {
        Some(_) => {
            CHAT_COLUMNS.into_iter().find(|name| records.has_chat(name)).unwrap_or(CHAT_COLUMNS[0])
        }
        None => "text",
    };
    if chat_template.is_none()
        && column.is_none()
        && !records.has(usual)
        && let Some(chats) = CHAT_COLUMNS.into_iter().find(|name| records.has_chat(name))
    {
        return Err(Error::config(format_args!(
            "{}: there is {chats:?} but no {usual:?}; chats need --chat-template, and other text --column",
            records.files().describe(0)
        )));
    }
    let has_labels =
        || Companions::found_by(|name| records.has_integer_lists(name)).choose_labels();
    let is_unasked = column.is_none() && chat_template.is_none() && !job.options.is_as_in_0_2;
    require!(
        !(is_unasked && records.has_integer_lists(ID_COLUMNS[0]) && has_labels()),
        "{}: it has both {usual:?} and stored ids with their labels; say --column input_ids for those, or --column {usual} to \
         tokenise anew without them",
        records.files().describe(0)
    );
    // TRL's form for unpaired preferences.
    require!(
        chat_template.is_none() || !records.has_truths("label") || job.options.mentions("label"),
        "{}: its \"label\" may mark answers as bad; keep the good ones with --where 'label = true', or load it with --label label",
        records.files().describe(0)
    );
    let column = column.as_deref().unwrap_or(usual);
    let mut keys =
        if chat_template.is_some() { TextKeys::chat(column) } else { TextKeys::new(column) };
    job.choice.columns.push(column.to_owned());
    let answers: &[&str] = match column {
        "prompt" => &["completion"],
        "instruction" => &["output", "response"],
        _ => &[],
    };
    let answer =
        answers.iter().copied().find(|name| chat_template.is_some() && records.has_chat(name));
    if let Some(pair) = pair_column.as_deref().or(answer) {
        keys = keys.pair(pair);
        job.choice.columns.push(pair.to_owned());
    }
    let label = job.options.label_keys(|name| records.has(name));
    with_keys(job, records, keys, &label)
}

/// The column of token ids to read, if the source has one and nothing else was asked for.
pub(super) fn column_of_ids(records: &Records, options: &Options) -> Option<String> {
    if options.chat_template.is_some() || options.caption.is_some() {
        return None;
    }
    let wants_other =
        options.names_table_columns() || (options.tokenizer.is_some() && records.has("text"));
    let names = match &options.column {
        Some(name) => &[name.as_str()][..],
        None if wants_other => &[],
        None => &ID_COLUMNS,
    };
    names.iter().find(|name| records.has_integer_lists(name)).map(|&name| name.to_owned())
}

pub(super) fn token_ids(mut job: Job<'_>, records: &Records, column: &str) -> Result<Opened> {
    if job.options.column.is_none() {
        let is_lost = |name: &&str| {
            records.has(name) && job.options.label.is_none() && !job.options.is_as_in_0_2
        };
        if let Some(name) = UNREAD_COLUMNS.into_iter().find(is_lost) {
            return Err(Error::config(format_args!(
                "{}: its {name:?} would not be loaded; name the targets with --label, or say --column {column} to go without",
                records.files().describe(0)
            )));
        }
        job.note(format_args!(
            "took {column:?} for token ids; --column or --columns chooses otherwise"
        ));
    }
    let mask = (column == ID_COLUMNS[0] && records.has_integer_lists(MASK_COLUMN))
        .then(|| MASK_COLUMN.to_owned());
    job.choice.columns = [column.to_owned()].into_iter().chain(mask.clone()).collect();
    let label = job.options.label_keys(|name| records.has(name));
    let is_companion = |name: &str| {
        name != column && records.has_integer_lists(name) && !label.iter().any(|own| own == name)
    };
    let companions = Companions::found_by(is_companion);
    job.choice.columns.extend(companions.iter().map(|own| own.name.to_owned()));
    let mut keys = TextKeys::new(column).holding_ids(mask, companions);
    // A classifier's dataset is tokenised with its label beside the ids.
    let is_label = |name: &&str| *name != column && records.has(name) && !is_companion(name);
    let stored = ["label", "labels"]
        .into_iter()
        .find(is_label)
        .filter(|_| label.is_empty() && job.options.pack.is_none());
    if stored.is_some() {
        keys = keys.with_unasked_label();
    }
    with_keys(job, records, keys, &stored.map_or(label.clone(), |name| vec![name.to_owned()]))
}

fn with_keys(
    mut job: Job<'_>,
    records: &Records,
    mut keys: TextKeys,
    label: &[String],
) -> Result<Opened> {
    job.uses("column");
    let tokenizing = Tokenizing::new(&mut job)?;
    if !label.is_empty() {
        let rule = match records {
            Records::Table(table) => labels::of_table(&mut job, table, label, false)?,
            _ => labels::decide(&mut job, label, records.strings(), |survey| {
                records.survey(label, survey)
            })?,
        };
        keys = keys.labeled_by(label, &rule);
    }
    match records {
        Records::Table(table) => tokenizing.of_table(job, table, keys),
        _ => tokenizing.of_files(job, TextFiles::of_files(records.files().clone(), Some(keys))),
    }
}
