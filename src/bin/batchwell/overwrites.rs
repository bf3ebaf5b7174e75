//! No command overwrites what it reads.

use std::path::{Path, PathBuf};

use batchwell::Checkpoint;
use batchwell::open::Opened;

use crate::args::{Load, Span};
use crate::loading::for_this_rank;
use crate::outcome::{Outcome, bad_usage};

pub fn refuse_inputs(
    opened: &Opened,
    load: &Load,
    outputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Outcome {
    let spec = load.spec.as_ref().and_then(|spec| spec.canonicalize().ok());
    let is_spec = |path: &Path| spec.is_some() && path.canonicalize().ok() == spec;
    match outputs.into_iter().find(|path| opened.reads(path) || is_spec(path.as_ref())) {
        Some(path) => Err(bad_usage(format_args!(
            "{} is read by this command, and would be overwritten; write somewhere else",
            path.as_ref().display()
        ))),
        None => Ok(()),
    }
}

/// The file that `--checkpoint` names. It may replace only another checkpoint: opening a source reads
/// more files than [`refuse_inputs`] knows of, such as those of the training split.
pub fn checkpoint_path(span: &Span, load: &Load) -> Outcome<Option<PathBuf>> {
    let path =
        span.checkpoint.as_ref().map(|path| for_this_rank(path, &load.loader)).transpose()?;
    let has_contents =
        |path: &&PathBuf| path.metadata().is_ok_and(|own| own.is_file() && own.len() > 0);
    match path.as_ref().filter(has_contents) {
        Some(path) if Checkpoint::load(path).is_err() => Err(bad_usage(format_args!(
            "{} is no checkpoint, and would be overwritten; write somewhere else",
            path.display()
        ))),
        _ => Ok(path),
    }
}
