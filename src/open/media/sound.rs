//! What is particular to sound: its transform and its column.

use super::stretches::{StretchColumns, is_stretch_column};
use crate::Result;
use crate::audio::{self, Clips};
use crate::label::LabeledFiles;
use crate::open::job::Job;
use crate::open::records::Records;
use crate::storage::Kind;

/// What NeMo, Hugging Face, Common Voice, SpeechBrain and others call the path, the likeliest first.
const PATH_COLUMNS: [&str; 8] =
    ["audio_filepath", "audio", "audio_path", "path", "file_name", "filename", "wav", "file"];

pub(super) fn transform(job: &mut Job<'_>) -> audio::Transform {
    job.uses("sample-rate max-seconds crop features gain noise spec-augment");
    let (options, mut transform) = (job.options, audio::Transform::new());
    if let Some(rate) = options.sample_rate {
        transform = transform.sample_rate(rate);
    }
    if let Some(seconds) = options.max_seconds {
        transform = transform.max_seconds(seconds);
    }
    if let Some(crop) = options.crop {
        transform = transform.crop(crop);
    }
    if let Some(decibels) = options.gain.clone() {
        transform = transform.gain(decibels);
    }
    if let Some(decibels) = options.noise.clone() {
        transform = transform.noise(decibels);
    }
    if let Some(features) = options.features.filter(|&own| own != audio::Features::None) {
        job.uses("mels");
        transform = transform.features(features);
        if let Some(mels) = options.mels {
            transform = transform.mels(mels);
        }
    }
    if options.spec_augment {
        transform = transform.spec_augment();
    }
    transform.has_transcripts = options.tokenizer.is_some();
    transform.finds_all_damage = options.find_all_damage;
    transform
}

pub(super) fn clips(job: &mut Job<'_>, list: LabeledFiles) -> Clips {
    job.uses("cache");
    let clips = Clips::new(list, std::mem::take(&mut job.stretches), transform(job));
    match (job.options.cache, &job.store) {
        (Some(bytes), Some(store)) => clips.cache_in(store, bytes),
        (Some(bytes), None) => clips.cache(bytes),
        (None, _) => clips,
    }
}

/// The column that holds sound files or their paths, if that is what the records are wanted for.
pub(in crate::open) fn column_of_sound(job: &mut Job<'_>, records: &Records) -> Option<String> {
    let options = job.options;
    let column = find_bytes(job, records).or_else(|| find_paths(job, records))?;
    if options.column.is_some() || options.path_pattern.is_some() || options.has_audio_options() {
        return Some(column);
    }
    // With a tokenizer, a column `text` is a source of text unless something asks for the sound.
    let is_for_text = options.tokenizer.is_some()
        && options.caption.is_none()
        && (records.has("text") || options.chat_template.is_some());
    let is_for_numbers = options.names_table_columns()
        || (options.tokenizer.is_none()
            && !records.holds_bytes(&column)
            && has_features(job, records));
    if is_for_text || is_for_numbers || records.has("image.bytes") || records.has("input_ids") {
        let name = column.trim_end_matches(".bytes");
        job.note(format_args!("the sound in {name:?} is not loaded; --column {name} loads it"));
        return None;
    }
    Some(column)
}

fn find_bytes(job: &Job<'_>, records: &Records) -> Option<String> {
    let Records::Table(table) = records else { return None };
    let is_wanted = |name: &str| {
        let given = job.options.column.as_deref();
        given.is_none_or(|given| name == given || name.strip_suffix(".bytes") == Some(given))
    };
    let starts_as_sound =
        |name: &str| table.first_values(name, |bytes| Kind::Audio.starts_so(bytes)).contains(&true);
    let mut names = table.columns().iter().map(|column| &column.name);
    names
        .find(|name| {
            is_wanted(name)
                && records.holds_bytes(name)
                && (*name == "audio.bytes" || starts_as_sound(name))
        })
        .cloned()
}

fn find_paths(job: &Job<'_>, records: &Records) -> Option<String> {
    let options = job.options;
    let is_sound = |path: &str| Kind::of_name(path.trim()) == Some(Kind::Audio);
    // The values may be ids, which have no extension.
    let is_told =
        options.has_audio_options() || options.path_pattern.as_deref().is_some_and(is_sound);
    let given = options.column.as_deref();
    let names = given.as_ref().map_or(&PATH_COLUMNS[..], std::slice::from_ref).iter().copied();
    let mut names = names.filter(|name| records.has(name) && !records.holds_bytes(name));
    let by_extension =
        names.clone().find(|name| records.first_text(name).is_some_and(|path| is_sound(&path)));
    by_extension.or_else(|| names.next().filter(|_| is_told)).map(str::to_owned)
}

/// Whether a table has numbers that a manifest would not, and so may be one of features.
fn has_features(job: &Job<'_>, records: &Records) -> bool {
    let Records::Table(table) = records else { return false };
    let labels = job.options.label_keys(|name| records.has(name));
    let is_in_manifests = |name: &str| {
        name == "label" || is_stretch_column(name) || labels.iter().any(|label| label == name)
    };
    let is_feature = |column: &&_| !table.is_index(column);
    table
        .columns()
        .iter()
        .filter(is_feature)
        .any(|column| column.is_numeric() && !is_in_manifests(&column.name))
}

/// Reads where each clip of a manifest lies in its file.
pub(super) fn read_stretches(job: &mut Job<'_>, records: &Records) -> Result<()> {
    let Some(mut columns) = StretchColumns::of(records)? else { return Ok(()) };
    if columns.have_other_names() && !job.takes_new_way() {
        columns = StretchColumns::AS_IN_0_2;
    }
    let stretches = columns.read(records)?;
    job.choice.columns.extend(columns.names().filter(|name| records.has(name)).map(Into::into));
    if stretches.iter().any(|own| own.offset > 0.0 || own.duration.is_some()) {
        job.stretches = stretches;
    }
    Ok(())
}
