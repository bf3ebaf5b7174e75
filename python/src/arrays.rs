//! NumPy arrays as a dataset, read where they lie.
#![allow(unsafe_code)]

use batchwell::{BoxError, Context, DType, Dataset, DynLayout, FieldSpec, FieldsMut, RowsMut};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

/// NumPy's codes for the element types, less the byte order.
const TYPE_CODES: &[(&str, DType)] = &[
    ("u1", DType::U8),
    ("i1", DType::I8),
    ("u2", DType::U16),
    ("i2", DType::I16),
    ("u4", DType::U32),
    ("i4", DType::I32),
    ("u8", DType::U64),
    ("i8", DType::I64),
    ("f2", DType::F16),
    ("f4", DType::F32),
    ("f8", DType::F64),
];

pub struct Arrays {
    len: usize,
    columns: Vec<Column>,
}

struct Column {
    spec: FieldSpec,
    address: usize,
    row_bytes: usize,
    _array: Py<PyAny>,
}

impl Arrays {
    pub fn new(arrays: Vec<(String, Bound<'_, PyAny>)>) -> PyResult<Self> {
        let (mut lens, mut columns) = (Vec::new(), Vec::new());
        for (name, array) in arrays {
            let interface = array.getattr("__array_interface__")?;
            let shape: Vec<usize> = interface.get_item("shape")?.extract()?;
            let code: String = interface.get_item("typestr")?.extract()?;
            let Some(&(_, dtype)) =
                TYPE_CODES.iter().find(|(known, _)| code.get(1..) == Some(known))
            else {
                let dtype = array.getattr("dtype")?;
                return Err(PyTypeError::new_err(format!("{name:?} holds {dtype}, not numbers")));
            };
            let is_contiguous = interface.get_item("strides")?.is_none();
            let Some((&len, sample)) = shape.split_first().filter(|_| is_contiguous) else {
                return Err(PyValueError::new_err(format!("{name:?} is not an array of rows")));
            };
            lens.push(len);
            columns.push(Column {
                spec: FieldSpec::new(name, dtype, sample),
                address: interface.get_item("data")?.get_item(0)?.extract()?,
                row_bytes: sample.iter().product::<usize>() * dtype.size(),
                _array: array.unbind(),
            });
        }
        match lens.first() {
            Some(&len) if lens.iter().all(|&other| other == len) => Ok(Self { len, columns }),
            _ => Err(PyValueError::new_err(format!("give arrays of one length, not of {lens:?}"))),
        }
    }

    fn row(&self, column: &Column, index: usize) -> &[u8] {
        assert!(index < self.len, "there is no row {index}");
        let start = std::ptr::with_exposed_provenance(column.address + index * column.row_bytes);
        // SAFETY: the array is contiguous and has `len` rows, and the reference to it keeps its
        // memory in place. The package documents that it must not be written to while a loader lives.
        unsafe { std::slice::from_raw_parts(start, column.row_bytes) }
    }
}

impl Dataset for Arrays {
    type Layout = DynLayout;
    type State = ();

    fn len(&self) -> usize {
        self.len
    }

    fn layout(&self) -> DynLayout {
        DynLayout::new(self.columns.iter().map(|column| column.spec.clone()))
    }

    fn state(&self) -> Result<(), BoxError> {
        Ok(())
    }

    fn fill(
        &self,
        index: usize,
        out: FieldsMut<'_>,
        (): &mut (),
        _: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        for (column, field) in self.columns.iter().zip(out) {
            field.into_bytes().copy_from_slice(self.row(column, index));
        }
        Ok(())
    }

    fn fill_rows(&self, indices: &[usize], mut out: RowsMut<'_, DynLayout>) -> bool {
        for (column, field) in self.columns.iter().zip(out.fields()) {
            let rows = field.into_bytes().chunks_exact_mut(column.row_bytes.max(1));
            for (row, &index) in rows.zip(indices) {
                row.copy_from_slice(self.row(column, index));
            }
        }
        true
    }
}
