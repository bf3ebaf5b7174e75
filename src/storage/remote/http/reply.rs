//! A server's reply: its status, and a body that is not a file's bytes.

use std::io::ErrorKind;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use roxmltree::{Document, Node};
use tokio::time::Instant;

use super::explain;
use crate::storage::remote::failure::{Attempt, Failure, Wait};
use crate::storage::remote::settings::Patience;

/// A page of a listing is far smaller.
const MOST_TEXT_BYTES: usize = 64 << 20;
const MOST_ERROR_BYTES: usize = 64 << 10;
/// A body that comes more slowly has stalled. A link of 256 kbit/s gives all requests at once this much.
const LEAST_BYTES_A_SECOND: u64 = 500;

/// What S3 calls credentials that have run out or been replaced. Others answer with status 401.
const EXPIRY_CODES: [&str; 4] =
    ["ExpiredToken", "InvalidToken", "TokenRefreshRequired", "InvalidAccessKeyId"];

pub(in crate::storage::remote) struct Reply {
    response: reqwest::Response,
    patience: Patience,
    /// What has come since the timeout was last set, and when that ends.
    recent_bytes: u64,
    deadline: Instant,
}

impl Reply {
    pub(super) fn new(response: reqwest::Response, patience: Patience) -> Self {
        Self { response, patience, recent_bytes: 0, deadline: Instant::now() + patience.timeout }
    }

    pub fn status(&self) -> u16 {
        self.response.status().as_u16()
    }

    /// Where the redirects have led.
    pub fn url(&self) -> &reqwest::Url {
        self.response.url()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    /// Where it redirects to, if it does.
    pub fn location(&self) -> Attempt<Option<reqwest::Url>> {
        let header = self.response.headers().get(http::header::LOCATION);
        let header = header.filter(|_| self.response.status().is_redirection());
        let url = header.map(|own| self.url().join(&String::from_utf8_lossy(own.as_bytes())));
        url.transpose().map_err(|_| Failure::permanent("the server redirects to an invalid URL"))
    }

    pub(super) async fn chunk(&mut self) -> Attempt<Option<Bytes>> {
        let chunk = tokio::time::timeout_at(self.deadline, self.response.chunk()).await;
        let chunk = chunk.map_err(|_| self.patience.run_out())?.map_err(explain)?;
        self.recent_bytes += chunk.as_ref().map_or(0, Bytes::len) as u64;
        if self.recent_bytes >= LEAST_BYTES_A_SECOND * self.patience.timeout.as_secs() {
            (self.recent_bytes, self.deadline) = (0, Instant::now() + self.patience.timeout);
        }
        Ok(chunk)
    }

    /// Turns any status but success into a failure.
    pub async fn checked(mut self) -> Attempt<Self> {
        let status = self.status();
        if self.response.status().is_success() {
            return Ok(self);
        }
        let code = self.error_code().await;
        // S3 has the first with status 400, and Hadoop the others with 403.
        let is_busy = matches!(
            code.as_deref(),
            Some(
                "RequestTimeout" | "RetriableException" | "SafeModeException" | "StandbyException"
            )
        );
        let failure = match status {
            _ if is_busy => Failure::transient("the request failed"),
            408 | 425 | 429 | 500 | 502..=504 | 520..=529 => {
                Failure::transient("the request failed")
            }
            401 | 403 => Failure::denied(),
            404 | 410 => Failure::not_found(),
            400 => Failure {
                kind: ErrorKind::InvalidInput,
                ..Failure::permanent("the request failed")
            },
            _ => Failure::permanent("the request failed"),
        };
        let named = code.as_ref().map(|code| format!(", {code}")).unwrap_or_default();
        let text = format!("{}: status {status}{named}", failure.text);
        let is_expiry =
            status == 401 || code.as_deref().is_some_and(|code| EXPIRY_CODES.contains(&code));
        let wait =
            self.quota_back_in().map(Wait::ForQuota).or(self.retry_after().map(Wait::RetryAfter));
        Err(Failure { text, code, is_expiry, wait, ..failure })
    }

    /// A single word. The rest of a reply may be a web page, or repeat the request's credentials.
    async fn error_code(&mut self) -> Option<String> {
        let in_header = self.header("x-ms-error-code").or(self.header("x-error-code"));
        let code = match in_header {
            Some(code) => code.to_owned(),
            None => {
                let body = self.body(MOST_ERROR_BYTES).await.ok()?;
                match serde_json::from_str::<serde_json::Value>(&body) {
                    Ok(json) => json["RemoteException"]["exception"].as_str()?.to_owned(),
                    Err(_) => {
                        child_text(Document::parse(&body).ok()?.root_element(), "Code")?.into()
                    }
                }
            }
        };
        let is_word =
            (1..64).contains(&code.len()) && code.bytes().all(|c| c.is_ascii_alphabetic());
        is_word.then_some(code)
    }

    /// From a header such as `"api";r=0;t=55`, which lists what remains of each quota and for how long.
    fn quota_back_in(&self) -> Option<Duration> {
        let quotas = self.header("ratelimit").filter(|_| self.status() == 429)?.split(',');
        let number = |quota: &str, key| {
            quota.split(';').find_map(|part| part.trim().strip_prefix(key)?.parse::<u64>().ok())
        };
        let used_up = quotas.filter(|quota| number(quota, "r=").is_none_or(|left| left == 0));
        used_up.filter_map(|quota| number(quota, "t=")).max().map(Duration::from_secs)
    }

    fn retry_after(&self) -> Option<Duration> {
        let text = self.header("retry-after")?;
        let until = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
        text.parse().ok().map(Duration::from_secs).or_else(until)
    }

    async fn body(&mut self, most_bytes: usize) -> Attempt<String> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            if bytes.len() + chunk.len() > most_bytes {
                return Err(Failure::permanent("the server's reply is too long"));
            }
            bytes.extend_from_slice(&chunk);
        }
        String::from_utf8(bytes).map_err(|_| Failure::garbled("reply"))
    }

    pub async fn json<T: serde::de::DeserializeOwned>(self) -> Attempt<T> {
        let text = self.checked().await?.body(MOST_TEXT_BYTES).await?;
        serde_json::from_str(&text).map_err(|_| Failure::garbled("reply"))
    }

    /// What `read` makes of the top element, which must be called `top`.
    pub async fn xml<T>(
        self,
        top: &str,
        read: impl FnOnce(Node<'_, '_>) -> Option<T>,
    ) -> Attempt<T> {
        let text = self.checked().await?.body(MOST_TEXT_BYTES).await?;
        let document = Document::parse(&text).map_err(|_| Failure::garbled("reply"))?;
        let element = Some(document.root_element()).filter(|element| element.has_tag_name(top));
        element.and_then(read).ok_or_else(|| Failure::garbled("reply"))
    }
}

/// None if there is no such child, or it is empty.
pub(in crate::storage::remote) fn child_text<'a>(
    node: Node<'a, '_>,
    name: &str,
) -> Option<&'a str> {
    node.children().find(|child| child.has_tag_name(name))?.text()
}
