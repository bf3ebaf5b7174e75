//! All that a source holds, listed once, and which of it is the data.

use std::path::{Path, PathBuf};

use super::kinds::{Kind, extension, without_compression};
use super::litter::{is_description, is_set_aside};
use super::{Files, lakes, mixture, parts};
use crate::message::url::shown;
use crate::message::{listing, printable};
use crate::system::atomic_file::UNFINISHED;
use crate::{Error, Result};

/// Formats take their files from this, so that they all leave out the same things.
#[derive(Clone)]
pub(crate) struct Listing {
    pub source: PathBuf,
    pub files: Files,
}

/// The files of one kind, and what a user should know about that choice.
pub(crate) struct Chosen {
    pub files: Files,
    pub notes: Vec<String>,
}

impl Chosen {
    /// For a caller who has no way to return the notes.
    pub fn logged(self) -> Files {
        self.notes.iter().for_each(|note| log::warn!("{}", printable(note)));
        self.files
    }
}

impl Listing {
    pub fn of(source: &Path) -> Result<Self> {
        let listing = Self { source: source.to_owned(), files: Files::find(source, |_| true)? };
        listing.refuse_unfinished()?;
        Ok(listing)
    }

    fn refuse_unfinished(&self) -> Result<()> {
        let files = &self.files;
        let is_listed =
            (0..files.len()).any(|n| files.name_bytes(n).ends_with(UNFINISHED.as_bytes()));
        if is_listed || files.local_root().is_some_and(|root| root.join(UNFINISHED).exists()) {
            return Err(Error::data(format_args!(
                "{}: a pack or an export into this folder is unfinished, or was killed, so files are \
                 missing; run it again (the file {UNFINISHED:?} marks this)",
                self.shown()
            )));
        }
        Ok(())
    }

    /// The folder that the files' paths start from, as a source.
    pub fn folder(&self) -> PathBuf {
        match self.files.local_root() {
            _ if self.files.is_whole_folder() => self.source.clone(),
            Some(root) => {
                if root.as_os_str().is_empty() {
                    ".".into()
                } else {
                    root.to_owned()
                }
            }
            None => self.source.parent().unwrap_or(&self.source).to_owned(),
        }
    }

    /// The source, for messages.
    pub fn shown(&self) -> String {
        shown(&self.source)
    }

    /// The files whose paths pass `is_data`, and those that were named outright.
    pub fn choose(self, what: &str, is_data: impl Fn(&str) -> bool) -> Result<Chosen> {
        let Self { source, mut files } = self;
        parts::refuse_unread_parts(&files, &is_data)?;
        parts::refuse_archived_parts(&files, &is_data)?;
        files.retain(is_data);
        let mut files = files.require_some(&source, what)?;
        let names =
            (0..files.len()).filter(|&n| !files.is_named_outright(n)).map(|n| files.name(n));
        let descriptions: Vec<_> = names.filter(|name| is_description(name)).collect();
        let mut notes = Vec::new();
        if (1..files.len()).contains(&descriptions.len()) {
            notes.push(format!(
                "left out, as they only describe the data: {}",
                listing(descriptions)
            ));
            files.retain(|name| !is_description(name));
        }
        parts::refuse_compressed_twins(&files)?;
        if source.exists() || !source.to_string_lossy().contains(['*', '{', '[']) {
            parts::refuse_gaps(&files, &mut notes)?;
        }
        // Where each array is a sample, its folder is its class.
        let are_samples =
            Kind::of_name(&files.name(0)) == Some(Kind::Array) && files.name(0).contains('/');
        mixture::refuse_several_splits(&source, &files, are_samples)?;
        if !are_samples {
            mixture::refuse_several_versions(&source, &files)?;
        }
        Ok(Chosen { files, notes })
    }

    /// The files that are named as one of these kinds.
    pub fn choose_kinds(self, kinds: &[Kind]) -> Result<Chosen> {
        self.choose(kinds[0].plural(), |path| {
            Kind::of_name(path).is_some_and(|own| kinds.contains(&own))
        })
    }

    /// The parts of a table. If none is named as `kinds` are, those whose names tell no format, or
    /// else whatever a glob matches.
    pub fn choose_table(self, kinds: &[Kind]) -> Result<Chosen> {
        let is_glob =
            self.source.file_name().is_some_and(|own| own.as_encoded_bytes().contains(&b'*'));
        let takes_parquet = kinds.contains(&Kind::Parquet);
        if takes_parquet {
            self.refuse_lake()?;
        }
        let is_named = |path: &str| {
            let folders = path.rsplit_once('/').map_or("", |(folders, _)| folders);
            Kind::of_name(path).is_some_and(|own| kinds.contains(&own))
                && !is_set_aside(if is_glob { folders } else { path })
        };
        let has_named = self.files.names().any(|path| is_named(&path));
        let is_part = |path: &str| {
            let name = without_compression(path);
            let may_be_data =
                !is_set_aside(path) && !path.ends_with(".crc") && !path.ends_with("$folder$");
            // Hive and Trino number their parts, and give them no extension.
            let is_numbered =
                || extension(name).is_empty() && name.contains(|c: char| c.is_ascii_digit());
            match has_named {
                true => is_named(path) || (takes_parquet && may_be_data && is_numbered()),
                false => may_be_data && (is_glob || matches!(extension(name), "" | "txt" | "TXT")),
            }
        };
        let what = if kinds.len() > 1 { "Parquet or CSV files" } else { kinds[0].plural() };
        self.choose(what, is_part)
    }

    /// Fails for Parquet files of which only a log tells the current ones, unless each was named.
    pub fn refuse_lake(&self) -> Result<()> {
        let are_named = (0..self.files.len()).all(|number| self.files.is_named_outright(number));
        match lakes::find(&self.source, &self.files) {
            Some(lake) if !are_named => Err(Error::data(format_args!(
                "{}: it is part of {lake} table, whose folder may hold deleted or replaced rows; export the \
                 table as plain Parquet, or name each of its current files, as in '{{a,b}}.parquet'",
                self.shown()
            ))),
            _ => Ok(()),
        }
    }
}
