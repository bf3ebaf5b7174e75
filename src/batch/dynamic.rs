//! Fields whose types are known only at run time.

use super::buffer::{BufferView, Region};
use super::layout::Sealed;
use super::{FieldMut, FieldSpec, FieldView, Layout, RaggedRow, RawField};
use crate::message::listing;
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

    fn take_views<'a>(fields: &mut BufferView<'a>) -> Self::Views<'a> {
        Fields(*fields)
    }

    fn take_views_mut<'a>(region: &mut Region<'a>) -> Self::ViewsMut<'a> {
        FieldsMut(region.take(usize::MAX))
    }
}

/// The fields of a batch, as an iterator.
#[derive(Clone)]
pub struct Fields<'a>(pub(crate) BufferView<'a>);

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

pub(crate) fn no_field<'a>(name: &str, fields: impl Iterator<Item = &'a FieldSpec>) -> Error {
    let names = listing(fields.map(FieldSpec::name));
    Error::config(format_args!("there is no field {name:?}; the fields are {names}"))
}

debug_by_name!(Fields<'_>);
debug_by_name!(FieldsMut<'_>);
