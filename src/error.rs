//! The one error type of the crate.

use std::any::Any;
use std::sync::Arc;

use crate::message::url::without_secrets;
use crate::message::{Spelling, in_rust, printable, spelled};
use std::{fmt, io};

/// Any error. Code that the loader calls, such as a dataset's `fill`, returns this.
pub type BoxError = Box<dyn std::error::Error + Send + Sync + 'static>;

/// A result whose error is [`Error`] by default.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in broad terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting is wrong, or two settings do not go together.
    Config,
    /// The data is bad. This is the only kind that an error policy may skip.
    Data,
    /// Reading or writing failed.
    Io,
    /// Code called by the loader panicked.
    Panic,
    /// A batch did not arrive within the timeout.
    Timeout,
    /// The loader was cancelled.
    Cancelled,
    /// The memory limit would be passed.
    Memory,
    /// A checkpoint is damaged, or belongs to another run.
    Checkpoint,
    /// More samples failed than the error budget allows.
    Budget,
}

/// A failure whose message names the sample, the file and the cause, as far as they are known.
///
/// The message already holds the cause's, and [`downcast_ref`](Self::downcast_ref) finds an error
/// of your own in it.
#[derive(Clone)]
pub struct Error(Arc<Inner>);

struct Inner {
    kind: ErrorKind,
    message: String,
    sample: Option<usize>,
    cause: Option<BoxError>,
}

impl Error {
    /// Makes an error. Returned from a `fill`, its kind decides whether the sample may be skipped.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        let message = without_secrets(message.to_string());
        Self(Arc::new(Inner { kind, message, sample: None, cause: None }))
    }

    /// What went wrong, in broad terms.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The index of the sample that failed, if one did.
    pub fn sample(&self) -> Option<usize> {
        self.0.sample
    }

    /// Its message, with each option that it names as a front end spells it.
    #[doc(hidden)]
    pub fn spelled(&self, spell: Spelling) -> String {
        spelled(&self.0.message, spell)
    }

    /// Its message for use within another, in which the options are still to be spelled.
    pub(crate) fn unspelled(&self) -> &str {
        &self.0.message
    }

    /// The first of its causes that is an `E`: what your `fill` returned, say.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        let cause = self.foreign_cause()?;
        std::iter::successors(Some(cause), |cause| cause.source()).find_map(|c| c.downcast_ref())
    }

    /// The last cause whose message is part of this one's.
    fn foreign_cause(&self) -> Option<&(dyn std::error::Error + 'static)> {
        let cause = self.0.cause.as_deref()?;
        cause.downcast_ref::<Self>().map_or(Some(cause), Self::foreign_cause)
    }

    pub(crate) fn config(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Config, message)
    }

    pub(crate) fn data(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Data, message)
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "loading was cancelled")
    }

    /// Puts `place` in front of the message of `cause`, and keeps its kind. Any other error is bad
    /// data, unless it comes from a failed read.
    #[cold]
    pub fn at(place: impl fmt::Display, cause: impl Into<BoxError>) -> Self {
        Self::wrap(None, place, cause.into())
    }

    #[cold]
    pub(crate) fn in_sample(index: usize, place: impl fmt::Display, cause: BoxError) -> Self {
        Self::wrap(Some(index), place, cause)
    }

    fn wrap(sample: Option<usize>, place: impl fmt::Display, cause: BoxError) -> Self {
        let message = format!("{}: {}", printable(place), without_secrets(unspelled(&*cause)));
        let kind = classify(&*cause);
        Self(Arc::new(Inner { kind, message, sample, cause: Some(cause) }))
    }

    #[cold]
    pub(crate) fn from_panic(payload: Box<dyn Any + Send>) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        Self::new(ErrorKind::Panic, format_args!("panicked: {}", text.unwrap_or("(no message)")))
    }
}

/// Our own error, as it is or inside that of a read.
fn ours<'a>(error: &'a (dyn std::error::Error + 'static)) -> Option<&'a Error> {
    error.downcast_ref().or_else(|| error.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref())
}

/// The message of any error, for use within another.
pub(crate) fn unspelled(error: &(dyn std::error::Error + 'static)) -> String {
    ours(error).map_or_else(|| error.to_string(), |ours| ours.unspelled().to_owned())
}

/// A failed read is never bad data, however deep in the chain of causes it sits.
fn classify(error: &(dyn std::error::Error + 'static)) -> ErrorKind {
    if let Some(ours) = ours(error) {
        return ours.kind();
    }
    match error.downcast_ref().map(io::Error::kind) {
        Some(io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof) => ErrorKind::Data,
        Some(_) => ErrorKind::Io,
        None => error.source().map_or(ErrorKind::Data, classify),
    }
}

/// Runs foreign code, and turns its panic into an error.
#[inline]
pub(crate) fn catch<T>(run: impl FnOnce() -> Result<T, BoxError>) -> Result<T, BoxError> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(run))
        .unwrap_or_else(|payload| Err(Error::from_panic(payload).into()))
}

/// Returns a [`ErrorKind::Config`] error unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::config(format_args!($($message)+)).into());
        }
    };
}
pub(crate) use require;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spelled(in_rust))
    }
}

// `main` and `unwrap` print this form, so it is the readable message too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({:?})", self.0.kind)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        // Reporters print each source, so only what the message lacks is one.
        self.foreign_cause()?.source()
    }
}
