//! Asks what a path is.

use super::host::Host;
use super::listing::has_entries;
use super::network::Pending;
use super::services::{Entry, ListingStyle};
use std::io::{self, ErrorKind};
use std::sync::Arc;

/// A folder's path without doubled slashes, and with one at its end unless it is empty.
pub(super) fn prefix_of(path: &str) -> String {
    path.split('/').filter(|part| !part.is_empty()).flat_map(|part| [part, "/"]).collect()
}

/// A bucket that may not be listed says "permission denied" for a key that it lacks.
pub(super) fn is_absent(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::NotFound | ErrorKind::PermissionDenied | ErrorKind::InvalidInput
    )
}

pub(super) fn look_up(host: &Arc<Host>, path: &str) -> io::Result<Entry> {
    let (host, path) = (Arc::clone(host), path.to_owned());
    Ok(Pending::start(async move { host.look_up(&path).await })?.wait()??)
}

pub(super) fn has_folder(host: &Arc<Host>, path: &str) -> io::Result<bool> {
    let found = match host.listing_style {
        ListingStyle::Unlisted => Ok(false),
        ListingStyle::Flat => has_entries(host, &prefix_of(path)),
        ListingStyle::Tree => look_up(host, path).map(|entry| matches!(entry, Entry::Folder)),
    };
    found.or_else(|error| if is_absent(&error) { Ok(false) } else { Err(error) })
}
