//! Sends one request, and follows its redirects.

mod certificates;
mod ranges;
mod reply;

use http::header::{ACCEPT_ENCODING, HeaderName, HeaderValue, RANGE};
use http::request::Parts;
use once_cell::sync::OnceCell;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, Url};

pub(super) use self::ranges::receive_range;
pub(super) use self::reply::{Reply, child_text};
use super::failure::{Attempt, Failure};
use super::network::REQUESTS_AHEAD;
use super::settings::Patience;
use crate::system::fork::PerProcess;

const MOST_REDIRECTS: usize = 10;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// For one part of a path, or a value in a query.
pub(super) fn escaped(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub(super) fn escaped_path(path: &str) -> String {
    path.split('/').map(escaped).collect::<Vec<_>>().join("/")
}

/// Endpoints are given with and without a scheme, and with and without a last slash.
pub(super) fn endpoint(text: &str, default_scheme: &str) -> String {
    let text = text.trim_end_matches('/');
    if text.contains("://") { text.to_owned() } else { format!("{default_scheme}://{text}") }
}

pub(super) struct Request(pub Parts);

impl Request {
    pub fn new(method: Method, url: &str) -> Attempt<Self> {
        let invalid = || Failure::permanent("the URL or the endpoint is not valid");
        let url = Url::parse(url).map_err(|_| invalid())?;
        let request = http::Request::builder().method(method).uri(url.as_str()).body(());
        // A length and a range mean nothing if the server compresses as it sends.
        Self(request.map_err(|_| invalid())?.into_parts().0).with(ACCEPT_ENCODING, "identity")
    }

    pub fn get(url: &str) -> Attempt<Self> {
        Self::new(Method::GET, url)
    }

    pub fn with(mut self, name: HeaderName, value: &str) -> Attempt<Self> {
        let invalid =
            |_| Failure::permanent(format_args!("the header {name} cannot hold its value"));
        self.0.headers.insert(&name, HeaderValue::from_str(value.trim()).map_err(invalid)?);
        Ok(self)
    }

    /// `len` must not be 0.
    pub fn ranged(self, offset: u64, len: usize) -> Attempt<Self> {
        self.with(RANGE, &format!("bytes={offset}-{}", offset + len as u64 - 1))
    }
}

#[derive(Clone)]
pub(super) struct Client {
    pub inner: reqwest::Client,
    pub patience: Patience,
}

impl Client {
    /// It shares its connections with all others.
    pub fn new(patience: Patience) -> Attempt<Self> {
        static SHARED: PerProcess<OnceCell<reqwest::Client>> = PerProcess::new();
        // A slim container may have no certificates at all, and plain HTTP needs none.
        let build = || builder().build().or_else(|_| builder().tls_certs_only([]).build());
        let inner = SHARED.get().get_or_try_init(|| build().map_err(explain))?.clone();
        Ok(Self { inner, patience })
    }

    /// It trusts the certificates in a PEM file, and no others.
    pub fn trusting(bundle: &str, patience: Patience) -> Attempt<Self> {
        let settings = certificates::trusting(bundle).map_err(|cause| {
            Failure::permanent(format_args!("the certificate bundle {bundle}: {cause}"))
        })?;
        let inner = builder().tls_backend_preconfigured(settings).build().map_err(explain)?;
        Ok(Self { inner, patience })
    }

    /// The last reply, whatever its status.
    pub async fn send(&self, request: Request) -> Attempt<Reply> {
        self.follow(request, true).await
    }

    /// The same, but a redirect to another server is the last reply.
    pub async fn send_to_one_server(&self, request: Request) -> Attempt<Reply> {
        self.follow(request, false).await
    }

    async fn follow(&self, Request(parts): Request, may_leave: bool) -> Attempt<Reply> {
        let Parts { method, uri, mut headers, .. } = parts;
        let mut url = Url::parse(&uri.to_string()).map_err(Failure::permanent)?;
        for _ in 0..=MOST_REDIRECTS {
            let request = self.inner.request(method.clone(), url.clone()).headers(headers.clone());
            let response = self.patience.within(request.send()).await?.map_err(explain)?;
            let reply = Reply::new(response, self.patience);
            let next = reply.location()?.filter(|next| may_leave || next.origin() == url.origin());
            let Some(next) = next else { return Ok(reply) };
            // Any other header may be a credential, which is for the first server alone.
            if next.origin() != url.origin() {
                let kept =
                    headers.iter().filter(|(name, _)| [RANGE, ACCEPT_ENCODING].contains(name));
                headers = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
            }
            url = next;
        }
        Err(Failure::permanent(format_args!("the server redirects over {MOST_REDIRECTS} times")))
    }
}

fn builder() -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .pool_max_idle_per_host(REQUESTS_AHEAD * crate::memory::MOST_WIDENING as usize)
        .user_agent(concat!("batchwell/", env!("CARGO_PKG_VERSION")))
}

/// Keeps the deepest cause and drops the rest, which holds the URL.
fn explain(error: reqwest::Error) -> Failure {
    let error = error.without_url();
    let chain =
        std::iter::successors(Some::<&dyn std::error::Error>(&error), |cause| cause.source());
    let text = format!("the request failed: {}", chain.last().unwrap_or(&error));
    let is_permanent = error.is_builder() || text.contains("certificate");
    if is_permanent { Failure::permanent(text) } else { Failure::transient(text) }
}
