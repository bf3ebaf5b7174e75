//! A spec's container, opened. Guessing has had to open it too, and hands it on so that nothing is read twice.

use std::sync::Arc;

use super::Format;
use super::options::TextSpec;
use super::spec::{ContainerSpec, FolderSpec, OutputSpec, Spec};
use crate::array::megatron::Documents;
use crate::folder::{By, Metadata, Transcripts};
use crate::image::AnnotatedFolder;
use crate::lerobot::Episodes;
use crate::lines::LineFiles;
use crate::manifest::{Manifest, Toolkit};
use crate::record::Container;
use crate::storage::{Files, Kind};
use crate::table::{CsvOptions, Table};
use crate::tar::Shards;
use crate::{Error, Filter, Result};

/// No filter has been applied yet.
#[allow(clippy::large_enum_variant, reason = "a source has only a few")]
pub(super) enum Input {
    Folder(FolderInput),
    /// A folder whose pictures have been paired with their targets already.
    Annotated(AnnotatedFolder),
    Shards(Shards),
    Rows(Rows),
    /// Arrays or tokens.
    Files(Files),
    Nothing,
}

pub(super) struct FolderInput {
    pub files: Arc<Files>,
    pub tables: Vec<Rows>,
    pub transcripts: Option<Files>,
}

/// A table, JSON, lines of text, a speech toolkit's clips, Megatron's documents, or LeRobot's episodes.
#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "a source has only a few")]
pub(super) enum Rows {
    Table(Table),
    Lines(LineFiles),
    Manifest(Manifest),
    Documents(Documents),
    Episodes(Episodes),
}

impl Input {
    pub fn open(spec: &Spec) -> Result<Self> {
        Ok(match &spec.container {
            ContainerSpec::Folder(folder) => {
                let files = folder.files.find()?;
                let tables =
                    folder.metadata.iter().map(|path| Rows::of_metadata(&files, path, &folder.csv));
                let transcripts = folder.transcripts.as_ref().map(|own| own.find()).transpose()?;
                Self::Folder(FolderInput {
                    tables: tables.collect::<Result<_>>()?,
                    files: files.into(),
                    transcripts,
                })
            }
            ContainerSpec::Shards { files, .. } => {
                Self::Shards(Shards::of_files(files.find_parts()?, Shards::MAX_MEMBER_BYTES)?)
            }
            ContainerSpec::Table(table) => {
                let first_key = match spec.outputs.first() {
                    Some(OutputSpec::Text(TextSpec { key, .. })) => key.as_deref(),
                    _ => None,
                };
                Self::Rows(Rows::open(
                    table.format,
                    if table.format == Format::LeRobot {
                        table.files.find()?
                    } else {
                        table.files.find_parts()?
                    },
                    &table.csv,
                    first_key,
                )?)
            }
            ContainerSpec::Arrays { files, .. } | ContainerSpec::Tokens { files, .. } => {
                Self::Files(files.find_parts()?)
            }
            ContainerSpec::Synthetic { .. } => Self::Nothing,
        })
    }
}

impl FolderInput {
    /// The rows that go with the files, if there are any.
    pub fn metadata(&self, spec: &FolderSpec, filter: Option<&Filter>) -> Result<Option<Metadata>> {
        let with_folder = |rows: &Rows| {
            let path = rows.files().name_bytes(0);
            let folder = path[..memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1)].to_vec();
            Ok((folder, rows.filtered(filter)?.shared()))
        };
        let (tables, path_key, by) = match &self.transcripts {
            Some(lists) => (
                vec![(Vec::new(), Arc::new(Transcripts(lists.clone())) as _)],
                Transcripts::STEM,
                By::Stem,
            ),
            None => {
                let tables = self.tables.iter().map(with_folder).collect::<Result<Vec<_>>>()?;
                (tables, spec.path_key.as_deref().unwrap_or(FolderSpec::PATH_KEY), By::Name)
            }
        };
        let (path_key, allow_missing, is_filtered) =
            (path_key.to_owned(), spec.allow_missing, filter.is_some());
        Ok((!tables.is_empty()).then_some(Metadata {
            tables,
            path_key,
            by,
            allow_missing,
            is_filtered,
        }))
    }
}

impl Rows {
    pub fn open(
        format: Format,
        files: Files,
        csv: &CsvOptions,
        first_key: Option<&str>,
    ) -> Result<Self> {
        match format {
            Format::Parquet => Table::of_files(Kind::Parquet, files).map(Self::Table),
            Format::Arrow => Table::of_files(Kind::Arrow, files).map(Self::Table),
            Format::Csv => Table::of_csv_files(files, csv).map(Self::Table),
            Format::Jsonl => Ok(Self::Lines(LineFiles::json(files, first_key))),
            Format::Text => Ok(Self::Lines(LineFiles::plain(files))),
            Format::Kaldi => Manifest::open(Toolkit::Kaldi, files).map(Self::Manifest),
            Format::Lhotse => Manifest::open(Toolkit::Lhotse, files).map(Self::Manifest),
            Format::SpeechBrain => Manifest::open(Toolkit::SpeechBrain, files).map(Self::Manifest),
            Format::Megatron => Documents::open(files).map(Self::Documents),
            Format::LeRobot => Episodes::open(&files).map(Self::Episodes),
            _ => Err(Error::config(
                "a table's format is parquet, arrow, csv, jsonl, text, kaldi, lhotse, speechbrain, megatron or lerobot",
            )),
        }
    }

    /// `path` is below the root of `files`.
    pub fn of_metadata(files: &Files, path: &str, csv: &CsvOptions) -> Result<Self> {
        let format = match Kind::of_name(path) {
            Some(Kind::Parquet) => Format::Parquet,
            Some(Kind::Csv) => Format::Csv,
            _ => Format::Jsonl,
        };
        let mut alone = files.emptied();
        alone.push(path.as_bytes());
        Self::open(format, alone, csv, None)
    }

    pub fn filtered(&self, filter: Option<&Filter>) -> Result<Self> {
        match (self.clone(), filter.cloned()) {
            (Self::Table(table), Some(filter)) => table.filter(filter).map(Self::Table),
            (Self::Lines(lines), Some(filter)) => lines.filter(filter).map(Self::Lines),
            (Self::Manifest(clips), Some(filter)) => clips.filter(filter).map(Self::Manifest),
            (Self::Episodes(rows), Some(filter)) => rows.filter(filter).map(Self::Episodes),
            (Self::Documents(_), Some(_)) => {
                Err(Error::config("Megatron's documents have no values to filter by"))
            }
            (all, None) => Ok(all),
        }
    }

    pub fn table(&self) -> Option<&Table> {
        match self {
            Self::Table(table) | Self::Episodes(Episodes { table, .. }) => Some(table),
            _ => None,
        }
    }

    /// Whether the values under a name are files, and not their paths.
    pub fn holds_files(&self, name: &str) -> bool {
        matches!(self, Self::Episodes(_))
            || self.table().is_some_and(|table| table.column_of_bytes(name).is_some())
    }

    pub fn shared(self) -> Arc<dyn Container> {
        match self {
            Self::Table(table) => Arc::new(table),
            Self::Lines(lines) => Arc::new(lines),
            Self::Manifest(clips) => Arc::new(clips),
            Self::Documents(documents) => Arc::new(documents),
            Self::Episodes(episodes) => Arc::new(episodes),
        }
    }
}

impl std::ops::Deref for Rows {
    type Target = dyn Container;
    fn deref(&self) -> &Self::Target {
        match self {
            Self::Table(table) => table,
            Self::Lines(lines) => lines,
            Self::Manifest(clips) => clips,
            Self::Documents(documents) => documents,
            Self::Episodes(episodes) => episodes,
        }
    }
}
