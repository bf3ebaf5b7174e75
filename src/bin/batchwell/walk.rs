//! The walk over a loader's batches that `run` and `export` share, with its resuming and its checkpoint.

use std::path::PathBuf;

use batchwell::{Batch, Checkpoint, DynLayout, Epochs, Pass};

use crate::args::{LoaderFlags, Span};
use crate::console::tell;
use crate::flags::as_flag;
use crate::loading::{AnyLoader, for_this_rank};
use crate::outcome::Outcome;
use crate::progress;

/// Goes through the epochs that the flags ask for, and knows where it stopped.
pub struct Walk {
    loader: AnyLoader,
    epochs: Epochs<DynLayout>,
    batches_left: u64,
    pub resumed_from: Option<Checkpoint>,
    /// The file that `--checkpoint` names, and where the last pass ended.
    checkpoint: Option<(PathBuf, Option<Checkpoint>)>,
}

impl Walk {
    /// Without a `count`, it walks one epoch: that of `--epoch`, or that of the checkpoint if it is later.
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
        let has_end = self.checkpoint.as_ref().is_none_or(|(_, end)| end.is_some());
        let Some(mut pass) =
            (self.batches_left > 0 || !has_end).then(|| self.epochs.next()).flatten()
        else {
            return Ok(None);
        };
        let walked = self.walk(&mut pass, visit);
        if let Some((_, end)) = &mut self.checkpoint {
            *end = Some(pass.checkpoint());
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
    pub fn stopped_at(&self) -> Option<&Checkpoint> {
        self.checkpoint.as_ref()?.1.as_ref().or(self.resumed_from.as_ref())
    }

    pub fn save_checkpoint(&self) -> Outcome {
        match (&self.checkpoint, self.stopped_at()) {
            (Some((path, _)), Some(end)) => Ok(end.save(path)?),
            _ => Ok(()),
        }
    }
}
