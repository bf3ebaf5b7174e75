//! The crate's errors as Python's exceptions.

use pyo3::prelude::*;

/// Gives `?` a way from the crate's results to Python's.
pub trait OrRaise<T> {
    fn or_raise(self, py: Python<'_>) -> PyResult<T>;
}

impl<T> OrRaise<T> for batchwell::Result<T> {
    fn or_raise(self, py: Python<'_>) -> PyResult<T> {
        self.or_else(|error| Err(PyErr::from_value(exception(py, &error)?)))
    }
}

pub fn exception<'py>(py: Python<'py>, error: &batchwell::Error) -> PyResult<Bound<'py, PyAny>> {
    let kind = format!("{:?}", error.kind());
    let io_kind = error.downcast_ref::<std::io::Error>().map(|cause| format!("{:?}", cause.kind()));
    let arguments = (kind, io_kind, error.spelled(as_keyword), error.sample());
    py.import("batchwell._errors")?.call_method1("from_native", arguments)
}

/// How messages name an option.
pub fn as_keyword(name: &str, value: Option<&str>) -> String {
    let keyword = match name {
        "steps" => "transform",
        "bucket" => "buckets",
        name => name,
    };
    value.map_or_else(|| format!("`{keyword}`"), |value| format!("`{keyword}={value:?}`"))
}
