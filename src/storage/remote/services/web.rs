//! A plain web server.

use std::net::IpAddr;
use std::sync::Arc;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use http::header::AUTHORIZATION;
use once_cell::race::OnceBox;

use super::{Entry, ListingStyle, Page, Service};
use crate::storage::remote::address::Address;
use crate::storage::remote::failure::{Attempt, Failure};
use crate::storage::remote::http::{Client, Request, endpoint, escaped, receive_range};
use crate::storage::remote::settings::{Patience, variable};
use crate::storage::remote::version::Pin;

/// The parts of a query with which S3, CloudFront, Google and Azure sign a URL, in lower case. They
/// change when the file does not.
const SIGNING_PREFIXES: [&str; 2] = ["x-amz-", "x-goog-"];
const SIGNING_KEYS: &str = "awsaccesskeyid googleaccessid signature expires policy key-pair-id \
    token sig se st sp sv sr ss srt si sip spr skoid sktid skt ske sks skv";

pub(super) struct Web {
    address: Arc<Address>,
    client: Client,
    authorization: Option<String>,
}

/// Whether `BATCHWELL_HTTP_TOKEN` is meant for a server. `named` lists those that it is meant for; one
/// without a scheme is reached by HTTPS. If none is named, that is the first on this machine.
fn takes_token(address: &Address, named: Option<&str>) -> bool {
    static FIRST: OnceBox<String> = OnceBox::new();
    let origin = address.origin().to_lowercase();
    let host = reqwest::Url::parse(&origin)
        .ok()
        .and_then(|url| Some(url.host_str()?.trim_matches(['[', ']']).to_owned()));
    let is_local = host.is_some_and(|host| {
        host == "localhost" || host.parse().is_ok_and(|own: IpAddr| own.is_loopback())
    });
    let is_it = |name: &str| {
        endpoint(name, "https") == origin || (is_local && endpoint(name, "http") == origin)
    };
    match named {
        Some(names) => names.to_lowercase().split(',').map(str::trim).any(is_it),
        None => is_local && *FIRST.get_or_init(|| origin.clone().into()) == origin,
    }
}

impl Web {
    pub fn new(address: &Arc<Address>, patience: Patience) -> Attempt<Self> {
        let Address { user, password, .. } = &**address;
        let login = || format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")));
        let is_signed =
            address.query.as_ref().is_some_and(|query| query.split('&').any(is_for_signing));
        let is_meant = |_: &String| {
            !is_signed && takes_token(address, variable("BATCHWELL_HTTP_TOKEN_HOSTS").as_deref())
        };
        let token = || {
            variable("BATCHWELL_HTTP_TOKEN").filter(is_meant).map(|token| format!("Bearer {token}"))
        };
        let authorization = (!user.is_empty()).then(login).or_else(token);
        Ok(Self { address: Arc::clone(address), client: Client::new(patience)?, authorization })
    }

    fn request(&self, method: Method, path: &str) -> Attempt<Request> {
        let mut url = format!("{}/{}", self.address.origin(), spelled(path, &self.address));
        url.extend(self.address.query.iter().flat_map(|query| ["?", query]));
        let request = Request::new(method, &url)?;
        self.authorization.iter().try_fold(request, |request, own| request.with(AUTHORIZATION, own))
    }
}

/// A path as the URL writes it. To a server `+` and `%2B` may differ, and a signature covers either.
fn spelled(path: &str, Address { path: given, raw_path, .. }: &Address) -> String {
    const RESERVED: &str = "!$&'()*+,;=:@";
    let mut written = given.split('/').zip(raw_path.split('/'));
    let spell = |part: &str| match written.next() {
        Some((plain, raw)) if plain == part => raw.replace('#', "%23"),
        // It comes from a pattern or a list.
        other => {
            let as_written = |letter: &char| other.is_some_and(|(_, raw)| raw.contains(*letter));
            let unescape = |text: String, letter: char| {
                text.replace(&format!("%{:02X}", u32::from(letter)), &letter.to_string())
            };
            RESERVED
                .chars()
                .filter(as_written)
                .fold(escaped(part), unescape)
                .replace("%252F", "%2F")
        }
    };
    path.split('/').map(spell).collect::<Vec<_>>().join("/")
}

fn is_for_signing(pair: &str) -> bool {
    let key = pair.split('=').next().unwrap_or(pair).to_ascii_lowercase();
    SIGNING_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
        || SIGNING_KEYS.split(' ').any(|known| known == key)
}

#[async_trait]
impl Service for Web {
    fn listing_style(&self) -> ListingStyle {
        ListingStyle::Unlisted
    }

    fn identity(&self) -> String {
        let query = self.address.query.iter().flat_map(|query| query.split('&'));
        let query: Vec<_> = query.filter(|pair| !is_for_signing(pair)).collect();
        format!("{}?{}", self.address.origin(), query.join("&"))
    }

    async fn look_up(&self, path: &str) -> Attempt<Entry> {
        let mut reply = self.client.send(self.request(Method::HEAD, path)?).await?;
        if reply.needs_get() {
            reply = self.client.send(self.request(Method::GET, path)?.ranged(0, 1)?).await?;
        }
        let lacks_token = matches!(reply.status(), 401 | 403)
            && self.authorization.is_none()
            && variable("BATCHWELL_HTTP_TOKEN").is_some();
        let advised = |failure: Failure| match lacks_token {
            true => {
                failure.advised("the token goes only to the servers in BATCHWELL_HTTP_TOKEN_HOSTS")
            }
            false => failure,
        };
        Ok(Entry::File(Some(reply.version().await.map_err(advised)?)))
    }

    async fn list(&self, _: &str, _: Option<&str>) -> Attempt<Page> {
        Err(Failure::permanent("HTTP cannot list files; name them, as in part-{0..9}.parquet"))
    }

    async fn read(&self, path: &str, pin: &Pin, offset: u64, out: &mut [u8]) -> Attempt<usize> {
        let request = self.request(Method::GET, path)?.ranged(offset, out.len())?;
        receive_range(self.client.send(request), pin, offset, out).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_sent_as_it_was_written() {
        let address = Address::parse("http://host/a+b%2Bc/x%3D1+{0..9}.csv").unwrap();
        assert_eq!(spelled("a+b+c/x=1+7.csv", &address), "a+b%2Bc/x%3D1+7.csv");
        assert_eq!(spelled("a+b+c/more/1+1 2.png", &address), "a+b%2Bc/more/1%2B1%202.png");
    }

    #[test]
    fn the_token_goes_only_to_a_named_server_and_by_https_unless_told() {
        let takes = |url, named| takes_token(&Address::parse(url).unwrap(), named);
        assert!(takes(
            "https://data.example.com/a.csv",
            Some("other.example.com, Data.example.com")
        ));
        assert!(takes("http://data.example.com/a.csv", Some("http://data.example.com")));
        assert!(!takes("http://data.example.com/a.csv", Some("data.example.com")));
        assert!(!takes("https://data.example.com.evil.example/a.csv", Some("data.example.com")));
        assert!(!takes("https://data.example.com/a.csv", None));
    }
}
