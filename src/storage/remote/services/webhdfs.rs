//! HDFS, by Hadoop's REST API.

use std::io::ErrorKind;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use serde::Deserialize;

use super::hadoop::{Recent, configured, entry_in};
use super::{Entry, ListingStyle, Page, Service};
use crate::storage::remote::address::Address;
use crate::storage::remote::failure::{Attempt, Failure};
use crate::storage::remote::http::{Client, Reply, Request, escaped, escaped_path};
use crate::storage::remote::settings::{Patience, variable};
use crate::storage::remote::version::{Pin, Tag, TagKind, Version};
use crate::system::lock;

/// How long a DataNode is avoided after it has failed.
const AVOIDED_FOR: Duration = Duration::from_secs(300);

/// The last time that a file's version was asked for, and the answer.
type Check = tokio::sync::Mutex<Option<(Instant, Version)>>;

pub(super) struct WebHdfs {
    identity: String,
    /// The URL of each, and the number of the one that answered last.
    name_nodes: Vec<String>,
    active: AtomicUsize,
    failed_data_nodes: Mutex<Vec<(String, Instant)>>,
    checks: Mutex<Recent<Check>>,
    /// The part of each query that says who asks.
    login: String,
    client: Client,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    path_suffix: String,
    r#type: String,
    length: u64,
    modification_time: u64,
}

impl Status {
    fn version(&self) -> Version {
        let tag = Tag::new(TagKind::Time, &self.modification_time.to_string());
        Version { len: self.length, tag: Some(tag) }
    }

    fn entry(&self) -> Entry {
        if self.r#type == "DIRECTORY" { Entry::Folder } else { Entry::File(Some(self.version())) }
    }
}

/// Hadoop wraps each value in several objects.
fn unwrapped<T: serde::de::DeserializeOwned>(reply: &serde_json::Value, place: &str) -> Attempt<T> {
    let value = reply.pointer(place).and_then(|value| T::deserialize(value).ok());
    value.ok_or_else(|| Failure::garbled("reply"))
}

/// Those that a URL's host stands for: a name service, or hosts with commas between them.
fn name_nodes(host: &str, scheme: &str) -> Vec<String> {
    let setting = |name: String| configured("hdfs-site.xml", &name);
    let address = |name: String| setting(format!("dfs.namenode.{scheme}-address.{name}"));
    let ids = setting(format!("dfs.ha.namenodes.{host}")).unwrap_or_default();
    let of_service = ids.split(',').filter_map(|id| address(format!("{host}.{}", id.trim())));
    let mut hosts: Vec<_> = of_service.chain(address(host.to_owned())).collect();
    if hosts.is_empty() {
        hosts = host.split(',').map(str::to_owned).collect();
    }
    let url = |host: &String| {
        let has_port = host.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        let usual_port = if scheme == "https" { ":9871" } else { ":9870" };
        format!("{scheme}://{host}{}/webhdfs/v1", if has_port { "" } else { usual_port })
    };
    hosts.iter().map(url).collect()
}

impl WebHdfs {
    pub fn new(address: &Address, patience: Patience) -> Attempt<Self> {
        let scheme = if address.scheme == "swebhdfs" { "https" } else { "http" };
        let user = Some(address.user.clone()).filter(|user| !user.is_empty());
        let login = [
            ("user.name", user.or_else(|| variable("HADOOP_USER_NAME"))),
            ("delegation", variable("WEBHDFS_DELEGATION_TOKEN")),
        ];
        let pair =
            |(key, value): (&str, Option<String>)| Some(format!("&{key}={}", escaped(&value?)));
        Ok(Self {
            identity: format!("{scheme}://{}/webhdfs/v1", address.host),
            name_nodes: name_nodes(&address.host, scheme),
            active: 0.into(),
            failed_data_nodes: Mutex::default(),
            checks: Mutex::default(),
            login: login.into_iter().filter_map(pair).collect(),
            client: Client::new(patience)?,
        })
    }

    /// Asks each NameNode in turn until one is active.
    async fn call(&self, path: &str, operation: &str) -> Attempt<Reply> {
        let (first, count) = (self.active.load(Relaxed), self.name_nodes.len());
        let mut outcome = Err(Failure::permanent("the URL names no NameNode"));
        for number in (first..first + count).map(|number| number % count) {
            outcome = self.call_at(&self.name_nodes[number], path, operation).await;
            if !outcome.as_ref().is_err_and(|failure| failure.is_transient) {
                self.active.store(number, Relaxed);
                break;
            }
        }
        outcome
    }

    /// Only the reply to `OPEN` may be a redirect, to a DataNode.
    async fn call_at(&self, name_node: &str, path: &str, operation: &str) -> Attempt<Reply> {
        let url = format!("{name_node}/{}?op={operation}{}", escaped_path(path), self.login);
        if !operation.starts_with("OPEN") {
            return self.client.send(Request::get(&url)?).await?.checked().await;
        }
        let reply = self.client.send_to_one_server(Request::get(&url)?).await?;
        if reply.location()?.is_some() { Ok(reply) } else { reply.checked().await }
    }

    async fn status(&self, path: &str) -> Attempt<Status> {
        unwrapped(&self.call(path, "GETFILESTATUS").await?.json().await?, "/FileStatus")
    }

    /// The part of a query that keeps a reader from the DataNodes that have failed.
    fn exclusion(&self) -> Option<String> {
        let mut failed = lock(&self.failed_data_nodes);
        failed.retain(|(_, since)| since.elapsed() < AVOIDED_FOR);
        let nodes: Vec<_> = failed.iter().map(|(node, _)| &**node).collect();
        (!nodes.is_empty()).then(|| format!("&excludedatanodes={}", escaped(&nodes.join(","))))
    }

    async fn open_into(&self, path: &str, offset: u64, out: &mut [u8]) -> Attempt<usize> {
        let (open, exclusion) =
            (format!("OPEN&offset={offset}&length={}", out.len()), self.exclusion());
        let reply =
            match self.call(path, &(open.clone() + exclusion.as_deref().unwrap_or(""))).await {
                // They may be the only ones that have the block.
                Err(_) if exclusion.is_some() => {
                    lock(&self.failed_data_nodes).clear();
                    self.call(path, &open).await?
                }
                reply => reply?,
            };
        let Some(place) = reply.location()? else { return reply.body_into(0, out).await };
        let read = async {
            let reply = self.client.send(Request::get(place.as_str())?).await?;
            reply.checked().await?.body_into(0, out).await
        };
        read.await.map_err(|mut failure| {
            failure.is_transient |= failure.code.as_deref() == Some("IOException");
            let (node, mut failed) = (place.authority(), lock(&self.failed_data_nodes));
            if failure.is_transient && failed.iter().all(|(other, _)| other != node) {
                failed.push((node.to_owned(), Instant::now()));
            }
            failure
        })
    }

    /// The file's version at some time from now on. Reads that end together share one request.
    async fn next_version(&self, path: &str) -> Attempt<Version> {
        let (now, check) = (Instant::now(), entry_in(&mut lock(&self.checks), path));
        let mut last = check.lock().await;
        if let Some((_, version)) = last.filter(|&(asked, _)| asked > now) {
            return Ok(version);
        }
        let (asked, version) = (Instant::now(), self.status(path).await?.version());
        *last = Some((asked, version));
        Ok(version)
    }
}

#[async_trait]
impl Service for WebHdfs {
    fn listing_style(&self) -> ListingStyle {
        ListingStyle::Tree
    }

    fn identity(&self) -> String {
        self.identity.clone()
    }

    async fn look_up(&self, path: &str) -> Attempt<Entry> {
        Ok(self.status(path).await?.entry())
    }

    async fn list(&self, folder: &str, token: Option<&str>) -> Attempt<Page> {
        let after = token.map(|name| format!("&startAfter={}", escaped(name))).unwrap_or_default();
        let reply = self.call(folder, &format!("LISTSTATUS_BATCH{after}")).await;
        let is_unknown =
            reply.as_ref().is_err_and(|failure| failure.kind == ErrorKind::InvalidInput);
        let (statuses, remaining): (Vec<Status>, u64) = if is_unknown && token.is_none() {
            // Before Hadoop 2.8, a folder comes all at once.
            let whole = self.call(folder, "LISTSTATUS").await?.json().await?;
            (unwrapped(&whole, "/FileStatuses/FileStatus")?, 0)
        } else {
            let page = reply?.json().await?;
            let statuses = "/DirectoryListing/partialListing/FileStatuses/FileStatus";
            (unwrapped(&page, statuses)?, unwrapped(&page, "/DirectoryListing/remainingEntries")?)
        };
        let last = || statuses.last().map(|last| last.path_suffix.clone());
        let next = (remaining > 0).then(|| last().ok_or_else(|| Failure::garbled("listing")));
        // A file lists itself, without a name.
        let named = statuses.iter().filter(|status| !status.path_suffix.is_empty());
        let entries =
            named.map(|status| (format!("{folder}{}", status.path_suffix), status.entry()));
        Ok(Page { entries: entries.collect(), next: next.transpose()? })
    }

    async fn read(&self, path: &str, pin: &Pin, offset: u64, out: &mut [u8]) -> Attempt<usize> {
        let read = self.open_into(path, offset, out).await;
        // A read tells no version, so it counts only if the file is the same afterwards.
        let version = self.next_version(path).await?;
        pin.check(Some(version.len), version.tag).and(read)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_host_without_a_port_has_hadoops() {
        let urls = super::name_nodes("one,two:50070,[::1]", "http");
        let expected =
            ["one:9870", "two:50070", "[::1]:9870"].map(|at| format!("http://{at}/webhdfs/v1"));
        assert_eq!(urls, expected);
    }
}
