//! The containers and the outputs that a spec may have.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{FileSpec, NumbersSpec};
use crate::error::require;
use crate::open::options::{AudioSpec, Format, ImageSpec, Options, Setting, TextSpec};
use crate::record::Key;
use crate::storage::Medium;
use crate::table::CsvOptions;
use crate::values::{Classes, LabelRule};
use crate::{Content, DType, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(in crate::open) enum ContainerSpec {
    Folder(FolderSpec),
    Shards {
        files: FileSpec,
        /// What the numbers in `.cls` members stand for.
        #[serde(default, skip_serializing_if = "Setting::is_unset")]
        class_names: Vec<String>,
    },
    Table(TableSpec),
    // The rest hold rows that are ready, and take no outputs.
    Arrays {
        files: FileSpec,
        array: Option<String>,
        /// The labels are another array of the same `.npz` file, or a file of their own.
        label_array: Option<String>,
        label_file: Option<PathBuf>,
    },
    Tokens {
        files: FileSpec,
        dtype: DType,
        length: usize,
    },
    Synthetic {
        samples: usize,
        size: usize,
        delay_ms: Option<f64>,
    },
}

fn is_usual(csv: &CsvOptions) -> bool {
    *csv == CsvOptions::default()
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::open) struct FolderSpec {
    pub files: FileSpec,
    /// The paths of tables in the folder, whose rows name files under `path_key`.
    #[serde(default, skip_serializing_if = "Setting::is_unset")]
    pub metadata: Vec<String>,
    #[serde(default, skip_serializing_if = "Setting::is_unset")]
    pub path_key: Option<String>,
    #[serde(default, skip_serializing_if = "is_usual")]
    pub csv: CsvOptions,
    /// In place of metadata, LibriSpeech's lists.
    #[serde(default, skip_serializing_if = "Setting::is_unset")]
    pub transcripts: Option<FileSpec>,
    /// Whether either may name files that are not read.
    #[serde(default, skip_serializing_if = "Setting::is_unset")]
    pub allow_missing: bool,
}

impl FolderSpec {
    pub const PATH_KEY: &str = "file_name";

    pub fn of(files: FileSpec) -> Self {
        let csv = CsvOptions::default();
        Self {
            files,
            metadata: Vec::new(),
            path_key: None,
            csv,
            transcripts: None,
            allow_missing: false,
        }
    }
}

/// Parquet, Arrow, CSV, JSON or lines of text.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::open) struct TableSpec {
    pub format: Format,
    pub files: FileSpec,
    #[serde(default, skip_serializing_if = "is_usual")]
    pub csv: CsvOptions,
    /// Where the rows name files, these two lead from a value to its file.
    #[serde(default, skip_serializing_if = "Setting::is_unset")]
    pub path_pattern: Option<String>,
    #[serde(default, skip_serializing_if = "Setting::is_unset")]
    pub ids_in: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[allow(clippy::large_enum_variant, reason = "a source has only a few")]
pub(in crate::open) enum OutputSpec {
    Image(ImageSpec),
    Audio(AudioSpec),
    Text(TextSpec),
    Array {
        #[serde(default, skip_serializing_if = "Setting::is_unset")]
        name: Option<String>,
        key: Option<String>,
    },
    Label(LabelSpec),
    Numbers(NumbersSpec),
    Ids(NumbersSpec),
    /// A text, bytes or JSON, as it is stored.
    Value {
        name: String,
        key: String,
        #[serde(rename = "type")]
        content: Content,
    },
}

// Each of these names every output, so that the compiler asks about a new one.
impl OutputSpec {
    pub fn fills_nulls(&self) -> bool {
        matches!(self, Self::Numbers(own) | Self::Ids(own) if own.fill_null.is_some())
    }

    /// Moves those options here that it has a place for.
    pub(super) fn take_from(&mut self, options: &mut Options) {
        match self {
            Self::Image(image) => {
                _ = image.take_from(options).targets.as_mut().map(|own| own.take_from(options));
                _ = image.video.as_mut().map(|own| own.take_from(options));
            }
            Self::Audio(audio) => _ = audio.take_from(options),
            Self::Text(text) => _ = text.take_from(options),
            Self::Array { .. }
            | Self::Label(_)
            | Self::Numbers(_)
            | Self::Ids(_)
            | Self::Value { .. } => {}
        }
    }

    pub(super) fn paths(&mut self) -> Vec<&mut PathBuf> {
        match self {
            Self::Image(image) => image.targets.iter_mut().flat_map(|own| own.paths()).collect(),
            Self::Text(text) => text.paths(),
            Self::Audio(_)
            | Self::Array { .. }
            | Self::Label(_)
            | Self::Numbers { .. }
            | Self::Ids { .. }
            | Self::Value { .. } => Vec::new(),
        }
    }

    /// The name of its main field, if that was chosen.
    pub fn given_name(&self) -> Option<&str> {
        match self {
            Self::Image(ImageSpec { name, .. })
            | Self::Audio(AudioSpec { name, .. })
            | Self::Text(TextSpec { name, .. })
            | Self::Array { name, .. }
            | Self::Label(LabelSpec { name, .. })
            | Self::Numbers(NumbersSpec { name, .. })
            | Self::Ids(NumbersSpec { name, .. }) => name.as_deref(),
            Self::Value { name, .. } => Some(name),
        }
    }

    pub fn name(&self) -> &str {
        self.given_name().unwrap_or(match self {
            Self::Image(ImageSpec { video: Some(_), .. }) => "video",
            Self::Image(_) => "image",
            Self::Audio(own) => own.usual_name(),
            Self::Numbers(_) => "features",
            Self::Text(_) => "input_ids",
            Self::Array { .. } | Self::Value { .. } => "data",
            Self::Label(_) => "label",
            Self::Ids(_) => "ids",
        })
    }

    /// How far from the sample's own the rows are that it is made of. Most are made of that one alone.
    pub fn offsets(&self) -> &[i64] {
        match self {
            Self::Image(ImageSpec { offsets, .. })
            | Self::Numbers(NumbersSpec { offsets, .. })
            | Self::Ids(NumbersSpec { offsets, .. }) => offsets,
            _ => &[],
        }
    }

    pub fn medium(&self) -> Option<Medium> {
        match self {
            Self::Image(own) => Some(own.medium()),
            Self::Audio(_) => Some(Medium::Audio),
            _ => None,
        }
    }

    /// The key of the file that it decodes, if it decodes one.
    pub fn file_key(&self) -> Option<&str> {
        match self {
            Self::Image(ImageSpec { key, .. })
            | Self::Audio(AudioSpec { key, .. })
            | Self::Array { key, .. } => Some(key.as_deref().unwrap_or(Key::FILE)),
            Self::Text(_)
            | Self::Label(_)
            | Self::Numbers { .. }
            | Self::Ids { .. }
            | Self::Value { .. } => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::open) struct LabelSpec {
    #[serde(default, skip_serializing_if = "Setting::is_unset")]
    pub name: Option<String>,
    pub keys: Vec<String>,
    #[serde(rename = "type")]
    kind: LabelKind,
    /// For whole numbers, they only name the labels.
    #[serde(default, skip_serializing_if = "Setting::is_unset")]
    pub classes: Vec<String>,
    /// Whether a table of numbers converts names with its other columns. That is part of a stream's order.
    #[serde(default, skip_serializing_if = "Setting::is_unset")]
    pub in_columns: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum LabelKind {
    Whole,
    Name,
    Number,
    Numbers(usize),
    Tags,
    NumberedTags,
}

impl LabelSpec {
    pub fn new(keys: &[String], rule: &LabelRule) -> Self {
        let kind = match rule {
            LabelRule::Whole => LabelKind::Whole,
            LabelRule::Name(_) => LabelKind::Name,
            LabelRule::Number => LabelKind::Number,
            LabelRule::Numbers(count) => LabelKind::Numbers(*count),
            LabelRule::Tags(own) if own.are_stored_as_numbers => LabelKind::NumberedTags,
            LabelRule::Tags(_) => LabelKind::Tags,
        };
        Self {
            name: None,
            keys: keys.to_vec(),
            kind,
            classes: rule.classes().to_vec(),
            in_columns: false,
        }
    }

    pub fn is_by_folders(&self) -> bool {
        self.keys == [Key::FOLDER] || self.keys == [Key::OWN_FOLDER]
    }

    pub fn rule(&self) -> Result<LabelRule> {
        const MOST_NUMBERS: usize = 1 << 26;
        let classes = || Classes::distinct(self.classes.clone());
        let rule = match self.kind {
            LabelKind::Whole => LabelRule::Whole,
            LabelKind::Name => LabelRule::Name(classes()?),
            LabelKind::Number => LabelRule::Number,
            LabelKind::Numbers(count @ 1..=MOST_NUMBERS) => LabelRule::Numbers(count),
            LabelKind::Numbers(count) => {
                return Err(crate::Error::config(format_args!(
                    "a label cannot have {count} numbers"
                )));
            }
            LabelKind::Tags => LabelRule::Tags(classes()?),
            LabelKind::NumberedTags => LabelRule::Tags(Classes::stored_as_numbers(&self.classes)),
        };
        require!(
            self.keys.len() == 1 || rule == LabelRule::Numbers(self.keys.len()),
            "a label has one key, or one for each of its numbers"
        );
        require!(
            !matches!(rule, LabelRule::Tags(_)) || !self.classes.is_empty(),
            "a label of tags needs its classes"
        );
        Ok(rule)
    }
}
