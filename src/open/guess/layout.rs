//! Chooses the file that knows a source's layout.

use std::path::Path;

use super::guesser::{Guess, Guesser, Purpose};
use super::published::{self, Selection, megatron};
use super::{
    arrays, detect, fields, folder, media_in_rows, numbers, rows, shards, sound, texts, video,
};
use crate::error::require;
use crate::message::option;
use crate::open::input::{Input, Rows};
use crate::open::spec::{ContainerSpec, FileSpec, TableSpec};
use crate::open::{Format, Options};
use crate::storage::{Listing, Medium};
use crate::table::Table;
use crate::{DType, Error, Result};

pub(super) fn guess(source: &Path, options: &Options, mut purpose: Purpose) -> Result<Guess> {
    if options.format.map_or(source.as_os_str() == "synthetic", |own| own == Format::Synthetic) {
        let guesser = Guesser::new(source, options, purpose);
        check_options(&guesser, Format::Synthetic)?;
        return arrays::synthetic(guesser);
    }
    let (whole, mut notes) = (Listing::of(&megatron::completed(source))?, Vec::new());
    let (Selection { listing, options: own }, differs_from_0_2) = match purpose.is_as_in_0_2 {
        true => (published::by_names(whole, options, &mut notes)?, false),
        false => published::select(whole, options, &mut notes)?,
    };
    if own.classes != options.classes && purpose.reference.is_none() {
        purpose.reference = super::reference::given_classes(&own, false)?;
    }
    let (options, format) = (&own, own.format);
    let mut guesser = Guesser { notes, differs_from_0_2, ..Guesser::new(source, options, purpose) };
    // Sound and video may also be in a manifest, a table or shards.
    let is_elsewhere =
        |medium| medium != Medium::Pictures && detect::is_container(&listing, medium);
    let format = format.filter(|own| !own.medium().is_some_and(is_elsewhere));
    let format = format.or(options.has_targets().then_some(Format::Images));
    let format =
        format.map_or_else(|| detect::format_of(&listing, options, &mut guesser.notes), Ok)?;
    check_options(&guesser, format)?;
    match format {
        _ if let Some(medium) = format.medium()
            && !options.fields.is_empty() =>
        {
            fields::in_folder(guesser, listing, medium)
        }
        Format::Webdataset if !options.fields.is_empty() => fields::in_shards(guesser, listing),
        Format::Images if options.has_targets() => folder::annotated(guesser, listing),
        _ if let Some(medium) = format.medium() => {
            folder::folder(Guesser { medium, ..guesser }, listing)
        }
        Format::Webdataset => shards::shards(guesser, listing),
        Format::Npy => arrays::arrays(guesser, listing),
        Format::TokensU16 => arrays::tokens(guesser, listing, |_| Ok(DType::U16)),
        Format::TokensU32 => arrays::tokens(guesser, listing, |_| Ok(DType::U32)),
        Format::Megatron if megatron::is_in_windows(options) => {
            arrays::tokens(guesser, listing, megatron::dtype_of)
        }
        _ => of_rows(guesser, listing, format),
    }
}

fn check_options(guesser: &Guesser<'_>, format: Format) -> Result<()> {
    use Format::{Npy, Synthetic, TokensU16, TokensU32};
    let options = guesser.options;
    if guesser.purpose.is_for_classes {
        return Ok(());
    }
    let is_only_numbers = matches!(format, Synthetic | Npy | TokensU16 | TokensU32);
    require!(
        options.fields.is_empty() || !is_only_numbers,
        "{} needs records: a table, JSON, lines, shards, or a folder of pictures or sound",
        option("fields")
    );
    require!(
        options.tokenizer.is_none() || !is_only_numbers,
        "{} needs text: lines, JSON, CSV, Parquet, Arrow, or the captions of pictures",
        option("tokenizer")
    );
    require!(
        options.filter.is_none() || !is_only_numbers,
        "{} needs named values: a table, JSON, lines, shards, or pictures with a metadata file",
        option("where")
    );
    require!(
        options.tokenizer.is_some()
            || (options.chat_template.is_none() && options.caption.is_none()),
        "{} and {} need {}",
        option("chat_template"),
        option("caption"),
        option("tokenizer")
    );
    require!(
        !options.has_targets() || format == Format::Images,
        "{} and {} go with a folder of pictures",
        option("annotations"),
        option("masks")
    );
    require!(
        options.labels.is_none() || format == Format::Npy,
        "{} goes with a .npy, .npz or IDX source; a table's label is {}",
        option("labels"),
        option("label")
    );
    Ok(())
}

fn of_rows(mut guesser: Guesser<'_>, listing: Listing, format: Format) -> Result<Guess> {
    if format == Format::Text && guesser.options.fields.is_empty() {
        texts::refuse_columns(guesser.options)?;
    }
    let (spec, rows) = rows::open(&mut guesser, listing, format)?;
    of_open_rows(guesser, spec, rows)
}

pub(super) fn of_table(guesser: Guesser<'_>, table: &Table) -> Result<Guess> {
    check_options(&guesser, Format::Arrow)?;
    let options = guesser.options;
    require!(
        options.split.is_none() && options.format.is_none(),
        "{} and {} choose among files, and do not go with a table in memory",
        option("split"),
        option("format")
    );
    let files = FileSpec::of(guesser.source, table.files());
    let spec = TableSpec {
        format: Format::Arrow,
        files,
        csv: Default::default(),
        path_pattern: None,
        ids_in: None,
    };
    of_open_rows(guesser, spec, Rows::Table(table.clone()))
}

/// A table or a JSON file may hold text, token ids, pictures, sound, their paths, or numbers.
fn of_open_rows(mut guesser: Guesser<'_>, mut spec: TableSpec, rows: Rows) -> Result<Guess> {
    let (options, own) = (guesser.options, &mut guesser);
    rows.refuse_column_of_splits(own)?;
    if !options.fields.is_empty() {
        fields::in_rows(own, &rows, &mut spec)?;
    } else if let Some(column) = sound::column_of_sound(own, &rows) {
        own.medium = Medium::Audio;
        media_in_rows::media(own, &rows, &column, &mut spec)?;
    } else if let Some(column) = video::column_of_videos(own, &rows) {
        own.medium = Medium::Video;
        media_in_rows::media(own, &rows, &column, &mut spec)?;
    } else if options.has_video_options() && !own.purpose.is_for_classes {
        let (file, column) = (rows.files().describe(0), option("column"));
        return Err(Error::config(format_args!(
            "{file}: say with {column} which column has the videos, or their ids"
        )));
    } else if let Some(column) = texts::column_of_ids(&rows, options) {
        texts::token_ids(own, &rows, &column)?;
    } else if options.tokenizer.is_some() && options.caption.is_none() {
        texts::texts(own, &rows)?;
    } else if let Some(column) = media_in_rows::column_of_pictures(own, &rows)? {
        media_in_rows::media(own, &rows, &column, &mut spec)?;
    } else if let Rows::Table(table) = &rows {
        numbers::numbers(own, table)?;
    } else {
        return Err(texts::needs_tokenizer());
    }
    guesser.finish(ContainerSpec::Table(spec), Input::Rows(rows))
}
