//! A source that was opened, and what is known about it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use once_cell::sync::OnceCell;

use super::spec::OutputSpec;
use super::{Format, Spec};
use crate::image::ImageFolder;
use crate::message::{Spelling, printable, spelled};
use crate::record::prefix_of;
use crate::source::{Earlier, IsSource, Sealed};
use crate::storage::Files;
use crate::{DynLayout, IntoSource, Source};

/// What [`open`](super::open()) gives. Build a loader from it, or compose its [`source`](Self::source).
#[derive(Clone, Debug)]
pub struct Opened {
    pub(super) source: Source<DynLayout>,
    pub(super) classes: Vec<String>,
    pub(super) unspelled_notes: Vec<String>,
    /// The notes, with their options spelled as in Rust.
    pub(super) notes: Vec<String>,
    pub(super) choice: Choice,
    pub(super) spec: Spec,
    pub(super) folder: Option<ImageFolder>,
    /// Opens the source as 0.2.0 did. The source shares this, if that would differ.
    pub(super) earlier: Arc<OnceCell<Earlier>>,
    pub(super) inputs: Vec<Arc<Files>>,
    /// The files and folders that the options name.
    pub(super) named_inputs: Vec<PathBuf>,
}

/// What a source was taken for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Choice {
    /// Its kind.
    pub format: Format,
    /// How many files are read.
    pub files: usize,
    /// The first few of them.
    pub first_files: Vec<String>,
    /// The columns, keys or members that are read, in order and without the label.
    pub columns: Vec<String>,
    /// Where the label comes from, if from anywhere.
    pub label: Option<String>,
}

/// One output, as the program and the Python package need to know it.
pub struct OutputInfo {
    /// That of its main field.
    pub name: String,
    /// What the names of its other fields begin with.
    pub prefix: String,
    /// What it makes.
    pub kind: OutputKind,
    /// Whether the user chose the name.
    pub is_named: bool,
}

/// What an output makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum OutputKind {
    Pictures,
    PicturesInBuckets,
    Sound,
    PackedText,
    Label,
    Other,
}

impl Opened {
    #[doc(hidden)]
    pub fn outputs(&self) -> Vec<OutputInfo> {
        let describe = |output: &OutputSpec| {
            let (kind, usual) = match output {
                OutputSpec::Image(own) if own.buckets.is_empty() => (OutputKind::Pictures, "image"),
                OutputSpec::Image(_) => (OutputKind::PicturesInBuckets, "image"),
                OutputSpec::Audio(own) => (OutputKind::Sound, own.usual_name()),
                OutputSpec::Text(own) if own.pack.is_some() => {
                    (OutputKind::PackedText, "input_ids")
                }
                OutputSpec::Label(_) => (OutputKind::Label, "label"),
                _ => (OutputKind::Other, "input_ids"),
            };
            let (name, is_named) = (output.name(), output.given_name().is_some());
            OutputInfo { name: name.to_owned(), prefix: prefix_of(name, usual), kind, is_named }
        };
        self.spec.outputs.iter().map(describe).collect()
    }

    /// The source. [`Source::into_dataset`] lets it be split, joined and mixed.
    pub fn source(&self) -> Source<DynLayout> {
        self.source.clone()
    }

    /// The names of the classes, by label, if the labels have names.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// The same for one of several labels, by the name of its field.
    pub fn classes_of(&self, field: &str) -> &[String] {
        let is_first = |label| self.spec.label().is_some_and(|first| std::ptr::eq(first, label));
        match self.spec.outputs.iter().find(|own| own.name() == field) {
            Some(OutputSpec::Label(label)) if is_first(label) => &self.classes,
            Some(OutputSpec::Label(label)) => &label.classes,
            Some(OutputSpec::Image(image)) => {
                image.targets.as_ref().map_or(&[], |own| &own.classes)
            }
            _ => &[],
        }
    }

    /// Harmless facts, such as a README that was left out. Each is one line.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    #[doc(hidden)]
    pub fn notes_spelled(&self, spell: Spelling) -> Vec<String> {
        all_spelled(&self.unspelled_notes, spell)
    }

    /// All that was chosen, as plain data without credentials. Local paths in it are absolute.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// What the source was taken for.
    pub fn choice(&self) -> &Choice {
        &self.choice
    }

    /// Whether a local file is part of the source, or of what the options name. A program asks this
    /// before it writes one.
    #[doc(hidden)]
    pub fn reads(&self, path: impl AsRef<Path>) -> bool {
        let path = path.as_ref();
        let is_local = |named: &&PathBuf| !named.to_string_lossy().contains("://");
        let mut named = self
            .named_inputs
            .iter()
            .filter(is_local)
            .filter_map(|named| Files::find(named, |_| true).ok());
        // A tokenizer takes its pad token, and a template its own, from the files beside it.
        let is_beside_model = || {
            let is_model_file = ["tokenizer_config.json", "generation_config.json"]
                .iter()
                .any(|name| path.ends_with(name));
            let folder =
                |own: &Path| own.canonicalize().ok().and_then(|own| Some(own.parent()?.to_owned()));
            is_model_file && self.named_inputs.iter().any(|named| folder(named) == folder(path))
        };
        path.is_file()
            && (self.inputs.iter().any(|files| files.has_local(path))
                || named.any(|files| files.has_local(path))
                || is_beside_model())
    }

    /// The files and their labels, if it is picture files that have one class each.
    pub fn folder(&self) -> Option<&ImageFolder> {
        self.folder.as_ref()
    }
}

pub(super) fn all_spelled(notes: &[String], spell: Spelling) -> Vec<String> {
    notes.iter().map(|note| printable(spelled(note, spell))).collect()
}

impl Sealed<IsSource> for Opened {}
impl IntoSource<IsSource> for Opened {
    type Layout = DynLayout;
    fn into_source(self) -> Source<DynLayout> {
        self.source
    }
}
