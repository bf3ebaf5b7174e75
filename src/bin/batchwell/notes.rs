//! What was guessed or left out. Each note goes to standard error, and into the `--json` object.

use std::cell::RefCell;

use serde_json::Value;

use batchwell::printable;

use crate::args::Load;
use crate::console::{say, tell};
use crate::flags::as_flag;
use crate::loading::{AnyLoader, is_sound};
use crate::outcome::Outcome;

#[derive(Default)]
pub struct Notes {
    all: RefCell<Vec<String>>,
    /// Set in a child process of `sweep`, whose notes the parent prints.
    is_silent: bool,
}

impl Notes {
    pub fn silent() -> Self {
        Self { is_silent: true, ..Self::default() }
    }

    /// A note that comes again is told once.
    pub fn add(&self, note: impl std::fmt::Display) {
        let (note, mut all) = (printable(note), self.all.borrow_mut());
        if !all.contains(&note) {
            if !self.is_silent {
                tell(&note);
            }
            all.push(note);
        }
    }

    /// Adds the notes that are known only once batches have been loaded.
    pub fn add_after_loading(&self, loader: &AnyLoader, load: &Load, was_resumed: bool) {
        loader.notes_spelled(as_flag).iter().for_each(|note| self.add(note));
        let stats = loader.stats();
        if stats.samples == 0 && load.options.filter.is_some() && !was_resumed {
            self.add("no row that was read passes --where");
        }
        self.add_truncation(loader);
    }

    pub fn add_truncation(&self, loader: &AnyLoader) {
        let stats = loader.stats();
        let (truncated, samples) = (stats.truncated, stats.samples);
        let (rows, items, flag) = match is_sound(loader.fields()) {
            true => ("clips", "sound", "max-seconds"),
            false => ("texts", "tokens", "max-length"),
        };
        if truncated > 0 {
            // So that a small loss does not read as none.
            let share = 100.0 * stats.lost_share();
            let digits = if share < 1.0 { 3 } else { 0 };
            self.add(format_args!(
                "{truncated} of {samples} {rows} were cut, losing {share:.digits$}% of the {items}; --{flag} sets where"
            ));
        }
    }

    pub fn added_to(&self, mut report: Value) -> Value {
        report["notes"] = self.all.borrow().clone().into();
        report
    }

    /// Prints a `--json` object.
    pub fn say_with(&self, report: Value) -> Outcome {
        say(self.added_to(report))
    }
}
