//! Which columns go in which field.

use std::marker::PhantomData;
use std::sync::Arc;

use ndarray::{Ix0, Ix1};

use super::{Column, Record};
use crate::{BoxError, DynLayout, Element, Field, FieldSpec, Layout, Ragged, TypedLayout};

/// Columns that make one field: see [`vector`], [`scalar`] and [`ragged`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Group<L> {
    plan: GroupPlan,
    layout: PhantomData<fn() -> L>,
}

#[derive(Clone, Debug)]
pub struct GroupPlan {
    /// A vector's length is filled in once the columns' widths are known.
    pub(super) field: FieldSpec,
    pub(super) columns: Vec<Column>,
    pub(super) compute: Option<Compute>,
}

/// Writes a fixed field's bytes from its columns.
#[derive(Clone)]
pub(super) struct Compute(pub Arc<ComputeFn>);
type ComputeFn = dyn Fn(Record<'_>, &mut [u8]) -> Result<(), BoxError> + Send + Sync;

debug_by_name!(Compute);

pub(super) fn group<L>(
    field: FieldSpec,
    columns: Vec<Column>,
    compute: Option<Compute>,
) -> Group<L> {
    Group { plan: GroupPlan { field, columns, compute }, layout: PhantomData }
}

/// A field with these columns side by side. A list or an ML vector takes as many places as it is long,
/// and even lists of lists are laid flat. [`columns`] makes them of plain names.
pub fn vector<T: Element>(
    name: impl Into<String>,
    columns: impl IntoIterator<Item = Column>,
) -> Group<Field<T, Ix1>> {
    group(FieldSpec::new(name, T::DTYPE, &[0]), columns.into_iter().collect(), None)
}

/// Plain names as columns, as in `vector("x", columns(["a", "b"]))`.
// `vector` cannot take names itself: the type of `["a".into(), "b".into()]` could then not be inferred.
pub fn columns(names: impl IntoIterator<Item = impl Into<Column>>) -> impl Iterator<Item = Column> {
    names.into_iter().map(Into::into)
}

/// A field with one number for each row.
pub fn scalar<T: Element>(
    name: impl Into<String>,
    column: impl Into<Column>,
) -> Group<Field<T, Ix0>> {
    group(FieldSpec::new(name, T::DTYPE, &[]), vec![column.into()], None)
}

/// A ragged field from a column of lists. A null list is an empty one if nulls are filled.
pub fn ragged<T: Element>(
    field: Ragged<T, Ix1>,
    column: impl Into<Column>,
) -> Group<Ragged<T, Ix1>> {
    group(field.into(), vec![column.into()], None)
}

/// A [`vector`] or a [`scalar`] whose type is chosen at run time. A vector's shape is `[0]`.
#[cfg(feature = "open")]
pub(crate) fn group_of(field: FieldSpec, columns: Vec<Column>) -> Group<DynLayout> {
    group(field, columns, None)
}

impl<L> Group<L> {
    /// Forgets the field's type. A `Vec` of such groups selects a layout chosen at run time.
    pub fn into_dyn(self) -> Group<DynLayout> {
        Group { plan: self.plan, layout: PhantomData }
    }
}

pub trait Sealed {}

/// What [`Table::select`](super::Table::select) takes: a [`Group`], a tuple of them, or a `Vec` of
/// [`Group::into_dyn`]s.
pub trait Selection: Sealed {
    /// The layout of the batches.
    type Layout: Layout;

    #[doc(hidden)]
    fn push_plans(self, plans: &mut Vec<GroupPlan>);
    #[doc(hidden)]
    fn layout(fields: &mut std::vec::IntoIter<FieldSpec>) -> Self::Layout;
}

macro_rules! group_selection {
    ($($layout:ident $dimension:ty),*) => {$(
        impl<T: Element> Sealed for Group<$layout<T, $dimension>> {}
        impl<T: Element> Selection for Group<$layout<T, $dimension>> {
            type Layout = $layout<T, $dimension>;
            fn push_plans(self, plans: &mut Vec<GroupPlan>) {
                plans.push(self.plan);
            }
            fn layout(fields: &mut std::vec::IntoIter<FieldSpec>) -> Self::Layout {
                $layout::from_spec(fields.next().expect("each group has a field"))
            }
        }
    )*};
}
group_selection!(Field Ix0, Field Ix1, Ragged Ix1);

impl Sealed for Vec<Group<DynLayout>> {}
impl Selection for Vec<Group<DynLayout>> {
    type Layout = DynLayout;
    fn push_plans(self, plans: &mut Vec<GroupPlan>) {
        plans.extend(self.into_iter().map(|group| group.plan));
    }
    fn layout(fields: &mut std::vec::IntoIter<FieldSpec>) -> DynLayout {
        DynLayout::new(fields)
    }
}

macro_rules! tuple_selection {
    ($($S:ident $n:tt),+) => {
        impl<$($S: Selection<Layout: TypedLayout>),+> Sealed for ($($S,)+) {}
        impl<$($S: Selection<Layout: TypedLayout>),+> Selection for ($($S,)+) {
            type Layout = ($($S::Layout,)+);
            fn push_plans(self, plans: &mut Vec<GroupPlan>) {
                $(self.$n.push_plans(plans);)+
            }
            fn layout(fields: &mut std::vec::IntoIter<FieldSpec>) -> Self::Layout {
                ($($S::layout(fields),)+)
            }
        }
    };
}
for_each_tuple!(tuple_selection);
