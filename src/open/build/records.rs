//! Puts any container together with any outputs.

use std::sync::Arc;

use super::Builder;
use super::named::require_keys;
use super::outputs::{FileLocation, Plan};
use crate::error::require;
use crate::folder::{FileList, FolderRecords, PathRule};
use crate::image::{AnnotatedFolder, ImageFolder};
use crate::message::option;
use crate::open::Access;
use crate::open::input::{FolderInput, Rows};
use crate::open::spec::{FolderSpec, OutputSpec, TableSpec};
use crate::order::fingerprint;
use crate::record::{
    Container, Form, Groups, Key, Output, Reach, RecordDataset, Records, Series, Sink,
};
use crate::source::Described;
use crate::{DynLayout, IntoSource, Result, Source, SourceInfo};

impl Builder<'_> {
    /// For a container that holds its values itself.
    pub(super) fn of_container(
        &mut self,
        container: Arc<dyn Container>,
    ) -> Result<Source<DynLayout>> {
        self.inputs.push(container.files().clone().into());
        let reading = &self.spec.reading;
        let images: Vec<_> = self
            .spec
            .outputs
            .iter()
            .filter_map(|own| if let OutputSpec::Image(image) = own { Some(image) } else { None })
            .collect();
        if let Some((text, how)) = self.spec.packed_text() {
            return self.packed(text, how, container, None);
        }
        let plan = self.plan(&*container)?;
        require_keys(&*container, &plan.keys, |_| false)?;
        let (keys, has_files) = (plan.keys.clone(), plan.keys.want_files());
        let is_read_in_place = self.spec.has_offsets()
            || (!self.prefers_stream() && has_files && container.reach()? == Reach::InPlace);
        require!(
            !keys.iter().any(|key| matches!(key.form, Form::File(_)))
                || is_read_in_place
                || (reading.cache.is_none()
                    && images.iter().all(|image| image.cache_side.is_none())),
            "{} and {} need a folder of pictures, sound files or videos, or a list of them, not a stream",
            option("cache"),
            option("cache_side")
        );
        let needs_index = !has_files
            && !reading.elastic
            && (reading.access == Access::Dataset || reading.cache.is_some());
        let is_cheap_to_index =
            |reach| reach == Reach::InPlace || (reach == Reach::LoadingLittle && !has_files);
        let mut outputs = self.outputs(plan, FileLocation::Values(&*container))?;
        if needs_index
            || is_read_in_place
            || (!self.prefers_stream() && is_cheap_to_index(container.reach()?))
        {
            let records = container.dataset(&keys, &|record| outputs.check(record))?;
            self.attach(&mut outputs, &*records)?;
            let records = self.in_series(records, &*container)?;
            return Ok(self.described(RecordDataset::new(records, &keys, outputs)).into_source());
        }
        if self.store.is_none() && images.iter().any(|image| image.jpeg_index) {
            self.notes.push(format!(
                "{} has no effect on a stream without {}",
                option("jpeg_index"),
                option("cache_dir")
            ));
        }
        Ok(container.stream(&keys, Sink::of(outputs, &keys, self.description())?)?.source)
    }

    /// `records` are those of `rows`, one for each.
    fn in_series(
        &self,
        records: Arc<dyn Records>,
        rows: &dyn Container,
    ) -> Result<Arc<dyn Records>> {
        if !self.spec.has_offsets() {
            return Ok(records);
        }
        let groups =
            self.spec.reading.group.as_deref().map(|name| Groups::of(rows, name)).transpose()?;
        Ok(Arc::new(Series::new(records, groups)?))
    }

    /// Whether the outputs want files, of which the rows have only the paths.
    pub(super) fn names_files(&self, rows: &Rows) -> Result<bool> {
        let names = self.spec.outputs.iter().filter_map(OutputSpec::file_key);
        let are_paths: Vec<_> = names.map(|name| !rows.holds_files(name)).collect();
        require!(
            are_paths.iter().all(|own| *own == are_paths[0]),
            "a table must hold all its files as bytes, or all as paths"
        );
        Ok(are_paths.contains(&true))
    }

    pub(super) fn of_list(
        &mut self,
        rows: &dyn Container,
        spec: &TableSpec,
    ) -> Result<Source<DynLayout>> {
        let plan = self.plan(rows)?;
        require_keys(rows, &plan.keys, |_| false)?;
        let rule =
            PathRule { pattern: spec.path_pattern.as_deref(), ids_in: spec.ids_in.as_deref() };
        let records = FolderRecords::listed(rows, &plan.keys, rule, &|record| plan.check(record))?;
        self.inputs.push(rows.files().clone().into());
        self.of_files(records, plan, rows)
    }

    pub(super) fn of_folder(
        &mut self,
        input: FolderInput,
        spec: &FolderSpec,
    ) -> Result<Source<DynLayout>> {
        let filter = self.spec.reading.filter.as_ref();
        require!(
            filter.is_none() || !input.tables.is_empty(),
            "{} needs named values, but the folder has no metadata",
            option("where")
        );
        let Some(metadata) = input.metadata(spec, filter)? else {
            let list = FileList::unlabeled(input.files);
            let plan = self.plan(&list)?;
            return self.of_files(FolderRecords::new(list.clone(), &plan.keys)?, plan, &list);
        };
        self.inputs.push(input.files.clone());
        self.inputs.extend(metadata.tables.iter().map(|(_, table)| table.files().clone().into()));
        if let Some((text, how)) = self.spec.packed_text() {
            return self.packed(
                text,
                how,
                metadata.tables[0].1.clone(),
                Some((&metadata, &input.files)),
            );
        }
        let plan = self.plan(&*metadata.tables[0].1)?;
        let files = FileList::unlabeled(input.files.clone());
        let is_of_files = |key: &Key| key.name.starts_with("__") || files.has(&key.name);
        require_keys(&*metadata.tables[0].1, &plan.keys, is_of_files)?;
        let records = metadata.join(
            &input.files,
            &plan.keys,
            &|record| plan.check(record),
            self.is_as_in_0_2,
            &mut self.notes,
        )?;
        // In 0.2.0, a file was one sample, whatever its rows.
        let files = &records.list.files;
        self.differs_from_0_2 |= !self.spec.has_names()
            && (1..files.len())
                .any(|number| files.name_bytes(number) == files.name_bytes(number - 1));
        self.inputs[0] = files.clone();
        self.of_files(records, plan, &*metadata.tables[0].1)
    }

    pub(super) fn of_annotated(&mut self, folder: AnnotatedFolder) -> Result<Source<DynLayout>> {
        let plan = self.plan(&folder.records.list)?;
        let keys = plan.keys.clone();
        let mut outputs =
            self.outputs(plan, FileLocation::Annotated(folder.scenes.unwrap_or_default()))?;
        self.inputs.push(folder.records.list.files.clone());
        self.attach(&mut outputs, &folder.records)?;
        Ok(self
            .described(RecordDataset::new(Arc::new(folder.records), &keys, outputs))
            .into_source())
    }

    fn of_files(
        &mut self,
        mut records: FolderRecords,
        plan: Plan<'_>,
        rows: &dyn Container,
    ) -> Result<Source<DynLayout>> {
        let (keys, label, first) = (plan.keys.clone(), plan.label.clone(), &self.spec.outputs[0]);
        let mut outputs = self.outputs(plan, FileLocation::Folder(&mut records))?;
        let list = records.list.clone();
        let is_bare_image = matches!(first, OutputSpec::Image(image) if image.targets.is_none() && image.video.is_none() && !keys.are_for_fields);
        let has_no_rows = self.inputs.is_empty();
        let is_in_folders = has_no_rows && (is_bare_image || matches!(first, OutputSpec::Audio(_)));
        let numbered =
            label.as_ref().map(|label| label.classes_of(&records, &self.classes)).transpose();
        // Under named fields, a bad label is only a bad sample.
        match if keys.are_for_fields { numbered.unwrap_or_default() } else { numbered? } {
            Some(Some((numbers, classes))) => {
                records.list = list.labeled(numbers, &classes);
                self.classes = classes;
            }
            Some(None) => self
                .notes
                .extend(label.as_ref().and_then(|label| label.note_on_negatives(&records))),
            None if is_in_folders => records.list = list.without_labels(),
            None => {}
        }
        self.folder = (is_bare_image && (label.is_none() || records.list.has_labels))
            .then(|| ImageFolder(records.list.clone()));
        self.inputs.push(records.list.files.clone());
        self.attach(&mut outputs, &records)?;
        // In stored checkpoints, the fingerprint of a folder of arrays hashes the labels before the files.
        let FileList { files, labels, has_labels, .. } = &records.list;
        let labels = labels.iter().filter(|_| *has_labels).map(|&label| label.into());
        let fingerprint_of_arrays = matches!(first, OutputSpec::Array { .. })
            .then(|| fingerprint(labels.chain([files.fingerprint()])));
        let records = self.in_series(Arc::new(records), rows)?;
        let inner = self.described(RecordDataset::new(records, &keys, outputs));
        let describe = move |info: &mut SourceInfo| {
            info.fingerprint = fingerprint_of_arrays.unwrap_or(info.fingerprint)
        };
        Ok(Described { inner, describe }.into_source())
    }
}
