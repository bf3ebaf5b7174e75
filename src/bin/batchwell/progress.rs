//! Progress bars. They draw only on a terminal, and leave nothing behind.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use batchwell::{DiskStore, Preparation, PreparationProgress};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::args::LoaderFlags;
use crate::outcome::Outcome;

/// Work that is over sooner than this gets no bar.
const QUIET: Duration = Duration::from_millis(200);

pub fn bar(label: String, total: Option<u64>) -> Outcome<ProgressBar> {
    let (bar, template) = match total {
        Some(total) => {
            (ProgressBar::new(total), "{prefix} {wide_bar} {human_pos}/{human_len}, {eta} left")
        }
        None => (ProgressBar::no_length(), "{prefix} {spinner} {human_pos}"),
    };
    let bar = bar.with_style(ProgressStyle::with_template(template)?);
    Ok(bar.with_prefix(label).with_finish(ProgressFinish::AndClear))
}

/// Runs work that comes before the first batch, under the flags' limits and with a bar.
pub fn preparing<T>(flags: &LoaderFlags, work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    let (start, shown) = (Instant::now(), Mutex::new(None));
    let mut preparation = Preparation::new().on_progress(move |progress| {
        if let (true, Ok(mut shown)) = (start.elapsed() > QUIET, shown.lock()) {
            show(&mut shown, progress);
        }
    });
    if let Some(bytes) = flags.memory_limit {
        preparation = preparation.memory_limit(bytes);
    }
    if let Some(threads) = flags.threads {
        preparation = preparation.threads(threads);
    }
    if let Some(timeout) = flags.timeout {
        preparation = preparation.timeout(timeout);
    }
    if let Some(folder) = &flags.cache_dir {
        let limit = flags.cache_dir_limit.unwrap_or(DiskStore::DEFAULT_LIMIT);
        preparation = preparation.disk_store(&DiskStore::open(folder, limit)?);
    }
    preparation.run(work)
}

fn show(shown: &mut Option<ProgressBar>, progress: &PreparationProgress) {
    // A finished bar goes at once, so that messages are not printed over it.
    if progress.done == progress.total {
        *shown = None;
    } else if let Some(bar) = shown.as_ref().filter(|bar| bar.prefix() == progress.task) {
        bar.set_position(progress.done);
    } else {
        *shown = bar(progress.task.to_owned(), Some(progress.total)).ok();
    }
}
