//! The `pack` command.

use batchwell::image::PackOptions;

use batchwell::printable;

use crate::args::{OnError, Pack};
use crate::console::{say, tell};
use crate::notes::Notes;
use crate::outcome::{Outcome, bad_usage};
use crate::{progress, session, signals, source};

pub fn pack(Pack { out, shard_samples, side, quality, load }: &Pack) -> Outcome {
    if load.loader.on_error == OnError::Replace {
        return Err(bad_usage("pack cannot replace a bad picture; use --on-error skip"));
    } else if session::shard(&load.loader)?.world_size() > 1 {
        return Err(bad_usage(
            "pack writes the whole folder; run it in one process, without ranks",
        ));
    }
    let (notes, pictures) = (Notes::default(), &load.pictures);
    let opened = source::open(load, &notes, |_| {})?;
    let folder = opened.folder().ok_or_else(|| {
        bad_usage("this needs a folder of pictures, or a list of their paths with --column, and one class for each")
    })?;
    let for_batches = [
        ("size", pictures.size.is_some()),
        ("transform", pictures.transform.is_some()),
        ("dtype", pictures.dtype.is_some()),
        ("grayscale", pictures.grayscale),
        ("reduced-decode", pictures.reduced_decode),
        ("jpeg-index", pictures.jpeg_index),
        ("cache", load.loader.cache.is_some()),
    ];
    for (flag, _) in for_batches.into_iter().filter(|(_, is_given)| *is_given) {
        notes.add(format_args!("--{flag} has no effect on pack"));
    }

    let mut options = PackOptions::default();
    options.shard_samples = *shard_samples;
    options.shorter_side = side.or(pictures.cache_side);
    options.quality = *quality;
    options.shuffle_seed = Some(load.loader.seed);
    options.threads = load.loader.threads;
    options.max_pixels = pictures.max_pixels.unwrap_or(options.max_pixels);
    options.exif_orientation = !pictures.ignore_exif;
    options.skip_bad = load.loader.on_error == OnError::Skip;
    signals::cancel_on_signal(options.cancel.clone())?;
    let out = session::for_this_rank(out, &load.loader)?;
    crate::outputs::refuse_inputs(&opened, [out.join("classes.json")])?;
    let packed = progress::preparing(&load.loader, || Ok(folder.pack(&out, &options)?))?;
    packed.skipped.iter().for_each(|error| tell(format_args!("skipped {error}")));
    let (samples, shards, skipped) = (packed.samples, packed.shards.len(), packed.skipped.len());
    match load.json {
        true => notes.say_with(
            serde_json::json!({"samples": samples, "shards": shards, "skipped": skipped}),
        ),
        false => say(format_args!(
            "wrote {samples} pictures in {shards} shards to {}",
            printable(out.display())
        )),
    }
}
