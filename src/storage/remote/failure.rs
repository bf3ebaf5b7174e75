//! Why one attempt failed, and trying again.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;
use std::{fmt, io};

use super::settings::Patience;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A server's `Retry-After` is obeyed for this long in all, or for twice the timeout if that is more.
const ASKED_PAUSES: Duration = Duration::from_secs(60);
/// The Hub's quota comes back every five minutes, and other ranks may use it up first.
const QUOTA_PAUSES: Duration = Duration::from_secs(20 * 60);

pub(super) type Attempt<T> = Result<T, Failure>;

/// Its text never quotes a URL or a server's reply, since either may hold a credential.
#[derive(Clone, Debug)]
pub(super) struct Failure {
    pub kind: io::ErrorKind,
    pub text: String,
    /// The server's name for it, such as `NoSuchBucket`.
    pub code: Option<String>,
    /// Whether another attempt may succeed.
    pub is_transient: bool,
    /// Whether newer credentials might be accepted.
    pub is_expiry: bool,
    pub wait: Option<Wait>,
}

/// How long a server asks to be left alone.
#[derive(Clone, Copy, Debug)]
pub(super) enum Wait {
    RetryAfter(Duration),
    ForQuota(Duration),
}

impl Failure {
    /// A failure that another attempt would meet too.
    pub fn permanent(text: impl fmt::Display) -> Self {
        let (kind, text) = (io::ErrorKind::Other, text.to_string());
        Self { kind, text, code: None, is_transient: false, is_expiry: false, wait: None }
    }

    pub fn transient(text: impl fmt::Display) -> Self {
        Self { is_transient: true, ..Self::permanent(text) }
    }

    pub fn not_found() -> Self {
        Self { kind: io::ErrorKind::NotFound, ..Self::permanent("not found") }
    }

    pub fn denied() -> Self {
        Self { kind: io::ErrorKind::PermissionDenied, ..Self::permanent("permission denied") }
    }

    pub fn changed() -> Self {
        Self::permanent("the file has changed since it was first seen; open the source again")
    }

    pub fn advised(self, advice: impl fmt::Display) -> Self {
        Self { text: format!("{}; {advice}", self.text), ..self }
    }

    /// A proxy's page, or a reply that was cut short.
    pub fn garbled(what: &str) -> Self {
        Self::transient(format_args!("the server's {what} is cut off or cannot be understood"))
    }
}

impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        Self::new(failure.kind, failure.text)
    }
}

impl Patience {
    /// Fails if the server stays silent.
    pub async fn within<T>(&self, work: impl Future<Output = T>) -> Attempt<T> {
        tokio::time::timeout(self.timeout, work).await.map_err(|_| self.run_out())
    }

    pub fn run_out(&self) -> Failure {
        let seconds = self.timeout.as_secs();
        Failure::transient(format_args!(
            "no answer within the timeout of {seconds} s (BATCHWELL_REMOTE_TIMEOUT)"
        ))
    }
}

/// The pauses between the attempts at one request.
pub(super) struct Retries {
    most: u64,
    made: u64,
    asked_pauses_left: Duration,
    quota_pauses_left: Duration,
}

impl Retries {
    pub fn new(patience: Patience) -> Self {
        let asked_pauses_left = ASKED_PAUSES.max(2 * patience.timeout);
        Self { most: patience.retries, made: 0, asked_pauses_left, quota_pauses_left: QUOTA_PAUSES }
    }

    /// Waits for the next attempt, or gives the failure to report.
    pub async fn pause_after(&mut self, failure: Failure) -> Attempt<()> {
        let asked = match failure.wait {
            Some(Wait::ForQuota(time)) => return self.wait_for_quota(time, failure).await,
            Some(Wait::RetryAfter(time)) => time,
            None => Duration::ZERO,
        };
        if !failure.is_transient || self.made >= self.most {
            return Err(self.report(failure));
        } else if asked > self.asked_pauses_left {
            return Err(self.report_wait(failure, asked));
        }
        // Spread at random, so that requests which failed together do not return together.
        let spread = 1.0 + (RandomState::new().hash_one(()) % 100) as f64 / 200.0;
        let own = (FIRST_PAUSE * (1 << self.made.min(16))).mul_f64(spread).min(LONGEST_PAUSE);
        self.made += 1;
        self.asked_pauses_left -= asked;
        tokio::time::sleep(own.max(asked)).await;
        Ok(())
    }

    /// Nothing has gone wrong, so this is not counted as a retry.
    async fn wait_for_quota(&mut self, time: Duration, failure: Failure) -> Attempt<()> {
        // The server rounds down to seconds.
        let pause = time.saturating_add(Duration::from_secs(1));
        let left = self.quota_pauses_left.checked_sub(pause);
        self.quota_pauses_left = left.ok_or_else(|| self.report_wait(failure, time))?;
        log::info!("the server's quota of requests is used up; waiting {} s", pause.as_secs());
        tokio::time::sleep(pause).await;
        Ok(())
    }

    fn report_wait(&self, failure: Failure, time: Duration) -> Failure {
        self.report(failure.advised(format_args!("the server asks to wait {} s", time.as_secs())))
    }

    fn report(&self, failure: Failure) -> Failure {
        match self.made {
            0 => failure,
            1 => Failure { text: format!("{} (after 1 retry)", failure.text), ..failure },
            made => Failure { text: format!("{} (after {made} retries)", failure.text), ..failure },
        }
    }
}
