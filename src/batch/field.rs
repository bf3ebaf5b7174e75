//! A field in which every sample has the same shape.

use std::marker::PhantomData;

use ndarray::{ArrayView, ArrayViewMut, Dimension, IntoDimension};

use super::buffer::{BufferView, Region};
use super::layout::Sealed;
use super::{Element, FieldSpec, Layout, RawField, TypedLayout};

/// A named field whose samples are arrays of `T`, all of one shape.
///
/// ```
/// use batchwell::Field;
/// let image = Field::<f32, _>::new("image", [3, 224, 224]); // batches are ArrayView4<f32>
/// let label = Field::<i64, _>::new("label", []); // batches are ArrayView1<i64>
/// ```
#[derive(Clone, Debug)]
pub struct Field<T, D> {
    spec: FieldSpec,
    types: PhantomData<fn() -> (T, D)>,
}

// The bounds are on `new`, since only there does the compiler show `Element`'s own message.
impl<T, D> Field<T, D> {
    /// Declares a field with the shape of one sample; `[]` is a single number.
    pub fn new(name: impl Into<String>, shape: impl IntoDimension<Dim = D>) -> Self
    where
        T: Element,
        D: Dimension,
    {
        let spec = FieldSpec::new(name, T::DTYPE, shape.into_dimension().slice());
        Self { spec, types: PhantomData }
    }

    /// The caller has made sure that the types match.
    #[cfg(any(feature = "csv", feature = "parquet"))]
    pub(crate) fn from_spec(spec: FieldSpec) -> Self {
        Self { spec, types: PhantomData }
    }
}

impl<T, D> From<Field<T, D>> for FieldSpec {
    fn from(field: Field<T, D>) -> Self {
        field.spec
    }
}

/// Buffers are built from the layout that later reads them.
pub(super) const MATCHES: &str = "a buffer has the fields of its layout";

impl<T: Element, D: Dimension + 'static> Sealed for Field<T, D> {}
impl<T: Element, D: Dimension + 'static> TypedLayout for Field<T, D> {}
impl<T: Element, D: Dimension + 'static> Layout for Field<T, D> {
    type Row<'a> = ArrayViewMut<'a, T, D>;
    type Views<'a> = ArrayView<'a, T, D::Larger>;
    type ViewsMut<'a> = ArrayViewMut<'a, T, D::Larger>;

    fn reborrow<'s>(row: &'s mut Self::Row<'_>) -> Self::Row<'s> {
        row.view_mut()
    }

    fn for_each_field(row: Self::Row<'_>, visit: &mut impl FnMut(RawField<'_>)) {
        let values = row.into_slice().expect("a row is contiguous until it is sliced");
        visit(RawField::Fixed(bytemuck::cast_slice_mut(values)));
    }

    fn push_specs(&self, specs: &mut Vec<FieldSpec>) {
        specs.push(self.spec.clone());
    }

    #[inline]
    fn take_row<'a>(region: &mut Region<'a>) -> Self::Row<'a> {
        let field = region.take_field().expect(MATCHES);
        let mut shape = D::zeros(field.spec.shape().len());
        shape.slice_mut().copy_from_slice(field.spec.shape());
        ArrayViewMut::from_shape(shape, bytemuck::cast_slice_mut(field.bytes)).expect(MATCHES)
    }

    fn take_views<'a>(fields: &mut BufferView<'a>) -> Self::Views<'a> {
        fields.take_field().expect(MATCHES).array().expect(MATCHES)
    }

    fn take_views_mut<'a>(region: &mut Region<'a>) -> Self::ViewsMut<'a> {
        region.take_field().expect(MATCHES).into_array().expect(MATCHES)
    }
}
