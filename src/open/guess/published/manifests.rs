//! Speech that is listed: Kaldi's folders, Lhotse's cuts, NeMo's and SpeechBrain's manifests, and Common Voice.

use serde_json::Value as Json;

use super::tree::{Tree, folder_and_name, head};
use super::{Selection, choosing};
use crate::Result;
use crate::error::require;
use crate::manifest::PATH;
use crate::message::option;
use crate::open::{Format, Options};
use crate::record::Key;
use crate::storage::split_names::Splits;
use crate::storage::{Files, Kind, Listing, is_description};

/// With more tables than this, there is one for each recording, and they are no manifests.
const MOST_FILES: usize = 256;

#[derive(Clone, Copy, PartialEq)]
enum Manifest {
    Cuts,
    /// What Lhotse makes its cuts of.
    Recordings,
    Nemo,
    SpeechBrainJson,
    SpeechBrainCsv,
    CommonVoice,
}

/// The kind of manifest that a file is, judged by its first bytes.
fn manifest_in(files: &Files, number: usize) -> Option<Manifest> {
    let kind = Kind::of_name(&files.name(number))
        .filter(|kind| matches!(kind, Kind::Csv | Kind::Json | Kind::JsonLines))?;
    let text = head(files, number);
    let first_line = text.split(['\n', '\r']).next()?;
    if kind == Kind::Csv {
        let names: Vec<_> =
            first_line.split([',', '\t', ';']).map(|name| name.trim().trim_matches('"')).collect();
        return match names[..] {
            _ if ["client_id", "path", "sentence"]
                .iter()
                .all(|name| names.iter().any(|own| own.eq_ignore_ascii_case(name))) =>
            {
                Some(Manifest::CommonVoice)
            }
            ["ID", ..] if names.contains(&"wav") => Some(Manifest::SpeechBrainCsv),
            _ => None,
        };
    }
    // A long cut's line may be cut off here.
    if ["\"supervisions\"", "\"duration\"", "\"id\""].iter().all(|key| first_line.contains(key)) {
        return Some(Manifest::Cuts);
    }
    // Even if it is damaged, since its clips would otherwise be taken whole.
    if text.contains(&format!("\"{PATH}\"")) {
        return Some(Manifest::Nemo);
    }
    let first: Json = serde_json::from_str(first_line).unwrap_or_default();
    let (_, entry) =
        text.strip_prefix('{')?.split_once("\":").filter(|(id, _)| id.matches('"').count() == 1)?;
    let parsed = serde_json::Deserializer::from_str(entry).into_iter::<Json>().next()?;
    let has_wav =
        parsed.map_or_else(|_| entry.contains("\"wav\":"), |own| own.get("wav").is_some());
    match () {
        _ if first["sources"].is_array() && first["sampling_rate"].is_number() => {
            Some(Manifest::Recordings)
        }
        // One record with a nested `wav` would have more of its kind on the next lines.
        _ if kind == Kind::Json
            && has_wav
            && (first.is_null() || text.trim() == first_line.trim()) =>
        {
            Some(Manifest::SpeechBrainJson)
        }
        _ => None,
    }
}

/// Whether the options ask for the sound files by themselves.
fn wants_bare_files(options: &Options) -> bool {
    let keys = options
        .fields
        .iter()
        .flat_map(crate::open::guess::fields::keys_of)
        .chain(options.label.as_deref());
    options.format.is_some() || keys.into_iter().any(|key| [Key::FILE, Key::FOLDER].contains(&key))
}

pub(super) fn kaldi(tree: &Tree<'_>, options: &Options) -> Result<Option<Selection>> {
    let is_kaldis = |folder: &&String| {
        ["wav.scp", "utt2spk"].iter().any(|name| tree.has(&format!("{folder}{name}")))
            || ["segments", "text"].iter().all(|name| tree.has(&format!("{folder}{name}")))
    };
    let mut folders: Vec<_> = tree.folders.keys().filter(is_kaldis).cloned().collect();
    // Kaldi keeps parts of a folder inside it, such as `split4/1/`.
    folders.dedup_by(|inner, outer| inner.starts_with(&**outer));
    if folders.is_empty() || (wants_bare_files(options) && options.format != Some(Format::Kaldi)) {
        return Ok(None);
    }
    let listing = match (tree.files.is_whole_folder(), tree.files.len()) {
        (true, _) => {
            let folder = choosing::one(tree, options.split.as_deref(), &folders)?;
            refuse_lone_held_out(tree, options, &folder)?;
            tree.list(&folder)?
        }
        (false, 1) => Listing::of(&tree.listing.folder())?,
        (false, _) => return Ok(None),
    };
    Ok(Some(Selection {
        listing,
        options: Options { format: Some(Format::Kaldi), ..options.clone() },
    }))
}

/// In a folder that has the sound too, or other files of Lhotse's, the manifests of a split are the data.
pub(super) fn in_folder(tree: &Tree<'_>, options: &Options) -> Result<Option<Selection>> {
    let has_sound = tree.folders.values().any(|own| own.has_sound);
    let is_telling =
        |path: &str| ["cuts", "recordings", "validated"].iter().any(|word| path.contains(word));
    let all = ["jsonl", "json", "csv", "tsv"].into_iter().flat_map(|own| tree.with_extension(own));
    let all: Vec<_> =
        all.filter(|(_, path)| !is_description(path) && path.matches('/').count() < 4).collect();
    let is_likely = has_sound || all.iter().any(|(_, path)| is_telling(path));
    if !is_likely
        || all.len() > MOST_FILES
        || !tree.files.is_whole_folder()
        || wants_bare_files(options)
    {
        return Ok(None);
    }
    let found: Vec<_> = all
        .into_iter()
        .filter_map(|(number, path)| Some((manifest_in(tree.files, number)?, path)))
        .collect();
    let Some((kind, _)) = found.iter().find(|(kind, _)| *kind != Manifest::Recordings) else {
        let Some((_, path)) = found.first().filter(|_| !has_sound) else { return Ok(None) };
        return Err(tree.missing(&path.replace("recordings", "cuts"), "Lhotse's recordings and supervisions are read as cuts, which `lhotse cut simple` makes"));
    };
    let paths: Vec<_> =
        found.iter().filter(|(own, _)| own == kind).map(|(_, path)| path.to_string()).collect();
    let chosen = choosing::parts_of_one(tree, options.split.as_deref(), &paths)?;
    refuse_lone_held_out(tree, options, chosen[0])?;
    let (folder, clips) =
        (folder_and_name(chosen[0]).0, format!("{}clips/", folder_and_name(chosen[0]).0));
    if *kind == Manifest::CommonVoice && !has_sound && options.path_pattern.is_none() {
        return Err(tree.missing(&clips, "it holds the sound of Common Voice"));
    }
    // Paths start from the manifest's own folder.
    let listing = match chosen[..] {
        [only] => Listing::of(&tree.source(only))?,
        _ => {
            let mut own = tree.list(folder)?;
            own.files.narrow_to(|name| is_part(name, folder, &chosen));
            own
        }
    };
    let mut options = options.clone();
    if *kind == Manifest::Nemo && options.fields.is_empty() {
        options.column.get_or_insert(PATH.to_owned());
    }
    Ok(Some(Selection { listing, options }))
}

/// The only manifest may be that of the test split, in a folder that has the training split's sound too.
fn refuse_lone_held_out(tree: &Tree<'_>, options: &Options, manifest: &str) -> Result<()> {
    let has_training = || tree.folders.keys().any(|own| Splits::in_name(own) == Splits::TRAINING);
    require!(
        options.split.is_some() || !Splits::in_name(manifest).is_held_out() || !has_training(),
        "{}: it has a folder for training, but only {manifest:?} lists clips; to take those, give {}",
        tree.listing.shown(),
        option("split")
    );
    Ok(())
}

/// Only a folder's first few files were looked into, so the other parts are told by their names.
fn is_part(name: &str, folder: &str, chosen: &[&String]) -> bool {
    use crate::storage::split_names::family;
    let is_known = chosen.iter().any(|own| own.strip_prefix(folder) == Some(name));
    is_known
        || (chosen.len() >= super::tree::OTHERS_KEPT / 2
            && !name.contains('/')
            && family(name) == family(chosen[0])
            && Kind::of_name(name) == Kind::of_name(chosen[0]))
}

/// If the selected files are a toolkit's manifest, sets the options to read it. Returns whether it
/// did.
pub(super) fn set_options(Selection { listing, options }: &mut Selection) -> bool {
    let files = &listing.files;
    let is_all_alike = || {
        (0..files.len())
            .all(|number| Kind::of_name(&files.name(number)) == Kind::of_name(&files.name(0)))
    };
    let is_open = options.format.is_none_or(|own| own == Format::Audio)
        && !options.names_table_columns()
        && !files.is_empty();
    // The transcripts by themselves are a source of text.
    let is_for_sound =
        options.column.as_deref().is_none_or(|own| ["path", "wav", PATH].contains(&own));
    let Some(kind) =
        (is_open && is_for_sound && is_all_alike()).then(|| manifest_in(files, 0)).flatten()
    else {
        return false;
    };
    let column = match kind {
        Manifest::Nemo | Manifest::Recordings => return false,
        Manifest::Cuts | Manifest::SpeechBrainJson => {
            options.format =
                Some(if kind == Manifest::Cuts { Format::Lhotse } else { Format::SpeechBrain });
            return true;
        }
        Manifest::SpeechBrainCsv => "wav",
        Manifest::CommonVoice => {
            // Its sentences begin with quotation marks that never close.
            options.csv.quoting.get_or_insert(false);
            if files.local_root().is_none_or(|root| root.join("clips").is_dir()) {
                options.path_pattern.get_or_insert("clips/{}".to_owned());
            }
            "path"
        }
    };
    if options.fields.is_empty() {
        options.column.get_or_insert(column.to_owned());
    }
    true
}
