//! All that was chosen for a source, as plain data.

mod files;
mod idle_keys;
mod numbers;
mod parts;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(super) use self::files::FileSpec;
pub(super) use self::numbers::{NumbersShape, NumbersSpec};
pub(super) use self::parts::{ContainerSpec, FolderSpec, LabelSpec, OutputSpec, TableSpec};
use super::options::{Access, Options, PackHow, Reading, TargetSpec, TextSpec};
use crate::error::require;
use crate::message::url::without_credentials;
use crate::storage::hub_cache::is_model_name;
use crate::storage::{Files, encoding};
use crate::{BoxError, Error, Result};

const VERSION: u64 = 1;
const MOST_BYTES: u64 = 1 << 30;

/// A source as plain data: its container, its files, and the outputs that make its fields.
///
/// [`Opened::spec`](super::Opened::spec) gives one, and [`from_spec`](super::from_spec) opens it again without guessing.
/// `docs/specs.md` describes its JSON, which every later release reads.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    version: u64,
    pub(super) container: ContainerSpec,
    #[serde(default)]
    pub(super) outputs: Vec<OutputSpec>,
    #[serde(default)]
    pub(super) reading: Reading,
}

impl Spec {
    pub(super) fn new(
        container: ContainerSpec,
        outputs: Vec<OutputSpec>,
        reading: Reading,
    ) -> Self {
        Self { version: VERSION, container, outputs, reading }
    }

    /// Reads a spec.
    ///
    /// # Errors
    /// If it is of a later version, or has an unknown key or a wrong value. The message gives its place.
    pub fn from_json(json: &str) -> Result<Self> {
        let json = encoding::without_marks(json);
        let broken = |cause| Error::config(format_args!("the spec is no JSON: {cause}"));
        let version = &serde_json::from_str::<serde_json::Value>(json).map_err(broken)?["version"];
        require!(
            *version == VERSION,
            "the spec's \"version\" is {version}, but this release reads version {VERSION}"
        );
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(
            |error| {
                let (place, cause) = (error.path(), error.inner().to_string());
                let advice = nearest_name(&cause).map(|name| format!("; did you mean `{name}`?"));
                Error::config(format_args!(
                    "in the spec, at {place}: {cause}{}",
                    advice.unwrap_or_default()
                ))
            },
        )
    }

    /// The same from a file or a URL.
    ///
    /// # Errors
    /// As for [`from_json`](Self::from_json), and if the file cannot be read.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let files = Files::find(&path, |_| false)?.require_some(path.as_ref(), "spec")?;
        let read = || Ok::<_, BoxError>(Self::from_json(&files.small_text(0, MOST_BYTES)?)?);
        read().map_err(|cause| Error::at(files.describe(0), cause))
    }

    /// Its JSON.
    ///
    /// # Errors
    /// If a filter or a transform has a closure, or a path is not UTF-8.
    pub fn to_json(&self) -> Result<String> {
        serde_json::to_string(self)
            .map_err(|cause| Error::config(format_args!("this source has no spec, since {cause}")))
    }

    /// Whether the user has named its fields.
    pub(super) fn has_names(&self) -> bool {
        self.outputs.iter().any(|own| own.given_name().is_some())
    }

    pub(super) fn has_offsets(&self) -> bool {
        self.outputs.iter().any(|own| !own.offsets().is_empty())
    }

    pub(super) fn label(&self) -> Option<&LabelSpec> {
        self.outputs.iter().find_map(|own| match own {
            OutputSpec::Label(label) => Some(label),
            _ => None,
        })
    }

    pub(super) fn targets(&self) -> Option<&TargetSpec> {
        self.outputs.iter().find_map(|own| match own {
            OutputSpec::Image(image) => image.targets.as_ref(),
            _ => None,
        })
    }

    pub(super) fn packed_text(&self) -> Option<(&TextSpec, PackHow)> {
        let OutputSpec::Text(text) = self.outputs.first()? else { return None };
        Some((text, text.pack?))
    }

    /// Moves those options here that it has a place for.
    pub(super) fn take_from(&mut self, options: &mut Options) {
        let filter = options.filter.take().map(|more| more.after(self.reading.filter.clone()));
        self.reading.take_from(options).filter = filter.or(self.reading.filter.take());
        // Every output of a kind gets them, and not only the first.
        let given = options.clone();
        for output in &mut self.outputs {
            output.take_from(&mut given.clone());
            output.take_from(options);
        }
    }

    /// The paths of the container, and then those of the outputs.
    pub(super) fn paths(&mut self) -> (Vec<&mut PathBuf>, Vec<&mut PathBuf>) {
        let (mut own, mut others) = (Vec::new(), Vec::new());
        match &mut self.container {
            ContainerSpec::Folder(FolderSpec { files, transcripts, .. }) => {
                own.extend([files].into_iter().chain(transcripts).map(|files| &mut files.path));
            }
            ContainerSpec::Arrays { files, label_file, .. } => {
                own.push(&mut files.path);
                others.extend(label_file);
            }
            ContainerSpec::Shards { files, .. }
            | ContainerSpec::Table(TableSpec { files, .. })
            | ContainerSpec::Tokens { files, .. } => own.push(&mut files.path),
            ContainerSpec::Synthetic { .. } => {}
        }
        others.extend(self.outputs.iter_mut().flat_map(OutputSpec::paths));
        (own, others)
    }

    /// Readies it to be saved: drops credentials and keys that have no effect, and makes local
    /// paths absolute.
    pub(super) fn fit_to_keep(mut self) -> Self {
        self.reading.pack_seed = self.packed_text().and(self.reading.pack_seed);
        if self.is_folder_as_stream() {
            self.reading.access = Access::Suitable;
        }
        let (own, mut others) = self.paths();
        others.retain(|path| !is_model_name(path));
        for path in own.into_iter().chain(others) {
            let text = path.to_string_lossy();
            if text.contains("://") && !path.exists() {
                *path = without_credentials(&text).into();
            } else if let Ok(whole) = std::path::absolute(&path)
                // In a glob, the brackets of the current folder's name would be taken for a pattern.
                && (path.exists() || !whole.to_string_lossy().trim_end_matches(&*text).contains(['*', '?', '[', '{']))
            {
                *path = whole;
            }
        }
        self
    }
}

/// In serde's message about an unknown name, the first name is that one, and the others are those that it knows.
fn nearest_name(message: &str) -> Option<&str> {
    let mut names = message.strip_prefix("unknown")?.split('`').skip(1).step_by(2);
    let unknown = names.next()?;
    names.min_by_key(|known| strsim::damerau_levenshtein(unknown, known))
}
