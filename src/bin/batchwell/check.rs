//! The `check` command.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Read, Seek, Write};

use batchwell::open::{AfterDamage, Choice, OutputKind};
use batchwell::{Error, ErrorKind, OnError, printable};
use serde_json::{Value, json};
use tempfile::SpooledTempFile;

use crate::args::Load;
use crate::console::{printed, say, unless_closed};
use crate::flags::as_flag;
use crate::loading::{build, describe};
use crate::notes::Notes;
use crate::outcome::Outcome;
use crate::tally::Tally;
use crate::{progress, signals, source};

/// The bad samples as JSON. There may be millions, so past a megabyte they wait in a temporary file.
struct Causes {
    list: BufWriter<SpooledTempFile>,
    is_empty: bool,
}

impl Causes {
    fn new() -> Self {
        Self { list: BufWriter::new(SpooledTempFile::new(1 << 20)), is_empty: true }
    }

    fn push(&mut self, cause: Value) -> Outcome {
        let separator = if std::mem::take(&mut self.is_empty) { "" } else { "," };
        let written = write!(self.list, "{separator}{cause}");
        Ok(written
            .map_err(|cause| Error::at("keeping the bad samples in a temporary file", cause))?)
    }

    /// Prints `report`, with the list added under the key `bad`.
    fn print_with(self, report: Value) -> Outcome {
        let (mut list, report) = (self.list.into_inner()?, report.to_string());
        list.rewind()?;
        let rest = format!("],{}\n", &report[1..]);
        let mut whole = br#"{"bad":["#.chain(list).chain(rest.as_bytes());
        unless_closed(printed(io::copy(&mut whole, &mut io::stdout()).map(drop)))
    }
}

pub fn check(load: &Load) -> Outcome {
    // Whatever the flags say, one process reads every sample once.
    let mut load = load.clone();
    let flags = &mut load.loader;
    (flags.rank, flags.world_size, flags.distributed) = (None, None, false);
    (flags.batches_per_epoch, flags.shuffle, flags.drop_last) = (None, false, false);
    let notes = Notes::default();
    let opened = source::open(&load, &notes, |options| options.find_all_damage = true)?;
    let loader = build(opened.source(), &load, |builder| {
        builder.on_error(OnError::Skip).error_budget(u64::MAX, 1.0)
    })?;
    signals::cancel_on_signal(loader.cancel_handle())?;
    let spec = opened.spec().to_json().inspect_err(|error| notes.add(error)).ok();
    if !load.json {
        say_choice(opened.choice())?;
        spec.iter().try_for_each(|spec| say(format_args!("spec {}", escaped(spec))))?;
        loader
            .fields()
            .iter()
            .try_for_each(|field| say(format_args!("field {}", printable(field))))?;
    }
    let bar = progress::bar("checking".to_owned(), loader.samples_per_epoch())?;
    let (mut tallies, mut causes) = (Tally::of_each_label(&opened), Causes::new());
    let outputs = opened.outputs();
    let is_medium = |name: &str| {
        outputs.iter().any(|own| {
            own.name == name && ![OutputKind::Label, OutputKind::Other].contains(&own.kind)
        })
    };
    let names = loader.fields().iter().map(|field| field.name());
    let may_have_nan: Vec<_> =
        names.filter(|name| !is_medium(name) && !["image", "data"].contains(name)).collect();
    let (mut nans, mut mask_values) = (0, BTreeSet::new());
    for batch in loader.epoch(0) {
        let batch = batch?;
        tallies.iter_mut().for_each(|tally| tally.count(&batch));
        let floats = may_have_nan
            .iter()
            .map(|name| batch.field(name).and_then(|field| field.slice::<f32>()));
        nans += floats.flatten().flatten().filter(|value| value.is_nan()).count();
        let mask = batch.field("mask").and_then(|field| field.slice::<i64>()).unwrap_or_default();
        mask_values.extend(mask.chunk_by(i64::eq).map(|run| run[0]));
        let is_news = |error: &&Error| error.downcast_ref::<AfterDamage>().is_none();
        for error in batch.bad_samples().iter().filter(is_news) {
            match load.json {
                true => causes
                    .push(json!({"sample": error.sample(), "cause": error.spelled(as_flag)}))?,
                false => {
                    bar.suspend(|| say(format_args!("bad {}", printable(error.spelled(as_flag)))))?
                }
            }
        }
        bar.inc((batch.len() + batch.bad_samples().len()) as u64);
    }
    drop(bar);
    let stats = loader.stats();
    let (good, bad) = (stats.samples, stats.skipped);
    notes.add_truncation(&loader);
    if nans > 0 {
        notes.add(format_args!(
            "{nans} values are NaN, and reach the batch; --fill-null replaces them"
        ));
    }
    if mask_values.iter().eq(&[0, 255]) {
        notes.add("the masks have only 0 and 255; losses often ignore 255, so divide by it");
    }
    if load.json {
        let Choice { format, files, first_files, columns, label, .. } = opened.choice();
        let source = json!({"format": format.to_string(), "files": files, "first_files": first_files,
                            "columns": columns, "label": label});
        let spec: Option<Value> = spec.as_deref().map(serde_json::from_str).transpose()?;
        let fields: Vec<_> = loader.fields().iter().map(describe).collect();
        let classes: Vec<_> = tallies.iter().flat_map(Tally::to_json).collect();
        causes.print_with(notes.added_to(
            json!({"source": source, "spec": spec, "fields": fields, "samples": good + bad, "good": good, "classes": classes,
                   "truncated": stats.truncated, "lost_tokens": stats.lost_items}),
        ))?;
    } else {
        tallies.iter().try_for_each(Tally::say)?;
        if !mask_values.is_empty() {
            say(format_args!("mask values {mask_values:?}"))?;
        }
        say(format_args!("{} samples: {good} good, {bad} bad", good + bad))?;
    }
    match (good, bad) {
        (0, 0) => Err(Error::new(ErrorKind::Data, "there are no samples").into()),
        (_, 0) => Ok(()),
        _ => Err(Error::new(
            ErrorKind::Data,
            format_args!("{bad} of {} samples are bad", good + bad),
        )
        .into()),
    }
}

fn say_choice(choice: &Choice) -> Outcome {
    let Choice { format, files, first_files, columns, label, .. } = choice;
    say(format_args!("format {format}"))?;
    if *files > 0 {
        let more = if *files > first_files.len() { ", …" } else { "" };
        say(format_args!("files {files}: {}{more}", printable(first_files.join(", "))))?;
    }
    if !columns.is_empty() {
        say(format_args!("columns {}", printable(columns.join(", "))))?;
    }
    label.iter().try_for_each(|label| say(format_args!("label {}", printable(label))))
}

/// JSON leaves some characters as they are that a terminal would act on.
fn escaped(json: &str) -> String {
    let escape = |own: char| match own.is_control() {
        true => format!("\\u{:04x}", own as u32),
        false => own.into(),
    };
    json.chars().map(escape).collect()
}
