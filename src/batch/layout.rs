//! The trait that ties a batch's fields to Rust types, and its tuples and arrays.

use super::buffer::{BufferView, Region};
use super::{FieldSpec, RawField};

pub trait Sealed {}

/// The fields of a batch: one [`Field`](super::Field) or [`Ragged`](super::Ragged), a tuple or an
/// array of them, or a [`DynLayout`](super::DynLayout) chosen at run time.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a batch layout",
    note = "a layout is a `Field`, a `Ragged`, a tuple or array of those, or a `DynLayout`"
)]
pub trait Layout: Sealed + Clone + Send + Sync + 'static {
    /// One sample's place in a batch, for writing.
    type Row<'a>;
    /// A whole batch, for reading.
    type Views<'a>;
    /// A whole batch, for editing.
    type ViewsMut<'a>;

    /// Lends a row out for a while, so that an adapter can have it filled and then edit it.
    fn reborrow<'s>(row: &'s mut Self::Row<'_>) -> Self::Row<'s>;

    /// Hands each field of a row to `visit` as bytes, in order. This lets code that learns the
    /// fields at run time fill any layout.
    fn for_each_field(row: Self::Row<'_>, visit: &mut impl FnMut(RawField<'_>));

    #[doc(hidden)]
    fn push_specs(&self, specs: &mut Vec<FieldSpec>);
    #[doc(hidden)]
    fn take_row<'a>(region: &mut Region<'a>) -> Self::Row<'a>;
    #[doc(hidden)]
    fn take_views<'a>(fields: &mut BufferView<'a>) -> Self::Views<'a>;
    #[doc(hidden)]
    fn take_views_mut<'a>(region: &mut Region<'a>) -> Self::ViewsMut<'a>;
}

/// A layout whose fields the compiler knows. Only these can be part of a tuple or an array.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be part of a layout",
    note = "a tuple or array holds `Field`s, `Ragged`s and other tuples, but no `DynLayout`"
)]
pub trait TypedLayout: Layout {}

/// One sample's place in a batch of layout `L`.
pub type Row<'a, L> = <L as Layout>::Row<'a>;
/// A whole batch of layout `L`, for reading.
pub type Views<'a, L> = <L as Layout>::Views<'a>;
/// A whole batch of layout `L`, for editing.
pub type ViewsMut<'a, L> = <L as Layout>::ViewsMut<'a>;

pub(crate) fn specs_of(layout: &impl Layout) -> Vec<FieldSpec> {
    let mut specs = Vec::new();
    layout.push_specs(&mut specs);
    specs
}

macro_rules! tuple_layout {
    ($($L:ident $n:tt),+) => {
        impl<$($L: TypedLayout),+> Sealed for ($($L,)+) {}
        impl<$($L: TypedLayout),+> TypedLayout for ($($L,)+) {}
        impl<$($L: TypedLayout),+> Layout for ($($L,)+) {
            type Row<'a> = ($($L::Row<'a>,)+);
            type Views<'a> = ($($L::Views<'a>,)+);
            type ViewsMut<'a> = ($($L::ViewsMut<'a>,)+);

            fn reborrow<'s>(row: &'s mut Self::Row<'_>) -> Self::Row<'s> {
                ($($L::reborrow(&mut row.$n),)+)
            }
            fn for_each_field(row: Self::Row<'_>, visit: &mut impl FnMut(RawField<'_>)) {
                $($L::for_each_field(row.$n, visit);)+
            }
            fn push_specs(&self, specs: &mut Vec<FieldSpec>) {
                $(self.$n.push_specs(specs);)+
            }
            #[inline]
            fn take_row<'a>(region: &mut Region<'a>) -> Self::Row<'a> {
                ($($L::take_row(region),)+)
            }
            fn take_views<'a>(fields: &mut BufferView<'a>) -> Self::Views<'a> {
                ($($L::take_views(fields),)+)
            }
            fn take_views_mut<'a>(region: &mut Region<'a>) -> Self::ViewsMut<'a> {
                ($($L::take_views_mut(region),)+)
            }
        }
    };
}
for_each_tuple!(tuple_layout);

impl<L: TypedLayout, const N: usize> Sealed for [L; N] {}
impl<L: TypedLayout, const N: usize> TypedLayout for [L; N] {}
impl<L: TypedLayout, const N: usize> Layout for [L; N] {
    type Row<'a> = [L::Row<'a>; N];
    type Views<'a> = [L::Views<'a>; N];
    type ViewsMut<'a> = [L::ViewsMut<'a>; N];

    fn reborrow<'s>(row: &'s mut Self::Row<'_>) -> Self::Row<'s> {
        row.each_mut().map(L::reborrow)
    }
    fn for_each_field(row: Self::Row<'_>, visit: &mut impl FnMut(RawField<'_>)) {
        row.into_iter().for_each(|part| L::for_each_field(part, visit));
    }
    fn push_specs(&self, specs: &mut Vec<FieldSpec>) {
        self.iter().for_each(|part| part.push_specs(specs));
    }
    fn take_row<'a>(region: &mut Region<'a>) -> Self::Row<'a> {
        std::array::from_fn(|_| L::take_row(region))
    }
    fn take_views<'a>(fields: &mut BufferView<'a>) -> Self::Views<'a> {
        std::array::from_fn(|_| L::take_views(fields))
    }
    fn take_views_mut<'a>(region: &mut Region<'a>) -> Self::ViewsMut<'a> {
        std::array::from_fn(|_| L::take_views_mut(region))
    }
}
