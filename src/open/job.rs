//! One source as it is being opened: its options, and what has been decided so far.

use super::tolerant::Tolerant;
use super::{Choice, Format, Opened, Options, splits};
use crate::audio::Stretch;
use crate::label::{Classes, LabelRule};
use crate::storage::{Chosen, Files, Medium};
use crate::text::Tokenized;
use crate::{
    ByteSize, Dataset, DiskStore, DynLayout, IntoSource, Preparation, Result, Source, Stream, zip,
};

const FILES_SHOWN: usize = 5;

/// The classes to use, and the rule that came with them if they are another source's.
#[derive(Clone)]
pub(super) struct Reference {
    pub rule: Option<LabelRule>,
    pub classes: Classes,
}

pub(super) struct Job<'a> {
    pub options: &'a Options,
    pub store: Option<DiskStore>,
    pub reference: Option<Reference>,
    pub choice: Choice,
    pub rule: Option<LabelRule>,
    /// What the files are, if each is one sample.
    pub medium: Medium,
    /// Where each clip of a manifest lies in its file.
    pub stretches: Vec<Stretch>,
    /// Fields that go after those of a dataset of pictures or sound.
    pub captions: Option<Tokenized>,
    notes: Vec<String>,
    /// The flags that have had an effect.
    used: Vec<&'static str>,
}

impl<'a> Job<'a> {
    pub fn new(
        options: &'a Options,
        format: Format,
        reference: Option<Reference>,
        notes: Vec<String>,
    ) -> Self {
        let choice =
            Choice { format, files: 0, first_files: Vec::new(), columns: Vec::new(), label: None };
        let store = Preparation::current().disk_store;
        Self {
            options,
            store,
            reference,
            choice,
            rule: None,
            medium: if format == Format::Audio { Medium::Audio } else { Medium::Pictures },
            stretches: Vec::new(),
            captions: None,
            notes,
            used: Vec::new(),
        }
    }

    pub fn note(&mut self, note: impl std::fmt::Display) {
        self.notes.push(note.to_string());
    }

    /// `flags` has spaces between the names.
    pub fn uses(&mut self, flags: &'static str) {
        self.used.extend(flags.split(' '));
    }

    /// Takes these for the files of the source.
    pub fn reads(&mut self, Chosen { files, notes }: Chosen) -> Files {
        self.notes.extend(notes);
        if self.options.split.is_none() {
            self.notes.extend(splits::note_on_mixture(
                &files,
                matches!(self.choice.format, Format::Images | Format::Audio),
            ));
        }
        self.choice.files = files.len();
        self.choice.first_files =
            (0..files.len().min(FILES_SHOWN)).map(|number| files.describe(number)).collect();
        files
    }

    pub fn labels_by(&mut self, origin: impl std::fmt::Display, rule: LabelRule) {
        self.uses("classes classes-from");
        self.choice.label = Some(origin.to_string());
        self.rule = Some(rule);
    }

    pub fn has_no_labels(&mut self, reason: impl std::fmt::Display) {
        // Speech with transcripts seldom has labels too.
        if self.medium == Medium::Pictures || self.options.tokenizer.is_none() {
            self.note(format_args!("{reason}, so every label is 0"));
        }
    }

    pub fn dataset(mut self, dataset: impl Dataset) -> Result<Opened> {
        let mut source = dataset.into_source().into_dyn();
        if let Some(captions) = self.captions.take() {
            source = zip(vec![source.into_dataset()?, captions.boxed()])?.into_source();
        }
        Ok(self.finish(source))
    }

    pub fn stream(mut self, stream: impl Stream) -> Result<Opened> {
        self.uses("elastic");
        let source = if self.options.find_all_damage {
            Tolerant(stream).into_source().into_dyn()
        } else if self.options.counted && stream.partition_len(0).is_none() {
            stream.counted()?.into_source().into_dyn()
        } else {
            stream.into_source().into_dyn()
        };
        Ok(self.finish(source))
    }

    fn finish(self, source: Source<DynLayout>) -> Opened {
        let Self { options, store, choice, rule, mut notes, used, .. } = self;
        if let Some(limit) = store.map(|store| store.limit())
            && options.cache.is_some_and(|cache| cache > limit && used.contains(&"cache"))
        {
            let limit = ByteSize(limit);
            notes.push(format!(
                "the store takes only {limit} of --cache; --cache-dir-limit raises that"
            ));
        }
        let unused = options.given().filter(|flag| !used.contains(flag));
        notes.extend(unused.map(|flag| format!("--{flag} has no effect on this source")));
        let classes = rule.as_ref().map(|rule| rule.classes().to_vec()).unwrap_or_default();
        Opened { source, classes, notes, choice, rule, folder: None }
    }
}
