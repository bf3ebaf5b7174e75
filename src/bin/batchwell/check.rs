//! The `check` command.

use batchwell::{Error, ErrorKind, OnError};
use serde_json::json;

use crate::args::Load;
use crate::open::{Needs, open};
use crate::session::{builder, describe, progress_bar};
use crate::tolerant::AfterDamage;
use crate::{Outcome, plain, say};

pub fn check(load: &Load) -> Outcome {
    // Whatever the flags say, one process reads every sample once.
    let mut load = load.clone();
    let flags = &mut load.loader;
    (flags.rank, flags.world_size, flags.distributed) = (None, None, false);
    (flags.batches_per_epoch, flags.shuffle, flags.drop_last) = (None, false, false);
    let opened = open(&load, Needs { all_damage: true, ..Needs::default() })?;
    let loader = builder(opened.source, &load)?
        .on_error(OnError::Skip)
        .error_budget(u64::MAX, 1.0)
        .build()?;
    crate::cancel_on_signal(loader.cancel_handle())?;
    if !load.json {
        loader.fields().iter().try_for_each(|field| say(format_args!("field {field}")))?;
    }
    let (bar, mut counts, mut causes) = (
        progress_bar(&loader, "checking".to_owned())?,
        vec![0u64; opened.classes.len()],
        Vec::new(),
    );
    for batch in loader.epoch(0) {
        let batch = batch?;
        for &label in
            batch.field("label").and_then(|labels| labels.slice::<i64>()).unwrap_or_default()
        {
            counts.get_mut(label as usize).into_iter().for_each(|count| *count += 1);
        }
        let is_news = |error: &&Error| error.downcast_ref::<AfterDamage>().is_none();
        for error in batch.bad_samples().iter().filter(is_news) {
            match load.json {
                true => causes.push(json!({"sample": error.sample(), "cause": error.to_string()})),
                false => bar.suspend(|| say(format_args!("bad {}", plain(error))))?,
            }
        }
        bar.inc((batch.len() + batch.bad_samples().len()) as u64);
    }
    drop(bar);
    let (stats, classes) = (loader.stats(), opened.classes.iter().zip(counts).enumerate());
    let (good, bad) = (stats.samples, stats.skipped);
    if load.json {
        let fields: Vec<_> = loader.fields().iter().map(describe).collect();
        let classes: Vec<_> = classes
            .map(|(label, (name, count))| json!({"label": label, "name": name, "samples": count}))
            .collect();
        say(
            json!({"fields": fields, "samples": good + bad, "good": good, "classes": classes, "bad": causes}),
        )?;
    } else {
        classes.into_iter().try_for_each(|(label, (name, count))| {
            say(format_args!("class {label} {name:?}: {count}"))
        })?;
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
