//! From the command line to a source.

use std::path::Path;

use batchwell::open::{Access, Opened, Options, Spec, from_spec};

use crate::args::{Load, Uneven};
use crate::flags::as_flag;
use crate::notes::Notes;
use crate::outcome::Outcome;
use crate::{loading, progress};

/// Opens the source that the flags describe, after `adjust` has had its say, and tells its notes.
pub fn open(load: &Load, notes: &Notes, adjust: impl FnOnce(&mut Options)) -> Outcome<Opened> {
    let mut options = options(load)?;
    adjust(&mut options);
    let opened = progress::preparing(&load.loader, || {
        Ok(match &load.spec {
            Some(file) => from_spec(&Spec::load(file)?, &options)?,
            None => {
                batchwell::open(load.source.as_deref().unwrap_or(Path::new("synthetic")), &options)?
            }
        })
    })?;
    // A command may set the element type for itself.
    let is_own_doing = |note: &String| load.options.dtype.is_none() && note.starts_with("--dtype ");
    opened
        .notes_spelled(as_flag)
        .into_iter()
        .filter(|note| !is_own_doing(note))
        .for_each(|note| notes.add(note));
    if load.loader.distributed && loading::shard(&load.loader)?.world_size() == 1 {
        notes.add("--distributed found no launcher with several ranks, so this process takes all the data");
    }
    Ok(opened)
}

/// The flags of the source, with what those of the loader ask of it.
fn options(Load { options, loader, .. }: &Load) -> Outcome<Options> {
    let mut options = Options::clone(options);
    options.access = match (loader.bucket && !options.elastic, loader.shuffle_window) {
        (true, _) => Access::Dataset,
        (false, Some(_)) => Access::Stream,
        (false, None) => Access::Suitable,
    };
    options.counted = loading::shard(loader)?.world_size() > 1
        && !loader.bucket
        && loader.uneven != Uneven::Exact
        && loader.batches_per_epoch.is_none();
    options.pack_seed = loader.shuffle.then_some(loader.seed);
    Ok(options)
}
