//! A dataset repository on the Hugging Face Hub.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use async_trait::async_trait;
use http::Method;
use http::header::AUTHORIZATION;
use reqwest::Url;
use serde::Deserialize;
use tokio::sync::OnceCell;

use super::{Entry, Page, Service};
use crate::storage::hub_cache::{hub_home, path_in};
use crate::storage::remote::address::{Address, decoded};
use crate::storage::remote::failure::Attempt;
use crate::storage::remote::http::{Client, Reply, Request, endpoint, escaped, escaped_path};
use crate::storage::remote::settings::{Patience, is_true, variable};
use crate::storage::remote::version::{Pin, Tag, TagKind, Version};
use crate::system::lock;

const KEPT_REDIRECTS: usize = 256;

pub(super) struct Hub {
    address: Arc<Address>,
    endpoint: String,
    /// `datasets/OWNER/NAME`.
    repository: String,
    revision: String,
    client: Client,
    /// Where the Hub has sent us for a file. It limits how often it may be asked.
    redirects: Mutex<HashMap<String, Arc<OnceCell<Url>>>>,
}

#[derive(Deserialize)]
struct Commit {
    sha: String,
}

#[derive(Deserialize)]
struct TreeItem {
    r#type: String,
    path: String,
    size: Option<u64>,
    oid: Option<String>,
}

/// Where `hf auth login` leaves its token.
fn token_file() -> Option<PathBuf> {
    let file = path_in("HF_TOKEN_PATH").unwrap_or_else(|| hub_home().join("token"));
    (!is_true("HF_HUB_DISABLE_IMPLICIT_TOKEN")).then_some(file)
}

/// The file is read for each request, since a login's token expires and is replaced.
fn token() -> Option<String> {
    let given = variable("HF_TOKEN").or_else(|| variable("HUGGING_FACE_HUB_TOKEN"));
    let token = given.or_else(|| std::fs::read_to_string(token_file()?).ok())?;
    Some(token.trim().to_owned()).filter(|token| !token.is_empty())
}

impl Hub {
    pub fn new(address: &Arc<Address>, patience: Patience) -> Attempt<Self> {
        let (repository, revision) =
            address.host.split_once('@').unwrap_or((&address.host, "main"));
        let server = variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".to_owned());
        Ok(Self {
            address: Arc::clone(address),
            endpoint: endpoint(&server, "https"),
            repository: escaped_path(repository),
            revision: escaped(&decoded(revision).replace("~parquet", "refs/convert/parquet")),
            client: Client::new(patience)?,
            redirects: Mutex::default(),
        })
    }

    /// Only the Hub itself gets the token.
    fn request(&self, method: Method, url: &str) -> Attempt<Request> {
        let origin = |url: &str| Url::parse(url).ok().map(|url| url.origin());
        let request = Request::new(method, url)?;
        match (origin(url) == origin(&self.endpoint)).then(token).flatten() {
            Some(token) => request.with(AUTHORIZATION, &format!("Bearer {token}")),
            None => Ok(request),
        }
    }

    async fn send(&self, request: Request) -> Attempt<Reply> {
        let reply = self.client.send(request).await?;
        if reply.status() != 401 {
            return Ok(reply);
        }
        let advice = "the repository does not exist, or needs `hf auth login` or an HF_TOKEN that may read it";
        reply.checked().await.map_err(|failure| failure.advised(advice))
    }

    /// Where a file's bytes are. It is asked for without a range, or its signature would cover that one alone.
    async fn place_of(&self, url: &str) -> Attempt<Url> {
        let reply = self.client.send_to_one_server(self.request(Method::HEAD, url)?).await?;
        match reply.location()? {
            Some(place) => Ok(place),
            None if reply.needs_get() || reply.status() == 401 => Ok(reply.url().clone()),
            None => Ok(reply.checked().await?.url().clone()),
        }
    }

    fn redirect_of(&self, path: &str) -> Arc<OnceCell<Url>> {
        let mut redirects = lock(&self.redirects);
        if redirects.len() >= KEPT_REDIRECTS && !redirects.contains_key(path) {
            redirects.clear();
        }
        Arc::clone(redirects.entry(path.to_owned()).or_default())
    }

    /// A branch may move during a run, so all files are read from the commit at which it stood first.
    async fn commit(&self) -> Attempt<&str> {
        if let Some(known) = self.address.commit.get() {
            return Ok(known);
        }
        let url = format!("{}/api/{}/revision/{}", self.endpoint, self.repository, self.revision);
        let commit = match self.send(self.request(Method::GET, &url)?).await?.json().await {
            Ok(Commit { sha }) => escaped(&sha),
            // A mirror may serve only files. Each file's own version is pinned all the same.
            Err(failure)
                if failure.kind == std::io::ErrorKind::NotFound && failure.code.is_none() =>
            {
                self.revision.clone()
            }
            Err(failure) => return Err(failure),
        };
        Ok(self.address.commit.get_or_init(|| commit))
    }

    async fn file_url(&self, path: &str) -> Attempt<String> {
        let commit = self.commit().await?;
        // The address of a model's file does not say that it is one.
        let repository = self.repository.strip_prefix("models/").unwrap_or(&self.repository);
        Ok(format!("{}/{repository}/resolve/{commit}/{}", self.endpoint, escaped_path(path)))
    }
}

/// The next page's URL, from a header such as `<URL>; rel="next"`.
fn next_page(reply: &Reply) -> Option<String> {
    let mut links = reply.header("link")?.split('<').filter_map(|link| link.split_once('>'));
    let (url, _) = links.find(|(_, parameters)| parameters.contains("next"))?;
    Some(reply.url().join(url).map_or(url.to_owned(), String::from))
}

#[async_trait]
impl Service for Hub {
    fn identity(&self) -> String {
        format!("{}/{}@{}", self.endpoint, self.repository, self.revision)
    }

    fn renews_credentials_from_before(&self, _: Instant) -> bool {
        variable("HF_TOKEN").is_none()
    }

    async fn look_up(&self, path: &str) -> Attempt<Entry> {
        let url = self.file_url(path).await?;
        let mut reply = self.send(self.request(Method::HEAD, &url)?).await?;
        if reply.needs_get() {
            reply = self.send(self.request(Method::GET, &url)?.ranged(0, 1)?).await?;
        }
        Ok(Entry::File(Some(reply.version().await?)))
    }

    async fn list(&self, folder: &str, token: Option<&str>) -> Attempt<Page> {
        let (commit, folder) = (self.commit().await?, escaped_path(folder));
        let tree = format!("{}/api/{}/tree/{commit}/{folder}", self.endpoint, self.repository);
        let first = format!("{}?recursive=true", tree.trim_end_matches('/'));
        let reply = self.send(self.request(Method::GET, token.unwrap_or(&first))?).await?;
        let next = next_page(&reply);
        let entry = |TreeItem { r#type, path, size, oid }| {
            let tag = oid.map(|oid| Tag::new(TagKind::GitObject, &oid));
            let file = Entry::File(size.map(|len| Version { len, tag }));
            (path, if r#type == "directory" { Entry::Folder } else { file })
        };
        let items: Vec<TreeItem> = reply.json().await?;
        Ok(Page { entries: items.into_iter().map(entry).collect(), next })
    }

    async fn read(&self, path: &str, pin: &Pin, offset: u64, out: &mut [u8]) -> Attempt<usize> {
        let (url, len) = (self.file_url(path).await?, out.len());
        let get = |url: &str| self.request(Method::GET, url)?.ranged(offset, len);
        if pin.version().is_some_and(|whole| whole.len > len as u64) {
            let redirect = self.redirect_of(path);
            let place = redirect.get_or_try_init(|| self.place_of(&url)).await?;
            let reply = self.client.send(get(place.as_str())?).await?;
            // Such a URL expires.
            if !matches!(reply.status(), 400 | 401 | 403 | 404 | 410) {
                return reply.range_into(pin, offset, out).await;
            }
            lock(&self.redirects).retain(|_, other| !Arc::ptr_eq(other, &redirect));
        }
        self.send(get(&url)?).await?.range_into(pin, offset, out).await
    }
}
