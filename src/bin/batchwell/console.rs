//! Writes results to standard output, and messages to standard error.

use std::io::{self, Write};

use batchwell::{BoxError, printable};

use crate::outcome::Outcome;

/// Prints a result. A closed pipe is no reason to stop: the files to write, and the exit status,
/// would no longer be those of the whole job.
pub fn say(text: impl std::fmt::Display) -> Outcome {
    unless_closed(say_or_stop(text))
}

pub fn unless_closed(outcome: Outcome) -> Outcome {
    outcome.or_else(|error| if is_closed_pipe(&error) { Ok(()) } else { Err(error) })
}

/// Prints a result, and fails on a closed pipe. It is for `run`, which may stop once nobody reads it.
pub fn say_or_stop(text: impl std::fmt::Display) -> Outcome {
    printed(writeln!(io::stdout(), "{text}"))
}

pub fn printed(result: io::Result<()>) -> Outcome {
    let name = |cause: io::Error| {
        io::Error::new(cause.kind(), format!("cannot write standard output: {cause}"))
    };
    Ok(result.map_err(name)?)
}

pub fn is_closed_pipe(error: &BoxError) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Prints a message, in which file names and data cannot act as terminal commands.
pub fn tell(message: impl std::fmt::Display) {
    let _nowhere_to_report = writeln!(io::stderr(), "batchwell: {}", printable(message));
}
