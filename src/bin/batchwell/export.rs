//! The `export` command.

use std::path::Path;

use batchwell::{AtomicFile, Checkpoint, DType, Error, ErrorKind, FieldSpec, RowKind, printable};

use crate::args::Export;
use crate::console::say;
use crate::loading::{build, describe, for_this_rank, shard};
use crate::notes::Notes;
use crate::npy::{NpyFile, file_name};
use crate::outcome::{Outcome, bad_usage};
use crate::overwrites::{checkpoint_path, refuse_inputs};
use crate::source;
use crate::walk::Walk;

/// Where an export with a checkpoint ended, so that its continuation cannot replace it.
const END_FILE: &str = ".end.json";

pub fn export(Export { out, span, load }: &Export) -> Outcome {
    if load.loader.distributed
        && shard(&load.loader)?.world_size() > 1
        && for_this_rank(out, &load.loader)? == *out
    {
        return Err(bad_usage("the ranks would overwrite each other's files; put {rank} in --out"));
    }
    let notes = Notes::default();
    let opened = source::open(load, &notes, |_| {})?;
    let (loader, out) =
        (build(opened.source(), load, |builder| builder)?, for_this_rank(out, &load.loader)?);
    let is_taken = |name: &&str| ["index", "valid"].contains(name) || name.contains(['/', '\\']);
    if let Some(name) = loader.fields().iter().map(FieldSpec::name).find(is_taken) {
        return Err(bad_usage(format_args!(
            "the field {name:?} cannot be a file of an export; give it another name"
        )));
    }
    let names =
        loader.fields().iter().map(file_name).chain(["index.npy", "valid.npy"].map(String::from));
    refuse_inputs(
        &opened,
        load,
        names.map(|name| out.join(name)).chain(checkpoint_path(span, load)?),
    )?;
    std::fs::create_dir_all(&out)
        .map_err(|cause| format!("cannot write {}: {cause}", out.display()))?;
    AtomicFile::clear_leftovers(&out);
    let mut walk = Walk::new(&loader, span, None, &load.loader)?;
    let partition_starts =
        crate::progress::preparing(&load.loader, || Ok(loader.rows_before_partitions()?))?;
    if out.join("index.npy").exists() {
        beware_of_earlier_export(&out, loader.fields(), walk.resumed_from.as_ref(), &notes)?;
    }
    for field in loader.fields().iter().filter(|field| field.dtype() == DType::BF16) {
        notes.add(format_args!(
            "NumPy has no bf16, so {}.npy holds the same values as f32",
            field.name()
        ));
    }
    let mut fields = loader
        .fields()
        .iter()
        .map(|spec| NpyFile::create(&out, spec))
        .collect::<Outcome<Vec<_>>>()?;
    let mut index = NpyFile::create(&out, &FieldSpec::new("index", DType::I64, &[]))?;
    let mut valid = NpyFile::create(&out, &FieldSpec::new("valid", DType::U8, &[]))?;
    valid.is_boolean = true;
    let walked = walk.next_epoch(|batch| {
        fields.iter_mut().zip(batch.fields()).try_for_each(|(file, field)| file.append(field))?;
        for origin in batch.origins() {
            let before = origin
                .partition
                .and_then(|partition| partition_starts.get(partition))
                .unwrap_or(&0);
            index.append_rows(1, &(before + origin.index as u64).to_ne_bytes())?;
            valid.append_rows(1, &[u8::from(origin.kind != RowKind::Padding)])?;
        }
        Ok(())
    });
    // What a checkpoint counts as done must exist. Without one, a stopped export leaves nothing.
    let is_cancelled = |error: &batchwell::BoxError| {
        error.downcast_ref::<Error>().is_some_and(|error| error.kind() == ErrorKind::Cancelled)
    };
    let rows = index.rows;
    if walked.as_ref().err().is_none_or(|error| span.checkpoint.is_some() && is_cancelled(error)) {
        let finished = fields
            .into_iter()
            .chain([index, valid])
            .map(NpyFile::finish)
            .collect::<Outcome<Vec<_>>>()?;
        AtomicFile::commit_together(finished)?;
        match walk.stopped_at() {
            Some(end) => end.save(out.join(END_FILE))?,
            None => drop(std::fs::remove_file(out.join(END_FILE))),
        }
        walk.save_checkpoint()?;
    }
    walked?;
    notes.add_after_loading(&loader, load, !span.resume.is_empty());
    match load.json {
        true => notes.say_with(
            serde_json::json!({"samples": rows, "fields": loader.fields().iter().map(describe).collect::<Vec<_>>()}),
        ),
        false => say(format_args!("wrote {rows} rows to {}", printable(out.display()))),
    }
}

fn beware_of_earlier_export(
    out: &Path,
    fields: &[FieldSpec],
    start: Option<&Checkpoint>,
    notes: &Notes,
) -> Outcome {
    if start.is_some() && start == Checkpoint::load(out.join(END_FILE)).ok().as_ref() {
        let out = out.display();
        return Err(bad_usage(format_args!(
            "{out} holds the rows before the checkpoint; give the rest another --out"
        )));
    }
    let names = || fields.iter().map(FieldSpec::name).chain(["index", "valid"]);
    for path in out.read_dir()?.flatten().map(|entry| entry.path()) {
        let stem = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".npy"));
        if stem.is_some_and(|stem| names().all(|name| name != stem)) {
            notes.add(format_args!("{} is not part of this export", path.display()));
        }
    }
    Ok(())
}
