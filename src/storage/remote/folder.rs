//! The root of a list of remote files, and the version that each of them must keep.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::failure::Attempt;
use super::host::Host;
use super::member::{FileVersions, Member};
use super::network::Pending;
use super::probe::{has_folder, prefix_of};
use super::services::Entry;
use super::version::{Pin, Version};
use super::{Object, listing, stored};
use crate::memory::{self, Recycler};
use crate::storage::litter::{HUDI_FOLDER, is_litter};
use crate::{Ahead, DiskStore, Error, Result};

/// What a file is expected to have before any has been looked up.
const FIRST_GUESS_BYTES: u64 = 1 << 20;

/// What is known of a file when its name is added to a list.
#[derive(Default)]
pub(in crate::storage) struct Listed {
    pub(super) version: Option<Version>,
    /// Its whole key, if that has a doubled slash. Its name has none, as in a copy on a disk.
    pub(super) key: Option<String>,
}

#[derive(Clone)]
pub(in crate::storage) struct Folder {
    host: Arc<Host>,
    /// Empty, or ending in `/`.
    prefix: String,
    files: Arc<FileVersions>,
    /// A running mean of the lengths that look-ups have given.
    typical_len: Arc<AtomicU64>,
    /// Keeps the files' bytes in the store.
    _claim: Option<DiskStore>,
}

impl Folder {
    #[cfg(feature = "hub")]
    pub fn hub_commit(&self) -> Option<&str> {
        self.host.address.commit.get().map(String::as_str)
    }

    pub(super) fn new(host: &Arc<Host>, path: &str) -> Self {
        Self::for_files_under(path, host, path)
    }

    /// The folder at `path`, of which only what is at or under `wanted` will be read.
    pub(super) fn for_files_under(wanted: &str, host: &Arc<Host>, path: &str) -> Self {
        Self {
            _claim: host
                .disk
                .as_ref()
                .map(|disk| disk.claiming(stored::STORED_AS, &host.name_of(wanted))),
            host: Arc::clone(host),
            prefix: prefix_of(path),
            files: Arc::default(),
            typical_len: Arc::new(FIRST_GUESS_BYTES.into()),
        }
    }

    /// The same folder, with no file added yet.
    pub fn emptied(&self) -> Self {
        Self::new(&self.host, &self.prefix)
    }

    pub fn add(&mut self, id: u64, Listed { version, key }: Listed) {
        let files = Arc::make_mut(&mut self.files);
        // The store on disk needs a tag, which a look-up may give where a listing has none.
        let version = version.filter(|version| version.tag.is_some() || self.host.disk.is_none());
        files.pins.push((id, Pin::new(version)));
        files.odd_keys.extend(key.map(|key| (id, key)));
    }

    pub fn has_odd_key(&self, id: u64) -> bool {
        self.files.odd_keys.contains_key(&id)
    }

    pub fn held_bytes(&self) -> u64 {
        size_of_val(&*self.files.pins) as u64
    }

    pub fn describe(&self, name: &str) -> String {
        format!("{}/{}{name}", self.host.address.origin(), self.prefix)
    }

    /// What the identities of files under a path start with.
    pub fn name_of(&self, path: &str) -> String {
        self.host.name_of(&format!("{}{path}", self.prefix))
    }

    pub fn has_folder(&self, name: &str) -> Result<bool> {
        has_folder(&self.host, &format!("{}{name}", self.prefix))
            .map_err(|cause| Error::at(self.describe(name), cause))
    }

    /// Calls `visit` as the local `walk` does for a copy on a disk, but only with the top folders.
    pub fn walk(
        &self,
        enter: &dyn Fn(&str) -> bool,
        visit: &mut dyn FnMut(&[u8], Listed),
    ) -> Result<()> {
        let fail = |cause: io::Error| Error::at(self.describe(""), cause);
        let mut last_top = String::new();
        let mut visit_entry = |path: &str, entry: Entry| {
            // Hadoop marks a folder in a bucket with an empty object that is named so.
            let marked = path.strip_suffix("_$folder$");
            let entry = if marked.is_some() || path.ends_with('/') { Entry::Folder } else { entry };
            let tidy = prefix_of(marked.unwrap_or(path));
            let (name, top) = (tidy.trim_end_matches('/'), tidy.split_inclusive('/').next());
            let is_wanted = |path: &str| !path.split('/').any(|part| is_litter(part.as_bytes()));
            if tidy.split_inclusive('/').any(|part| part == HUDI_FOLDER) {
                visit(HUDI_FOLDER.as_bytes(), Listed::default());
            }
            // A bucket has no folders but those that its keys imply.
            if let Some(top) = top.filter(|&top| top != last_top && is_wanted(top))
                && (top != tidy || matches!(entry, Entry::Folder))
            {
                visit(top.as_bytes(), Listed::default());
                top.clone_into(&mut last_top);
            }
            match entry {
                Entry::File(version) if is_wanted(name) => {
                    let key = (name != path).then(|| format!("{}{path}", self.prefix));
                    visit(name.as_bytes(), Listed { version, key });
                    false
                }
                Entry::File(_) => false,
                Entry::Folder => is_wanted(name) && enter(name),
            }
        };
        listing::walk(&self.host, &self.prefix, &mut visit_entry).map_err(fail)
    }

    fn member(&self, id: u64, name: &str) -> Member {
        let number = self.files.pins.partition_point(|(other, _)| *other < id);
        let path = match self.files.odd_keys.get(&id) {
            Some(key) => key.as_str().into(),
            None => format!("{}{}", self.prefix, prefix_of(name).trim_end_matches('/')).into(),
        };
        Member { host: Arc::clone(&self.host), path, files: Arc::clone(&self.files), number }
    }

    /// Opens files, looking them up side by side.
    pub fn open_all(&self, files: &[(u64, String)]) -> Vec<io::Result<Object>> {
        let start = |(id, name): &(u64, String)| {
            let member = self.member(*id, name);
            let (own, typical_len) = (member.clone(), Arc::clone(&self.typical_len));
            let look_up = async move { own.look_up(&typical_len).await };
            (member.pin().version().is_none().then(|| Pending::start(look_up)), member)
        };
        let finish = |(pending, member): (Option<Attempt<Pending<()>>>, Member)| {
            if let Some(pending) = pending {
                pending?.wait()??;
            }
            Ok(Object::new(member))
        };
        let started: Vec<_> = files.iter().map(start).collect();
        started.into_iter().map(finish).collect()
    }

    pub fn is_looked_up(&self, id: u64, name: &str) -> bool {
        self.member(id, name).pin().version().is_some()
    }

    /// Starts to fetch up to `bytes` from the front of a file.
    pub fn fetch_front(&self, id: u64, name: &str, bytes: u64) -> Ahead {
        let member = self.member(id, name);
        if member.pin().version().is_some() {
            return Object::new(member).fetch_ahead(0..bytes);
        }
        let (recycler, typical_len) = (Recycler::current(), Arc::clone(&self.typical_len));
        let pending = Pending::start(async move {
            let turn = member.host.turn_ahead().await?;
            member.look_up(&typical_len).await?;
            drop(turn);
            Ok(memory::charging(&recycler, || Object::new(member).fetch_ahead(0..bytes)))
        });
        Ahead::new(pending, self.typical_len.load(Relaxed).min(bytes))
    }
}
