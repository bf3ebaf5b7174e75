//! How a command ends.

use batchwell::{BoxError, Error, ErrorKind};

pub type Outcome<T = ()> = Result<T, BoxError>;

pub const INTERRUPTED: u8 = 130;

pub fn bad_usage(message: impl std::fmt::Display) -> BoxError {
    Error::new(ErrorKind::Config, message).into()
}
