//! Fields whose types are known only at run time.

use std::sync::atomic::AtomicU32;

use ndarray::{ArrayView, ArrayViewMut, Dimension};

use super::buffer::{Extent, Region, Shared};
use super::layout::Sealed;
use super::{Element, FieldSpec, Layout, RaggedRow, RawField};
use crate::error::require;
use crate::util::listing;
use crate::{Error, Result};

/// A layout chosen at run time. Its fields are reached by name or in order.
///
/// ```
/// use batchwell::{DType, DynLayout, FieldSpec, Loader, from_fn};
///
/// let layout = DynLayout::new([FieldSpec::new("x", DType::F32, &[2])]);
/// let ones = from_fn(4, layout, |_, mut row, _| {
///     row.get("x")?.into_slice::<f32>()?.fill(1.0);
///     Ok(())
/// });
/// let batch = Loader::builder(ones).build()?.batch_of(&[3])?;
/// assert_eq!(batch.field("x")?.slice::<f32>()?, [1.0, 1.0]);
/// # Ok::<(), batchwell::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DynLayout(Vec<FieldSpec>);

impl DynLayout {
    /// A layout of these fields.
    pub fn new(fields: impl IntoIterator<Item = FieldSpec>) -> Self {
        Self(fields.into_iter().collect())
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }
}

impl Sealed for DynLayout {}
impl Layout for DynLayout {
    type Row<'a> = FieldsMut<'a>;
    type Views<'a> = Fields<'a>;
    type ViewsMut<'a> = FieldsMut<'a>;

    fn reborrow<'s>(row: &'s mut Self::Row<'_>) -> Self::Row<'s> {
        FieldsMut(row.0.reborrow())
    }

    fn for_each_field(row: Self::Row<'_>, visit: &mut impl FnMut(RawField<'_>)) {
        for field in row {
            visit(match field.spec.is_ragged() {
                true => RawField::Ragged(RaggedRow::new(field)),
                false => RawField::Fixed(field.bytes),
            });
        }
    }

    fn push_specs(&self, specs: &mut Vec<FieldSpec>) {
        specs.extend_from_slice(&self.0);
    }

    fn take_row<'a>(region: &mut Region<'a>) -> Self::Row<'a> {
        FieldsMut(region.take(usize::MAX))
    }

    fn take_views<'a>(fields: &mut Shared<'a>) -> Self::Views<'a> {
        Fields(*fields)
    }

    fn take_views_mut<'a>(region: &mut Region<'a>) -> Self::ViewsMut<'a> {
        FieldsMut(region.take(usize::MAX))
    }
}

/// The fields of a batch, as an iterator.
#[derive(Clone)]
pub struct Fields<'a>(pub(crate) Shared<'a>);

impl<'a> Fields<'a> {
    /// The field with this name.
    ///
    /// # Errors
    /// If there is none.
    pub fn get(&self, name: &str) -> Result<FieldView<'a>> {
        let found = self.clone().find(|field| field.spec.name() == name);
        found.ok_or_else(|| no_field(name, self.clone().map(|field| field.spec)))
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = FieldView<'a>;
    fn next(&mut self) -> Option<Self::Item> {
        self.0.take_field()
    }
}

/// The fields of a row or of several, for writing, as an iterator.
pub struct FieldsMut<'a>(pub(crate) Region<'a>);

impl FieldsMut<'_> {
    /// The field with this name.
    ///
    /// # Errors
    /// If there is none.
    pub fn get(&mut self, name: &str) -> Result<FieldMut<'_>> {
        if !FieldsMut(self.0.reborrow()).any(|field| field.spec.name() == name) {
            return Err(no_field(name, FieldsMut(self.0.reborrow()).map(|field| field.spec)));
        }
        Ok(FieldsMut(self.0.reborrow()).find(|field| field.spec.name() == name).expect("just seen"))
    }
}

impl<'a> Iterator for FieldsMut<'a> {
    type Item = FieldMut<'a>;
    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        self.0.take_field()
    }
}

fn no_field<'a>(name: &str, fields: impl Iterator<Item = &'a FieldSpec>) -> Error {
    let names = listing(fields.map(FieldSpec::name));
    Error::config(format_args!("there is no field {name:?}; the fields are {names}"))
}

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

    /// A ragged field of the one row that is being filled.
    ///
    /// # Errors
    /// If the field is not that, or has another element type.
    #[inline]
    pub fn into_ragged<T: Element>(self) -> Result<RaggedRow<'a, T>> {
        check_type::<T>(self.spec)?;
        require!(
            self.lengths.len() == 1 && self.extent.items == self.spec.max_items(),
            "{:?} is not a ragged field of a row that is being filled",
            self.spec.name()
        );
        Ok(RaggedRow::new(self))
    }
}

fn check_type<T: Element>(spec: &FieldSpec) -> Result<()> {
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

debug_by_name!(Fields<'_>);
debug_by_name!(FieldsMut<'_>);
