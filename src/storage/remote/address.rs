//! A URL, taken apart.

use std::sync::OnceLock;

use crate::error::require;
use crate::message::url::login_end;
use crate::{Error, Result};

pub(super) struct Address {
    pub scheme: String,
    pub user: String,
    pub password: String,
    /// A server or a bucket. For the Hub, it includes the repository and the revision.
    pub host: String,
    /// What follows the host, without escapes. Only a web server's `%2F` is kept, since it differs
    /// from `/` there.
    pub path: String,
    /// The path as it was written, and a web URL's query. They may be signed.
    pub raw_path: String,
    pub query: Option<String>,
    /// The commit that a revision on the Hub has turned out to be. It must outlive a `fork`.
    pub commit: OnceLock<String>,
}

pub(super) fn decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl Address {
    pub fn parse(url: &str) -> Result<Self> {
        let (scheme, rest) = url.split_once("://").ok_or_else(|| Error::config("it is no URL"))?;
        let (login, place) =
            login_end(rest).map_or(("", rest), |at| (&rest[..at], &rest[at + 1..]));
        require!(
            !login.contains('/'),
            "write `/` as %2F in the URL's password, and `@` as %40 in its path"
        );
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let scheme = scheme.to_ascii_lowercase();
        let is_web = matches!(&*scheme, "http" | "https");
        let with_query = place.split_once('?').filter(|_| is_web);
        let place = with_query.map_or(place, |(place, _)| place);
        let (host, path) = match &*scheme {
            "hf" => split_repository(place)?,
            _ => place.split_once('/').unwrap_or((place, "")),
        };
        require!(!host.is_empty() || scheme == "hdfs", "the URL names no host or bucket");
        // A request's path would lose it, and so name another key.
        require!(
            !matches!(&*scheme, "s3" | "s3a" | "az")
                || !path.split('/').any(|part| part == "." || part == ".."),
            "a key with `.` or `..` for a folder cannot be read; if none is meant, write the path without it"
        );
        let keeping_slashes = || decoded(&path.replace("%2F", "%252F").replace("%2f", "%252F"));
        Ok(Self {
            user: decoded(user),
            password: decoded(password),
            host: host.to_owned(),
            path: if is_web { keeping_slashes() } else { path.to_owned() },
            raw_path: path.to_owned(),
            query: with_query.map(|(_, query)| query.to_owned()),
            commit: OnceLock::new(),
            scheme,
        })
    }

    /// The scheme and the host, which hold no secret.
    pub fn origin(&self) -> String {
        format!("{}://{}", self.scheme, self.host)
    }
}

/// Splits `datasets/OWNER/NAME[@REVISION]/PATH` before the path.
fn split_repository(place: &str) -> Result<(&str, &str)> {
    let parts: Vec<_> = place.split('/').collect();
    // A model's name need have no owner, so its revision shows where it ends.
    if let (["models", ..], Some(at)) = (&parts[..], place.find('@')) {
        return Ok(place[at..]
            .split_once('/')
            .map_or((place, ""), |(own, path)| (&place[..at + own.len()], path)));
    }
    require!(
        matches!(parts[..], ["datasets", owner, name, ..] if !owner.is_empty() && !name.is_empty()),
        "write it as hf://datasets/OWNER/NAME/PATH, with @REVISION after the name if need be"
    );
    // The Hub's own revisions have slashes: refs/convert/parquet and refs/pr/7.
    let has_slashes =
        parts[2].ends_with("@refs") && matches!(parts[3..], ["convert" | "pr", _, ..]);
    let front = &parts[..if has_slashes { 5 } else { 3 }];
    let (repository, path) = place.split_at(front.join("/").len());
    Ok((repository, path.strip_prefix('/').unwrap_or(path)))
}
