//! Lists a folder: all of it, or an error.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use super::failure::Failure;
use super::host::Host;
use super::network::Pending;
use super::services::{Entry, ListingStyle, Page};

/// Where each folder takes a request of its own, this many are listed at once.
const FOLDERS_AT_ONCE: usize = 32;
/// So many pages in a row without a name are taken for a listing that would never end.
const MOST_EMPTY_PAGES: u32 = 10_000;

#[derive(Clone)]
struct PageRequest {
    /// Empty, or ending in `/`.
    folder: String,
    token: Option<String>,
    empty_pages: u32,
}

impl PageRequest {
    fn first(folder: &str) -> Self {
        Self { folder: folder.to_owned(), token: None, empty_pages: 0 }
    }

    fn start(&self, host: &Arc<Host>) -> io::Result<Pending<Arc<Page>>> {
        let (host, Self { folder, token, .. }) = (Arc::clone(host), self.clone());
        Ok(Pending::start(async move { host.list(&folder, token.as_deref()).await.map(Arc::new) })?)
    }

    fn after(self, page: &Page) -> io::Result<Option<Self>> {
        let empty_pages = if page.entries.is_empty() { self.empty_pages + 1 } else { 0 };
        match &page.next {
            None => Ok(None),
            next if *next == self.token || empty_pages > MOST_EMPTY_PAGES => {
                Err(Failure::permanent("the server's listing never ends").into())
            }
            next => Ok(Some(Self { token: next.clone(), empty_pages, ..self })),
        }
    }
}

/// Shows `visit` what is under `root`, by its path below that. Where folders are listed one by one,
/// its answer tells whether to enter one. A root that does not exist is empty.
pub(super) fn walk(
    host: &Arc<Host>,
    root: &str,
    visit: &mut dyn FnMut(&str, Entry) -> bool,
) -> io::Result<()> {
    let (mut waiting, mut running) = (VecDeque::from([PageRequest::first(root)]), VecDeque::new());
    loop {
        while running.len() < FOLDERS_AT_ONCE
            && let Some(request) = waiting.pop_front()
        {
            running.push_back((request.start(host)?, request));
        }
        let Some((pending, request)) = running.pop_front() else { return Ok(()) };
        let is_start = request.folder == root && request.token.is_none();
        let page = match pending.wait()? {
            Ok(page) => page,
            Err(failure) if is_start && is_missing_folder(&failure) => return Ok(()),
            Err(failure) if request.folder == root => return Err(failure.into()),
            Err(failure) => {
                let text = format!("listing {}: {}", &request.folder[root.len()..], failure.text);
                return Err(Failure { text, ..failure }.into());
            }
        };
        for (path, entry) in &page.entries {
            let Some(below) = path.strip_prefix(root) else { continue };
            let enters = visit(below, *entry);
            if enters && host.listing_style == ListingStyle::Tree && matches!(entry, Entry::Folder)
            {
                waiting.push_back(PageRequest::first(&format!("{path}/")));
            }
        }
        waiting.extend(request.after(&page)?);
    }
}

/// Whether anything is under a prefix of a bucket.
pub(super) fn has_entries(host: &Arc<Host>, folder: &str) -> io::Result<bool> {
    let mut next = Some(PageRequest::first(folder));
    while let Some(request) = next {
        let page = match request.start(host)?.wait()? {
            Err(failure) if is_missing_folder(&failure) => return Ok(false),
            page => page?,
        };
        if !page.entries.is_empty() {
            return Ok(true);
        }
        next = request.after(&page)?;
    }
    Ok(false)
}

/// A missing bucket or repository is an error of its own.
fn is_missing_folder(failure: &Failure) -> bool {
    let is_folder = |code| matches!(code, "FileNotFoundException" | "EntryNotFound");
    failure.kind == io::ErrorKind::NotFound && failure.code.as_deref().is_none_or(is_folder)
}
