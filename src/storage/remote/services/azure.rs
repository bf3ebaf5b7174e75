//! Azure Blob Storage, with or without a hierarchical namespace.

use std::collections::HashMap;

use async_trait::async_trait;
use http::{HeaderName, Method};
use reqsign_azure_storage::{
    Credential, DefaultCredentialProvider, RequestSigner, StaticCredentialProvider,
};
use reqsign_core::Signer;
use roxmltree::Node;

use super::signing::{context, signed};
use super::{Entry, Page, Service, Shape};
use crate::storage::remote::address::decoded;
use crate::storage::remote::failure::{Attempt, Failure};
use crate::storage::remote::http::{
    Client, Reply, Request, child_text, endpoint, escaped, escaped_path, receive_range,
};
use crate::storage::remote::settings::{Patience, variable};
use crate::storage::remote::version::{Pin, Tag, TagKind, Version};

const API_VERSION: &str = "2022-11-02";
const ADVICE: &str =
    "set AZURE_STORAGE_CONNECTION_STRING, AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN";
/// Microsoft publishes these for its emulator.
const EMULATOR_ACCOUNT: &str = "devstoreaccount1";
const EMULATOR_KEY: &str =
    "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==";

pub(super) struct Azure {
    container_url: String,
    client: Client,
    signer: Signer<Credential>,
}

struct Account {
    name: Option<String>,
    endpoint: String,
    key: Option<String>,
    sas_token: Option<String>,
}

impl Account {
    fn from_env() -> Attempt<Self> {
        if let Some(text) = variable("AZURE_STORAGE_CONNECTION_STRING") {
            return Self::from_connection_string(&text);
        }
        let unset =
            || Failure::lasting("set AZURE_STORAGE_ACCOUNT or AZURE_STORAGE_CONNECTION_STRING");
        let name = variable("AZURE_STORAGE_ACCOUNT").ok_or_else(unset)?;
        Ok(Self {
            endpoint: format!("https://{name}.blob.core.windows.net"),
            name: Some(name),
            key: variable("AZURE_STORAGE_KEY"),
            sas_token: variable("AZURE_STORAGE_SAS_TOKEN"),
        })
    }

    fn from_connection_string(text: &str) -> Attempt<Self> {
        let pairs: HashMap<_, _> =
            text.split(';').filter_map(|pair| pair.trim().split_once('=')).collect();
        let is_emulator = pairs.get("UseDevelopmentStorage") == Some(&"true");
        let name = pairs.get("AccountName").copied().or(is_emulator.then_some(EMULATOR_ACCOUNT));
        let key = pairs.get("AccountKey").copied().or(is_emulator.then_some(EMULATOR_KEY));
        let or = |key: &str, default| pairs.get(key).copied().unwrap_or(default);
        let endpoint = match (pairs.get("BlobEndpoint"), name) {
            (Some(given), _) => endpoint(given, "https"),
            (None, Some(name)) if is_emulator => {
                format!("{}/{name}", or("DevelopmentStorageProxyUri", "http://127.0.0.1:10000"))
            }
            (None, Some(name)) => {
                let scheme = or("DefaultEndpointsProtocol", "https");
                format!("{scheme}://{name}.blob.{}", or("EndpointSuffix", "core.windows.net"))
            }
            (None, None) => {
                let text = "AZURE_STORAGE_CONNECTION_STRING has no AccountName and no BlobEndpoint";
                return Err(Failure::lasting(text));
            }
        };
        let sas_token = pairs.get("SharedAccessSignature").map(|token| (*token).to_owned());
        Ok(Self { name: name.map(Into::into), endpoint, key: key.map(Into::into), sas_token })
    }
}

impl Azure {
    pub fn new(container: &str, patience: Patience) -> Attempt<Self> {
        let (account, client) = (Account::from_env()?, Client::new(patience)?);
        let given = match (&account.sas_token, &account.name, &account.key) {
            (Some(token), ..) => {
                Some(StaticCredentialProvider::new_sas_token(token.trim_start_matches('?')))
            }
            (_, Some(name), Some(key)) => Some(StaticCredentialProvider::new_shared_key(name, key)),
            _ => None,
        };
        let signer = match given {
            Some(given) => Signer::new(context(&client), given, RequestSigner::new()),
            None => Signer::new(
                context(&client),
                DefaultCredentialProvider::new(),
                RequestSigner::new(),
            ),
        };
        Ok(Self { container_url: format!("{}/{container}", account.endpoint), client, signer })
    }

    fn request(&self, method: Method, path: &str) -> Attempt<Request> {
        Request::new(method, &format!("{}/{}", self.container_url, escaped_path(path)))
    }

    async fn send(&self, request: Request) -> Attempt<Reply> {
        let request = request.with(HeaderName::from_static("x-ms-version"), API_VERSION)?;
        self.client.send(signed(request, Some(&self.signer), &self.client, ADVICE).await?).await
    }
}

fn parse_blob(blob: Node<'_, '_>) -> Option<(String, Entry)> {
    let child = |name| blob.children().find(|child| child.has_tag_name(name));
    let (name, properties) = (child("Name")?, child("Properties")?);
    // A name that XML cannot hold is escaped.
    let is_escaped = name.attribute("Encoded") == Some("true");
    let name = if is_escaped { decoded(name.text()?) } else { name.text()?.to_owned() };
    // Without a hierarchical namespace, an empty blob marks a folder, which may be a class.
    let is_marker =
        child("Metadata").and_then(|own| child_text(own, "hdi_isfolder")) == Some("true");
    if is_marker || child_text(properties, "ResourceType") == Some("directory") {
        return Some((name, Entry::Folder));
    }
    let tag = child_text(properties, "Etag").map(|tag| Tag::new(TagKind::ETag, tag));
    let len = child_text(properties, "Content-Length")?.parse().ok()?;
    Some((name, Entry::File(Some(Version { len, tag }))))
}

fn parse_page(results: Node<'_, '_>) -> Option<Page> {
    let blobs = results.children().find(|child| child.has_tag_name("Blobs"))?;
    let entries = blobs.children().filter(|child| child.has_tag_name("Blob")).map(parse_blob);
    let next = child_text(results, "NextMarker").map(str::to_owned);
    Some(Page { entries: entries.collect::<Option<_>>()?, next })
}

#[async_trait]
impl Service for Azure {
    fn shape(&self) -> Shape {
        Shape::Flat
    }

    fn identity(&self) -> String {
        self.container_url.clone()
    }

    async fn look_up(&self, path: &str) -> Attempt<Entry> {
        let reply = self.send(self.request(Method::HEAD, path)?).await?;
        if reply.header("x-ms-meta-hdi_isfolder") == Some("true")
            || reply.header("x-ms-resource-type") == Some("directory")
        {
            return Ok(Entry::Folder);
        }
        Ok(Entry::File(Some(reply.version().await?)))
    }

    async fn list(&self, folder: &str, token: Option<&str>) -> Attempt<Page> {
        let mut url =
            format!("{}?restype=container&comp=list&include=metadata", self.container_url);
        url.extend((!folder.is_empty()).then(|| format!("&prefix={}", escaped(folder))));
        url.extend(token.map(|token| format!("&marker={}", escaped(token))));
        self.send(Request::get(&url)?).await?.xml("EnumerationResults", parse_page).await
    }

    async fn read(&self, path: &str, pin: &Pin, offset: u64, out: &mut [u8]) -> Attempt<()> {
        let request = self.request(Method::GET, path)?.ranged(offset, out.len())?;
        receive_range(self.send(request), pin, offset, out).await
    }
}
