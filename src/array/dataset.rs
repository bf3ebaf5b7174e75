//! Arrays in files as datasets.

use ndarray::Dimension;

use super::ArrayFile;
use super::header::Header;
use crate::error::require;
use crate::source::Opaque;
use crate::{
    BoxError, Context, Dataset, DynLayout, Element, Field, FieldSpec, Layout, RawField, Result,
    Row, RowsMut, SourceInfo,
};

/// The dataset that [`ArrayFile::dataset`] and [`FileDataset::new`] make.
#[derive(Clone, Debug)]
pub struct FileDataset<L> {
    arrays: Vec<ArrayFile>,
    layout: L,
}

impl ArrayFile {
    /// The dataset of this array's samples, each of dimension `D`, as a field with this name.
    ///
    /// # Errors
    /// If the array has another element type or number of axes.
    pub fn dataset<T: Element, D: Dimension>(
        &self,
        field: impl Into<String>,
    ) -> Result<FileDataset<Field<T, D>>> {
        let sample = &self.shape()[1..];
        let (name, dtype, axes) = (&self.name, self.dtype(), D::NDIM.unwrap_or(sample.len()));
        require!(
            dtype == T::DTYPE && axes == sample.len(),
            "{name}: a sample is {dtype} of shape {sample:?}, not {} with {axes} axes",
            T::DTYPE
        );
        let mut shape = D::zeros(axes);
        shape.slice_mut().copy_from_slice(sample);
        Ok(FileDataset { arrays: vec![self.clone()], layout: Field::new(field, shape) })
    }
}

impl Header {
    /// Copies one step along the first axis, in row-major order and this machine's byte order.
    pub(super) fn copy_sample(&self, file: &[u8], index: usize, out: &mut [u8]) {
        let Header { dtype, shape, is_big_endian, is_fortran, start, end } = self;
        let (elements, size) = (&file[*start..*end], dtype.size());
        if *is_fortran {
            // Counts through the sample's axes, last first, keeping the offset up to date.
            let (mut counters, mut strides, mut offset) = ([0; 33], [size; 33], index * size);
            (1..shape.len()).for_each(|axis| strides[axis] = strides[axis - 1] * shape[axis - 1]);
            for element in out.chunks_exact_mut(size) {
                element.copy_from_slice(&elements[offset..offset + size]);
                for axis in (1..shape.len()).rev() {
                    (counters[axis], offset) = (counters[axis] + 1, offset + strides[axis]);
                    if counters[axis] < shape[axis] {
                        break;
                    }
                    (counters[axis], offset) = (0, offset - strides[axis] * shape[axis]);
                }
            }
        } else {
            out.copy_from_slice(&elements[index * out.len()..][..out.len()]);
        }
        if size > 1 && *is_big_endian != cfg!(target_endian = "big") {
            out.chunks_exact_mut(size).for_each(<[u8]>::reverse);
        }
    }
}

impl FileDataset<DynLayout> {
    /// The dataset with one named field for each array, of whatever type it has.
    ///
    /// # Errors
    /// If there are no arrays, or they have different numbers of samples.
    pub fn new(fields: impl IntoIterator<Item = (impl Into<String>, ArrayFile)>) -> Result<Self> {
        let described = fields
            .into_iter()
            .map(|(name, array)| (FieldSpec::new(name, array.dtype(), &array.shape()[1..]), array));
        let (specs, arrays): (Vec<_>, Vec<_>) = described.unzip();
        require!(!arrays.is_empty(), "a dataset needs at least one array");
        if let Some(odd) = arrays.iter().find(|array| array.shape()[0] != arrays[0].shape()[0]) {
            let (first, count) = (&arrays[0], odd.shape()[0]);
            return Err(crate::Error::data(format_args!(
                "{} has {count} samples, but {} has {}",
                odd.name,
                first.name,
                first.shape()[0]
            )));
        }
        Ok(Self { arrays, layout: DynLayout::new(specs) })
    }
}

impl<L: Layout> Dataset for FileDataset<L> {
    type Layout = L;
    type State = Opaque;

    fn len(&self) -> usize {
        self.arrays[0].shape()[0]
    }

    fn layout(&self) -> L {
        self.layout.clone()
    }

    fn state(&self) -> Result<Opaque, BoxError> {
        Ok(Opaque(()))
    }

    fn fill(
        &self,
        index: usize,
        out: Row<'_, L>,
        _: &mut Opaque,
        _: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        let mut arrays = self.arrays.iter();
        L::for_each_field(out, &mut |field| {
            if let (RawField::Fixed(out), Some(array)) = (field, arrays.next()) {
                array.header.copy_sample(&array.contents, index, out);
            }
        });
        Ok(())
    }

    fn fill_rows(&self, indices: &[usize], mut out: RowsMut<'_, L>) -> bool {
        for (field, array) in out.fields().zip(&self.arrays) {
            let bytes = field.into_bytes();
            let row_bytes = bytes.len().checked_div(indices.len()).unwrap_or(0).max(1);
            bytes
                .chunks_exact_mut(row_bytes)
                .zip(indices)
                .for_each(|(out, &index)| array.header.copy_sample(&array.contents, index, out));
        }
        true
    }

    fn info(&self) -> SourceInfo {
        let mut info = SourceInfo::default();
        for ArrayFile { contents, header, .. } in &self.arrays {
            contents.count_in(header.start..header.end, &mut info);
        }
        info
    }
}
