//! Whether a URL names a file, a folder or a pattern.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use super::Folder;
use super::folder::Listed;
use super::host::Host;
use super::probe::{has_folder, is_absent, look_up, prefix_of};
use super::services::{Entry, ListingStyle};
use crate::message::url::shown;
use crate::storage::pattern;
use crate::{Error, Result};

pub(in crate::storage) enum Found {
    File(Folder, String, Listed),
    Folder(Folder),
    Pattern(Folder, String),
}

/// As on a disk, a name that exists is taken as it stands, even if it has brackets.
pub(in crate::storage) fn find(url: &str) -> Result<Found> {
    let fail = |cause: crate::BoxError| Error::at(shown(url.as_ref()), cause);
    let host = Host::connect(url).map_err(|cause| fail(cause.into()))?;
    classify(&host).map_err(|cause| fail(cause.into()))
}

fn classify(host: &Arc<Host>) -> io::Result<Found> {
    let path = &*host.address.path;
    let Some((folder, rest)) = pattern::split_at_pattern(path) else {
        return Ok(literal(host, path)?.unwrap_or_else(|| Found::Folder(Folder::new(host, path))));
    };
    let as_pattern = || Found::Pattern(Folder::new(host, folder), rest.to_owned());
    // Braces are how files on a web server are named, so asking would only cost time.
    if host.listing_style == ListingStyle::Unlisted && !pattern::is_glob(rest) {
        return Ok(as_pattern());
    }
    match literal(host, path) {
        Ok(Some(found)) => Ok(found),
        Ok(None) if host.listing_style == ListingStyle::Flat && has_folder(host, path)? => {
            Ok(Found::Folder(Folder::new(host, path)))
        }
        Err(error) if !is_absent(&error) => Err(error),
        _ => Ok(as_pattern()),
    }
}

/// None if there is no such entry, though a bucket may still have keys under it.
fn literal(host: &Arc<Host>, path: &str) -> io::Result<Option<Found>> {
    if path.is_empty() || path.ends_with('/') {
        return Ok(None);
    }
    let is_prefix =
        || Ok::<_, io::Error>(host.listing_style == ListingStyle::Flat && has_folder(host, path)?);
    let folder = || Ok(Some(Found::Folder(Folder::new(host, path))));
    let tidy = prefix_of(path);
    let tidy = tidy.trim_end_matches('/');
    match look_up(host, path) {
        Ok(Entry::Folder) => folder(),
        // Some tools mark a folder with an empty object of its name.
        Ok(Entry::File(Some(version))) if version.len == 0 && is_prefix()? => folder(),
        Ok(Entry::File(version)) => {
            let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
            let listed = Listed { version, key: (tidy != path).then(|| path.to_owned()) };
            Ok(Some(Found::File(
                Folder::for_files_under(path, host, folder),
                name.to_owned(),
                listed,
            )))
        }
        // A doubled slash is more often a slip than a part of the key.
        Err(error) if is_absent(&error) && tidy != path => literal(host, tidy),
        Err(error) if error.kind() == ErrorKind::PermissionDenied && is_prefix()? => folder(),
        Err(error)
            if error.kind() == ErrorKind::NotFound
                && host.listing_style != ListingStyle::Unlisted =>
        {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
