//! Which columns go in which field.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use ndarray::{Ix0, Ix1};

use super::number::Number;
use super::{Record, Vocabulary};
use crate::{BoxError, DynLayout, Element, Field, FieldSpec, Layout, Ragged, TypedLayout};

/// A column by name, and how its values become numbers. A plain name converts into one.
///
/// A null is bad data unless it is filled, and so is a value that does not fit the field's type.
/// In a CSV file, an empty field is null, and among numbers so are `NA` and the like.
#[derive(Clone, Debug)]
#[must_use]
pub struct Column {
    pub(super) name: String,
    pub(super) fill: Option<Number>,
    pub(super) ids: Option<Ids>,
    pub(super) width: Option<usize>,
    /// For lists of lists, that of the first row.
    pub(super) shape: Option<u64>,
    pub(super) fills_nan: bool,
    pub(super) takes_log: bool,
    /// The mean and the deviation.
    pub(super) standard: Option<(f64, f64)>,
    pub(super) last: Option<usize>,
}

#[derive(Clone, Debug)]
pub(super) enum Ids {
    Hashed(u64),
    Listed(Vocabulary),
}

impl Column {
    /// The column with this name, or else the only one that differs just in letter case.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            fill: None,
            ids: None,
            width: None,
            shape: None,
            fills_nan: false,
            takes_log: false,
            standard: None,
            last: None,
        }
    }

    /// Gives this value for a null.
    pub fn fill_null(self, value: impl Into<f64>) -> Self {
        Self { fill: Some(Number::Float(value.into())), ..self }
    }

    /// The same, for an integer that a float cannot hold exactly.
    pub fn fill_null_exactly(self, value: impl Into<i128>) -> Self {
        Self { fill: Some(Number::Int(value.into())), ..self }
    }

    /// Takes a stored NaN for a null, as a written one in a CSV file always is.
    pub fn nan_as_null(self) -> Self {
        Self { fills_nan: true, ..self }
    }

    /// Turns each string or integer into an id below `buckets`: the XXH3 hash of its text, modulo.
    pub fn hashed(self, buckets: u64) -> Self {
        Self { ids: Some(Ids::Hashed(buckets)), ..self }
    }

    /// Turns each string or integer into its id in a vocabulary.
    pub fn vocabulary(self, vocabulary: &Vocabulary) -> Self {
        Self { ids: Some(Ids::Listed(vocabulary.clone())), ..self }
    }

    /// The length of every list in the column. The default is that of the first.
    pub fn width(self, values: usize) -> Self {
        Self { width: Some(values), ..self }
    }

    /// Gives ln(1 + x), which suits counts and prices. A fill value counts as an x.
    pub fn log1p(self) -> Self {
        Self { takes_log: true, ..self }
    }

    /// Subtracts a mean and divides by a deviation, after any [`log1p`](Self::log1p). A deviation of 0
    /// counts as 1. [`Table::statistics`](super::Table::statistics) finds both.
    pub fn standardize(self, mean: f64, deviation: f64) -> Self {
        Self { standard: Some((mean, if deviation == 0.0 { 1.0 } else { deviation })), ..self }
    }

    /// Takes only the last so many values of each list: the latest of a history, say. In a
    /// [`vector`], a shorter list is filled at its front as nulls are.
    pub fn last(self, values: usize) -> Self {
        Self { last: Some(values), width: Some(values), ..self }
    }

    pub(super) fn is_rescaled(&self) -> bool {
        self.takes_log || self.standard.is_some()
    }

    #[inline]
    pub(super) fn rescale(&self, number: Number) -> Result<Number, String> {
        if !self.is_rescaled() {
            return Ok(number);
        }
        let mut value = number.to::<f64>()?;
        if self.takes_log && value <= -1.0 {
            return Err(format!("{value} has no log1p"));
        } else if self.takes_log {
            value = libm::log1p(value);
        }
        Ok(Number::Float(
            self.standard.map_or(value, |(mean, deviation)| (value - mean) / deviation),
        ))
    }

    /// The slots of a list that are taken.
    #[inline]
    pub(super) fn taken(&self, slots: Range<usize>) -> Range<usize> {
        self.last.map_or(slots.start, |last| slots.start.max(slots.end.saturating_sub(last)))
            ..slots.end
    }
}

impl<S: AsRef<str> + ?Sized> From<&S> for Column {
    fn from(name: &S) -> Self {
        Self::new(name.as_ref())
    }
}

impl From<String> for Column {
    fn from(name: String) -> Self {
        Self::new(name)
    }
}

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

// `Group` was released with these. The closures are the crate's own, and change nothing that they hold.
impl std::panic::UnwindSafe for Compute {}
impl std::panic::RefUnwindSafe for Compute {}

/// A fixed field that `compute` writes from some columns.
#[cfg(feature = "open")]
pub(crate) fn computed(
    field: FieldSpec,
    columns: Vec<Column>,
    compute: impl Fn(Record<'_>, &mut [u8]) -> Result<(), BoxError> + Send + Sync + 'static,
) -> Group<DynLayout> {
    let compute = Some(Compute(Arc::new(compute)));
    Group { plan: GroupPlan { field, columns, compute }, layout: PhantomData }
}

fn group<L>(field: FieldSpec, columns: Vec<Column>) -> Group<L> {
    Group { plan: GroupPlan { field, columns, compute: None }, layout: PhantomData }
}

/// A field with these columns side by side. A list or an ML vector takes as many places as it is long,
/// and even lists of lists are laid flat. [`columns`] makes them of plain names.
pub fn vector<T: Element>(
    name: impl Into<String>,
    columns: impl IntoIterator<Item = Column>,
) -> Group<Field<T, Ix1>> {
    group(FieldSpec::new(name, T::DTYPE, &[0]), columns.into_iter().collect())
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
    group(FieldSpec::new(name, T::DTYPE, &[]), vec![column.into()])
}

/// A ragged field from a column of lists. A null list is an empty one if nulls are filled.
pub fn ragged<T: Element>(
    field: Ragged<T, Ix1>,
    column: impl Into<Column>,
) -> Group<Ragged<T, Ix1>> {
    group(field.into(), vec![column.into()])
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
