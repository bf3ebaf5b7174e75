//! Which files of a source are read, said in few words.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::storage::kinds::extension;
use crate::storage::{Files, Kind, Listing, shown};
use crate::{Error, Result};

const WHAT: &str = "files that the spec names";

/// Paths are below the source, and one that ends in `/` stands for all that is in that folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::open) struct FileSpec {
    /// A file, a folder, a glob or a URL.
    pub path: PathBuf,
    /// If there are any, a file must have one of them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    extensions: BTreeSet<String>,
    /// If there are any, a file must be among them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    only: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    except: BTreeSet<String>,
}

fn extension_of(path: &str) -> &str {
    extension(path.rsplit('/').next().unwrap_or(path))
}

/// The folders that a file lies in, from the top, and then the file.
fn prefixes(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(slash, _)| &path[..=slash]).chain([path])
}

/// The fewest places that hold all of `inside`, and none of `outside`.
fn cover<T: AsRef<str>>(inside: &[T], outside: &[T]) -> BTreeSet<String> {
    let mixed: HashSet<_> = outside.iter().flat_map(|path| prefixes(path.as_ref())).collect();
    let found: BTreeSet<_> = inside
        .iter()
        .filter_map(|path| prefixes(path.as_ref()).find(|place| !mixed.contains(place)))
        .collect();
    found.into_iter().map(str::to_owned).collect()
}

impl FileSpec {
    /// The shortest spec that picks `files` from the listing of `path`.
    pub fn of(path: &Path, files: &Files) -> Self {
        let (extensions, only, except) = Default::default();
        let mut spec = Self { path: path.to_owned(), extensions, only, except };
        if files.left_out().next().is_none() {
            return spec;
        }
        for name in files.names() {
            if !spec.lists_extension_of(&name) {
                spec.extensions.insert(extension_of(&name).to_ascii_lowercase());
            }
        }
        // The extensions alone would let these in.
        let unwanted: Vec<_> =
            files.left_out().filter(|name| spec.lists_extension_of(name)).collect();
        let may_seem_mixed =
            files.are_declared && crate::storage::mixture::several_splits(files, false).is_some();
        if may_seem_mixed && unwanted.is_empty() {
            spec.only = cover(&files.names().collect::<Vec<_>>(), &[]);
        } else if !unwanted.is_empty() {
            let kept: Vec<_> = files.names().collect();
            let (only, except) = (cover(&kept, &unwanted), cover(&unwanted, &kept));
            if only.len() <= except.len() { spec.only = only } else { spec.except = except }
        }
        spec
    }

    fn lists_extension_of(&self, path: &str) -> bool {
        let own = extension_of(path);
        self.extensions.iter().any(|known| known.eq_ignore_ascii_case(own))
    }

    pub fn find(&self) -> Result<Files> {
        self.among(Listing::of(&self.path)?.files)
    }

    fn among(&self, mut files: Files) -> Result<Files> {
        let mut unseen: BTreeSet<_> = self.only.union(&self.except).map(String::as_str).collect();
        for path in files.names() {
            prefixes(&path).for_each(|place| _ = unseen.remove(place));
        }
        if let Some(place) = unseen.first() {
            let cause =
                format!("the spec names {place:?}, which is not there (a folder ends in `/`)");
            return Err(Error::at(shown(&self.path), cause));
        }
        let is_among =
            |list: &BTreeSet<String>, path: &str| prefixes(path).any(|place| list.contains(place));
        let is_wanted = |path: &str| {
            (self.extensions.is_empty() || self.lists_extension_of(path))
                && (self.only.is_empty() || is_among(&self.only, path))
                && !is_among(&self.except, path)
        };
        let others: Vec<_> =
            (0..files.len()).filter(|&number| !is_wanted(&files.name(number))).collect();
        files.remove(&others);
        files.require_some(&self.path, WHAT)
    }

    /// Like [`find`](Self::find), for the parts of one dataset. Unless the spec picks them, it
    /// fails as guessing
    /// does if one is missing or there twice, if they are of several splits, or if some may be outdated.
    pub fn find_parts(&self) -> Result<Files> {
        let listing = Listing::of(&self.path)?;
        if !self.only.is_empty() || !self.except.is_empty() {
            return self.among(listing.files);
        } else if listing.files.names().any(|name| Kind::of_name(&name) == Some(Kind::Parquet)) {
            listing.refuse_lake()?;
        }
        let files = self.among(listing.files)?;
        Listing { files: files.clone(), ..listing }.choose(WHAT, |_| true)?;
        Ok(files)
    }
}
