//! A path and plain options become a source. The program opens its sources with this too.
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! # std::env::set_current_dir(&folder)?;
//! # std::fs::write("train.csv", "width,kind\n0.5,ant\n0.7,bee\n")?;
//! # std::fs::write("test.csv", "width,kind\n0.6,bee\n")?;
//! let mut options = batchwell::open::Options::default();
//! options.split = Some("test".into());
//! options.label = Some("kind".into());
//! let opened = batchwell::open(".", &options)?;
//! assert_eq!(opened.classes(), ["ant", "bee"]); // numbered as in the training split
//! opened.notes().iter().for_each(|note| eprintln!("{note}"));
//!
//! let batch = batchwell::Loader::builder(opened).build()?.epoch(0).next().unwrap()?;
//! assert_eq!(batch.field("label")?.slice::<i64>()?, [1]);
//! # Ok::<(), batchwell::BoxError>(())
//! ```

mod arrays;
mod configs;
mod detect;
mod features;
mod job;
mod labels;
mod media;
mod opened;
mod options;
mod records;
mod reference;
mod splits;
mod survey;
mod texts;
mod tolerant;

use std::path::Path;

pub use opened::{Choice, Opened};
pub use options::{Access, Format, LabelType, Options, PackHow, Preset};
pub use tolerant::AfterDamage;

use self::job::Job;
use self::records::Records;
use self::reference::Reference;
use crate::error::require;
use crate::storage::{Listing, Medium};
use crate::util::printable;
use crate::{DType, Error, IntoSource, Result};

/// Opens a file, a folder, a glob, a URL, or `synthetic`.
///
/// Where the source could be meant in two ways, it fails and says how to choose. Harmless facts are in [`Opened::notes`], and go as warnings to the `log`
/// crate. Run it in a [`Preparation`](crate::Preparation) to limit or cancel the work. Local arrays, Arrow files and files of tokens are
/// mapped, so they must not be changed while they are in use.
///
/// # Errors
/// If the source cannot be read, its kind cannot be told, or the options do not suit it.
pub fn open(source: impl AsRef<Path>, options: &Options) -> Result<Opened> {
    let source = source.as_ref();
    let given = reference::given_classes(options)?;
    let own = open_with(source, options, given.clone())?;
    if given.is_none() && !options.is_as_in_0_2 {
        labels::refuse_near_twins(&own, options)?;
    }
    let mut opened = reference::as_in_training(source, options, given, own)?;
    if options.access == Access::Dataset && opened.source.is_stream() {
        opened.source = opened.source.into_dataset()?.into_source();
    }
    for note in &mut opened.notes {
        *note = printable(&note);
        log::warn!("{note}");
    }
    Ok(opened)
}

fn open_with(source: &Path, options: &Options, reference: Option<Reference>) -> Result<Opened> {
    let format =
        options.format.or((source.as_os_str() == "synthetic").then_some(Format::Synthetic));
    if format == Some(Format::Synthetic) {
        check_options(options, Format::Synthetic)?;
        return arrays::synthetic(Job::new(
            source,
            options,
            Format::Synthetic,
            reference,
            Vec::new(),
        ));
    }
    let mut notes = Vec::new();
    let mut listing = Listing::of(source)?;
    configs::take_default(&mut listing, &mut notes)?;
    if let Some(split) = &options.split {
        listing = splits::choose(&listing, split, options, &mut notes)?;
    }
    // Sound may also be in a manifest, a table or shards.
    let format = format.filter(|&own| own != Format::Audio || !detect::is_container(&listing));
    let format = format.or(options.has_targets().then_some(Format::Images));
    let format = format.map_or_else(|| detect::format_of(&listing, options, &mut notes), Ok)?;
    check_options(options, format)?;
    let mut job = Job::new(source, options, format, reference, notes);
    match format {
        Format::Images if options.has_targets() => media::annotated(job, listing),
        Format::Images | Format::Audio => media::folder(job, listing),
        Format::Webdataset => media::shards(job, listing),
        Format::Npy => arrays::arrays(job, listing),
        Format::TokensU16 => arrays::tokens(job, listing, DType::U16),
        Format::TokensU32 => arrays::tokens(job, listing, DType::U32),
        Format::Text => texts::lines(job, listing),
        _ => {
            let records = Records::open(&mut job, listing)?;
            open_records(job, records)
        }
    }
}

fn check_options(options: &Options, format: Format) -> Result<()> {
    use Format::{Npy, Synthetic, TokensU16, TokensU32};
    if options.is_for_classes {
        return Ok(());
    }
    let is_only_numbers = matches!(format, Synthetic | Npy | TokensU16 | TokensU32);
    require!(
        options.tokenizer.is_none() || !is_only_numbers,
        "--tokenizer needs text: lines, JSON, CSV, Parquet, Arrow, or the captions of pictures"
    );
    require!(
        options.filter.is_none() || !is_only_numbers,
        "--where needs named values: a table, JSON, lines, shards, or pictures with a metadata file"
    );
    require!(
        options.tokenizer.is_some()
            || (options.chat_template.is_none() && options.caption.is_none()),
        "--chat-template and --caption need --tokenizer"
    );
    require!(
        !options.elastic || options.access != Access::Dataset,
        "the elastic order is for streams, but a dataset was asked for"
    );
    require!(
        !options.has_targets() || format == Format::Images,
        "--annotations and --masks go with a folder of pictures"
    );
    require!(
        options.labels.is_none() || format == Format::Npy,
        "--labels goes with a .npy, .npz or IDX source; a table's label is --label"
    );
    Ok(())
}

/// A table or a JSON file may hold text, token ids, pictures, sound, their paths, or numbers.
fn open_records(mut job: Job<'_>, records: Records) -> Result<Opened> {
    let options = job.options;
    records.refuse_column_of_splits(options)?;
    let records = records.filtered(options)?;
    if let Some(column) = media::column_of_sound(&mut job, &records) {
        job.medium = Medium::Audio;
        return match &records {
            Records::Table(table) if records.holds_bytes(&column) => {
                media::table(job, table, &column)
            }
            _ => media::list(job, &records, &column),
        };
    } else if let Some(column) = texts::column_of_ids(&records, options) {
        return texts::token_ids(job, &records, &column);
    } else if options.tokenizer.is_some() && options.caption.is_none() {
        return texts::records(job, &records);
    } else if let Records::Table(table) = &records
        && let Some(column) = media::column_of_pictures(&mut job, table)?
    {
        return media::table(job, table, &column);
    }
    match (&records, options.column.as_deref()) {
        (_, Some(column)) => media::list(job, &records, column),
        (_, None) if options.caption.is_some() => media::list(job, &records, "file_name"),
        (Records::Table(table), None) => features::open(job, table),
        (_, None) if records.has("file_name") => media::list(job, &records, "file_name"),
        (_, None) => Err(Error::config(texts::NEEDS_TOKENIZER)),
    }
}
