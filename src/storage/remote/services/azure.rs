//! Azure Blob Storage, with or without a hierarchical namespace.

use std::collections::HashMap;
use std::time::Instant;

use async_trait::async_trait;
use http::{HeaderName, Method};
use reqsign_azure_storage::{
    Credential, DefaultCredentialProvider, RequestSigner, StaticCredentialProvider,
};
use roxmltree::Node;

use super::signing::{self, Signer};
use super::{Entry, Page, Service};
use crate::storage::remote::address::decoded;
use crate::storage::remote::failure::{Attempt, Failure};
use crate::storage::remote::http::{
    Client, Reply, Request, child_text, endpoint, escaped, escaped_path, receive_range,
};
use crate::storage::remote::settings::{Patience, is_true, variable};
use crate::storage::remote::version::{Pin, Tag, TagKind, Version};

const API_VERSION: &str = "2022-11-02";
const ADVICE: &str = "set AZURE_STORAGE_CONNECTION_STRING, AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN, or \
    AZURE_SKIP_SIGNATURE=true for a public container";
/// Microsoft publishes these for its emulator.
const EMULATOR_ACCOUNT: &str = "devstoreaccount1";
const EMULATOR_KEY: &str =
    "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==";

pub(super) struct Azure {
    container_url: String,
    client: Client,
    signer: Option<Signer<Credential>>,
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
            || Failure::permanent("set AZURE_STORAGE_ACCOUNT or AZURE_STORAGE_CONNECTION_STRING");
        let name = variable("AZURE_STORAGE_ACCOUNT").ok_or_else(unset)?;
        Ok(Self {
            endpoint: format!("https://{name}.blob.core.windows.net"),
            name: Some(name),
            key: variable("AZURE_STORAGE_KEY"),
            sas_token: variable("AZURE_STORAGE_SAS_TOKEN"),
        })
    }

    fn from_connection_string(text: &str) -> Attempt<Self> {
        let pairs = text.split(';').filter_map(|pair| pair.trim().split_once('='));
        let pairs: HashMap<_, _> = pairs.map(|(key, value)| (key.to_lowercase(), value)).collect();
        let get = |key: &str| pairs.get(&key.to_lowercase()).copied();
        let is_emulator =
            get("UseDevelopmentStorage").is_some_and(|is| is.eq_ignore_ascii_case("true"));
        let name = get("AccountName").or(is_emulator.then_some(EMULATOR_ACCOUNT));
        let key = get("AccountKey").or(is_emulator.then_some(EMULATOR_KEY));
        let or = |key: &str, default| get(key).unwrap_or(default);
        let endpoint = match (get("BlobEndpoint"), name) {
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
                return Err(Failure::permanent(text));
            }
        };
        let sas_token = get("SharedAccessSignature").map(str::to_owned);
        Ok(Self { name: name.map(Into::into), endpoint, key: key.map(Into::into), sas_token })
    }
}

/// Once an application is named, neither the user's login nor the machine's identity is tried.
fn other_credentials() -> DefaultCredentialProvider {
    let of_application =
        ["AZURE_CLIENT_SECRET", "AZURE_CLIENT_CERTIFICATE_PATH", "AZURE_FEDERATED_TOKEN_FILE"];
    match of_application.into_iter().find_map(variable) {
        Some(_) => DefaultCredentialProvider::builder().no_azure_cli().no_imds().build(),
        None => DefaultCredentialProvider::new(),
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
            _ if is_true("AZURE_SKIP_SIGNATURE") => None,
            Some(given) => Some(Signer::new(&client, given, RequestSigner::new(), ADVICE)),
            None => Some(Signer::new(&client, other_credentials(), RequestSigner::new(), ADVICE)),
        };
        Ok(Self { container_url: format!("{}/{container}", account.endpoint), client, signer })
    }

    fn request(&self, method: Method, path: &str) -> Attempt<Request> {
        Request::new(method, &format!("{}/{}", self.container_url, escaped_path(path)))
    }

    async fn send(&self, request: Request) -> Attempt<Reply> {
        let request = request.with(HeaderName::from_static("x-ms-version"), API_VERSION)?;
        signing::send(request, self.signer.as_ref(), &self.client).await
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
    fn identity(&self) -> String {
        self.container_url.clone()
    }

    fn renews_credentials_from_before(&self, start: Instant) -> bool {
        signing::renews_from_before(self.signer.as_ref(), start)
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

    async fn read(&self, path: &str, pin: &Pin, offset: u64, out: &mut [u8]) -> Attempt<usize> {
        let request = self.request(Method::GET, path)?.ranged(offset, out.len())?;
        receive_range(self.send(request), pin, offset, out).await
    }
}
