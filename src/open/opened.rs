//! A source that was opened, and what is known about it.

use super::Format;
use crate::image::ImageFolder;
use crate::label::LabelRule;
use crate::source::{IsSource, Sealed};
use crate::{DynLayout, IntoSource, Result, Source};

/// What [`open`](super::open()) gives. Build a loader from it, or compose its [`source`](Self::source).
#[derive(Clone, Debug)]
pub struct Opened {
    pub(super) source: Source<DynLayout>,
    pub(super) classes: Vec<String>,
    pub(super) notes: Vec<String>,
    pub(super) choice: Choice,
    pub(super) rule: Option<LabelRule>,
    pub(super) folder: Option<ImageFolder>,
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

impl Opened {
    /// The source. [`Source::into_dataset`] lets it be split, joined and mixed.
    pub fn source(&self) -> Source<DynLayout> {
        self.source.clone()
    }

    /// The names of the classes, by label, if the labels have names.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// What was guessed or left out, and what looks like a mistake. Each is one line.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// What the source was taken for.
    pub fn choice(&self) -> &Choice {
        &self.choice
    }

    /// The files and their labels, if it is picture files that have one class each.
    pub fn folder(&self) -> Option<&ImageFolder> {
        self.folder.as_ref()
    }

    /// In a stream of unknown length, an [`Origin`](crate::Origin) counts within its partition. This
    /// reads the stream, to tell the rows before each. It is empty for any other source.
    ///
    /// # Errors
    /// If a partition cannot be read.
    pub fn rows_before_partitions(&self) -> Result<Vec<u64>> {
        if self.source.samples().is_some() || self.choice.files < 2 {
            return Ok(Vec::new());
        }
        let lens = self.source.count_partitions()?.into_iter();
        Ok(lens.scan(0, |total, len| Some(std::mem::replace(total, *total + len))).collect())
    }
}

impl Sealed<IsSource> for Opened {}
impl IntoSource<IsSource> for Opened {
    type Layout = DynLayout;
    fn into_source(self) -> Source<DynLayout> {
        self.source
    }
}
