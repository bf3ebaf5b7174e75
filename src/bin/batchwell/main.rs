//! The `batchwell` program: try, inspect and time a dataset without writing any Rust.

mod args;
mod check;
mod console;
mod export;
mod flags;
mod loading;
mod notes;
mod npy;
mod outcome;
mod overlay;
mod overwrites;
mod pack;
mod plot;
mod preview;
mod progress;
mod run;
mod signals;
mod source;
mod spectrogram;
mod sweep;
mod tally;
mod values;
mod walk;

use std::io::{self, Write};
use std::process::ExitCode;

use batchwell::{Error, ErrorKind};
use clap::{CommandFactory, Parser};

use crate::args::{Arguments, Command};
use crate::console::{is_closed_pipe, printed, tell};
use crate::outcome::{INTERRUPTED, Outcome};

fn main() -> ExitCode {
    let outcome = match Arguments::try_parse() {
        Ok(arguments) => dispatch(&arguments.command),
        Err(misuse) if misuse.use_stderr() => misuse.exit(),
        Err(help) => printed(help.print()),
    };
    let Some(error) = outcome.err().filter(|error| !is_closed_pipe(error)) else {
        return ExitCode::SUCCESS;
    };
    let ours = error.downcast_ref::<Error>();
    match ours {
        Some(error) if error.kind() == ErrorKind::Cancelled => tell("interrupted"),
        Some(error) => tell(error.spelled(flags::as_flag)),
        None => tell(&error),
    }
    ExitCode::from(match ours.map(Error::kind) {
        Some(ErrorKind::Cancelled) => INTERRUPTED,
        Some(ErrorKind::Config | ErrorKind::Memory) => 2,
        _ => 1,
    })
}

fn dispatch(command: &Command) -> Outcome {
    match command {
        Command::Run(options) => run::run(options),
        Command::Export(options) => export::export(options),
        Command::Check(options) => check::check(options),
        Command::Preview(options) => preview::preview(options),
        Command::Sweep(options) => sweep::sweep(options),
        Command::Pack(options) => pack::pack(options),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Arguments::command(), "batchwell", &mut script);
            printed(io::stdout().write_all(&script))
        }
    }
}
