//! Opening, splitting and joining sources.

use std::path::PathBuf;

use batchwell::open::{Opened, Options, OutputInfo, Spec, from_spec, open_table};
use batchwell::{BoxedDataset, DynLayout, Field, IntoSource, Preparation};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::Arrays;
use crate::batch::type_of;
use crate::errors::{OrRaise, as_keyword};
use crate::options::options;
use crate::settings::Settings;
use crate::table::Table;
use crate::waiting::prepare;

/// A field's name, element type and sample shape, and whether it is ragged.
type Described = (String, String, Vec<usize>, bool);

#[pyclass(frozen, module = "batchwell._native")]
pub struct Source {
    pub source: batchwell::Source<DynLayout>,
    /// None if it was made of arrays, or of other sources.
    opened: Option<Opened>,
}

impl Source {
    fn of<M>(source: impl IntoSource<M>) -> Self {
        Self { source: source.into_source().into_dyn(), opened: None }
    }

    fn opened_by(
        keywords: Bound<'_, PyDict>,
        open: impl FnOnce(&Options) -> batchwell::Result<Opened> + Send + 'static,
    ) -> PyResult<Self> {
        let (py, given) = (keywords.py(), Settings(keywords));
        let (options, preparation) = (options(&given)?, given.preparation()?);
        let opened = prepare(py, move |cancel| preparation(cancel).run(|| open(&options)))?;
        Ok(Self { source: opened.source(), opened: Some(opened) })
    }

    /// The package gives only datasets to this, so nothing is loaded.
    fn dataset(&self, py: Python<'_>) -> PyResult<BoxedDataset<DynLayout>> {
        self.source.clone().into_dataset().or_raise(py)
    }
}

#[pymethods]
impl Source {
    #[staticmethod]
    fn open(path: PathBuf, keywords: Bound<'_, PyDict>) -> PyResult<Self> {
        Self::opened_by(keywords, |options| batchwell::open(path, options))
    }

    #[staticmethod]
    fn of_table(table: &Table, keywords: Bound<'_, PyDict>) -> PyResult<Self> {
        let table = table.0.clone();
        Self::opened_by(keywords, |options| open_table(table, options))
    }

    #[staticmethod]
    fn from_spec(json: String, keywords: Bound<'_, PyDict>) -> PyResult<Self> {
        Self::opened_by(keywords, move |options| from_spec(&Spec::from_json(&json)?, options))
    }

    #[staticmethod]
    fn read_spec(py: Python<'_>, path: PathBuf) -> PyResult<String> {
        prepare(py, |cancel| {
            Preparation::new().cancel_handle(cancel).run(|| Spec::load(path)?.to_json())
        })
    }

    #[staticmethod]
    fn of_arrays(arrays: Vec<(String, Bound<'_, PyAny>)>) -> PyResult<Self> {
        Arrays::new(arrays).map(Self::of)
    }

    /// A dataset whose samples are random seeds. Its loader gives the order and the seeds for a dataset
    /// that is written in Python.
    #[staticmethod]
    fn of_seeds(len: usize) -> Self {
        Self::of(batchwell::from_fn(len, Field::<u64, _>::new("seed", []), |_, mut seed, cx| {
            seed.fill(cx.rng().random());
            Ok(())
        }))
    }

    #[staticmethod]
    fn concat(py: Python<'_>, parts: Vec<Py<Self>>) -> PyResult<Self> {
        let parts = parts.iter().map(|part| part.get().dataset(py));
        batchwell::concat(parts.collect::<PyResult<Vec<_>>>()?).map(Self::of).or_raise(py)
    }

    #[staticmethod]
    fn mix(py: Python<'_>, parts: Vec<(Py<Self>, f64)>, samples: usize) -> PyResult<Self> {
        let parts = parts.iter().map(|(part, weight)| Ok((part.get().dataset(py)?, *weight)));
        batchwell::mix(parts.collect::<PyResult<Vec<_>>>()?, samples).map(Self::of).or_raise(py)
    }

    #[staticmethod]
    fn mix_streams(py: Python<'_>, parts: Vec<(Py<Self>, f64)>) -> PyResult<Self> {
        let parts = parts.iter().map(|(part, weight)| (part.get().source.clone(), *weight));
        batchwell::mix_streams(parts).map(Self::of).or_raise(py)
    }

    fn subset(&self, py: Python<'_>, indices: Vec<usize>) -> PyResult<Self> {
        batchwell::subset(self.dataset(py)?, indices).map(Self::of).or_raise(py)
    }

    fn split(&self, py: Python<'_>, validation: f64, seed: u64) -> PyResult<(Self, Self)> {
        let (training, held_out) =
            batchwell::split(self.dataset(py)?, validation, seed).or_raise(py)?;
        Ok((Self::of(training), Self::of(held_out)))
    }

    /// Each picture's path and label, if the source is picture files with a class each.
    fn pictures(&self) -> Option<Vec<(String, i64)>> {
        let folder = self.opened.as_ref()?.folder()?;
        Some(
            folder.labels().enumerate().map(|(index, label)| (folder.path(index), label)).collect(),
        )
    }

    fn spec(&self, py: Python<'_>) -> PyResult<Option<String>> {
        self.opened.as_ref().map(|opened| opened.spec().to_json()).transpose().or_raise(py)
    }

    #[getter]
    fn classes(&self) -> &[String] {
        self.opened.as_ref().map_or(&[], Opened::classes)
    }

    /// Each output's name, its kind and its classes.
    #[getter]
    fn outputs(&self) -> Vec<(String, String, Vec<String>)> {
        let Some(opened) = &self.opened else { return Vec::new() };
        let describe = |own: OutputInfo| {
            let classes = opened.classes_of(&own.name).to_vec();
            (own.name, format!("{:?}", own.kind), classes)
        };
        opened.outputs().into_iter().map(describe).collect()
    }

    #[getter]
    fn notes(&self) -> Vec<String> {
        self.opened.iter().flat_map(|opened| opened.notes_spelled(as_keyword)).collect()
    }

    #[getter]
    fn format(&self) -> Option<String> {
        self.opened.as_ref().map(|opened| opened.choice().format.to_string())
    }

    #[getter]
    fn samples(&self) -> Option<u64> {
        self.source.samples()
    }

    #[getter]
    fn is_stream(&self) -> bool {
        self.source.is_stream()
    }

    #[getter]
    fn fields(&self) -> Vec<Described> {
        let describe = |field: &batchwell::FieldSpec| {
            let (name, dtype) = (field.name().to_owned(), type_of(field));
            match field.content().is_string() {
                true => (name, dtype, Vec::new(), false),
                false => (name, dtype, field.shape().to_vec(), field.is_ragged()),
            }
        };
        self.source.fields().iter().map(describe).collect()
    }
}
