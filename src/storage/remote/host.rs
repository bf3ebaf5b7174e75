//! A bucket or a server. It repeats the attempts that fail.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

use super::address::Address;
use super::failure::{Attempt, Failure, Retries};
use super::link::LinkMeter;
use super::network::network;
use super::services::{self, Entry, ListingStyle, Page, Service};
use super::settings::Patience;
use super::version::Pin;
use crate::system::fork::PerProcess;
use crate::{DiskStore, Preparation, Result};

pub(super) struct Host {
    pub address: Arc<Address>,
    pub listing_style: ListingStyle,
    /// Tells its files from those of any other host. It holds no credential.
    pub identity: String,
    /// Tells it from every other in this process.
    pub number: u64,
    pub disk: Option<DiskStore>,
    pub link: PerProcess<LinkMeter>,
    patience: Patience,
    has_let_us_in: AtomicBool,
    service: PerProcess<Arc<dyn Service>>,
}

impl Host {
    pub fn connect(url: &str) -> Result<Arc<Self>> {
        let (address, patience) = (Arc::new(Address::parse(url)?), Patience::from_env()?);
        let first = services::connect(&address, patience)?;
        let service = PerProcess::new();
        service.get_or_init(|| Arc::clone(&first));
        static HOSTS: AtomicU64 = AtomicU64::new(0);
        Ok(Arc::new(Self {
            address,
            listing_style: first.listing_style(),
            identity: first.identity(),
            number: HOSTS.fetch_add(1, Relaxed),
            disk: Preparation::current().disk_store,
            patience,
            link: PerProcess::new(),
            has_let_us_in: false.into(),
            service,
        }))
    }

    /// Tells a path from those of any other host.
    pub fn name_of(&self, path: &str) -> String {
        format!("{}\n{path}", self.identity)
    }

    /// The child of a `fork` connects again.
    pub fn service(&self) -> Attempt<&dyn Service> {
        let service =
            self.service.get_or_try_init(|| services::connect(&self.address, self.patience));
        service.map(|service| &**service).map_err(Failure::permanent)
    }

    /// Waits until another request that no thread waits for yet may start.
    pub async fn turn_ahead(&self) -> Attempt<impl Send + use<>> {
        let usual = self.service()?.most_requests_ahead();
        Ok(network()?.turn_ahead(usual, self.link.get().widening()).await)
    }

    pub async fn look_up(&self, path: &str) -> Attempt<Entry> {
        let mut retries = Retries::new(self.patience);
        loop {
            if let Some(entry) = self.attempt(self.service()?.look_up(path), &mut retries).await? {
                return Ok(entry);
            }
        }
    }

    pub async fn list(&self, folder: &str, token: Option<&str>) -> Attempt<Page> {
        let mut retries = Retries::new(self.patience);
        loop {
            if let Some(page) =
                self.attempt(self.service()?.list(folder, token), &mut retries).await?
            {
                return Ok(page);
            }
        }
    }

    pub async fn read(&self, path: &str, pin: &Pin, offset: u64, out: &mut [u8]) -> Attempt<()> {
        let (mut retries, mut done) = (Retries::new(self.patience), 0);
        let asked = Instant::now();
        while done < out.len() {
            let read = self.service()?.read(path, pin, offset + done as u64, &mut out[done..]);
            done += self.attempt(read, &mut retries).await?.unwrap_or(0);
        }
        self.link.get().note_answer(asked, Instant::now(), done);
        Ok(())
    }

    /// None if it has failed, and is to be made again now.
    async fn attempt<T>(
        &self,
        request: impl Future<Output = Attempt<T>>,
        retries: &mut Retries,
    ) -> Attempt<Option<T>> {
        let start = Instant::now();
        let mut failure = match request.await {
            Ok(answer) => {
                self.has_let_us_in.store(true, Relaxed);
                return Ok(Some(answer));
            }
            Err(failure) => failure,
        };
        // Credentials that have never worked were only just read, and are wrong rather than old.
        if failure.is_expiry && self.has_let_us_in.load(Relaxed) {
            failure.is_transient = self.service()?.renews_credentials_from_before(start);
        }
        retries.pause_after(failure).await.map(|()| None)
    }
}
