//! Arrow tables that are in Python's memory, read where they lie.
#![allow(unsafe_code)]

use arrow_array::RecordBatchReader;
use arrow_array::ffi_stream::RecordBatchStreamReader;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::OrRaise;

#[pyclass(frozen, module = "batchwell._native")]
pub struct Table(pub batchwell::table::Table);

#[pymethods]
impl Table {
    /// `capsule` is what `__arrow_c_stream__` gives.
    #[new]
    fn new(py: Python<'_>, capsule: &Bound<'_, PyCapsule>) -> PyResult<Self> {
        let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
        let refuse =
            |cause| PyValueError::new_err(format!("this is no table that Arrow can read: {cause}"));
        // SAFETY: by Arrow's protocol, a capsule of this name holds a valid stream, which its consumer may move out.
        let reader =
            unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr().cast()) }.map_err(refuse)?;
        let schema = reader.schema();
        let batches = py.detach(|| reader.collect::<Result<Vec<_>, _>>()).map_err(refuse)?;
        batchwell::table::Table::from_arrow(schema, batches).map(Self).or_raise(py)
    }
}
