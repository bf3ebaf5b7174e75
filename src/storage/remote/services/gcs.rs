//! Google Cloud Storage, by its JSON API.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use http::header::ACCEPT_ENCODING;
use reqsign_core::Signer;
use reqsign_google::{
    Credential, FileCredentialProvider, RequestSigner, TokenCredentialProvider,
    VmMetadataCredentialProvider,
};
use serde::Deserialize;

use super::signing::{context, signed};
use super::{Entry, Page, Service, Shape};
use crate::storage::remote::failure::{Attempt, Failure};
use crate::storage::remote::http::{Client, Reply, Request, endpoint, escaped, receive_range};
use crate::storage::remote::settings::{Patience, is_true, variable};
use crate::storage::remote::version::{Pin, Tag, TagKind, Version};

const SCOPE: &str = "https://www.googleapis.com/auth/devstorage.read_only";
const ADVICE: &str = "set GOOGLE_APPLICATION_CREDENTIALS or GOOGLE_OAUTH_ACCESS_TOKEN, or \
    GOOGLE_SKIP_SIGNATURE=true for a public bucket";

pub(super) struct Gcs {
    objects_url: String,
    client: Client,
    signer: Option<Signer<Credential>>,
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

/// The file that says whose requests they are. If there is one, the machine's own identity is never tried.
fn key_file() -> Attempt<Option<PathBuf>> {
    if let Some(path) = variable("GOOGLE_APPLICATION_CREDENTIALS") {
        let fail = |cause| {
            Failure::lasting(format_args!(
                "GOOGLE_APPLICATION_CREDENTIALS names no file that can be read: {cause}"
            ))
        };
        return std::fs::File::open(&path).map(|_| Some(path.into())).map_err(fail);
    }
    let settings = variable("APPDATA").or_else(|| variable("XDG_CONFIG_HOME")).map(PathBuf::from);
    let usual = settings
        .or_else(|| Some(std::env::home_dir()?.join(".config")))
        .map(|folder| folder.join("gcloud"));
    let folder = match variable("CLOUDSDK_CONFIG") {
        Some(given) if !Path::new(&given).is_dir() => {
            return Err(Failure::lasting(format_args!(
                "CLOUDSDK_CONFIG is {given:?}, which is no folder"
            )));
        }
        given => given.map(PathBuf::from).or(usual),
    };
    Ok(folder
        .map(|folder| folder.join("application_default_credentials.json"))
        .filter(|path| path.exists()))
}

impl Gcs {
    pub fn new(bucket: &str, patience: Patience) -> Attempt<Self> {
        let (client, emulator) = (Client::new(patience)?, variable("STORAGE_EMULATOR_HOST"));
        let signing = RequestSigner::new("storage").with_scope(SCOPE);
        let signer = match variable("GOOGLE_OAUTH_ACCESS_TOKEN") {
            _ if emulator.is_some() || is_true("GOOGLE_SKIP_SIGNATURE") => None,
            Some(token) => {
                Some(Signer::new(context(&client), TokenCredentialProvider::new(token), signing))
            }
            None => Some(match key_file()? {
                Some(path) => Signer::new(
                    context(&client),
                    FileCredentialProvider::new(path.to_string_lossy()),
                    signing,
                ),
                None => Signer::new(context(&client), VmMetadataCredentialProvider::new(), signing),
            }),
        };
        let server = emulator.as_deref().unwrap_or("https://storage.googleapis.com");
        let objects_url =
            format!("{}/storage/v1/b/{}/o", endpoint(server, "http"), escaped(bucket));
        Ok(Self { objects_url, client, signer })
    }

    async fn send(&self, request: Request) -> Attempt<Reply> {
        self.client.send(signed(request, self.signer.as_ref(), &self.client, ADVICE).await?).await
    }

    async fn get_range(&self, path: &str, offset: u64, len: usize) -> Attempt<Reply> {
        let request = Request::get(&format!("{}/{}?alt=media", self.objects_url, escaped(path)))?;
        // Otherwise the server decompresses what is stored with gzip, and ignores the range.
        self.send(request.with(ACCEPT_ENCODING, "gzip")?.ranged(offset, len)?).await
    }
}

#[async_trait]
impl Service for Gcs {
    fn shape(&self) -> Shape {
        Shape::Flat
    }

    fn identity(&self) -> String {
        self.objects_url.clone()
    }

    async fn look_up(&self, path: &str) -> Attempt<Entry> {
        let request = Request::get(&format!("{}/{}", self.objects_url, escaped(path)))?;
        let version = match self.send(request).await?.json::<Metadata>().await?.version() {
            Some(version) => version,
            None => self.get_range(path, 0, 1).await?.version().await?,
        };
        Ok(Entry::File(Some(version)))
    }

    async fn list(&self, folder: &str, token: Option<&str>) -> Attempt<Page> {
        let token = token.map(|token| format!("&pageToken={}", escaped(token))).unwrap_or_default();
        let request =
            Request::get(&format!("{}?prefix={}{token}", self.objects_url, escaped(folder)))?;
        let Listing { items, next_page_token } = self.send(request).await?.json().await?;
        let entries = items.iter().map(|item| (item.name.clone(), Entry::File(item.version())));
        Ok(Page {
            entries: entries.collect(),
            next: next_page_token.filter(|token| !token.is_empty()),
        })
    }

    async fn read(&self, path: &str, pin: &Pin, offset: u64, out: &mut [u8]) -> Attempt<()> {
        receive_range(self.get_range(path, offset, out.len()), pin, offset, out).await
    }
}
