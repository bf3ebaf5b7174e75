//! No command overwrites what it reads.

use std::path::{Path, PathBuf};

use batchwell::open::Opened;

use crate::args::{Load, Span};
use crate::outcome::{Outcome, bad_usage};
use crate::session::for_this_rank;

pub fn refuse_inputs(
    opened: &Opened,
    outputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Outcome {
    match outputs.into_iter().find(|path| opened.reads(path)) {
        Some(path) => Err(bad_usage(format_args!(
            "{} is read by this command, and would be overwritten; write somewhere else",
            path.as_ref().display()
        ))),
        None => Ok(()),
    }
}

pub fn checkpoint_path(span: &Span, load: &Load) -> Outcome<Option<PathBuf>> {
    span.checkpoint.as_ref().map(|path| for_this_rank(path, &load.loader)).transpose()
}
