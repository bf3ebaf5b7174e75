//! One source as it is being opened: its options, and what has been decided so far.

use std::path::Path;
use std::sync::Arc;

use super::reference::{self, Reference};
use super::tolerant::Tolerant;
use super::{Choice, Format, Opened, Options};
use crate::audio::Stretch;
use crate::label::LabelRule;
use crate::order::derive_key;
use crate::source::{Described, Earlier, hash_of_names};
use crate::storage::{Chosen, Files, Medium, shown};
use crate::text::Tokenized;
use crate::{
    ByteSize, Dataset, DiskStore, DynLayout, Error, IntoSource, Preparation, Result, Source,
    SourceInfo, Stream, zip,
};

const FILES_SHOWN: usize = 5;
/// If one of these flags has no effect, the batches are not what was asked for.
const FLAGS_THAT_MATTER: [(&str, &str); 6] = [
    ("label label-type", "it has no labels by that name"),
    ("column columns id-columns hash-ids pair-column", "no such columns are read of it"),
    ("pack", "it is not read as text"),
    ("end-token", "it is not packed (--pack)"),
    ("transform steps", "it is not read as pictures"),
    (
        "sample-rate max-seconds crop gain noise features spec-augment",
        "it is not read as sound; --column names the column of sound or of its paths",
    ),
];

pub(super) struct Job<'a> {
    pub source: &'a Path,
    pub options: &'a Options,
    pub store: Option<DiskStore>,
    pub reference: Option<Reference>,
    pub choice: Choice,
    pub rule: Option<LabelRule>,
    /// The names that the files give to labels which are numbers.
    pub stated_classes: Vec<String>,
    /// Whether some labels are empty texts, which are no class.
    pub has_empty_labels: bool,
    /// A table's features, if the options do not list them.
    pub found_features: Vec<String>,
    /// The one folder that all samples lie in, if it was not taken for a class.
    pub lone_folder: Option<String>,
    /// The files that are read.
    pub inputs: Vec<Arc<Files>>,
    earlier: Option<Earlier>,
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
        source: &'a Path,
        options: &'a Options,
        format: Format,
        reference: Option<Reference>,
        notes: Vec<String>,
    ) -> Self {
        let choice =
            Choice { format, files: 0, first_files: Vec::new(), columns: Vec::new(), label: None };
        let store = Preparation::current().disk_store;
        Self {
            source,
            stated_classes: Vec::new(),
            has_empty_labels: false,
            found_features: Vec::new(),
            lone_folder: None,
            inputs: Vec::new(),
            earlier: options.earlier.clone(),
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
        self.names_files(&files);
        self.inputs.push(Arc::new(files.clone()));
        files
    }

    /// Tells which files the source was taken for.
    pub fn names_files(&mut self, files: &Files) {
        self.choice.files = files.len();
        self.choice.first_files =
            (0..files.len().min(FILES_SHOWN)).map(|number| files.describe(number)).collect();
    }

    /// Whether to do something that 0.2.0 did not, and that changes the rows or their labels.
    pub fn takes_new_way(&mut self) -> bool {
        if !self.options.is_as_in_0_2 {
            self.earlier = Some(reference::earlier(self.source, self.options));
        }
        !self.options.is_as_in_0_2
    }

    pub fn labels_by(&mut self, origin: impl std::fmt::Display, rule: LabelRule) {
        self.uses("classes classes-from");
        self.choice.label = Some(origin.to_string());
        self.rule = Some(rule);
    }

    pub fn has_no_labels(&mut self, reason: impl std::fmt::Display) {
        // Speech with transcripts seldom has labels too.
        if self.medium == Medium::Pictures || self.options.tokenizer.is_none() {
            self.note(format_args!("{reason}, so there is no field `label`"));
        }
    }

    /// Adds what only the job knows to what a source tells of itself.
    fn described<S>(
        &self,
        inner: S,
    ) -> Described<S, impl Fn(&mut SourceInfo) + Send + Sync + use<S>> {
        let (earlier, classes, are_found) =
            (self.earlier.clone(), self.classes(), !self.found_features.is_empty());
        let origin = hash_of_names(
            self.choice.columns.iter().chain(&self.options.label).map(|name| name.to_lowercase()),
        );
        let describe = move |info: &mut SourceInfo| {
            info.earlier = earlier.clone().or(info.earlier.take());
            info.meaning.origin = derive_key(info.meaning.origin, origin);
            info.meaning.features.iter_mut().for_each(|own| own.are_chosen = !are_found);
            if !classes.is_empty() {
                info.meaning.set_classes(&classes);
            }
        };
        Described { inner, describe }
    }

    fn classes(&self) -> Vec<String> {
        self.rule
            .as_ref()
            .map(LabelRule::classes)
            .filter(|names| !names.is_empty())
            .unwrap_or(&self.stated_classes)
            .to_vec()
    }

    pub fn dataset(mut self, dataset: impl Dataset) -> Result<Opened> {
        let source = match self.captions.take() {
            Some(captions) => {
                let samples = dataset.into_source().into_dyn().into_dataset()?;
                self.described(zip(vec![samples, captions.boxed()])?).into_source().into_dyn()
            }
            None => self.described(dataset).into_source().into_dyn(),
        };
        self.finish(source)
    }

    pub fn stream(mut self, stream: impl Stream) -> Result<Opened> {
        self.uses("elastic");
        self.refuse_unused_flags()?;
        let stream = self.described(stream);
        let source = if self.options.find_all_damage {
            Tolerant(stream).into_source().into_dyn()
        } else if self.options.counted && stream.partition_len(0).is_none() {
            stream.counted()?.into_source().into_dyn()
        } else {
            stream.into_source().into_dyn()
        };
        self.finish(source)
    }

    fn unused_flags(&self) -> impl Iterator<Item = &'static str> {
        self.options.given().filter(|flag| !self.used.contains(flag))
    }

    fn refuse_unused_flags(&self) -> Result<()> {
        let is_exempt = self.options.is_for_classes || self.choice.format == Format::Synthetic;
        let reason = |flag| {
            FLAGS_THAT_MATTER.iter().find(|(flags, _)| flags.split(' ').any(|own| own == flag))
        };
        match self.unused_flags().find_map(|flag| Some((flag, reason(flag)?.1))) {
            Some((flag, reason)) if !is_exempt => Err(Error::config(format_args!(
                "{}: --{flag} would have no effect, since {reason}",
                shown(self.source)
            ))),
            _ => Ok(()),
        }
    }

    fn finish(self, source: Source<DynLayout>) -> Result<Opened> {
        self.refuse_unused_flags()?;
        let (classes, unused) = (self.classes(), self.unused_flags().collect::<Vec<_>>());
        let Self {
            options,
            store,
            choice,
            rule,
            mut notes,
            used,
            found_features,
            lone_folder,
            inputs,
            ..
        } = self;
        if let Some(limit) = store.map(|store| store.limit())
            && options.cache.is_some_and(|cache| cache > limit && used.contains(&"cache"))
        {
            let limit = ByteSize(limit);
            notes.push(format!(
                "the store takes only {limit} of --cache; --cache-dir-limit raises that"
            ));
        }
        notes.extend(unused.iter().map(|flag| format!("--{flag} has no effect on this source")));
        let Options { labels, annotations, masks, tokenizer, chat_template, classes_from, .. } =
            options;
        let named_inputs = [labels, annotations, masks, tokenizer, chat_template, classes_from]
            .into_iter()
            .flatten()
            .cloned()
            .collect();
        Ok(Opened {
            source,
            classes,
            notes,
            choice,
            rule,
            folder: None,
            found_features,
            lone_folder,
            inputs,
            named_inputs,
        })
    }
}
