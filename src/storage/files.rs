//! A sorted list of files, with all their paths in one buffer.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};

use super::litter::HUDI_FOLDER;
#[cfg(feature = "_remote")]
use super::remote::{self, Found};
use super::{File, local, pattern};
use crate::disk_store::Identity;
use crate::error::require;
use crate::message::url::shown;
use crate::{Ahead, Error, Result};

#[derive(Clone)]
enum Root {
    Local(PathBuf),
    #[cfg(feature = "_remote")]
    Remote(remote::Folder),
}

impl Root {
    /// The same, without what it knows of the files in a list.
    fn emptied(&self) -> Self {
        match self {
            Self::Local(_) => self.clone(),
            #[cfg(feature = "_remote")]
            Self::Remote(folder) => Self::Remote(folder.emptied()),
        }
    }
}

/// The files that a source names, in byte order of their paths.
///
/// Hidden files and folders, `__MACOSX` and `Thumbs.db` are left out. Links are followed, except in
/// loops.
///
/// ```
/// use batchwell::storage::Files;
/// let sources = Files::find("src/storage/*.rs", |_| true)?;
/// assert_eq!(sources.name(0), "compression.rs");
/// assert!(sources.open(0)?.len() > 0);
/// # Ok::<(), batchwell::BoxError>(())
/// ```
#[derive(Clone)]
pub struct Files {
    root: Root,
    names: Vec<u8>,
    /// Each name's start in the upper 48 bits, and its length in the lower 16.
    spans: Vec<u64>,
    /// The same of the files that have been taken out of the list.
    left_out: Vec<u64>,
    /// The folders directly under the root, even empty ones.
    folders: Vec<Vec<u8>>,
    /// Names that start from here on in `names` were found in a folder. Those before were spelled out.
    first_found: usize,
    is_whole_folder: bool,
    has_hudi_folder: bool,
    /// Whether the one name stands for data in memory, and is no file.
    is_standing_in: bool,
    /// Whether the dataset itself lists these as one split, whatever their names suggest.
    pub(crate) are_declared: bool,
}

impl Files {
    /// Lists a source. Within a folder, only files whose relative path passes `keep` are listed;
    /// one that is named outright always is.
    ///
    /// # Errors
    /// If the source does not exist or cannot be listed. The list may be empty.
    pub fn find(source: impl AsRef<Path>, keep: impl Fn(&str) -> bool) -> Result<Self> {
        let source = source.as_ref();
        require!(!source.as_os_str().is_empty(), "the path is empty");
        let text = source.to_str().filter(|_| !source.exists());
        let mut files = match text {
            Some(url) if url.contains("://") => Self::find_remote(url, &keep)?,
            _ => match text.and_then(pattern::split_at_pattern) {
                Some((folder, rest)) => {
                    Self::under(Root::Local(folder.into())).matching(rest, &keep)?
                }
                None if source.is_dir() => {
                    Self::under(Root::Local(source.into())).with_all(&|_| true, &keep)?
                }
                None => {
                    source.metadata().map_err(|cause| Error::at(source.display(), cause))?;
                    let folder = source.parent().unwrap_or(Path::new(""));
                    let mut files = Self::under(Root::Local(folder.into()));
                    files.push(source.file_name().unwrap_or_default().as_encoded_bytes());
                    files
                }
            },
        };
        let names = &files.names;
        files.spans.sort_unstable_by_key(|&span| name_at(names, span));
        #[cfg(feature = "_remote")]
        files.refuse_twins()?;
        files.spans.dedup_by_key(|span| name_at(names, *span));
        files.folders.sort_unstable();
        files.folders.dedup();
        Ok(files)
    }

    /// Makes an empty list an error that says `what` was looked for in `source`.
    pub(crate) fn require_some(self, source: &Path, what: &str) -> Result<Self> {
        match self.is_empty() {
            true => Err(Error::data(format_args!("{}: found no {what}", shown(source)))),
            false => Ok(self),
        }
    }

    #[cfg(not(feature = "_remote"))]
    fn find_remote(url: &str, _: &dyn Fn(&str) -> bool) -> Result<Self> {
        let url = shown(Path::new(url));
        Err(Error::config(format_args!("{url}: reading a URL needs batchwell's `remote` feature")))
    }

    #[cfg(feature = "_remote")]
    fn find_remote(url: &str, keep: &dyn Fn(&str) -> bool) -> Result<Self> {
        match remote::find(url)? {
            Found::Pattern(folder, rest) => Self::under(Root::Remote(folder)).matching(&rest, keep),
            Found::Folder(folder) => Self::under(Root::Remote(folder)).with_all(&|_| true, keep),
            Found::File(folder, name, listed) => {
                let mut files = Self::under(Root::Remote(folder));
                files.push_remote(name.as_bytes(), listed);
                Ok(files)
            }
        }
    }

    /// A bucket may have both `a/b` and `a//b`, of which only one could be kept.
    #[cfg(feature = "_remote")]
    fn refuse_twins(&self) -> Result<()> {
        let Root::Remote(folder) = &self.root else { return Ok(()) };
        let is_odd = |index: usize| folder.has_odd_key(self.spans[index]);
        let is_twin = |&index: &usize| {
            self.name_bytes(index - 1) == self.name_bytes(index)
                && (is_odd(index - 1) || is_odd(index))
        };
        (1..self.len()).find(is_twin).map_or(Ok(()), |index| {
            let cause = "another key differs from it only by a doubled slash; remove one of them";
            Err(Error::at(self.describe(index), cause))
        })
    }

    fn under(root: Root) -> Self {
        Self {
            root,
            names: Vec::new(),
            spans: Vec::new(),
            left_out: Vec::new(),
            folders: Vec::new(),
            first_found: usize::MAX,
            is_whole_folder: false,
            has_hudi_folder: false,
            is_standing_in: false,
            are_declared: false,
        }
    }

    /// A folder is read only if its path passes `enter`, unless a listing gives all at once.
    fn with_all(
        mut self,
        enter: &dyn Fn(&str) -> bool,
        keep: &dyn Fn(&str) -> bool,
    ) -> Result<Self> {
        self.first_found = self.names.len();
        self.is_whole_folder = true;
        match self.root.emptied() {
            Root::Local(folder) => local::walk(&folder, enter, &mut |path| {
                if self.sort_out(path, keep) {
                    self.push(path);
                }
            })?,
            #[cfg(feature = "_remote")]
            Root::Remote(folder) => folder.walk(enter, &mut |path, listed| {
                if self.sort_out(path, keep) {
                    self.push_remote(path, listed);
                }
            })?,
        }
        Ok(self)
    }

    /// Notes a path that is a top folder, and tells whether it is a file to be listed.
    fn sort_out(&mut self, path: &[u8], keep: &dyn Fn(&str) -> bool) -> bool {
        if path == HUDI_FOLDER.as_bytes() {
            self.has_hudi_folder = true;
            return false;
        }
        let Some(folder) = path.strip_suffix(b"/") else {
            return !path.is_empty() && keep(&String::from_utf8_lossy(path));
        };
        self.folders.extend((!folder.contains(&b'/')).then(|| folder.to_vec()));
        false
    }

    fn matching(mut self, pattern: &str, keep: &dyn Fn(&str) -> bool) -> Result<Self> {
        let mut globs = Vec::new();
        let names = pattern::expand_braces(pattern)?;
        // Asking a store about each of thousands of shards would be slow, so the first speaks for all.
        #[cfg(feature = "_remote")]
        let may_be_folders = match (&self.root, names.iter().find(|name| !pattern::is_glob(name))) {
            (Root::Remote(root), Some(first)) => root.has_folder(first)?,
            _ => false,
        };
        for name in names {
            let is_folder = match &self.root {
                Root::Local(root) => root.join(&name).is_dir(),
                #[cfg(feature = "_remote")]
                Root::Remote(root) => may_be_folders && root.has_folder(&name)?,
            };
            if !pattern::is_glob(&name) && !is_folder {
                if let Some(path) = self.local_root().map(|root| root.join(&name)) {
                    path.metadata().map_err(|cause| Error::at(path.display(), cause))?;
                }
                self.push(name.as_bytes());
                continue;
            }
            globs.push(name);
        }
        if !globs.is_empty() {
            let globs = pattern::Globs::new(&globs)?;
            self = self.with_all(&|folder| globs.may_match_in(folder), &|path| {
                globs.matches(path) && keep(path)
            })?;
            self.folders.clear();
            self.is_whole_folder = false;
        }
        Ok(self)
    }

    /// An empty list with the same root, for names that come from elsewhere.
    pub(crate) fn emptied(&self) -> Self {
        // A later change of the current folder must not move the files that a table in memory names.
        let current = self.is_standing_in.then(std::env::current_dir).and_then(Result::ok);
        Self::under(current.map_or_else(|| self.root.emptied(), Root::Local))
    }

    /// The commit of the Hub's repository that they were listed from.
    #[cfg(feature = "hub")]
    pub(super) fn hub_commit(&self) -> Option<&str> {
        if let Root::Remote(folder) = &self.root { folder.hub_commit() } else { None }
    }

    /// One name in the current folder, for data that is in no file.
    pub(crate) fn standing_in(name: &str) -> Self {
        let mut files = Self { is_standing_in: true, ..Self::under(Root::Local(PathBuf::new())) };
        files.push(name.as_bytes());
        files
    }

    /// Adds a path from a list, which has Windows's separators if it was written there.
    pub(crate) fn push_written(&mut self, path: &[u8]) {
        self.push(
            &path.iter().map(|&byte| if byte == b'\\' { b'/' } else { byte }).collect::<Vec<_>>(),
        );
    }

    pub(crate) fn push(&mut self, name: &[u8]) {
        #[cfg(feature = "_remote")]
        return self.push_remote(name, remote::Listed::default());
        #[cfg(not(feature = "_remote"))]
        self.push_name(name);
    }

    #[cfg(feature = "_remote")]
    fn push_remote(&mut self, name: &[u8], listed: remote::Listed) {
        let span = self.push_name(name);
        if let Root::Remote(folder) = &mut self.root {
            folder.add(span, listed);
        }
    }

    fn push_name(&mut self, name: &[u8]) -> u64 {
        // No system opens a longer path, so cutting it changes one error into another.
        let name = &name[..name.len().min(0xFFFF)];
        let span = (self.names.len() as u64) << 16 | name.len() as u64;
        self.spans.push(span);
        self.names.extend_from_slice(name);
        span
    }

    /// Takes out the files with these indices, which must be in order.
    pub(crate) fn remove(&mut self, indices: &[usize]) {
        let mut numbers = 0..;
        let is_named =
            |_: &mut u64| numbers.next().is_some_and(|n| indices.binary_search(&n).is_ok());
        self.left_out.extend(self.spans.extract_if(.., is_named));
    }

    /// Keeps only the files whose paths pass, even of those that were named outright.
    pub(crate) fn narrow_to(&mut self, mut keep: impl FnMut(&str) -> bool) {
        let others: Vec<_> = (0..self.len()).filter(|&number| !keep(&self.name(number))).collect();
        self.remove(&others);
        self.is_whole_folder = false;
    }

    /// Keeps the files with these indices, in this order. One may come several times.
    pub(crate) fn select(&mut self, indices: &[usize]) {
        self.spans = indices.iter().map(|&index| self.spans[index]).collect();
        self.is_whole_folder = false;
    }

    pub(super) fn forget_folder(&mut self, name: &str) {
        self.folders.retain(|own| own != name.as_bytes());
    }

    /// Whether a local file is one of these, by whichever path.
    pub(crate) fn has_local(&self, path: &Path) -> bool {
        /// Up to this many files are all resolved. In a longer list only those of the same name are, so a link
        /// under another name is missed.
        const FILES_FOLLOWED: usize = 4096;
        let Ok(wanted) = path.canonicalize() else { return false };
        let names =
            [path, &wanted].map(|own| own.file_name().unwrap_or_default().as_encoded_bytes());
        let may_be = |index: &usize| {
            self.len() <= FILES_FOLLOWED
                || names.iter().any(|name| self.name_bytes(*index).ends_with(name))
        };
        let mut paths = (0..self.len()).filter(may_be).filter_map(|index| self.local_path(index));
        paths.any(|own| own.canonicalize().is_ok_and(|own| own == wanted))
    }

    /// Keeps the files whose paths pass, and those that were named outright.
    pub(crate) fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        let Self { names, spans, first_found, left_out, .. } = self;
        left_out.extend(spans.extract_if(.., |&mut span| {
            (span >> 16) as usize >= *first_found
                && !keep(&String::from_utf8_lossy(name_at(names, span)))
        }));
    }

    /// The paths that were listed, and have been taken out since.
    pub(crate) fn left_out(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.left_out.iter().map(|&span| String::from_utf8_lossy(name_at(&self.names, span)))
    }

    /// The number of the file with this path, in a list that is still in order.
    pub(crate) fn position(&self, path: &str) -> Option<usize> {
        self.spans.binary_search_by_key(&path.as_bytes(), |&span| name_at(&self.names, span)).ok()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = Cow<'_, str>> {
        (0..self.len()).map(|index| self.name(index))
    }

    /// Each file's length. It is 0 for one that cannot be opened, which is reported when it is read.
    pub(crate) fn sizes(&self) -> Vec<u64> {
        self.lens(&(0..self.len()).collect::<Vec<_>>()).map(|len| len.unwrap_or(0)).collect()
    }

    /// Whether the source spelled out this file, as `a.csv` and `{a,b}.csv` do, and no folder or glob led to it.
    pub(crate) fn is_named_outright(&self, index: usize) -> bool {
        ((self.spans[index] >> 16) as usize) < self.first_found
    }

    /// Whether the source was a folder, and no file or pattern.
    pub(crate) fn is_whole_folder(&self) -> bool {
        self.is_whole_folder
    }

    pub(super) fn has_hudi_folder(&self) -> bool {
        self.has_hudi_folder
    }

    pub(crate) fn folders(&self) -> &[Vec<u8>] {
        &self.folders
    }

    /// The number of files.
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    pub(crate) fn name_bytes(&self, index: usize) -> &[u8] {
        name_at(&self.names, self.spans[index])
    }

    /// A file's path below the folder that was listed, with `/` between its parts.
    pub fn name(&self, index: usize) -> Cow<'_, str> {
        String::from_utf8_lossy(self.name_bytes(index))
    }

    /// A file's whole path or URL, for messages. It holds no password.
    pub fn describe(&self, index: usize) -> String {
        match &self.root {
            Root::Local(folder) => {
                local::join(folder, self.name_bytes(index)).display().to_string()
            }
            #[cfg(feature = "_remote")]
            Root::Remote(folder) => folder.describe(&self.name(index)),
        }
    }

    /// Opens a file.
    ///
    /// # Errors
    /// If that fails, or the file is only a Git LFS pointer. The error does not name the file: see
    /// [`describe`](Self::describe).
    pub fn open(&self, index: usize) -> io::Result<File> {
        self.open_as_it_is(index)?.unless_lfs_pointer()
    }

    fn open_as_it_is(&self, index: usize) -> io::Result<File> {
        match &self.root {
            Root::Local(folder) => File::local(&local::join(folder, self.name_bytes(index))),
            #[cfg(feature = "_remote")]
            Root::Remote(_) => self.open_all(&[index]).remove(0),
        }
    }

    /// Opens a few files, waiting for remote ones side by side.
    pub(super) fn open_all(&self, indices: &[usize]) -> Vec<io::Result<File>> {
        match &self.root {
            Root::Local(_) => indices.iter().map(|&index| self.open_as_it_is(index)).collect(),
            #[cfg(feature = "_remote")]
            Root::Remote(folder) => {
                let file = |&index: &usize| (self.spans[index], self.name(index).into_owned());
                let objects = folder.open_all(&indices.iter().map(file).collect::<Vec<_>>());
                objects.into_iter().map(|object| object.map(File::remote)).collect()
            }
        }
    }

    #[cfg_attr(not(feature = "_remote"), allow(unused_variables))]
    pub(crate) fn fetch_front(&self, index: usize, bytes: u64) -> Ahead {
        match &self.root {
            Root::Local(_) => Ahead::default(),
            #[cfg(feature = "_remote")]
            Root::Remote(folder) => folder.fetch_front(self.spans[index], &self.name(index), bytes),
        }
    }

    /// None if the file cannot be looked at, or if nothing would show a change of it.
    pub(crate) fn identity(&self, index: usize) -> Option<Identity> {
        match &self.root {
            Root::Local(folder) => local::identity(&local::join(folder, self.name_bytes(index))),
            #[cfg(feature = "_remote")]
            Root::Remote(folder) => {
                let file = (self.spans[index], self.name(index).into_owned());
                folder.open_all(&[file]).remove(0).ok()?.identity
            }
        }
    }

    /// Folders under which the names of all [identities](Self::identity) lie: one for the paths that are
    /// given from the root, and one for those that a list gives in full.
    pub(crate) fn common_places(&self) -> Vec<String> {
        let mut common = [None::<&[u8]>; 2];
        for name in (0..self.len()).map(|index| self.name_bytes(index)) {
            let so_far = common[usize::from(name.starts_with(b"/"))].get_or_insert(name);
            *so_far =
                &name[..so_far.iter().zip(name).take_while(|(own, other)| own == other).count()];
        }
        let place = |start: &[u8]| {
            let folder = &start[..memchr::memrchr(b'/', start).map_or(0, |at| at + 1)];
            match &self.root {
                Root::Local(root) => local::absolute(&local::join(root, folder).join(".")),
                #[cfg(feature = "_remote")]
                Root::Remote(root) => Some(root.name_of(&String::from_utf8_lossy(folder))),
            }
        };
        common.into_iter().flatten().filter_map(place).collect()
    }

    /// Whether [`identity`](Self::identity) needs no request.
    #[cfg_attr(not(feature = "_remote"), allow(unused_variables))]
    pub(crate) fn is_looked_up(&self, index: usize) -> bool {
        match &self.root {
            Root::Local(_) => true,
            #[cfg(feature = "_remote")]
            Root::Remote(folder) => folder.is_looked_up(self.spans[index], &self.name(index)),
        }
    }

    pub(crate) fn local_root(&self) -> Option<&Path> {
        match &self.root {
            Root::Local(folder) => Some(folder),
            #[cfg(feature = "_remote")]
            Root::Remote(_) => None,
        }
    }

    pub(crate) fn local_path(&self, index: usize) -> Option<PathBuf> {
        Some(local::join(self.local_root()?, self.name_bytes(index)))
    }

    /// A fingerprint of the names, which does not depend on where the folder is.
    pub fn fingerprint(&self) -> u64 {
        let hashes =
            (0..self.len()).map(|index| twox_hash::XxHash3_64::oneshot(self.name_bytes(index)));
        crate::order::fingerprint(hashes)
    }

    /// The memory that the list takes.
    pub fn held_bytes(&self) -> u64 {
        let versions = match &self.root {
            Root::Local(_) => 0,
            #[cfg(feature = "_remote")]
            Root::Remote(folder) => folder.held_bytes(),
        };
        (self.names.len() + 8 * (self.spans.len() + self.left_out.len())) as u64 + versions
    }
}

fn name_at(names: &[u8], span: u64) -> &[u8] {
    &names[(span >> 16) as usize..][..(span & 0xFFFF) as usize]
}

impl std::fmt::Debug for Files {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Files").field("len", &self.len()).finish_non_exhaustive()
    }
}
