//! Text as a source.

use std::path::Path;

use batchwell::text::{Encoder, HuggingFace, Packing, TextFiles, TextKeys, Texts};

use crate::args::{Format, Load, PackHow};
use crate::open::{Needs, Opened, point_out_unused};
use crate::{Outcome, bad_usage, tables};

pub fn open(source: &Path, format: Format, load: &Load, needs: Needs) -> Outcome<Opened> {
    let own = "tokenizer column pair-column label max-length pad-token bucket token-budget pack end-token cache";
    point_out_unused(load, &[own, tables::flags_for(format)]);
    let flags = &load.texts;
    let tokenizer = flags.tokenizer.as_ref().ok_or_else(|| {
        bad_usage("text needs --tokenizer FILE.json; for a table, say --format csv")
    })?;
    let tokenizer = HuggingFace::from_file(tokenizer)?;
    let id =
        |token: &Option<String>| token.as_ref().map(|token| tokenizer.token_id(token)).transpose();
    let (pad_id, end_id) = (id(&flags.pad_token)?, id(&flags.end_token)?);
    let encoder = pad_id
        .into_iter()
        .fold(Encoder::new(tokenizer).max_length(flags.max_length), Encoder::pad_id);
    let keys = TextKeys::new(flags.column.as_deref().unwrap_or("text"));
    let mut keys = load
        .tables
        .label
        .iter()
        .fold(flags.pair_column.iter().fold(keys, TextKeys::pair), TextKeys::label);
    let needs_index = flags.bucket || flags.pack.is_some() || load.loader.cache.is_some();
    let prefers_index = load.loader.shuffle_window.is_none();

    let (texts, classes) = if matches!(format, Format::Parquet | Format::Csv) {
        let (table, mut classes) = (tables::table(source, format, load)?, Vec::new());
        if let Some(label) = &load.tables.label {
            classes = tables::label_column(&table, label, load)?.1;
            keys = keys.classes(&classes);
        }
        if !(needs_index || (prefers_index && tables::is_small(&table, 1))) {
            return Ok(Opened::stream(load, needs, || Ok(encoder.table(&table, keys.clone())?))?
                .with_classes(&classes));
        }
        (Texts::from_table(&table, keys)?, classes)
    } else {
        let has_keys =
            flags.column.is_some() || flags.pair_column.is_some() || load.tables.label.is_some();
        let files = match format {
            Format::Jsonl => TextFiles::jsonl(source, keys)?,
            _ if has_keys => {
                return Err(bad_usage(
                    "lines of text have no columns; say --format jsonl or csv if it is that",
                ));
            }
            _ => TextFiles::lines(source)?,
        };
        tables::point_out_near_twins(files.classes());
        if !(needs_index || (prefers_index && files.are_plain()?)) {
            return Ok(Opened::stream(load, needs, || Ok(encoder.stream(files.clone())?))?
                .with_classes(files.classes()));
        }
        (files.index()?, files.classes().to_vec())
    };
    let opened = match (flags.pack, load.loader.cache) {
        (None, None) => Opened::dataset(encoder.dataset(texts)?),
        (None, Some(bytes)) => Opened::dataset(encoder.dataset(texts)?.cache(bytes)?),
        (Some(how), cache) => {
            let packing = if let PackHow::BestFit = how {
                Packing::best_fit()
            } else {
                Packing::concatenate()
            };
            let packing =
                end_id.into_iter().fold(packing.cache(cache.unwrap_or(0)), Packing::end_token);
            Opened::dataset(encoder.pack(
                texts,
                if load.loader.shuffle { packing.shuffle_seed(load.loader.seed) } else { packing },
            )?)
        }
    };
    Ok(opened.with_classes(&classes))
}
