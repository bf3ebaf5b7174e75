//! What lies in each folder of a source, from one pass over its listing.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::Read;
use std::path::PathBuf;

use crate::storage::kinds::{extension, without_compression};
use crate::storage::{Files, Kind, Listing, Sequential};
use crate::{Error, Result};

/// Of the files that are neither pictures nor sound, a folder's first few of each extension are remembered.
pub(super) const OTHERS_KEPT: usize = 64;
const MOST_TEXT_BYTES: u64 = 1 << 30;

/// A folder's path is from the root, and ends in a slash. The root's own is empty.
pub(super) struct Tree<'a> {
    pub listing: &'a Listing,
    pub files: &'a Files,
    pub folders: BTreeMap<String, Folder>,
}

/// The files right in a folder, by their numbers.
#[derive(Default)]
pub(super) struct Folder {
    pub first_picture: Option<usize>,
    pub has_sound: bool,
    /// By extension, in small letters.
    others: BTreeMap<String, Vec<usize>>,
}

impl Folder {
    pub fn firsts(&self, extension: &str) -> &[usize] {
        self.others.get(extension).map_or(&[], Vec::as_slice)
    }
}

/// A path's folder, and its name.
pub(super) fn folder_and_name(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

pub(super) fn stem(path: &str) -> &str {
    path.strip_suffix(extension(folder_and_name(path).1))
        .and_then(|own| own.strip_suffix('.'))
        .unwrap_or(path)
}

impl<'a> Tree<'a> {
    pub fn of(listing: &'a Listing) -> Self {
        let (files, mut folders) = (&listing.files, BTreeMap::<String, Folder>::new());
        let place = |number| {
            let path = files.name_bytes(number);
            let dot = memchr::memrchr(b'.', path).unwrap_or(0);
            (&path[..memchr::memrchr(b'/', path).unwrap_or(0)], &path[dot..])
        };
        let mut alike = 0;
        for number in 0..files.len() {
            // Nearly every file of a large source is like the one before it.
            alike = if number > 0 && place(number) == place(number - 1) { alike + 1 } else { 0 };
            if alike >= OTHERS_KEPT {
                continue;
            }
            let path = files.name(number);
            let folder = folders.entry(folder_and_name(&path).0.to_owned()).or_default();
            match Kind::of_name(&path) {
                Some(Kind::Picture) => _ = folder.first_picture.get_or_insert(number),
                Some(Kind::Audio) => folder.has_sound = true,
                _ => {
                    let own = folder
                        .others
                        .entry(extension(without_compression(&path)).to_ascii_lowercase())
                        .or_default();
                    own.extend((own.len() < OTHERS_KEPT).then_some(number));
                }
            }
        }
        Self { listing, files, folders }
    }

    /// The first few files of an extension in each folder, with their paths.
    pub fn with_extension(&self, extension: &str) -> impl Iterator<Item = (usize, Cow<'a, str>)> {
        let numbers = self.folders.values().flat_map(move |folder| folder.firsts(extension));
        numbers.map(|&number| (number, self.files.name(number)))
    }

    /// A folder and those in it.
    pub fn below<'t>(&'t self, folder: &'t str) -> impl Iterator<Item = &'t Folder> {
        let later = self.folders.range(folder.to_owned()..);
        later.take_while(move |(path, _)| path.starts_with(folder)).map(|(_, own)| own)
    }

    pub fn has_pictures(&self, folder: &str) -> bool {
        self.below(folder).any(|own| own.first_picture.is_some())
    }

    pub fn has(&self, path: &str) -> bool {
        self.files.position(path).is_some()
    }

    /// A file or a folder as a source. The tree must be that of a whole folder.
    pub fn source(&self, path: &str) -> PathBuf {
        if path.is_empty() {
            self.listing.source.clone()
        } else {
            self.listing.source.join(path.trim_end_matches('/'))
        }
    }

    pub fn list(&self, folder: &str) -> Result<Listing> {
        if folder.is_empty() { Ok(self.listing.clone()) } else { Listing::of(&self.source(folder)) }
    }

    pub fn text(&self, number: usize) -> Result<String> {
        self.files
            .small_text(number, MOST_TEXT_BYTES)
            .map_err(|cause| Error::at(self.files.describe(number), cause))
    }

    /// For a layout that is only half there. `why` says what it would hold.
    pub fn missing(&self, path: &str, why: impl std::fmt::Display) -> Error {
        let (mut own, kind) =
            (self.files.emptied(), if path.ends_with('/') { "folder" } else { "file" });
        own.push(path.trim_end_matches('/').as_bytes());
        Error::data(format_args!("{}: this {kind} is missing or empty; {why}", own.describe(0)))
    }
}

/// The first text of a file. It is empty if that cannot be read, which is reported when the file is.
pub(super) fn head(files: &Files, number: usize) -> String {
    const BYTES: u64 = 32 << 10;
    let mut bytes = Vec::new();
    let text = files.open(number).and_then(|file| Sequential::open_text(&file, None));
    let _as_far_as_it_goes = text.and_then(|own| own.take(BYTES).read_to_end(&mut bytes));
    crate::storage::encoding::without_marks(&String::from_utf8_lossy(&bytes))
        .trim_start()
        .to_owned()
}
