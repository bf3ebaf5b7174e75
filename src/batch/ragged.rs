//! A field whose samples differ in length.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use ndarray::{ArrayView, ArrayViewMut, Dimension, IntoDimension};

use super::buffer::{Region, Shared};
use super::field::MATCHES;
use super::layout::Sealed;
use super::spec::RaggedRules;
use super::{Element, FieldMut, FieldSpec, Layout, RawField, TypedLayout};
use crate::error::require;
use crate::{Error, Result};

/// How wide a batch of a ragged field is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Padding {
    /// As wide as its longest sample.
    #[default]
    Longest,
    /// That, rounded up to a multiple, but no wider than the maximum.
    Multiple(usize),
    /// Always the field's maximum.
    Maximum,
}

/// A named field whose samples differ along their first axis: tokens, audio frames, boxes.
///
/// A batch of it is one contiguous, padded array, together with each sample's length.
///
/// ```
/// use batchwell::{Loader, Ragged, from_fn};
///
/// let tokens = Ragged::<i64, _>::new("tokens", [512]).pad_value(-1);
/// let counting = from_fn(3, tokens, |index, mut tokens, _| {
///     Ok(tokens.extend_from_slice(&[7, 8, 9][..=index])?)
/// });
/// let batch = Loader::builder(counting).build()?.batch_of(&[0, 1])?;
/// assert_eq!(batch.views().values, batchwell::ndarray::array![[7, -1], [7, 8]]);
/// assert_eq!(batch.views().lengths, [1, 2]);
/// # Ok::<(), batchwell::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Ragged<T, D> {
    spec: FieldSpec,
    types: PhantomData<fn() -> (T, D)>,
}

impl<T, D> Ragged<T, D> {
    /// Declares a field by its largest sample: `[512]` for tokens, `[100, 4]` for boxes.
    ///
    /// It is padded with zeros to the longest sample, and a longer sample is bad data.
    pub fn new(name: impl Into<String>, max_shape: impl IntoDimension<Dim = D>) -> Self
    where
        T: Element,
        D: Dimension,
    {
        let mut spec = FieldSpec::new(name, T::DTYPE, max_shape.into_dimension().slice());
        spec.ragged = Some(RaggedRules::default());
        Self { spec, types: PhantomData }
    }
}

impl<T: Element, D: Dimension> Ragged<T, D> {
    /// Pads with `value`.
    pub fn pad_value(mut self, value: T) -> Self {
        self.rules().pad_value[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        self
    }

    /// Chooses how wide batches are.
    pub fn padding(mut self, padding: Padding) -> Self {
        self.rules().padding = padding;
        self
    }

    /// Cuts a sample that is too long, where the default is to refuse it.
    pub fn truncate(mut self, truncate: bool) -> Self {
        self.rules().truncate = truncate;
        self
    }

    fn rules(&mut self) -> &mut RaggedRules {
        self.spec.ragged.get_or_insert_default()
    }
}

#[cfg(any(feature = "csv", feature = "parquet"))]
impl<T, D> Ragged<T, D> {
    /// The caller has made sure that the types match.
    pub(crate) fn from_spec(spec: FieldSpec) -> Self {
        Self { spec, types: PhantomData }
    }
}

impl<T, D> From<Ragged<T, D>> for FieldSpec {
    fn from(field: Ragged<T, D>) -> Self {
        field.spec
    }
}

/// One sample of a ragged field. It starts empty, and derefs to the elements written so far.
#[derive(Debug)]
pub struct RaggedRow<'a, T> {
    spec: &'a FieldSpec,
    room: &'a mut [T],
    items: &'a mut u32,
    lost_items: Option<&'a AtomicU32>,
}

impl<'a, T: Element> RaggedRow<'a, T> {
    pub(super) fn new(field: FieldMut<'a>) -> Self {
        let room = bytemuck::cast_slice_mut(field.bytes);
        let lost_items = field.lost_items.first();
        Self { spec: field.spec, room, items: &mut field.lengths[0], lost_items }
    }

    /// Tells the statistics that the sample had this many more items than it keeps.
    #[inline]
    pub(crate) fn count_lost(&self, items: usize) {
        if let Some(lost) = self.lost_items.filter(|_| items > 0) {
            let items = u32::try_from(items).unwrap_or(u32::MAX);
            lost.store(lost.load(Relaxed).saturating_add(items), Relaxed);
        }
    }

    /// Appends one number, to a field whose items are single numbers.
    ///
    /// # Errors
    /// As for [`extend_from_slice`](Self::extend_from_slice).
    #[inline]
    pub fn push(&mut self, value: T) -> Result<()> {
        self.extend_from_slice(&[value])
    }

    /// Appends whole items: single numbers for tokens, four numbers for each box.
    ///
    /// # Errors
    /// If the sample gets too long and the field does not truncate, or an item is incomplete.
    pub fn extend_from_slice(&mut self, values: &[T]) -> Result<()> {
        let added = self.extend_to_overwrite(values.len())?;
        added.copy_from_slice(&values[..added.len()]);
        Ok(())
    }

    /// Appends `elements` zeros, and returns them for writing; fewer if the field truncates.
    ///
    /// # Errors
    /// As for [`extend_from_slice`](Self::extend_from_slice).
    #[inline]
    pub fn extend_zeroed(&mut self, elements: usize) -> Result<&mut [T]> {
        let added = self.extend_to_overwrite(elements)?;
        added.fill(T::default());
        Ok(added)
    }

    /// Adds elements that still hold an earlier batch's values, so the caller must write them all.
    #[inline]
    pub(crate) fn extend_to_overwrite(&mut self, elements: usize) -> Result<&mut [T]> {
        let (name, item, max) = (self.spec.name(), self.item_len(), self.spec.max_items());
        // Tokens are the common case, and for them a division would be most of the work.
        let items = if item == 1 { elements } else { elements / item };
        require!(
            items * item == elements,
            "{name:?} holds items of {item} numbers, but was given {elements}"
        );
        let start = *self.items as usize;
        let wanted = start.saturating_add(items);
        if wanted > max && !self.spec.ragged.is_some_and(|rules| rules.truncate) {
            return Err(Error::data(format_args!(
                "{name:?} has length {wanted}, over its maximum of {max}; raise the maximum or \
                 truncate"
            )));
        }
        self.count_lost(wanted.saturating_sub(max));
        *self.items = wanted.min(max) as u32;
        Ok(&mut self.room[start * item..wanted.min(max) * item])
    }

    /// Counted in `T`, which is `u8` when the row is seen as bytes.
    fn item_len(&self) -> usize {
        self.spec.item_elements() * self.spec.dtype().size() / size_of::<T>()
    }
}

impl<T: Element> Deref for RaggedRow<'_, T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.room[..*self.items as usize * self.item_len()]
    }
}

impl<T: Element> DerefMut for RaggedRow<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        let len = self.len();
        &mut self.room[..len]
    }
}

/// A batch of a ragged field.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RaggedView<'a, V> {
    /// The padded array: rows first, then the ragged axis.
    pub values: V,
    /// Each row's length before padding.
    pub lengths: &'a [u32],
}

impl<T: Element, D: Dimension + 'static> Sealed for Ragged<T, D> {}
impl<T: Element, D: Dimension + 'static> TypedLayout for Ragged<T, D> {}
impl<T: Element, D: Dimension + 'static> Layout for Ragged<T, D> {
    type Row<'a> = RaggedRow<'a, T>;
    type Views<'a> = RaggedView<'a, ArrayView<'a, T, D::Larger>>;
    type ViewsMut<'a> = RaggedView<'a, ArrayViewMut<'a, T, D::Larger>>;

    fn reborrow<'s>(row: &'s mut Self::Row<'_>) -> Self::Row<'s> {
        RaggedRow { spec: row.spec, room: row.room, items: row.items, lost_items: row.lost_items }
    }

    fn for_each_field(row: Self::Row<'_>, visit: &mut impl FnMut(RawField<'_>)) {
        let room = bytemuck::cast_slice_mut(row.room);
        visit(RawField::Ragged(RaggedRow {
            spec: row.spec,
            room,
            items: row.items,
            lost_items: row.lost_items,
        }));
    }

    fn push_specs(&self, specs: &mut Vec<FieldSpec>) {
        specs.push(self.spec.clone());
    }

    fn take_row<'a>(region: &mut Region<'a>) -> Self::Row<'a> {
        RaggedRow::new(region.take_field().expect(MATCHES))
    }

    fn take_views<'a>(fields: &mut Shared<'a>) -> Self::Views<'a> {
        let field = fields.take_field().expect(MATCHES);
        RaggedView { values: field.array().expect(MATCHES), lengths: field.lengths }
    }

    fn take_views_mut<'a>(region: &mut Region<'a>) -> Self::ViewsMut<'a> {
        let mut field = region.take_field().expect(MATCHES);
        let lengths = std::mem::take(&mut field.lengths);
        RaggedView { values: field.into_array().expect(MATCHES), lengths }
    }
}
