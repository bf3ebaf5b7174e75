//! What kind of data a source is.

use std::collections::{BTreeMap, HashSet};

use crate::message::option;
use crate::open::{Format, Options};
use crate::storage::kinds::without_compression;
use crate::storage::split_names::family;
use crate::storage::{Files, Kind, Listing, Medium, is_description, is_set_aside};
use crate::{Error, Result};

/// The first bytes of at most this many files are read to tell a kind.
const SNIFFED_FILES: usize = 4;

type Counts = [usize; Kind::COUNT];

pub(super) fn format_of(
    listing: &Listing,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Format> {
    let files = &listing.files;
    if files.is_empty() {
        return Err(Error::data(format_args!("{}: found no files", listing.shown())));
    }
    let kind = match files.is_named_outright(0) {
        true => of_named_files(files)?,
        false => of_found_files(files, options, notes)?,
    };
    let unknown = |examples| {
        Error::data(format_args!(
            "{}: cannot tell what kind of data this is; say it with {}{examples}",
            files.describe(0),
            option("format")
        ))
    };
    Ok(match kind.ok_or_else(|| unknown(""))? {
        Kind::Shard => Format::Webdataset,
        Kind::Parquet => Format::Parquet,
        Kind::Arrow => Format::Arrow,
        Kind::Picture => Format::Images,
        Kind::Audio => Format::Audio,
        Kind::Video => Format::Video,
        Kind::Csv => Format::Csv,
        Kind::JsonLines | Kind::Json => Format::Jsonl,
        Kind::Array => Format::Npy,
        Kind::Text => Format::Text,
        // The file has a header, whose type of token overrides the `u16` that is said here.
        Kind::Tokens if sniff(files, |kind| kind == Some(Kind::Tokens))?.is_some() => {
            Format::TokensU16
        }
        Kind::Tokens => {
            return Err(unknown(
                ", such as tokens-u16 or tokens-u32; if it is Megatron's, the .idx file of the same name is missing",
            ));
        }
    })
}

/// Whether it has no files of a medium, but files that could hold or list some.
pub(super) fn is_container(listing: &Listing, medium: Medium) -> bool {
    let (data, _) = count(&listing.files);
    let containers =
        [Kind::Shard, Kind::Parquet, Kind::Arrow, Kind::Csv, Kind::JsonLines, Kind::Json];
    data[medium.kind() as usize] == 0 && containers.iter().any(|&kind| data[kind as usize] > 0)
}

/// The kind of files that the user named one by one. Their first bytes count for more than their
/// names.
fn of_named_files(files: &Files) -> Result<Option<Kind>> {
    let by_name = |number| {
        let name = files.name(number);
        Kind::of_name(&name).or(name.contains(".json").then_some(Kind::JsonLines))
    };
    let named = (0..files.len().min(SNIFFED_FILES)).find_map(by_name);
    // A remote Parquet file is read from its end, so a look at its front would cost a round trip.
    if named == Some(Kind::Parquet) && files.local_root().is_none() {
        return Ok(named);
    }
    // An m4a file may start as any MP4 file does.
    Ok(sniff(files, |_| true)?
        .filter(|&kind| kind != Kind::Video || named != Some(Kind::Audio))
        .or(named))
}

/// The commonest kind wins, among those that suit the options.
fn of_found_files(
    files: &Files,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Option<Kind>> {
    let (data, others) = count(files);
    let is_main = |kind: Kind| kind < Kind::Text;
    let suits = |kind: Kind| match kind {
        Kind::Parquet | Kind::Arrow | Kind::Csv => true,
        Kind::JsonLines | Kind::Json | Kind::Text => options.tokenizer.is_some(),
        _ => false,
    };
    let mut candidates = data;
    let wants_text =
        options.tokenizer.is_some() && options.caption.is_none() && !options.has_audio_options();
    if options.fields.is_empty() {
        weigh_sound(&mut candidates, options);
        if options.has_video_options() {
            (candidates[Kind::Picture as usize], candidates[Kind::Audio as usize]) = (0, 0);
        } else if options.has_audio_options() {
            candidates[Kind::Video as usize] = 0;
        }
    } else {
        weigh_fields(&mut candidates, options);
    }
    let has_described_shards = data[Kind::Shard as usize] > 0 && parquet_describes_shards(files);
    // Beside img2dataset's shards, a table is read only if a column of it is named.
    let wants_columns = options.names_table_columns()
        || (wants_text && (options.column.is_some() || !has_described_shards));
    if wants_columns && commonest(&data, suits).is_some() {
        Kind::all().filter(|&kind| !suits(kind)).for_each(|kind| candidates[kind as usize] = 0);
    } else if has_described_shards {
        candidates[Kind::Parquet as usize] = 0;
    }
    let chosen = match commonest(&candidates, is_main) {
        Some(kind) => Some(kind),
        None => sniff(files, |kind| kind.is_none())?
            .filter(|&kind| !wants_text || suits(kind))
            .or_else(|| commonest(&candidates, |_| true))
            .or_else(|| commonest(&others, is_main))
            .or_else(|| commonest(&others, |_| true)),
    };
    chosen.map_or(Ok(()), |kind| refuse_parts_of_other_kinds(files, kind))?;
    let left_out = Kind::all().filter(|&kind| {
        is_main(kind)
            && Some(kind) != chosen
            && data[kind as usize] > 0
            && options.fields.is_empty()
    });
    let left_out: Vec<_> =
        left_out.map(|kind| format!("{} ({})", kind.plural(), data[kind as usize])).collect();
    if let Some(kind) = chosen.filter(|_| !left_out.is_empty()) {
        notes.push(format!(
            "took the {}, and left out the {}; {} chooses",
            kind.plural(),
            left_out.join(" and the "),
            option("format")
        ));
    }
    Ok(chosen)
}

/// Fails if a table's parts are in several formats, as `part-0.csv` and `part-1.parquet` are, since
/// one would be lost. `a.csv` beside `a.parquet` is only a copy.
fn refuse_parts_of_other_kinds(files: &Files, chosen: Kind) -> Result<()> {
    let is_table = |kind| {
        matches!(kind, Kind::Parquet | Kind::Arrow | Kind::Csv | Kind::JsonLines | Kind::Json)
    };
    let is_json = |kind| matches!(kind, Kind::JsonLines | Kind::Json);
    let (mut stems, mut families, mut others) = (HashSet::new(), HashSet::new(), BTreeMap::new());
    for number in (0..files.len()).filter(|_| is_table(chosen)) {
        let path = files.name(number);
        let Some(kind) = Kind::of_name(&path)
            .filter(|&kind| is_table(kind) && !is_description(&path) && !is_set_aside(&path))
        else {
            continue;
        };
        let name = without_compression(&path);
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem).to_owned();
        let own = (path[..path.rfind('/').unwrap_or(0)].to_owned(), family(&path));
        if kind == chosen || (is_json(kind) && is_json(chosen)) {
            stems.insert(stem);
            families.insert(own);
        } else {
            others.insert(number, (stem, own));
        }
    }
    others.iter().find(|(_, (stem, own))| !stems.contains(stem) && families.contains(own)).map_or(
        Ok(()),
        |(&number, _)| {
            Err(Error::config(format_args!(
                "{}: this part is not in the format of the {} beside it; \
                 convert it, or leave it out with {}",
                files.describe(number),
                chosen.plural(),
                option("format")
            )))
        },
    )
}

/// Sound files often lie beside their manifest, or beside pictures. The options tell which is meant.
fn weigh_sound(candidates: &mut Counts, options: &Options) {
    let has = |kind: Kind| candidates[kind as usize] > 0;
    let names_a_column =
        [&options.label, &options.column, &options.caption].iter().any(|own| own.is_some())
            || options.tokenizer.is_some();
    let has_manifest = [Kind::Csv, Kind::JsonLines, Kind::Parquet].into_iter().any(has);
    let wants_pictures =
        options.size.is_some() || options.transform.is_some() || options.steps.is_some();
    let yields = (names_a_column && has_manifest) || (wants_pictures && has(Kind::Picture));
    if has(Kind::Audio) && options.has_audio_options() {
        candidates[Kind::Picture as usize] = 0;
    }
    if yields {
        candidates[Kind::Audio as usize] = 0;
    }
}

/// Pictures, sound or videos are the samples only if a field reads the files themselves, or there is nothing else.
fn weigh_fields(candidates: &mut Counts, options: &Options) {
    let own = super::fields::medium_of_files(options).map(Medium::kind);
    let mut others = *candidates;
    Kind::all().filter(|kind| kind.is_medium()).for_each(|kind| others[kind as usize] = 0);
    match own.filter(|&kind| candidates[kind as usize] > 0) {
        Some(kind) => Kind::all()
            .filter(|&other| other != kind)
            .for_each(|other| candidates[other as usize] = 0),
        None if commonest(&others, |kind| kind < Kind::Text && kind != Kind::Array).is_some() => {
            *candidates = others
        }
        None => {}
    }
}

/// The files of each kind that may be data, and those that seem only to go with some.
fn count(files: &Files) -> (Counts, Counts) {
    let (mut data, mut others) = (Counts::default(), Counts::default());
    for path in (0..files.len()).map(|number| files.name(number)) {
        match Kind::of_name(&path) {
            Some(kind) if kind.is_medium() => data[kind as usize] += 1,
            // LibriSpeech's transcripts go with its sound.
            Some(kind)
                if is_description(&path) || is_set_aside(&path) || path.ends_with(".trans.txt") =>
            {
                others[kind as usize] += 1
            }
            Some(kind) => data[kind as usize] += 1,
            None => {}
        }
    }
    (data, others)
}

fn commonest(counts: &Counts, is_allowed: impl Fn(Kind) -> bool) -> Option<Kind> {
    let present = Kind::all().filter(|&kind| counts[kind as usize] > 0 && is_allowed(kind));
    present.min_by_key(|&kind| std::cmp::Reverse(counts[kind as usize]))
}

/// img2dataset writes a table of URLs and captions beside each shard.
fn parquet_describes_shards(files: &Files) -> bool {
    let stems = |kind| {
        let paths = (0..files.len()).map(|number| files.name(number));
        let own = paths.filter(move |path| Kind::of_name(path) == Some(kind));
        own.filter_map(|path| Some(without_compression(&path).rsplit_once('.')?.0.to_owned()))
    };
    let tables: HashSet<_> = stems(Kind::Parquet).collect();
    stems(Kind::Shard).all(|stem| tables.contains(&stem))
}

/// The kind that the first bytes tell, of the first few files whose names' kinds pass.
fn sniff(files: &Files, is_wanted: impl Fn(Option<Kind>) -> bool) -> Result<Option<Kind>> {
    let is_candidate = |&number: &usize| {
        let path = files.name(number);
        is_wanted(Kind::of_name(&path))
            && (files.is_named_outright(number) || !(is_description(&path) || is_set_aside(&path)))
    };
    for number in (0..files.len()).filter(is_candidate).take(SNIFFED_FILES) {
        let head = files.open(number).and_then(|file| file.head(512));
        if let Some(kind) =
            Kind::of_head(&head.map_err(|cause| Error::at(files.describe(number), cause))?)
        {
            return Ok(Some(kind));
        }
    }
    Ok(None)
}
