//! A dataset over an array in memory.

use ndarray::{ArcArray, Dimension, RemoveAxis};

use super::{Dataset, Opaque, SourceInfo};
use crate::system::prefetch::{ROWS_AHEAD, prefetch};
use crate::{BoxError, Context, Element, Field, Row, RowsMut};

/// The dataset that [`from_array`] makes. Clones share the array.
#[derive(Clone, Debug)]
pub struct ArrayDataset<T, D: Dimension> {
    name: String,
    array: ArcArray<T, D>,
}

/// A dataset whose samples lie along the first axis of an array. [`zip`](crate::zip()) joins several.
///
/// ```
/// use batchwell::ndarray::{Array1, Array2};
/// use batchwell::{Loader, from_array, zip};
///
/// let (x, y) = (Array2::<f32>::zeros((1000, 64)), Array1::<i64>::zeros(1000));
/// let loader = Loader::builder(zip((from_array("x", x), from_array("y", y)))?).build()?;
/// let batch = loader.epoch(0).next().unwrap()?;
/// let (x, y) = batch.views();
/// assert_eq!((x.dim(), y.dim()), ((32, 64), 32));
/// # Ok::<(), batchwell::Error>(())
/// ```
pub fn from_array<T: Element, D: RemoveAxis>(
    name: impl Into<String>,
    array: impl Into<ArcArray<T, D>>,
) -> ArrayDataset<T, D> {
    let mut array = array.into();
    if !array.is_standard_layout() {
        array = array.as_standard_layout().into_owned().into_shared();
    }
    ArrayDataset { name: name.into(), array }
}

impl<T: Element, D: Dimension> ArrayDataset<T, D> {
    fn values(&self) -> &[T] {
        self.array.as_slice().expect("`from_array` made the array contiguous")
    }
}

impl<T: Element, D: RemoveAxis + 'static> Dataset for ArrayDataset<T, D> {
    type Layout = Field<T, D::Smaller>;
    type State = Opaque;

    fn len(&self) -> usize {
        self.array.shape().first().copied().unwrap_or(0)
    }

    fn layout(&self) -> Self::Layout {
        Field::new(&self.name, self.array.raw_dim().try_remove_axis(ndarray::Axis(0)))
    }

    fn state(&self) -> Result<Opaque, BoxError> {
        Ok(Opaque(()))
    }

    fn fill(
        &self,
        index: usize,
        out: Row<'_, Self::Layout>,
        _: &mut Opaque,
        _: &mut Context<'_>,
    ) -> Result<(), BoxError> {
        gather(self.values(), &[index], out.into_slice().ok_or("the row is not contiguous")?);
        Ok(())
    }

    fn fill_rows(&self, indices: &[usize], mut out: RowsMut<'_, Self::Layout>) -> bool {
        let Some(Ok(rows)) = out.fields().next().map(|field| field.into_slice()) else {
            return false;
        };
        gather(self.values(), indices, rows);
        true
    }

    fn info(&self) -> SourceInfo {
        // A sample of the values tells arrays apart without a pass over gigabytes.
        let values = self.values();
        let probes: Vec<T> = values.iter().step_by(values.len() / 1024 + 1).copied().collect();
        SourceInfo {
            fingerprint: twox_hash::XxHash3_64::oneshot(bytemuck::cast_slice(&probes)),
            held_bytes: size_of_val(values) as u64,
            ..SourceInfo::default()
        }
    }
}

/// Copies the rows of `values` that `indices` name into `out`, whose size gives their width.
pub(crate) fn gather<T: Copy>(values: &[T], indices: &[usize], out: &mut [T]) {
    match out.len().checked_div(indices.len()).unwrap_or(0) {
        0 => {}
        1 => out.iter_mut().zip(indices).for_each(|(value, &index)| *value = values[index]),
        width => {
            let row_at = |&index: &usize| &values[index * width..][..width];
            let mut ahead = indices.iter().map(row_at);
            ahead.by_ref().take(ROWS_AHEAD).for_each(prefetch);
            for (row, index) in out.chunks_exact_mut(width).zip(indices) {
                ahead.next().into_iter().for_each(prefetch);
                row.copy_from_slice(row_at(index));
            }
        }
    }
}
