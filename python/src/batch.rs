//! A batch whose memory Python borrows, and the place after it.

use batchwell::{Content, DynLayout, FieldSpec, RowKind};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyList};

use crate::errors::{OrRaise, exception};

/// A field's address, its shape, and the lengths of its rows as `i64` if it is ragged.
type Lent<'py> = (usize, Vec<usize>, Option<Bound<'py, PyByteArray>>);

/// The buffer goes back to its loader when this is dropped, so every array over it must hold this.
#[pyclass(frozen, module = "batchwell._native")]
pub struct Batch {
    batch: batchwell::Batch<DynLayout>,
    addresses: Vec<usize>,
}

impl Batch {
    pub fn new(mut batch: batchwell::Batch<DynLayout>) -> Self {
        // They are taken for writing, since a trainer may edit its batch in place.
        let fields = batch.views_mut();
        let addresses = fields.map(|field| field.into_bytes().as_mut_ptr().expose_provenance());
        Self { addresses: addresses.collect(), batch }
    }
}

/// The name of its element type, or of what its bytes stand for.
pub fn type_of(field: &FieldSpec) -> String {
    match field.content() {
        Content::Numbers => field.dtype().to_string(),
        Content::Truths => "bool".to_owned(),
        strings => strings.to_string(),
    }
}

fn as_i64<'py>(py: Python<'py>, values: impl Iterator<Item = usize>) -> Bound<'py, PyByteArray> {
    let bytes: Vec<u8> = values.flat_map(|value| (value as i64).to_ne_bytes()).collect();
    PyByteArray::new(py, &bytes)
}

#[pymethods]
impl Batch {
    fn fields<'py>(&self, py: Python<'py>) -> Vec<Lent<'py>> {
        let lend = |(field, &address): (batchwell::FieldView<'_>, &usize)| {
            let lengths =
                field.lengths().map(|all| as_i64(py, all.iter().map(|&len| len as usize)));
            (address, field.shape(), lengths)
        };
        self.batch.fields().zip(&self.addresses).map(lend).collect()
    }

    /// Each field's name and type, and whether its padding comes first.
    fn layout(&self) -> Vec<(String, String, bool)> {
        let describe =
            |field: &FieldSpec| (field.name().to_owned(), type_of(field), field.pads_left());
        self.batch.fields().map(|field| describe(field.spec())).collect()
    }

    fn strings<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyList>> {
        let field = self.batch.field(name).or_raise(py)?;
        match field.spec().content() {
            Content::Bytes => {
                PyList::new(py, field.byte_strings().or_raise(py)?.map(|own| PyBytes::new(py, own)))
            }
            _ => PyList::new(py, field.strings().or_raise(py)?),
        }
    }

    fn seeds(&self) -> Vec<u64> {
        self.batch.seeds().collect()
    }

    fn indices<'py>(&self, py: Python<'py>) -> Bound<'py, PyByteArray> {
        as_i64(py, self.batch.indices().iter().copied())
    }

    fn partitions<'py>(&self, py: Python<'py>) -> Bound<'py, PyByteArray> {
        as_i64(py, self.batch.origins().map(|origin| origin.partition.unwrap_or(0)))
    }

    /// A byte for each row: 0 if it only evens out the ranks.
    fn valid<'py>(&self, py: Python<'py>) -> Bound<'py, PyByteArray> {
        let is_valid = self.batch.origins().map(|origin| u8::from(origin.kind != RowKind::Padding));
        PyByteArray::new(py, &is_valid.collect::<Vec<_>>())
    }

    fn bad_samples<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        self.batch.bad_samples().iter().map(|error| exception(py, error)).collect()
    }

    fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.batch.checkpoint())
    }
}

#[pyclass(frozen, module = "batchwell._native")]
pub struct Checkpoint(pub batchwell::Checkpoint);

#[pymethods]
impl Checkpoint {
    /// Reads the checkpoint of one rank, or joins those of several.
    #[staticmethod]
    fn from_json(py: Python<'_>, texts: Vec<String>) -> PyResult<Self> {
        let all = texts.iter().map(|text| batchwell::Checkpoint::from_json(text).or_raise(py));
        batchwell::Checkpoint::merge(all.collect::<PyResult<Vec<_>>>()?).map(Self).or_raise(py)
    }

    fn to_json(&self) -> String {
        self.0.to_json()
    }
}
