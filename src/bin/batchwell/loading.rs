//! What the commands share: the loader that the flags describe, and this process's rank.

use std::path::{Path, PathBuf};

use batchwell::{Buckets, DynLayout, FieldSpec, Loader, LoaderBuilder, Shard, Source};

use crate::args::{Load, LoaderFlags, OnError, Uneven};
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

/// Replaces `{rank}` in a path, so that all ranks can run one command and still write to files of their own.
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

/// Whether the fields are those of sound, which alone has floats followed by a `length`.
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
