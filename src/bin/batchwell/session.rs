//! What the commands share: the loader that the flags describe, and the walk over its batches.

use std::path::{Path, PathBuf};

use batchwell::{
    Batch, Buckets, Checkpoint, DynLayout, Epochs, FieldSpec, Loader, LoaderBuilder, Pass, Shard,
    Source,
};

use crate::args::{Load, LoaderFlags, OnError, Span, Uneven};
use crate::console::tell;
use crate::flags::as_flag;
use crate::outcome::Outcome;
use crate::progress;

pub type AnyLoader = Loader<DynLayout>;

pub fn shard(flags: &LoaderFlags) -> Outcome<Shard> {
    Ok(if flags.distributed {
        Shard::from_env()?
    } else {
        Shard::new(flags.rank.unwrap_or(0), flags.world_size.unwrap_or(1))?
    })
}

/// Lets all ranks run one command and still write to places of their own.
pub fn for_this_rank(path: &Path, flags: &LoaderFlags) -> Outcome<PathBuf> {
    let rank = shard(flags)?.rank().to_string();
    Ok(path.to_str().map_or_else(|| path.to_owned(), |text| text.replace("{rank}", &rank).into()))
}

/// The loader that the flags describe, after `adjust` has had its say.
pub fn build(
    source: Source<DynLayout>,
    load: &Load,
    adjust: impl FnOnce(LoaderBuilder<DynLayout>) -> LoaderBuilder<DynLayout>,
) -> Outcome<AnyLoader> {
    let builder = adjust(builder(source, load)?);
    progress::preparing(&load.loader, || Ok(builder.build()?))
}

fn builder(source: Source<DynLayout>, load: &Load) -> Outcome<LoaderBuilder<DynLayout>> {
    let flags = &load.loader;
    let mut builder = Loader::builder(source)
        .batch_size(flags.batch_size)
        .shuffle(flags.shuffle)
        .seed(flags.seed)
        .drop_last(flags.drop_last)
        .shard(shard(flags)?)
        .error_budget(flags.error_budget, 0.1)
        .on_error(match flags.on_error {
            OnError::Fail => batchwell::OnError::Fail,
            OnError::Skip => batchwell::OnError::Skip,
            OnError::Replace => batchwell::OnError::Replace,
        })
        .uneven(match flags.uneven {
            Uneven::Drop => batchwell::Uneven::Drop,
            Uneven::Pad => batchwell::Uneven::Pad,
            Uneven::Exact => batchwell::Uneven::Exact,
        });
    if load.options.elastic {
        builder = builder.elastic(true);
    }
    if let Some(threads) = flags.threads {
        builder = builder.threads(threads);
    }
    if let Some(batches) = flags.prefetch {
        builder = builder.prefetch(batches);
    }
    if let Some(rows) = flags.shuffle_window {
        builder = builder.shuffle_window(rows);
    }
    if let Some(timeout) = flags.timeout {
        builder = builder.timeout(timeout);
    }
    if let Some(batches) = flags.batches_per_epoch {
        builder = builder.batches_per_epoch(batches);
    }
    if let Some(bytes) = flags.memory_limit {
        builder = builder.memory_limit(bytes);
    }
    let mut buckets = Buckets::new();
    if let Some(tokens) = flags.token_budget {
        buckets = buckets.token_budget(tokens);
    }
    if let Some(seconds) = flags.batch_seconds {
        buckets = buckets.batch_seconds(seconds);
    }
    Ok(if flags.bucket { builder.buckets(buckets) } else { builder })
}

/// Of the sources that the program opens, only sound has a length after its floats.
pub fn is_sound(fields: &[FieldSpec]) -> bool {
    fields.windows(2).any(|pair| pair[0].dtype().is_float() && pair[1].name().ends_with("length"))
}

/// A field as `--json` shows it.
pub fn describe(field: &FieldSpec) -> serde_json::Value {
    if field.content().is_string() {
        return serde_json::json!({"name": field.name(), "dtype": field.content(), "shape": [], "ragged": false});
    }
    serde_json::json!({"name": field.name(), "dtype": field.dtype().to_string(),
                       "shape": field.shape(), "ragged": field.is_ragged()})
}

/// Goes through the epochs that the flags ask for, and knows where it stopped.
pub struct Walk {
    loader: AnyLoader,
    epochs: Epochs<DynLayout>,
    batches_left: u64,
    pub resumed_from: Option<Checkpoint>,
    checkpoint: Option<(PathBuf, Option<Checkpoint>)>,
}

impl Walk {
    /// Without a `count` of epochs, it is one: the first, or that of the checkpoint.
    pub fn new(
        loader: &AnyLoader,
        span: &Span,
        count: Option<u64>,
        flags: &LoaderFlags,
    ) -> Outcome<Self> {
        let saved =
            span.resume.iter().map(|path| Ok(Checkpoint::load(for_this_rank(path, flags)?)?));
        let saved = saved.collect::<Outcome<Vec<_>>>()?;
        let resume = (!saved.is_empty()).then(|| Checkpoint::merge(saved)).transpose()?;
        let first = resume
            .as_ref()
            .filter(|_| count.is_none())
            .map_or(span.epoch, |saved| saved.epoch().max(span.epoch));
        let end = first.saturating_add(count.unwrap_or(1));
        let epochs = resume.iter().try_fold(loader.epochs(first..end), Epochs::resume)?;
        if let Some(saved) = resume.as_ref().filter(|saved| saved.epoch() >= end) {
            tell(format_args!(
                "nothing is left: the checkpoint is in epoch {}, after those asked for",
                saved.epoch()
            ));
        }
        let path = span.checkpoint.as_ref().map(|path| for_this_rank(path, flags)).transpose()?;
        // Find out now, not after a week, that the checkpoint cannot be written.
        path.iter().try_for_each(|path| batchwell::AtomicFile::create(path).map(drop))?;
        crate::signals::cancel_on_signal(loader.cancel_handle())?;
        let checkpoint = path.map(|path| (path, None));
        Ok(Self {
            loader: loader.clone(),
            epochs,
            batches_left: span.batches.unwrap_or(u64::MAX),
            resumed_from: resume,
            checkpoint,
        })
    }

    /// Shows `visit` each batch of the next epoch, and returns its number; none if all is done.
    pub fn next_epoch(
        &mut self,
        visit: impl FnMut(&Batch<DynLayout>) -> Outcome,
    ) -> Outcome<Option<u64>> {
        let has_place = self.checkpoint.as_ref().is_none_or(|(_, place)| place.is_some());
        let Some(mut pass) =
            (self.batches_left > 0 || !has_place).then(|| self.epochs.next()).flatten()
        else {
            return Ok(None);
        };
        let walked = self.walk(&mut pass, visit);
        if let Some((_, place)) = &mut self.checkpoint {
            *place = Some(pass.checkpoint());
        }
        walked.map(|()| Some(pass.epoch()))
    }

    fn walk(
        &mut self,
        pass: &mut Pass<DynLayout>,
        mut visit: impl FnMut(&Batch<DynLayout>) -> Outcome,
    ) -> Outcome {
        let bar =
            progress::bar(format!("epoch {}", pass.epoch()), self.loader.samples_per_epoch())?;
        while self.batches_left > 0
            && let Some(batch) = pass.next()
        {
            let batch = batch?;
            visit(&batch)?;
            batch.bad_samples().iter().for_each(|error| {
                bar.suspend(|| tell(format_args!("bad {}", error.spelled(as_flag))))
            });
            bar.inc(batch.len() as u64);
            self.batches_left -= 1;
        }
        Ok(())
    }

    /// Where it stopped, if a checkpoint was asked for.
    pub fn place(&self) -> Option<&Checkpoint> {
        self.checkpoint.as_ref()?.1.as_ref().or(self.resumed_from.as_ref())
    }

    pub fn save_checkpoint(&self) -> Outcome {
        match (&self.checkpoint, self.place()) {
            (Some((path, _)), Some(place)) => Ok(place.save(path)?),
            _ => Ok(()),
        }
    }
}
