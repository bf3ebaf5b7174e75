//! One source as it is being guessed: its options, and what has been decided so far.

use std::path::Path;

use once_cell::unsync::OnceCell;

use crate::message::option;
use crate::open::input::{Input, Rows};
use crate::open::options::{AudioSpec, Reading};
use crate::open::spec::{ContainerSpec, FileSpec, LabelSpec, OutputSpec};
use crate::open::{Format, Options, Spec};
use crate::record::{Keys, LoadedRecords};
use crate::storage::{Chosen, Files, Medium, shown};
use crate::values::{Classes, LabelOutput, LabelRule};
use crate::{Error, Result};

/// The classes to use, and the rule that came with them if they are another source's.
#[derive(Clone)]
pub(super) struct Reference {
    pub rule: Option<LabelRule>,
    pub classes: Classes,
}

/// What a guess is for, and what it must agree with.
#[derive(Clone, Default)]
pub(super) struct Purpose {
    pub reference: Option<Reference>,
    /// The feature columns of the source's training split.
    pub training_features: Option<Vec<String>>,
    /// Only the classes of the source are wanted, so options that do not suit it are no mistake.
    pub is_for_classes: bool,
    /// The source is wanted for a checkpoint of 0.2.0, with the rows and the labels that it had then.
    pub is_as_in_0_2: bool,
}

/// What a guess has found out about labels and features, for comparison with the training split.
#[derive(Default)]
pub(super) struct Findings {
    pub rule: Option<LabelRule>,
    /// The names that the files give to labels which are numbers.
    pub stated_classes: Vec<String>,
    /// The rows that give files their labels. Where those are numbers, the highest tells the classes.
    pub labeled_by: Vec<Rows>,
    /// A table's features, if the options do not list them.
    pub features: Vec<String>,
    /// The one folder that all samples lie in, if it was not taken for a class.
    pub lone_folder: Option<String>,
}

pub(in crate::open) struct Guess {
    pub spec: Spec,
    pub input: Input,
    pub notes: Vec<String>,
    pub differs_from_0_2: bool,
    pub(super) found: Findings,
    classes: OnceCell<Vec<String>>,
}

impl Guess {
    /// The names of the classes. It may read every label.
    pub(super) fn classes(&self) -> &[String] {
        let Findings { rule, stated_classes, labeled_by, .. } = &self.found;
        let numbered = |rows: &Rows| {
            let mut keys = Keys::default();
            let label = LabelOutput::new(&self.spec.label()?.keys, LabelRule::Whole, &mut keys);
            // A failure is reported when the source is built.
            let records = LoadedRecords::of(&**rows, &keys, &|_| Ok(())).ok()?;
            let (_, classes) = label.classes_of(&*records, stated_classes).ok()??;
            Some(classes)
        };
        self.classes.get_or_init(|| match rule {
            Some(LabelRule::Name(classes) | LabelRule::Tags(classes)) => classes.names().to_vec(),
            Some(LabelRule::Whole) => labeled_by
                .iter()
                .filter_map(numbered)
                .max_by_key(Vec::len)
                .unwrap_or(stated_classes.clone()),
            _ => stated_classes.clone(),
        })
    }
}

pub(super) struct Guesser<'a> {
    pub source: &'a Path,
    pub options: &'a Options,
    /// The options that have had no effect so far.
    pub unused: Options,
    pub purpose: Purpose,
    /// What the files are, if each is one sample.
    pub medium: Medium,
    /// The spec's outputs will be these, then `label`, then `caption`.
    pub outputs: Vec<OutputSpec>,
    pub label: Option<LabelSpec>,
    pub caption: Option<OutputSpec>,
    pub found: Findings,
    /// Whether some labels are empty texts, which are no class.
    pub has_empty_labels: bool,
    pub differs_from_0_2: bool,
    pub notes: Vec<String>,
}

impl<'a> Guesser<'a> {
    pub fn new(source: &'a Path, options: &'a Options, purpose: Purpose) -> Self {
        // These options never count as unused: each has its effect, or is refused where it is read.
        let (format, split, fields, caption, labels, counted, find_all_damage) = Default::default();
        Self {
            source,
            options,
            unused: Options {
                format,
                split,
                fields,
                caption,
                labels,
                counted,
                find_all_damage,
                ..options.clone()
            },
            purpose,
            medium: Medium::Pictures,
            outputs: Vec::new(),
            label: None,
            caption: None,
            found: Findings::default(),
            has_empty_labels: false,
            differs_from_0_2: false,
            notes: Vec::new(),
        }
    }

    pub fn note(&mut self, note: impl std::fmt::Display) {
        self.notes.push(note.to_string());
    }

    pub fn reference(&self) -> Option<&Reference> {
        self.purpose.reference.as_ref()
    }

    /// Makes the files that were chosen from the listing of `path` those of the source, and keeps
    /// the notes on that choice.
    pub fn reads(&mut self, path: &Path, Chosen { files, notes }: Chosen) -> (FileSpec, Files) {
        self.notes.extend(notes);
        (FileSpec::of(path, &files), files)
    }

    /// Call it before a choice that gives other rows or labels than 0.2.0 did. It records that the
    /// two differ, and returns false if this guess must be that of 0.2.0.
    pub fn departs_from_0_2(&mut self) -> bool {
        self.differs_from_0_2 = true;
        !self.purpose.is_as_in_0_2
    }

    /// Whether a source that could be meant in two ways is refused.
    pub fn is_strict(&self) -> bool {
        !self.purpose.is_for_classes && !self.purpose.is_as_in_0_2
    }

    pub fn labels_by(&mut self, keys: &[String], rule: LabelRule) {
        (self.unused.classes, self.unused.classes_from) = Default::default();
        let mut label = LabelSpec::new(keys, &rule);
        if label.classes.is_empty() {
            label.classes.clone_from(&self.found.stated_classes);
        }
        (self.label, self.found.rule) = (Some(label), Some(rule));
    }

    pub fn has_no_labels(&mut self, reason: impl std::fmt::Display) {
        // Speech with transcripts seldom has labels too.
        if !self.options.fields.is_empty() {
            self.note(reason);
        } else if self.medium != Medium::Audio || self.options.tokenizer.is_none() {
            self.note(format_args!("{reason}, so there is no field `label`"));
        }
    }

    pub fn finish(mut self, container: ContainerSpec, input: Input) -> Result<Guess> {
        let reading = Reading::default().take_from(&mut self.unused).clone();
        let may_refuse = !self.purpose.is_for_classes && !matches!(input, Input::Nothing);
        for unused in self.unused.given() {
            let name = option(unused.name);
            if let Some(reason) = unused.refusal.filter(|_| may_refuse) {
                return Err(Error::config(format_args!(
                    "{}: {name} would have no effect, since {reason}",
                    shown(self.source)
                )));
            }
            self.notes.push(format!("{name} has no effect on this source"));
        }
        let Self { mut outputs, label, caption, found, notes, differs_from_0_2, .. } = self;
        outputs.extend(label.map(OutputSpec::Label).into_iter().chain(caption));
        super::video::find_times(&mut outputs, &input)?;
        let spec = Spec::new(container, outputs, reading);
        if spec.outputs.iter().any(|own| own.medium() == Some(Medium::Video)) {
            spec.refuse_idle_keys()?;
        }
        Ok(Guess { spec, input, notes, differs_from_0_2, found, classes: OnceCell::new() })
    }
}

impl Options {
    pub(super) fn names_table_columns(&self) -> bool {
        !self.columns.is_empty() || !self.id_columns.is_empty()
    }

    pub(super) fn has_targets(&self) -> bool {
        self.annotations.is_some() || self.masks.is_some() || self.instance_masks || self.keypoints
    }

    pub(super) fn has_audio_options(&self) -> bool {
        let mut others = self.clone();
        AudioSpec::default().take_from(&mut others);
        self.format == Some(Format::Audio) || others.given().count() < self.given().count()
    }

    /// Whether a filter, the label, the ids or a field name a column, which shows that the user knows of it.
    pub(super) fn mentions(&self, column: &str) -> bool {
        let conditions =
            self.filter.iter().flat_map(|filter| &filter.clauses).map(|clause| &clause.name);
        conditions
            .chain(&self.label)
            .chain(&self.id_columns)
            .map(String::as_str)
            .chain(self.fields.iter().flat_map(super::fields::keys_of))
            .any(|own| own.eq_ignore_ascii_case(column))
    }

    /// The label's keys. `is_key` tells whether a name with commas is one key after all.
    pub(super) fn label_keys(&self, is_key: impl Fn(&str) -> bool) -> Vec<String> {
        match &self.label {
            None => Vec::new(),
            Some(name) if is_key(name) || !name.contains(',') => vec![name.clone()],
            Some(names) => names.split(',').map(|name| name.trim().to_owned()).collect(),
        }
    }
}
