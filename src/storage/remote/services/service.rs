//! What each protocol must do.

use std::time::Instant;

use crate::storage::remote::failure::Attempt;
use crate::storage::remote::network::REQUESTS_AHEAD;
use crate::storage::remote::version::{Pin, Version};
use async_trait::async_trait;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::storage::remote) enum ListingStyle {
    /// It cannot list.
    Unlisted,
    /// A listing gives every key under a prefix.
    Flat,
    /// It has real folders, and a listing gives what is directly in one.
    Tree,
}

#[derive(Clone, Copy)]
pub(in crate::storage::remote) enum Entry {
    /// A listing may leave the version to a look-up.
    File(Option<Version>),
    Folder,
}

#[derive(Default)]
pub(in crate::storage::remote) struct Page {
    /// By their whole paths.
    pub entries: Vec<(String, Entry)>,
    /// The token for the next page. Even an empty page may have one.
    pub next: Option<String>,
}

#[async_trait]
pub(in crate::storage::remote) trait Service: Send + Sync {
    fn listing_style(&self) -> ListingStyle {
        ListingStyle::Flat
    }

    /// Tells its files from those of any other. It must hold no credential.
    fn identity(&self) -> String;

    fn most_requests_ahead(&self) -> usize {
        REQUESTS_AHEAD
    }

    /// Called when a request that started then was refused. Tells whether the next may have other credentials.
    fn renews_credentials_from_before(&self, _start: Instant) -> bool {
        false
    }

    async fn look_up(&self, path: &str) -> Attempt<Entry>;

    /// `folder` is empty, or ends in `/`.
    async fn list(&self, folder: &str, token: Option<&str>) -> Attempt<Page>;

    /// Fills the front of `out`, which is not empty, and tells how much that is. It fails if the file is
    /// no longer the one that `pin` describes.
    async fn read(&self, path: &str, pin: &Pin, offset: u64, out: &mut [u8]) -> Attempt<usize>;
}
