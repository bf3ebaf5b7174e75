//! HDFS, by its own protocol, through `hdfs-native`.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt;
use hdfs_native::client::FileStatus;
use hdfs_native::file::FileReader;
use hdfs_native::{Client, ClientBuilder, HdfsError};
use once_cell::race::OnceBox;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::hadoop::{Recent, configured, entry_in};
use super::{Entry, ListingStyle, Page, Service};
use crate::storage::remote::address::Address;
use crate::storage::remote::failure::{Attempt, Failure};
use crate::storage::remote::network::network;
use crate::storage::remote::settings::Patience;
use crate::storage::remote::version::{Pin, Tag, TagKind, Version};
use crate::system::fork::Process;
use crate::system::lock;

/// Each request ties up a thread of the DataNode, and buffers that the budget does not see.
const REQUESTS_AHEAD: usize = 16;
/// The crate keeps idle connections to DataNodes for this long, in a place that a `fork` copies.
const IDLE_CONNECTIONS: Duration = Duration::from_millis(3100);

pub(super) struct Hdfs {
    client: Client,
    identity: String,
    patience: Patience,
    /// Each knows the places of its file's blocks.
    open_files: Mutex<Recent<OnceCell<FileReader>>>,
    reads_not_before: Instant,
}

impl Hdfs {
    pub fn new(address: &Address, patience: Patience) -> Attempt<Self> {
        let network = network()?;
        let _inside_runtime = network.runtime.enter();
        let builder = || {
            let builder = ClientBuilder::new().with_io_runtime(network.runtime.handle().clone());
            if address.user.is_empty() { builder } else { builder.with_user(&address.user) }
        };
        let default = || {
            let unset = "hdfs:/// needs fs.defaultFS in Hadoop's core-site.xml; set \
                HADOOP_CONF_DIR to its folder, or name the NameNode in the URL";
            let url = configured("core-site.xml", "fs.defaultFS").unwrap_or_default();
            let host = url.strip_prefix("hdfs://").ok_or_else(|| Failure::permanent(unset))?;
            Ok(host.trim_end_matches('/').to_owned())
        };
        let host = if address.host.is_empty() { default()? } else { address.host.clone() };
        let at = |host: &str| builder().with_url(format!("hdfs://{host}")).build();
        let client = if host.contains(',') {
            builder().with_url("hdfs://listed").with_config(name_service("listed", &host)).build()
        } else {
            // The crate knows only those name services that have several NameNodes.
            at(&host).or_else(|error| {
                let single =
                    configured("hdfs-site.xml", &format!("dfs.namenode.rpc-address.{host}"));
                at(&single.unwrap_or(format!("{host}:8020"))).map_err(|_| error)
            })
        };

        static FIRST_USER: OnceBox<Process> = OnceBox::new();
        let is_child = !FIRST_USER.get_or_init(|| Process::current().into()).is_current();
        Ok(Self {
            client: client.map_err(explain)?,
            identity: format!("hdfs {host}"),
            patience,
            open_files: Mutex::default(),
            // On a connection that it shared with its parent, each could get the other's bytes.
            reads_not_before: Instant::now()
                + if is_child { IDLE_CONNECTIONS } else { Duration::ZERO },
        })
    }

    async fn status(&self, path: &str) -> Attempt<FileStatus> {
        self.patience.within(self.client.get_file_info(&format!("/{path}"))).await?.map_err(explain)
    }

    /// A reader goes on with the blocks that the file had when it was opened.
    async fn open(&self, path: &str, pin: &Pin) -> Attempt<FileReader> {
        let reader = self.patience.within(self.client.read(&format!("/{path}"))).await?;
        let reader = reader.map_err(explain)?;
        pin.check(Some(reader.file_length() as u64), version(&self.status(path).await?).tag)?;
        Ok(reader)
    }

    async fn read_into(&self, reader: &FileReader, offset: u64, mut out: &mut [u8]) -> Attempt<()> {
        let mut packets = std::pin::pin!(reader.read_range_stream(offset as usize, out.len()));
        while let Some(packet) = self.patience.within(packets.next()).await? {
            std::io::Write::write_all(&mut out, &packet.map_err(explain)?)
                .map_err(Failure::permanent)?;
        }
        if out.is_empty() { Ok(()) } else { Err(Failure::garbled("reply")) }
    }
}

/// The settings that give one name to NameNodes with commas between them.
fn name_service(name: &str, hosts: &str) -> Vec<(String, String)> {
    let ids: Vec<_> = (0..hosts.split(',').count()).map(|id| id.to_string()).collect();
    let address = |(id, host): (&String, &str)| {
        (format!("dfs.namenode.rpc-address.{name}.{id}"), host.to_owned())
    };
    let addresses = ids.iter().zip(hosts.split(',')).map(address);
    addresses.chain([(format!("dfs.ha.namenodes.{name}"), ids.join(","))]).collect()
}

fn version(status: &FileStatus) -> Version {
    let tag = Tag::new(TagKind::Time, &status.modification_time.to_string());
    Version { len: status.length as u64, tag: Some(tag) }
}

fn entry(status: &FileStatus) -> Entry {
    if status.isdir { Entry::Folder } else { Entry::File(Some(version(status))) }
}

fn explain(error: HdfsError) -> Failure {
    match error {
        HdfsError::FileNotFound(_) => Failure::not_found(),
        // Its text lists every node with all its counters.
        HdfsError::DataTransferError(_) | HdfsError::BlocksNotFound(_) => {
            Failure::transient("no DataNode gave the file's bytes")
        }
        HdfsError::IOError(_) | HdfsError::ChecksumError => Failure::transient(error),
        HdfsError::RPCError(class, text) | HdfsError::FatalRPCError(class, text) => {
            let class = class.rsplit('.').next().unwrap_or_default();
            let text = format!("{class}: {}", text.lines().next().unwrap_or_default());
            match class {
                "FileNotFoundException" | "ParentNotDirectoryException" => Failure::not_found(),
                "AccessControlException" => {
                    Failure { text: format!("permission denied: {text}"), ..Failure::denied() }
                }
                "StandbyException" | "RetriableException" | "SafeModeException" => {
                    Failure::transient(text)
                }
                _ => Failure::permanent(text),
            }
        }
        other => Failure::permanent(other),
    }
}

#[async_trait]
impl Service for Hdfs {
    fn listing_style(&self) -> ListingStyle {
        ListingStyle::Tree
    }

    fn identity(&self) -> String {
        self.identity.clone()
    }

    fn most_requests_ahead(&self) -> usize {
        REQUESTS_AHEAD
    }

    async fn look_up(&self, path: &str) -> Attempt<Entry> {
        Ok(entry(&self.status(path).await?))
    }

    async fn list(&self, folder: &str, _: Option<&str>) -> Attempt<Page> {
        let statuses = self.client.list_status_iter(&format!("/{folder}"), false);
        let mut page = Page::default();
        while let Some(status) = self.patience.within(statuses.next()).await? {
            let status = status.map_err(explain)?;
            page.entries.push((status.path.trim_start_matches('/').to_owned(), entry(&status)));
        }
        Ok(page)
    }

    async fn read(&self, path: &str, pin: &Pin, offset: u64, out: &mut [u8]) -> Attempt<usize> {
        if Instant::now() < self.reads_not_before {
            tokio::time::sleep_until(self.reads_not_before).await;
        }
        let file = entry_in(&mut lock(&self.open_files), path);
        let reader = file.get_or_try_init(|| self.open(path, pin)).await?;
        // A reader never goes back to a DataNode that has failed, so the next attempt needs another.
        let forget = |_: &_| lock(&self.open_files).retain(|(_, other)| !Arc::ptr_eq(other, &file));
        self.read_into(reader, offset, out).await.inspect_err(forget).map(|()| out.len())
    }
}
