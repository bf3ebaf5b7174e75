//! The `batchwell` program: try, inspect and time a dataset without writing any Rust.

mod args;
mod check;
mod export;
mod notes;
mod npy;
mod overlay;
mod pack;
mod plot;
mod preview;
mod progress;
mod run;
mod session;
mod signals;
mod source;
mod spectrogram;
mod sweep;
mod values;

use std::io::{self, Write};
use std::process::ExitCode;

use batchwell::{BoxError, Error, ErrorKind, printable};
use clap::{CommandFactory, Parser};

use crate::args::{Arguments, Command};

type Outcome<T = ()> = Result<T, BoxError>;

const INTERRUPTED: u8 = 130;

fn bad_usage(message: impl std::fmt::Display) -> BoxError {
    Error::new(ErrorKind::Config, message).into()
}

/// Prints a result. A closed pipe is no reason to stop: the files to write, and the exit status,
/// would no longer be those of the whole job.
fn say(text: impl std::fmt::Display) -> Outcome {
    unless_closed(say_or_stop(text))
}

fn unless_closed(outcome: Outcome) -> Outcome {
    outcome.or_else(|error| if is_closed_pipe(&error) { Ok(()) } else { Err(error) })
}

/// The same for `run`, which may stop once nobody reads it.
fn say_or_stop(text: impl std::fmt::Display) -> Outcome {
    printed(writeln!(io::stdout(), "{text}"))
}

fn printed(result: io::Result<()>) -> Outcome {
    let name = |cause: io::Error| {
        io::Error::new(cause.kind(), format!("cannot write standard output: {cause}"))
    };
    Ok(result.map_err(name)?)
}

fn is_closed_pipe(error: &BoxError) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Prints a message, in which file names and data cannot act as terminal commands.
fn tell(message: impl std::fmt::Display) {
    let _nowhere_to_report = writeln!(io::stderr(), "batchwell: {}", printable(message));
}

fn main() -> ExitCode {
    let outcome = match Arguments::try_parse() {
        Ok(arguments) => dispatch(&arguments.command),
        Err(misuse) if misuse.use_stderr() => misuse.exit(),
        Err(help) => printed(help.print()),
    };
    let Some(error) = outcome.err().filter(|error| !is_closed_pipe(error)) else {
        return ExitCode::SUCCESS;
    };
    let kind = error.downcast_ref::<Error>().map(Error::kind);
    if kind == Some(ErrorKind::Cancelled) {
        tell("interrupted")
    } else {
        tell(&error)
    }
    ExitCode::from(match kind {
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
