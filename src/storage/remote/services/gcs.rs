//! Google Cloud Storage, by its JSON API.

use std::io::ErrorKind;
use std::time::Instant;

use async_trait::async_trait;
use http::HeaderName;
use http::header::ACCEPT_ENCODING;
use reqsign_google::Credential;
use serde::Deserialize;

use super::signing::{self, Signer};
use super::{Entry, Page, Service, google_credentials};
use crate::storage::Kind;
use crate::storage::remote::failure::{Attempt, Failure};
use crate::storage::remote::http::{Client, Reply, Request, endpoint, escaped, receive_range};
use crate::storage::remote::settings::{Patience, is_true, variable};
use crate::storage::remote::version::{Pin, Tag, TagKind, Version};

pub(super) struct Gcs {
    objects_url: String,
    client: Client,
    signer: Option<Signer<Credential>>,
    /// The one that is billed, as a bucket whose requester pays needs.
    project: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: String,
    size: String,
    generation: Option<String>,
    content_encoding: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listing {
    #[serde(default)]
    items: Vec<Metadata>,
    next_page_token: Option<String>,
}

impl Metadata {
    /// None if it is stored with gzip. The server may then send it either way, so only a read tells.
    fn version(&self) -> Option<Version> {
        let tag = self.generation.as_ref().map(|number| Tag::new(TagKind::Generation, number));
        let len = self.size.parse().ok()?;
        (self.content_encoding.as_deref() != Some("gzip")).then_some(Version { len, tag })
    }
}

impl Gcs {
    pub fn new(bucket: &str, patience: Patience) -> Attempt<Self> {
        let (client, emulator) = (Client::new(patience)?, variable("STORAGE_EMULATOR_HOST"));
        let is_signed = emulator.is_none() && !is_true("GOOGLE_SKIP_SIGNATURE");
        let (signer, project) =
            is_signed.then(|| google_credentials::find(&client)).transpose()?.unzip();
        let server = emulator.as_deref().unwrap_or("https://storage.googleapis.com");
        let objects_url =
            format!("{}/storage/v1/b/{}/o", endpoint(server, "http"), escaped(bucket));
        Ok(Self { objects_url, client, signer, project: project.flatten() })
    }

    async fn send(&self, mut request: Request) -> Attempt<Reply> {
        if let Some(project) = &self.project {
            request = request.with(HeaderName::from_static("x-goog-user-project"), project)?;
        }
        signing::send(request, self.signer.as_ref(), &self.client).await
    }

    /// Text, tables of text and shards are unpacked as they are read. The other kinds are read by offset.
    async fn version_of_gzipped(&self, path: &str) -> Attempt<Version> {
        use Kind::{Arrow, Audio, Parquet, Picture, Tokens};
        let reply = self.get_range(path, 0, 1).await?;
        if reply.header("content-encoding") == Some("gzip")
            && matches!(Kind::of_name(path), Some(Parquet | Arrow | Picture | Audio | Tokens))
        {
            return Err(Failure::permanent(
                "it is stored with `Content-Encoding: gzip`, so no part of it can be read alone; upload it \
                 again without --gzip-local",
            ));
        }
        reply.version().await
    }

    async fn get_range(&self, path: &str, offset: u64, len: usize) -> Attempt<Reply> {
        let request = Request::get(&format!("{}/{}?alt=media", self.objects_url, escaped(path)))?;
        // Otherwise the server decompresses what is stored with gzip, and ignores the range.
        self.send(request.with(ACCEPT_ENCODING, "gzip")?.ranged(offset, len)?).await
    }
}

#[async_trait]
impl Service for Gcs {
    fn identity(&self) -> String {
        self.objects_url.clone()
    }

    fn renews_credentials_from_before(&self, start: Instant) -> bool {
        signing::renews_from_before(self.signer.as_ref(), start)
    }

    async fn look_up(&self, path: &str) -> Attempt<Entry> {
        let request = Request::get(&format!("{}/{}", self.objects_url, escaped(path)))?;
        let version = match self.send(request).await?.json::<Metadata>().await?.version() {
            Some(version) => version,
            None => self.version_of_gzipped(path).await?,
        };
        Ok(Entry::File(Some(version)))
    }

    async fn list(&self, folder: &str, token: Option<&str>) -> Attempt<Page> {
        let token = token.map(|token| format!("&pageToken={}", escaped(token))).unwrap_or_default();
        let request =
            Request::get(&format!("{}?prefix={}{token}", self.objects_url, escaped(folder)))?;
        // A prefix that no key has gives an empty page.
        let name_cause = |failure: Failure| match failure.kind {
            ErrorKind::NotFound => Failure {
                code: Some("NoSuchBucket".to_owned()),
                ..failure.advised("there is no such bucket")
            },
            _ => failure,
        };
        let Listing { items, next_page_token } =
            self.send(request).await?.json().await.map_err(name_cause)?;
        let entries = items.iter().map(|item| (item.name.clone(), Entry::File(item.version())));
        Ok(Page {
            entries: entries.collect(),
            next: next_page_token.filter(|token| !token.is_empty()),
        })
    }

    async fn read(&self, path: &str, pin: &Pin, offset: u64, out: &mut [u8]) -> Attempt<usize> {
        receive_range(self.get_range(path, offset, out.len()), pin, offset, out).await
    }
}
