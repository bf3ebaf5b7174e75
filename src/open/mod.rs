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
mod detect;
mod features;
mod job;
mod labels;
mod media;
mod opened;
mod options;
mod records;
mod splits;
mod survey;
mod texts;
mod tolerant;

use std::path::Path;

pub use opened::{Choice, Opened};
pub use options::{Access, Format, LabelType, Options, PackHow, Preset};
pub use tolerant::AfterDamage;

use self::job::{Job, Reference};
use self::records::Records;
use crate::error::require;
use crate::label::{Classes, LabelRule};
use crate::storage::{Kind, Listing, Medium};
use crate::util::printable;
use crate::{DType, Error, IntoSource, Result, encoding};

/// Opens a file, a folder, a glob, a URL, or `synthetic`.
///
/// Whatever it guesses or leaves out, it says in [`Opened::notes`], and as warnings to the `log`
/// crate. Run it in a [`Preparation`](crate::Preparation) to limit or cancel the work.
///
/// # Errors
/// If the source cannot be read, its kind cannot be told, or the options do not suit it.
pub fn open(source: impl AsRef<Path>, options: &Options) -> Result<Opened> {
    let source = source.as_ref();
    let mut opened = match given_classes(options)? {
        Some(reference) => open_with(source, options, Some(reference))?,
        None => numbered_as_in_training(source, options, open_with(source, options, None)?)?,
    };
    if options.access == Access::Dataset && opened.source.is_stream() {
        opened.source = opened.source.into_dataset()?.into_source();
    }
    opened.notes.extend(labels::near_twins(&opened.classes));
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
        return arrays::synthetic(Job::new(options, Format::Synthetic, reference, Vec::new()));
    }
    let mut notes = Vec::new();
    let mut listing = Listing::of(source)?;
    if let Some(split) = &options.split {
        listing = splits::choose(listing, split, &mut notes)?;
    }
    // Sound may also be in a manifest, a table or shards.
    let format = format.filter(|&own| own != Format::Audio || !detect::is_container(&listing));
    let format = format.or(options.has_targets().then_some(Format::Images));
    let format = format.map_or_else(|| detect::format_of(&listing, options, &mut notes), Ok)?;
    check_options(options, format)?;
    let mut job = Job::new(options, format, reference, notes);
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
        && let Some(column) = media::column_of_pictures(&mut job, table)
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

/// The classes that the options give, as a list or as those of another source.
fn given_classes(options: &Options) -> Result<Option<Reference>> {
    let names = match &options.classes_from {
        None if options.classes.is_empty() => return Ok(None),
        None => options.classes.clone(),
        Some(other) => match listed_names(other)? {
            Some(names) => names,
            None if options.annotations.is_some() => crate::image::classes_of(other)?,
            None => {
                return classes_of(other, &Options { split: None, ..options.clone() }).map(Some);
            }
        },
    };
    let mut seen = std::collections::HashSet::new();
    let twice = names.iter().find(|&name| !seen.insert(name));
    require!(twice.is_none(), "the class {:?} is in the list twice", twice.unwrap_or(&names[0]));
    Ok(Some(Reference { rule: None, classes: Classes::new(names) }))
}

/// The names in a small file that is a JSON array of strings, or has one on each line.
fn listed_names(path: &Path) -> Result<Option<Vec<String>>> {
    const MOST_BYTES: u64 = 16 << 20;
    let kind = Kind::of_name(&path.to_string_lossy());
    if !matches!(kind, Some(Kind::Json | Kind::Text)) {
        return Ok(None);
    }
    let files = Listing::of(path)?.files.require_some(path, "classes")?;
    let read = || {
        let (bytes, is_cut) =
            files.open(0).and_then(|file| Ok((file.head(MOST_BYTES)?, file.len() > MOST_BYTES)))?;
        let names = match kind {
            _ if is_cut || files.len() > 1 => None,
            Some(Kind::Json) => serde_json::from_str::<Vec<String>>(encoding::decode(&bytes)?).ok(),
            _ => Some(
                encoding::decode(&bytes)?
                    .lines()
                    .map(str::trim)
                    .filter(|name| !name.is_empty())
                    .map(Into::into)
                    .collect(),
            ),
        };
        Ok(names.filter(|names| !names.is_empty()))
    };
    read().map_err(|cause: crate::BoxError| Error::at(files.describe(0), cause))
}

/// Opens another source with the same columns, as cheaply as can be, for its labels alone.
fn classes_of(source: &Path, options: &Options) -> Result<Reference> {
    let mut options = Options {
        access: Access::Stream,
        classes_from: None,
        classes: Vec::new(),
        cache: None,
        pack: None,
        counted: false,
        filter: None,
        is_for_classes: true,
        ..options.clone()
    };
    // It may be of another kind: a list of pictures can take its classes from a folder.
    let tells_its_kind = source.is_dir() || Kind::of_name(&source.to_string_lossy()).is_some();
    if tells_its_kind
        && options.split.is_none()
        && !matches!(options.format, Some(Format::Images | Format::Audio))
    {
        options.format = None;
    }
    let other = open_with(source, &options, None)?;
    Ok(Reference { rule: other.rule, classes: Classes::new(other.classes) })
}

/// A split that lacks a class would number the others differently from its training split.
fn numbered_as_in_training(source: &Path, options: &Options, mut opened: Opened) -> Result<Opened> {
    let has_names = opened.rule.as_ref().is_some_and(|rule| !rule.classes().is_empty());
    if !has_names || options.split.as_deref().is_none_or(splits::is_training) {
        return Ok(opened);
    }
    let training =
        match classes_of(source, &Options { split: Some("train".to_owned()), ..options.clone() }) {
            Ok(training) => training,
            // There may be no such split.
            Err(error) if error.kind() == crate::ErrorKind::Config => return Ok(opened),
            Err(error) => {
                return Err(Error::at("reading the classes of the training split", error));
            }
        };
    if training.rule == opened.rule {
        return Ok(opened);
    }
    // One string may be a class here, and several there.
    let has_tags = matches!(training.rule, Some(LabelRule::Tags(_)));
    if !has_tags && !opened.classes.iter().all(|class| training.classes.contains(class)) {
        opened.notes.push(
            "the training split has other classes, so the two are numbered differently".to_owned(),
        );
        return Ok(opened);
    }
    drop(opened);
    let mut opened = open_with(source, options, Some(training))?;
    opened.notes.push("the classes are numbered as in the training split".to_owned());
    Ok(opened)
}
