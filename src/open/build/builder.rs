//! One spec as it is being built, and what has been learnt of its source so far.

use std::sync::Arc;

use once_cell::sync::OnceCell;

use crate::image::ImageFolder;
use crate::message::in_rust;
use crate::open::opened::all_spelled;
use crate::open::options::TargetSpec;
use crate::open::spec::{ContainerSpec, OutputSpec};
use crate::open::{Access, Choice, Format, Opened, Options, Spec};
use crate::record::CacheRoom;
use crate::source::{Described, Earlier};
use crate::storage::{Files, shown};
use crate::{DType, DiskStore, DynLayout, Preparation, Source, SourceInfo};

const FILES_SHOWN: usize = 5;

pub(in crate::open) struct Builder<'a> {
    pub spec: &'a Spec,
    /// Only for how this run reads: `counted` and `find_all_damage`.
    pub options: &'a Options,
    pub store: Option<DiskStore>,
    pub notes: Vec<String>,
    /// Whether the source is wanted for a checkpoint of 0.2.0, and whether it would then be another.
    pub is_as_in_0_2: bool,
    pub differs_from_0_2: bool,
    pub earlier: Arc<OnceCell<Earlier>>,
    /// Whether the user listed a table's features.
    pub are_features_chosen: bool,
    pub is_cached: bool,
    pub classes: Vec<String>,
    /// The keys that are read, without the label's.
    pub columns: Vec<String>,
    /// The files that are read. The first are the container's own.
    pub inputs: Vec<Arc<Files>>,
    pub folder: Option<ImageFolder>,
}

impl<'a> Builder<'a> {
    pub fn new(spec: &'a Spec, options: &'a Options, is_as_in_0_2: bool) -> Self {
        Self {
            spec,
            options,
            store: Preparation::current().disk_store,
            notes: Vec::new(),
            is_as_in_0_2,
            differs_from_0_2: false,
            earlier: Arc::default(),
            are_features_chosen: false,
            is_cached: false,
            classes: spec.label().map(|label| label.classes.clone()).unwrap_or_default(),
            columns: Vec::new(),
            inputs: Vec::new(),
            folder: None,
        }
    }

    pub(super) fn prefers_stream(&self) -> bool {
        self.spec.reading.elastic || self.spec.reading.access == Access::Stream
    }

    /// The cache's room for each of so many outputs.
    pub(super) fn cache_room(&mut self, outputs: usize) -> Option<CacheRoom> {
        let bytes = self.spec.reading.cache?.checked_div(outputs as u64)?;
        self.is_cached = true;
        Some(CacheRoom::new(bytes, self.store.as_ref()))
    }

    /// Adds what only the builder knows to what a source tells of itself.
    pub(super) fn description(&self) -> impl Fn(&mut SourceInfo) + Send + Sync + use<> {
        let (classes, are_chosen) = (self.classes.clone(), self.are_features_chosen);
        let earlier = (self.differs_from_0_2 && !self.is_as_in_0_2).then(|| {
            let later_set = Arc::clone(&self.earlier);
            Earlier::new(move || later_set.wait().open())
        });
        move |info| {
            info.earlier = earlier.clone().or(info.earlier.take());
            info.meaning.features.iter_mut().for_each(|own| own.are_chosen = are_chosen);
            if !classes.is_empty() {
                info.meaning.set_classes(&classes);
            }
        }
    }

    pub(super) fn described<S>(
        &self,
        inner: S,
    ) -> Described<S, impl Fn(&mut SourceInfo) + Send + Sync + use<S>> {
        Described { inner, describe: self.description() }
    }

    fn format(&self) -> Format {
        match (&self.spec.container, self.spec.outputs.first()) {
            (ContainerSpec::Folder(_), Some(first)) if let Some(medium) = first.medium() => {
                Format::of_medium(medium)
            }
            (ContainerSpec::Folder(_), Some(OutputSpec::Array { .. }))
            | (ContainerSpec::Arrays { .. }, _) => Format::Npy,
            (ContainerSpec::Folder(_), _) => Format::Images,
            (ContainerSpec::Shards { .. }, _) => Format::Webdataset,
            (ContainerSpec::Table(table), _) => table.format,
            (ContainerSpec::Tokens { dtype: DType::U16, .. }, _) => Format::TokensU16,
            (ContainerSpec::Tokens { .. }, _) => Format::TokensU32,
            (ContainerSpec::Synthetic { .. }, _) => Format::Synthetic,
        }
    }

    fn origin_of_label(&self) -> Option<String> {
        if let ContainerSpec::Arrays { label_array, label_file, .. } = &self.spec.container {
            return label_array.clone().or(label_file.as_deref().map(shown));
        }
        self.spec.outputs.iter().find_map(|output| match output {
            OutputSpec::Label(label) => {
                let keys =
                    label.keys.iter().map(|key| self.as_shown(key)).collect::<Vec<_>>().join(", ");
                Some(match (&self.spec.container, self.inputs.get(1)) {
                    (ContainerSpec::Folder(_) | ContainerSpec::Shards { .. }, _)
                        if label.is_by_folders() =>
                    {
                        "the folders".to_owned()
                    }
                    (ContainerSpec::Folder(_), Some(metadata)) => {
                        format!("{keys} in {}", metadata.describe(0))
                    }
                    _ => keys,
                })
            }
            OutputSpec::Image(image) => {
                image.targets.as_ref().map(|TargetSpec { annotations, masks, .. }| {
                    annotations
                        .iter()
                        .chain(masks)
                        .map(|path| shown(path))
                        .collect::<Vec<_>>()
                        .join(", ")
                })
            }
            _ => None,
        })
    }

    fn as_shown<'k>(&self, key: &'k str) -> &'k str {
        let is_in_shards = matches!(self.spec.container, ContainerSpec::Shards { .. });
        key.strip_prefix("json.").filter(|_| is_in_shards).unwrap_or(key)
    }

    pub(super) fn finish(self, source: Source<DynLayout>) -> Opened {
        let own = self.inputs.first();
        let choice = Choice {
            format: self.format(),
            files: own.map_or(0, |files| files.len()),
            first_files: own
                .iter()
                .flat_map(|own| (0..own.len().min(FILES_SHOWN)).map(|at| own.describe(at)))
                .collect(),
            columns: self.columns.iter().map(|key| self.as_shown(key).to_owned()).collect(),
            label: self.origin_of_label(),
        };
        let mut spec = self.spec.clone();
        let named = spec.paths().1.into_iter().map(|path| path.clone());
        Opened {
            source,
            choice,
            named_inputs: named.chain(self.options.classes_from.clone()).collect(),
            spec: spec.fit_to_keep(),
            notes: all_spelled(&self.notes, in_rust),
            unspelled_notes: self.notes,
            classes: self.classes,
            folder: self.folder,
            earlier: self.earlier,
            inputs: self.inputs,
        }
    }
}
