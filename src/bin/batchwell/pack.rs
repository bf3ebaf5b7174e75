//! The `pack` command.

use batchwell::image::PackOptions;
use batchwell::open::definitions;
use batchwell::printable;

use crate::args::{OnError, Pack};
use crate::console::{say, tell};
use crate::flags::as_flag;
use crate::notes::Notes;
use crate::outcome::{Outcome, bad_usage};
use crate::{loading, progress, signals, source};

pub fn pack(Pack { out, shard_samples, side, quality, load }: &Pack) -> Outcome {
    if load.loader.on_error == OnError::Replace {
        return Err(bad_usage("pack cannot replace a bad picture; use --on-error skip"));
    } else if loading::shard(&load.loader)?.world_size() > 1 {
        return Err(bad_usage(
            "pack writes the whole folder; run it in one process, without ranks",
        ));
    }
    let (notes, pictures) = (Notes::default(), &load.options);
    let opened = source::open(load, &notes, |_| {})?;
    let folder = opened.folder().ok_or_else(|| {
        bad_usage("this needs a folder of pictures, or a list of their paths with --column, and one class for each")
    })?;
    let for_batches =
        ["size", "transform", "dtype", "grayscale", "reduced_decode", "jpeg_index", "cache"];
    for option in definitions()
        .iter()
        .filter(|option| for_batches.contains(&option.name) && (option.is_given)(pictures))
    {
        notes.add(format_args!("{} has no effect on pack", as_flag(option.name, None)));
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
    let out = loading::for_this_rank(out, &load.loader)?;
    crate::overwrites::refuse_inputs(&opened, load, [out.join("classes.json")])?;
    let packed = progress::preparing(&load.loader, || Ok(folder.pack(&out, &options)?))?;
    packed
        .skipped
        .iter()
        .for_each(|error| tell(format_args!("skipped {}", error.spelled(as_flag))));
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
