//! One field's memory, with a type and a shape that are checked at run time.

use std::sync::atomic::AtomicU32;

use ndarray::{ArrayView, ArrayViewMut, Dimension};

use super::extent::Extent;
use super::{Element, FieldSpec};
use crate::error::require;
use crate::{Error, Result};

/// One field of a batch: contiguous elements in row-major order, and their shape.
#[derive(Clone, Copy, Debug)]
pub struct FieldView<'a> {
    pub(super) spec: &'a FieldSpec,
    pub(super) bytes: &'a [u8],
    pub(super) lengths: &'a [u32],
    pub(super) rows: usize,
    pub(super) extent: &'a Extent,
}

impl<'a> FieldView<'a> {
    /// The field's name, type and sample shape.
    pub fn spec(&self) -> &'a FieldSpec {
        self.spec
    }

    /// The shape of the whole field, rows first.
    pub fn shape(&self) -> Vec<usize> {
        axes(self.spec, self.rows, self.extent).collect()
    }

    /// The elements as bytes, in the machine's order.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Each row's length before padding, if the field is ragged.
    pub fn lengths(&self) -> Option<&'a [u32]> {
        self.spec.is_ragged().then_some(self.lengths)
    }

    /// The elements.
    ///
    /// # Errors
    /// If they are of another type.
    pub fn slice<T: Element>(&self) -> Result<&'a [T]> {
        check_type::<T>(self.spec)?;
        Ok(bytemuck::cast_slice(self.bytes))
    }

    /// The field as an array, rows first.
    ///
    /// # Errors
    /// If it has another element type or another number of axes.
    pub fn array<T: Element, D: Dimension>(&self) -> Result<ArrayView<'a, T, D>> {
        let shape = dimension::<D>(self.spec, self.rows, self.extent)?;
        ArrayView::from_shape(shape, self.slice()?).map_err(Error::config)
    }
}

/// One field of a row or of several, for writing.
#[derive(Debug)]
pub struct FieldMut<'a> {
    pub(super) spec: &'a FieldSpec,
    pub(super) bytes: &'a mut [u8],
    pub(super) lengths: &'a mut [u32],
    /// For each row, if this is the field whose truncation the statistics report.
    pub(super) lost_items: &'a [AtomicU32],
    pub(super) rows: usize,
    pub(super) extent: &'a Extent,
}

impl<'a> FieldMut<'a> {
    /// The field's name, type and sample shape.
    pub fn spec(&self) -> &'a FieldSpec {
        self.spec
    }

    /// The elements as bytes, in the machine's order.
    pub fn into_bytes(self) -> &'a mut [u8] {
        self.bytes
    }

    /// The elements.
    ///
    /// # Errors
    /// If they are of another type.
    pub fn into_slice<T: Element>(self) -> Result<&'a mut [T]> {
        check_type::<T>(self.spec)?;
        Ok(bytemuck::cast_slice_mut(self.bytes))
    }

    /// The field as an array, rows first. A single row has that axis too.
    ///
    /// # Errors
    /// If it has another element type or another number of axes.
    pub fn into_array<T: Element, D: Dimension>(self) -> Result<ArrayViewMut<'a, T, D>> {
        let shape = dimension::<D>(self.spec, self.rows, self.extent)?;
        ArrayViewMut::from_shape(shape, self.into_slice()?).map_err(Error::config)
    }
}

pub(super) fn check_type<T: Element>(spec: &FieldSpec) -> Result<()> {
    let (name, dtype) = (spec.name(), spec.dtype());
    require!(dtype == T::DTYPE, "the field {name:?} holds {dtype}, not {}", T::DTYPE);
    Ok(())
}

fn axes(spec: &FieldSpec, rows: usize, extent: &Extent) -> impl Iterator<Item = usize> {
    [rows].into_iter().chain(spec.axes(extent.items, extent.plane))
}

fn dimension<D: Dimension>(spec: &FieldSpec, rows: usize, extent: &Extent) -> Result<D> {
    let rank = spec.shape().len() + 1;
    let asked = D::NDIM.unwrap_or(rank);
    require!(asked == rank, "a batch of {:?} has {rank} axes, not {asked}", spec.name());
    let mut shape = D::zeros(rank);
    shape.slice_mut().iter_mut().zip(axes(spec, rows, extent)).for_each(|(axis, len)| *axis = len);
    Ok(shape)
}
