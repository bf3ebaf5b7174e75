//! Opening, splitting and joining sources.

use std::path::PathBuf;

use batchwell::image::ImageFolder;
use batchwell::{BoxedDataset, DynLayout, Field, IntoSource};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::Arrays;
use crate::errors::OrRaise;
use crate::options::{FORMATS, options};
use crate::settings::Settings;
use crate::waiting::prepare;

/// A field's name, element type and sample shape, and whether it is ragged.
type Described = (String, String, Vec<usize>, bool);

#[pyclass(frozen, module = "batchwell._native")]
pub struct Source {
    pub source: batchwell::Source<DynLayout>,
    #[pyo3(get)]
    classes: Vec<String>,
    #[pyo3(get)]
    notes: Vec<String>,
    #[pyo3(get)]
    format: Option<&'static str>,
    folder: Option<ImageFolder>,
}

impl Source {
    fn of<M>(source: impl IntoSource<M>) -> Self {
        let source = source.into_source().into_dyn();
        Self { source, classes: Vec::new(), notes: Vec::new(), format: None, folder: None }
    }

    /// The package gives only datasets to this, so nothing is loaded.
    fn dataset(&self, py: Python<'_>) -> PyResult<BoxedDataset<DynLayout>> {
        self.source.clone().into_dataset().or_raise(py)
    }
}

#[pymethods]
impl Source {
    #[staticmethod]
    fn open(py: Python<'_>, path: PathBuf, keywords: Bound<'_, PyDict>) -> PyResult<Self> {
        let given = Settings(keywords);
        let (options, preparation) = (options(&given)?, given.preparation()?);
        let opened =
            prepare(py, move |cancel| preparation(cancel).run(|| batchwell::open(path, &options)))?;
        let format = FORMATS.iter().find(|(_, format)| *format == opened.choice().format);
        Ok(Self {
            source: opened.source(),
            classes: opened.classes().to_vec(),
            notes: opened.notes().to_vec(),
            format: format.map(|&(name, _)| name),
            folder: opened.folder().cloned(),
        })
    }

    #[staticmethod]
    fn of_arrays(arrays: Vec<(String, Bound<'_, PyAny>)>) -> PyResult<Self> {
        Arrays::new(arrays).map(Self::of)
    }

    /// A dataset of each sample's seed. A loader of it deals out a dataset that is written in Python.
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
        let folder = self.folder.as_ref()?;
        Some(
            folder.labels().enumerate().map(|(index, label)| (folder.path(index), label)).collect(),
        )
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
            let (name, dtype) = (field.name().to_owned(), field.dtype().to_string());
            (name, dtype, field.shape().to_vec(), field.is_ragged())
        };
        self.source.fields().iter().map(describe).collect()
    }
}
