//! The steps of a picture's transform, which come as the JSON that a spec holds.

use batchwell::image;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::errors::OrRaise;

#[pyclass(frozen, module = "batchwell._native")]
pub struct Transform(image::Transform);

#[pymethods]
impl Transform {
    #[new]
    fn new(steps: &str) -> PyResult<Self> {
        // Through a `Value`, so that an error names no line and column of JSON that the user never saw.
        let steps = serde_json::from_str(steps).and_then(serde_json::from_value);
        steps
            .map(Self)
            .map_err(|cause| PyValueError::new_err(format!("a step has a wrong argument: {cause}")))
    }

    fn shape(&self, py: Python<'_>) -> PyResult<(usize, usize, usize)> {
        self.0.shape().map(Into::into).or_raise(py)
    }
}
